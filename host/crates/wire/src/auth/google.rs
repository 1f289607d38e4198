//! Google's application default credentials: a user's, a service account's, or the instance's.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use reqwest::Method;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use url::Url;
use witwire_core::config::{self, Auth};
use witwire_core::{Environment, Failure, Secrets};

use super::ask::Question;
use super::{Asker, Granted, denied};
use crate::grant;
use crate::secrets::Scrubber;

const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const JWT_GRANT: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";

pub enum Google {
    User {
        url: Url,
        client_id: String,
        client_secret: String,
        refresh_token: String,
    },
    Account {
        url: Url,
        email: String,
        key_id: Value,
        key: Box<RsaKeyPair>,
        scope: String,
    },
    Instance(Url),
    /// For work that sends nothing.
    Unread,
}

impl Google {
    pub fn new(
        settings: &config::Google,
        auth: &Auth,
        environment: &Environment,
        scrubber: &mut Scrubber,
    ) -> Result<Self> {
        if environment.secrets == Secrets::Placeholders {
            return Ok(Self::Unread);
        }
        let named = environment.variable("GOOGLE_APPLICATION_CREDENTIALS").map(PathBuf::from);
        if let Some(path) = named.or_else(|| gcloud_file(environment).filter(|it| it.is_file())) {
            let read = std::fs::read(&path).map_err(anyhow::Error::from);
            let read = read.and_then(|bytes| Self::of_file(&bytes, auth, scrubber));
            return read.with_context(|| format!("`auth.google`: {}", path.display()));
        }
        if !settings.instance_metadata {
            bail!(
                "`auth.google` found no credentials; run `gcloud auth application-default login`, set GOOGLE_APPLICATION_CREDENTIALS to a key file, or on Google Cloud add `instance_metadata = true`"
            );
        }
        let host = environment.variable("GCE_METADATA_HOST").unwrap_or("169.254.169.254".into());
        let url =
            format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/token");
        grant::parse(&url).context("GCE_METADATA_HOST").map(Self::Instance)
    }

    fn of_file(bytes: &[u8], auth: &Auth, scrubber: &mut Scrubber) -> Result<Self> {
        let file: Value = serde_json::from_slice(bytes).context("it is not JSON")?;
        let text = |key: &str| {
            file[key].as_str().map(str::to_owned).with_context(|| format!("it has no `{key}`"))
        };
        let url = grant::parse(file["token_uri"].as_str().unwrap_or(TOKEN_URL))?;
        match text("type")?.as_str() {
            "authorized_user" => {
                let (client_secret, refresh_token) =
                    (text("client_secret")?, text("refresh_token")?);
                [&client_secret, &refresh_token].iter().for_each(|it| scrubber.add(it));
                Ok(Self::User { url, client_id: text("client_id")?, client_secret, refresh_token })
            }
            "service_account" => {
                let der = PrivatePkcs8KeyDer::from_pem_slice(text("private_key")?.as_bytes()).ok();
                let key = der.and_then(|der| RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).ok());
                Ok(Self::Account {
                    url,
                    email: text("client_email")?,
                    key_id: file["private_key_id"].clone(),
                    key: Box::new(key.context("its `private_key` is no RSA key in PKCS #8")?),
                    scope: auth.scope.clone().unwrap_or(SCOPE.into()),
                })
            }
            other => Err(anyhow!(
                "the host cannot use credentials of the type {other:?}; in place of `auth.google`, set auth.command = [\"gcloud\", \"auth\", \"application-default\", \"print-access-token\"]"
            )),
        }
    }

    pub fn places(&self) -> Vec<Url> {
        match self {
            Self::User { url, .. } | Self::Account { url, .. } => vec![url.clone()],
            Self::Instance(_) | Self::Unread => Vec::new(),
        }
    }

    pub async fn fetch(&self, asker: &Asker<'_>) -> Result<Granted, Failure> {
        let question = match self {
            Self::User { url, client_id, client_secret, refresh_token } => Question::form(
                url.clone(),
                &[("grant_type", "refresh_token"), ("client_id", client_id)],
                &[("client_secret", client_secret), ("refresh_token", refresh_token)],
            ),
            Self::Account { url, email, key_id, key, scope } => {
                let now = witwire_core::now() / 1_000_000;
                let claims = json!({"iss": email, "scope": scope, "aud": url.as_str(), "iat": now, "exp": now + 3600});
                let assertion =
                    signed(&json!({"alg": "RS256", "typ": "JWT", "kid": key_id}), &claims, key)?;
                asker.keeper.conceal(&assertion);
                Question::form(
                    url.clone(),
                    &[("grant_type", JWT_GRANT)],
                    &[("assertion", &assertion)],
                )
            }
            Self::Instance(url) => Question::new("the metadata service", Method::GET, url.clone())
                .header("metadata-flavor", "Google"),
            Self::Unread => return Err(denied("no credentials were read")),
        };
        asker.ask(&question).await?.access_token()
    }
}

fn gcloud_file(environment: &Environment) -> Option<PathBuf> {
    let usual = match environment.variable("APPDATA").filter(|_| cfg!(windows)) {
        Some(data) => Some(PathBuf::from(data).join("gcloud")),
        None => environment.home.as_ref().map(|home| home.join(".config/gcloud")),
    };
    let folder = environment.variable("CLOUDSDK_CONFIG").map(PathBuf::from).or(usual)?;
    Some(folder.join("application_default_credentials.json"))
}

/// A JSON Web Token (RFC 7519).
fn signed(header: &Value, claims: &Value, key: &RsaKeyPair) -> Result<String, Failure> {
    let message =
        [header, claims].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string())).join(".");
    let mut signature = vec![0; key.public().modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature)
        .map_err(|_| denied("the service account's key cannot sign"))?;
    Ok(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}
