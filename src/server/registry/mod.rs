//! All sessions. The registry knows them, and they know it only as an observer of their events.

mod index;
mod start;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot, watch};

use index::{Ended, Index};
pub use start::{StartRequest, Started};

use super::config::Settings;
use super::journal::Journal;
use super::journal::history::{self, Record};
use super::session::{
    FrozenSession, Handle, Host, Observer, Request, Session, SessionEvent, SharedStatus,
};
use super::stored::StoredSession;
use crate::os::paths::ServerPaths;
use crate::protocol::{
    ApiError, Close, ErrorCode, Instance, Reason, SessionInfo, Target, restarting,
};

/// How long a stop or a restart waits for a fork.
const STARTS_DONE_WITHIN: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Open,
    Restarting,
    Stopping,
    /// Every shell has ended.
    Stopped,
}

pub struct Registry {
    pub settings: Settings,
    pub paths: ServerPaths,
    pub journal: Journal,
    index: Mutex<Index>,
    phase: watch::Sender<Phase>,
    /// Closed when no session is between being started and getting its task.
    starting: watch::Sender<()>,
    /// The names of the sessions that are being started.
    reserved: watch::Sender<BTreeSet<Target>>,
    client_slots: Arc<Semaphore>,
}

impl Observer for Registry {
    fn notify(&self, event: SessionEvent<'_>, status: &SharedStatus) {
        match event {
            SessionEvent::Closed => self.index().close(status.info()),
            SessionEvent::OutputExpired => self.index().forget_output(&status.info().instance),
            _ => {}
        }
        self.journal.note(event, status);
    }
}

impl Registry {
    pub fn new(settings: Settings, paths: ServerPaths, journal: Journal) -> Arc<Self> {
        Arc::new(Self {
            client_slots: Arc::new(Semaphore::new(settings.limits.clients)),
            settings,
            paths,
            journal,
            index: Mutex::default(),
            phase: watch::Sender::new(Phase::Open),
            starting: watch::Sender::default(),
            reserved: watch::Sender::default(),
        })
    }

    /// Goes on with what the previous server had, after a restart.
    pub fn take_over(self: &Arc<Self>, stored: impl Iterator<Item = StoredSession>) {
        let mut revived = Vec::new();
        for stored in stored {
            let info = stored.info.clone().into();
            let (session, handle) = self.host().revive(stored).unzip();
            revived.extend(session);
            self.index().add(info, handle);
        }
        revived.into_iter().for_each(Session::spawn);
    }

    /// Loads the history, and closes what the last server left open.
    pub fn recover(self: &Arc<Self>, records: Vec<Record>) {
        let (ended, crashed) =
            records.into_iter().partition::<Vec<_>, _>(|record| record.session.has_ended());
        ended.into_iter().for_each(|record| self.index().add(record.session.into(), None));
        for Record { session, transport, .. } in crashed {
            let info = history::crashed(session.into());
            self.index().add(info.clone(), None);
            self.journal.report_close(&info);
            let registry = self.clone();
            // Stored only after the hang-up, so that another crash does not lose the shell.
            tokio::spawn(async move {
                if let Some(transport) = transport {
                    transport.hang_up().await;
                }
                registry.journal.store(Record::new(info, None));
            });
        }
    }

    fn host(self: &Arc<Self>) -> Host {
        Host { limits: self.settings.limits, observer: self.clone() }
    }

    fn index(&self) -> MutexGuard<'_, Index> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn live(&self, target: &Target) -> Option<Handle> {
        self.index().live().get(target).cloned()
    }

    pub fn all_live(&self) -> Vec<Handle> {
        self.index().live().values().cloned().collect()
    }

    /// The session with this name and instance, or else the latest with this name, live or ended.
    pub fn find(
        self: &Arc<Self>,
        target: &Target,
        instance: Option<&Instance>,
    ) -> Result<Handle, ApiError> {
        self.check_open()?;
        let is_it = |candidate: &Instance| instance.is_none_or(|instance| instance == candidate);
        let (index, id) = (self.index(), target);
        if let Some(handle) = index.live().get(target).filter(|handle| is_it(&handle.instance)) {
            return Ok(handle.clone());
        }
        match index.last_ended(target, is_it) {
            Some(Ended { handle: Some(handle), .. }) => Ok(handle.clone()),
            // A task for as long as it is asked.
            Some(Ended { info, handle: None }) => {
                let (session, handle) = self.host().recall(info.clone());
                session.spawn();
                Ok(handle)
            }
            None if instance.is_some() => Err(ErrorCode::UnknownInstance
                .because(format!("this server does not know that shell of {id}"))),
            None => Err(ErrorCode::UnknownSession
                .because(format!("no session {id}"))
                .hint("`boxterm ls` lists them")),
        }
    }

    /// Why the last shell of this name ended, leaving out the instance `except`.
    pub fn last_close(&self, target: &Target, except: Option<&Instance>) -> Option<Close> {
        self.index().last_close(target, except)
    }

    /// Live sessions by name, then ended ones, newest first.
    pub fn list(&self, with_ended: bool) -> Vec<SessionInfo> {
        self.index().list(with_ended)
    }

    /// True if the output of `from` already reaches the terminal of `to`, by way of `attach`es
    /// running inside sessions.
    pub fn output_reaches(&self, from: &Instance, to: &Instance) -> bool {
        let mut unvisited = self.all_live();
        let mut reached = vec![from.to_owned()];
        while let Some(instance) = reached.pop() {
            if instance == *to {
                return true;
            }
            for handle in unvisited.extract_if(.., |handle| handle.instance == instance) {
                reached.extend(handle.status.lock().shown_in.iter().cloned());
            }
        }
        false
    }

    /// Ends sessions, and returns them once their shells are gone.
    pub async fn end(
        handles: &[Handle],
        reason: Reason,
        message: &str,
    ) -> Result<Vec<SessionInfo>, ApiError> {
        let close = Close::new(reason, message);
        let ended = handles.iter().map(|handle| async {
            handle.ask(Request::End(close.clone())).await.map(|_| handle.info())
        });
        join_all(ended).await.into_iter().collect()
    }

    /// A place for one long-lived connection.
    pub fn admit_client(&self) -> Result<OwnedSemaphorePermit, ApiError> {
        self.client_slots.clone().try_acquire_owned().map_err(|_| {
            let limit = self.settings.limits.clients;
            let why = format!("the server has its limit of {limit} clients");
            ErrorCode::LimitReached.because(why).hint("close one, or raise --max-clients")
        })
    }

    pub fn clients(&self) -> usize {
        self.settings.limits.clients - self.client_slots.available_permits()
    }

    pub async fn all_clients_gone(&self) {
        let _ = self.client_slots.acquire_many(self.settings.limits.clients as u32).await;
    }

    pub fn phase(&self) -> watch::Receiver<Phase> {
        self.phase.subscribe()
    }

    pub fn set_phase(&self, phase: Phase) {
        self.phase.send_replace(phase);
    }

    /// Waits for the shells that were being forked when the phase changed, unless one is stuck.
    pub async fn finish_starts(&self) {
        let _ = tokio::time::timeout(STARTS_DONE_WITHIN, self.starting.closed()).await;
    }

    pub fn check_open(&self) -> Result<(), ApiError> {
        match *self.phase.borrow() {
            Phase::Open => Ok(()),
            Phase::Restarting => Err(restarting()),
            Phase::Stopping | Phase::Stopped => {
                Err(ErrorCode::Stopping.because("the server is stopping"))
            }
        }
    }

    /// Makes every session go still, and returns them as data, ended ones first and in order.
    /// Dropping the senders lets them go on.
    pub async fn freeze(&self) -> (Vec<FrozenSession>, Vec<oneshot::Sender<()>>) {
        self.finish_starts().await;
        let handles: Vec<Handle> = {
            let index = self.index();
            let kept = index.ended().iter().filter_map(|ended| ended.handle.as_ref());
            index.live().values().chain(kept).cloned().collect()
        };
        let (thaws, frozen): (Vec<_>, Vec<_>) = handles
            .iter()
            .map(|handle| {
                let (thaw, thawed) = oneshot::channel();
                (thaw, handle.freeze(thawed))
            })
            .unzip();
        let frozen = join_all(frozen).await.into_iter().flatten();
        let mut frozen: BTreeMap<_, _> =
            frozen.map(|session| (session.stored.info.instance(), session)).collect();
        let mut stored: Vec<_> = (self.index().ended().iter())
            .map(|Ended { info, .. }| {
                frozen.remove(&info.instance).unwrap_or_else(|| FrozenSession {
                    stored: StoredSession::remembered(info.clone().into()),
                    output: None,
                })
            })
            .collect();
        stored.extend(frozen.into_values().filter(|session| !session.stored.info.has_ended()));
        (stored, thaws)
    }
}
