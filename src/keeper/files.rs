//! The keeper's socket, and its lines in the close history.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use super::protocol::{Ending, HistoryLine};
use crate::os::paths::{ServerPaths, long_socket};

const HISTORY_VERSION: u32 = 1;

/// Where the next server finds the keeper. Dropping it removes the file.
pub struct Listener {
    socket: UnixListener,
    path: PathBuf,
    /// The file's device and inode.
    identity: (u64, u64),
}

impl Listener {
    pub fn bind(paths: &ServerPaths) -> io::Result<Self> {
        let path = paths.keeper();
        paths.create_dir().map_err(io::Error::other)?;
        match path.symlink_metadata() {
            Ok(file) if file.file_type().is_socket() && !paths.has_keeper() => {
                std::fs::remove_file(&path)?
            }
            Ok(_) => return Err(io::ErrorKind::AlreadyExists.into()),
            Err(_) => {}
        }
        let socket = long_socket::bind(&path)?;
        socket.set_nonblocking(true)?;
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600))?;
        let file = path.metadata()?;
        Ok(Self { socket, path, identity: (file.dev(), file.ino()) })
    }

    /// False if its file has been removed or replaced.
    pub fn is_in_place(&self) -> bool {
        self.path.metadata().is_ok_and(|file| (file.dev(), file.ino()) == self.identity)
    }

    pub fn accept(&self) -> Option<UnixStream> {
        self.socket.accept().ok().map(|(stream, _)| stream)
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if self.is_in_place() {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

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
