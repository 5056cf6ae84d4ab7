//! A connection that carries many classic calls at once, matched to their replies by id.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::StreamExt;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep};
use tokio_util::codec::FramedRead;

use super::frame::{EVENT, Frame, Frames, REQUEST, TWO_WAY, write_frame};
use crate::attempt::{Stop, in_doubt};
use crate::host::Seats;
use crate::net::{Socket, Tenure};

/// One broken connection puts no more calls than this in doubt.
const CALLS_MAX: usize = 512;
/// After this much silence a heartbeat is sent. A provider drops a connection that is idle for three minutes.
const HEARTBEAT: Duration = Duration::from_secs(15);
const HEARTBEATS_MISSED_MAX: u32 = 3;
/// Hessian's null, and the string by which a provider says that it is stopping.
const HEARTBEAT_BODY: &[u8] = b"N";
const READ_ONLY_BODY: &[u8] = b"\x01R";
/// Past this much that a provider has not read, its heartbeats go unanswered.
const UNREAD_BYTES_MAX: usize = 1 << 20;

pub(crate) struct ClassicConnection {
    traffic: Arc<Traffic>,
    tenure: Tenure,
    _keeps_open: oneshot::Sender<()>,
}

#[derive(Default)]
struct Traffic {
    calls: Mutex<Calls>,
    to_write: Notify,
    heard: AtomicBool,
    is_closing: AtomicBool,
}

#[derive(Default)]
struct Calls {
    unwritten: Vec<u8>,
    last_id: u64,
    /// Calls with a later id are still in `unwritten`.
    last_written: u64,
    waiting: FxHashMap<u64, oneshot::Sender<Result<Frame, Stop>>>,
}

impl ClassicConnection {
    pub fn open(Socket { stream, tenure, permit }: Socket) -> Arc<Self> {
        let (traffic, (_keeps_open, unused)) = (Arc::new(Traffic::default()), oneshot::channel());
        let connection = Arc::new(Self { traffic: traffic.clone(), tenure, _keeps_open });
        tokio::spawn(async move {
            let (input, output) = tokio::io::split(stream);
            tokio::select! {
                // So that a close that has arrived is seen before anything more is written.
                biased;
                error = traffic.read(input) => traffic.fail(&error),
                error = traffic.write(output) => traffic.fail(&error),
                error = traffic.keep_alive() => traffic.fail(&error),
                _ = unused => {}
            }
            drop(permit);
        });
        connection
    }

    pub fn is_usable(&self, now: Instant) -> bool {
        !self.traffic.is_closing.load(Ordering::Relaxed) && self.tenure.lasts(now)
    }

    pub(super) async fn call(&self, body: &[u8]) -> Result<Frame, Stop> {
        let (sender, reply) = oneshot::channel();
        let mut waiting = {
            let mut calls = self.traffic.calls.lock();
            if self.traffic.is_closing.load(Ordering::Relaxed) {
                return Err(Stop::Unsent("the provider is closing its connections".into()));
            }
            let id = self.traffic.request(&mut calls, REQUEST | TWO_WAY, body);
            calls.waiting.insert(id, sender);
            Waiting(&self.traffic, Some(id))
        };
        let reply = reply.await;
        waiting.1 = None;
        reply.map_err(|error| in_doubt(&error))?
    }
}

impl Seats for ClassicConnection {
    fn seats(&self) -> usize {
        if self.is_usable(Instant::now()) { CALLS_MAX } else { 0 }
    }
}

/// Forgets a call that timed out or was cancelled. The protocol has no way to tell the provider.
struct Waiting<'a>(&'a Traffic, Option<u64>);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.1 {
            self.0.calls.lock().waiting.remove(&id);
        }
    }
}

impl Traffic {
    fn request(&self, calls: &mut Calls, flags: u8, body: &[u8]) -> u64 {
        calls.last_id += 1;
        let id = calls.last_id;
        self.queue(calls, flags, id, body);
        id
    }

    fn queue(&self, calls: &mut Calls, flags: u8, id: u64, body: &[u8]) {
        if calls.unwritten.is_empty() {
            self.to_write.notify_one();
        }
        write_frame(&mut calls.unwritten, flags, id, body);
    }

    async fn write(&self, mut output: impl AsyncWrite + Unpin) -> io::Error {
        let mut batch = Vec::new();
        loop {
            self.to_write.notified().await;
            {
                let mut calls = self.calls.lock();
                std::mem::swap(&mut calls.unwritten, &mut batch);
                calls.last_written = calls.last_id;
            }
            if let Err(error) = output.write_all(&batch).await {
                return error;
            }
            batch.clear();
        }
    }

    async fn read(&self, input: impl AsyncRead + Unpin) -> io::Error {
        let mut frames = FramedRead::new(input, Frames::default());
        loop {
            let frame = match frames.next().await {
                Some(Ok(frame)) => frame,
                Some(Err(error)) => return error,
                None => return io::Error::other("the provider closed the connection"),
            };
            self.heard.store(true, Ordering::Relaxed);
            let mut calls = self.calls.lock();
            if frame.flags & (REQUEST | EVENT) == 0 {
                // Nobody waits for a reply that comes after its timeout.
                let _ = calls.waiting.remove(&frame.id).map(|caller| caller.send(Ok(frame)));
            } else if frame.body.as_deref() == Some(READ_ONLY_BODY) {
                self.is_closing.store(true, Ordering::Relaxed);
            } else if !frame.flags & (REQUEST | TWO_WAY | EVENT) == 0 && calls.unwritten.len() < UNREAD_BYTES_MAX {
                self.queue(&mut calls, EVENT, frame.id, HEARTBEAT_BODY);
            }
        }
    }

    async fn keep_alive(&self) -> io::Error {
        let mut missed = 0;
        while missed <= HEARTBEATS_MISSED_MAX {
            sleep(HEARTBEAT).await;
            missed = if self.heard.swap(false, Ordering::Relaxed) { 0 } else { missed + 1 };
            if missed > 0 {
                self.request(&mut self.calls.lock(), REQUEST | TWO_WAY | EVENT, HEARTBEAT_BODY);
            }
        }
        io::Error::other("the provider stopped answering heartbeats")
    }

    fn fail(&self, error: &io::Error) {
        let mut calls = self.calls.lock();
        self.is_closing.store(true, Ordering::Relaxed);
        for (id, caller) in std::mem::take(&mut calls.waiting) {
            let stop = if id > calls.last_written { Stop::Unsent(error.to_string()) } else { in_doubt(error).into() };
            let _ = caller.send(Err(stop));
        }
    }
}
