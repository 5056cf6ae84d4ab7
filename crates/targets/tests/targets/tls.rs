//! TLS, and HTTP/2 over it.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use serde_json::{Value, json};
use tickring_model::Verdict;
use tickring_testkit::{Certificates, wait_until};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::node::{Node, job};

const STREAMS_MAX: u32 = 10;

/// Echoes the version, whether the client showed a certificate, and the body. `/hang` never answers.
struct TlsServer {
    url: String,
    requests: Arc<AtomicUsize>,
    /// Makes its first connection say goodbye.
    goodbye: CancellationToken,
}

impl TlsServer {
    #[allow(deprecated, reason = "the ring provider is the only one in this build")]
    fn start(node: &Node, protocol: &str) -> Self {
        let certificates = Certificates::generate();
        set_secrets(node, &certificates);
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(&certificates.ca).unwrap()).unwrap();
        let clients = WebPkiClientVerifier::builder(roots.into()).allow_unauthenticated().build().unwrap();
        let chain = vec![CertificateDer::from_pem_file(&certificates.cert).unwrap()];
        let key = PrivateKeyDer::from_pem_file(&certificates.key).unwrap();
        let mut config =
            rustls::ServerConfig::builder().with_client_cert_verifier(clients).with_single_cert(chain, key).unwrap();
        config.alpn_protocols = vec![protocol.into()];
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));

        let listener = node.runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://localhost:{}", listener.local_addr().unwrap().port());
        let server = Self { url, requests: Arc::default(), goodbye: CancellationToken::new() };
        let (requests, mut goodbye) = (server.requests.clone(), server.goodbye.clone());
        node.runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let Ok(stream) = acceptor.accept(stream).await else { continue };
                let (is_known, requests) = (stream.get_ref().1.peer_certificates().is_some(), requests.clone());
                let service = hyper::service::service_fn(move |request| echo(request, is_known, requests.clone()));
                let goodbye = std::mem::take(&mut goodbye);
                tokio::spawn(async move {
                    let mut builder = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
                    builder.http2().max_concurrent_streams(STREAMS_MAX);
                    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
                    if goodbye.run_until_cancelled(&mut connection).await.is_none() {
                        connection.as_mut().graceful_shutdown();
                        let _ = connection.await;
                    }
                });
            }
        });
        server
    }

    fn job(&self, path: &str, tls: Value) -> Value {
        json!({"http": {"url": format!("{}{path}", self.url), "body": "hello", "tls": tls}})
    }
}

async fn echo(
    request: http::Request<Incoming>,
    is_known: bool,
    requests: Arc<AtomicUsize>,
) -> Result<http::Response<Full<Bytes>>, Infallible> {
    requests.fetch_add(1, Ordering::SeqCst);
    if request.uri().path() == "/hang" {
        std::future::pending::<()>().await;
    }
    let (version, body) = (request.version(), request.collect().await.unwrap().to_bytes());
    Ok(http::Response::new(format!("{version:?} {is_known} {}", String::from_utf8_lossy(&body)).into()))
}

pub fn set_secrets(node: &Node, certificates: &Certificates) {
    for (name, file) in [("CA", &certificates.ca), ("CERT", &certificates.cert), ("KEY", &certificates.key)] {
        node.set_secret(name, &std::fs::read_to_string(file).unwrap());
    }
}

pub fn trusting() -> Value {
    json!({"ca": "${secret.CA}"})
}

pub fn mutual() -> Value {
    json!({"ca": "${secret.CA}", "certificate": "${secret.CERT}", "key": "${secret.KEY}"})
}

#[test]
fn the_server_chooses_the_version_and_each_job_keeps_its_own_identity() {
    for (protocol, version) in [("h2", "HTTP/2.0"), ("http/1.1", "HTTP/1.1")] {
        let node = Node::new();
        let server = TlsServer::start(&node, protocol);
        node.check(server.job("/", mutual()), Verdict::Succeeded, &format!("{version} true hello"));
        node.check(server.job("/", trusting()), Verdict::Succeeded, &format!("{version} false hello"));
        node.check(json!({"http": {"url": server.url}}), Verdict::NotTaken, "invalid peer certificate");
        node.check(server.job("/", json!({"ca": "${secret.KEY}"})), Verdict::Fatal, "tls.ca cannot be used");
    }
}

#[test]
fn calls_past_the_servers_limit_on_streams_get_another_connection() {
    let node = Node::new();
    let server = TlsServer::start(&node, "h2");
    let hanging = node.send(&job(server.job("/hang", trusting())), 35);
    wait_until("every call to arrive", || server.requests.load(Ordering::SeqCst) == 35);
    assert_eq!(node.targets.connections(), 4);
    node.check(server.job("/", trusting()), Verdict::Succeeded, "hello");
    hanging.into_iter().for_each(|id| node.targets.cancel(id));
    node.expect(35, Verdict::Cancelled);
    node.check(server.job("/", trusting()), Verdict::Succeeded, "hello");
}

#[test]
fn a_goodbye_in_the_middle_of_a_burst_loses_and_repeats_nothing() {
    let node = Node::new();
    let server = TlsServer::start(&node, "h2");
    node.send(&job(server.job("/", trusting())), 1500);
    wait_until("the burst to begin", || server.requests.load(Ordering::SeqCst) > 0);
    server.goodbye.cancel();
    node.expect(1500, Verdict::Succeeded);
    assert_eq!(server.requests.load(Ordering::SeqCst), 1500);
}
