//! Signatures in a registry, where cosign keeps them. No transparency log or trust root is used.

mod formats;
mod keys;

use anyhow::{Context, Result, bail};
use formats::{BUNDLE, PREDICATE};
pub use keys::{PrivateKey, PublicKey};
use oci_client::manifest::{
    OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest,
};
use serde_json::{Value, json};

use crate::registry::{LARGEST_MANIFEST, Registry, descriptor, digest};

const EMPTY: &str = "application/vnd.oci.empty.v1+json";
const OLDER_SIGNATURE: &str = "dev.cosignproject.cosign/signature";
/// Of the artifacts that refer to one manifest, and of the layers of each.
const MOST_LOOKED_AT: usize = 100;

/// Where a registry with no referrers API keeps the index of what refers to a manifest.
fn index_tag(manifest: &str) -> String {
    manifest.replace(':', "-")
}

/// The signatures' layers, in both of cosign's forms.
async fn signatures(registry: &Registry, manifest: &str) -> Result<Vec<OciDescriptor>> {
    let index = match registry.referrers(manifest).await? {
        Some(index) => Some(index),
        None => registry.manifest(&index_tag(manifest)).await?,
    };
    let index: Value = index.and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default();
    let referrers = index["manifests"].as_array().into_iter().flatten().rev().take(MOST_LOOKED_AT);
    let older = format!("{}.sig", index_tag(manifest));
    let names =
        referrers.filter_map(|it| it["digest"].as_str().filter(|it| it.starts_with("sha256:")));
    let mut layers = Vec::new();
    for name in names.chain([older.as_str()]) {
        let found = registry.manifest(name).await?;
        let found = found.and_then(|it| serde_json::from_slice::<OciImageManifest>(&it).ok());
        let own = found.into_iter().flat_map(|it| it.layers).take(MOST_LOOKED_AT);
        layers.extend(
            own.filter(|layer| layer.media_type == BUNDLE || older_signature(layer).is_some()),
        );
    }
    Ok(layers)
}

fn older_signature(layer: &OciDescriptor) -> Option<&String> {
    layer.annotations.as_ref()?.get(OLDER_SIGNATURE)
}

/// Whether `key` made one of the signatures, or None if there is none.
async fn is_signer(registry: &Registry, manifest: &str, key: &PublicKey) -> Result<Option<bool>> {
    let layers = signatures(registry, manifest).await?;
    for layer in &layers {
        let signed = registry.blob(layer, LARGEST_MANIFEST).await?;
        let holds = match older_signature(layer) {
            Some(signature) => formats::payload_signs(&signed, signature, key, manifest),
            None => formats::bundle_signs(&signed, key, manifest),
        };
        if holds {
            return Ok(Some(true));
        }
    }
    Ok((!layers.is_empty()).then_some(false))
}

pub async fn verify(registry: &Registry, manifest: &str, key: &PublicKey) -> Result<()> {
    let (signer, found) = (key.fingerprint(), is_signer(registry, manifest, key).await);
    match found.context("cannot read its signatures")? {
        Some(true) => Ok(()),
        Some(false) => bail!("it is signed, but not by the key {signer}; ask its publisher why"),
        None => {
            bail!("it is not signed, and must be by the key {signer}; ask its publisher to sign it")
        }
    }
}

/// Adds a signature to any that the manifest has.
pub async fn sign(registry: &Registry, manifest: &[u8], key: &PrivateKey) -> Result<()> {
    let subject = descriptor(OCI_IMAGE_MEDIA_TYPE, manifest);
    if is_signer(registry, &subject.digest, &key.public()).await? == Some(true) {
        return Ok(());
    }
    let (config, bundle) = (b"{}", formats::bundle(key, &subject.digest)?);
    let annotations = json!({
        "dev.sigstore.bundle.content": "dsse-envelope",
        "dev.sigstore.bundle.predicateType": PREDICATE,
    });
    let referrer = serde_json::to_vec(&json!({
        "schemaVersion": 2,
        "mediaType": OCI_IMAGE_MEDIA_TYPE,
        "artifactType": BUNDLE,
        "config": descriptor(EMPTY, config),
        "layers": [descriptor(BUNDLE, &bundle)],
        "subject": subject,
        "annotations": annotations,
    }))?;
    registry.push_blob(config).await?;
    registry.push_blob(&bundle).await?;
    registry.push_manifest(&digest(&referrer), OCI_IMAGE_MEDIA_TYPE, &referrer).await?;
    if registry.referrers(&subject.digest).await?.is_some() {
        return Ok(());
    }

    let tag = index_tag(&subject.digest);
    let index = registry.manifest(&tag).await?.map(|it| serde_json::from_slice::<Value>(&it));
    let index = index.transpose().with_context(|| format!("the tag {tag} is not an index"))?;
    let mut entry = json!(descriptor(OCI_IMAGE_MEDIA_TYPE, &referrer));
    (entry["artifactType"], entry["annotations"]) = (BUNDLE.into(), annotations);
    let earlier = index.iter().filter_map(|it| it["manifests"].as_array()).flatten().cloned();
    let manifests: Value = earlier.chain([entry]).collect();
    let index = json!({"schemaVersion": 2, "mediaType": OCI_IMAGE_INDEX_MEDIA_TYPE, "manifests": manifests});
    registry.push_manifest(&tag, OCI_IMAGE_INDEX_MEDIA_TYPE, &serde_json::to_vec(&index)?).await
}
