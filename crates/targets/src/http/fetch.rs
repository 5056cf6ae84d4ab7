//! One request that belongs to no job: an alert or a probe.

use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, HOST, USER_AGENT};
use http::{Method, Request, Response};
use http_body_util::Full;
use tickring_model::{Address, AddressKind};
use url::Position;

use super::Http1;
use super::request::{TICKRING, basic_credentials, value};
use crate::AddressRules;
use crate::attempt::Stop;
use crate::net::{Budget, Dialer, Refusal};

/// It may name the host, but never the rest of the URL.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct FetchError(String);

pub(crate) async fn fetch(
    rules: &AddressRules,
    request: Request<Bytes>,
    timeout: Duration,
) -> Result<Response<Bytes>, FetchError> {
    let (mut head, body) = request.into_parts();
    let address = Address::parse(&head.uri.to_string(), AddressKind::Http).map_err(FetchError)?;
    let dialer = Dialer::new(&address, None, Budget::apart()).without_http2();
    if let Some(url) = &address.url {
        head.uri = url[Position::BeforePath..].parse().map_err(|error| FetchError(format!("the URL: {error}")))?;
        if let Some(Ok(basic)) = basic_credentials(url).map(|credentials| value(format!("Basic {credentials}").into()))
        {
            head.headers.entry(AUTHORIZATION).or_insert(basic);
        }
    }
    head.headers.entry(USER_AGENT).or_insert(TICKRING);
    if head.method == Method::POST {
        head.headers.insert(CONTENT_LENGTH, body.len().into());
    }
    let exchange = async {
        let opening = async { Http1::open(dialer.dial(rules).await?, &dialer, Duration::ZERO).await };
        let mut link = opening.await.map_err(Refusal::into_words)?;
        head.headers.entry(HOST).or_insert(link.host());
        match link.round_trip(Request::from_parts(head, Full::new(body))).await {
            Ok((head, reply)) => Ok(Response::from_parts(head, reply.kept.into())),
            Err(Stop::Unsent(why)) => Err(why),
            Err(Stop::Ended(outcome)) => Err(outcome.reply.into()),
        }
    };
    let answer = tokio::time::timeout(timeout, Box::pin(exchange)).await;
    answer.unwrap_or_else(|_| Err(format!("no answer from {} in {timeout:?}", dialer.name()))).map_err(FetchError)
}
