//! One method for each operation. The `.proto` files describe them.

use tickring_proto::access_service_client::AccessServiceClient;
use tickring_proto::cluster_service_client::ClusterServiceClient;
use tickring_proto::job_service_client::JobServiceClient;
use tickring_proto::run_service_client::RunServiceClient;
use tickring_proto::worker_service_client::WorkerServiceClient;
use tickring_proto::*;
use tonic::IntoStreamingRequest;

use crate::{Client, Error};

/// Above the largest page that a node sends.
const ANSWER_BYTES_MAX: usize = 256 << 20;

macro_rules! operations {
    ($service:ident { $($name:ident($request:ty) -> $response:ty;)* }) => {
        impl Client {
            $(pub async fn $name(&self, request: $request) -> Result<$response, Error> {
                let mut service = $service::new(self.channel()).max_decoding_message_size(ANSWER_BYTES_MAX);
                match service.$name(request).await {
                    Ok(response) => Ok(response.into_inner()),
                    Err(status) => Err(Error::from_status(self.url(), status)),
                }
            })*
        }
    };
}

operations!(JobServiceClient {
    apply_job(ApplyJobRequest) -> ApplyJobResponse;
    apply(ApplyRequest) -> ApplyResponse;
    apply_stream(impl IntoStreamingRequest<Message = ApplyStreamRequest>) -> ApplyResponse;
    get_job(GetJobRequest) -> GetJobResponse;
    list_jobs(ListJobsRequest) -> ListJobsResponse;
    export(ExportRequest) -> ExportResponse;
    pause_jobs(PauseJobsRequest) -> ChangeJobsResponse;
    resume_jobs(ResumeJobsRequest) -> ChangeJobsResponse;
    delete_jobs(DeleteJobsRequest) -> ChangeJobsResponse;
    list_resources(ListResourcesRequest) -> ListResourcesResponse;
    delete_resource(DeleteResourceRequest) -> Done;
});

operations!(RunServiceClient {
    run_job(RunJobRequest) -> Run;
    rerun(RerunRequest) -> Run;
    cancel_run(CancelRunRequest) -> Run;
    get_run(GetRunRequest) -> Run;
    list_runs(ListRunsRequest) -> ListRunsResponse;
    list_run_logs(ListRunLogsRequest) -> ListRunLogsResponse;
    read_run_log(ReadRunLogRequest) -> ReadRunLogResponse;
    why(WhyRequest) -> WhyResponse;
    start_backfill(StartBackfillRequest) -> StartBackfillResponse;
    list_backfills(ListBackfillsRequest) -> ListBackfillsResponse;
    cancel_backfill(CancelBackfillRequest) -> Done;
    get_overview(GetOverviewRequest) -> Overview;
});

operations!(ClusterServiceClient {
    list_nodes(ListNodesRequest) -> ListNodesResponse;
    drain_node(DrainNodeRequest) -> Done;
    undrain_node(UndrainNodeRequest) -> Done;
    list_datacenters(ListDatacentersRequest) -> ListDatacentersResponse;
    switch_datacenter(SwitchDatacenterRequest) -> Done;
    list_health_events(ListHealthEventsRequest) -> ListHealthEventsResponse;
});

operations!(WorkerServiceClient {
    list_workers(ListWorkersRequest) -> ListWorkersResponse;
});

operations!(AccessServiceClient {
    get_caller(GetCallerRequest) -> Token;
    create_token(CreateTokenRequest) -> CreateTokenResponse;
    list_tokens(ListTokensRequest) -> ListTokensResponse;
    revoke_token(RevokeTokenRequest) -> Done;
    set_secret(SetSecretRequest) -> Done;
    list_secrets(ListSecretsRequest) -> ListSecretsResponse;
    delete_secret(DeleteSecretRequest) -> Done;
    set_namespace(SetNamespaceRequest) -> Done;
    list_namespaces(ListNamespacesRequest) -> ListNamespacesResponse;
    list_audit(ListAuditRequest) -> ListAuditResponse;
});
