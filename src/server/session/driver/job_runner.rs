//! Runs a session's job in slices: a little of it in the session's turn, and the rest in the pool.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::fault;
use crate::os::blocking::CPU;
use crate::os::platform;
use crate::server::session::job::{Job, JobResult};
use crate::term::emulator::step;

/// A job that the shell waits for starts on the thread that all sessions share, in slices of this
/// length. If every one went to the pool, plain output would be relayed 22% slower.
const SLICE_IN_TURN: Duration = Duration::from_micros(400);
const SLICES_IN_TURN: u8 = 12;
/// After this long in the pool, a job goes to the back of the queue, or is dropped if abandoned.
const SLICE_IN_POOL: Duration = Duration::from_millis(4);

/// A job under way, which does one short step each time that it is polled.
type Steps = BoxFuture<'static, JobResult>;

/// Dropping it abandons the job.
pub enum JobRunner {
    InTurn { steps: Steps, slices_left: u8 },
    InPool(BoxFuture<'static, Option<JobResult>>),
}

impl JobRunner {
    pub fn new(job: Job) -> Self {
        let may_run_in_turn = job.may_run_in_turn();
        let steps = Box::pin(async {
            fault::point(job.name());
            let done = job.run().await;
            // With scrollback for a resize to draw on, it took megabytes.
            if matches!(done, JobResult::ScreenForgotten) {
                platform::release_free_memory();
            }
            done
        });
        match may_run_in_turn {
            true => Self::InTurn { steps, slices_left: SLICES_IN_TURN },
            false => Self::InPool(run_in_pool(steps).boxed()),
        }
    }

    /// True if polling it takes time from the other sessions, and nothing will wake the task for it.
    pub fn is_in_turn(&self) -> bool {
        matches!(self, Self::InTurn { .. })
    }

    /// Ready with `None` if the job panicked.
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Option<JobResult>> {
        match self {
            Self::InPool(job) => job.poll_unpin(cx),
            Self::InTurn { steps, slices_left: 0 } => {
                let steps = std::mem::replace(steps, std::future::pending().boxed());
                *self = Self::InPool(run_in_pool(steps).boxed());
                self.poll(cx)
            }
            Self::InTurn { steps, slices_left } => {
                *slices_left -= 1;
                match catch_unwind(AssertUnwindSafe(|| run_slice(steps, SLICE_IN_TURN))) {
                    Ok(None) => Poll::Pending,
                    done => Poll::Ready(done.ok().flatten()),
                }
            }
        }
    }
}

async fn run_in_pool(mut steps: Steps) -> Option<JobResult> {
    loop {
        match CPU.run(move || run_slice(&mut steps, SLICE_IN_POOL).ok_or(steps)).await.ok()? {
            Ok(done) => return Some(done),
            Err(rest) => steps = rest,
        }
    }
}

fn run_slice(steps: &mut Steps, length: Duration) -> Option<JobResult> {
    let ends_at = Instant::now() + length;
    loop {
        let done = step(steps.as_mut());
        if done.is_some() || Instant::now() >= ends_at {
            return done;
        }
    }
}
