//! The server's side of the keeper.
//!
//! The server has a copy of every hold, with its descriptors. So whichever of the two processes dies,
//! the other has everything, and passes it to the successor.

mod kept;
mod link;
mod spawn;

use std::collections::BTreeMap;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Result, anyhow};
use rustix::process::Pid;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use kept::ExitSlot;
pub use kept::Kept;
pub use spawn::SpawnFailure;

use crate::keeper::{Command, Held, Stage, ToKeeper, Wire};
use crate::os::paths::ServerPaths;
use crate::os::process::{ExitStatus, Watch, pid_from, pid_number};
use crate::server::lock::lock;

/// How long a stop waits for the keeper to exit.
const QUIT_WITHIN: Duration = Duration::from_secs(1);

/// The server's copy of all that the keeper holds, which it sends to any new keeper.
pub struct KeeperClient {
    paths: ServerPaths,
    table: Mutex<Table>,
    state: watch::Sender<KeeperState>,
    /// Wakes the link's task, for messages that the socket had no room for.
    has_backlog: Notify,
}

#[derive(Clone, PartialEq)]
enum KeeperState {
    /// With why the last try failed.
    Connecting(Option<String>),
    /// Each side has all that the other has.
    Ready,
    Quit,
}

#[derive(Default)]
struct Table {
    entries: BTreeMap<String, HoldEntry>,
    connection: Option<Connection>,
    /// How to bring this server back.
    revive: Option<Command>,
    /// Once the server has taken up what there was, a hold that it does not know is a leftover.
    has_recovered: bool,
    is_quitting: bool,
}

/// A connection to a keeper.
pub struct Connection {
    wire: Wire,
    pid: Option<Pid>,
    /// The keeper has listed its holds, and been sent ours.
    is_synced: bool,
}

struct HoldEntry {
    held: Held,
    /// For the status of a shell whose parent cannot tell it: a keeper that has died, or this process.
    watch: Option<Watch>,
    exit: Arc<ExitSlot>,
}

/// What a restart passes on. The descriptors must stay open in the next program.
#[derive(Default)]
pub struct Handed {
    /// The connection, and the keeper's pid.
    pub keeper: Option<(RawFd, Option<u32>)>,
    pub holds: Vec<Held>,
}

impl Handed {
    pub fn fds(&self) -> impl Iterator<Item = RawFd> {
        let held = self.holds.iter().flat_map(|held| held.pty.iter().chain(&held.memory));
        held.map(|fd| fd.as_raw_fd()).chain(self.keeper.map(|(fd, _)| fd))
    }
}

impl Connection {
    pub fn new(socket: impl Into<OwnedFd>, pid: Option<u32>) -> std::io::Result<Self> {
        Ok(Self { wire: Wire::new(socket)?, pid: pid.and_then(pid_from), is_synced: false })
    }
}

impl KeeperClient {
    /// Without a `connection`, it finds the keeper or starts one. `holds` are those from before a restart.
    /// `revive` is what the keeper is to run if this server dies.
    pub fn start(
        paths: ServerPaths,
        revive: Option<Command>,
        connection: Option<Connection>,
        holds: Vec<Held>,
    ) -> Arc<Self> {
        let mut table = Table { revive, ..Table::default() };
        holds.into_iter().for_each(|held| _ = table.insert(held));
        let state = watch::Sender::new(KeeperState::Connecting(None));
        let keeper_client =
            Arc::new(Self { paths, table: table.into(), state, has_backlog: Notify::new() });
        tokio::spawn(keeper_client.clone().stay_connected(connection));
        keeper_client
    }

    pub async fn ready(&self, limit: Duration) -> Result<()> {
        let mut state = self.state.subscribe();
        match timeout(limit, state.wait_for(|state| *state == KeeperState::Ready)).await.is_ok() {
            true => Ok(()),
            false => Err(anyhow!(self.trouble())),
        }
    }

    fn trouble(&self) -> String {
        match &*self.state.borrow() {
            KeeperState::Connecting(Some(why)) => why.clone(),
            _ => format!(
                "the keeper on {} is not answering; it may be suspended",
                self.paths.keeper().display()
            ),
        }
    }

    /// All that the last server left. Call it once.
    pub fn recover(self: &Arc<Self>) -> Vec<(Held, Kept)> {
        let mut table = self.table();
        table.has_recovered = true;
        let entries = table.entries.values();
        entries.map(|entry| (entry.held.clone(), Kept::new(self, entry))).collect()
    }

    /// Has the keeper hold something that it did not start.
    pub fn hold(self: &Arc<Self>, held: Held) -> Kept {
        let kept = Kept::new(self, self.table().insert(held));
        kept.update(|_| {});
        kept
    }

    pub fn len(&self) -> usize {
        self.table().entries.len()
    }

    /// `None` until a keeper holds everything.
    pub fn pid(&self) -> Option<u32> {
        let is_ready = *self.state.borrow() == KeeperState::Ready;
        self.table().connection.as_ref()?.pid.filter(|_| is_ready).map(pid_number)
    }

    /// A server that dies while it stops is not brought back.
    pub fn cancel_revive(&self) {
        self.change(|table| {
            table.revive = None;
            table.send_revive();
        });
    }

    /// Tells the keeper to exit, which hangs up whatever it still holds, and waits for that.
    pub async fn quit(&self) {
        self.change(|table| {
            table.is_quitting = true;
            table.send(&ToKeeper::Quit, Vec::new());
        });
        let mut state = self.state.subscribe();
        if timeout(QUIT_WITHIN, state.wait_for(|state| *state == KeeperState::Quit)).await.is_err()
        {
            tracing::warn!("the keeper has not exited; it will when it runs again");
        }
    }

    pub fn handed(&self) -> Handed {
        self.table().handed()
    }

    /// Calls `exec` while nothing passes to or from the keeper. `None` if something is on its way.
    pub fn hand_over<T>(&self, exec: impl FnOnce(Handed) -> T) -> Option<T> {
        let table = self.table();
        let connection = table.connection.as_ref()?;
        (connection.is_synced && connection.wire.is_between_messages())
            .then(|| exec(table.handed()))
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        lock(&self.table)
    }

    /// Messages are written at once if the socket has room, and are then safe from a crash.
    fn change<T>(&self, change: impl FnOnce(&mut Table) -> T) -> T {
        let mut table = self.table();
        let result = change(&mut table);
        if table.connection.as_ref().is_some_and(|connection| !connection.wire.is_flushed()) {
            self.has_backlog.notify_one();
        }
        result
    }
}

impl Table {
    fn insert(&mut self, mut held: Held) -> &HoldEntry {
        let (id, exit) = (held.hold.id.clone(), held.hold.exit.take());
        let mut entry = HoldEntry { held, watch: None, exit: Arc::default() };
        match exit {
            Some(status) => entry.note_exit(status),
            None => entry.watch(),
        }
        self.entries.entry(id).insert_entry(entry).into_mut()
    }

    /// A keeper that is not in step yet is sent everything when it is.
    fn send(&mut self, message: &ToKeeper, fds: Vec<Arc<OwnedFd>>) {
        if let Some(connection) = self.connection.as_mut().filter(|connection| connection.is_synced)
        {
            connection.wire.send(message, fds);
        }
    }

    fn send_hold(&mut self, id: &str) {
        // One that is being spawned follows when it has a pid.
        let is_started = |held: &&Held| held.hold.pid.is_some() || held.hold.stage > Stage::Open;
        let held = self.entries.get(id).map(|entry| &entry.held).filter(is_started);
        if let Some((hold, fds)) = held.map(Held::to_send) {
            self.send(&ToKeeper::Hold(hold), fds);
        }
    }

    fn send_revive(&mut self) {
        let log =
            self.revive.as_ref().and_then(|_| rustix::stdio::stderr().try_clone_to_owned().ok());
        self.send(&ToKeeper::Revive(self.revive.clone()), log.into_iter().map(Arc::new).collect());
    }

    fn handed(&self) -> Handed {
        let keeper = self.connection.as_ref();
        Handed {
            keeper: keeper
                .map(|keeper| (keeper.wire.socket.as_raw_fd(), keeper.pid.map(pid_number))),
            holds: self.entries.values().map(|entry| entry.held.clone()).collect(),
        }
    }
}

impl HoldEntry {
    fn watch(&mut self) {
        let hold = &self.held.hold;
        self.watch = hold.pid.filter(|_| hold.exit.is_none()).and_then(pid_from).map(Watch::new);
    }

    fn note_exit(&mut self, told: ExitStatus) {
        // It is asked in any case, since that reaps a shell from a release that had no keeper.
        let seen = self.watch.take().map(|watch| watch.status());
        let status = seen.filter(|_| told == ExitStatus::Unknown).unwrap_or(told);
        self.exit.set(*self.held.hold.exit.get_or_insert(status));
    }
}
