//! The commands for nodes and datacenters.

use anyhow::Result;
use clap::{Args, Subcommand};
use tickring_proto::{
    DrainNodeRequest, ListDatacentersRequest, ListHealthEventsRequest, ListNodesRequest, Node, SwitchDatacenterRequest,
    UndrainNodeRequest,
};

use super::output::Listing;
use super::session::Session;

pub async fn nodes((): (), session: &Session) -> Result<()> {
    let listed = session.client.list_nodes(ListNodesRequest::default()).await?;
    let header = ["NAME", "DATACENTER", "GROUPS", "JOBS", "FIRING", "ADDRESS", "REASON"];
    Listing::new(session.options.json, header).print(&listed.nodes, |node| {
        let Node { name, datacenter, groups, jobs, firing, address, reason, .. } = node.clone();
        [
            name,
            datacenter,
            groups.to_string(),
            jobs.to_string(),
            if firing { "yes" } else { "no" }.into(),
            address,
            reason,
        ]
    })
}

#[derive(Args)]
pub struct Health {
    /// List at most this many
    #[arg(long, default_value_t = 100, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000))]
    limit: u32,
}

impl Health {
    pub async fn run(self, session: &Session) -> Result<()> {
        let listed = session.client.list_health_events(ListHealthEventsRequest { limit: self.limit }).await?;
        Listing::new(session.options.json, ["AT", "NODE", "EVENT"])
            .print(&listed.events, |event| [event.at.clone(), event.node.clone(), event.message.clone()])
    }
}

#[derive(Args)]
pub struct OneNode {
    node: String,
}

impl OneNode {
    pub async fn drain(self, session: &Session) -> Result<()> {
        let done = session.client.drain_node(DrainNodeRequest { name: self.node.clone() }).await?;
        session.done(done, &format!("{} is drained", self.node))
    }

    pub async fn undrain(self, session: &Session) -> Result<()> {
        let done = session.client.undrain_node(UndrainNodeRequest { name: self.node.clone() }).await?;
        session.done(done, &format!("{} takes its share again", self.node))
    }
}

#[derive(Subcommand)]
pub enum Datacenters {
    /// List the datacenters and their switches
    List,
    /// Let a datacenter's nodes fire
    On { name: String },
    /// Move a datacenter's jobs to the others
    Off {
        name: String,
        /// Even if it is the last that is on, which stops all firing
        #[arg(long)]
        force: bool,
    },
}

fn position(on: bool) -> String {
    if on { "on" } else { "off" }.into()
}

impl Datacenters {
    pub async fn run(self, session: &Session) -> Result<()> {
        let (name, on, force) = match self {
            Self::On { name } => (name, true, false),
            Self::Off { name, force } => (name, false, force),
            Self::List => {
                let listed = session.client.list_datacenters(ListDatacentersRequest {}).await?;
                return Listing::new(session.options.json, ["NAME", "SWITCH", "NODES"])
                    .print(&listed.datacenters, |it| [it.name.clone(), position(it.on), it.nodes.join(", ")]);
            }
        };
        let what = format!("{name} is {}", position(on));
        session
            .done(session.client.switch_datacenter(SwitchDatacenterRequest { name, on: Some(on), force }).await?, &what)
    }
}
