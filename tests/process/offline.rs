//! The commands that need no server.

use serde_json::{Value, json};

use crate::harness::*;

pub fn offline(arguments: &[&str], input: &str) -> Ran {
    run(tickring(tempfile::tempdir().unwrap().path()).args(arguments), input)
}

#[test]
fn next_explains_an_expression_and_warns_of_traps() {
    let arguments = ["next", "30 2 * * *", "--zone", "Europe/Berlin", "--after", "2027-03-27 12:00", "--count", "2"];
    let ran = offline(&arguments, "");
    assert!(ran.stderr.starts_with("warning: It falls in a clock change"), "{ran:?}");
    let lines =
        "At 02:30, every day (Europe/Berlin)\n  2027-03-28T03:00:00+02:00  Sun\n  2027-03-29T02:30:00+02:00  Mon\n";
    assert_eq!(ran.ok(), lines);

    let never = offline(&["next", "0 0 30 2 *", "--json"], "").json();
    assert_eq!(
        (&never["times"], &never["warnings"][0]),
        (&json!([]), &json!("It never fires: no coming date matches."))
    );
    assert!(offline(&["next", "0 24 * * *"], "").failure().contains("24"));
}

#[test]
fn check_gives_the_times_of_every_trigger_case() {
    let cases = include_str!("../../crates/schedule/tests/cases/triggers.jsonl");
    for case in cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let mut job = case["trigger"].clone();
        (job["name"], job["handler"]) = (json!("j"), json!("h"));
        let instants = |times: &Value| times.as_array().unwrap().iter().map(epoch_ms).collect::<Vec<_>>();
        let count = instants(&case["times"]).len().to_string();
        let arguments = ["check", "-", "--json", "--after", case["after"].as_str().unwrap(), "--count", &count];
        assert_eq!(
            instants(&offline(&arguments, &job.to_string()).json()[0]["times"]),
            instants(&case["times"]),
            "{case}"
        );
    }
}

#[test]
fn check_refuses_a_bad_graph_and_warns_of_what_is_defined_elsewhere() {
    let check = |jobs: &str| offline(&["check", "-", "--json"], &format!("defaults: {{handler: h}}\njobs:\n{jobs}"));
    let cycle = check("- {name: a, after: b}\n- {name: b, after: a}").failure();
    assert_eq!(cycle, "error: -:3: job \"a\": after: this is a cycle: \"a\" waits for \"b\" waits for \"a\"\n");
    let apart =
        check("- {name: a, cron: 0 1 * * *}\n- {name: b, cron: 0 2 * * *}\n- {name: c, after: [a, b]}").failure();
    assert!(apart.contains(r#"-:5: job "c": after: "a" and "b" can never share"#), "{apart}");

    let jobs = check("- {name: a, every: 1h, calendars: c, pool: p}\n- {name: b, after: [a, far]}").json();
    assert_eq!(jobs[0]["warnings"].as_array().unwrap().len(), 2);
    assert_eq!(jobs[1]["warnings"], json!([r#"The job "far" is not defined here, so the server must have it."#]));
}

#[test]
fn the_examples_in_the_page_on_jobs_are_good() {
    let examples: Vec<_> = include_str!("../../docs/jobs.md").split("```yaml\n").skip(1).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let jobs = offline(&["check", "-", "--json"], example.split("```").next().unwrap()).json();
        assert!(!jobs[0]["times"].as_array().unwrap().is_empty());
    }
}

#[test]
fn the_schema_completions_and_man_page_are_printed() {
    assert_eq!(offline(&["schema"], "").ok(), include_str!("../../docs/job.schema.json"));
    assert!(offline(&["completions", "bash"], "").ok().contains("--catch-up"));
    assert!(offline(&["man"], "").ok().contains(".TH tickring 1"));
}

#[test]
fn a_server_that_is_not_there_is_named() {
    let node = Node::new("n", &[]);
    assert!(node.cli(&["jobs"]).failure().starts_with(&format!("error: cannot reach {}", node.url())));
    assert!(offline(&["jobs", "--url", &node.url()], "").failure().contains("set TICKRING_TOKEN"));
}
