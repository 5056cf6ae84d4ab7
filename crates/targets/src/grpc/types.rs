//! Keeps the types that calls are encoded by.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use prost_reflect::{DescriptorPool, MethodDescriptor};
use rustc_hash::FxHashMap;
use tickring_model::Outcome;
use tokio::time::Instant;

use crate::attempt::{Stop, fatal};

/// Behind a proxy, a service can change while the connection stays.
const REFLECTED_FOR: Duration = Duration::from_secs(60);
/// A call that does not fit types older than this has them fetched again.
const DOUBTED_AFTER: Duration = Duration::from_secs(1);
/// A cache that reaches this size starts afresh.
const CACHED_MAX: usize = 256;

/// The jobs' own descriptor sets, by hash.
#[derive(Default)]
pub(crate) struct DescriptorSets(Mutex<FxHashMap<u128, DescriptorPool>>);

impl DescriptorSets {
    pub fn get(&self, hash: u128, encoded: &[u8]) -> Result<DescriptorPool, Outcome> {
        if let Some(pool) = self.0.lock().get(&hash) {
            return Ok(pool.clone());
        }
        // With the well-known types, which protoc leaves out unless it is told otherwise.
        let mut pool = DescriptorPool::global();
        pool.decode_file_descriptor_set(encoded).map_err(|error| fatal(format!("grpc.descriptor_set: {error}")))?;
        let mut sets = self.0.lock();
        if sets.len() == CACHED_MAX {
            sets.clear();
        }
        Ok(sets.entry(hash).or_insert(pool).clone())
    }
}

/// What one server has said, by service.
#[derive(Default)]
pub(super) struct Reflected {
    known: Mutex<HashMap<String, (Instant, DescriptorPool)>>,
    /// Held while asking, so that a burst asks once.
    asking: tokio::sync::Mutex<()>,
}

impl Reflected {
    pub async fn fit<T>(
        &self,
        service: &str,
        ask: impl Future<Output = Result<DescriptorPool, Stop>>,
        fit: impl Fn(DescriptorPool) -> Result<T, Outcome>,
    ) -> Result<T, Stop> {
        if let Some(Ok(fitted)) = self.younger_than(REFLECTED_FOR, service).map(&fit) {
            return Ok(fitted);
        }
        let _turn = self.asking.lock().await;
        if let Some(pool) = self.younger_than(DOUBTED_AFTER, service) {
            return Ok(fit(pool)?);
        }
        let pool = Box::pin(ask).await?;
        let mut known = self.known.lock();
        if known.len() == CACHED_MAX {
            known.clear();
        }
        known.insert(service.to_owned(), (Instant::now(), pool.clone()));
        Ok(fit(pool)?)
    }

    fn younger_than(&self, age: Duration, service: &str) -> Option<DescriptorPool> {
        self.known.lock().get(service).filter(|(asked, _)| asked.elapsed() < age).map(|(_, pool)| pool.clone())
    }
}

pub(super) fn find_method(pool: &DescriptorPool, service: &str, name: &str) -> Result<MethodDescriptor, Outcome> {
    let found = pool.get_service_by_name(service);
    let found = found.ok_or_else(|| fatal(format!("grpc.method: there is no service {service}")))?;
    match found.methods().find(|method| method.name() == name) {
        Some(method) if method.is_client_streaming() || method.is_server_streaming() => {
            Err(fatal(format!("grpc.method: {service}/{name} streams, and only unary methods can be called")))
        }
        Some(method) => Ok(method),
        None => {
            let names: Vec<_> = found.methods().map(|method| method.name().to_owned()).collect();
            Err(fatal(format!("grpc.method: {service} has no method {name}; it has {}", names.join(", "))))
        }
    }
}
