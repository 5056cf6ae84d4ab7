//! What a node does with each of its engine's effects.

use tickring_engine::{Effect, Input, Tenure};
use tickring_model::*;

use super::{End, Pid, Sabotage, World};

const CLAIM_LASTS: Ms = 30_000;

impl World {
    pub(super) fn carry_out(&mut self, pid: Pid, effect: Effect) {
        let host = self.processes[pid].host;
        match effect {
            Effect::Send(dispatches) => dispatches.into_iter().for_each(|dispatch| self.enqueue(pid, dispatch)),
            Effect::Permit { until } => self.processes[pid].permit = until,
            Effect::Assign(work) => work.into_iter().for_each(|(to, dispatch)| self.assign(pid, to, dispatch)),
            Effect::Abort(id, holder) => self.abort(pid, id, holder),
            Effect::Claim { ticket, claims } => self.request(
                pid,
                End::Redis,
                move |world| world.claim(claims),
                move |world, lost| world.feed(pid, Input::Claimed { ticket, lost: lost.unwrap_or_default() }),
            ),
            Effect::Commit(batch) => self.write(pid, batch),
            Effect::Relay(relay) => self.processes[pid].relay = relay,
            Effect::Delivered { ticket, durable } => self.delivered(ticket, durable),
            Effect::Renew { incarnation, first } => {
                self.incarnate(pid, incarnation);
                let renew = move |world: &mut World| {
                    if first {
                        world.store.register(incarnation, &world.hosts[host].name, world.now);
                    }
                    world.store.renew(incarnation, world.now)
                };
                self.ask(pid, End::Database, renew, Input::Renewed);
            }
            Effect::Register(member) => {
                self.ask(pid, End::Etcd, move |world| world.register(member), |it| Input::Registered(it.flatten()));
            }
            Effect::List => self.ask(pid, End::Etcd, |world| world.etcd.list(), Input::Listed),
            Effect::Challenge(incarnation) => self.challenge(pid, incarnation),
            Effect::EndNode { incarnation, if_expires_at } => {
                trace!(self, "n{host} would end {:x}", incarnation.0);
                let end = move |world: &mut World| world.store.end_node(incarnation, if_expires_at, world.now);
                self.ask(pid, End::Database, end, |_| Input::NodeEnded);
            }
            Effect::Poll => self.ask(pid, End::Database, |world| world.store.rows(), Input::Polled),
            Effect::Load(asked) => self.ask_each(
                pid,
                asked,
                move |world, (group, version)| world.definitions(pid, group, version),
                |(group, _), definitions| Input::Loaded(group, definitions),
            ),
            Effect::Take(me, takes) => self.ask_each(
                pid,
                takes,
                move |world, take| world.take(pid, me, take),
                |take, answer| Input::Took(take.group, answer),
            ),
            Effect::ReadMail(asked) => self.ask_each(
                pid,
                asked,
                move |world, (Tenure { group, .. }, version)| {
                    (world.store.mailbox(group), world.definitions(pid, group, version))
                },
                |(tenure, _), mail| Input::Mail(tenure, mail),
            ),
            Effect::Join(tenure, joins) => self.ask(
                pid,
                End::Database,
                move |world| joins.iter().map(|join| world.store.evidence(join)).collect(),
                move |evidence| Input::Evidence(tenure, evidence),
            ),
            Effect::Recheck { tenure: tenure @ Tenure { group, .. }, since } => self.ask(
                pid,
                End::Database,
                move |world| Recheck { row: world.store.row(group), ended: world.store.ended_since(group, since) },
                move |recheck| Input::Rechecked(tenure, recheck),
            ),
            Effect::Expire(jobs) => self.request(pid, End::Database, |world| world.expire(jobs), |_, _| {}),
            Effect::Told { ticket } => self.told(ticket),
            Effect::Nudge(groups) => self.nudge(Some(pid), groups),
            Effect::Status(status) => self.publish(pid, status),
            Effect::Peers(rows) => self.link(pid, rows),
            Effect::DatacentersOff(_) => {}
            Effect::Health(change) => {
                trace!(self, "n{host}: {}", change.text);
                self.ledger.health.push((host, change));
            }
            Effect::Alert(alert) => self.ledger.alerts.push(alert),
            Effect::Stopped { .. } => self.exit(pid),
        }
    }

    fn ask<T: 'static>(
        &mut self,
        pid: Pid,
        server: End,
        serve: impl FnOnce(&mut World) -> T + 'static,
        input: impl FnOnce(Option<T>) -> Input + 'static,
    ) {
        self.request(pid, server, serve, move |world, answer| world.feed(pid, input(answer)));
    }

    /// One request to the database, with an input for each thing asked.
    fn ask_each<Q: Copy + 'static, T: 'static>(
        &mut self,
        pid: Pid,
        asked: Vec<Q>,
        serve: impl Fn(&mut World, Q) -> T + 'static,
        input: impl Fn(Q, Option<T>) -> Input + 'static,
    ) {
        let sent = asked.clone();
        let serve_all = move |world: &mut World| sent.into_iter().map(|it| serve(world, it)).collect::<Vec<_>>();
        self.request(pid, End::Database, serve_all, move |world, answers| {
            let mut answers = answers.into_iter().flatten();
            asked.into_iter().for_each(|it| world.feed(pid, input(it, answers.next())));
        });
    }

    fn definitions(&mut self, pid: Pid, group: Group, since: u64) -> Definitions {
        self.store.definitions(group, since, &mut self.processes[pid].compiler)
    }

    fn take(&mut self, pid: Pid, me: Incarnation, take: Take) -> TakeAnswer {
        let answer = self.store.take(me, take, &mut self.processes[pid].compiler);
        if let TakeAnswer::Taken(taken) = &answer {
            self.ledger.takes += 1;
            if taken.definitions.version > 0 {
                let (host, Taken { epoch, cursor, open, .. }) = (self.processes[pid].host, &**taken);
                trace!(self, "n{host} takes {:?} at {epoch}, with {} open, {cursor:?}", take.group, open.len());
            }
        }
        answer
    }

    fn claim(&mut self, claims: Vec<Claim>) -> Vec<(RunId, ClaimToken)> {
        let mut lost = Vec::new();
        for Claim { run, token } in claims.into_iter().filter(|_| self.sabotage != Some(Sabotage::Claim)) {
            match self.redis.get(&run).filter(|(_, expires)| *expires > self.now) {
                Some((held, _)) => lost.push((run, *held)),
                None => _ = self.redis.insert(run, (token, self.now + CLAIM_LASTS)),
            }
        }
        lost
    }
}
