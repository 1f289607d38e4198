//! Credentials that expire: where they come from, and their renewal.

mod ask;
mod aws;
mod command;
mod google;
mod login;
mod oauth;
mod sigv4;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
pub use ask::Asker;
use aws_credential_types::Credentials as AwsKeys;
use command::Command;
pub use login::Visit;
use reqwest::Response;
pub use sigv4::Signer;
use url::Url;
use witwire_core::config::TargetConfig;
use witwire_core::{Environment, ErrorKind, Failure, lock};

use super::secrets::{Scrubber, Slots};

const PATIENCE: Duration = Duration::from_secs(60);
const USUAL_LIFETIME: Duration = Duration::from_secs(300);

/// What lets a request in.
#[derive(Default)]
pub struct Pass {
    /// It goes in the key's place.
    pub token: Option<String>,
    pub visit: Option<Visit>,
    pub aws: Option<(Signer, AwsKeys)>,
}

impl Pass {
    pub fn of_token(token: String) -> Self {
        Self { token: Some(token), ..Self::default() }
    }
}

/// A pass, and how long it lasts if its source says.
type Granted = (Pass, Option<Duration>);

/// A source of passes.
pub struct Issuer {
    source: Source,
    lifetime: Duration,
}

enum Source {
    OAuth(oauth::Client),
    Command(Command),
    Login(login::Login),
    Aws(aws::Aws),
    Google(google::Google),
}

/// The latest pass of a target or of one conversation, and all the secrets that it knows of.
pub struct Keeper {
    /// Locked during a renewal, so that one serves all who wait.
    latest: tokio::sync::Mutex<Option<Latest>>,
    scrubber: Mutex<Arc<Scrubber>>,
}

struct Latest {
    pass: Result<Arc<Pass>, Failure>,
    obtained: Instant,
    good_for: Duration,
}

impl Issuer {
    pub fn new(
        config: &TargetConfig,
        slots: &Slots,
        environment: &Environment,
        folder: &Path,
        scrubber: &mut Scrubber,
    ) -> Result<Option<Self>> {
        let auth = &config.auth;
        let given = [
            ("`api_key_env`", config.api_key_env.is_some() && config.login.is_none()),
            ("`login`", config.login.is_some()),
            ("`auth.token_url`", auth.token_url.is_some()),
            ("`auth.aws`", auth.aws.is_some()),
            ("`auth.google`", auth.google.is_some()),
            // With `aws`, the command prints the keys.
            ("`auth.command`", auth.command.is_some() && auth.aws.is_none()),
        ];
        if let [(first, _), (second, _), ..] = &Vec::from_iter(given.iter().filter(|it| it.1))[..] {
            bail!("{first} and {second} would fill the same place; keep one");
        }
        let has_client = [&auth.client_id, &auth.client_id_env, &auth.client_secret_env];
        ensure!(
            auth.token_url.is_some() || has_client.iter().all(|key| key.is_none()),
            "`auth` names an OAuth client but no `token_url`"
        );
        let command =
            auth.command.as_deref().map(|words| Command::new(words, folder)).transpose()?;
        let source = if let Some(login) = &config.login {
            Source::Login(login::Login::new(login, config, slots, scrubber)?)
        } else if let Some(url) = &auth.token_url {
            Source::OAuth(oauth::Client::new(url, auth, environment, scrubber)?)
        } else if let Some(settings) = &auth.aws {
            Source::Aws(aws::Aws::new(settings, config.endpoint.as_deref(), command, environment)?)
        } else if let Some(settings) = &auth.google {
            Source::Google(google::Google::new(settings, auth, environment, scrubber)?)
        } else if let Some(command) = command {
            Source::Command(command)
        } else {
            return Ok(None);
        };
        // A login that names no lifetime lasts until the app refuses it.
        let usual = if config.login.is_some() { Duration::MAX } else { USUAL_LIFETIME };
        Ok(Some(Self { source, lifetime: auth.ttl.map_or(usual, |ttl| ttl.0) }))
    }

    /// Where it sends requests that a proxy may carry.
    pub fn places(&self) -> Vec<Url> {
        match &self.source {
            Source::OAuth(client) => vec![client.url.clone()],
            Source::Login(login) => login.places(),
            Source::Google(google) => google.places(),
            Source::Command(_) | Source::Aws(_) => Vec::new(),
        }
    }

    /// Whether each conversation needs a pass of its own.
    pub fn is_personal(&self) -> bool {
        matches!(&self.source, Source::Login(login) if !login.is_shared())
    }

    /// Whether a response says that the request's pass is no longer good.
    pub fn is_refusal(&self, response: &Response) -> bool {
        response.status() == 401
            || match &self.source {
                Source::Login(login) => login.has_ended(response),
                Source::Aws(_) => aws::has_expired(response),
                _ => false,
            }
    }

    /// One of the right shape, for work that sends nothing.
    pub fn placeholder(&self) -> Pass {
        match &self.source {
            Source::Login(login) => login.placeholder(),
            Source::Aws(aws) => aws.placeholder(),
            _ => Pass::of_token(String::new()),
        }
    }

    async fn issue(&self, asker: &Asker<'_>) -> Result<Granted, Failure> {
        match &self.source {
            Source::OAuth(client) => client.request(asker).await,
            Source::Command(command) => Ok((Pass::of_token(command.token().await?), None)),
            Source::Login(login) => login.perform(asker).await,
            Source::Aws(aws) => aws.fetch(asker).await,
            Source::Google(google) => google.fetch(asker).await,
        }
    }
}

impl Keeper {
    pub fn new(scrubber: Arc<Scrubber>) -> Self {
        Self { latest: Default::default(), scrubber: scrubber.into() }
    }

    pub fn scrubber(&self) -> Arc<Scrubber> {
        lock(&self.scrubber).clone()
    }

    fn conceal(&self, secret: &str) {
        Arc::make_mut(&mut lock(&self.scrubber)).add_token(secret);
    }

    /// A pass that is good now, and whether it is new.
    pub async fn current(
        &self,
        issuer: &Issuer,
        asker: &Asker<'_>,
    ) -> Result<(Arc<Pass>, bool), Failure> {
        let asked = Instant::now();
        let mut latest = self.latest.lock().await;
        // A result that arrived during the wait is this waiter's too, even a failure or a brief pass.
        let is_good = |it: &&Latest| it.obtained >= asked || it.obtained.elapsed() < it.good_for;
        if let Some(latest) = latest.as_ref().filter(is_good) {
            return latest.pass.clone().map(|pass| (pass, false));
        }
        let late = |_| Err(Failure::new(ErrorKind::Auth, "no token arrived within a minute"));
        let issued = tokio::time::timeout(PATIENCE, Box::pin(issuer.issue(asker)));
        let result = issued.await.unwrap_or_else(late);
        let good_for = match &result {
            // Renewed early, so that it does not expire on its way.
            Ok((_, Some(lifetime))) => *lifetime - (*lifetime / 4).min(Duration::from_secs(60)),
            Ok((_, None)) => issuer.lifetime,
            Err(_) => Duration::ZERO,
        };
        let pass = result.map(|(pass, _)| Arc::new(pass));
        pass.iter().flat_map(|pass| &pass.token).for_each(|token| self.conceal(token));
        *latest = Some(Latest { pass: pass.clone(), obtained: Instant::now(), good_for });
        pass.map(|pass| (pass, true))
    }

    /// Forgets a pass, unless it has been replaced already.
    pub async fn discard(&self, refused: &Arc<Pass>) {
        let is_it = |it: &mut Latest| it.pass.as_ref().is_ok_and(|pass| Arc::ptr_eq(pass, refused));
        self.latest.lock().await.take_if(is_it);
    }
}

fn is_token(text: &str) -> bool {
    !text.is_empty() && !text.contains(char::is_control)
}

/// The failure of a source that will not do better at the next try.
fn denied(message: impl Into<String>) -> Failure {
    Failure::new(ErrorKind::Auth, message).with_retry(witwire_core::Retry::Never)
}
