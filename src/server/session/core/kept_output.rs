//! How long a session's output is kept once it has ended. The timer is all the state that this has,
//! so the next server needs no more.

use std::time::Instant;

use super::Core;
use super::timers::Timer;
use crate::keeper::{KEEP_OUTPUT_FOR, KEEP_UNSEEN_FOR};
use crate::protocol::{Close, KeptOutput, Offset};

impl Core {
    pub(super) fn keep_output_after(&mut self, close: &Close, now: Instant) {
        let is_unseen = close.unattended && self.shared.output.end() > Offset(0);
        let keep = if is_unseen { KEEP_UNSEEN_FOR } else { KEEP_OUTPUT_FOR };
        self.timers.set(Timer::ForgetOutput, now + keep);
    }

    pub(super) fn note_output_seen(&mut self, now: Instant) {
        let until = self.timers.get(Timer::ForgetOutput);
        self.timers.set(Timer::ForgetOutput, until.map(|at| at.min(now + KEEP_OUTPUT_FOR)));
    }

    pub(super) fn kept_output(&self, now: Instant) -> Option<KeptOutput> {
        let until = self.timers.get(Timer::ForgetOutput).filter(|_| self.has_output())?;
        Some(if until > now + KEEP_OUTPUT_FOR { KeptOutput::Unseen } else { KeptOutput::Seen })
    }
}
