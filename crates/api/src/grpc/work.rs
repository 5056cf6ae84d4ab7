//! A worker's stream.

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{StreamExt, stream};
use prost::Message;
use tokio::sync::mpsc;
use tonic::server::Grpc;
use tonic::{Code, Status, Streaming};
use tower::service_fn;

use super::codec::Undecoded;
use super::parse;
use crate::limits::{REQUEST_BYTES_MAX, request_too_large};
use crate::{Permission, Refusal, Service, bearer_digest};

/// Messages that wait for a worker to read them. Past this its stream is closed.
const UNSENT_MAX: usize = 16_384;

pub(super) async fn work(State(service): State<Service>, request: Request) -> Response {
    let digest = service.authorize(request.headers(), Permission::Work).and_then(|_| bearer_digest(request.headers()));
    let digest = match digest {
        Ok(digest) => digest,
        Err(error) => return Status::from(error).into_http(),
    };
    let method = service_fn(|request: tonic::Request<Streaming<Bytes>>| {
        let heard = request.into_inner().map(|bytes| match bytes {
            Ok(bytes) => parse(&bytes),
            // Sending it again cannot help, which only this status tells a worker.
            Err(status) if status.code() == Code::OutOfRange => {
                Err(Refusal::Invalid.because(request_too_large(REQUEST_BYTES_MAX)))
            }
            Err(status) => Err(Refusal::Unavailable.because(status.message())),
        });
        let (service, (said, mut unsent)) = (service.clone(), mpsc::channel(UNSENT_MAX));
        // A task of its own, since the response is not polled while the worker is slow to read.
        let serving = tokio::spawn(async move { service.work(digest, heard, said).await });
        let ending = stream::once(serving).filter_map(async |ended| Some(Err(Status::from(ended.ok()?.err()?))));
        let messages = stream::poll_fn(move |cx| unsent.poll_recv(cx));
        let messages = messages.map(|message| Ok(Bytes::from(message.encode_to_vec())));
        std::future::ready(Ok::<_, Status>(tonic::Response::new(messages.chain(ending).boxed())))
    });
    Grpc::new(Undecoded).max_decoding_message_size(REQUEST_BYTES_MAX).streaming(method, request).await.into_response()
}
