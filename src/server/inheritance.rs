//! What a server starts from: what a restart passed on, and what the keeper holds.

use std::fs::File;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;

use super::auth::Links;
use super::stored::handover::{self, Header, Line};
use super::stored::{SessionRecord, StoredGrant};
use crate::keeper::client::{Connection, KeeperClient, Kept};
use crate::keeper::{Command, Held, Stage};
use crate::os::memory::Memory;
use crate::os::paths::ServerPaths;
use crate::os::sys;
use crate::protocol::SessionInfo;

/// How long a server waits to learn what the keeper holds. After a restart it knows, and goes on.
const KEEPER_WITHIN: Duration = Duration::from_secs(4);
const KEEPER_AFTER_RESTART_WITHIN: Duration = Duration::from_secs(2);
/// The id of the hold that is no session's. Its memory has the shared links.
const SERVER_HOLD: &str = "server";

/// That hold's record.
#[derive(Serialize, Deserialize)]
struct ServerRecord {
    /// The TCP port, so that one that the system chose outlasts a crash, as links name it.
    port: Option<u16>,
}

/// What a restart passed on.
pub struct Handover {
    pub header: Header,
    holds: Vec<Held>,
    pub closes: Vec<SessionInfo>,
}

impl Handover {
    /// A line that cannot be read costs itself alone.
    pub fn inherit(fd: RawFd) -> Result<Self> {
        let (header, lines) = handover::read(File::from(sys::inherit(fd)?))?;
        let (mut holds, mut closes) = (Vec::new(), Vec::new());
        for line in lines {
            match line {
                Ok(Line::Held { hold, pty, memory }) => {
                    let [pty, memory] = [pty, memory].map(|fd| Some(inherit(fd?)?.into()));
                    holds.push(Held { hold: *hold, pty, memory });
                }
                Ok(Line::Closed(info)) => closes.push((*info).into()),
                Err(error) => tracing::error!("{error:#}"),
            }
        }
        Ok(Self { header, holds, closes })
    }

    /// Fails if this binary cannot read all of the state.
    pub fn check(state: impl std::io::Read) -> Result<Header> {
        let (header, lines) = handover::read(state)?;
        for line in lines {
            if let Line::Held { hold, .. } = line?
                && hold.id != SERVER_HOLD
            {
                SessionRecord::of(&hold).context(handover::UNREADABLE)?;
            }
        }
        Ok(header)
    }
}

fn inherit(fd: RawFd) -> Option<std::os::fd::OwnedFd> {
    sys::inherit(fd).inspect_err(|error| tracing::error!("{error}")).ok()
}

/// The connection to the keeper, and the sessions to recover.
pub struct Inheritance {
    pub keeper_client: Arc<KeeperClient>,
    pub sessions: Vec<(Held, Kept)>,
    /// The last server's own hold.
    own: Option<Held>,
}

impl Inheritance {
    /// Finds or starts the keeper, and learns what it holds. It is to run `revive` if this server dies.
    pub async fn from_keeper(paths: &ServerPaths, revive: Option<Command>) -> Result<Self> {
        let keeper_client = KeeperClient::start(paths.clone(), revive, None, Vec::new());
        keeper_client.ready(KEEPER_WITHIN).await?;
        Ok(Self::new(keeper_client))
    }

    /// With shells to keep, a keeper that does not answer is no reason to stop.
    pub async fn from_restart(
        paths: &ServerPaths,
        revive: Option<Command>,
        handover: &mut Handover,
    ) -> Self {
        let Handover { header, holds, .. } = handover;
        let connection =
            header.keeper.and_then(|(fd, pid)| Connection::new(inherit(fd)?, pid).ok());
        let keeper_client =
            KeeperClient::start(paths.clone(), revive, connection, std::mem::take(holds));
        if let Err(error) = keeper_client.ready(KEEPER_AFTER_RESTART_WITHIN).await {
            tracing::error!("{error:#}");
        }
        Self::new(keeper_client)
    }

    fn new(keeper_client: Arc<KeeperClient>) -> Self {
        let mut sessions = keeper_client.recover();
        let own = sessions.extract_if(.., |(held, _)| held.hold.id == SERVER_HOLD).next();
        Self { keeper_client, sessions, own: own.map(|(held, _)| held) }
    }

    pub fn last_port(&self) -> Option<u16> {
        serde_json::from_str::<ServerRecord>(self.own.as_ref()?.hold.record.get()).ok()?.port
    }

    /// Replaces the last server's hold with this one's, which has the same links.
    pub fn take_links(&mut self, port: Option<u16>) -> Links {
        let memory = Memory::shared(0).unwrap_or_else(|error| {
            tracing::warn!(%error, "no shared memory, so shared links will not outlive this server");
            Memory::private(0)
        });
        let grants = self.own.take().as_ref().map(read_links).unwrap_or_default();
        let links = Links::new(&memory, grants);
        let mut held = Held::new(SERVER_HOLD.into(), Stage::Closed, memory.fd());
        held.hold.record = to_raw_value(&ServerRecord { port }).expect("it is plain data");
        self.keeper_client.hold(held);
        links
    }
}

fn read_links(own: &Held) -> Vec<StoredGrant> {
    let read = own.memory.clone().map(|memory| Links::read(&Memory::open(memory)?)).transpose();
    let lost = |error: &_| tracing::error!(%error, "the shared links are lost");
    read.inspect_err(lost).ok().flatten().unwrap_or_default()
}
