//! The state that one server hands to the next: a JSON line of its own, then one per session.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::info::StoredTime;
use super::session::StoredSession;
use crate::os::paths::ServerPaths;
use crate::server::sockets::StoredSockets;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub sockets: StoredSockets,
    /// Kept, so that a change to the config cannot move the history away from the socket.
    pub socket_path: std::path::PathBuf,
    pub started_at: StoredTime,
    pub restarts: u64,
    pub descriptor_limit: Option<u64>,
    pub counters: StoredCounters,
    pub grants: Vec<StoredGrant>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct StoredCounters {
    pub bytes_in: u64,
    pub bytes_out: u64,
    pub resyncs: u64,
    /// By the name of the reason.
    pub closes: BTreeMap<String, u64>,
}

/// A shared link.
#[derive(Serialize, Deserialize)]
pub struct StoredGrant {
    pub token: String,
    #[serde(rename = "box")]
    pub box_name: String,
    pub session: String,
    pub instance: String,
    pub read_only: bool,
    pub expires_at: std::time::SystemTime,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    server: T,
}

/// Returns a file that has no name, ready to be read.
pub fn write(
    header: &Header,
    sessions: impl Iterator<Item = StoredSession>,
    paths: &ServerPaths,
) -> io::Result<File> {
    let mut out = BufWriter::new(nameless_file(paths)?);
    serde_json::to_writer(&mut out, &Versioned { version: VERSION, server: header })?;
    for session in sessions {
        out.write_all(b"\n")?;
        serde_json::to_writer(&mut out, &session)?;
    }
    let mut file = out.into_inner()?;
    file.rewind()?;
    Ok(file)
}

/// Sessions are parsed as they are asked for, so that they are never all in memory twice.
pub fn read(state: impl io::Read) -> Result<(Header, impl Iterator<Item = Result<StoredSession>>)> {
    const UNREADABLE: &str = "cannot read the running server's state";
    let mut lines = BufReader::new(state).lines();
    let first: Versioned<serde_json::Value> =
        serde_json::from_str(&lines.next().context(UNREADABLE)??).context(UNREADABLE)?;
    ensure!(
        first.version == VERSION,
        "the running server's state has version {}, and this binary reads version {VERSION}",
        first.version
    );
    let header = serde_json::from_value(first.server).context(UNREADABLE)?;
    Ok((header, lines.map(|line| serde_json::from_str(&line?).context(UNREADABLE))))
}

/// The state holds what terminals showed, which must not reach a disk.
#[cfg(target_os = "linux")]
fn nameless_file(_: &ServerPaths) -> io::Result<File> {
    Ok(rustix::fs::memfd_create("boxterm-handover", rustix::fs::MemfdFlags::CLOEXEC)?.into())
}

/// Unlinked before anything is written to it.
#[cfg(not(target_os = "linux"))]
fn nameless_file(paths: &ServerPaths) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    let path = paths.socket.with_added_extension(crate::os::random_hex::<8>());
    let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(&path)?;
    std::fs::remove_file(&path)?;
    Ok(file)
}
