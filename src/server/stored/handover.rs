//! The state that a server hands to the next in a restart: a JSON line of its own, then one for
//! each kept shell and each close that it remembers. No output is in it: that stays in shared
//! memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::os::fd::RawFd;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::StoredInfo;
use crate::keeper::ShellRecord;
use crate::os::paths::ServerPaths;
use crate::os::platform;
use crate::protocol::{Reason, Timestamp};
use crate::server::listeners::StoredListeners;

/// It must change with the keeper's protocol or the layout of shared memory, so that an older binary
/// refuses to take over.
const VERSION: u32 = 2;
pub const UNREADABLE: &str = "cannot read the running server's state";

/// The first line, which is about the server itself.
#[derive(Serialize, Deserialize)]
pub struct HandoverHeader {
    pub sockets: StoredListeners,
    /// Kept, so that a change to the config cannot move the history away from the socket.
    #[serde(with = "crate::os::paths::json")]
    pub socket_path: std::path::PathBuf,
    pub started_at: Timestamp,
    pub restarts: u64,
    pub descriptor_limit: Option<u64>,
    pub counters: Counters,
    /// The connection to the keeper, and its pid.
    pub keeper: Option<(RawFd, Option<u32>)>,
}

/// Any later line.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HandoverLine {
    /// With the descriptors that the next server inherits.
    #[serde(rename = "held")]
    Kept {
        #[serde(rename = "hold")]
        record: Box<ShellRecord>,
        pty: Option<RawFd>,
        memory: Option<RawFd>,
    },
    Closed(Box<StoredInfo>),
}

/// The totals for `/metrics`. A restart passes them on.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Counters {
    pub bytes_in: u64,
    pub bytes_out: u64,
    /// How often a client fell behind, and was sent a screen in place of what it missed.
    pub resyncs: u64,
    #[serde(default)]
    pub link_drops: u64,
    pub closes: BTreeMap<Reason, u64>,
}

/// The first line: the version of the format, and the header.
#[derive(Serialize, Deserialize)]
struct VersionedHeader<T> {
    version: u32,
    server: T,
}

/// Returns a file that has no name, ready to be read.
pub fn write(
    header: &HandoverHeader,
    lines: impl Iterator<Item = HandoverLine>,
    paths: &ServerPaths,
) -> io::Result<File> {
    // The state holds titles and variables.
    let mut out = BufWriter::new(platform::nameless_file(paths.dir())?);
    serde_json::to_writer(&mut out, &VersionedHeader { version: VERSION, server: header })?;
    for line in lines {
        out.write_all(b"\n")?;
        serde_json::to_writer(&mut out, &line)?;
    }
    let mut file = out.into_inner()?;
    file.rewind()?;
    Ok(file)
}

pub fn read(
    state: impl io::Read,
) -> Result<(HandoverHeader, impl Iterator<Item = Result<HandoverLine>>)> {
    let mut lines = BufReader::new(state).split(b'\n');
    let first: VersionedHeader<serde_json::Value> =
        serde_json::from_slice(&lines.next().context(UNREADABLE)??).context(UNREADABLE)?;
    let cure = match first.version < VERSION {
        true => "restart into 0.2.0 first, or end the shells with `boxterm stop`",
        false => "to go back to this release, end the shells with `boxterm stop`",
    };
    ensure!(
        first.version == VERSION,
        "the running server's state has version {}, and this binary reads version {VERSION}; {cure}",
        first.version
    );
    let header = serde_json::from_value(first.server).context(UNREADABLE)?;
    Ok((header, lines.map(|line| serde_json::from_slice(&line?).context(UNREADABLE))))
}
