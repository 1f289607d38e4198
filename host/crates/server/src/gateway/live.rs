//! A completion whose words go to the client as they arrive. Only its last event makes it an answer.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tokio::sync::Notify;
use witwire_host::{Attempt, ErrorKind, Listener, Words, lock};

use super::reply::{self, Delivery, Said};
use crate::error::{ApiError, ApiResult};

pub struct Live {
    model: String,
    delivery: Delivery,
    state: Mutex<State>,
    has_more: Notify,
}

#[derive(Default)]
struct State {
    /// Set with the first words, from which on no status can tell of a failure.
    head: Option<HeaderMap>,
    passed: Words,
    unsent: String,
}

impl Live {
    pub fn new(model: &str, delivery: Delivery) -> Arc<Self> {
        Arc::new(Self {
            model: model.into(),
            delivery,
            state: Mutex::default(),
            has_more: Notify::new(),
        })
    }

    pub fn listener(self: Arc<Self>) -> Option<Listener> {
        let wants_events = matches!(self.delivery, Delivery::Events { .. });
        wants_events
            .then(|| Box::new(move |attempt: &Attempt, words| self.pass(attempt, words)) as _)
    }

    fn pass(&self, attempt: &Attempt, words: Words) {
        let State { head, passed, unsent } = &mut *lock(&self.state);
        passed.text += &words.text;
        passed.reasoning += &words.reasoning;
        *unsent += &reply::delta(attempt, words, &self.model, head.is_none());
        head.get_or_insert_with(|| reply::head(attempt, self.delivery));
        self.has_more.notify_one();
    }

    /// Ends the stream, or gives the whole response if none has begun. `said` becomes what the
    /// client has been given.
    pub fn conclude(&self, attempt: &Attempt, said: &mut Said) -> Option<Response> {
        let State { head, passed, unsent } = &mut *lock(&self.state);
        if head.is_none() {
            return Some(reply::respond(attempt, said.clone(), &self.model, self.delivery));
        }
        let differs = || {
            let message =
                "the service replaced words that it had streamed; the record has its reply";
            ApiError::of_failure(ErrorKind::BadResponse, message.into())
        };
        let rest = ApiError::of_attempt(attempt)
            .map_or_else(|| said.after(passed).ok_or_else(differs), Err);
        *unsent += &match rest {
            Ok(rest) => reply::last_events(attempt, rest, &self.model, self.delivery),
            Err(error) => error_event(&error),
        };
        None
    }

    /// `sending` makes the attempt, and gives what `conclude` gave.
    pub async fn respond(
        self: Arc<Self>,
        sending: impl Future<Output = ApiResult<Option<Response>>> + Send + 'static,
    ) -> ApiResult<Response> {
        let mut sending = Box::pin(sending);
        let ended = self.wait(&mut sending).await;
        let Some(head) = lock(&self.state).head.clone() else {
            return Ok(ended.transpose()?.flatten().unwrap_or_default());
        };
        let events = futures_util::stream::unfold(Some((sending, Some(ended))), move |state| {
            let live = self.clone();
            async move {
                let (mut sending, first) = state?;
                let ended = match first {
                    Some(ended) => ended,
                    None => live.wait(&mut sending).await,
                };
                let mut events = std::mem::take(&mut lock(&live.state).unsent);
                if let Some(Err(error)) = &ended {
                    events += &error_event(error);
                }
                Some((Ok::<_, Infallible>(events), ended.is_none().then_some((sending, None))))
            }
        });
        Ok((head, Body::from_stream(events)).into_response())
    }

    /// For more words, or for the end.
    async fn wait<T>(&self, sending: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            ended = sending => Some(ended),
            () = self.has_more.notified() => None,
        }
    }
}

fn error_event(error: &ApiError) -> String {
    format!("data: {}\n\n", json!({"error": error.described()}))
}
