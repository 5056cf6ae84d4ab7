use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;

use crate::PATIENCE;
use crate::background::Background;

/// Sends one request to a loopback port. `None` if nothing answers.
pub fn http(port: u16, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Option<Response<String>> {
    let start = Request::builder().method(method).uri(path).header("host", format!("127.0.0.1:{port}"));
    let request = headers.iter().fold(start, |request, (name, value)| request.header(*name, *value));
    let request = request.body(Full::<Bytes>::from(body.to_owned())).expect("a valid request");
    let (background, (sender, answer)) = (Background::new(), std::sync::mpsc::channel());
    background.handle().spawn(async move {
        let stream = tokio::net::TcpStream::connect(("127.0.0.1", port)).await.ok()?;
        let (mut client, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.ok()?;
        tokio::spawn(connection);
        let (head, body) = client.send_request(request).await.ok()?.into_parts();
        let text = String::from_utf8_lossy(&body.collect().await.ok()?.to_bytes()).into_owned();
        sender.send(Response::from_parts(head, text)).ok()
    });
    answer.recv_timeout(PATIENCE).ok()
}
