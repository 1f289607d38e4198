//! What a SPEC may say when it comes over the network: names that are known here, and plain settings.

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::BoxFuture;
use serde_json::Value;
use witwire_core::config::PluginConfig;
use witwire_core::spec::{Spec, component_path};
use witwire_core::{Kind, excerpt};

use super::helpers::{slot, slots};
use super::{Host, Place};

impl Host {
    /// Whether `name` is an entry of the config or a listed plugin of this kind, and so no path.
    pub fn knows(&self, kind: Kind, name: &str) -> bool {
        let listing = self.catalog.plugins.get(name).filter(|_| component_path(name).is_none());
        listing.is_some_and(|listing| listing.component.kind == kind)
            || self.config.named(kind).contains_key(name)
            || (kind == Kind::Target && self.config.targets.contains_key(name))
    }

    /// Refuses a SPEC that would have the host read a file, download
    /// one, or reach an endpoint of the sender's choice.
    pub async fn check_remote(&self, kind: Kind, spec: &str) -> Result<()> {
        self.check_remote_at(kind, Spec::parse(spec)?, self.typed()).await
    }

    fn check_known(&self, kind: Kind, name: &str) -> Result<()> {
        ensure!(
            self.knows(kind, name),
            "{}. A request cannot name a path or an endpoint; name it in the config",
            self.unknown(&excerpt(name, 100), Some(kind))
        );
        Ok(())
    }

    fn check_remote_at<'a>(
        &'a self,
        kind: Kind,
        spec: Spec,
        place: Place<'a>,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            self.check_known(kind, &spec.name)?;
            let configured = self.config.named(kind).get(&spec.name);
            let bare = PluginConfig { plugin: spec.name.clone(), ..PluginConfig::default() };
            let entry = configured.unwrap_or(&bare);
            let draft = self.draft(kind, entry, configured.is_some(), &spec, place).await?;
            let within = Place { depth: place.depth + 1, ..place };
            for key in spec.settings(|_, _| true).keys() {
                let value = draft.settings.get(key).unwrap_or(&Value::Null);
                match (key.as_str(), draft.schema().format(key), value) {
                    (_, _, Value::Null | Value::Bool(_) | Value::Number(_)) => {}
                    (_, Some(delegate @ ("converter" | "normalizer")), _) => {
                        self.check_remote_at(delegate.parse()?, slot(key, value)?, within).await?
                    }
                    (_, Some("scorer" | "scorers"), _) => {
                        for part in slots(key, value)? {
                            self.check_remote_at(Kind::Scorer, part, within).await?;
                        }
                    }
                    ("decode", None, _) if kind == Kind::Scorer => {
                        let entries =
                            value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                        let entries =
                            entries.iter().map(|it| it.as_str().unwrap_or_default().to_owned());
                        for decoder in self.decoders(&entries.collect::<Vec<_>>())? {
                            self.check_remote_at(Kind::Converter, decoder, within).await?;
                        }
                    }
                    // Any format, so that one that the host learns later is refused too.
                    (_, Some(format), _) => bail!(
                        "a request cannot set `{key}` of `{}`, which has the format `{format}`; set it in [{kind}s.NAME] of the config",
                        spec.name
                    ),
                    ("converter_target" | "scorer_target", None, _) => self
                        .check_known(Kind::Target, value.as_str().unwrap_or_default())
                        .with_context(|| format!("`{key}`"))?,
                    _ => {}
                }
            }
            Ok(())
        })
    }
}
