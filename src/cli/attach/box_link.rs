//! Tells the user while the link of a durable session to its box is down.

use super::keyboard::Keyboard;
use super::monitor::Monitor;
use crate::protocol::{LinkReport, LinkState, Prompt, Size, cut_start};

const ASKS: &str = "[boxterm: to reconnect] ";

/// The last report on a durable session's link, and the notice that is shown for it.
#[derive(Default)]
pub struct BoxLink {
    report: Option<LinkReport>,
    /// The notice that is on the screen.
    shown: Option<String>,
    /// One has been drawn over a full-screen program.
    has_overlaid: bool,
    is_covered: bool,
}

impl BoxLink {
    pub fn hear(&mut self, report: LinkReport, keyboard: &mut Keyboard, monitor: &mut Monitor) {
        keyboard.answer.follow(report.prompt.as_ref());
        if !keyboard.is_terminal() {
            let last = self.report.as_ref();
            if report.state == LinkState::Down
                && last.is_none_or(|last| last.state == LinkState::Up)
            {
                monitor
                    .terminal
                    .say(&format!("[boxterm: the link to the box is down: {}]", report.message));
            }
            monitor.terminal.has_skipped |= report.skipped > 0;
        }
        self.report = Some(report);
    }

    /// Brings the notice up to date. Call it only while output is live.
    pub fn show(&mut self, keyboard: &Keyboard, monitor: &mut Monitor) {
        let wanted = self.notice(keyboard);
        let is_new = wanted != self.shown;
        if is_new {
            self.hide(monitor);
        }
        if std::mem::take(&mut self.is_covered) || is_new {
            wanted.iter().for_each(|text| monitor.terminal.show_notice(text, keyboard.size));
            self.shown = wanted;
        }
    }

    /// Call it before anything else is drawn.
    pub fn hide(&mut self, monitor: &mut Monitor) {
        if self.shown.take().is_some() {
            self.has_overlaid |= monitor.needs_repaint();
            monitor.clear_notice();
        }
    }

    /// A frame may have covered the notice, which is then shown again.
    pub fn note_drawn_over(&mut self) {
        self.is_covered = true;
    }

    pub fn is_shown(&self) -> bool {
        self.shown.is_some()
    }

    /// True once, when a notice that is no longer wanted has yet to be drawn over.
    pub fn take_repaint(&mut self, keyboard: &Keyboard) -> bool {
        self.has_overlaid
            && self.notice(keyboard).is_none()
            && std::mem::take(&mut self.has_overlaid)
    }

    fn notice(&self, keyboard: &Keyboard) -> Option<String> {
        let report = self.report.as_ref().filter(|_| keyboard.is_terminal())?;
        let (why, leave) = (&report.message, keyboard.leave_key());
        Some(match &report.prompt {
            _ if keyboard.answer.is_withdrawn() => {
                "[boxterm: that answer is no longer wanted; press Enter to type again]".into()
            }
            Some(Prompt { text, wants_answer: true }) => {
                let cols = usize::from(keyboard.size.unwrap_or(Size::DEFAULT).cols);
                // Its question is at its end.
                format!(
                    "{ASKS}{}",
                    cut_start(&text.replace('\n', " "), cols.saturating_sub(ASKS.len() + 1))
                )
            }
            Some(Prompt { text, .. }) => format!("[boxterm: keys are ignored for now] {text}"),
            None if report.state == LinkState::Up => return None,
            None if report.needs_person => {
                format!("[boxterm: the link is down; a key tries again] {why}")
            }
            None => format!("[boxterm: the link is down, reconnecting; {leave} leaves] {why}"),
        })
    }
}
