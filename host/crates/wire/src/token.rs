//! Tokens that expire: OAuth 2 client credentials (RFC 6749, section 4.4) and token commands.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use url::Url;
use url::form_urlencoded::{Serializer, byte_serialize};
use witwire_core::config::{Auth, ClientAuth};
use witwire_core::{Environment, ErrorKind, Failure, Purpose, Retry, excerpt};

use super::decompress::Decoder;
use super::secrets::{REDACTED, Scrubber};
use super::{Gate, Scope, cookies, faults, grant, unrecorded};

const PATIENCE: Duration = Duration::from_secs(60);
const LARGEST_RESPONSE: usize = 1 << 20;

pub struct Tokens {
    source: Source,
    lifetime: Duration,
    /// Locked during a refresh, so that one refresh serves all who wait.
    latest: tokio::sync::Mutex<Option<Latest>>,
}

struct Latest {
    token: Result<String, Failure>,
    obtained: Instant,
    good_for: Duration,
}

enum Source {
    OAuth(OAuth),
    Command { words: Vec<String>, folder: PathBuf },
}

struct OAuth {
    url: Url,
    client_id: String,
    client_secret: String,
    basic: bool,
    fields: Vec<(&'static str, String)>,
}

impl Tokens {
    pub fn new(
        auth: &Auth,
        environment: &Environment,
        folder: &Path,
        scrubber: &mut Scrubber,
    ) -> Result<Option<Self>> {
        let source = match (&auth.token_url, &auth.command) {
            (Some(_), Some(_)) => bail!("`auth` has both `token_url` and `command`; keep one"),
            (Some(url), None) => Source::OAuth(OAuth::new(url, auth, environment, scrubber)?),
            (None, Some(words)) => {
                ensure!(
                    !words.is_empty(),
                    "`auth.command` is empty; give the program and its arguments"
                );
                Source::Command {
                    words: words.clone(),
                    folder: std::path::absolute(folder.join("."))?,
                }
            }
            (None, None) => {
                let has_client = auth.client_id.is_some()
                    || auth.client_id_env.is_some()
                    || auth.client_secret_env.is_some();
                ensure!(!has_client, "`auth` names an OAuth client but no `token_url`");
                return Ok(None);
            }
        };
        let lifetime = auth.ttl.map_or(Duration::from_secs(300), |ttl| ttl.0);
        Ok(Some(Self { source, lifetime, latest: Default::default() }))
    }

    pub async fn current(
        &self,
        gate: &Gate,
        scope: &Scope,
        try_number: u32,
    ) -> Result<String, Failure> {
        let asked = Instant::now();
        let mut latest = self.latest.lock().await;
        // A result that arrived during the wait is this waiter's too, even a failure or a brief token.
        if let Some(latest) = latest.as_ref().filter(|latest| {
            latest.obtained >= asked || latest.obtained.elapsed() < latest.good_for
        }) {
            return latest.token.clone();
        }
        let refresh = async {
            match &self.source {
                Source::OAuth(oauth) => oauth.request(gate, scope, try_number).await,
                Source::Command { words, folder } => {
                    run(words, folder).await.map(|token| (token, None)).map_err(|error| {
                        Failure::new(
                            ErrorKind::Auth,
                            format!("the token command `{}` failed: {error:#}", words[0]),
                        )
                    })
                }
            }
        };
        let late = |_| Err(Failure::new(ErrorKind::Auth, "no token arrived within a minute"));
        let result = tokio::time::timeout(PATIENCE, refresh).await.unwrap_or_else(late);
        let good_for = match &result {
            // Renewed early, so that it does not expire on its way.
            Ok((_, Some(lifetime))) => *lifetime - (*lifetime / 4).min(Duration::from_secs(60)),
            Ok((_, None)) => self.lifetime,
            Err(_) => Duration::ZERO,
        };
        let token = result.map(|(token, _)| token).inspect(|token| gate.credentials.conceal(token));
        *latest = Some(Latest { token: token.clone(), obtained: Instant::now(), good_for });
        token
    }

    /// Forgets a token that the service rejected, unless it has been replaced already.
    pub async fn discard(&self, rejected: &str) {
        self.latest
            .lock()
            .await
            .take_if(|latest| latest.token.as_deref().is_ok_and(|token| token == rejected));
    }
}

async fn run(words: &[String], folder: &Path) -> Result<String> {
    let program =
        if words[0].contains('/') { folder.join(&words[0]) } else { words[0].clone().into() };
    let mut command = tokio::process::Command::new(program);
    // Its own messages go to the terminal and not into the record, since they may hold a secret.
    command
        .args(&words[1..])
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    let output = command.spawn()?.wait_with_output().await?;
    ensure!(output.status.success(), "it ended with {}", output.status);
    let token = String::from_utf8(output.stdout).ok().map(|text| text.trim().to_owned());
    token.filter(|token| is_token(token)).context("it must print one token and nothing else")
}

fn is_token(text: &str) -> bool {
    !text.is_empty() && !text.contains(char::is_control)
}

impl OAuth {
    fn new(
        url: &str,
        auth: &Auth,
        environment: &Environment,
        scrubber: &mut Scrubber,
    ) -> Result<Self> {
        let client_id = match (&auth.client_id, &auth.client_id_env) {
            (Some(id), None) => id.clone(),
            (None, Some(variable)) => environment.secret("auth.client_id_env", variable)?,
            _ => bail!("`auth.token_url` needs one of `client_id` and `client_id_env`"),
        };
        let variable = auth
            .client_secret_env
            .as_deref()
            .context("`auth.token_url` needs `client_secret_env`")?;
        let optional = [("scope", &auth.scope), ("audience", &auth.audience)];
        let oauth = Self {
            url: grant::parse(url).context("`auth.token_url`")?,
            client_id,
            client_secret: environment.secret("auth.client_secret_env", variable)?,
            basic: auth.client_auth == Some(ClientAuth::Basic),
            fields: optional
                .into_iter()
                .filter_map(|(name, value)| Some((name, value.clone()?)))
                .collect(),
        };
        scrubber.add_named("client_secret", &oauth.client_secret);
        scrubber.add(&oauth.basic_credential());
        scrubber.add_query(&oauth.url);
        Ok(oauth)
    }

    fn basic_credential(&self) -> String {
        let encode = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        BASE64_STANDARD.encode(format!(
            "{}:{}",
            encode(&self.client_id),
            encode(&self.client_secret)
        ))
    }

    fn form(&self, secret: &str) -> String {
        let mut form = Serializer::new(String::new());
        form.append_pair("grant_type", "client_credentials").extend_pairs(&self.fields);
        if !self.basic {
            form.append_pair("client_id", &self.client_id).append_pair("client_secret", secret);
        }
        form.finish()
    }

    async fn request(
        &self,
        gate: &Gate,
        scope: &Scope,
        try_number: u32,
    ) -> Result<(String, Option<Duration>), Failure> {
        let mut shown = self.url.to_string();
        gate.credentials.scrubber().text(&mut shown);
        let mut exchange = gate.exchange(Purpose::Auth, try_number, "POST", &shown);
        let mut request =
            gate.client.http.post(self.url.clone()).body(self.form(&self.client_secret));
        exchange.request_body = self.form(REDACTED).into();
        for (name, value) in [
            ("content-type", "application/x-www-form-urlencoded"),
            ("accept", "application/json"),
            ("accept-encoding", "identity"),
        ] {
            request = request.header(name, value);
            exchange.request_headers.push((name.into(), value.into()));
        }
        if self.basic {
            request = request.header("authorization", format!("Basic {}", self.basic_credential()));
            exchange.request_headers.push(("authorization".into(), format!("Basic {REDACTED}")));
        }
        let position = scope.journal.add_exchange(exchange);
        scope.journal.commit().await.map_err(unrecorded)?;

        let place = format!("the token endpoint {shown} ({})", gate.client.route(&self.url));
        let received = read(request).await.map_err(|error| faults::of_transport(error, &place));
        let document: Value = received
            .as_ref()
            .ok()
            .and_then(|(_, body)| serde_json::from_slice(body).ok())
            .unwrap_or_default();
        let token = document["access_token"].as_str().filter(|token| is_token(token));
        let result = scope.journal.edit_exchange(position, |exchange| {
            exchange.finish();
            let (response, mut body) =
                received.inspect_err(|fault| exchange.error = Some(fault.message.clone()))?;
            token.inspect(|token| gate.credentials.conceal(token));
            // It holds no reply, so even a secret that is a word can go.
            let scrubber = gate.credentials.scrubber().with_words();
            super::http::record_head(exchange, &response, &scrubber);
            cookies::redact_set(&mut exchange.response_headers);
            // A success may hold secrets under any name, so only its harmless fields are kept.
            if response.status().is_success() {
                body = without_secrets(&document).to_string().into();
            }
            scrubber.bytes(&mut body);
            exchange.response_body = body;
            match faults::of_status(exchange) {
                Some(fault) if fault.kind.is_transient() => Err(fault.within("the token endpoint")),
                Some(fault) => {
                    let said = excerpt(&String::from_utf8_lossy(&exchange.response_body), 300);
                    Err(Failure::new(ErrorKind::Auth, format!("no token: {fault}: {said}")))
                }
                None => token.ok_or_else(|| {
                    Failure::new(ErrorKind::Auth, format!("{place} gave no `access_token`"))
                }),
            }
        });
        let token = result.map_err(|fault| {
            let retry = if fault.retry == Retry::Never || fault.kind == ErrorKind::Auth {
                Retry::Never
            } else {
                Retry::Unprocessed
            };
            fault.with_retry(retry)
        })?;
        let seconds = document["expires_in"]
            .as_f64()
            .or_else(|| document["expires_in"].as_str()?.parse().ok());
        Ok((
            token.to_owned(),
            seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
        ))
    }
}

async fn read(request: reqwest::RequestBuilder) -> reqwest::Result<(reqwest::Response, Vec<u8>)> {
    let (mut response, mut body) = (request.send().await?, Vec::new());
    while let Some(chunk) = response.chunk().await?.filter(|_| body.len() < LARGEST_RESPONSE) {
        body.extend_from_slice(&chunk);
    }
    if let Some(mut decoder) = Decoder::new(response.headers(), LARGEST_RESPONSE) {
        let parts = decoder.push(&body).and_then(|start| Ok([start, decoder.finish()?]));
        body = parts.unwrap_or_default().concat();
    }
    Ok((response, body))
}

fn without_secrets(document: &Value) -> Value {
    let fields = document.as_object().into_iter().flatten().map(|(name, value)| {
        let harmless = matches!(name.as_str(), "token_type" | "expires_in" | "scope" | "error");
        (name.clone(), if harmless { value.clone() } else { REDACTED.into() })
    });
    Value::Object(fields.collect())
}
