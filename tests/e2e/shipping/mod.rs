//! Publishing, adding, locking, updating and replaying plugins.

mod adding;
mod faults;
mod peers;
mod replay;
mod serving;
mod updating;

use std::fs;
use std::ops::Deref;

use serde_json::Value;
use witwire_testkit::{Answer, Mock, Output, Project, REGISTRY_LOGIN, Registry, digest, guest};

const FIRST: (&str, &str) = ("plain", "7.5.7");
const NEWER: (&str, &str) = ("plain", "7.6.7");
const WIDER: (&str, &str) = ("wider", "7.7.7");
/// Asks for another model if the prompt ends in "7.".
const OTHER_REQUEST: (&str, &str) = ("request", "7.6.7");
/// Trims the reply.
const OTHER_READING: (&str, &str) = ("reading", "7.4.7");

/// The component of `tests/guests/versioned`, in another edition and version.
fn component((edition, version): (&str, &str)) -> Vec<u8> {
    let mut bytes = fs::read(guest("versioned")).unwrap();
    for (old, new) in [("edition:plain   ", &*format!("edition:{edition:8}")), (FIRST.1, version)] {
        let starts = (0..bytes.len()).filter(|at| bytes[*at..].starts_with(old.as_bytes()));
        for at in starts.collect::<Vec<_>>() {
            bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
        }
    }
    bytes
}

fn sha256(version: (&str, &str)) -> String {
    digest(&component(version)).replace("sha256:", "")
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

/// Repeats the prompt, with a space after one that ends in "3.".
fn service() -> Mock {
    Mock::start(|seen| Answer::chat(&seen.prompt().replace("3.", "3. ")))
}

/// A project that is logged in to a registry, to which it has pushed the first version, signed.
struct Shop {
    project: Project,
    registry: Registry,
    service: Mock,
    signer: String,
    reference: String,
}

impl Deref for Shop {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Shop {
    fn open() -> Self {
        Self::on(Registry::start())
    }

    fn on(registry: Registry) -> Self {
        let project = Project::new().logged_in(&registry.address(), REGISTRY_LOGIN);
        let (signer, reference) = (project.make_key("own"), registry.reference("7"));
        let shop = Self { project, registry, service: service(), signer, reference };
        shop.push(FIRST, Some("own"));
        shop
    }

    /// Moves the tag.
    fn push(&self, version: (&str, &str), key: Option<&str>) -> Value {
        self.write("built.wasm", component(version));
        let sign = key.map(|key| format!(" --sign {key}.key")).unwrap_or_default();
        self.plugin(&format!("push built.wasm {} --json{sign}", self.reference)).exits(0).json()
    }

    fn plugin(&self, line: &str) -> Output {
        self.run(&words(&format!("plugin {line}")))
    }

    /// Adds the target `desk`, with its key and its endpoint.
    fn add(&self) -> Output {
        let (reference, endpoint) = (&self.reference, self.service.url());
        self.plugin(&format!("add {reference} --key own.pub --endpoint {endpoint} --yes")).exits(0)
    }

    /// A second user of the registry, with an empty cache.
    fn newcomer(&self) -> Project {
        Project::new().logged_in(&self.registry.address(), REGISTRY_LOGIN).with_own_cache()
    }

    #[track_caller]
    fn runs(&self, version: (&str, &str)) {
        assert_eq!(self.send(&["desk", "Hi."])["target_identifier"]["sha256"], sha256(version));
    }
}

/// Asserts that the command is refused, and leaves the config, the lock and any own cache alone.
#[track_caller]
fn assert_refused(project: &Project, line: &str, expected: &[&str]) {
    let state = || {
        let files =
            ["witwire.toml", "witwire.lock", "cache"].into_iter().flat_map(|it| project.files(it));
        let mut files: Vec<_> =
            files.map(|path| (digest(&fs::read(&path).unwrap()), path)).collect();
        files.sort();
        files
    };
    let before = state();
    project.run(&words(line)).refused(expected);
    assert_eq!(state(), before);
}
