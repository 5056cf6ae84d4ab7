//! Opens the job files that a command names.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use tickring_model::file::{Found, Reader, Resources};

const BUFFER_BYTES: usize = 256 << 10;
const ICS_BYTES_MAX: u64 = 64 << 20;

/// Where a job is defined.
#[derive(Clone, Copy)]
pub struct Place {
    /// Its index among the paths.
    file: u32,
    line: u32,
}

impl Place {
    /// `FILE:LINE`.
    pub fn show(self, paths: &[PathBuf]) -> String {
        format!("{}:{}", paths[self.file as usize].display(), self.line)
    }
}

pub fn total_bytes(paths: &[PathBuf]) -> u64 {
    paths.iter().filter_map(|path| fs::metadata(path).ok()).map(|metadata| metadata.len()).sum()
}

/// `-` is standard input. Jobs are handed out as they are read, so they count only if this succeeds.
pub fn read(
    paths: &[PathBuf],
    namespace: &str,
    progress: &ProgressBar,
    mut found: impl FnMut(Found, Place),
) -> Result<Resources> {
    let mut reader = Reader::new(namespace);
    for (path, file) in paths.iter().zip(0..) {
        let input = BufReader::with_capacity(BUFFER_BYTES, progress.wrap_read(open(path)?));
        let load_ics = |name: &str| read_ics(&path.parent().unwrap_or(path).join(name));
        reader.read(&path.to_string_lossy(), input, &load_ics, &mut |job| {
            let place = Place { file, line: job.line };
            found(job, place);
        });
    }
    Ok(reader.finish()?)
}

/// `-` is standard input.
pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?))
}

fn read_ics(path: &Path) -> io::Result<String> {
    let text = io::read_to_string(File::open(path)?.take(ICS_BYTES_MAX + 1))?;
    if text.len() as u64 > ICS_BYTES_MAX { Err(io::Error::other("it is over the limit of 64 MiB")) } else { Ok(text) }
}
