//! The ring, the nodes and their health, and the datacenters' switches.

use askama::Template;
use tickring_api::{Permission, Result};
use tickring_proto::{
    Datacenter, DrainNodeRequest, HealthEvent, ListDatacentersRequest, ListHealthEventsRequest, ListNodesRequest,
    ListWorkersRequest, Node, SwitchDatacenterRequest, UndrainNodeRequest, WorkerStatus,
};

use super::confirmation::Confirmation;
use crate::figures::Ring;
use crate::links;
use crate::page::{Page, tone};
use crate::visit::{Answer, Visit, render};

const EVENTS_SHOWN: u32 = 20;
const WORKERS_SHOWN: usize = 100;

/// It is wanted most when something is down, so each list fails alone.
#[derive(Template)]
#[template(path = "cluster.html")]
struct ClusterPage<'a> {
    page: &'a Page,
    nodes: Vec<Node>,
    datacenters: Result<Vec<Datacenter>>,
    workers: Result<Vec<WorkerStatus>>,
    events: Result<Vec<HealthEvent>>,
}

impl ClusterPage<'_> {
    fn link(&self, path: &str, name: &str) -> String {
        links::to(path, &[("name", name)])
    }

    fn groups_in(&self, datacenter: &str) -> u32 {
        self.nodes.iter().filter(|node| node.datacenter == datacenter).map(|node| node.groups).sum()
    }
}

pub async fn show(Visit { service, caller, page, .. }: Visit) -> Answer {
    let (workers, nodes, datacenters, events) = futures::join!(
        service.list_workers(&caller, ListWorkersRequest::default()),
        service.list_nodes(&caller, ListNodesRequest { with_groups: true }),
        service.list_datacenters(&caller, ListDatacentersRequest {}),
        service.list_health_events(&caller, ListHealthEventsRequest { limit: EVENTS_SHOWN }),
    );
    let mut nodes = nodes?.nodes;
    nodes.sort_by(|a, b| a.datacenter.cmp(&b.datacenter));
    let (datacenters, events) = (datacenters.map(|all| all.datacenters), events.map(|all| all.events));
    render(&ClusterPage { page: &page, nodes, datacenters, workers: workers.map(|all| all.workers), events })
}

pub async fn confirm_off(Visit { service, caller, page, fields, .. }: Visit) -> Answer {
    caller.require(Permission::AdministerCluster)?;
    let (name, all) = (fields.get("name"), service.list_datacenters(&caller, ListDatacentersRequest {}).await?);
    let has_heir = all.datacenters.iter().any(|other| other.name != name && other.on && !other.nodes.is_empty());
    render(&Confirmation {
        page: &page,
        question: page.fill("Switch the datacenter {} off?", name),
        consequence: page
            .t("Its nodes hand their jobs to the other datacenters and stop firing. They still serve the API."),
        risk: if has_heir { "" } else { page.t("No other datacenter is on. I understand that no job will fire.") },
        action: page.t("Switch off"),
        back: "/cluster".into(),
    })
}

pub async fn switch_off(visit: Visit) -> Answer {
    switch(&visit, false, &visit.page.fill("The datacenter {} is off.", visit.fields.get("name"))).await
}

pub async fn switch_on(visit: Visit) -> Answer {
    switch(&visit, true, &visit.page.fill("The datacenter {} is on.", visit.fields.get("name"))).await
}

async fn switch(visit: &Visit, on: bool, what: &str) -> Answer {
    let (name, force) = (visit.fields.text("name"), !visit.fields.get("force").is_empty());
    let request = SwitchDatacenterRequest { name, on: Some(on), force };
    visit.done("/cluster", what, &visit.service.switch_datacenter(&visit.caller, request).await?.warnings)
}

pub async fn confirm_drain(Visit { caller, page, fields, .. }: Visit) -> Answer {
    caller.require(Permission::AdministerCluster)?;
    render(&Confirmation {
        page: &page,
        question: page.fill("Drain the node {}?", fields.get("name")),
        consequence: page.t("It hands its jobs to its peers, and takes none until it rejoins or restarts."),
        risk: "",
        action: page.t("Drain"),
        back: "/cluster".into(),
    })
}

pub async fn drain(visit: Visit) -> Answer {
    let done = visit.service.drain_node(&visit.caller, DrainNodeRequest { name: visit.fields.text("name") }).await?;
    visit.done("/cluster", visit.page.t("The node was drained."), &done.warnings)
}

pub async fn undrain(visit: Visit) -> Answer {
    let request = UndrainNodeRequest { name: visit.fields.text("name") };
    let done = visit.service.undrain_node(&visit.caller, request).await?;
    visit.done("/cluster", visit.page.t("The node is rejoining."), &done.warnings)
}
