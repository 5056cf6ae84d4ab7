//! Finds the masters, and keeps one pipelined connection to each.
//!
//! The library's cluster client takes a pipeline for one slot only, where a batch spans hundreds, and resends
//! without a deadline. So all three topologies come down to plain connections here.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{select_ok, try_join_all};
use redis::aio::MultiplexedConnection;
use redis::cluster_routing::Slot;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, Cmd, ConnectionAddr, FromRedisValue, IntoConnectionInfo, Pipeline,
    RedisConnectionInfo, RedisResult, TlsCertificates, Value,
};
use tickring_model::Group;
use tokio::time::timeout;

use super::command;
use super::settings::{Settings, Topology};
use crate::keys::RedisKeys;
use crate::server_url::{Host, Login, Tls};
use crate::{Error, Result};

const DIAL_TIMEOUT: Duration = Duration::from_millis(1_500);
/// `SET` takes `NX` and `GET` together from this release on.
const MAJOR_VERSION_MIN: u32 = 7;

pub struct Shard {
    name: String,
    connection: MultiplexedConnection,
}

pub struct Shards {
    shards: Vec<Shard>,
    /// For each group, the place of its shard.
    places: Vec<usize>,
    given_up: AtomicBool,
}

impl Shards {
    /// Asks every host at once, so that a frozen one costs nothing.
    pub async fn dial(settings: &Settings) -> Result<Self> {
        let tries = settings.hosts.iter().map(|host| Self::dial_through(host, settings).boxed());
        let dialled = timeout(DIAL_TIMEOUT, select_ok(tries)).await;
        Ok(dialled.map_err(|_| Error::timed_out(&settings.name, DIAL_TIMEOUT))??.0)
    }

    async fn dial_through(host: &Host, settings: &Settings) -> Result<Self> {
        let tls = settings.tls.as_ref();
        let (masters, places) = match &settings.topology {
            Topology::Standalone => (vec![host.clone()], vec![0; Group::COUNT]),
            Topology::Sentinel { master, login } => {
                (vec![Shard::open(host, login, 0, tls).await?.find_master(master).await?], vec![0; Group::COUNT])
            }
            Topology::Cluster => Shard::open(host, &settings.login, 0, tls).await?.find_slots(host).await?,
        };
        let shards = masters.iter().map(|master| async move {
            let shard = Shard::open(master, &settings.login, settings.database, tls).await?;
            shard.check(&settings.topology).await.map(|()| shard)
        });
        Ok(Self { shards: try_join_all(shards).await?, places, given_up: AtomicBool::new(false) })
    }

    pub fn all(&self) -> &[Shard] {
        &self.shards
    }

    pub fn place_of(&self, group: Group) -> usize {
        self.places[group.index()]
    }

    pub fn of(&self, group: Group) -> &Shard {
        &self.shards[self.place_of(group)]
    }

    pub fn some_group_of_each(&self) -> impl Iterator<Item = Group> {
        (0..self.shards.len()).filter_map(|place| Group::all().find(|group| self.place_of(*group) == place))
    }

    pub fn give_up(&self) {
        self.given_up.store(true, Ordering::Relaxed);
    }

    pub fn is_given_up(&self) -> bool {
        self.given_up.load(Ordering::Relaxed)
    }
}

impl Shard {
    pub async fn ask<T: FromRedisValue>(&self, command: Cmd) -> Result<T> {
        command.query_async(&mut self.connection.clone()).await.map_err(|error| self.failure(error))
    }

    /// One reply for each command, which may be an error.
    pub async fn send(&self, pipeline: &Pipeline) -> Result<Vec<Value>> {
        let replies = self.connection.clone().send_packed_commands(pipeline, 0, pipeline.len()).await;
        match replies.map_err(|error| self.failure(error))? {
            replies if replies.len() == pipeline.len() => Ok(replies),
            _ => Err(self.failure("it answered only some commands")),
        }
    }

    pub fn failure(&self, cause: impl ToString) -> Error {
        Error::unavailable(&self.name, cause)
    }

    async fn open(host: &Host, login: &Login, database: i64, tls: Option<&Tls>) -> Result<Self> {
        let name = format!("Redis at {host}");
        let client = client(host, login, database, tls).map_err(|error| Error::Settings(format!("{name}: {error}")))?;
        // The callers have deadlines; the library's would cut off a long pipeline.
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        match client.get_multiplexed_async_connection_with_config(&config).await {
            Ok(connection) => Ok(Self { name, connection }),
            Err(error) => Err(Error::unavailable(&name, error)),
        }
    }

    /// Uses `HELLO`, which no access list can deny.
    async fn check(&self, topology: &Topology) -> Result<()> {
        let refuse = |why: &str| Err(Error::Settings(format!("{} {why}", self.name)));
        let too_old =
            |version: &str| refuse(&format!("is {version}; Tickring needs Redis {MAJOR_VERSION_MIN} or later"));
        let hello: HashMap<String, Value> = match self.ask(command(&[b"HELLO", b"2"])).await {
            Err(Error::Unavailable { cause, .. }) if cause.contains("unknown command") => {
                return too_old("older than 6");
            }
            Err(Error::Unavailable { cause, .. }) if cause.contains("NOAUTH") => {
                return refuse("needs a password: redis://:PASSWORD@HOST");
            }
            answer => answer?,
        };
        let field = |name| hello.get(name).and_then(|it| String::from_redis_value_ref(it).ok()).unwrap_or_default();
        let version = field("version");
        if version.split('.').next().and_then(|major| major.parse().ok()).is_some_and(|n: u32| n < MAJOR_VERSION_MIN) {
            return too_old(&format!("version {version}"));
        }
        match (field("mode").as_str(), topology) {
            ("sentinel", _) => refuse("is a Sentinel: use redis+sentinel://HOSTS/MASTER"),
            ("cluster", Topology::Standalone) => refuse("is part of a Redis Cluster: use redis+cluster://HOSTS"),
            _ if field("role") == "replica" => Err(self.failure("it is a read-only replica")),
            _ => Ok(()),
        }
    }

    async fn find_master(&self, master: &str) -> Result<Host> {
        let found: Option<(String, u16)> =
            self.ask(command(&[b"SENTINEL", b"GET-MASTER-ADDR-BY-NAME", master.as_bytes()])).await?;
        let (name, port) =
            found.ok_or_else(|| self.failure(format!("this Sentinel has no master named {master:?}")))?;
        Ok(Host { name, port })
    }

    /// The masters that hold some group, and each group's place among them.
    async fn find_slots(&self, asked: &Host) -> Result<(Vec<Host>, Vec<usize>)> {
        let rows: Vec<Vec<Value>> = self.ask(command(&[b"CLUSTER", b"SLOTS"])).await?;
        let ranges: Vec<_> = rows.iter().filter_map(|row| slot_range(row, asked)).collect();
        let by_slot: HashMap<Slot, &Host> = (ranges.iter())
            .flat_map(|(slots, master)| slots.clone().filter_map(Slot::new).map(move |slot| (slot, master)))
            .collect();
        let (mut masters, mut places) = (Vec::new(), Vec::new());
        for group in Group::all() {
            let master = *(by_slot.get(&Slot::for_key(RedisKeys::prefix(group))))
                .ok_or_else(|| self.failure("some of the cluster's slots have no master"))?;
            places.push(masters.iter().position(|known| known == master).unwrap_or_else(|| {
                masters.push(master.clone());
                masters.len() - 1
            }));
        }
        Ok((masters, places))
    }
}

fn slot_range(row: &[Value], asked: &Host) -> Option<(std::ops::RangeInclusive<u16>, Host)> {
    let [Value::Int(first), Value::Int(last), Value::Array(master), ..] = row else { return None };
    let [name, Value::Int(port), ..] = &master[..] else { return None };
    let short = |number: &i64| u16::try_from(*number).ok();
    // A server that does not know its own address leaves it out.
    let name = String::from_redis_value_ref(name).ok().filter(|name| !name.is_empty());
    let host = Host { name: name.unwrap_or_else(|| asked.name.clone()), port: short(port)? };
    Some((short(first)?..=short(last)?, host))
}

fn client(host: &Host, login: &Login, database: i64, tls: Option<&Tls>) -> RedisResult<Client> {
    let mut redis = RedisConnectionInfo::default().set_db(database).set_skip_set_lib_name();
    if let Some(user) = &login.user {
        redis = redis.set_username(user);
    }
    if let Some(password) = &login.password {
        redis = redis.set_password(password);
    }
    let address = match tls {
        Some(_) => {
            ConnectionAddr::TcpTls { host: host.name.clone(), port: host.port, insecure: false, tls_params: None }
        }
        None => ConnectionAddr::Tcp(host.name.clone(), host.port),
    };
    let tcp = TcpSettings::default().set_nodelay(true);
    let info = address.into_connection_info()?.set_redis_settings(redis).set_tcp_settings(tcp);
    let Some(tls) = tls.cloned() else { return Client::open(info) };
    let client_tls = tls.identity.map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });
    Client::build_with_tls(info, TlsCertificates { client_tls, root_cert: tls.ca })
}
