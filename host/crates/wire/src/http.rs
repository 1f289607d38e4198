//! The gate itself: check, attach the credentials, commit, and send.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Response};
use url::{Position, Url};
use witwire_contract::{Observation, Request};
use witwire_core::{ErrorKind, Exchange, Failure, Purpose, excerpt};

use super::call::Call;
use super::credentials::{Key, Place};
use super::secrets::{REDACTED, Scrubber};
use super::{cookies, faults, grant, placeholder, tunnel};

const USER_AGENT: &str = concat!("witwire/", env!("CARGO_PKG_VERSION"));

/// Headers that decide where a request goes or where it ends.
pub fn is_reserved(name: &str) -> bool {
    matches!(
        name,
        "host" | "connection" | "keep-alive" | "te" | "trailer" | "transfer-encoding" | "upgrade"
    ) || name.starts_with("proxy-")
}

/// A request as it will leave. Its exchange holds the same, with secrets redacted.
struct Outgoing {
    method: Method,
    url: Url,
    /// It goes to the endpoint's own origin, which alone gets secrets.
    is_own: bool,
    /// Where the plugin wants the key, if the user has left that open.
    key_place: Option<Place>,
    headers: HeaderMap,
    body: Bytes,
}

impl Call {
    /// Sends a plugin's request, and gives the flight whose response it can read.
    pub async fn fetch(
        &mut self,
        method: &str,
        url: &str,
        headers: Vec<(String, String)>,
        body: Vec<u8>,
    ) -> Result<usize, Failure> {
        if self.flights.iter().any(|flight| flight.seen.fault.is_none()) {
            return Box::pin(self.poll(method, url, headers, body.into())).await;
        }
        let (flight, response) = self.send(method, url, headers, body.into(), Vec::new()).await?;
        self.read_as_body(flight, response);
        Ok(flight)
    }

    /// Every request of a plugin passes here. `handshake` holds the host's own WebSocket headers.
    pub(super) async fn send(
        &mut self,
        method: &str,
        url: &str,
        headers: Vec<(String, String)>,
        body: Bytes,
        handshake: Vec<(String, String)>,
    ) -> Result<(usize, Response), Failure> {
        let size = url.len()
            + body.len()
            + headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>();
        let counted = self.count_sent(size);
        if let (Err(fault), true) = (&counted, self.is_flooding()) {
            return Err(fault.clone());
        }
        let mut exchange = self.exchange(method, url);
        (exchange.request_headers, exchange.request_body) =
            (if counted.is_ok() { headers } else { Vec::new() }, body);
        let (mut seen, is_handshake) = (Observation::default(), !handshake.is_empty());
        let prepared = async {
            counted?;
            let mut outgoing = self.check_request(url, &mut exchange, is_handshake, &mut seen)?;
            exchange.request_headers.extend(handshake);
            // Before a request for a token commits them.
            self.conceal_responses(false);
            let (gate, deadline) = (self.gate.clone(), self.deadline.clone());
            deadline.excusing(gate.admit(&self.scope, self.turn.purpose != Purpose::Close)).await?;
            let key = deadline.excusing(self.key(outgoing.is_own)).await?;
            self.complete(&mut outgoing, &mut exchange, key.as_deref())?;
            exchange.withheld = self.scope.journal.record().is_none() && self.scope.tape.is_none();
            match exchange.withheld {
                false => Ok((outgoing, key)),
                true => Err(Failure::new(ErrorKind::Denied, "a dry run sends nothing")),
            }
        };
        let (outgoing, key) = match prepared.await {
            Ok(prepared) => prepared,
            Err(fault) => return Err(self.refuse(exchange, seen, fault)),
        };

        let mut request = reqwest::Request::new(outgoing.method, outgoing.url);
        (*request.headers_mut(), *request.body_mut()) =
            (outgoing.headers, Some(outgoing.body.into()));
        exchange.started_at = witwire_core::now();
        let flight = self.begin(exchange, seen);
        self.scope.journal.edit(|attempt| attempt.calls.add(self.turn.purpose, 1));
        self.commit(flight).await?;

        let response = if let Some(tape) = self.scope.tape.clone() {
            self.play(flight, &tape, request.url().clone())?
        } else if is_handshake {
            Box::pin(self.shake_hands(flight, request)).await?
        } else {
            let response = self.gate.client.http.execute(request).await;
            response.map_err(|error| self.transport_fault(flight, error))?
        };
        self.take_head(flight, &response);
        if let (401, Some(rejected), Some((Key::Refreshed(tokens), _))) =
            (response.status().as_u16(), key, &self.gate.credentials.key)
        {
            self.deadline.excusing(tokens.discard(&rejected)).await;
        }
        Ok((flight, response))
    }

    async fn shake_hands(
        &mut self,
        flight: usize,
        request: reqwest::Request,
    ) -> Result<Response, Failure> {
        let client = &self.gate.client;
        let Some(proxy) =
            client.proxies.of(request.url()).filter(|_| request.url().scheme() == "http")
        else {
            return client
                .http
                .execute(request)
                .await
                .map_err(|error| self.transport_fault(flight, error));
        };
        let response = tunnel::execute(request, proxy, client.tls.clone()).await;
        response.map_err(|error| {
            self.fail(flight, faults::of_connection(&*error, true, &self.place(flight)))
        })
    }

    /// Holds the request to the grant, the header rules and the contract.
    fn check_request(
        &mut self,
        url: &str,
        exchange: &mut Exchange,
        is_handshake: bool,
        seen: &mut Observation,
    ) -> Result<Outgoing, Failure> {
        let denied = |message: String| Failure::new(ErrorKind::Denied, message);
        let granted = self.gate.grant.check(url).map_err(|error| denied(error.to_string()));
        let is_own = granted.as_ref().is_ok_and(|(_, is_own)| *is_own);
        let body = self.gate.credentials.slots.fill(&mut exchange.request_body, is_own);
        let ((mut url, _), body) = (granted?, body?);
        let method = Method::try_from(exchange.method.as_str())
            .ok()
            .filter(|method| !matches!(*method, Method::CONNECT | Method::TRACE));
        let method = method
            .ok_or_else(|| denied(format!("the method {:?} is not allowed", exchange.method)))?;
        for (name, _) in &mut exchange.request_headers {
            name.make_ascii_lowercase();
        }
        if let Some((name, _)) = exchange.request_headers.iter().find(|(name, _)| is_reserved(name))
        {
            return Err(denied(format!("only the host sets the header `{name}`")));
        }
        // The length follows from the body, and it is the host that undoes compression.
        exchange
            .request_headers
            .retain(|(name, _)| !matches!(name.as_str(), "content-length" | "accept-encoding"));
        let key_place = self.make_room_for_key(&mut url, &mut exchange.request_headers, is_own)?;
        exchange.url = url.to_string();
        self.turn.session.note_headers(&exchange.request_headers);

        let request = if is_handshake { Request::handshake } else { Request::http };
        self.vet(request(exchange, &url, is_own), seen)?;
        let (url, headers) = (grant::as_http(&url), HeaderMap::new());
        Ok(Outgoing { method, url, is_own, key_place, headers, body })
    }

    /// Takes out what the plugin put in the key's stead, which is no secret of the service's.
    fn make_room_for_key(
        &self,
        url: &mut Url,
        headers: &mut Vec<(String, String)>,
        is_own: bool,
    ) -> Result<Option<Place>, Failure> {
        let credentials = &self.gate.credentials;
        let usual = credentials.key.as_ref().filter(|_| is_own).map(|(_, place)| place);
        let asked = placeholder::take(url, headers, usual)?;
        let asked = asked.filter(|_| !credentials.is_place_fixed);
        if let Some(Place::Header { name, .. }) = usual.filter(|_| asked.is_none()) {
            headers.retain(|(set, _)| set != name || set == "cookie");
        }
        Ok(asked)
    }

    async fn key(&mut self, is_own: bool) -> Result<Option<String>, Failure> {
        match self.gate.credentials.key.as_ref().filter(|_| is_own) {
            None => Ok(None),
            Some((Key::Fixed(key), _)) => Ok(Some(key.clone())),
            Some((Key::Refreshed(_), _)) if self.scope.journal.record().is_none() => {
                Ok(Some(String::new()))
            }
            Some((Key::Refreshed(tokens), _)) => {
                tokens.current(&self.gate, &self.scope, self.try_number).await.map(Some)
            }
        }
    }

    /// Adds the host's headers and the secrets, to the request in full and to the record redacted.
    fn complete(
        &self,
        outgoing: &mut Outgoing,
        exchange: &mut Exchange,
        key: Option<&str>,
    ) -> Result<(), Failure> {
        let credentials = &self.gate.credentials;
        let mut secret_headers: Vec<(&str, &str, &str)> = Vec::new();
        let mut secret_query: Vec<(&str, &str)> = Vec::new();
        if outgoing.is_own {
            secret_headers.extend(
                credentials.headers.iter().map(|(name, value)| (name.as_str(), "", value.as_str())),
            );
            secret_query.extend(
                credentials.query.iter().map(|(name, value)| (name.as_str(), value.as_str())),
            );
        }
        let asked = outgoing.key_place.take();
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
        let cookies = self.cookies(&outgoing.url, recorded, &mut secret_headers);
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
        Ok(())
    }

    /// Takes the cookies out of these headers, and gives the one `Cookie` header in full and redacted.
    fn cookies(
        &self,
        url: &Url,
        plain: &mut Vec<(String, String)>,
        secret: &mut Vec<(&str, &str, &str)>,
    ) -> Option<(String, String)> {
        let plain =
            plain.extract_if(.., |(name, _)| name == "cookie").map(|(_, it)| (it.clone(), it));
        let secret = secret.extract_if(.., |(name, ..)| *name == "cookie");
        let secret = secret.map(|(_, prefix, value)| format!("{prefix}{value}"));
        let secret = secret.map(|header| (cookies::redact(&header), header));
        let (shown, full): (Vec<_>, Vec<_>) = plain.chain(secret).unzip();
        let own = self.turn.session.cookies(url);
        let (full, shown) = cookies::header(&full, &own).zip(cookies::header(&shown, &own))?;
        Some((full, if self.gate.conceals_issued { cookies::redact(&shown) } else { shown }))
    }

    fn take_head(&mut self, flight: usize, response: &Response) {
        self.deadline.renew(Duration::ZERO);
        let scrubber = self.gate.credentials.scrubber_for(response.status());
        let position = self.flights[flight].position;
        self.flights[flight].seen.fault = self.scope.journal.edit_exchange(position, |exchange| {
            record_head(exchange, response, &scrubber);
            self.turn.session.note_headers(&exchange.response_headers);
            faults::of_status(exchange)
        });
        for cookie in response.headers().get_all("set-cookie") {
            self.turn
                .session
                .set_cookie(response.url(), &String::from_utf8_lossy(cookie.as_bytes()));
        }
    }

    /// Where a flight's request went, and by which route.
    fn place(&self, flight: usize) -> String {
        let url = self.with_exchange(flight, |exchange| exchange.url.parse::<Url>());
        let place = url.map(|url| {
            format!("{} ({})", url.origin().ascii_serialization(), self.gate.client.route(&url))
        });
        place.unwrap_or_default()
    }

    pub(super) fn transport_fault(&mut self, flight: usize, error: reqwest::Error) -> Failure {
        self.fail(flight, faults::of_transport(error, &self.place(flight)))
    }

    pub fn with_exchange<T>(&self, flight: usize, read: impl FnOnce(&Exchange) -> T) -> T {
        self.scope.journal.read(|attempt| read(&attempt.wire[self.flights[flight].position]))
    }

    /// As the plugin sees them.
    pub fn response_headers(&self, flight: usize) -> Vec<(String, String)> {
        let recorded = || self.with_exchange(flight, |exchange| exchange.response_headers.clone());
        self.flights[flight].headers.clone().unwrap_or_else(recorded)
    }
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

pub(super) fn record_head(exchange: &mut Exchange, response: &Response, scrubber: &Scrubber) {
    exchange.status = Some(response.status().as_u16());
    let headers = response.headers().iter().map(|(name, value)| {
        let mut value = String::from_utf8_lossy(value.as_bytes()).into_owned();
        scrubber.text(&mut value);
        (name.as_str().to_owned(), value)
    });
    exchange.response_headers = headers.collect();
}
