//! How much the shell may be read, and what follows when it has been.

use std::time::Instant;

use super::Core;
use super::restart::Restart;
use super::shared::Shared;
use super::timers::Timer;
use crate::os::memory::Ring;
use crate::protocol::Offset;

impl Core {
    /// How many bytes may be read from the shell now.
    pub fn output_room(&self) -> usize {
        let Shared { output, work, .. } = &self.shared;
        // Whoever came before the first byte must miss none. And a query is answered for the moment
        // that it was asked, so what led up to it must stay in the buffer.
        let is_first = output.end() == Offset(0);
        let waits_for_work = work.tasks().any(|task| is_first || task.is_answer());
        let may_read = self.life.has_shell() && self.restart == Restart::None && !waits_for_work;
        if may_read { self.room_for_all() } else { 0 }
    }

    /// For reading the shell into. [`Event::Printed`] must follow.
    pub fn ring_mut(&mut self) -> &mut Ring {
        self.shared.output.ring_mut()
    }

    pub(super) fn take_output(&mut self, now: Instant) {
        self.timers.set(Timer::HoldKeys, None);
        self.orphan.note_output(&mut self.timers, now);
        let queries = self.shared.output.catch_up();
        if !queries.is_empty() {
            let is_taken = self.clients.pose(&queries, !self.runs.has_turn(), &self.shared, now);
            if !is_taken {
                self.shared.work.answer(self.runs.hold_queries(queries));
            }
        }
        self.report_size(false);
    }

    fn room_for_all(&self) -> usize {
        let Self { clients, runs, shared, .. } = self;
        shared.output.room().min(clients.output_room(shared)).min(runs.output_room(shared))
    }
}
