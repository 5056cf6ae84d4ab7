//! Runs, packed: a format byte, the unpacked size, then lz4 over a row of entries.
//!
//! An entry is a fixed header, which is all that folding and searching read, and the rest of the run in MessagePack.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use tickring_model::{Detail, Ended, JobId, Ms, Part, Run, RunId, RunState, codec};

use crate::error::readable;

const FORMAT: u8 = 1;
/// Five big-endian 64-bit numbers (job, instant, slot, instant - first, ended - instant), a state, a 32-bit length.
const HEADER_BYTES: usize = 45;
/// A fuller pack is closed, and another begun.
const PACK_BYTES_MAX: usize = 1 << 20;
/// A larger run, which takes thousands of shards, keeps only the start of each reply. MariaDB would refuse its row.
const RUN_BYTES_MAX: usize = 4 << 20;
const SHORT_REPLY_BYTES: usize = 64;
/// A damaged row may claim any size.
const UNPACKED_BYTES_MAX: usize = 256 << 20;

/// One bit of 63 for each job, so that a query can pass over most packs that do not hold it.
pub(crate) fn job_bit(job: JobId) -> i64 {
    1 << (job.0 % 63)
}

/// The instants that some runs account for, and when they ended.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub first_min: Ms,
    pub at_max: Ms,
    pub ended_min: Ms,
    pub ended_max: Ms,
}

impl Default for Extent {
    fn default() -> Self {
        Self { first_min: Ms::MAX, at_max: Ms::MIN, ended_min: Ms::MAX, ended_max: Ms::MIN }
    }
}

#[derive(Default)]
pub(crate) struct Pack {
    pub data: Vec<u8>,
    /// Unpacked.
    pub size: usize,
    /// Each run's [`job_bit`].
    pub jobs: i64,
    pub extent: Extent,
}

impl Pack {
    pub fn of<'a>(entries: impl IntoIterator<Item = &'a Entry<'a>>) -> Self {
        let mut pack = Self::default();
        for entry in entries {
            pack.data.extend_from_slice(entry.bytes);
            pack.note(entry.id, entry.first, entry.ended_at);
        }
        pack.compress()
    }

    fn note(&mut self, id: RunId, first: Ms, ended_at: Ms) {
        let extent = &mut self.extent;
        self.jobs |= job_bit(id.job);
        (extent.first_min, extent.at_max) = (extent.first_min.min(first), extent.at_max.max(id.at));
        (extent.ended_min, extent.ended_max) = (extent.ended_min.min(ended_at), extent.ended_max.max(ended_at));
    }

    fn compress(self) -> Self {
        let data = [&[FORMAT][..], &lz4_flex::block::compress_prepend_size(&self.data)].concat();
        Self { data, size: self.data.len(), ..self }
    }
}

#[derive(Default)]
pub(crate) struct Packer {
    full: Vec<Pack>,
    /// Not compressed yet.
    current: Pack,
}

impl Packer {
    pub fn push(&mut self, run: &Run) {
        self.push_entry(run, |bytes| {
            let start = bytes.len();
            let encode = |bytes: &mut Vec<u8>, parts: Cow<[Part]>| {
                codec::encode_into(bytes, &(run.due.wrapping_sub(run.id.at), parts, &run.detail));
            };
            encode(bytes, Cow::Borrowed(&run.parts));
            if bytes.len() - start > RUN_BYTES_MAX {
                bytes.truncate(start);
                encode(bytes, Cow::Owned(with_short_replies(run.parts.clone())));
            }
        });
    }

    /// In the log of open runs, an entry with only a header closes its run.
    pub fn push_closed(&mut self, id: RunId) {
        self.push_entry(&Run::new(id, id.at), |_| {});
    }

    fn push_entry(&mut self, run: &Run, write_rest: impl FnOnce(&mut Vec<u8>)) {
        let (RunId { job, at, slot }, first) = (run.id, run.first_instant());
        let bytes = &mut self.current.data;
        for number in [job.0 as i64, at, slot as i64, at.wrapping_sub(first), run.ended_at.wrapping_sub(at)] {
            bytes.extend_from_slice(&number.to_be_bytes());
        }
        bytes.extend_from_slice(&[run.state as u8, 0, 0, 0, 0]);
        let start = bytes.len();
        write_rest(bytes);
        let length = (bytes.len() - start) as u32;
        bytes[start - 4..start].copy_from_slice(&length.to_be_bytes());
        self.current.note(run.id, first, run.ended_at);
        if self.current.data.len() >= PACK_BYTES_MAX {
            self.full.push(std::mem::take(&mut self.current).compress());
        }
    }

    pub fn finish(mut self) -> Vec<Pack> {
        if !self.current.data.is_empty() {
            self.full.push(self.current.compress());
        }
        self.full
    }
}

fn with_short_replies(mut parts: Vec<Part>) -> Vec<Part> {
    for attempt in parts.iter_mut().flat_map(|part| &mut part.attempts) {
        let reply = &attempt.outcome.reply;
        attempt.outcome.reply = reply[..reply.floor_char_boundary(SHORT_REPLY_BYTES)].into();
    }
    parts
}

#[derive(Default)]
pub(crate) struct Unpacked(Vec<u8>);

impl Unpacked {
    /// A pack that cannot be read is reported, and has no entries.
    pub fn new(data: &[u8]) -> Self {
        let unpacked = match data.split_first_chunk() {
            Some((&[FORMAT, a, b, c, d], block)) => match u32::from_le_bytes([a, b, c, d]) as usize {
                size @ ..=UNPACKED_BYTES_MAX => {
                    lz4_flex::block::decompress(block, size).map_err(|error| error.to_string())
                }
                size => Err(format!("it claims {size} bytes")),
            },
            _ => Err("its format is unknown".into()),
        };
        Self(readable("a pack of runs", unpacked).unwrap_or_default())
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let mut rest = self.0.as_slice();
        std::iter::from_fn(move || {
            let entry = Entry::parse(rest)?;
            rest = &rest[entry.bytes.len()..];
            Some(entry)
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub id: RunId,
    pub first: Ms,
    pub ended_at: Ms,
    pub state: RunState,
    /// Header and all.
    pub bytes: &'a [u8],
}

impl<'a> Entry<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let header: &[u8; HEADER_BYTES] = bytes.first_chunk()?;
        let number = |index: usize| i64::from_be_bytes(header.as_chunks().0[index]);
        let (at, length) = (number(1), u32::from_be_bytes(*header.last_chunk()?) as usize);
        Some(Self {
            id: RunId { job: JobId(number(0) as u64), at, slot: number(2) as u64 },
            first: at.wrapping_sub(number(3)),
            ended_at: at.wrapping_add(number(4)),
            state: RunState::ALL.get(usize::from(header[40])).copied().unwrap_or(RunState::Unknown),
            bytes: bytes.get(..HEADER_BYTES + length)?,
        })
    }

    pub fn closes(&self) -> bool {
        self.bytes.len() == HEADER_BYTES
    }

    fn outline(&self) -> Run {
        Run { state: self.state, ended_at: self.ended_at, ..Run::new(self.id, self.id.at) }
    }

    pub fn rank(&self) -> (u8, Ms) {
        self.outline().rank()
    }

    pub fn ended(&self) -> Ended {
        Ended { id: self.id, first: self.first, missed: self.state == RunState::Missed }
    }

    pub fn run(&self) -> Option<Run> {
        let rest = codec::decode::<(Ms, Vec<Part>, Option<Box<Detail>>)>(&self.bytes[HEADER_BYTES..]);
        let (delay, parts, detail) = readable("a run", rest)?;
        Some(Run { due: self.id.at.wrapping_add(delay), parts, detail, ..self.outline() })
    }
}

/// Keeps the record of greatest rank for each run, in order of id. A lesser one stays, after it, if it is a stretch
/// of missed fires that reaches further back, since nothing else may account for those.
pub(crate) fn merge(entries: &mut Vec<Entry>) {
    entries.sort_unstable_by(|a, b| a.id.cmp(&b.id).then_with(|| b.rank().cmp(&a.rank())));
    entries.dedup_by(|lesser, kept| lesser.id == kept.id && lesser.first >= kept.first);
}
