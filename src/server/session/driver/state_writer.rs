//! Keeps up to date what the keeper and the next server know of a session, beside what its core saves.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crate::keeper::client::KeeperHandle;
use crate::os::memory::{Memory, Word};
use crate::os::sys::monotonic_millis;
use crate::protocol::{Keep, KeepRule, Timestamp};
use crate::server::session::core::{Core, Now, SavedState, TimeLeft};
use crate::server::stored::StoredSession;

/// What was last stored, so that only changes are.
pub struct StateWriter {
    memory: Arc<Memory>,
    /// `None` for a session that has nothing worth keeping but its close.
    keeper: Option<KeeperHandle>,
    /// These are as they were last saved.
    keep: KeepRule,
    lasts_until: Option<TimeLeft<Instant>>,
}

impl StateWriter {
    pub fn new(memory: Arc<Memory>, keeper: Option<KeeperHandle>, keep: KeepRule) -> Self {
        Self { memory, keeper, keep, lasts_until: None }
    }

    pub fn save(&mut self, core: &Core, now: Now) {
        self.memory.set(Word::ExpectedBack, core.expected_back() as u64);
        let until = core.lasts_until();
        if self.lasts_until.replace(until) != Some(until) {
            for (word, at) in [(Word::Deadline, until.longest), (Word::IdleDeadline, until.idle)] {
                let left =
                    at.map(|at| at.saturating_duration_since(now.instant).as_millis() as u64);
                self.memory.set(word, left.map_or(0, |left| monotonic_millis() + left));
            }
        }
        if std::mem::replace(&mut self.keep, core.keep_rule()) != self.keep {
            self.edit(|stored| {
                stored.info.set_keep_rule(self.keep);
                stored.keep = self.keep.keep;
            });
        }
    }

    /// What was last saved, in a new mapping of the memory.
    pub fn load(&self, capacity: usize) -> io::Result<SavedState> {
        load(self.memory.fd(), capacity, self.keep.keep)
    }

    pub fn save_active_at(&self, at: Timestamp) {
        self.memory.set(Word::ActiveAt, at.secs_since(Timestamp(SystemTime::UNIX_EPOCH)));
    }

    pub fn edit(&self, change: impl FnOnce(&mut StoredSession)) {
        if let Some(keeper) = &self.keeper {
            edit(keeper, change);
        }
    }

    pub fn release(&mut self) {
        self.keeper.take().inspect(KeeperHandle::release);
    }
}

pub fn edit(keeper: &KeeperHandle, change: impl FnOnce(&mut StoredSession)) {
    keeper.update(|kept| {
        let mut stored =
            StoredSession::of(&kept.record).expect("this server has read or written it");
        change(&mut stored);
        stored.write_to(kept);
    });
}

pub fn load(memory: Option<Arc<OwnedFd>>, capacity: usize, keep: Keep) -> io::Result<SavedState> {
    let memory = Memory::open(memory.ok_or_else(|| io::Error::other("it had no shared memory"))?)?;
    let time_left = time_left(&memory);
    Ok(SavedState { time_left, ..SavedState::recover(memory, capacity, keep)? })
}

/// What is left on the timers that the last server, or the keeper, started.
fn time_left(memory: &Memory) -> TimeLeft<Duration> {
    let left = |word| {
        let deadline = Some(memory.get(word)).filter(|&deadline| deadline > 0)?;
        Some(Duration::from_millis(deadline.saturating_sub(monotonic_millis())))
    };
    TimeLeft { longest: left(Word::Deadline), idle: left(Word::IdleDeadline) }
}

/// `None` if it was never saved.
pub fn idle_secs(memory: &Memory) -> Option<u64> {
    let now = Timestamp::now().secs_since(Timestamp(SystemTime::UNIX_EPOCH));
    Some(memory.get(Word::ActiveAt)).filter(|&at| at > 0).map(|at| now.saturating_sub(at))
}
