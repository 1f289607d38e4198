//! The login that Docker has stored for a registry.

use std::fs::File;
use std::path::PathBuf;

use anyhow::anyhow;
use docker_credential::{CredentialRetrievalError, DockerCredential, get_credential_from_reader};
use oci_client::secrets::RegistryAuth;
use witwire_host::Environment;

pub struct Login {
    pub auth: RegistryAuth,
    /// What was tried, for when the registry refuses it. A public repository needs no login.
    tried: &'static str,
}

impl Login {
    pub fn stored(registry: &str, environment: &Environment) -> Self {
        use CredentialRetrievalError::{ConfigNotFound, ConfigReadError, NoCredentialConfigured};

        let folder = environment.variable("DOCKER_CONFIG").map(PathBuf::from);
        let folder = folder.or(environment.home.as_ref().map(|home| home.join(".docker")));
        let file = folder.and_then(|folder| File::open(folder.join("config.json")).ok());
        // Docker keeps the login of its own registry under this URL.
        let key =
            if registry == "index.docker.io" { "https://index.docker.io/v1/" } else { registry };
        let anonymous = |tried| Self { auth: RegistryAuth::Anonymous, tried };
        match file.ok_or(ConfigNotFound).and_then(|file| get_credential_from_reader(file, key)) {
            Ok(DockerCredential::UsernamePassword(user, password)) => {
                Self { auth: RegistryAuth::Basic(user, password), tried: "the stored login" }
            }
            Ok(DockerCredential::IdentityToken(_)) => {
                anonymous("a request with no login, as Witwire cannot use a stored identity token")
            }
            Err(ConfigNotFound | NoCredentialConfigured) => anonymous("a request with no login"),
            Err(ConfigReadError) => {
                anonymous("a request with no login, as Docker's config.json is not valid")
            }
            // A helper's output is not repeated, as it may hold the secret.
            Err(_) => anonymous("a request with no login, as Docker's credential store gave none"),
        }
    }

    pub fn refused(&self, registry: &str) -> anyhow::Error {
        anyhow!(
            "the registry {registry} refused {}; check the repository's name, and run `docker login {registry}` or `oras login {registry}` with a user name and a password",
            self.tried
        )
    }
}
