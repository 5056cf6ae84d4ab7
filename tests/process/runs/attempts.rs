//! Retries, timeouts, callbacks and cancelling.

use serde_json::{Value, json};

use super::{apply, fires_of, job, start, wait_state};
use crate::harness::{Answer, Cluster, Node, Sink, wait_for, wait_until};

fn outcomes(run: &Value) -> Vec<(u64, &str)> {
    let attempts = run["parts"][0]["attempts"].as_array().unwrap().iter();
    attempts.map(|attempt| (attempt["number"].as_u64().unwrap(), attempt["outcome"].as_str().unwrap())).collect()
}

#[test]
fn a_failure_is_retried_under_one_key_and_each_attempt_is_kept() {
    let (node, sink) = (Node::lone(&[]), Sink::start());
    sink.answer_with(|fire| Answer {
        body: format!("reply {}", fire.attempt),
        ..Answer::status(if fire.attempt < 3 { 500 } else { 200 })
    });
    apply(
        &node,
        [2, 3].map(|attempts| {
            job(&sink, &format!("of-{attempts}"), json!({"retry": {"attempts": attempts, "backoff": "200ms"}}))
        }),
    );

    let run = node.json(&["run", "of-3", "--wait"]);
    assert_eq!(outcomes(&run), [(1, "failed"), (2, "failed"), (3, "succeeded")]);
    assert_eq!(
        (&run["attempts"], &run["reason"], &run["parts"][0]["attempts"][1]["reply"]),
        (&json!(3), &json!(""), &json!("reply 2"))
    );
    let fires = fires_of(&sink, "of-3");
    assert!(fires.iter().all(|fire| fire.key == run["id"]));
    assert!(fires[2].arrived_ms - fires[1].arrived_ms >= 200, "the backoff doubles, and jitter takes at most half");

    assert!(node.cli(&["run", "of-2", "--wait"]).failure().contains("reply 2"));
    assert_eq!(fires_of(&sink, "of-2").len(), 2);
}

#[test]
fn a_request_that_was_not_taken_spends_no_attempt() {
    let (node, sink) = (Node::lone(&[]), Sink::start());
    let mut statuses = [503, 429].into_iter();
    sink.answer_with(move |_| Answer {
        headers: vec![("retry-after", "1".into())],
        ..Answer::status(statuses.next().unwrap_or(200))
    });
    apply(&node, [job(&sink, "a", json!({}))]);
    assert_eq!(node.json(&["run", "a", "--wait"])["attempts"], 1);
    let fires = sink.fires();
    assert_eq!(Vec::from_iter(fires.iter().map(|fire| fire.attempt)), [1, 1, 1]);
    assert!(fires[2].arrived_ms - fires[0].arrived_ms >= 1_990, "Retry-After is honoured");
}

#[test]
fn a_timeout_ends_the_attempt_and_frees_the_job() {
    let (node, sink) = (Node::lone(&[]), Sink::start());
    sink.answer_with(|_| Answer::never());
    apply(
        &node,
        [job(&sink, "a", json!({"timeout": "500ms", "overlap": "skip", "retry": {"attempts": 2, "backoff": "10ms"}}))],
    );
    for _ in 0..2 {
        let run = wait_state(&node, &start(&node, "a"), "timed_out");
        assert_eq!(outcomes(&run), [(1, "timed_out"), (2, "timed_out")]);
    }
}

#[test]
fn cancelling_or_deleting_ends_a_run_for_good() {
    let (node, sink) = (Node::lone(&[]), Sink::start());
    sink.answer_with(|fire| if fire.job.ends_with("hangs") { Answer::never() } else { Answer::status(500) });
    let retry = json!({"retry": {"attempts": 5, "backoff": "1h"}});
    apply(&node, ["hangs", "fails", "doomed"].map(|name| job(&sink, name, retry.clone())));
    let [running, waiting, doomed] = ["hangs", "fails", "doomed"].map(|name| start(&node, name));
    wait_until("each first attempt", || sink.fires().len() == 3);
    wait_until("a retry to be due", || node.json(&["attempts", &waiting])["parts"][0]["state"] == "waiting");

    for id in [&running, &waiting] {
        node.cli(&["cancel", id]).ok();
        assert_eq!(wait_state(&node, id, "cancelled")["reason"], "cancelled by admin");
        assert_eq!(node.json(&["cancel", id])["state"], "cancelled");
    }
    wait_until("a retry to be due", || node.json(&["attempts", &doomed])["parts"][0]["state"] == "waiting");
    node.cli(&["delete", "doomed"]).ok();
    wait_state(&node, &doomed, "cancelled");
    assert_eq!(sink.fires().len(), 3);
}

#[test]
fn any_node_takes_a_callback_which_is_good_for_one_attempt() {
    let (mut cluster, sink) = (Cluster::start(2), Sink::start());
    sink.answer_with(|_| Answer::status(202));
    apply(
        &cluster.nodes[0],
        [job(&sink, "a", json!({"http": {"async": true}, "retry": {"attempts": 2, "backoff": "10ms"}}))],
    );
    let id = start(&cluster.nodes[0], "a");
    let callback = |attempt| {
        let fire = sink.wait_for("an attempt", |fire| fire.attempt == attempt);
        let url = fire.headers["tickring-callback"].to_str().unwrap();
        (usize::from(fire.node == "n1"), url[url.find("/v1/callbacks/").unwrap()..].to_owned())
    };
    let post = |node: &Node, path: &str, body: Value| {
        tickring_testkit::http(node.port, "POST", path, &[], &body.to_string()).unwrap().status().as_u16()
    };

    let (sender, first) = callback(1);
    let other = &cluster.nodes[1 - sender];
    let run = wait_for("progress", || {
        assert_eq!(post(other, &first, json!({"percent": 40, "message": "copying"})), 200);
        Some(other.json(&["attempts", &id])).filter(|run| run["progress_message"] == "copying")
    });
    assert_eq!((&run["state"], &run["progress_percent"]), (&json!("running"), &json!(40.0)));
    assert_eq!(post(other, &format!("{first}x"), json!({"ok": true})), 404);
    assert_eq!(post(other, &first, json!({"ok": false, "message": "disk full"})), 200);

    let (_, second) = callback(2);
    post(other, &first, json!({"ok": true}));
    // The run belongs to no node, so its sender can leave without repeating it.
    cluster.nodes[sender].stop();
    let other = &cluster.nodes[1 - sender];
    assert_eq!(other.json(&["attempts", &id])["state"], "running");
    assert_eq!(post(other, &second, json!({"ok": true, "message": "done"})), 200);
    let run = wait_state(other, &id, "succeeded");
    assert_eq!(outcomes(&run), [(1, "failed"), (2, "succeeded")]);
    assert_eq!((&run["parts"][0]["attempts"][0]["reply"], sink.fires().len()), (&json!("disk full"), 2));
}
