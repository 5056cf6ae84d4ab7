//! Unary gRPC calls from JSON, with no generated code.

mod reflection;
mod types;

use std::sync::Arc;

use http::uri::PathAndQuery;
use prost_reflect::{DynamicMessage, MessageDescriptor, MethodDescriptor};
use tickring_model::template::Landing;
use tickring_model::{Outcome, Target};
use tokio::time::Instant;

pub(crate) use self::types::DescriptorSets;
use self::types::{Reflected, find_method};
use crate::attempt::{Stop, fatal};
use crate::fill::Filler;
use crate::host::{Call, Host, Link, Seats};
use crate::http::{Http2, Http2Link};
use crate::net::Refusal;
use crate::rpc::{UnaryCall, attempt_headers, succeeded_with, unreadable};

/// What a server said of its types is kept while a connection to it lasts, since a server that changes them restarts.
pub(crate) struct GrpcConnection {
    http2: Arc<Http2>,
    reflected: Arc<Reflected>,
}

impl Seats for GrpcConnection {
    fn seats(&self) -> usize {
        self.http2.seats()
    }
}

pub(crate) struct GrpcLink {
    connection: Arc<GrpcConnection>,
    http2: Http2Link,
}

impl GrpcLink {
    pub async fn open(host: &Host) -> Result<Self, Refusal> {
        let connect = |sibling: Option<Arc<GrpcConnection>>| async move {
            let http2 = Http2::dial(host).await?;
            let reflected = sibling.filter(|open| open.seats() > 0).map(|open| open.reflected.clone());
            Ok::<_, Refusal>(Arc::new(GrpcConnection { http2, reflected: reflected.unwrap_or_default() }))
        };
        let connection = host.pools.grpc.seat(connect).await?;
        Ok(Self { http2: Http2Link::new(connection.http2.clone()), connection })
    }
}

impl Link for GrpcLink {
    /// With the type of its reply.
    type Request = (UnaryCall, MessageDescriptor);

    async fn prepare(&mut self, call: &mut Call<'_>) -> Result<Self::Request, Stop> {
        let (dispatch, host) = (&call.attempt.dispatch, call.host);
        let Target::Grpc(target) = &dispatch.job.target else { return Err(fatal("this is not a gRPC job").into()) };
        let mut filler = Filler { dispatch, context: &*host.shared.context, secrets: call.secrets };
        let headers = attempt_headers(&target.metadata, &mut filler, call.stamper)?;
        let body = filler.fill(&target.body, Landing::Json)?;
        let (service, name) = target.service_and_method();
        let fit = |pool| {
            let method = find_method(&pool, service, name)?;
            Ok((read_body(&method, &body)?, method.output()))
        };
        let (message, reply_type) = match &target.descriptor_set {
            Some((hash, bytes)) => fit(host.shared.descriptor_sets.get(*hash, bytes)?)?,
            None => {
                let ask = reflection::ask(&mut self.http2, &host.dialer, service, &target.metadata, &headers);
                self.connection.reflected.fit(service, ask, fit).await?
            }
        };
        let path = PathAndQuery::from_maybe_shared(call.stamper.copy(&target.path));
        let path = path.map_err(|error| fatal(format!("grpc.method: {error}")))?;
        let mut unary = UnaryCall::new(&mut self.http2, &host.dialer, path, headers, &message).await?;
        unary.needs_proof = dispatch.job.policy.at_most_once;
        Ok((unary, reply_type))
    }

    async fn exchange(&mut self, (unary, reply_type): Self::Request) -> Result<Outcome, Stop> {
        let reply = DynamicMessage::decode(reply_type, unary.send(&mut self.http2).await?.1).map_err(unreadable)?;
        Ok(Outcome { status: Some(0), ..succeeded_with(&reply) })
    }

    fn is_usable(&self, now: Instant) -> bool {
        self.http2.is_usable(now)
    }
}

fn read_body(method: &MethodDescriptor, json: &str) -> Result<DynamicMessage, Outcome> {
    let reader = || serde_json::Deserializer::from_str(json);
    DynamicMessage::deserialize(method.input(), &mut reader()).map_err(|error| {
        // Tracking the path costs an allocation for each field, so it is done only now.
        let mut track = serde_path_to_error::Track::new();
        let _ = DynamicMessage::deserialize(
            method.input(),
            serde_path_to_error::Deserializer::new(&mut reader(), &mut track),
        );
        let field = format!("grpc.body.{}", track.path());
        fatal(format!("{} does not fit {}: {error}", field.trim_end_matches('.'), method.input().full_name()))
    })
}
