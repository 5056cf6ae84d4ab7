//! Every operation: what it needs of its caller, where REST serves it, and the function that carries it out.
//!
//! This table makes the public methods of [`Service`], so nothing reaches those functions unchecked.

use axum::http::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tickring_proto::*;
use utoipa::ToSchema;

use crate::service::{
    apply, audit, backfills, changes, cluster, history, jobs, logs, namespaces, overview, requests, resources, secrets,
    tokens, why, workers,
};
use crate::{Caller, Permission, Result, Service};

pub trait Carried: prost::Message + Default + Serialize + DeserializeOwned + ToSchema + 'static {}

impl<M: prost::Message + Default + Serialize + DeserializeOwned + ToSchema + 'static> Carried for M {}

/// Implemented by each operation's request.
pub trait Operation: Carried {
    type Answer: Carried;
    const NEEDS: Permission;
    const ROUTES: &'static [(Method, &'static str)];

    fn call(self, service: &Service, caller: &Caller) -> impl Future<Output = Result<Self::Answer>> + Send;
}

/// A way to reach the operations.
pub(crate) trait Face {
    fn add<O: Operation>(&mut self);
}

macro_rules! operations {
    ($($name:ident($request:ty) -> $answer:ty = $function:path, $needs:ident, [$($verb:ident $path:literal),*];)*) => {
        /// The `.proto` files describe these.
        impl Service {
            $(pub async fn $name(&self, caller: &Caller, request: $request) -> Result<$answer> {
                caller.require(Permission::$needs)?;
                $function(self, caller, request).await
            })*
        }

        $(impl Operation for $request {
            type Answer = $answer;
            const NEEDS: Permission = Permission::$needs;
            const ROUTES: &'static [(Method, &'static str)] = &[$((Method::$verb, $path)),*];

            fn call(self, service: &Service, caller: &Caller) -> impl Future<Output = Result<$answer>> + Send {
                service.$name(caller, self)
            }
        })*

        pub(crate) fn add_operations(face: &mut impl Face) {
            $(face.add::<$request>();)*
        }
    };
}

// `rest::job` serves the first three, whose bodies are jobs as in a file.
operations! {
    apply(ApplyRequest) -> ApplyResponse = apply::batch, Operate, [];
    apply_job(ApplyJobRequest) -> ApplyJobResponse = apply::one, Operate, [];
    get_job(GetJobRequest) -> GetJobResponse = jobs::get, Read,
        [GET "/v1/namespaces/{namespace}/jobs/{name}/status"];
    list_jobs(ListJobsRequest) -> ListJobsResponse = jobs::list, Read,
        [GET "/v1/jobs", GET "/v1/namespaces/{namespace}/jobs"];
    export(ExportRequest) -> ExportResponse = jobs::export, Read,
        [GET "/v1/export"];
    pause_jobs(PauseJobsRequest) -> ChangeJobsResponse = changes::pause, Operate,
        [POST "/v1/pause", POST "/v1/namespaces/{namespace}/jobs/{name}/pause"];
    resume_jobs(ResumeJobsRequest) -> ChangeJobsResponse = changes::resume, Operate,
        [POST "/v1/resume", POST "/v1/namespaces/{namespace}/jobs/{name}/resume"];
    delete_jobs(DeleteJobsRequest) -> ChangeJobsResponse = changes::delete, Operate,
        [POST "/v1/delete", DELETE "/v1/namespaces/{namespace}/jobs/{name}"];
    list_resources(ListResourcesRequest) -> ListResourcesResponse = resources::list, Read,
        [GET "/v1/resources"];
    delete_resource(DeleteResourceRequest) -> Done = resources::delete, Operate,
        [DELETE "/v1/namespaces/{namespace}/resources/{kind}/{name}"];

    run_job(RunJobRequest) -> Run = requests::run, Operate,
        [POST "/v1/namespaces/{namespace}/jobs/{name}/run"];
    rerun(RerunRequest) -> Run = requests::rerun, Operate,
        [POST "/v1/runs/{id}/rerun"];
    cancel_run(CancelRunRequest) -> Run = requests::cancel, Operate,
        [POST "/v1/runs/{id}/cancel"];
    get_run(GetRunRequest) -> Run = history::get, Read,
        [GET "/v1/runs/{id}"];
    list_runs(ListRunsRequest) -> ListRunsResponse = history::list, Read,
        [GET "/v1/runs", GET "/v1/namespaces/{namespace}/jobs/{name}/runs"];
    list_run_logs(ListRunLogsRequest) -> ListRunLogsResponse = logs::list, Read,
        [GET "/v1/runs/{id}/logs"];
    read_run_log(ReadRunLogRequest) -> ReadRunLogResponse = logs::read, Read,
        [GET "/v1/runs/{id}/logs/{part}/{attempt}"];
    why(WhyRequest) -> WhyResponse = why::explain, Read,
        [GET "/v1/namespaces/{namespace}/jobs/{name}/why"];
    start_backfill(StartBackfillRequest) -> StartBackfillResponse = backfills::start, Operate,
        [POST "/v1/namespaces/{namespace}/jobs/{name}/backfills"];
    list_backfills(ListBackfillsRequest) -> ListBackfillsResponse = backfills::list, Read,
        [GET "/v1/namespaces/{namespace}/jobs/{name}/backfills"];
    cancel_backfill(CancelBackfillRequest) -> Done = backfills::cancel, Operate,
        [POST "/v1/namespaces/{namespace}/jobs/{name}/backfills/{id}/cancel"];
    get_overview(GetOverviewRequest) -> Overview = overview::get, Read,
        [GET "/v1/overview"];

    list_nodes(ListNodesRequest) -> ListNodesResponse = cluster::nodes, Read,
        [GET "/v1/nodes"];
    drain_node(DrainNodeRequest) -> Done = cluster::drain, AdministerCluster,
        [POST "/v1/nodes/{name}/drain"];
    undrain_node(UndrainNodeRequest) -> Done = cluster::undrain, AdministerCluster,
        [POST "/v1/nodes/{name}/undrain"];
    list_datacenters(ListDatacentersRequest) -> ListDatacentersResponse = cluster::datacenters, Read,
        [GET "/v1/datacenters"];
    switch_datacenter(SwitchDatacenterRequest) -> Done = cluster::switch, AdministerCluster,
        [PUT "/v1/datacenters/{name}"];
    list_health_events(ListHealthEventsRequest) -> ListHealthEventsResponse = cluster::health_events, Read,
        [GET "/v1/health-events"];
    list_workers(ListWorkersRequest) -> ListWorkersResponse = workers::list, Read,
        [GET "/v1/workers"];

    get_caller(GetCallerRequest) -> Token = tokens::own, Identify,
        [GET "/v1/caller"];
    create_token(CreateTokenRequest) -> CreateTokenResponse = tokens::create, Administer,
        [POST "/v1/tokens"];
    list_tokens(ListTokensRequest) -> ListTokensResponse = tokens::list, Administer,
        [GET "/v1/tokens"];
    revoke_token(RevokeTokenRequest) -> Done = tokens::revoke, Administer,
        [DELETE "/v1/tokens/{name}"];
    set_secret(SetSecretRequest) -> Done = secrets::set, Operate,
        [PUT "/v1/namespaces/{namespace}/secrets/{name}"];
    list_secrets(ListSecretsRequest) -> ListSecretsResponse = secrets::list, Operate,
        [GET "/v1/secrets"];
    delete_secret(DeleteSecretRequest) -> Done = secrets::delete, Operate,
        [DELETE "/v1/namespaces/{namespace}/secrets/{name}"];
    set_namespace(SetNamespaceRequest) -> Done = namespaces::set, AdministerCluster,
        [PUT "/v1/namespaces/{namespace}"];
    list_namespaces(ListNamespacesRequest) -> ListNamespacesResponse = namespaces::list, Read,
        [GET "/v1/namespaces"];
    list_audit(ListAuditRequest) -> ListAuditResponse = audit::list, Operate,
        [GET "/v1/audit"];
}
