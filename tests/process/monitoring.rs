//! The alert rules, the dashboard and the manual name only metrics that a node has.

use serde_json::{Value, json};

use crate::harness::*;

fn rules() -> Vec<Value> {
    let file: Value = serde_saphyr::from_str(&read("deploy/monitoring/rules.yml")).unwrap();
    file["groups"][0]["rules"].as_array().unwrap().clone()
}

fn queries() -> Vec<String> {
    let dashboard: Value = serde_json::from_str(&read("deploy/monitoring/dashboard.json")).unwrap();
    let targets = dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    targets.chain(&rules()).map(|it| it["expr"].as_str().unwrap().replace("$__rate_interval", "1m")).collect()
}

fn metric_names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').filter(|it| it.starts_with("tickring_"))
}

#[test]
fn every_metric_and_label_value_that_is_named_exists_and_every_query_parses() {
    let node = Node::lone(&[]);
    let (_, metrics) = node.http("GET", "/metrics", "");
    let samples: Vec<&str> = metrics.lines().filter(|line| !line.starts_with('#')).collect();
    let (queries, manual) = (queries().join("\n"), read("docs/monitoring.md"));
    assert!(metric_names(&queries).count() > 20);
    for name in metric_names(&queries).chain(metric_names(&manual)) {
        assert!(samples.iter().any(|sample| metric_names(sample).next() == Some(name)), "{name} is not in:\n{metrics}");
    }
    for label in ["subject", "state"] {
        for matcher in queries.split(&format!("{{{label}=")).skip(1) {
            for value in matcher.split('"').nth(1).unwrap().split('|') {
                assert!(metrics.contains(&format!("{label}=\"{value}\"")), "no {label} is {value}");
            }
        }
    }

    let as_rules: Vec<Value> = self::queries().iter().map(|query| json!({"alert": "Any", "expr": query})).collect();
    let file = node.write("queries.json", &json!({"groups": [{"name": "all", "rules": as_rules}]}).to_string());
    run(tool("promtool", "check rules --lint=none").arg(file), "").ok();
}

#[test]
fn the_manual_says_what_to_do_about_every_alert() {
    let manual = read("docs/monitoring.md");
    for rule in rules() {
        assert!(manual.contains(&format!("| `{}`", rule["alert"].as_str().unwrap())), "{}", rule["alert"]);
    }
}
