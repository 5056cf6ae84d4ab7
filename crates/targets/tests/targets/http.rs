//! What a request carries, where it goes, and what its answer means.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tickring_model::{AttemptId, Dispatch, Verdict};
use tickring_targets::{AddressRules, Datacenters, Settings};
use tickring_testkit::{Answer, PATIENCE, Sink};

use crate::node::{AT, Node, dead_url, dispatch, job};

#[test]
fn a_request_carries_the_standard_headers() {
    let (node, sink) = (Node::new(), Sink::start());
    let first = dispatch(&job(json!({"name": "账单 1%", "http": {"url": sink.url("/a?b=1"), "async": true}})));
    let id = AttemptId { part: 2, number: 3, ..first.id };
    node.targets.send(vec![Dispatch { id, shards: Some(8), ..first }]);
    let report = node.expect(1, Verdict::Succeeded).remove(0);
    assert_eq!((report.id, &*report.by, report.outcome.status), (id, "node-1", Some(200)));

    let fire = sink.fires().remove(0);
    assert!((report.started..=report.ended).contains(&fire.arrived_ms));
    assert_eq!((&*fire.method, &*fire.path, &*fire.job), ("POST", "/a?b=1", "billing/%E8%B4%A6%E5%8D%95%201%25"));
    assert_eq!((fire.scheduled_ms, fire.key, fire.attempt, &*fire.node), (AT, id.run.to_string(), 3, "node-1"));
    assert_eq!(fire.headers["tickring-scheduled-at"], "2027-03-01T17:00:00.000Z");
    assert_eq!(fire.headers["tickring-shard"], "2/8");
    assert_eq!(fire.headers["tickring-callback"], format!("http://node-1.test/{}", id.run));
    assert_eq!(fire.headers["content-length"], "0");
    assert_eq!(fire.headers["host"], format!("127.0.0.1:{}", sink.port));
}

#[test]
fn one_jobs_headers_do_not_stay_on_the_connection_for_the_next() {
    let (node, sink) = (Node::with(Settings { calls_per_host_max: 1, ..Settings::default() }), Sink::start());
    sink.answer_with(|_| Answer { headers: vec![("set-cookie", "a=1".into())], ..Answer::status(200) });
    let headers = json!({"Authorization": "x", "Host": "other.test", "User-Agent": "mine"});
    node.run(json!({"http": {"url": sink.url("/"), "headers": headers, "body": "text"}}));
    node.run(json!({"http": {"url": sink.url("/"), "method": "GET"}}));
    let fires = sink.fires();
    assert_eq!((&fires[0].headers["host"], &*fires[0].body), (&"other.test".parse().unwrap(), &b"text"[..]));
    assert_eq!(fires[0].headers.get_all("user-agent").iter().collect::<Vec<_>>(), ["mine"]);
    assert_eq!(fires[1].headers.len(), 7, "{:?}", fires[1].headers);
}

#[test]
fn placeholders_are_escaped_and_secrets_stay_out_of_the_reply() {
    let (node, sink) = (Node::new(), Sink::start());
    node.set_secret("KEY", "k\"/1");
    sink.answer_with(|fire| {
        let body = format!("{} {}", fire.path, String::from_utf8_lossy(&fire.body));
        Answer { body, ..Answer::status(500) }
    });
    let http = json!({
        "url": sink.url("/${param.p}?key=${secret.KEY}").replace("//", "//me:${secret.KEY}@"),
        "headers": {"x-at": "${scheduled_at}"},
        "body": {"day": "${scheduled_date}", "key": "${secret.KEY}", "other": "${HOME}"},
    });
    let outcome = node.run(json!({"http": http, "params": {"p": "a/b"}}));
    assert_eq!(&*outcome.reply, r#"/a%2Fb?key=[secret] {"day":"2027-03-02","key":"[secret]","other":"${HOME}"}"#);
    let fire = sink.fires().remove(0);
    assert_eq!(fire.path, "/a%2Fb?key=k%22%2F1");
    assert_eq!(serde_json::from_slice::<Value>(&fire.body).unwrap()["key"], "k\"/1");
    assert_eq!(fire.headers["authorization"], "Basic bWU6ayIvMQ==");
    assert_eq!(fire.headers["x-at"], "2027-03-01T17:00:00.000Z");
    assert_eq!(fire.headers["content-type"], "application/json");

    node.check(
        json!({"http": {"url": sink.url("/"), "body": "${secret.GONE}"}}),
        Verdict::Fatal,
        "${secret.GONE} is not set",
    );
    node.set_secret("HOOK", &format!("{}token", dead_url()));
    node.check(json!({"http": {"url": "${secret.HOOK}"}}), Verdict::NotTaken, "cannot connect to [secret]:");
    assert_eq!(sink.fires().len(), 1);
}

#[test]
fn the_status_decides_the_verdict() {
    let (node, sink) = (Node::new(), Sink::start());
    let check = |status, is_async, retry_after: &str, verdict| {
        let headers = vec![("retry-after", retry_after.to_owned()), ("location", "/".to_owned())];
        sink.answer_with(move |_| Answer { headers: headers.clone(), ..Answer::status(status) });
        let outcome = node.check(json!({"http": {"url": sink.url("/"), "async": is_async}}), verdict, "");
        assert_eq!(outcome.status, Some(status.into()));
        outcome.retry_after
    };
    check(204, false, "", Verdict::Succeeded);
    check(202, false, "", Verdict::Succeeded);
    check(202, true, "", Verdict::Accepted);
    check(302, false, "", Verdict::Failed);
    assert_eq!(check(500, false, "soon", Verdict::Failed), None);
    assert_eq!(check(429, false, "7", Verdict::NotTaken), Some(7000));
    assert_eq!(check(503, false, "Sun, 06 Nov 1994 08:49:37 GMT", Verdict::NotTaken), Some(0));
    assert_eq!(sink.fires().len(), 7);
}

#[test]
fn the_standard_webhooks_library_accepts_the_signature() {
    let (node, sink) = (Node::new(), Sink::start());
    let key = "whsec_dGlja3JpbmcgdGVzdCBzaWduaW5nIGtleQ==";
    node.set_secret("KEY", key);
    node.run(
        json!({"http": {"url": sink.url("/"), "body": {"账": "${scheduled_date}"}, "signing_key": "${secret.KEY}"}}),
    );
    let (fire, webhook) = (sink.fires().remove(0), standardwebhooks::Webhook::new(key).unwrap());
    webhook.verify(&fire.body, &fire.headers).unwrap();
    webhook.verify(b"{}", &fire.headers).unwrap_err();
    assert_eq!(fire.headers["webhook-id"], fire.key);
}

#[test]
fn only_a_request_that_was_not_taken_goes_to_the_next_url() {
    let (node, sink) = (Node::new(), Sink::start());
    sink.answer_with(|fire| Answer::status(fire.path[1..].parse().unwrap()));
    let urls = [dead_url(), sink.url("/503"), sink.url("/500"), sink.url("/200")];
    assert_eq!(node.run(json!({"http": {"urls": urls}})).status, Some(500));
    assert_eq!(sink.fires().iter().map(|fire| &*fire.path).collect::<Vec<_>>(), ["/503", "/500"]);
    node.check(json!({"http": {"urls": [sink.url("/429"), dead_url()]}}), Verdict::NotTaken, "cannot connect to");
}

#[test]
fn a_node_calls_its_own_datacenter_or_else_one_that_is_on() {
    let (node, sink) = (Node::new(), Sink::start());
    sink.answer_with(|fire| Answer { body: fire.path.clone(), ..Answer::status(200) });
    let check = |own: &str, off: &[&str], verdict, words| {
        let off = off.iter().map(ToString::to_string).collect();
        *node.facts.datacenters.lock().unwrap() = Datacenters { own: own.into(), off };
        let urls = json!({"east": sink.url("/east"), "south": dead_url(), "west": sink.url("/west")});
        node.check(json!({"http": {"by_datacenter": urls}}), verdict, words);
    };
    check("west", &[], Verdict::Succeeded, "/west");
    check("north", &["east"], Verdict::Succeeded, "/west");
    check("south", &[], Verdict::Succeeded, "/east");
    check("north", &["east", "south", "west"], Verdict::NotTaken, "every datacenter that has an address is off");
}

#[test]
fn rules_and_allowed_hosts_stop_a_call_before_it_connects() {
    let deny = vec!["127.0.0.0/8".parse().unwrap(), "::1/128".parse().unwrap()];
    let node = Node::with(Settings { address_rules: AddressRules { deny, allow: Vec::new() }, ..Settings::default() });
    let sink = Sink::start();
    let by_name = sink.url("/").replace("127.0.0.1", "localhost");
    node.check(json!({"http": {"url": by_name}}), Verdict::Fatal, "which the node's address rules refuse");
    let fetched = node.targets.fetch(http::Request::get(&by_name).body("".into()).unwrap(), PATIENCE);
    assert!(node.runtime.block_on(fetched).unwrap_err().to_string().contains("address rules refuse"));

    let node = Node::new();
    *node.facts.allowed_hosts.lock().unwrap() = Some(Arc::new(["localhost".to_owned()]));
    let templated = json!({"http": {"url": "${param.url}"}, "params": {"url": sink.url("/")}});
    node.check(templated, Verdict::Fatal, "is not among the hosts that namespace billing may call");
    node.check(json!({"http": {"url": sink.url("/")}}), Verdict::Fatal, "is not among the hosts");
    assert!(sink.fires().is_empty());
    node.check(json!({"http": {"url": by_name}}), Verdict::Succeeded, "");
}

#[test]
fn fetch_makes_one_plain_request() {
    let (node, sink) = (Node::new(), Sink::start());
    let fetch = |timeout| {
        let request = http::Request::post(sink.url("/hook?a=1")).body("news".into()).unwrap();
        node.runtime.block_on(node.targets.fetch(request, timeout))
    };
    sink.answer_with(|fire| Answer { body: format!("{} {:?}", fire.path, fire.body), ..Answer::status(418) });
    let response = fetch(PATIENCE).unwrap();
    assert_eq!((response.status().as_u16(), &**response.body()), (418, &b"/hook?a=1 b\"news\""[..]));
    sink.answer_with(|_| Answer::never());
    let expected = format!("no answer from 127.0.0.1:{} in 50ms", sink.port);
    assert_eq!(fetch(Duration::from_millis(50)).unwrap_err().to_string(), expected);
}
