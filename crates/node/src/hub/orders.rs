//! Words the engine's orders for workers, and gets each to the node that holds its worker's stream.

use std::collections::BTreeMap;
use std::sync::Arc;

use prost::Message as _;
use tickring_engine::Input;
use tickring_model::*;
use tickring_proto::{AssignedCommand, Assignment, WorkResponse};
use tickring_targets::{PreparedCommand, prepare_command};
use tokio::sync::mpsc::UnboundedReceiver;

use super::Hub;
use crate::shared::{Sender, Shared};

/// A message is closed once it has this much. Clients take 4 MiB by default, and one assignment may add over 1 MiB.
const MESSAGE_BYTES: usize = 256 << 10;
const ORDERS_PER_ROUND_MAX: usize = 1_024;

pub enum Order {
    Assign(Vec<(WorkerSession, Dispatch)>),
    Abort(WorkerSession, AttemptId),
}

/// One worker's messages, and the size of the last.
#[derive(Default)]
struct Messages(Vec<WorkResponse>, usize);

impl Messages {
    fn with_room(&mut self, bytes: usize) -> &mut WorkResponse {
        if self.0.is_empty() || self.1 >= MESSAGE_BYTES {
            self.0.push(WorkResponse::default());
            self.1 = 0;
        }
        self.1 += bytes;
        self.0.last_mut().expect("one was just made")
    }
}

pub(super) async fn carry_out(node: Arc<Shared>, mut queue: UnboundedReceiver<Order>) {
    let mut orders = Vec::new();
    while queue.recv_many(&mut orders, ORDERS_PER_ROUND_MAX).await > 0 {
        let me = node.status.borrow().incarnation;
        let mut by_worker = BTreeMap::<_, Messages>::new();
        for order in orders.drain(..) {
            match order {
                Order::Assign(attempts) => {
                    for (session, dispatch) in attempts {
                        let assignment = assignment(&node, me, session, &dispatch);
                        let message = by_worker.entry(session).or_default().with_room(assignment.encoded_len());
                        message.assignments.push(assignment);
                    }
                }
                Order::Abort(session, id) => {
                    let ticket = node.keys.ticket(session, id);
                    by_worker.entry(session).or_default().with_room(ticket.len()).cancels.push(ticket);
                }
            }
        }
        send(&node, by_worker);
    }
}

fn send(node: &Arc<Shared>, by_worker: BTreeMap<WorkerSession, Messages>) {
    let mut relayed = BTreeMap::<_, Vec<_>>::new();
    for (session, Messages(messages, _)) in by_worker {
        let gateway = node.hub.gateways.read().get(&session).copied();
        for message in messages {
            if let Some(gateway) = gateway {
                relayed.entry(gateway).or_default().push((session, message.encode_to_vec().into()));
            } else if !node.hub.tell(session, message) {
                node.input(Input::Undelivered(session));
            }
        }
    }
    for (gateway, messages) in relayed {
        node.spawn(async move |node| {
            let Some(cluster) = &node.cluster else { return };
            for session in cluster.tell_workers(gateway, messages).await {
                node.input(Input::Undelivered(session));
            }
        });
    }
}

impl Hub {
    /// False if the worker is not connected to this node.
    pub fn tell(&self, session: WorkerSession, message: WorkResponse) -> bool {
        let seat = self.seats.lock().get(&session).cloned();
        seat.is_some_and(|seat| seat.say(message))
    }
}

fn assignment(node: &Arc<Shared>, me: Incarnation, session: WorkerSession, dispatch: &Dispatch) -> Assignment {
    let Dispatch { id, job, shards, params } = dispatch;
    let mut assignment = Assignment {
        ticket: node.keys.ticket(session, *id),
        sender: me.0,
        namespace: job.namespace().into(),
        job: job.name().into(),
        run_id: id.run.to_string(),
        scheduled_at_ms: id.run.at,
        attempt: id.number,
        shard: id.part,
        shards: shards.unwrap_or(0),
        timeout_ms: job.policy.timeout.unwrap_or(0),
        traceparent: node.traces.as_ref().map(|traces| traces.traceparent(*id)).unwrap_or_default(),
        ..Default::default()
    };
    match &job.target {
        Target::Handler(name) => {
            (assignment.handler, assignment.params) = (name.to_string(), params.as_deref().cloned().unwrap_or_default())
        }
        _ => assignment.command = Some(command(node, dispatch)),
    }
    assignment
}

/// A fault is for the worker to report, since only it knows whether this repeats an attempt that is running.
fn command(node: &Arc<Shared>, dispatch: &Dispatch) -> AssignedCommand {
    /// With the rest of its message, this stays under what a worker reads.
    const COMMAND_BYTES_MAX: usize = 3 << 20;
    let refused = |fault: &str| AssignedCommand { fault: fault.into(), ..Default::default() };
    match prepare_command(dispatch, &Sender(Arc::downgrade(node))) {
        Ok(PreparedCommand { text, env, stdin, shell, dir, user, secrets, timeout: _ }) => {
            Some(AssignedCommand { text, env, stdin, shell, dir, user, secrets, fault: String::new() })
                .filter(|command| command.encoded_len() <= COMMAND_BYTES_MAX)
                .unwrap_or_else(|| refused("with its placeholders filled in, the command is over the limit of 3 MiB"))
        }
        Err(outcome) => refused(&outcome.reply),
    }
}
