//! What a protocol must offer a lane, and how a lane gets it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use tickring_model::{Outcome, Scheme};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::{Host, lane};
use crate::attempt::{Attempt, Stop, not_taken};
use crate::http::{Http1, Http2, Http2Link};
use crate::net::{Refusal, Socket};
use crate::secrets::Secrets;
use crate::stamp::Stamper;

/// A shared connection's closing is announced, so it can be kept for longer than an HTTP/1.1 one.
const SEAT_IDLE_MAX: Duration = Duration::from_secs(70);

/// A lane's means of making one call at a time. Either future may be dropped half way.
pub(crate) trait Link: Send + 'static {
    type Request: Send;

    /// Everything that can be done without the host seeing the call.
    fn prepare(&mut self, call: &mut Call) -> impl Future<Output = Result<Self::Request, Stop>> + Send;

    /// Writes the request when first polled.
    fn exchange(&mut self, request: Self::Request) -> impl Future<Output = Result<Outcome, Stop>> + Send;

    /// Whether it may carry another call.
    fn is_usable(&self, now: tokio::time::Instant) -> bool;

    /// Polled while the lane is idle.
    fn poll_closed(&mut self, _cx: &mut Context) -> Poll<()> {
        Poll::Pending
    }

    fn idle_max(&self) -> Duration {
        SEAT_IDLE_MAX
    }
}

/// What a link needs to prepare an attempt.
pub(crate) struct Call<'a> {
    pub host: &'a Host,
    pub attempt: &'a mut Attempt,
    pub stamper: &'a mut Stamper,
    /// These are scrubbed from the outcome.
    pub secrets: &'a mut Secrets,
}

/// A connection that several lanes use at once. It closes when the last lets go.
pub(crate) trait Seats {
    /// How many lanes it takes, or 0 once it is closing.
    fn seats(&self) -> usize;
}

pub(crate) struct Pool<T>(Mutex<Vec<Weak<T>>>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Seats> Pool<T> {
    /// Lanes that arrive while a connection is being opened wait for it. `connect` is given the newest other one.
    pub async fn seat<E, F>(&self, connect: impl FnOnce(Option<Arc<T>>) -> F) -> Result<Arc<T>, E>
    where
        F: Future<Output = Result<Arc<T>, E>>,
    {
        let mut connections = self.0.lock().await;
        connections.retain(|connection| connection.strong_count() > 0);
        let mut open = connections.iter().filter_map(Weak::upgrade);
        match open.find(|connection| Arc::strong_count(connection) <= connection.seats()) {
            Some(connection) => Ok(connection),
            None => {
                let opened = connect(connections.last().and_then(Weak::upgrade)).await;
                opened.inspect(|connection| connections.push(Arc::downgrade(connection)))
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Pools {
    pub http2: Pool<Http2>,
    #[cfg(feature = "grpc")]
    pub grpc: Pool<crate::grpc::GrpcConnection>,
    #[cfg(feature = "dubbo")]
    pub dubbo: Pool<crate::dubbo::ClassicConnection>,
    /// What the last TLS handshake chose. Such connections are not shared, so they are opened side by side.
    speaks_http1: AtomicBool,
}

/// Starts a lane. Stages are boxed, or thousands of lanes would each carry room for a TLS handshake all their lives.
pub(super) fn spawn(host: Arc<Host>) {
    let runtime = host.shared.runtime.clone();
    match host.address.scheme {
        Scheme::Http | Scheme::Https => runtime.spawn(async move {
            match connect(&host, Box::pin(open_http(&host))).await {
                Some(HttpLink::One(link)) => Box::pin(lane::serve(&host, *link)).await,
                Some(HttpLink::Two(link)) => Box::pin(lane::serve(&host, link)).await,
                None => {}
            }
        }),
        #[cfg(feature = "grpc")]
        Scheme::Grpc | Scheme::Grpcs => {
            runtime.spawn(async move { run(&host, Box::pin(crate::grpc::GrpcLink::open(&host))).await })
        }
        #[cfg(feature = "dubbo")]
        Scheme::Dubbo => {
            runtime.spawn(async move { run(&host, Box::pin(crate::dubbo::ClassicLink::open(&host))).await })
        }
        #[cfg(feature = "dubbo")]
        Scheme::Triple => {
            runtime.spawn(async move { run(&host, Box::pin(crate::dubbo::TripleLink::open(&host))).await })
        }
        #[cfg(feature = "dubbo")]
        Scheme::Zookeeper => {
            runtime.spawn(async move { lane::serve(&host, crate::dubbo::RegistryLink::new(&host)).await })
        }
        #[cfg(not(all(feature = "grpc", feature = "dubbo")))]
        _ => runtime.spawn(async move {
            let why = format!("this build of Tickring leaves out {:?} targets", host.kind);
            run::<Http1>(&host, async { Err(crate::attempt::fatal(why).into()) }).await
        }),
    };
}

async fn run<L: Link>(host: &Arc<Host>, opening: impl Future<Output = Result<L, Refusal>>) {
    if let Some(link) = connect(host, opening).await {
        lane::serve(host, link).await;
    }
}

async fn connect<L>(host: &Arc<Host>, opening: impl Future<Output = Result<L, Refusal>>) -> Option<L> {
    let limit = host.shared.settings.connect_timeout;
    let opened = timeout(limit, opening).await.unwrap_or_else(|_| {
        Err(not_taken(format!("cannot connect to {}: no answer in {limit:?}", host.dialer.name())).into())
    });
    opened.map_err(|refusal| host.change(|state| state.not_connected(refusal))).ok()
}

enum HttpLink {
    One(Box<Http1>),
    Two(Http2Link),
}

async fn open_http(host: &Host) -> Result<HttpLink, Refusal> {
    let (settings, pools) = (&host.shared.settings, &host.pools);
    let dial = async || -> Result<Socket, Refusal> {
        let socket = host.dial().await?;
        pools.speaks_http1.store(!socket.chose_http2(), Ordering::Relaxed);
        Ok(socket)
    };
    let is_unshared = || host.address.scheme == Scheme::Http || pools.speaks_http1.load(Ordering::Relaxed);
    // An error with no refusal means that there is nothing to share, and may bring the socket that showed it.
    let mut dialed = None;
    if !is_unshared() {
        let shared = pools.http2.seat(|_| async {
            if is_unshared() {
                return Err(None);
            }
            match dial().await? {
                socket if socket.chose_http2() => Ok(Http2::open(socket, host.dialer.name()).await?),
                socket => {
                    dialed = Some(socket);
                    Err(None)
                }
            }
        });
        match shared.await {
            Ok(connection) => return Ok(HttpLink::Two(Http2Link::new(connection))),
            Err(Some(refusal)) => return Err(refusal),
            Err(None) => {}
        }
    }
    let socket = match dialed {
        Some(socket) => socket,
        None => dial().await?,
    };
    Ok(if socket.chose_http2() {
        HttpLink::Two(Http2Link::new(Http2::open(socket, host.dialer.name()).await?))
    } else {
        HttpLink::One(Box::new(Http1::open(socket, &host.dialer, settings.idle_timeout).await?))
    })
}
