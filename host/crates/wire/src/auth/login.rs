//! An app's own login. What it yields stays with the host, which adds it to each request.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use cookie_store::CookieStore;
use percent_encoding::percent_decode_str;
use regex::Regex;
use reqwest::header::HeaderName;
use reqwest::{Method, Response};
use serde_json::{Value, json};
use url::Url;
use witwire_core::config::{self, Finder, TargetConfig};
use witwire_core::{ErrorKind, Failure, lock};

use super::ask::{Answer, Question, seconds};
use super::{Asker, Granted, Keeper, Pass, denied, is_token};
use crate::secrets::{Lifted, Scrubber, Slots, is_secret_cookie};
use crate::{cookies, grant};

const MOST_COOKIES: usize = 50;
const MOST_WAITS: u32 = 3;

pub struct Login {
    settings: config::Login,
    url: Url,
    page: Option<Url>,
    slots: Slots,
}

/// The cookies and the headers of one login.
#[derive(Default)]
pub struct Visit {
    cookies: Mutex<CookieStore>,
    /// Each with the cookie that it follows, since an app may change that.
    headers: Vec<(String, String, Option<String>)>,
}

impl Login {
    pub fn new(
        settings: &config::Login,
        target: &TargetConfig,
        slots: &Slots,
        scrubber: &mut Scrubber,
    ) -> Result<Self> {
        let endpoint = target.endpoint.as_deref().context("`login` needs an `endpoint`")?;
        let base = grant::as_http(&grant::parse(endpoint).context("`endpoint`")?);
        let locate = |text: &str| match text.starts_with('/') {
            true => grant::parse(&format!("{}{text}", base.origin().ascii_serialization())),
            false => grant::parse(text).context("write a path that starts with /, or a whole URL"),
        };
        let login = Self {
            url: locate(&settings.url).context("`login.url`")?,
            page: settings.page.as_deref().map(locate).transpose().context("`login.page`")?,
            slots: slots.with_more([])?,
            settings: settings.clone(),
        };
        ensure!(
            target.api_key_env.is_none(),
            "`api_key_env` and `login` would fill the same place; send the key with `headers_env`"
        );
        login.check().context("`login`")?;
        let unknown = settings.from_page.keys().map(|name| (name.clone(), String::new()));
        let (question, lifted) = login.question(unknown.collect()).context("`login`")?;
        lifted.add_to(scrubber);
        scrubber.add_query(&question.url);
        Ok(login)
    }

    fn check(&self) -> Result<()> {
        let config::Login { from_page, send_back, token, expires_in, .. } = &self.settings;
        ensure!(from_page.is_empty() || self.page.is_some(), "`from_page` needs a `page`");
        for name in send_back.keys() {
            let is_name = HeaderName::try_from(name).is_ok();
            ensure!(
                is_name && !crate::http::is_reserved(&name.to_ascii_lowercase()),
                "`send_back`: {name:?} is not a header that can be set"
            );
        }
        for finder in from_page.values().chain(send_back.values()).chain(token).chain(expires_in) {
            if let Finder::Regex { regex } = finder {
                Regex::new(regex)?;
            }
        }
        ensure!(
            self.settings.expired_status.iter().all(|status| (300..500).contains(status)),
            "`expired_status` takes statuses from 300 to 499"
        );
        Ok(())
    }

    pub fn places(&self) -> Vec<Url> {
        self.page.iter().chain([&self.url]).cloned().collect()
    }

    /// An app may follow a conversation by its login's cookie, and would then mix all that share it.
    pub fn is_shared(&self) -> bool {
        self.settings.shared.unwrap_or(self.settings.token.is_some())
    }

    /// Whether a response has a status that says so, or sends a browser back to the login.
    pub fn has_ended(&self, response: &Response) -> bool {
        let location = response.headers().get("location").and_then(|it| it.to_str().ok());
        let next = location.and_then(|location| response.url().join(location).ok());
        let is_login = |next: Url| {
            self.places()
                .iter()
                .any(|it| it.path().trim_matches('/') == next.path().trim_matches('/'))
        };
        self.settings.expired_status.contains(&response.status().as_u16())
            || (response.status().is_redirection() && next.is_some_and(is_login))
    }

    pub fn placeholder(&self) -> Pass {
        let names = self.settings.send_back.keys();
        let headers = names.map(|name| (name.to_ascii_lowercase(), String::new(), None)).collect();
        let token = self.settings.token.as_ref().map(|_| String::new());
        Pass { token, visit: Some(Visit { headers, ..Visit::default() }), aws: None }
    }

    /// The login's request, with these values of its page in their slots.
    fn question(&self, from_page: BTreeMap<String, String>) -> Result<(Question, Lifted)> {
        let config::Login { method, body, headers, .. } = &self.settings;
        let mut headers: BTreeMap<_, _> = headers
            .iter()
            .map(|(name, value)| (name.to_ascii_lowercase(), value.clone()))
            .collect();
        if let Some(body) = body {
            let is_json = body.trim_start().starts_with(['{', '[']);
            let usual =
                if is_json { "application/json" } else { "application/x-www-form-urlencoded" };
            headers.entry("content-type".into()).or_insert(usual.into());
        }
        let settings = [("headers".to_owned(), json!(headers))].into_iter().collect();
        let mut lifted = Lifted::new(self.slots.with_more(from_page)?, &settings);
        let headers =
            lifted.lift(Some("http-headers"), &mut json!(headers)).context("`headers`")?;
        let url = lifted.lift(Some("http-url"), &mut self.url.as_str().into()).context("`url`")?;
        let marked = body.as_deref().unwrap_or_default().trim();
        let marked = lifted.lift(Some("http-body"), &mut marked.into()).context("`body`")?;

        let mut url = Url::parse(url.as_str().unwrap_or_default())?;
        lifted.query.iter().for_each(|(name, it)| _ = url.query_pairs_mut().append_pair(name, it));
        let usual = if body.is_some() { "POST" } else { "GET" };
        let method = method.as_deref().unwrap_or(usual).to_ascii_uppercase();
        let method = Method::try_from(method.as_str()).context("`method`")?;
        let mut shown = Bytes::from(marked.as_str().unwrap_or_default().to_owned());
        let question = Question {
            headers: serde_json::from_value::<BTreeMap<_, _>>(headers)?.into_iter().collect(),
            secret_headers: lifted.headers.clone(),
            body: lifted.slots.fill(&mut shown, true)?,
            shown,
            takes_redirect: true,
            ..Question::new("the login", method, url)
        };
        Ok((question, lifted))
    }

    pub async fn perform(&self, asker: &Asker<'_>) -> Result<Granted, Failure> {
        let (settings, mut visit, mut from_page) =
            (&self.settings, Visit::default(), BTreeMap::new());
        if let Some(page) = &self.page {
            let question = Question::new("the login page", Method::GET, page.clone());
            let page = visit.ask(question, asker).await?;
            for (name, finder) in &settings.from_page {
                let value = visit.secret(&format!("from_page.{name}"), finder, &page, asker)?;
                from_page.insert(name.clone(), value);
            }
        }
        let (question, _) = self.question(from_page).map_err(|it| denied(format!("{it:#}")))?;
        let answer = visit.ask(question, asker).await?;

        let token = settings.token.as_ref().map(|it| visit.secret("token", it, &answer, asker));
        // A header gives it with its scheme, which the key's place has already.
        let token = token.transpose()?.map(|it| it.trim_start_matches("Bearer ").to_owned());
        for (name, finder) in &settings.send_back {
            let value = visit.secret(&format!("send_back.{name}"), finder, &answer, asker)?;
            let cookie = if let Finder::Cookie { cookie } = finder { Some(cookie) } else { None };
            visit.headers.push((name.to_ascii_lowercase(), value, cookie.cloned()));
        }
        if token.is_none()
            && visit.headers.is_empty()
            && lock(&visit.cookies).iter_any().count() == 0
        {
            return Err(denied(format!(
                "the login set no cookie; if it gives a token, say where in `login.token`{}",
                fields_of(&answer)
            )));
        }
        let lifetime = match &settings.expires_in {
            Some(finder) => visit.find(finder, &answer).and_then(|it| seconds(&it.into())),
            None => seconds(&answer.json["expires_in"]),
        };
        Ok((Pass { token, visit: Some(visit), aws: None }, lifetime))
    }
}

impl Visit {
    /// Asks as a browser would, with its cookies. All conversations may be waiting for this, so a
    /// 429 is waited out here.
    async fn ask(&self, mut question: Question, asker: &Asker<'_>) -> Result<Answer, Failure> {
        let cookies = cookies::header(&[], &self.cookies(&question.url));
        question.secret_headers.extend(cookies.map(|header| ("cookie".into(), header)));
        let mut waits = 0;
        loop {
            match asker.ask(&question).await {
                Err(fault)
                    if fault.kind == ErrorKind::RateLimited
                        && waits < MOST_WAITS
                        && fault.retry_after <= Some(Duration::from_secs(10)) =>
                {
                    let wait = crate::backoff(asker.gate.retry_delay, waits, fault.retry_after);
                    tokio::time::sleep(wait).await;
                    waits += 1;
                }
                answer => {
                    let answer = answer?;
                    for header in cookies::set_by(&answer.head) {
                        self.keep(answer.head.url(), &header, asker.keeper);
                    }
                    return Ok(answer);
                }
            }
        }
    }

    fn keep(&self, url: &Url, header: &str, keeper: &Keeper) {
        let (name, value) = cookies::of_set(header);
        if is_secret_cookie(name, value) {
            keeper.conceal(value.trim_matches('"'));
        }
        let mut jar = lock(&self.cookies);
        if jar.iter_any().count() < MOST_COOKIES {
            // As a browser does, this ignores a cookie that is malformed or for another host.
            let _ = jar.parse(header, url);
        }
    }

    /// Takes a `Set-Cookie` header if it renews one of the login's cookies, and says whether it does.
    pub fn renew(&self, url: &Url, header: &str, keeper: &Keeper) -> bool {
        let is_own = self.cookie(cookies::of_set(header).0).is_some();
        is_own.then(|| self.keep(url, header, keeper)).is_some()
    }

    pub fn cookies(&self, url: &Url) -> Vec<(String, String)> {
        cookies::for_url(&lock(&self.cookies), url)
    }

    /// Decoded, as a page's script would send it in a header.
    fn cookie(&self, name: &str) -> Option<String> {
        let jar = lock(&self.cookies);
        let cookie = jar.iter_unexpired().find(|cookie| cookie.name() == name)?;
        Some(percent_decode_str(cookie.value()).decode_utf8_lossy().into_owned())
    }

    pub fn headers(&self) -> Vec<(String, String)> {
        let current = |(name, value, cookie): &(String, String, Option<String>)| {
            (name.clone(), cookie.as_ref().and_then(|it| self.cookie(it)).unwrap_or(value.clone()))
        };
        self.headers.iter().map(current).collect()
    }

    fn find(&self, finder: &Finder, answer: &Answer) -> Option<String> {
        match finder {
            Finder::Path(path) => {
                let steps = path.trim_start_matches('$').split(['.', '[', ']']);
                let pointer: String =
                    steps.filter(|it| !it.is_empty()).map(|it| format!("/{it}")).collect();
                match answer.json.pointer(&pointer)? {
                    Value::Number(number) => Some(number.to_string()),
                    other => other.as_str().map(str::to_owned),
                }
            }
            Finder::Header { header } => {
                answer.head.headers().get(header)?.to_str().ok().map(str::to_owned)
            }
            Finder::Cookie { cookie } => self.cookie(cookie),
            Finder::Regex { regex } => {
                let groups = Regex::new(regex).ok()?.captures(&answer.text)?;
                Some(groups.get(1).or(groups.get(0))?.as_str().into())
            }
        }
    }

    fn secret(
        &self,
        key: &str,
        finder: &Finder,
        answer: &Answer,
        asker: &Asker,
    ) -> Result<String, Failure> {
        let value = self.find(finder, answer).filter(|value| is_token(value)).ok_or_else(|| {
            denied(format!(
                "the app gave nothing at `login.{key}`; check that, and the user name and the password{}",
                fields_of(answer)
            ))
        })?;
        asker.keeper.conceal(&value);
        Ok(value)
    }
}

/// The names in a response, since the record does not hold its values.
fn fields_of(answer: &Answer) -> String {
    let names = answer.json.as_object().into_iter().flatten().take(20).flat_map(|(name, value)| {
        let inner = value.as_object().into_iter().flatten().take(20);
        inner
            .map(move |(key, _)| format!("{name}.{key}"))
            .chain((!value.is_object()).then(|| name.clone()))
    });
    match names.collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => names,
        names => format!(". Its answer has {names}"),
    }
}
