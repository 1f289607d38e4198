//! Reads the files that a plugin's config names. A plugin gets only their bytes.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use witwire_core::sha256;
use witwire_prompts::{named_media, read_media};
use witwire_sandbox::ConfigFile;
use witwire_sandbox::settings::Schema;
use witwire_wire::hub;

use super::Host;

/// The files that one setting names, by the `format` of its schema.
pub(super) async fn for_setting(
    schema: Schema<'_>,
    key: &str,
    value: &Value,
    folder: &Path,
    host: &Host,
) -> Result<Vec<ConfigFile>> {
    let Some(value) = value.as_str() else { return Ok(Vec::new()) };
    let names = schema
        .keyword(key, "x-names")
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let (names, path): (Vec<_>, _) = (names.collect(), folder.join(value));
    let file =
        |name: &str, content| ConfigFile { key: key.to_owned(), name: name.to_owned(), content };
    let read = |path: &Path| {
        host.sources.note(path);
        read_media(path)
    };
    Ok(match schema.format(key) {
        Some("files") if path.is_dir() => {
            // The names are the plugin's, and the user gave it this folder only.
            if let Some(name) =
                names.iter().find(|name| name.contains(['/', '\\', ':']) || name.starts_with('.'))
            {
                bail!("a plugin may not ask for the file `{name}`");
            }
            let present = names.iter().filter(|name| path.join(name).is_file());
            let files = present
                .map(|name| Ok(file(name, read(&path.join(name))?)))
                .collect::<Result<Vec<_>>>()?;
            ensure!(
                !files.is_empty(),
                "the folder {} has none of {}",
                path.display(),
                names.join(", ")
            );
            files
        }
        Some("file" | "files") => {
            vec![file(&path.file_name().unwrap_or_default().to_string_lossy(), read(&path)?)]
        }
        Some("hub-files") => {
            let model = schema
                .keyword(key, "x-aliases")
                .and_then(|aliases| aliases[value].as_str())
                .unwrap_or(value);
            let files = from_hub(model, &names, host).await?;
            files
                .into_iter()
                .map(|(name, text)| file(&name, named_media(Path::new(&name), text.into())))
                .collect()
        }
        _ => Vec::new(),
    })
}

async fn from_hub(model: &str, names: &[&str], host: &Host) -> Result<Vec<(String, String)>> {
    let (cache, environment) = (host.cache(), &host.environment);
    let entry = format!(
        "{}.hub.json",
        sha256(format!("{} {model} {names:?}", hub::address(environment)).as_bytes())
    );
    if let Some(files) = cache.read(&entry).and_then(|json| serde_json::from_slice(&json).ok()) {
        return Ok(files);
    }
    ensure!(
        host.replacements.is_none(),
        "a replay downloads nothing, and the files of {model} are not in the cache; use them once first"
    );
    let text = |(name, bytes): (String, Vec<u8>)| {
        Ok((
            name.clone(),
            String::from_utf8(bytes).with_context(|| format!("{name} of {model} is not text"))?,
        ))
    };
    let files = hub::download(model, names, environment)
        .await?
        .into_iter()
        .map(text)
        .collect::<Result<Vec<_>>>()?;
    cache.write(&entry, &serde_json::to_vec(&files)?);
    Ok(files)
}
