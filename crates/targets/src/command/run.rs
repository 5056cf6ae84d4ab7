//! Runs a command to its end.

use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::ExitStatus;
use std::time::Duration;

use nix::sys::signal::Signal;
use tickring_model::{Outcome, REPLY_BYTES_MAX, Verdict};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::Receiver;
use tokio::process::Child;
use tokio::time::{sleep, timeout};

use super::PreparedCommand;
use super::spawn::{Group, spawn};
use crate::secrets::Scrubber;

/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(5);
const GRACE_POLL: Duration = Duration::from_millis(20);
/// How long output is still read once the shell has ended. Something it left in the background may hold the pipe.
const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(250);
const READ_BYTES: usize = 16 << 10;

/// Runs the command until it ends, its timeout passes or `cancel` completes. The last two end its whole process group,
/// with SIGTERM and after 5 s with SIGKILL; dropping the future kills the group at once.
///
/// `output` gets standard output and error as they come, with secrets removed. Their last 4 KiB are the reply.
pub async fn run_command(
    command: &PreparedCommand,
    cancel: impl Future<Output = ()>,
    output: impl FnMut(&[u8]),
) -> Outcome {
    let owned = command.clone();
    let spawned = tokio::task::spawn_blocking(move || spawn(&owned)).await;
    let (mut child, mut group, pipe) = match spawned.unwrap_or_else(|error| Err(error.to_string())) {
        Ok(started) => started,
        Err(why) => return Outcome::new(Verdict::Failed, &why),
    };
    let scrubber = Scrubber::new(command.secrets.iter().map(String::as_str));
    let mut output = Output { sink: output, scrubber, held: Vec::new(), tail: Vec::new() };
    let (stopped, status) = {
        let stdin = child.stdin.take();
        let feeding = async {
            if let Some(mut stdin) = stdin {
                // A command need not read its input.
                let _ = stdin.write_all(command.stdin.as_bytes()).await;
            }
        };
        let mut piping = pin!(futures::future::join(feeding, output.read(pipe)));
        let mut ending = pin!(supervise(&mut child, &mut group, command, cancel));
        tokio::select! {
            _ = &mut piping => ending.await,
            ended = &mut ending => {
                let _ = timeout(LAST_OUTPUT_WAIT, piping).await;
                ended
            }
        }
    };
    output.pass_on(true);
    let (verdict, note) = match (stopped, &status) {
        (Some(verdict), _) => (verdict, None),
        (None, Ok(status)) if status.success() => (Verdict::Succeeded, None),
        (None, Ok(status)) => (Verdict::Failed, status.signal().map(|_| status.to_string())),
        (None, Err(error)) => (Verdict::InDoubt, Some(format!("cannot learn how the command ended: {error}"))),
    };
    output.tail.extend(note.iter().flat_map(|note| note.bytes()));
    let text = String::from_utf8_lossy(&output.tail);
    let reply = &text[text.ceil_char_boundary(text.len().saturating_sub(REPLY_BYTES_MAX))..];
    // As a shell reports a death by signal.
    let code = status.ok().and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
    Outcome { status: code, ..Outcome::new(verdict, reply) }
}

/// Returns why the command was stopped, if it was, and how its shell ended.
async fn supervise(
    child: &mut Child,
    group: &mut Group,
    command: &PreparedCommand,
    cancel: impl Future<Output = ()>,
) -> (Option<Verdict>, std::io::Result<ExitStatus>) {
    let limit = command.timeout.map_or(Duration::MAX, |ms| Duration::from_millis(ms.max(0) as u64));
    let verdict = tokio::select! {
        status = child.wait() => {
            // What a command leaves running on purpose stays, as under cron.
            group.release();
            return (None, status);
        }
        () = sleep(limit) => Verdict::TimedOut,
        () = cancel => Verdict::Cancelled,
    };
    group.signal(Some(Signal::SIGTERM));
    let all_ended = async {
        let _ = child.wait().await;
        while group.signal(None) {
            sleep(GRACE_POLL).await;
        }
    };
    if timeout(GRACE, all_ended).await.is_err() {
        group.signal(Some(Signal::SIGKILL));
        // The shell may have left its group.
        let _ = child.start_kill();
    }
    group.release();
    (Some(verdict), child.wait().await)
}

struct Output<F> {
    sink: F,
    scrubber: Scrubber,
    /// Read, but perhaps the start of a secret.
    held: Vec<u8>,
    tail: Vec<u8>,
}

impl<F: FnMut(&[u8])> Output<F> {
    async fn read(&mut self, mut pipe: Receiver) {
        loop {
            self.held.reserve(READ_BYTES);
            match pipe.read_buf(&mut self.held).await {
                Ok(1..) => self.pass_on(false),
                Ok(0) | Err(_) => return,
            }
            // A command that prints without end shares the thread with jobs that must be on time.
            tokio::task::yield_now().await;
        }
    }

    fn pass_on(&mut self, is_end: bool) {
        let start = self.tail.len();
        let done = self.scrubber.scrub(&self.held, is_end, &mut self.tail);
        self.held.drain(..done);
        if self.tail.len() > start {
            (self.sink)(&self.tail[start..]);
        }
        // A little more than is shown, so that a character that this cuts in two is not.
        self.tail.drain(..self.tail.len().saturating_sub(REPLY_BYTES_MAX + char::MAX.len_utf8()));
    }
}
