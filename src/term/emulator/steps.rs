//! Slow work is written as a future that waits for nothing, and pauses after each short step.
//! Whoever polls it chooses the thread and how long it runs at a time, and drops it to abandon it.

use std::task::{Context, Poll, Waker};

use crate::ESC;
use crate::Size;

/// The most bytes that the emulator takes in one step.
const EMULATED_STEP: usize = 1024;
/// One sequence can rewrite every cell, so a step has only as many as make this many cells.
const CELLS_PER_STEP: usize = 1 << 21;

pub async fn pause() {
    let mut has_paused = false;
    let once = |_: &mut Context<'_>| match std::mem::replace(&mut has_paused, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    };
    std::future::poll_fn(once).await
}

/// Runs `work` up to its next pause. `None` if there is more to do.
pub fn step<T>(work: std::pin::Pin<&mut (impl Future<Output = T> + ?Sized)>) -> Option<T> {
    match work.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(done) => Some(done),
        Poll::Pending => None,
    }
}

/// Runs all of `work` now.
#[cfg(any(test, fuzzing, feature = "testing"))]
pub fn finish<T>(work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    loop {
        if let Some(done) = step(work.as_mut()) {
            return done;
        }
    }
}

/// How many of `bytes` an emulator of this size can take in a millisecond or two, whatever they are.
pub fn emulated_step(bytes: &[u8], size: Size) -> usize {
    let most = bytes.len().min(EMULATED_STEP);
    let sequences = (CELLS_PER_STEP / size.cells()).max(1);
    if sequences >= most {
        return most;
    }
    memchr::memchr_iter(ESC, &bytes[..most]).nth(sequences).unwrap_or(most)
}
