//! Empty handler runs a second, with history on, and what idle workers cost a node. It prints one line of JSON.
//!
//!     cargo bench --bench handlers -- embedded 100000
//!     cargo bench --bench handlers -- sdk 50000
//!     cargo bench --bench handlers -- idle 1000

#[path = "../tests/process/harness/mod.rs"]
pub mod harness;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use harness::{Cluster, Node, TOKEN, now_ms, wait_until};
use serde_json::{Value, json};
use tickring::proto::{ApplyRequest, JobSpec};
use tickring::{Call, Config, Handlers, Scheduler};
use tickring_client::{Client, Settings, Worker};
use tokio::runtime::Runtime;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const JOBS_PER_APPLY: usize = 50_000;
const WARM_UP: Duration = Duration::from_secs(8);
/// Runs that are later than this count as this late.
const LATENESS_MAX: usize = 10_000;

/// How many runs started so many milliseconds late.
static LATENESS: [AtomicU64; LATENESS_MAX + 1] = [const { AtomicU64::new(0) }; LATENESS_MAX + 1];

#[derive(Clone, Copy, ValueEnum)]
enum Mode {
    /// In this process, on SQLite
    Embedded,
    /// This process is a worker of `tickring serve`
    Sdk,
    /// This process holds that many workers, which get no work
    Idle,
}

#[derive(Parser)]
struct Arguments {
    #[arg(default_value = "embedded")]
    mode: Mode,
    /// Jobs that each fire every second, or idle workers
    #[arg(default_value_t = 100_000)]
    count: usize,
    #[arg(long, default_value_t = 10)]
    seconds: u64,
    #[arg(long, default_value_t = 20_000)]
    slots: u32,
    /// A cluster of this many nodes on PostgreSQL, in place of one node on SQLite
    #[arg(long)]
    nodes: Option<usize>,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
}

fn handlers() -> Handlers {
    Handlers::new().with("empty", async |call: Call| {
        let lateness = usize::try_from(now_ms() - call.scheduled_at.as_millisecond()).expect("no run is early");
        LATENESS[lateness.min(LATENESS_MAX)].fetch_add(1, Relaxed);
        Ok(())
    })
}

/// Spread evenly over the second, and starting once they all are loaded.
fn applies(count: usize) -> Vec<ApplyRequest> {
    let first = now_ms() + 3_000 + count as i64 / 10;
    let job = |index: usize| JobSpec {
        name: format!("job-{index}"),
        every: "1s".into(),
        start_at: harness::rfc3339(first + index as i64 % 1_000),
        handler: "empty".into(),
        ..Default::default()
    };
    let apply = |from: usize| ApplyRequest {
        jobs: (from..count.min(from + JOBS_PER_APPLY)).map(job).collect(),
        ..Default::default()
    };
    (0..count).step_by(JOBS_PER_APPLY).map(apply).collect()
}

fn metric(text: &str, name: &str) -> f64 {
    text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).expect(name)
}

fn succeeded(metrics: &str) -> f64 {
    metric(metrics, r#"tickring_runs_total{state="succeeded"}"#)
}

/// Processor seconds so far, and resident MiB.
fn usage(pids: &[u32]) -> (f64, f64) {
    const TICKS_PER_SECOND: f64 = 100.0;
    let read = |pid: &u32, file| std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    let ticks = |pid| {
        read(pid, "stat")
            .rsplit(") ")
            .next()
            .unwrap()
            .split(' ')
            .skip(11)
            .take(2)
            .flat_map(str::parse::<f64>)
            .sum::<f64>()
    };
    let resident = |pid| metric(&read(pid, "status").replace(" kB", ""), "VmRSS:");
    (pids.iter().map(ticks).sum::<f64>() / TICKS_PER_SECOND, pids.iter().map(resident).sum::<f64>() / 1024.0)
}

fn measure_runs(arguments: &Arguments, pids: &[u32], recorded: impl Fn() -> f64) -> Value {
    wait_until("the first run", || LATENESS.iter().any(|count| count.load(Relaxed) > 0));
    std::thread::sleep(WARM_UP);
    let (recorded_before, (busy_before, _), began) = (recorded(), usage(pids), Instant::now());
    LATENESS.iter().for_each(|count| count.store(0, Relaxed));
    std::thread::sleep(Duration::from_secs(arguments.seconds));
    let (counts, seconds) = (Vec::from_iter(LATENESS.iter().map(|it| it.load(Relaxed))), began.elapsed().as_secs_f64());
    let (recorded, (busy, resident)) = ((recorded() - recorded_before) / seconds, usage(pids));

    let total: u64 = counts.iter().sum();
    let percentile = |share: f64| {
        let mut seen = 0;
        counts.iter().position(|count| {
            seen += count;
            seen as f64 >= share * total as f64
        })
    };
    let (runs, p99) = (total as f64 / seconds, percentile(0.99));
    json!({
        "jobs": arguments.count,
        "runs_per_second": runs.round(),
        "recorded_per_second": recorded.round(),
        "lateness_p50_ms": percentile(0.5),
        "lateness_p99_ms": p99,
        "cores": (busy - busy_before) / seconds,
        "resident_mib": resident.round(),
        "held": runs.min(recorded) >= 0.98 * arguments.count as f64 && p99 < Some(1_000),
    })
}

fn embedded(arguments: &Arguments, runtime: &Runtime) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let scheduler = runtime.block_on(Scheduler::start(Config::in_dir(folder.path()), handlers())).unwrap();
    applies(arguments.count).into_iter().for_each(|apply| _ = runtime.block_on(scheduler.call(apply)).unwrap());
    let result = measure_runs(arguments, &[std::process::id()], || succeeded(&scheduler.metrics()));
    runtime.block_on(scheduler.stop()).unwrap();
    result
}

fn add_worker(runtime: &Runtime, node: &Node, name: String, slots: u32) {
    let (worker, settings) = (Worker { slots, ..Worker::new(name, handlers()) }, Settings::new(node.url(), TOKEN));
    runtime.spawn(async move { worker.run(&settings, std::future::pending::<()>()).await.unwrap() });
}

fn summed(nodes: &[Node], read: impl Fn(&str) -> f64) -> f64 {
    nodes.iter().map(|node| read(&node.http("GET", "/metrics", "").1)).sum()
}

fn sdk(arguments: &Arguments, runtime: &Runtime, nodes: &[Node], pids: &[u32]) -> Value {
    add_worker(runtime, &nodes[0], "bench".into(), arguments.slots);
    let client = runtime.block_on(Client::connect(&Settings::new(nodes[0].url(), TOKEN))).unwrap();
    applies(arguments.count).into_iter().for_each(|apply| _ = runtime.block_on(client.apply(apply)).unwrap());
    measure_runs(arguments, &[pids, &[std::process::id()]].concat(), || summed(nodes, succeeded))
}

fn idle(arguments: &Arguments, runtime: &Runtime, nodes: &[Node], pids: &[u32]) -> Value {
    let watch = || {
        std::thread::sleep(Duration::from_secs(3));
        let ((before, _), began) = (usage(pids), Instant::now());
        std::thread::sleep(Duration::from_secs(arguments.seconds));
        let (after, resident) = usage(pids);
        json!({"cores": (after - before) / began.elapsed().as_secs_f64(), "resident_mib": resident.round()})
    };
    let without = watch();
    (0..arguments.count).for_each(|index| add_worker(runtime, &nodes[0], format!("idle-{index}"), 1));
    let connected = || summed(nodes, |metrics| metric(metrics, "tickring_workers"));
    wait_until("the workers to connect", || connected() == arguments.count as f64);
    json!({"without": without, "with": watch(), "workers": connected()})
}

fn main() {
    let (arguments, runtime) = (Arguments::parse(), Runtime::new().unwrap());
    tickring_node::raise_file_limit().unwrap();
    let against_nodes = |measure: fn(&Arguments, &Runtime, &[Node], &[u32]) -> Value| {
        let on = |nodes: &[Node]| {
            measure(&arguments, &runtime, nodes, &Vec::from_iter(nodes.iter().map(|node| node.process.pid())))
        };
        arguments.nodes.map_or_else(|| on(&[Node::lone(&[])]), |count| on(&Cluster::start(count).nodes))
    };
    let mut result = match arguments.mode {
        Mode::Embedded => embedded(&arguments, &runtime),
        Mode::Sdk => against_nodes(sdk),
        Mode::Idle => against_nodes(idle),
    };
    result["mode"] = arguments.mode.to_possible_value().unwrap().get_name().into();
    println!("{result}");
}
