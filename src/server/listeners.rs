//! The lock that makes a server the only one on its socket, and the listeners behind it.

use std::fs::{File, OpenOptions, Permissions};
use std::io::{ErrorKind, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::os::paths::ServerPaths;
use crate::os::sys;
use crate::protocol::hinted;

/// A server that has answered `stop` takes a moment more to exit.
const PREDECESSOR_GONE_WITHIN: Duration = Duration::from_secs(3);
/// Every client of a thousand sessions comes back at once after a restart. The kernel caps it.
const BACKLOG: i32 = 4096;
const CHOOSE_ANOTHER: &str = "choose another --socket";

/// The server's lock file and listeners.
pub struct Listeners {
    lock: File,
    pub unix: UnixListener,
    /// With the address that was asked for, whose port may be 0.
    pub tcp: Option<(SocketAddr, TcpListener)>,
}

/// Their descriptors, as a restart passes them on.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredListeners {
    lock: RawFd,
    unix: RawFd,
    tcp: Option<(SocketAddr, RawFd)>,
}

impl StoredListeners {
    pub fn fds(&self) -> impl Iterator<Item = RawFd> {
        [self.lock, self.unix].into_iter().chain(self.tcp.map(|(_, fd)| fd))
    }

    /// Fails if a server that took these over could not listen on `wanted`.
    pub fn check_listen(&self, wanted: SocketAddr) -> Result<()> {
        match self.tcp {
            Some((held, _)) if held == wanted => Ok(()),
            // The port is ours until the restart, so only the host can be tried.
            Some((held, _)) if held.port() == wanted.port() => {
                bind_tcp(SocketAddr::new(wanted.ip(), 0)).map(drop)
            }
            _ => bind_tcp(wanted).map(drop),
        }
    }
}

/// The lock and the TCP listener, of a server that cannot be reached yet.
pub struct ServerLock {
    lock: File,
    tcp: Option<(SocketAddr, TcpListener)>,
}

impl ServerLock {
    pub fn take(paths: &ServerPaths, listen: Option<SocketAddr>) -> Result<Self> {
        let lock = take_lock(paths)?;
        let tcp = listen
            .map(|address| bind_tcp(address).map(|listener| (address, listener)))
            .transpose()?;
        Ok(Self { lock, tcp })
    }

    /// If any port would do, `last_port` is taken if it is free.
    pub fn listen(mut self, paths: &ServerPaths, last_port: Option<u16>) -> Result<Listeners> {
        if let Some(((asked, listener), port)) = self.tcp.as_mut().zip(last_port)
            && asked.port() == 0
            && let Ok(same) = bind_tcp(SocketAddr::new(asked.ip(), port))
        {
            *listener = same;
        }
        Ok(Listeners { lock: self.lock, unix: bind_unix(paths)?, tcp: self.tcp })
    }
}

impl Listeners {
    pub fn address(&self) -> Option<SocketAddr> {
        self.tcp.as_ref()?.1.local_addr().ok()
    }

    pub fn store(&self) -> StoredListeners {
        let tcp = self.tcp.as_ref().map(|(address, listener)| (*address, listener.as_raw_fd()));
        StoredListeners { lock: self.lock.as_raw_fd(), unix: self.unix.as_raw_fd(), tcp }
    }

    /// With shells to keep, failing to listen anew is no reason to stop.
    pub fn inherit(
        stored: &StoredListeners,
        paths: &ServerPaths,
        listen: Option<SocketAddr>,
    ) -> Result<Self> {
        let held = stored
            .tcp
            .map(|(address, fd)| sys::inherit(fd).map(|fd| (address, fd.into())))
            .transpose()?;
        let held = held.filter(|(address, _)| Some(*address) == listen);
        let tcp = held.or_else(|| {
            let bound = bind_tcp(listen?).inspect_err(|error| tracing::error!("{error:#}"));
            Some((listen?, bound.ok()?))
        });
        let (lock, unix) = (sys::inherit(stored.lock)?.into(), sys::inherit(stored.unix)?.into());
        let mut sockets = Self { lock, unix, tcp };
        if !paths.socket.exists()
            && let Err(error) = sockets.replace_files(paths)
        {
            tracing::error!("{error:#}");
        }
        Ok(sockets)
    }

    /// Someone removed the socket, or its whole directory, which left the shells out of reach.
    fn replace_files(&mut self, paths: &ServerPaths) -> Result<()> {
        paths.create_dir()?;
        if !paths.is_locked() {
            self.lock = take_lock(paths)?;
        }
        self.unix = bind_unix(paths)?;
        Ok(())
    }
}

fn take_lock(paths: &ServerPaths) -> Result<File> {
    let path = paths.lock();
    let opened = OpenOptions::new().append(true).create(true).mode(0o600).open(&path);
    let mut lock = opened.with_context(|| format!("cannot open {}", path.display()))?;
    let give_up_at = Instant::now() + PREDECESSOR_GONE_WITHIN;
    while lock.try_lock().is_err() {
        if UnixStream::connect(&paths.socket).is_ok() || Instant::now() > give_up_at {
            let (socket, pid) =
                (paths.socket.display(), std::fs::read_to_string(&path).unwrap_or_default());
            let advice = match paths.socket.exists() {
                true => "use it, end it with `boxterm stop`, or choose another --socket",
                false => {
                    "its socket is gone; unless it is stopping, send it SIGHUP to make a new one"
                }
            };
            bail!(hinted(
                format!("a server is already running on {socket} (pid {})", pid.trim()),
                advice
            ));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    // The pid is only for that message, so a full disk is no obstacle.
    let _ = lock.set_len(0).and_then(|()| writeln!(lock, "{}", std::process::id()));
    Ok(lock)
}

fn bind_unix(paths: &ServerPaths) -> Result<UnixListener> {
    let (path, shown) = (&paths.socket, paths.socket.display());
    if let Ok(existing) = path.symlink_metadata() {
        ensure!(
            existing.file_type().is_socket(),
            hinted(format!("{shown} exists and is not a socket"), CHOOSE_ANOTHER)
        );
        let is_stale = UnixStream::connect(path)
            .is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused);
        ensure!(
            is_stale,
            hinted(format!("another program is listening on {shown}"), CHOOSE_ANOTHER)
        );
        tracing::warn!(socket = %shown, "replacing a stale socket");
        std::fs::remove_file(path)
            .with_context(|| format!("cannot remove the stale socket {shown}"))?;
    }
    let listener = UnixListener::bind(path).with_context(|| format!("cannot listen on {shown}"))?;
    std::fs::set_permissions(path, Permissions::from_mode(0o600))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

fn bind_tcp(address: SocketAddr) -> Result<TcpListener> {
    let listener =
        TcpListener::bind(address).with_context(|| format!("cannot use --listen {address}"))?;
    rustix::net::listen(&listener, BACKLOG)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}
