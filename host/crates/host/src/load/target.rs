//! Loads a target: its plugin, its gate, its capabilities and the pipeline that follows from them.

use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use futures_util::future::BoxFuture;
use witwire_contract::Terms;
use witwire_core::capabilities::{Behavior, Capabilities, Feature};
use witwire_core::config::{Limits, Span, TargetConfig};
use witwire_core::spec::Spec;
use witwire_core::{Error, Identity, Kind, Message, Role, Secrets, View, lock};
use witwire_sandbox::Plugin;
use witwire_wire::{Gate, GateSettings};

use super::{Draft, Host, Place, contract, credentials, title, tools};
use crate::turn::Target;
use crate::turn::view::Pipeline;

type Adjust<'a> = &'a (dyn Fn(&mut TargetConfig) + Sync);

impl Host {
    pub async fn target(&self, spec: &str) -> Result<Arc<Target>, Error> {
        Ok(self.target_at(spec, self.typed()).await?)
    }

    /// A target of the caller's own, loaded from a changed copy of its config.
    pub async fn adjusted_target(&self, spec: &str, adjust: Adjust<'_>) -> Result<Target> {
        self.new_target(spec, self.typed(), adjust).await
    }

    pub(super) fn target_at<'a>(
        &'a self,
        text: &'a str,
        place: Place<'a>,
    ) -> BoxFuture<'a, Result<Arc<Target>>> {
        Box::pin(async move {
            if let Some(target) = lock(&self.targets).get(text) {
                return Ok(target.clone());
            }
            let target = self.new_target(text, place, &|_| {}).await?;
            Ok(lock(&self.targets).entry(text.to_owned()).or_insert(Arc::new(target)).clone())
        })
    }

    async fn new_target(&self, text: &str, place: Place<'_>, adjust: Adjust<'_>) -> Result<Target> {
        let spec = self.config.spec(text)?;
        let plugin = self.config.targets.get(&spec.name).map_or(&spec.name, |entry| &entry.plugin);
        self.load_target(&spec, place, adjust)
            .await
            .with_context(|| title(Kind::Target, &spec.name, plugin))
    }

    async fn load_target(
        &self,
        spec: &Spec,
        place: Place<'_>,
        adjust: Adjust<'_>,
    ) -> Result<Target> {
        let configured = self.config.targets.get(&spec.name);
        let mut config = configured.cloned().unwrap_or_else(|| TargetConfig {
            plugin: spec.name.clone(),
            ..TargetConfig::default()
        });
        adjust(&mut config);
        let folder = if configured.is_some() { &self.config.folder } else { place.folder };
        let mut draft = self
            .draft(Kind::Target, &config.plugin_config(), configured.is_some(), spec, place)
            .await?;
        draft.take("endpoint", &mut config.endpoint)?;
        draft.take("api_key_env", &mut config.api_key_env)?;
        draft.take("underlying_model", &mut config.underlying_model)?;
        check_placement(&draft)?;

        let (lifted, mut given) =
            credentials::lift(&mut draft, &mut config, spec, &self.environment)?;
        if let Some(entry) =
            configured.and_then(|entry| credentials::storable(entry, draft.schema()))
        {
            lock(&self.used).targets.insert(spec.name.clone(), entry);
        }

        let files = self.files(&draft).await?;
        // For calls with no service to wait for. The gate times the others.
        let wall = Some(Span(config.longest_try().min(config.timeout.0)));
        let limits = Limits { wall, ..config.limits.clone() };
        let identity = draft.identity(&files, Default::default());
        let mut plugin =
            Plugin::new(draft.component.clone(), identity, &files, limits).await?.given(&given)?;
        let profile = plugin.configure_target().await?;
        ensure!(
            config.endpoint.is_some() || !profile.needs_endpoint,
            "it needs an endpoint; add to witwire.toml:\n  [targets.NAME]\n  plugin = {:?}\n  endpoint = \"https://...\"",
            config.plugin
        );
        let name: Arc<str> = spec.name.as_str().into();
        let wire = contract::wire(&config, &profile.metadata, &lifted.slots)?;
        if let Some(fields) = tools::offer(&config, &draft, wire.as_ref())? {
            [&mut draft.settings, &mut given]
                .into_iter()
                .for_each(|it| tools::add_fields(it, &fields));
            plugin = plugin.given(&given)?;
            plugin.identity = draft.identity(&files, Default::default());
        }
        let written = wire.as_ref().map(|wire| wire.written().clone());
        plugin.identity = Identity { wire: written, ..Identity::clone(&plugin.identity) }.sealed();
        let settings = GateSettings {
            name: name.clone(),
            plugin: plugin.identity.clone(),
            folder,
            hints: &profile.metadata,
            lifted,
            environment: &self.environment,
        };
        let gate = Arc::new(Gate::new(&config, settings)?);
        let terms = Terms {
            target: name.clone(),
            wire: wire.map(Arc::new),
            endpoint: gate.endpoint().cloned(),
            has_credential: gate.has_credential(),
            mode: config.fidelity,
        };
        let contract = Arc::new(contract::of(terms, &draft, &files));
        if config.wire.is_none() && self.environment.secrets == Secrets::Required {
            contract::check_consent(&contract, &draft, &config.plugin)?;
        }

        let model = config.underlying_model.as_ref().or(profile.model.as_ref());
        let known = match model.zip(profile.ceiling.as_ref()) {
            Some((model, ceiling)) => Capabilities::of_model(model, ceiling)?,
            None => None,
        };
        let mut capabilities =
            known.unwrap_or(profile.capabilities).overridden(&config.capabilities)?;
        if !config.tools.is_empty() {
            tools::allow(&mut capabilities, profile.ceiling.as_ref())?;
        }
        let pipeline =
            self.pipeline(&config, &capabilities, Place { folder, depth: place.depth + 1 }).await?;
        Ok(Target {
            name,
            plugin: Arc::new(plugin),
            gate,
            config,
            capabilities,
            pipeline,
            contract,
        })
    }

    /// Derives the pipeline from the gap between the capabilities and the policy.
    async fn pipeline(
        &self,
        config: &TargetConfig,
        capabilities: &Capabilities,
        place: Place<'_>,
    ) -> Result<Pipeline> {
        let mut pipeline = Pipeline::default();
        for (feature, bundled) in
            Feature::ADAPTABLE.into_iter().filter(|(feature, _)| !capabilities.has(*feature))
        {
            let adapts = config.policy.get(&feature) == Some(&Behavior::Adapt);
            if let Some(spec) =
                config.adapters.get(&feature).map(String::as_str).or(adapts.then_some(bundled))
            {
                pipeline
                    .adapters
                    .push((feature, self.normalizer_at(Spec::parse(spec)?, place).await?));
            }
        }
        for spec in &config.normalizers {
            let normalizer = self.normalizer_at(Spec::parse(spec)?, place).await?;
            // A normalizer declares nothing, so a sample shows what kind of view it gives.
            let sample =
                normalizer.normalize_alone(&[Message::text(Role::User, "Hello.")]).await.result;
            pipeline.renders_text |= matches!(sample, Ok(View::Text(_)));
            pipeline.last.push(normalizer);
        }
        let prepended = match &config.prepended_normalizer {
            _ if capabilities.has(Feature::EditableHistory) => vec![],
            Some(spec) => vec![spec.as_str()],
            // A chat template lays out earlier turns better than a transcript inside one turn does.
            None if pipeline.renders_text && !capabilities.keeps_history() => vec![],
            None => vec!["system-squash", "conversation-context"],
        };
        for spec in prepended {
            pipeline.prepended.push(self.normalizer_at(Spec::parse(spec)?, place).await?);
        }
        Ok(pipeline)
    }
}

/// Refuses a setting that the plugin lacks and the target's own table has.
fn check_placement(draft: &Draft) -> Result<()> {
    let host_keys = serde_json::to_value(TargetConfig::default())?;
    for key in
        draft.settings.keys().filter(|key| draft.schema().properties().all(|(own, _)| own != *key))
    {
        ensure!(
            key != "api_key",
            "no plugin is given an `api_key`; put the key in an environment variable, and name that in `api_key_env`"
        );
        ensure!(
            host_keys.get(key).is_none()
                && !["secrets_env", "wire", "login", "tool_steps"].contains(&key.as_str()),
            "`{key}` is not one of the plugin's settings; set it beside `plugin` in the target's table of the config"
        );
    }
    Ok(())
}
