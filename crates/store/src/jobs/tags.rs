//! One index for everything that jobs are looked up by. An entry is a tag's hash followed by a job's path, so a tag's
//! jobs are a range, in order of path.

use std::collections::BTreeSet;

use tickring_model::{JobId, StoredJob, Uses};
use xxhash_rust::xxh3::xxh3_64;

use crate::sql::{Session, values};
use crate::{ResourceKind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Tag(u64);

impl Tag {
    /// The length of [`Tag::prefix`].
    pub const PREFIX_CHARS: usize = 17;

    fn new(parts: &[&str]) -> Self {
        Self(xxh3_64(parts.join("\0").as_bytes()))
    }

    pub fn label(key: &str, value: &str) -> Self {
        Self::new(&["label", key, value])
    }

    pub fn owner(owner: &str) -> Self {
        Self::new(&["owner", owner])
    }

    pub fn set(set: &str) -> Self {
        Self::new(&["set", set])
    }

    pub fn paused() -> Self {
        Self::new(&["paused"])
    }

    pub fn uses(kind: ResourceKind, namespace: &str, name: &str) -> Self {
        Self::new(&[kind.name(), namespace, name])
    }

    pub fn watches(parent: JobId) -> Self {
        Self::new(&["watches", &parent.0.to_string()])
    }

    pub fn prefix(self) -> String {
        format!("{:016x}:", self.0)
    }

    /// Above every entry of this tag, and below those of the next.
    pub fn end(self) -> String {
        format!("{:016x};", self.0)
    }

    pub fn entry(self, path: &str) -> String {
        self.prefix() + path
    }

    /// The first `limit` jobs that have it, with their paths.
    pub async fn jobs(self, session: &mut Session, limit: usize) -> Result<Vec<(JobId, String)>> {
        let sql = "SELECT job, entry FROM tickring_tags WHERE entry > ? AND entry < ? ORDER BY entry LIMIT ?";
        let rows = session.rows(sql, &values![self.prefix(), self.end(), limit.min(i32::MAX as usize)]).await?;
        let path = |entry: String| entry.get(Self::PREFIX_CHARS..).unwrap_or_default().to_owned();
        rows.iter().map(|row| Ok((row.int(0)?, path(row.text(1)?)))).collect()
    }
}

pub(crate) fn of(job: &StoredJob) -> BTreeSet<Tag> {
    let mut tags = BTreeSet::new();
    if job.deleted {
        return tags;
    }
    tags.extend(job.paused.then(Tag::paused));
    tags.extend((!job.set.is_empty()).then(|| Tag::set(&job.set)));
    tags.extend(job.parents().into_iter().map(Tag::watches));
    if let Ok(spec) = job.spec() {
        tags.extend((!spec.owner.is_empty()).then(|| Tag::owner(&spec.owner)));
        tags.extend(spec.labels.iter().map(|(key, value)| Tag::label(key, value)));
        tags.extend(resources(&Uses::of(&spec)).map(|(kind, name)| Tag::uses(kind, &spec.namespace, name)));
    }
    tags
}

/// For a job whose row cannot say what they are. It reads the whole table.
pub(crate) async fn stored(session: &mut Session, job: JobId) -> Result<BTreeSet<Tag>> {
    let mut tags = BTreeSet::new();
    for row in session.rows("SELECT entry FROM tickring_tags WHERE job = ?", &values![job]).await? {
        tags.extend(row.text(0)?.split_once(':').and_then(|(hash, _)| u64::from_str_radix(hash, 16).ok()).map(Tag));
    }
    Ok(tags)
}

pub(crate) fn resources(uses: &Uses) -> impl Iterator<Item = (ResourceKind, &str)> {
    let calendars = uses.calendars.iter().map(|name| (ResourceKind::Calendar, name.as_str()));
    let pool = uses.pool.iter().map(|name| (ResourceKind::Pool, name.as_str()));
    calendars.chain(pool).chain(uses.alerts.iter().map(|name| (ResourceKind::Alert, name.as_str())))
}
