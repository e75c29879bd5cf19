//! The user's terminal: output passes through untouched, and is watched so that it can be undone.

use std::collections::VecDeque;
use std::io;
use std::os::fd::AsFd;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use rustix::fs::OFlags;

use super::stdio::{StdStream, terminal_size};
use crate::cli::output::print_message;
use crate::protocol::{Size, printable};
use crate::term::emulator::{BLANK_SCREEN, scroll_off, write_default_tabs};
use crate::term::{CANCEL, Modes, Scanner, Token};

/// How long a blocked terminal may delay the exit.
const LEAVE_WITHIN: Duration = Duration::from_millis(400);
const SAVE_TITLE: &[u8] = b"\x1b[22;0t";
const RESTORE_TITLE: &[u8] = b"\x1b[23;0t";
/// Scrolls if there is no row under the cursor.
const MAKE_ROW_BELOW: &str = "\x1bD\x1bM";

/// How a line of our own is shown on the shell's screen.
#[derive(Clone, Copy, PartialEq)]
enum Notice {
    /// On a line inserted under the cursor, which can be deleted again.
    Inserted,
    /// Over a full-screen program, which only a repaint undoes.
    Overlaid,
}

/// Dropping it restores the terminal, so that every way out does, a panic too.
pub struct Terminal {
    port: StdStream,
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
    /// A notice may have scrolled the screen, and no line has taken the row that it made.
    has_spare_row: bool,
}

impl Terminal {
    pub fn open(is_terminal: bool) -> io::Result<Self> {
        let mut terminal = Self {
            port: StdStream::open(io::stdout().as_fd(), OFlags::WRONLY)?,
            is_terminal,
            unwritten: VecDeque::new(),
            backlog: 0,
            has_skipped: false,
            scanner: Scanner::default(),
            modes: Modes::default(),
            notice: None,
            at_line_start: true,
            has_spare_row: false,
        };
        if is_terminal {
            enable_raw_mode()?;
            terminal.write_own(SAVE_TITLE);
        }
        Ok(terminal)
    }

    /// Queues output that may set modes.
    pub fn show(&mut self, bytes: Bytes) {
        if bytes.is_empty() {
            return;
        }
        if self.is_terminal {
            self.has_spare_row = self.has_spare_row && !bytes.contains(&b'\n');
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
        if self.modes.tabs_changed {
            undo.extend(b"\x1b7");
            write_default_tabs(window().cols, &mut undo);
            undo.extend(b"\x1b8");
        }
        (self.scanner, self.modes) = Default::default();
        self.write_own(&undo);
    }

    /// Takes a session's screen and title away. Its modes should be undone first.
    pub fn erase(&mut self) {
        self.write_own(&[BLANK_SCREEN, RESTORE_TITLE, SAVE_TITLE].concat());
        (self.at_line_start, self.has_spare_row) = (true, false);
    }

    /// Gives the terminal back for as long as `wait` takes. It then needs a repaint.
    pub fn lend(&mut self, wait: impl FnOnce()) {
        let (scanner, modes) = (self.scanner.clone(), self.modes.clone());
        self.end_line();
        self.give_back();
        wait();
        // In the background this stops us, before we can take another job's settings for the user's.
        let _ = rustix::termios::tcdrain(io::stdout());
        let _ = enable_raw_mode();
        let mut out = [SAVE_TITLE, b"\r"].concat();
        scroll_off(window().rows, &mut out);
        modes.write_with_screen(&mut out);
        self.write_own(&out);
        (self.scanner, self.modes, self.notice) = (scanner, modes, Some(Notice::Overlaid));
    }

    fn give_back(&mut self) {
        self.undo();
        self.write_own(RESTORE_TITLE);
        self.flush_now();
        if self.is_terminal {
            let _ = disable_raw_mode();
        }
    }

    /// Prints a message on lines of its own. The program's modes should be undone first.
    pub fn print_message(&mut self, message: &str) {
        if !self.is_terminal {
            return print_message(message);
        }
        let start = if std::mem::replace(&mut self.at_line_start, true) { "" } else { "\r\n" };
        let lines: String = message.lines().map(|line| printable(line) + "\r\n").collect();
        self.write_own(format!("{start}{lines}").as_bytes());
    }

    /// Where the output is, if it has stopped inside a sequence.
    pub fn scanner(&self) -> &Scanner {
        &self.scanner
    }

    /// What notices have done to the screen that the shell's output has not.
    pub fn trace_of_notices(&self) -> &'static [u8] {
        if self.has_spare_row { MAKE_ROW_BELOW.as_bytes() } else { b"" }
    }

    /// False inside a sequence or character, which a notice would have to break.
    pub fn is_between_tokens(&self) -> bool {
        self.scanner.is_between_tokens()
    }

    /// Shows one line until [`Self::clear_notice`], with the program's modes left as they are.
    pub fn show_notice(&mut self, text: &str, size: Option<Size>) {
        if !self.is_terminal {
            return print_message(text);
        }
        if self.is_overlaid_by_notices() {
            return self.overlay(text, size);
        }
        self.write_notice(&format!("{MAKE_ROW_BELOW}\x1b7\x1bD\r\x1b[0m\x1b[L"), text, "", size);
        (self.notice, self.has_spare_row) = (Some(Notice::Inserted), true);
    }

    /// Shows one line above the cursor's, where it stays. Over a full-screen program, it stays until
    /// a repaint. Call it between tokens.
    pub fn leave_notice(&mut self, text: &str, size: Option<Size>) {
        if self.is_overlaid_by_notices() {
            return self.overlay(text, size);
        }
        self.write_notice(&format!("{MAKE_ROW_BELOW}\x1b7\r\x1b[0m\x1b[L"), text, "\x1bD", size);
    }

    pub fn modes(&self) -> &Modes {
        &self.modes
    }

    fn is_overlaid_by_notices(&self) -> bool {
        self.modes.alternate.is_some() || self.modes.has_margins || self.needs_repaint()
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

    /// Queues what sets no mode.
    pub fn write_own(&mut self, bytes: &[u8]) {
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

impl Drop for Terminal {
    fn drop(&mut self) {
        self.give_back();
    }
}

pub fn window() -> Size {
    terminal_size().0.unwrap_or(Size::DEFAULT)
}
