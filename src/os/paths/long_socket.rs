//! Unix sockets at paths of any length. The server's may be as long as an address can be, and the
//! keeper's is longer.

use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use rustix::net::{AddressFamily, SocketAddrUnix, SocketType};

use super::MAX_SOCKET_PATH;
use crate::os::random_hex;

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
