//! What others can know of a session without asking it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::protocol::{Instance, SessionInfo, Timestamp};

/// What the task publishes, so that `ls` never waits for a busy session.
pub struct Status {
    pub info: SessionInfo,
    pub active_at: Timestamp,
    pub orphan_at: Option<Instant>,
    /// The sessions inside which clients of this one run.
    pub shown_in: Vec<Instance>,
}

impl Status {
    pub fn info(&self) -> SessionInfo {
        let until = self.info.close.as_ref().map_or_else(Timestamp::now, |close| close.at);
        let left = self.orphan_at.map(|at| at.saturating_duration_since(Instant::now()));
        SessionInfo {
            age_secs: until.secs_since(self.info.created_at),
            idle_secs: until.secs_since(self.active_at),
            orphan_secs_left: left.map(|left| left.as_secs_f64().ceil() as u64),
            ..self.info.clone()
        }
    }
}

#[derive(Clone)]
pub struct SharedStatus(Arc<Mutex<Status>>);

impl SharedStatus {
    pub fn new(status: Status) -> Self {
        Self(Arc::new(Mutex::new(status)))
    }

    pub fn info(&self) -> SessionInfo {
        self.lock().info()
    }

    pub fn lock(&self) -> MutexGuard<'_, Status> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
