//! A component in the CNCF's layout for Wasm artifacts.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest};
use serde_json::json;
use witwire_host::plugins::Component;

use super::{descriptor, digest};

const CONFIG: &str = "application/vnd.wasm.config.v0+json";
const LAYER: &str = "application/wasm";
const ANNOTATION: &str = "org.opencontainers.image.";
/// With the time of the push, the same file would get a new digest and need a new signature.
const CREATED: &str = "1970-01-01T00:00:00Z";

pub struct Artifact {
    pub config: Vec<u8>,
    pub manifest: Vec<u8>,
}

impl Artifact {
    /// `notes` are annotations without their common start, and include the `title`.
    pub fn of(component: &Component, notes: &BTreeMap<String, String>) -> Result<Self> {
        let config = serde_json::to_vec(&json!({
            "created": CREATED,
            "architecture": "wasm",
            "os": "wasip2",
            "layerDigests": [digest(component.bytes())],
            "component": {"exports": component.exports, "imports": component.imports},
        }))?;
        // `oras pull` writes only a layer that has a title.
        let file =
            notes.get("title").map(|title| (format!("{ANNOTATION}title"), format!("{title}.wasm")));
        let layer = OciDescriptor {
            annotations: Some(file.into_iter().collect()),
            ..descriptor(LAYER, component.bytes())
        };
        let annotations =
            notes.iter().map(|(key, value)| (format!("{ANNOTATION}{key}"), value.clone()));
        let manifest = serde_json::to_vec(&OciImageManifest {
            media_type: Some(OCI_IMAGE_MEDIA_TYPE.into()),
            config: descriptor(CONFIG, &config),
            layers: vec![layer],
            annotations: Some(annotations.collect()),
            ..OciImageManifest::default()
        })?;
        Ok(Self { config, manifest })
    }
}

/// The component's layer, and the annotations without their common start. A bare `oras push` gives
/// a layer another type, so the bytes decide whether it is a plugin.
pub fn read(manifest: &[u8]) -> Result<(OciDescriptor, BTreeMap<String, String>)> {
    const NO_PLUGIN: &str = "it is no Witwire plugin";
    let manifest: OciImageManifest = serde_json::from_slice(manifest)
        .ok()
        .with_context(|| format!("{NO_PLUGIN}, but an index or another kind of manifest"))?;
    let wasm: Vec<_> =
        manifest.layers.iter().filter(|layer| layer.media_type.ends_with("wasm")).collect();
    let layer = match (&wasm[..], &manifest.layers[..]) {
        (&[layer], _) | ([], [layer]) => layer.clone(),
        (_, layers) => {
            bail!("{NO_PLUGIN}, which has one layer of the type {LAYER}; this has {}", layers.len())
        }
    };
    let notes = manifest.annotations.into_iter().flatten();
    Ok((
        layer,
        notes
            .filter_map(|(key, value)| Some((key.strip_prefix(ANNOTATION)?.into(), value)))
            .collect(),
    ))
}
