//! gRPC and REST, and who may do what.

mod bulk;
mod rest;
mod roles;
mod secrets;
mod tools;

use serde_json::Value;
use tickring_client::{Client, Settings};

use crate::harness::{Node, TOKEN};

/// A REST call. A body that is not JSON comes back as a string.
#[track_caller]
fn call(node: &Node, token: &str, method: &str, path: &str, body: &Value) -> (u16, Value) {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let headers = [("authorization", &*format!("Bearer {token}")), ("content-type", "application/json")];
    let response = tickring_testkit::http(node.port, method, path, &headers, &body).expect("the node answers");
    let status = response.status().as_u16();
    let text = response.into_body();
    (status, serde_json::from_str(&text).unwrap_or(text.into()))
}

/// As the admin. Asserts success.
#[track_caller]
pub fn rest(node: &Node, method: &str, path: &str, body: Value) -> Value {
    let (status, answer) = call(node, TOKEN, method, path, &body);
    assert!(status < 300, "{method} {path}: {status} {answer}");
    answer
}

#[track_caller]
fn get(node: &Node, path: &str) -> Value {
    rest(node, "GET", path, Value::Null)
}

#[track_caller]
fn check_refused((status, error): (u16, Value), expected: u16, words: &str) {
    assert_eq!(status, expected, "{error}");
    assert!(error["message"].as_str().is_some_and(|message| message.contains(words)), "{words:?} is not in {error}");
}

fn new_token(node: &Node, name: &str, role: &str, namespaces: &[&str]) -> String {
    let request = serde_json::json!({"name": name, "role": role, "namespaces": namespaces});
    rest(node, "POST", "/v1/tokens", request)["token"].as_str().unwrap().into()
}

fn with_client<T>(node: &Node, token: &str, act: impl AsyncFnOnce(Client) -> T) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { act(Client::connect(&Settings::new(node.url(), token)).await.unwrap()).await })
}
