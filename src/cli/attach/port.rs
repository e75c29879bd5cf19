//! Standard input or output, waited on with no thread, and without setting O_NONBLOCK on a
//! description that the user's shell shares.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::sys;

pub enum Port {
    /// The terminal, opened again for ourselves alone.
    Own(AsyncFd<OwnedFd>),
    /// A pipe, or a terminal that we may not open. A write to it can block.
    Shared(AsyncFd<OwnedFd>),
    /// Always ready.
    File(OwnedFd),
}

impl Port {
    pub fn open(fd: BorrowedFd<'_>, interest: Interest) -> io::Result<Self> {
        let access = if interest.is_readable() { OFlags::RDONLY } else { OFlags::WRONLY };
        let flags = access | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let own = rustix::termios::ttyname(fd, Vec::new())
            .and_then(|name| rustix::fs::open(name, flags, Mode::empty()));
        if let Some(own) = own.ok().and_then(|own| sys::watch(own, interest).ok()) {
            return Ok(Self::Own(own));
        }
        Ok(sys::watch(fd.try_clone_to_owned()?, interest)
            .map_or_else(|error| Self::File(error.into_parts().0), Self::Shared))
    }

    fn fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Own(fd) | Self::Shared(fd) => fd.as_fd(),
            Self::File(fd) => fd.as_fd(),
        }
    }

    fn is_ready(&self, event: PollFlags, within: Duration) -> bool {
        let within = Timespec::try_from(within).ok();
        poll(&mut [PollFd::new(&self.fd(), event)], within.as_ref()) != Ok(0)
    }

    /// Ready with 0 at the end of input, or if it fails.
    pub fn poll_read(&self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<usize> {
        let (Self::Own(fd) | Self::Shared(fd)) = self else {
            return Poll::Ready(rustix::io::read(self.fd(), buffer).unwrap_or(0));
        };
        loop {
            let Ok(mut guard) = ready!(fd.poll_read_ready(cx)) else { return Poll::Ready(0) };
            let may_block =
                matches!(self, Self::Shared(_)) && !self.is_ready(PollFlags::IN, Duration::ZERO);
            match if may_block { Err(Errno::AGAIN) } else { rustix::io::read(fd, &mut *buffer) } {
                Err(Errno::AGAIN) if !guard.ready().is_read_closed() => guard.clear_ready(),
                Err(Errno::INTR) => {}
                read => return Poll::Ready(read.unwrap_or(0)),
            }
        }
    }

    pub fn poll_write(&self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        loop {
            match (rustix::io::write(self.fd(), bytes), self) {
                (Err(Errno::AGAIN), Self::Own(fd) | Self::Shared(fd)) => {
                    let mut guard = ready!(fd.poll_write_ready(cx))?;
                    if guard.ready().is_write_closed() {
                        return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
                    }
                    guard.clear_ready();
                }
                (Err(Errno::INTR), _) => {}
                (written, _) => return Poll::Ready(written.map_err(Into::into)),
            }
        }
    }

    /// Writes without the runtime, until nothing is taken for `patience`. Returns how much was.
    pub fn write_within(&self, bytes: &[u8], patience: Duration) -> usize {
        let mut done = 0;
        while done < bytes.len() && self.is_ready(PollFlags::OUT, patience) {
            match rustix::io::write(self.fd(), &bytes[done..]) {
                Ok(written) => done += written,
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(_) => break,
            }
        }
        done
    }
}
