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
        if may_read && !self.shared.echo.has_passed_some() { self.room_for_all() } else { 0 }
    }

    /// While it is true, output is to come by [`Event::PrintedAside`].
    pub fn sifts_output(&self) -> bool {
        self.shared.echo.is_hiding()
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
            self.clients.pose(queries, &mut self.shared, now);
        }
        self.report_size(false);
    }

    fn room_for_all(&self) -> usize {
        let Self { clients, runs, shared, .. } = self;
        shared.output.room().min(clients.output_room(shared)).min(runs.output_room(shared))
    }

    /// Also empties the ring's window, in which the driver has left the bytes as they were read.
    pub(super) fn take_sifted(&mut self, now: Instant) {
        let Shared { output, echo, .. } = &mut self.shared;
        let passed = echo.take_passed(output.room_for_held());
        output.ring_mut().push(&passed);
        self.take_output(now);
    }

    pub(super) fn take_rest_of_sifted(&mut self, now: Instant) {
        if self.shared.echo.has_passed_some() && self.room_for_all() > 0 {
            self.take_sifted(now);
        }
    }
}
