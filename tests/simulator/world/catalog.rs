//! What users do: writing jobs through the real validator, and asking for runs.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use tickring_engine::Input;
use tickring_model::*;

use super::World;

/// How a job's target answers.
#[derive(Clone, Debug)]
pub struct Behaviour {
    pub takes: RangeInclusive<Ms>,
    /// Percentages.
    pub fails: u32,
    pub refuses: u32,
}

impl Behaviour {
    pub const QUICK: Self = Self::taking(1..=20);

    pub const fn taking(takes: RangeInclusive<Ms>) -> Self {
        Self { takes, fails: 0, refuses: 0 }
    }
}

/// One job's whole life.
pub struct Definition {
    pub name: String,
    pub behaviour: Behaviour,
    /// Oldest first.
    pub versions: Vec<Job>,
    /// When each version was acknowledged as being in force. One whose owner could not be told is absent.
    pub acknowledged: BTreeMap<u64, Ms>,
}

#[derive(Default)]
pub struct Catalog {
    pub jobs: BTreeMap<JobId, Definition>,
    /// The jobs that are not deleted.
    pub named: References,
    /// How far ahead the clock of the node that serves writes is.
    pub skew: Ms,
    compiler: Compiler,
    tells: BTreeMap<u64, (JobId, u64)>,
}

impl World {
    /// Creates or updates a job, from the fields of a YAML map. It calls a URL unless it names a target.
    pub fn apply(&mut self, name: &str, fields: &str, behaviour: Behaviour) -> JobId {
        trace!(self, "apply {name}: {fields}");
        let target =
            if fields.contains("handler:") || fields.contains("http:") { "" } else { "http: {url: 'http://t'}," };
        let text = format!("{{name: {name}, {target} {fields}}}");
        let mut spec = file::parse_job(&text).unwrap_or_else(|fault| panic!("{text}: {fault}"));
        let valid = self.catalog.compiler.validate(&mut spec).unwrap_or_else(|invalid| panic!("{text}: {invalid}"));
        let references = self.catalog.named.clone();
        let apply = Apply { job: &valid, references: &references, set: "", create_paused: false };
        // Few buckets, so that jobs share groups.
        let id = references.jobs.get(name).copied().unwrap_or_else(|| valid.new_id(self.dice.bits() >> 5));
        self.catalog.named.jobs.insert(name.into(), id);
        let new = || Definition { name: name.into(), behaviour, versions: Vec::new(), acknowledged: BTreeMap::new() };
        self.catalog.jobs.entry(id).or_insert_with(new);
        self.revise(id, |compiler, old, write| match old {
            Some(old) => compiler.update(old, apply, write).unwrap(),
            None => Some(compiler.create(id, apply, write).unwrap()),
        });
        for parent in self.store.job(id).map(StoredJob::parents).unwrap_or_default() {
            self.revise(parent, |_, old, write| old?.with_watchers(old?.watchers.iter().copied().chain([id]), write));
        }
        id
    }

    pub fn pause(&mut self, id: JobId) {
        trace!(self, "pause {}", self.catalog.jobs[&id].name);
        self.revise(id, |_, old, write| old?.pause("", write).unwrap());
    }

    pub fn resume(&mut self, id: JobId, catch_up: bool) {
        trace!(self, "resume {}, catching up: {catch_up}", self.catalog.jobs[&id].name);
        self.revise(id, |compiler, old, write| compiler.resume(old?, "", catch_up, write).unwrap());
    }

    pub fn delete(&mut self, id: JobId) {
        trace!(self, "delete {}", self.catalog.jobs[&id].name);
        self.catalog.named.jobs.retain(|_, named| *named != id);
        self.revise(id, |_, old, write| old?.delete(write));
    }

    pub(super) fn expire(&mut self, jobs: Vec<(JobId, u64)>) {
        for (id, version) in jobs {
            if self.store.job(id).is_some_and(|job| job.version == version) {
                self.delete(id);
            }
        }
    }

    fn revise(
        &mut self,
        id: JobId,
        change: impl FnOnce(&mut Compiler, Option<&StoredJob>, Write) -> Option<StoredJob>,
    ) {
        let (group, catalog) = (id.group(), &mut self.catalog);
        self.store.purge_tombstones(group);
        let record = &mut self.store.groups[group.index()];
        let version = record.version + 1;
        let write = Write { now: self.now + catalog.skew, by: "user", version, cursor: &record.cursor };
        let old = record.jobs.get(&id).filter(|old| !old.deleted);
        let Some(stored) = change(&mut catalog.compiler, old, write) else { return };
        catalog.jobs.get_mut(&id).unwrap().versions.push(catalog.compiler.compile(&stored).unwrap());
        record.version = version;
        record.jobs.insert(id, stored);

        let ticket = self.number();
        self.catalog.tells.insert(ticket, (id, version));
        if self.store.row(group).owner.is_none() {
            self.told(ticket);
        } else if let Some((writer, owner)) = self.any_live().zip(self.owner_of(group)) {
            let tell = Input::Tell { ticket, versions: vec![(group, version)] };
            self.send_to_peer(writer, owner, move |world| world.feed(owner, tell));
        }
    }

    pub(super) fn told(&mut self, ticket: u64) {
        let (id, version) = self.catalog.tells.remove(&ticket).expect("a tell is answered once");
        let job = self.catalog.jobs.get_mut(&id).unwrap();
        trace!(self, "{} is in force at version {version}", job.name);
        job.acknowledged.insert(version, self.now);
    }

    fn post(&mut self, message: Message) {
        trace!(self, "post {message:x?}");
        let groups = self.store.post(vec![message]);
        let from = self.any_live();
        self.nudge(from, groups);
    }

    pub fn run(&mut self, job: JobId) -> RunId {
        let id = RunId { job, at: self.now + self.catalog.skew, slot: RunId::requested_slot(self.dice.bits()) };
        self.ledger.requested.push(id);
        self.post(Message::Run { id, trigger: None, params: None, by: "user".into() });
        id
    }

    pub fn cancel(&mut self, id: RunId) {
        self.ledger.cancelled.insert(id.job);
        self.post(Message::Cancel { id, by: "user".into() });
    }

    pub fn backfill(&mut self, job: JobId, from: Ms, to: Ms, parallel: u32) {
        let (slot, by) = (RunId::requested_slot(self.dice.bits()), "user".into());
        let backfill =
            Backfill { slot, from, to, parallel, params: None, by, succeeded: 0, unsuccessful: 0, ended: false };
        self.ledger.backfills.push((job, backfill.clone()));
        self.post(Message::Backfill { job, backfill });
    }

    pub fn cancel_backfill(&mut self, job: JobId, slot: u64) {
        self.ledger.cancelled.insert(job);
        self.post(Message::CancelBackfill { job, slot, by: "user".into() });
    }
}
