//! A group's row, which commits and takes lock, always in order of group.

use std::collections::BTreeMap;

use tickring_model::{Cursor, Group, GroupRow, Incarnation, JobId, Ms, Taken, codec};

use crate::error::readable;
use crate::sql::{Lane, OnConflict, Session, Value, values};
use crate::{Result, Store, StoreError};

pub(crate) const COLUMNS: &str =
    "grp, epoch, owner, progress, journal_last, journal_bytes, ended_high, open_dropped, open_last";

/// In the `owner` column of a group that was released, or never owned.
const NOBODY: i64 = -1;

#[derive(Clone)]
pub(crate) struct GroupState {
    pub group: Group,
    pub epoch: u64,
    /// It may be gone.
    pub owner: Option<Incarnation>,
    /// The encoded cursor, or nothing.
    pub progress: Vec<u8>,
    /// The number of the last journal row.
    pub journal_last: u64,
    /// The unpacked size of all journal rows ever written.
    pub journal_bytes: u64,
    /// No run has ended later.
    pub ended_high: Ms,
    /// The log of open runs is the rows after `open_dropped`, up to `open_last`.
    pub open_dropped: u64,
    pub open_last: u64,
}

/// The key of a group's `number`th row in the journal, the log of open runs or the chunks. As with jobs, a group is
/// a range of keys.
pub(crate) fn row_id(group: Group, number: u64) -> u64 {
    JobId::new(group, number).0
}

pub(crate) fn group_of(row_id: u64) -> Group {
    JobId(row_id).group()
}

/// A condition on `column` that holds for a group's jobs, or for its numbered rows.
pub(crate) fn within(column: &str, group: Group) -> String {
    let (low, high) = JobId::range(group);
    format!("{column} BETWEEN {} AND {}", low.0, high.0)
}

pub(crate) fn decode_cursor(progress: &[u8]) -> Cursor {
    if progress.is_empty() {
        Cursor::default()
    } else {
        readable("a cursor", codec::decode(progress)).unwrap_or_default()
    }
}

impl GroupState {
    pub fn new(group: Group) -> Self {
        Self {
            group,
            epoch: 0,
            owner: None,
            progress: Vec::new(),
            journal_last: 0,
            journal_bytes: 0,
            ended_high: 0,
            open_dropped: 0,
            open_last: 0,
        }
    }

    pub fn cursor(&self) -> Cursor {
        decode_cursor(&self.progress)
    }

    pub fn into_values(self) -> Vec<Value> {
        let Self { group, epoch, progress, journal_last, journal_bytes, ended_high, open_dropped, open_last, .. } =
            self;
        let owner = self.owner.map_or(NOBODY, |owner| owner.0 as i64);
        values![group, epoch, owner, progress, journal_last, journal_bytes, ended_high, open_dropped, open_last]
    }
}

pub(crate) struct GroupStates(pub BTreeMap<Group, GroupState>);

impl GroupStates {
    pub async fn lock(tx: &mut Session, groups: Vec<Group>) -> Result<Self> {
        Self::load(tx, groups, "{for_update}").await
    }

    pub async fn read(session: &mut Session, groups: Vec<Group>) -> Result<Self> {
        Self::load(session, groups, "").await
    }

    async fn load(session: &mut Session, groups: Vec<Group>, locking: &str) -> Result<Self> {
        let sql = format!("SELECT {COLUMNS} FROM tickring_groups {{by_key}} WHERE grp IN ? ORDER BY grp {locking}");
        let mut states = BTreeMap::new();
        for row in session.for_list(&sql, &[], Value::ints(groups)).await? {
            let state = GroupState {
                group: row.int(0)?,
                epoch: row.int(1)?,
                owner: (row.int::<i64>(2)? != NOBODY).then_some(row.int(2)?),
                progress: row.bytes(3)?.into(),
                journal_last: row.int(4)?,
                journal_bytes: row.int(5)?,
                ended_high: row.int(6)?,
                open_dropped: row.int(7)?,
                open_last: row.int(8)?,
            };
            states.insert(state.group, state);
        }
        Ok(Self(states))
    }

    pub fn get(&mut self, group: Group) -> Result<&mut GroupState> {
        self.0.get_mut(&group).ok_or_else(|| missing(group))
    }

    pub async fn save(self, tx: &mut Session) -> Result<()> {
        let rows = self.0.into_values().map(GroupState::into_values).collect();
        tx.insert("tickring_groups", COLUMNS, rows, OnConflict::Replace(1)).await
    }

    /// Each group's [`Taken::floor`].
    pub async fn floors(&self, session: &mut Session) -> Result<BTreeMap<Group, Ms>> {
        let cursors: BTreeMap<_, _> = self.0.values().map(|state| (state.group, state.cursor())).collect();
        let mut floors: BTreeMap<_, _> =
            cursors.iter().map(|(group, cursor)| (*group, Taken::floor(cursor, None))).collect();
        let mut queries = Vec::new();
        for (group, version) in crate::definitions::versions(session, cursors.keys().copied().collect()).await? {
            if let Some(cursor) = cursors.get(&group).filter(|cursor| cursor.version < version.current) {
                let (group, since) = (group.0, cursor.version);
                queries.push(format!(
                    "SELECT {group}, MIN(updated_at) FROM tickring_jobs WHERE grp = {group} AND version > {since}"
                ));
            }
        }
        for row in session.union(queries).await? {
            let group = row.int(0)?;
            floors.insert(group, Taken::floor(&cursors[&group], row.nullable_int(1)?));
        }
        Ok(floors)
    }
}

pub(crate) fn missing(group: Group) -> StoreError {
    StoreError::Unusable(format!("the database has no row for group {}", group.0))
}

impl Store {
    /// Every group, in order.
    pub async fn groups(&self) -> Result<Vec<GroupRow>> {
        let mut session = self.database().read(Lane::Engine, "read the groups").await?;
        Ok(rows(&mut session, Group::all().collect()).await?.into_values().collect())
    }

    /// The rows of some groups, in the order asked.
    pub async fn owners(&self, groups: &[Group]) -> Result<Vec<GroupRow>> {
        let rows =
            rows(&mut self.database().read(Lane::Request, "find the groups' owners").await?, groups.into()).await?;
        groups.iter().map(|group| rows.get(group).copied().ok_or_else(|| missing(*group))).collect()
    }
}

pub(crate) async fn rows(session: &mut Session, groups: Vec<Group>) -> Result<BTreeMap<Group, GroupRow>> {
    let sql = "SELECT g.grp, v.version, g.epoch, n.incarnation, \
            (SELECT m.id FROM tickring_mail m WHERE m.grp = g.grp LIMIT 1) \
        FROM tickring_groups g JOIN tickring_versions v ON v.grp = g.grp \
        LEFT JOIN tickring_nodes n ON n.incarnation = g.owner AND n.ended_at = 0 WHERE g.grp IN ?";
    let mut rows = BTreeMap::new();
    for row in session.for_list(sql, &[], Value::ints(groups)).await? {
        let (group, has_mail) = (row.int(0)?, row.nullable_int::<i64>(4)?.is_some());
        rows.insert(
            group,
            GroupRow { group, version: row.int(1)?, epoch: row.int(2)?, owner: row.nullable_int(3)?, has_mail },
        );
    }
    Ok(rows)
}
