//! A version of a plugin that is fetched and verified, and that nothing may run yet.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use oci_client::RegistryOperation;
use tempfile::NamedTempFile;
use witwire_host::lockfile::Locked;
use witwire_host::plugins::{LARGEST_FILE, Listing, read_file};
use witwire_host::{Host, sha256, suggestion};

use crate::registry::{Registry, artifact, digest};
use crate::source::{Place, Source};
use crate::{PublicKey, download, signature};

pub struct Candidate {
    /// Its `wire` is still empty.
    pub locked: Locked,
    pub listing: Listing,
    /// What its publisher says of it, such as its `authors` and `licenses`. Nobody has checked that.
    pub notes: BTreeMap<String, String>,
    /// The `file` of `locked`.
    _file: NamedTempFile,
}

struct Fetched {
    listings: Vec<Listing>,
    manifest: Option<String>,
    notes: BTreeMap<String, String>,
}

/// All the plugins that a source stands for, to try them. A path starts in the host's folder.
pub async fn listings_of(host: &Host, source: &str) -> Result<Vec<Listing>> {
    if let Some(known) = host.catalog.named(source)? {
        return Ok(vec![known.clone()]);
    }
    let wanted = Locked { source: source.into(), ..Locked::default() };
    Ok(fetch(host, &host.environment.folder, &wanted).await?.listings)
}

impl Candidate {
    /// Fetches what `wanted` names, and holds it to the digests and the key that it has. Of several
    /// plugins, its `plugin` picks one if its source does not. A path starts in `folder`.
    pub(crate) async fn fetch(host: &Host, folder: &Path, wanted: &Locked) -> Result<Self> {
        let Fetched { mut listings, manifest, notes } = fetch(host, folder, wanted).await?;
        let named = listings.iter().position(|listing| listing.name == wanted.plugin);
        let Some(at) = named.or((listings.len() == 1).then_some(0)) else {
            let origin = wanted.reference();
            bail!(
                "{origin} holds several plugins ({}); pick one as {origin}#NAME",
                names(&listings)
            );
        };
        let listing = listings.swap_remove(at);
        let component = &listing.component;
        let spool = || {
            let mut file = tempfile::Builder::new().suffix(".wasm").tempfile()?;
            file.write_all(component.bytes()).map(|()| file)
        };
        let file =
            spool().context("cannot write a temporary file; free some space, or set TMPDIR")?;
        let locked = Locked {
            plugin: listing.name.clone(),
            version: listing.descriptor(None).await?.version,
            sha256: component.sha256.clone(),
            manifest,
            file: Some(file.path().into()),
            wire: Vec::new(),
            ..wanted.clone()
        };
        let notes = component.notes.clone().into_iter().chain(notes).collect();
        Ok(Self { locked, listing, notes, _file: file })
    }

    pub(crate) fn keep(&self, host: &Host) -> Result<()> {
        host.cache().keep_component(&self.locked.sha256, self.listing.component.bytes())
    }
}

fn names(listings: &[Listing]) -> String {
    listings.iter().map(|listing| listing.name.as_str()).collect::<Vec<_>>().join(", ")
}

async fn fetch(host: &Host, folder: &Path, wanted: &Locked) -> Result<Fetched> {
    let (Source { place, plugin }, origin) = (Source::parse(&wanted.source)?, wanted.reference());
    let key = wanted.key.as_deref().map(PublicKey::from_base64).transpose()?;
    let get = async {
        let (bytes, manifest, notes) = match &place {
            Place::Registry(reference) => {
                let registry =
                    Registry::open(reference, RegistryOperation::Pull, &host.environment).await?;
                let name = wanted.manifest.as_deref().or(reference.digest()).or(reference.tag());
                let name = name.unwrap_or("latest");
                let manifest = registry.manifest(name).await?;
                let manifest = manifest.with_context(|| {
                    format!("the registry has no `{name}` there; check the repository and the tag")
                })?;
                let ((layer, notes), manifest) = (artifact::read(&manifest)?, digest(&manifest));
                if let Some(key) = &key {
                    signature::verify(&registry, &manifest, key).await?;
                }
                (registry.blob(&layer, LARGEST_FILE).await?, Some(manifest), notes)
            }
            _ if key.is_some() => {
                bail!(
                    "it must be signed, and only a registry holds signatures; use a registry's reference"
                )
            }
            Place::Url(url) => {
                (download::get(url, LARGEST_FILE, &host.environment).await?, None, BTreeMap::new())
            }
            Place::File(path) => (read_file(&folder.join(path))?, None, BTreeMap::new()),
        };
        let found = sha256(&bytes);
        ensure!(
            wanted.sha256.is_empty() || found == wanted.sha256,
            "it has the digest {found}, and not the expected {}; if it was meant to change, review it with `witwire plugin update` or `add`",
            wanted.sha256
        );
        Ok((bytes, manifest, notes))
    };
    let (bytes, manifest, notes) = get.await.with_context(|| format!("cannot fetch {origin}"))?;
    let mut listings = load(host, origin, bytes).await?;
    if let Some(plugin) = plugin {
        let nearest = suggestion(&plugin, listings.iter().map(|listing| listing.name.as_str()));
        let all = names(&listings);
        listings.retain(|listing| listing.name == plugin);
        ensure!(!listings.is_empty(), "{origin} has no plugin `{plugin}` (it has {all}){nearest}");
    }
    Ok(Fetched { listings, manifest, notes })
}

/// What turns out to be no plugin leaves nothing in the cache.
async fn load(host: &Host, origin: &str, bytes: Vec<u8>) -> Result<Vec<Listing>> {
    let digest = sha256(&bytes);
    let describe = async {
        let listings = host.listings(origin, bytes).await?;
        listings.first().context("it holds no plugin")?.component.descriptors().await?;
        Ok(listings)
    };
    describe.await.inspect_err(|_| host.cache().forget(&digest))
}
