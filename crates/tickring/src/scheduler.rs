//! A scheduler inside another program.

use std::io;
use std::net::SocketAddr;

use tickring_api::{Caller, Operation, Service};
use tickring_model::file::{Reader, Resources};
use tickring_node::{Node, NodeError};
use tickring_proto::{ApplyRequest, ApplyResponse, JobSpec};
use tickring_targets::Handlers;
use tokio::task::JoinHandle;

use crate::{Config, Error, Server};

/// The same engine as `tickring serve`, with the program's handlers. It runs until it is stopped or dropped.
pub struct Scheduler {
    node: Node,
    service: Service,
    /// Shown in the audit log and in history.
    caller: Caller,
    address: Option<SocketAddr>,
    serving: JoinHandle<Result<(), Error>>,
}

impl Scheduler {
    /// Opens or creates the database, and starts firing the jobs in it. It needs a tokio runtime, on which the
    /// handlers run. It serves a port only if `config` has `listen`, or joins a cluster.
    pub async fn start(config: Config, handlers: Handlers) -> Result<Self, Error> {
        if config.data_dir.is_none() {
            // The default is that of `tickring serve`, which two programs must not share by accident.
            return Err(Error::setting("data_dir", "an embedded scheduler needs a folder of its own"));
        }
        let server = Server::start(&config, config.listen.is_some(), handlers).await?;
        let (node, service, address) = (server.node.clone(), server.service.clone(), server.address());
        let serving = tokio::spawn(server.serve(axum::Router::new()));
        Ok(Self { node, service, caller: Caller::admin("embedded"), address, serving })
    }

    /// Any operation of the API, as an admin. The request's type chooses it.
    pub async fn call<O: Operation>(&self, request: O) -> Result<O::Answer, Error> {
        Ok(request.call(&self.service, &self.caller).await?)
    }

    /// Creates or replaces jobs. One that is unchanged is left alone, so a program may do this at every start.
    pub async fn apply(&self, jobs: impl IntoIterator<Item = JobSpec>) -> Result<ApplyResponse, Error> {
        self.call(ApplyRequest { jobs: jobs.into_iter().collect(), ..Default::default() }).await
    }

    /// As [`Scheduler::apply`], for the text of a job file. With any error, nothing changes.
    pub async fn apply_yaml(&self, text: &str) -> Result<ApplyResponse, Error> {
        let (mut reader, mut jobs) = (Reader::new(""), Vec::new());
        let load_ics = |path: &str| -> io::Result<String> { std::fs::read_to_string(path) };
        reader.read("jobs", text.as_bytes(), &load_ics, &mut |job| jobs.push(job.spec));
        let Resources { calendars, pools, alerts } = reader.finish()?;
        self.call(ApplyRequest { jobs, calendars, pools, alerts, ..Default::default() }).await
    }

    /// The port that it serves, if any.
    pub fn address(&self) -> Option<SocketAddr> {
        self.address
    }

    /// In the OpenMetrics text format, as at `/metrics`.
    pub fn metrics(&self) -> String {
        self.node.metrics()
    }

    /// Completes if the scheduler stops by itself, which it does only for a fault that it cannot recover from.
    pub async fn failure(&self) -> Error {
        self.node.stopped().await.err().unwrap_or_else(|| NodeError::Unavailable("it has stopped".into())).into()
    }

    /// Hands over to its peers, waits up to `grace` for running handlers, and records their results.
    pub async fn stop(mut self) -> Result<(), Error> {
        self.node.stop();
        (&mut self.serving).await.map_err(|error| NodeError::Unavailable(error.to_string()))?
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.node.stop();
    }
}
