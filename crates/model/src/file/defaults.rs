//! Fills a job in from a file's `defaults:`. What the job says wins, and a default that cannot apply to it is left out.

use super::tree::{Entry, Node, Value};

const TRIGGERS: &[&str] = &["cron", "every", "nth_day", "at", "delay", "after", "triggers"];
const TARGETS: &[&str] = &["http", "grpc", "dubbo", "handler", "command"];
const ADDRESSES: &[&str] = &["url", "urls", "address", "registry", "by_datacenter"];
/// A default in the first list needs the job to have a field in the second.
const NEEDS: &[(&[&str], &[&str])] = &[
    (&["env", "stdin", "shell", "dir", "user"], &["command"]),
    (&["workers"], &["command", "handler"]),
    (&["dialect"], &["cron", "triggers"]),
    (&["between", "days"], &["every"]),
    (&["calendars"], &["cron", "every", "nth_day", "at", "triggers"]),
    (&["start_at", "end_at", "count"], TRIGGERS),
];

pub fn fill<'a>(job: &Node<'a>, defaults: &Node<'a>) -> Node<'a> {
    let mut entries = merge("", job, defaults);
    let merged = entries.clone();
    let has = |key: &&str| merged.iter().any(|entry| entry.key == *key && !entry.node.is_null());
    entries.retain(|entry| {
        let unmet = |(fields, needs): &(&[&str], &[&str])| fields.contains(&&*entry.key) && !needs.iter().any(has);
        !NEEDS.iter().any(unmet) || job.get(&entry.key).is_some()
    });
    Node::map(job.line, entries)
}

/// Merges the maps that are the values of `field`, or with none, the jobs themselves.
fn merge<'a>(field: &str, own: &Node<'a>, defaults: &Node<'a>) -> Vec<Entry<'a>> {
    // In each list, a field that the job has keeps the others out.
    let rivals: &[&[&str]] = match field {
        "" => &[TRIGGERS, TARGETS],
        "http" | "grpc" | "dubbo" => &[ADDRESSES],
        _ => &[],
    };
    let ignores_case = ["headers", "metadata"].contains(&field);
    let has = |key: &&str| own.get(key).is_some_and(|node| !node.is_null());
    let mut entries = own.entries().to_vec();
    for default in defaults.entries() {
        let key = &*default.key;
        let same = |entry: &&mut Entry| entry.key == key || ignores_case && entry.key.eq_ignore_ascii_case(key);
        match entries[..own.entries().len()].iter_mut().find(same) {
            Some(entry) if matches!(entry.node.value, Value::Map(_)) && !["body", "args"].contains(&key) => {
                entry.node = Node::map(entry.node.line, merge(key, &entry.node, &default.node));
            }
            Some(_) => {}
            None if rivals.iter().any(|fields| fields.contains(&key) && fields.iter().any(has)) => {}
            None => entries.push(default.clone()),
        }
    }
    entries
}
