//! Scripts that wait for a session to print something, or to end.

use std::task::Context;
use std::time::{Duration, Instant};

use regex::Regex;
use tokio::task::block_in_place;

use super::handle::{Reply, WaitRequest};
use crate::protocol::{ApiError, Close, Waited};
use crate::server::replay::Output;
use crate::vt::PlainText;

/// A match may be spread over this much text, however many reads that took.
const MAX_MATCH: usize = 16 * 1024;
/// A full-screen program draws out of order, so the screen is searched too, at most this often.
const SCREEN_EVERY: Duration = Duration::from_millis(100);

struct Waiter {
    pattern: Option<Regex>,
    plain: PlainText,
    /// Text before this is there only so that `^` and `\b` are judged rightly.
    search_from: usize,
    sees_screen: bool,
    until: Option<Instant>,
    reply: Reply<Waited>,
}

impl Waiter {
    fn search_output(&mut self) -> Option<String> {
        let text = &mut self.plain.text;
        let found = self
            .pattern
            .as_ref()?
            .find_at(text, self.search_from)
            .map(|found| found.as_str().into());
        if text.len() > 2 * MAX_MATCH {
            text.drain(..text.floor_char_boundary(text.len() - MAX_MATCH - 8));
            self.search_from = text.ceil_char_boundary(1);
        }
        found
    }

    fn search_screen(&self, screen: &str) -> Option<String> {
        let pattern = self.pattern.as_ref().filter(|_| self.sees_screen)?;
        pattern.find(screen).map(|found| found.as_str().into())
    }
}

#[derive(Default)]
pub struct Waits {
    waiters: Vec<Waiter>,
    screen_due: Option<Instant>,
}

impl Waits {
    pub fn len(&self) -> usize {
        self.waiters.len()
    }

    pub fn are_searching(&self) -> bool {
        self.waiters.iter().any(|waiter| waiter.pattern.is_some())
    }

    pub fn add(&mut self, request: WaitRequest, reply: Reply<Waited>, output: &mut Output) {
        let WaitRequest { pattern, since, until } = request;
        let (searches, sees_screen) = (pattern.is_some(), since.is_none());
        let plain = match since {
            _ if !searches => PlainText::default(),
            Some(offset) => output.text_since(offset, false),
            // A match may have begun on the line that is being printed.
            None => output.line_so_far(),
        };
        self.waiters.push(Waiter { pattern, plain, search_from: 0, sees_screen, until, reply });
        self.answer(output.end(), Waiter::search_output);
        if searches && sees_screen {
            self.search_screen(output);
        }
    }

    /// Searches `bytes`, which are about to be appended to `output`.
    pub fn search_output(&mut self, bytes: &[u8], output: &Output, now: Instant) {
        if !self.are_searching() {
            return;
        }
        output.scanner().scan(bytes, |token, _| {
            let searching = self.waiters.iter_mut().filter(|waiter| waiter.pattern.is_some());
            searching.for_each(|waiter| waiter.plain.push(&token));
        });
        self.answer(output.end() + bytes.len() as u64, Waiter::search_output);
        if self.waiters.iter().any(|waiter| waiter.sees_screen && waiter.pattern.is_some()) {
            self.screen_due.get_or_insert(now + SCREEN_EVERY);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.waiters.iter().filter_map(|waiter| waiter.until).chain(self.screen_due).min()
    }

    /// Searches the screen when that is due, and always before giving up on a wait.
    pub fn keep_time(&mut self, output: &mut Output, now: Instant) {
        if self.deadline().is_none_or(|at| now < at) {
            return;
        }
        self.catch_up(output);
        let is_late = |waiter: &mut Waiter| waiter.until.is_some_and(|at| now >= at);
        for waiter in self.waiters.extract_if(.., is_late) {
            let _ = waiter.reply.send(Ok(Waited::Timeout));
        }
    }

    /// Searches the screen if it has changed since it was last searched.
    pub fn catch_up(&mut self, output: &mut Output) {
        if self.screen_due.is_some() {
            block_in_place(|| self.search_screen(output));
        }
    }

    fn search_screen(&mut self, output: &mut Output) {
        self.screen_due = None;
        let screen = output.screen_text(false, true);
        self.answer(output.end(), |waiter| waiter.search_screen(&screen));
    }

    pub fn forget_abandoned(&mut self, cx: &mut Context<'_>) {
        self.waiters.retain_mut(|waiter| waiter.reply.poll_closed(cx).is_pending());
    }

    pub fn end(&mut self, close: &Close) {
        for waiter in self.waiters.drain(..) {
            let _ = waiter.reply.send(Ok(Waited::Ended { close: close.clone() }));
        }
    }

    /// Tells each to ask the next server.
    pub fn interrupt(&mut self, error: &ApiError) {
        for waiter in self.waiters.drain(..) {
            let _ = waiter.reply.send(Err(error.clone()));
        }
    }

    fn answer(&mut self, offset: u64, mut search: impl FnMut(&mut Waiter) -> Option<String>) {
        for index in (0..self.waiters.len()).rev() {
            if let Some(text) = search(&mut self.waiters[index]) {
                let _ = self.waiters.remove(index).reply.send(Ok(Waited::Matched { text, offset }));
            }
        }
    }
}
