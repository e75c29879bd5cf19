//! The master side of a pseudo-terminal, non-blocking.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::task::{Context, Poll, ready};

use portable_pty::{PtySize, SlavePty, native_pty_system};
use rustix::io::Errno;
use rustix::process::Pid;
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, Winsize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::protocol::Size;
use crate::sys;

pub struct Pty(AsyncFd<OwnedFd>);

impl Pty {
    /// Opens a pair. portable-pty's own reader blocks, and dropping its writer types a newline,
    /// which would run a half-typed command; so only its descriptor is kept.
    pub fn open(size: Size) -> anyhow::Result<(Self, Box<dyn SlavePty + Send>)> {
        let size = PtySize { rows: size.rows, cols: size.cols, ..PtySize::default() };
        let pair = native_pty_system().openpty(size)?;
        let master = sys::duplicate_master(&*pair.master)?;
        let mut modes = termios::tcgetattr(&master)?;
        modes.input_modes |= InputModes::IUTF8;
        termios::tcsetattr(&master, OptionalActions::Now, &modes)?;
        Ok((Self::adopt(master)?, pair.slave))
    }

    pub fn adopt(master: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&master, true)?;
        Ok(Self(sys::watch(master, Interest::READABLE | Interest::WRITABLE)?))
    }

    pub fn fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    pub fn resize(&self, size: Size) {
        let size = Winsize { ws_row: size.rows, ws_col: size.cols, ws_xpixel: 0, ws_ypixel: 0 };
        // It only fails once the other side is gone.
        let _ = termios::tcsetwinsize(&self.0, size);
    }

    pub fn is_raw(&self) -> bool {
        termios::tcgetattr(&self.0)
            .is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ICANON))
    }

    pub fn foreground_group(&self) -> Option<Pid> {
        termios::tcgetpgrp(&self.0).ok()
    }

    /// Reads all that is there, without waiting. The kernel gives about 4 KiB at a time.
    pub fn read_now(&self, buffer: &mut [u8]) -> usize {
        let mut len = 0;
        while len < buffer.len() {
            match rustix::io::read(&self.0, &mut buffer[len..]) {
                Ok(read @ 1..) => len += read,
                Err(Errno::INTR) => {}
                Ok(_) | Err(_) => break,
            }
        }
        len
    }

    /// Ready with 0 when nothing has the other side open.
    pub fn poll_read(&self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<usize> {
        loop {
            let Ok(mut guard) = ready!(self.0.poll_read_ready(cx)) else { return Poll::Ready(0) };
            let len = self.read_now(buffer);
            let is_closed = guard.ready().is_read_closed();
            if len < buffer.len() {
                guard.clear_ready();
            }
            if len > 0 || is_closed {
                return Poll::Ready(len);
            }
        }
    }

    pub fn poll_write(&self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        loop {
            let mut guard = ready!(self.0.poll_write_ready(cx))?;
            match rustix::io::write(&self.0, bytes) {
                // A hung-up terminal is always "ready", so waiting on it would spin.
                Err(Errno::AGAIN) if !guard.ready().is_write_closed() => guard.clear_ready(),
                Err(Errno::INTR) => {}
                result => return Poll::Ready(result.map_err(Into::into)),
            }
        }
    }
}
