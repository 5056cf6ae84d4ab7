//! The standard health service, which says what `/readyz` does.

use std::time::Duration;

use futures::stream::{self, BoxStream, StreamExt};
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_server::{Health, HealthServer};
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};

use crate::Service;
use crate::descriptors::POOL;

const WATCH_INTERVAL: Duration = Duration::from_millis(500);

pub(super) fn server(service: Service) -> HealthServer<impl Health> {
    HealthServer::new(Readiness(service))
}

#[derive(Clone)]
struct Readiness(Service);

impl Readiness {
    fn of(&self, name: &str) -> ServingStatus {
        if !name.is_empty() && POOL.get_service_by_name(name).is_none() {
            ServingStatus::ServiceUnknown
        } else if self.0.node().status().ready {
            ServingStatus::Serving
        } else {
            ServingStatus::NotServing
        }
    }
}

#[tonic::async_trait]
impl Health for Readiness {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(&self, request: Request<HealthCheckRequest>) -> Result<Response<HealthCheckResponse>, Status> {
        match self.of(&request.get_ref().service) {
            ServingStatus::ServiceUnknown => Err(Status::not_found("no such service")),
            status => Ok(Response::new(HealthCheckResponse { status: status.into() })),
        }
    }

    async fn watch(&self, request: Request<HealthCheckRequest>) -> Result<Response<Self::WatchStream>, Status> {
        let start = (self.clone(), request.into_inner().service, None);
        let changes = stream::unfold(start, |(readiness, name, told)| async move {
            loop {
                let status = readiness.of(&name);
                if told != Some(status) {
                    return Some((Ok(HealthCheckResponse { status: status.into() }), (readiness, name, Some(status))));
                }
                tokio::time::sleep(WATCH_INTERVAL).await;
            }
        });
        Ok(Response::new(changes.boxed()))
    }
}
