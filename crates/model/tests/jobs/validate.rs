use tickring_model::*;
use tickring_proto::{AlertSpec, JobSpec, PoolSpec};

use crate::valid;

#[track_caller]
fn check_rejected(fields: &str, start: &str) {
    let message = valid(&mut Compiler::new(), fields).unwrap_err().to_string();
    assert!(message.starts_with(start), "{message}");
}

#[test]
fn a_refusal_names_the_field_the_value_and_what_is_allowed() {
    check_rejected("overlap: never", r#"overlap: "never" is not one of allow, skip, queue, replace"#);
    check_rejected("timeout: soon", r#"timeout: "soon" is not a duration"#);
    check_rejected("retry: {attempts: 0}", "retry.attempts: 0 is outside 1 to 10,000");
    check_rejected("retry: {backoff: 1m, max_backoff: 1s}", r#"retry.max_backoff: "1s" is less than backoff, "1m""#);
    check_rejected("cron: '* * * * *', every: 1s", "every: cron and every are two triggers");
    check_rejected("cron: '* * * * *', misfire: restart", r#"misfire: "restart" is for every only"#);
    check_rejected("delay: 1s, calendars: c", "calendars: this goes with cron, every, nth_day or at, not with delay");
    check_rejected("every: 1s, start_at: 2027-02-01, end_at: 2027-01-01", r#"end_at: "2027-01-01" is before start_at"#);
    check_rejected("start_at: 2027-02-01", "start_at: this goes with a trigger");
    check_rejected("zone: Mars/Base", "zone: ");
    check_rejected("after: j", r#"after: "j" names itself"#);
    check_rejected("namespace: a/b", r#"namespace: "a/b" may not hold a slash"#);
    check_rejected(
        "triggers: [{name: a, every: 1s}, {name: b, every: 1ms}]",
        r#"triggers[1].every: "1ms" is too short"#,
    );
    check_rejected("triggers: [{name: a, every: 1s}, {name: a, every: 2s}]", r#"triggers[1].name: "a" clashes"#);
    check_rejected("triggers: [{every: 1s}]", "triggers[0].name: a name is required");
}

#[test]
fn limits_are_named() {
    let triggers = |count| (0..count).map(|n| format!("{{name: t{n}, every: 1s}}")).collect::<Vec<_>>().join(",");
    assert!(valid(&mut Compiler::new(), &format!("shards: 10000, triggers: [{}]", triggers(64))).is_ok());
    check_rejected(&format!("triggers: [{}]", triggers(65)), "triggers: 65 is more than the limit of 64");
    check_rejected("shards: 10001", "shards: 10001 is outside the limit of 1 to 10,000");
    check_rejected(&format!("cron: '{}0 * * * *'", "0,".repeat(512)), "cron: this is longer than the limit of 1,024");
    check_rejected(&format!("description: {}", "x".repeat(256 << 10)), "the job is 257 KiB, which is over the limit");
    let named = |length| {
        Compiler::new().validate(&mut JobSpec { name: "报".repeat(length), handler: "h".into(), ..Default::default() })
    };
    assert!(named(200).is_ok() && named(201).unwrap_err().message.ends_with("limit of 200 characters"));
}

#[test]
fn the_dialect_is_stored_and_the_busiest_trigger_sets_the_class() {
    let job = valid(&mut Compiler::new(), "triggers: [{name: a, cron: '0 0 2 * * ?'}, {name: b, every: 5m}]").unwrap();
    assert_eq!((job.spec().triggers[0].dialect.as_str(), job.path()), ("quartz", "default/j"));
    assert_eq!(job.new_id(u64::MAX).group().class(), 1);
}

#[test]
fn pools_and_alerts_are_checked() {
    assert_eq!(validate_pool(&mut PoolSpec { name: "p".into(), ..Default::default() }).unwrap_err().field, "limit");
    let fault = |webhook: &str, email: &str| {
        let mut alert =
            AlertSpec { name: "a".into(), webhook: webhook.into(), email: vec![email.into()], ..Default::default() };
        validate_alert(&mut alert).err().map(|invalid| invalid.field)
    };
    assert_eq!(fault("${secret.HOOK}", "ops@example.com"), None);
    assert_eq!(fault("example.com", "ops@example.com").unwrap(), "webhook");
    assert_eq!(fault("", "ops@example.com\r\nBcc: x").unwrap(), "email[0]");
}
