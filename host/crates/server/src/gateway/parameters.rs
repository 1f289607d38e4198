//! Reads a chat request's parameters, and decides which become settings of the target.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use witwire_host::{DataType, Message, Metadata, excerpt};

use super::messages;
use super::reply::Delivery;
use crate::fields::Fields;
use crate::library::Model;

/// The only parameters that can become settings, each under its own name.
const SETTINGS: [&str; 8] = [
    "temperature",
    "top_p",
    "top_k",
    "frequency_penalty",
    "presence_penalty",
    "seed",
    "stop",
    "reasoning_effort",
];
const TOOLS: [&str; 3] = ["tools", "tool_choice", "parallel_tool_calls"];
/// One limit under the names that APIs give it.
const TOKEN_LIMITS: [&str; 4] =
    ["max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens"];

pub struct Parameters {
    pub model: String,
    pub user: Option<String>,
    pub history: Vec<Message>,
    pub message: Message,
    pub labels: BTreeMap<String, String>,
    pub seed: Option<u64>,
    pub delivery: Delivery,
    /// Those that are for the target, if it takes them.
    pub rest: Metadata,
    pub fields: Fields,
}

/// The piece metadata that asks for a JSON reply. It is empty for a reply in text.
fn json_request(mut format: Metadata, fields: &mut Fields) -> Result<Metadata> {
    let mut request = Metadata::new();
    let kind: Format = take(&mut format, "type")?.context("it has no `type`")?;
    if kind != Format::Text {
        request.insert("response_format".into(), "json".into());
    }
    if kind == Format::JsonSchema {
        let mut given: Metadata =
            take(&mut format, "json_schema")?.context("it has no `json_schema`")?;
        given.retain(|_, value| !value.is_null());
        let schema: Metadata = take(&mut given, "schema")?.context("it has no `schema`")?;
        let Known { name, strict } = serde_json::from_value(given.clone().into())?;
        for (key, value) in &given {
            fields.pass(&format!("response_format.json_schema.{key}"), value.clone());
        }
        request.insert("json_schema".into(), schema.into());
        request.extend(name.map(|name| ("json_schema_name".into(), name.into())));
        // Without the key, a plugin would ask for strictness.
        request.insert("json_schema_strict".into(), strict.unwrap_or(false).into());
        request.insert("json_schema_fields".into(), given.into());
    }
    fields.drop_rest("response_format", &format);
    Ok(request)
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Format {
    Text,
    JsonObject,
    JsonSchema,
}

/// The fields beside a schema that every plugin is told.
#[derive(Deserialize)]
struct Known {
    name: Option<String>,
    strict: Option<bool>,
}

#[derive(Default, Deserialize)]
struct StreamOptions {
    include_usage: Option<bool>,
    #[serde(flatten)]
    rest: Metadata,
}

fn take<T: DeserializeOwned>(body: &mut Metadata, key: &str) -> Result<Option<T>> {
    let value = body.shift_remove(key).map(serde_json::from_value);
    value.transpose().with_context(|| format!("`{key}`"))
}

impl Parameters {
    pub fn read(mut body: Metadata) -> Result<Self> {
        body.retain(|_, value| !value.is_null());
        let model = take(&mut body, "model")?
            .context("`model` is missing; name a target or a route from /v1/models")?;
        let mut fields = Fields::default();
        let (history, mut message) = match body.shift_remove("messages") {
            Some(Value::Array(written)) => messages::read(written, &mut fields)?,
            _ => bail!("`messages` must be a list of messages"),
        };
        ensure!(
            take::<u64>(&mut body, "n")?.is_none_or(|replies| replies == 1),
            "`n` must be 1, as an attempt has one reply; repeat the request to get more"
        );
        let options: StreamOptions = take(&mut body, "stream_options")?.unwrap_or_default();
        fields.drop_rest("stream_options", &options.rest);
        if let Some(format) = take(&mut body, "response_format")? {
            let request = json_request(format, &mut fields).context("`response_format`")?;
            let text = message.pieces.iter().position(|piece| piece.data_type == DataType::Text);
            if let Some(piece) = message.pieces.get_mut(text.unwrap_or(0)) {
                piece.metadata.extend(request);
            }
        }
        let delivery = match take(&mut body, "stream")? {
            Some(true) => Delivery::Events { with_usage: options.include_usage == Some(true) },
            _ => Delivery::Whole,
        };
        let label = |(key, value): (String, Value)| match value {
            Value::String(text) => (key, text),
            other => (key, other.to_string()),
        };
        let labels: Metadata = take(&mut body, "metadata")?.unwrap_or_default();
        let user: Option<String> = take(&mut body, "user")?;
        fields.pass("user", user.clone());
        Ok(Self {
            labels: labels.into_iter().map(label).collect(),
            seed: body.get("seed").and_then(Value::as_i64).map(i64::cast_unsigned),
            rest: body,
            model,
            user,
            history,
            message,
            delivery,
            fields,
        })
    }
}

/// The settings that the parameters add to the target's own, and a warning for those that add none.
pub fn settings(parameters: Metadata, model: &Model) -> Result<(Metadata, Vec<String>)> {
    let target = &model.plan.target;
    let takes = |key: &&str| {
        let is_plain = !matches!(model.schema().format(key), Some("file" | "files" | "hub-files"));
        is_plain && model.schema().properties().any(|(own, _)| own == *key)
    };
    let config = &target.plugin.identity.config;
    // One level down is a table of extra fields for the body.
    let is_fixed =
        |key: &&str| config.contains_key(*key) || config.values().any(|it| it.get(key).is_some());

    let (mut settings, mut fixed, mut unknown) = (Metadata::new(), Vec::new(), Vec::new());
    for (key, value) in parameters.into_iter().filter(|(_, value)| *value != Value::Array(vec![])) {
        let own = [key.as_str()];
        let names: Vec<&str> = match own[0] {
            key if TOKEN_LIMITS.contains(&key) => own.into_iter().chain(TOKEN_LIMITS).collect(),
            key if SETTINGS.contains(&key) || TOOLS.contains(&key) => own.into(),
            _ => Vec::new(),
        };
        match names.iter().copied().find(takes) {
            _ if names.iter().any(is_fixed) => fixed.push(key),
            // The same limit has come under its other name.
            Some(_) if names.iter().any(|name| settings.contains_key(*name)) => unknown.push(key),
            Some("stop") if value.is_string() => {
                settings.insert("stop".into(), vec![value].into());
            }
            Some(name) => drop(settings.insert(name.into(), value)),
            // Without its tools, a model is not the one that the client means to test.
            None if key == "tools" || key == "functions" => bail!(
                "the target `{}` takes no `{key}` from a request; remove them, and offer tools in its config",
                target.name
            ),
            None => unknown.push(key),
        }
    }
    let warning = |(keys, why): (Vec<String>, &str)| {
        let keys = (!keys.is_empty()).then(|| excerpt(&keys.join(", "), 2000))?;
        Some(format!("not applied, as {why}: {keys}"))
    };
    let ignored =
        [(fixed, "the config sets them"), (unknown, "the target takes none from a request")];
    Ok((settings, ignored.into_iter().filter_map(warning).collect()))
}

/// The settings with `stream` turned on, for a client that wants events from a target whose config
/// leaves that open.
pub fn streamed(settings: &Metadata, delivery: Delivery, model: &Model) -> Option<Metadata> {
    let is_switch =
        |(key, it): (&str, &Value)| key == "stream" && it["type"].to_string().contains("boolean");
    let target = &model.plan.target;
    let is_wanted = matches!(delivery, Delivery::Events { .. })
        && model.plan.can_stream()
        && target.capabilities.output_modalities.iter().any(|it| it.contains(&DataType::Text))
        && !target.plugin.identity.config.contains_key("stream")
        && model.schema().properties().any(is_switch);
    is_wanted
        .then(|| settings.clone().into_iter().chain([("stream".into(), true.into())]).collect())
}
