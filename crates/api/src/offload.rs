//! Keeps bulk work off the threads that fire jobs.

use std::sync::LazyLock;

use tokio::sync::Semaphore;

use crate::{Refusal, Result};

/// Handing work to another thread costs more than reading this much.
const INLINE_BYTES_MAX: usize = 16 << 10;
const INLINE_ENTRIES_MAX: usize = 16;

/// Leaves a core for firing.
static CORES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, |cores| cores.get().max(2) - 1)));

pub(crate) enum Size {
    Bytes(usize),
    Entries(usize),
    Large,
}

pub(crate) async fn compute<T: Send + 'static>(size: Size, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    if matches!(size, Size::Bytes(..=INLINE_BYTES_MAX) | Size::Entries(..=INLINE_ENTRIES_MAX)) {
        return Ok(work());
    }
    let core = CORES.acquire().await;
    let done = tokio::task::spawn_blocking(move || {
        let _core = core;
        work()
    });
    done.await.map_err(|error| Refusal::Internal.because(error))
}
