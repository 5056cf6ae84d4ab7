//! Calendars, pools and alerts, which are written by an apply.

use std::collections::BTreeMap;

use tickring_model::check_name;
use tickring_proto::{DeleteResourceRequest, Done, ListResourcesRequest, ListResourcesResponse};
use tickring_store::ResourceKind;

use crate::credentials::hide_in_alert;
use crate::{Caller, Refusal, Result, Scope, Service};

pub(crate) async fn list(
    service: &Service,
    caller: &Caller,
    request: ListResourcesRequest,
) -> Result<ListResourcesResponse> {
    let scope = caller.scope(&request.namespace)?;
    let catalog = service.store().catalog().await?;
    let mut alerts = within(&scope, &catalog.alerts);
    if !caller.sees_credentials() {
        alerts.iter_mut().for_each(hide_in_alert);
    }
    Ok(ListResourcesResponse {
        calendars: within(&scope, &catalog.calendars),
        pools: within(&scope, &catalog.pools),
        alerts,
    })
}

fn within<T: Clone>(scope: &Scope, by_path: &BTreeMap<String, T>) -> Vec<T> {
    let is_held = |path: &str| path.split_once('/').is_some_and(|(namespace, _)| scope.holds(namespace));
    by_path.iter().filter(|(path, _)| is_held(path)).map(|(_, resource)| resource.clone()).collect()
}

pub(crate) async fn delete(service: &Service, caller: &Caller, request: DeleteResourceRequest) -> Result<Done> {
    let namespace = caller.namespace(&request.namespace)?;
    check_name("name", &request.name)?;
    let kinds = [ResourceKind::Calendar, ResourceKind::Pool, ResourceKind::Alert];
    let unknown = || Refusal::Invalid.because(format!("kind: {:?} is not calendar, pool or alert", request.kind));
    let kind = kinds.into_iter().find(|kind| kind.name() == request.kind).ok_or_else(unknown)?;
    let changed = service.store().delete_resource(kind, namespace, &request.name, &service.author(caller)).await?;
    Ok(Done { warnings: service.announce(&changed).await })
}
