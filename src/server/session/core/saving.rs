//! What a core is made from, and how it keeps that up to date for the next server.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Core;
use super::input_log::{InputContext, OpenQueries, SavedInput};
use super::orphan::TimeLeft;
use super::timers::Timer;
use crate::os::memory::{Memory, Word};
use crate::protocol::{Keep, KeepRule};
use crate::server::output::Output;

/// A session's state as it was read from shared memory, or as a new session has it.
pub struct Saved {
    /// Where `output` is, and where the rest is to be saved.
    pub memory: Arc<Memory>,
    pub output: Output,
    pub input: SavedInput,
    pub keep: Keep,
    pub time_left: TimeLeft<Duration>,
    pub expected_back: usize,
}

impl Saved {
    pub fn new(memory: Arc<Memory>, output: Output, keep: Keep) -> Self {
        Self {
            memory,
            output,
            input: SavedInput::default(),
            keep,
            time_left: TimeLeft::default(),
            expected_back: 0,
        }
    }

    /// From what the last server left in `memory`. The caller adds `time_left`, which takes a clock.
    pub fn recover(memory: Arc<Memory>, capacity: usize, keep: Keep) -> std::io::Result<Self> {
        let (output, input) = (Output::recover(&memory, capacity)?, SavedInput::recover(&memory)?);
        let expected_back = memory.get(Word::ExpectedBack) as u16 as usize;
        Ok(Self { input, expected_back, ..Self::new(memory, output, keep) })
    }
}

impl Core {
    /// Makes all that has changed safe from a crash. Call it before anyone can learn of a change: before
    /// a frame is sent, an effect applied, or the shell written to. `writing` is how many bytes of
    /// [`Self::input`] are about to be written.
    pub fn save(&mut self, writing: usize) {
        let Self { clients, runs, shared, log, .. } = self;
        let mut open: Vec<_> = clients
            .awaited_queries()
            .chain(shared.work.queries())
            .chain(runs.held_queries())
            .copied()
            .collect();
        open.sort_by_key(|asked| asked.end);
        let queries = OpenQueries { open, seen_to: shared.output.last_query() };
        let outage = shared.outage.as_ref().map(|outage| outage.to_saved()).unwrap_or_default();
        let context =
            InputContext { queries, typing: shared.typing, runs: runs.to_saved(), outage };
        log.save(&shared.input, context, clients.take_unsaved_counts(), || clients.counts());
        log.mark_written(&shared.input, writing);
    }

    /// How many clients and waits the next server should expect.
    pub fn expected_back(&self) -> usize {
        let present = self.clients.worth_waiting_for() + self.waits.len();
        self.restart.expected_back() + if self.restart.is_under_way() { 0 } else { present }
    }

    /// When it is to be ended as an orphan or, if it has ended, its output forgotten.
    pub fn lasts_until(&self) -> TimeLeft<Instant> {
        match self.timers.get(Timer::ForgetOutput) {
            longest @ Some(_) => TimeLeft { longest, idle: None },
            // While its clients are expected back, it counts as having them.
            None if self.restart.expected_back() > 0 => TimeLeft { longest: None, idle: None },
            None => self.orphan.deadlines(&self.timers),
        }
    }

    pub fn keep_rule(&self) -> KeepRule {
        self.orphan.rule
    }
}
