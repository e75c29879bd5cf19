//! Gives the shell the leader's size.

use std::time::{Duration, Instant};

use super::Core;
use super::event::Effect;
use super::shared::Shared;
use super::timers::Timer;
use crate::protocol::{EventKind, Pixels, Size};
use crate::term::SIZE_REPORT;

/// A program must learn of its new size before it gets the key that brought that about, or it draws the
/// key for the old one. It shows that it has by printing, and otherwise gets this long.
const HOLD_KEYS_FOR: Duration = Duration::from_millis(40);

impl Core {
    pub(super) fn take_leaders_size(&mut self, now: Instant) {
        let is_new = |wanted: &_| {
            *wanted != (self.shared.output.size(), self.pixels) && self.life.has_shell()
        };
        if let Some((size, pixels)) = self.clients.take_wanted_size().filter(is_new) {
            self.pixels = pixels;
            self.life.resized(&mut self.timers, now);
            self.shared.emit(Effect::Resize(size, pixels));
            if size != self.shared.output.size() {
                self.shared.output.resize(size);
                self.shared.announce(EventKind::Resized);
                if !self.shared.input.queued().is_empty() {
                    self.timers.start(Timer::HoldKeys, now + HOLD_KEYS_FOR);
                }
            }
            self.report_size(true);
        }
    }

    /// The server does this itself, since the terminal that leads may not know how.
    pub(super) fn report_size(&mut self, has_changed: bool) {
        let Shared { output, input, .. } = &mut self.shared;
        if output.take_size_report(has_changed) && input.takes_answers() {
            let (Size { cols, rows }, Pixels { width, height }) = (output.size(), self.pixels);
            input.answer(&format!("{SIZE_REPORT}{rows};{cols};{height};{width}t"));
        }
    }
}
