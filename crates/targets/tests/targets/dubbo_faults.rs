//! What a healthy provider does not do on request.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use tickring_model::Verdict;
use tickring_testkit::free_port;

use crate::connections::RawServer;
use crate::dubbo::call;
use crate::node::Node;

/// Its flags and id, or `None` once the connection has closed.
fn read_frame(stream: &mut TcpStream) -> Option<(u8, [u8; 8])> {
    let mut header = [0; 16];
    stream.read_exact(&mut header).ok()?;
    stream.read_exact(&mut vec![0; u32::from_be_bytes(header[12..].try_into().unwrap()) as usize]).ok()?;
    Some((header[2], header[4..12].try_into().unwrap()))
}

fn frame(flags: u8, status: u8, id: [u8; 8], body: &[u8]) -> Vec<u8> {
    [&[0xda, 0xbb, flags, status][..], &id, &(body.len() as u32).to_be_bytes(), body].concat()
}

fn provider(serve: impl Fn(&mut TcpStream, [u8; 8]) + Send + Sync + 'static) -> Value {
    let server = RawServer::start(move |mut stream| {
        while let Some((_, id)) = read_frame(&mut stream) {
            serve(&mut stream, id);
        }
    });
    call(&format!("dubbo://127.0.0.1:{}", server.port), "who", &[], json!([]))
}

fn answering(status: u8, body: Vec<u8>) -> Value {
    provider(move |stream, id| stream.write_all(&frame(2, status, id, &body)).unwrap())
}

#[test]
fn a_bad_reply_fails_that_attempt_only() {
    let node = Node::new();
    node.check(answering(20, b"\x91\x05ab".into()), Verdict::Failed, "the reply cannot be read: it is cut short");
    node.check(answering(20, [&[0x91][..], &[0x79; 9999]].concat()), Verdict::Failed, "nested more than 64 deep");
    node.check(answering(100, b"\x09exhausted".into()), Verdict::NotTaken, "exhausted");
    let dying = provider(|stream, id| {
        stream.write_all(&frame(2, 20, id, b"\x91\x02ab")[..18]).unwrap();
        stream.shutdown(std::net::Shutdown::Both).unwrap();
    });
    node.check(dying, Verdict::InDoubt, "no answer came");
    let other = provider(|stream, _| stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap());
    node.check(other, Verdict::InDoubt, "does not speak Dubbo's classic protocol");
}

#[test]
fn a_providers_heartbeat_is_answered() {
    let spec = provider(|stream, id| {
        stream.write_all(&frame(0xe2, 0, [7; 8], b"N")).unwrap();
        let answered = read_frame(stream) == Some((0x22, [7; 8]));
        stream.write_all(&frame(2, 20, id, if answered { b"\x91T" } else { b"\x91F" })).unwrap();
    });
    Node::new().check(spec, Verdict::Succeeded, "true");
}

#[test]
fn a_provider_that_says_it_is_stopping_gets_no_more_calls_on_that_connection() {
    let spec = provider(|stream, id| {
        stream.write_all(&[frame(0xa2, 0, [7; 8], b"\x01R"), frame(2, 20, id, b"\x92")].concat()).unwrap();
        read_frame(stream);
        stream.shutdown(std::net::Shutdown::Both).ok();
    });
    let node = Node::new();
    (0..3).for_each(|_| drop(node.check(spec.clone(), Verdict::Succeeded, "null")));
}

#[test]
fn a_registry_that_was_never_reached_takes_nothing() {
    let spec = call(&format!("zookeeper://127.0.0.1:{}", free_port()), "who", &[], json!([]));
    Node::new().check(spec, Verdict::NotTaken, "cannot reach ZooKeeper at 127.0.0.1:");
}
