//! Claims on fires, in Redis.

mod settings;
mod shards;

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use redis::{Cmd, Pipeline, Value};
use tickring_model::{Claim, ClaimToken, Incarnation};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use self::settings::Settings;
use self::shards::{Shard, Shards};
use crate::keys::{self, RedisKeys};
use crate::{Error, Result};

/// Covers connecting, and waiting behind a whole second's claims.
const CALL_TIMEOUT: Duration = Duration::from_secs(2);
/// Calls fail at once for this long after a failure to connect, rather than each trying.
const REDIAL_PAUSE: Duration = Duration::from_millis(100);
/// How long every key lives.
const KEEP_MS: &[u8] = b"30000";
const NOBODY: ClaimToken = ClaimToken { holder: Incarnation(0), epoch: 0, made_at: 0 };

#[derive(Clone)]
pub struct Claims {
    settings: Arc<Settings>,
    keys: RedisKeys,
    link: Arc<Mutex<Link>>,
}

enum Link {
    Closed,
    Open(Arc<Shards>),
    Failed(Instant, Error),
}

impl Claims {
    /// Checks the URL without contacting Redis. It is one of these, or the same starting with `rediss` for TLS:
    ///
    /// - `redis://[USER:PASSWORD@]HOST[:PORT][/DB]`
    /// - `redis+sentinel://[USER:PASSWORD@]HOST[:PORT],…/MASTER[/DB][?sentinel_user=…&sentinel_password=…]`
    /// - `redis+cluster://[USER:PASSWORD@]HOST[:PORT],…`
    pub fn new(url: &str, cluster: &str) -> Result<Self> {
        let settings = Settings::parse(url).map_err(|why| Error::Settings(format!("the Redis URL is wrong: {why}")))?;
        Ok(Self {
            settings: Arc::new(settings),
            keys: RedisKeys::new(cluster),
            link: Arc::new(Mutex::new(Link::Closed)),
        })
    }

    /// As [`Claims::new`], and fails unless Redis 7 or later takes a write.
    pub async fn connect(url: &str, cluster: &str) -> Result<Self> {
        let claims = Self::new(url, cluster)?;
        claims.ping().await?;
        Ok(claims)
    }

    /// The claims that were lost, by rising index, each with the token that holds it. After an error any of them
    /// may have been made, and asking again is safe.
    pub async fn claim(&self, claims: &[Claim]) -> Result<Vec<(usize, ClaimToken)>> {
        self.call(|shards| async move {
            let each = shards.all().iter().enumerate().map(|(place, shard)| {
                let is_here = |index: &usize| shards.place_of(claims[*index].run.job.group()) == place;
                self.claim_on(shard, claims, (0..claims.len()).filter(is_here).collect())
            });
            let mut lost = try_join_all(each).await?.concat();
            lost.sort_unstable_by_key(|(index, _)| *index);
            Ok(lost)
        })
        .await
    }

    /// Writes to every shard, so it fails if one is read-only or out of memory.
    pub async fn ping(&self) -> Result<()> {
        self.call(|shards| async move {
            let writes = shards.some_group_of_each().map(|group| shards.of(group).ask(put(RedisKeys::ping(group))));
            try_join_all(writes).await.map(drop::<Vec<()>>)
        })
        .await
    }

    /// A node that then finds the nonce, within 30 s, uses the same Redis as this one.
    pub async fn put_nonce(&self, nonce: u64) -> Result<()> {
        self.call(|shards| async move { shards.of(RedisKeys::NONCE_GROUP).ask(put(RedisKeys::nonce(nonce))).await })
            .await
    }

    pub async fn has_nonce(&self, nonce: u64) -> Result<bool> {
        self.call(
            |shards| async move { shards.of(RedisKeys::NONCE_GROUP).ask(Cmd::exists(RedisKeys::nonce(nonce))).await },
        )
        .await
    }

    async fn claim_on(&self, shard: &Shard, claims: &[Claim], indexes: Vec<usize>) -> Result<Vec<(usize, ClaimToken)>> {
        if indexes.is_empty() {
            return Ok(Vec::new());
        }
        let (mut pipeline, mut key, mut token) = (Pipeline::with_capacity(indexes.len()), Vec::new(), Vec::new());
        for claim in indexes.iter().map(|index| &claims[*index]) {
            self.keys.claim(claim.run, &mut key);
            keys::write_token(claim.token, &mut token);
            pipeline.add_command(command(&[b"SET", &key, &token, b"NX", b"GET", b"PX", KEEP_MS]));
        }
        let mut lost = Vec::new();
        for (index, reply) in indexes.into_iter().zip(shard.send(&pipeline).await?) {
            let holder = match reply {
                Value::Nil => continue,
                Value::BulkString(value) => keys::read_token(&value).unwrap_or(NOBODY),
                Value::ServerError(error) if error.code() != "WRONGTYPE" => return Err(shard.failure(error)),
                _ => NOBODY,
            };
            let ours = claims[index].token;
            if (holder.holder, holder.epoch) != (ours.holder, ours.epoch) {
                lost.push((index, holder));
            }
        }
        Ok(lost)
    }

    /// Any failure drops the connections, so the next try finds the master anew. There is one more try if time is
    /// left, since a restart or failover shows only when a connection is next used.
    async fn call<T, F: Future<Output = Result<T>>>(&self, request: impl Fn(Arc<Shards>) -> F) -> Result<T> {
        let deadline = Instant::now() + CALL_TIMEOUT;
        let timed_out = |_| Error::timed_out(&self.settings.name, CALL_TIMEOUT);
        let try_once = || async {
            let shards = timeout_at(deadline, self.shards()).await.map_err(timed_out)??;
            let answer = timeout_at(deadline, request(shards.clone())).await.map_err(timed_out).flatten();
            answer.inspect_err(|_| shards.give_up())
        };
        match try_once().await {
            Err(_) if Instant::now() < deadline => try_once().await,
            answer => answer,
        }
    }

    async fn shards(&self) -> Result<Arc<Shards>> {
        let mut link = self.link.lock().await;
        match &*link {
            Link::Open(shards) if !shards.is_given_up() => return Ok(shards.clone()),
            Link::Failed(at, error) if at.elapsed() < REDIAL_PAUSE => return Err(error.clone()),
            _ => {}
        }
        let dialled = Shards::dial(&self.settings).await.map(Arc::new);
        *link = dialled.clone().map_or_else(|error| Link::Failed(Instant::now(), error), Link::Open);
        dialled
    }
}

/// Not `SET`, so that Redis's count of those is the count of claims.
fn put(key: Vec<u8>) -> Cmd {
    command(&[b"PSETEX", &key, KEEP_MS, b"1"])
}

fn command(words: &[&[u8]]) -> Cmd {
    let mut command = Cmd::with_capacity(words.len(), words.iter().map(|word| word.len()).sum());
    words.iter().for_each(|word| redis::RedisWrite::write_arg(&mut command, word));
    command
}
