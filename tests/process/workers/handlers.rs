//! The same handlers, through the SDK and embedded.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tickring::proto::{CreateTokenRequest, GetRunRequest, JobSpec, ListRunsRequest, RunJobRequest};
use tickring::{Call, Config, Fatal, HandlerResult, Handlers, Scheduler};
use tickring_client::Settings;
use tokio::runtime::Runtime;

use super::each_attempt;
use crate::harness::*;

async fn echo(call: Call) -> HandlerResult<String> {
    call.log(format_args!("{}/{} {}", call.namespace, call.job, call.run_id));
    let shard = call.shard.map(|shard| (shard.index, shard.count));
    Ok(format!("{} {shard:?} {:.3}", call.param("word").unwrap_or_default(), call.scheduled_at))
}

async fn trouble(call: Call) -> HandlerResult {
    match call.param("kind") {
        Some("panic") => panic!("attempt {} broke", call.attempt),
        Some("fatal") => Err(Fatal("no such account".into()).into()),
        Some("deaf") => std::future::pending().await,
        Some("patient") => {
            call.progress(40.0, "waiting");
            call.cancellation.cancelled().await;
            call.log("told to stop");
            Ok(())
        }
        _ => Err("out of paper".into()),
    }
}

fn handlers() -> Handlers {
    Handlers::new().with("echo", echo).with("trouble", trouble)
}

/// `node` is only the command line's way to whatever has the handlers.
fn check_handlers(node: &Node) {
    node.apply(
        "- {name: trouble, handler: trouble, retry: {attempts: 2, backoff: 10ms}}\n\
         - {name: brief, handler: trouble, timeout: 200ms}\n\
         - {name: echo, handler: echo, shards: 2, params: {word: hello}}",
    );
    let deaf = node.start_run(&["brief", "--param", "kind=deaf"]);
    let replies = |kind| each_attempt(&node.run_to_end(&["trouble", "--param", kind]), "reply").join("; ");
    assert_eq!(replies("kind=panic"), "the handler panicked: attempt 1 broke; the handler panicked: attempt 2 broke");
    assert_eq!(replies("kind=error"), "out of paper; out of paper");
    assert_eq!(replies("kind=fatal"), "no such account");

    let echoed = node.run_to_end(&["echo"]);
    let [id, at] = ["id", "scheduled_at"].map(|field| echoed[field].as_str().unwrap());
    assert_eq!(each_attempt(&echoed, "reply"), [0, 1].map(|part| format!("hello Some(({part}, 2)) {at}")));
    assert_eq!(node.cli(&["logs", id]).ok(), format!("default/echo {id}\n").repeat(2));

    let patient = node.start_run(&["trouble", "--param", "kind=patient"]);
    wait_until("progress", || node.json(&["attempts", &patient])["progress_percent"] == 40.0);
    node.cli(&["cancel", &patient]).ok();
    assert_eq!(each_attempt(&node.ended(&patient), "outcome"), ["cancelled"]);
    assert_eq!(node.json(&["logs", &patient])[0]["text"], "told to stop\n");
    assert_eq!(each_attempt(&node.ended(&deaf), "outcome"), ["timed_out"]);
}

#[test]
fn handlers_run_through_the_sdk_and_are_traced() {
    let (runtime, collector) = (Runtime::new().unwrap(), Sink::start());
    let node = Node::lone(&["--otlp", &collector.url("/")]);
    let (settings, (stop, stopped)) = (Settings::new(node.url(), TOKEN), tokio::sync::oneshot::channel());
    let worker = tickring_client::Worker::new("sdk", handlers());
    let working = runtime.spawn(async move { worker.run(&settings, stopped).await });
    check_handlers(&node);
    wait_until("a span", || {
        collector.fires().iter().any(|post| String::from_utf8_lossy(&post.body).contains("default/echo"))
    });
    stop.send(()).unwrap();
    runtime.block_on(working).unwrap().unwrap();
}

#[test]
fn handlers_run_in_a_program_that_is_a_member_of_a_cluster() {
    let (runtime, cluster) = (Runtime::new().unwrap(), Cluster::servers(tickring_testkit::Flavor::Postgres));
    let mut node = Node::new("embedded", &[]);
    let config = Config {
        listen: Some(format!("127.0.0.1:{}", node.port)),
        database: Some(cluster.database.url()),
        etcd: Some(format!("http://127.0.0.1:{}", cluster.etcd.port)),
        redis: Some(format!("redis://127.0.0.1:{}", cluster.redis.port)),
        ..Config::in_dir(node.folder().join("data"))
    };
    let scheduler = runtime.block_on(Scheduler::start(config, handlers())).unwrap();
    let request = CreateTokenRequest { name: "test".into(), role: "admin".into(), ..Default::default() };
    node.token = runtime.block_on(scheduler.call(request)).unwrap().token;
    check_handlers(&node);
    runtime.block_on(scheduler.stop()).unwrap();
}

#[tokio::test]
async fn an_embedded_scheduler_needs_no_port_finishes_its_handlers_and_keeps_its_jobs() {
    let (folder, started) = (tempfile::tempdir().unwrap(), Arc::new(tokio::sync::Notify::new()));
    let (signal, finished) = (started.clone(), Arc::new(AtomicBool::new(false)));
    let mark = finished.clone();
    let handlers = Handlers::new().with("slow", move |_| {
        let (signal, mark) = (signal.clone(), mark.clone());
        async move {
            signal.notify_one();
            tokio::time::sleep(std::time::Duration::from_millis(500)).await;
            mark.store(true, Ordering::SeqCst);
            Ok(())
        }
    });
    let start = || Scheduler::start(Config::in_dir(folder.path()), handlers.clone());
    let scheduler = start().await.unwrap();
    assert_eq!(scheduler.address(), None);
    assert!(start().await.is_err(), "a second scheduler on the same data is refused");
    let mistake = scheduler.apply_yaml("name: a\nhandlr: slow").await.unwrap_err().to_string();
    assert!(mistake.starts_with("jobs:2: ") && mistake.contains("handler"), "{mistake}");

    let job = JobSpec { name: "job".into(), handler: "slow".into(), ..Default::default() };
    assert_eq!(scheduler.apply([job.clone()]).await.unwrap().created, 1);
    let id = scheduler.call(RunJobRequest { name: "job".into(), ..Default::default() }).await.unwrap().id;
    started.notified().await;
    scheduler.stop().await.unwrap();
    assert!(finished.load(Ordering::SeqCst));

    let scheduler = start().await.unwrap();
    assert_eq!(scheduler.apply([job]).await.unwrap().unchanged, 1);
    assert_eq!(scheduler.call(GetRunRequest { id, wait_seconds: 0 }).await.unwrap().state, "succeeded");
    assert_eq!(scheduler.call(ListRunsRequest::default()).await.unwrap().runs.len(), 1);
    scheduler.stop().await.unwrap();
}
