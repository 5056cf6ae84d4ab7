//! One message out and one back, by gRPC's protocol, which Triple shares.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use http::header::{CONTENT_TYPE, TE, USER_AGENT};
use http::uri::PathAndQuery;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode};
use percent_encoding::percent_decode;
use prost::Message;
use tickring_model::{Outcome, Verdict};

use super::{MESSAGE_BYTES_MAX, too_large, unreadable};
use crate::attempt::{Stop, in_doubt};
use crate::fill::Filler;
use crate::host::call_timeout;
use crate::http::{Http2Link, TICKRING, http_verdict, next_chunk, put_own, stamp};
use crate::net::Dialer;
use crate::stamp::Stamper;

/// A flag for compression, and the length.
const PREFIX_BYTES: usize = 5;
static STATUS: HeaderName = HeaderName::from_static("grpc-status");
static TIMEOUT: HeaderName = HeaderName::from_static("grpc-timeout");

/// By code. The two that are not taken are gRPC's counterparts of 429 and 503.
const CODES: [(&str, Verdict); 17] = [
    ("OK", Verdict::Succeeded),
    ("CANCELLED", Verdict::Failed),
    ("UNKNOWN", Verdict::Failed),
    ("INVALID_ARGUMENT", Verdict::Fatal),
    ("DEADLINE_EXCEEDED", Verdict::TimedOut),
    ("NOT_FOUND", Verdict::Fatal),
    ("ALREADY_EXISTS", Verdict::Fatal),
    ("PERMISSION_DENIED", Verdict::Fatal),
    ("RESOURCE_EXHAUSTED", Verdict::NotTaken),
    ("FAILED_PRECONDITION", Verdict::Fatal),
    ("ABORTED", Verdict::Failed),
    ("OUT_OF_RANGE", Verdict::Fatal),
    ("UNIMPLEMENTED", Verdict::Fatal),
    ("INTERNAL", Verdict::Failed),
    ("UNAVAILABLE", Verdict::NotTaken),
    ("DATA_LOSS", Verdict::Failed),
    ("UNAUTHENTICATED", Verdict::Fatal),
];

/// The deadline, what the attempt says about itself, and the job's own metadata.
pub(crate) fn attempt_headers(
    own: &BTreeMap<String, String>,
    filler: &mut Filler,
    stamper: &mut Stamper,
) -> Result<HeaderMap, Outcome> {
    let mut headers = HeaderMap::with_capacity(12 + own.len());
    headers.extend(timeout_text(call_timeout(&filler.dispatch.job)).map(|text| (TIMEOUT.clone(), text)));
    stamp(filler, stamper, &mut headers);
    for (name, template) in own {
        put_own(name, template, filler, stamper, &mut headers)?;
    }
    Ok(headers)
}

/// At most eight digits and a unit.
fn timeout_text(timeout: Duration) -> Option<HeaderValue> {
    let units = [(1, 'm'), (1000, 'S'), (60_000, 'M')].map(|(ms, unit)| (timeout.as_millis().div_ceil(ms), unit));
    let (count, unit) = units.into_iter().find(|(count, _)| *count < 100_000_000)?;
    format!("{count}{unit}").try_into().ok()
}

pub(crate) struct UnaryCall {
    request: Request<()>,
    body: Bytes,
    /// A server also says `UNAVAILABLE` when it stops in the middle of a call, so that is no proof for every job.
    pub needs_proof: bool,
}

impl UnaryCall {
    pub async fn new(
        link: &mut Http2Link,
        dialer: &Dialer,
        path: PathAndQuery,
        mut headers: HeaderMap,
        message: &impl Message,
    ) -> Result<Self, Stop> {
        headers.insert(CONTENT_TYPE, const { HeaderValue::from_static("application/grpc") });
        headers.insert(TE, const { HeaderValue::from_static("trailers") });
        headers.entry(USER_AGENT).or_insert(TICKRING);
        let length = message.encoded_len();
        let mut body = Vec::with_capacity(PREFIX_BYTES + length);
        body.put_u8(0);
        body.put_u32(length as u32);
        message.encode(&mut body).expect("a vector grows");
        let request = link.request(dialer, Method::POST, path, headers).await?;
        Ok(Self { request, body: body.into(), needs_proof: false })
    }

    /// Returns the reply's headers and message, if its status is `OK`.
    pub async fn send(self, link: &mut Http2Link) -> Result<(HeaderMap, Bytes), Stop> {
        let (head, mut stream) = link.send(self.request, self.body).await?.into_parts();
        if head.headers.contains_key(&STATUS) {
            check_status(&head.headers, !self.needs_proof)?;
        } else if head.status != StatusCode::OK {
            let verdict = if head.status.is_success() { Verdict::Failed } else { http_verdict(head.status, false) };
            return Err(Outcome::new(verdict, &format!("the answer was HTTP {}, and not gRPC", head.status)).into());
        }
        let mut body = BytesMut::new();
        while let Some(chunk) = next_chunk(&mut stream).await {
            body.put(chunk.map_err(|error| in_doubt(&error))?);
            if body.len() > PREFIX_BYTES + MESSAGE_BYTES_MAX {
                return Err(too_large().into());
            }
        }
        let trailers = stream.trailers().await.map_err(|error| in_doubt(&error))?;
        check_status(trailers.as_ref().unwrap_or(&head.headers), !self.needs_proof && body.is_empty())?;
        Ok((head.headers, only_message(body.freeze()).map_err(unreadable)?))
    }
}

fn check_status(trailers: &HeaderMap, may_be_untaken: bool) -> Result<(), Outcome> {
    let number = |value: Option<&HeaderValue>| value?.to_str().ok()?.parse::<u32>().ok();
    let code = match number(trailers.get(&STATUS)) {
        Some(0) => return Ok(()),
        Some(code) => code,
        None => return Err(unreadable("it has no gRPC status")),
    };
    let (name, verdict) = CODES.get(code as usize).copied().unwrap_or(CODES[2]);
    let verdict = if verdict == Verdict::NotTaken && !may_be_untaken { Verdict::Failed } else { verdict };
    let message = percent_decode(trailers.get("grpc-message").map_or(b"", HeaderValue::as_bytes));
    Err(Outcome {
        status: Some(code as i32),
        retry_after: number(trailers.get("grpc-retry-pushback-ms")).map(Into::into),
        ..Outcome::new(verdict, &format!("{name}: {}", message.decode_utf8_lossy()))
    })
}

fn only_message(mut body: Bytes) -> Result<Bytes, &'static str> {
    match (body.try_get_u8(), body.try_get_u32().map(|length| (length as usize).cmp(&body.len()))) {
        (Err(_), _) => Err("it has no message"),
        (Ok(1..), _) => Err("it is compressed, which was not offered"),
        (_, Ok(std::cmp::Ordering::Equal)) => Ok(body),
        (_, Ok(std::cmp::Ordering::Less)) => Err("it has more than one message"),
        _ => Err("it is cut short"),
    }
}
