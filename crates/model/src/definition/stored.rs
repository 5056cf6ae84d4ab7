//! A job as the store keeps it. See `codec` before changing a field.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;
use serde::{Deserialize, Serialize};
use tickring_proto::JobSpec;

use super::validate::trigger_key;
use super::{CalendarHash, CompileError};
use crate::{Behind, Cursor, JobId, Ms, Span, codec};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredJob {
    pub id: JobId,
    pub version: u64,
    /// The normalised `JobSpec`, without any `paused`.
    pub(super) encoded: Bytes,
    /// The whole job. A single trigger's pause is in its span.
    pub paused: bool,
    pub deleted: bool,
    pub created_at: Ms,
    pub created_by: String,
    pub updated_at: Ms,
    pub updated_by: String,
    /// The name that it was applied under, or empty.
    pub set: String,
    /// Oldest first.
    pub spans: Vec<StoredSpan>,
    pub only_if_updated: Vec<JobId>,
    /// The jobs that name this one in `after` or `only_if_updated`, in order.
    pub watchers: Vec<JobId>,
    /// The last few, oldest first.
    pub pauses: Vec<Pause>,
}

/// A [`Span`], whose fields these are, with the text of its trigger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredSpan {
    pub key: u32,
    pub version: u64,
    pub lineage: u64,
    pub origin: Ms,
    pub since: Ms,
    pub last: Ms,
    pub jitter: Ms,
    /// When, and at which version, it was closed.
    pub closed: Option<(Ms, u64)>,
    /// The newest span of a trigger that the job still has. Even closed it stays, since a resume starts from it.
    pub current: bool,
    /// Its trigger is paused singly.
    pub paused: bool,
    /// The `TriggerSpec`, with what it inherits from the job apart from `params`.
    pub(super) trigger: Bytes,
    pub calendars: Vec<CalendarHash>,
    pub after: Vec<JobId>,
    /// With a `count`: this many were used up to this instant, and the rest lie after it. For `at`: it is used.
    pub(super) counted: Option<(u64, Ms)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pause {
    pub from: Ms,
    /// `None` while it lasts.
    pub to: Option<Ms>,
    pub by: String,
    /// Empty for the whole job.
    pub trigger: String,
}

/// The fields of a `JobSpec` that lists are filtered by.
#[derive(Clone, PartialEq, Message)]
pub struct Heading {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub namespace: String,
    #[prost(string, tag = "4")]
    pub owner: String,
    #[prost(btree_map = "string, string", tag = "5")]
    pub labels: BTreeMap<String, String>,
}

impl StoredJob {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.encoded.len() + 192);
        codec::encode_into(&mut bytes, self);
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, CompileError> {
        codec::decode(bytes).map_err(CompileError::unreadable)
    }

    /// The job as an export shows it: with `paused` where it, or a trigger, is paused.
    pub fn spec(&self) -> Result<JobSpec, CompileError> {
        let mut spec = JobSpec::decode(&*self.encoded).map_err(CompileError::unreadable)?;
        spec.paused = self.paused.then_some(true);
        for trigger in &mut spec.triggers {
            trigger.paused = self.current(trigger_key(&trigger.name)).is_some_and(|span| span.paused).then_some(true);
        }
        Ok(spec)
    }

    /// Quicker than [`Self::spec`].
    pub fn heading(&self) -> Result<Heading, CompileError> {
        Heading::decode(&*self.encoded).map_err(CompileError::unreadable)
    }

    /// The calendar revisions that a [`super::Compiler`] must hold in order to compile or revise it. Some may repeat.
    pub fn calendars(&self) -> impl Iterator<Item = CalendarHash> {
        self.spans.iter().flat_map(|span| span.calendars.iter().copied())
    }

    /// The jobs that it waits for. Some may repeat.
    pub fn after(&self) -> impl Iterator<Item = JobId> {
        self.spans.iter().filter(|span| span.current).flat_map(|span| span.after.iter().copied())
    }

    /// The jobs that must have this one among their watchers, in order.
    pub fn parents(&self) -> Vec<JobId> {
        let mut parents: Vec<_> = self.after().chain(self.only_if_updated.iter().copied()).collect();
        parents.sort_unstable();
        parents.dedup();
        parents
    }

    /// Whether it is a tombstone that its group's cursor has passed.
    pub fn may_be_purged(&self, cursor: &Cursor) -> bool {
        self.deleted && cursor.version >= self.version && self.spans.iter().all(|span| span.is_passed(self.id, cursor))
    }

    pub(super) fn current(&self, key: u32) -> Option<&StoredSpan> {
        self.spans.iter().find(|span| span.current && span.key == key)
    }
}

impl StoredSpan {
    pub fn until(&self) -> Ms {
        self.closed.map_or(Span::OPEN, |(until, _)| until)
    }

    /// Whether it is closed, and each of its fires is in the store.
    pub(super) fn is_passed(&self, job: JobId, cursor: &Cursor) -> bool {
        let is_this = |behind: &Behind| (behind.job, behind.key, behind.version) == (job, self.key, self.version);
        self.closed.is_some_and(|(until, version)| {
            cursor.version >= version
                && cursor.at >= until.saturating_add(self.jitter)
                && !cursor.behind.iter().any(is_this)
        })
    }
}
