//! Finds the jobs that one waits for, and those that wait for it.

use std::collections::BTreeSet;

use futures::future::join_all;
use tickring_model::Uses;
use tickring_proto::{GetJobRequest, JobSpec, JobStatus};

use crate::figures::{Graph, Vertex};
use crate::links;
use crate::page::{Page, tone};
use crate::visit::Visit;

/// Each is a call to the service. The nearest are drawn.
const JOBS_DRAWN_MAX: usize = 24;

#[derive(Clone, Copy)]
enum Direction {
    Parents,
    Dependents,
}

pub struct Dependencies {
    pub graph: Graph,
    pub is_partial: bool,
}

/// None for a job that stands alone.
pub async fn find(visit: &Visit, job: &JobSpec, status: &JobStatus) -> Option<Dependencies> {
    let (mut vertices, mut seen) = (vec![vertex(&visit.page, job, status)], BTreeSet::from([job.name.clone()]));
    let mut wanted = [Direction::Parents, Direction::Dependents].map(|way| neighbours(way, job, status)).concat();
    let mut is_partial = false;
    while !wanted.is_empty() {
        wanted.retain(|(_, name)| seen.insert(name.clone()));
        let room = JOBS_DRAWN_MAX - vertices.len();
        is_partial |= wanted.len() > room;
        let calls = wanted.drain(..).take(room).map(|(way, name)| async move {
            let request = GetJobRequest { namespace: job.namespace.clone(), name, next_count: 1 };
            let found = visit.service.get_job(&visit.caller, request).await.ok()?;
            Some((way, found.job?, found.status?))
        });
        for found in join_all(calls).await {
            let Some((way, job, status)) = found else {
                is_partial = true;
                continue;
            };
            wanted.extend(neighbours(way, &job, &status));
            vertices.push(vertex(&visit.page, &job, &status));
        }
    }
    (vertices.len() > 1).then(|| Dependencies { graph: Graph::new(vertices), is_partial })
}

fn neighbours(way: Direction, job: &JobSpec, status: &JobStatus) -> Vec<(Direction, String)> {
    match way {
        Direction::Parents => Uses::of(job).parents().map(|name| (way, name.clone())).collect(),
        Direction::Dependents => status.dependents.iter().map(|name| (way, name.clone())).collect(),
    }
}

/// It has the state of its last run, unless its own is what matters.
fn vertex(page: &Page, job: &JobSpec, status: &JobStatus) -> Vertex {
    let state = match status.recent_runs.first() {
        _ if ["paused", "error"].contains(&&*status.state) => &status.state,
        Some(run) => &run.state,
        None => "no_runs_yet",
    };
    let uses = Uses::of(job);
    Vertex {
        name: job.name.clone(),
        link: links::job(&job.namespace, &job.name),
        state: page.word(state),
        tone: tone(state),
        after: uses.after.into_iter().collect(),
        watches: uses.only_if_updated.into_iter().collect(),
    }
}
