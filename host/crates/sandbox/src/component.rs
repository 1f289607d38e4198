//! A component's bytes, and its compiled code once something calls it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wasmtime::component::{ComponentExportIndex, InstancePre};
use witwire_core::config::Limits;
use witwire_core::{Kind, excerpt, is_plugin_name, sha256};

use super::bindings::types;
use super::engine::{Lane, Sandbox};
use super::instance::{State, call};

/// Compilation cannot be stopped, so its input is bounded. A Python guest is about 20 MB.
pub const LARGEST_FILE: u64 = 128 << 20;
/// From this size on, compiling takes long enough to tell the user.
const SLOW_TO_COMPILE: usize = 2 << 20;
const PACKAGE: &str = "witwire:plugin/";
/// The names that `wasm-tools metadata` gives these sections.
const NOTES: [&str; 3] = ["authors", "licenses", "source"];
const LONGEST_NOTE: usize = 1000;

/// One plugin of a component, in its own words.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Descriptor {
    pub name: String,
    pub version: String,
    pub summary: String,
    pub config_schema: Value,
}

pub struct Component {
    pub sha256: String,
    /// None for a bundled one.
    pub path: Option<PathBuf>,
    pub kind: Kind,
    /// The interfaces that it imports.
    pub imports: Vec<String>,
    /// The interfaces that it exports.
    pub exports: Vec<String>,
    /// What its custom sections say of its `authors`, `licenses` and `source`.
    pub notes: BTreeMap<String, String>,
    /// What the Rust SDK notes about its plugins: a line each of kind, name, version and summary.
    pub(super) index: Option<String>,
    export: String,
    bytes: Cow<'static, [u8]>,
    pub(super) sandbox: Arc<Sandbox>,
    code: tokio::sync::OnceCell<Code>,
}

pub(super) struct Code {
    artifact: Artifact,
    /// None if the component's shape does not fit the pool.
    pub first: Option<Linked>,
    overflow: OnceLock<Result<Linked, String>>,
}

enum Artifact {
    Cached(PathBuf),
    Uncached(Vec<u8>),
}

pub(super) struct Linked {
    pub pre: InstancePre<State>,
    pub interface: ComponentExportIndex,
}

impl Component {
    pub(super) fn bundled(
        sandbox: &Arc<Sandbox>,
        sha256: &str,
        bytes: &'static [u8],
    ) -> Result<Self> {
        Self::inspect(sandbox, sha256.to_owned(), None, bytes.into())
    }

    /// Reads a file, once, so that the bytes that are hashed are those that are compiled.
    pub fn read(sandbox: &Arc<Sandbox>, path: &Path) -> Result<Self> {
        let read = || Self::of_bytes(sandbox, path, read_file(path)?);
        read().with_context(|| format!("cannot load the plugin {}", path.display()))
    }

    /// `path` names it in messages.
    pub fn of_bytes(sandbox: &Arc<Sandbox>, path: &Path, bytes: Vec<u8>) -> Result<Self> {
        Self::inspect(sandbox, sha256(&bytes), Some(path.to_owned()), bytes.into())
    }

    /// Checks the component's world from its outline, without compiling it.
    fn inspect(
        sandbox: &Arc<Sandbox>,
        sha256: String,
        path: Option<PathBuf>,
        bytes: Cow<'static, [u8]>,
    ) -> Result<Self> {
        const REBUILD: &str = "build it with `witwire plugin build`";
        ensure!(
            !wasmparser::Parser::is_core_wasm(&bytes),
            "it is a core WebAssembly module, not a component; {REBUILD}, or for wasm32-wasip2"
        );
        ensure!(
            wasmparser::Parser::is_component(&bytes),
            "it is not a WebAssembly component; {REBUILD}"
        );
        let Outline { imports, exports, notes, index } =
            Outline::of(&bytes).with_context(|| format!("the component is damaged; {REBUILD}"))?;

        let ours: Vec<_> =
            exports.iter().filter_map(|export| Some((export, interface(export)?))).collect();
        let kinds: Vec<_> = ours
            .iter()
            .filter_map(|(export, (name, version))| {
                Some((*export, name.parse::<Kind>().ok()?, *version))
            })
            .collect();
        let [(export, kind, version)] = kinds[..] else {
            bail!(
                "it is of the wrong world: a plugin exports one of {PACKAGE}{{target, converter, normalizer, scorer}}, and this exports [{}]; {REBUILD}",
                exports.join(", ")
            );
        };
        ensure!(
            version.starts_with("1."),
            "it is built for version {version} of {PACKAGE}{kind}, and this Witwire runs 1.x; rebuild it with the SDK of this Witwire, or upgrade Witwire"
        );
        let foreign: Vec<_> =
            imports.iter().filter(|import| !is_offered(kind, import)).map(String::as_str).collect();
        let hint = if foreign.iter().any(|import| import.starts_with("wasi:http")) {
            " (for jco, pass `-d http fetch-event`)"
        } else {
            ""
        };
        ensure!(
            foreign.is_empty(),
            "it imports what a {kind} is not given: {}; remove those imports{hint}",
            foreign.join(", ")
        );

        Ok(Self {
            sha256,
            path,
            kind,
            export: export.clone(),
            imports,
            exports,
            notes,
            index,
            bytes,
            sandbox: sandbox.clone(),
            code: Default::default(),
        })
    }

    /// The file, or "the bundle".
    pub fn origin(&self) -> String {
        self.path
            .as_ref()
            .map_or_else(|| "the bundle".to_owned(), |path| path.display().to_string())
    }

    /// Whether it imports a way to reach a service.
    pub fn connects(&self) -> bool {
        let ways = ["witwire:plugin/http@", "witwire:plugin/websocket@", "wasi:http/outgoing"];
        self.imports.iter().any(|import| ways.iter().any(|way| import.starts_with(way)))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub async fn descriptors(self: &Arc<Self>) -> Result<Vec<Descriptor>> {
        let entry = format!("{}.plugins.json", self.sha256);
        if let Some(cached) =
            self.sandbox.cache.read(&entry).and_then(|json| serde_json::from_slice(&json).ok())
        {
            return Ok(cached);
        }
        let descriptors = self
            .describe()
            .await
            .with_context(|| format!("cannot load the plugin {}", self.origin()))?;
        self.sandbox.cache.write(&entry, &serde_json::to_vec(&descriptors)?);
        Ok(descriptors)
    }

    async fn describe(self: &Arc<Self>) -> Result<Vec<Descriptor>> {
        self.code().await?;
        let (described, _) = call::<(), (Vec<types::Descriptor>,)>(
            self,
            "describe",
            (),
            State::new(&Limits::default()),
        )
        .await;
        let mut descriptors: Vec<Descriptor> = Vec::new();
        for types::Descriptor { name, version, summary, config_schema, .. } in described?.0 {
            ensure!(
                is_plugin_name(&name),
                "{name:?} is no plugin name; use up to 64 lower-case letters, digits and hyphens"
            );
            ensure!(
                descriptors.iter().all(|other| other.name != name),
                "it holds two plugins named `{name}`; rename one"
            );
            let config_schema = serde_json::from_str(&config_schema)
                .with_context(|| format!("the config schema of `{name}` is not JSON"))?;
            descriptors.push(Descriptor { name, version, summary, config_schema });
        }
        ensure!(!descriptors.is_empty(), "it describes no plugin");
        Ok(descriptors)
    }

    /// Compiles the component or loads it from the cache, outside any call's limits.
    pub(super) async fn code(self: &Arc<Self>) -> Result<&Code> {
        let load = || async {
            let this = self.clone();
            tokio::task::spawn_blocking(move || this.load()).await?
        };
        self.code.get_or_try_init(load).await
    }

    fn load(&self) -> Result<Code> {
        let (sandbox, entry) =
            (&self.sandbox, format!("{}.{}.code", self.sha256, self.sandbox.code_tag));
        // A damaged entry is replaced.
        let cached = || self.link_first(Artifact::Cached(sandbox.cache.find(&entry)?)).ok();
        if let Some(code) = cached() {
            return Ok(code);
        }
        if self.bytes.len() >= SLOW_TO_COMPILE {
            let what = self
                .path
                .as_ref()
                .map_or("a bundled plugin".to_owned(), |path| path.display().to_string());
            (sandbox.notify)(&format!(
                "compiling {what} for its first use; later starts are quick"
            ));
        }
        // Processes that start together compile it once.
        let _reserved = sandbox.cache.reserve(&entry);
        if let Some(code) = cached() {
            return Ok(code);
        }
        let compiled = sandbox
            .first
            .engine
            .precompile_component(&self.bytes)
            .map_err(anyhow::Error::from)
            .context("it is not a valid component")?;
        self.link_first(
            sandbox
                .cache
                .write(&entry, &compiled)
                .map_or(Artifact::Uncached(compiled), Artifact::Cached),
        )
    }

    fn link_first(&self, artifact: Artifact) -> Result<Code> {
        let (first, overflow) = match (self.link(&self.sandbox.first, &artifact), OnceLock::new()) {
            (Ok(linked), overflow) => (Some(linked), overflow),
            (Err(error), _) => (
                None,
                OnceLock::from(Ok(self.link(self.sandbox.overflow().ok_or(error)??, &artifact)?)),
            ),
        };
        Ok(Code { artifact, first, overflow })
    }

    /// The code on the on-demand engine, if there is one beside the pool.
    pub(super) fn overflow<'a>(&self, code: &'a Code) -> Option<Result<&'a Linked>> {
        let lane = self.sandbox.overflow()?;
        let linked = code.overflow.get_or_init(|| {
            lane.and_then(|lane| self.link(lane, &code.artifact))
                .map_err(|error| format!("{error:#}"))
        });
        Some(linked.as_ref().map_err(|error| anyhow::anyhow!("{error}")))
    }

    #[allow(unsafe_code)]
    fn link(&self, lane: &Lane, artifact: &Artifact) -> Result<Linked> {
        // SAFETY: this is the output of `precompile_component`, from this process or from a folder
        // that only this user can write to. Entries are replaced by renaming, never changed in place.
        let component = unsafe {
            match artifact {
                Artifact::Cached(path) => {
                    wasmtime::component::Component::deserialize_file(&lane.engine, path)?
                }
                Artifact::Uncached(bytes) => {
                    wasmtime::component::Component::deserialize(&lane.engine, bytes)?
                }
            }
        };
        let pre = lane.linker.instantiate_pre(&component).map_err(anyhow::Error::from);
        Ok(Linked {
            pre: pre.context("its imports do not match this Witwire's; rebuild it with this Witwire's SDK, or upgrade Witwire")?,
            interface: component.get_export_index(None, self.export.as_str()).context("its export is missing")?,
        })
    }
}

/// The bytes of a file that is small enough to be a component.
pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let metadata = std::fs::metadata(path)?;
    ensure!(metadata.is_file(), "it is not a file; give the path of a .wasm component");
    ensure!(metadata.len() <= LARGEST_FILE, "it is larger than the limit of 128 MiB");
    Ok(std::fs::read(path)?)
}

/// The name and version of one of our interfaces.
fn interface(name: &str) -> Option<(&str, &str)> {
    let name = name.strip_prefix(PACKAGE)?;
    Some(name.split_once('@').unwrap_or((name, "none")))
}

fn is_offered(kind: Kind, import: &str) -> bool {
    let wasi = ["cli", "io", "clocks", "random", "filesystem", "sockets"];
    match (interface(import), kind) {
        (None, _) => {
            import.strip_prefix("wasi:").and_then(|rest| rest.split_once('/')).is_some_and(
                |(package, _)| wasi.contains(&package) || (package, kind) == ("http", Kind::Target),
            )
        }
        (Some(("types", _)), _)
        | (Some(("http" | "websocket" | "session", _)), Kind::Target)
        | (Some(("model", _)), Kind::Converter | Kind::Scorer)
        | (Some(("delegate", _)), Kind::Converter | Kind::Normalizer) => true,
        _ => false,
    }
}

#[derive(Default)]
struct Outline {
    imports: Vec<String>,
    exports: Vec<String>,
    notes: BTreeMap<String, String>,
    index: Option<String>,
}

impl Outline {
    fn of(bytes: &[u8]) -> Result<Self> {
        use wasmparser::{Chunk, Parser, Payload};

        let (mut outline, mut parser, mut outer, mut rest) =
            (Self::default(), Parser::new(0), Vec::new(), bytes);
        loop {
            let Chunk::Parsed { consumed, payload } = parser.parse(rest, true)? else {
                bail!("it ends early")
            };
            rest = &rest[consumed..];
            match payload {
                Payload::ComponentImportSection(imports) if outer.is_empty() => {
                    for import in imports {
                        outline.imports.push(import?.name.name.to_owned());
                    }
                }
                Payload::ComponentExportSection(exports) if outer.is_empty() => {
                    for export in exports {
                        outline.exports.push(export?.name.name.to_owned());
                    }
                }
                Payload::CustomSection(section) if section.name() == "witwire:index" => {
                    outline.index = Some(String::from_utf8_lossy(section.data()).into_owned());
                }
                Payload::CustomSection(section)
                    if outer.is_empty() && NOTES.contains(&section.name()) =>
                {
                    let text = String::from_utf8_lossy(section.data());
                    outline.notes.insert(section.name().into(), excerpt(&text, LONGEST_NOTE));
                }
                // Not reading the code keeps the bundle's pages off the start of every command.
                Payload::CodeSectionStart { size, .. } => {
                    parser.skip_section();
                    rest = rest.get(size as usize..).context("it ends early")?;
                }
                Payload::ModuleSection { parser: inner, .. }
                | Payload::ComponentSection { parser: inner, .. } => {
                    outer.push(std::mem::replace(&mut parser, inner));
                }
                Payload::End(_) => match outer.pop() {
                    Some(next) => parser = next,
                    None => return Ok(outline),
                },
                _ => {}
            }
        }
    }
}
