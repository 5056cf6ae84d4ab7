//! Namespaces, and the hosts that each may call.

use std::collections::BTreeSet;

use tickring_proto::{Done, ListNamespacesRequest, ListNamespacesResponse, Namespace, SetNamespaceRequest};

use crate::{Caller, Refusal, Result, Service};

/// Every attempt is compared with each.
const HOSTS_MAX: usize = 256;

pub(crate) async fn set(service: &Service, caller: &Caller, request: SetNamespaceRequest) -> Result<Done> {
    let (namespace, hosts) = (caller.namespace(&request.namespace)?, &request.allowed_hosts);
    if hosts.len() > HOSTS_MAX {
        return Err(Refusal::TooLarge.because(format!("allowed_hosts: over the limit of {HOSTS_MAX}")));
    }
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "*.-_:[]/".contains(c);
    if let Some(bad) = hosts.iter().find(|host| host.is_empty() || host.contains("://") || !host.chars().all(is_plain))
    {
        let forms = "a name, *.DOMAIN, an address or a range, with an optional :PORT";
        return Err(Refusal::Invalid.because(format!("allowed_hosts: {bad:?} is not {forms}")));
    }
    service.store().set_allowed_hosts(namespace, hosts, &service.author(caller)).await?;
    service.node().catalog_changed().await;
    Ok(Done::default())
}

pub(crate) async fn list(
    service: &Service,
    caller: &Caller,
    _: ListNamespacesRequest,
) -> Result<ListNamespacesResponse> {
    let (counts, catalog) = (service.store().namespaces().await?, service.store().catalog().await?);
    let names: BTreeSet<_> =
        counts.keys().chain(catalog.allowed_hosts.keys()).filter(|name| caller.sees(name)).collect();
    let namespaces = names.into_iter().map(|name| Namespace {
        name: name.clone(),
        allowed_hosts: catalog.allowed_hosts.get(name).cloned().unwrap_or_default(),
        jobs: counts.get(name).map_or(0, |count| count.jobs),
    });
    Ok(ListNamespacesResponse { namespaces: namespaces.collect() })
}
