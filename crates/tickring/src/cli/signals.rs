//! How a command that runs for good is asked to stop.

use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    /// From here on, neither ends the process by itself.
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    /// Calls `stop` at SIGTERM or Ctrl-C, and returns at a further Ctrl-C. Supervisors may repeat SIGTERM.
    pub async fn stop_with(mut self, stop: impl FnOnce()) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
        stop();
        self.interrupt.recv().await;
    }
}
