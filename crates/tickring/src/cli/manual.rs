//! `tickring completions` and `tickring man`.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::Cli;

#[derive(Args)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        // The generator panics if it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "tickring", &mut script);
        Ok(io::stdout().write_all(&script)?)
    }
}

#[derive(Args)]
pub struct Man {
    /// Write a page for each command into this directory
    #[arg(long)]
    dir: Option<PathBuf>,
}

impl Man {
    pub fn run(self) -> Result<()> {
        let Some(dir) = self.dir else { return Ok(clap_mangen::Man::new(Cli::command()).render(&mut io::stdout())?) };
        let written = fs::create_dir_all(&dir).and_then(|()| clap_mangen::generate_to(Cli::command(), &dir));
        written.with_context(|| format!("cannot write to {}", dir.display()))
    }
}
