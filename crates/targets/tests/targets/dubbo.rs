//! Calls to Java providers on Apache Dubbo, directly and through ZooKeeper.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tickring_model::Verdict;
use tickring_testkit::{free_port, wait_until};

use crate::node::{Node, job};
use crate::servers::{Zookeeper, dubbo};

pub fn call(address: &str, method: &str, types: &[&str], args: Value) -> Value {
    let field = if address.starts_with("zookeeper") { "registry" } else { "address" };
    json!({"dubbo": {field: address, "interface": "billing.Billing", "method": method, "types": types, "args": args}})
}

fn who(address: &str, version: &str, group: &str) -> Value {
    let mut spec = call(address, "who", &[], json!([]));
    (spec["dubbo"]["version"], spec["dubbo"]["group"]) = (version.into(), group.into());
    spec
}

fn check_provider(address: &str) {
    const STRING: &str = "java.lang.String";
    let node = Node::new();
    let answer = |spec| serde_json::from_str::<Value>(&node.check(spec, Verdict::Succeeded, "").reply).unwrap();
    assert_eq!(answer(call(address, "echo", &[STRING], json!(["账单😀é ${scheduled_date}"]))), "账单😀é 2027-03-02");
    assert_eq!(answer(call(address, "echo", &[STRING], json!([null]))), Value::Null);
    node.check(call(address, "echo", &[STRING], json!(["😀".repeat(20_000)])), Verdict::Succeeded, "\"😀😀");
    let types = ["boolean", "byte", "int", "long", "double", "char", "byte[]"];
    let args = json!([true, -128, 70_000, i64::MIN, 12.25, "账", "AAH/"]);
    assert_eq!(answer(call(address, "primitives", &types, args.clone())), args);
    let types = ["java.util.List<java.lang.Long>", "java.util.Map", "long[]"];
    assert_eq!(answer(call(address, "sum", &types, json!([[1, i64::MAX - 10], {"a": 2}, [3, 4]]))), i64::MAX);

    let invoice = json!({"id": 9_007_199_254_740_993_i64, "customer": "张😀", "total": "0.10000000000000000001"});
    let next = answer(call(address, "next", &["billing.Billing$Invoice"], json!([invoice])));
    assert_eq!((&next["id"], &next["customer"]), (&json!(9_007_199_254_740_994_i64), &json!("张😀3")));
    assert_eq!((&next["total"], &next["previous"]["id"]), (&json!("1.10000000000000000001"), &invoice["id"]));

    assert!(answer(who(address, "", "")).as_str().unwrap().ends_with(" plain"));
    assert!(answer(who(address, "2.0", "eu")).as_str().unwrap().ends_with(" 2.0 eu"));
    for (name, value) in [("traceId", "t-2027-03-02"), ("tickring-job", "billing/report")] {
        let mut spec = call(address, "attachment", &[STRING], json!([name]));
        spec["dubbo"]["attachments"] = json!({"traceId": "t-${scheduled_date}"});
        assert_eq!(answer(spec), value);
    }

    node.check(
        call(address, "fail", &[STRING], json!(["余额不足"])),
        Verdict::Failed,
        "java.lang.IllegalStateException: 余额不足",
    );
    node.check(call(address, "nothing", &[], json!([])), Verdict::Failed, "nothing");
    node.check(
        call(address, "sleep", &["int"], json!([1_i64 << 32])),
        Verdict::Fatal,
        "dubbo.args[0] does not fit int",
    );
    node.check(call(address, "repeat", &[STRING, "int"], json!(["x", 5 << 20])), Verdict::Failed, "limit of 4 MiB");
    let slow = call(address, "sleep", &["int"], json!(["600000"]));
    node.check(json!({"dubbo": slow["dubbo"], "timeout": "200"}), Verdict::TimedOut, "");
    let mut unknown = who(address, "", "");
    unknown["dubbo"]["interface"] = "no.Such".into();
    let outcome = node.run(unknown);
    assert!(outcome.reply.to_lowercase().contains("not found") && outcome.verdict != Verdict::Succeeded, "{outcome:?}");
    node.send(&job(who(address, "", "")), 100);
    node.expect(100, Verdict::Succeeded);
    assert_eq!(node.targets.connections(), 1);

    // More than the provider has threads for.
    node.send(&job(call(address, "sleep", &["int"], json!([1000]))), 260);
    node.expect(260, Verdict::Succeeded);
}

#[test]
fn dubbo_3_is_called_over_the_classic_protocol_and_triple() {
    let protocols = [("dubbo", free_port()), ("tri", free_port())];
    let _provider = dubbo("3.3", "N/A", &protocols);
    protocols.iter().for_each(|(name, port)| check_provider(&format!("{name}://127.0.0.1:{port}")));
}

#[test]
fn dubbo_2_7_is_called_over_the_classic_protocol() {
    let port = free_port();
    let _provider = dubbo("2.7", "N/A", &[("dubbo", port)]);
    check_provider(&format!("dubbo://127.0.0.1:{port}"));
}

#[test]
fn providers_are_followed_spread_over_and_remembered() {
    let (node, mut zookeeper) = (Node::new(), Zookeeper::start());
    let (registry, ports) = (zookeeper.url.clone(), [free_port(), free_port(), free_port()]);
    let spec = who(&registry, "", "");
    let answering = || -> BTreeSet<u16> {
        node.send(&job(spec.clone()), 40);
        let replies = node.expect(40, Verdict::Succeeded).into_iter().map(|report| report.outcome.reply);
        replies.map(|reply| reply[1..].strip_suffix(" plain\"").unwrap().parse().unwrap()).collect()
    };
    let is_reachable = || node.runtime.block_on(node.targets.probe_registry(&registry)).is_ok();
    wait_until("a session", is_reachable);
    node.check(spec.clone(), Verdict::NotTaken, "the registry lists no provider of billing.Billing");

    let mut old = dubbo("2.7", &registry, &[("dubbo", ports[0])]);
    let new = dubbo("3.3", &registry, &[("tri", ports[1])]);
    wait_until("both to be called", || answering() == [ports[0], ports[1]].into());
    node.check(who(&registry, "2.0", "eu"), Verdict::Succeeded, "2.0 eu");
    node.check(who(&registry, "2.0", ""), Verdict::NotTaken, "with version \"2.0\" and group \"\"");

    // With ZooKeeper down, the dead provider stays on the list.
    zookeeper.server.kill();
    wait_until("the probe to fail", || !is_reachable());
    let connections = node.targets.connections();
    old.kill();
    wait_until("its connection to close", || node.targets.connections() < connections);
    assert_eq!(answering(), [ports[1]].into());

    zookeeper.restart();
    wait_until("the probe to pass", is_reachable);
    let _replacement = dubbo("3.3", &registry, &[("dubbo", ports[2])]);
    wait_until("the replacement to be called", || answering().contains(&ports[2]));
    drop(new);
}

#[test]
fn a_provider_that_registers_only_its_application_is_found() {
    let (node, zookeeper, port) = (Node::new(), Zookeeper::start(), free_port());
    let mut provider = dubbo("3.3", &format!("{}?register-mode=instance", zookeeper.url), &[("dubbo", port)]);
    let spec = who(&zookeeper.url, "2.0", "eu");
    wait_until("the provider to be called", || *node.run(spec.clone()).reply == format!("\"{port} 2.0 eu\""));
    provider.terminate();
    wait_until("the provider to stop", || provider.has_exited());
    wait_until("the list to empty", || node.run(spec.clone()).reply.contains("lists no provider"));
}
