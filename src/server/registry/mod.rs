//! All sessions: the live ones by name, and the ones that have ended.

mod start;

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::join_all;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, broadcast, oneshot, watch};

pub use start::{StartRequest, Started};

use super::config::Settings;
use super::journal::Counters;
use super::journal::history::{self, History, MAX_REMEMBERED, Record};
use super::replay::Output;
use super::session::{Command, Handle, Session};
use super::stored::StoredSession;
use super::transport::{Transport, lock_spawning};
use crate::os::paths::ServerPaths;
use crate::protocol::{
    ApiError, Close, ErrorCode, Event, EventKind, Instance, Keep, Reason, SessionInfo, Target,
    Timestamp,
};

/// Ended sessions that still have their output.
const MAX_KEPT_OUTPUTS: usize = 64;
/// A reader that falls this many events behind is told so.
const MAX_QUEUED_EVENTS: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Open,
    Restarting,
    Stopping,
    /// Every shell has ended.
    Stopped,
}

struct Ended {
    info: SessionInfo,
    /// Its task, for as long as that holds its output.
    handle: Option<Handle>,
}

#[derive(Default)]
struct Sessions {
    live: BTreeMap<Target, Handle>,
    /// Oldest first.
    ended: VecDeque<Ended>,
}

impl Sessions {
    fn remember(&mut self, info: SessionInfo, handle: Option<Handle>) {
        if self.ended.len() == MAX_REMEMBERED {
            self.ended.pop_front();
        }
        self.ended.push_back(Ended { info, handle });
        if let Some(old) = self.ended.iter_mut().nth_back(MAX_KEPT_OUTPUTS) {
            old.handle = None;
        }
    }
}

pub struct Registry {
    pub settings: Settings,
    pub paths: ServerPaths,
    pub counters: Counters,
    sessions: Mutex<Sessions>,
    history: Mutex<History>,
    phase: watch::Sender<Phase>,
    /// Closed when no session is between being started and getting its task.
    starting: watch::Sender<()>,
    events: broadcast::Sender<Arc<Event>>,
    client_slots: Arc<Semaphore>,
}

pub fn restarting() -> ApiError {
    ErrorCode::Restarting.because("the server is restarting; try again")
}

impl Registry {
    /// `handed_over` is what the previous server had, after a restart.
    pub fn new(
        settings: Settings,
        paths: ServerPaths,
        counters: Counters,
        handed_over: Option<impl Iterator<Item = StoredSession>>,
    ) -> Arc<Self> {
        let (history, records) = History::open(paths.history());
        let registry = Arc::new(Self {
            client_slots: Arc::new(Semaphore::new(settings.limits.clients)),
            settings,
            paths,
            counters,
            sessions: Mutex::default(),
            history: Mutex::new(history),
            phase: watch::Sender::new(Phase::Open),
            starting: watch::Sender::default(),
            events: broadcast::Sender::new(MAX_QUEUED_EVENTS),
        });
        match handed_over {
            Some(stored) => registry.take_over(stored),
            None => registry.recover(records),
        }
        registry
    }

    fn take_over(self: &Arc<Self>, stored: impl Iterator<Item = StoredSession>) {
        let mut revived = Vec::new();
        for stored in stored {
            let info = SessionInfo::from(stored.info.clone());
            let (session, handle) = stored.revive(self.clone()).unzip();
            revived.extend(session);
            match handle {
                Some(handle) if info.close.is_none() => {
                    drop(self.state().live.insert(info.target(), handle))
                }
                handle => self.state().remember(info, handle),
            }
        }
        revived.into_iter().for_each(Session::spawn);
    }

    /// Loads the history, and closes what the last server left open.
    fn recover(self: &Arc<Self>, records: Vec<Record>) {
        let (ended, crashed) =
            records.into_iter().partition::<Vec<_>, _>(|record| record.session.has_ended());
        ended.into_iter().for_each(|record| self.state().remember(record.session.into(), None));
        for Record { session, transport, .. } in crashed {
            let info = history::crashed(session.into());
            self.note_close(&info, None);
            let registry = self.clone();
            // Stored only after the hang-up, so that another crash does not lose the shell.
            tokio::spawn(async move {
                if let Some(transport) = transport {
                    transport.hang_up().await;
                }
                registry.record(info, None);
            });
        }
    }

    fn state(&self) -> MutexGuard<'_, Sessions> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn live(&self, target: &Target) -> Option<Handle> {
        self.state().live.get(target).cloned()
    }

    pub fn all_live(&self) -> Vec<Handle> {
        self.state().live.values().cloned().collect()
    }

    /// The session with this name and instance, or else the latest with this name, live or ended.
    pub fn find(
        self: &Arc<Self>,
        target: &Target,
        instance: Option<&Instance>,
    ) -> Result<Handle, ApiError> {
        self.check_open()?;
        let is_it = |candidate: &Instance| instance.is_none_or(|instance| instance == candidate);
        let (state, id) = (self.state(), target.to_string());
        if let Some(handle) = state.live.get(target).filter(|handle| is_it(&handle.instance)) {
            return Ok(handle.clone());
        }
        match state.ended.iter().rfind(|ended| ended.info.id == id && is_it(&ended.info.instance)) {
            Some(Ended { handle: Some(handle), .. }) => Ok(handle.clone()),
            // A task with no output, for as long as it is asked: every request then works alike.
            Some(Ended { info, handle: None }) => {
                let output = Output::new(info.buffer_capacity, info.size());
                let (session, handle) =
                    Session::new(self.clone(), info.clone(), Keep(None), output, None);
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
        let (state, id) = (self.state(), target.to_string());
        let last = state
            .ended
            .iter()
            .rfind(|ended| ended.info.id == id && Some(&ended.info.instance) != except);
        last?.info.close.clone()
    }

    /// Live sessions by name, then ended ones, newest first.
    pub fn list(&self, with_ended: bool) -> Vec<SessionInfo> {
        let state = self.state();
        let live =
            state.live.values().map(Handle::info).filter(|info| with_ended || info.close.is_none());
        let ended = state.ended.iter().rev().filter(|_| with_ended).map(|ended| ended.info.clone());
        live.chain(ended).collect()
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
            handle.ask(|reply| Command::End(close.clone(), reply)).await.map(|()| handle.info())
        });
        join_all(ended).await.into_iter().collect()
    }

    /// Called by a session's task when it has ended.
    pub(super) fn closed(&self, info: SessionInfo) {
        let handle = self.live(&info.target()).filter(|handle| handle.instance == info.instance);
        self.note_close(&info, handle);
        self.record(info, None);
    }

    fn note_close(&self, info: &SessionInfo, handle: Option<Handle>) {
        let mut state = self.state();
        if handle.is_some() {
            state.live.remove(&info.target());
        }
        state.remember(info.clone(), handle);
        if let Some(close) = &info.close {
            self.counters.add_close(close.reason);
            // Not the message, which can quote the terminal.
            tracing::info!(session = info.id, instance = %info.instance, reason = %close.reason, code = close.code, "session ended");
        }
        self.announce(EventKind::Closed, || info.clone());
    }

    pub(super) fn forget_output(&self, instance: &Instance) {
        if let Some(ended) =
            self.state().ended.iter_mut().rfind(|ended| ended.info.instance == *instance)
        {
            ended.handle = None;
        }
    }

    pub(super) fn record(&self, info: SessionInfo, transport: Option<Transport>) {
        self.history.lock().unwrap_or_else(PoisonError::into_inner).append(info, transport);
    }

    pub(super) fn announce(&self, kind: EventKind, info: impl FnOnce() -> SessionInfo) {
        if self.events.receiver_count() > 0 {
            let _ = self.events.send(Arc::new(Event {
                kind,
                at: Timestamp::now(),
                session: Some(info()),
            }));
        }
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Arc<Event>> {
        self.events.subscribe()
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

    /// Once this returns, no start that began in the old phase is still under way.
    pub fn set_phase(&self, phase: Phase) {
        let _spawning = lock_spawning();
        self.phase.send_replace(phase);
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
    pub async fn freeze(&self) -> (Vec<StoredSession>, Vec<oneshot::Sender<()>>) {
        self.starting.closed().await;
        let handles: Vec<Handle> = {
            let state = self.state();
            let kept = state.ended.iter().filter_map(|ended| ended.handle.as_ref());
            state.live.values().chain(kept).cloned().collect()
        };
        let (thaws, frozen): (Vec<_>, Vec<_>) = handles
            .iter()
            .map(|handle| {
                let (thaw, thawed) = oneshot::channel();
                (thaw, handle.ask(|reply| Command::Freeze(reply, thawed)))
            })
            .unzip();
        let frozen = join_all(frozen).await.into_iter().flatten();
        let mut frozen: BTreeMap<_, _> =
            frozen.map(|stored| (stored.info.instance(), stored)).collect();
        let mut stored: Vec<_> = (self.state().ended.iter())
            .map(|Ended { info, .. }| {
                frozen
                    .remove(&info.instance)
                    .unwrap_or_else(|| StoredSession::remembered(info.clone().into()))
            })
            .collect();
        stored.extend(frozen.into_values().filter(|stored| !stored.info.has_ended()));
        (stored, thaws)
    }
}
