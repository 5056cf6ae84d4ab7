//! The gRPC face. Messages arrive as bytes, so that a large one is decoded off the async threads.

mod codec;
mod health;
mod work;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use prost::Message;
use tickring_proto::{ApplyRequest, ApplyStreamRequest, WorkRequest};
use tonic::metadata::MetadataValue;
use tonic::server::{Grpc, NamedService};
use tonic::{Code, Status, Streaming};
use tower::service_fn;

use self::codec::Undecoded;
use crate::limits::{APPLY_BYTES_MAX, Entries, REQUEST_BYTES_MAX, request_too_large};
use crate::offload::{Size, compute};
use crate::operations::{Carried, Face, Operation, add_operations};
use crate::{Error, Permission, Refusal, Result, Service, descriptors};

pub(crate) fn router(service: &Service) -> Router<Service> {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(tickring_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let standard = Router::new()
        .merge(mount(reflection().build_v1().expect("protox wrote these descriptors")))
        .merge(mount(reflection().build_v1alpha().expect("protox wrote these descriptors")))
        .merge(mount(health::server(service.clone())))
        .route_layer(middleware::from_fn_with_state(service.clone(), require_token));

    let streams = standard.route(&path::<ApplyStreamRequest>(), post(apply_stream));
    let mut methods = Methods(streams.route(&path::<WorkRequest>(), post(work::work)));
    add_operations(&mut methods);
    methods.0
}

/// Routes a generated gRPC server. Unlike tonic's own router, this one has no fallback, so it can be merged.
pub fn mount<S, T>(server: S) -> Router<T>
where
    S: tower::Service<Request, Error = std::convert::Infallible> + NamedService + Clone + Send + Sync + 'static,
    S::Response: IntoResponse,
    S::Future: Send,
    T: Clone + Send + Sync + 'static,
{
    Router::new().route_service(&format!("/{}/{{method}}", S::NAME), server)
}

async fn require_token(State(service): State<Service>, request: Request, next: Next) -> Response {
    match service.authorize(request.headers(), Permission::Identify) {
        Ok(_) => next.run(request).await,
        Err(error) => Status::from(error).into_http(),
    }
}

fn path<M: Carried>() -> String {
    let method = descriptors::method::<M>();
    format!("/{}/{}", method.parent_service().full_name(), method.name())
}

struct Methods(Router<Service>);

impl Face for Methods {
    fn add<O: Operation>(&mut self) {
        self.0 = std::mem::take(&mut self.0).route(&path::<O>(), post(unary::<O>));
    }
}

async fn unary<O: Operation>(State(service): State<Service>, request: Request) -> Response {
    let caller = match service.authorize(request.headers(), O::NEEDS) {
        Ok(caller) => caller,
        Err(error) => return Status::from(error).into_http(),
    };
    let is_apply = O::name() == <ApplyRequest as utoipa::ToSchema>::name();
    let limit = if is_apply { APPLY_BYTES_MAX } else { REQUEST_BYTES_MAX };
    let (service, caller) = (&service, &caller);
    let method = service_fn(|request: tonic::Request<Streaming<Bytes>>| async move {
        let bytes = request.into_inner().message().await.map_err(|status| unread(status, limit))?;
        let bytes = bytes.ok_or_else(|| Refusal::Invalid.because("the call carries no request"))?;
        let request: O =
            decode(bytes, move |bytes| if is_apply { parse::<Entries>(bytes)?.check() } else { Ok(()) }).await?;
        answer(request.call(service, caller).await?)
    });
    Grpc::new(Undecoded).max_decoding_message_size(limit).client_streaming(method, request).await.into_response()
}

async fn apply_stream(State(service): State<Service>, request: Request) -> Response {
    #[derive(Message)]
    struct Part {
        #[prost(message, optional, tag = 1)]
        entries: Option<Entries>,
    }

    let caller = match service.authorize(request.headers(), Permission::Operate) {
        Ok(caller) => caller,
        Err(error) => return Status::from(error).into_http(),
    };
    let (service, caller) = (&service, &caller);
    let method = service_fn(|request: tonic::Request<Streaming<Bytes>>| async move {
        let parts = request.into_inner().map_err(|status| unread(status, APPLY_BYTES_MAX));
        let parts =
            parts.and_then(|bytes| decode(bytes, |bytes| parse::<Part>(bytes)?.entries.unwrap_or_default().check()));
        answer(service.apply_stream(caller, parts.boxed()).await?)
    });
    let mut grpc = Grpc::new(Undecoded).max_decoding_message_size(APPLY_BYTES_MAX);
    grpc.client_streaming(method, request).await.into_response()
}

async fn decode<M: Carried>(bytes: Bytes, check: impl FnOnce(&[u8]) -> Result<()> + Send + 'static) -> Result<M> {
    compute(Size::Bytes(bytes.len()), move || check(&bytes).and_then(|()| parse(&bytes))).await?
}

fn parse<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    M::decode(bytes).map_err(|error| Refusal::Invalid.because(error))
}

fn answer(message: impl Message) -> Result<tonic::Response<Bytes>, Status> {
    Ok(tonic::Response::new(message.encode_to_vec().into()))
}

fn unread(status: Status, limit: usize) -> Error {
    match status.code() {
        Code::OutOfRange => request_too_large(limit),
        _ => Refusal::Invalid.because(status.message()),
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        /// With the message, this stays under the 8 KiB of metadata that clients accept by default.
        const DETAIL_BYTES_MAX: usize = 3_000;
        let mut status = Status::new(error.refusal.grpc_code(), error.message);
        let mut detail = tickring_proto::Error { code: error.refusal.name().into(), ..Default::default() };
        detail.problems = error.problems;
        while detail.encoded_len() > DETAIL_BYTES_MAX {
            detail.problems.pop();
        }
        status.metadata_mut().insert_bin("tickring-error-bin", MetadataValue::from_bytes(&detail.encode_to_vec()));
        status
    }
}
