//! Makes a session, from a new shell or from what a restart stored, and stores one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::ending::{Cause, ShellState};
use super::mailbox::Mailbox;
use super::publisher::Publisher;
use super::{Session, Shell};
use crate::os::alarm::Alarm;
use crate::protocol::{ClientName, Close, InputOffset, Keep, Reason, SessionInfo};
use crate::server::config::Limits;
use crate::server::replay::Output;
use crate::server::session::core::{Core, InputCount, Saved, Stage};
use crate::server::session::events::Observer;
use crate::server::session::handle::{FrozenSession, Handle};
use crate::server::session::status::{SharedStatus, Status};
use crate::server::stored::{StoredCount, StoredKeep, StoredSession};

/// What the server gives each of its sessions.
pub struct Host {
    pub limits: Limits,
    pub observer: Arc<dyn Observer>,
}

impl Host {
    /// A session whose shell could not be started ends like any other, as soon as it runs.
    pub fn start(
        self,
        info: SessionInfo,
        keep: Keep,
        shell: Result<Shell, Close>,
    ) -> (Session, Handle) {
        let saved = Saved::new(keep, Output::new(info.buffer_capacity, info.size()));
        self.assemble(
            info,
            saved,
            shell.map_or_else(ShellState::Missing, |shell| ShellState::Running(shell.into())),
        )
    }

    /// A session of which only the close is left. It has no output, and every request works alike.
    pub fn recall(self, info: SessionInfo) -> (Session, Handle) {
        let saved = Saved::new(Keep(None), Output::new(info.buffer_capacity, info.size()));
        self.assemble(info, saved, ShellState::Gone)
    }

    /// `None` if only its close was stored.
    pub fn revive(self, mut stored: StoredSession) -> Option<(Session, Handle)> {
        let saved = Saved {
            keep: Keep(stored.keep.0),
            output: Output::restore(stored.output?),
            input: stored
                .shell
                .as_mut()
                .map(|shell| std::mem::take(&mut shell.input))
                .unwrap_or_default(),
            orphan_in: stored.orphan_in,
            forget_output_in: stored.forget_output_in,
            expected_back: stored.expected_back,
            counts: stored.counts.into_iter().map(revive_count).collect(),
        };
        let info = SessionInfo::from(stored.info);
        let shell = stored.shell.map(Shell::restore).transpose().unwrap_or_else(|error| {
            tracing::error!(session = info.id, %error, "cannot take over a shell");
            None
        });
        let lost = || Close::new(Reason::ServerCrashed, "the shell was lost in a restart");
        let shell = match (shell, stored.ending.map(Close::from)) {
            _ if info.close.is_some() => ShellState::Gone,
            (Some(shell), Some(close)) => ShellState::ToEnd(shell.into(), Cause::HangUp(close)),
            // One that had exited is found to have again.
            (Some(shell), None) => ShellState::Running(shell.into()),
            (None, close) => ShellState::Missing(close.unwrap_or_else(lost)),
        };
        Some(self.assemble(info, saved, shell))
    }

    fn assemble(self, info: SessionInfo, saved: Saved, shell: ShellState) -> (Session, Handle) {
        let stage = match (&shell, &info.close) {
            (ShellState::Running(shell), _) => shell.stage(),
            (_, Some(close)) => Stage::Ended(close.clone()),
            (_, None) => Stage::Ending,
        };
        let core = Core::new(&info, stage, saved, &self.limits, Instant::now());
        let status = SharedStatus::new(Status::new(info));
        let (handle, commands) = Handle::new(status.clone());
        let publisher = Publisher { status, observer: self.observer };
        publisher.publish(&core, super::now());
        let session = Session {
            core,
            shell,
            sockets: BTreeMap::new(),
            clients_ever: 0,
            mailbox: Mailbox::new(commands),
            job: None,
            publisher,
            alarm: Alarm::default(),
        };
        (session, handle)
    }
}

pub fn freeze(info: SessionInfo, saved: Saved, state: &ShellState) -> FrozenSession {
    let (shell, ending) = match state {
        ShellState::Running(shell) | ShellState::ToEnd(shell, Cause::Exit { .. }) => {
            (Some(shell), None)
        }
        ShellState::ToEnd(shell, Cause::HangUp(close)) => (Some(shell), Some(close)),
        ShellState::Missing(close) => (None, Some(close)),
        ShellState::Ending { .. } | ShellState::Gone => (None, None),
    };
    let stored = StoredSession {
        info: info.into(),
        keep: StoredKeep(saved.keep.0),
        output: None,
        shell: shell.map(|shell| shell.store(saved.input)),
        ending: ending.cloned().map(Into::into),
        orphan_in: saved.orphan_in,
        forget_output_in: saved.forget_output_in,
        expected_back: saved.expected_back,
        counts: saved.counts.into_iter().map(store_count).collect(),
    };
    FrozenSession { stored, output: Some(saved.output) }
}

fn store_count(InputCount { name, received, owes_replies }: InputCount) -> StoredCount {
    StoredCount { client: name.0, received: received.0, owes_replies }
}

fn revive_count(StoredCount { client, received, owes_replies }: StoredCount) -> InputCount {
    InputCount { name: ClientName(client), received: InputOffset(received), owes_replies }
}
