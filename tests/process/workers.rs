//! Workers, handlers and logs.

mod cluster;
mod commands;
mod examples;
mod handlers;
mod protocol;
mod routing;

use serde_json::Value;

/// For a command: it goes on until the test makes the file `go`, or has ended and removed its folder.
const UNTIL_GO: &str = "until [ -e go ] || [ ! -e log ]; do sleep 0.05; done";

/// One field of each attempt, part by part.
fn each_attempt<'a>(run: &'a Value, field: &str) -> Vec<&'a str> {
    let attempts = run["parts"].as_array().unwrap().iter().flat_map(|part| part["attempts"].as_array().unwrap());
    attempts.map(|attempt| attempt[field].as_str().unwrap()).collect()
}
