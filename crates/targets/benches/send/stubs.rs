//! Servers that answer every call with nothing, as the HTTP sink does, to show what the sender can reach.

use std::error::Error;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use http::{HeaderMap, HeaderName, HeaderValue, Response};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

type Ended = Result<(), Box<dyn Error + Send + Sync>>;

#[tokio::main(flavor = "current_thread")]
pub async fn serve(protocol: &str, port: u16) {
    let listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
    while let Ok((stream, _)) = listener.accept().await {
        stream.set_nodelay(true).unwrap();
        if protocol == "grpc" {
            tokio::spawn(grpc(stream))
        } else {
            tokio::spawn(dubbo(stream))
        };
    }
}

async fn grpc(stream: TcpStream) -> Ended {
    let mut connection = h2::server::Builder::new().initial_connection_window_size(4 << 20).handshake(stream).await?;
    while let Some((request, mut respond)) = connection.accept().await.transpose()? {
        tokio::spawn(async move {
            let mut body = request.into_body();
            while let Some(chunk) = body.data().await {
                body.flow_control().release_capacity(chunk?.len())?;
            }
            let mut reply = respond.send_response(Response::new(()), false)?;
            reply.send_data(Bytes::from_static(&[0; 5]), false)?;
            let ok = (HeaderName::from_static("grpc-status"), HeaderValue::from_static("0"));
            reply.send_trailers(HeaderMap::from_iter([ok]))
        });
    }
    Ok(())
}

async fn dubbo(mut stream: TcpStream) -> Ended {
    let (mut input, mut output) = (BytesMut::with_capacity(1 << 16), Vec::new());
    while stream.read_buf(&mut input).await? > 0 {
        while let Some(end) = input.get(12..16).map(|mut length| 16 + length.get_u32() as usize)
            && input.len() >= end
        {
            output.put_slice(&[0xda, 0xbb, 2, 20]);
            output.put_slice(&input[4..12]);
            output.put_slice(&[0, 0, 0, 1, 0x92]);
            input.advance(end);
        }
        stream.write_all(&output).await?;
        output.clear();
        input.reserve(1 << 16);
    }
    Ok(())
}
