//! Times the store with a million jobs and ten million runs.
//!
//! `cargo bench -p tickring-store -- [sqlite] [postgres] [mariadb] [mysql] [small]`. The default is the first
//! two. `small` has 200,000 jobs and four million runs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use serde_json::json;
use tickring_model::*;
use tickring_store::*;
use tickring_testkit::{Database, Flavor};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const START: Ms = 1_798_761_600_000;
/// The first lot fires each second, and the others daily.
const LOT: usize = 100_000;
const ME: Incarnation = Incarnation(1);

struct Bench {
    store: Store,
    database: Option<Database>,
    folder: tempfile::TempDir,
    author: Author,
    lots: usize,
    /// For each rate of batches.
    seconds: Ms,
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut engines: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let small = engines.extract_if(.., |argument| argument == "small").count() > 0;
    let (lots, seconds) = if small { (2, 20) } else { (10, 50) };
    if engines.is_empty() {
        engines = vec!["sqlite".into(), "postgres".into()];
    }
    for engine in engines {
        let database = match engine.as_str() {
            "sqlite" => None,
            "postgres" => Some(Database::postgres()),
            "mariadb" => Some(Database::start(Flavor::MariaDb)),
            "mysql" => Some(Database::start(Flavor::MySql)),
            _ => panic!("{engine} is not one of sqlite, postgres, mariadb, mysql"),
        };
        let folder = tempfile::tempdir().expect("a temporary folder");
        let url = database.as_ref().map_or(format!("sqlite://{}/db", folder.path().display()), Database::url);
        let author = Author { name: "bench".into(), clock: Arc::new(|| START) };
        println!("{engine:<52}{:>10}{:>10}", "wall ms", "CPU ms");
        Bench { store: Store::open(&url).await?, database, folder, author, lots, seconds }.run().await?;
    }
    Ok(())
}

impl Bench {
    async fn run(&self) -> Result<()> {
        let store = &self.store;
        store.register(ME, "node", "").await?;
        self.time("take 1,024 new groups", store.take(ME, &takes(Group::COUNT, 0, &[]))).await?;
        let first = jobs(0..LOT, true);
        let first = self.time("apply 100,000 new jobs", store.apply(first, &self.author)).await?;
        let frequent: Vec<_> = first.jobs.into_iter().map(|change| change.after.id).collect();
        let again = jobs(0..LOT, true);
        self.time("apply them again", store.apply(again, &self.author)).await?;
        for lot in 1..self.lots - 1 {
            store.apply(jobs(lot * LOT..(lot + 1) * LOT, false), &self.author).await?;
        }
        let last = jobs((self.lots - 1) * LOT..self.lots * LOT, false);
        self.time("apply the last 100,000", store.apply(last, &self.author)).await?;
        let all: Vec<_> = Group::all().map(|group| (group, 0)).collect();
        self.time("load every job", store.definitions(&all)).await?;

        for (round, rate) in [(0, 10), (1, 50)] {
            let what = format!("record {} s of runs, in {rate} batches a second", self.seconds);
            self.time(&what, self.fire(&frequent, round * self.seconds, rate)).await?;
        }
        let rows = store.groups().await?;
        self.time("take 340 groups with 200,000 recent runs", store.take(ME, &takes(340, 1, &rows))).await?;
        self.reads(&frequent).await?;
        self.writes().await
    }

    /// Every job fires each second. The cursors lag by two.
    async fn fire(&self, jobs: &[JobId], first_second: Ms, batches_per_second: usize) -> Result<()> {
        let (rows, groups): (_, Vec<_>) = (self.store.groups().await?, Group::all().collect());
        let (mut seq, mut folding, mut slowest) = (1000 * first_second as u64, Duration::ZERO, Duration::ZERO);
        for at in (first_second..first_second + self.seconds).map(|second| START + 1000 * second) {
            for jobs in jobs.chunks(jobs.len() / batches_per_second) {
                let mut writes = BTreeMap::new();
                for job in jobs {
                    let write = writes.entry(job.group()).or_insert_with(|| {
                        let cursor =
                            Cursor { at: at - 1000, version: rows[job.group().index()].version, ..Cursor::default() };
                        GroupWrite { cursor: Some(cursor), ..GroupWrite::new(job.group(), 1) }
                    });
                    write.ended.push(run(*job, at));
                }
                seq += 1;
                self.store
                    .commit(&Batch { writer: ME, seq, groups: writes.into_values().collect(), mail: Vec::new() })
                    .await?;
            }
            let started = Instant::now();
            while self.store.maintain(&groups, at).await? {}
            (folding, slowest) = (folding + started.elapsed(), slowest.max(started.elapsed()));
        }
        println!("  {:<50}{:>10}", "folding alone", folding.as_millis());
        println!("  {:<50}{:>10}", "folding, in the worst second", slowest.as_millis());
        Ok(())
    }

    async fn reads(&self, frequent: &[JobId]) -> Result<()> {
        let (store, job) = (&self.store, frequent[0]);
        self.time("poll the groups", store.groups()).await?;
        self.time("get a job", store.job("default", "job-150000")).await?;
        let labels = vec![("team".into(), "7".into())];
        for (what, filter) in [
            ("list", JobFilter::default()),
            ("list by label", JobFilter { labels: labels.clone(), ..JobFilter::default() }),
            ("list by label, not paused", JobFilter { labels, paused: Some(false), ..JobFilter::default() }),
            ("search for a common name", JobFilter { search: "77".into(), ..JobFilter::default() }),
            ("search for an absent name", JobFilter { search: "nothing".into(), ..JobFilter::default() }),
        ] {
            self.time(what, store.list_jobs(&filter, "", 100)).await?;
            self.time("  and count", store.count_jobs(&filter)).await?;
        }
        self.time("a job's runs", store.runs(job, &RunQuery::default())).await?;
        self.time("one run", store.run(RunId { job, at: START, slot: 0 })).await?;
        self.time("the last 10 runs of 50 jobs", store.last_runs(&frequent[..50], 10)).await?;
        self.time("recent runs", store.recent_runs(&RecentRuns { limit: 100, ..RecentRuns::default() })).await?;
        self.time("recent trouble", store.recent_runs(&RecentRuns::trouble(100))).await?;
        self.time("totals", store.minutes(0, Ms::MAX)).await.map(drop)
    }

    async fn writes(&self) -> Result<()> {
        let (store, author) = (&self.store, &self.author);
        let singles: Vec<_> = (self.lots * LOT..).take(10_001).map(|n| jobs(n..n + 1, false)).collect();
        self.time("apply one job", store.apply(singles[0].clone(), author)).await?;
        let singles =
            futures::stream::iter(singles).skip(1).map(|batch| store.apply(batch, author)).buffer_unordered(64);
        self.time("apply 10,000 singly, 64 at a time", futures::TryStreamExt::try_collect::<Vec<_>>(singles)).await?;
        let team = Selection::Matching(JobFilter { labels: vec![("team".into(), "7".into())], ..JobFilter::default() });
        self.time(
            "pause one in 1,000 by label",
            store.edit_jobs(team, JobEdit::Pause { trigger: String::new() }, author),
        )
        .await?;

        for thousand in 0..20 {
            let row = |n| {
                format!("('apply', '{}')", json!({"name": format!("in-{thousand}-{n}"), "every": "1h", "handler": "h"}))
            };
            self.sql(format!(
                "INSERT INTO tickring_inbox (op, body) VALUES {}",
                (0..1000).map(row).collect::<Vec<_>>().join(",")
            ))
            .await;
        }
        let drain = async {
            while store.drain_inbox(author.clock.clone()).await?.more {}
            Ok(())
        };
        self.time("drain 20,000 rows from the inbox", drain).await?;
        self.time("find the inbox empty", store.drain_inbox(author.clock.clone())).await.map(drop)
    }

    async fn sql(&self, sql: String) {
        use sqlx::{ConnectOptions, Executor};
        if let Some(database) = &self.database {
            database.sql(&sql);
        } else {
            let file = sqlx::sqlite::SqliteConnectOptions::new().filename(self.folder.path().join("db"));
            file.connect().await.expect("a connection").execute(sqlx::AssertSqlSafe(sql)).await.expect("an insert");
        }
    }

    async fn time<T>(&self, what: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        let cpu = || cpu_ms(std::process::id()) + self.database.as_ref().map_or(0, |database| cpu_ms(database.pid()));
        let (cpu_before, started) = (cpu(), Instant::now());
        let result = work.await;
        println!("  {what:<50}{:>10.1}{:>10}", started.elapsed().as_secs_f64() * 1e3, cpu().saturating_sub(cpu_before));
        result
    }
}

/// What a process has used and, if it is a server, its children. Linux counts in hundredths of a second.
fn cpu_ms(pid: u32) -> u64 {
    let read = |file: &str| std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let own: u64 = read("stat").split(' ').skip(13).take(4).filter_map(|ticks| ticks.parse::<u64>().ok()).sum();
    let children = if pid == std::process::id() { String::new() } else { read(&format!("task/{pid}/children")) };
    10 * own + children.split(' ').filter_map(|child| child.parse().ok()).map(cpu_ms).sum::<u64>()
}

fn takes(count: usize, epoch: u64, rows: &[GroupRow]) -> Vec<Take> {
    let take = |group: Group| Take { group, epoch, version: rows.get(group.index()).map_or(0, |row| row.version) };
    Group::all().take(count).map(take).collect()
}

/// Each has its own URL and body, and one in ten a label.
fn jobs(numbers: std::ops::Range<usize>, frequent: bool) -> ApplyBatch {
    let mut compiler = Compiler::new();
    let job = |n: usize| {
        let cron =
            if frequent { "* * * * * *".into() } else { format!("{} {} {} * * *", n % 60, n / 60 % 60, n / 3600 % 24) };
        let labels = if n % 10 == 7 { json!({"team": (n % 1000).to_string()}) } else { json!({}) };
        let http = json!({"url": format!("http://billing.internal/customers/{n}"), "body": {"customer": n}});
        let spec = json!({"name": format!("job-{n}"), "cron": cron, "labels": labels, "http": http});
        compiler.validate(&mut serde_json::from_value(spec).expect("a job")).expect("a valid job")
    };
    ApplyBatch { jobs: numbers.map(job).collect(), ..ApplyBatch::default() }
}

fn run(job: JobId, at: Ms) -> Run {
    let noise = rand::random::<u32>();
    let state = if noise.is_multiple_of(1009) { RunState::Failed } else { RunState::Succeeded };
    let started = at + Ms::from(noise % 500);
    let ended = started + Ms::from(noise >> 28);
    let outcome = Outcome { status: Some(200), ..Outcome::new(Verdict::Succeeded, "") };
    let attempts = vec![Attempt { number: 1, by: "node".into(), started, ended, outcome }];
    let parts = vec![Part { phase: Phase::Ended(state), attempts, worker: None }];
    Run { state, ended_at: ended, parts, ..Run::new(RunId { job, at, slot: 0 }, at) }
}
