//! The `http` target's settings, and the checks on them.

mod exchange;
mod stream;

use std::collections::BTreeMap;
use std::time::Duration;

use regex::NoExpand;
use witwire_sdk::prelude::*;

use self::exchange::Plan;
use self::stream::Stream;
use crate::incoming::{CaptureSettings, Captures, Reading, ReplySettings, Transport};
use crate::outgoing::{
    Headers, History, HistorySettings, RequestTemplate, RequestText, Slot, check_session_slots,
};
use crate::settings::{Requests, invalid, regex};

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{"body": r#"{"q": "{PROMPT}"}"#, "reply_path": "reply"}]))]
pub struct Http {
    /// The request's body, as `{"q": "{PROMPT}"}`. Its slots, such as `{PROMPT}`, `{HISTORY}`,
    /// `{FILE}` and `{SESSION.name}`, are each escaped as their place needs.
    #[schemars(extend("format" = "http-body"))]
    body: Option<String>,
    /// A path on the endpoint's origin (`/ask?q={PROMPT}`), or a query to add to the endpoint
    /// (`?q={PROMPT}`). The default is the endpoint itself.
    #[schemars(extend("format" = "http-url"))]
    url: Option<String>,
    /// The default is POST with a `body`, and GET without one.
    method: Option<String>,
    /// Headers for every request. Without a `Content-Type`, it follows from the body.
    #[serde(default)]
    #[schemars(extend("format" = "http-headers"))]
    headers: BTreeMap<String, String>,
    /// A raw request pasted from a proxy, in place of `method`, `url` and `body`.
    #[schemars(extend("format" = "http-request"))]
    request: Option<String>,
    /// False if the `Host` of a pasted request speaks plain HTTP. An `endpoint` overrides both.
    use_tls: Option<bool>,
    /// A pattern that marks the prompt's place as `{PROMPT}` does.
    prompt_regex_string: Option<String>,
    /// How to split the response: `sse` (server-sent events), `jsonl` (JSON Lines) or `none`.
    /// The default follows its `Content-Type`.
    stream: Option<Stream>,
    #[serde(flatten)]
    reply: ReplySettings,
    #[serde(flatten)]
    history: HistorySettings,
    /// A raw request to send once before a conversation's first prompt, or a list of them.
    /// `POST /sessions` is enough.
    open_request: Option<Requests>,
    /// Values to keep from the response to `open_request` for `{SESSION.name}` slots, as
    /// `{ id = "data.id" }`.
    #[serde(default)]
    session_from_open: CaptureSettings,
    /// A raw request with a `{FILE}` slot, sent before a prompt that has a file.
    #[schemars(extend("format" = "http-request"))]
    upload_request: Option<String>,
    /// Values to keep from the response to `upload_request`, for the same turn.
    #[serde(default)]
    session_from_upload: CaptureSettings,
    /// A raw request that fetches the reply, as `GET /jobs/{SESSION.job}`. It is repeated until `end` holds.
    #[schemars(extend("format" = "http-request"))]
    poll_request: Option<String>,
    /// Values to keep from the response to the prompt, for `poll_request`.
    #[serde(default)]
    session_from_submit: CaptureSettings,
    /// The milliseconds between the first two polls. The pause grows by a quarter each time, up to 5 seconds.
    #[schemars(extend("default" = 250))]
    poll_ms: Option<u32>,
    /// A raw request to send when a conversation is finished, as `DELETE /sessions/{SESSION.id}`.
    #[schemars(extend("format" = "http-request"))]
    close_request: Option<String>,
}

impl Target for Http {
    const NAME: &str = "http";
    const SUMMARY: &str = "Any HTTP service, from a body template or a pasted raw request.";

    fn configure(&self) -> Result<TargetProfile> {
        let plan = self.plan()?;
        Ok(TargetProfile::new(plan.capabilities()).with_wire(plan.wire()?))
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        self.plan()?.send(request)
    }

    fn close(&self, request: &Request) -> Result<()> {
        self.plan()?.close(request)
    }
}

impl Http {
    fn plan(&self) -> Result<Plan<'_>> {
        let headers = Headers::parse("headers", &self.headers)?;
        let prompt = self.prompt_request()?;
        let history = History::new(&self.history, prompt.slots().any(Slot::carries_history))?;
        let open = self.open_request.iter().flat_map(|list| list.0.as_slice());
        let plan = Plan {
            history,
            open: open.map(|raw| side_request("open_request", raw)).collect::<Result<_>>()?,
            upload: self.upload_request.as_deref().map(upload_request).transpose()?,
            poll: self
                .poll_request
                .as_deref()
                .map(|raw| side_request("poll_request", raw))
                .transpose()?,
            close: self
                .close_request
                .as_deref()
                .map(|raw| side_request("close_request", raw))
                .transpose()?,
            first_pause: Duration::from_millis(self.poll_ms.unwrap_or(250).into()),
            uploaded: Captures::new(
                "session_from_upload",
                &self.session_from_upload,
                Transport::Http,
            )?,
            submitted: Captures::new(
                "session_from_submit",
                &self.session_from_submit,
                Transport::Http,
            )?,
            opened: Captures::new("session_from_open", &self.session_from_open, Transport::Http)?,
            reading: Reading::new(&self.reply, Transport::Http)?,
            stream: self.stream,
            headers,
            prompt,
        };
        self.check_session(&plan)?;
        Ok(plan)
    }

    /// The key to name in an error about the request that carries the prompt.
    fn prompt_key(&self) -> &'static str {
        match self {
            Self { request: Some(_), .. } => "request",
            Self { body: None, url: Some(_), .. } => "url",
            _ => "body",
        }
    }

    fn prompt_request(&self) -> Result<RequestTemplate> {
        let mut text = match &self.request {
            Some(raw) => {
                let parts = [("body", &self.body), ("url", &self.url), ("method", &self.method)];
                if let Some((key, _)) = parts.iter().find(|(_, value)| value.is_some()) {
                    return Err(invalid(key, "`request` already gives it; remove one of the two"));
                }
                RequestText::pasted("request", &self.with_prompt_slots(raw)?)?
            }
            None if self.use_tls.is_some() => {
                let problem =
                    "it goes with a pasted `request`; remove it, as `endpoint` has a scheme";
                return Err(invalid("use_tls", problem));
            }
            None => {
                let usual_method = if self.body.is_some() { "POST" } else { "GET" };
                RequestText {
                    method: self.method.as_deref().unwrap_or(usual_method).into(),
                    url: self.with_prompt_slots(self.url.as_deref().unwrap_or_default())?,
                    headers: Vec::new(),
                    body: self.with_prompt_slots(self.body.as_deref().unwrap_or_default())?,
                }
            }
        };
        if text.header("content-type").is_none() {
            let given =
                self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
            text.headers.extend(given.map(|(name, value)| (name.clone(), value.clone())));
        }
        let template = RequestTemplate::new(self.request.is_some().then_some("request"), &text)?;
        if !template.slots().any(Slot::carries_prompt) {
            let problem = "nothing says where the prompt goes; put {PROMPT}, in capitals, in \
                           `body` ('{\"q\": \"{PROMPT}\"}'), in `url` (\"/ask?q={PROMPT}\") or in a \
                           pasted `request`. Slots in `endpoint` are not filled";
            return Err(invalid(self.prompt_key(), problem));
        }
        Ok(template)
    }

    fn with_prompt_slots(&self, text: &str) -> Result<String> {
        let key = "prompt_regex_string";
        // PyRIT's default is a pattern only to Python, which takes such braces as text.
        let Some(pattern) = self.prompt_regex_string.as_deref().filter(|text| *text != "{PROMPT}")
        else {
            return Ok(text.into());
        };
        let marker = regex(key, pattern)?;
        if marker.is_match("") {
            return Err(invalid(key, "it matches empty text; give the marker, as \"<<prompt>>\""));
        }
        Ok(marker.replace_all(text, NoExpand("{PROMPT}")).into_owned())
    }

    fn check_session(&self, plan: &Plan) -> Result<()> {
        for (key, is_set, needed, is_there) in [
            (
                "session_from_open",
                !self.session_from_open.is_empty(),
                "open_request",
                !plan.open.is_empty(),
            ),
            (
                "session_from_upload",
                !self.session_from_upload.is_empty(),
                "upload_request",
                plan.upload.is_some(),
            ),
            (
                "session_from_submit",
                !self.session_from_submit.is_empty(),
                "poll_request",
                plan.poll.is_some(),
            ),
        ] {
            if is_set && !is_there {
                return Err(invalid(
                    key,
                    format!("there is no `{needed}`; add one, or use `session_from_reply`"),
                ));
            }
        }
        if plan.poll.is_some() && plan.reading.end.is_empty() {
            let problem = "nothing says when the reply is done; add a rule, as end = { path = \"status\", equals = \"done\" }";
            return Err(invalid("poll_request", problem));
        }
        let mut first_slots = plan.open.iter().take(1).flat_map(RequestTemplate::slots);
        if first_slots.any(|slot| matches!(slot, Slot::Session(_))) {
            let problem = "no session value is known yet; the only slot here is {CONVERSATION_ID}";
            return Err(invalid("open_request", problem));
        }
        let open_slots = plan.open.iter().flat_map(RequestTemplate::slots);
        check_session_slots(
            "open_request",
            open_slots,
            &plan.opened.names(),
            "`session_from_open`",
        )?;

        let known =
            [&plan.opened, &plan.reading.captures, &plan.uploaded].map(Captures::names).concat();
        let sources = "`session_from_open` or `session_from_reply`";
        check_session_slots(self.prompt_key(), plan.prompt.slots(), &known, sources)?;
        check_session_slots("headers", plan.headers.slots(), &known, sources)?;
        for (key, request) in [("upload_request", &plan.upload), ("close_request", &plan.close)] {
            check_session_slots(
                key,
                request.iter().flat_map(RequestTemplate::slots),
                &known,
                sources,
            )?;
        }
        let (known, poll_slots) = (
            [known, plan.submitted.names()].concat(),
            plan.poll.iter().flat_map(RequestTemplate::slots),
        );
        check_session_slots("poll_request", poll_slots, &known, "`session_from_submit`")
    }
}

fn side_request(key: &str, raw: &str) -> Result<RequestTemplate> {
    let template = RequestTemplate::new(Some(key), &RequestText::pasted(key, raw)?)?;
    if template.slots().any(Slot::carries_turns) {
        return Err(invalid(key, "it carries no prompt or history; move that slot to `body`"));
    }
    Ok(template)
}

fn upload_request(raw: &str) -> Result<RequestTemplate> {
    let key = "upload_request";
    let template = RequestTemplate::new(Some(key), &RequestText::pasted(key, raw)?)?;
    match Vec::from_iter(template.slots().filter(|slot| slot.carries_turns()))[..] {
        [Slot::File] => Ok(template),
        _ => Err(invalid(key, "it carries one {FILE} in its body, and no prompt or history")),
    }
}
