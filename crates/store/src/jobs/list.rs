//! Lists and counts of jobs. A search reads only an index; the rows of one page are fetched afterwards.

use std::collections::{BTreeMap, BTreeSet};

use tickring_model::NAME_CHARS_MAX;

use super::tags::Tag;
use super::{JobRow, by_path};
use crate::sql::{Engine, Lane, Session, Value, values};
use crate::{PAGE_MAX, Result, Store};

/// Counting stops here, unless the filter is only by namespace and pause.
pub const COUNT_MAX: u64 = 10_000;
/// Of several tags, the one with the fewest jobs leads. They are counted this far.
const SAMPLE_MAX: usize = 2_000;

/// A job must meet every part. Empty text is no condition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JobFilter {
    /// `None` for all.
    pub namespaces: Option<Vec<String>>,
    pub labels: Vec<(String, String)>,
    pub owner: String,
    pub set: String,
    /// Of the whole job.
    pub paused: Option<bool>,
    /// Text that the name contains. ASCII letters match in either case.
    pub search: String,
}

#[derive(Clone, Debug)]
pub struct JobPage {
    /// In order of path, byte by byte.
    pub jobs: Vec<JobRow>,
    /// What to pass as `after`, if there are more.
    pub next: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NamespaceCount {
    pub jobs: u64,
    pub paused: u64,
}

impl Store {
    /// The jobs whose paths come after `after`, which is empty for the first page.
    pub async fn list_jobs(&self, filter: &JobFilter, after: &str, limit: usize) -> Result<JobPage> {
        let limit = limit.clamp(1, PAGE_MAX);
        let mut snapshot = self.database().snapshot(Lane::Request, "list jobs").await?;
        let mut paths = matching(&mut snapshot, filter, after, limit + 1).await?;
        let next = (paths.len() > limit).then(|| paths[limit - 1].clone());
        paths.truncate(limit);
        let mut jobs = by_path(&mut snapshot, paths).await?;
        jobs.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(JobPage { jobs, next })
    }

    /// See [`COUNT_MAX`].
    pub async fn count_jobs(&self, filter: &JobFilter) -> Result<u64> {
        if *filter
            != (JobFilter { namespaces: filter.namespaces.clone(), paused: filter.paused, ..JobFilter::default() })
        {
            let mut session = self.database().read(Lane::Request, "count jobs").await?;
            return Ok(matching(&mut session, filter, "", COUNT_MAX as usize).await?.len() as u64);
        }
        let mut counts = self.namespaces().await?;
        counts.retain(|name, _| filter.namespaces.as_ref().is_none_or(|names| names.contains(name)));
        let count = |count: NamespaceCount| match filter.paused {
            None => count.jobs,
            Some(true) => count.paused,
            Some(false) => count.jobs.saturating_sub(count.paused),
        };
        Ok(counts.into_values().map(count).sum())
    }

    /// Those that have jobs.
    pub async fn namespaces(&self) -> Result<BTreeMap<String, NamespaceCount>> {
        let mut session = self.database().read(Lane::Request, "count jobs").await?;
        let rows = session.rows("SELECT name, jobs, paused FROM tickring_namespaces WHERE jobs > 0", &[]).await?;
        rows.iter().map(|row| Ok((row.text(0)?, NamespaceCount { jobs: row.int(1)?, paused: row.int(2)? }))).collect()
    }
}

/// The first `limit` paths after `after`, in order.
pub(crate) async fn matching(
    session: &mut Session,
    filter: &JobFilter,
    after: &str,
    limit: usize,
) -> Result<Vec<String>> {
    let mut tags: Vec<Tag> = filter.labels.iter().map(|(key, value)| Tag::label(key, value)).collect();
    tags.extend((!filter.owner.is_empty()).then(|| Tag::owner(&filter.owner)));
    tags.extend((!filter.set.is_empty()).then(|| Tag::set(&filter.set)));
    tags.extend((filter.paused == Some(true)).then(Tag::paused));
    let search = Search::new(session.engine(), rarest(session, &tags).await?, &tags, filter);

    // A namespace's paths lie between "NAME/" and "NAME0".
    let ranges: BTreeSet<(String, Option<String>)> = match &filter.namespaces {
        Some(names) => names
            .iter()
            .filter(|name| !name.contains('/'))
            .map(|name| (format!("{name}/"), Some(format!("{name}0"))))
            .collect(),
        None => [(String::new(), None)].into(),
    };
    let mut paths = Vec::new();
    for (start, end) in ranges {
        if paths.len() < limit && end.as_deref().is_none_or(|end| after < end) {
            let (sql, values) = search.query(start.as_str().max(after), end.as_deref(), limit - paths.len());
            for row in session.rows(&sql, &values).await? {
                paths.push(row.text(0)?);
            }
        }
    }
    Ok(paths)
}

async fn rarest(session: &mut Session, tags: &[Tag]) -> Result<Option<Tag>> {
    if tags.len() < 2 {
        return Ok(tags.first().copied());
    }
    let sql = "SELECT COUNT(*) FROM (SELECT 1 AS one FROM tickring_tags WHERE entry > ? AND entry < ? LIMIT ?) t";
    let mut counts = BTreeMap::new();
    for tag in tags {
        counts.insert(session.int::<u64>(sql, &values![tag.prefix(), tag.end(), SAMPLE_MAX]).await?, *tag);
    }
    Ok(counts.into_values().next())
}

/// A walk along one tag's entries or, with none, along the jobs' paths.
struct Search {
    lead: Option<Tag>,
    path: String,
    conditions: String,
    values: Vec<Value>,
}

impl Search {
    fn new(engine: Engine, lead: Option<Tag>, tags: &[Tag], filter: &JobFilter) -> Self {
        let path = lead.map_or("d.path".into(), |_| format!("SUBSTR(d.entry, {})", Tag::PREFIX_CHARS + 1));
        let (mut conditions, mut values) = (String::new(), Vec::new());
        if !filter.search.is_empty() {
            conditions += &format!(" AND {}", engine.like(&path));
            // No name is longer, and a namespace has no slash.
            let search: String = filter.search.chars().take(NAME_CHARS_MAX + 1).collect();
            values.push(format!("%/%{}%", search.replace('!', "!!").replace('%', "!%").replace('_', "!_")).into());
        }
        let others = tags.iter().filter(|tag| Some(**tag) != lead).map(|tag| (*tag, 1));
        for (tag, count) in others.chain((filter.paused == Some(false)).then(|| (Tag::paused(), 0))) {
            conditions +=
                &format!(" AND (SELECT COUNT(*) FROM tickring_tags o WHERE o.entry = CONCAT(?, {path})) = {count}");
            values.push(tag.prefix().into());
        }
        Self { lead, path, conditions, values }
    }

    fn query(&self, after: &str, end: Option<&str>, limit: usize) -> (String, Vec<Value>) {
        let (table, key, after, end) = match self.lead {
            Some(tag) => {
                ("tickring_tags", "d.entry", tag.entry(after), Some(end.map_or(tag.end(), |end| tag.entry(end))))
            }
            None => ("tickring_jobs", "d.path", after.into(), end.map(String::from)),
        };
        let below = if end.is_some() { format!(" AND {key} < ?") } else { String::new() };
        let Self { path, conditions, .. } = self;
        let sql = format!("SELECT {path} FROM {table} d WHERE {key} > ?{below}{conditions} ORDER BY {key} LIMIT ?");
        let bounds = [after].into_iter().chain(end).map(Value::from);
        (sql, bounds.chain(self.values.clone()).chain([limit.min(i32::MAX as usize).into()]).collect())
    }
}
