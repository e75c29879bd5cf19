//! Keeps a session's status up to date, and tells the observer.

use std::sync::Arc;

use crate::protocol::{EventKind, Timestamp};
use crate::server::session::core::{Core, Now};
use crate::server::session::events::{Observer, SessionEvent};
use crate::server::session::status::SharedStatus;

pub struct Publisher {
    pub status: SharedStatus,
    pub observer: Arc<dyn Observer>,
}

impl Publisher {
    /// Returns when there was last input or output.
    pub fn publish(&self, core: &Core, now: Now) -> Timestamp {
        let mut status = self.status.lock();
        let (typed, printed) = (status.info.bytes_in, status.info.bytes_out);
        let is_retitled = status.retitle(core.output().title());
        core.describe(&mut status, now);
        let (typed, printed) = (status.info.bytes_in - typed, status.info.bytes_out - printed);
        let active_at = status.active_at;
        drop(status);
        if typed + printed > 0 {
            self.emit(SessionEvent::Traffic { typed, printed });
        }
        if is_retitled {
            self.emit(SessionEvent::Changed(EventKind::Title));
        }
        active_at
    }

    pub fn has_closed(&self) -> bool {
        self.status.lock().info.close.is_some()
    }

    pub fn emit(&self, event: SessionEvent<'_>) {
        self.observer.clone().notify(event, &self.status);
    }
}
