//! The workers in `examples/`, as `scripts/test` builds them.

use std::process::Command;

use tickring_testkit::Server;

use super::each_attempt;
use crate::harness::*;

fn check(mut command: Command, language: &str) {
    let (mut node, mut worker, job) = (Node::lone(&[]), Server::new(), format!("{}-hello", language.to_lowercase()));
    command.env("TICKRING_URL", node.url()).env("TICKRING_TOKEN", TOKEN);
    worker.start(command);
    let has_run = || node.runs(&job).iter().any(|run| run["state"] == "succeeded");
    assert!(worker.wait_until(has_run), "has scripts/test built it?\n{}", worker.log());

    let cancelled = node.start_run(&[&job, "--param", "seconds=600"]);
    let outlasting = node.start_run(&[&job, "--param", "seconds=3", "--param", "who=you"]);
    wait_until("it to start", || node.json(&["attempts", &cancelled])["state"] == "running");
    node.start();
    node.cli(&["cancel", &cancelled]).ok();
    assert_eq!(each_attempt(&node.ended(&outlasting), "reply").pop().unwrap(), format!("hello, you, from {language}"));
    assert_eq!(node.ended(&cancelled)["state"], "cancelled");
    assert_eq!(node.run_to_end(&[&job, "--param", "seconds=soon"])["state"], "failed");
}

#[test]
fn the_python_example_registers_a_job_and_serves_it() {
    let python = std::env::home_dir().unwrap().join(".cache/tickring/python/bin/python");
    let mut command = tool(python.to_str().unwrap(), "examples/python-worker/worker.py");
    command.env("PYTHONPATH", "target/stubs");
    check(command, "Python");
}

#[test]
fn the_java_example_registers_a_job_and_serves_it() {
    let built = "examples/java-worker/target";
    check(tool("java", &format!("-XX:TieredStopAtLevel=1 -cp {built}/classes:{built}/dependency/* Worker")), "Java");
}
