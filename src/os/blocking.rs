//! Slow or blocking work, on tokio's blocking threads and away from the one that all sessions share.

use std::any::Any;
use std::io;
use std::sync::LazyLock;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};
use tokio::time::timeout;

use crate::protocol::{ApiError, ErrorCode, internal_error};

/// How long a request waits for files to be read.
const FILES_WITHIN: Duration = Duration::from_secs(10);
/// After this long a start is past its fork, and waits only for the keeper, `chdir` or `exec`.
const FORK_WITHIN: Duration = Duration::from_millis(250);

// Each disk that may hang has a limit of its own, so that it cannot use up the threads of the rest.

/// The config, the ssh config and the tokens.
pub static CONFIG_FILES: Pool = Pool::new(64);
/// A shell's directory, terminfo and sockets.
pub static DIRECTORIES: Pool = Pool::new(64);
/// Recordings, and the page's assets.
pub static DOWNLOADS: Pool = Pool::new(16);
/// What shells are running, which a process that is stuck in the kernel can hold up.
pub static PROCESSES: Pool = Pool::new(16);
/// Replays, searches and other computation. The other cores are left for keys and output.
pub static CPU: LazyLock<Pool> = LazyLock::new(|| {
    Pool::new(std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2)))
});
static FORKS: Pool = Pool::new(64);
static FORK_LOCK: Semaphore = Semaphore::const_new(1);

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

/// Work whose result may be of any type.
type BoxedWork = Box<dyn FnOnce() -> Box<dyn Any + Send> + Send>;

/// A limit on how many threads one kind of work may have at once.
pub struct Pool(Semaphore);

impl Pool {
    const fn new(threads: usize) -> Self {
        Self(Semaphore::const_new(threads))
    }

    /// If the future is dropped, work that has begun goes on, and its result is dropped.
    pub async fn run<T: Send + 'static>(
        &'static self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, WorkError> {
        let result = self.run_boxed(Box::new(|| Box::new(work()))).await?;
        Ok(*result.downcast().expect("it is what the work returned"))
    }

    /// Not generic, since tokio compiles its task machinery anew for each type of work.
    async fn run_boxed(&'static self, work: BoxedWork) -> Result<Box<dyn Any + Send>, WorkError> {
        let (permit, span) = (self.0.acquire().await, tracing::Span::current());
        let work = tokio::task::spawn_blocking(move || {
            let _until_done = permit;
            span.in_scope(work)
        });
        work.await.map_err(|_| WorkError::Panicked)
    }

    /// For work on a disk that the caller can do without.
    pub async fn run_within<T: Send + 'static>(
        &'static self,
        limit: Duration,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        timeout(limit, self.run(work)).await?.map_err(io::Error::other)?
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

/// Runs `work`, which opens a PTY or forks, while no other such work does. portable-pty sets
/// close-on-exec late, so a fork at that moment would leak the PTY.
pub async fn forking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, WorkError> {
    let (lock, (running, finished)) = (lock_forks().await, oneshot::channel::<()>());
    // In a task, since the caller may go before the work is done.
    super::spawn(timeout(FORK_WITHIN, finished).map(|_| drop(lock)));
    FORKS.run(move || (work(), running).0).await
}

/// No such work begins for as long as this is held.
pub async fn lock_forks() -> SemaphorePermit<'static> {
    FORK_LOCK.acquire().await.expect("it is never closed")
}
