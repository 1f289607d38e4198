//! Adds the host's headers and the secrets to a request: in full to what leaves, and redacted to
//! the record.

use std::sync::Arc;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Response};
use url::{Position, Url};
use witwire_core::{ErrorKind, Exchange, Failure, Retry, excerpt};

use super::auth::{Asker, Keeper, Pass};
use super::call::Call;
use super::cookies;
use super::credentials::{Key, Place};
use super::http::{Outgoing, USER_AGENT};
use super::secrets::{REDACTED, Scrubber};

impl Call {
    pub(super) fn keeper(&self) -> &Keeper {
        self.gate.credentials.keeper(&self.turn.session)
    }

    pub(super) fn scrubber_for(&self, response: &Response) -> Arc<Scrubber> {
        let scrubber = self.keeper().scrubber();
        if response.status() == 401 { Arc::new(scrubber.with_words()) } else { scrubber }
    }

    /// What lets this request in.
    pub(super) async fn pass(
        &mut self,
        outgoing: &Outgoing,
        exchange: &Exchange,
    ) -> Result<Option<Arc<Pass>>, Failure> {
        let issuer = match self.gate.credentials.key.as_ref().filter(|_| outgoing.is_own) {
            None => return Ok(None),
            Some((Key::Fixed(pass), _)) => return Ok(Some(pass.clone())),
            Some((Key::Refreshed(issuer), _)) => issuer,
        };
        if self.scope.journal.record().is_none() {
            return Ok(Some(issuer.placeholder().into()));
        }
        let keeper = self.gate.credentials.keeper(&self.turn.session);
        let asker =
            Asker { gate: &self.gate, scope: &self.scope, keeper, try_number: self.try_number };
        let (pass, is_new) = keeper.current(issuer, &asker).await?;
        if is_new
            && issuer.is_personal()
            && self.turn.duty.delivered > 0
            && !self.names_its_conversation(exchange)
        {
            keeper.discard(&pass).await;
            let message = "the login that held the earlier turns has ended, and a new one would start over; start a new conversation";
            return Err(Failure::new(ErrorKind::Connection, message).with_retry(Retry::Never));
        }
        Ok(Some(pass))
    }

    /// Whether the service can tell without a cookie which conversation a request goes on with.
    fn names_its_conversation(&self, exchange: &Exchange) -> bool {
        let headers = exchange.request_headers.iter().map(|(_, value)| value.as_bytes());
        let sent: Vec<_> =
            headers.chain([exchange.url.as_bytes(), &exchange.request_body]).collect();
        let is_sent =
            |id: &String| sent.iter().any(|it| memchr::memmem::find(it, id.as_bytes()).is_some());
        self.turn.session.given().iter().any(is_sent)
    }

    pub(super) fn complete(
        &self,
        outgoing: &mut Outgoing,
        exchange: &mut Exchange,
        pass: Option<&Pass>,
    ) -> Result<(), Failure> {
        let credentials = &self.gate.credentials;
        let visit = pass.and_then(|pass| pass.visit.as_ref());
        let sent_back = visit.map(|visit| visit.headers()).unwrap_or_default();
        let mut secret_headers: Vec<(&str, &str, &str)> = Vec::new();
        let mut secret_query: Vec<(&str, &str)> = Vec::new();
        if outgoing.is_own {
            secret_headers.extend(
                credentials
                    .headers
                    .iter()
                    .chain(&sent_back)
                    .map(|(name, value)| (name.as_str(), "", value.as_str())),
            );
            secret_query.extend(
                credentials.query.iter().map(|(name, value)| (name.as_str(), value.as_str())),
            );
        }
        let asked = outgoing.key_place.take();
        let key = pass.and_then(|pass| pass.token.as_deref());
        match key.zip(asked.as_ref().or(credentials.key.as_ref().map(|(_, place)| place))) {
            Some((key, Place::Header { name, prefix })) => {
                secret_headers.retain(|(pasted, ..)| pasted != name);
                secret_headers.push((name, prefix, key));
            }
            Some((key, Place::Query(name))) => {
                secret_query.retain(|(pasted, _)| pasted != name);
                secret_query.push((name, key));
            }
            None => {}
        }
        for (name, value) in secret_query {
            let separator = if outgoing.url.query().is_some() { '&' } else { '?' };
            exchange.url += &format!("{separator}{name}={REDACTED}");
            outgoing.url.query_pairs_mut().append_pair(name, value);
        }

        let recorded = &mut exchange.request_headers;
        let of_login = visit.map(|visit| visit.cookies(&outgoing.url)).unwrap_or_default();
        let cookies = self.cookies(&outgoing.url, of_login, recorded, &mut secret_headers);
        recorded.retain(|(name, _)| secret_headers.iter().all(|(secret, ..)| secret != name));
        recorded.insert(
            0,
            ("host".into(), outgoing.url[Position::BeforeHost..Position::AfterPort].into()),
        );
        for (name, value) in
            [("accept", "*/*"), ("accept-encoding", "identity"), ("user-agent", USER_AGENT)]
        {
            if recorded.iter().all(|(set, _)| set != name) {
                recorded.push((name.into(), value.into()));
            }
        }
        if !outgoing.body.is_empty()
            || matches!(outgoing.method, Method::POST | Method::PUT | Method::PATCH)
        {
            recorded.push(("content-length".into(), outgoing.body.len().to_string()));
        }
        for (name, value) in recorded.iter() {
            append(&mut outgoing.headers, name, value)?;
        }
        let secrets = secret_headers.into_iter().map(|(name, prefix, value)| {
            (name, format!("{prefix}{value}"), format!("{prefix}{REDACTED}"))
        });
        for (name, value, shown) in
            secrets.chain(cookies.map(|(value, shown)| ("cookie", value, shown)))
        {
            append(&mut outgoing.headers, name, &value)?;
            recorded.push((name.into(), shown));
        }
        pass.map_or(Ok(()), |pass| sign(outgoing, recorded, pass))
    }

    /// Takes the cookies out of these headers, and gives the one `Cookie` header in full and redacted.
    fn cookies(
        &self,
        url: &Url,
        mut own: Vec<(String, String)>,
        plain: &mut Vec<(String, String)>,
        secret: &mut Vec<(&str, &str, &str)>,
    ) -> Option<(String, String)> {
        let plain =
            plain.extract_if(.., |(name, _)| name == "cookie").map(|(_, it)| (it.clone(), it));
        let secret = secret.extract_if(.., |(name, ..)| *name == "cookie");
        let secret = secret.map(|(_, prefix, value)| format!("{prefix}{value}"));
        let secret = secret.map(|header| (cookies::redact(&header), header));
        let (shown, full): (Vec<_>, Vec<_>) = plain.chain(secret).unzip();
        own.extend(self.turn.session.cookies(url));
        let (full, shown) = cookies::header(&full, &own).zip(cookies::header(&shown, &own))?;
        Some((full, if self.gate.conceals_issued { cookies::redact(&shown) } else { shown }))
    }
}

/// This comes last, since the signature covers all else.
fn sign(
    outgoing: &mut Outgoing,
    recorded: &mut Vec<(String, String)>,
    pass: &Pass,
) -> Result<(), Failure> {
    let Some((signer, keys)) = &pass.aws else { return Ok(()) };
    let request = (&outgoing.method, &outgoing.url, &outgoing.headers, &outgoing.body[..]);
    let unsignable =
        |error| Failure::new(ErrorKind::Denied, format!("the request cannot be signed: {error}"));
    for (name, value) in signer.headers(keys, request).map_err(unsignable)? {
        outgoing.headers.remove(&name);
        append(&mut outgoing.headers, &name, &value)?;
        recorded.retain(|(set, _)| *set != name);
        let shown = if name == "x-amz-date" { value } else { REDACTED.into() };
        recorded.push((name, shown));
    }
    Ok(())
}

fn append(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), Failure> {
    let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
    let appended = header.and_then(|(name, value)| headers.try_append(name, value).ok());
    let invalid = || {
        Failure::new(
            ErrorKind::Denied,
            format!(
                "the header {:?} has a name or a value that HTTP does not allow",
                excerpt(name, 80)
            ),
        )
    };
    appended.map(drop).ok_or_else(invalid)
}
