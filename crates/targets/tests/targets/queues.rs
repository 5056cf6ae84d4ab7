//! Waiting for a host: bursts, limits, the last check before sending, and cancelling.

use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::json;
use tickring_model::Verdict;
use tickring_targets::Settings;
use tickring_testkit::{Answer, Sink, wait_until};
use tokio::runtime::Builder;

use crate::node::{Node, dispatch, job};

fn hanging_sink() -> Sink {
    let sink = Sink::start();
    sink.answer_with(|_| Answer::never());
    sink
}

fn wait_for_fires(sink: &Sink, count: usize) {
    wait_until("the fires to arrive", || sink.look(<[_]>::len) == count);
}

fn one_at_a_time() -> Settings {
    Settings { calls_per_host_max: 1, ..Settings::default() }
}

#[test]
fn each_attempt_of_a_burst_is_sent_and_reported_once_on_either_runtime() {
    for mut runtime in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        let node = Node::on(&mut runtime, Settings { connections_max: 300, ..Settings::default() });
        let sinks = [Sink::start(), Sink::start()];
        let jobs = sinks.each_ref().map(|sink| job(json!({"http": {"url": sink.url("/")}})));
        let dispatches: Vec<_> = (0..3000).map(|n| dispatch(&jobs[n / 3 % 2])).collect();
        dispatches.chunks(512).for_each(|batch| node.targets.send(batch.to_vec()));
        let reported: HashSet<_> = node.expect(3000, Verdict::Succeeded).iter().map(|report| report.id).collect();
        assert_eq!(reported, dispatches.iter().map(|dispatch| dispatch.id).collect());
        for fires in sinks.iter().map(Sink::fires) {
            assert_eq!((fires.len(), fires.iter().map(|fire| &fire.key).collect::<HashSet<_>>().len()), (1500, 1500));
        }
    }
}

#[test]
fn a_hanging_host_gets_many_connections_but_leaves_some_for_another() {
    let node = Node::with(Settings { connections_max: 250, ..Settings::default() });
    let (slow, fast) = (hanging_sink(), Sink::start());
    let hanging = node.send(&job(json!({"http": {"url": slow.url("/")}})), 1000);
    wait_for_fires(&slow, 200);
    node.send(&job(json!({"http": {"url": fast.url("/")}})), 100);
    node.expect(100, Verdict::Succeeded);
    assert_eq!(node.targets.queued(), 800);

    hanging.iter().rev().for_each(|id| node.targets.cancel(*id));
    node.expect(1000, Verdict::Cancelled);
    assert_eq!(slow.fires().len(), 200);
    wait_until("the connections to close", || node.targets.connections() == 0);
}

#[test]
fn nothing_queued_is_sent_once_the_job_is_retired_or_the_lease_lost() {
    let (node, sink) = (Node::with(one_at_a_time()), hanging_sink());
    for round in 1..=2 {
        let job = job(json!({"http": {"url": sink.url("/")}}));
        let ids = node.send(&job, 4);
        wait_for_fires(&sink, round);
        if round == 1 {
            job.retired.set()
        } else {
            node.facts.lease_lost.store(true, Ordering::SeqCst)
        }
        node.targets.cancel(ids[0]);
        let verdicts: Vec<_> = node.reports(4).iter().map(|report| report.outcome.verdict).collect();
        assert_eq!(verdicts, [Verdict::Cancelled, Verdict::Withdrawn, Verdict::Withdrawn, Verdict::Withdrawn]);
    }
    assert_eq!(sink.fires().len(), 2);
}

#[test]
fn the_timeout_counts_from_the_send() {
    let (node, sink) = (Node::with(one_at_a_time()), hanging_sink());
    node.send(&job(json!({"http": {"url": sink.url("/")}, "timeout": "200"})), 3);
    for report in node.expect(3, Verdict::TimedOut) {
        assert!(report.ended - report.started >= 199, "{report:?}");
    }
    wait_for_fires(&sink, 3);
}

#[test]
fn a_full_queue_and_a_long_wait_are_not_taken() {
    let node = Node::with(Settings { queue_max: 2, queue_wait_max: Duration::from_secs(2), ..one_at_a_time() });
    let sink = hanging_sink();
    let job = job(json!({"http": {"url": sink.url("/")}}));
    node.send(&job, 1);
    wait_for_fires(&sink, 1);
    node.send(&job, 3);
    let replies: Vec<_> = node.expect(3, Verdict::NotTaken).into_iter().map(|report| report.outcome.reply).collect();
    assert!(replies[0].starts_with("2 calls are already waiting for 127.0.0.1:"), "{replies:?}");
    assert!(replies[1..].iter().all(|reply| reply.ends_with("came free in 2s")), "{replies:?}");
}

#[test]
fn a_cancel_that_came_too_late_spares_the_next_try_under_that_id() {
    let (node, sink) = (Node::new(), Sink::start());
    let again = dispatch(&job(json!({"http": {"url": sink.url("/")}})));
    node.targets.cancel(again.id);
    node.targets.send(vec![again]);
    node.expect(1, Verdict::Succeeded);
}
