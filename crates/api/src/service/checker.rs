//! Checks each entry of an apply, and gathers the good ones.

use std::sync::Arc;

use tickring_model::{
    AddressKind, Compiler, Invalid, Target, ValidCalendar, ValidJob, host_is_allowed, literal_hosts, validate_alert,
    validate_pool,
};
use tickring_proto::{AlertSpec, ApplyRequest, CalendarSpec, JobSpec, PoolSpec, Problem};
use tickring_store::{ApplyBatch, Catalog};

use crate::credentials::{HIDDEN, has_hidden};
use crate::error::shortened;
use crate::{Caller, Error, Refusal, Result};

/// With this many, the rest of the apply is not read.
const PROBLEMS_MAX: usize = 20;
/// Of calendars, pools and alerts together, which every node holds in memory.
const RESOURCES_MAX: usize = 10_000;

pub(super) struct Checker {
    caller: Caller,
    catalog: Arc<Catalog>,
    compiler: Compiler,
    /// For entries that name none.
    namespace: String,
    batch: ApplyBatch,
    problems: Vec<Problem>,
    refusal: Refusal,
}

enum Fault {
    Invalid(Invalid),
    Forbidden(Invalid),
}

impl From<Invalid> for Fault {
    fn from(invalid: Invalid) -> Self {
        Self::Invalid(invalid)
    }
}

fn forbidden(field: &str) -> impl FnOnce(Error) -> Fault {
    move |error| Fault::Forbidden(Invalid::new(field, error.message))
}

impl Checker {
    /// Takes the options of an apply's first part, but not its entries.
    pub fn new(caller: &Caller, catalog: Arc<Catalog>, first: &ApplyRequest) -> Result<Self> {
        if !first.set.is_empty() {
            tickring_model::check_name("set", &first.set)?;
        }
        let batch = ApplyBatch {
            dry_run: first.dry_run,
            create_paused: first.create_paused,
            set: first.set.clone(),
            prune: first.prune,
            prune_namespaces: caller.scope(&first.namespace)?.namespaces(),
            ..ApplyBatch::default()
        };
        let (caller, namespace, compiler) = (caller.clone(), first.namespace.clone(), Compiler::new());
        Ok(Self { caller, catalog, compiler, namespace, batch, problems: Vec::new(), refusal: Refusal::Invalid })
    }

    /// Fails as soon as the part has a fault.
    pub fn add(mut self, part: ApplyRequest) -> Result<Self> {
        macro_rules! check {
            ($kind:literal, $entries:ident, $check:ident) => {
                let before = self.batch.$entries.len();
                for (index, mut entry) in (before..).zip(part.$entries) {
                    match self.place(&mut entry.namespace).and_then(|()| self.$check(&mut entry)) {
                        Ok(valid) => self.batch.$entries.push(valid),
                        Err(fault) => self.note($kind, index, &entry.name, fault)?,
                    }
                }
            };
        }
        let resources = [self.batch.calendars.len(), self.batch.pools.len(), self.batch.alerts.len()];
        if resources.into_iter().chain([part.calendars.len(), part.pools.len(), part.alerts.len()]).sum::<usize>()
            > RESOURCES_MAX
        {
            return Err(
                Refusal::TooLarge.because(format!("over the limit of {RESOURCES_MAX} calendars, pools and alerts"))
            );
        }
        check!("calendar", calendars, calendar);
        check!("pool", pools, pool);
        check!("alert", alerts, alert);
        check!("job", jobs, job);
        if !self.problems.is_empty() {
            return Err(Error::of_problems(self.refusal, self.problems));
        }
        for (path, version) in part.expected_versions {
            let not_a_path = || Refusal::Invalid.because(format!("expected_versions: {path:?} is not NAMESPACE/NAME"));
            let (namespace, name) = path.split_once('/').ok_or_else(not_a_path)?;
            tickring_model::check_name("expected_versions", name)?;
            self.batch.expected_versions.insert(format!("{}/{name}", self.caller.namespace(namespace)?), version);
        }
        Ok(self)
    }

    pub fn finish(self) -> ApplyBatch {
        self.batch
    }

    fn note(&mut self, kind: &str, index: usize, name: &str, fault: Fault) -> Result<()> {
        let (Fault::Invalid(Invalid { field, message }) | Fault::Forbidden(Invalid { field, message })) = &fault;
        let (field, message) = (shortened(field.clone()), shortened(message.clone()));
        let name = name.chars().take(tickring_model::NAME_CHARS_MAX).collect();
        self.problems.push(Problem { kind: kind.into(), index: Some(index as u64), name, field, message });
        if matches!(fault, Fault::Forbidden(_)) {
            self.refusal = Refusal::Forbidden;
        }
        match self.problems.len() < PROBLEMS_MAX {
            true => Ok(()),
            false => Err(Error::of_problems(self.refusal, std::mem::take(&mut self.problems))),
        }
    }

    fn place(&self, namespace: &mut String) -> Result<(), Fault> {
        if namespace.is_empty() {
            namespace.clone_from(&self.namespace);
        } else {
            tickring_model::check_namespace(namespace)?;
        }
        self.caller.namespace(namespace).map(drop).map_err(forbidden("namespace"))
    }

    fn calendar(&self, spec: &mut CalendarSpec) -> Result<ValidCalendar, Fault> {
        Ok(ValidCalendar::new(spec.clone())?)
    }

    fn pool(&self, spec: &mut PoolSpec) -> Result<PoolSpec, Fault> {
        Ok(validate_pool(spec).map(|()| spec.clone())?)
    }

    fn alert(&self, spec: &mut AlertSpec) -> Result<AlertSpec, Fault> {
        validate_alert(spec)?;
        if spec.webhook.contains(HIDDEN) {
            return Err(from_viewer());
        }
        self.check_hosts(&spec.namespace, "webhook", AddressKind::Http, &[&spec.webhook])?;
        Ok(spec.clone())
    }

    fn job(&mut self, spec: &mut JobSpec) -> Result<ValidJob, Fault> {
        self.caller.require_fit_to_apply(spec).map_err(forbidden("command"))?;
        if has_hidden(spec) {
            return Err(from_viewer());
        }
        let valid = self.compiler.validate(spec)?;
        if self.catalog.allowed_hosts.contains_key(&spec.namespace) {
            let target = Target::from_spec(spec).map_err(Invalid::from)?;
            let (kind, addresses) = (target.address_kind(), target.addresses());
            let field = match kind {
                AddressKind::Http => "http",
                AddressKind::Grpc => "grpc",
                AddressKind::Dubbo => "dubbo",
            };
            self.check_hosts(&spec.namespace, field, kind, &addresses)?;
        }
        Ok(valid)
    }

    /// A host that comes from a placeholder is checked when it is called, as every host is again.
    fn check_hosts(&self, namespace: &str, field: &str, kind: AddressKind, addresses: &[&str]) -> Result<(), Fault> {
        let Some(allowed) = self.catalog.allowed_hosts.get(namespace) else { return Ok(()) };
        let mut servers = addresses.iter().flat_map(|address| literal_hosts(address, kind));
        let Some((host, port)) = servers.find(|(host, port)| !host_is_allowed(allowed, host, *port)) else {
            return Ok(());
        };
        let message =
            format!("the namespace {namespace:?} may not call {host}:{port}; it may call {}", allowed.join(", "));
        Err(Fault::Forbidden(Invalid::new(field, message)))
    }
}

fn from_viewer() -> Fault {
    Invalid::new(
        "",
        format!("it holds {HIDDEN} in place of a credential, so it is a viewer's copy; export it as an operator"),
    )
    .into()
}
