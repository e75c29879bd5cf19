//! Stays connected to a keeper, starting a new one whenever there is none.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, WaitOptions, waitpid};
use tokio::io::Interest;
use tokio::time::{Instant, sleep, timeout};

use super::{Connection, KeeperClient, KeeperState, Table};
use crate::keeper::{self, Held, ToKeeper, ToServer, VERSION};
use crate::os::paths::{self, ServerPaths, long_socket};
use crate::os::process::{Watch, pid_from};
use crate::os::sys;
use crate::server::blocking::DIRECTORIES;
use crate::server::environment::NOT_INHERITED;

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

impl KeeperClient {
    pub(super) async fn stay_connected(self: Arc<Self>, mut inherited: Option<Connection>) {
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
}

impl Table {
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

fn find_or_start(paths: &ServerPaths) -> Result<Connection> {
    use io::ErrorKind::{ConnectionRefused, NotFound};
    let path = paths.keeper();
    let stream = match long_socket::connect(&path) {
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
