//! One field of a definition, as text in a form.

use std::collections::BTreeMap;

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Number,
    /// Text of several lines.
    Code,
    /// JSON if it reads as an object or a list, else text.
    Body,
    /// A list, with commas between.
    Words,
    Numbers,
    /// A list, with an entry on each line.
    Lines,
    /// A map, with a key, this mark and a value on each line.
    Pairs(char),
    /// One of these. Left empty, it is the default.
    Choice(&'static [&'static str]),
    Weekdays,
    /// Edited only as YAML.
    Kept,
}

#[derive(Clone, Copy)]
pub struct Field {
    /// As in a job file, and in the validator's errors.
    pub path: &'static str,
    pub label: &'static str,
    pub kind: Kind,
    pub section: &'static str,
    /// The timings or targets that it belongs to, with spaces between. Empty for all.
    pub modes: &'static str,
    pub example: &'static str,
    pub hint: &'static str,
    pub is_required: bool,
}

impl Field {
    pub fn root(&self) -> &'static str {
        self.path.split_once('.').map_or(self.path, |(root, _)| root)
    }

    pub fn show(&self, definition: &Value) -> String {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        match (self.kind, self.path.split('.').fold(definition, |value, key| &value[key])) {
            (_, Value::Null) | (Kind::Kept, _) => String::new(),
            (Kind::Body, body @ (Value::Array(_) | Value::Object(_))) => format!("{body:#}"),
            (Kind::Lines, Value::Array(list)) => list.iter().map(plain).collect::<Vec<_>>().join("\n"),
            (_, Value::Array(list)) => list.iter().map(plain).collect::<Vec<_>>().join(", "),
            (Kind::Pairs(mark), Value::Object(map)) => {
                let mark = if mark == ':' { ": " } else { "=" };
                map.iter().map(|(key, value)| format!("{key}{mark}{}", plain(value))).collect::<Vec<_>>().join("\n")
            }
            (_, value) => plain(value),
        }
    }

    /// Null for nothing. The error is English to translate.
    pub fn read(&self, text: &str) -> Result<Value, &'static str> {
        let words = || text.split([',', '，']).map(str::trim).filter(|word| !word.is_empty());
        let number = |text: &str| text.trim().parse::<i32>().map_err(|_| "Write a whole number.");
        Ok(match self.kind {
            _ if text.trim().is_empty() => Value::Null,
            Kind::Text | Kind::Choice(_) | Kind::Kept => text.trim().into(),
            Kind::Code => text.into(),
            Kind::Number => number(text)?.into(),
            Kind::Body => {
                let document = serde_json::from_str(text).ok();
                document.filter(|body: &Value| body.is_object() || body.is_array()).unwrap_or_else(|| text.into())
            }
            Kind::Words | Kind::Weekdays => words().collect(),
            Kind::Numbers => words().map(number).collect::<Result<_, _>>()?,
            Kind::Lines => lines(text).collect(),
            Kind::Pairs(mark) => json!(read_pairs(text, mark)?),
        })
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

/// The error is English to translate.
pub fn read_pairs(text: &str, mark: char) -> Result<BTreeMap<String, String>, &'static str> {
    let form = if mark == ':' { "Write each line as Name: value." } else { "Write each line as KEY=VALUE." };
    let pair = |line: &str| line.split_once(mark).map(|(key, value)| (key.trim().into(), value.trim().into()));
    lines(text).map(|line| pair(line).ok_or(form)).collect()
}
