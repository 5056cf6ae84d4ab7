//! The output of a run's attempts.

use tickring_model::AttemptId;
use tickring_proto::{ListRunLogsRequest, ListRunLogsResponse, ReadRunLogRequest, ReadRunLogResponse, RunLog};
use tickring_store::{LogChunk, LogExtent};

use crate::{Caller, Result, Service};

pub(crate) async fn list(
    service: &Service,
    caller: &Caller,
    request: ListRunLogsRequest,
) -> Result<ListRunLogsResponse> {
    // Output is stored before the result, so sizes that are read after the run's end are final.
    let (_, run) = service.find_run(caller, &request.id).await?;
    let view = |LogExtent { id, end }| RunLog { part: id.part, attempt: id.number, size: end };
    let logs = service.store().logs(run.id).await?.into_iter().map(view).collect();
    Ok(ListRunLogsResponse { logs, ended: !run.state.is_open(), parts: run.parts.len() as u32 })
}

pub(crate) async fn read(service: &Service, caller: &Caller, request: ReadRunLogRequest) -> Result<ReadRunLogResponse> {
    let (_, run) = service.find_run(caller, &request.id).await?;
    let id = AttemptId { run: run.id, part: request.part, number: request.attempt };
    let LogChunk { offset, data } = service.store().read_log(id, request.offset).await?;
    Ok(ReadRunLogResponse { offset, data })
}
