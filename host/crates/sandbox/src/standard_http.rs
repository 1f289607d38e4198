//! `wasi:http/outgoing-handler`, over the same line as `http.fetch`.
//!
//! The guest goes on while its request is under way, so a task carries each one. The guest cannot
//! cancel that task, which keeps the record of a request whole.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use http::{HeaderName, HeaderValue};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::p2::bindings::http::types::{HostOutgoingRequest, Method, OutgoingRequest};
use wasmtime_wasi_http::{
    Error, ForbiddenHeaderFilter, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView,
    WasiHttpHooks, WasiHttpView,
};
use witwire_core::config::Limits;
use witwire_core::{ErrorKind, Failure};

use super::instance::State;
use super::line::{Line, Response};

/// Of one request's headers, and of each write of its body. The host holds these for the guest.
const LARGEST_PART: usize = 64 << 10;
const LONGEST_NAME: usize = 1 << 10;
/// How often a stream that is watched for its end is looked at while it is silent.
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Tells the vendors' client libraries to leave retries to the host. It is not in the record.
const NO_RETRY: (&str, &str) = ("x-should-retry", "false");

type Done = Box<dyn Future<Output = Result<(), Error>> + Send>;
type Head = Result<http::Response<WasiBody>, Error>;

pub(super) struct StandardHttp {
    context: WasiHttpCtx,
    carrier: Carrier,
}

struct Carrier {
    line: Option<Arc<Line>>,
    tasks: JoinSet<()>,
    /// One more than the limit, so that the host records the request that passes it.
    requests_left: u64,
    room: Arc<Room>,
}

/// Bounds the requests that wait for their turn, which the wire has not counted yet.
struct Room {
    used: AtomicUsize,
    limit: usize,
}

impl Room {
    fn take(&self, bytes: usize) -> bool {
        self.used.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes) <= self.limit
    }
}

pub(super) fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    type Store<'a> = StoreContextMut<'a, State>;
    type Request = Resource<OutgoingRequest>;

    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    // The library keeps these two at any length, outside the guest's limit on memory.
    let mut types = linker.instance("wasi:http/types@0.2.12")?;
    types.func_wrap(
        "[method]outgoing-request.set-method",
        |mut store: Store, (request, method): (Request, Method)| match method {
            Method::Other(name) if name.len() > LONGEST_NAME => Ok((Err(()),)),
            method => Ok((store.data_mut().http().set_method(request, method)?,)),
        },
    )?;
    types.func_wrap(
        "[method]outgoing-request.set-authority",
        |mut store: Store, (request, authority): (Request, Option<String>)| match authority {
            Some(name) if name.len() > LONGEST_NAME => Ok((Err(()),)),
            authority => Ok((store.data_mut().http().set_authority(request, authority)?,)),
        },
    )
}

impl StandardHttp {
    fn new(line: Option<Arc<Line>>, limits: &Limits) -> Self {
        let mut context = WasiHttpCtx::new();
        context.set_field_size_limit(LARGEST_PART);
        let room = Arc::new(Room { used: AtomicUsize::new(0), limit: limits.output.0 });
        let requests_left = u64::from(limits.requests) + 1;
        Self { context, carrier: Carrier { line, tasks: JoinSet::new(), requests_left, room } }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let make = || Box::new(StandardHttp::new(self.line.clone(), &self.limits));
        let StandardHttp { context, carrier } = &mut **self.standard_http.get_or_insert_with(make);
        WasiHttpCtxView { hooks: carrier, table: &mut self.table, ctx: context }
    }
}

impl WasiHttpHooks for Carrier {
    /// The wire refuses such a header, and records that it did.
    fn forbidden_header_filter(&mut self) -> ForbiddenHeaderFilter {
        Arc::new(|_| false)
    }

    fn set_host_header(&mut self) -> bool {
        false
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        LARGEST_PART
    }

    /// The target's `timeout` applies, and not the guest's options.
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Done,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Done), Error>> + Send> {
        let (answer, head) = oneshot::channel();
        if let Some(line) = self.line.clone().filter(|_| self.requests_left > 0) {
            self.requests_left -= 1;
            self.tasks.spawn(carry(line, request, self.room.clone(), answer));
        }
        Box::new(async {
            let response = head.await.map_err(|_| Error::HttpRequestDenied)??;
            Ok((response, Box::new(async { Ok(()) }) as Done))
        })
    }
}

async fn carry(
    line: Arc<Line>,
    request: http::Request<WasiBody>,
    room: Arc<Room>,
    answer: oneshot::Sender<Head>,
) {
    let (parts, mut receiver) = mpsc::channel(1);
    let body = StreamBody::new(stream::poll_fn(move |context| receiver.poll_recv(context)));
    let (mut response, head) = match send(&line, request, &room).await {
        Ok(sent) => sent,
        Err(error) => return drop(answer.send(Err(error))),
    };
    // What the guest leaves unread, the host reads when the call ends.
    let mut goes_on = answer.send(Ok(head.map(|()| body.boxed_unsync()))).is_ok();
    while goes_on && let Some(part) = read(&line, &mut response).await.transpose() {
        goes_on = part.is_ok();
        let frame = part.map(|part| Frame::data(Bytes::from(part))).map_err(error_of);
        goes_on &= parts.send(frame).await.is_ok();
    }
}

async fn send(
    line: &Line,
    request: http::Request<WasiBody>,
    room: &Room,
) -> Result<(Response, http::Response<()>), Error> {
    let (head, mut frames) = request.into_parts();
    let (method, url) = (head.method.as_str(), head.uri.to_string());
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    let headers = head.headers.iter().map(|(name, value)| (name.to_string(), text(value)));
    let headers: Vec<_> = headers.collect();

    let size = headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>();
    let (mut body, mut fits) = (Vec::new(), room.take(url.len() + size));
    while fits && let Some(frame) = frames.frame().await {
        let part = frame?.into_data().unwrap_or_default();
        fits = room.take(part.len());
        body.extend_from_slice(&part);
    }
    if !fits {
        return Err(error_of(line.hold().await.map_err(error_of)?.refuse_oversized(method, &url)));
    }

    let response = line.fetch(method, &url, headers, body).await.map_err(error_of)?;
    let mut head = http::Response::builder().status(response.status);
    let mut headers = line.hold().await.map_err(error_of)?.response_headers(response.flight);
    if response.status >= 400 {
        headers.retain(|(name, _)| name != NO_RETRY.0);
        headers.push((NO_RETRY.0.into(), NO_RETRY.1.into()));
    }
    for (name, value) in headers {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
            head = head.header(name, value);
        }
    }
    Ok((response, head.body(()).map_err(|_| Error::HttpProtocolError)?))
}

/// Lets go of the line while the service is silent, since it may be waiting for another request.
async fn read(line: &Line, response: &mut Response) -> Result<Option<Vec<u8>>, Failure> {
    let Response { flight, watch, .. } = response;
    let next = async {
        loop {
            let mut call = line.hold().await?;
            if let Poll::Ready(part) = now(pin!(call.read_watched(*flight, watch.as_mut()))).await {
                return part;
            }
            drop(call);
            match watch {
                Some(_) => drop(tokio::time::timeout(LOOK_EVERY, woken()).await),
                None => woken().await,
            }
        }
    };
    match line.deadline.bounding(next).await {
        Some(part) => part,
        None => Err(line.hold().await?.expire()),
    }
}

/// Polls once. If that is too early, the connection wakes this task when it has more.
async fn now<F: Future>(mut work: Pin<&mut F>) -> Poll<F::Output> {
    poll_fn(|context| Poll::Ready(work.as_mut().poll(context))).await
}

/// Ends when anything wakes this task.
async fn woken() {
    let mut has_slept = false;
    poll_fn(
        |_| if std::mem::replace(&mut has_slept, true) { Poll::Ready(()) } else { Poll::Pending },
    )
    .await;
}

/// The attempt's own error comes from the wire, so nothing is lost here.
fn error_of(failure: Failure) -> Error {
    match failure.kind {
        ErrorKind::Denied | ErrorKind::Fidelity => Error::HttpRequestDenied,
        ErrorKind::Timeout => Error::HttpResponseTimeout,
        ErrorKind::Connection => Error::ConnectionTerminated,
        _ => Error::InternalError(Some(failure.message)),
    }
}
