//! What others can know of a session without asking it.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::activity::{ActivityHints, ActivityProbe};
use crate::os::lock;
use crate::protocol::{Close, Instance, LinkReport, SessionInfo, State, Timestamp, printable};
use crate::server::output::Output;

/// What the task publishes, so that `ls` never waits for a busy session.
pub struct Summary {
    pub info: SessionInfo,
    /// When there was last input or output.
    pub active_at: Timestamp,
    /// When it is ended for having no client: whatever it is doing, and unless it is busy.
    pub orphan_at: Option<Instant>,
    pub idle_at: Option<Instant>,
    /// The sessions inside which clients of this one run.
    pub shown_in: Vec<Instance>,
    pub hints: ActivityHints,
    /// Its shell is being hung up, or has exited.
    pub is_ending: bool,
}

impl Summary {
    pub fn new(info: SessionInfo) -> Self {
        let until = info.close.as_ref().map_or_else(Timestamp::now, |close| close.at);
        let active_at = Timestamp(until.0 - Duration::from_secs(info.idle_secs));
        let (orphan_at, idle_at, shown_in, hints, is_ending) = Default::default();
        Self { info, active_at, orphan_at, idle_at, shown_in, hints, is_ending }
    }

    /// True if the title has changed.
    pub fn retitle(&mut self, title: &str) -> bool {
        let info = &mut self.info;
        let is_new = info.close.is_none() && info.title != title && info.title != printable(title);
        if is_new {
            info.title = printable(title);
        }
        is_new
    }

    pub fn set_traffic(&mut self, output: &Output, typed: u64, now: Timestamp) {
        let info = &mut self.info;
        if (info.bytes_in, info.bytes_out) != (typed, output.end().0) {
            (info.bytes_in, info.bytes_out, self.active_at) = (typed, output.end().0, now);
        }
        (info.cols, info.rows, info.buffer_bytes) =
            (output.size().cols, output.size().rows, output.kept());
    }

    pub fn set_link(&mut self, report: &LinkReport) {
        (self.info.link, self.info.link_message) =
            (Some(report.state), printable(&report.explain()));
    }

    pub fn set_clients<'a>(
        &mut self,
        count: usize,
        shown_in: impl Iterator<Item = &'a Instance> + Clone,
    ) {
        self.info.clients = count;
        self.info.state = if count == 0 { State::Detached } else { State::Attached };
        if !self.shown_in.iter().eq(shown_in.clone()) {
            self.shown_in = shown_in.cloned().collect();
        }
    }

    pub fn close(&mut self, close: Close) {
        self.set_clients(0, [].iter());
        self.info.link_message.clear();
        (self.info.state, self.info.close) = (State::Closed, Some(close));
        (self.orphan_at, self.idle_at) = (None, None);
    }

    /// Until it is ended for having no client.
    pub fn secs_left(&self, is_busy: bool) -> Option<u64> {
        let at = self.orphan_at.into_iter().chain(self.idle_at.filter(|_| !is_busy)).min()?;
        Some(at.saturating_duration_since(Instant::now()).as_secs_f64().ceil() as u64)
    }

    pub fn info(&self) -> SessionInfo {
        let until = self.info.close.as_ref().map_or_else(Timestamp::now, |close| close.at);
        SessionInfo {
            age_secs: until.secs_since(self.info.created_at),
            idle_secs: until.secs_since(self.active_at),
            orphan_secs_left: self.secs_left(false),
            ..self.info.clone()
        }
    }
}

/// A summary that the session writes, and anyone can read.
#[derive(Clone)]
pub struct SharedSummary(Arc<Mutex<Summary>>);

impl SharedSummary {
    pub fn new(summary: Summary) -> Self {
        Self(Arc::new(Mutex::new(summary)))
    }

    pub fn info(&self) -> SessionInfo {
        self.lock().info()
    }

    pub fn probe(&self) -> ActivityProbe {
        let summary = self.lock();
        ActivityProbe::new(&summary.info, summary.hints.clone())
    }

    pub fn lock(&self) -> MutexGuard<'_, Summary> {
        lock(&self.0)
    }
}
