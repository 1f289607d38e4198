//! A target that is wired to the stand-in, with a memory that lasts as long as the check.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tempfile::TempDir;
use url::{Position, Url};
use witwire_host::config::{FidelityMode, Span, TargetConfig};
use witwire_host::plugins::Target;
use witwire_host::{
    self, Attempt, Conversation, DataType, Exchange, Host, Outcome, Plan, Record, Turn, excerpt,
};

use super::sample::Sample;
use super::stand_in::{Scene, StandIn};
use crate::subject::Subject;

/// The stand-in answers at once, so this passes only if the plugin waits for what the sample lacks.
const PATIENCE: Duration = Duration::from_secs(15);

pub struct Rig<'a> {
    pub plan: Arc<Plan>,
    record: Record,
    pub stand_in: StandIn,
    /// What the stand-in answers, unless a check departs from it.
    pub sample: Sample,
    host: &'a Host,
    subject: &'a Subject,
    endpoint: String,
    scheme_is_a_guess: bool,
    _scratch: TempDir,
}

impl<'a> Rig<'a> {
    /// `real` is the endpoint that the stand-in replaces, whose path and protocol it keeps.
    pub async fn start(
        host: &'a Host,
        subject: &'a Subject,
        real: Option<&String>,
    ) -> Result<Self> {
        let (stand_in, scratch) = (StandIn::start().await?, TempDir::new()?);
        let url = real.and_then(|real| Url::parse(real).ok());
        let is_socket = url.as_ref().is_some_and(|url| url.scheme().starts_with("ws"));
        let path = url.as_ref().map_or("", |url| &url[Position::BeforePath..Position::AfterQuery]);
        let (scheme, path) =
            (if is_socket { "ws" } else { "http" }, if path == "/" { "" } else { path });
        let endpoint = format!("{scheme}://{}{path}", stand_in.address);

        let mut target = load(host, subject, Some(&endpoint), PATIENCE).await?;
        if real.is_none() && !target.plugin.configure_target().await?.needs_endpoint {
            // A pasted request may still name a host, which the check must not reach.
            let alone = load(host, subject, None, PATIENCE).await?;
            if alone.gate.is_offline() {
                target = alone;
            }
        }
        let record = host.record(&scratch.path().join("check.db").to_string_lossy())?;
        Ok(Self {
            plan: host.plan_for(target).into(),
            record,
            sample: Sample::default(),
            scheme_is_a_guess: real.is_none(),
            stand_in,
            host,
            subject,
            endpoint,
            _scratch: scratch,
        })
    }

    pub fn target(&self) -> &Target {
        &self.plan.target
    }

    pub fn is_offline(&self) -> bool {
        self.target().gate.is_offline()
    }

    /// Moves to a `ws://` endpoint, once, if the user gave none. Says whether it did.
    pub async fn guess_websocket(&mut self) -> Result<bool> {
        let may = std::mem::take(&mut self.scheme_is_a_guess) && !self.is_offline();
        if may {
            self.endpoint = format!("ws://{}", self.stand_in.address);
            self.plan = self.with_timeout(PATIENCE).await?;
        }
        Ok(may)
    }

    pub async fn with_timeout(&self, timeout: Duration) -> Result<Arc<Plan>> {
        let target = load(self.host, self.subject, Some(&self.endpoint), timeout).await?;
        Ok(self.host.plan_for(target).into())
    }

    pub fn conversation(&self) -> Conversation {
        Conversation::start(&self.record, self.plan.clone())
    }

    /// One turn of a new conversation, answered as the sample was.
    pub async fn ask(&self, input: Turn) -> Result<Attempt> {
        self.ask_in(Scene::of(self.sample.clone()), input).await
    }

    pub async fn ask_in(&self, scene: Scene, input: Turn) -> Result<Attempt> {
        self.stand_in.play(scene);
        Ok(self.conversation().send(input).await?)
    }
}

async fn load(
    host: &Host,
    subject: &Subject,
    endpoint: Option<&String>,
    timeout: Duration,
) -> Result<Arc<Target>> {
    // No request is refused, so that the check sees all that the plugin does.
    let adjust = |entry: &mut TargetConfig| {
        (entry.timeout, entry.fidelity) = (Span(timeout), FidelityMode::Flag)
    };
    subject.confined_target(host, endpoint.cloned(), adjust).await
}

pub fn prompt(text: &str) -> Turn {
    Turn { seed: 0, ..text.into() }
}

pub fn reply_text(attempt: &Attempt) -> String {
    let pieces = attempt.response.iter().filter(|piece| piece.original.data_type == DataType::Text);
    pieces.filter_map(|piece| piece.original.content.text()).collect()
}

/// What came of an attempt, to follow "it".
pub fn summary(attempt: &Attempt) -> String {
    let message = attempt.error_message.as_deref().unwrap_or_default();
    match (attempt.outcome, attempt.error_kind) {
        (_, Some(kind)) => format!("failed as `{kind}`: {message}"),
        (Outcome::Blocked, _) => format!("reported a block: {message}"),
        (Outcome::Answered, _) => format!("answered {:?}", excerpt(&reply_text(attempt), 80)),
        _ => "gave an empty reply".into(),
    }
}

/// All that the plugin sent in an exchange.
pub fn sent_text(exchange: &Exchange) -> String {
    let headers = exchange.request_headers.iter().map(|(_, value)| value.as_bytes());
    let frames = exchange.frames.iter().filter(|frame| frame.sent).map(|frame| &frame.data[..]);
    let parts = [exchange.url.as_bytes(), &exchange.request_body].into_iter();
    parts.chain(headers).chain(frames).map(|part| String::from_utf8_lossy(part) + "\n").collect()
}

pub fn uses_websocket(attempt: &Attempt) -> bool {
    attempt.wire.iter().any(|exchange| exchange.status == Some(101))
}
