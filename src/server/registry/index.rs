//! The live sessions by name, and the ones that have ended.

use std::collections::{BTreeMap, VecDeque};

use super::retention::{self, Bound, Candidate};
use crate::protocol::{Close, Instance, KeptOutput, SessionInfo, Target, Timestamp};
use crate::server::journal::history::MAX_REMEMBERED;
use crate::server::session::Handle;

/// A session that has ended, with its handle if its output is still kept.
pub struct Ended {
    pub info: SessionInfo,
    /// Its task, for as long as that holds its output.
    pub handle: Option<Handle>,
}

impl Ended {
    fn describe(&self) -> SessionInfo {
        let kept_output =
            self.handle.as_ref().and_then(|handle| handle.status.lock().info.kept_output);
        SessionInfo { kept_output, ..self.info.clone() }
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

    /// Lets go of the outputs for which there is no room.
    pub fn trim(&mut self, bound: Bound) {
        let kept = (0..self.ended.len())
            .rev()
            .zip(&self.ended)
            .filter(|(_, ended)| ended.handle.is_some());
        let kept = kept.map(|(later, ended)| Candidate { info: ended.describe(), later });
        for Candidate { info, later } in retention::surplus(kept.collect(), bound, Timestamp::now())
        {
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
        let ended = self.ended.iter().rev().filter(|_| with_ended).map(Ended::describe);
        live.chain(ended).collect()
    }
}
