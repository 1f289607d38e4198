//! The gate itself: check, attach the credentials, commit, and send.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::HeaderMap;
use reqwest::{Method, Response};

use url::Url;
use witwire_contract::{Observation, Request};
use witwire_core::{ErrorKind, Exchange, Failure, Purpose, Retry};

use super::auth::Pass;
use super::call::Call;
use super::credentials::Place;
use super::secrets::Scrubber;
use super::{cookies, faults, grant, placeholder, tunnel};

pub const USER_AGENT: &str = concat!("witwire/", env!("CARGO_PKG_VERSION"));

/// Headers that decide where a request goes or where it ends.
pub fn is_reserved(name: &str) -> bool {
    matches!(
        name,
        "host" | "connection" | "keep-alive" | "te" | "trailer" | "transfer-encoding" | "upgrade"
    ) || name.starts_with("proxy-")
}

/// A request as it will leave. Its exchange holds the same, with secrets redacted.
pub struct Outgoing {
    pub method: Method,
    pub url: Url,
    /// It goes to the endpoint's own origin, which alone gets secrets.
    pub is_own: bool,
    /// Where the plugin wants the key, if the user has left that open.
    pub key_place: Option<Place>,
    pub headers: HeaderMap,
    pub body: Bytes,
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
            let pass = deadline.excusing(self.pass(&outgoing, &exchange)).await?;
            self.complete(&mut outgoing, &mut exchange, pass.as_deref())?;
            exchange.withheld = self.scope.journal.record().is_none() && self.scope.tape.is_none();
            match exchange.withheld {
                false => Ok((outgoing, pass)),
                true => Err(Failure::new(ErrorKind::Denied, "a dry run sends nothing")),
            }
        };
        let (outgoing, pass) = match prepared.await {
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
        if self.take_head(flight, &response, pass.as_deref())
            && let Some(pass) = &pass
        {
            let (gate, session) = (self.gate.clone(), self.turn.session.clone());
            self.deadline.excusing(gate.credentials.keeper(&session).discard(pass)).await;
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

    /// Says whether the response refuses the request's pass, which another may replace.
    fn take_head(&mut self, flight: usize, response: &Response, pass: Option<&Pass>) -> bool {
        self.deadline.renew(Duration::ZERO);
        let (visit, mut cookies) =
            (pass.and_then(|it| it.visit.as_ref()), cookies::set_by(response));
        cookies.retain(|it| {
            !visit.is_some_and(|visit| visit.renew(response.url(), it, self.keeper()))
        });
        let issuer = pass.and(self.gate.credentials.issuer());
        let is_refused = issuer.is_some_and(|issuer| issuer.is_refusal(response));

        let (scrubber, position) = (self.scrubber_for(response), self.flights[flight].position);
        let fault = self.scope.journal.edit_exchange(position, |exchange| {
            record_head(exchange, response, &scrubber);
            self.turn.session.note_headers(&exchange.response_headers);
            faults::of_status(exchange)
        });
        let unauthorised =
            |fault| Failure { kind: ErrorKind::Auth, retry: Retry::Unprocessed, ..fault };
        self.flights[flight].seen.fault = if is_refused { fault.map(unauthorised) } else { fault };
        cookies.iter().for_each(|cookie| self.turn.session.set_cookie(response.url(), cookie));
        is_refused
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

pub(super) fn record_head(exchange: &mut Exchange, response: &Response, scrubber: &Scrubber) {
    exchange.status = Some(response.status().as_u16());
    let headers = response.headers().iter().map(|(name, value)| {
        let mut value = String::from_utf8_lossy(value.as_bytes()).into_owned();
        scrubber.text(&mut value);
        (name.as_str().to_owned(), value)
    });
    exchange.response_headers = headers.collect();
}
