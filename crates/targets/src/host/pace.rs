//! The task that watches over a host while attempts wait for it.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::Host;
use super::state::{Review, State};
use crate::attempt::not_taken;
use crate::route;

const TICK: Duration = Duration::from_millis(1);
/// While no lane can be added, only waits need watching.
const SLOW_TICK: Duration = Duration::from_millis(10);
/// Then a host with no lane is forgotten, and one with lanes gives back the room that a burst took.
const QUIET_MAX: Duration = Duration::from_secs(5);

pub(super) async fn pace(host: Arc<Host>) {
    let shared = &host.shared;
    let (wait_max, lanes_max) = (shared.settings.queue_wait_max, host.lanes_max());
    while !shared.is_dropped() {
        let (attempts, outcome) = match host.change(|state| state.review(Instant::now(), wait_max, lanes_max)) {
            Review::Quiet => {
                if timeout(QUIET_MAX, host.backlog.notified()).await.is_err() {
                    host.state.lock().shrink();
                    if shared.hosts.remove_if_unused(&host) {
                        return;
                    }
                }
                continue;
            }
            Review::Waiting(can_grow) => {
                sleep(if can_grow { TICK } else { SLOW_TICK }).await;
                host.change(State::tick);
                continue;
            }
            Review::Overdue(attempts) => {
                (attempts, not_taken(format!("no connection to {} came free in {wait_max:?}", host.dialer.name())))
            }
            Review::Refused(attempts, outcome) => (attempts, outcome),
        };
        attempts.into_iter().for_each(|attempt| route::end(shared, attempt, None, outcome.clone()));
        tokio::task::yield_now().await;
    }
}
