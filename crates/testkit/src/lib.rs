//! Throw-away servers for tests. Everything here panics on failure, with the server's log.
//!
//! Calls block, and work both inside and outside a tokio runtime.

mod background;
mod certificates;
mod database;
mod etcd;
mod http;
mod port;
mod proxy;
mod redis;
mod server;
mod sink;
mod wait;

pub use certificates::Certificates;
pub use database::{Database, Flavor};
pub use etcd::EtcdServer;
pub use http::http;
pub use port::free_port;
pub use proxy::Proxy;
pub use redis::{RedisCluster, RedisSentinel, RedisServer};
pub use server::{Server, find_program};
pub use sink::{Answer, Fire, Sink};
pub use wait::{PATIENCE, now_ms, wait_for, wait_until};
