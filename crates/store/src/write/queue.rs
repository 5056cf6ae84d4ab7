//! Requests that arrive while a transaction is under way share the next one, and its wait for the disk.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tickring_model::Compiler;
use tokio::sync::oneshot;

use super::{Changed, Draft, Request};
use crate::error::retrying;
use crate::{Author, Outage, Result, Store, StoreError};

/// Further writes are refused as too many.
const WAITING_MAX: usize = 10_000;
/// A request for more jobs than this has a transaction to itself.
const JOBS_PER_TRANSACTION: usize = 2_000;

#[derive(Default)]
pub(crate) struct Queue {
    waiting: Mutex<VecDeque<Waiting>>,
    /// Whoever holds it serves the next lot.
    turn: tokio::sync::Mutex<()>,
    pub(super) compiler: tokio::sync::Mutex<Compiler>,
}

struct Waiting {
    request: Request,
    author: Author,
    answer: oneshot::Sender<Result<Changed>>,
}

impl Queue {
    fn waiting(&self) -> MutexGuard<'_, VecDeque<Waiting>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn next_lot(&self) -> Vec<Waiting> {
        let (mut waiting, mut lot, mut jobs) = (self.waiting(), Vec::new(), 0);
        while let Some(next) =
            waiting.pop_front_if(|next| lot.is_empty() || jobs + next.request.size() <= JOBS_PER_TRANSACTION)
        {
            // A caller that has given up must not be surprised by its write much later.
            if !next.answer.is_closed() {
                jobs += next.request.size();
                lot.push(next);
            }
        }
        lot
    }
}

impl Request {
    fn size(&self) -> usize {
        match self {
            Self::Apply(batch) => batch.jobs.len().max(1),
            Self::Edit(super::Selection::Named(jobs), _) => jobs.len().max(1),
            Self::Expire(jobs) => jobs.len().max(1),
            Self::Edit(..) | Self::DeleteResource(..) | Self::Run(..) => JOBS_PER_TRANSACTION,
        }
    }
}

impl Store {
    pub(super) async fn write(&self, request: Request, author: Author) -> Result<Changed> {
        let unavailable = |cause: &str| StoreError::Unavailable {
            action: "change definitions",
            outage: Outage::Unreachable,
            cause: cause.into(),
        };
        let (answer, answered) = oneshot::channel();
        {
            let mut waiting = self.shared.writes.waiting();
            if waiting.len() >= WAITING_MAX {
                return Err(unavailable("10,000 writes are already waiting"));
            }
            waiting.push_back(Waiting { request, author, answer });
        }
        // In a task, so that one caller's giving up does not undo the others' writes.
        tokio::spawn(self.clone().write_next_lot());
        answered.await.unwrap_or_else(|_| Err(unavailable("the write was abandoned")))
    }

    async fn write_next_lot(self) {
        let lot = {
            let _turn = self.shared.writes.turn.lock().await;
            let lot = self.shared.writes.next_lot();
            if lot.is_empty() {
                return;
            }
            (retrying(|| self.write_lot(&lot)).await, lot)
        };
        match lot {
            (Ok(answers), lot) => {
                lot.into_iter().zip(answers).for_each(|(waiting, answer)| drop(waiting.answer.send(answer)))
            }
            (Err(error), lot) => {
                // The rest would each wait out the same timeout in turn.
                let stuck = error.outage() == Some(Outage::Unreachable);
                let rest = if stuck { std::mem::take(&mut *self.shared.writes.waiting()) } else { VecDeque::new() };
                lot.into_iter().chain(rest).for_each(|waiting| drop(waiting.answer.send(Err(error.clone()))));
            }
        }
    }

    async fn write_lot(&self, lot: &[Waiting]) -> Result<Vec<Result<Changed>>> {
        let mut draft = Draft::begin(self, "change definitions").await?;
        let mut answers = draft.serve(lot.iter().map(|waiting| (&waiting.request, &waiting.author)).collect()).await?;
        let mailed = draft.commit().await?;
        // Only a change to a pool's limit sends mail.
        for changed in answers.iter_mut().flatten().filter(|changed| !changed.resources.is_empty()) {
            changed.mailed.clone_from(&mailed);
        }
        Ok(answers)
    }
}
