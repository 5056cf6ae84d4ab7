//! The REST face: the same messages as JSON, with some of their fields in the path or the query.

mod job;
mod openapi;
mod request;

use axum::extract::{Path, Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, any, get, on, post};
use axum::{Json, Router};
use bytes::Bytes;
use prost_reflect::MessageDescriptor;
use tickring_proto::{CallbackRequest, Done};

use self::openapi::Document;
use crate::limits::REQUEST_BYTES_MAX;
use crate::offload::{Size, compute};
use crate::operations::{Carried, Face, Operation, add_operations};
use crate::{Error, Permission, Refusal, Result, Service, descriptors};

const CALLBACK_PATH: &str = "/v1/callbacks/{token}";

pub(crate) fn router() -> Router<Service> {
    let mut routes = Routes { router: Router::new(), document: Document::default() };
    add_operations(&mut routes);
    job::add(&mut routes);
    routes.document.add_callback(CALLBACK_PATH);
    let document = Bytes::from(routes.document.finish().to_string());
    let openapi = async |State(service): State<Service>, request: Request| {
        service.authorize(request.headers(), Permission::Identify).map(|_| json_text(document))
    };
    routes
        .router
        .route(CALLBACK_PATH, post(callback))
        .route("/v1/{*unknown}", any(async || Refusal::NotFound.because("no such path; /openapi.json lists them")))
        .route("/openapi.json", get(openapi))
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
}

struct Routes {
    router: Router<Service>,
    document: Document,
}

impl Routes {
    fn route<H: axum::handler::Handler<T, Service>, T: 'static>(&mut self, method: &Method, path: &str, handler: H) {
        let filter = MethodFilter::try_from(method.clone()).expect("the table has only standard methods");
        self.router = std::mem::take(&mut self.router).route(path, on(filter, handler));
    }
}

impl Face for Routes {
    fn add<O: Operation>(&mut self) {
        for (method, path) in O::ROUTES {
            let fields = descriptors::method::<O>().input();
            self.route(method, path, async move |State(service), request| operate::<O>(service, fields, request).await);
            self.document.add::<O>(method, path);
        }
    }
}

async fn operate<O: Operation>(service: Service, fields: MessageDescriptor, request: Request) -> Result<Response> {
    let caller = service.authorize(request.headers(), O::NEEDS)?;
    let (mut head, body) = request.into_parts();
    let mut message = match has_body(&head.method) {
        true => request::message(&fields, request::body(&head, body, REQUEST_BYTES_MAX).await?).await?,
        false => O::default(),
    };
    let takes_query = !has_body(&head.method);
    request::add_parameters(&mut message, &fields, &mut head, |_| takes_query).await?;
    json(message.call(&service, &caller).await?).await
}

fn has_body(method: &Method) -> bool {
    [Method::POST, Method::PUT].contains(method)
}

async fn json(answer: impl Carried) -> Result<Response> {
    let text = compute(Size::Bytes(answer.encoded_len()), move || serde_json::to_vec(&answer)).await?;
    Ok(json_text(text.map_err(|error| Refusal::Internal.because(error))?.into()))
}

fn json_text(text: Bytes) -> Response {
    ([(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")], text).into_response()
}

/// The token in the path stands in for a bearer token.
async fn callback(State(service): State<Service>, Path(token): Path<String>, request: Request) -> Result<Json<Done>> {
    let attempt = service.callback_attempt(&token)?;
    let (head, body) = request.into_parts();
    let body = request::body(&head, body, REQUEST_BYTES_MAX).await?;
    service.call_back(attempt, request::parse::<CallbackRequest>(&body)?).await.map(Json)
}

async fn metrics(State(service): State<Service>, request: Request) -> Result<impl IntoResponse> {
    const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    service.authorize(request.headers(), Permission::Read)?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], service.node().metrics()))
}

async fn readiness(State(service): State<Service>) -> (StatusCode, String) {
    let status = service.node().status();
    let (code, word) =
        if status.ready { (StatusCode::OK, "ready") } else { (StatusCode::SERVICE_UNAVAILABLE, "not ready") };
    (code, if status.reason.is_empty() { format!("{word}\n") } else { format!("{word}: {}\n", status.reason) })
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let refusal = self.refusal;
        let mut response = (refusal.http_status(), Json(tickring_proto::Error::from(self))).into_response();
        if refusal == Refusal::Unauthenticated {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
