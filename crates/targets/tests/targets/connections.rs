//! Servers that close, stall or babble.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tickring_model::{REPLY_BYTES_MAX, Verdict};
use tickring_targets::Settings;
use tickring_testkit::{PATIENCE, Proxy, Sink, wait_until};

use crate::node::{Node, job};

const OK: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok";

/// Serves each connection on a thread, and counts them.
pub struct RawServer {
    pub port: u16,
    pub accepted: Arc<AtomicUsize>,
}

impl RawServer {
    pub fn start(serve: impl Fn(TcpStream) + Send + Sync + 'static) -> Self {
        let (listener, serve) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(serve));
        let server = Self { port: listener.local_addr().unwrap().port(), accepted: Arc::default() };
        let accepted = server.accepted.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                accepted.fetch_add(1, Ordering::SeqCst);
                let serve = serve.clone();
                std::thread::spawn(move || serve(stream));
            }
        });
        server
    }

    fn job(&self) -> Value {
        json!({"http": {"url": format!("http://127.0.0.1:{}/", self.port)}})
    }
}

/// Returns false if the connection closes first.
fn read_head(stream: &mut TcpStream) -> bool {
    let (mut head, mut byte) = (Vec::new(), [0]);
    while !head.ends_with(b"\r\n\r\n") {
        if stream.read_exact(&mut byte).is_err() {
            return false;
        }
        head.extend(byte);
    }
    true
}

fn answering_once(reply: &'static [u8]) -> RawServer {
    RawServer::start(move |mut stream| {
        read_head(&mut stream);
        stream.write_all(reply).unwrap();
    })
}

fn keeping_connections() -> Node {
    Node::with(Settings { idle_timeout: PATIENCE * 2, calls_per_host_max: 1, ..Settings::default() })
}

#[test]
fn a_connection_is_kept_and_then_retired() {
    let server = RawServer::start(|mut stream| while read_head(&mut stream) && stream.write_all(OK).is_ok() {});
    let node = keeping_connections();
    (0..20).for_each(|_| drop(node.check(server.job(), Verdict::Succeeded, "ok")));
    assert_eq!((server.accepted.load(Ordering::SeqCst), node.targets.connections()), (1, 1));

    let node = Node::new();
    node.check(server.job(), Verdict::Succeeded, "ok");
    wait_until("the idle connection to close", || node.targets.connections() == 0);
}

#[test]
fn the_servers_own_idle_timeout_is_heeded() {
    let reply = b"HTTP/1.1 204 No Content\r\nKeep-Alive: timeout=1, max=100\r\n\r\n";
    let server = RawServer::start(|mut stream| while read_head(&mut stream) && stream.write_all(reply).is_ok() {});
    let node = keeping_connections();
    node.check(server.job(), Verdict::Succeeded, "");
    wait_until("the idle connection to close", || node.targets.connections() == 0);
}

#[test]
fn a_connection_that_the_server_closed_is_replaced_silently() {
    let (node, unannounced) = (keeping_connections(), answering_once(OK));
    for _ in 0..3 {
        node.check(unannounced.job(), Verdict::Succeeded, "ok");
        wait_until("the close to be seen", || node.targets.connections() == 0);
    }
    let node = Node::new();
    for reply in
        [&b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"[..], b"HTTP/1.0 200 OK\r\n\r\nok"]
    {
        node.send(&job(answering_once(reply).job()), 100);
        node.expect(100, Verdict::Succeeded);
    }
}

#[test]
fn a_connection_that_breaks_after_the_write_is_in_doubt_and_not_sent_again() {
    let server = RawServer::start(|mut stream| {
        read_head(&mut stream);
        stream.write_all(OK).unwrap();
        read_head(&mut stream);
    });
    let node = keeping_connections();
    node.check(server.job(), Verdict::Succeeded, "ok");
    node.check(server.job(), Verdict::InDoubt, "the call was sent, but no answer came");
    assert_eq!(server.accepted.load(Ordering::SeqCst), 1);
}

#[test]
fn a_bad_reply_affects_that_attempt_only() {
    let node = Node::new();
    node.check(answering_once(b"SSH-2.0-x\r\n").job(), Verdict::Failed, "the reply is not HTTP/1.1");
    node.check(answering_once(b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n\xffcut").job(), Verdict::Succeeded, "cut");
    let endless = RawServer::start(|mut stream| {
        read_head(&mut stream);
        stream.write_all(b"HTTP/1.1 500 Oops\r\n\r\n").unwrap();
        while stream.write_all("账".repeat(999).as_bytes()).is_ok() {}
    });
    assert_eq!(&*node.check(endless.job(), Verdict::Failed, "").reply, "账".repeat(REPLY_BYTES_MAX / 3));
    let dripping = RawServer::start(|mut stream| {
        read_head(&mut stream);
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        while stream.write_all(b".").is_ok() {
            std::thread::sleep(Duration::from_millis(10));
        }
    });
    node.check(json!({"http": dripping.job()["http"], "timeout": "200"}), Verdict::TimedOut, "no answer in 200ms");
}

#[test]
fn a_host_that_is_down_costs_no_connection_for_each_attempt() {
    // It fails each TLS handshake, which lets the connections be counted.
    let (node, server) = (Node::new(), RawServer::start(drop));
    node.send(&job(json!({"http": {"url": format!("https://127.0.0.1:{}/", server.port)}})), 5000);
    node.expect(5000, Verdict::NotTaken);
    assert!(server.accepted.load(Ordering::SeqCst) < 50);
}

#[test]
fn a_host_that_comes_back_is_called_again() {
    let (node, sink) = (Node::new(), Sink::start());
    let proxy = Proxy::to(sink.port);
    let spec = json!({"http": {"url": format!("http://127.0.0.1:{}/", proxy.port)}});
    proxy.cut();
    node.check(spec.clone(), Verdict::NotTaken, "refused");
    proxy.heal();
    wait_until("a call to succeed", || node.run(spec.clone()).verdict == Verdict::Succeeded);
    assert_eq!(sink.fires().len(), 1);
}
