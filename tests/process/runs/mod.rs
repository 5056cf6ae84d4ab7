//! Control of runs, from the job file to the target and back into history.

mod attempts;
mod gates;
mod graphs;
mod why;

use serde_json::{Value, json};

use crate::harness::{Fire, Node, Sink, wait_for};

/// A job that calls `sink`, with these further fields.
fn job(sink: &Sink, name: &str, mut fields: Value) -> Value {
    fields["name"] = name.into();
    fields["http"]["url"] = sink.url("/").into();
    fields
}

#[track_caller]
fn apply(node: &Node, jobs: impl IntoIterator<Item = Value>) {
    node.apply(&json!(Vec::from_iter(jobs)).to_string());
}

fn fires_of(sink: &Sink, name: &str) -> Vec<Fire> {
    sink.fires().into_iter().filter(|fire| fire.job == format!("default/{name}")).collect()
}

/// Returns the run's id.
#[track_caller]
fn start(node: &Node, name: &str) -> String {
    node.cli(&["run", name]).ok().trim().into()
}

/// The run in full, once it is in that state.
#[track_caller]
fn wait_state(node: &Node, id: &str, state: &str) -> Value {
    wait_for(&format!("run {id} to be {state}"), || {
        let run = node.json(&["attempts", id]);
        let is_open = run["state"] == "waiting" || run["state"] == "running";
        assert!(is_open || run["state"] == state, "it should have been {state}: {run}");
        (run["state"] == state).then_some(run)
    })
}

/// The most calls that a target had at once, if it held each for `held_ms`.
fn most_at_once(fires: &[Fire], held_ms: i64) -> usize {
    let at_once =
        |fire: &Fire| fires.iter().filter(|other| (0..held_ms).contains(&(fire.arrived_ms - other.arrived_ms))).count();
    fires.iter().map(at_once).max().unwrap_or(0)
}
