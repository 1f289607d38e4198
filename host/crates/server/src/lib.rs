//! The gateway, the JSON API and the viewer, on one port.

mod admission;
mod api;
mod conversations;
pub mod data_url;
mod error;
mod extract;
mod fields;
mod gateway;
mod guard;
mod labels;
mod library;
mod metrics;
mod openapi;
mod record;
mod reload;
mod results;
mod turn;
mod viewer;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use admission::Admission;
use anyhow::{Result, ensure};
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Json, Router, middleware};
use conversations::Conversations;
use error::ApiError;
pub use guard::{Guard, new_token};
pub use library::Library;
use metrics::Metrics;
pub use reload::Watcher;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::time::timeout;
pub use viewer::{comparison_file, grid_file, report_file};
use witwire_host::config::Size;
use witwire_host::{CancellationToken, Environment, Message, Notify, Record, lock};

const MOST_PIECES: usize = 10_000;
/// How long each step of a shutdown may take after the grace: marking, answering and closing.
const LAST_STEP: Duration = Duration::from_secs(10);

const INDEX_PERIOD: Duration = Duration::from_secs(2);

pub struct Limits {
    pub concurrency: u32,
    pub queue: u32,
    pub body: Size,
    /// How long a conversation waits for its next turn.
    pub idle: Duration,
    /// How long a shutdown waits for what is in flight.
    pub grace: Duration,
}

/// What all requests share.
pub struct Server {
    record: Record,
    guard: Guard,
    limits: Limits,
    library: Mutex<Arc<Library>>,
    admission: Admission,
    conversations: Conversations,
    metrics: Metrics,
    notify: Notify,
    stop: CancellationToken,
    /// Cancelled when a shutdown's grace is over, or memory has disowned what is in flight.
    give_up: Mutex<CancellationToken>,
}

type Routes = Router<Arc<Server>>;
type Shared = State<Arc<Server>>;

impl Server {
    pub fn new(record: Record, guard: Guard, library: Library, limits: Limits) -> Self {
        let Environment { notify, stop, .. } = library.host.environment.clone();
        Self {
            library: Mutex::new(Arc::new(library)),
            admission: Admission::new(limits.concurrency, limits.queue, stop.clone()),
            conversations: Conversations::default(),
            metrics: Metrics::default(),
            give_up: Mutex::default(),
            record,
            guard,
            limits,
            notify,
            stop,
        }
    }

    fn library(&self) -> Arc<Library> {
        lock(&self.library).clone()
    }

    fn warn(&self, text: &str) {
        (self.notify)(&format!("warning: {text}"));
    }

    async fn stopped(self: Arc<Self>) {
        self.stop.cancelled().await;
    }

    /// Serves until it is told to stop, then finishes or marks what is in flight.
    pub async fn run(self, listener: TcpListener, watcher: Watcher) {
        let server = Arc::new(self);
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let serving = axum::serve(listener, routes(server.clone()))
            .with_graceful_shutdown(server.clone().stopped());
        let serving = tokio::spawn(serving.into_future());
        let expiring = tokio::spawn(server.clone().keep_house());
        tokio::spawn(server.stop.clone().run_until_cancelled_owned(server.clone().keep_index()));
        // On this thread, where reading files holds up no request.
        tokio::select! {
            () = watcher.watch(&server) => {}
            () = server.clone().stopped() => {}
        }

        if timeout(server.limits.grace, server.admission.drained()).await.is_err() {
            lock(&server.give_up).cancel();
            drop(timeout(LAST_STEP, server.admission.drained()).await);
        }
        let closing = async { tokio::join!(expiring, server.expire_idle(Duration::ZERO)) };
        let (_, closed) = tokio::join!(timeout(LAST_STEP, serving), timeout(LAST_STEP, closing));
        if closed.is_err() {
            server.warn("some sessions were not closed in time; `witwire send --close` closes one");
        }
    }

    async fn keep_house(self: Arc<Self>) {
        let interval =
            (self.limits.idle / 4).clamp(Duration::from_millis(10), Duration::from_secs(1));
        while timeout(interval, self.clone().stopped()).await.is_err() {
            if self.record.has_lost_lease() {
                self.rejoin().await;
            }
            self.expire_idle(self.limits.idle).await;
        }
    }

    /// Indexes attempts for searches as they pile up. Without it a search is only slower, so a
    /// memory that this process may not write to is left alone.
    async fn keep_index(self: Arc<Self>) {
        loop {
            match self.record.index_stretch().await {
                Ok(true) => tokio::task::yield_now().await,
                Ok(false) => tokio::time::sleep(INDEX_PERIOD).await,
                Err(_) => tokio::time::sleep(60 * INDEX_PERIOD).await,
            }
        }
    }

    /// A shared memory refuses the writes of a process that it has taken for dead.
    async fn rejoin(&self) {
        lock(&self.give_up).cancel();
        let _paused = self.admission.drained().await;
        *lock(&self.give_up) = CancellationToken::new();
        self.warn(&match self.record.rejoin() {
            Ok(()) => "memory took this process for dead; it has joined again".to_owned(),
            Err(error) => format!("cannot join the memory again: {error:#}"),
        });
    }
}

fn routes(server: Arc<Server>) -> Router {
    let with_token = Routes::new()
        .merge(gateway::routes())
        .merge(api::routes())
        .merge(record::routes())
        .merge(results::routes())
        .merge(labels::routes())
        .route("/api/v1/openapi.json", get(openapi::document))
        .route("/metrics", get(metrics::page))
        .route_layer(middleware::from_fn_with_state(server.clone(), guard::require_token));
    let wrong_method = async || {
        let message = "this route does not take that method; see /api/v1/openapi.json";
        ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
    };
    with_token
        .route("/healthz", get(async || Json(json!({"status": "ok"}))))
        .merge(viewer::routes())
        .method_not_allowed_fallback(wrong_method)
        .fallback(async || {
            ApiError::not_found("there is no such route; the gateway is at /v1/chat/completions, and /api/v1/openapi.json lists the rest")
        })
        .layer(middleware::from_fn_with_state(server.clone(), guard::check_site))
        .with_state(server)
}

fn check_pieces(messages: &[Message]) -> Result<()> {
    let pieces: usize = messages.iter().map(|message| message.pieces.len()).sum();
    ensure!(pieces <= MOST_PIECES, "{pieces} pieces are more than the limit of {MOST_PIECES}");
    Ok(())
}
