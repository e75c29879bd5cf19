//! A session's output and input, as its clients and runs act on them.

use std::time::SystemTime;

use super::event::Effects;
use super::input::{InputQueue, TypedLine};
use super::job_queue::JobQueue;
use super::outage::HeldKeys;
use super::status::StatusTracker;
use crate::protocol::{LinkReport, LinkState, Offset};
use crate::server::output::Output;
use crate::term::{InputPieces, is_keys};

/// A session's output and input, and its effects that the driver has yet to take.
pub struct SessionIo {
    pub output: Output,
    pub input: InputQueue,
    pub typing: TypedLine,
    pub status: StatusTracker,
    pub jobs: JobQueue,
    /// What a pipe sends is for the shell, never for a password prompt, so meanwhile it waits.
    pub is_connecting: bool,
    /// As of the runs' last update.
    pub has_clients: bool,
    /// Of a durable session, once its bridge has reported.
    pub link: Option<Box<LinkReport>>,
    /// Only for a durable session.
    pub outage: Option<Box<HeldKeys>>,
    pub effects: Effects,
}

impl SessionIo {
    /// For keys from a pipe or from `send`, which are never dropped.
    pub fn type_in(&mut self, bytes: &[u8]) {
        self.outage.iter_mut().for_each(|outage| outage.note(bytes));
        self.queue_keys(bytes);
    }

    /// For keys from a terminal, which can go stale.
    pub fn press(&mut self, bytes: &[u8]) {
        let passed = self.outage.as_mut().map(|outage| outage.press(bytes, self.output.modes()));
        self.queue_keys(passed.as_deref().unwrap_or(bytes));
    }

    fn queue_keys(&mut self, bytes: &[u8]) {
        if !self.status.is_empty() && InputPieces(bytes).any(|(piece, _)| is_keys(piece)) {
            self.status.note_typing();
        }
        self.typing.note_keys(bytes, &self.output);
        self.input.type_in(bytes);
    }

    pub fn note_link(&mut self, report: LinkReport, now: SystemTime) {
        match (&mut self.outage, report.state) {
            (Some(outage), LinkState::Up) => {
                let keys = outage.end(self.output.modes(), now);
                self.queue_keys(&keys);
            }
            // Before the first link there is no message, and keys are for ssh's own questions.
            (Some(outage), LinkState::Down) if !report.message.is_empty() => outage.begin(now),
            _ => {}
        }
        self.link = Some(report.into());
    }

    /// True while a durable shell that has started cannot be reached.
    pub fn has_outage(&self) -> bool {
        self.outage.as_ref().is_some_and(|outage| outage.is_under_way())
    }

    /// How much has been printed, and how much typed.
    pub fn traffic(&self) -> (Offset, u64) {
        (self.output.end(), self.input.typed())
    }

    pub fn is_link_down(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.state == LinkState::Down)
    }
}
