//! What cosign signs: a Sigstore bundle, or the payload of its older "simple signing".

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::{PrivateKey, PublicKey};

pub const BUNDLE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
pub const PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const IN_TOTO: &str = "application/vnd.in-toto+json";

/// DSSE's pre-authentication encoding.
fn enveloped(statement: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {IN_TOTO} {} ", IN_TOTO.len(), statement.len()).as_bytes(), statement]
        .concat()
}

/// Signs the manifest with this digest.
pub fn bundle(key: &PrivateKey, manifest: &str) -> Result<Vec<u8>> {
    seal(
        key,
        &json!({
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{"digest": {"sha256": manifest.trim_start_matches("sha256:")}}],
            "predicateType": PREDICATE,
            "predicate": {},
        }),
    )
}

fn seal(key: &PrivateKey, statement: &Value) -> Result<Vec<u8>> {
    let statement = serde_json::to_vec(statement)?;
    let hint = BASE64_STANDARD.encode(digest(&SHA256, &key.public().0));
    Ok(serde_json::to_vec(&json!({
        "mediaType": BUNDLE,
        "verificationMaterial": {"publicKey": {"hint": hint}},
        "dsseEnvelope": {
            "payload": BASE64_STANDARD.encode(&statement),
            "payloadType": IN_TOTO,
            "signatures": [{"sig": key.sign(&enveloped(&statement))?}],
        },
    }))?)
}

pub fn bundle_signs(bundle: &[u8], key: &PublicKey, manifest: &str) -> bool {
    let check = || {
        let envelope =
            serde_json::from_slice::<Value>(bundle).ok()?.get_mut("dsseEnvelope")?.take();
        let payload = BASE64_STANDARD.decode(envelope["payload"].as_str()?).ok()?;
        let mut signatures =
            envelope["signatures"].as_array()?.iter().filter_map(|it| it["sig"].as_str());
        let (message, statement) =
            (enveloped(&payload), serde_json::from_slice::<Value>(&payload).ok()?);
        let is_subject =
            |it: &Value| it["digest"]["sha256"] == manifest.trim_start_matches("sha256:");
        // Any other statement by the same key, such as a scan's result, vouches for nothing.
        Some(
            signatures.any(|signature| key.signed(&message, signature))
                && statement["predicateType"] == PREDICATE
                && statement["subject"].as_array()?.iter().any(is_subject),
        )
    };
    check().unwrap_or(false)
}

pub fn payload_signs(payload: &[u8], signature: &str, key: &PublicKey, manifest: &str) -> bool {
    let claim = serde_json::from_slice::<Value>(payload).unwrap_or_default();
    key.signed(payload, signature)
        && claim["critical"]["type"] == "cosign container image signature"
        && claim["critical"]["image"]["docker-manifest-digest"] == manifest
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use ring::rand::SystemRandom;
    use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair};

    use super::*;

    fn new_key() -> PrivateKey {
        let der =
            EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, &SystemRandom::new());
        PrivateKey::from_pkcs8(der.unwrap().as_ref()).unwrap()
    }

    #[test]
    fn a_bundle_holds_for_its_own_key_manifest_and_kind_of_statement() {
        let key = new_key();
        let signed = bundle(&key, "sha256:aa").unwrap();
        assert!(bundle_signs(&signed, &key.public(), "sha256:aa"));
        assert!(!bundle_signs(&signed, &key.public(), "sha256:bb"));
        assert!(!bundle_signs(&signed, &new_key().public(), "sha256:aa"));
        let scan = json!({"subject": [{"digest": {"sha256": "aa"}}], "predicateType": "scan"});
        assert!(!bundle_signs(&seal(&key, &scan).unwrap(), &key.public(), "sha256:aa"));
    }

    proptest! {
        #[test]
        fn an_older_signature_holds_for_no_other_bytes(at in 0..100usize, flip in 1..=255u8) {
            let (key, image) = (new_key(), json!({"docker-manifest-digest": "sha256:aa"}));
            let claim = json!({"critical": {"type": "cosign container image signature", "image": image}});
            let mut payload = claim.to_string().into_bytes();
            let signature = key.sign(&payload).unwrap();
            prop_assert!(payload_signs(&payload, &signature, &key.public(), "sha256:aa"));
            prop_assert!(!payload_signs(&payload, &signature, &key.public(), "sha256:bb"));
            payload[at] ^= flip;
            prop_assert!(!payload_signs(&payload, &signature, &key.public(), "sha256:aa"));
        }
    }
}
