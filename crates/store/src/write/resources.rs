//! Changes to calendars, pools and alerts.

use std::collections::BTreeMap;
use std::sync::Arc;

use prost::Message;
use serde::Serialize;
use tickring_model::{CalendarHash, ValidCalendar};

use super::graph::some_names;
use super::plan::Plan;
use super::{Action, ApplyBatch, Draft, ResourceChange};
use crate::catalog::{self, CatalogChanges};
use crate::jobs::split;
use crate::jobs::tags::Tag;
use crate::sql::{OnConflict, values};
use crate::{Catalog, Refusal, RefusalKind, ResourceKind, Result, difference};

/// Enough to name some of a resource's users, and to know that there are others.
const USERS_READ_MAX: usize = 10;

pub(super) struct ResourceEdits {
    /// With the changes made.
    catalog: Arc<Catalog>,
    pub changes: Vec<ResourceChange>,
    rows: CatalogChanges,
    revisions: Vec<ValidCalendar>,
}

impl ResourceEdits {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        Self { catalog, changes: Vec::new(), rows: CatalogChanges::new(), revisions: Vec::new() }
    }

    pub fn exists(&self, kind: ResourceKind, path: &str) -> bool {
        match kind {
            ResourceKind::Calendar => self.catalog.calendars.contains_key(path),
            ResourceKind::Pool => self.catalog.pools.contains_key(path),
            ResourceKind::Alert => self.catalog.alerts.contains_key(path),
        }
    }

    pub fn calendar(&self, path: &str) -> Option<ValidCalendar> {
        ValidCalendar::new(self.catalog.calendars.get(path)?.clone()).ok()
    }

    fn put<T: Message + Clone + PartialEq + Serialize>(
        &mut self,
        (kind, path): (ResourceKind, String),
        spec: &T,
        of_kind: fn(&mut Catalog) -> &mut BTreeMap<String, T>,
    ) -> Action {
        let (action, difference) = match of_kind(Arc::make_mut(&mut self.catalog)).insert(path.clone(), spec.clone()) {
            None => (Action::Created, Vec::new()),
            Some(old) if old == *spec => (Action::Unchanged, Vec::new()),
            Some(old) => (Action::Updated, difference(&old, spec)),
        };
        if action != Action::Unchanged {
            self.rows.insert((kind as i64, path.clone()), Some(spec.encode_to_vec()));
        }
        self.changes.push(ResourceChange { kind, path, action, difference });
        action
    }

    /// Writes the changes. Those to pools' limits wait until the commit, since the journal's commits want their locks.
    pub async fn accept(self, draft: &mut Draft<'_>) -> Result<()> {
        for (_, path) in self.rows.keys().filter(|(kind, _)| *kind == ResourceKind::Pool as i64) {
            draft
                .unsaved
                .pools
                .limits
                .insert(path.as_str().into(), self.catalog.pools.get(path).map(|pool| pool.limit));
        }
        let revisions = self.revisions.iter().map(|calendar| values![calendar.hash.0, calendar.encode()]).collect();
        draft.tx.insert("tickring_calendars", "hash, data", revisions, OnConflict::Ignore).await?;
        draft.catalog = self.catalog;
        catalog::save(&mut draft.tx, self.rows).await
    }
}

impl Plan<'_, '_> {
    /// Returns each calendar that was edited: its old revision, and the new.
    pub fn put_resources(&mut self, batch: &ApplyBatch) -> Vec<(CalendarHash, ValidCalendar)> {
        let edits = &mut self.resources;
        let key = |kind, namespace: &str, name: &str| (kind, format!("{namespace}/{name}"));
        let mut replaced = Vec::new();
        for calendar in &batch.calendars {
            let key = key(ResourceKind::Calendar, &calendar.spec.namespace, &calendar.spec.name);
            let old = edits.calendar(&key.1);
            if edits.put(key, &*calendar.spec, |catalog| &mut catalog.calendars) != Action::Unchanged {
                edits.revisions.push(calendar.clone());
                replaced.extend(old.map(|old| (old.hash, calendar.clone())));
            }
        }
        for pool in &batch.pools {
            edits.put(key(ResourceKind::Pool, &pool.namespace, &pool.name), pool, |catalog| &mut catalog.pools);
        }
        for alert in &batch.alerts {
            edits.put(key(ResourceKind::Alert, &alert.namespace, &alert.name), alert, |catalog| &mut catalog.alerts);
        }
        let mut names: Vec<_> = edits.changes.iter().map(|change| (change.kind, change.path.clone())).collect();
        names.sort();
        for same in names.chunk_by(|a, b| a == b).filter(|same| same.len() > 1) {
            let (kind, path) = &same[0];
            self.refuse(Refusal::new(RefusalKind::Invalid, format!("{} {path:?} is defined twice", kind.name())));
        }
        replaced
    }

    pub async fn delete_resource(&mut self, kind: ResourceKind, path: &str) -> Result<()> {
        let ((namespace, name), what) = (split(path), kind.name());
        self.draft.save().await?;
        let users = Tag::uses(kind, namespace, name).jobs(&mut self.draft.tx, USERS_READ_MAX).await?;
        if !self.resources.exists(kind, path) {
            let message = format!("there is no {what} {name:?} in the namespace {namespace:?}");
            self.refuse(Refusal::new(RefusalKind::NotFound, message));
        } else if !users.is_empty() {
            let names = some_names(users.iter().map(|(_, path)| path.as_str()));
            self.refuse(Refusal::new(
                RefusalKind::InUse,
                format!("{what} {path:?} cannot be deleted while it is used by {names}"),
            ));
        }
        let edits = &mut self.resources;
        let catalog = Arc::make_mut(&mut edits.catalog);
        match kind {
            ResourceKind::Calendar => drop(catalog.calendars.remove(path)),
            ResourceKind::Pool => drop(catalog.pools.remove(path)),
            ResourceKind::Alert => drop(catalog.alerts.remove(path)),
        }
        edits.rows.insert((kind as i64, path.into()), None);
        edits.changes.push(ResourceChange { kind, path: path.into(), action: Action::Deleted, difference: Vec::new() });
        Ok(())
    }
}
