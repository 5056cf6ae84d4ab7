//! `--map CLASS=TEMPLATE`: what a Java class becomes.

use std::str::FromStr;

use percent_encoding::utf8_percent_encode;
use serde_json::{Value, json};
use tickring_model::Target;
use tickring_model::template::RESERVED_IN_URLS;
use tickring_proto::JobSpec;

use super::source::Key;
use crate::Error;

const PLACEHOLDERS: [&str; 3] = ["${class}", "${group}", "${job}"];

/// `CLASS` may end in `*`. `TEMPLATE` is a URL, a handler's name, or a job's fields in YAML or JSON; in it, `${class}`,
/// `${group}` and `${job}` stand for Quartz's names.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub(super) class: String,
    fields: Value,
}

impl FromStr for Mapping {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse =
            |problem: String| Error(format!("{problem}; write CLASS=URL, CLASS=HANDLER or CLASS={{FIELD: …}}"));
        let (class, template) = text.split_once('=').ok_or_else(|| refuse("there is no =".to_owned()))?;
        let fields = match template.trim() {
            url if is_url(url) => json!({"http": {"url": url}}),
            name if !name.starts_with('{') && !name.contains(": ") => json!({"handler": name}),
            fields => serde_saphyr::from_str(fields).map_err(|error| refuse(error.to_string()))?,
        };
        // A name from the database must never become shell syntax.
        if fields["command"].as_str().is_some_and(|command| PLACEHOLDERS.iter().any(|name| command.contains(name))) {
            return Err(Error("placeholders do not work in a command's text; put them in env".to_owned()));
        }
        let mapping = Self { class: class.trim().to_owned(), fields };
        let example = Key { group: "group".to_owned(), name: "job".to_owned(), ..Key::default() };
        let job = mapping.fill("class", &example).map_err(refuse)?;
        Target::from_spec(&job).map_err(|error| refuse(tickring_model::Invalid::from(error).to_string()))?;
        Ok(mapping)
    }
}

impl Mapping {
    pub(super) fn matches(&self, class: &str) -> bool {
        self.class.strip_suffix('*').map_or(self.class == class, |start| class.starts_with(start))
    }

    pub(super) fn fill(&self, class: &str, key: &Key) -> Result<JobSpec, String> {
        let mut fields = self.fields.clone();
        fill_in(&mut fields, [class, &key.group, &key.name]);
        serde_json::from_value(fields).map_err(|error| error.to_string())
    }
}

fn is_url(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

fn fill_in(value: &mut Value, names: [&str; 3]) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| fill_in(item, names)),
        Value::Object(fields) => fields.values_mut().for_each(|field| fill_in(field, names)),
        Value::String(text) => {
            let escape = |name: &str| {
                if is_url(text) { utf8_percent_encode(name, RESERVED_IN_URLS).to_string() } else { name.to_owned() }
            };
            // In one pass, so that a name is never searched for placeholders.
            let (mut filled, mut rest) = (String::new(), text.as_str());
            let first = |rest: &str| {
                PLACEHOLDERS
                    .iter()
                    .zip(names)
                    .filter_map(|(mark, name)| Some((rest.find(mark)?, mark.len(), name)))
                    .min()
            };
            while let Some((at, length, name)) = first(rest) {
                filled.extend([&rest[..at], &escape(name)]);
                rest = &rest[at + length..];
            }
            *text = filled + rest;
        }
        _ => {}
    }
}
