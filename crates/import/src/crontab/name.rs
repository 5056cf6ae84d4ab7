//! Names that stay the same when lines move or their times are edited, so that a second import updates the first.

use std::collections::BTreeMap;

use tickring_proto::JobSpec;
use xxhash_rust::xxh3::xxh3_64;

const STEM_CHARS_MAX: usize = 60;

/// How often each name has been given.
#[derive(Default)]
pub(super) struct Names(BTreeMap<String, usize>);

impl Names {
    /// The hash covers the worker too, so that one crontab imported from two hosts makes two sets of jobs.
    pub fn next(&mut self, job: &JobSpec, worker: &str) -> String {
        let hash = xxh3_64([worker, &job.user, &job.command, &job.stdin].join("\0").as_bytes()) as u32;
        let name = format!("{}-{hash:08x}", stem(&job.command));
        let uses = self.0.entry(name.clone()).or_default();
        *uses += 1;
        if *uses == 1 { name } else { format!("{name}-{uses}") }
    }
}

/// The last program of a command list, and the first file that it is given. Other arguments may be secrets.
fn stem(command: &str) -> String {
    let lists = command.replace("||", ";").replace("&&", ";");
    let stems = lists.split(';').map(|part| {
        let part = part.split(['|', '>', '<', '#']).next().unwrap_or_default();
        let mut words = part.split_whitespace().filter(|word| !word.contains(['=', ':']) && !word.starts_with('-'));
        let program = words.find(|word| word.contains(char::is_alphabetic));
        let file = words.find(|word| word.starts_with(['/', '.', '~']));
        let base_names =
            program.into_iter().chain(file).filter_map(|path| path.trim_end_matches('/').rsplit('/').next());
        base_names.collect::<Vec<_>>().join("-")
    });
    let stem = stems.rev().find(|stem| !stem.is_empty()).unwrap_or_default();
    let plain = stem.chars().filter(|c| c.is_alphanumeric() || "-_.".contains(*c)).take(STEM_CHARS_MAX);
    match plain.collect::<String>().trim_matches(['-', '.']) {
        "" => "cron".to_owned(),
        stem => stem.to_owned(),
    }
}
