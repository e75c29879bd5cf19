//! Keeps a session's summary up to date, and tells the observer.

use std::sync::Arc;

use crate::os::memory::Memory;
use crate::protocol::{EventKind, Offset, Size, Timestamp};
use crate::server::output::Output;
use crate::server::session::core::{Core, Now};
use crate::server::session::summary::SharedSummary;
use crate::server::session::{Observer, SessionEvent};

/// The writing end of a session's summary.
pub struct Publisher {
    pub summary: SharedSummary,
    pub observer: Arc<dyn Observer>,
    /// Only if the session is recorded.
    recorded: Option<Box<Recorded>>,
}

/// What a recorded session needs to pass its output on.
struct Recorded {
    memory: Arc<Memory>,
    /// What the observer was last sent.
    told: Option<(Offset, Size)>,
}

impl Publisher {
    pub fn new(summary: SharedSummary, observer: Arc<dyn Observer>, memory: Arc<Memory>) -> Self {
        let recorded = summary.lock().info.recorded.then(|| Recorded { memory, told: None }.into());
        Self { summary, observer, recorded }
    }

    /// Call it after each batch of output, before that can leave the buffer.
    pub fn offer_to_record(&mut self, output: &Output) {
        let now = Some((output.end(), output.size()));
        if let Some(Recorded { memory, told }) = self.recorded.as_deref_mut()
            && std::mem::replace(told, now) != now
        {
            self.observer
                .clone()
                .notify(SessionEvent::Recordable { output, memory }, &self.summary);
        }
    }

    /// Returns when there was last input or output.
    pub fn publish(&self, core: &Core, now: Now) -> Timestamp {
        let mut summary = self.summary.lock();
        let (typed, printed) = (summary.info.bytes_in, summary.info.bytes_out);
        let is_retitled = summary.retitle(core.output().title());
        core.describe(&mut summary, now);
        let (typed, printed) = (summary.info.bytes_in - typed, summary.info.bytes_out - printed);
        let active_at = summary.active_at;
        drop(summary);
        if typed + printed > 0 {
            self.emit(SessionEvent::Traffic { typed, printed });
        }
        if is_retitled {
            self.emit(SessionEvent::Changed(EventKind::Title));
        }
        active_at
    }

    pub fn has_closed(&self) -> bool {
        self.summary.lock().info.close.is_some()
    }

    pub fn emit(&self, event: SessionEvent<'_>) {
        self.observer.clone().notify(event, &self.summary);
    }
}
