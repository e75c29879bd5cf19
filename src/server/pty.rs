//! The master side of a pseudo-terminal, non-blocking.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use anyhow::Context as _;
use portable_pty::{PtySize, native_pty_system};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::Signal;
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, Winsize};

use crate::os::descriptor::Descriptor;
use crate::os::process::{foreground_group, pid_number, signal_foreground};
use crate::os::{platform, sys, terminal_modes};
use crate::protocol::{Pixels, Size, TerminalModes};

/// A first read as short as this is an echo, and all there is, unless no more was asked for.
const LONE_READ: usize = 64;
/// A read can wait for a kernel thread, so on a busy machine a batch is cut short by time.
const BATCH_WITHIN: Duration = Duration::from_micros(400);

/// Reads once from a descriptor, up to so many bytes, to wherever it keeps them.
pub trait ReadOnce: FnMut(BorrowedFd<'_>, usize) -> Result<usize, Errno> {}
impl<F: FnMut(BorrowedFd<'_>, usize) -> Result<usize, Errno>> ReadOnce for F {}

/// What a new PTY takes from the terminal that asked for it.
pub struct NewTerminal {
    pub size: Size,
    pub pixels: Pixels,
    pub modes: TerminalModes,
}

/// How the terminal treats what is typed.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum LineMode {
    #[default]
    Echoed,
    /// As for a password.
    Hidden,
    Raw,
}

impl LineMode {
    pub fn of(pty: BorrowedFd<'_>) -> Self {
        match termios::tcgetattr(pty).map(|modes| modes.local_modes) {
            Ok(modes) if !modes.contains(LocalModes::ICANON) => Self::Raw,
            Ok(modes) if !modes.contains(LocalModes::ECHO) => Self::Hidden,
            _ => Self::Echoed,
        }
    }
}

/// How many bytes a read of `pty` would give. `None` if only a read can find that out.
pub fn unread_len(pty: BorrowedFd<'_>) -> Result<Option<usize>, Errno> {
    if !platform::COUNTS_PTY_OUTPUT {
        return Ok(None);
    }
    let count = || rustix::io::ioctl_fionread(pty).ok().filter(|&len| len > 0);
    match count() {
        Some(len) => Ok(Some(len as usize)),
        // A poll waits for output that is still on its way through the kernel.
        None if read_events(pty).is_empty() => Err(Errno::AGAIN),
        None => Ok(count().map(|len| len as usize)),
    }
}

fn read_events(pty: BorrowedFd<'_>) -> PollFlags {
    let mut asked = [PollFd::from_borrowed_fd(pty, PollFlags::IN)];
    poll(&mut asked, Some(&Timespec::default())).map_or(PollFlags::ERR, |_| asked[0].revents())
}

/// One PTY's master descriptor.
pub struct Pty(Descriptor);

impl Pty {
    /// Opens a pair, and returns the slave side too. portable-pty's own reader blocks, and dropping
    /// its writer types a newline, which would run a half-typed command; so only descriptors are kept.
    pub fn open(
        NewTerminal { size, pixels, modes: wanted }: &NewTerminal,
    ) -> anyhow::Result<(Self, OwnedFd)> {
        let size = PtySize {
            rows: size.rows,
            cols: size.cols,
            pixel_width: pixels.width,
            pixel_height: pixels.height,
        };
        let pair = native_pty_system().openpty(size)?;
        let name = pair.master.tty_name().context("it has no name")?;
        let slave =
            rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
        let mut modes = termios::tcgetattr(&slave)?;
        terminal_modes::apply(wanted, &mut modes);
        modes.input_modes |= InputModes::IUTF8;
        termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
        Ok((Self::adopt(sys::duplicate_master(&*pair.master)?.into())?, slave))
    }

    pub fn adopt(master: Arc<OwnedFd>) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&master, true)?;
        Descriptor::shared(master).map(Self)
    }

    pub fn fd(&self) -> Arc<OwnedFd> {
        self.0.share()
    }

    pub fn move_to_this_runtime(&mut self) -> io::Result<()> {
        self.0.move_to_this_runtime()
    }

    pub fn size(&self) -> Option<Size> {
        let size = termios::tcgetwinsize(self.0.fd()).ok()?;
        Size::reported(size.ws_col.into(), size.ws_row.into())
    }

    pub fn resize(&self, size: Size, pixels: Pixels) {
        let size = Winsize {
            ws_row: size.rows,
            ws_col: size.cols,
            ws_xpixel: pixels.width,
            ws_ypixel: pixels.height,
        };
        // It only fails once the other side is gone.
        let _ = termios::tcsetwinsize(self.0.fd(), size);
    }

    pub fn line_mode(&self) -> LineMode {
        LineMode::of(self.0.fd())
    }

    /// The pid of the foreground group's leader.
    pub fn foreground(&self) -> Option<u32> {
        foreground_group(self.0.fd()).map(pid_number)
    }

    pub fn signal_foreground(&self, signal: Signal) {
        signal_foreground(self.0.fd(), signal);
    }

    /// It asks the kernel, since the runtime's readiness comes a little later.
    pub fn has_unread(&self) -> bool {
        read_events(self.0.fd()).contains(PollFlags::IN)
    }

    /// Reads a batch without waiting, and says if that was all. The kernel gives a few KiB at a time.
    pub fn read_now(&self, most: usize, mut read: impl ReadOnce) -> Result<(usize, bool), Errno> {
        let mut len = read(self.0.fd(), most)?;
        if len <= LONE_READ && len < most {
            return Ok((len, len > 0));
        }
        let stop_at = Instant::now() + BATCH_WITHIN;
        while len < most && Instant::now() < stop_at {
            match read(self.0.fd(), most - len) {
                Ok(more @ 1..) => len += more,
                ended => return Ok((len, ended == Err(Errno::AGAIN))),
            }
        }
        Ok((len, false))
    }

    /// Like [`Self::read_now`]. Ready with 0 when nothing has the other side open.
    pub fn poll_read(
        &self,
        cx: &mut Context<'_>,
        most: usize,
        mut read: impl ReadOnce,
    ) -> Poll<(usize, bool)> {
        let read = |_: BorrowedFd<'_>| self.read_now(most, &mut read).map(|batch| (batch, batch.1));
        self.0.poll_read_with(cx, read).map(|read| read.unwrap_or((0, false)))
    }

    pub fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.poll_write_some(cx, bytes)
    }
}
