//! When jobs fire: across edits, pauses and outages, where other schedulers have gone wrong.

use serde_json::{Value, json};
use sqlx::Connection;

use crate::harness::*;

const MINUTE: i64 = 60_000;

/// A lone node whose jobs call a sink.
struct Lab {
    node: Node,
    sink: Sink,
}

impl Lab {
    fn start() -> Self {
        Self { node: Node::lone(&[]), sink: Sink::start() }
    }

    /// With a clock of its own, that shows `time`.
    fn start_at(time: &str) -> (Self, Clock) {
        let mut node = Node::new("lone", &[]);
        let clock = Clock::of(&mut node);
        clock.set_ahead(at(time) - now_ms());
        node.start();
        (Self { node, sink: Sink::start() }, clock)
    }

    fn stay_down_until(&mut self, clock: &Clock, time: &str) {
        self.node.stop();
        clock.set_ahead(at(time) - now_ms());
        self.node.start();
    }

    fn apply(&self, jobs: &str) {
        self.node.apply(&format!("defaults: {{http: {{url: '{}'}}}}\n{jobs}", self.sink.url("/")));
    }

    /// The scheduled instants that were sent, in order of arrival.
    fn sent(&self, job: &str) -> Vec<i64> {
        let path = format!("default/{job}");
        self.sink.look(|fires| fires.iter().filter(|fire| fire.job == path).map(|fire| fire.scheduled_ms).collect())
    }

    #[track_caller]
    fn wait_sent(&self, job: &str, count: usize) -> Vec<i64> {
        wait_for(&format!("{count} fires of {job}"), || Some(self.sent(job)).filter(|sent| sent.len() >= count))
    }

    /// Lets another job fire a few times, which shows that whatever was due has gone.
    fn settle(&self) {
        let before = self.sent("witness").len();
        self.apply("jobs: [{name: witness, every: 200ms}]");
        self.wait_sent("witness", before + 4);
        self.node.cli(&["delete", "witness"]).ok();
    }

    fn coming(&self, job: &str) -> Vec<i64> {
        self.node.json(&["show", job, "--count", "20"])["status"]["next"]
            .as_array()
            .unwrap()
            .iter()
            .map(epoch_ms)
            .collect()
    }

    fn missed(&self, job: &str) -> Vec<Value> {
        self.node.wait_run(job, "missed");
        self.node
            .runs(job)
            .into_iter()
            .filter(|run| run["state"] == "missed")
            .map(|run| run["missed_count"].clone())
            .collect()
    }
}

/// In UTC. A time of day alone is on 2031-03-03, a Monday.
fn at(time: &str) -> i64 {
    epoch_ms(&json!(if time.contains('T') { format!("{time}Z") } else { format!("2031-03-03T{time}Z") }))
}

fn gaps(instants: &[i64]) -> Vec<i64> {
    let mut instants = instants.to_vec();
    instants.sort();
    instants.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

#[test]
fn a_daily_job_whose_time_is_changed_waits_for_the_new_time() {
    let (mut lab, clock) = Lab::start_at("00:50");
    lab.apply("jobs: [{name: j, cron: 0 1 * * *}]");
    lab.stay_down_until(&clock, "15:00");
    lab.wait_sent("j", 1);
    lab.apply("jobs: [{name: j, cron: 0 2 * * *}]");
    lab.settle();
    lab.stay_down_until(&clock, "2031-03-04T01:59:59");
    assert_eq!(lab.wait_sent("j", 2), [at("01:00"), at("2031-03-04T02:00")]);
}

#[test]
fn applying_again_and_again_adds_and_loses_no_jittered_fire() {
    let lab = Lab::start();
    let mut deploys = 0;
    wait_until("five fires", || {
        deploys += 1;
        lab.apply(&format!("jobs: [{{name: j, every: 1s, jitter: 900ms, owner: deploy {}}}]", deploys / 2));
        lab.sent("j").len() >= 5
    });
    assert_eq!(gaps(&lab.sent("j")[..5]), [1_000; 4]);
}

#[test]
fn a_weekends_pause_is_no_burst_unless_it_is_caught_up() {
    let (mut lab, clock) = Lab::start_at("2031-02-28T17:00");
    lab.apply("jobs: [&j {name: j, every: 1m, start_at: 2031-02-28 17:30:07}, {<<: *j, name: caught, end_at: 2031-03-03 08:00:07}]");
    lab.node.cli(&["pause", "j", "caught"]).ok();
    lab.stay_down_until(&clock, "09:00:08");
    lab.node.cli(&["resume", "j"]).ok();
    lab.node.cli(&["resume", "caught", "--catch-up"]).ok();
    assert_eq!(lab.wait_sent("caught", 1), [at("08:00:07")]);
    assert_eq!(lab.missed("caught"), [(at("08:00:07") - at("2031-02-28T17:30:07")) / MINUTE]);

    assert_eq!(lab.node.json(&["why", "j", "--at", "2031-03-01 12:00:07"])["verdict"], "paused");
    lab.stay_down_until(&clock, "09:01:06");
    assert_eq!(lab.wait_sent("j", 1), [at("09:01:07")]);
    assert!(lab.node.runs("j").iter().all(|run| run["state"] != "missed"));
}

#[test]
fn after_a_month_down_each_job_has_one_catch_up_fire_and_one_missed_entry() {
    let (mut lab, clock) = Lab::start_at("09:00");
    let jobs: String = (0..100)
        .map(|n| {
            format!("- {{name: j{n}, cron: '* * * * * *', start_at: 2031-03-03 10:00, end_at: 2031-04-03 10:00}}\n")
        })
        .collect();
    lab.apply(&format!("jobs:\n{jobs}"));
    lab.stay_down_until(&clock, "2031-04-03T11:00");
    for job in (0..100).map(|n| format!("j{n}")) {
        assert_eq!(lab.wait_sent(&job, 1), [at("2031-04-03T10:00")]);
    }
    assert_eq!(lab.missed("j7"), [31 * 86_400]);
    assert_eq!((lab.node.json(&["show", "j7"])["state"].as_str(), lab.sink.fires().len()), (Some("complete"), 100));
}

#[test]
fn each_misfire_policy_sends_what_the_manual_says() {
    // Minutes past nine: what is sent when the node is back, and what is then to come.
    let policies: [(&str, &[i64], &[i64]); 6] = [
        ("fire_once", &[35], &[40, 45]),
        ("fire_all", &[25, 30, 35], &[40, 45]),
        ("skip", &[], &[40, 45]),
        ("skip_keep_count", &[], &[40, 45, 50, 55, 60]),
        ("restart", &[38], &[43, 48]),
        ("restart_keep_count", &[38], &[43, 48, 53, 58]),
    ];
    let (mut lab, clock) = Lab::start_at("09:21");
    let job = |(policy, ..): (&str, _, _)| {
        format!("{{name: {policy}, misfire: {policy}, every: 5m, count: 10, start_at: 2031-03-03 09:00}}")
    };
    lab.apply(&format!("jobs: [{}]", policies.map(job).join(",")));
    lab.stay_down_until(&clock, "09:38");
    let minutes =
        |instants: Vec<i64>| instants.iter().map(|instant| (instant - at("09:00")) / MINUTE).collect::<Vec<_>>();
    lab.settle();
    lab.stay_down_until(&clock, "09:39");
    lab.settle();
    for (policy, sent, coming) in policies {
        assert_eq!((minutes(lab.sent(policy)), minutes(lab.coming(policy))), (sent.into(), coming.into()), "{policy}");
    }
    assert_eq!((lab.missed("fire_once"), lab.missed("skip")), (vec![json!(2)], vec![json!(3)]));
}

#[test]
fn a_deleted_jobs_backlog_never_starts_and_its_name_can_be_used_again() {
    let lab = Lab::start();
    lab.sink.answer_with(|fire| if fire.job == "default/j" { Answer::never() } else { Answer::status(200) });
    lab.apply("jobs: [{name: j, every: 100ms, overlap: queue, timeout: 1s}]");
    lab.node.wait_run("j", "waiting");
    lab.node.cli(&["delete", "j"]).ok();
    lab.settle();
    let before = lab.sent("j").len();
    lab.settle();
    lab.settle();
    assert_eq!(lab.sent("j").len(), before);

    let created = now_ms();
    lab.apply("jobs: [{name: j, cron: '* * * * * *'}]");
    assert!(lab.wait_sent("j", before + 2)[before..].iter().all(|instant| *instant > created && instant % 1_000 == 0));
}

#[test]
fn an_unreadable_job_shows_as_an_error_and_stops_no_other() {
    let mut lab = Lab::start();
    let jobs = "jobs: [{name: bad, every: 200ms}, {name: good, every: 200ms}]";
    lab.apply(jobs);
    lab.node.stop();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let url = format!("sqlite://{}/data/tickring.db", lab.node.folder().display());
        let mut database = sqlx::SqliteConnection::connect(&url).await.unwrap();
        let damage = sqlx::query("UPDATE tickring_jobs SET data = x'c1' WHERE CAST(path AS TEXT) LIKE '%bad'");
        assert_eq!(damage.execute(&mut database).await.unwrap().rows_affected(), 1);
    });
    let (bad, good) = (lab.sent("bad").len(), lab.sent("good").len());
    lab.node.start();
    lab.wait_sent("good", good + 5);
    assert_eq!((lab.node.json(&["show", "bad"])["state"].as_str(), lab.sent("bad").len()), (Some("error"), bad));
    assert!(lab.node.cli(&["jobs"]).ok().contains("error"));

    lab.apply(jobs);
    lab.wait_sent("bad", bad + 1);
}

#[test]
fn a_one_shot_fires_once_through_edits_and_restarts_and_then_goes() {
    let mut lab = Lab::start();
    lab.apply("jobs: [{name: j, at: 2020-01-01}, {name: skipped, at: 2020-01-01, misfire: skip}]");
    lab.node.wait_run("j", "succeeded");
    lab.apply("jobs: [{name: j, at: '2020-01-01T08:00:00+08:00', timeout: 1m}]");
    lab.node.cli(&["pause", "j"]).ok();
    lab.node.cli(&["resume", "j", "--catch-up"]).ok();
    lab.node.stop();
    lab.node.start();
    lab.settle();
    assert_eq!((lab.sent("j"), lab.sent("skipped")), (vec![at("2020-01-01T00:00")], vec![]));
    assert_eq!((lab.missed("skipped"), &lab.node.json(&["show", "j"])["state"]), (vec![json!(1)], &json!("complete")));

    lab.apply("jobs: [{name: j, at: 2020-01-01, delete_after: 1s}]");
    wait_until("the job to go", || !lab.node.cli(&["show", "j"]).succeeded());
}

#[test]
fn a_delay_follows_the_end_of_the_last_run_and_count_ends_it() {
    let lab = Lab::start();
    lab.sink.answer_with(|_| Answer::ok_after(std::time::Duration::from_millis(300)));
    lab.apply("jobs: [{name: j, delay: 200ms, count: 3}, {name: k, every: 100ms, count: 4}]");
    wait_until("both to complete", || lab.node.json(&["jobs", "--state", "complete"]).as_array().unwrap().len() == 2);
    lab.settle();
    let delays = gaps(&lab.sent("j"));
    assert!(delays.len() == 2 && delays.iter().all(|gap| *gap >= 500), "{delays:?}");
    assert_eq!(gaps(&lab.sent("k")), [100; 3]);
}

#[test]
fn triggers_have_their_own_parameters_and_pause_singly() {
    let lab = Lab::start();
    let trigger = |name| json!({"name": name, "every": "200ms", "params": {"t": name}});
    let job =
        json!({"name": "j", "triggers": [trigger("a"), trigger("b")], "http": {"url": lab.sink.url("/${param.t}")}});
    lab.node.apply(&job.to_string());
    lab.sink.wait_for("b", |fire| fire.path == "/b");
    lab.node.cli(&["pause", "j", "--trigger", "b"]).ok();
    let paused = now_ms();
    lab.sink.wait_for("a", |fire| fire.path == "/a" && fire.scheduled_ms > paused + 600);
    let resumed = now_ms();
    lab.node.cli(&["resume", "j", "--trigger", "b"]).ok();
    assert!(lab.sink.wait_for("b", |fire| fire.path == "/b" && fire.scheduled_ms > paused).scheduled_ms > resumed);
}

#[test]
fn editing_a_calendar_moves_its_jobs() {
    let lab = Lab::start();
    lab.apply("calendars: [{name: c, dates: 2000-01-01..2999-12-31}]\njobs: [{name: j, every: 200ms, calendars: c}]");
    lab.settle();
    let edited = now_ms();
    lab.apply("calendars: [{name: c, dates: 2000-01-01}]");
    assert!(lab.wait_sent("j", 2).iter().all(|instant| *instant > edited));
}
