use tickring_import::Import;
use tickring_import::quartz::{Mapping, Options, Source};

use crate::{NOW, check_noted, job};

const SAMPLE: &str = include_str!("../samples/quartz_data.xml");

fn import(text: &str, mappings: &[&str]) -> Import {
    let mappings: &Vec<Mapping> = &mappings.iter().map(|mapping| mapping.parse().unwrap()).collect();
    Source::from_xml(text).unwrap().convert(Options { zone: "Asia/Shanghai", mappings, now: NOW }).unwrap()
}

#[test]
fn jobs_and_their_triggers_come_over() {
    let import = import(SAMPLE, &[]);
    let (report, poll) = (job(&import, "report"), job(&import, "poll mail"));
    assert_eq!([&report.namespace, &report.description, &report.params["query"]], ["billing", "R&D 报表", "a < b"]);
    let [monthly, nightly] = &report.triggers[..] else { panic!("{report:?}") };
    assert_eq!([&nightly.dialect, &nightly.zone, &nightly.misfire], ["quartz", "America/Los_Angeles", "skip"]);
    assert_eq!([&monthly.every, &monthly.start_at], ["1 month", "2030-01-31T09:00:00+08:00"]);
    assert_eq!((monthly.paused, nightly.paused), (Some(true), None));
    assert_eq!([&poll.namespace, &poll.handler, &poll.every], ["default", "com.example.Poll", "10s"]);
    assert_eq!((poll.count, &*poll.misfire_after), (Some(10), "1m"));
    check_noted(&import, "fires differently: trigger DEFAULT.nightly: clock changes, first on 2031-03-09");
    check_noted(&import, "fires differently: trigger DEFAULT.monthly: month ends");
    check_noted(&import, "changed: trigger DEFAULT.monthly: it is paused, since it would fire on the days off");
}

#[test]
fn each_misfire_instruction_has_its_policy() {
    for (instruction, once, finite, endless) in [
        ("SMART_POLICY", "", "restart_keep_count", "skip"),
        ("IGNORE_MISFIRE_POLICY", "fire_all", "fire_all", "fire_all"),
        ("FIRE_NOW", "", "restart", "restart"),
        ("RESCHEDULE_NOW_WITH_EXISTING_REPEAT_COUNT", "", "restart_keep_count", "restart_keep_count"),
        ("RESCHEDULE_NOW_WITH_REMAINING_REPEAT_COUNT", "", "restart", "restart"),
        ("RESCHEDULE_NEXT_WITH_REMAINING_COUNT", "skip", "skip", "skip"),
        ("RESCHEDULE_NEXT_WITH_EXISTING_COUNT", "skip", "skip_keep_count", "skip"),
    ] {
        let policies = [0, 9, -1].map(|count| {
            let element = format!("<misfire-instruction>MISFIRE_INSTRUCTION_{instruction}</misfire-instruction>");
            let text = SAMPLE.replace("<repeat-count>9", &format!("{element}<repeat-count>{count}"));
            job(&import(&text, &[]), "poll mail").misfire.clone()
        });
        assert_eq!(policies, [once, finite, endless], "{instruction}");
    }
}

#[test]
fn a_class_becomes_what_its_mapping_says() {
    let command = "com.example.Report={command: ./report, env: {JOB: '${job}', QUERY: '${param.query}'}, timeout: 1h}";
    let import = import(SAMPLE, &[command, "com.example.*=https://jobs.example.com/${group}/${job}?a=b", "org.Gone=x"]);
    let report = job(&import, "report");
    assert_eq!([&report.env["JOB"], &report.env["QUERY"], &report.timeout], ["report", "${param.query}", "1h"]);
    assert_eq!(
        job(&import, "poll mail").http.as_ref().unwrap().url,
        "https://jobs.example.com/DEFAULT/poll%20mail?a=b"
    );
    check_noted(&import, "left out: --map: no job has the class org.Gone");
    for (mapping, expected) in
        [("A", "no ="), ("A={comand: x}", "comand"), ("A=command: run ${job}", "put them in env")]
    {
        let refusal = mapping.parse::<Mapping>().unwrap_err().to_string();
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    assert_eq!(import(&format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")), &[]), import(SAMPLE, &[]));
}

#[test]
fn what_cannot_be_read_is_named() {
    let check = |from, to, note| check_noted(&import(&SAMPLE.replace(from, to), &[]), note);
    check(">10000<", ">10s<", r#"unreadable: line 39 (often): <repeat-interval> is "10s""#);
    check("<job-name>poll", "<job-name>pull", "unreadable: trigger DEFAULT.often: its job DEFAULT.pull mail is not");
    check("time-zone>", "timezone>", "left out: line 20: <timezone> is not in Quartz's schema");
    check(">PST<", ">Mars<", r#"unreadable: trigger DEFAULT.nightly: zone: "Mars""#);
    check("DO_NOTHING", "FIRE_NOW", "unreadable: line 14 (nightly): MISFIRE_INSTRUCTION_FIRE_NOW is no misfire");
}

#[test]
fn a_file_that_is_not_quartzs_is_refused() {
    for (text, expected) in [
        (String::new(), "one root element"),
        ("<beans/>".to_owned(), "the root is <beans>"),
        (SAMPLE.replace("</job-scheduling-data>", ""), "line 2: <job-scheduling-data> is never closed"),
        (SAMPLE.replace("</cron>", "</simple>"), "line 21: "),
        (SAMPLE.replace("&amp;", "&secret;"), "line 7: &secret; is not known"),
        ("<a>".repeat(100_000), "nested more than 32 deep"),
    ] {
        let refusal = Source::from_xml(&text).unwrap_err().to_string();
        assert!(refusal.contains(expected), "{refusal}");
    }
}
