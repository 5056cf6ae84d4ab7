//! Chooses an attempt's address, and the next one when it is not taken.

use std::borrow::Cow;
use std::sync::Arc;

use tickring_model::template::{Landing, has_placeholder};
use tickring_model::{Address, AddressKind, Addresses, Dispatch, Ms, Outcome, Target, Verdict, host_is_allowed};
use tokio::time::Instant;
use url::Position;

use crate::attempt::{Attempt, Fallback, Route, fatal, not_taken};
use crate::fill::Filler;
use crate::host::Host;
use crate::net::TlsIdentity;
use crate::secrets::Secrets;
use crate::targets::Shared;
use crate::{command, handler};

/// Attempts that follow each other to one host are queued under one lock.
pub(crate) fn start(shared: &Arc<Shared>, dispatches: Vec<Dispatch>) {
    let queued = Instant::now();
    let mut run = Vec::with_capacity(dispatches.len());
    let mut run_host: Option<Arc<Host>> = None;
    let mut for_handlers = Vec::new();
    for dispatch in dispatches {
        if matches!(dispatch.job.target, Target::Handler(_)) {
            for_handlers.push(dispatch);
            continue;
        }
        if matches!(dispatch.job.target, Target::Command(_)) {
            command::start(shared, dispatch);
            continue;
        }
        let mut attempt = Attempt { dispatch, queued, bounces: 0, route: None };
        if !run_host.as_ref().zip(run.last()).is_some_and(|(host, last)| goes_the_same_way(&attempt, last, host)) {
            match first_host(shared, &mut attempt) {
                Ok(host) if run_host.as_ref().is_some_and(|current| Arc::ptr_eq(current, &host)) => {}
                Ok(host) => run_host.replace(host).into_iter().for_each(|previous| previous.push(&mut run)),
                Err(outcome) => {
                    end(shared, attempt, None, outcome);
                    continue;
                }
            }
        }
        run.push(attempt);
    }
    if let Some(host) = run_host {
        host.push(&mut run);
    }
    if !for_handlers.is_empty() {
        handler::start(shared, for_handlers);
    }
}

/// Reports the attempt, unless it was not taken and has another address to try.
pub(crate) fn end(shared: &Arc<Shared>, mut attempt: Attempt, started: Option<Ms>, mut outcome: Outcome) {
    if outcome.verdict == Verdict::NotTaken {
        match next_host(shared, &mut attempt) {
            Some(Ok(host)) => return host.push(&mut vec![Attempt { queued: Instant::now(), bounces: 0, ..attempt }]),
            Some(Err(refusal)) => outcome = refusal,
            None => {}
        }
    }
    if let Some(route) = &attempt.route {
        outcome = route.secrets.scrub(outcome);
    }
    shared.report(attempt.dispatch.id, started, outcome);
}

fn goes_the_same_way(attempt: &Attempt, last: &Attempt, host: &Host) -> bool {
    let job = &attempt.dispatch.job;
    plain_address(&job.target) == Some((host.kind, &*host.key)) && job.namespace() == last.dispatch.job.namespace()
}

fn listed(target: &Target) -> Option<&Addresses> {
    match target {
        Target::Http(http) => http.several(),
        Target::Grpc(grpc) => Some(&grpc.addresses),
        Target::Dubbo(dubbo) => Some(&dubbo.addresses),
        _ => None,
    }
}

/// The text that names the host of a target that has one address, with nothing to fill in.
fn plain_address(target: &Target) -> Option<(AddressKind, &str)> {
    match (target, listed(target)) {
        _ if target.tls().is_some() => None,
        (Target::Http(http), _) => Some((AddressKind::Http, http.plain_url()?.0)),
        (_, Some(Addresses::Ordered(list))) if list.len() == 1 && !has_placeholder(&list[0]) => {
            Some((target.address_kind(), &list[0]))
        }
        _ => None,
    }
}

fn first_host(shared: &Arc<Shared>, attempt: &mut Attempt) -> Result<Arc<Host>, Outcome> {
    let target = &attempt.dispatch.job.target;
    if let Some((kind, key)) = plain_address(target) {
        let host = shared.hosts.get(shared, kind, key, || Ok((Address::parse(key, kind).map_err(fatal)?, None)))?;
        return check_allowed(shared, &attempt.dispatch, &host.address).map(|()| host);
    }
    let order: Vec<usize> = match (target, listed(target)) {
        (Target::Http(_), None) => vec![0],
        (_, None) => return Err(fatal("this job has no address to call")),
        (_, Some(Addresses::Ordered(list))) => (0..list.len()).collect(),
        (_, Some(Addresses::ByDatacenter(map))) => {
            let datacenters = shared.context.datacenters();
            let mut on: Vec<_> = map.keys().enumerate().filter(|(_, name)| !datacenters.off.contains(*name)).collect();
            on.sort_by_key(|(_, name)| **name != datacenters.own);
            on.into_iter().map(|(index, _)| index).collect()
        }
    };
    let fallbacks = order.into_iter().rev().map(Fallback::Listed).collect();
    attempt.route = Some(Box::new(Route { fallbacks, ..Route::default() }));
    next_host(shared, attempt).unwrap_or_else(|| Err(not_taken("every datacenter that has an address is off")))
}

fn next_host(shared: &Arc<Shared>, attempt: &mut Attempt) -> Option<Result<Arc<Host>, Outcome>> {
    let route = attempt.route.as_mut()?;
    let next = route.fallbacks.pop()?;
    Some(locate(shared, &attempt.dispatch, &next, route))
}

fn locate(shared: &Arc<Shared>, dispatch: &Dispatch, next: &Fallback, route: &mut Route) -> Result<Arc<Host>, Outcome> {
    let target = &dispatch.job.target;
    let kind = target.address_kind();
    let mut filler = Filler { dispatch, context: &*shared.context, secrets: &mut route.secrets };
    let (template, text) = match next {
        Fallback::Listed(index) => {
            let template = target.addresses()[*index];
            (template, filler.fill(template, Landing::Address)?)
        }
        Fallback::Discovered(address) => ("", Cow::Borrowed(&**address)),
    };
    let tls = target.tls().map(|tls| TlsIdentity::fill(tls, &mut filler)).transpose()?;
    let mut address = Address::parse(&text, kind).map_err(|why| fatal(format!("{template}: {why}")))?;
    if template.starts_with("${secret.") {
        hide_parts(&address, &mut route.secrets);
    }
    check_allowed(shared, dispatch, &address)?;
    route.url = address.url.take();
    let mut key = match &route.url {
        Some(url) => format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPort]),
        None => text.into_owned(),
    };
    if let Some(tls) = &tls {
        // A connection that one certificate opened must not carry another's calls.
        key = format!("{key} {:x}", tls.digest());
    }
    shared.hosts.get(shared, kind, &key, || Ok((address, tls)))
}

/// Errors name a host, and replies quote a path, without the rest of the secret that they came from.
fn hide_parts(address: &Address, secrets: &mut Secrets) {
    address.servers.iter().for_each(|(host, _)| secrets.add(host.as_str().into()));
    if let Some(url) = &address.url {
        let parts = [Some(url.path()).filter(|path| *path != "/"), url.query()];
        parts.into_iter().flatten().for_each(|part| secrets.add(part.into()));
    }
}

fn check_allowed(shared: &Shared, dispatch: &Dispatch, address: &Address) -> Result<(), Outcome> {
    let namespace = dispatch.job.namespace();
    let Some(patterns) = shared.context.allowed_hosts(namespace) else { return Ok(()) };
    match address.servers.iter().find(|(host, port)| !host_is_allowed(&patterns, host, *port)) {
        Some((host, port)) => {
            Err(fatal(format!("{host}:{port} is not among the hosts that namespace {namespace} may call")))
        }
        None => Ok(()),
    }
}
