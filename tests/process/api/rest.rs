//! Definitions over REST.

use serde_json::{Value, json};

use super::{call, check_refused, get, rest};
use crate::harness::{Node, Sink, TOKEN, wait_until};

fn send(node: &Node, method: &str, path: &str, body: Value) -> (u16, Value) {
    call(node, TOKEN, method, path, &body)
}

#[test]
fn a_job_goes_in_and_comes_out_as_in_a_file() {
    let node = Node::lone(&[]);
    let path = "/v1/namespaces/billing/jobs/%E6%97%A5%E6%8A%A5%2Fa%20b";
    let job = json!({"name": "日报/a b", "namespace": "billing", "cron": "0 0 2 * * ?", "dialect": "quartz", "handler": "report"});
    assert_eq!(send(&node, "PUT", path, json!({"cron": "0 0 2 * * ?", "handler": "report"})), (201, job.clone()));
    assert_eq!(send(&node, "PUT", path, job.clone()), (200, job.clone()));
    assert_eq!(get(&node, path), job);
    assert_eq!(get(&node, "/v1/namespaces/billing/jobs")["jobs"], json!([job]));

    let status = &get(&node, &format!("{path}/status?next_count=2"))["status"];
    assert_eq!((&status["state"], status["next"].as_array().unwrap().len()), (&json!("scheduled"), 2));
    rest(&node, "POST", &format!("{path}/pause"), Value::Null);
    let status = &get(&node, &format!("{path}/status"))["status"];
    assert!(
        status["state"] == "paused" && status["reason"].as_str().unwrap().starts_with("paused by admin"),
        "{status}"
    );

    assert_eq!(rest(&node, "DELETE", path, Value::Null)["changed"], 1);
    check_refused(send(&node, "GET", path, Value::Null), 404, "no job \"日报/a b\"");
}

#[test]
fn a_write_that_expects_another_version_is_refused() {
    let (node, path) = (Node::lone(&[]), "/v1/namespaces/default/jobs/a");
    let write = |method, condition: (&str, &str), owner: &str| {
        let headers = [("authorization", &*format!("Bearer {TOKEN}")), condition];
        let job = json!({"handler": "h", "owner": owner}).to_string();
        let response = tickring_testkit::http(node.port, method, path, &headers, &job).unwrap();
        (response.status().as_u16(), response.headers().get("etag").map_or("", |tag| tag.to_str().unwrap()).to_owned())
    };
    let (status, first) = write("PUT", ("if-none-match", "*"), "ann");
    assert_eq!((status, write("PUT", ("if-none-match", "*"), "bo").0), (201, 409));
    let (status, second) = write("PUT", ("if-match", &first), "cy");
    assert_eq!((status, write("PUT", ("if-match", &first), "di").0), (200, 409));
    assert_eq!(get(&node, path)["owner"], "cy");

    let edit = &get(&node, "/v1/audit?name=a")["entries"][0];
    assert_eq!((&edit["by"], &edit["action"]), (&json!("admin"), &json!("update job")));
    assert_eq!(edit["difference"], json!([{"field": "owner", "before": "\"ann\"", "after": "\"cy\""}]));

    assert_eq!([&first, &second].map(|tag| write("DELETE", ("if-match", tag), "").0), [409, 200]);
}

#[test]
fn bad_input_is_named_and_changes_nothing() {
    let node = Node::lone(&[]);
    let put = |job| send(&node, "PUT", "/v1/namespaces/default/jobs/a", job);
    check_refused(put(json!({"corn": "* * * * *"})), 400, "nearest known field is \"cron\"");
    check_refused(put(json!({"cron": "0 24 * * *", "handler": "h"})), 400, "cron: ");
    check_refused(put(json!({"name": "b", "handler": "h"})), 400, "in the path");
    check_refused(put(json!({"handler": "h", "description": "x".repeat(300_000)})), 400, "256 KiB");
    check_refused(put(json!({"handler": "h", "pool": "nowhere"})), 400, "no pool named \"nowhere\"");
    check_refused(send(&node, "GET", "/v1/jobs?page_size=10001", Value::Null), 400, "limit of 10000");
    check_refused(send(&node, "GET", "/v1/jobs?lable=a", Value::Null), 400, "selector");
    check_refused(send(&node, "POST", "/v1/delete", json!({})), 400, "exactly one of");
    check_refused(send(&node, "POST", "/v1/apply", json!({"jobs": vec![json!({}); 100_001]})), 413, "limit of 100000");
    check_refused(send(&node, "GET", "/v1/nothing", Value::Null), 404, "/openapi.json");

    let jobs = json!([{"name": "good", "handler": "h"}, {"name": "bad", "zone": "Mars/Olympus", "every": "1h", "handler": "h"}]);
    let (status, error) = send(&node, "POST", "/v1/apply", json!({"jobs": jobs}));
    assert_eq!(
        (status, &error["problems"][0]["index"], &error["problems"][0]["field"]),
        (400, &json!(1), &json!("zone"))
    );
    let jobs = json!([{"name": "good", "handler": "h"}, {"name": "orphan", "after": ["none"], "handler": "h"}]);
    let (status, error) = send(&node, "POST", "/v1/apply", json!({"jobs": jobs}));
    assert_eq!(
        (status, &error["problems"][0]["index"], &error["problems"][0]["field"]),
        (400, &json!(1), &json!("after"))
    );
    assert_eq!(get(&node, "/v1/jobs")["jobs"], json!([]));
}

#[test]
fn lists_are_filtered_and_paged() {
    let node = Node::lone(&[]);
    let job = |n: u32| json!({"name": format!("job-{n:02}"), "handler": "h", "labels": {"odd": (n % 2).to_string()}, "paused": n == 3});
    rest(&node, "POST", "/v1/apply", json!({"jobs": (0..25).map(job).collect::<Vec<_>>()}));
    let names = |query: &str| {
        let (mut names, mut token) = (Vec::new(), String::new());
        loop {
            let page = get(&node, &format!("/v1/jobs?page_size=4&page_token={token}&{query}"));
            names.extend(
                page["jobs"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|job| job["name"].as_str().unwrap()[4..].parse::<u32>().unwrap()),
            );
            token = page["next_page_token"].as_str().unwrap().into();
            if token.is_empty() {
                return names;
            }
        }
    };
    assert_eq!(names(""), Vec::from_iter(0..25));
    assert_eq!(names("selector=odd%3D1&search=JOB-1"), [11, 13, 15, 17, 19]);
    assert_eq!(names("state=paused"), [3]);
    assert_eq!(names("state=on_demand").len(), 24);
}

#[test]
fn a_repeated_request_starts_one_run() {
    let (node, sink) = (Node::lone(&[]), Sink::start());
    rest(&node, "PUT", "/v1/namespaces/default/jobs/a", json!({"http": {"url": sink.url("/")}}));
    let run = |id: &str| rest(&node, "POST", "/v1/namespaces/default/jobs/a/run", json!({"request_id": id}));
    let first = run("one");
    assert_eq!(first["state"], "waiting");
    let ended = get(&node, &format!("/v1/runs/{}?wait_seconds=30", first["id"].as_str().unwrap()));
    assert_eq!((&ended["state"], &ended["parts"][0]["attempts"][0]["status"]), (&json!("succeeded"), &json!(200)));
    assert_eq!(run("one"), ended);

    let second = run("two");
    wait_until("the second run", || sink.fires().iter().any(|fire| fire.key == second["id"]));
    assert_eq!((sink.fires().len(), node.runs("a").len()), (2, 2));
}

#[test]
fn a_namespace_calls_only_its_allowed_hosts() {
    let (node, allowed, other) = (Node::lone(&[]), Sink::start(), Sink::start());
    node.cli(&["namespace", "limit", "team", &format!("127.0.0.1:{}", allowed.port)]).ok();
    let put = |url: String| send(&node, "PUT", "/v1/namespaces/team/jobs/a", json!({"http": {"url": url}}));
    check_refused(put(other.url("/")), 403, &format!("may not call 127.0.0.1:{}", other.port));
    let alert = json!({"namespace": "team", "alerts": [{"name": "ops", "webhook": other.url("/")}]});
    check_refused(send(&node, "POST", "/v1/apply", alert), 403, "may not call");

    assert_eq!(put("http://127.0.0.1:${param.port}/".into()).0, 201);
    let run = |sink: &Sink| {
        node.cli(&["run", "a", "--namespace", "team", "--wait", "--param", &format!("port={}", sink.port)])
    };
    run(&allowed).ok();
    run(&other).failure();
    assert_eq!((allowed.fires().len(), other.fires().len()), (1, 0));
}
