//! Nodes, datacenters and health events.

use tickring_model::{NodeStatus, Reach, Sight};
use tickring_proto::{
    Datacenter, Done, DrainNodeRequest, HealthEvent, ListDatacentersRequest, ListDatacentersResponse,
    ListHealthEventsRequest, ListHealthEventsResponse, ListNodesRequest, ListNodesResponse, Node,
    SwitchDatacenterRequest, UndrainNodeRequest,
};
use tickring_store::AuditEntry;

use super::time_text;
use crate::limits::bounded;
use crate::{Caller, Refusal, Result, Service};

pub(crate) async fn nodes(service: &Service, _: &Caller, request: ListNodesRequest) -> Result<ListNodesResponse> {
    let mut nodes: Vec<_> =
        service.node().nodes().await.into_iter().map(|node| view(node, request.with_groups)).collect();
    nodes.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(ListNodesResponse { nodes })
}

fn view(node: NodeStatus, with_groups: bool) -> Node {
    let Sight { network, database, etcd, redis, clock, probes } = node.sight;
    let word = |reach| match reach {
        Reach::Unknown => "unknown",
        Reach::Good => "good",
        Reach::Bad => "bad",
    };
    let names = ["network", "database", "etcd", "redis", "clock", "probes"].map(String::from);
    let health = [network, database, etcd, redis, clock, probes].map(word).map(String::from);
    Node {
        name: node.name,
        datacenter: node.datacenter,
        groups: node.held.len() as u32,
        jobs: node.jobs,
        firing: node.firing,
        reason: node.reason,
        address: node.address,
        ready: node.ready,
        open_runs: node.open_runs,
        lateness_ms: node.lateness,
        health: names.into_iter().zip(health).collect(),
        held: node.held.iter().filter(|_| with_groups).map(|group| group.0.into()).collect(),
    }
}

pub(crate) async fn drain(service: &Service, caller: &Caller, request: DrainNodeRequest) -> Result<Done> {
    service.node().drain(&request.name, true).await?;
    Ok(service.note(caller, AuditEntry::new("drain node", "", &request.name)).await)
}

pub(crate) async fn undrain(service: &Service, caller: &Caller, request: UndrainNodeRequest) -> Result<Done> {
    service.node().drain(&request.name, false).await?;
    Ok(service.note(caller, AuditEntry::new("undrain node", "", &request.name)).await)
}

pub(crate) async fn datacenters(
    service: &Service,
    _: &Caller,
    _: ListDatacentersRequest,
) -> Result<ListDatacentersResponse> {
    let found = service.node().datacenters().await?.into_iter();
    let datacenters = found.map(|found| Datacenter { name: found.name, on: found.on, nodes: found.nodes }).collect();
    Ok(ListDatacentersResponse { datacenters })
}

pub(crate) async fn switch(service: &Service, caller: &Caller, request: SwitchDatacenterRequest) -> Result<Done> {
    let on = request.on.ok_or_else(|| Refusal::Invalid.because("on: say true or false"))?;
    service.node().switch_datacenter(&request.name, on, request.force).await?;
    let action = if on { "switch datacenter on" } else { "switch datacenter off" };
    Ok(service.note(caller, AuditEntry::new(action, "", &request.name)).await)
}

pub(crate) async fn health_events(
    service: &Service,
    _: &Caller,
    request: ListHealthEventsRequest,
) -> Result<ListHealthEventsResponse> {
    let records = service.store().health(bounded("limit", request.limit, 100, 1_000)?).await?.into_iter();
    let events =
        records.map(|record| HealthEvent { at: time_text(record.at), node: record.node, message: record.message });
    Ok(ListHealthEventsResponse { events: events.collect() })
}
