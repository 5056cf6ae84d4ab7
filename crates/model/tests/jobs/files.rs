use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tickring_model::file::*;
use tickring_proto::{Body, HttpSpec, JobSpec, PoolSpec};

const ICS: &str = "BEGIN:VCALENDAR\r\nVERSION:2.0\r\nBEGIN:VEVENT\r\nUID:1\r\nDTSTART;VALUE=DATE:20270101\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n";

fn read(text: &str) -> Result<(Vec<JobSpec>, Resources), String> {
    let (mut reader, mut jobs) = (Reader::new(""), Vec::new());
    reader.read("f", text.as_bytes(), &|_| Ok(ICS.into()), &mut |found| jobs.push(found.spec));
    reader.finish().map(|resources| (jobs, resources)).map_err(|errors| errors.to_string())
}

fn jobs(text: &str) -> Value {
    json!(read(text).unwrap().0)
}

#[track_caller]
fn check_rejected(text: &str, start: &str) {
    let message = read(text).unwrap_err();
    assert!(message.starts_with(start), "{message}");
}

#[test]
fn every_shape_reads_alike_however_it_was_saved() {
    let (a, b) = (r#"{"name": "报表", "handler": "h"}"#, r#"{"name": "\ud83d\ude00", "handler": "h"}"#);
    let expected = jobs("- {name: 报表, handler: h}\n- {name: 😀, handler: h}");
    let texts = [
        format!("\n{a}\n\n{b}"),
        format!("[{a},{b}]"),
        format!("{{\"jobs\":[{a},{b}]}}\n"),
        format!("{{\n\t\"jobs\": [\n\t\t{a},\n\t\t{b}\n\t]\n}}"),
        "name: 报表\nhandler: &h h\n---\n# next\nname: 😀\n<<: {handler: h, name: x}\n---\n".into(),
    ];
    for text in texts {
        assert_eq!(jobs(&text), expected);
        assert_eq!(jobs(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), expected);
    }
}

#[test]
fn unquoted_values_are_not_retyped() {
    let job =
        &jobs("name: no\ncommand: true\nevery: 90\npaused: no\nenv: {A: 1.10, B: 09:00, C: 007, D: 2027-03-01}")[0];
    assert_eq!(job["env"], json!({"A": "1.10", "B": "09:00", "C": "007", "D": "2027-03-01"}));
    assert_eq!([&job["name"], &job["command"], &job["paused"]], [&json!("no"), &json!("true"), &json!(false)]);
    let job =
        &jobs("name: a\nhttp: {url: 'http://h', body: [no, 09:00, 007, 1.5, '2', true, ~, 18446744073709551615]}")[0];
    assert_eq!(job["http"]["body"], json!(["no", "09:00", "007", 1.5, "2", true, null, u64::MAX]));
}

#[test]
fn defaults_fill_in_what_a_job_leaves_out_and_can_use() {
    let (jobs, resources) = read(
        "defaults: {namespace: n, cron: 0 2 * * *, calendars: [c], retry: {attempts: 3}, timeout: 1s,
           http: {url: 'http://d', headers: {X-A: d, x-b: d}}}
calendars: [{name: c, ics: holidays.ics}]
jobs:
  - {name: a, retry: {backoff: 2s}, http: {urls: ['http://a'], headers: {x-a: a}}}
  - {name: b, after: a, handler: h, timeout: null}",
    )
    .unwrap();
    let a = json!({"name": "a", "namespace": "n", "cron": "0 2 * * *", "dialect": "crontab", "calendars": ["c"],
        "http": {"urls": ["http://a"], "headers": {"x-a": "a", "x-b": "d"}}, "timeout": "1s",
        "retry": {"attempts": 3, "backoff": "2s"}});
    let b = json!({"name": "b", "namespace": "n", "after": ["a"], "handler": "h", "retry": {"attempts": 3}});
    assert_eq!(json!(jobs), json!([a, b]));
    assert_eq!(json!(resources), json!({"calendars": [{"name": "c", "namespace": "n", "dates": ["2027-01-01"]}]}));
}

#[test]
fn an_error_names_file_line_and_cause() {
    check_rejected(
        "name: a\nhttp:\n  ulr: x",
        r#"f:3: job "a": http: unknown field "ulr"; the nearest known field is "url""#,
    );
    check_rejected("job:\n- name: a", r#"f:1: unknown field "job"; the nearest known field is "jobs""#);
    check_rejected(
        "name: a\nhandler: h\ntriggers:\n- name: t\n  cron: 0 24 * * *",
        r#"f:5: job "a": triggers[0].cron: "#,
    );
    check_rejected("name: a\nhandler: h\ncount: many", r#"f:3: job "a": count: "many" is not a whole number"#);
    check_rejected("name: a\nevery: 1s\nevery: 2s\nhandler: h", r#"f:3: job "a": duplicate field `every`"#);
    check_rejected(
        "- {name: a, handler: h}\n- {name: a, handler: h}",
        r#"f:2: job "a": name: a duplicate of the job at f:1"#,
    );
    check_rejected("name: a\ncron: */5 * * * *", "f:2: a value that starts with * must be in quotes");
    check_rejected("name:\u{a0}a\nhandler: h", "f:2: a no-break or full-width space");
    check_rejected("# nothing\n", "f: the file is empty");

    let first = r#"{"name": "a", "handler": "h"}"#;
    check_rejected(&format!("{first}\n\n{{\"name\": \"b\", \"evry\": 1}}"), r#"f:3: job "b": unknown field "evry""#);
    check_rejected(&format!("{first}\n{{\"name\": \"b\"}}"), r#"f:2: job "b": a job needs a target"#);
    check_rejected(&format!("{first}\n{{\"name\": "), "f:2: this line is not JSON");
    let long = r#"{"name": "a", "http": {"url": "http://h", "body": [123456789012345678901]}}"#;
    check_rejected(long, r#"f:1: job "a": http.body[0]: "123456789012345678901" does not fit in 64 bits"#);
}

#[test]
fn a_file_that_is_too_large_or_deep_is_refused_and_a_shared_anchor_is_not() {
    let doubling: String = (1..40).map(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    assert!(read(&format!("- &a0 x\n{doubling}")).unwrap_err().contains("limit of 256 MiB"));
    assert!(
        read(&format!("name: a\nhttp: {{body: {}{}}}", "[".repeat(200), "]".repeat(200)))
            .unwrap_err()
            .contains("nested")
    );
    check_rejected(&format!("jobs:\n{}", " ".repeat(64 << 20)), "f:1: this is over the limit of 64 MiB");
    let sharing: String = (0..500).map(|n| format!("- {{<<: *first, name: j{n}}}\n")).collect();
    assert_eq!(read(&format!("- &first {{name: a, handler: h}}\n{sharing}")).unwrap().0.len(), 501);
}

#[test]
fn the_published_schema_is_current() {
    let published: Value = serde_json::from_str(include_str!("../../../../docs/job.schema.json")).unwrap();
    assert_eq!(published, json_schema(), "run `tickring schema > docs/job.schema.json`");
}

fn awkward_text() -> impl Strategy<Value = String> {
    let words = "no|null|~|<<|1e3|1\\.10|0x1F|-0|True|09:00|- a|a: b|#|\\*|[ a\n\r\t'\"\\\\\u{7f}\u{85}\u{1b}\u{2028}\u{feff}报]{0,6}";
    prop_oneof![words, "\\PC{0,8}", "([a-z]{1,9} {1,2}){30}"]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_export_reads_back_exactly(key in awkward_text(), text in awkward_text(), number: f64, whole: i64) {
        let body = Body::from(json!({&key: [text, number, whole, {}, [], null]}));
        let job = |name: &str, body| JobSpec {
            name: name.into(),
            namespace: "n".into(),
            description: text.clone(),
            http: Some(HttpSpec { url: "http://h".into(), body: Some(body), ..Default::default() }),
            ..Default::default()
        };
        let jobs = vec![job("a", body), job("b", Body::text(&key))];
        let pools = vec![PoolSpec { name: "p".into(), namespace: "n".into(), limit: 1 }];
        let resources = Resources { pools, ..Default::default() };
        for format in [Format::Yaml, Format::Json, Format::JsonLines] {
            let mut bytes = Vec::new();
            let mut exporter = Exporter::new(&mut bytes, format, &resources).unwrap();
            jobs.iter().for_each(|job| exporter.add(job).unwrap());
            exporter.finish().unwrap();
            let file = String::from_utf8(bytes).unwrap();
            prop_assert_eq!(read(&file), Ok((jobs.clone(), resources.clone())), "{}", file);
        }
    }

    #[test]
    fn no_text_makes_the_reader_panic(text in "(name|jobs|http|body|defaults|<<|&a|\\*a|!|[-:,\\[\\]{}\"|>?] ?|\n {0,4}|1){0,40}") {
        let _ = read(&text);
    }
}
