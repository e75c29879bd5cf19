//! What a server starts from: what a restart passed on, and what the keeper holds.

use std::fs::File;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;

use super::auth::ShareLinks;
use super::stored::handover::{self, HandoverHeader, HandoverLine};
use super::stored::{StoredGrant, StoredSession};
use crate::keeper::client::{KeeperClient, KeeperConnection, KeeperHandle};
use crate::keeper::{Command, KeptShell, RecordStage};
use crate::os::memory::Memory;
use crate::os::paths::ServerPaths;
use crate::os::sys;
use crate::protocol::SessionInfo;

/// How long a server waits to learn what the keeper holds. After a restart it knows, and goes on.
const KEEPER_WITHIN: Duration = Duration::from_secs(4);
const KEEPER_AFTER_RESTART_WITHIN: Duration = Duration::from_secs(2);
/// The id of the keeper's one record that is no session's. Its memory has the shared links.
const SERVER_RECORD_ID: &str = "server";

/// What that record stores.
#[derive(Serialize, Deserialize)]
struct ServerRecord {
    /// The TCP port, so that one that the system chose outlasts a crash, as links name it.
    port: Option<u16>,
}

/// What a restart passed on.
pub struct Handover {
    pub header: HandoverHeader,
    kept_shells: Vec<KeptShell>,
    pub closes: Vec<SessionInfo>,
}

impl Handover {
    /// A line that cannot be read costs itself alone.
    pub fn inherit(fd: RawFd) -> Result<Self> {
        let (header, lines) = handover::read(File::from(sys::inherit(fd)?))?;
        let (mut kept_shells, mut closes) = (Vec::new(), Vec::new());
        for line in lines {
            match line {
                Ok(HandoverLine::Kept { record, pty, memory }) => {
                    let [pty, memory] = [pty, memory].map(|fd| Some(inherit(fd?)?.into()));
                    kept_shells.push(KeptShell { record: *record, pty, memory });
                }
                Ok(HandoverLine::Closed(info)) => closes.push((*info).into()),
                Err(error) => tracing::error!("{error:#}"),
            }
        }
        Ok(Self { header, kept_shells, closes })
    }

    /// Fails if this binary cannot read all of the state.
    pub fn check(state: impl std::io::Read) -> Result<HandoverHeader> {
        let (header, lines) = handover::read(state)?;
        for line in lines {
            if let HandoverLine::Kept { record, .. } = line?
                && record.id != SERVER_RECORD_ID
            {
                StoredSession::of(&record).context(handover::UNREADABLE)?;
            }
        }
        Ok(header)
    }
}

fn inherit(fd: RawFd) -> Option<std::os::fd::OwnedFd> {
    sys::inherit(fd).inspect_err(|error| tracing::error!("{error}")).ok()
}

/// The connection to the keeper, and the sessions to recover.
pub struct RecoveredState {
    pub keeper_client: Arc<KeeperClient>,
    pub sessions: Vec<(KeptShell, KeeperHandle)>,
    /// The last server's own record.
    own: Option<KeptShell>,
}

impl RecoveredState {
    /// Finds or starts the keeper, and learns what it holds. It is to run `respawn` if this server
    /// dies.
    pub async fn from_keeper(paths: &ServerPaths, respawn: Option<Command>) -> Result<Self> {
        let keeper_client = KeeperClient::start(paths.clone(), respawn, None, Vec::new());
        keeper_client.ready(KEEPER_WITHIN).await?;
        Ok(Self::new(keeper_client))
    }

    /// With shells to keep, a keeper that does not answer is no reason to stop.
    pub async fn from_restart(
        paths: &ServerPaths,
        respawn: Option<Command>,
        handover: &mut Handover,
    ) -> Self {
        let Handover { header, kept_shells, .. } = handover;
        let connection =
            header.keeper.and_then(|(fd, pid)| KeeperConnection::new(inherit(fd)?, pid).ok());
        let keeper_client =
            KeeperClient::start(paths.clone(), respawn, connection, std::mem::take(kept_shells));
        if let Err(error) = keeper_client.ready(KEEPER_AFTER_RESTART_WITHIN).await {
            tracing::error!("{error:#}");
        }
        Self::new(keeper_client)
    }

    fn new(keeper_client: Arc<KeeperClient>) -> Self {
        let mut sessions = keeper_client.recover();
        let own = sessions.extract_if(.., |(kept, _)| kept.record.id == SERVER_RECORD_ID).next();
        Self { keeper_client, sessions, own: own.map(|(kept, _)| kept) }
    }

    pub fn last_port(&self) -> Option<u16> {
        serde_json::from_slice::<ServerRecord>(self.own.as_ref()?.record.session.get().as_bytes())
            .ok()?
            .port
    }

    /// Replaces the last server's own record with this one's, which has the same links.
    pub fn take_links(&mut self, port: Option<u16>) -> ShareLinks {
        let memory = Memory::shared(0).unwrap_or_else(|error| {
            tracing::warn!(%error, "no shared memory, so shared links will not outlive this server");
            Memory::private(0)
        });
        let grants = self.own.take().as_ref().map(read_links).unwrap_or_default();
        let links = ShareLinks::new(&memory, grants);
        let mut kept = KeptShell::new(SERVER_RECORD_ID.into(), RecordStage::Closed, memory.fd());
        kept.record.session = to_raw_value(&ServerRecord { port }).expect("it is plain data");
        self.keeper_client.add(kept);
        links
    }
}

fn read_links(own: &KeptShell) -> Vec<StoredGrant> {
    let read =
        own.memory.clone().map(|memory| ShareLinks::read(&Memory::open(memory)?)).transpose();
    let lost = |error: &_| tracing::error!(%error, "the shared links are lost");
    read.inspect_err(lost).ok().flatten().unwrap_or_default()
}
