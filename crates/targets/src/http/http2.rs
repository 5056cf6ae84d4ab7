//! A shared HTTP/2 connection, for HTTP, gRPC and Triple alike.
//!
//! It uses hyper's `h2` directly. hyper's wrapper would hide the server's limit on streams, and calls past that limit
//! would wait inside it, to be sent long after the lease was checked.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use h2::client::{Builder, SendRequest};
use h2::{Ping, Reason, RecvStream};
use http::header::{CONTENT_LENGTH, HOST};
use http::uri::{Authority, PathAndQuery, Scheme};
use http::{HeaderMap, Method, Request, Response, Uri};
use tickring_model::Outcome;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::reply::Reply;
use super::request::{Draft, draft};
use crate::attempt::{Stop, fatal, in_doubt, with_causes};
use crate::host::{Call, Link, Seats};
use crate::net::{Dialer, Refusal, Socket, Tenure};

/// However many a server allows, one broken connection puts no more calls than this in doubt.
const STREAMS_MAX: usize = 512;
const STREAM_WINDOW: u32 = 256 << 10;
const CONNECTION_WINDOW: u32 = 4 << 20;
const HEAD_BYTES_MAX: u32 = 64 << 10;
/// For resets and the goodbye to be written once the last lane has left.
const CLOSING_MAX: Duration = Duration::from_secs(1);

pub(crate) struct Http2 {
    sender: SendRequest<Bytes>,
    is_closing: Arc<AtomicBool>,
    tenure: Tenure,
    _keeps_open: oneshot::Sender<()>,
}

impl Http2 {
    /// For a host that is known to speak it.
    #[cfg(any(feature = "grpc", feature = "dubbo"))]
    pub async fn dial(host: &crate::host::Host) -> Result<Arc<Self>, Refusal> {
        Self::open(host.dial().await?, host.dialer.name()).await
    }

    pub async fn open(socket: Socket, name: &str) -> Result<Arc<Self>, Refusal> {
        let Socket { stream, tenure, permit } = socket;
        let failed = |error: h2::Error| Refusal::cannot_connect(name, format!("HTTP/2 did not start: {error}"));
        let mut builder = Builder::new();
        builder.initial_window_size(STREAM_WINDOW).initial_connection_window_size(CONNECTION_WINDOW);
        // Frames may still come for every stream that timed out.
        builder.max_concurrent_reset_streams(2 * STREAMS_MAX).max_header_list_size(HEAD_BYTES_MAX).enable_push(false);
        let (sender, mut connection) = builder.handshake(stream).await.map_err(failed)?;
        let mut pings = connection.ping_pong().expect("a new connection has its pings");
        let (is_closing, (_keeps_open, unused)) = (Arc::new(AtomicBool::new(false)), oneshot::channel());
        let closed = is_closing.clone();
        tokio::spawn(async move {
            let abandoned = async {
                let _ = unused.await;
                tokio::time::sleep(CLOSING_MAX).await;
            };
            tokio::select! {
                // Its error also reaches each stream.
                _ = connection => {}
                () = abandoned => {}
            }
            closed.store(true, Ordering::Relaxed);
            drop(permit);
        });
        // The answer comes after the server's settings, so its limit on streams is then known.
        pings.ping(Ping::opaque()).await.map_err(failed)?;
        Ok(Arc::new(Self { sender, is_closing, tenure, _keeps_open }))
    }

    fn is_usable(&self, now: Instant) -> bool {
        !self.is_closing.load(Ordering::Relaxed) && self.tenure.lasts(now)
    }

    fn unsent(&self, error: &h2::Error) -> Stop {
        self.is_closing.store(true, Ordering::Relaxed);
        Stop::Unsent(with_causes(error))
    }
}

impl Seats for Http2 {
    fn seats(&self) -> usize {
        if self.is_usable(Instant::now()) { self.sender.current_max_send_streams().min(STREAMS_MAX) } else { 0 }
    }
}

/// One lane's seat on the connection.
pub(crate) struct Http2Link {
    connection: Arc<Http2>,
    sender: SendRequest<Bytes>,
    origin: Option<(Scheme, Authority)>,
}

impl Http2Link {
    pub fn new(connection: Arc<Http2>) -> Self {
        Self { sender: connection.sender.clone(), connection, origin: None }
    }

    /// Waits until a request would be sent at once, and makes it.
    pub async fn request(
        &mut self,
        dialer: &Dialer,
        method: Method,
        path: PathAndQuery,
        mut headers: HeaderMap,
    ) -> Result<Request<()>, Stop> {
        poll_fn(|cx| self.sender.poll_ready(cx)).await.map_err(|error| self.connection.unsent(&error))?;
        let parse = |name: &[u8]| Authority::try_from(name).map_err(|error| fatal(format!("the host's name: {error}")));
        let (scheme, authority) = match &self.origin {
            Some(origin) => origin.clone(),
            None => {
                let scheme = if dialer.is_secure() { Scheme::HTTPS } else { Scheme::HTTP };
                self.origin.insert((scheme, parse(dialer.authority().as_bytes())?)).clone()
            }
        };
        let authority = headers.remove(HOST).map_or(Ok(authority), |own| parse(own.as_bytes()))?;
        let uri = Uri::builder().scheme(scheme).authority(authority).path_and_query(path).build();
        let mut request = Request::new(());
        *request.uri_mut() = uri.map_err(|error| fatal(error.to_string()))?;
        (*request.method_mut(), *request.headers_mut()) = (method, headers);
        Ok(request)
    }

    pub async fn send(&mut self, request: Request<()>, body: Bytes) -> Result<Response<RecvStream>, Stop> {
        let (response, mut stream) =
            self.sender.send_request(request, body.is_empty()).map_err(|error| self.connection.unsent(&error))?;
        if !body.is_empty() {
            // If the stream has failed already, the response says how.
            let _ = stream.send_data(body, true);
        }
        response.await.map_err(|error| match error.reason() {
            // Both promise that the server did nothing with the stream (RFC 9113, section 8.7).
            Some(Reason::REFUSED_STREAM) if error.is_remote() => Stop::Unsent(with_causes(&error)),
            Some(Reason::NO_ERROR) if error.is_remote() && error.is_go_away() => self.connection.unsent(&error),
            _ => in_doubt(&error).into(),
        })
    }
}

/// The next piece of a reply's body, for which the server is given room to send more.
pub(crate) async fn next_chunk(body: &mut RecvStream) -> Option<Result<Bytes, h2::Error>> {
    Some(body.data().await?.and_then(|chunk| body.flow_control().release_capacity(chunk.len()).map(|()| chunk)))
}

impl Link for Http2Link {
    /// With its body, and whether the target is async.
    type Request = (Request<()>, Bytes, bool);

    async fn prepare(&mut self, call: &mut Call<'_>) -> Result<Self::Request, Stop> {
        let mut headers = HeaderMap::with_capacity(12);
        let Draft { method, path, body, is_async } = draft(call, &mut headers)?;
        if !body.is_empty() {
            headers.insert(CONTENT_LENGTH, body.len().into());
        }
        Ok((self.request(&call.host.dialer, method, path, headers).await?, body, is_async))
    }

    async fn exchange(&mut self, (request, body, is_async): Self::Request) -> Result<Outcome, Stop> {
        let (head, mut body) = self.send(request, body).await?.into_parts();
        let mut reply = Reply::default();
        while matches!(next_chunk(&mut body).await, Some(Ok(chunk)) if reply.add(&chunk)) {}
        Ok(reply.outcome(head.status, &head.headers, is_async))
    }

    fn is_usable(&self, now: Instant) -> bool {
        self.connection.is_usable(now)
    }
}
