//! Takes the credentials out of a target's config, before its plugin or a run's settings hold them.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use witwire_core::config::TargetConfig;
use witwire_core::spec::Spec;
use witwire_core::{Environment, Metadata};
use witwire_sandbox::settings::Schema;
use witwire_wire::{Lifted, Slots};

use super::Draft;

/// Leaves the draft's settings as they may be stored, and gives the plugin's copy of them. A pasted
/// request may name the endpoint.
pub fn lift(
    draft: &mut Draft,
    config: &mut TargetConfig,
    spec: &Spec,
    environment: &Environment,
) -> Result<(Lifted, Metadata)> {
    let named = config
        .secrets_env
        .iter()
        .map(|(name, variable)| Ok((name.clone(), environment.secret("secrets_env", variable)?)));
    let mut lifted = Lifted::new(Slots::new(named.collect::<Result<_>>()?)?, &draft.settings);
    let typed = spec.settings(|_, _| true);
    let check_untyped = |key: &str, has_credential: bool| {
        ensure!(
            !has_credential || !typed.contains_key(key),
            "`{key}` holds a credential, and a run would store the SPEC; put it in the config"
        );
        Ok(())
    };

    let (schema, mut given) = (Schema(&draft.descriptor.config_schema), Metadata::new());
    for (key, value) in &mut draft.settings {
        let before = lifted.count();
        let marked = lifted.lift(schema.format(key), value).with_context(|| format!("`{key}`"))?;
        check_untyped(key, lifted.count() > before)?;
        given.insert(key.clone(), marked);
    }
    if let Some(endpoint) = &mut config.endpoint {
        let (before, mut url) = (lifted.count(), Value::from(endpoint.as_str()));
        lifted.lift(Some("http-url"), &mut url).context("`endpoint`")?;
        check_untyped("endpoint", lifted.count() > before)?;
        *endpoint = url.as_str().unwrap_or_default().to_owned();
    }
    let use_tls = draft.settings.get("use_tls").and_then(Value::as_bool).unwrap_or(true);
    config.endpoint = config.endpoint.take().or_else(|| lifted.endpoint(use_tls));
    Ok((lifted, given))
}

/// The entry as a run may store it, if it may. It is looked at by itself, as a SPEC can hide a
/// setting that holds a credential.
pub fn storable(entry: &TargetConfig, schema: Schema) -> Option<TargetConfig> {
    let from_page = entry.login.iter().flat_map(|login| login.from_page.keys());
    let named = entry.secrets_env.keys().chain(from_page).map(|name| (name.clone(), String::new()));
    let mut lifted = Lifted::new(Slots::new(named.collect()).ok()?, &entry.config);
    let settings = entry.config.iter().map(|(key, value)| (schema.format(key), value.clone()));
    let urls = [&entry.endpoint, &entry.auth.token_url].into_iter().flatten();
    let urls = urls.map(|url| (Some("http-url"), json!(url)));
    let login = entry.login.iter().flat_map(|it| {
        [
            ("http-url", json!(it.url)),
            ("http-url", json!(it.page)),
            ("http-headers", json!(it.headers)),
            ("http-body", json!(it.body)),
        ]
    });
    for (format, mut value) in
        settings.chain(urls).chain(login.map(|(format, it)| (Some(format), it)))
    {
        lifted.lift(format, &mut value).ok()?;
    }
    let has_login = entry.proxy.as_ref().is_some_and(|proxy| proxy.contains('@'));
    let mut entry = entry.clone();
    // Its arguments may hold a password, and a stored command is never run.
    entry.auth.command.iter_mut().for_each(Vec::clear);
    (lifted.count() == 0 && !has_login).then_some(entry)
}
