//! A kept HTTP/1.1 connection. Its lane drives it, so that an exchange involves no second task.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use http::header::HOST;
use http::response::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Request};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{Builder, Connection, SendRequest};
use hyper_util::rt::TokioIo;
use tickring_model::{Outcome, Verdict};
use tokio::time::Instant;

use super::reply::Reply;
use super::request::{Draft, draft, value};
use crate::attempt::{Stop, in_doubt, with_causes};
use crate::host::{Call, Link};
use crate::net::{Dialer, Permit, Refusal, Socket, Stream, Tenure};

/// Also the longest head that a reply may have.
const BUFFER_BYTES_MAX: usize = 64 << 10;
/// However long a server offers to keep an idle connection, a proxy on the way may not.
const IDLE_MAX: Duration = Duration::from_secs(30);
static KEEP_ALIVE: HeaderName = HeaderName::from_static("keep-alive");

pub(crate) struct Http1 {
    sender: SendRequest<Full<Bytes>>,
    /// `None` once it has ended.
    connection: Option<Connection<TokioIo<Stream>, Full<Bytes>>>,
    host: HeaderValue,
    /// hyper parses a reply into its request's map, so one map goes round and round.
    spare_headers: HeaderMap,
    /// False from the start of an exchange until its reply has been read to the end.
    is_clean: bool,
    /// Whether the first reply has been searched for the server's idle timeout.
    knows_server: bool,
    idle_max: Duration,
    tenure: Tenure,
    _permit: Permit,
}

impl Http1 {
    pub async fn open(socket: Socket, dialer: &Dialer, idle_max: Duration) -> Result<Self, Refusal> {
        let mut builder = Builder::new();
        builder.title_case_headers(true).writev(false).max_buf_size(BUFFER_BYTES_MAX);
        let (sender, connection) = builder
            .handshake(TokioIo::new(socket.stream))
            .await
            .map_err(|error| Refusal::cannot_connect(dialer.name(), error))?;
        Ok(Self {
            sender,
            connection: Some(connection),
            host: value(dialer.authority().to_owned().into())?,
            spare_headers: HeaderMap::new(),
            is_clean: true,
            knows_server: false,
            idle_max,
            tenure: socket.tenure,
            _permit: socket.permit,
        })
    }

    pub(super) fn host(&self) -> HeaderValue {
        self.host.clone()
    }

    pub(super) async fn round_trip(&mut self, request: Request<Full<Bytes>>) -> Result<(Parts, Reply), Stop> {
        self.is_clean = false;
        let mut response = pin!(self.sender.try_send_request(request));
        let response = poll_fn(|cx| {
            let _ = self.poll_closed(cx);
            // Only the connection, which was just polled, can complete it: there is nobody to wake.
            response.as_mut().poll(&mut Context::from_waker(Waker::noop()))
        });
        let (head, mut body) = match tokio::task::unconstrained(response).await {
            Ok(response) => response.into_parts(),
            Err(error) if error.message().is_some() => return Err(Stop::Unsent(with_causes(error.error()))),
            Err(error) if error.error().is_parse() => {
                let why = format!("the reply is not HTTP/1.1: {}", error.error());
                return Err(Outcome::new(Verdict::Failed, &why).into());
            }
            Err(error) => return Err(in_doubt(error.error()).into()),
        };
        let mut reply = Reply::default();
        self.is_clean = loop {
            if hyper::body::Body::is_end_stream(&body) {
                break true;
            }
            let mut frame = body.frame();
            let frame = poll_fn(|cx| match Pin::new(&mut frame).poll(cx) {
                Poll::Pending => {
                    let _ = self.poll_closed(cx);
                    Pin::new(&mut frame).poll(cx)
                }
                ready => ready,
            });
            match frame.await {
                Some(Ok(frame)) if frame.data_ref().is_none_or(|chunk| reply.add(chunk)) => {}
                Some(_) => break false,
                None => break true,
            }
        };
        Ok((head, reply))
    }

    fn heed_keep_alive(&mut self, headers: &HeaderMap) {
        let offer = headers.get(&KEEP_ALIVE).and_then(|offer| offer.to_str().ok()).unwrap_or_default();
        let seconds = offer.split(',').find_map(|part| part.trim().strip_prefix("timeout=")?.parse().ok());
        if let Some(seconds) = seconds {
            // Not a whole number of seconds, which is how far apart most fires are.
            self.idle_max = Duration::from_secs(seconds).min(IDLE_MAX).saturating_sub(Duration::from_millis(600));
        }
    }
}

impl Link for Http1 {
    /// With whether the target is async.
    type Request = (Request<Full<Bytes>>, bool);

    async fn prepare(&mut self, call: &mut Call<'_>) -> Result<Self::Request, Stop> {
        if !self.sender.is_ready() {
            // A server may answer before it has read the whole of the last request.
            let ready = poll_fn(|cx| {
                let _ = self.poll_closed(cx);
                self.sender.poll_ready(cx)
            });
            ready.await.map_err(|error| Stop::Unsent(with_causes(&error)))?;
        }
        let mut headers = std::mem::take(&mut self.spare_headers);
        headers.insert(HOST, self.host());
        let Draft { method, path, body, is_async } = draft(call, &mut headers)?;
        let mut request = Request::new(Full::new(body));
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (method, path.into(), headers);
        Ok((request, is_async))
    }

    async fn exchange(&mut self, (request, is_async): Self::Request) -> Result<Outcome, Stop> {
        let (Parts { status, mut headers, .. }, reply) = self.round_trip(request).await?;
        if !std::mem::replace(&mut self.knows_server, true) {
            self.heed_keep_alive(&headers);
        }
        let outcome = reply.outcome(status, &headers, is_async);
        headers.clear();
        self.spare_headers = headers;
        Ok(outcome)
    }

    fn is_usable(&self, now: Instant) -> bool {
        self.is_clean && self.connection.is_some() && self.tenure.lasts(now)
    }

    /// This is also what moves the connection's bytes. Its errors reach whoever waits for a reply.
    fn poll_closed(&mut self, cx: &mut Context) -> Poll<()> {
        if self.connection.as_mut().is_some_and(|connection| Pin::new(connection).poll(cx).is_pending()) {
            return Poll::Pending;
        }
        self.connection = None;
        Poll::Ready(())
    }

    fn idle_max(&self) -> Duration {
        self.idle_max
    }
}
