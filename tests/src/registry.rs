//! An OCI registry in memory, which asks for a token and can be made to misbehave.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{Answer, Mock, Project, Seen};

pub const REGISTRY_LOGIN: &str = "publisher:registry-password";
const TOKEN: &str = "Bearer a-token-for-this-test";

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes)))
}

/// What the registry has, whatever the repository.
#[derive(Default)]
pub struct Holdings {
    /// By their paths from the repository, such as `manifests/1` and `blobs/sha256:...`.
    pub files: HashMap<String, Vec<u8>>,
    /// In place of the files with those paths.
    pub answers: HashMap<String, Answer>,
    pub has_referrers_api: bool,
    uploads: Vec<Vec<u8>>,
}

pub struct Registry {
    pub mock: Mock,
    holdings: Arc<Mutex<Holdings>>,
}

impl Registry {
    pub fn start() -> Self {
        let holdings = Arc::<Mutex<Holdings>>::default();
        let shared = holdings.clone();
        Self { mock: Mock::start(move |seen| shared.lock().unwrap().answer(seen)), holdings }
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.mock.port())
    }

    pub fn reference(&self, tag: &str) -> String {
        format!("{}/team/desk:{tag}", self.address())
    }

    pub fn holdings(&self) -> MutexGuard<'_, Holdings> {
        self.holdings.lock().unwrap()
    }
}

impl Holdings {
    fn answer(&mut self, seen: &Seen) -> Answer {
        let basic = format!("Basic {}", BASE64_STANDARD.encode(REGISTRY_LOGIN));
        let (path, login) = (seen.path.split('?').next().unwrap(), seen.header("authorization"));
        let status = |status| Answer::json(status, json!({"errors": []}));
        if path == "/token" && login == Some(&basic) {
            return Answer::json(200, json!({"token": TOKEN.trim_start_matches("Bearer ")}));
        }
        if login != Some(TOKEN) {
            let realm = format!("Bearer realm=\"http://{}/token\"", seen.header("host").unwrap());
            return status(401).header("www-authenticate", &realm);
        }
        let name = path.splitn(5, '/').nth(4).unwrap_or_default();
        match (seen.method.as_str(), name.rsplit_once('/').unwrap_or_default()) {
            ("GET", _) if self.answers.contains_key(name) => self.answers[name].clone(),
            ("GET", ("referrers", subject)) if self.has_referrers_api => self.referrers(subject),
            ("GET", _) => match self.files.get(name) {
                Some(file) => Answer::new(200, "application/octet-stream", file.clone()),
                None => status(404),
            },
            ("POST", _) => {
                self.uploads.push(Vec::new());
                status(202).header("location", &format!("{path}{}", self.uploads.len() - 1))
            }
            ("PATCH", (_, upload)) => {
                self.uploads[upload.parse::<usize>().unwrap()].extend(&seen.body);
                status(202).header("location", path)
            }
            (_, ("blobs/uploads", upload)) => {
                let blob = std::mem::take(&mut self.uploads[upload.parse::<usize>().unwrap()]);
                self.files.insert(format!("blobs/{}", digest(&blob)), blob);
                status(201).header("location", path)
            }
            // With no Location, as some registries answer.
            _ => {
                self.put_manifest(name.trim_start_matches("manifests/"), &seen.body);
                status(201)
            }
        }
    }

    pub fn put_manifest(&mut self, tag: &str, manifest: &[u8]) {
        for name in [tag, &digest(manifest)] {
            self.files.insert(format!("manifests/{name}"), manifest.into());
        }
    }

    fn referrers(&self, subject: &str) -> Answer {
        let referring = self.files.iter().filter(|(name, file)| {
            let manifest = serde_json::from_slice::<Value>(file).unwrap_or_default();
            name.starts_with("manifests/sha256:") && manifest["subject"]["digest"] == subject
        });
        let manifests: Value = referring.map(|(_, file)| json!({"digest": digest(file)})).collect();
        Answer::json(200, json!({"schemaVersion": 2, "manifests": manifests}))
    }
}

impl Project {
    /// Gives it a home folder in which Docker has stored this login.
    pub fn logged_in(self, address: &str, login: &str) -> Self {
        let config = json!({"auths": {address: {"auth": BASE64_STANDARD.encode(login)}}});
        self.write("home/.docker/config.json", config.to_string());
        let home = self.path("home").display().to_string();
        self.env("HOME", &home)
    }

    /// Gives it an empty cache.
    pub fn with_own_cache(self) -> Self {
        let cache = self.path("cache").display().to_string();
        self.env("WITWIRE_CACHE_DIR", &cache)
    }

    /// Writes `NAME.key` and `NAME.pub`, and gives the fingerprint.
    pub fn make_key(&self, name: &str) -> String {
        let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        self.write(&format!("{name}.key"), pair.serialize_pem());
        self.write(&format!("{name}.pub"), pair.public_key_pem());
        digest(&rcgen::PublicKeyData::subject_public_key_info(&pair))
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }
}
