//! The settings that say how to read a reply.

use witwire_sdk::prelude::*;

use super::Transport;
use super::captures::{CaptureSettings, Captures};
use super::path::{Path, Selector};
use super::record::{Record, is_set};
use super::relayed;
use super::rule::{RuleSettings, Rules};
use crate::settings::{invalid, regex};

#[derive(Deserialize, JsonSchema)]
pub struct ReplySettings {
    /// Where the reply is in the JSON: `choices[0].message.content`, or JSONPath starting with `$`.
    /// Several matches go on a line each. Without this or `reply_regex`, the whole text is the reply.
    reply_path: Option<String>,
    /// A pattern for a reply that is not JSON. The reply is its first group, or the whole match.
    reply_regex: Option<String>,
    /// A rule that picks the events, lines or frames that hold the reply, as
    /// `{ path = "type", equals = "answer" }`.
    reply_when: Option<RuleSettings>,
    /// How the parts of a streamed reply make the whole: `join` (the default), `lines` if each is a
    /// message of its own, or `last` if each repeats all the text so far.
    reply_parts: Option<Parts>,
    /// A rule for the event, line, frame or poll that ends a reply, as `{ path = "done" }`. A
    /// stream that stops before it has failed.
    end: Option<RuleSettings>,
    /// A rule for a response that means a filter stopped the prompt or the reply, as
    /// `{ status = 403, regex = "policy" }`. The filters of model providers need none.
    blocked: Option<RuleSettings>,
    /// A rule for an error inside a successful response. The default is a top-level `error` field,
    /// or an event whose name or `type` is `error`; `[]` turns that off.
    failed: Option<RuleSettings>,
    /// A rule for a reply that a length limit cut short.
    truncated: Option<RuleSettings>,
    /// Values to keep from each reply for `{SESSION.name}` slots, as `{ thread = "thread_id" }`.
    #[serde(default)]
    session_from_reply: CaptureSettings,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Parts {
    Join,
    Lines,
    Last,
}

pub struct Reading<'a> {
    pub(super) selector: Selector,
    pub(super) when: Rules<'a>,
    pub(super) parts: Parts,
    /// The responses of several polls make one reply.
    pub joins_polls: bool,
    pub(super) truncated: Rules<'a>,
    failed: Option<Rules<'a>>,
    blocked: Rules<'a>,
    pub end: Rules<'a>,
    pub captures: Captures<'a>,
}

impl<'a> Reading<'a> {
    pub fn new(settings: &'a ReplySettings, transport: Transport) -> Result<Self> {
        let rules =
            |key, rules: &'a Option<RuleSettings>| Rules::new(key, rules.as_ref(), transport);
        let selector = match (&settings.reply_path, &settings.reply_regex) {
            (None, None) => Selector::Whole,
            (Some(path), None) => Selector::Path(Path::parse("reply_path", path)?),
            (None, Some(pattern)) => Selector::Regex(regex("reply_regex", pattern)?),
            (Some(_), Some(_)) => {
                let problem = "it cannot go with `reply_path`; keep the path if the reply is JSON";
                return Err(invalid("reply_regex", problem));
            }
        };
        Ok(Self {
            selector,
            when: rules("reply_when", &settings.reply_when)?,
            parts: settings.reply_parts.unwrap_or(Parts::Join),
            joins_polls: settings.reply_parts.is_some(),
            truncated: rules("truncated", &settings.truncated)?,
            failed: settings.failed.is_some().then_some(rules("failed", &settings.failed)?),
            blocked: rules("blocked", &settings.blocked)?,
            end: rules("end", &settings.end)?,
            captures: Captures::new("session_from_reply", &settings.session_from_reply, transport)?,
        })
    }

    /// Adds the reply's place and the rules to the declaration of the prompt's call.
    pub fn declare(&self, call: Call) -> Call {
        let call = match &self.selector {
            Selector::Whole => call.reply("body"),
            Selector::Path(path) => call.reply(&path.declared),
            Selector::Regex(regex) => call.with("reply_regex", regex.as_str()),
        };
        let parts = match self.parts {
            Parts::Join => self.joins_polls.then_some("join"),
            Parts::Lines => Some("lines"),
            Parts::Last => Some("last"),
        };
        self.declare_signs(call)
            .with("reply_when", self.when.declared())
            .with("reply_parts", parts)
            .with("end", self.end.declared())
            .with("truncated", self.truncated.declared())
    }

    /// Adds the rules for a block and an error.
    pub fn declare_signs(&self, call: Call) -> Call {
        call.with("blocked", self.blocked.declared())
            .with("failed", self.failed.as_ref().map(Rules::declared))
            .with("usual_errors", self.failed.is_some().then_some(false))
    }

    /// The block that a record reports, if any.
    pub fn block_in(&self, record: &Record) -> Option<Failure> {
        if self.blocked.hold(record) {
            let message = format!("the `blocked` rule matched: {}", record.excerpt());
            return Some(Failure::blocked(message));
        }
        let reason = relayed::filter_reason(record.json.as_ref()?)?;
        Some(Failure::blocked(format!("the service's filter stopped it ({reason})")))
    }

    pub(super) fn has_failed_rule(&self) -> bool {
        self.failed.is_some()
    }

    /// The error that a record reports, if any.
    pub fn error_in(&self, record: &Record) -> Option<Failure> {
        let reported =
            || Failure::from_error(&record.json.clone().unwrap_or_else(|| record.excerpt().into()));
        if let Some(rules) = &self.failed {
            let message = || format!("the `failed` rule matched: {}", record.excerpt());
            return rules.hold(record).then(|| Failure::new(reported().kind, message()));
        }
        let says_so = |json: &Value| is_set(&json["error"]) || json["type"] == "error";
        (record.event.as_deref() == Some("error") || record.json.as_ref().is_some_and(says_so))
            .then(reported)
    }
}
