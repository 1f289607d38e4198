//! Follows the requests of one call, and says of each whether it may leave.

mod conversation;
mod decode;
mod likeness;
mod pieces;
mod rest;
mod route;
mod scan;
mod settings;
mod suggest;
mod template;

use std::sync::Arc;

pub(crate) use conversation::SEPARATORS;
pub use likeness::Likeness;
pub(crate) use pieces::is_media;
pub(crate) use route::Route;
use route::WEBSOCKET;
use scan::{Documents, Examined, Scan};
pub(crate) use template::Template;
use url::Url;
use witwire_core::config::FidelityMode;
use witwire_core::fidelity::{Finding, Level};
use witwire_core::{ErrorKind, Exchange, Failure, Message, Retry};

use crate::Contract;
use crate::declaration::Call;
use crate::sources::Heard;

/// What one call of a plugin is to deliver.
#[derive(Clone, Default)]
pub struct Duty {
    /// Empty while a conversation is closed.
    pub view: Arc<Vec<Message>>,
    /// How many leading messages of the view the service already holds.
    pub delivered: usize,
    /// A probe leaves out the config's tools.
    pub is_probe: bool,
}

/// A request or a frame that a plugin wants to send.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    method: &'a str,
    url: &'a Url,
    /// It goes to the endpoint's own origin.
    is_own: bool,
    headers: &'a [(String, String)],
    body: &'a [u8],
    is_frame: bool,
}

impl<'a> Request<'a> {
    pub fn http(exchange: &'a Exchange, url: &'a Url, is_own: bool) -> Self {
        let (method, headers) = (&exchange.method, &exchange.request_headers);
        Self { method, url, is_own, headers, body: &exchange.request_body, is_frame: false }
    }

    pub fn handshake(exchange: &'a Exchange, url: &'a Url, is_own: bool) -> Self {
        Self { method: WEBSOCKET, ..Self::http(exchange, url, is_own) }
    }

    pub fn frame(data: &'a [u8], url: &'a Url, is_own: bool) -> Self {
        Self { method: WEBSOCKET, url, is_own, headers: &[], body: data, is_frame: true }
    }

    pub fn body(&self) -> &'a [u8] {
        self.body
    }

    fn is_handshake(&self) -> bool {
        self.method == WEBSOCKET && !self.is_frame
    }
}

/// What a request was found to be. It counts once it is given to [`Check::admit`].
#[derive(Default)]
pub struct Passage {
    /// Its place among the declared calls.
    pub call: Option<usize>,
    pub carries_prompt: bool,
    examined: Examined,
    /// It is no call that the target may make.
    is_stray: bool,
    is_handshake: bool,
    path: String,
    /// What the slots of its path stand for.
    ids: Vec<String>,
}

pub struct Check {
    pub(crate) contract: Arc<Contract>,
    pub(crate) duty: Duty,
    pub(crate) heard: Heard,
    /// For each piece that is due, whether a request has carried it.
    found: Vec<bool>,
    carrier: Option<Passage>,
    /// The declared calls so far, other than handshakes.
    made: Vec<Option<usize>>,
    /// The first thing that was wrong.
    pub(crate) breach: Option<String>,
    /// The first call that the target may not make.
    pub(crate) stray: Option<String>,
    saw_request: bool,
    saw_opaque: bool,
}

impl Check {
    /// `given` holds what `vouch_for` gave in the conversation's last call, and its id.
    pub fn new(contract: Arc<Contract>, duty: Duty, given: Vec<String>) -> Self {
        let due = duty.view.iter().skip(duty.delivered).map(|message| message.pieces.len()).sum();
        let mut heard = Heard::default();
        heard.earlier.extend(given);
        heard.counts_any_part = contract.terms.wire.as_ref().is_some_and(|it| it.has_session_slots);
        Self {
            found: vec![false; due],
            carrier: None,
            made: Vec::new(),
            breach: None,
            stray: None,
            saw_request: false,
            saw_opaque: false,
            contract,
            duty,
            heard,
        }
    }

    /// Notes what the service said, since a plugin may send that back.
    pub fn hear(&mut self, exchange: &Exchange) {
        self.heard.add(exchange);
    }

    /// The parts of a plugin's session values that the service gave.
    pub fn vouch_for(&self, session_values: &[String]) -> Vec<String> {
        self.heard.vouch_for(session_values)
    }

    pub(crate) fn enforces(&self) -> bool {
        self.contract.terms.mode == FidelityMode::Enforce
    }

    pub fn examine(&self, request: Request) -> Passage {
        let wire = self.contract.terms.wire.as_deref();
        let documents = Documents::of(&request, self);
        let mut passages = Vec::new();
        for (index, call) in wire.iter().flat_map(|wire| &wire.calls).enumerate() {
            let scan = Scan::new(self, call, &request, &documents);
            let mut routes = call.routes();
            let Some((route, ids)) = routes.find_map(|it| Some((it, it.ids_in(&request, &scan)?)))
            else {
                continue;
            };
            let ids: Vec<_> = ids.into_iter().map(String::from).collect();
            let mut examined = scan.examine(Some(route));
            examined.fault = examined.fault.or_else(|| self.stale_id(call, &ids));
            // A socket becomes the prompt's with the frame that carries it.
            let index = (!request.is_handshake() || !call.carries_prompt()).then_some(index);
            passages.push(Passage { ids, ..Passage::of(index, examined, &request) });
        }
        // Several calls may share a route, and a prompt may read just as a greeting does.
        let rank = |passage: &Passage| match (&passage.examined.fault, passage.carries_prompt) {
            (None, false) if self.duty.delivered == 0 && !self.made.contains(&passage.call) => 0,
            (None, true) if self.carrier.is_none() => 1,
            (None, carries_prompt) => 2 + u8::from(carries_prompt),
            (Some(_), carries_prompt) => 5 - u8::from(carries_prompt),
        };
        passages
            .into_iter()
            .min_by_key(rank)
            .unwrap_or_else(|| self.examine_undeclared(&request, &documents))
    }

    fn examine_undeclared(&self, request: &Request, documents: &Documents) -> Passage {
        let (terms, call) = (&self.contract.terms, Call::default());
        let examined = Scan::new(self, &call, request, documents).examine(None);
        let mut passage = Passage::of(None, examined, request);
        let is_at_endpoint = terms.endpoint.as_ref().is_some_and(|endpoint| {
            route::segments(request.url.path()).starts_with(&route::segments(endpoint.path()))
        });
        let is_for_prompt =
            request.method == WEBSOCKET || (passage.carries_prompt && request.method != "DELETE");
        let is_keyed = terms.has_credential && request.is_own;
        let name = self.name_of(request);
        let fault = match terms.wire.as_deref() {
            Some(wire) if wire.places_prompt() || wire.calls.is_empty() => format!(
                "undeclared: {name} is not among the target's calls, which `witwire target show` lists"
            ),
            None if !is_keyed => return passage,
            _ if is_for_prompt && (is_at_endpoint || !is_keyed) => return passage,
            _ => format!(
                "undeclared: the target may only send the prompt to its endpoint, and {name} is another \
                 request. To allow it, add this to the config:\n{}",
                self.config_lines(request)
            ),
        };
        (passage.examined.fault, passage.is_stray) = (Some(fault), true);
        passage
    }

    /// The ids of a call that fetches the reply must be this turn's, or it could fetch another's.
    fn stale_id(&self, call: &Call, ids: &[String]) -> Option<String> {
        let carrier = self.carrier.as_ref().filter(|_| call.holds_reply())?;
        let is_current = |id: &&String| {
            self.heard.is_fresh(id)
                || carrier.ids.contains(id)
                || carrier.examined.echoed.contains(id)
                || self.contract.configured.is_whole_text(id)
        };
        let stale = ids.iter().find(|id| !is_current(id))?;
        Some(format!("stale: the reply is fetched by {stale:?}, which belongs to an earlier turn"))
    }

    /// Counts a request. Unless the target is only flagged, one that is at fault is refused, and so
    /// is every one after it.
    pub fn admit(&mut self, mut passage: Passage) -> Result<(), Failure> {
        self.saw_request = true;
        self.made.extend((!passage.is_handshake).then_some(passage.call));
        self.saw_opaque |= passage.examined.is_opaque;
        passage.examined.found.iter().for_each(|due| self.found[*due] = true);
        let mut fault = passage.examined.fault.take();
        if passage.is_stray && self.stray.is_none() {
            self.stray = fault.as_ref().and_then(|it| it.lines().next()).map(str::to_owned);
        }
        // A search may find a short prompt in another request by chance.
        let is_sure =
            |first: &Passage| first.path == passage.path || !passage.examined.may_be_chance;
        match &self.carrier {
            _ if !passage.carries_prompt => {}
            Some(first) if is_sure(first) => {
                fault = Some("repeated: the prompt was sent again in the same try".into());
            }
            _ => self.carrier = Some(passage),
        }
        self.breach = self.breach.take().or(fault);
        self.breach.as_deref().filter(|_| self.enforces()).map_or(Ok(()), |it| Err(refusal(it)))
    }

    /// The verdict on all that was admitted, and whether it is only that the prompt never left.
    pub(crate) fn finding(&self) -> (Finding, bool) {
        let unreadable = "the request is not in a format that the host reads";
        match (&self.breach, &self.carrier) {
            (Some(breach), _) => (Finding::altered(breach), false),
            _ if !self.saw_request || self.duty.view.is_empty() => (Finding::default(), false),
            _ if self.saw_opaque && self.found.contains(&false) => {
                (Finding::new(Level::Unverified, unreadable), false)
            }
            (None, Some(carrier)) => {
                (Finding { level: Level::Verbatim, detail: carrier.examined.place.clone() }, false)
            }
            (None, None) => (Finding::altered(scan::dropped_prompt(&self.duty)), true),
        }
    }
}

pub(crate) fn refusal(breach: &str) -> Failure {
    let message = format!("the host refused the plugin's request; {breach}");
    Failure::new(ErrorKind::Fidelity, message).with_retry(Retry::Never)
}

impl Passage {
    fn of(call: Option<usize>, examined: Examined, request: &Request) -> Self {
        let (carries_prompt, path) = (examined.carries_prompt, request.url.path().to_owned());
        Self {
            call,
            carries_prompt,
            examined,
            path,
            is_handshake: request.is_handshake(),
            ..Self::default()
        }
    }
}
