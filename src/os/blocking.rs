//! Threads for work that is slow or may block, away from the one that all sessions share.
//!
//! Each kind of work has a lane of its own, so that a hung disk cannot use up the threads that
//! replays need.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit, oneshot};
use tokio::time::timeout;

use crate::protocol::{ApiError, ErrorCode, internal_error};

/// Threads of one lane, counting those that are stuck. They exit when idle.
const THREADS_PER_LANE: usize = 64;
pub const MAX_THREADS: usize = 8 * THREADS_PER_LANE;
/// Work that takes longer than this goes on, but the next in its lane no longer waits for it.
const TURN: Duration = Duration::from_millis(250);
/// How long a request waits for files to be read.
const FILES_WITHIN: Duration = Duration::from_secs(10);

/// The config and the ssh config.
pub static FILES: Lane = Lane::new(8);
/// The page's assets, which anyone may ask for.
pub static ASSET_FILES: Lane = Lane::new(2);
/// Reading recordings.
pub static RECORDINGS: Lane = Lane::new(2);
/// A new shell's directory and terminfo, which are often on another disk than the config.
pub static DIRECTORIES: Lane = Lane::new(8);
/// Looks at what shells are running, which a process that is stuck in the kernel can hold up.
pub static PROCESSES: Lane = Lane::new(2);
/// One at a time: portable-pty sets close-on-exec late, so nothing may fork while a pair is being
/// opened. One that outstays its turn is past that, and waits for the keeper, `chdir` or `exec`.
pub static FORKS: Lane = Lane::new(1);
/// The first slice of a session's job, so that a quick one never queues behind long ones.
pub static NEW_JOBS: LazyLock<Lane> = LazyLock::new(Lane::for_half_the_cores);
pub static LONG_JOBS: LazyLock<Lane> = LazyLock::new(Lane::for_half_the_cores);

/// Why blocking work gave no result.
#[derive(Debug, thiserror::Error)]
pub enum WorkError {
    #[error("the server failed; see its log")]
    Panicked,
    #[error("{0} could not be read in {secs} s", secs = FILES_WITHIN.as_secs())]
    TimedOut(&'static str),
}

impl From<WorkError> for ApiError {
    fn from(error: WorkError) -> Self {
        match error {
            WorkError::Panicked => internal_error(),
            WorkError::TimedOut(_) => ErrorCode::OutOfResources
                .because(error.to_string())
                .hint("check the disk that it is on"),
        }
    }
}

/// A limit on how much of one kind of work runs at once, on tokio's blocking threads.
pub struct Lane {
    turns: Semaphore,
    threads: Semaphore,
}

impl Lane {
    const fn new(at_once: usize) -> Self {
        Self {
            turns: Semaphore::const_new(at_once),
            threads: Semaphore::const_new(THREADS_PER_LANE),
        }
    }

    fn for_half_the_cores() -> Self {
        Self::new(std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2)))
    }

    pub async fn turn(&'static self) -> SemaphorePermit<'static> {
        self.turns.acquire().await.expect("a lane is never closed")
    }

    /// If the future is dropped, work that has begun goes on, and its result is dropped.
    pub async fn run<T: Send + 'static>(
        &'static self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, WorkError> {
        let (thread, turn) = (self.threads.acquire().await, self.turn().await);
        let (running, finished) = oneshot::channel::<()>();
        tokio::spawn(async move {
            let _ = timeout(TURN, finished).await;
            drop(turn);
        });
        let span = tracing::Span::current();
        let work = tokio::task::spawn_blocking(move || {
            let _until_done = (thread, running);
            span.in_scope(work)
        });
        work.await.map_err(|_| WorkError::Panicked)
    }

    /// Like [`Self::run`], for work that waits for a disk. `what` is what it reads.
    pub async fn read<T: Send + 'static>(
        &'static self,
        what: &'static str,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, WorkError> {
        timeout(FILES_WITHIN, self.run(work)).await.unwrap_or(Err(WorkError::TimedOut(what)))
    }
}
