//! Makes a session, with a new shell or with none.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::Session;
use super::ending::ShellState;
use super::mailbox::Mailbox;
use super::publisher::Publisher;
use super::saver::Saver;
use super::shell::Shell;
use crate::os::alarm::Alarm;
use crate::os::memory::Memory;
use crate::protocol::{Close, Keep, SessionInfo};
use crate::server::config::Limits;
use crate::server::keeper_client::{KeeperClient, Kept};
use crate::server::output::Output;
use crate::server::pty::NewTerminal;
use crate::server::session::core::{Core, Event, Now, Saved, Stage};
use crate::server::session::events::Observer;
use crate::server::session::handle::Handle;
use crate::server::session::status::{SharedStatus, Status};
use crate::server::stored::{SessionRecord, StoredKeep};
use crate::server::transport::{Launch, SpawnError, Transport};

/// What the server gives each of its sessions.
pub struct Host {
    pub limits: Limits,
    pub observer: Arc<dyn Observer>,
    pub keeper_client: Arc<KeeperClient>,
}

impl Host {
    /// Blocks until the shell has started. Call it as [`Launch::spawn`] says.
    pub fn start(
        self,
        mut info: SessionInfo,
        keep: Keep,
        terminal: &NewTerminal,
        (launch, transport): (Launch, Transport),
    ) -> Result<(Session, Handle), SpawnError> {
        let memory = new_memory(Output::ring_len(info.buffer_capacity)).map_err(|error| {
            SpawnError::Resources(format!("no shared memory can be made: {error}"))
        })?;
        let saved = blank(memory, &info, keep);
        let record = SessionRecord {
            info: info.clone().into(),
            keep: StoredKeep(keep.0),
            transport: Some(transport.clone()),
            ending: None,
        };
        let (pty, kept, pid) =
            launch.spawn(terminal, &self.keeper_client, record.hold(saved.memory.fd()))?;
        info.pid = Some(pid);
        let shell = ShellState::Running(Shell::new(Some(pty), kept.clone(), transport).into());
        Ok(self.assemble(info, saved, shell, Some(kept)))
    }

    /// A session whose shell could not be started ends like any other, as soon as it runs.
    pub fn fail(self, info: SessionInfo, keep: Keep, close: Close) -> (Session, Handle) {
        let saved = blank(Memory::private(0), &info, keep);
        self.assemble(info, saved, ShellState::Missing(close), None)
    }

    /// A session of which only the close is left. It has no output, and every request works alike.
    pub fn recall(self, info: SessionInfo) -> (Session, Handle) {
        let saved = blank(Memory::private(0), &info, Keep(None));
        self.assemble(info, saved, ShellState::Gone, None)
    }

    pub(super) fn assemble(
        self,
        info: SessionInfo,
        saved: Saved,
        shell: ShellState,
        kept: Option<Kept>,
    ) -> (Session, Handle) {
        let (memory, now) = (saved.memory.clone(), super::now());
        let core = new_core(&info, &shell, saved, &self.limits, now);
        let saver = Saver::new(memory.clone(), kept, core.keep_rule());
        let status = SharedStatus::new(Status::new(info));
        let (handle, commands) = Handle::new(status.clone());
        let mut session = Session {
            core,
            shell,
            sockets: BTreeMap::new(),
            clients_ever: 0,
            mailbox: Mailbox::new(commands),
            job: None,
            publisher: Publisher::new(status, self.observer, memory),
            saver,
            limits: self.limits,
            alarm: Alarm::default(),
        };
        session.save(now);
        session.publish(now);
        (session, handle)
    }
}

pub(super) fn new_core(
    info: &SessionInfo,
    shell: &ShellState,
    saved: Saved,
    limits: &Limits,
    now: Now,
) -> Core {
    let stage = match (shell, &info.close) {
        (ShellState::Running(shell), _) => shell.stage(),
        (_, Some(close)) => Stage::Ended(close.clone()),
        (_, None) => Stage::Ending,
    };
    let mut core = Core::new(info, stage, saved, limits, now.instant);
    if let ShellState::Running(shell) = shell
        && shell.transport.durable().is_some_and(|durable| durable.is_picked_up)
    {
        core.handle(Event::PickedUp, now);
    }
    core
}

pub(super) fn blank(memory: Arc<Memory>, info: &SessionInfo, keep: Keep) -> Saved {
    let output = Output::new(&memory, info.buffer_capacity, info.size());
    Saved::new(memory, output, keep)
}

/// Shared memory counts as a file, and `ulimit -f` is no reason to go without a shell.
fn new_memory(ring_len: usize) -> io::Result<Arc<Memory>> {
    Memory::shared(ring_len).or_else(|error| match error.kind() {
        io::ErrorKind::FileTooLarge => Ok(private_memory(ring_len, &error)),
        _ => Err(error),
    })
}

pub(super) fn private_memory(ring_len: usize, error: &io::Error) -> Arc<Memory> {
    tracing::warn!(%error, "no shared memory, so a session's output will not outlive this server");
    Memory::private(ring_len)
}
