//! The user's screen: output passes through untouched, and is watched so that it can be undone.

use std::collections::VecDeque;
use std::io;
use std::os::fd::AsFd;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use rustix::fs::OFlags;

use super::port::Port;
use crate::cli::output::say;
use crate::protocol::{Size, printable};
use crate::vt::{CANCEL, Modes, Scanner, Token};

/// How long a terminal that takes nothing may hold up the exit.
const LEAVE_WITHIN: Duration = Duration::from_millis(400);
const SAVE_TITLE: &[u8] = b"\x1b[22;0t";
const RESTORE_TITLE: &[u8] = b"\x1b[23;0t";
/// Makes sure that there is a line under the cursor, and goes there, to come back with `ESC 8`.
const TO_LINE_BELOW: &str = "\x1bD\x1bM\x1b7\x1bD\r";

#[derive(Clone, Copy, PartialEq)]
enum Notice {
    /// On a line inserted under the cursor, which can be deleted again.
    Inserted,
    /// Over a full-screen program, which only a repaint undoes.
    Overlaid,
}

/// Dropping it restores the terminal, so that every way out does, a panic too.
pub struct Screen {
    port: Port,
    is_terminal: bool,
    unwritten: VecDeque<Bytes>,
    /// The length of all of those.
    backlog: usize,
    /// Output that goes to a pipe or a file has a gap.
    pub has_skipped: bool,
    scanner: Scanner,
    modes: Modes,
    notice: Option<Notice>,
    /// Whether the last text ended a line.
    at_line_start: bool,
}

impl Screen {
    pub fn open(is_terminal: bool) -> io::Result<Self> {
        let mut screen = Self {
            port: Port::open(io::stdout().as_fd(), OFlags::WRONLY)?,
            is_terminal,
            unwritten: VecDeque::new(),
            backlog: 0,
            has_skipped: false,
            scanner: Scanner::default(),
            modes: Modes::default(),
            notice: None,
            at_line_start: true,
        };
        if is_terminal {
            enable_raw_mode()?;
            screen.write_own(SAVE_TITLE);
        }
        Ok(screen)
    }

    /// Queues the shell's output.
    pub fn show(&mut self, bytes: Bytes) {
        if self.is_terminal {
            self.scanner.skim(&bytes, |token, _| match token {
                Token::Sequence(sequence) => self.modes.apply(&sequence),
                Token::Text(text) => {
                    let ends_line = matches!(text, [.., b'\r', b'\n'] | [.., b'\n', b'\r']);
                    self.at_line_start =
                        ends_line || (self.at_line_start && text.iter().all(u8::is_ascii_control));
                }
            });
        }
        self.queue(bytes);
    }

    fn queue(&mut self, bytes: Bytes) {
        self.backlog += bytes.len();
        self.unwritten.push_back(bytes);
    }

    /// Bytes that the terminal has yet to take.
    pub fn backlog(&self) -> u64 {
        self.backlog as u64
    }

    pub fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while let Some(bytes) = self.unwritten.front_mut() {
            let written = ready!(self.port.poll_write(cx, bytes))?;
            bytes.advance(written);
            self.backlog -= written;
            self.unwritten.pop_front_if(|bytes| bytes.is_empty());
        }
        Poll::Ready(Ok(()))
    }

    /// Takes back all that the program had set.
    pub fn undo(&mut self) {
        self.clear_notice();
        let mut undo = if self.scanner.is_between_tokens() { Vec::new() } else { vec![CANCEL] };
        self.modes.write_undo(&mut undo);
        (self.scanner, self.modes) = Default::default();
        self.write_own(&undo);
    }

    /// Says something on lines of its own. The program's modes should be undone first.
    pub fn say(&mut self, message: &str) {
        if !self.is_terminal {
            return say(message);
        }
        let start = if std::mem::replace(&mut self.at_line_start, true) { "" } else { "\r\n" };
        let lines: String = message.lines().map(|line| printable(line) + "\r\n").collect();
        self.write_own(format!("{start}{lines}").as_bytes());
    }

    /// False inside a sequence or character, which a notice would have to break.
    pub fn is_between_tokens(&self) -> bool {
        self.scanner.is_between_tokens()
    }

    /// Shows one line until [`Self::clear_notice`], with the program's modes left as they are.
    pub fn show_notice(&mut self, text: &str, size: Option<Size>) {
        if !self.is_terminal {
            return say(text);
        }
        if self.is_overlaid_by_notices() {
            return self.overlay(text, size);
        }
        self.write_notice(&format!("{TO_LINE_BELOW}\x1b[0m\x1b[L"), text, "", size);
        self.notice = Some(Notice::Inserted);
    }

    /// Shows one line above the cursor's, where it stays. Over a full-screen program, it stays until
    /// a repaint. Call it between tokens.
    pub fn leave_notice(&mut self, text: &str, size: Option<Size>) {
        if self.is_overlaid_by_notices() {
            return self.overlay(text, size);
        }
        self.write_notice("\x1bD\x1bM\x1b7\r\x1b[0m\x1b[L", text, "\x1bD", size);
    }

    pub fn is_full_screen(&self) -> bool {
        self.modes.alternate.is_some()
    }

    fn is_overlaid_by_notices(&self) -> bool {
        self.is_full_screen() || self.modes.has_margins
    }

    fn overlay(&mut self, text: &str, size: Option<Size>) {
        self.write_notice("\x1b7\x1b[H\x1b[0m\x1b[K", text, "", size);
        self.notice = Some(Notice::Overlaid);
    }

    /// `before` saves the cursor and goes to the notice's line, and `after` follows its return.
    fn write_notice(&mut self, before: &str, text: &str, after: &str, size: Option<Size>) {
        // One that wrapped would take a second line.
        let room = usize::from(size.unwrap_or(Size::DEFAULT).cols) - 1;
        let text: String = printable(text).chars().take(room).collect();
        if !self.is_between_tokens() {
            self.write_own(&[CANCEL]);
        }
        self.write_own(format!("{before}\x1b(B\x1b[7m{text}\x1b[0m\x1b8{after}").as_bytes());
    }

    pub fn needs_repaint(&self) -> bool {
        self.notice == Some(Notice::Overlaid)
    }

    /// True once if a notice is over a full-screen program. The caller is to ask for a repaint.
    pub fn take_overlay(&mut self) -> bool {
        self.notice.take_if(|notice| *notice == Notice::Overlaid).is_some()
    }

    pub fn clear_notice(&mut self) {
        let Some(notice) = self.notice.take() else { return };
        if notice == Notice::Inserted {
            self.write_own(b"\x1b7\x1b[B\x1b[0m\x1b[M\x1b8");
        }
        // The sequence that the notice cancelled starts again, for the resume to complete.
        self.write_own(&self.scanner.unfinished());
    }

    fn write_own(&mut self, bytes: &[u8]) {
        if self.is_terminal && !bytes.is_empty() {
            self.queue(Bytes::copy_from_slice(bytes));
        }
    }

    /// Writes what is queued, without the runtime, for as long as the terminal takes it.
    pub fn flush_now(&mut self) {
        while let Some(bytes) = self.unwritten.front_mut() {
            let written = self.port.write_within(bytes, LEAVE_WITHIN);
            bytes.advance(written);
            self.backlog -= written;
            if self.unwritten.pop_front_if(|bytes| bytes.is_empty()).is_none() {
                return;
            }
        }
    }

    /// Leaves the cursor on a fresh line, for a message that follows once this is dropped.
    pub fn end_line(&mut self) {
        self.undo();
        if !std::mem::replace(&mut self.at_line_start, true) {
            self.write_own(b"\r\n");
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.undo();
        self.write_own(RESTORE_TITLE);
        self.flush_now();
        if self.is_terminal {
            let _ = disable_raw_mode();
        }
    }
}
