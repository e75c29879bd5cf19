//! Sends the shell's output to the terminal, or to a view of it while their sizes differ.

use std::io;
use std::time::Instant;

use bytes::Bytes;

use super::terminal::{Terminal, window};
use super::view::View;
use crate::protocol::Size;
use crate::term::Modes;

/// The bytes of a screen that the server is sending, from which a view will start.
struct IncomingScreen {
    size: Size,
    screen: Vec<u8>,
    len: usize,
}

/// Where the shell's output goes.
pub struct Display {
    pub terminal: Terminal,
    view: Option<Box<View>>,
    incoming: Option<IncomingScreen>,
    /// The window has the screen of a session that we may come back to. That would draw it again,
    /// so the next replay erases it, and does not move it into the scrollback.
    pub has_left_screen: bool,
}

impl Display {
    pub fn open(is_terminal: bool) -> io::Result<Self> {
        Ok(Self {
            terminal: Terminal::open(is_terminal)?,
            view: None,
            incoming: None,
            has_left_screen: false,
        })
    }

    pub fn show(&mut self, bytes: Bytes) {
        if let Some(incoming) = &mut self.incoming {
            incoming.screen.extend(bytes);
            return self.open_view_if_ready();
        }
        let Some(view) = &mut self.view else { return self.terminal.show(bytes) };
        let mut effects = Vec::new();
        view.feed(&bytes, &mut effects);
        self.terminal.write_own(&effects);
    }

    /// After `hello`. Unless `fits`, the server's bytes go straight to the terminal.
    pub fn begin_connection(&mut self, fits: bool) {
        self.incoming = None;
        self.clear_notice();
        if !fits {
            self.end_view(true);
        }
    }

    /// For a replay that does not go on from what is shown.
    pub fn start_afresh(&mut self) {
        match &mut self.view {
            Some(view) => view.undo(),
            None => self.terminal.undo(),
        }
        if std::mem::take(&mut self.has_left_screen) {
            self.terminal.erase();
        }
    }

    /// Undoes the modes of the session that is shown, and leaves its screen for the next to erase.
    pub fn leave_screen(&mut self) {
        self.end_view(true);
        self.terminal.undo();
        self.has_left_screen = true;
    }

    pub fn is_viewing(&self) -> bool {
        self.view.is_some()
    }

    /// The next `screen_bytes` of output draw what the terminal is showing.
    pub fn begin_view(&mut self, size: Size, screen_bytes: Option<usize>) {
        self.incoming = screen_bytes.map(|len| IncomingScreen { size, screen: Vec::new(), len });
        match screen_bytes {
            Some(_) => self.open_view_if_ready(),
            None => self.open_view(size, None),
        }
    }

    fn open_view_if_ready(&mut self) {
        let is_whole = |incoming: &mut IncomingScreen| incoming.screen.len() >= incoming.len;
        if let Some(IncomingScreen { size, mut screen, .. }) = self.incoming.take_if(is_whole) {
            screen.extend(self.terminal.trace_of_notices());
            self.open_view(size, Some(&screen));
        }
    }

    fn open_view(&mut self, size: Size, screen: Option<&[u8]>) {
        if !self.is_viewing() {
            let (scanner, mut out) = (self.terminal.scanner().clone(), Vec::new());
            self.terminal.undo();
            self.view = Some(View::open(size, screen, scanner, window(), &mut out).into());
            self.terminal.show(out.into());
        }
    }

    pub fn resize_view(&mut self, size: Size) {
        self.view.iter_mut().for_each(|view| view.resize(size));
    }

    /// Returns when to call it again, if the frame must wait.
    pub fn draw_view(&mut self, window: Option<Size>, now: Instant) -> Option<Instant> {
        let mut out = Vec::new();
        let draw_at = self.view.as_mut()?.draw(window.unwrap_or(Size::DEFAULT), now, &mut out);
        self.terminal.show(out.into());
        draw_at
    }

    /// `rewraps` unless the shell has come to have the window's size.
    pub fn end_view(&mut self, rewraps: bool) {
        let (Some(view), mut out) = (self.view.take(), Vec::new()) else { return };
        self.terminal.undo();
        view.close(window(), rewraps, &mut out);
        self.terminal.show(out.into());
    }

    /// Those that the program has set.
    pub fn modes(&self) -> &Modes {
        self.view.as_ref().map_or(self.terminal.modes(), |view| view.modes())
    }

    /// A view needs no server to draw over a notice.
    pub fn needs_repaint(&self) -> bool {
        self.terminal.needs_repaint() && !self.is_viewing()
    }

    /// True once if a notice is over a full-screen program. The caller is to ask for a repaint.
    pub fn take_overlay(&mut self) -> bool {
        if self.is_viewing() {
            self.clear_notice();
        }
        self.terminal.take_overlay()
    }

    pub fn clear_notice(&mut self) {
        if self.terminal.needs_repaint() {
            self.view.iter_mut().for_each(|view| view.redraw());
        }
        self.terminal.clear_notice();
    }

    /// Gives the terminal back for as long as `wait` takes. It then needs a repaint.
    pub fn lend(&mut self, wait: impl FnOnce()) {
        self.end_view(true);
        self.terminal.lend(wait);
    }

    /// Undoes the program's modes, and leaves the cursor on a fresh line for a message.
    pub fn end_line(&mut self) {
        self.end_view(true);
        self.terminal.end_line();
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.end_view(true);
    }
}
