//! What a worker has been given, and what it has yet to say or to see recorded.

use std::collections::{BTreeMap, VecDeque};

use prost::Message;
use rustc_hash::{FxHashMap, FxHashSet};
use tickring_model::Progress;
use tickring_proto::{AttemptOutput, AttemptProgress, AttemptResult, WorkRequest};
use tickring_targets::Backlog;
use tokio_util::sync::CancellationToken;

/// A message is closed once it has this much, which leaves it well under a node's limit of 1 MiB.
const MESSAGE_BYTES: usize = 512 << 10;
/// Messages that are sent and not yet recorded. Past this, news gathers for the next.
const UNRECORDED_MAX: usize = 8;
/// Between this many recorded attempts and twice as many are remembered, in at most 17 MiB.
const REMEMBERED_MIN: usize = 400_000;

/// A hash of a ticket.
pub type Key = u128;

pub fn key(ticket: &[u8]) -> Key {
    xxhash_rust::xxh3::xxh3_128(ticket)
}

#[derive(Default)]
pub struct Ledger {
    open: FxHashMap<Key, Open>,
    /// Ended, with a result that is not recorded yet.
    ended: FxHashSet<Key>,
    /// The newer first.
    recorded: [FxHashSet<Key>; 2],
    busy: BTreeMap<u64, u32>,
    chatter: FxHashMap<Key, Chatter>,
    /// Those that have unsent output or progress, in the order in which they get room.
    turns: VecDeque<Key>,
    results: VecDeque<AttemptResult>,
    unrecorded: VecDeque<WorkRequest>,
    sequence: u64,
}

struct Open {
    ticket: Vec<u8>,
    sender: u64,
    cancellation: CancellationToken,
}

#[derive(Default)]
struct Chatter {
    ticket: Vec<u8>,
    output: Backlog,
    progress: Option<Progress>,
    has_turn: bool,
    /// It waits for the output.
    result: Option<AttemptResult>,
}

impl Ledger {
    pub fn open_count(&self) -> usize {
        self.open.len()
    }

    pub fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    /// Nothing is running, and every result is recorded.
    pub fn is_settled(&self) -> bool {
        self.open.is_empty() && self.ended.is_empty()
    }

    fn has_ended(&self, key: Key) -> bool {
        self.ended.contains(&key) || self.recorded.iter().any(|keys| keys.contains(&key))
    }

    /// `None` for a repeat.
    pub fn accept(&mut self, key: Key, ticket: Vec<u8>, sender: u64) -> Option<CancellationToken> {
        if self.has_ended(key) {
            return None;
        }
        *self.busy.entry(sender).or_default() += 1;
        if let Some(open) = self.open.get_mut(&key) {
            let former = std::mem::replace(&mut open.sender, sender);
            self.discount(former);
            return None;
        }
        let cancellation = CancellationToken::new();
        self.open.insert(key, Open { ticket, sender, cancellation: cancellation.clone() });
        Some(cancellation)
    }

    fn discount(&mut self, sender: u64) {
        match self.busy.get_mut(&sender) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = self.busy.remove(&sender),
        }
    }

    /// Returns false if the attempt has never been here.
    pub fn cancel(&self, key: Key) -> bool {
        self.open.get(&key).map(|open| open.cancellation.cancel()).is_some() || self.has_ended(key)
    }

    pub fn cancel_all(&self) {
        self.open.values().for_each(|open| open.cancellation.cancel());
    }

    /// `None` once the attempt has ended.
    fn chatter(&mut self, key: Key) -> Option<&mut Chatter> {
        let ticket = &self.open.get(&key)?.ticket;
        let chatter =
            self.chatter.entry(key).or_insert_with(|| Chatter { ticket: ticket.clone(), ..Chatter::default() });
        if !std::mem::replace(&mut chatter.has_turn, true) {
            self.turns.push_back(key);
        }
        Some(chatter)
    }

    pub fn add_output(&mut self, key: Key, bytes: &[u8]) {
        let among = self.turns.len();
        if let Some(chatter) = self.chatter(key) {
            chatter.output.push(bytes, among);
        }
    }

    pub fn set_progress(&mut self, key: Key, progress: Progress) {
        if let Some(chatter) = self.chatter(key) {
            chatter.progress = Some(progress);
        }
    }

    /// It fills in the ticket.
    pub fn finish(&mut self, key: Key, result: AttemptResult) {
        let Some(Open { ticket, sender, .. }) = self.open.remove(&key) else { return };
        self.discount(sender);
        self.ended.insert(key);
        let result = AttemptResult { ticket, ..result };
        match self.chatter.get_mut(&key) {
            Some(chatter) if chatter.has_turn => chatter.result = Some(result),
            Some(_) => {
                self.chatter.remove(&key);
                self.results.push_back(result);
            }
            None => self.results.push_back(result),
        }
    }

    pub fn busy(&self) -> BTreeMap<u64, u32> {
        self.busy.clone()
    }

    pub fn has_news(&self) -> bool {
        !self.results.is_empty() || !self.turns.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.unrecorded.len() < UNRECORDED_MAX
    }

    /// As much of the news as fits. Results and output are kept until they are recorded.
    pub fn take_news(&mut self) -> WorkRequest {
        let mut message = WorkRequest::default();
        if !self.has_room() {
            return message;
        }
        // Half is kept for results, so that a chatty attempt cannot hold up the others'.
        let mut bytes = self.take_chatter(&mut message, MESSAGE_BYTES / 2);
        while let Some(result) = self.results.pop_front_if(|_| bytes < MESSAGE_BYTES) {
            bytes += result.encoded_len();
            message.results.push(result);
        }
        if !message.results.is_empty() || !message.output.is_empty() {
            self.sequence += 1;
            message.sequence = self.sequence;
            self.unrecorded.push_back(WorkRequest { progress: Vec::new(), ..message.clone() });
        }
        message
    }

    fn take_chatter(&mut self, message: &mut WorkRequest, limit: usize) -> usize {
        let mut bytes = 0;
        while let Some(key) = self.turns.pop_front_if(|_| bytes < limit) {
            let Some(chatter) = self.chatter.get_mut(&key) else { continue };
            if !chatter.output.is_empty() {
                let (offset, data) = chatter.output.front(limit - bytes);
                chatter.output.forget_until(offset + data.len() as u64);
                bytes += message
                    .output
                    .push_mut(AttemptOutput { ticket: chatter.ticket.clone(), offset, data })
                    .encoded_len();
            }
            if let Some(Progress { percent, message: text }) = chatter.progress.take() {
                let progress = AttemptProgress { ticket: chatter.ticket.clone(), percent, message: text };
                bytes += message.progress.push_mut(progress).encoded_len();
            }
            chatter.has_turn = !chatter.output.is_empty();
            if chatter.has_turn {
                self.turns.push_back(key);
            } else if let Some(result) = chatter.result.take() {
                self.chatter.remove(&key);
                self.results.push_back(result);
            }
        }
        bytes
    }

    pub fn unrecorded(&self) -> Vec<WorkRequest> {
        self.unrecorded.iter().cloned().collect()
    }

    pub fn record(&mut self, sequence: u64) {
        while let Some(message) = self.unrecorded.pop_front_if(|message| message.sequence <= sequence) {
            for key in message.results.iter().map(|result| key(&result.ticket)) {
                if self.recorded[0].len() >= REMEMBERED_MIN {
                    self.recorded.swap(0, 1);
                    self.recorded[0].clear();
                }
                self.ended.remove(&key);
                self.recorded[0].insert(key);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accept(ledger: &mut Ledger, ticket: &[u8], sender: u64) -> bool {
        ledger.accept(key(ticket), ticket.into(), sender).is_some()
    }

    #[test]
    fn a_repeat_is_dropped_while_it_runs_while_it_is_unrecorded_and_afterwards() {
        let mut ledger = Ledger::default();
        assert!(accept(&mut ledger, b"a", 1));
        assert!(!accept(&mut ledger, b"a", 2));
        assert_eq!(ledger.busy(), [(2, 1)].into());
        ledger.finish(key(b"a"), AttemptResult::default());
        assert!(!accept(&mut ledger, b"a", 2));

        let message = ledger.take_news();
        assert_eq!((ledger.unrecorded(), ledger.is_settled()), (vec![message.clone()], false));
        ledger.record(message.sequence);
        assert!(!accept(&mut ledger, b"a", 3));
        assert!(ledger.is_settled() && ledger.busy().is_empty() && ledger.unrecorded().is_empty());
    }

    #[test]
    fn a_result_follows_its_output_and_holds_up_no_other() {
        let mut ledger = Ledger::default();
        assert!(accept(&mut ledger, b"loud", 1) && accept(&mut ledger, b"quiet", 1));
        ledger.add_output(key(b"loud"), &vec![7; 11 << 20]);
        [&b"loud"[..], b"quiet"].into_iter().for_each(|ticket| ledger.finish(key(ticket), AttemptResult::default()));
        let mut messages = Vec::new();
        while ledger.has_news() {
            let message = messages.push_mut(ledger.take_news());
            assert!(message.encoded_len() < 1 << 20);
            ledger.record(message.sequence);
        }
        let (first, last) = (&messages[0], &messages[messages.len() - 1]);
        assert_eq!((first.output[0].offset, &*first.results[0].ticket), (1 << 20, &b"quiet"[..]));
        assert_eq!(last.output[0].offset + last.output[0].data.len() as u64, 11 << 20);
        assert_eq!(last.results[0].ticket, b"loud");
        assert!(ledger.is_settled() && ledger.chatter.is_empty());
    }
}
