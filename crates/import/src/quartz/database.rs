//! Reads the `QRTZ_` tables in one read-only snapshot.

use std::collections::BTreeSet;
use std::time::Duration;

use super::connection::{Cells, Connection, JOBS_TABLE};
use super::source::{DEFAULT_PRIORITY, Data, Job, Key, Place, Source, State, Time, Timing, Trigger};
use crate::java::Stream;
use crate::report::Notes;
use crate::{Error, NoteKind};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Where Quartz's tables are.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tables<'a> {
    /// `postgres://…` or `mysql://…`, with or without `jdbc:` in front.
    pub url: &'a str,
    /// Quartz's `tablePrefix`, perhaps with a schema. It is needed only if the database has several.
    pub prefix: Option<&'a str>,
    /// Reads only the rows of this `instanceName`.
    pub scheduler: Option<&'a str>,
}

impl Source {
    pub async fn from_database(tables: Tables<'_>) -> Result<Self, Error> {
        let mut connection = tokio::time::timeout(CONNECT_TIMEOUT, Connection::open(tables.url))
            .await
            .map_err(|_| Error("the database did not answer within 15 s".to_owned()))??;
        let table = connection.find_tables(tables.prefix).await?;
        let mut source = Self::default();
        let mut schedulers = BTreeSet::new();
        let mut wanted = |row: &dyn Cells| {
            let scheduler = row.text(0);
            let wanted = tables.scheduler.is_none_or(|wanted| wanted == scheduler);
            schedulers.insert(scheduler);
            wanted
        };
        let jobs = format!(
            "SELECT sched_name, job_group, job_name, description, job_class_name, is_nonconcurrent, is_update_data, \
             job_data FROM {}",
            table(JOBS_TABLE)
        );
        connection.each(jobs, |row| source.jobs.extend(wanted(row).then(|| (row.key(1), read_job(row))))).await?;
        let calendars = format!("SELECT sched_name, calendar_name, calendar FROM {}", table("calendars"));
        let calendar = |row: &dyn Cells| ((row.text(0), row.text(1)), row.bytes(2));
        connection.each(calendars, |row| source.calendars.extend(wanted(row).then(|| calendar(row)))).await?;
        let add_trigger = |row: &dyn Cells| {
            if wanted(row) {
                source.add_trigger(row.key(1), read_trigger(row));
            }
        };
        connection.each(triggers_query(&table), add_trigger).await?;
        match tables.scheduler {
            Some(name) if !schedulers.contains(name) => {
                Err(Error(format!("there is no scheduler {name:?}; the tables have {schedulers:?}")))
            }
            _ => Ok(source),
        }
    }

    pub(super) fn add_trigger(&mut self, key: Key, trigger: Result<Trigger, String>) {
        match trigger {
            Ok(trigger) => drop(self.triggers.insert(key, trigger)),
            Err(problem) => {
                Notes { list: &mut self.notes, place: &Place("trigger", &key) }.add(NoteKind::Unreadable, problem);
            }
        }
    }
}

/// The job's key comes from its own row, since MySQL lets a trigger spell it in another letter case.
fn triggers_query(table: &impl Fn(&str) -> String) -> String {
    let details = [("s", "simple"), ("c", "cron"), ("p", "simprop"), ("b", "blob")].map(|(alias, kind)| {
        let same = ["sched_name", "trigger_name", "trigger_group"].map(|key| format!("{alias}.{key} = t.{key}"));
        format!("LEFT JOIN {} {alias} ON {}", table(&format!("{kind}_triggers")), same.join(" AND "))
    });
    format!(
        "SELECT t.sched_name, t.trigger_group, t.trigger_name, COALESCE(j.job_group, t.job_group), \
         COALESCE(j.job_name, t.job_name), {} FROM {} t LEFT JOIN {} j \
         ON j.sched_name = t.sched_name AND j.job_name = t.job_name AND j.job_group = t.job_group {}",
        TRIGGER_COLUMNS.join(", "),
        table("triggers"),
        table(JOBS_TABLE),
        details.join(" ")
    )
}

/// They follow the five columns of the trigger's and the job's keys.
const TRIGGER_COLUMNS: [&str; 22] = [
    "t.description",
    "t.next_fire_time",
    "t.priority",
    "t.trigger_state",
    "t.trigger_type",
    "t.start_time",
    "t.end_time",
    "t.calendar_name",
    "t.misfire_instr",
    "t.job_data",
    "s.repeat_count",
    "s.repeat_interval",
    "s.times_triggered",
    "c.cron_expression",
    "c.time_zone_id",
    "p.str_prop_1",
    "p.str_prop_2",
    "p.str_prop_3",
    "p.int_prop_1",
    "p.int_prop_2",
    "p.long_prop_1",
    "b.blob_data",
];

fn read_job(row: &dyn Cells) -> Job {
    // PostgreSQL has booleans; MySQL has text, or a bit.
    let flag = |column| matches!(row.text(column).as_bytes(), [b't' | b'T' | b'1' | b'Y' | 1, ..]);
    let data = Data::decode(&row.bytes(7));
    Job { description: row.text(3), class: row.text(4), non_concurrent: flag(5), updates_data: flag(6), data }
}

fn read_trigger(row: &dyn Cells) -> Result<Trigger, String> {
    let column = |name: &str| 5 + TRIGGER_COLUMNS.iter().take_while(|known| **known != name).count();
    let text = |name| row.text(column(name));
    let given = |name| Some(text(name)).filter(|text| !text.trim().is_empty());
    let number = |name| text(name).parse::<i64>().ok();
    let missing = |name: &str| format!("its {} is missing", name[2..].to_uppercase());
    let needed = |name| number(name).ok_or_else(|| missing(name));
    let timing = match text("t.trigger_type").as_str() {
        "CRON" => Timing::Cron {
            expression: given("c.cron_expression").ok_or_else(|| missing("c.cron_expression"))?,
            zone: given("c.time_zone_id"),
        },
        "SIMPLE" => Timing::Simple { interval: needed("s.repeat_interval")?, repeats: needed("s.repeat_count")? },
        "CAL_INT" => {
            let (count, unit) = (needed("p.int_prop_1")?, text("p.str_prop_1"));
            Timing::CalendarInterval { count, unit, zone: given("p.str_prop_2") }
        }
        "DAILY_I" => Timing::Daily {
            count: needed("p.int_prop_1")?,
            unit: text("p.str_prop_1"),
            days: text("p.str_prop_2"),
            times: text("p.str_prop_3"),
            repeats: needed("p.long_prop_1")?,
        },
        "BLOB" => {
            let stream = Stream::read(&row.bytes(column("b.blob_data")))?;
            return Err(format!("it is a {}, whose times only its own code knows", stream.root().class()));
        }
        other => return Err(format!("its type is {other:?}, not CRON, SIMPLE, CAL_INT or DAILY_I")),
    };
    // Quartz writes 0 or -1 for no time.
    let instant = |name| number(name).filter(|instant| *instant > 0);
    let next_fire = instant("t.next_fire_time");
    let state = match text("t.trigger_state").as_str() {
        _ if next_fire.is_none() => State::Complete,
        "WAITING" | "ACQUIRED" | "EXECUTING" | "BLOCKED" | "MISFIRED" => State::Active,
        "PAUSED" | "PAUSED_BLOCKED" => State::Paused,
        "COMPLETE" | "DELETED" => State::Complete,
        _ => State::Error,
    };
    Ok(Trigger {
        job: row.key(3),
        description: text("t.description"),
        priority: number("t.priority").unwrap_or(DEFAULT_PRIORITY),
        state,
        start: Some(Time::Instant(needed("t.start_time")?)),
        end: instant("t.end_time").map(Time::Instant),
        next_fire,
        times_fired: number("s.times_triggered").or(number("p.int_prop_2")).unwrap_or(0),
        calendar: given("t.calendar_name"),
        misfire: number("t.misfire_instr").unwrap_or(0),
        data: Data::decode(&row.bytes(column("t.job_data"))),
        timing,
    })
}
