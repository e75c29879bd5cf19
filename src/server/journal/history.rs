//! The close history on disk: a JSON line when a session starts, and one when it ends.
//!
//! A start with no end, that no keeper holds, is how the next server learns of a crash. Lines are only appended, so a
//! torn one costs itself alone, and no failure here reaches a shell.

use std::collections::HashMap;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::keeper::{self, HISTORY_VERSION, HistoryLine, UnattendedClose};
use crate::os::process::ExitStatus;
use crate::protocol::{
    Close, Instance, LinkState, Reason, SessionInfo, ShellOptions, State, Timestamp,
};
use crate::server::stored::{json_line, read_info, write_info};
use crate::server::transport::Transport;

/// Closes that `ls --all` and a returning client can learn of.
pub const MAX_REMEMBERED: usize = 1000;
/// The file is rewritten without its stale lines after this many more have been added.
const COMPACT_EVERY: usize = 3000;

/// One line of the history.
#[derive(Serialize, Deserialize)]
pub struct HistoryRecord {
    version: u32,
    #[serde(serialize_with = "write_info", deserialize_with = "read_info")]
    pub session: SessionInfo,
    /// How to reach its shell, if the session is live, or is durable and has yet to be hung up.
    pub transport: Option<Transport>,
}

impl HistoryRecord {
    pub fn new(mut session: SessionInfo, transport: Option<Transport>) -> Self {
        // The title is the terminal's content, and the set-up has the values of variables. The command
        // tells the server that picks up a durable shell that this is running a job.
        let cmd = session.link.map(|_| session.setup.cmd.clone()).unwrap_or_default();
        session.title.clear();
        session.setup = ShellOptions { cmd, ..ShellOptions::default() }.into();
        Self {
            version: HISTORY_VERSION,
            session,
            transport: transport.map(Transport::without_secrets),
        }
    }

    /// Its shell is in its box, whatever has happened here.
    pub fn is_durable(&self) -> bool {
        self.transport.as_ref().is_some_and(|transport| transport.durable().is_some())
    }
}

/// The history's file.
pub struct History {
    path: PathBuf,
    /// Held open, so that running out of descriptors loses no close.
    file: Option<File>,
    appended: usize,
    /// The last write failed, and may have left half a line.
    torn: bool,
}

impl History {
    /// Touches no file yet.
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None, appended: 0, torn: true }
    }

    pub fn append(&mut self, record: &HistoryRecord) {
        // A server that took over has not read the file, and frequent restarts must not let it grow.
        if self.appended == 0 && self.file.is_none() {
            self.compact();
        }
        let mut line = if self.torn { vec![b'\n'] } else { Vec::new() };
        line.extend(json_line(record));
        let file = self.file.take().map_or_else(|| open(&self.path, false), Ok);
        let written = file.and_then(|file| {
            let file = self.file.insert(file);
            file.write_all(&line)?;
            // It must outlast a loss of power, and so must the file's name.
            if record.is_durable() {
                file.sync_data()?;
                File::open(self.path.parent().unwrap_or(&self.path))?.sync_all()?;
            }
            Ok(())
        });
        if let (Err(error), false) = (&written, self.torn && self.appended > 0) {
            tracing::warn!(path = %self.path.display(), %error, "cannot store the close history");
        }
        self.torn = written.is_err();
        self.appended += 1;
        if self.appended.is_multiple_of(COMPACT_EVERY) {
            self.compact();
        }
    }

    /// Drops the stale lines, and returns the last record of each session, oldest first.
    pub fn compact(&mut self) -> Vec<HistoryRecord> {
        // What cannot be read must not be replaced.
        let Ok(bytes) = std::fs::read(&self.path) else { return Vec::new() };
        let (records, unknown) = (latest(&bytes), lines_of_later_releases(&bytes));
        if !unknown.is_empty() {
            tracing::warn!(
                lines = unknown.len(),
                "the history has lines of a later release, which are kept and not shown"
            );
        }
        let draft = self.path.with_added_extension("new");
        let rewritten = open(&draft, true).and_then(|mut file| {
            unknown.iter().try_for_each(|line| file.write_all(&[line, &b"\n"[..]].concat()))?;
            file.write_all(&records.iter().flat_map(json_line).collect::<Vec<_>>())?;
            file.sync_data()?;
            std::fs::rename(&draft, &self.path)
        });
        match rewritten {
            Ok(()) => (self.file, self.torn) = (open(&self.path, false).ok(), false),
            Err(_) => drop(std::fs::remove_file(&draft)),
        }
        records
    }
}

/// What became of a session whose server and keeper both died.
pub fn crashed(session: SessionInfo) -> SessionInfo {
    let why = "the server and its keeper died while this shell was running";
    closed_unattended(session, Close::new(Reason::ServerCrashed, why))
}

fn closed_unattended(session: SessionInfo, close: Close) -> SessionInfo {
    SessionInfo {
        state: State::Closed,
        age_secs: close.at.secs_since(session.created_at),
        clients: 0,
        orphan_secs_left: None,
        close: Some(Close { unattended: true, ..close }),
        ..session
    }
}

/// The last record of each session, oldest first.
pub fn read(path: &Path) -> Vec<HistoryRecord> {
    // To open a named pipe would block.
    latest(&path.is_file().then(|| std::fs::read(path).ok()).flatten().unwrap_or_default())
}

/// The history, newest first, for when no server is running. The sessions that have not ended come
/// first: as they were when they started if a keeper `has_them` or they are durable, and otherwise as crashed.
pub fn stored_sessions(path: &Path, has_them: bool) -> Vec<SessionInfo> {
    let (ended, left): (Vec<_>, Vec<_>) = (read(path).into_iter().rev())
        .map(|record| record.session)
        .partition(|info| info.close.is_some());
    let kept = |info: SessionInfo| SessionInfo {
        age_secs: Timestamp::now().secs_since(info.created_at),
        orphan_secs_left: None,
        link: info.link.map(|_| LinkState::Down),
        ..info
    };
    left.into_iter()
        .map(|info| if has_them || info.link.is_some() { kept(info) } else { crashed(info) })
        .chain(ended)
        .collect()
}

/// The sessions whose shells may still be running in their boxes.
pub fn durable_shells(path: &Path) -> Vec<SessionInfo> {
    read(path).into_iter().filter(HistoryRecord::is_durable).map(|record| record.session).collect()
}

fn open(path: &Path, afresh: bool) -> io::Result<File> {
    OpenOptions::new()
        .create(true)
        .write(true)
        .append(!afresh)
        .truncate(afresh)
        .mode(0o600)
        .open(path)
}

/// The whole lines that this release cannot read. A torn line is no JSON, so it is not among them.
fn lines_of_later_releases(bytes: &[u8]) -> Vec<&[u8]> {
    let is_ours = |line: &[u8]| {
        let record = serde_json::from_slice(line).map(|record: HistoryRecord| record.version);
        let version =
            record.or_else(|_| serde_json::from_slice(line).map(|it: HistoryLine| it.version));
        version.is_ok_and(|version| version == HISTORY_VERSION)
    };
    let is_whole = |line: &[u8]| {
        serde_json::from_slice(line).is_ok_and(|json: serde_json::Value| json["version"].is_u64())
    };
    bytes.split(|&byte| byte == b'\n').filter(|line| !is_ours(line) && is_whole(line)).collect()
}

pub fn latest(bytes: &[u8]) -> Vec<HistoryRecord> {
    let mut by_instance = HashMap::new();
    for (order, line) in bytes.split(|&byte| byte == b'\n').enumerate() {
        let record = serde_json::from_slice(line).ok().or_else(|| {
            let HistoryLine { version, keeper } = serde_json::from_slice(line).ok()?;
            let (_, started) = by_instance.get(&Instance(keeper.id.clone()))?;
            Some(HistoryRecord { version, ..ended_by_keeper(started, keeper)? })
        });
        if let Some(record) =
            record.filter(|record: &HistoryRecord| record.version == HISTORY_VERSION)
        {
            by_instance.insert(record.session.instance.clone(), (order, record));
        }
    }
    let mut records: Vec<_> = by_instance.into_values().collect();
    records.sort_unstable_by_key(|(order, _)| *order);
    let is_closed = |record: &HistoryRecord| record.session.has_ended() && !record.is_durable();
    let closed = records.iter().filter(|(_, record)| is_closed(record)).count();
    let mut surplus = 0..closed.saturating_sub(MAX_REMEMBERED);
    let records = records.into_iter().map(|(_, record)| record);
    records.filter(|record| !is_closed(record) || surplus.next().is_none()).collect()
}

/// `None` if a server had recorded the end itself, or if only a bridge is known to have exited.
fn ended_by_keeper(started: &HistoryRecord, ending: UnattendedClose) -> Option<HistoryRecord> {
    if started.session.has_ended() || (started.is_durable() && ending.exit.is_some()) {
        return None;
    }
    let close = ending.exit.map_or_else(keeper::timed_out, ExitStatus::into_close);
    let at = Timestamp(
        UNIX_EPOCH
            + Duration::from_secs(ending.at)
                .min(Timestamp::now().0.duration_since(UNIX_EPOCH).ok()?),
    );
    let info = closed_unattended(started.session.clone(), Close { at, ..close });
    // The keeper does not know if its hang-up reached a durable shell.
    Some(HistoryRecord::new(info, started.transport.clone().filter(|_| started.is_durable())))
}
