//! A generic invocation over `tri://`: gRPC, with Hessian values wrapped in Protobuf messages.

use bytes::Bytes;
use http::uri::PathAndQuery;
use http::{HeaderName, HeaderValue};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use prost::Message;
use tickring_model::Outcome;
use tokio::time::Instant;

use super::arguments::write_generic;
use super::exception::failed_with;
use super::hessian::{Reader, Writer};
use super::{GENERIC_METHOD, target_of};
use crate::attempt::{Stop, fatal};
use crate::fill::Filler;
use crate::host::{Call, Host, Link};
use crate::http::{Http2, Http2Link, value};
use crate::net::Refusal;
use crate::rpc::{UnaryCall, attempt_headers, succeeded_with, unreadable};

/// Triple's name for Hessian 2.
const HESSIAN: &[u8] = b"hessian4";
const GENERIC_TYPES: [&[u8]; 3] = [b"java.lang.String", b"[Ljava.lang.String;", b"[Ljava.lang.Object;"];
static GENERIC: HeaderName = HeaderName::from_static("generic");
static VERSION: HeaderName = HeaderName::from_static("tri-service-version");
static GROUP: HeaderName = HeaderName::from_static("tri-service-group");
/// Headers are in lower case. This one tells the provider how attachments' names were really spelt.
static SPELLINGS: HeaderName = HeaderName::from_static("tri-header-convert");
/// Dubbo 3.3 sends an exception as the result, with the status `OK` and this header.
static EXCEPTION: HeaderName = HeaderName::from_static("tri-exception-code");

#[derive(Message)]
struct RequestWrapper {
    #[prost(bytes = "bytes", tag = "1")]
    serialization: Bytes,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    args: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "3")]
    types: Vec<Bytes>,
}

#[derive(Message)]
struct ResponseWrapper {
    #[prost(bytes = "bytes", tag = "1")]
    serialization: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    data: Bytes,
}

pub(crate) struct TripleLink(Http2Link);

impl TripleLink {
    pub async fn open(host: &Host) -> Result<Self, Refusal> {
        Ok(Self(Http2Link::new(host.pools.http2.seat(|_| Http2::dial(host)).await?)))
    }
}

impl Link for TripleLink {
    type Request = UnaryCall;

    async fn prepare(&mut self, call: &mut Call<'_>) -> Result<UnaryCall, Stop> {
        let (dispatch, context) = (&call.attempt.dispatch, &*call.host.shared.context);
        let (target, mut filler) = (target_of(&dispatch.job)?, Filler { dispatch, context, secrets: call.secrets });
        let mut headers = attempt_headers(&target.attachments, &mut filler, call.stamper)?;
        headers.insert(&GENERIC, const { HeaderValue::from_static("true") });
        for (name, text) in [(&VERSION, &target.version), (&GROUP, &target.group)] {
            if !text.is_empty() {
                headers.insert(name, value(call.stamper.copy(text))?);
            }
        }
        let mixed = target.attachments.keys().filter(|name| name.contains(char::is_uppercase));
        let spellings: serde_json::Map<_, _> = mixed.map(|name| (name.to_lowercase(), name.as_str().into())).collect();
        if !spellings.is_empty() {
            let json = serde_json::Value::from(spellings).to_string();
            headers.insert(&SPELLINGS, value(utf8_percent_encode(&json, NON_ALPHANUMERIC).to_string().into())?);
        }

        let mut out = Writer(Vec::with_capacity(128 + target.args.len()));
        let [name_end, types_end, end] = write_generic(target, &mut filler, &mut out)?;
        let written = Bytes::from(out.0);
        let wrapper = RequestWrapper {
            serialization: HESSIAN.into(),
            args: [0..name_end, name_end..types_end, types_end..end].map(|range| written.slice(range)).into(),
            types: GENERIC_TYPES.map(Bytes::from_static).into(),
        };
        let path = PathAndQuery::try_from(format!("/{}/{GENERIC_METHOD}", target.interface));
        let path = path.map_err(|error| fatal(format!("dubbo.interface: {error}")))?;
        let mut unary = UnaryCall::new(&mut self.0, &call.host.dialer, path, headers, &wrapper).await?;
        unary.needs_proof = dispatch.job.policy.at_most_once;
        Ok(unary)
    }

    async fn exchange(&mut self, unary: UnaryCall) -> Result<Outcome, Stop> {
        let (headers, message) = unary.send(&mut self.0).await?;
        let has_thrown = headers.get(&EXCEPTION).is_some_and(|code| code != "0");
        let wrapper = ResponseWrapper::decode(message).map_err(unreadable)?;
        let data = if wrapper.data.is_empty() { b"N" } else { &*wrapper.data };
        if !wrapper.data.is_empty() && !wrapper.serialization.starts_with(b"hessian") {
            return Ok(unreadable("it is not in Hessian 2"));
        }
        let mut reader = Reader::new(data);
        let value = reader.read().map_err(unreadable)?;
        Ok(if has_thrown { failed_with(value) } else { Outcome { status: Some(0), ..succeeded_with(&value) } })
    }

    fn is_usable(&self, now: Instant) -> bool {
        self.0.is_usable(now)
    }
}
