//! The options that every command takes, and the connection that they lead to.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, anyhow};
use clap::Args;
use tickring::default_data_dir;
use tickring_client::{Client, Settings};
use tickring_proto::Done;

use super::output;

/// In the data directory. `serve` saves the first admin token there, unless it was given one.
pub const ADMIN_TOKEN_FILE: &str = "admin-token";
pub const TOKEN_HELP: &str = "The token comes from TICKRING_TOKEN, or else from the file that `tickring serve` saves \
                              in its data directory (TICKRING_DATA_DIR, by default ~/.local/share/tickring).";

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Options {
    /// Any node
    #[arg(long, global = true, env = "TICKRING_URL", default_value = "http://127.0.0.1:7420", hide_env_values = true)]
    pub url: String,
    /// A PEM file of the authority to trust for an https:// URL, in place of the system's
    #[arg(long, global = true, env = "TICKRING_CA", value_name = "FILE")]
    pub ca: Option<PathBuf>,
    /// Without it, a name is in "default", and a list covers every namespace
    #[arg(long = "namespace", short, global = true, value_name = "NAME")]
    pub namespaces: Vec<String>,
    /// Print JSON, for programs
    #[arg(long, global = true)]
    pub json: bool,
}

pub struct Session {
    pub client: Client,
    pub options: Options,
}

pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn token() -> Result<String> {
    if let Some(token) = variable("TICKRING_TOKEN") {
        return Ok(token);
    }
    let file = variable("TICKRING_DATA_DIR").map_or_else(default_data_dir, PathBuf::from).join(ADMIN_TOKEN_FILE);
    fs::read_to_string(&file).map_err(|error| {
        anyhow!("no token: set TICKRING_TOKEN, or TICKRING_DATA_DIR to the server's ({}: {error})", file.display())
    })
}

impl Options {
    /// Empty if none was given.
    pub fn namespace(&self) -> String {
        self.namespaces.last().cloned().unwrap_or_default()
    }

    pub fn settings(&self) -> Result<Settings> {
        let read = |file: &PathBuf| fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()));
        let token = token().with_context(|| format!("cannot call {}", self.url))?;
        Ok(Settings { url: self.url.clone(), token, ca: self.ca.as_ref().map(read).transpose()? })
    }

    /// Connects, and runs a command to its end.
    pub fn connected<A>(self, arguments: A, command: impl AsyncFnOnce(A, &Session) -> Result<()>) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let result = runtime.block_on(async {
            let client = Client::connect(&self.settings()?).await?;
            command(arguments, &Session { client, options: self }).await
        });
        // A thread may still be waiting on standard input.
        runtime.shutdown_background();
        result
    }
}

impl Session {
    pub fn namespace(&self) -> String {
        self.options.namespace()
    }

    /// Prints `value` as JSON if that was asked for, and otherwise lets `for_people` print.
    pub fn print(&self, value: &impl serde::Serialize, for_people: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.options.json { output::json(value) } else { for_people() }
    }

    pub fn done(&self, done: Done, what: &str) -> Result<()> {
        output::warn(&done.warnings);
        self.print(&done, || output::line(what))
    }
}
