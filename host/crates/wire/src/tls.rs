//! Whom a target trusts, and the certificate that it shows.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use witwire_core::certificate::Fields;
use witwire_core::config::TargetConfig;

pub fn provider() -> CryptoProvider {
    #[allow(deprecated, reason = "the other provider doubles the C code to build")]
    rustls::crypto::ring::default_provider()
}

/// Reading the system's certificates takes longer than all the rest of a start, so it is done only
/// if anything `uses_tls`.
pub fn config(config: &TargetConfig, folder: &Path, uses_tls: bool) -> Result<ClientConfig> {
    let read = |key: &str, path: &Path| {
        std::fs::read(folder.join(path))
            .with_context(|| format!("`{key}`: cannot read {}", folder.join(path).display()))
    };
    let certificates = |pem: &[u8]| Vec::from_iter(CertificateDer::pem_slice_iter(pem).flatten());
    let mut listed = Vec::new();
    if let Some(path) = &config.ca_file {
        listed = certificates(&read("ca_file", path)?);
        ensure!(!listed.is_empty(), "`ca_file`: {} holds no PEM certificate", path.display());
    }
    let provider = Arc::new(provider());
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?;
    let builder = if uses_tls {
        let chains =
            rustls_platform_verifier::Verifier::new_with_extra_roots(listed.clone(), provider);
        let verifier = Verifier { listed, chains: chains.context("cannot set up TLS")? };
        builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier))
    } else {
        builder.with_root_certificates(RootCertStore::empty())
    };

    ensure!(
        config.client_cert.is_some() || config.client_key.is_none(),
        "`client_key` needs `client_cert`"
    );
    let mut tls = match &config.client_cert {
        None => builder.with_no_client_auth(),
        Some(path) => {
            let key =
                config.client_key.as_deref().map(|path| read("client_key", path)).transpose()?;
            let pem = [read("client_cert", path)?, key.unwrap_or_default()].join(&b'\n');
            let key = PrivateKeyDer::from_pem_slice(&pem).ok();
            key.and_then(|key| builder.with_client_auth_cert(certificates(&pem), key).ok()).with_context(|| {
                let path = path.display();
                format!("`client_cert` ({path}) and `client_key` must hold a PEM certificate and its unencrypted key")
            })?
        }
    };
    tls.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(tls)
}

#[derive(Debug)]
struct Verifier {
    /// The certificates of `ca_file`.
    listed: Vec<CertificateDer<'static>>,
    chains: rustls_platform_verifier::Verifier,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        // A self-signed certificate is its own authority, which no chain may start with.
        if !self.listed.iter().any(|listed| listed == certificate) {
            return self.chains.verify_server_cert(certificate, intermediates, name, ocsp, now);
        }
        let fields = Fields::of(certificate)?;
        fields.check_dates(now)?;
        fields.check_name(name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
