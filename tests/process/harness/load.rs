use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Fire, Node, Sink, epoch_ms, now_ms, wait_for, wait_until};

const SECOND: i64 = 1_000;
const JOBS_SAMPLED: usize = 6;

/// Jobs `j0`, `j1` and so on that each call a sink every second, and the promises that their fires must keep.
pub struct Load {
    pub sink: Sink,
    pub jobs: usize,
    /// The first instant at which every job is surely due.
    pub first: i64,
}

impl Load {
    /// Applies the jobs, and waits until each has fired.
    #[track_caller]
    pub fn start(node: &Node, jobs: usize) -> Self {
        Self::start_with(node, jobs, Sink::start(), &json!({}))
    }

    /// As [`Load::start`], with these fields added to each job, or in place of its own.
    #[track_caller]
    pub fn start_with(node: &Node, jobs: usize, sink: Sink, fields: &Value) -> Self {
        let line = |number| {
            let mut job = json!({"name": format!("j{number}"), "cron": "* * * * * ?", "http": {"url": sink.url("/")}});
            // A pause that a busy machine draws out must not turn into a misfire.
            job["misfire_after"] = "1h".into();
            job.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
            format!("{job}\n")
        };
        node.write("load.jsonl", &(0..jobs).map(line).collect::<String>());
        node.cli(&["apply", "load.jsonl"]).ok();
        let load = Self { sink, jobs, first: next_second() };
        load.wait_round(load.first);
        load
    }

    /// Waits until every job has fired for the next whole second, and returns those fires.
    #[track_caller]
    pub fn next_round(&self) -> Vec<Fire> {
        self.wait_round(next_second())
    }

    /// Lets that many whole seconds fire.
    #[track_caller]
    pub fn rounds(&self, count: i64) {
        self.wait_round(next_second() + (count - 1) * SECOND);
    }

    /// The nodes that send the next round.
    #[track_caller]
    pub fn senders(&self) -> Vec<String> {
        self.next_round().into_iter().map(|fire| fire.node).collect::<BTreeSet<_>>().into_iter().collect()
    }

    #[track_caller]
    pub fn wait_round(&self, instant: i64) -> Vec<Fire> {
        wait_for(&format!("every job to fire for {instant}"), || {
            let round: Vec<Fire> = self
                .sink
                .look(|fires| fires.iter().filter(|it| is_ours(it) && it.scheduled_ms == instant).cloned().collect());
            (round.iter().map(|fire| &fire.job).collect::<BTreeSet<_>>().len() == self.jobs).then_some(round)
        })
    }

    /// Waits until the history of some of the jobs shows one success for each second up to now. Returns that second.
    #[track_caller]
    pub fn wait_recorded(&self, node: &Node) -> i64 {
        let last = next_second();
        let expected: Vec<i64> = self.instants(last).collect();
        for job in (0..self.jobs).step_by(self.jobs.div_ceil(JOBS_SAMPLED)) {
            let mut shown = Vec::new();
            wait_until(&format!("the history of j{job} from {} to {last}", self.first), || {
                let mut runs = node.runs(&format!("j{job}"));
                runs.retain(|run| (self.first..=last).contains(&epoch_ms(&run["scheduled_at"])));
                let (succeeded, others): (Vec<_>, Vec<_>) =
                    runs.into_iter().partition(|run| run["state"] == "succeeded");
                let is_whole = succeeded.iter().rev().map(|run| epoch_ms(&run["scheduled_at"])).eq(expected.clone());
                // Shown only if the test fails.
                if !is_whole && others != std::mem::replace(&mut shown, others.clone()) {
                    eprintln!("j{job}: {} of {} succeeded, beside {}", succeeded.len(), expected.len(), json!(others));
                }
                is_whole
            });
        }
        last
    }

    /// Asserts that no fire so far was lost, early or sent twice, and that history has them.
    #[track_caller]
    pub fn check_exactly_once(&self, node: &Node) {
        let repeats = self.check_all_sent(node);
        assert!(repeats.is_empty(), "{} fires were repeated, such as {:#?}", repeats.len(), repeats[0]);
    }

    /// As [`Load::check_exactly_once`], but what a lost node sent after `recorded` may have gone once more.
    #[track_caller]
    pub fn check_repeats_only_from(&self, node: &Node, lost: &[&str], recorded: i64) {
        for sends in self.check_all_sent(node) {
            let by_lost = sends.iter().filter(|fire| lost.contains(&fire.node.as_str())).count();
            // `recorded` was seen in a sample, and the rest of that second may have been on its way.
            assert!(sends.len() == 2 && by_lost > 0 && sends[0].scheduled_ms >= recorded, "repeated: {sends:#?}");
        }
    }

    /// Asserts that nothing fires for the next rounds.
    #[track_caller]
    pub fn check_silent(&self) {
        let since = next_second();
        let_a_round_pass();
        self.sink.look(|fires| assert!(fires.iter().all(|it| it.scheduled_ms < since), "{:#?}", fires.last()));
    }

    /// Asserts that none was early, and that a repeat has the same key. Returns the sends of each repeated fire.
    #[track_caller]
    pub fn repeats(&self) -> Vec<Vec<Fire>> {
        let mut sends: BTreeMap<_, Vec<Fire>> = BTreeMap::new();
        for fire in self.sink.fires().into_iter().filter(is_ours) {
            assert!(fire.arrived_ms >= fire.scheduled_ms, "early: {fire:#?}");
            let same = sends.entry((fire.job.clone(), fire.scheduled_ms)).or_default();
            assert!(same.iter().all(|earlier| earlier.key == fire.key), "two keys: {same:#?} {fire:#?}");
            same.push(fire);
        }
        sends.into_values().filter(|sends| sends.len() > 1).collect()
    }

    #[track_caller]
    fn check_all_sent(&self, node: &Node) -> Vec<Vec<Fire>> {
        for instant in self.instants(next_second()) {
            self.wait_round(instant);
        }
        self.wait_recorded(node);
        self.repeats()
    }

    fn instants(&self, last: i64) -> impl Iterator<Item = i64> + use<> {
        (self.first..=last).step_by(SECOND as usize)
    }
}

/// Waits until a whole second has fallen due, and has had a second more in which to fire.
pub fn let_a_round_pass() {
    let until = next_second() + SECOND;
    wait_until("time to pass", || now_ms() > until);
}

fn is_ours(fire: &Fire) -> bool {
    fire.job.strip_prefix("default/j").is_some_and(|number| number.parse::<usize>().is_ok())
}

fn next_second() -> i64 {
    (now_ms() / SECOND + 1) * SECOND
}
