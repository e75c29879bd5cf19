//! Unix sockets: a listener for the user alone, and addresses of any length.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use rustix::net::{AddressFamily, SocketAddrUnix, SocketType};

use super::paths::create_private_dir;
use super::platform::MAX_SOCKET_PATH;
use super::random_hex;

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
        create_private_dir(path.parent().unwrap_or(&path))?;
        match path.symlink_metadata() {
            Ok(file) if file.file_type().is_socket() && !is_listening(&path) => {
                std::fs::remove_file(&path)?
            }
            Ok(_) => return Err(io::ErrorKind::AlreadyExists.into()),
            Err(_) => {}
        }
        let socket = bind(&path)?;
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

/// Unix sockets at paths of any length. The server's may be as long as an address can be, and the
/// keeper's is longer.
///
/// A short name for a path, for as long as it is held.
struct Alias(PathBuf);

impl Alias {
    fn to(path: &Path) -> io::Result<Self> {
        let link = PathBuf::from(format!("/tmp/boxterm-{}", random_hex::<8>()));
        std::os::unix::fs::symlink(path, &link).map(|()| Self(link))
    }
}

impl Drop for Alias {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

pub fn fits(path: &Path) -> bool {
    path.as_os_str().len() <= MAX_SOCKET_PATH
}

pub fn bind(path: &Path) -> io::Result<UnixListener> {
    let Some(dir) = path.parent().filter(|_| !fits(path)) else { return UnixListener::bind(path) };
    let link = Alias::to(dir)?;
    let draft = link.0.join(random_hex::<8>());
    let listener = UnixListener::bind(&draft)?;
    std::fs::rename(draft, path).map(|()| listener)
}

/// It does not wait, even for a process that is suspended. The stream is non-blocking.
pub fn connect(path: &Path) -> io::Result<UnixStream> {
    let link = (!fits(path)).then(|| Alias::to(path)).transpose()?;
    let address = SocketAddrUnix::new(link.as_ref().map_or(path, |link| &link.0))?;
    let socket = rustix::net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?;
    rustix::io::fcntl_setfd(&socket, rustix::io::FdFlags::CLOEXEC)?;
    rustix::io::ioctl_fionbio(&socket, true)?;
    rustix::net::connect(&socket, &address)?;
    Ok(socket.into())
}

pub fn is_listening(path: &Path) -> bool {
    connect(path).map_or_else(|error| error.kind() == io::ErrorKind::WouldBlock, |_| true)
}
