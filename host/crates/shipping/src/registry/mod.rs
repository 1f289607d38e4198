//! One repository of an OCI registry. `oci-client` logs in and pushes. Its pulls have no size limit
//! and follow any redirect, so those are made here.

pub mod artifact;
mod login;

use anyhow::{Context, Result, anyhow, ensure};
use login::Login;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{
    IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciDescriptor,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use reqwest::header::HeaderValue;
use url::Url;
use witwire_host::config::Size;
use witwire_host::lockfile::is_sha256;
use witwire_host::{Environment, excerpt, sha256};

use crate::download;

/// What the distribution spec asks registries to take.
pub const LARGEST_MANIFEST: u64 = 4 << 20;
/// No connection can be made to port 0.
const NOWHERE: &str = "http://127.0.0.1:0";

pub struct Registry {
    reference: Reference,
    /// Ends in the repository and a slash.
    base: Url,
    login: Login,
    token: Option<String>,
    pulls: reqwest::Client,
    pushes: Client,
}

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", sha256(bytes))
}

pub fn descriptor(media_type: &str, bytes: &[u8]) -> OciDescriptor {
    let (media_type, size) = (media_type.into(), bytes.len() as i64);
    OciDescriptor { media_type, digest: digest(bytes), size, ..OciDescriptor::default() }
}

impl Registry {
    pub async fn open(
        reference: &Reference,
        operation: RegistryOperation,
        environment: &Environment,
    ) -> Result<Self> {
        let path = format!("{}/v2/{}/", reference.resolve_registry(), reference.repository());
        let plain =
            Url::parse(&format!("http://{path}")).context("the registry's name is not valid")?;
        let (base, protocol) = match download::is_loopback(&plain) {
            true => (plain, ClientProtocol::Http),
            false => (Url::parse(&format!("https://{path}"))?, ClientProtocol::Https),
        };
        let (pulls, (https_proxy, direct)) =
            (download::client(environment)?, download::proxy(environment));
        let pushes = Client::try_from(ClientConfig {
            protocol,
            https_proxy,
            // A registry names its token service, which must not get the password in the clear.
            http_proxy: Some(NOWHERE.into()),
            no_proxy: Some(direct),
            connect_timeout: Some(download::CONNECT_WITHIN),
            read_timeout: Some(download::LONGEST_SILENCE),
            user_agent: download::USER_AGENT,
            ..ClientConfig::default()
        })?;
        let login = Login::stored(reference.resolve_registry(), environment);
        let mut registry =
            Self { reference: reference.clone(), base, login, token: None, pulls, pushes };
        let token = registry.pushes.auth(reference, &registry.login.auth, operation).await;
        registry.token = token.map_err(|error| registry.explain(error))?;
        let is_sendable =
            registry.token.as_ref().is_none_or(|it| HeaderValue::try_from(it).is_ok());
        ensure!(is_sendable, "the registry gave a token that is not valid in a header");
        Ok(registry)
    }

    fn name(&self) -> &str {
        self.reference.registry()
    }

    fn unreachable(&self, error: reqwest::Error) -> anyhow::Error {
        if let Some(refusal) = error.url().and_then(|url| download::check_transport(url).err()) {
            return refusal;
        }
        let mend = "check its name, and that it is running";
        download::cause(error).context(format!("cannot reach the registry {}; {mend}", self.name()))
    }

    fn refusal(&self, status: u16, message: &str) -> anyhow::Error {
        match status {
            401 | 403 => self.login.refused(self.name()),
            _ => anyhow!(
                "the registry {} answered {status}: {}",
                self.name(),
                excerpt(message.trim(), 300)
            ),
        }
    }

    fn explain(&self, error: OciDistributionError) -> anyhow::Error {
        use OciDistributionError::{
            AuthenticationFailure, RequestError, ServerError, UnauthorizedError,
        };
        match error {
            RequestError(error) => self.unreachable(error),
            AuthenticationFailure(_) | UnauthorizedError { .. } => self.refusal(401, ""),
            ServerError { code, message, .. } => self.refusal(code, &message),
            other => other.into(),
        }
    }

    /// None if the registry does not have it.
    async fn get(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        let accepted =
            [OCI_IMAGE_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE];
        let request = self.pulls.get(self.base.join(path)?).header("accept", accepted.join(", "));
        let request = match (&self.token, &self.login.auth) {
            (Some(token), _) => request.bearer_auth(token),
            (None, RegistryAuth::Basic(user, password)) => request.basic_auth(user, Some(password)),
            (None, _) => request,
        };
        let response = request.send().await.map_err(|error| self.unreachable(error))?;
        match response.status().as_u16() {
            200 => download::body(response, limit).await.map(Some),
            404 => Ok(None),
            status => {
                let message = download::body(response, LARGEST_MANIFEST).await.unwrap_or_default();
                Err(self.refusal(status, &String::from_utf8_lossy(&message)))
            }
        }
    }

    /// `kind` is `manifests` or `blobs`.
    async fn by_digest(&self, kind: &str, wanted: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        let is_digest = wanted.strip_prefix("sha256:").is_some_and(is_sha256);
        ensure!(is_digest, "{:?} is not a SHA-256 digest", excerpt(wanted, 80));
        let bytes = self.get(&format!("{kind}/{wanted}"), limit).await?;
        let found = bytes.as_deref().map(digest).filter(|found| found != wanted);
        found.map_or(Ok(bytes), |found| {
            Err(anyhow!(
                "the registry sent bytes with the digest {found} in place of {wanted}; they were damaged or swapped, so have the publisher push them again"
            ))
        })
    }

    /// By its tag or its digest.
    pub async fn manifest(&self, name: &str) -> Result<Option<Vec<u8>>> {
        match name.contains(':') {
            true => self.by_digest("manifests", name, LARGEST_MANIFEST).await,
            false => self.get(&format!("manifests/{name}"), LARGEST_MANIFEST).await,
        }
    }

    pub async fn blob(&self, layer: &OciDescriptor, limit: u64) -> Result<Vec<u8>> {
        let is_within = u64::try_from(layer.size).is_ok_and(|size| size <= limit);
        ensure!(
            is_within,
            "its layer of {} bytes is larger than the limit of {}",
            layer.size,
            Size(limit as usize)
        );
        let blob = self.by_digest("blobs", &layer.digest, limit).await?;
        blob.with_context(|| {
            format!(
                "the registry lacks the layer {}; have the publisher push it again",
                layer.digest
            )
        })
    }

    /// The index of what refers to a manifest, or None if the registry has no API for that.
    pub async fn referrers(&self, subject: &str) -> Result<Option<Vec<u8>>> {
        self.get(&format!("referrers/{subject}"), LARGEST_MANIFEST).await
    }

    pub async fn push_blob(&self, bytes: &[u8]) -> Result<()> {
        let pushed = self.pushes.push_blob(&self.reference, bytes.to_vec(), &digest(bytes)).await;
        pushed.map(drop).map_err(|error| self.explain(error))
    }

    /// Under a tag or its digest.
    pub async fn push_manifest(
        &self,
        name: &str,
        media_type: &'static str,
        bytes: &[u8],
    ) -> Result<()> {
        // Also a digest goes as a tag, or the client panics if the registry answers with no Location.
        let place = Reference::with_tag(
            self.name().into(),
            self.reference.repository().into(),
            name.into(),
        );
        let media_type = HeaderValue::from_static(media_type);
        let pushed = self.pushes.push_manifest_raw(&place, bytes.to_vec(), media_type).await;
        pushed.map(drop).map_err(|error| self.explain(error))
    }
}
