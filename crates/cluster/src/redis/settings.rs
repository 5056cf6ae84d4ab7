//! What a Redis URL says.

use crate::server_url::{Host, Login, ServerUrl, TLS_OPTIONS, Tls};

pub enum Topology {
    Standalone,
    Sentinel { master: String, login: Login },
    Cluster,
}

pub struct Settings {
    /// For errors.
    pub name: String,
    pub topology: Topology,
    pub hosts: Vec<Host>,
    pub login: Login,
    pub database: i64,
    pub tls: Option<Tls>,
}

impl Settings {
    pub fn parse(text: &str) -> Result<Self, String> {
        const SCHEMES: &str = "it must start with redis://, redis+sentinel:// or redis+cluster:// (rediss for TLS)";
        const SENTINEL_OPTIONS: [&str; 2] = ["sentinel_user", "sentinel_password"];
        let url = ServerUrl::parse(text).map_err(|why| format!("{why}; it looks like redis://HOST:6379"))?;
        let (base, kind) = url.scheme.split_once('+').unwrap_or((&url.scheme, ""));
        let (topology, default_port, path, options) = match (base, kind, &url.path[..]) {
            ("redis" | "rediss", "", path) => (Topology::Standalone, 6379, path, &[][..]),
            ("redis" | "rediss", "cluster", []) => (Topology::Cluster, 6379, &[][..], &[][..]),
            ("redis" | "rediss", "cluster", _) => return Err("Redis Cluster has no numbered databases".into()),
            ("redis" | "rediss", "sentinel", [master, path @ ..]) => {
                let [user, password] = SENTINEL_OPTIONS.map(|name| url.options.get(name).cloned());
                let topology = Topology::Sentinel { master: master.clone(), login: Login { user, password } };
                (topology, 26379, path, &SENTINEL_OPTIONS[..])
            }
            ("redis" | "rediss", "sentinel", []) => return Err("the master's name must follow the hosts: /NAME".into()),
            _ => return Err(SCHEMES.into()),
        };
        url.refuse_options_but(&[&TLS_OPTIONS, options].concat())?;
        let database = match path {
            [] => Some(0),
            [number] => number.parse::<u16>().ok(),
            _ => None,
        };
        let hosts = url.hosts(default_port)?;
        if matches!(topology, Topology::Standalone) && hosts.len() > 1 {
            return Err("several hosts need redis+sentinel:// or redis+cluster://".into());
        }
        Ok(Self {
            name: format!("Redis at {}", hosts.iter().map(Host::to_string).collect::<Vec<_>>().join(",")),
            database: database.ok_or("its path must be a database's number")?.into(),
            tls: url.tls(base == "rediss")?,
            login: url.login.clone(),
            topology,
            hosts,
        })
    }
}
