//! Keeps up to date what the keeper and the next server know of a session, beside what its core saves.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crate::os::memory::{Memory, Word};
use crate::os::monotonic_millis;
use crate::protocol::{Keep, Timestamp};
use crate::server::keeping::Kept;
use crate::server::session::core::{Core, Now};
use crate::server::stored::{SessionRecord, StoredKeep};

pub struct Saver {
    memory: Arc<Memory>,
    /// `None` for a session that has nothing worth keeping but its close.
    kept: Option<Kept>,
    /// These are as they were last saved.
    keep: (Keep, bool),
    lasts_until: Option<Option<Instant>>,
}

impl Saver {
    pub fn new(memory: Arc<Memory>, kept: Option<Kept>, keep: (Keep, bool)) -> Self {
        Self { memory, kept, keep, lasts_until: None }
    }

    pub fn save(&mut self, core: &Core, now: Now) {
        self.memory.set(Word::ExpectedBack, core.expected_back() as u64);
        let until = core.lasts_until();
        if self.lasts_until.replace(until) != Some(until) {
            let left = until.map(|at| at.saturating_duration_since(now.instant).as_millis() as u64);
            self.memory.set(Word::Deadline, left.map_or(0, |left| monotonic_millis() + left));
        }
        if std::mem::replace(&mut self.keep, core.keep()) != self.keep {
            let (keep, while_busy) = self.keep;
            self.edit(|record| {
                (record.keep, record.info.keep_while_busy) = (StoredKeep(keep.0), while_busy)
            });
        }
    }

    pub fn save_active_at(&self, at: Timestamp) {
        self.memory.set(Word::ActiveAt, at.secs_since(Timestamp(SystemTime::UNIX_EPOCH)));
    }

    pub fn edit(&self, change: impl FnOnce(&mut SessionRecord)) {
        if let Some(kept) = &self.kept {
            edit(kept, change);
        }
    }

    pub fn release(&mut self) {
        self.kept.take().inspect(Kept::release);
    }
}

pub fn edit(kept: &Kept, change: impl FnOnce(&mut SessionRecord)) {
    kept.update(|held| {
        let mut record = SessionRecord::of(&held.hold).expect("this server has read or written it");
        change(&mut record);
        record.write_to(held);
    });
}

/// What is left on the timer that the last server, or the keeper, started.
pub fn time_left(memory: &Memory) -> Option<Duration> {
    let deadline = Some(memory.get(Word::Deadline)).filter(|&deadline| deadline > 0)?;
    Some(Duration::from_millis(deadline.saturating_sub(monotonic_millis())))
}

/// `None` if it was never saved.
pub fn idle_secs(memory: &Memory) -> Option<u64> {
    let now = Timestamp::now().secs_since(Timestamp(SystemTime::UNIX_EPOCH));
    Some(memory.get(Word::ActiveAt)).filter(|&at| at > 0).map(|at| now.saturating_sub(at))
}
