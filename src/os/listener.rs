//! A Unix socket for the user alone, which never blocks, and which knows if its file is still there.

use std::fs::DirBuilder;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use super::paths::long_socket;

/// Dropping it removes the file.
pub struct Listener {
    socket: UnixListener,
    path: PathBuf,
    /// The file's device and inode.
    identity: (u64, u64),
}

impl Listener {
    /// It replaces a socket on which nothing listens.
    pub fn bind(path: PathBuf) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(&path))?;
        match path.symlink_metadata() {
            Ok(file) if file.file_type().is_socket() && !long_socket::is_listening(&path) => {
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
