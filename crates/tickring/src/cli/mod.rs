//! The commands. Each has its arguments and its `run` in one file.

mod access;
mod apply;
mod backfill;
mod check;
mod cluster;
mod data;
mod export;
mod files;
mod import;
mod jobs;
mod logs;
mod manual;
mod next;
pub mod output;
mod pause;
mod resources;
mod runs;
mod serve;
mod session;
mod signals;
mod worker;

use anyhow::Result;
use clap::{Parser, Subcommand};

use session::Options;

/// A distributed job scheduler.
#[derive(Parser)]
#[command(name = "tickring", version, max_term_width = 110, after_help = session::TOKEN_HELP)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    /// Run a node: alone on SQLite, or as a member of a cluster
    Serve(Box<serve::Serve>),
    /// Run `command` jobs on this host
    Worker(worker::Work),
    /// Explain a cron expression and list its coming times, offline
    Next(next::Next),
    /// Check job files and list each job's coming times, offline
    Check(check::Check),
    /// Create or replace what job files define; with any error, nothing changes
    Apply(apply::Apply),
    /// Print the definitions as a job file
    Export(export::Export),
    /// Print a crontab or Quartz's jobs as a job file, and report what differs
    Import(import::Import),
    /// List jobs
    Jobs(jobs::List),
    /// Show a job, its coming times and its recent runs
    Show(jobs::Show),
    /// Stop jobs, or one of their triggers, from firing
    Pause(pause::Pause),
    /// Let paused jobs fire again
    Resume(pause::Resume),
    /// Delete jobs, and cancel their waiting runs
    Delete(pause::Chosen),
    /// Say what became of a job at some time
    Why(runs::Why),
    /// Run a job now
    Run(runs::RunNow),
    /// Run again for the same scheduled instant; dependents follow
    Rerun(runs::Rerun),
    /// Run a job for each of its instants in a past range, oldest first
    Backfill(backfill::Start),
    /// List a job's backfills, or cancel one
    Backfills(backfill::List),
    /// List runs, newest first
    Runs(runs::List),
    /// Show a run's attempts and their replies
    Attempts(runs::OneRun),
    /// Print what a run's command or handler has printed
    Logs(logs::Logs),
    /// Ask a run to stop
    Cancel(runs::OneRun),
    /// List or delete calendars
    #[command(subcommand, alias = "calendars")]
    Calendar(resources::Action),
    /// List or delete pools
    #[command(subcommand, alias = "pools")]
    Pool(resources::Action),
    /// List or delete alerts
    #[command(subcommand, alias = "alerts")]
    Alert(resources::Action),
    /// List the nodes
    Nodes,
    /// List the workers that are connected
    Workers,
    /// List changes in the nodes' health, newest first
    Health(cluster::Health),
    /// Move a node's jobs to its peers
    Drain(cluster::OneNode),
    /// Let a drained node take its share again
    Undrain(cluster::OneNode),
    /// List datacenters, or switch one on or off
    #[command(subcommand)]
    Dc(cluster::Datacenters),
    /// Create, list or revoke tokens
    #[command(subcommand, alias = "tokens")]
    Token(access::Tokens),
    /// Set, list or delete secrets
    #[command(subcommand, alias = "secrets")]
    Secret(access::Secrets),
    /// List namespaces, or limit the hosts that one may call
    #[command(subcommand, alias = "namespaces")]
    Namespace(access::Namespaces),
    /// List who changed what, newest first
    Audit(access::Audit),
    /// Save a lone node's database, while it runs or not
    Backup(data::Backup),
    /// Copy a stopped lone node's database to PostgreSQL or MySQL, for a cluster
    Copy(data::Copy),
    /// Print the JSON Schema of job files, for editors
    Schema,
    /// Print a shell's completion script
    Completions(manual::Completions),
    /// Print the man page
    Man(manual::Man),
}

impl Cli {
    pub fn run(self) -> Result<()> {
        let options = self.options;
        match self.command {
            Command::Serve(serve) => serve.run(&options),
            Command::Worker(work) => work.run(&options),
            Command::Next(next) => next.run(&options),
            Command::Check(check) => check.run(&options),
            Command::Apply(apply) => options.connected(apply, apply::Apply::run),
            Command::Export(export) => options.connected(export, export::Export::run),
            Command::Import(import) => import.run(&options),
            Command::Jobs(list) => options.connected(list, jobs::List::run),
            Command::Show(show) => options.connected(show, jobs::Show::run),
            Command::Pause(pause) => options.connected(pause, pause::Pause::run),
            Command::Resume(resume) => options.connected(resume, pause::Resume::run),
            Command::Delete(chosen) => options.connected(chosen, pause::Chosen::delete),
            Command::Why(why) => options.connected(why, runs::Why::run),
            Command::Run(run) => options.connected(run, runs::RunNow::run),
            Command::Rerun(rerun) => options.connected(rerun, runs::Rerun::run),
            Command::Backfill(start) => options.connected(start, backfill::Start::run),
            Command::Backfills(list) => options.connected(list, backfill::List::run),
            Command::Runs(list) => options.connected(list, runs::List::run),
            Command::Attempts(run) => options.connected(run, runs::OneRun::attempts),
            Command::Logs(logs) => options.connected(logs, logs::Logs::run),
            Command::Cancel(run) => options.connected(run, runs::OneRun::cancel),
            Command::Calendar(action) => options.connected((resources::Kind::Calendar, action), resources::run),
            Command::Pool(action) => options.connected((resources::Kind::Pool, action), resources::run),
            Command::Alert(action) => options.connected((resources::Kind::Alert, action), resources::run),
            Command::Nodes => options.connected((), cluster::nodes),
            Command::Workers => options.connected((), worker::list),
            Command::Health(health) => options.connected(health, cluster::Health::run),
            Command::Drain(node) => options.connected(node, cluster::OneNode::drain),
            Command::Undrain(node) => options.connected(node, cluster::OneNode::undrain),
            Command::Dc(action) => options.connected(action, cluster::Datacenters::run),
            Command::Token(action) => options.connected(action, access::Tokens::run),
            Command::Secret(action) => options.connected(action, access::Secrets::run),
            Command::Namespace(action) => options.connected(action, access::Namespaces::run),
            Command::Audit(audit) => options.connected(audit, access::Audit::run),
            Command::Backup(backup) => backup.run(&options),
            Command::Copy(copy) => copy.run(&options),
            Command::Schema => output::json(&tickring_model::file::json_schema()),
            Command::Completions(completions) => completions.run(),
            Command::Man(man) => man.run(),
        }
    }
}

#[test]
fn the_arguments_are_consistent() {
    <Cli as clap::CommandFactory>::command().debug_assert();
}
