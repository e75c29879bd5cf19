//! Makes a session: with a new shell, with none, or from what the last server left.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::Session;
use super::mailbox::Mailbox;
use super::publisher::Publisher;
use super::shell::{EndCause, Shell, ShellState};
use super::state_writer::{self, StateWriter};
use crate::config::Limits;
use crate::keeper::client::{KeeperClient, KeeperHandle};
use crate::keeper::{self, KeptShell};
use crate::os::alarm::Alarm;
use crate::os::memory::Memory;
use crate::protocol::{Close, Keep, Reason, SessionInfo};
use crate::server::output::Output;
use crate::server::pty::{NewTerminal, Pty};
use crate::server::session::core::{Core, CoreEvent, Now, SavedState, Stage};
use crate::server::session::summary::{SharedSummary, Summary};
use crate::server::session::{Handle, Observer};
use crate::server::stored::StoredSession;
use crate::server::transport::{Launch, SpawnError, Transport};

const OUTPUT_LOST: &[u8] = b"[boxterm: the output before this could not be recovered]\r\n";

/// What the server gives each of its sessions.
pub struct SessionFactory {
    pub limits: Limits,
    pub observer: Arc<dyn Observer>,
    pub keeper_client: Arc<KeeperClient>,
}

impl SessionFactory {
    /// Blocks until the shell has started. Call it as [`Launch::spawn`] says.
    pub fn start(
        self,
        mut info: SessionInfo,
        keep: Keep,
        terminal: &NewTerminal,
        (launch, transport): (Launch, Transport),
    ) -> Result<(Box<Session>, Handle), SpawnError> {
        let memory = new_memory(Output::ring_len(info.buffer_capacity)).map_err(|error| {
            SpawnError::Resources(format!("no shared memory can be made: {error}"))
        })?;
        let saved = blank(memory, &info, keep);
        let stored = StoredSession {
            info: info.clone(),
            keep,
            transport: Some(transport.clone()),
            ending: None,
        };
        let (pty, keeper, pid) =
            launch.spawn(terminal, &self.keeper_client, stored.to_kept(saved.memory.fd()))?;
        info.pid = Some(pid);
        let shell = ShellState::Running(Shell::new(Some(pty), keeper.clone(), transport).into());
        Ok(self.assemble(info, saved, shell, Some(keeper)))
    }

    /// A session whose shell could not be started ends like any other, as soon as it runs.
    pub fn fail(self, info: SessionInfo, keep: Keep, close: Close) -> (Box<Session>, Handle) {
        let saved = blank(Memory::private(0), &info, keep);
        self.assemble(info, saved, ShellState::Missing(close), None)
    }

    /// A session of which only the close is left. It has no output, and every request works alike.
    pub fn recall(self, info: SessionInfo) -> (Box<Session>, Handle) {
        let saved = blank(Memory::private(0), &info, Keep(None));
        self.assemble(info, saved, ShellState::Gone, None)
    }

    pub(super) fn assemble(
        self,
        info: SessionInfo,
        saved: SavedState,
        shell: ShellState,
        keeper: Option<KeeperHandle>,
    ) -> (Box<Session>, Handle) {
        let (memory, now) = (saved.memory.clone(), super::now());
        let core = new_core(&info, &shell, saved, &self.limits, now);
        let saver = StateWriter::new(memory.clone(), keeper, core.keep_rule());
        let summary = SharedSummary::new(Summary::new(info));
        if let ShellState::Running(shell) = &shell {
            summary.lock().hints.pty = shell.weak_pty();
        }
        let (handle, commands) = Handle::new(summary.clone());
        let mut session = Box::new(Session {
            core,
            shell,
            sockets: BTreeMap::new(),
            clients_ever: 0,
            mailbox: Mailbox::new(commands),
            job: None,
            publisher: Publisher::new(summary, self.observer, memory),
            saver,
            limits: self.limits,
            alarm: Alarm::default(),
        });
        session.save(now);
        session.publish(now);
        (session, handle)
    }

    /// If its memory cannot be read, it goes on without its output.
    pub fn recover_session(
        self,
        stored: StoredSession,
        kept: KeptShell,
        keeper: KeeperHandle,
    ) -> Recovered {
        let (mut info, keep) = (stored.info, stored.keep);
        let pty = adopt_pty(&kept, &info);
        let saved = state_writer::load(kept.memory.clone(), info.buffer_capacity, keep);
        let mut saved = saved.unwrap_or_else(|error| {
            tracing::error!(session = info.id, %error, "a session's output is lost");
            if let Some(size) = pty.as_ref().and_then(Pty::size) {
                (info.cols, info.rows) = (size.cols, size.rows);
            }
            let mut saved =
                blank(memory_at_any_cost(Output::ring_len(info.buffer_capacity)), &info, keep);
            saved.output.append(if info.close.is_none() { OUTPUT_LOST } else { b"" });
            keeper.update(|kept| kept.memory = saved.memory.fd());
            saved
        });
        if let bytes @ 1.. = saved.input.in_doubt {
            tracing::warn!(
                session = info.id,
                bytes,
                "the last server died as it typed, so input may be missing"
            );
        }
        if info.close.is_none() {
            info.idle_secs = state_writer::idle_secs(&saved.memory).unwrap_or(0);
        }
        let lost = || Close::new(Reason::ServerCrashed, "the shell was lost with the last server");
        let ending = stored.ending.or_else(|| match kept.record.stage {
            keeper::RecordStage::TimedOut => Some(keeper::timed_out()),
            _ => pty.is_none().then(lost),
        });
        let mut shell =
            stored.transport.map(|transport| Shell::new(pty, keeper.clone(), transport));
        if let Some(shell) = &mut shell {
            shell.catch_up(&mut saved.output);
        }
        if info.close.is_none() {
            info.pid = info.pid.or(kept.record.pid);
            (info.bytes_in, info.bytes_out) = (saved.input.typed, saved.output.end().0);
        }
        let transport = shell.as_ref().map(|shell| shell.transport.clone());
        let shell = match (shell, ending) {
            _ if info.close.is_some() => ShellState::Gone,
            (Some(shell), Some(close)) => ShellState::ToEnd(shell.into(), EndCause::HangUp(close)),
            // One that has exited is found to have, once its last output is read.
            (Some(shell), None) => ShellState::Running(shell.into()),
            (None, close) => ShellState::Missing(close.unwrap_or_else(lost)),
        };
        let (session, handle) = self.assemble(info, saved, shell, Some(keeper.clone()));
        Recovered { session, handle, keeper, transport }
    }
}

pub(super) fn new_core(
    info: &SessionInfo,
    shell: &ShellState,
    saved: SavedState,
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
        core.handle(CoreEvent::PickedUp, now);
    }
    core
}

pub(super) fn blank(memory: Arc<Memory>, info: &SessionInfo, keep: Keep) -> SavedState {
    let output = Output::new(&memory, info.buffer_capacity, info.size());
    SavedState::new(memory, output, keep)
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

/// A recovered session whose task has yet to be started.
pub struct Recovered {
    pub session: Box<Session>,
    pub handle: Handle,
    pub keeper: KeeperHandle,
    pub transport: Option<Transport>,
}

fn adopt_pty(kept: &KeptShell, info: &SessionInfo) -> Option<Pty> {
    let lost = |error: &_| tracing::error!(session = info.id, %error, "cannot take over a shell");
    Pty::adopt(kept.pty.clone()?).inspect_err(lost).ok()
}

/// For a shell that is running already, and cannot be refused.
fn memory_at_any_cost(ring_len: usize) -> Arc<Memory> {
    Memory::shared(ring_len).unwrap_or_else(|error| private_memory(ring_len, &error))
}
