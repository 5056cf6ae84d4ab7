//! From a host's name to an open socket.

use std::fmt::Display;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use socket2::{SockRef, TcpKeepalive};
use tickring_model::{Address, Outcome, Scheme};
use tokio::net::TcpStream;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;

use super::budget::{Permit, Share};
use super::{AddressRules, TlsIdentity};
use crate::attempt::{fatal, not_taken};

/// The system's resolver does not tell how long an answer is good for.
const NAME_CACHED_FOR: Duration = Duration::from_secs(2);
/// If the resolver fails, or takes longer than this, its last answer serves.
const LOOKUP_AGAIN_MAX: Duration = Duration::from_secs(1);
/// A connection to a name takes no new call after this long, or up to half as much again, so that a busy host's
/// connections follow its name to new addresses without all closing at once.
const TENURE: Duration = Duration::from_secs(30);
/// How long one of a name's addresses is given before the next is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);
/// Keeps a long call's connection open through NAT, and finds out a peer that has gone.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(30)).with_interval(Duration::from_secs(10));

pub(crate) type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

pub(crate) struct Socket {
    pub stream: Stream,
    pub tenure: Tenure,
    pub permit: Permit,
}

impl Socket {
    pub fn chose_http2(&self) -> bool {
        matches!(&self.stream, Either::Right(tls) if tls.get_ref().1.alpn_protocol() == Some(b"h2"))
    }
}

/// Until when a connection takes new calls.
#[derive(Clone, Copy)]
pub(crate) struct Tenure(Option<Instant>);

impl Tenure {
    pub fn lasts(self, now: Instant) -> bool {
        self.0.is_none_or(|end| now < end)
    }
}

pub(crate) enum Refusal {
    /// The budget of connections is spent. The host is not at fault.
    NoRoom,
    /// What becomes of the attempts that wait.
    Failed(Outcome),
}

impl From<Outcome> for Refusal {
    fn from(outcome: Outcome) -> Self {
        Self::Failed(outcome)
    }
}

impl Refusal {
    pub fn into_words(self) -> String {
        match self {
            Self::Failed(outcome) => outcome.reply.into(),
            Self::NoRoom => "no connection is free".to_owned(),
        }
    }

    pub fn cannot_connect(name: &str, why: impl Display) -> Self {
        not_taken(format!("cannot connect to {name}: {why}")).into()
    }
}

pub(crate) struct Dialer {
    host: String,
    port: u16,
    /// `host:port`
    name: String,
    tls: Option<Tls>,
    share: Arc<Share>,
    resolved: Mutex<Option<Resolved>>,
}

struct Tls {
    identity: TlsIdentity,
    protocols: &'static [&'static str],
    config: OnceCell<Arc<ClientConfig>>,
}

struct Resolved {
    at: Instant,
    addresses: Vec<SocketAddr>,
}

impl Dialer {
    pub fn new(address: &Address, identity: Option<TlsIdentity>, share: Arc<Share>) -> Self {
        let protocols: &[&str] = match address.scheme {
            Scheme::Https => &["h2", "http/1.1"],
            Scheme::Grpcs => &["h2"],
            Scheme::Grpc if identity.is_some() => &["h2"],
            _ => &[],
        };
        let tls = Tls { identity: identity.unwrap_or_default(), protocols, config: OnceCell::new() };
        let (host, port) = address.servers.first().cloned().unwrap_or_default();
        let name = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        Self { host, port, name, tls: (!protocols.is_empty()).then_some(tls), share, resolved: Mutex::default() }
    }

    pub fn without_http2(mut self) -> Self {
        self.tls.iter_mut().for_each(|tls| tls.protocols = &["http/1.1"]);
        self
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_secure(&self) -> bool {
        self.tls.is_some()
    }

    /// The name without a port that goes without saying.
    pub fn authority(&self) -> &str {
        self.name.strip_suffix(if self.is_secure() { ":443" } else { ":80" }).unwrap_or(&self.name)
    }

    pub async fn dial(&self, rules: &AddressRules) -> Result<Socket, Refusal> {
        let permit = self.share.permit().ok_or(Refusal::NoRoom)?;
        let failed = |error: io::Error| Refusal::cannot_connect(&self.name, error);
        let tcp = connect_to_any(self.addresses(rules).await?).await.map_err(failed)?;
        tcp.set_nodelay(true).and_then(|()| SockRef::from(&tcp).set_tcp_keepalive(&KEEPALIVE)).map_err(failed)?;
        let tenure = match self.host.parse::<IpAddr>() {
            Ok(_) => Tenure(None),
            Err(_) => {
                self.prefer(tcp.peer_addr().map_err(failed)?).await;
                Tenure(Some(Instant::now() + TENURE.mul_f32(rand::random_range(1.0..1.5))))
            }
        };
        let Some(tls) = &self.tls else { return Ok(Socket { stream: Either::Left(tcp), tenure, permit }) };
        let config = tls.config.get_or_try_init(async || {
            let (identity, protocols) = (tls.identity.clone(), tls.protocols);
            let built = tokio::task::spawn_blocking(move || identity.config(protocols)).await;
            built.unwrap_or_else(|error| Err(not_taken(error.to_string())))
        });
        let name = ServerName::try_from(self.host.clone()).map_err(|error| fatal(format!("{}: {error}", self.host)))?;
        let stream = TlsConnector::from(config.await?.clone()).connect(name, tcp).await.map_err(failed)?;
        Ok(Socket { stream: Either::Right(Box::new(stream)), tenure, permit })
    }

    /// The addresses that the rules permit. These, and never the name, are what is connected to.
    pub async fn addresses(&self, rules: &AddressRules) -> Result<Vec<SocketAddr>, Refusal> {
        let mut resolved = self.resolved.lock().await;
        let addresses = match resolved.as_ref() {
            Some(known) if known.at.elapsed() < NAME_CACHED_FOR => known.addresses.clone(),
            known => {
                let lookup = tokio::net::lookup_host((&*self.host, self.port));
                let addresses = match known {
                    None => lookup.await.map_err(|error| Refusal::cannot_connect(&self.name, error))?.collect(),
                    Some(known) => match timeout(LOOKUP_AGAIN_MAX, lookup).await {
                        Ok(Ok(found)) => found.collect(),
                        _ => known.addresses.clone(),
                    },
                };
                resolved.insert(Resolved { at: Instant::now(), addresses }).addresses.clone()
            }
        };
        let (permitted, refused): (Vec<SocketAddr>, Vec<SocketAddr>) =
            addresses.iter().partition(|address| rules.permit(address.ip()));
        match refused.first() {
            Some(refused) if permitted.is_empty() => {
                let why = format!("{} is at {}, which the node's address rules refuse", self.host, refused.ip());
                Err(fatal(why).into())
            }
            _ => Ok(permitted),
        }
    }

    /// Spares the next connection the wait for an address that does not answer.
    async fn prefer(&self, working: SocketAddr) {
        if let Some(known) = self.resolved.lock().await.as_mut() {
            known.addresses.sort_by_key(|address| *address != working);
        }
    }
}

async fn connect_to_any(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let (mut untried, mut trying) = (addresses.into_iter(), FuturesUnordered::new());
    let mut last_error = io::Error::other("the name has no address");
    loop {
        trying.extend(untried.next().map(TcpStream::connect));
        tokio::select! {
            ended = trying.next() => match ended {
                Some(Ok(stream)) => return Ok(stream),
                Some(Err(error)) => last_error = error,
                None => return Err(last_error),
            },
            () = sleep(HEAD_START), if untried.len() > 0 => {}
        }
    }
}
