//! The parts that several requests have.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use witwire_host::config::Config;
use witwire_host::prompts::messages::{self, WrittenMessage};
use witwire_host::prompts::read_media;
use witwire_host::run::JsonReply;
use witwire_host::{Media, Message, Metadata, Recipe, Role};
use witwire_server::data_url;

use crate::problem::Problem;

/// The keys of a request are the names of Python's arguments, so an error names the argument.
pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Problem> {
    let parsed = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json));
    parsed.map_err(|error| {
        let (path, cause) = (error.path().to_string(), error.inner().to_string());
        let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
        anyhow!("`{}`: {cause}", path.trim_start_matches("shaping.")).into()
    })
}

/// Media is a data URL or a path.
pub fn media(value: &str) -> Result<Media> {
    if value.starts_with("data:") { data_url::read(value) } else { read_media(value.as_ref()) }
}

pub fn messages(argument: &str, written: Vec<WrittenMessage>) -> Result<Vec<Message>> {
    messages::resolve(written, &mut media).with_context(|| format!("`{argument}`"))
}

pub fn concurrency(count: usize) -> Result<usize> {
    ensure!(
        (1..=witwire_host::run::MOST_IN_FLIGHT).contains(&count),
        "`concurrency` is from 1 to 10,000, and not {count}"
    );
    Ok(count)
}

/// What a send and a run share.
#[derive(Deserialize)]
pub struct Shaping {
    target: String,
    converters: Vec<String>,
    response_converters: Vec<String>,
    scorers: Vec<String>,
    system: Option<String>,
    history: Vec<WrittenMessage>,
    json_output: bool,
    json_schema: Option<Metadata>,
    labels: BTreeMap<String, String>,
    pub objective: Option<String>,
    pub seed: Option<u64>,
}

impl Shaping {
    /// A route's own plugins come first.
    pub fn recipe(&self, config: &Config) -> Recipe {
        let mut recipe = Recipe::named(config, &self.target);
        recipe.converters.extend_from_slice(&self.converters);
        recipe.response_converters.extend_from_slice(&self.response_converters);
        recipe.scorers.extend_from_slice(&self.scorers);
        recipe
    }

    pub fn labels(&self, config: &Config) -> BTreeMap<String, String> {
        let route = config.routes.get_key_value(&self.target);
        let route = route.map(|(name, _)| ("route".to_owned(), name.clone()));
        self.labels.clone().into_iter().chain(route).collect()
    }

    pub fn json_reply(&self) -> JsonReply {
        JsonReply { output: self.json_output, schema: self.json_schema.clone().map(Into::into) }
    }

    /// The system prompt, then the history.
    pub fn take_prepended(&mut self) -> Result<Vec<Message>> {
        let system = self.system.take().map(|text| Message::text(Role::System, text));
        let history = Some(std::mem::take(&mut self.history)).filter(|it| !it.is_empty());
        let history = history.map(|history| messages("history", history)).transpose()?;
        Ok(system.into_iter().chain(history.unwrap_or_default()).collect())
    }
}
