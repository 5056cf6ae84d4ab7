//! A deadline that moves with every attempt, at almost no cost.

use std::pin::Pin;
use std::task::Context;

use tokio::time::{Instant, Sleep, sleep_until};

/// The runtime's timer is touched only when the deadline moves earlier than it, or when it rings too soon. So it must
/// always be polled by the same task.
pub(super) struct Alarm {
    due: Instant,
    timer: Pin<Box<Sleep>>,
    is_registered: bool,
}

impl Alarm {
    pub fn new(due: Instant) -> Self {
        Self { due, timer: Box::pin(sleep_until(due)), is_registered: false }
    }

    pub fn set(&mut self, due: Instant) {
        self.due = due;
        if due < self.timer.deadline() {
            self.arm();
        }
    }

    fn arm(&mut self) {
        self.timer.as_mut().reset(self.due);
        self.is_registered = false;
    }

    pub fn has_rung(&mut self, cx: &mut Context) -> bool {
        while !self.is_registered || self.timer.is_elapsed() {
            // Out of its budget, the timer would answer without registering.
            if Pin::new(&mut tokio::task::unconstrained(self.timer.as_mut())).poll(cx).is_pending() {
                self.is_registered = true;
                break;
            }
            if self.timer.deadline() >= self.due {
                return true;
            }
            self.arm();
        }
        false
    }
}
