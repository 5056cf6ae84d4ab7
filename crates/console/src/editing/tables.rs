//! The fields of the job and calendar forms.

use super::Kind::{Body, Choice, Code, Kept, Lines, Number, Numbers, Pairs, Text, Weekdays, Words};
use super::{Field, Kind};

/// Each is the field that it fills, and its label. A job with none of the others is `manual`.
pub const TIMINGS: &[(&str, &str)] = &[
    ("cron", "Cron"),
    ("every", "Interval"),
    ("nth_day", "Nth day"),
    ("at", "Once"),
    ("delay", "Delay"),
    ("after", "After jobs"),
    ("triggers", "Several"),
    ("manual", "On demand"),
];
pub const TARGETS: &[(&str, &str)] =
    &[("http", "HTTP"), ("grpc", "gRPC"), ("dubbo", "Dubbo"), ("handler", "Handler"), ("command", "Command")];

const TRIGGERED: &str = "cron every nth_day at delay after triggers";
const MISFIRES: &[&str] = &["fire_once", "fire_all", "skip", "skip_keep_count", "restart", "restart_keep_count"];

const fn field(section: &'static str, path: &'static str, label: &'static str, kind: Kind) -> Field {
    Field { section, path, label, kind, modes: "", example: "", hint: "", is_required: false }
}

impl Field {
    const fn only(self, modes: &'static str) -> Self {
        Self { modes, ..self }
    }

    const fn like(self, example: &'static str) -> Self {
        Self { example, ..self }
    }

    const fn hint(self, hint: &'static str) -> Self {
        Self { hint, ..self }
    }

    const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }
}

pub const JOB_FIELDS: &[Field] = &[
    field("job", "name", "Name", Text).like("nightly-report").required(),
    field("job", "namespace", "Namespace", Text).like("default"),
    field("job", "description", "Description", Text),
    field("job", "owner", "Owner", Text),
    field("when", "cron", "Cron expression", Text).only("cron").like("0 9 * * MON-FRI").required(),
    field("when", "dialect", "Dialect", Choice(&["crontab", "quartz", "spring"])).only("cron"),
    field("when", "every", "Every", Text)
        .only("every")
        .like("15m")
        .hint("Such as 90s, 15m, 2 days or 1 month.")
        .required(),
    field("when", "between", "Between", Text).only("every").like("09:00-17:00"),
    field("when", "days", "On these days", Weekdays).only("every"),
    field("when", "nth_day.n", "Day number", Number)
        .only("nth_day")
        .like("3")
        .hint("Counts the days that the calendars allow; -1 is the last.")
        .required(),
    field("when", "nth_day.of", "Of each", Choice(&["week", "month", "year"])).only("nth_day"),
    field("when", "nth_day.time", "Time of day", Text).only("nth_day").like("09:00"),
    field("when", "at", "At", Text).only("at").like("2027-03-01 09:00").required(),
    field("when", "delay", "Time after the last run ends", Text).only("delay").like("30s").required(),
    field("when", "after", "When these jobs have succeeded", Lines).only("after").hint("One on each line.").required(),
    field("when", "triggers", "Several triggers are edited in the YAML view.", Kept).only("triggers"),
    field("when", "zone", "Time zone", Text).like("UTC"),
    field("when", "calendars", "Calendars", Words).only(TRIGGERED).hint("Their days are left out."),
    field("bounds", "start_at", "Start", Text).only(TRIGGERED).like("2027-03-01 09:00"),
    field("bounds", "end_at", "End", Text).only(TRIGGERED).like("2027-12-31 18:00"),
    field("bounds", "count", "Fires in all", Number).only(TRIGGERED),
    field("bounds", "jitter", "Jitter", Text).only(TRIGGERED).like("5m"),
    field("bounds", "misfire", "After an outage", Choice(MISFIRES)).only(TRIGGERED),
    field("bounds", "misfire_after", "Late after", Text).only(TRIGGERED).like("60s"),
    field("what", "http.url", "URL", Text).only("http").like("https://billing.internal/report"),
    field("what", "http.method", "Method", Text).only("http").like("POST"),
    field("what", "http.headers", "Headers", Pairs(':')).only("http").like("authorization: Bearer ${secret.BILLING}"),
    field("what", "http.body", "Body", Body).only("http").like(r#"{"day": "${scheduled_date}"}"#),
    field("what", "grpc.address", "Address", Text).only("grpc").like("billing.internal:9090"),
    field("what", "grpc.method", "Method", Text).only("grpc").like("pkg.Service/Method"),
    field("what", "grpc.metadata", "Metadata", Pairs(':')).only("grpc"),
    field("what", "grpc.body", "Body", Body).only("grpc").like("{}"),
    field("what", "dubbo.address", "Address", Text).only("dubbo").like("dubbo://billing.internal:20880"),
    field("what", "dubbo.registry", "Or registry", Text).only("dubbo").like("zookeeper://zk.internal:2181"),
    field("what", "dubbo.interface", "Interface", Text).only("dubbo").like("com.example.Billing"),
    field("what", "dubbo.method", "Method", Text).only("dubbo"),
    field("what", "dubbo.types", "Argument types", Lines).only("dubbo").like("java.lang.String"),
    field("what", "dubbo.args", "Arguments", Body).only("dubbo").like("[]"),
    field("what", "handler", "Handler", Text)
        .only("handler")
        .hint("A function that a worker has registered.")
        .required(),
    field("what", "command", "Command", Code).only("command").like("./backup.sh --full").required(),
    field("what", "env", "Environment", Pairs('=')).only("command").like("DAY=${scheduled_date}"),
    field("what", "stdin", "Standard input", Code).only("command"),
    field("what", "dir", "Folder", Text).only("command"),
    field("what", "user", "User", Text).only("command"),
    field("what", "shell", "Shell", Text).only("command").like("/bin/sh"),
    field("how", "timeout", "Timeout", Text).like("5m"),
    field("how", "overlap", "If the last run has not ended", Choice(&["allow", "skip", "queue", "replace"])),
    field("how", "retry.attempts", "Attempts in all", Number).like("1"),
    field("how", "retry.backoff", "Wait before a retry", Text).like("10s"),
    field("how", "delivery", "Delivery", Choice(&["at_least_once", "at_most_once"])),
    field("how", "pool", "Pool", Text),
    field("how", "alert", "Alerts", Words),
    field("how", "expect_success_every", "Expect a success every", Text).like("25h"),
    field("how", "labels", "Labels", Pairs('=')).like("team=billing"),
    field("how", "params", "Parameters", Pairs('=')).like("region=east"),
];

pub const CALENDAR_FIELDS: &[Field] = &[
    field("calendar", "name", "Name", Text).like("holidays").required(),
    field("calendar", "namespace", "Namespace", Text).like("default"),
    field("calendar", "description", "Description", Text),
    field("calendar", "valid_until", "Valid until", Text).like("2027-12-31"),
    field("calendar", "weekdays", "Excluded weekdays", Weekdays),
    field("calendar", "dates", "Excluded dates", Lines).like("2027-02-05..2027-02-12").hint("One on each line."),
    field("calendar", "except", "Dates that count after all", Lines).like("2027-02-14").hint("One on each line."),
    field("calendar", "yearly", "Every year", Words).like("01-01, 12-25"),
    field("calendar", "monthdays", "Every month", Numbers).like("1, -1"),
    field("calendar", "times", "Every day", Words).like("22:00-06:00"),
    field("calendar", "zone", "Time zone", Text).hint("Left empty, each job's own."),
];
