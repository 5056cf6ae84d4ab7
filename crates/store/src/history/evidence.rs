//! Whether the parents of a dependent run have ended.

use std::collections::{BTreeMap, BTreeSet};

use tickring_model::{Evidence, JobId, Join, ParentRuns, Run};

use super::{Want, gather};
use crate::jobs::edges;
use crate::sql::Lane;
use crate::{Result, Store};

impl Store {
    /// In the order asked.
    pub async fn evidence(&self, joins: &[Join]) -> Result<Vec<Evidence>> {
        let mut wants = BTreeMap::new();
        let mut roots = BTreeSet::new();
        for join in joins {
            let at = join.run.at;
            for job in join.parents.iter().chain([&join.run.job]) {
                wants.entry(*job).or_insert(Want::between(at, at)).include(at);
            }
            let root = join.origin.map(|origin| origin.root);
            roots.extend(root.filter(|root| join.parents.iter().any(|parent| parent != root)));
        }
        let mut snapshot = self.database().snapshot(Lane::Engine, "read the runs of a job's parents").await?;
        let runs = gather(&mut snapshot, &wants).await?;
        let mut descendants = BTreeMap::new();
        for root in roots {
            descendants.insert(root, edges::descendants(&mut snapshot, root).await?);
        }

        let answer = |join: &Join| {
            let at = join.run.at;
            let covering = |job: JobId| {
                let runs = runs.get(&job).into_iter().flatten();
                runs.take_while(move |run| run.id.at >= at).filter(move |run| run.first_instant() <= at)
            };
            let parent = |parent: &JobId| {
                let ended = covering(*parent).filter(|run| !run.state.is_open());
                let descends = |root| descendants.get(&root).is_some_and(|jobs| jobs.contains(parent));
                ParentRuns {
                    ended: ended.map(|run: &Run| (run.origin(), run.state)).collect(),
                    follows_origin: join.origin.is_some_and(|origin| origin.root == *parent || descends(origin.root)),
                }
            };
            let exists = covering(join.run.job).any(|run| run.id.slot == join.run.slot);
            Evidence { run: join.run, exists, parents: join.parents.iter().map(parent).collect() }
        };
        Ok(joins.iter().map(answer).collect())
    }
}
