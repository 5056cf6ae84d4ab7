//! Each command, as a user would use it, against a lone node.

use serde_json::{Value, json};

use crate::harness::*;

fn column(rows: &Value, field: &str) -> Vec<String> {
    rows.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap().to_owned()).collect()
}

fn names(node: &Node, arguments: &[&str]) -> Vec<String> {
    column(&node.json(arguments), "name")
}

fn apply(node: &Node, flags: &[&str], jobs: &str) -> Ran {
    run(&mut node.command(&[&["apply", "-"], flags].concat()), &format!("defaults: {{handler: h}}\njobs: [{jobs}]"))
}

#[test]
fn an_export_applies_as_unchanged_here_and_whole_elsewhere() {
    let (node, other) = (Node::lone(&[]), Node::lone(&[]));
    node.write(
        "days.ics",
        "BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:1\nDTSTART;VALUE=DATE:20970101\nEND:VEVENT\nEND:VCALENDAR\n",
    );
    node.apply(
        "calendars: [{name: c, ics: days.ics}]\npools: [{name: p, limit: 2}]\nalerts: [{name: a, email: ops@example.com}]
jobs:
- {name: 报表, cron: 0 0 2 1 1 ? 2097-2099, calendars: c, pool: p, alert: a, handler: h}
- {name: next, after: 报表, command: \"echo 'no'\\n\", env: {V: 1.10}}
- {name: both, namespace: n, handler: h, triggers: [{name: x, every: 1 year}, {name: y, delay: 1h}]}",
    );
    node.cli(&["pause", "both", "--namespace", "n", "--trigger", "y"]).ok();
    assert_eq!(node.json(&["show", "报表"])["status"]["next"].as_array().unwrap().len(), 2);
    for format in ["yaml", "json", "jsonl"] {
        let export = node.cli(&["export", "--format", format]).ok();
        assert_eq!(node.try_apply(&export).ok(), "0 created, 0 updated, 6 unchanged, 0 deleted\n");
        other.apply(&export);
        assert_eq!(other.cli(&["export", "--format", format]).ok(), export);
    }
    assert!(node.try_apply(&node.cli(&["jobs", "--json"]).ok()).ok().contains("0 updated, 3 unchanged"));

    for (kind, name) in [("calendar", "c"), ("pool", "p"), ("alert", "a")] {
        assert_eq!(names(&node, &[kind, "list"]), [name]);
        assert!(node.cli(&[kind, "delete", name]).failure().contains("报表"));
    }
    assert!(node.cli(&["delete", "报表"]).failure().contains("next"));
    node.cli(&["delete", "报表", "next"]).ok();
    node.cli(&["pool", "delete", "p"]).ok();
    assert_eq!(node.json(&["pool", "list"]), json!([]));
}

#[test]
fn a_file_with_any_error_changes_nothing() {
    let node = Node::lone(&[]);
    let good: String =
        (0..5_000).map(|n| json!({"name": format!("j{n}"), "handler": "h"}).to_string() + "\n").collect();
    let last_lines = [
        (r#"{"name": "z", "handler": "h", "crn": "x"}"#, r#"nearest known field is "cron""#),
        (r#"{"name": "z", "handler": "h", "pool": "nope"}"#, "nope"),
        (r#"{"name": "z", "handler": "h", "after": "nope"}"#, "nope"),
        (r#"{"name": "j7", "handler": "h"}"#, "jobs.jsonl:8"),
    ];
    for (last, cause) in last_lines {
        node.write("jobs.jsonl", &(good.clone() + last));
        let error = node.cli(&["apply", "jobs.jsonl"]).failure();
        assert!(error.starts_with("error: jobs.jsonl:5001: ") && error.contains(cause), "{error}");
        assert_eq!(node.json(&["jobs"]), json!([]));
    }
    node.write("jobs.jsonl", &(good + r#"{"name": "z", "handler": "h"}"#));
    assert_eq!(node.json(&["apply", "jobs.jsonl"])["created"], 5_001);
    assert_eq!((names(&node, &["jobs"]).len(), node.cli(&["jobs"]).ok().lines().count()), (5_001, 5_002));
}

#[test]
fn a_dry_run_shows_the_difference_and_prune_keeps_to_its_set() {
    let node = Node::lone(&[]);
    apply(&node, &[], "{name: loose}").ok();
    apply(&node, &["--set", "s"], "{name: a, every: 1h}, {name: b}").ok();
    assert!(apply(&node, &["--prune"], "").failure().contains("--set"));

    let edited = "{name: a, every: 2h}, {name: c}";
    let shown = apply(&node, &["--set", "s", "--prune", "--dry-run"], edited).ok();
    for line in [
        "would update job default/a\n  every: \"1h\" -> \"2h\"",
        "would create job default/c",
        "would delete job default/b",
    ] {
        assert!(shown.contains(line), "{shown}");
    }
    assert_eq!(names(&node, &["jobs"]), ["a", "b", "loose"]);
    apply(&node, &["--set", "s", "--prune", "--paused"], edited).ok();
    assert_eq!(names(&node, &["jobs"]), ["a", "c", "loose"]);
    assert_eq!(names(&node, &["jobs", "--state", "paused"]), ["c"]);
}

#[test]
fn a_selector_changes_many_jobs_and_an_apply_keeps_a_pause() {
    let node = Node::lone(&[]);
    let jobs = "{name: a, every: 1h, labels: {team: x}}, {name: b, labels: {team: x}}, {name: c, labels: {team: y}}";
    apply(&node, &[], jobs).ok();
    assert_eq!(node.cli(&["pause", "--selector", "team=x"]).ok(), "2 jobs paused\n");
    assert_eq!(apply(&node, &["--json"], jobs).json()["unchanged"], 3);
    assert!(node.cli(&["show", "a"]).ok().contains("State       paused"));
    assert_eq!(node.cli(&["resume", "a", "c"]).ok(), "1 job resumed, 1 unchanged\n");
    assert_eq!(node.json(&["show", "a"])["state"], "scheduled");
    assert!(node.cli(&["pause", "nope"]).failure().contains("nope"));
    node.cli(&["delete"]).failure();
    node.cli(&["delete", "--selector", "team=x"]).ok();
    assert_eq!(names(&node, &["jobs"]), ["c"]);
}

#[test]
fn a_run_can_be_awaited_repeated_and_cancelled() {
    let (node, sink) = (Node::lone(&[]), Sink::start());
    sink.answer_with(|fire| match fire.path.as_str() {
        "/bad" => Answer { body: "it broke".into(), ..Answer::status(500) },
        "/hang" => Answer::never(),
        _ => Answer::status(200),
    });
    node.apply(&json!({"name": "j", "params": {"p": "good"}, "http": {"url": sink.url("/${param.p}")}}).to_string());
    assert_eq!(node.json(&["run", "j", "--wait"])["state"], "succeeded");
    assert!(node.cli(&["run", "j", "--wait", "--param", "p=bad"]).failure().contains("failed"));

    let failed = node.json(&["runs", "j", "--state", "failed"])[0].clone();
    let id = failed["id"].as_str().unwrap();
    assert_eq!((&failed["job"], &failed["attempts"]), (&json!("j"), &json!(1)));
    assert!(node.cli(&["attempts", id]).ok().contains("failed with status 500\n  it broke"));
    assert_eq!(node.json(&["rerun", id, "--wait", "--param", "p=good"])["scheduled_at"], failed["scheduled_at"]);

    let hanging = node.cli(&["run", "j", "--param", "p=hang"]).ok();
    assert_eq!(sink.wait_for("the call", |fire| fire.path == "/hang").key, hanging.trim());
    node.cli(&["cancel", hanging.trim()]).ok();
    node.wait_run("j", "cancelled");
    assert_eq!((node.runs("j").len(), column(&node.json(&["runs", "--limit", "2"]), "id").len()), (4, 2));
}

#[test]
fn a_backfill_runs_its_range_in_order_and_why_explains() {
    let (node, sink) = (Node::lone(&[]), Sink::start());
    let job = json!({"name": "j", "cron": "0 2 1 1 *", "zone": "Asia/Tokyo", "http": {"url": sink.url("/${scheduled_date}")}});
    node.apply(&job.to_string());
    let backfill = ["backfill", "j", "--from", "2020-01-01 02:00", "--to", "2023-01-01 02:00"];
    assert_eq!(node.cli(&[&backfill[..], &["--dry-run"]].concat()).ok().lines().count(), 3);
    assert_eq!(node.json(&["why", "j", "--at", "2019-01-01 02:00"])["verdict"], "not_created");
    assert!(sink.fires().is_empty());

    assert_eq!(node.cli(&backfill).ok(), "3 of 3 succeeded\n");
    let paths: Vec<_> = sink.fires().into_iter().map(|fire| fire.path).collect();
    assert_eq!(paths, ["/2020-01-01", "/2021-01-01", "/2022-01-01"]);
    assert_eq!(node.json(&["backfills", "j"])[0]["succeeded"], 3);
    assert!(node.cli(&["why", "j", "--at", "2021-01-01 02:00"]).ok().contains("succeeded"));
    sink.answer_with(|_| Answer::status(500));
    assert!(node.cli(&backfill).failure().contains("3 runs did not succeed"));
}

#[test]
fn tokens_secrets_and_namespaces_are_kept_and_audited() {
    let (node, sink) = (Node::lone(&[]), Sink::start());
    run(&mut node.command(&["secret", "set", "KEY", "--namespace", "n"]), "s3cret\r\n").ok();
    let job =
        json!({"name": "j", "namespace": "n", "http": {"url": sink.url("/"), "headers": {"x-key": "${secret.KEY}"}}});
    node.apply(&job.to_string());
    node.cli(&["run", "j", "--namespace", "n", "--wait"]).ok();
    assert_eq!(sink.fires()[0].headers["x-key"], "s3cret");
    assert_eq!(names(&node, &["secret", "list"]), ["KEY"]);

    apply(&node, &[], "{name: hidden}").ok();
    let token = node.cli(&["token", "create", "eve", "--role", "viewer", "--namespace", "n"]).ok();
    let as_viewer = |arguments: &[&str]| run(node.command(arguments).env("TICKRING_TOKEN", token.trim_end()), "");
    assert_eq!(column(&as_viewer(&["jobs", "--json"]).json(), "name"), ["j"]);
    assert_eq!(as_viewer(&["token", "whoami", "--json"]).json()["role"], "viewer");
    as_viewer(&["pause", "j", "--namespace", "n"]).failure();
    assert!(names(&node, &["token", "list"]).contains(&"eve".into()));
    node.cli(&["token", "revoke", "eve"]).ok();
    as_viewer(&["jobs"]).failure();

    node.cli(&["namespace", "limit", "n", "billing.internal"]).ok();
    assert!(node.cli(&["namespace", "list"]).ok().contains("billing.internal"));
    assert!(node.try_apply(&job.to_string()).failure().contains("127.0.0.1"));
    node.cli(&["namespace", "unlimit", "n"]).ok();
    node.apply(&job.to_string());
    node.cli(&["secret", "delete", "KEY", "--namespace", "n"]).ok();
    let audit = node.cli(&["audit"]).ok();
    assert!(audit.contains("revoke token") && !audit.contains("s3cret"), "{audit}");
}

#[test]
fn the_token_that_serve_saves_is_found() {
    let mut node = Node::new("n", &[]);
    node.environment.retain(|(name, _)| name != "TICKRING_TOKEN");
    node.start();
    let nodes = run(node.command(&["nodes"]).env_remove("TICKRING_TOKEN").env("TICKRING_DATA_DIR", "data"), "").ok();
    assert!(nodes.starts_with("NAME  DATACENTER  GROUPS") && nodes.contains("\nn  "), "{nodes}");
}

#[test]
fn users_text_cannot_steer_the_terminal() {
    let (node, sink) = (Node::lone(&[]), Sink::start());
    let name = "a\u{1b}[2J\u{9b}1m\rb";
    sink.answer_with(move |_| Answer { body: name.into(), ..Answer::status(500) });
    let job = json!({"name": name, "description": name, "http": {"url": sink.url("/")}});
    node.write("job.json", &job.to_string());
    let commands: [&[&str]; 7] = [
        &["apply", "job.json"],
        &["run", name, "--wait"],
        &["jobs"],
        &["show", name],
        &["runs"],
        &["export"],
        &["audit"],
    ];
    for (command, flags) in commands.into_iter().flat_map(|command| [(command, &[][..]), (command, &["--json"])]) {
        let Ran { stdout, stderr, .. } = node.cli(&[command, flags].concat());
        assert!(
            !stdout.is_empty() && !(stdout + &stderr).contains(['\u{1b}', '\u{9b}', '\r']),
            "{command:?} {flags:?}"
        );
    }
    assert_eq!(names(&node, &["jobs"]), [name]);
}
