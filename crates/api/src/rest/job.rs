//! The routes whose bodies are jobs as in a file. A job's version travels as its ETag.

use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::Response;
use percent_encoding::{CONTROLS, utf8_percent_encode};
use serde_json::json;
use tickring_proto::{ApplyJobRequest, ApplyRequest, GetJobRequest, JobSpec};

use super::openapi::{COMPONENTS, as_input};
use super::{Routes, json, request};
use crate::limits::{APPLY_BYTES_MAX, Entries, REQUEST_BYTES_MAX};
use crate::offload::{Size, compute};
use crate::{Permission, Refusal, Result, Service, descriptors};

const JOB_PATH: &str = "/v1/namespaces/{namespace}/jobs/{name}";
const APPLY_PATH: &str = "/v1/apply";

pub(super) fn add(routes: &mut Routes) {
    routes.route(&Method::POST, APPLY_PATH, apply);
    routes.document.add::<ApplyRequest>(&Method::POST, APPLY_PATH);

    let mut job = routes.document.content::<JobSpec>();
    let body = json!({"required": true, "content": as_input(&job["content"], COMPONENTS)});
    job["description"] = "The job, as in a file.".into();
    job["headers"] = json!({"ETag": {"description": "The job's version, in quotes.", "schema": {"type": "string"}}});

    routes.route(&Method::GET, JOB_PATH, get);
    let operation = routes.document.add_with::<GetJobRequest>(&Method::GET, JOB_PATH, |_| false);
    operation["summary"] = "One job, as in a file.".into();
    operation["responses"]["200"] = job.clone();

    routes.route(&Method::PUT, JOB_PATH, put);
    let operation = routes.document.add_with::<ApplyJobRequest>(&Method::PUT, JOB_PATH, |name| name != "job");
    operation["description"] = "`If-Match: \"N\"` means `expected_version=N`, and `If-None-Match: *` means 0. \
        Each warning comes back in a `Tickring-Warning` header."
        .into();
    operation["requestBody"] = body;
    operation["responses"]["200"] = job.clone();
    operation["responses"]["201"] = job;
}

async fn apply(State(service): State<Service>, request: Request) -> Result<Response> {
    let caller = service.authorize(request.headers(), Permission::Operate)?;
    let (mut head, body) = request.into_parts();
    let body = request::body(&head, body, APPLY_BYTES_MAX).await?;
    let counted = body.clone();
    // A body that cannot be counted gets a better message from being read.
    let count = move || request::parse::<Entries>(&counted).map_or(Ok(()), |entries| entries.check());
    compute(Size::Bytes(body.len()), count).await??;
    let fields = descriptors::method::<ApplyRequest>().input();
    let mut message = request::message(&fields, body).await?;
    request::add_parameters(&mut message, &fields, &mut head, |_| false).await?;
    json(service.apply(&caller, message).await?).await
}

async fn get(State(service): State<Service>, request: Request) -> Result<Response> {
    let caller = service.authorize(request.headers(), Permission::Read)?;
    let mut message = GetJobRequest::default();
    let fields = descriptors::method::<GetJobRequest>().input();
    request::add_parameters(&mut message, &fields, &mut request.into_parts().0, |_| false).await?;
    let found = service.get_job(&caller, message).await?;
    versioned(found.job, found.status.map_or(0, |status| status.version)).await
}

async fn put(State(service): State<Service>, request: Request) -> Result<Response> {
    let caller = service.authorize(request.headers(), Permission::Operate)?;
    let (mut head, body) = request.into_parts();
    let (namespace, name): (String, String) = request::path(&mut head).await?;
    let mut job: JobSpec = request::parse(&request::body(&head, body, REQUEST_BYTES_MAX).await?)?;
    for (field, in_body, in_path) in [("namespace", &mut job.namespace, namespace), ("name", &mut job.name, name)] {
        if !in_body.is_empty() && *in_body != in_path {
            return Err(
                Refusal::Invalid.because(format!("{field} is {in_body:?} in the body, but {in_path:?} in the path"))
            );
        }
        *in_body = in_path;
    }
    let mut message = ApplyJobRequest { job: Some(job), ..Default::default() };
    let fields = descriptors::method::<ApplyJobRequest>().input();
    request::add_parameters(&mut message, &fields, &mut head, |name| name != "job").await?;

    let is_written = !message.dry_run;
    let applied = service.apply_job(&caller, message).await?;
    let mut response = versioned(applied.job, applied.version).await?;
    if is_written && applied.action == "created" {
        *response.status_mut() = StatusCode::CREATED;
    }
    for warning in applied.warnings {
        if let Ok(warning) = HeaderValue::try_from(utf8_percent_encode(&warning, CONTROLS).to_string()) {
            response.headers_mut().append("tickring-warning", warning);
        }
    }
    Ok(response)
}

async fn versioned(job: Option<JobSpec>, version: u64) -> Result<Response> {
    let mut response = json(job.unwrap_or_default()).await?;
    response.headers_mut().extend(HeaderValue::try_from(format!("\"{version}\"")).map(|tag| (header::ETAG, tag)));
    Ok(response)
}
