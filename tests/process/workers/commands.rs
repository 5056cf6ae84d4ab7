//! `tickring worker` and `tickring logs`.

use std::process::Stdio;

use super::{UNTIL_GO, each_attempt};
use crate::harness::*;

fn is_alive(pid: &str) -> bool {
    let state = run(&mut tool("ps", &format!("-o stat= -p {pid}")), "").stdout;
    !state.is_empty() && !state.trim().starts_with('Z')
}

#[test]
fn a_command_gets_its_settings_and_leaks_no_secret() {
    let node = Node::lone(&[]);
    let _worker = Worker::start(&node, "w", &[]);
    run(&mut node.command(&["secret", "set", "KEY"]), "hunter2-hunter2").ok();
    node.apply(
        r#"
- name: show
  command: 'echo "$KEY" > "$HOME/key"; echo "$0 $PWD $KEY $DAY $TICKRING_JOB [$TICKRING_TOKEN] $(cat)"; exit 3'
  env: {KEY: "${secret.KEY}", DAY: "${param.day}"}
  stdin: fed
  shell: /bin/bash
  dir: /
- {name: unset, command: "true", env: {KEY: "${secret.UNSET}"}, retry: {attempts: 3}}
"#,
    );
    let shown = node.run_to_end(&["show", "--param", "day=monday"]);
    let printed = "/bin/bash / [secret] monday default/show [] fed\n";
    assert_eq!((&shown["state"], each_attempt(&shown, "reply")), (&"failed".into(), vec![printed]));
    assert_eq!(shown["parts"][0]["attempts"][0]["status"], 3);
    assert_eq!(node.cli(&["logs", shown["id"].as_str().unwrap()]).ok(), printed);
    assert_eq!(node.wait_lines("key", 1), ["hunter2-hunter2"]);

    let unset = node.run_to_end(&["unset"]);
    assert_eq!(each_attempt(&unset, "outcome"), ["failed"]);
    assert!(unset["reason"].as_str().unwrap().contains("UNSET"), "{unset}");
}

#[test]
fn a_timeout_or_a_cancel_ends_the_whole_process_group_politely_first() {
    let node = Node::lone(&[]);
    let _worker = Worker::start(&node, "w", &[]);
    let command = "trap 'echo polite; exit' TERM; (trap '' TERM; exec sleep 100) & echo $! >> children; wait";
    node.apply(&format!("[{{name: slow, timeout: 3s, command: {command:?}}}, {{name: long, command: {command:?}}}]"));
    let (slow, long) = (node.start_run(&["slow"]), node.start_run(&["long"]));
    let children = node.wait_lines("children", 2);
    node.cli(&["cancel", &long]).ok();
    for (id, state) in [(slow, "timed_out"), (long, "cancelled")] {
        assert_eq!(node.ended(&id)["state"], state);
        assert_eq!(node.cli(&["logs", &id]).ok(), "polite\n");
    }
    wait_until("the children to die", || !children.iter().any(|pid| is_alive(pid)));
}

#[test]
fn sigterm_finishes_what_is_running_and_takes_nothing_new() {
    let node = Node::lone(&[]);
    let mut worker = Worker::start(&node, "w", &[]);
    node.apply(&format!("{{name: job, command: 'echo started >> starts; {UNTIL_GO}'}}"));
    let first = node.start_run(&["job"]);
    node.wait_lines("starts", 1);
    worker.process.terminate();
    wait_until("the worker to drain", || node.worker("w")["draining"] == true);
    let second = node.start_run(&["job"]);
    wait_until("the second run to wait", || node.json(&["attempts", &second])["reason"].to_string().contains("worker"));

    node.write("go", "");
    assert_eq!(worker.wait_exit(), Some(0));
    assert_eq!(node.json(&["attempts", &first])["state"], "succeeded");
    let _heir = Worker::start(&node, "heir", &[]);
    assert_eq!(each_attempt(&node.ended(&second), "by"), ["heir"]);
}

#[test]
fn a_workers_token_limits_it_to_its_namespace_for_as_long_as_it_lasts() {
    let node = Node::lone(&[]);
    let token = |name, role, namespace| node.cli(&["token", "create", name, "--role", role, "-n", namespace]).ok();
    let with = |token: &str, arguments: &[&str]| run(node.command(arguments).env("TICKRING_TOKEN", token.trim()), "");
    let mut worker = Worker::with_token(&node, "w", token("w", "worker", "billing").trim(), &[]);
    node.apply("[{name: a, namespace: billing, command: echo mine}, {name: b, command: 'true', max_wait: 1s}]");
    let mine = node.run_to_end(&["a", "-n", "billing"]);
    assert_eq!(mine["state"], "succeeded");
    assert_eq!(node.run_to_end(&["b"])["state"], "missed");

    let stranger = token("stranger", "viewer", "default");
    assert_eq!(with(&stranger, &["workers", "--json"]).ok(), "[]\n");
    assert!(with(&stranger, &["logs", mine["id"].as_str().unwrap()]).failure().contains("there is no run"));
    assert!(with(&stranger, &["worker"]).failure().contains("this needs worker or admin"));

    node.cli(&["token", "revoke", "w"]).ok();
    assert_eq!(worker.wait_exit(), Some(1));
    assert!(worker.process.log().contains("revoked"), "{}", worker.process.log());
}

#[test]
fn following_a_log_gives_every_byte_to_the_last_whoever_runs_the_command() {
    let node = Node::lone(&["--allow-commands"]);
    let _worker = Worker::start(&node, "w", &[]);
    let bytes: Vec<u8> = (0..3_000_000_u32).map(|index| (index % 257) as u8).collect();
    std::fs::write(node.folder().join("bytes"), &bytes).unwrap();
    for workers in ["", "workers: {names: [w]}"] {
        node.apply(&format!("name: loud\ncommand: 'rm -f go; echo first; {UNTIL_GO}; cat bytes'\n{workers}"));
        let (id, seen) = (node.start_run(&["loud"]), node.write("seen", ""));
        let output = std::fs::File::create(&seen).unwrap();
        let mut follower =
            node.command(&["logs", &id, "--follow"]).stdin(Stdio::null()).stdout(output).spawn().unwrap();
        assert_eq!(node.wait_lines("seen", 1), ["first"]);
        node.write("go", "");
        assert!(follower.wait().unwrap().success());
        assert!(std::fs::read(seen).unwrap() == [b"first\n", &bytes[..]].concat(), "with {workers:?}");
    }
}

#[test]
fn a_flood_of_output_keeps_its_last_ten_mebibytes() {
    let node = Node::lone(&[]);
    let _worker = Worker::start(&node, "w", &[]);
    node.apply("{name: flood, command: 'yes | head -c 30000000; echo 结束'}");
    let ran = node.cli(&["logs", &node.start_run(&["flood"]), "--follow"]);
    assert!(ran.stdout.ends_with("y\n结束\n"));

    let id = node.runs("flood")[0]["id"].as_str().unwrap().to_owned();
    let ran = node.cli(&["logs", &id]);
    assert!(ran.stderr.contains("bytes were not kept"), "{}", ran.stderr);
    assert!((10 << 20..11 << 20).contains(&ran.stdout.len()), "{}", ran.stdout.len());
    let (status, body) = node.http("GET", &format!("/v1/runs/{id}/logs/0/1?offset=30000000"), "");
    assert_eq!((status, &*body), (200, r#"{"offset":30000000,"data":"57uT5p2fCg=="}"#));
}
