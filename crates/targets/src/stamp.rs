//! What every attempt says about itself, whether as headers, metadata, attachments or variables.

use std::fmt::Write;

use bytes::{Bytes, BytesMut};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tickring_model::{Dispatch, Ms, STANDARD_HEADERS};

use crate::Context;

const ESCAPED_IN_HEADERS: &AsciiSet = &CONTROLS.add(b' ').add(b'%');
/// Room for the values of several attempts, which is used again once they have been sent.
const BUFFER_BYTES: usize = 512;

/// In the order of [`STANDARD_HEADERS`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stamp {
    Job,
    ScheduledAt,
    IdempotencyKey,
    Attempt,
    Node,
    Shard,
    Callback,
    Traceparent,
}

impl Stamp {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Traceparent => "traceparent",
            _ => STANDARD_HEADERS[self as usize],
        }
    }
}

pub(crate) fn instant_text(at: Ms) -> String {
    Timestamp::from_millisecond(at).map_or_else(|_| at.to_string(), |instant| format!("{instant:.3}"))
}

/// Writes the values without allocating, as a rule.
pub(crate) struct Stamper {
    buffer: BytesMut,
    node: Bytes,
    /// Attempts come in long runs with one scheduled instant.
    last_instant: (Ms, Bytes),
}

impl Stamper {
    pub fn new(node: &str) -> Self {
        let node = utf8_percent_encode(node, ESCAPED_IN_HEADERS).to_string().into();
        Self { buffer: BytesMut::new(), node, last_instant: (Ms::MIN, Bytes::new()) }
    }

    pub fn copy(&mut self, text: &str) -> Bytes {
        self.buffer.extend_from_slice(text.as_bytes());
        self.buffer.split().freeze()
    }

    /// Each value is printable ASCII, given a well-formed callback URL and `traceparent`.
    pub fn stamp(&mut self, dispatch: &Dispatch, context: &dyn Context, mut put: impl FnMut(Stamp, Bytes)) {
        let Dispatch { id, job, shards, .. } = dispatch;
        if self.buffer.capacity() < BUFFER_BYTES / 2 {
            self.buffer.reserve(BUFFER_BYTES);
        }
        for piece in utf8_percent_encode(&job.path, ESCAPED_IN_HEADERS) {
            self.buffer.extend_from_slice(piece.as_bytes());
        }
        put(Stamp::Job, self.buffer.split().freeze());
        if self.last_instant.0 != id.run.at {
            self.last_instant = (id.run.at, instant_text(id.run.at).into());
        }
        put(Stamp::ScheduledAt, self.last_instant.1.clone());
        write!(self.buffer, "{}", id.run).expect("the buffer grows");
        put(Stamp::IdempotencyKey, self.buffer.split().freeze());
        put(Stamp::Attempt, if id.number == 1 { Bytes::from_static(b"1") } else { id.number.to_string().into() });
        put(Stamp::Node, self.node.clone());
        if let Some(shards) = shards {
            put(Stamp::Shard, format!("{}/{shards}", id.part).into());
        }
        if job.target.is_async() {
            put(Stamp::Callback, context.callback_url(*id).into());
        }
        if let Some(traceparent) = context.traceparent(*id) {
            put(Stamp::Traceparent, traceparent.into());
        }
    }
}
