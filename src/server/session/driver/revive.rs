//! Makes a session from what the last server left.

use std::sync::Arc;

use super::ending::{Cause, ShellState};
use super::setup::{blank, private_memory};
use super::shell::Shell;
use super::{Host, Session, saver};
use crate::keeper::{self, Held};
use crate::os::memory::Memory;
use crate::protocol::{Close, Keep, Reason, SessionInfo};
use crate::server::keeper_client::Kept;
use crate::server::output::Output;
use crate::server::pty::Pty;
use crate::server::session::handle::Handle;
use crate::server::stored::SessionRecord;
use crate::server::transport::Transport;

const OUTPUT_LOST: &[u8] = b"[boxterm: the output before this could not be recovered]\r\n";

/// A recovered session whose task has yet to be started.
pub struct Recovered {
    pub session: Session,
    pub handle: Handle,
    pub kept: Kept,
    pub transport: Option<Transport>,
}

impl Host {
    /// If its memory cannot be read, it goes on without its output.
    pub fn revive(self, record: SessionRecord, held: Held, kept: Kept) -> Recovered {
        let (mut info, keep) = (SessionInfo::from(record.info), Keep(record.keep.0));
        let pty = adopt_pty(&held, &info);
        let saved = saver::load(held.memory.clone(), info.buffer_capacity, keep);
        let mut saved = saved.unwrap_or_else(|error| {
            tracing::error!(session = info.id, %error, "a session's output is lost");
            if let Some(size) = pty.as_ref().and_then(Pty::size) {
                (info.cols, info.rows) = (size.cols, size.rows);
            }
            let mut saved =
                blank(memory_at_any_cost(Output::ring_len(info.buffer_capacity)), &info, keep);
            saved.output.append(if info.close.is_none() { OUTPUT_LOST } else { b"" });
            kept.update(|held| held.memory = saved.memory.fd());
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
            info.idle_secs = saver::idle_secs(&saved.memory).unwrap_or(0);
        }
        let lost = || Close::new(Reason::ServerCrashed, "the shell was lost with the last server");
        let ending = record.ending.map(Close::from).or_else(|| match held.hold.stage {
            keeper::Stage::TimedOut => Some(keeper::timed_out()),
            _ => pty.is_none().then(lost),
        });
        let mut shell = record.transport.map(|transport| Shell::new(pty, kept.clone(), transport));
        if let Some(shell) = &mut shell {
            shell.catch_up(&mut saved.output);
        }
        if info.close.is_none() {
            info.pid = info.pid.or(held.hold.pid);
            (info.bytes_in, info.bytes_out) = (saved.input.typed, saved.output.end().0);
        }
        let transport = shell.as_ref().map(|shell| shell.transport.clone());
        let shell = match (shell, ending) {
            _ if info.close.is_some() => ShellState::Gone,
            (Some(shell), Some(close)) => ShellState::ToEnd(shell.into(), Cause::HangUp(close)),
            // One that has exited is found to have, once its last output is read.
            (Some(shell), None) => ShellState::Running(shell.into()),
            (None, close) => ShellState::Missing(close.unwrap_or_else(lost)),
        };
        let (session, handle) = self.assemble(info, saved, shell, Some(kept.clone()));
        Recovered { session, handle, kept, transport }
    }
}

fn adopt_pty(held: &Held, info: &SessionInfo) -> Option<Pty> {
    let lost = |error: &_| tracing::error!(session = info.id, %error, "cannot take over a shell");
    Pty::adopt(held.pty.clone()?).inspect_err(lost).ok()
}

/// For a shell that is running already, and cannot be refused.
fn memory_at_any_cost(ring_len: usize) -> Arc<Memory> {
    Memory::shared(ring_len).unwrap_or_else(|error| private_memory(ring_len, &error))
}
