//! A `JobDataMap` as parameters.

use tickring_model::JOB_BYTES_MAX;

use super::source::Data;
use crate::java::{Stream, is_serialised, read_properties};

impl Data {
    /// A `JOB_DATA` column: a serialised map or, with `useProperties`, a properties file.
    pub fn decode(bytes: &[u8]) -> Self {
        let mut data = Self::default();
        let read = if is_serialised(bytes) {
            Stream::read(bytes).and_then(|stream| data.add_map(&stream))
        } else {
            read_properties(bytes).map(|entries| entries.into_iter().for_each(|(key, value)| data.add(key, Ok(value))))
        };
        data.problems.extend(read.err().map(|problem| format!("its job data: {problem}")));
        data
    }

    fn add_map(&mut self, stream: &Stream) -> Result<(), String> {
        let root = stream.root();
        let entries = root.entries().or(root.is_null().then(Vec::new));
        let mut budget = JOB_BYTES_MAX;
        for (key, value) in entries.ok_or_else(|| format!("it is a {}, not a map", root.class()))? {
            self.add(key.to_text(&mut budget)?, value.to_text(&mut budget));
        }
        Ok(())
    }

    pub fn add(&mut self, key: String, value: Result<String, String>) {
        let fit = tickring_model::check_name("its key", &key).map_err(|invalid| invalid.to_string());
        let fit = fit.and(if key.contains('=') { Err("a key may not hold an equals sign".to_owned()) } else { value });
        match fit {
            Ok(value) => drop(self.entries.insert(key, value)),
            Err(problem) => self.problems.push(format!("job data {key:?}: {problem}")),
        }
    }
}
