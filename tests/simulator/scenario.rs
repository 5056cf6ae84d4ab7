//! One seed's story: start, suffer, heal, wind down, and be judged.

use tickring_engine::Monitor;
use tickring_model::Ms;

use crate::checks::{self, Promise};
use crate::faults::Fault::{self, *};
use crate::workload::Workload;
use crate::world::End::{Database, Etcd, Redis};
use crate::world::{MINUTE, SECOND, START, Sabotage, World, trace};

const FAULTS_LAST: Ms = 20 * SECOND;

const ON_TIME: Promise = Promise { lateness: 50, repeats: false };
const CLEAN: Promise = Promise { lateness: 500, repeats: false };
const KILLED: Promise = Promise { lateness: SECOND, repeats: true };
const SILENT: Promise = Promise { lateness: 5 * SECOND, repeats: true };

/// What is promised when a fault comes alone.
const PROMISES: [(Fault, Promise); 23] = [
    (Calm, ON_TIME),
    (Distance, ON_TIME),
    (FlushRedis, ON_TIME),
    (Join, CLEAN),
    (Drain, CLEAN),
    (Restart, CLEAN),
    (SwitchOff, CLEAN),
    (Ailing(Monitor::Probes), CLEAN),
    (Frozen(Database), ON_TIME),
    (Killed(Database), ON_TIME),
    (Frozen(Etcd), ON_TIME),
    (Killed(Etcd), ON_TIME),
    (Frozen(Redis), ON_TIME),
    (Killed(Redis), ON_TIME),
    (Unreachable(Database), CLEAN),
    (Unreachable(Etcd), CLEAN),
    (Unreachable(Redis), ON_TIME),
    (Kill, KILLED),
    (Stall, SILENT),
    (CutOff, SILENT),
    (DatacenterCutOff, SILENT),
    (ClockJump, Promise { lateness: 5 * SECOND, repeats: false }),
    (Failover, SILENT),
];

/// What else may happen when faults come together. Those that move groups are listed again, to make them likelier.
const OTHERS: [Fault; 16] = [
    OneWayCut,
    OneWayCut,
    OneWayCut,
    LostPackets,
    SlowPackets,
    ClockDrift,
    ClockDrift,
    WrongSuspicion,
    Ailing(Monitor::Network),
    Ailing(Monitor::Spool),
    WorkerKilled,
    WorkerAway,
    Kill,
    Stall,
    Drain,
    Restart,
];
const ON_A_LONE_NODE: [Fault; 8] = [Kill, Kill, Restart, Stall, Frozen(Database), ClockDrift, WorkerKilled, WorkerAway];

#[derive(Clone, Copy, Debug)]
pub enum Story {
    Single(Fault, Promise),
    Chaos,
    Lone,
}

impl Story {
    pub fn of(seed: u64) -> Self {
        let (fault, promise) = PROMISES[(seed / 10 * 3 + seed % 10) as usize % PROMISES.len()];
        match seed % 10 {
            0..3 => Self::Single(fault, promise),
            3 => Self::Lone,
            _ => Self::Chaos,
        }
    }
}

/// Panics if a promise is broken. Gives the world as it ended.
pub fn play(seed: u64, sabotage: Option<Sabotage>) -> World {
    let story = Story::of(seed);
    let lone = matches!(story, Story::Lone);
    let mut world = World::new(seed, if lone { 1 } else { 4 }, !lone);
    world.sabotage = sabotage;
    world.run_until(START - 2 * SECOND);
    trace!(world, "{story:?}");
    let starters = match story {
        Story::Single(..) => 3,
        Story::Chaos => 2 + world.dice.below(2),
        Story::Lone => 1,
    };
    if !matches!(story, Story::Single(..)) {
        world.queueing = world.dice.pick(&[2, 2, 300]);
        world.catalog.skew = world.dice.pick(&[0, 0, -700, 700]);
        let runs_max = world.dice.pick(&[10_000, 10_000, 8]);
        world.hosts.iter_mut().for_each(|host| host.runs_max = runs_max);
    }
    (0..starters).for_each(|host| world.start(host));
    world.run_until(START);

    let mut workload = Workload::create(&mut world);
    match story {
        Story::Single(fault, _) => one_fault(&mut world, fault),
        Story::Chaos => {
            let choices: Vec<_> = PROMISES.iter().map(|(fault, _)| *fault).chain(OTHERS).collect();
            many_faults(&mut world, &choices);
        }
        Story::Lone => many_faults(&mut world, &ON_A_LONE_NODE),
    }
    while world.now < START + FAULTS_LAST {
        let longest = world.dice.pick(&[100, 1_500]);
        let pause = world.dice.within(0..=longest);
        world.run_for(pause);
        if world.network.is_up(Database) {
            workload.meddle(&mut world);
        }
    }

    world.run_until(START + FAULTS_LAST + 2 * SECOND);
    trace!(world, "HEALED");
    for host in 0..starters {
        // One that is still stopping is started once it has.
        world.wait_for(MINUTE, |world| {
            let stopping = world.hosts[host].process.is_some_and(|pid| world.processes[pid].stopping);
            stopping.then(|| format!("P8: n{host} has not stopped"))
        });
        world.start(host);
    }
    world.wait_for(MINUTE, checks::unsettled);
    let healed = world.now;
    world.run_for(2 * SECOND);
    checks::canaries_fire(&world, &workload.canaries, healed);
    checks::wind_down(&mut world);

    if let Story::Single(fault, promise) = story {
        checks::single_fault(&world, &workload.canaries, fault, promise);
    }
    checks::safety(&world);
    world
}

fn one_fault(world: &mut World, fault: Fault) {
    let (host, at, span) = (world.dice.below(3), world.dice.within(2_000..=6_000), world.dice.within(1_000..=14_000));
    if fault == Failover {
        // The take that is forgotten must have had a predecessor.
        world.after(at - 1_500, |world| Join.strike(world, 0, 0));
    }
    world.after(at, move |world| fault.strike(world, host, span));
}

fn many_faults(world: &mut World, choices: &[Fault]) {
    for _ in 0..world.dice.within(2..=9) {
        let (fault, host) = (world.dice.pick(choices), world.dice.below(world.hosts.len().min(3)));
        let at = world.dice.within(0..=FAULTS_LAST - SECOND);
        let longest = world.dice.pick(&[SECOND, 6 * SECOND, 14 * SECOND]);
        let span = world.dice.within(0..=longest.min(FAULTS_LAST - at));
        world.after(at, move |world| fault.strike(world, host, span));
    }
}
