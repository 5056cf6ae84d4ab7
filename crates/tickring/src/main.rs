//! The `tickring` command.

mod cli;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // rustls prefers aws-lc, which needs more than a C compiler to build.
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    provider.install_default().expect("nothing has chosen a provider yet");
    match cli::Cli::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has seen enough, as in `tickring jobs | head`.
        Err(error) if error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            format!("{error:#}").lines().for_each(|line| cli::output::note(&format!("error: {line}")));
            ExitCode::FAILURE
        }
    }
}
