//! Grants, credentials, pacing, HTTP and WebSocket, recording. Every request passes one gate.

mod address;
mod body;
mod call;
mod client;
mod conceal;
mod cookies;
mod credentials;
mod deadline;
mod decompress;
mod faults;
mod finish;
mod grant;
mod http;
pub mod hub;
mod polls;
mod proxy;
mod secrets;
mod session;
mod socket;
mod stage;
mod tls;
mod token;
mod tunnel;
mod websocket;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use url::Url;

use crate::memory::{Journal, Memory};
use crate::model::config::{FidelityMode, Limits, TargetConfig};
use crate::model::fidelity::UserText;
use crate::model::{ErrorKind, Failure, Identity, Metadata, Retry};

pub use call::{Call, Turn};
pub use credentials::Secrets;
pub use deadline::{Deadline, Limit};
pub use finish::FinishWatch;
pub use polls::backoff;
pub use secrets::{Lifted, Slots};
pub use session::Session;
pub use stage::end_stage;
pub use websocket::Received;

/// Why a request is refused when there is no memory to record it in.
pub const DRY_RUN: &str = "a dry run sends nothing";

/// One target's way out.
pub struct Gate {
    name: Arc<str>,
    plugin: Arc<Identity>,
    grant: grant::Grant,
    client: client::Client,
    credentials: credentials::Credentials,
    /// The time between requests, and a lock so that this process books one turn at a time.
    pace: Option<(Duration, tokio::sync::Mutex<()>)>,
    user_text: Arc<UserText>,
    enforces_fidelity: bool,
    /// False where the service is a stand-in, whose cookies and tokens `plugin check` follows.
    conceals_issued: bool,
    limits: Limits,
    timeout: Duration,
    longest_try: Duration,
    retry_delay: Duration,
}

/// What the loader knows of a target beyond its config.
pub struct GateSettings<'a> {
    pub name: Arc<str>,
    pub plugin: Arc<Identity>,
    pub folder: &'a Path,
    /// The plugin's suggestion of where the key goes.
    pub hints: &'a Metadata,
    pub lifted: Lifted,
    pub secrets: Secrets,
    /// The text of the files that the config names.
    pub file_texts: Vec<&'a str>,
}

impl Gate {
    pub fn new(config: &TargetConfig, settings: GateSettings) -> Result<Self> {
        let grant = grant::Grant::new(config.endpoint.as_deref(), &config.allow)?;
        let written = settings.file_texts.into_iter().chain(config.endpoint.as_deref());
        Ok(Self {
            name: settings.name,
            client: client::Client::new(config, &grant, settings.folder)?,
            credentials: credentials::Credentials::new(
                config,
                settings.hints,
                settings.lifted,
                settings.secrets,
                settings.folder,
            )?,
            pace: config
                .requests_per_minute
                .map(|rate| (Duration::from_secs_f64(60.0 / rate), Default::default())),
            user_text: Arc::new(UserText::new(&settings.plugin.config, written)),
            enforces_fidelity: config.fidelity == FidelityMode::Enforce,
            conceals_issued: settings.secrets == Secrets::Environment,
            limits: config.limits.clone(),
            timeout: config.timeout.0,
            longest_try: config.longest_try(),
            retry_delay: config.retry_delay.0,
            plugin: settings.plugin,
            grant,
        })
    }

    pub fn endpoint(&self) -> Option<&Url> {
        self.grant.endpoint()
    }

    /// The origins that the plugin may reach.
    pub fn origins(&self) -> Vec<String> {
        self.grant.origins().collect()
    }

    pub fn is_offline(&self) -> bool {
        self.grant.is_empty()
    }

    /// Whether a rejected credential can be replaced.
    pub fn refreshes_tokens(&self) -> bool {
        matches!(self.credentials.key, Some((credentials::Key::Refreshed(_), _)))
    }

    /// Removes this target's secrets, and those issued to the conversation, from a message or a log.
    pub fn scrub(&self, session: &Session, text: &mut String) {
        self.credentials.scrubber().text(text);
        if let Some(issued) = session.scrubber().filter(|_| self.conceals_issued) {
            issued.text(text);
        }
    }

    /// Waits for the target's next free moment, then takes one call from the budget.
    pub async fn admit(&self, scope: &Scope, counted: bool) -> Result<(), Failure> {
        let Some(memory) = scope.journal.memory() else { return Ok(()) };
        let budget = scope.budget.as_ref().filter(|_| counted);
        if let Some((interval, turn)) = &self.pace {
            let _turn = turn.lock().await;
            if !budget.is_some_and(|budget| budget.is_spent()) {
                let key = format!("{} {}", self.name, self.endpoint().map_or("", Url::as_str));
                tokio::time::sleep(memory.book_turn(&key, *interval).await.map_err(unrecorded)?)
                    .await;
            }
        }
        match budget {
            Some(budget) => budget.spend(memory).await,
            None => Ok(()),
        }
    }
}

/// A run's `--max-calls`. Memory keeps the count, so it holds across processes.
pub struct Budget {
    run_id: String,
    spent: AtomicBool,
}

impl Budget {
    pub fn new(run_id: &str) -> Self {
        Self { run_id: run_id.to_owned(), spent: AtomicBool::new(false) }
    }

    /// Whether a call has been refused.
    pub fn is_spent(&self) -> bool {
        self.spent.load(Ordering::Relaxed)
    }

    async fn spend(&self, memory: &Memory) -> Result<(), Failure> {
        if !self.is_spent() && memory.spend_call(&self.run_id).await.map_err(unrecorded)? {
            return Ok(());
        }
        self.spent.store(true, Ordering::Relaxed);
        Err(Failure::new(
            ErrorKind::Budget,
            "the run has made all the calls that --max-calls allows",
        ))
    }
}

/// Where an attempt's requests are recorded and counted.
#[derive(Clone)]
pub struct Scope {
    pub journal: Arc<Journal>,
    pub budget: Option<Arc<Budget>>,
}

/// The failure of a request that could not be recorded, and so was not sent.
fn unrecorded(error: anyhow::Error) -> Failure {
    Failure::new(ErrorKind::Denied, format!("{error:#}")).with_retry(Retry::Never)
}
