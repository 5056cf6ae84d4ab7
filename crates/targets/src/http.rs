//! HTTP targets, over HTTP/1.1 or HTTP/2.

mod fetch;
mod http1;
mod http2;
mod reply;
mod request;

pub use fetch::FetchError;
pub(crate) use fetch::fetch;
pub(crate) use http1::Http1;
pub(crate) use http2::{Http2, Http2Link};
#[cfg(feature = "dubbo")]
pub(crate) use request::value;
#[cfg(any(feature = "grpc", feature = "dubbo"))]
pub(crate) use {
    http2::next_chunk,
    reply::http_verdict,
    request::{TICKRING, put_own, stamp},
};
