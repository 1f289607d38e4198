//! Runs a plugin in an ordinary unit test, with no build and no network.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};

use crate::http::{Request, Response};
use crate::{Failure, FailureKind, Message, Reply, Result};

/// Sends a request in the host's stead.
pub type Transport = fn(Request) -> Result<Response>;

#[derive(Default)]
pub(crate) struct Script {
    responses: VecDeque<(u16, Vec<u8>)>,
    answers: VecDeque<String>,
    sent: Vec<Request>,
    asked: Vec<Vec<Message>>,
    pub session: BTreeMap<String, String>,
}

thread_local! {
    static SCRIPT: RefCell<Option<Script>> = const { RefCell::new(None) };
    pub(crate) static TRANSPORT: Cell<Option<Transport>> = const { Cell::new(None) };
}

/// Has this thread's `http` requests go to `transport`, or with None to the host again.
pub fn route_http(transport: Option<Transport>) {
    TRANSPORT.set(transport);
}

/// None unless a [`FakeHost`] lives on this thread.
pub(crate) fn faked<T>(act: impl FnOnce(&mut Script) -> T) -> Option<T> {
    SCRIPT.with_borrow_mut(|script| script.as_mut().map(act))
}

/// While it lives, it answers this thread's `http` and `model` from lists, and keeps `session` values.
#[non_exhaustive]
pub struct FakeHost;

impl FakeHost {
    /// A host that has nothing to say yet.
    pub fn start() -> Self {
        SCRIPT.set(Some(Script::default()));
        route_http(Some(|request| {
            faked(|script| script.respond(request)).unwrap_or_else(|| Err(used_up("response")))
        }));
        Self
    }

    /// Adds the response to the next request.
    pub fn responds(self, status: u16, body: impl ToString) -> Self {
        faked(|script| script.responses.push_back((status, body.to_string().into())));
        self
    }

    /// Adds the model's next answer.
    pub fn answers(self, text: &str) -> Self {
        faked(|script| script.answers.push_back(text.into()));
        self
    }

    /// The requests that the plugin has made.
    pub fn sent(&self) -> Vec<Request> {
        faked(|script| script.sent.clone()).unwrap_or_default()
    }

    /// The conversations that the plugin has sent to its model.
    pub fn asked(&self) -> Vec<Vec<Message>> {
        faked(|script| script.asked.clone()).unwrap_or_default()
    }
}

impl Drop for FakeHost {
    fn drop(&mut self) {
        SCRIPT.set(None);
        route_http(None);
    }
}

impl Script {
    fn respond(&mut self, request: Request) -> Result<Response> {
        self.sent.push(request);
        let (status, body) = self.responses.pop_front().ok_or_else(|| used_up("response"))?;
        Ok(Response::from_parts(status, Vec::new(), [Ok(body)]))
    }

    pub fn answer(&mut self, conversation: &[Message]) -> Result<Reply> {
        self.asked.push(conversation.to_vec());
        self.answers.pop_front().map(Reply::text).ok_or_else(|| used_up("answer"))
    }
}

fn used_up(what: &str) -> Failure {
    Failure::new(FailureKind::Plugin, format!("FakeHost has no {what} left"))
}
