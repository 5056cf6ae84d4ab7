//! What a node is started with.

use std::path::PathBuf;

use tickring_model::Ms;
use url::Url;

use crate::TargetSettings;

#[derive(Clone)]
pub struct Settings {
    pub name: String,
    /// The URL at which peers reach this node.
    pub address: String,
    /// The URL that async targets call back to. Default: `address`.
    pub public_url: String,
    pub datacenter: String,
    /// Holds the spool and the key of the secrets.
    pub data_dir: PathBuf,
    /// Any long random text. Left out, one is made, and shared through etcd.
    pub secret_key: Option<String>,
    pub cluster: Option<ClusterSettings>,
    pub targets: TargetSettings,
    /// Attempts in flight from this node at once.
    pub runs_max: usize,
    /// How long a stopping node waits for its calls in flight.
    pub grace: Ms,
    /// Results that wait on disk for the database. Past this, firing pauses.
    pub spool_bytes_max: u64,
    /// `tcp://HOST:PORT`, `zookeeper://HOST:PORT` or `http(s)://…`. The node fires only while all of them pass.
    pub probes: Vec<Url>,
    pub mail: Option<MailSettings>,
    pub traces: Option<TraceSettings>,
}

#[derive(Clone)]
pub struct ClusterSettings {
    pub name: String,
    pub etcd: String,
    pub redis: String,
    /// PEM text: the authority of peers that advertise `https://`.
    pub peer_ca: Option<String>,
}

#[derive(Clone)]
pub struct MailSettings {
    /// `smtp://` or `smtps://`.
    pub server: String,
    pub from: String,
}

#[derive(Clone)]
pub struct TraceSettings {
    /// An OTLP/HTTP collector, without `/v1/traces`.
    pub endpoint: Url,
    /// The share of runs that are traced, from 0 to 1.
    pub ratio: f64,
}
