//! The server's side of the keeper.
//!
//! The server has a copy of every shell's record, with its descriptors. So whichever of the two
//! processes dies, the other has everything, and passes it to the successor.

use std::collections::{BTreeMap, HashSet};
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

use super::{Command, FramedSocket, KeptShell, RecordStage, ToKeeper, ToServer, VERSION};
use crate::keeper;
use crate::os::blocking::DIRECTORIES;
use crate::os::paths::ServerPaths;
use crate::os::process::{ExitStatus, ExitWatch, NOT_INHERITED, pid_from, pid_number};
use crate::os::{self, lock, platform, socket, sys};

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
/// The kernel limits descriptors in flight, and gives no event when there is room again.
const FLUSH_EVERY: Duration = Duration::from_millis(50);

/// How long a start waits for a keeper to fork.
const FORK_WITHIN: Duration = Duration::from_secs(10);
const POLL_EVERY: Duration = Duration::from_millis(5);

/// The server's copy of all that the keeper holds, which it sends to any new keeper.
pub struct KeeperClient {
    paths: ServerPaths,
    table: Mutex<Table>,
    state: watch::Sender<ConnectionState>,
    /// Wakes the connection's task, for messages that the socket had no room for.
    has_backlog: Notify,
}

/// The state of the server's connection to a keeper.
#[derive(Clone, PartialEq)]
enum ConnectionState {
    /// With why the last try failed.
    Connecting(Option<String>),
    /// Each side has all that the other has.
    Ready,
    Quit,
}

/// The server's copies of the keeper's records, and the connection that keeps the two alike.
#[derive(Default)]
struct Table {
    entries: BTreeMap<String, LocalCopy>,
    connection: Option<KeeperConnection>,
    /// How to bring this server back.
    respawn: Option<Command>,
    /// After recovery, a record that only the keeper has is stale, and is released.
    has_recovered: bool,
    is_quitting: bool,
}

/// A connection to a keeper.
pub struct KeeperConnection {
    wire: FramedSocket,
    pid: Option<Pid>,
    /// The keeper has listed its records, and been sent ours.
    is_synced: bool,
    /// The ids that it has listed so far.
    listed: HashSet<String>,
}

/// The server's copy of one record, with what waits for its shell's exit.
struct LocalCopy {
    kept: KeptShell,
    /// Gives the shell's exit status if its parent, an earlier keeper, has died.
    watch: Option<ExitWatch>,
    exit: Arc<ExitSlot>,
}

/// What a restart passes on. The descriptors must stay open in the next program.
#[derive(Default)]
pub struct KeeperState {
    /// The connection, and the keeper's pid.
    pub keeper: Option<(RawFd, Option<u32>)>,
    pub kept_shells: Vec<KeptShell>,
}

impl KeeperState {
    pub fn fds(&self) -> impl Iterator<Item = RawFd> {
        let kept = self.kept_shells.iter().flat_map(|kept| kept.pty.iter().chain(&kept.memory));
        kept.map(|fd| fd.as_raw_fd()).chain(self.keeper.map(|(fd, _)| fd))
    }
}

impl KeeperConnection {
    pub fn new(socket: impl Into<OwnedFd>, pid: Option<u32>) -> std::io::Result<Self> {
        let (wire, pid) = (FramedSocket::new(socket)?, pid.and_then(pid_from));
        Ok(Self { wire, pid, is_synced: false, listed: HashSet::new() })
    }
}

impl KeeperClient {
    /// Without a `connection`, it finds the keeper or starts one. `kept_shells` are those from
    /// before a restart. `respawn` is what the keeper is to run if this server dies.
    pub fn start(
        paths: ServerPaths,
        respawn: Option<Command>,
        connection: Option<KeeperConnection>,
        kept_shells: Vec<KeptShell>,
    ) -> Arc<Self> {
        let mut table = Table { respawn, ..Table::default() };
        kept_shells.into_iter().for_each(|kept| _ = table.insert(kept));
        let state = watch::Sender::new(ConnectionState::Connecting(None));
        let keeper_client =
            Arc::new(Self { paths, table: table.into(), state, has_backlog: Notify::new() });
        os::spawn(keeper_client.clone().stay_connected(connection));
        keeper_client
    }

    pub async fn ready(&self, limit: Duration) -> Result<()> {
        let mut state = self.state.subscribe();
        match timeout(limit, state.wait_for(|state| *state == ConnectionState::Ready)).await.is_ok()
        {
            true => Ok(()),
            false => Err(anyhow!(self.last_error())),
        }
    }

    fn last_error(&self) -> String {
        match &*self.state.borrow() {
            ConnectionState::Connecting(Some(why)) => why.clone(),
            _ => format!(
                "the keeper on {} is not answering; it may be suspended",
                self.paths.keeper().display()
            ),
        }
    }

    /// All that the last server left. Call it once.
    pub fn recover(self: &Arc<Self>) -> Vec<(KeptShell, KeeperHandle)> {
        let mut table = self.table();
        table.has_recovered = true;
        let entries = table.entries.values();
        entries.map(|entry| (entry.kept.clone(), KeeperHandle::new(self, entry))).collect()
    }

    /// Gives the keeper a record for which it starts no process.
    pub fn add(self: &Arc<Self>, kept: KeptShell) -> KeeperHandle {
        let handle = KeeperHandle::new(self, self.table().insert(kept));
        handle.update(|_| {});
        handle
    }

    pub fn record(&self, id: &str) -> Option<super::ShellRecord> {
        Some(self.table().entries.get(id)?.kept.record.clone())
    }

    pub fn len(&self) -> usize {
        self.table().entries.len()
    }

    /// `None` until a keeper holds everything.
    pub fn pid(&self) -> Option<u32> {
        let is_ready = *self.state.borrow() == ConnectionState::Ready;
        self.table().connection.as_ref()?.pid.filter(|_| is_ready).map(pid_number)
    }

    /// A server that dies while it stops is not brought back.
    pub fn cancel_respawn(&self) {
        self.change(|table| {
            table.respawn = None;
            table.send_respawn();
        });
    }

    /// Tells the keeper to exit, which hangs up whatever it still holds, and waits for that.
    pub async fn quit(&self) {
        self.change(|table| {
            table.is_quitting = true;
            table.send(&ToKeeper::Quit, Vec::new());
        });
        let mut state = self.state.subscribe();
        if timeout(QUIT_WITHIN, state.wait_for(|state| *state == ConnectionState::Quit))
            .await
            .is_err()
        {
            tracing::warn!("the keeper has not exited; it will when it runs again");
        }
    }

    pub fn keeper_state(&self) -> KeeperState {
        self.table().keeper_state()
    }

    /// Calls `exec` while no message to or from the keeper is half sent. `None` if one is.
    pub fn hand_over<T>(&self, exec: impl FnOnce(KeeperState) -> T) -> Option<T> {
        let table = self.table();
        let connection = table.connection.as_ref()?;
        (connection.is_synced && connection.wire.is_between_messages())
            .then(|| exec(table.keeper_state()))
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

    async fn stay_connected(self: Arc<Self>, mut inherited: Option<KeeperConnection>) {
        let mut delay = Duration::ZERO;
        loop {
            let Err(error) = self.connect_and_serve(inherited.take()).await;
            let (lost, is_quitting) =
                self.change(|table| (table.connection.take(), table.is_quitting));
            let was_synced = lost.as_ref().is_some_and(|lost| lost.is_synced);
            self.state.send_replace(ConnectionState::Connecting(
                (!was_synced).then(|| format!("{error:#}")),
            ));
            match (was_synced, is_quitting) {
                (true, true) => {}
                (true, false) => tracing::warn!("the keeper has gone; starting another"),
                // The first attempts may fail only because the last keeper or server is still
                // exiting.
                (false, _) if delay < WARN_AFTER => {}
                (false, _) => tracing::warn!("{error:#}"),
            }
            if let Some(pid) = lost.and_then(|lost| lost.pid) {
                reap(pid).await;
            }
            if was_synced && is_quitting {
                return drop(self.state.send_replace(ConnectionState::Quit));
            }
            delay = match was_synced {
                true => Duration::ZERO,
                false => (delay * 2).clamp(FIRST_RETRY_AFTER, MAX_RETRY_AFTER),
            };
            sleep(delay).await;
        }
    }

    async fn connect_and_serve(
        self: &Arc<Self>,
        inherited: Option<KeeperConnection>,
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
        let Some(KeeperConnection { wire, is_synced, .. }) = &mut table.connection else {
            return true;
        };
        wire.flush();
        let is_news = |state: &mut ConnectionState| {
            std::mem::replace(state, ConnectionState::Ready) != ConnectionState::Ready
        };
        if *is_synced && wire.is_flushed() && self.state.send_if_modified(is_news) {
            os::spawn(self.clone().check_socket());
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
        kept: KeptShell,
        command: &Command,
        terminal: OwnedFd,
    ) -> Result<(KeeperHandle, u32), SpawnFailure> {
        let handle = KeeperHandle::new(self, self.table().insert(kept.clone()));
        let started = self.fork(&kept, command, terminal.into()).and_then(|(pid, mut report)| {
            self.change(|table| {
                if let Some(entry) = table.entries.get_mut(&kept.record.id).filter(|_| pid > 0) {
                    entry.kept.record.pid = Some(pid);
                    entry.watch();
                    table.send_record(&kept.record.id);
                }
            });
            match read_number(&mut report) {
                Some(errno) => Err(io::Error::from_raw_os_error(errno as i32).into()),
                None => Ok(pid),
            }
        });
        started.inspect_err(|_| handle.release()).map(|pid| (handle, pid))
    }

    fn fork(
        &self,
        kept: &KeptShell,
        command: &Command,
        terminal: Arc<OwnedFd>,
    ) -> Result<(u32, PipeReader), SpawnFailure> {
        let give_up_at = Instant::now() + FORK_WITHIN;
        while let Some(left) = give_up_at.checked_duration_since(Instant::now()) {
            let ((mut report, writer), (record, mut fds)) = (io::pipe()?, kept.to_send());
            fds.extend([terminal.clone(), Arc::new(writer.into())]);
            self.change(|table| table.send(&ToKeeper::Spawn(record, command.clone()), fds));
            let is_readable = rustix::io::retry_on_intr(|| {
                poll(&mut [PollFd::new(&report, PollFlags::IN)], left.try_into().ok().as_ref())
            });
            // An empty pipe means that there was no keeper, or that it died before the fork.
            match is_readable.is_ok_and(|count| count > 0).then(|| read_number(&mut report)) {
                Some(Some(pid)) => return Ok((pid, report)),
                _ => std::thread::sleep(POLL_EVERY),
            }
        }
        Err(SpawnFailure::NoKeeper(self.last_error()))
    }
}

impl Table {
    fn insert(&mut self, mut kept: KeptShell) -> &LocalCopy {
        let (id, exit) = (kept.record.id.clone(), kept.record.exit.take());
        let mut entry = LocalCopy { kept, watch: None, exit: Arc::default() };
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

    fn send_record(&mut self, id: &str) {
        // One that is being spawned follows when it has a pid.
        let is_started =
            |kept: &&KeptShell| kept.record.pid.is_some() || kept.record.stage > RecordStage::Open;
        let kept = self.entries.get(id).map(|entry| &entry.kept).filter(is_started);
        if let Some((record, fds)) = kept.map(KeptShell::to_send) {
            self.send(&ToKeeper::Record(record), fds);
        }
    }

    fn send_respawn(&mut self) {
        let log =
            self.respawn.as_ref().and_then(|_| rustix::stdio::stderr().try_clone_to_owned().ok());
        self.send(
            &ToKeeper::Respawn(self.respawn.clone()),
            log.into_iter().map(Arc::new).collect(),
        );
    }

    fn keeper_state(&self) -> KeeperState {
        let keeper = self.connection.as_ref();
        KeeperState {
            keeper: keeper
                .map(|keeper| (keeper.wire.socket.as_raw_fd(), keeper.pid.map(pid_number))),
            kept_shells: self.entries.values().map(|entry| entry.kept.clone()).collect(),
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
                ToServer::Record(record) => {
                    connection.listed.insert(record.id.clone());
                    self.merge(KeptShell::received(record, &mut fds.into_iter()))
                }
                ToServer::End => {
                    connection.is_synced = true;
                    let listed = std::mem::take(&mut connection.listed);
                    // Until sessions run, no record has changed since the keeper was last sent it.
                    self.send_all_but(if self.has_recovered { HashSet::new() } else { listed });
                }
                ToServer::Exited { id, status } => {
                    self.entries.get_mut(&id).into_iter().for_each(|entry| entry.note_exit(status))
                }
            }
        }
        Ok(true)
    }

    fn merge(&mut self, mut theirs: KeptShell) {
        match (self.entries.get_mut(&theirs.record.id), &mut self.connection) {
            (Some(entry), _) => {
                let exit = theirs.record.exit.take();
                entry.kept.record.learn(&theirs.record);
                exit.into_iter().for_each(|status| entry.note_exit(status));
            }
            (None, Some(connection)) if self.has_recovered => {
                connection.wire.send(&ToKeeper::Release(theirs.record.id), Vec::new())
            }
            (None, _) => _ = self.insert(theirs),
        }
    }

    fn send_all_but(&mut self, known: HashSet<String>) {
        self.send_respawn();
        let ids = Vec::from_iter(self.entries.keys().filter(|id| !known.contains(*id)).cloned());
        ids.iter().for_each(|id| self.send_record(id));
        if self.is_quitting {
            self.send(&ToKeeper::Quit, Vec::new());
        }
    }
}

impl LocalCopy {
    fn watch(&mut self) {
        let record = &self.kept.record;
        self.watch =
            record.pid.filter(|_| record.exit.is_none()).and_then(pid_from).map(ExitWatch::new);
    }

    fn note_exit(&mut self, reported: ExitStatus) {
        // It is asked in any case, since that reaps a shell from a release that had no keeper.
        let seen = self.watch.take().map(|watch| watch.status());
        let status = seen.filter(|_| reported == ExitStatus::Unknown).unwrap_or(reported);
        self.exit.set(*self.kept.record.exit.get_or_insert(status));
    }
}

fn find_or_start(paths: &ServerPaths) -> Result<KeeperConnection> {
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
    Ok(KeeperConnection::new(stream.into_std()?, None)?)
}

fn start(paths: &ServerPaths) -> io::Result<KeeperConnection> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = std::process::Command::new(platform::running_program());
    command.arg0(keeper::NAME).arg(&paths.socket).current_dir("/");
    command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
    for name in NOT_INHERITED {
        command.env_remove(name);
    }
    KeeperConnection::new(ours, Some(command.spawn()?.id()))
}

/// Waits for a keeper to have exited, and reaps it if it is our child.
async fn reap(pid: Pid) {
    let (watch, give_up_at) = (ExitWatch::new(pid), Instant::now() + GONE_WITHIN);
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

/// A session's handle on its record in the keeper. Dropping it leaves the record for the next
/// server.
#[derive(Clone)]
pub struct KeeperHandle {
    keeper_client: Arc<KeeperClient>,
    id: String,
    exit: Arc<ExitSlot>,
}

impl KeeperHandle {
    fn new(keeper_client: &Arc<KeeperClient>, entry: &LocalCopy) -> Self {
        Self {
            keeper_client: keeper_client.clone(),
            id: entry.kept.record.id.clone(),
            exit: entry.exit.clone(),
        }
    }

    pub fn update(&self, change: impl FnOnce(&mut KeptShell)) {
        self.keeper_client.change(|table| {
            if let Some(entry) = table.entries.get_mut(&self.id) {
                change(&mut entry.kept);
            }
            table.send_record(&self.id);
        });
    }

    /// Closes the PTY and signals the shell, which is killed if it does not exit.
    pub fn hang_up(&self) {
        self.update(|kept| {
            (kept.pty, kept.record.stage) = (None, kept.record.stage.max(RecordStage::HungUp))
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
