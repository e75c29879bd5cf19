//! Sleeps until one of a few descriptors is ready.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, poll};

/// The descriptors for one call of `poll`.
#[derive(Default)]
pub struct Poller<'a>(Vec<PollFd<'a>>);

/// Those that can be read, or have closed. A write is simply tried.
pub struct Readable(Vec<RawFd>);

impl<'a> Poller<'a> {
    pub fn read(&mut self, fd: BorrowedFd<'a>) {
        self.0.push(PollFd::from_borrowed_fd(fd, PollFlags::IN));
    }

    pub fn write(&mut self, fd: BorrowedFd<'a>) {
        self.0.push(PollFd::from_borrowed_fd(fd, PollFlags::OUT));
    }

    pub fn wait(mut self, until: Option<Instant>) -> Readable {
        let timeout = until.map(|at| at.saturating_duration_since(Instant::now()));
        // After a failure, such as a signal, nothing is ready and the caller comes round again.
        let _ = poll(&mut self.0, timeout.and_then(|timeout| timeout.try_into().ok()).as_ref());
        let ready = self.0.iter().filter(|fd| !(fd.revents() - PollFlags::OUT).is_empty());
        Readable(ready.map(|fd| fd.as_fd().as_raw_fd()).collect())
    }
}

impl Readable {
    pub fn has(&self, fd: impl AsFd) -> bool {
        self.0.contains(&fd.as_fd().as_raw_fd())
    }
}
