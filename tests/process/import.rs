//! What `tickring import` prints is a job file that the other commands take.

use serde_json::json;

use crate::harness::*;
use crate::offline::offline;

#[test]
fn an_imported_crontab_keeps_its_times_and_its_text() {
    let crontab = read("crates/import/tests/samples/user.crontab");
    let ran = offline(&["import", "crontab", "-", "--zone", "Europe/Berlin", "--worker", "web1"], &crontab);
    assert!(
        ran.stderr.contains("left out: line 12: @reboot") && ran.stderr.ends_with("3 jobs imported, 0 unreadable\n")
    );
    let checked =
        offline(&["check", "-", "--json", "--after", "2027-01-02T12:00:00Z", "--count", "1"], &ran.ok()).json();
    assert_eq!(checked[1]["times"], json!(["2027-01-04T09:30:00+08:00"]));

    let jobs = &offline(&["import", "crontab", "-", "--json", "--namespace", "ops"], &crontab).json()["jobs"];
    assert_eq!([&jobs[1]["namespace"], &jobs[1]["stdin"]], ["ops", "a\n100% b\n"]);
}

#[test]
fn jobs_are_pinned_to_this_host_and_its_zone() {
    let home = tempfile::tempdir().unwrap();
    let ran =
        run(tickring(home.path()).env("TZ", ":Asia/Tokyo").args(["import", "crontab", "-", "--json"]), "@daily a");
    let host = nix::unistd::gethostname().unwrap().into_string().unwrap();
    assert!(ran.stderr.contains("this host's, Asia/Tokyo") && ran.stderr.contains(&host), "{ran:?}");
    let job = &ran.json()["jobs"][0];
    assert_eq!([&job["zone"], &job["workers"]["names"][0]], ["Asia/Tokyo", &host]);
}

#[test]
fn an_imported_quartz_file_passes_the_check() {
    let xml = read("crates/import/tests/samples/quartz_data.xml");
    let jobs =
        offline(&["import", "quartz", "-", "--zone", "UTC", "--map", "com.*=https://example.com/${job}"], &xml).ok();
    assert!(jobs.contains("https://example.com/poll%20mail"), "{jobs}");
    let checked = offline(&["check", "-", "--json", "--after", "2030-01-01", "--count", "99"], &jobs).json();
    assert_eq!(checked[0]["times"].as_array().unwrap().len(), 10);
}

#[test]
fn a_source_that_cannot_be_read_is_a_failure() {
    let failure =
        |arguments: &[&str], input| offline(&[&["import", "--zone", "UTC"], arguments].concat(), input).failure();
    assert!(failure(&["crontab", "-"], "not a crontab").contains("unreadable: line 1"));
    assert!(failure(&["crontab", "missing"], "").contains("cannot read missing"));
    assert!(failure(&["quartz", "-"], "<beans/>").contains("the root is <beans>"));
    let refusal = failure(&["quartz", "jdbc:oracle:thin:scott/tiger@db"], "");
    assert!(refusal.contains("postgres://") && !refusal.contains("tiger"), "{refusal}");
}
