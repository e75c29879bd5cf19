//! Standard input or output, waited on with no thread, and without setting O_NONBLOCK on a
//! description that the user's shell shares.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::task::{Context, Poll};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, Mode, OFlags, fstat};
use rustix::io::Errno;
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{tcgetsid, ttyname};

use crate::os::descriptor::Descriptor;
use crate::protocol::{Pixels, Size};

/// From a raw terminal, a read this short is all there is; asking again would delay the key.
const LONE_KEY: usize = 32;
/// A terminal takes a few kilobytes at a time, and going round the runtime for each is
/// slow. So a write waits for room this long by itself.
const LINGER: Duration = Duration::from_millis(4);

/// Standard input or output, by how it can be read or written without blocking.
pub enum StdStream {
    /// The terminal, opened again for ourselves alone.
    Own(Descriptor),
    /// A pipe, or a terminal that we may not open. It blocks, so it is asked first if it is ready.
    Shared(Descriptor),
    /// Always ready.
    File(OwnedFd),
}

impl StdStream {
    pub fn open(fd: BorrowedFd<'_>, access: OFlags) -> io::Result<Self> {
        let flags = access | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let own =
            device_name(fd).and_then(|name| rustix::fs::open(name, flags, Mode::empty()).ok());
        let watch = |own| match access {
            OFlags::WRONLY => Some(Descriptor::for_writing(own)),
            _ => Descriptor::new(own).ok(),
        };
        if let Some(own) = own.and_then(watch) {
            return Ok(Self::Own(own));
        }
        // macOS can wait for a file too, which would then be written as slowly as a pipe.
        if FileType::from_raw_mode(fstat(fd)?.st_mode).is_file() {
            return fd.try_clone_to_owned().map(Self::File);
        }
        match Descriptor::new(fd.try_clone_to_owned()?) {
            Ok(descriptor) => Ok(Self::Shared(descriptor)),
            // To read it as a file would block all else until a key was pressed.
            Err(error) if access == OFlags::RDONLY && rustix::termios::isatty(fd) => Err(error),
            Err(_) => fd.try_clone_to_owned().map(Self::File),
        }
    }

    fn fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Own(descriptor) | Self::Shared(descriptor) => descriptor.fd(),
            Self::File(fd) => fd.as_fd(),
        }
    }

    /// Ready with 0 at the end of input, or if it fails.
    pub fn poll_read(&self, cx: &mut Context<'_>, buffer: &mut [u8], is_raw: bool) -> Poll<usize> {
        let (Self::Own(descriptor) | Self::Shared(descriptor)) = self else {
            return Poll::Ready(rustix::io::read(self.fd(), buffer).unwrap_or(0));
        };
        let read = descriptor.poll_read_with(cx, |fd| {
            if matches!(self, Self::Shared(_)) && !is_ready(fd, PollFlags::IN, Duration::ZERO) {
                return Err(Errno::AGAIN);
            }
            let len = rustix::io::read(fd, &mut *buffer)?;
            Ok((len, is_raw && len <= LONE_KEY))
        });
        read.map(|read| read.unwrap_or(0))
    }

    pub fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if matches!(self, Self::Own(_))
            && let written @ 1.. = self.write_within(bytes, LINGER)
        {
            return Poll::Ready(Ok(written));
        }
        match self {
            Self::Own(descriptor) => descriptor.poll_write_some(cx, bytes),
            Self::Shared(descriptor) => descriptor.poll_write_with(cx, |fd| {
                if !is_ready(fd, PollFlags::OUT, Duration::ZERO) {
                    return Err(Errno::AGAIN);
                }
                // A pipe that is ready is sure to take only this much without blocking.
                rustix::io::write(fd, &bytes[..bytes.len().min(rustix::pipe::PIPE_BUF)])
            }),
            Self::File(fd) => Poll::Ready(Ok(rustix::io::write(fd, bytes)?)),
        }
    }

    /// Writes without the runtime, until it has been blocked for `limit`. Returns how much was
    /// written.
    pub fn write_within(&self, bytes: &[u8], limit: Duration) -> usize {
        // Only our own can be tried without the risk of blocking.
        let mut may_try = matches!(self, Self::Own(_));
        let mut done = 0;
        while done < bytes.len()
            && (std::mem::take(&mut may_try) || is_ready(self.fd(), PollFlags::OUT, limit))
        {
            match rustix::io::write(self.fd(), &bytes[done..]) {
                Ok(written) => done += written,
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(_) => break,
            }
        }
        done
    }
}

fn is_ready(fd: BorrowedFd<'_>, event: PollFlags, within: Duration) -> bool {
    let within = Timespec::try_from(within).ok();
    poll(&mut [PollFd::new(&fd, event)], within.as_ref()) != Ok(0)
}

/// macOS cannot wait for `/dev/tty`, so the real name of that terminal is sought among the other
/// standard streams.
fn device_name(fd: BorrowedFd<'_>) -> Option<CString> {
    let name_of = |fd| ttyname(fd, Vec::new()).ok();
    let name = name_of(fd)?;
    let others = [stdin(), stdout(), stderr()].into_iter();
    let same =
        others.filter(|&other| tcgetsid(other).is_ok_and(|session| Ok(session) == tcgetsid(fd)));
    let mut names = [name.clone()].into_iter().chain(same.filter_map(name_of));
    Some(names.find(|name| name.as_bytes() != b"/dev/tty").unwrap_or(name))
}

pub fn terminal_size() -> (Option<Size>, Pixels) {
    let Ok(size) = rustix::termios::tcgetwinsize(io::stdout()) else { return Default::default() };
    let pixels = Pixels { width: size.ws_xpixel, height: size.ws_ypixel };
    (Size::reported(size.ws_col.into(), size.ws_row.into()), pixels)
}
