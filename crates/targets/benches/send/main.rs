//! Attempts through `Targets`, with no engine: `cargo bench -p tickring-targets -- [CASE…] [two-threads]`.
//!
//! Every server is another process, so the CPU time that is shown is the sender's alone.

#[allow(dead_code)]
#[path = "../../tests/targets/node.rs"]
mod node;
#[allow(dead_code)]
#[path = "../../tests/targets/servers.rs"]
mod servers;
mod stubs;

use std::net::TcpStream;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use prost::Message;
use serde_json::{Value, json};
use tickring_model::{Job, Verdict};
use tickring_targets::{Settings, raise_file_limit};
use tickring_testkit::{Server, free_port};
use tokio::runtime::Builder;

use crate::node::{Node, job};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CASES: [&str; 10] = [
    "http",
    "http-20ms",
    "http-million",
    "http-100-jobs",
    "grpc-stub",
    "dubbo-stub",
    "triple-stub",
    "grpcio",
    "dubbo-java",
    "triple-java",
];
const BATCH: usize = 512;

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if let [stub, protocol, port] = &args[..]
        && stub == "stub"
    {
        return stubs::serve(protocol, port.parse().unwrap());
    }
    let is_named = |name: &str| args.iter().any(|arg| arg == name);
    // `cargo test --all-targets` runs this too.
    if !is_named("--bench") {
        return;
    }
    raise_file_limit().unwrap();
    for case in CASES.into_iter().filter(|case| is_named(case) || !CASES.into_iter().any(is_named)) {
        let mut runtime =
            if is_named("two-threads") { Builder::new_multi_thread() } else { Builder::new_current_thread() };
        let (node, (_server, spec)) = (Node::on(runtime.worker_threads(2), Settings::default()), start(case));
        let job = job(spec);
        let figures = match case {
            "http-100-jobs" => lateness(&node, &job),
            "http-million" => rate(&node, &job, 1_000_000, Duration::ZERO),
            _ => {
                // A JVM takes some seconds to reach its speed.
                let is_java = case.ends_with("java");
                let burst = if is_java || case == "grpcio" { 10_000 } else { 100_000 };
                rate(&node, &job, burst, Duration::from_secs(if is_java { 20 } else { 0 }));
                rate(&node, &job, burst, Duration::from_secs(4))
            }
        };
        println!("{case:14}{figures}");
    }
}

fn start(case: &str) -> (Server, Value) {
    let port = free_port();
    let address = |scheme| format!("{scheme}://127.0.0.1:{port}");
    let types = protox::compile(["billing.proto"], [servers::sources()]).unwrap().encode_to_vec();
    let body = json!({"id": 42, "customer": "Billing"});
    let grpc = |set: &[u8]| json!({"grpc": {"address": address("grpc"), "method": "billing.Billing/Echo", "body": body, "descriptor_set": STANDARD.encode(set)}});
    let dubbo = |scheme| json!({"dubbo": {"address": address(scheme), "interface": "billing.Billing", "method": "echo", "types": ["java.lang.String"], "args": ["Billing"]}});
    let own = |command: &mut dyn FnMut(&Server) -> Command| {
        let mut server = Server::new();
        server.start(command(&server));
        assert!(server.wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok()), "{}", server.log());
        server
    };
    let stub =
        |protocol| own(&mut |_| command(std::env::current_exe().unwrap(), &["stub", protocol, &port.to_string()]));
    match case {
        "grpc-stub" => (stub("grpc"), grpc(&types)),
        "dubbo-stub" => (stub("dubbo"), dubbo("dubbo")),
        "triple-stub" => (stub("grpc"), dubbo("tri")),
        "grpcio" => (servers::grpcio(port, &types, &["v1"]), grpc(&[])),
        "dubbo-java" => (servers::dubbo("3.3", "N/A", &[("dubbo", port)]), dubbo("dubbo")),
        "triple-java" => (servers::dubbo("3.3", "N/A", &[("tri", port)]), dubbo("tri")),
        _ => {
            let sink = own(&mut |server| {
                let (source, sink) =
                    (concat!(env!("CARGO_MANIFEST_DIR"), "/../../benches/sink.rs"), server.folder().join("sink"));
                assert!(
                    command("rustc", &["-O", "--edition=2021", source, "-o"]).arg(&sink).status().unwrap().success()
                );
                command(sink, &[&port.to_string(), if case == "http-20ms" { "20" } else { "0" }])
            });
            (sink, json!({"http": {"url": address("http") + "/report", "body": body}}))
        }
    }
}

fn command(program: impl AsRef<std::ffi::OsStr>, args: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(args);
    command
}

/// In microseconds: in the program, and in the kernel.
fn cpu_time() -> [i64; 2] {
    let usage = getrusage(UsageWho::RUSAGE_SELF).unwrap();
    [usage.user_time().num_microseconds(), usage.system_time().num_microseconds()]
}

/// Sends bursts one after another, for at least `period`.
fn rate(node: &Node, job: &Arc<Job>, burst: usize, period: Duration) -> String {
    let (began, cpu_before) = (Instant::now(), cpu_time());
    let (mut succeeded, mut others, mut connections, mut reports) = (0, 0, 0, Vec::new());
    while succeeded + others == 0 || began.elapsed() < period {
        (0..burst).step_by(BATCH).for_each(|sent| drop(node.send(job, BATCH.min(burst - sent))));
        let goal = succeeded + others + burst;
        while succeeded + others < goal {
            node.runtime.block_on(node.reports.ready());
            node.reports.take(&mut reports);
            connections = connections.max(node.targets.connections());
            for report in reports.drain(..) {
                *(if report.outcome.verdict == Verdict::Succeeded { &mut succeeded } else { &mut others }) += 1;
            }
        }
    }
    let [user, system] = [0, 1].map(|kind| (cpu_time()[kind] - cpu_before[kind]) as f64 / (succeeded + others) as f64);
    let rate = succeeded as f64 / began.elapsed().as_secs_f64();
    format!(
        "{rate:7.0}/s  CPU each: {user:.1} + {system:.1} µs (kernel)  {connections} connections  {others} did not succeed"
    )
}

/// How long after a batch of 100 is handed over the last of it has been answered.
fn lateness(node: &Node, job: &Arc<Job>) -> String {
    let round = |_| {
        let began = Instant::now();
        node.send(job, 100);
        node.expect(100, Verdict::Succeeded);
        let taken = began.elapsed();
        node.runtime.block_on(async { tokio::time::sleep(Duration::from_millis(100)).await });
        taken
    };
    let mut rounds: Vec<_> = (0..55).map(round).skip(5).collect();
    rounds.sort();
    let (median, worst, connections) = (rounds[rounds.len() / 2], rounds[rounds.len() - 1], node.targets.connections());
    format!("all answered in {median:.1?} (median), {worst:.1?} (worst)  {connections} connections")
}
