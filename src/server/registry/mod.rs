//! All sessions. The registry knows them, and they know it only as an observer of their events.

mod durable;
mod index;
mod pipe;
mod recover;
mod spawn;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};
use tokio::task::AbortHandle;
use tokio::time::sleep;

use durable::DurableTransports;
pub use durable::leave;
use index::{Ended, Index, MAX_UNSEEN, RetentionLimit};
pub use pipe::{PipeRequest, open_pipe};
pub use recover::{PastSessions, recover};
use spawn::NameReservation;
pub use spawn::{StartRequest, Started, Starter, start};

use super::agents::Agents;
use super::environment::Environment;
use super::journal::history::HistoryRecord;
use super::journal::{FullRecording, Journal};
use super::session::{
    ActivityProbe, Handle, Observer, Request, SessionEvent, SessionFactory, SharedSummary,
};
use super::transport::{Masters, Sharing};
use crate::config::{BoxDefinition, Settings};
use crate::keeper::KEEP_OUTPUT_FOR;
use crate::keeper::client::KeeperClient;
use crate::os::blocking::CONFIG_FILES;
use crate::os::paths::ServerPaths;
use crate::os::{self, limits, lock};
use crate::protocol::{
    Actor, ApiError, BoxName, CallerEnvironment, Close, ErrorCode, EventKind, Instance, Reason,
    SessionInfo, Target, internal_error, restarting,
};

/// How long a stop or a restart waits for a fork.
const STARTS_DONE_WITHIN: Duration = Duration::from_secs(1);
/// How long a session that is over stays with the keeper, if the history has yet to get its close.
const CLOSE_RECORDED_WITHIN: Duration = Duration::from_secs(5);

/// Whether the server is taking new sessions, restarting or stopping.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Open,
    Restarting,
    Stopping,
    /// Every shell has ended.
    Stopped,
}

/// Starts, finds and lists sessions.
pub struct Registry {
    pub settings: Settings,
    pub paths: ServerPaths,
    pub journal: Journal,
    pub agents: Agents,
    pub masters: Arc<Masters>,
    pub keeper_client: Arc<KeeperClient>,
    /// Then shells start as their callers' own children would.
    is_on_demand: bool,
    index: Mutex<Index>,
    durables: DurableTransports,
    /// Trims the outputs again, once the last to end is no longer recent.
    next_trim: Mutex<Option<AbortHandle>>,
    phase: watch::Sender<Phase>,
    /// Closed when no session is between being started and getting its task.
    starting: watch::Sender<()>,
    /// The names of the sessions that are being started or renamed.
    reserved: watch::Sender<BTreeSet<Target>>,
    client_slots: Arc<Semaphore>,
}

impl Observer for Registry {
    fn notify(self: Arc<Self>, event: SessionEvent<'_>, summary: &SharedSummary) {
        match event {
            SessionEvent::Closed => {
                let info = summary.info();
                self.index().close(info.clone());
                self.trim_outputs();
                self.masters.forget_user(&info.instance);
                if let Some(transport) = self.durables.get(&info.instance) {
                    self.journal.report_close(&info);
                    return durable::close_durable(&self, info, transport);
                }
                self.agents.forget(info.instance);
            }
            // After a loss of power, the history is all that there is.
            SessionEvent::Changed(EventKind::Keep) => {
                let info = summary.info();
                if let Some(transport) = self.durables.get(&info.instance) {
                    self.journal.store(HistoryRecord::new(info, Some(transport)));
                }
            }
            SessionEvent::Edited(EventKind::Renamed, _) => self.index().rename(&summary.info()),
            SessionEvent::OutputExpired => self.index().forget_output(&summary.info().instance),
            _ => {}
        }
        self.journal.note(event, summary);
    }

    fn history_written(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.journal.await_records(CLOSE_RECORDED_WITHIN))
    }
}

impl Registry {
    pub fn new(
        settings: Settings,
        paths: ServerPaths,
        journal: Journal,
        keeper_client: Arc<KeeperClient>,
        is_on_demand: bool,
    ) -> Arc<Self> {
        Arc::new(Self {
            client_slots: Arc::new(Semaphore::new(settings.limits.clients)),
            agents: Agents::new(paths.agents()),
            masters: Masters::new(paths.masters()),
            settings,
            paths,
            journal,
            keeper_client,
            is_on_demand,
            index: Mutex::default(),
            durables: DurableTransports::default(),
            next_trim: Mutex::default(),
            phase: watch::Sender::new(Phase::Open),
            starting: watch::Sender::default(),
            reserved: watch::Sender::default(),
        })
    }

    pub fn environment_for(&self, caller: &CallerEnvironment) -> Environment {
        Environment::for_caller(caller, self.is_on_demand)
    }

    /// `None` if logins to this box are not shared.
    fn sharing(&self, definition: &BoxDefinition, actor: Actor) -> Option<Sharing> {
        let is_shared = definition.share_connections.unwrap_or(self.settings.share_connections);
        is_shared.then(|| Sharing { masters: self.masters.clone(), actor })
    }

    fn factory(self: &Arc<Self>) -> SessionFactory {
        SessionFactory {
            limits: self.settings.limits,
            observer: self.clone(),
            keeper_client: self.keeper_client.clone(),
        }
    }

    fn index(&self) -> MutexGuard<'_, Index> {
        lock(&self.index)
    }

    fn trim_outputs(self: &Arc<Self>) {
        // They must leave the descriptors that new sessions need.
        let sessions = MAX_UNSEEN.min((limits::limit() / 16).try_into().unwrap_or(usize::MAX));
        let (bound, registry) =
            (RetentionLimit { sessions, bytes: self.settings.max_unseen }, self.clone());
        self.index().trim(bound);
        let later = os::spawn(sleep(KEEP_OUTPUT_FOR).map(move |()| registry.index().trim(bound)));
        let mut next_trim = lock(&self.next_trim);
        next_trim.replace(later.abort_handle()).inspect(AbortHandle::abort);
    }

    /// A box that its name describes is found whatever state the config's disk is in.
    pub async fn find_box(&self, name: &str) -> Result<BoxDefinition, ApiError> {
        let (config, name) = (self.settings.config.clone(), name.to_owned());
        match BoxName::parse(&name)? {
            BoxName::Configured => {
                CONFIG_FILES.read("the config", move || config.find_box(&name)).await?
            }
            _ => config.find_box(&name),
        }
    }

    /// True if its shell can be left running in its box, and nobody has asked for it to end.
    pub fn can_leave(&self, handle: &Handle) -> bool {
        self.durables.get(&handle.instance).is_some() && !handle.summary.lock().is_ending
    }

    pub fn live(&self, target: &Target) -> Option<Handle> {
        self.index().live().get(target).cloned()
    }

    pub fn all_live(&self) -> Vec<Handle> {
        self.index().live().values().cloned().collect()
    }

    /// The latest session with this name, live or ended. With `instance`, it is that very one.
    pub fn find(
        self: &Arc<Self>,
        target: &Target,
        instance: Option<&Instance>,
    ) -> Result<Handle, ApiError> {
        self.check_open()?;
        let (index, id) = (self.index(), target);
        if let Some(handle) = index.find_live(target, instance) {
            return Ok(handle.clone());
        }
        match index.last_ended(|info| info.is(target, instance)) {
            Some(Ended { handle: Some(handle), .. }) => Ok(handle.clone()),
            Some(Ended { info, handle: None }) => Ok(self.without_output(info.clone())),
            None if instance.is_some() => Err(ErrorCode::UnknownInstance
                .because(format!("this server does not know that shell of {id}"))),
            None => Err(ErrorCode::UnknownSession
                .because(format!("no session {id}"))
                .hint("`boxterm ls` lists them")),
        }
    }

    /// An ended session of which only the close can be had. It is a task for as long as it is asked.
    pub fn without_output(self: &Arc<Self>, ended: SessionInfo) -> Handle {
        let (session, handle) = self.factory().recall(ended);
        session.spawn();
        handle
    }

    /// Why the last shell of this name ended, leaving out the instance `except`.
    pub fn last_close(&self, target: &Target, except: Option<&Instance>) -> Option<Close> {
        self.index().last_called(target, except)?.info.close.clone()
    }

    /// That shell, if it still has its output.
    pub fn last_output(&self, target: &Target, except: &Instance) -> Option<Handle> {
        self.index().last_called(target, Some(except))?.handle.clone()
    }

    /// Gives a live session another name in its box.
    pub async fn rename(self: Arc<Self>, handle: Handle, target: Target) -> Result<(), ApiError> {
        let renaming = tokio::spawn(async move {
            let _name = NameReservation::take(&self.reserved, target.clone()).await;
            match self.live(&target) {
                Some(other) if other.instance == handle.instance => Ok(()),
                Some(_) => Err(ErrorCode::SessionExists
                    .because(format!("{target} is already running"))
                    .hint("choose another name")),
                None => handle.ask(Request::Rename(target)).await.map(drop),
            }
        });
        // A task, so that the name stays reserved even if the caller goes.
        renaming.await.map_err(|_| internal_error())?
    }

    /// Live sessions by name, then ended ones, newest first.
    pub fn list(&self, with_ended: bool) -> Vec<SessionInfo> {
        self.index().list(with_ended)
    }

    /// Fills in what the live ones are doing.
    pub async fn add_activity(&self, sessions: &mut [SessionInfo]) {
        let (live, probes): (Vec<_>, _) = sessions
            .iter_mut()
            .filter(|info| info.close.is_none())
            .filter_map(|info| {
                let summary = self.live(&info.target())?.summary;
                let probe = summary.probe();
                Some(((info, summary), probe))
            })
            .unzip();
        for ((info, summary), activity) in
            live.into_iter().zip(ActivityProbe::run_all(probes).await.unwrap_or_default())
        {
            info.activity = activity;
            if info.is_kept_for_job() {
                info.orphan_secs_left = summary.lock().secs_left(true);
            }
        }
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
                reached.extend(handle.summary.lock().shown_in.iter().cloned());
            }
        }
        false
    }

    /// Ends sessions, and returns them once their shells are gone.
    pub async fn end(handles: &[Handle], close: Close) -> Result<Vec<SessionInfo>, ApiError> {
        let ended = handles.iter().map(|handle| async {
            handle.ask(Request::End(close.clone())).await.map(|_| handle.info())
        });
        join_all(ended).await.into_iter().collect()
    }

    /// Ends each session whose recording has reached a limit, so that nothing in it goes unrecorded.
    pub async fn end_when_full(self: Arc<Self>, mut full: mpsc::UnboundedReceiver<FullRecording>) {
        while let Some((instance, limit)) = full.recv().await {
            let why = format!("its recording reached the server's {limit}");
            let mut live = self.all_live();
            live.retain(|handle| handle.instance == instance);
            os::spawn(
                async move { Self::end(&live, Close::new(Reason::RecordingFull, &why)).await },
            );
        }
    }

    /// A permit for one long-lived connection.
    pub fn admit_client(&self, is_owner: bool) -> Result<OwnedSemaphorePermit, ApiError> {
        if !is_owner {
            check_reserve(self.clients(), self.settings.limits.clients, "clients")?;
        }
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

    /// Freezes every session for a restart. Dropping the senders thaws them.
    pub async fn freeze(&self) -> Vec<oneshot::Sender<()>> {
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
        join_all(frozen).await;
        thaws
    }

    /// Oldest first.
    pub fn closes(&self) -> Vec<SessionInfo> {
        self.index().ended().iter().map(|ended| ended.info.clone()).collect()
    }
}

/// Keeps the last tenth of a limit for the owner, who can then always get in to put things right.
fn check_reserve(used: usize, limit: usize, what: &str) -> Result<(), ApiError> {
    if used < (limit - limit.div_ceil(10)).max(1) {
        return Ok(());
    }
    let why = format!(
        "the server has {used} {what}, and the rest of its limit of {limit} is kept for its owner"
    );
    Err(ErrorCode::LimitReached.because(why))
}
