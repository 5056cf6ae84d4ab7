//! Every operation by every role, over both faces.

use std::collections::BTreeSet;

use prost::Message;
use serde_json::{Value, json};
use tonic::Code;

use super::{call, check_refused, get, new_token, rest, with_client};
use crate::harness::{Cluster, Node, Sink, TOKEN, wait_until};

/// Who may call: v(iewer), o(perator), w(orker), a(dmin) and l, an admin who is limited to a namespace.
/// `NS` and `RUN` stand for a namespace and for a run in it.
#[rustfmt::skip]
const OPERATIONS: &[(&str, &str, &str, &str, &str)] = &[
    ("GetCaller",        "vowal", "GET",    "/v1/caller", ""),
    ("GetJob",           "voal",  "GET",    "/v1/namespaces/NS/jobs/job/status", ""),
    ("GetJob",           "voal",  "GET",    "/v1/namespaces/NS/jobs/job", ""),
    ("ListJobs",         "voal",  "GET",    "/v1/namespaces/NS/jobs", ""),
    ("Export",           "voal",  "GET",    "/v1/export?namespace=NS", ""),
    ("ListResources",    "voal",  "GET",    "/v1/resources?namespace=NS", ""),
    ("GetRun",           "voal",  "GET",    "/v1/runs/RUN", ""),
    ("ListRunLogs",      "voal",  "GET",    "/v1/runs/RUN/logs", ""),
    ("ReadRunLog",       "voal",  "GET",    "/v1/runs/RUN/logs/0/1", ""),
    ("ListWorkers",      "voal",  "GET",    "/v1/workers", ""),
    ("ListRuns",         "voal",  "GET",    "/v1/runs?namespace=NS", ""),
    ("ListRuns",         "voal",  "GET",    "/v1/namespaces/NS/jobs/job/runs", ""),
    ("Why",              "voal",  "GET",    "/v1/namespaces/NS/jobs/job/why?at=2020-01-01", ""),
    ("ListBackfills",    "voal",  "GET",    "/v1/namespaces/NS/jobs/job/backfills", ""),
    ("GetOverview",      "voal",  "GET",    "/v1/overview?namespace=NS", ""),
    ("ListNodes",        "voal",  "GET",    "/v1/nodes", ""),
    ("ListDatacenters",  "voal",  "GET",    "/v1/datacenters", ""),
    ("ListHealthEvents", "voal",  "GET",    "/v1/health-events", ""),
    ("ListNamespaces",   "voal",  "GET",    "/v1/namespaces", ""),
    ("ApplyJob",         "oal",   "PUT",    "/v1/namespaces/NS/jobs/put", r#"{"handler": "h"}"#),
    ("Apply",            "oal",   "POST",   "/v1/apply", r#"{"jobs": [{"name": "a", "namespace": "NS", "handler": "h"}]}"#),
    ("Apply",            "oal",   "POST",   "/v1/apply", r#"{"pools": [{"name": "a", "namespace": "NS", "limit": 1}]}"#),
    ("Apply",            "oal",   "POST",   "/v1/apply", r#"{"expected_versions": {"NS/none": 0}}"#),
    ("ApplyStream",      "oal",   "POST",   "/v1/apply", r#"{"namespace": "NS", "set": "s", "prune": true}"#),
    ("PauseJobs",        "oal",   "POST",   "/v1/namespaces/NS/jobs/job/pause", ""),
    ("PauseJobs",        "oal",   "POST",   "/v1/pause", r#"{"namespace": "NS", "selector": ["tier=1"]}"#),
    ("ResumeJobs",       "oal",   "POST",   "/v1/resume", r#"{"namespace": "NS", "names": ["job"]}"#),
    ("DeleteJobs",       "oal",   "DELETE", "/v1/namespaces/NS/jobs/absent", ""),
    ("DeleteResource",   "oal",   "DELETE", "/v1/namespaces/NS/resources/pool/absent", ""),
    ("RunJob",           "oal",   "POST",   "/v1/namespaces/NS/jobs/job/run", ""),
    ("Rerun",            "oal",   "POST",   "/v1/runs/RUN/rerun", ""),
    ("CancelRun",        "oal",   "POST",   "/v1/runs/RUN/cancel", ""),
    ("StartBackfill",    "oal",   "POST",   "/v1/namespaces/NS/jobs/job/backfills", r#"{"from": "2020-01-02", "to": "2020-01-03"}"#),
    ("CancelBackfill",   "oal",   "POST",   "/v1/namespaces/NS/jobs/job/backfills/absent/cancel", ""),
    ("SetSecret",        "oal",   "PUT",    "/v1/namespaces/NS/secrets/KEY", r#"{"value": "x"}"#),
    ("ListSecrets",      "oal",   "GET",    "/v1/secrets?namespace=NS", ""),
    ("DeleteSecret",     "oal",   "DELETE", "/v1/namespaces/NS/secrets/absent", ""),
    ("ListAudit",        "oal",   "GET",    "/v1/audit?namespace=NS", ""),
    ("CreateToken",      "al",    "POST",   "/v1/tokens", r#"{"name": "admin", "role": "viewer", "namespaces": ["NS"]}"#),
    ("ListTokens",       "al",    "GET",    "/v1/tokens", ""),
    ("RevokeToken",      "al",    "DELETE", "/v1/tokens/absent", ""),
    ("SetNamespace",     "a",     "PUT",    "/v1/namespaces/NS", "{}"),
    ("DrainNode",        "a",     "POST",   "/v1/nodes/absent/drain", ""),
    ("UndrainNode",      "a",     "POST",   "/v1/nodes/absent/undrain", ""),
    ("SwitchDatacenter", "a",     "PUT",    "/v1/datacenters/absent", "{}"),
];

/// `Work`, a worker's stream, has no REST route.
const MAY_WORK: &str = "wa";

/// A node with a job, and one run of it, in each of the namespaces `team` and `rival`.
struct Site {
    node: Node,
    runs: [String; 2],
    _sink: Sink,
}

impl Site {
    fn start() -> Self {
        let (node, sink) = (Node::lone(&[]), Sink::start());
        let runs = ["team", "rival"].map(|namespace| {
            let job = json!({"cron": "0 0 1 1 *", "labels": {"tier": "1"}, "http": {"url": sink.url("/")}});
            rest(&node, "PUT", &format!("/v1/namespaces/{namespace}/jobs/job"), job);
            node.json(&["run", "job", "--namespace", namespace, "--wait"])["id"].as_str().unwrap().into()
        });
        Self { node, runs, _sink: sink }
    }

    fn call(&self, token: &str, namespace: &str, (method, path, body): (&str, &str, &str)) -> (u16, Value) {
        let fill =
            |text: &str| text.replace("NS", namespace).replace("RUN", &self.runs[usize::from(namespace == "rival")]);
        call(&self.node, token, method, &fill(path), &serde_json::from_str(&fill(body)).unwrap_or_default())
    }
}

/// The path of each gRPC method.
fn methods() -> Vec<String> {
    let files = prost_types::FileDescriptorSet::decode(tickring_proto::DESCRIPTORS).unwrap().file;
    let services = files.iter().flat_map(|file| &file.service);
    services
        .flat_map(|service| {
            service.method.iter().map(|method| format!("/tickring.v1.{}/{}", service.name(), method.name()))
        })
        .collect()
}

/// The code that each method gives an empty request.
fn grpc_codes(node: &Node, token: &str, paths: &[String]) -> Vec<Code> {
    with_client(node, token, async |client| {
        let (mut grpc, mut codes) = (tonic::client::Grpc::new(client.channel()), Vec::new());
        for path in paths {
            grpc.ready().await.unwrap();
            let codec = tonic_prost::ProstCodec::<(), ()>::default();
            let answer = grpc.unary(tonic::Request::new(()), path.parse().unwrap(), codec).await;
            codes.push(answer.map_or_else(|status| status.code(), |_| Code::Ok));
        }
        codes
    })
}

#[test]
fn each_role_may_do_exactly_what_the_table_says() {
    let (site, paths) = (Site::start(), methods());
    let name = |path: &str| path.rsplit('/').next().unwrap().to_owned();
    let listed: BTreeSet<_> = OPERATIONS.iter().map(|row| row.0.to_owned()).collect();
    let listed = &listed | &["Work".into()].into();
    assert_eq!(listed, paths.iter().map(|path| name(path)).collect(), "each operation needs a row");

    for (letter, role, namespaces) in [
        ('v', "viewer", &[][..]),
        ('o', "operator", &[]),
        ('w', "worker", &[]),
        ('a', "admin", &[]),
        ('l', "admin", &["team"]),
    ] {
        let token = new_token(&site.node, &letter.to_string(), role, namespaces);
        for &(operation, who, method, path, body) in OPERATIONS {
            let (status, answer) = site.call(&token, "team", (method, path, body));
            let is_doomed = path.contains("absent") || operation == "CreateToken";
            let expected: &[u16] = match who.contains(letter) {
                true if is_doomed => &[400, 404, 409],
                true => &[200, 201],
                false => &[403],
            };
            assert!(expected.contains(&status), "{letter}: {method} {path}: {status} {answer}");
        }
        // An empty request is about the default namespace, which is closed to the limited admin.
        for (path, code) in paths.iter().zip(grpc_codes(&site.node, &token, &paths)).filter(|_| letter != 'l') {
            let who = OPERATIONS.iter().find(|row| row.0 == name(path)).map_or(MAY_WORK, |row| row.1);
            let expected: &[Code] = if who.contains(letter) {
                &[Code::Ok, Code::InvalidArgument, Code::NotFound]
            } else {
                &[Code::PermissionDenied]
            };
            assert!(expected.contains(&code), "{letter}: {path}: {code:?}");
        }
    }
}

#[test]
fn without_a_good_token_only_the_two_probes_answer() {
    let site = Site::start();
    let others = [("GET", "/metrics", ""), ("GET", "/openapi.json", "")];
    for token in ["", "tkr_wrong"] {
        for request in OPERATIONS.iter().map(|row| (row.2, row.3, row.4)).chain(others) {
            assert_eq!(site.call(token, "team", request).0, 401, "{request:?}");
        }
        let standard = ["health.v1.Health/Check", "reflection.v1.ServerReflection/ServerReflectionInfo"];
        let paths = [methods(), standard.map(|method| format!("/grpc.{method}")).into()].concat();
        assert_eq!(grpc_codes(&site.node, token, &paths), vec![Code::Unauthenticated; paths.len()]);
        for probe in ["/healthz", "/readyz"] {
            assert_eq!(site.call(token, "team", ("GET", probe, "")).0, 200);
        }
    }
    assert_eq!(grpc_codes(&site.node, TOKEN, &["/grpc.health.v1.Health/Check".into()]), [Code::Ok]);
}

#[test]
fn a_limited_token_neither_changes_nor_sees_another_namespace() {
    let site = Site::start();
    let (node, token) = (&site.node, new_token(&site.node, "lead", "admin", &["team"]));
    new_token(node, "rival-ci", "operator", &["rival"]);
    rest(node, "PUT", "/v1/namespaces/rival/secrets/KEY", json!({"value": "x"}));
    let theirs = json!({"name": "b", "handler": "h"});
    rest(
        node,
        "POST",
        "/v1/apply",
        json!({"namespace": "rival", "set": "s", "jobs": [theirs], "pools": [{"name": "p", "limit": 1}]}),
    );
    let before = get(node, "/v1/export?namespace=rival");

    for &(_, _, method, path, body) in
        OPERATIONS.iter().filter(|row| [row.3, row.4].concat().contains("NS") || row.3.contains("RUN"))
    {
        let (status, answer) = site.call(&token, "rival", (method, path, body));
        assert_eq!(status, if path.contains("RUN") { 404 } else { 403 }, "{method} {path}: {answer}");
    }
    for list in ["jobs", "export", "resources", "runs", "overview", "namespaces", "secrets", "audit", "tokens"] {
        let (status, answer) = site.call(&token, "", ("GET", &format!("/v1/{list}"), ""));
        assert!(status == 200 && !answer.to_string().contains("rival"), "{list}: {answer}");
        assert!(get(node, &format!("/v1/{list}")).to_string().contains("rival"), "{list}");
    }
    let as_lead = |method, path, body| call(node, &token, method, path, &body);
    assert_eq!(as_lead("POST", "/v1/pause", json!({"selector": ["tier=1"]})).1["changed"], 1);
    assert_eq!(as_lead("POST", "/v1/apply", json!({"set": "s", "prune": true})).1["deleted"], 0);
    check_refused(as_lead("POST", "/v1/tokens", json!({"name": "all", "role": "viewer"})), 403, "its own namespaces");
    check_refused(as_lead("DELETE", "/v1/tokens/rival-ci", Value::Null), 404, "no token");
    assert_eq!(get(node, "/v1/export?namespace=rival"), before);

    let path = "/v1/namespaces/team/jobs/shell";
    check_refused(as_lead("PUT", path, json!({"command": "true"})), 403, "workers:");
    assert_eq!(as_lead("PUT", path, json!({"command": "true", "workers": {"labels": {"team": "a"}}})).0, 201);
}

#[test]
fn a_token_works_on_every_node_until_it_is_revoked_or_expires() {
    let cluster = Cluster::start(2);
    let [first, second] = &cluster.nodes[..] else { unreachable!() };
    let whoami = |token: &str| call(second, token, "GET", "/v1/caller", &Value::Null);
    let token = first.cli(&["token", "create", "ci", "--role", "operator"]).ok().trim().to_owned();
    assert_eq!(whoami(&token).1["role"], "operator");
    assert!(!get(first, "/v1/tokens").to_string().contains(&token));

    cluster.links[1].database.cut();
    assert_eq!(whoami(&token).0, 200, "tokens are checked without the database");
    cluster.heal();
    wait_until("the database to be reached again", || second.cli(&["token", "list"]).succeeded());

    first.cli(&["token", "revoke", "ci"]).ok();
    check_refused(whoami(&token), 401, "revoked");
    assert!(first.cli(&["token", "revoke", "admin"]).failure().contains("TICKRING_TOKEN"));

    let brief = rest(first, "POST", "/v1/tokens", json!({"name": "brief", "role": "viewer", "expires_in": "1s"}));
    wait_until("the token to expire", || whoami(brief["token"].as_str().unwrap()).1.to_string().contains("expired at"));
}
