//! The live sessions by name, and the ones that have ended.

use std::collections::{BTreeMap, VecDeque};

use crate::protocol::{Close, Instance, SessionInfo, Target};
use crate::server::journal::history::MAX_REMEMBERED;
use crate::server::session::Handle;

/// Ended sessions that still have their output.
const MAX_KEPT_OUTPUTS: usize = 64;

pub struct Ended {
    pub info: SessionInfo,
    /// Its task, for as long as that holds its output.
    pub handle: Option<Handle>,
}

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
                    self.ended.pop_front();
                }
                self.ended.push_back(Ended { info, handle });
                if let Some(old) = self.ended.iter_mut().nth_back(MAX_KEPT_OUTPUTS) {
                    old.handle = None;
                }
            }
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

    /// The latest session of this name that has ended, among the instances that `is_wanted` takes.
    pub fn last_ended(
        &self,
        target: &Target,
        is_wanted: impl Fn(&Instance) -> bool,
    ) -> Option<&Ended> {
        let id = target.to_string();
        self.ended.iter().rfind(|ended| ended.info.id == id && is_wanted(&ended.info.instance))
    }

    /// Why the last shell of this name ended, leaving out the instance `except`.
    pub fn last_close(&self, target: &Target, except: Option<&Instance>) -> Option<Close> {
        self.last_ended(target, |instance| Some(instance) != except)?.info.close.clone()
    }

    /// Live sessions by name, then ended ones, newest first.
    pub fn list(&self, with_ended: bool) -> Vec<SessionInfo> {
        let live =
            self.live.values().map(Handle::info).filter(|info| with_ended || info.close.is_none());
        let ended = self.ended.iter().rev().filter(|_| with_ended).map(|ended| ended.info.clone());
        live.chain(ended).collect()
    }
}
