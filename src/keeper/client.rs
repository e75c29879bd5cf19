//! The server's side of the keeper.
//!
//! The server has a copy of every hold, with its descriptors. So whichever of the two processes dies,
//! the other has everything, and passes it to the successor.

use std::collections::BTreeMap;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use futures_util::task::AtomicWaker;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, WaitOptions, waitpid};
use tokio::io::Interest;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::{Command, Held, Stage, ToKeeper, ToServer, VERSION, Wire};
use crate::keeper;
use crate::os::blocking::DIRECTORIES;
use crate::os::paths::{self, ServerPaths};
use crate::os::process::{ExitStatus, NOT_INHERITED, Watch, pid_from, pid_number};
use crate::os::{lock, socket, sys};

/// How long a stop waits for the keeper to exit.
const QUIT_WITHIN: Duration = Duration::from_secs(1);

/// After a try that fails, the next waits twice as long, between these.
const FIRST_RETRY_AFTER: Duration = Duration::from_millis(10);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(5);
const WARN_AFTER: Duration = Duration::from_millis(500);
/// How long a keeper takes to exit once its socket has closed.
const GONE_WITHIN: Duration = Duration::from_secs(2);
/// After this many messages, the sessions get their turn.
const MESSAGES_PER_TURN: usize = 32;
/// Nothing tells when there is room for more descriptors to be on their way.
const FLUSH_EVERY: Duration = Duration::from_millis(50);

/// How long a start waits for a keeper to fork.
const FORK_WITHIN: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(5);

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

    async fn stay_connected(self: Arc<Self>, mut inherited: Option<Connection>) {
        let mut delay = Duration::ZERO;
        loop {
            let Err(error) = self.connect_and_converse(inherited.take()).await;
            let (lost, is_quitting) =
                self.change(|table| (table.connection.take(), table.is_quitting));
            let was_synced = lost.as_ref().is_some_and(|lost| lost.is_synced);
            self.state
                .send_replace(KeeperState::Connecting((!was_synced).then(|| format!("{error:#}"))));
            match (was_synced, is_quitting) {
                (true, true) => {}
                (true, false) => tracing::warn!("the keeper has gone; starting another"),
                // The first tries may only have met the last keeper or server on its way out.
                (false, _) if delay < WARN_AFTER => {}
                (false, _) => tracing::warn!("{error:#}"),
            }
            if let Some(pid) = lost.and_then(|lost| lost.pid) {
                reap(pid).await;
            }
            if was_synced && is_quitting {
                return drop(self.state.send_replace(KeeperState::Quit));
            }
            delay = match was_synced {
                true => Duration::ZERO,
                false => (delay * 2).clamp(FIRST_RETRY_AFTER, MAX_RETRY_AFTER),
            };
            sleep(delay).await;
        }
    }

    async fn connect_and_converse(
        self: &Arc<Self>,
        inherited: Option<Connection>,
    ) -> Result<std::convert::Infallible> {
        let paths = self.paths.clone();
        let mut connection = match inherited {
            Some(connection) => connection,
            None => DIRECTORIES.run(move || find_or_start(&paths)).await??,
        };
        connection.wire.send(&ToKeeper::Hello { version: VERSION }, Vec::new());
        let socket =
            sys::watch(connection.wire.socket.clone(), Interest::READABLE | Interest::WRITABLE)?;
        self.table().connection = Some(connection);
        loop {
            let is_flushed = self.flush();
            tokio::select! {
                readable = socket.readable() => {
                    let mut guard = readable?;
                    match self.table().receive_some() {
                        Ok(true) => {}
                        Ok(false) => guard.clear_ready(),
                        Err(error) => {
                            let socket = self.paths.keeper();
                            return Err(error.context(format!("cannot use the keeper on {}", socket.display())));
                        }
                    }
                }
                writable = timeout(FLUSH_EVERY, socket.writable()), if !is_flushed => {
                    writable.into_iter().flatten().for_each(|mut guard| guard.clear_ready());
                }
                () = self.has_backlog.notified() => {}
            }
            tokio::task::yield_now().await;
        }
    }

    /// True if nothing is left to send.
    fn flush(self: &Arc<Self>) -> bool {
        let mut table = self.table();
        let Some(Connection { wire, is_synced, .. }) = &mut table.connection else { return true };
        wire.flush();
        let is_news = |state: &mut KeeperState| {
            std::mem::replace(state, KeeperState::Ready) != KeeperState::Ready
        };
        if *is_synced && wire.is_flushed() && self.state.send_if_modified(is_news) {
            tokio::spawn(self.clone().check_socket());
        }
        wire.is_flushed()
    }

    async fn check_socket(self: Arc<Self>) {
        let path = self.paths.keeper();
        let is_socket = move || path.metadata().is_ok_and(|file| file.file_type().is_socket());
        if let Ok(false) = DIRECTORIES.run(is_socket).await
            && !self.table().is_quitting
        {
            let socket = self.paths.keeper();
            tracing::warn!(socket = %socket.display(), "the keeper cannot listen, so after a crash no server would find the shells");
        }
    }

    /// Blocks until `command` runs on `terminal`, and returns its pid. The new process reports for
    /// itself, so whenever the keeper dies, the command is run once and is not lost.
    pub fn spawn(
        self: &Arc<Self>,
        held: Held,
        command: &Command,
        terminal: OwnedFd,
    ) -> Result<(Kept, u32), SpawnFailure> {
        let kept = Kept::new(self, self.table().insert(held.clone()));
        let started = self.fork(&held, command, terminal.into()).and_then(|(pid, mut report)| {
            self.change(|table| {
                if let Some(entry) = table.entries.get_mut(&held.hold.id).filter(|_| pid > 0) {
                    entry.held.hold.pid = Some(pid);
                    entry.watch();
                    table.send_hold(&held.hold.id);
                }
            });
            match read_number(&mut report) {
                Some(errno) => Err(io::Error::from_raw_os_error(errno as i32).into()),
                None => Ok(pid),
            }
        });
        started.inspect_err(|_| kept.release()).map(|pid| (kept, pid))
    }

    fn fork(
        &self,
        held: &Held,
        command: &Command,
        terminal: Arc<OwnedFd>,
    ) -> Result<(u32, PipeReader), SpawnFailure> {
        let give_up_at = Instant::now() + FORK_WITHIN;
        while let Some(left) = give_up_at.checked_duration_since(Instant::now()) {
            let ((mut report, writer), (hold, mut fds)) = (io::pipe()?, held.to_send());
            fds.extend([terminal.clone(), Arc::new(writer.into())]);
            self.change(|table| table.send(&ToKeeper::Spawn(hold, command.clone()), fds));
            let is_readable = rustix::io::retry_on_intr(|| {
                poll(&mut [PollFd::new(&report, PollFlags::IN)], left.try_into().ok().as_ref())
            });
            // An empty pipe means that there was no keeper, or that it died before the fork.
            match is_readable.is_ok_and(|count| count > 0).then(|| read_number(&mut report)) {
                Some(Some(pid)) => return Ok((pid, report)),
                _ => std::thread::sleep(LOOK_EVERY),
            }
        }
        Err(SpawnFailure::NoKeeper(self.trouble()))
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

    /// True if there may be more.
    fn receive_some(&mut self) -> Result<bool> {
        for _ in 0..MESSAGES_PER_TURN {
            let Some(connection) = &mut self.connection else { break };
            let Some((message, fds)) = connection.wire.receive()? else { return Ok(false) };
            match message {
                ToServer::Hello { version, pid } => {
                    ensure!(
                        version <= VERSION,
                        "it speaks version {version}, and this binary version {VERSION}; run a later boxterm"
                    );
                    connection.pid = pid_from(pid);
                }
                ToServer::Busy => bail!(
                    "a server is running with it; if that has lost its socket, send it SIGHUP"
                ),
                ToServer::Hold(hold) => self.merge(Held::received(hold, &mut fds.into_iter())),
                ToServer::End => {
                    connection.is_synced = true;
                    self.send_all();
                }
                ToServer::Exited { id, status } => {
                    self.entries.get_mut(&id).into_iter().for_each(|entry| entry.note_exit(status))
                }
            }
        }
        Ok(true)
    }

    fn merge(&mut self, mut theirs: Held) {
        match (self.entries.get_mut(&theirs.hold.id), &mut self.connection) {
            (Some(entry), _) => {
                let exit = theirs.hold.exit.take();
                entry.held.hold.learn(&theirs.hold);
                exit.into_iter().for_each(|status| entry.note_exit(status));
            }
            (None, Some(connection)) if self.has_recovered => {
                connection.wire.send(&ToKeeper::Release(theirs.hold.id), Vec::new())
            }
            (None, _) => _ = self.insert(theirs),
        }
    }

    fn send_all(&mut self) {
        self.send_revive();
        Vec::from_iter(self.entries.keys().cloned()).iter().for_each(|id| self.send_hold(id));
        if self.is_quitting {
            self.send(&ToKeeper::Quit, Vec::new());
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

fn find_or_start(paths: &ServerPaths) -> Result<Connection> {
    use io::ErrorKind::{ConnectionRefused, NotFound};
    let path = paths.keeper();
    let stream = match socket::connect(&path) {
        Ok(stream) => tokio::net::UnixStream::from_std(stream)?,
        Err(error) if matches!(error.kind(), NotFound | ConnectionRefused) => {
            return start(paths).context("cannot start the keeper");
        }
        Err(error) => bail!("cannot reach the keeper on {}: {error}", path.display()),
    };
    // It is about to be given every terminal.
    let is_ours = stream.peer_cred()?.uid() == rustix::process::geteuid().as_raw();
    ensure!(is_ours, "another user is listening on {}", path.display());
    Ok(Connection::new(stream.into_std()?, None)?)
}

fn start(paths: &ServerPaths) -> io::Result<Connection> {
    let (ours, theirs) = UnixStream::pair()?;
    // This very binary, whatever has been installed since.
    let program =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { paths::own_program() };
    let mut command = std::process::Command::new(program);
    command.arg0(keeper::NAME).arg(&paths.socket).current_dir("/");
    command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
    for name in NOT_INHERITED {
        command.env_remove(name);
    }
    Connection::new(ours, Some(command.spawn()?.id()))
}

/// Waits for a keeper to have exited, and reaps it if it is our child.
async fn reap(pid: Pid) {
    let (watch, give_up_at) = (Watch::new(pid), Instant::now() + GONE_WITHIN);
    let has_exited = || {
        waitpid(Some(pid), WaitOptions::NOHANG)
            .map_or_else(|_| watch.is_gone(), |reaped| reaped.is_some())
    };
    while !has_exited() && Instant::now() < give_up_at {
        sleep(Duration::from_millis(1)).await;
    }
}

/// Why the keeper started no shell.
pub enum SpawnFailure {
    /// The fork or the exec failed.
    System(io::Error),
    NoKeeper(String),
}

impl From<io::Error> for SpawnFailure {
    fn from(error: io::Error) -> Self {
        Self::System(error)
    }
}

fn read_number(report: &mut PipeReader) -> Option<u32> {
    let mut bytes = [0; 4];
    report.read_exact(&mut bytes).ok().map(|()| u32::from_le_bytes(bytes))
}

/// Where a shell's exit status is left for its session, which is then woken.
#[derive(Default)]
struct ExitSlot {
    status: OnceLock<ExitStatus>,
    waker: AtomicWaker,
}

impl ExitSlot {
    pub fn set(&self, status: ExitStatus) {
        self.status.get_or_init(|| status);
        self.waker.wake();
    }
}

/// Dropping it leaves the hold as it is, for the next server.
#[derive(Clone)]
pub struct Kept {
    keeper_client: Arc<KeeperClient>,
    id: String,
    exit: Arc<ExitSlot>,
}

impl Kept {
    fn new(keeper_client: &Arc<KeeperClient>, entry: &HoldEntry) -> Self {
        Self {
            keeper_client: keeper_client.clone(),
            id: entry.held.hold.id.clone(),
            exit: entry.exit.clone(),
        }
    }

    pub fn update(&self, change: impl FnOnce(&mut Held)) {
        self.keeper_client.change(|table| {
            if let Some(entry) = table.entries.get_mut(&self.id) {
                change(&mut entry.held);
            }
            table.send_hold(&self.id);
        });
    }

    /// Closes the PTY and signals the shell, which is killed if it does not exit.
    pub fn hang_up(&self) {
        self.update(|held| {
            (held.pty, held.hold.stage) = (None, held.hold.stage.max(Stage::HungUp))
        });
    }

    pub fn release(&self) {
        self.keeper_client.change(|table| {
            table.entries.remove(&self.id);
            table.send(&ToKeeper::Release(self.id.clone()), Vec::new());
        });
    }

    pub fn poll_exit(&self, cx: &mut Context<'_>) -> Poll<ExitStatus> {
        self.exit.waker.register(cx.waker());
        self.exit.status.get().map_or(Poll::Pending, |&status| Poll::Ready(status))
    }
}
