//! Taking groups over, and checking again after a lost claim.

use std::collections::BTreeMap;

use tickring_model::{Group, Incarnation, JobId, JobState, Ms, Recheck, Take, TakeAnswer, Taken, codec};

use crate::error::{readable, retrying};
use crate::group::{self, GroupStates, within};
use crate::history::{ended_since, open};
use crate::sql::{Lane, Session};
use crate::{Result, Store, lease};

impl Store {
    /// Answers in the order asked. An incarnation that was ended, or never registered, is refused everything.
    pub async fn take(&self, me: Incarnation, takes: &[Take]) -> Result<Vec<TakeAnswer>> {
        // The rows are locked only while the epochs are raised. After that no former owner can change what is read.
        let won = retrying(|| self.raise_epochs(me, takes)).await?;
        let (winners, losers): (Vec<&Take>, Vec<&Take>) = takes.iter().partition(|take| won.contains_key(&take.group));

        let mut snapshot = self.database().snapshot(Lane::Engine, "read the groups that were taken").await?;
        let mut states = GroupStates::read(&mut snapshot, won.keys().copied().collect()).await?;
        let asked: Vec<_> = winners.iter().map(|take| (take.group, take.version)).collect();
        let mut definitions = self.read_definitions(&mut snapshot, &asked).await?.into_iter();
        let floors = states.floors(&mut snapshot).await?;
        let mut ended = ended_since(&mut snapshot, &states, &floors).await?;
        let with_open = states.0.values().filter(|state| state.open_last > state.open_dropped);
        let mut open = open::of_groups(&mut snapshot, with_open.map(|state| state.group).collect()).await?;
        let owned_before = states.0.values().filter(|state| state.epoch > 1).map(|state| state.group).collect();
        let mut job_states = job_states(&mut snapshot, owned_before).await?;
        let refused = group::rows(&mut snapshot, losers.iter().map(|take| take.group).collect()).await?;

        let mut answers = Vec::with_capacity(takes.len());
        for Take { group, epoch, .. } in takes {
            answers.push(match won.get(group) {
                Some(released) => TakeAnswer::Taken(Box::new(Taken {
                    epoch: epoch + 1,
                    released: *released,
                    definitions: definitions.next().ok_or_else(|| group::missing(*group))?,
                    cursor: states.get(*group)?.cursor(),
                    open: open.remove(group).unwrap_or_default(),
                    states: job_states.remove(group).unwrap_or_default(),
                    ended: ended.remove(group).unwrap_or_default(),
                })),
                None => TakeAnswer::Refused(*refused.get(group).ok_or_else(|| group::missing(*group))?),
            });
        }
        Ok(answers)
    }

    /// The groups that were won, and whether each had been released.
    async fn raise_epochs(&self, me: Incarnation, takes: &[Take]) -> Result<BTreeMap<Group, bool>> {
        let mut tx = self.database().transaction(Lane::Journal, "take groups").await?;
        let mut states = GroupStates::lock(&mut tx, takes.iter().map(|take| take.group).collect()).await?;
        // Read after the locks are held: an owner that registered while we waited must not pass for gone.
        let living = lease::living(&mut tx).await?;
        let mut won = BTreeMap::new();
        for take in takes {
            let state = states.get(take.group)?;
            let free = state.owner.is_none_or(|owner| owner == me || !living.contains(&owner));
            if free && state.epoch == take.epoch && living.contains(&me) {
                won.insert(take.group, state.owner.is_none());
                (state.epoch, state.owner) = (take.epoch + 1, Some(me));
            }
        }
        states.0.retain(|group, _| won.contains_key(group));
        states.save(&mut tx).await?;
        tx.commit().await.map(|()| won)
    }

    pub async fn recheck(&self, group: Group, since: Ms) -> Result<Recheck> {
        let mut snapshot = self.database().snapshot(Lane::Engine, "check a group after a lost claim").await?;
        let row = group::rows(&mut snapshot, vec![group]).await?.remove(&group).ok_or_else(|| group::missing(group))?;
        let states = GroupStates::read(&mut snapshot, vec![group]).await?;
        let ended = ended_since(&mut snapshot, &states, &[(group, since)].into()).await?.remove(&group);
        Ok(Recheck { row, ended: ended.unwrap_or_default() })
    }

    /// What the owner has recorded of a job. Most jobs have the default.
    pub async fn job_state(&self, job: JobId) -> Result<JobState> {
        Ok(self.job_states(&[job]).await?.remove(&job).unwrap_or_default())
    }

    /// The states of those of the jobs that have one.
    pub async fn job_states(&self, jobs: &[JobId]) -> Result<BTreeMap<JobId, JobState>> {
        let mut session = self.database().read(Lane::Request, "read a job's state").await?;
        let jobs = crate::sql::Value::ints(jobs.iter().copied());
        decode_states(session.for_list("SELECT job, data FROM tickring_states WHERE job IN ?", &[], jobs).await?)
    }
}

async fn job_states(session: &mut Session, groups: Vec<Group>) -> Result<BTreeMap<Group, Vec<(JobId, JobState)>>> {
    let query = |group| format!("SELECT job, data FROM tickring_states WHERE {}", within("job", group));
    let mut by_group = BTreeMap::<_, Vec<_>>::new();
    for (job, state) in decode_states(session.union(groups.into_iter().map(query).collect()).await?)? {
        by_group.entry(job.group()).or_default().push((job, state));
    }
    Ok(by_group)
}

fn decode_states(rows: Vec<crate::sql::Row>) -> Result<BTreeMap<JobId, JobState>> {
    let mut states = BTreeMap::new();
    for row in rows {
        if let Some(state) = readable("a job's state", codec::decode(row.bytes(1)?)) {
            states.insert(row.int(0)?, state);
        }
    }
    Ok(states)
}
