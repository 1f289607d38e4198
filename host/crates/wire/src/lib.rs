//! Grants, credentials, pacing, HTTP and WebSocket, recording. Every request passes one gate.

mod address;
mod attach;
mod auth;
mod body;
mod budget;
mod call;
mod chunks;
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
mod placeholder;
mod polls;
mod proxy;
mod secrets;
mod session;
mod socket;
mod tap;
mod tape;
mod tls;
mod tunnel;
mod websocket;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
pub use budget::Budget;
pub use call::{Call, Delivery};
pub use deadline::{Deadline, Limit};
pub use finish::FinishWatch;
pub use polls::backoff;
pub use secrets::{Lifted, Part, SessionKey, Slots, is_credential, is_secret_cookie};
pub use session::Session;
pub use tap::{Listener, Tap};
pub use tape::Tape;
use url::Url;
pub use websocket::Received;
use witwire_core::config::{Limits, TargetConfig};
use witwire_core::{Environment, ErrorKind, Failure, Identity, Metadata, Retry, Secrets};
use witwire_record::Journal;

/// One target's way out.
pub struct Gate {
    name: Arc<str>,
    plugin: Arc<Identity>,
    grant: grant::Grant,
    client: client::Client,
    credentials: credentials::Credentials,
    /// The time between requests, and a lock so that this process books one turn at a time.
    pace: Option<(Duration, tokio::sync::Mutex<()>)>,
    has_certificate: bool,
    /// False where the service is a stand-in, whose cookies and tokens `plugin check` follows.
    conceals_issued: bool,
    limits: Limits,
    timeout: Duration,
    longest_try: Duration,
    retry_delay: Duration,
    pub session_key: SessionKey,
}

/// What the loader knows of a target beyond its config.
pub struct GateSettings<'a> {
    pub name: Arc<str>,
    pub plugin: Arc<Identity>,
    pub folder: &'a Path,
    /// The plugin's suggestion of where the key goes.
    pub hints: &'a Metadata,
    pub lifted: Lifted,
    pub environment: &'a Environment,
}

impl Gate {
    pub fn new(config: &TargetConfig, settings: GateSettings) -> Result<Self> {
        let grant = grant::Grant::new(config.endpoint.as_deref(), &config.allow)?;
        let credentials = credentials::Credentials::new(
            config,
            settings.hints,
            settings.lifted,
            settings.environment,
            settings.folder,
        )?;
        let issuers = credentials.issuer().map(auth::Issuer::places).unwrap_or_default();
        Ok(Self {
            name: settings.name,
            client: client::Client::new(
                config,
                &grant,
                issuers,
                settings.folder,
                settings.environment,
            )?,
            credentials,
            pace: config
                .requests_per_minute
                .map(|rate| (Duration::from_secs_f64(60.0 / rate), Default::default())),
            has_certificate: config.client_cert.is_some(),
            conceals_issued: settings.environment.secrets == Secrets::Required,
            limits: config.limits.clone(),
            timeout: config.timeout.0,
            longest_try: config.longest_try(),
            retry_delay: config.retry_delay.0,
            session_key: SessionKey::in_file(settings.environment.session_key.clone()),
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

    /// Whether the host adds any secret to the requests for the endpoint's origin.
    pub fn has_credential(&self) -> bool {
        let credentials = &self.credentials;
        credentials.key.is_some()
            || !(credentials.headers.is_empty()
                && credentials.query.is_empty()
                && credentials.slots.is_empty())
            || self.has_certificate
    }

    /// Whether a rejected credential can be replaced.
    pub fn refreshes_tokens(&self) -> bool {
        self.credentials.issuer().is_some()
    }

    /// Removes this target's secrets, and those issued to the conversation, from a message or a log.
    pub fn scrub(&self, session: &Session, text: &mut String) {
        self.credentials.keeper(session).scrubber().text(text);
        if let Some(issued) = session.scrubber().filter(|_| self.conceals_issued) {
            issued.text(text);
        }
    }

    /// Waits for the target's next free moment, then takes one call from the budget.
    pub async fn admit(&self, scope: &Scope, counted: bool) -> Result<(), Failure> {
        let Some(record) = scope.journal.record() else { return Ok(()) };
        let budget = scope.budget.as_ref().filter(|_| counted);
        if let Some((interval, turn)) = &self.pace {
            let _turn = turn.lock().await;
            if !budget.is_some_and(|budget| budget.is_spent()) {
                let key = format!("{} {}", self.name, self.endpoint().map_or("", Url::as_str));
                tokio::time::sleep(record.book_turn(&key, *interval).await.map_err(unrecorded)?)
                    .await;
            }
        }
        match budget {
            Some(budget) => budget.spend(record).await,
            None => Ok(()),
        }
    }
}

/// Where an attempt's requests are recorded and counted.
#[derive(Clone)]
pub struct Scope {
    pub journal: Arc<Journal>,
    pub budget: Option<Arc<Budget>>,
    /// Answers in place of the network, in a replay.
    pub tape: Option<Arc<Tape>>,
    pub tap: Option<Arc<Tap>>,
}

/// The failure of a request that could not be recorded, and so was not sent.
fn unrecorded(error: anyhow::Error) -> Failure {
    Failure::new(ErrorKind::Denied, format!("{error:#}")).with_retry(Retry::Never)
}
