//! `tickring backup` and `tickring copy`, which work on a lone node's data directory.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;
use tickring::Config;
use tickring_store::Store;

use super::output;
use super::session::Options;

#[derive(Args)]
struct Source {
    /// The node's [default: ~/.local/share/tickring]
    #[arg(long, env = "TICKRING_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

impl Source {
    fn database(self) -> Result<PathBuf> {
        let file = Config { data_dir: self.data_dir, ..Config::default() }.sqlite_file();
        ensure!(file.exists(), "there is no database at {}: give the node's --data-dir", file.display());
        Ok(file)
    }
}

#[derive(Args)]
pub struct Backup {
    /// It must not exist yet
    file: PathBuf,
    #[command(flatten)]
    source: Source,
}

impl Backup {
    #[tokio::main(flavor = "current_thread")]
    pub async fn run(self, options: &Options) -> Result<()> {
        tickring_store::backup_sqlite(&self.source.database()?, &self.file).await?;
        let words = format!("saved {}; secrets also need the data directory's secret-key", self.file.display());
        if options.json { output::json(&json!({"file": self.file})) } else { output::line(&words) }
    }
}

#[derive(Args)]
pub struct Copy {
    /// A postgres:// or mysql:// database that no node has used
    #[arg(long, env = "TICKRING_DATABASE", hide_env_values = true, value_name = "URL")]
    to: String,
    #[command(flatten)]
    source: Source,
}

impl Copy {
    #[tokio::main(flavor = "current_thread")]
    pub async fn run(self, options: &Options) -> Result<()> {
        let (source, target) = (Store::open_sqlite(self.source.database()?).await?, Store::open(&self.to).await?);
        let jobs = source.copy_to(&target).await?;
        tokio::join!(source.close(), target.close());
        let words = format!("copied {} to {}", output::counted(jobs, "job"), target.describe());
        if options.json { output::json(&json!({"jobs": jobs})) } else { output::line(&words) }
    }
}
