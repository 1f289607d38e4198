//! ECDSA P-256 keys, in the files that `cosign generate-key-pair` writes.

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use crypto_secretbox::XSalsa20Poly1305;
use crypto_secretbox::aead::{Aead, KeyInit};
use ring::rand::SystemRandom;
use ring::signature::{
    ECDSA_P256_SHA256_ASN1, ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair,
    UnparsedPublicKey,
};
use serde_json::Value;

const MAKE_ONE: &str = "make a pair with `cosign generate-key-pair`";
/// All of a P-256 SubjectPublicKeyInfo but its point (RFC 5480).
const P256_INFO: &[u8] =
    b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";
/// cosign's strongest is 17, which takes 128 MiB.
const MOST_LOG_N: u32 = 18;

/// As DER.
#[derive(Clone, PartialEq)]
pub struct PublicKey(pub(super) Vec<u8>);

pub struct PrivateKey(EcdsaKeyPair);

fn block(text: &str, ending: &str) -> Result<pem::Pem> {
    let blocks = pem::parse_many(text).unwrap_or_default();
    let found = blocks.first().map(|block| format!(", but a {}", block.tag())).unwrap_or_default();
    let block = blocks.into_iter().find(|block| block.tag().ends_with(ending));
    block.with_context(|| format!("it is not a {ending} in PEM{found}; {MAKE_ONE}"))
}

impl PublicKey {
    pub fn from_pem(text: &str) -> Result<Self> {
        Self::from_der(block(text, "PUBLIC KEY")?.into_contents())
    }

    fn from_der(der: Vec<u8>) -> Result<Self> {
        ensure!(der.starts_with(P256_INFO), "it is not an ECDSA P-256 key; {MAKE_ONE}");
        Ok(Self(der))
    }

    /// As a lock holds it.
    pub(crate) fn from_base64(text: &str) -> Result<Self> {
        let der = BASE64_STANDARD.decode(text).map_err(anyhow::Error::from);
        der.and_then(Self::from_der).context("the `key` in the lock is damaged")
    }

    pub(crate) fn to_base64(&self) -> String {
        BASE64_STANDARD.encode(&self.0)
    }

    pub fn fingerprint(&self) -> String {
        crate::registry::digest(&self.0)
    }

    /// `signature` is in base64.
    pub(super) fn signed(&self, message: &[u8], signature: &str) -> bool {
        let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, &self.0[P256_INFO.len()..]);
        BASE64_STANDARD.decode(signature).is_ok_and(|it| key.verify(message, &it).is_ok())
    }
}

impl PrivateKey {
    /// Takes cosign's encrypted form, for which it asks for the `password`, or plain PKCS#8.
    pub fn from_pem(text: &str, password: impl FnOnce() -> Result<String>) -> Result<Self> {
        let block = block(text, "PRIVATE KEY")?;
        Self::from_pkcs8(&match block.tag() {
            "ENCRYPTED SIGSTORE PRIVATE KEY" | "ENCRYPTED COSIGN PRIVATE KEY" => {
                decrypt(block.contents(), &password()?)?
            }
            "PRIVATE KEY" => block.into_contents(),
            other => {
                bail!("Witwire cannot read a {other}; convert it with `cosign import-key-pair`")
            }
        })
    }

    pub(super) fn from_pkcs8(der: &[u8]) -> Result<Self> {
        let pair =
            EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, der, &SystemRandom::new());
        pair.map(Self).map_err(|_| anyhow!("it is not an ECDSA P-256 key; {MAKE_ONE}"))
    }

    pub fn public(&self) -> PublicKey {
        PublicKey([P256_INFO, self.0.public_key().as_ref()].concat())
    }

    /// Gives the signature in base64.
    pub(super) fn sign(&self, message: &[u8]) -> Result<String> {
        let signature = self.0.sign(&SystemRandom::new(), message);
        Ok(BASE64_STANDARD
            .encode(signature.map_err(|_| anyhow!("the system gave no random numbers"))?))
    }
}

fn decrypt(json: &[u8], password: &str) -> Result<Vec<u8>> {
    let prepare = || {
        let file: Value = serde_json::from_slice(json).ok()?;
        let bytes = |value: &Value| BASE64_STANDARD.decode(value.as_str()?).ok();
        let cost =
            |name, most| file["kdf"]["params"][name].as_u64().filter(|it| (1..=most).contains(it));
        let (n, r, p) = (cost("N", 1 << MOST_LOG_N)?, cost("r", 8)?, cost("p", 4)?);
        let params = scrypt::Params::new(n.ilog2() as u8, r as u32, p as u32).ok()?;
        let mut key = [0; 32];
        scrypt::scrypt(password.as_bytes(), &bytes(&file["kdf"]["salt"])?, &params, &mut key)
            .ok()?;
        let nonce: [u8; 24] = bytes(&file["cipher"]["nonce"])?.try_into().ok()?;
        Some((XSalsa20Poly1305::new(&key.into()), nonce, bytes(&file["ciphertext"])?))
    };
    let (cipher, nonce, sealed) =
        prepare().with_context(|| format!("it is damaged; {MAKE_ONE}"))?;
    let opened = cipher.decrypt(&nonce.into(), &sealed[..]);
    opened.map_err(|_| anyhow!("the password is wrong; give the right one in COSIGN_PASSWORD"))
}
