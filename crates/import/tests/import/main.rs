mod crontab;
mod tables;
mod xml;

use tickring_import::Import;
use tickring_proto::JobSpec;

/// 2030-03-20, ten days before Europe's clocks change.
const NOW: i64 = 1_900_195_200_000;

fn job<'a>(import: &'a Import, name: &str) -> &'a JobSpec {
    import.jobs.iter().find(|job| job.name == name).unwrap_or_else(|| panic!("no {name} in {import:#?}"))
}

#[track_caller]
fn check_noted(import: &Import, start: &str) {
    let notes: Vec<_> = import.notes.iter().map(ToString::to_string).collect();
    assert!(notes.iter().any(|note| note.starts_with(start)), "no {start:?} in {notes:#?}");
}
