//! The one port: HTTP/1.1 and HTTP/2, with or without TLS.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::{conn::auto, graceful::GracefulShutdown, graceful::Watcher};
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::{Config, Error};

const DEFAULT_ADDRESS: &str = "127.0.0.1:7420";
/// For a new connection to say anything, and to finish its TLS handshake.
const GREETING_PATIENCE: Duration = Duration::from_secs(10);
/// Pings find the connections of workers and peers whose host has vanished.
const PING_EVERY: Duration = Duration::from_secs(20);
/// For requests under way when the node has stopped. Streams never end by themselves.
const CLOSING_PATIENCE: Duration = Duration::from_millis(500);
const AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    pub async fn bind(config: &Config) -> Result<Self, Error> {
        let tls = acceptor(config)?;
        let wanted = config.listen.as_deref().unwrap_or(DEFAULT_ADDRESS);
        let failed = |error| Error::setting(format!("cannot listen on {wanted}"), error);
        let socket = TcpListener::bind(wanted).await.map_err(failed)?;
        Ok(Self { address: socket.local_addr().map_err(failed)?, socket, tls })
    }

    pub async fn serve(self, router: axum::Router, until: impl Future) {
        let (mut until, graceful, mut connections) = (std::pin::pin!(until), GracefulShutdown::new(), JoinSet::new());
        loop {
            tokio::select! {
                accepted = self.socket.accept() => match accepted {
                    Ok((stream, _)) => _ = connections.spawn(greet(stream, self.tls.clone(), router.clone(), graceful.watcher())),
                    // Most likely out of files, which closing connections will free.
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        sleep(AFTER_FAILED_ACCEPT).await;
                    }
                },
                Some(_) = connections.join_next() => {}
                _ = &mut until => break,
            }
        }
        drop(self.socket);
        _ = timeout(CLOSING_PATIENCE, graceful.shutdown()).await;
    }
}

async fn greet(stream: TcpStream, tls: Option<TlsAcceptor>, router: axum::Router, watcher: Watcher) {
    _ = stream.set_nodelay(true);
    match tls {
        Some(tls) => {
            if let Ok(Ok(stream)) = timeout(GREETING_PATIENCE, tls.accept(stream)).await {
                converse(stream, router, watcher).await;
            }
        }
        None if timeout(GREETING_PATIENCE, stream.readable()).await.is_ok() => converse(stream, router, watcher).await,
        None => {}
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: axum::Router,
    watcher: Watcher,
) {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new());
    builder.http2().timer(TokioTimer::new()).keep_alive_interval(PING_EVERY).max_concurrent_streams(4_096);
    // A connection's failure is its client's to report.
    _ = watcher
        .watch(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).into_owned())
        .await;
}

fn acceptor(config: &Config) -> Result<Option<TlsAcceptor>, Error> {
    let (chain, key) = match (&config.tls_cert, &config.tls_key) {
        (None, None) => return Ok(None),
        (Some(chain), Some(key)) => (chain, key),
        _ => return Err(Error::setting("--tls-cert and --tls-key", "give both or neither")),
    };
    let certificates = CertificateDer::pem_file_iter(chain)
        .and_then(Iterator::collect)
        .map_err(|error| Error::setting(chain.display(), error))?;
    let private = PrivateKeyDer::from_pem_file(key).map_err(|error| Error::setting(key.display(), error))?;
    // It takes the provider that the program has installed.
    #[allow(deprecated)]
    let tls = rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(certificates, private);
    let mut tls = tls.map_err(|error| Error::setting(chain.display(), error))?;
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Some(Arc::new(tls).into()))
}
