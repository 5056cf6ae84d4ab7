//! Reads a request message from a body, a path and a query.

use std::collections::BTreeMap;

use axum::RequestPartsExt;
use axum::body::Body;
use axum::extract::Path;
use axum::http::header;
use axum::http::request::Parts;
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use prost::Message;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, Value};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::limits::request_too_large;
use crate::offload::{Size, compute};
use crate::operations::Carried;
use crate::{Refusal, Result};

/// No body reads as `{}`.
pub(super) async fn body(head: &Parts, body: Body, limit: usize) -> Result<Bytes> {
    let declared =
        head.headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    if declared.is_some_and(|length| length > limit) {
        return Err(request_too_large(limit));
    }
    let bytes = match Limited::new(body, limit).collect().await {
        Ok(collected) => collected.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err(request_too_large(limit)),
        Err(error) => return Err(Refusal::Invalid.because(format!("cannot read the body: {error}"))),
    };
    Ok(match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes) {
        [] => Bytes::from_static(b"{}"),
        json => bytes.slice_ref(json),
    })
}

pub(super) fn parse<'a, M: serde::Deserialize<'a>>(json: &'a [u8]) -> Result<M> {
    serde_json::from_slice(json).map_err(|error| Refusal::Invalid.because(format!("in the body: {error}")))
}

pub(super) async fn message<M: Carried>(fields: &MessageDescriptor, json: Bytes) -> Result<M> {
    let fields = fields.clone();
    compute(Size::Bytes(json.len()), move || check_types(&fields, &json).and_then(|()| parse(&json))).await?
}

/// Definitions are read as loosely as files are, but a request's own fields must have their documented types: a
/// `null` or a number where a name belongs is a bug in the client. The error never quotes a value, which may be secret.
pub(super) fn check_types(fields: &MessageDescriptor, json: &[u8]) -> Result<()> {
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(Refusal::Invalid.because("the body must be a JSON object"));
    }
    for (name, value) in parse::<BTreeMap<String, &RawValue>>(json)? {
        let Some(field) = fields.get_field_by_name(&name) else { continue };
        let is_text = |value: &RawValue| value.get().starts_with('"');
        let (fits, wanted) = match field.kind() {
            Kind::Message(entry) if field.is_map() && entry.map_entry_value_field().kind() == Kind::String => {
                let map = serde_json::from_str::<BTreeMap<String, &RawValue>>(value.get());
                (map.is_ok_and(|map| map.into_values().all(is_text)), "an object of strings")
            }
            Kind::String if field.is_list() => {
                let list = serde_json::from_str::<Vec<&RawValue>>(value.get());
                (list.is_ok_and(|list| list.into_iter().all(is_text)), "a list of strings")
            }
            Kind::String => (is_text(value), "a string"),
            _ => (field.supports_presence() || value.get() != "null", "left out, or not null"),
        };
        if !fits {
            return Err(Refusal::Invalid.because(format!("{name} must be {wanted}")));
        }
    }
    Ok(())
}

pub(super) async fn path<P: DeserializeOwned + Send + 'static>(head: &mut Parts) -> Result<P> {
    head.extract().await.map(|Path(path)| path).map_err(|error| Refusal::Invalid.because(error.body_text()))
}

/// Lays the query's parameters over `message`, and the path's and an expected version over those.
pub(super) async fn add_parameters(
    message: &mut impl Message,
    fields: &MessageDescriptor,
    head: &mut Parts,
    in_query: impl Fn(&str) -> bool,
) -> Result<()> {
    let mut given = DynamicMessage::new(fields.clone());
    let path: Vec<(String, String)> = path(head).await?;
    for (name, text) in url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()) {
        let allowed = |name: &str| in_query(name) && path.iter().all(|(taken, _)| taken != name);
        let Some(field) = fields.get_field_by_name(&name).filter(|_| allowed(&name)) else {
            let known: Vec<_> =
                fields.fields().map(|field| field.name().to_owned()).filter(|name| allowed(name)).collect();
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            return Err(Refusal::Invalid.because(format!("unknown query parameter {name:?}; this takes {known}")));
        };
        set(&mut given, &field, &text)?;
    }
    for (name, text) in path {
        if let Some(field) = fields.get_field_by_name(&name) {
            set(&mut given, &field, &text)?;
        }
    }
    if let Some(field) = fields.get_field_by_name("expected_version")
        && let Some(version) = precondition(head)?
    {
        set(&mut given, &field, &version.to_string())?;
    }
    message.merge(given.encode_to_vec().as_slice()).map_err(|error| Refusal::Internal.because(error))
}

/// The version that `If-Match` or `If-None-Match` expects.
fn precondition(head: &Parts) -> Result<Option<u64>> {
    let Some(tag) = head.headers.get(header::IF_MATCH) else {
        return Ok(head.headers.get(header::IF_NONE_MATCH).filter(|tag| *tag == "*").map(|_| 0));
    };
    let version = tag.to_str().ok().and_then(|tag| tag.trim_matches('"').parse().ok());
    version.map(Some).ok_or_else(|| Refusal::Invalid.because("If-Match must be an ETag that a job came with"))
}

fn set(message: &mut DynamicMessage, field: &FieldDescriptor, text: &str) -> Result<()> {
    let (value, wanted) = match field.kind() {
        Kind::String => (Some(Value::String(text.into())), "text"),
        Kind::Bool => (text.parse().ok().map(Value::Bool), "true or false"),
        Kind::Uint32 => (text.parse().ok().map(Value::U32), "a whole number, from 0"),
        Kind::Uint64 => (text.parse().ok().map(Value::U64), "a whole number, from 0"),
        _ => (None, "in the body"),
    };
    let value = value.ok_or_else(|| Refusal::Invalid.because(format!("{} must be {wanted}", field.name())))?;
    if !field.is_list() && message.has_field(field) {
        return Err(Refusal::Invalid.because(format!("{} is given twice", field.name())));
    }
    match message.get_field_mut(field) {
        Value::List(values) => values.push(value),
        only => *only = value,
    }
    Ok(())
}
