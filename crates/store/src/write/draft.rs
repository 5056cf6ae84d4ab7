//! What one transaction has read of the definitions, with its changes laid over it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tickring_model::{Compiler, Cursor, Group, JobId, StoredJob, ValidJob};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::plan::Plan;
use super::save::Unsaved;
use super::{Changed, Request, Selection};
use crate::jobs::tags::{self, Tag};
use crate::sql::{Lane, Session, Value};
use crate::{Author, Catalog, JobRow, Result, Store, StoreError, definitions, group, jobs};

pub(crate) struct Draft<'a> {
    pub tx: Session,
    pub compiler: tokio::sync::MutexGuard<'a, Compiler>,
    pub(super) catalog: Arc<Catalog>,
    /// Live jobs only.
    pub(super) jobs: FxHashMap<JobId, Known>,
    /// `None` for a path that is known to be free.
    pub(super) ids: FxHashMap<String, Option<JobId>>,
    pub(super) groups: BTreeMap<Group, (u64, Cursor)>,
    pub(super) unsaved: Unsaved,
}

#[derive(Clone)]
pub(super) struct Known {
    pub path: String,
    pub version: u64,
    /// `None` if the row cannot be read.
    pub stored: Option<Arc<StoredJob>>,
}

/// A request's new jobs get ids that can be known before it is served, so that their groups are read in one go.
pub(super) fn new_id(job: &ValidJob, seed: u64) -> JobId {
    job.new_id(xxh3_64_with_seed(job.path().as_bytes(), seed))
}

impl<'a> Draft<'a> {
    pub async fn begin(store: &'a Store, action: &'static str) -> Result<Self> {
        let mut tx = store.database().transaction(Lane::Definitions, action).await?;
        let catalog = store.lock_definitions(&mut tx).await?;
        Ok(Self {
            tx,
            compiler: store.shared.writes.compiler.lock().await,
            catalog,
            jobs: Default::default(),
            ids: Default::default(),
            groups: Default::default(),
            unsaved: Default::default(),
        })
    }

    /// Serves requests in order. Each is refused, or takes effect, by itself.
    pub async fn serve(&mut self, requests: Vec<(&Request, &Author)>) -> Result<Vec<Result<Changed>>> {
        let seeds: Vec<u64> = requests.iter().map(|_| rand::random()).collect();
        let (mut paths, mut groups) = (Vec::new(), BTreeSet::new());
        for ((request, _), seed) in requests.iter().zip(&seeds) {
            match request {
                Request::Apply(batch) => {
                    paths.extend(batch.jobs.iter().map(|job| job.path().to_owned()));
                    groups.extend(batch.jobs.iter().map(|job| new_id(job, *seed).group()));
                }
                Request::Edit(Selection::Named(jobs), _) => paths.extend(jobs.iter().map(|(path, _)| path.clone())),
                Request::Run(path, _) => paths.push(path.clone()),
                _ => {}
            }
        }
        self.load_groups(groups).await?;
        self.load_paths(paths).await?;

        let mut answers = Vec::new();
        for ((request, author), seed) in requests.into_iter().zip(seeds) {
            match Plan::new(self, author).carry_out(request, seed).await {
                Err(error) if !matches!(error, StoreError::Refused(_)) => return Err(error),
                answer => answers.push(answer),
            }
        }
        Ok(answers)
    }

    pub(super) fn id_of(&self, path: &str) -> Option<JobId> {
        *self.ids.get(path)?
    }

    pub(super) async fn load_paths(&mut self, mut paths: Vec<String>) -> Result<()> {
        paths.retain(|path| !self.ids.contains_key(path));
        self.ids.extend(paths.iter().map(|path| (path.clone(), None)));
        let rows = jobs::by_path(&mut self.tx, paths).await?;
        self.learn(rows).await
    }

    pub(super) async fn load_ids(&mut self, mut ids: Vec<JobId>) -> Result<()> {
        ids.retain(|id| !self.jobs.contains_key(id) && !self.unsaved.has(*id));
        let rows = jobs::by_id(&mut self.tx, ids).await?;
        self.learn(rows).await
    }

    /// Loads the jobs that have a tag, and returns their ids.
    pub(super) async fn load_tagged(&mut self, tag: Tag, wanted: impl Fn(&str) -> bool) -> Result<Vec<JobId>> {
        self.save().await?;
        let jobs = tag.jobs(&mut self.tx, usize::MAX).await?;
        let mut ids: Vec<_> = jobs.into_iter().filter(|(_, path)| wanted(path)).map(|(id, _)| id).collect();
        self.load_ids(ids.clone()).await?;
        ids.retain(|id| self.jobs.contains_key(id));
        Ok(ids)
    }

    /// Also reads what changing those jobs will need.
    async fn learn(&mut self, rows: Vec<JobRow>) -> Result<()> {
        let (mut groups, mut calendars) = (BTreeSet::new(), Vec::new());
        for JobRow { id, path, version, stored, .. } in rows.into_iter().filter(|row| !row.deleted) {
            match &stored {
                Ok(job) => calendars.extend(job.calendars().filter(|hash| !self.compiler.has_calendar(*hash))),
                Err(_) => self.unsaved.note_unreadable(id, tags::stored(&mut self.tx, id).await?),
            }
            groups.insert(id.group());
            self.ids.insert(path.clone(), Some(id));
            self.jobs.insert(id, Known { path, version, stored: stored.ok() });
        }
        for calendar in definitions::calendars(&mut self.tx, calendars).await? {
            self.compiler.add_calendar(&calendar);
        }
        self.load_groups(groups).await
    }

    async fn load_groups(&mut self, mut groups: BTreeSet<Group>) -> Result<()> {
        groups.retain(|group| !self.groups.contains_key(group));
        let sql = "SELECT v.grp, v.version, g.progress FROM tickring_versions v \
            JOIN tickring_groups g ON g.grp = v.grp WHERE v.grp IN ?";
        for row in self.tx.for_list(sql, &[], Value::ints(groups.clone())).await? {
            self.groups.insert(row.int(0)?, (row.int(1)?, group::decode_cursor(row.bytes(2)?)));
        }
        groups
            .into_iter()
            .find(|group| !self.groups.contains_key(group))
            .map_or(Ok(()), |group| Err(group::missing(group)))
    }
}
