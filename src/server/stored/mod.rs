//! The formats that outlast a server. Later releases must read them: add, never change.

pub mod handover;
pub mod tokens;

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;

use super::transport::Transport;
use crate::keeper::{Held, Hold, KEEP_OUTPUT_FOR, Stage};
use crate::protocol::{
    Activity, Actor, ByteCount, Close, Instance, LinkState, Reason, SessionInfo, ShellOptions,
    Size, State, Timestamp,
};

pub fn json_line(value: &impl serde::Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("it is plain data");
    line.push(b'\n');
    line
}

// A session's description, in the close history and in the restart state.
//
// It has most fields of `ls --json`. It is a type of its own so that a change to what clients
// see cannot change what is stored.

/// The stored form of [`SessionInfo`].
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredInfo {
    id: String,
    #[serde(rename = "box")]
    box_name: String,
    session: String,
    instance: String,
    transport: String,
    /// Not read: a session that is read back has no clients, so `close` decides.
    state: String,
    pid: Option<u32>,
    command: Vec<String>,
    title: String,
    cols: u16,
    rows: u16,
    clients: usize,
    created_at: StoredTime,
    age_secs: u64,
    idle_secs: u64,
    orphan_timeout_secs: Option<u64>,
    orphan_secs_left: Option<u64>,
    buffer_bytes: usize,
    buffer_capacity: usize,
    bytes_in: u64,
    bytes_out: u64,
    /// Only for a durable session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub is_link_up: Option<bool>,
    close: Option<StoredClose>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keep_while_busy: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub busy_limit_secs: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    recorded: bool,
    /// Of this, only the command is ever on a disk.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    setup: Option<StoredSetup>,
}

impl StoredInfo {
    pub fn instance(&self) -> Instance {
        Instance(self.instance.clone())
    }

    pub fn has_ended(&self) -> bool {
        self.close.is_some()
    }
}

impl From<SessionInfo> for StoredInfo {
    fn from(info: SessionInfo) -> Self {
        Self {
            id: info.id,
            box_name: info.box_name,
            session: info.session,
            instance: info.instance.0,
            transport: info.transport,
            state: info.state.name().into(),
            pid: info.pid,
            command: info.command,
            title: info.title,
            cols: info.cols,
            rows: info.rows,
            clients: info.clients,
            created_at: info.created_at.into(),
            age_secs: info.age_secs,
            idle_secs: info.idle_secs,
            orphan_timeout_secs: info.orphan_timeout_secs,
            orphan_secs_left: info.orphan_secs_left,
            buffer_bytes: info.buffer_bytes,
            buffer_capacity: info.buffer_capacity,
            bytes_in: info.bytes_in,
            bytes_out: info.bytes_out,
            is_link_up: info.link.map(|link| link == LinkState::Up),
            close: info.close.map(Into::into),
            recorded: info.recorded,
            labels: info.labels,
            keep_while_busy: info.keep_while_busy,
            busy_limit_secs: info.busy_limit_secs,
            setup: StoredSetup::of(&info.setup),
        }
    }
}

impl From<StoredInfo> for SessionInfo {
    fn from(stored: StoredInfo) -> Self {
        Self {
            id: stored.id,
            box_name: stored.box_name,
            session: stored.session,
            instance: Instance(stored.instance),
            transport: stored.transport,
            state: if stored.close.is_some() { State::Closed } else { State::Detached },
            pid: stored.pid,
            command: stored.command,
            title: stored.title,
            cols: stored.cols,
            rows: stored.rows,
            clients: 0,
            created_at: stored.created_at.into(),
            age_secs: stored.age_secs,
            idle_secs: stored.idle_secs,
            orphan_timeout_secs: stored.orphan_timeout_secs,
            orphan_secs_left: stored.orphan_secs_left,
            buffer_bytes: stored.buffer_bytes,
            buffer_capacity: stored.buffer_capacity,
            bytes_in: stored.bytes_in,
            bytes_out: stored.bytes_out,
            link: stored
                .is_link_up
                .map(|is_up| if is_up { LinkState::Up } else { LinkState::Down }),
            link_message: String::new(),
            close: stored.close.map(Into::into),
            kept_output: None,
            warning: None,
            recorded: stored.recorded,
            labels: stored.labels,
            keep_while_busy: stored.keep_while_busy,
            busy_limit_secs: stored.busy_limit_secs,
            activity: Activity::default(),
            setup: stored.setup.map(ShellOptions::from).unwrap_or_default().into(),
        }
    }
}

/// The stored form of how a session ended.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredClose {
    reason: String,
    code: Option<u8>,
    signal: Option<String>,
    message: String,
    at: StoredTime,
    #[serde(default)]
    unattended: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    left_running: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    actor: Option<String>,
}

impl From<Close> for StoredClose {
    fn from(
        Close { reason, code, signal, message, at, unattended, left_running, actor }: Close,
    ) -> Self {
        Self {
            reason: reason.to_string(),
            code,
            signal,
            message,
            at: at.into(),
            unattended,
            left_running,
            actor: actor.map(|actor| actor.0),
        }
    }
}

impl From<StoredClose> for Close {
    fn from(
        StoredClose { reason, code, signal, message, at, unattended, left_running, actor }: StoredClose,
    ) -> Self {
        Self {
            reason: reason_named(&reason),
            code,
            signal,
            message,
            at: at.into(),
            unattended,
            left_running,
            actor: actor.map(Actor),
        }
    }
}

pub fn reason_named(name: &str) -> Reason {
    Reason::ALL.into_iter().find(|reason| reason.to_string() == name).unwrap_or(Reason::Unknown)
}

/// The stored form of a terminal's size.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct StoredSize {
    cols: u16,
    rows: u16,
}

impl From<Size> for StoredSize {
    fn from(Size { cols, rows }: Size) -> Self {
        Self { cols, rows }
    }
}

impl From<StoredSize> for Size {
    /// The emulator cannot make a screen with no cells, or with billions.
    fn from(StoredSize { cols, rows }: StoredSize) -> Self {
        Self { cols, rows }.within(Self::MAX)
    }
}

/// RFC 3339, to the second.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct StoredTime(SystemTime);

impl From<StoredTime> for String {
    fn from(time: StoredTime) -> Self {
        humantime::format_rfc3339_seconds(time.0).to_string()
    }
}

impl TryFrom<String> for StoredTime {
    type Error = humantime::TimestampError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        humantime::parse_rfc3339(&text).map(Self)
    }
}

impl From<Timestamp> for StoredTime {
    fn from(time: Timestamp) -> Self {
        Self(time.0)
    }
}

impl From<StoredTime> for Timestamp {
    fn from(time: StoredTime) -> Self {
        Self(time.0)
    }
}

/// The stored form of a session's options.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredSetup {
    cwd: Option<String>,
    env: BTreeMap<String, String>,
    cmd: Vec<String>,
    durable: Option<bool>,
    buffer: Option<usize>,
}

impl StoredSetup {
    /// `None` if nothing was given.
    pub fn of(options: &ShellOptions) -> Option<Self> {
        let ShellOptions { cwd, env, cmd, durable, buffer, .. } = options.clone();
        let setup = Self { cwd, env, cmd, durable, buffer: buffer.map(|size| size.0) };
        (setup != Self::default()).then_some(setup)
    }
}

impl From<StoredSetup> for ShellOptions {
    fn from(StoredSetup { cwd, env, cmd, durable, buffer }: StoredSetup) -> Self {
        Self { cwd, env, cmd, durable, buffer: buffer.map(ByteCount), ..Self::default() }
    }
}

/// A session's description, timeout and transport.
#[derive(Serialize, Deserialize)]
pub struct SessionRecord {
    /// As it was when the session started, or else when it ended.
    pub info: StoredInfo,
    pub keep: StoredKeep,
    /// `None` once the shell is gone.
    pub transport: Option<Transport>,
    /// Why it is being ended, if it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ending: Option<StoredClose>,
}

impl SessionRecord {
    pub fn of(hold: &Hold) -> serde_json::Result<Self> {
        serde_json::from_str(hold.record.get())
    }

    /// A hold with no shell yet.
    pub fn hold(&self, memory: Option<Arc<OwnedFd>>) -> Held {
        let mut held = Held::new(self.info.instance().0, Stage::Open, memory);
        self.write_to(&mut held);
        held
    }

    /// Also tells the keeper what to do with it if there is no server.
    pub fn write_to(&self, held: &mut Held) {
        let timeout = match &self.transport {
            _ if self.info.has_ended() => Some(KEEP_OUTPUT_FOR),
            // The keeper could not hang it up, so it is left for a server, which can.
            Some(transport) if transport.awaits_pid() => None,
            _ if self.ending.is_some() => Some(Duration::ZERO),
            // Nor can it tell whether a job is running.
            _ if self.info.keep_while_busy => self.info.busy_limit_secs.map(Duration::from_secs),
            _ => self.keep.0,
        };
        held.hold.timeout_ms = timeout.map(|timeout| timeout.as_millis() as u64);
        held.hold.hang_up = self.transport.as_ref().and_then(Transport::hang_up_command);
        held.hold.record = to_raw_value(self).expect("it is plain data");
        if self.info.has_ended() {
            (held.hold.stage, held.pty) = (Stage::Closed, None);
        }
    }
}

/// How much input the session has had from a client that counts it.
#[derive(Serialize, Deserialize)]
pub struct StoredCount {
    pub client: String,
    pub received: u64,
    pub owes_replies: bool,
}

/// The orphan timeout: a duration such as `10m`, or `never`.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct StoredKeep(pub Option<Duration>);

impl From<StoredKeep> for String {
    fn from(keep: StoredKeep) -> Self {
        keep.0.map_or("never".into(), |keep| humantime::format_duration(keep).to_string())
    }
}

impl TryFrom<String> for StoredKeep {
    type Error = humantime::DurationError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        (text != "never").then(|| humantime::parse_duration(&text)).transpose().map(Self)
    }
}
