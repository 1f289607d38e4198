//! TLS as libpq's `sslmode`, `sslrootcert`, `sslcert` and `sslkey` describe it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{
    WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;
use witwire_core::certificate::Fields;

use super::address::Address;

pub struct Tls {
    /// The ways to connect, each tried if the one before it is turned down.
    pub modes: &'static [SslMode],
    pub connector: MakeRustlsConnect,
}

impl Tls {
    pub fn new(address: &Address, home: Option<&Path>) -> Result<Self> {
        let trusts_system = address.get("sslrootcert") == Some("system");
        let mode = address.get("sslmode");
        let mode = mode.unwrap_or(if trusts_system { "verify-full" } else { "prefer" });
        ensure!(
            !trusts_system || mode == "verify-full",
            "anyone can get a certificate that the system trusts, so sslrootcert=system needs sslmode=verify-full"
        );
        let is_plain = mode == "disable" || address.is_local();
        let file = |key: &str, usual: &str| {
            let usual = home.map(|home| home.join(".postgresql").join(usual));
            let file = address.get(key).map(PathBuf::from).or(usual.filter(|path| path.exists()));
            file.filter(|_| !is_plain)
        };
        let roots = file("sslrootcert", "root.crt");
        let modes: &[_] = match mode {
            "disable" => &[SslMode::Disable],
            "allow" => &[SslMode::Disable, SslMode::Require],
            // A certificate that was checked and found wrong is no reason to go on without one.
            "prefer" if roots.is_some() => &[SslMode::Prefer],
            "prefer" => &[SslMode::Prefer, SslMode::Disable],
            "require" | "verify-ca" | "verify-full" => &[SslMode::Require],
            _ => bail!("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"),
        };
        ensure!(
            is_plain || roots.is_some() || !mode.starts_with("verify"),
            "sslmode={mode} needs to know whom to trust; add sslrootcert=FILE, or sslrootcert=system"
        );

        #[allow(deprecated, reason = "the other provider doubles the C code to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier: Arc<dyn ServerCertVerifier> = if trusts_system {
            Arc::new(rustls_platform_verifier::Verifier::new(provider.clone())?)
        } else {
            Arc::new(Verifier {
                roots: roots.map(|path| certificates("sslrootcert", &path)).transpose()?,
                checks_name: mode == "verify-full",
                algorithms: provider.signature_verification_algorithms,
            })
        };
        let builder = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        let mut config = match file("sslcert", "postgresql.crt") {
            None => builder.with_no_client_auth(),
            Some(certificate) => {
                let key = file("sslkey", "postgresql.key").context("sslcert needs sslkey")?;
                let key = PrivateKeyDer::from_pem_file(key).ok();
                let key = key.context("sslkey must name a file with an unencrypted PEM key")?;
                builder
                    .with_client_auth_cert(certificates("sslcert", &certificate)?, key)
                    .context("sslcert and sslkey cannot be used together")?
            }
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        let modes = if is_plain { &[SslMode::Disable] } else { modes };
        Ok(Self { modes, connector: MakeRustlsConnect::new(config) })
    }
}

fn certificates(key: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let pem = std::fs::read(path).with_context(|| format!("cannot read the file of {key}"))?;
    let found: Vec<_> = CertificateDer::pem_slice_iter(&pem).flatten().collect();
    ensure!(!found.is_empty(), "the file of {key} holds no PEM certificate");
    Ok(found)
}

/// Checks as much of the server's certificate as `sslmode` asks for.
#[derive(Debug)]
struct Verifier {
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let fields = Fields::of(certificate)?;
        // A self-signed certificate is its own authority, which no chain may start with.
        if roots.iter().any(|root| root == certificate) {
            fields.check_dates(now)?;
        } else {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.iter().cloned());
            let (parsed, all) = (ParsedCertificate::try_from(certificate)?, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&parsed, &store, intermediates, now, all)?;
        }
        if self.checks_name {
            fields.check_name(name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = Fields::of(certificate)?.public_key()?.into();
        verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
