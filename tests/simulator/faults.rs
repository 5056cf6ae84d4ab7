//! What goes wrong. Each fault ends by itself.

use tickring_engine::{Input, Monitor};
use tickring_model::{Group, Ms, Reach};

use crate::world::{DAY, End, HOUR, World, trace};

pub const SERVERS: [End; 3] = [End::Database, End::Etcd, End::Redis];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Nothing but slow targets and an unreadable job.
    Calm,
    Join,
    Drain,
    Restart,
    SwitchOff,
    Distance,
    Kill,
    Stall,
    CutOff,
    DatacenterCutOff,
    Frozen(End),
    Killed(End),
    /// From one host.
    Unreachable(End),
    OneWayCut,
    LostPackets,
    SlowPackets,
    ClockDrift,
    ClockJump,
    FlushRedis,
    Failover,
    /// A live node's port refuses, and it cannot answer the challenge.
    WrongSuspicion,
    /// A monitor finds fault with one host alone.
    Ailing(Monitor),
    WorkerKilled,
    WorkerAway,
}

impl Fault {
    /// It strikes `host`, where it strikes one, and is over after `span`.
    pub fn strike(self, world: &mut World, host: usize, span: Ms) {
        trace!(world, "FAULT {self:?} on n{host} for {span}");
        let hosts = || (0..world.hosts.len()).map(End::Host);
        let everything: Vec<_> = hosts().chain(SERVERS).collect();
        let here = End::Host(host);
        world.ledger.faults += u32::from(self != Self::Calm);
        match self {
            Self::Calm => {}
            Self::Join => world.start(world.hosts.len() - 1),
            Self::Drain => {
                world.tell_host(host, Input::Drain(true));
                world.after(span, move |world| world.tell_host(host, Input::Drain(false)));
            }
            Self::Restart => {
                world.terminate(host);
                world.after(span, move |world| world.start(host));
            }
            Self::SwitchOff => {
                let datacenter = world.hosts[host].datacenter;
                world.switch(datacenter, "off");
                world.after(span, move |world| world.switch(datacenter, "on"));
            }
            Self::Distance => {
                world.network.distance = 30;
                world.after(span, |world| world.network.distance = 0);
            }
            Self::Kill => {
                world.kill(host);
                world.after(span, move |world| world.start(host));
            }
            Self::Stall => world.stall(host, span),
            Self::CutOff => sever(world, &[here], &everything, span),
            Self::DatacenterCutOff => sever(world, &hosts().skip(1).step_by(2).collect::<Vec<_>>(), &everything, span),
            Self::Frozen(server) | Self::Killed(server) => outage(world, server, self == Self::Frozen(server), span),
            Self::Unreachable(server) => sever(world, &[here], &[server], span),
            Self::OneWayCut => {
                let other = world.dice.pick(&everything);
                let link = if world.dice.percent(50) { (here, other) } else { (other, here) };
                cut(world, Vec::from_iter((other != here).then_some(link)), span);
            }
            Self::LostPackets => {
                world.network.loss = world.dice.pick(&[3, 15]);
                world.after(span, |world| world.network.loss = 0);
            }
            Self::SlowPackets => {
                world.network.delay = world.dice.pick(&[100, 700, 2_500]);
                world.after(span, |world| world.network.delay = 0);
            }
            Self::ClockDrift => {
                let skew = world.dice.within(-900..=900);
                world.set_skew(host, skew);
            }
            Self::ClockJump => {
                let skew = world.dice.pick(&[-HOUR, -10_000, 10_000, HOUR, 24 * DAY]);
                world.set_skew(host, skew);
                world.after(span, move |world| world.set_skew(host, 0));
            }
            Self::FlushRedis => world.redis.clear(),
            Self::Failover => {
                for group in Group::all().filter(|_| world.network.is_up(End::Database)) {
                    if world.store.groups[group.index()].version > 0 && world.store.forget_take(group) {
                        world.ledger.forgotten.entry(group).or_insert(world.now);
                    }
                }
            }
            Self::WrongSuspicion => {
                sever(world, &[here], &[End::Etcd], span);
                world.hosts[host].process.into_iter().for_each(|pid| world.break_links_to(pid));
            }
            Self::Ailing(monitor) => {
                let report = move |world: &mut World, failing| {
                    for other in 0..world.hosts.len() {
                        let reach = if Some(other) == failing { Reach::Bad } else { Reach::Good };
                        world.tell_host(other, Input::Seen(monitor, reach));
                    }
                };
                report(world, Some(host));
                world.after(span, move |world| report(world, None));
            }
            Self::WorkerKilled | Self::WorkerAway => {
                let alive: Vec<_> = (0..world.workers.len()).filter(|index| world.workers[*index].alive).collect();
                let Some(index) = world.dice.pick_any(&alive) else { return };
                if self == Self::WorkerAway {
                    return world.workers[index].offline_until = world.now + span;
                }
                let name = world.workers[index].name.clone();
                world.kill_worker(index);
                world.after(span, move |world| world.start_worker(&name));
            }
        }
    }
}

/// Cuts both ways between those `inside` and the `others`.
fn sever(world: &mut World, inside: &[End], others: &[End], span: Ms) {
    let outside = others.iter().filter(|end| !inside.contains(end));
    let links = outside.flat_map(|far| inside.iter().flat_map(move |near| [(*near, *far), (*far, *near)]));
    cut(world, links.collect(), span);
}

fn cut(world: &mut World, links: Vec<(End, End)>, span: Ms) {
    world.network.cuts.extend(&links);
    world.after(span, move |world| links.iter().for_each(|link| remove_one(&mut world.network.cuts, link)));
}

fn outage(world: &mut World, server: End, frozen: bool, span: Ms) {
    fn list(world: &mut World, frozen: bool) -> &mut Vec<End> {
        if frozen { &mut world.network.frozen } else { &mut world.network.killed }
    }
    list(world, frozen).push(server);
    world.after(span, move |world| {
        remove_one(list(world, frozen), &server);
        match server {
            End::Etcd if !frozen => world.elect_etcd_leader(),
            End::Redis if !frozen => world.redis.clear(),
            _ => {}
        }
    });
}

fn remove_one<T: PartialEq>(list: &mut Vec<T>, item: &T) {
    list.iter().position(|known| known == item).map(|index| list.swap_remove(index));
}
