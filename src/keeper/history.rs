//! The keeper's lines in the close history.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;

use super::protocol::{Ending, HistoryLine};
use crate::os::paths::ServerPaths;

/// Of the whole history, which the server writes too.
pub const HISTORY_VERSION: u32 = 1;

/// If it fails, the next server records those sessions as `server_crashed`.
pub fn record(paths: &ServerPaths, endings: Vec<Ending>) -> io::Result<()> {
    // The server may have died in the middle of a line.
    let mut lines = vec![b'\n'];
    for keeper in endings {
        serde_json::to_writer(&mut lines, &HistoryLine { version: HISTORY_VERSION, keeper })?;
        lines.push(b'\n');
    }
    let mut options = File::options();
    options.append(true).custom_flags(libc::O_NONBLOCK).open(paths.history())?.write_all(&lines)
}
