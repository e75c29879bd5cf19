//! The keeper: a small process that starts and reaps the shells, and holds a copy of each PTY and of
//! each session's memory, so that they outlive the server. No terminal's bytes pass through it.
//!
//! It does one thing at a time, so that it can fork, and it knows nothing of sessions but their time limits.

pub mod client;
mod command;
mod forker;
mod framed_socket;
mod processes;
mod protocol;
mod table;
mod unattended;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::Mode;
use rustix::process::{Pid, WaitOptions};

pub use command::Command;
use forker::Forker;
pub use framed_socket::FramedSocket;
pub use processes::EXIT_WITHIN;
pub use protocol::{
    HistoryLine, KeptShell, RecordStage, ShellRecord, ToKeeper, ToServer, UnattendedClose, VERSION,
    timed_out,
};
use table::ShellTable;
pub use table::{KEEP_OUTPUT_FOR, KEEP_UNSEEN_FOR};
use unattended::{HangUps, ServerRespawn};

use crate::os::paths::ServerPaths;
use crate::os::process::ExitStatus;
use crate::os::socket::Listener;
use crate::os::{limits, platform, poll_timeout, sys};

/// Called by this name, the binary is a keeper. Its argument is the server's socket, and its
/// standard input a connection to that server.
pub const NAME: &str = "boxterm-keeper";
/// Connections that have yet to send `Hello`. One more closes the oldest.
const MAX_ACCEPTED: usize = 16;

/// Of the whole history, which the server writes too.
pub const HISTORY_VERSION: u32 = 1;

/// The state of the keeper process.
struct Keeper {
    paths: ServerPaths,
    listener: Option<Listener>,
    server: Option<FramedSocket>,
    accepted: Vec<FramedSocket>,
    /// Readable after SIGCHLD.
    child_signals: UnixStream,
    forker: Forker,
    kept_shells: ShellTable,
    hang_ups: HangUps,
    respawn: ServerRespawn,
    has_quit: bool,
}

pub fn run(paths: ServerPaths) -> io::Result<()> {
    let mut keeper = Keeper::set_up(paths)?;
    loop {
        let exited = keeper.wait()?;
        let now = Instant::now();
        keeper.receive_from_server(now);
        keeper.accept_server(now);
        keeper.reap(exited, now);
        keeper.update(now);
        if keeper.is_done() {
            return Ok(());
        }
    }
}

impl Keeper {
    fn set_up(paths: ServerPaths) -> io::Result<Self> {
        portable_pty::unix::close_random_fds();
        let _ = rustix::process::setsid();
        platform::set_process_name(c"boxterm-keeper");
        // Its socket is for the user alone. What it starts gets the server's mask.
        rustix::process::umask(Mode::from_raw_mode(0o077));
        [libc::SIGHUP, libc::SIGINT, libc::SIGXFSZ].into_iter().for_each(sys::ignore_signal);
        limits::raise_limit(None);
        let server = FramedSocket::new(rustix::stdio::stdin().try_clone_to_owned()?)?;
        rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
        let (child_signals, on_signal) = UnixStream::pair()?;
        child_signals.set_nonblocking(true)?;
        signal_hook::low_level::pipe::register(libc::SIGCHLD, on_signal)?;
        // After the handler has its pipe, since it may run on that thread.
        let forker = Forker::start(vec![server.socket.as_raw_fd()])?;
        let (kept_shells, hang_ups, respawn) = Default::default();
        let (listener, server, accepted) = (None, Some(server), Vec::new());
        Ok(Self {
            paths,
            listener,
            server,
            accepted,
            child_signals,
            forker,
            kept_shells,
            hang_ups,
            respawn,
            has_quit: false,
        })
    }

    /// Sleeps until there is something to do. Returns the adopted shells that have exited.
    fn wait(&self) -> io::Result<Vec<Pid>> {
        let now = Instant::now();
        let respawn = self.respawn.deadline(now).filter(|_| self.needs_server());
        let deadline = [self.kept_shells.deadline(now), self.hang_ups.deadline(), respawn];
        let timeout =
            deadline.into_iter().flatten().min().map(|at| at.saturating_duration_since(now));

        let (pids, watched): (Vec<_>, Vec<_>) = self.kept_shells.shells.watched().unzip();
        let readable = watched.into_iter().chain(self.listener.as_ref().map(Listener::fd));
        let mut fds: Vec<_> =
            readable.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        fds.push(PollFd::new(&self.child_signals, PollFlags::IN));
        for wire in self.server.iter().chain(&self.accepted) {
            let room = if wire.is_flushed() { PollFlags::empty() } else { PollFlags::OUT };
            fds.push(PollFd::new(&wire.socket, PollFlags::IN | room));
        }
        match poll(&mut fds, timeout.map(poll_timeout).as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let exited = pids.into_iter().zip(fds).filter(|(_, fd)| !fd.revents().is_empty());
        Ok(exited.map(|(pid, _)| pid).collect())
    }

    fn receive_from_server(&mut self, now: Instant) {
        while let Some(server) = &mut self.server {
            server.flush();
            match server.receive() {
                Ok(None) => return,
                Ok(Some((message, fds))) => self.handle(message, fds, now),
                Err(_) => {
                    self.server = None;
                    self.kept_shells.set_has_server(false, now);
                    if self.needs_server() {
                        self.listen();
                    }
                }
            }
        }
    }

    /// Most connections only check that a keeper is running, and send nothing.
    fn accept_server(&mut self, now: Instant) {
        while let Some(stream) = self.listener.as_ref().and_then(Listener::accept) {
            self.accepted.extend(FramedSocket::new(stream));
        }
        for mut connection in std::mem::take(&mut self.accepted) {
            match connection.receive() {
                Ok(None) => self.accepted.push(connection),
                Ok(Some((hello @ ToKeeper::Hello { .. }, fds))) => {
                    self.receive_from_server(now);
                    if self.server.is_some() {
                        connection.send(&ToServer::Busy, Vec::new());
                        continue;
                    }
                    self.server = Some(connection);
                    self.handle(hello, fds, now);
                }
                _ => {}
            }
        }
        self.accepted.drain(..self.accepted.len().saturating_sub(MAX_ACCEPTED));
    }

    fn handle(&mut self, message: ToKeeper, fds: Vec<OwnedFd>, now: Instant) {
        let mut fds = fds.into_iter();
        match message {
            ToKeeper::Hello { .. } => self.send_all_records(now),
            ToKeeper::Respawn(command) => self.respawn.set(command, fds.next()),
            ToKeeper::Record(record) => {
                self.kept_shells.put(KeptShell::received(record, &mut fds), None, now)
            }
            ToKeeper::Spawn(record, command) => {
                let (kept, sockets) = (KeptShell::received(record, &mut fds), self.sockets());
                if let Some((terminal, report)) = fds.next().zip(fds.next())
                    && !sys::is_hung_up(report.as_raw_fd())
                    && let Some(pid) = self.forker.start_shell(command, terminal, report, sockets)
                {
                    self.kept_shells.put(kept, Some(pid), now);
                }
            }
            ToKeeper::Release(id) => self.kept_shells.release(&id, now),
            ToKeeper::Quit => self.has_quit = true,
        }
    }

    fn send_all_records(&mut self, now: Instant) {
        self.listen();
        self.kept_shells.set_has_server(true, now);
        let Some(server) = &mut self.server else { return };
        server.send(&ToServer::Hello { version: VERSION, pid: std::process::id() }, Vec::new());
        for (record, fds) in self.kept_shells.all().map(KeptShell::to_send) {
            server.send(&ToServer::Record(record), fds);
        }
        server.send(&ToServer::End, Vec::new());
    }

    /// Makes its socket, or a new one if someone has removed that. The server checks that it
    /// worked.
    fn listen(&mut self) {
        if !self.listener.as_ref().is_some_and(Listener::is_in_place) {
            self.listener = Listener::bind(self.paths.keeper()).ok();
        }
    }

    fn reap(&mut self, adopted: Vec<Pid>, now: Instant) {
        let mut exits = self.kept_shells.shells.adopted_exits(adopted);
        // `wait` walks every child, so it is called only after SIGCHLD.
        let has_signal = matches!((&self.child_signals).read(&mut [0; 4096]), Ok(1..));
        while has_signal && let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG)
        {
            exits.push((pid, ExitStatus::from(status)));
        }
        for (pid, status) in exits {
            self.hang_ups.note_exit(pid);
            self.respawn.note_exit(pid);
            let id = self.kept_shells.note_exit(pid, status, now);
            if let Some((server, id)) = self.server.as_mut().zip(id) {
                server.send(&ToServer::Exited { id, status }, Vec::new());
            }
        }
    }

    fn update(&mut self, now: Instant) {
        self.kept_shells.shells.kill_overdue(now);
        if self.server.is_none() {
            let expired = self.kept_shells.expire(now);
            self.hang_ups.add(expired.to_run);
            if !expired.to_record.is_empty() {
                let _ = append_to_history(&self.paths, expired.to_record);
            }
        }
        self.hang_ups.update(&self.sockets(), now);
        if self.needs_server() {
            self.respawn.update(&self.sockets(), now);
        }
    }

    fn needs_server(&self) -> bool {
        self.server.is_none() && !self.has_quit && !self.kept_shells.is_empty()
    }

    fn is_done(&self) -> bool {
        let is_idle = self.kept_shells.is_empty() && self.hang_ups.deadline().is_none();
        self.has_quit || (self.server.is_none() && is_idle)
    }

    /// A child that is stuck before its exec must not keep these open, and so hide our death.
    fn sockets(&self) -> Vec<RawFd> {
        let listener = self.listener.as_ref().map(|listener| listener.fd().as_raw_fd());
        self.server.iter().map(|server| server.socket.as_raw_fd()).chain(listener).collect()
    }
}

/// If it fails, the next server records those sessions as `server_crashed`.
pub fn append_to_history(paths: &ServerPaths, endings: Vec<UnattendedClose>) -> io::Result<()> {
    // The server may have died in the middle of a line.
    let mut lines = vec![b'\n'];
    for keeper in endings {
        serde_json::to_writer(&mut lines, &HistoryLine { version: HISTORY_VERSION, keeper })?;
        lines.push(b'\n');
    }
    let mut options = File::options();
    options.append(true).custom_flags(libc::O_NONBLOCK).open(paths.history())?.write_all(&lines)
}
