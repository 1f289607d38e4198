//! One version of the config and the plugins, loaded. A request keeps the one that it started on.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::http::StatusCode;
use serde_json::Value;
use witwire_host::plugins::{Chain, Converter, Normalizer, Schema, Scorer, Target};
use witwire_host::{Host, Kind, Metadata, Plan, Recipe, Shelf, excerpt, suggestion};

use super::error::{ApiError, ApiResult};

const LONGEST_CHAIN: usize = 64;

/// What `model` names: a target alone, or a route.
pub struct Model {
    pub name: String,
    pub plan: Arc<Plan>,
    pub is_route: bool,
    /// Of the target's plugin.
    schema: Value,
}

impl Model {
    pub fn schema(&self) -> Schema<'_> {
        Schema(&self.schema)
    }
}

pub struct Library {
    pub host: Host,
    models: Shelf<Arc<Model>>,
    /// Targets with a request's own settings.
    variants: Shelf<Arc<Target>>,
    converters: Shelf<Arc<Converter>>,
    normalizers: Shelf<Normalizer>,
    scorers: Shelf<Scorer>,
}

impl Library {
    pub fn new(host: Host) -> Self {
        Self {
            host,
            models: Shelf::default(),
            variants: Shelf::default(),
            converters: Shelf::default(),
            normalizers: Shelf::default(),
            scorers: Shelf::default(),
        }
    }

    /// Loads all that the config names, and the plugins that `earlier` has in use. Gives what is
    /// wrong with the entries that do not load, and fails if one of them loaded in `earlier`.
    pub async fn fill(&self, earlier: Option<&Library>) -> Result<Vec<String>> {
        let (config, mut problems) = (&self.host.config, Vec::new());
        for kind in [Kind::Target, Kind::Converter, Kind::Normalizer] {
            let in_use = earlier.map(|earlier| earlier.in_use(kind)).unwrap_or_default();
            let mut names: BTreeSet<_> = match kind {
                Kind::Target => config.targets.keys().chain(config.routes.keys()).collect(),
                _ => config.named(kind).keys().collect(),
            };
            names.extend(in_use.iter().filter(|name| {
                self.host.knows(kind, name) || earlier.is_some_and(|it| self.has_broken(it, name))
            }));
            for name in names {
                let loaded = match kind {
                    Kind::Target => self.model(name).await.map(drop),
                    Kind::Converter => self.converter(name).await.map(drop),
                    _ => self.normalizer(name).await.map(drop),
                };
                if let Err(error) = loaded {
                    anyhow::ensure!(!in_use.contains(name), error.message);
                    problems.push(error.message);
                }
            }
        }
        Ok(problems)
    }

    /// Whether the file from which `earlier` has this SPEC's plugin no longer loads.
    fn has_broken(&self, earlier: &Library, spec: &str) -> bool {
        let name = spec.split_once(':').map_or(spec, |(name, _)| name);
        let listing = earlier.host.catalog.plugins.get(name);
        let path = listing.and_then(|listing| listing.component.path.as_ref());
        path.is_some_and(|path| self.host.catalog.broken.contains(path))
            || self.host.config.plugins.contains_key(name)
    }

    fn in_use(&self, kind: Kind) -> Vec<String> {
        match kind {
            Kind::Target => self.models.keys(),
            Kind::Converter => self.converters.keys(),
            _ => self.normalizers.keys(),
        }
    }

    /// The config's targets and routes, and the target plugins that need no settings.
    pub async fn models(&self) -> Vec<Arc<Model>> {
        let (config, mut models) = (&self.host.config, Vec::<Arc<Model>>::new());
        for name in config.targets.keys().chain(config.routes.keys()) {
            models.extend(self.model(name).await.ok());
        }
        for (name, listing) in &self.host.catalog.plugins {
            // One that can connect needs an endpoint, and it would be compiled only to say so.
            if !listing.component.connects()
                && models.iter().all(|model| model.name != *name)
                && listing.component.kind == Kind::Target
            {
                models.extend(self.model(name).await.ok());
            }
        }
        models
    }

    pub async fn model(&self, name: &str) -> ApiResult<Arc<Model>> {
        self.models.get_or(name, || self.load_model(name)).await
    }

    async fn load_model(&self, name: &str) -> ApiResult<Arc<Model>> {
        let (config, route) = (&self.host.config, self.host.config.routes.get(name));
        let not_found = |message| ApiError::new(StatusCode::NOT_FOUND, "model_not_found", message);
        if route.is_none() && !self.host.knows(Kind::Target, name) {
            let name = excerpt(name, 100);
            let known = config.targets.keys().chain(config.routes.keys()).map(String::as_str);
            return Err(not_found(format!(
                "there is no target or route `{name}`; /v1/models lists them, and any other must be added to the config{}",
                suggestion(&name, known)
            )));
        }
        let load = async {
            let plan = Arc::new(self.host.plan(&Recipe::named(config, name)).await?);
            let plugin = &plan.target.plugin;
            let mut descriptors = plugin.component.descriptors().await?.into_iter();
            let descriptor = descriptors.find(|other| other.name == plugin.identity.name);
            let schema = descriptor.context("the plugin does not describe itself")?.config_schema;
            anyhow::Ok(Model { name: name.to_owned(), is_route: route.is_some(), plan, schema })
        };
        let broken = |message| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "config", message);
        load.await.map(Arc::new).map_err(|error| match route {
            Some(_) => broken(format!("route `{name}`: {error:#}")),
            None if config.targets.contains_key(name) => broken(format!("{error:#}")),
            None => not_found(format!("{error:#}")),
        })
    }

    /// The model's target, with more settings.
    pub async fn variant(&self, model: &Model, settings: Metadata) -> ApiResult<Arc<Target>> {
        let target = &model.plan.target;
        if settings.is_empty() {
            return Ok(target.clone());
        }
        let key = serde_json::json!([model.name, settings]).to_string();
        let load = || async {
            let variant = target.with_settings(settings, model.schema()).await;
            variant.map(Arc::new).map_err(ApiError::invalid)
        };
        self.variants.get_or(&key, load).await
    }

    /// Adds the converters of a request to the end of `chain`.
    pub async fn extend(&self, chain: &mut Chain, specs: &[String]) -> ApiResult<()> {
        if specs.len() > LONGEST_CHAIN {
            let message = format!("a chain is limited to {LONGEST_CHAIN} converters");
            return Err(ApiError::bad_request(message));
        }
        for spec in specs {
            chain.links.push(self.converter(spec).await?);
        }
        Ok(())
    }

    pub async fn converter(&self, spec: &str) -> ApiResult<Arc<Converter>> {
        let load = || async {
            self.host.check_remote(Kind::Converter, spec).await?;
            Ok(self.host.converter(spec).await?)
        };
        self.converters.get_or(spec, load).await.map_err(ApiError::invalid)
    }

    pub async fn scorer(&self, spec: &str) -> ApiResult<Scorer> {
        let load = || async {
            self.host.check_remote(Kind::Scorer, spec).await?;
            Ok(self.host.scorer(spec).await?)
        };
        self.scorers.get_or(spec, load).await.map_err(ApiError::invalid)
    }

    pub async fn normalizer(&self, spec: &str) -> ApiResult<Normalizer> {
        let load = || async {
            self.host.check_remote(Kind::Normalizer, spec).await?;
            Ok(self.host.normalizer(spec).await?)
        };
        self.normalizers.get_or(spec, load).await.map_err(ApiError::invalid)
    }
}
