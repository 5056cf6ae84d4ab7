use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tickring_import::crontab::{self, Options};
use tickring_import::{Import, NoteKind};

use crate::check_noted;

const USER: &str = include_str!("../samples/user.crontab");
const OPTIONS: Options = Options { zone: "Europe/Berlin", worker: "web1", system: None, user: "" };

fn import(text: &str) -> Import {
    crontab::import(text, OPTIONS).unwrap()
}

fn names(import: &Import) -> Vec<&str> {
    import.jobs.iter().map(|job| job.name.as_str()).collect()
}

#[test]
fn a_system_crontab_has_users() {
    let import = import(include_str!("../samples/system.crontab"));
    let stems: Vec<_> = names(&import).iter().map(|name| name.rsplit_once('-').unwrap().0).collect();
    assert_eq!(stems, ["hourly", "daily", "weekly", "monthly"].map(|period| format!("run-parts-cron.{period}")));
    let job = &import.jobs[0];
    assert_eq!([&job.cron, &job.user, &job.shell, &job.description], ["17 * * * *", "root", "/bin/sh", ""]);
    assert_eq!(job.command, "cd / && run-parts --report /etc/cron.hourly");
    assert_eq!(job.env.keys().collect::<Vec<_>>(), ["PATH"]);
    assert!(job.dir.ends_with("/root"));
    assert_eq!(job.workers.as_ref().unwrap().names, ["web1"]);
    check_noted(&import, "assumed: the lines have a user column");
}

#[test]
fn each_job_takes_the_variables_and_the_comment_above_it() {
    let import = import(USER);
    let fields =
        import.jobs.iter().map(|job| [&job.zone, &job.env["MODE"], &job.description, &job.command, &job.stdin]);
    let expected = [
        ["Europe/Berlin", "first ", "Copies the database, 每天一次", "/opt/backup.sh --to=/srv/$(date +%F)", ""],
        ["Asia/Shanghai", "second", "", "LANG=C cat", "a\n100% b\n"],
        ["Europe/Berlin", "second", "", "sync /srv", ""],
    ];
    assert_eq!(fields.collect::<Vec<_>>(), expected);
    check_noted(&import, "left out: line 1: MAILTO=ops@example.com");
    check_noted(&import, "left out: line 12: @reboot");
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    assert_eq!(import(&format!("\u{feff}{}", USER.replace('\n', "\r\n").trim_end())), import(USER));
}

#[test]
fn names_survive_edits_and_stay_apart() {
    let (before, after) = (import("0 1 * * * /a\n0 2 * * * /b"), import("5 5 * * * /b\n@daily /a\n@hourly /a"));
    let [a, b] = names(&before)[..] else { panic!("{before:?}") };
    assert_eq!(names(&after), [b, a, &format!("{a}-2")]);
    assert_ne!(names(&crontab::import("0 1 * * * /a", Options { worker: "web2", ..OPTIONS }).unwrap()), [a]);
}

#[test]
fn a_line_that_cannot_be_read_is_named_and_stops_no_other() {
    let text =
        "0 25 * * * root a\n0 0 * * * root\n0 0 * * * /bin/a b\nhello\n@daily root ok\nCRON_TZ=Mars\n@daily root b";
    let import = import(text);
    assert_eq!(import.jobs.len(), 1);
    check_noted(&import, r#"unreadable: line 1: in "0 25 * * *", hour 25 is outside 0-23"#);
    check_noted(&import, "unreadable: line 2: there is no command after the user");
    check_noted(&import, r#"unreadable: line 3: "/bin/a" is not a user's name"#);
    check_noted(&import, r#"unreadable: line 4: in "hello", crontab needs 5 fields"#);
    check_noted(&import, r#"unreadable: line 7: zone: "Mars" is not a zone"#);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_line_vanishes(start in "(\\* \\* \\* \\* \\* |@daily |@|[0-9] )", rest in "[ a%\\\\='\"#é\\x00/;|-]{0,12}") {
        let import = import(&format!("{start}x {rest}"));
        let named = import.notes.iter().filter(|note| note.kind == NoteKind::Unreadable).count();
        prop_assert!(import.jobs.len() + named == 1 || rest.trim_start().starts_with('='), "{import:?}");
    }
}
