//! Each Python thread keeps the threads of its last call, since starting them can outlast a short one.

use std::cell::Cell;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

struct Kept {
    process: u32,
    threads: usize,
    pool: Option<ThreadPool>,
}

impl Drop for Kept {
    /// A forked process inherits the pool but not its threads, whose locks may be held for ever.
    fn drop(&mut self) {
        if self.process != std::process::id() {
            std::mem::forget(self.pool.take());
        }
    }
}

thread_local! {
    static KEPT: Cell<Option<Kept>> = const { Cell::new(None) };
}

/// Runs `work` without the GIL, on so many threads, or on every core for 0.
pub fn in_parallel<R: Send>(py: Python, threads: usize, work: impl FnOnce() -> R + Send) -> PyResult<R> {
    let process = std::process::id();
    let suitable = KEPT.take().filter(|kept| (kept.process, kept.threads) == (process, threads));
    let pool = match suitable.and_then(|mut kept| kept.pool.take()) {
        Some(pool) => pool,
        None => ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .map_err(|error| PyOSError::new_err(error.to_string()))?,
    };
    let result = py.detach(|| pool.install(work));
    KEPT.set(Some(Kept { process, threads, pool: Some(pool) }));
    Ok(result)
}
