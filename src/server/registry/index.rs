//! The live sessions by name, and the ones that have ended.

use std::collections::{BTreeMap, VecDeque};

use crate::keeper::KEEP_OUTPUT_FOR;
use crate::protocol::{Instance, KeptOutput, Reason, SessionInfo, Target, Timestamp};
use crate::server::journal::history::MAX_REMEMBERED;
use crate::server::session::Handle;

/// This many of the last to end keep it for [`KEEP_OUTPUT_FOR`], whatever else is kept.
const RECENT: usize = 64;
/// Beside those. Each holds a descriptor.
pub const MAX_UNSEEN: usize = 256;
/// A session that ran this long is worth more than one that did not.
const LONG_SECS: u64 = 60;
/// What a session takes beside its buffer and its screen.
const OVERHEAD: usize = 100 << 10;
const BYTES_PER_CELL: usize = 24;

/// A session that has ended, with its handle if its output is still kept.
pub struct Ended {
    pub info: SessionInfo,
    /// Its task, for as long as that holds its output.
    pub handle: Option<Handle>,
}

impl Ended {
    fn describe(&self) -> SessionInfo {
        let seen = |info: &SessionInfo| (info.kept_output, info.status.clone());
        let now = self.handle.as_ref().map(|handle| seen(&handle.summary.lock().info));
        let (kept_output, status) = now.unwrap_or_default();
        SessionInfo { kept_output, status, ..self.info.clone() }
    }
}

/// The registry's tables.
#[derive(Default)]
pub struct Index {
    live: BTreeMap<Target, Handle>,
    /// Oldest first.
    ended: VecDeque<Ended>,
}

impl Index {
    pub fn live(&self) -> &BTreeMap<Target, Handle> {
        &self.live
    }

    pub fn ended(&self) -> &VecDeque<Ended> {
        &self.ended
    }

    /// `handle` is `None` for a session of which only the close is left.
    pub fn add(&mut self, info: SessionInfo, handle: Option<Handle>) {
        match handle {
            Some(handle) if info.close.is_none() => drop(self.live.insert(info.target(), handle)),
            handle => {
                if self.ended.len() == MAX_REMEMBERED {
                    let oldest = self.ended.iter().position(|ended| ended.handle.is_none());
                    self.ended.remove(oldest.unwrap_or(0));
                }
                self.ended.push_back(Ended { info, handle });
            }
        }
    }

    /// Drops the outputs for which there is no room.
    pub fn trim(&mut self, bound: RetentionLimit) {
        let kept = (0..self.ended.len())
            .rev()
            .zip(&self.ended)
            .filter(|(_, ended)| ended.handle.is_some());
        let kept = kept.map(|(later, ended)| Candidate { info: ended.describe(), later });
        for Candidate { info, later } in surplus(kept.collect(), bound, Timestamp::now()) {
            if info.kept_output == Some(KeptOutput::Unseen) {
                tracing::info!(parent: None, session = info.id, instance = %info.instance, "no room to keep an output that nobody has seen");
            }
            self.ended.iter_mut().nth_back(later).into_iter().for_each(|ended| ended.handle = None);
        }
    }

    /// Frees the name of a session that has ended.
    pub fn close(&mut self, info: SessionInfo) {
        let handle = self.live.remove(&info.target());
        self.add(info, handle);
    }

    /// For a close of which more has become known.
    pub fn amend(&mut self, info: &SessionInfo) {
        let ended = self.ended.iter_mut().rfind(|ended| ended.info.instance == info.instance);
        ended.into_iter().for_each(|ended| ended.info.close.clone_from(&info.close));
    }

    pub fn forget_output(&mut self, instance: &Instance) {
        if let Some(ended) = self.ended.iter_mut().rfind(|ended| ended.info.instance == *instance) {
            ended.handle = None;
        }
    }

    /// Files a live session under the name that it now has.
    pub fn rename(&mut self, info: &SessionInfo) {
        let old = self.live.iter().find(|(_, handle)| handle.instance == info.instance);
        let handle = old.map(|(name, _)| name.clone()).and_then(|name| self.live.remove(&name));
        self.add(info.clone(), handle);
    }

    pub fn find_live(&self, target: &Target, instance: Option<&Instance>) -> Option<&Handle> {
        let named = self.live.get(target);
        let Some(instance) = instance else { return named };
        let found = named.into_iter().chain(self.live.values()).find(|it| it.instance == *instance);
        found.filter(|handle| handle.summary.lock().info.is(target, Some(instance)))
    }

    /// The last to end, among those that `is_wanted` takes.
    pub fn last_ended(&self, is_wanted: impl Fn(&SessionInfo) -> bool) -> Option<&Ended> {
        self.ended.iter().rfind(|ended| is_wanted(&ended.info))
    }

    /// The last of this name to end, leaving out the instance `except`.
    pub fn last_called(&self, target: &Target, except: Option<&Instance>) -> Option<&Ended> {
        self.last_ended(|info| info.is(target, None) && Some(&info.instance) != except)
    }

    /// Live sessions by name, then ended ones, newest first.
    pub fn list(&self, with_ended: bool) -> Vec<SessionInfo> {
        let live =
            self.live.values().map(Handle::info).filter(|info| with_ended || info.close.is_none());
        let ended = self.ended.iter().rev().filter(|_| with_ended).map(Ended::describe);
        live.chain(ended).collect()
    }
}

/// A limit on the output that ended sessions keep.
#[derive(Clone, Copy)]
pub struct RetentionLimit {
    pub sessions: usize,
    pub bytes: usize,
}

/// An ended session that has its output.
pub struct Candidate {
    pub info: SessionInfo,
    /// How many have ended since.
    pub later: usize,
}

/// Those of `kept`, which has the oldest first, that are to give it up.
pub fn surplus(mut kept: Vec<Candidate>, bound: RetentionLimit, now: Timestamp) -> Vec<Candidate> {
    kept.retain(|one| {
        let age = one.info.close.as_ref().map_or(0, |close| now.secs_since(close.at));
        one.later >= RECENT || (was_left(&one.info) && age >= KEEP_OUTPUT_FOR.as_secs())
    });
    let mut surplus = Vec::from_iter(kept.extract_if(.., |one| !was_left(&one.info)));
    kept.sort_by_key(|one| worth(&one.info));
    let (mut sessions, mut bytes) = (0, 0);
    for one in kept.into_iter().rev() {
        let with_it = (sessions + 1, bytes + cost(&one.info));
        match with_it.0 <= bound.sessions && with_it.1 <= bound.bytes {
            true => (sessions, bytes) = with_it,
            false => surplus.push(one),
        }
    }
    surplus
}

/// It ended with nobody there, though someone may have seen it since.
fn was_left(info: &SessionInfo) -> bool {
    info.bytes_out > 0 && info.close.as_ref().is_some_and(|close| close.unattended)
}

/// Among equals, the latest is kept.
fn worth(info: &SessionInfo) -> (bool, u8) {
    let has_failed = info.close.as_ref().is_some_and(|close| {
        close.status() != 0 && !matches!(close.reason, Reason::Killed | Reason::BoxReleased)
    });
    let is_unseen = info.kept_output == Some(KeptOutput::Unseen);
    (is_unseen, 2 * u8::from(has_failed) + u8::from(info.age_secs >= LONG_SECS))
}

/// A buffer that has overflowed has a screen beside it, and may have as much again in kept lines.
fn cost(info: &SessionInfo) -> usize {
    let more = info.buffer_bytes + 2 * BYTES_PER_CELL * info.size().cells();
    OVERHEAD + info.buffer_bytes + if info.bytes_out > info.buffer_bytes as u64 { more } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Close;

    /// Each is a name, a status, how long it ran, and its bytes. They ended in this order, an hour ago.
    fn given_up(ended: &[(&str, u8, u64, usize)], bound: RetentionLimit) -> Vec<String> {
        let one = |&(name, code, age_secs, bytes): &(&str, u8, u64, usize)| {
            let close =
                Close { code: Some(code), unattended: true, ..Close::new(Reason::Exited, "") };
            let info = SessionInfo {
                id: name.into(),
                age_secs,
                buffer_bytes: bytes,
                bytes_out: bytes as u64,
                close: Some(close),
                kept_output: Some(if name == "seen" {
                    KeptOutput::Seen
                } else {
                    KeptOutput::Unseen
                }),
                ..crate::testing::session_info()
            };
            Candidate { info, later: 0 }
        };
        let now = Timestamp(Timestamp::now().0 + 6 * KEEP_OUTPUT_FOR);
        surplus(ended.iter().map(one).collect(), bound, now)
            .into_iter()
            .map(|one| one.info.id)
            .collect()
    }

    #[test]
    fn seen_ones_go_first_then_short_and_successful_ones_then_the_oldest() {
        let ended = [
            ("old failure", 2, 600, 1),
            ("failure", 2, 60, 1),
            ("slip", 1, 0, 1),
            ("build", 0, 600, 1),
            ("ls", 0, 0, 1),
            ("seen", 2, 600, 1),
        ];
        let order = ["old failure", "slip", "build", "ls", "seen"];
        for sessions in 1..=6 {
            assert_eq!(
                given_up(&ended, RetentionLimit { sessions, bytes: usize::MAX }),
                order[sessions - 1..]
            );
        }
    }

    #[test]
    fn one_that_is_too_large_does_not_take_the_others_with_it() {
        let ended = [("small", 0, 0, 1000), ("huge", 1, 600, 9 << 20), ("large", 1, 0, 800 << 10)];
        assert_eq!(given_up(&ended, RetentionLimit { sessions: 9, bytes: 1 << 20 }), ["huge"]);
        assert_eq!(
            given_up(&ended, RetentionLimit { sessions: 9, bytes: 950 << 10 }),
            ["huge", "small"]
        );
    }
}
