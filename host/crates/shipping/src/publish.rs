//! `plugin push`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use oci_client::RegistryOperation;
use oci_client::manifest::OCI_IMAGE_MEDIA_TYPE;
use serde::Serialize;
use witwire_host::Host;
use witwire_host::plugins::read_file;

use crate::registry::artifact::Artifact;
use crate::registry::{Registry, digest};
use crate::{PrivateKey, signature, source};

pub struct Publication<'a> {
    pub file: &'a Path,
    pub reference: &'a str,
    pub key: Option<PrivateKey>,
    /// In place of what the component says.
    pub license: Option<String>,
    pub source: Option<String>,
}

#[derive(Serialize)]
pub struct Published {
    pub reference: String,
    pub name: String,
    pub version: String,
    /// Of the component.
    pub sha256: String,
    pub manifest: String,
    pub signer: Option<String>,
}

pub async fn publish(host: &Host, publication: Publication<'_>) -> Result<Published> {
    let Publication { file, reference, key, license, source } = publication;
    let reference = source::reference(reference)?;
    ensure!(reference.digest().is_none(), "a push makes the digest; name a tag in place of it");
    let bytes = read_file(file).with_context(|| format!("cannot read {}", file.display()))?;
    let listings = host.listings(&file.to_string_lossy(), bytes).await?;
    let first = listings.first().context("it holds no plugin")?;
    let (component, version) = (&first.component, first.version.clone());
    // So that nobody is offered a component that does not load.
    component.descriptors().await?;

    let (name, description) = match &listings[..] {
        [only] => (only.name.clone(), only.summary.clone()),
        several => {
            let names: Vec<_> = several.iter().map(|listing| listing.name.as_str()).collect();
            (file.file_stem().unwrap_or_default().to_string_lossy().into(), names.join(", "))
        }
    };
    let mut notes = component.notes.clone();
    let given = [
        ("title", Some(name.clone())),
        ("version", Some(version.clone())),
        ("description", Some(description)),
        ("licenses", license),
        ("source", source),
    ];
    notes.extend(given.into_iter().filter_map(|(key, value)| Some((key.into(), value?))));
    let Artifact { config, manifest } = Artifact::of(component, &notes)?;

    let push = async {
        let registry =
            Registry::open(&reference, RegistryOperation::Push, &host.environment).await?;
        registry.push_blob(component.bytes()).await?;
        registry.push_blob(&config).await?;
        // The tag moves last, so that it never names a version that still lacks its signature.
        if let Some(key) = &key {
            registry.push_manifest(&digest(&manifest), OCI_IMAGE_MEDIA_TYPE, &manifest).await?;
            signature::sign(&registry, &manifest, key).await?;
        }
        registry
            .push_manifest(reference.tag().unwrap_or("latest"), OCI_IMAGE_MEDIA_TYPE, &manifest)
            .await
    };
    push.await.with_context(|| format!("cannot push to {reference}"))?;
    Ok(Published {
        reference: reference.whole(),
        sha256: component.sha256.clone(),
        manifest: digest(&manifest),
        signer: key.map(|key| key.public().fingerprint()),
        name,
        version,
    })
}
