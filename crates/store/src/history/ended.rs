//! Which of a group's runs ended since some time, wherever they are kept by now.

use std::collections::BTreeMap;

use tickring_model::{Ended, Group, Ms};

use super::job_history;
use super::pack::Unpacked;
use crate::Result;
use crate::group::{GroupStates, group_of, row_id};
use crate::sql::{Session, Value};

/// `snapshot` must be the one that `states` were read in.
pub(crate) async fn ended_since(
    snapshot: &mut Session,
    states: &GroupStates,
    floors: &BTreeMap<Group, Ms>,
) -> Result<BTreeMap<Group, Vec<Ended>>> {
    let mut searches = BTreeMap::new();
    for (state, floor) in states.0.values().filter_map(|state| Some((state, *floors.get(&state.group)?))) {
        if state.journal_last > 0 && state.ended_high >= floor {
            searches.insert(state.group, Search { floor, after: 0, last: row_id(state.group, state.journal_last) });
        }
    }
    let sql = "SELECT grp, journal_last FROM tickring_folds WHERE grp IN ?";
    for row in snapshot.for_list(sql, &[], Value::ints(searches.keys().copied())).await? {
        let (group, folded) = (row.int(0)?, row.int(1)?);
        searches.entry(group).and_modify(|search| search.after = row_id(group, folded));
    }

    // `ended_high` only rises along the journal, so the last row below the floor rules out all before it.
    let mut reaching_folded: BTreeMap<Group, Ms> = searches
        .iter()
        .filter(|(group, search)| search.after > row_id(**group, 0))
        .map(|(group, search)| (*group, search.floor))
        .collect();
    for row in snapshot.union(searches.values().map(Search::last_row_below_floor).collect()).await? {
        let id = row.int(0)?;
        searches.entry(group_of(id)).and_modify(|search| search.after = id);
        reaching_folded.remove(&group_of(id));
    }

    let mut ended = BTreeMap::<Group, Vec<Ended>>::new();
    let mut collect = |pack: &Unpacked| {
        for entry in pack.entries() {
            let group = entry.id.job.group();
            if floors.get(&group).is_some_and(|floor| entry.ended_at >= *floor) {
                ended.entry(group).or_default().push(entry.ended());
            }
        }
    };
    for row in snapshot.union(searches.values().map(Search::rows).collect()).await? {
        collect(&Unpacked::new(row.bytes(0)?));
    }
    for (Group(group), floor) in reaching_folded {
        let sql = format!("{} WHERE grp = ? AND ended_max >= ?", job_history::SELECT);
        let histories = job_history::decode(snapshot.rows(&sql, &[Value::Int(group.into()), floor.into()]).await?)?;
        let chunks = histories.values().flat_map(|history| &history.chunks);
        let ids = chunks.filter(|chunk| chunk.extent.ended_max >= floor).map(|chunk| chunk.id).collect();
        job_history::load_chunks(snapshot, ids).await?.iter().for_each(&mut collect);
        histories.values().for_each(|history| collect(&history.tail));
    }
    Ok(ended)
}

/// The journal rows of one group that may hold runs that ended at or after `floor`.
struct Search {
    floor: Ms,
    after: u64,
    last: u64,
}

impl Search {
    fn last_row_below_floor(&self) -> String {
        let Self { floor, after, last } = self;
        format!(
            "SELECT * FROM (SELECT id FROM tickring_journal WHERE id > {after} AND id <= {last} \
             AND ended_high < {floor} ORDER BY id DESC LIMIT 1) j"
        )
    }

    fn rows(&self) -> String {
        format!("SELECT data FROM tickring_journal WHERE id > {} AND id <= {}", self.after, self.last)
    }
}
