//! The session's PTY, from the inside, and the signals that come of it.

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::termios::{self, OptionalActions};
use signal_hook::low_level::pipe;

use super::frames::WindowSize;
use super::relay::{Poller, Readable};
use super::streams::{InputStream, OutputStream};
use crate::os::{sys, terminal_modes};
use crate::protocol::TerminalModes;

/// To make a program redraw, its terminal is a column wider for this long. Many ignore a signal alone.
const WRONG_SIZE_FOR: Duration = Duration::from_millis(150);

/// The bridge's own standard input and output.
pub struct BridgeTerminal {
    /// Each is readable after its signal.
    resizes: UnixStream,
    hang_ups: UnixStream,
    /// Until then, what is typed is for the first link's ssh.
    is_taken: bool,
    is_hung_up: bool,
    size: WindowSize,
    redraw_until: Option<Instant>,
}

impl BridgeTerminal {
    pub fn open() -> io::Result<Self> {
        let catch = |signal| -> io::Result<UnixStream> {
            let (caught, on_signal) = UnixStream::pair()?;
            caught.set_nonblocking(true)?;
            pipe::register(signal, on_signal).map(|_| caught)
        };
        // The first link has the foreground for a while.
        sys::ignore_signal(libc::SIGTTOU);
        sys::ignore_signal(libc::SIGXFSZ);
        rustix::io::ioctl_fionbio(Self::fd(), true)?;
        let (resizes, hang_ups) = (catch(libc::SIGWINCH)?, catch(libc::SIGHUP)?);
        Ok(Self {
            resizes,
            hang_ups,
            is_taken: false,
            is_hung_up: false,
            size: [0; 4],
            redraw_until: None,
        })
    }

    pub fn fd() -> BorrowedFd<'static> {
        rustix::stdio::stdin()
    }

    pub fn modes() -> TerminalModes {
        termios::tcgetattr(Self::fd()).map(|modes| terminal_modes::read(&modes)).unwrap_or_default()
    }

    /// From now on it passes every byte as it is, which tells the server that we have connected.
    pub fn take(&mut self) {
        if std::mem::replace(&mut self.is_taken, true) {
            return;
        }
        // These fail only once it has been hung up, which a read then shows.
        let _ = termios::tcsetpgrp(Self::fd(), rustix::process::getpgrp());
        if let Ok(mut modes) = termios::tcgetattr(Self::fd()) {
            modes.make_raw();
            let _ = termios::tcsetattr(Self::fd(), OptionalActions::Now, &modes);
        }
        self.measure();
    }

    fn measure(&mut self) {
        if let Ok(size) = termios::tcgetwinsize(Self::fd()) {
            self.size = [size.ws_row, size.ws_col, size.ws_xpixel, size.ws_ypixel];
        }
    }

    /// What the shell's is to be.
    pub fn size(&self) -> WindowSize {
        let [rows, cols, width, height] = self.size;
        [rows, cols.saturating_add(self.redraw_until.is_some().into()), width, height]
    }

    pub fn force_redraw(&mut self, now: Instant) {
        self.redraw_until = Some(now + WRONG_SIZE_FOR);
    }

    pub fn is_hung_up(&self) -> bool {
        self.is_hung_up
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.redraw_until
    }

    pub fn watch<'a>(
        &'a self,
        poller: &mut Poller<'a>,
        input: &InputStream,
        output: &OutputStream,
    ) {
        if self.is_hung_up {
            return;
        }
        poller.read(self.resizes.as_fd());
        poller.read(self.hang_ups.as_fd());
        if self.is_taken && input.room() > 0 {
            poller.read(Self::fd());
        }
        if !output.unwritten().is_empty() {
            poller.write(Self::fd());
        }
    }

    /// True if anything was typed.
    pub fn read(
        &mut self,
        ready: &Readable,
        buffer: &mut [u8],
        input: &mut InputStream,
        now: Instant,
    ) -> bool {
        self.redraw_until.take_if(|until| now >= *until);
        self.is_hung_up |= ready.has(&self.hang_ups);
        if ready.has(&self.resizes) && self.resizes.read(buffer).is_ok() {
            self.measure();
        }
        let most = input.room().min(buffer.len());
        if !self.is_taken || most == 0 || !ready.has(Self::fd()) {
            return false;
        }
        match rustix::io::read(Self::fd(), &mut buffer[..most]) {
            Ok(len @ 1..) => input.push(&buffer[..len]),
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(0) | Err(_) => self.is_hung_up = true,
        }
        true
    }

    pub fn write(&mut self, output: &mut OutputStream) {
        while let bytes @ [_, ..] = output.unwritten() {
            match rustix::io::write(Self::fd(), bytes) {
                Ok(len) if len < bytes.len() => return output.consume(len),
                Ok(len) => output.consume(len),
                Err(error) => {
                    return self.is_hung_up |= !matches!(error, Errno::AGAIN | Errno::INTR);
                }
            }
        }
    }
}
