//! The jobs of a seeded run, and what users do to them while it lasts.

use tickring_model::{JobId, Ms};

use crate::dice::Dice;
use crate::world::{Behaviour, End, SECOND, START, World};

pub const POOL: &str = "default/pool";

/// A job as two halves of its text, which are edited apart.
#[derive(Clone)]
struct Draft {
    name: String,
    when: String,
    how: String,
    behaviour: Behaviour,
}

pub struct Workload {
    /// Plain, quick and never touched, so each of their fires must go out, and on time.
    pub canaries: Vec<JobId>,
    drafts: Vec<Draft>,
    touched: usize,
    graph_root: Option<JobId>,
}

/// An instant in the first hour, as a job file has it.
pub fn instant(at: Ms) -> String {
    let at = at - START + 3_600_000;
    format!("'2027-03-01T{:02}:{:02}:{:02}.{:03}Z'", 8 + at / 3_600_000, at / 60_000 % 60, at / 1000 % 60, at % 1000)
}

fn trigger(dice: &mut Dice, now: Ms) -> String {
    let every = format!("every: {}ms", dice.within(400..=3_000));
    let late = format!("misfire_after: {}ms", dice.within(500..=3_000));
    let any_policy = ["fire_once", "fire_all", "skip", "skip_keep_count", "restart", "restart_keep_count"];
    let mut text = match dice.below(12) {
        0 | 1 => every,
        2..=4 => format!("{every}, misfire: {}, {late}", dice.pick(&any_policy)),
        5 => format!("{every}, misfire: {}, count: {}", dice.pick(&any_policy), dice.within(3..=20)),
        6 => format!("cron: '*/{} * * * * *', misfire: {}", dice.within(1..=4), dice.pick(&any_policy[..3])),
        7 => format!(
            "at: {}, misfire: {}, {late}",
            instant(now + dice.within(-3_000..=20_000)),
            dice.pick(&any_policy[..3])
        ),
        8 => format!("delay: {}ms", dice.within(200..=2_000)),
        9 => format!("every: {}s, between: '08:00-17:00'", dice.within(1..=3)),
        10 => format!(
            "{every}, start_at: {}, end_at: {}",
            instant(now + dice.within(-5_000..=9_000)),
            instant(now + 20_000)
        ),
        _ => dice
            .pick(&["every: 1 day, start_at: '2027-02-27T09:00:09Z'", "nth_day: {n: 1, of: month, time: '09:00:12'}"])
            .into(),
    };
    if dice.percent(20) && !text.starts_with("delay") {
        text += &format!(", jitter: {}s", dice.within(1..=4));
    }
    text
}

fn when(dice: &mut Dice, now: Ms) -> String {
    if dice.percent(15) {
        format!("triggers: [{{name: a, {}}}, {{name: b, {}}}]", trigger(dice, now), trigger(dice, now))
    } else {
        trigger(dice, now)
    }
}

fn how(dice: &mut Dice) -> String {
    let mut fields = vec![format!("timeout: {}s, max_wait: {}s", dice.within(2..=4), dice.within(3..=12))];
    let target = dice.pick(&[
        "",
        "",
        "",
        "",
        "shards: 3",
        "http: {url: 'http://t', async: true}",
        "handler: work",
        "handler: work, shards: 2",
        "handler: work, workers: {route: broadcast}",
        "handler: work, workers: {route: sticky}",
        "handler: work, workers: {route: round_robin, prefer: [w1]}",
    ]);
    let choices = [
        (100, target.to_owned()),
        (40, format!("overlap: {}", dice.pick(&["skip", "queue", "replace"]))),
        (40, format!("retry: {{attempts: 3, backoff: {}ms}}", dice.within(50..=900))),
        (15, "pool: pool".into()),
        (20, "delivery: at_most_once".into()),
        (10, "alert: [ops], expect_success_every: 5s".into()),
        (10, "delete_after: 2s".into()),
    ];
    fields
        .extend(choices.into_iter().filter(|(chance, text)| dice.percent(*chance) && !text.is_empty()).map(|it| it.1));
    fields.join(", ")
}

fn behaviour(dice: &mut Dice) -> Behaviour {
    let takes = dice.pick(&[1..=20, 1..=400, 200..=1_500, 500..=4_500]);
    Behaviour { takes, fails: dice.pick(&[0, 0, 30]), refuses: dice.pick(&[0, 0, 0, 20]) }
}

impl Draft {
    fn apply(&self, world: &mut World) {
        world.apply(&self.name, &format!("{}, {}", self.when, self.how), self.behaviour.clone());
    }
}

impl Workload {
    pub fn create(world: &mut World) -> Self {
        let limit = 1 + world.dice.below(3);
        world.store.pools.entry(POOL.into()).or_default().limit = limit;
        (0..3).for_each(|index| world.start_worker(&format!("w{index}")));
        let canary = |index| {
            let every = format!("every: {}ms", world.dice.within(300..=900));
            world.apply(&format!("canary{index}"), &every, Behaviour::QUICK)
        };
        let canaries = (0..4).map(canary).collect();
        let unreadable = world.apply("unreadable", "every: 1s", Behaviour::QUICK);
        world.store.unreadable.insert(unreadable);
        let draft = |index| {
            let dice = &mut world.dice;
            let (when, how, behaviour) = (when(dice, world.now), how(dice), behaviour(dice));
            let draft = Draft { name: format!("job{index}"), when, how, behaviour };
            draft.apply(world);
            draft
        };
        let drafts = (0..7).map(draft).collect();
        Self { canaries, drafts, touched: 0, graph_root: world.dice.percent(50).then(|| diamond(world)) }
    }

    /// One thing that a user does.
    pub fn meddle(&mut self, world: &mut World) {
        // Often the same job again, since changes in quick succession are the hard ones.
        if world.dice.percent(60) {
            self.touched = world.dice.below(self.drafts.len());
        }
        let draft = &mut self.drafts[self.touched];
        let Some(id) = world.catalog.named.jobs.get(&draft.name).copied() else { return draft.apply(world) };
        let asked = self.graph_root.filter(|_| world.dice.percent(30)).unwrap_or(id);
        match world.dice.below(14) {
            0 | 1 => {
                draft.when = when(&mut world.dice, world.now);
                draft.apply(world);
            }
            2 => {
                // The times stay, though their jitter may change.
                let jitter = format!(", jitter: {}s", world.dice.within(1..=4));
                if draft.when.starts_with("every") {
                    draft.when = draft.when.split(", jitter").next().unwrap_or_default().to_owned() + &jitter;
                }
                draft.apply(world);
            }
            3 => {
                draft.how = how(&mut world.dice);
                draft.apply(world);
            }
            4 | 5 => {
                world.pause(id);
                let (span, catch_up) = (world.dice.within(0..=6_000), world.dice.percent(40));
                world.after(span, move |world| {
                    if world.network.is_up(End::Database) && world.ledger.paused == 0 {
                        world.resume(id, catch_up);
                    }
                });
            }
            6 => world.delete(id),
            7..=9 => _ = world.run(asked),
            10 | 11 => {
                let open = world.store.groups[id.group().index()].open.keys();
                let open: Vec<_> = open.filter(|run| run.job == id).copied().collect();
                world.dice.pick_any(&open).into_iter().for_each(|run| world.cancel(run));
            }
            12 => {
                let parallel = world.dice.within(1..=3) as u32;
                world.backfill(asked, world.now - 6 * SECOND, world.now, parallel);
            }
            _ => {
                if let Some((job, slot)) = world.ledger.backfills.last().map(|(job, backfill)| (*job, backfill.slot)) {
                    world.cancel_backfill(job, slot);
                }
            }
        }
    }
}

/// Gives its root.
fn diamond(world: &mut World) -> JobId {
    let mut step = |name, when: &str| {
        let how = world.dice.pick(&["", "retry: {attempts: 2, backoff: 100ms}", "handler: work", "overlap: queue"]);
        let behaviour = Behaviour { takes: 1..=600, fails: world.dice.pick(&[0, 20]), refuses: 0 };
        world.apply(name, &format!("timeout: 3s, max_wait: 20s, {when}, {how}"), behaviour)
    };
    let root = step("root", "every: 2s");
    step("left", "after: [root]");
    step("right", "after: [root]");
    step("last", "after: [left, right]");
    step("watcher", "every: 1s, only_if_updated: [last]");
    root
}
