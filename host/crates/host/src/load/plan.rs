//! Loads all the plugins of a send.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use witwire_core::Error;
use witwire_core::config::{Config, RouteConfig};
use witwire_record::Record;

use super::Host;
use crate::turn::{Conversation, Plan, Target, number_scorers};

/// The SPECs of a send. Each is a name in the config, a plugin's name or a `.wasm` path, and may
/// end in `:key=value` settings.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    pub target: String,
    pub converters: Vec<String>,
    pub response_converters: Vec<String>,
    pub scorers: Vec<String>,
}

impl Recipe {
    /// A target alone.
    pub fn to(target: &str) -> Self {
        Self { target: target.into(), ..Self::default() }
    }

    /// A route of the config, or else a target alone.
    pub fn named(config: &Config, name: &str) -> Self {
        match config.routes.get(name).cloned() {
            Some(RouteConfig { target, converters, response_converters, scorers }) => {
                Self { target, converters, response_converters, scorers }
            }
            None => Self::to(name),
        }
    }

    /// Adds a converter to the end of the request chain.
    pub fn through(mut self, converter: &str) -> Self {
        self.converters.push(converter.into());
        self
    }
}

impl Host {
    pub async fn plan(&self, recipe: &Recipe) -> Result<Plan, Error> {
        // Together, so that a first use compiles them side by side.
        let (target, converters) =
            tokio::join!(self.target(&recipe.target), self.chain(&recipe.converters));
        let direct = self.plan_for(target?);
        Ok(Plan {
            converters: converters?,
            response_converters: self.response_chain(&recipe.response_converters).await?,
            scorers: number_scorers(self.scorers(&recipe.scorers).await?, |_| false),
            ..direct
        })
    }

    /// The plan of a loaded target alone.
    pub fn plan_for(&self, target: Arc<Target>) -> Plan {
        let (converters, response_converters, scorers, options) = Default::default();
        Plan {
            target,
            converters,
            response_converters,
            scorers,
            options,
            stop: self.environment.stop.clone(),
        }
    }

    /// Starts a conversation that is stored in `record`.
    pub async fn conversation(
        &self,
        record: &Record,
        recipe: &Recipe,
    ) -> Result<Conversation, Error> {
        Ok(Conversation::start(record, self.plan(recipe).await?.into()))
    }
}
