//! Reading a group's mail. One read is acted on, and committed, before the next, so no letter counts twice.

use tickring_model::*;

use super::{OpenRun, Shard};
use crate::Effect;
use crate::context::{Context, News};

const RETRY_AFTER: Ms = 250;

pub struct Reader {
    stage: Stage,
    /// There may be letters that no read has returned.
    pub expected: bool,
}

enum Stage {
    Idle {
        not_before: Ms,
    },
    Reading,
    /// Waiting to learn which dependents are ready.
    Joining(Mailbox),
    /// Waiting for the batch that deletes the letters.
    Deleting {
        seq: u64,
    },
}

impl Default for Reader {
    fn default() -> Self {
        Self { stage: Stage::Idle { not_before: Ms::MIN }, expected: true }
    }
}

impl Shard {
    pub fn expect_mail(&mut self) {
        self.mail.expected = true;
    }

    pub fn start_reading_mail(&mut self, committed: u64, now: Ms) -> bool {
        let free = match self.mail.stage {
            Stage::Idle { not_before } => now >= not_before,
            Stage::Deleting { seq } => committed >= seq,
            Stage::Reading | Stage::Joining(_) => false,
        };
        if !free || !std::mem::take(&mut self.mail.expected) {
            return false;
        }
        self.mail.stage = Stage::Reading;
        self.holders.mail_read_sent();
        true
    }

    fn read_again_later(&mut self, cx: &Context) {
        self.mail = Reader { stage: Stage::Idle { not_before: cx.now.mono + RETRY_AFTER }, expected: true };
    }

    /// The definitions were read after the letters, so they have every job that a letter names.
    pub fn mail_read(&mut self, read: Option<(Mailbox, Definitions)>, cx: &mut Context) {
        let Some((mailbox, definitions)) = read else { return self.read_again_later(cx) };
        self.update(definitions, cx);
        let joins = self.joins(&mailbox);
        if joins.is_empty() {
            return self.act_on(mailbox, &[], cx);
        }
        cx.effects.push(Effect::Join(self.tenure(), joins));
        self.mail.stage = Stage::Joining(mailbox);
    }

    pub fn evidence_read(&mut self, evidence: Option<Vec<Evidence>>, cx: &mut Context) {
        match (std::mem::replace(&mut self.mail.stage, Stage::Reading), evidence) {
            (Stage::Joining(mailbox), Some(mut evidence)) => {
                evidence.sort_by_key(|evidence| evidence.run);
                self.act_on(mailbox, &evidence, cx);
            }
            _ => self.read_again_later(cx),
        }
    }

    fn act_on(&mut self, mailbox: Mailbox, evidence: &[Evidence], cx: &mut Context) {
        self.mail.stage = Stage::Idle { not_before: Ms::MIN };
        let mut joined = Default::default();
        for letter in mailbox.letters {
            self.mail.stage = Stage::Deleting { seq: cx.next_seq };
            self.unwritten.touch(News::Awaited, cx).letters.push(letter.id);
            for message in letter.messages {
                match message {
                    Message::ParentEnded(ended) => self.parent_ended(&ended, evidence, &mut joined, cx),
                    other => self.receive(other, cx),
                }
            }
        }
        if mailbox.more { self.expect_mail() } else { self.mail_caught_up(cx) }
    }

    /// The group is written even if the message changes nothing. That may be because the group has another owner by
    /// now, and only the commit can tell.
    pub fn receive_directly(&mut self, message: Message, cx: &mut Context) {
        self.unwritten.touch(News::Awaited, cx);
        self.receive(message, cx);
    }

    fn receive(&mut self, message: Message, cx: &mut Context) {
        match message {
            Message::Run { id, trigger, params, by } => {
                let origin = Some(Origin { root: id.job, slot: id.slot });
                self.request(id, Detail { origin, trigger, params, by, ..Default::default() }, cx);
            }
            Message::Cancel { id, by } => self.cancel(id, &format!("cancelled by {by}"), cx),
            Message::Backfill { job, backfill } => self.start_backfill(job, backfill, cx),
            Message::CancelBackfill { job, slot, by } => self.cancel_backfill(job, slot, &by, cx),
            Message::Report(report) => self.apply_report(report, cx),
            Message::NodeReport(node, report) => self.node_report(node, report, cx),
            Message::Progress(report) => self.progress(report, cx),
            Message::PoolGranted(id) => self.pool_granted(id, cx),
            // It needs evidence from the store, so it takes the long way.
            ended @ Message::ParentEnded(_) => cx.post(ended),
        }
    }

    /// Opens a run that no clock started. It is recorded before it is sent, along with the end of its letter.
    pub(super) fn request(&mut self, id: RunId, detail: Detail, cx: &mut Context) {
        self.open_run(OpenRun { must_agree: true, ..OpenRun::requested(id, detail, cx) }, cx);
    }
}

impl OpenRun {
    pub fn requested(id: RunId, detail: Detail, cx: &Context) -> Self {
        Self::new(Run { detail: Some(Box::new(detail)), ..Run::new(id, cx.now.wall) }, cx)
    }
}
