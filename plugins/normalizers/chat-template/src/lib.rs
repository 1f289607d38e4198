//! Renders a conversation with a model's Hugging Face chat template.

mod engine;
mod operators;
mod percent;
mod printing;
mod python;
mod source;

use std::time::SystemTime;

use chat_format::{
    Dialect, chat_messages, drop_system, require_messages, squash_system, system_to_developer,
};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use witwire_sdk::Files;
use witwire_sdk::prelude::*;

use engine::Template;
use source::{FILE_NAMES, HubModel, Source, aliases};

export_normalizers!(ChatTemplate);

#[derive(Deserialize, JsonSchema)]
struct ChatTemplate {
    /// A model on the Hugging Face hub, as `owner/name`, or an alias: `chatml`, `phi3`, `qwen`,
    /// `llama3`, `gemma`, `mistral`, `falcon`, `openchat`, `tinyllama`, `llama2` or
    /// `llama3-vision`. A gated model needs `HF_TOKEN`.
    #[schemars(with = "Option<Files>")]
    #[schemars(extend("format" = "hub-files", "x-names" = FILE_NAMES, "x-aliases" = aliases()))]
    model: Option<HubModel>,
    /// In place of `model`: a `tokenizer_config.json`, a `.jinja` file, or their folder.
    #[schemars(extend("x-names" = FILE_NAMES))]
    path: Option<Files>,
    /// `keep` system messages, `squash` them into the next user message, `ignore` them, or give
    /// them the role `developer`. The default is `keep`, or `squash` for the alias `gemma`.
    system_message_behavior: Option<SystemBehavior>,
    /// Ends the text with the opening of the assistant's turn.
    #[serde(default = "yes")]
    add_generation_prompt: bool,
    /// More variables for the template, such as `tools`, `enable_thinking` or `bos_token`.
    #[serde(default)]
    variables: Metadata,
    /// Fixes the time for a template that prints it, as `2025-03-05` or `2025-03-05T12:00:00`.
    /// The default is the present, in UTC.
    now: Option<String>,
}

fn yes() -> bool {
    true
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum SystemBehavior {
    Keep,
    Squash,
    Ignore,
    Developer,
}

impl Normalizer for ChatTemplate {
    const NAME: &str = "chat-template";
    const SUMMARY: &str = "Renders a conversation with a model's Hugging Face chat template.";

    fn configure(&self) -> Result<()> {
        for key in ["messages", "add_generation_prompt"] {
            if self.variables.contains_key(key) {
                let message =
                    format!("variables sets `{key}`, which the plugin supplies; remove it");
                return Err(Failure::config(message));
            }
        }
        Template::compile(&self.source()?, self.clock()?).map(drop)
    }

    fn normalize(&self, conversation: Vec<Message>) -> Result<View> {
        require_messages(&conversation)?;
        let conversation = match self.system_behavior() {
            SystemBehavior::Keep => conversation,
            SystemBehavior::Squash => squash_system(conversation),
            SystemBehavior::Ignore => drop_system(conversation),
            SystemBehavior::Developer => system_to_developer(conversation),
        };
        if conversation.is_empty() {
            return Err(Failure::bad_request(
                "system_message_behavior is `ignore` and no other message is left; add one",
            ));
        }
        let source = self.source()?;
        let template = Template::compile(&source, self.clock()?)?;
        let mut context = source.tokens;
        context.extend(["tools", "documents"].map(|key| (key.to_owned(), Value::Null)));
        context.extend(self.variables.clone());
        context.insert("add_generation_prompt".into(), self.add_generation_prompt.into());
        context.insert("messages".into(), chat_messages(&conversation, Dialect::Template)?.into());
        template.render(&context.into()).map(View::Text)
    }
}

impl ChatTemplate {
    fn source(&self) -> Result<Source> {
        let has_tools = self.variables.get("tools").is_some_and(|tools| !tools.is_null());
        match (&self.model, &self.path) {
            (Some(model), None) => Source::read("model", &model.files, has_tools),
            (None, Some(files)) => Source::read("path", files, has_tools),
            (Some(_), Some(_)) => Err(Failure::config("both model and path are set; keep one")),
            (None, None) => Err(Failure::config(
                "there is no template; set model to an alias or a hub name, or path to a file",
            )),
        }
    }

    fn system_behavior(&self) -> SystemBehavior {
        self.system_message_behavior.unwrap_or(match &self.model {
            // Its template refuses the system role.
            Some(model) if model.name == "gemma" => SystemBehavior::Squash,
            _ => SystemBehavior::Keep,
        })
    }

    fn clock(&self) -> Result<NaiveDateTime> {
        let Some(now) = &self.now else {
            let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            let present = DateTime::from_timestamp(elapsed.as_secs().cast_signed(), 0);
            return Ok(present.unwrap_or_default().naive_utc());
        };
        let midnight = |_| now.parse::<NaiveDate>().map(|day| day.and_time(NaiveTime::MIN));
        now.parse::<NaiveDateTime>().or_else(midnight).map_err(|_| {
            Failure::config(format!(
                "now is {now:?}; write it as 2025-03-05 or 2025-03-05T12:00:00"
            ))
        })
    }
}
