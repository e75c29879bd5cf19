//! Where the socket, config and state live.

pub mod default_socket;
pub mod long_socket;
pub mod stored;

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use directories::{BaseDirs, ProjectDirs};

use crate::protocol::hinted;

/// `sun_path` holds 104 bytes on macOS and 108 on Linux, with the terminator.
const MAX_SOCKET_PATH: usize = if cfg!(target_os = "linux") { 107 } else { 103 };

fn project() -> Option<ProjectDirs> {
    ProjectDirs::from("", "", "boxterm")
}

pub fn home() -> Option<PathBuf> {
    BaseDirs::new().map(|dirs| dirs.home_dir().to_owned())
}

pub fn default_config() -> Option<PathBuf> {
    project().map(|dirs| dirs.config_dir().join("config.toml"))
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Expands a leading `~`, and takes a relative path from `base`.
pub fn resolve(path: &Path, base: &Path) -> PathBuf {
    match (path.strip_prefix("~"), home()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => base.join(path),
    }
}

/// A server's socket, and the files that it keeps beside it.
#[derive(Clone, Debug)]
pub struct ServerPaths {
    pub socket: PathBuf,
}

impl ServerPaths {
    /// The default is in the state directory, since the runtime directory vanishes at logout, and
    /// is named per host, since a home directory may be shared.
    pub fn new(socket: Option<&Path>) -> Result<Self> {
        let socket = match socket {
            Some(socket) => std::path::absolute(socket).context("the socket's path is empty")?,
            None => default_socket::find().context("no home directory; set BOXTERM_SOCKET")?,
        };
        ensure!(
            socket.as_os_str().len() <= MAX_SOCKET_PATH,
            hinted(
                format!(
                    "the socket path {} is longer than {MAX_SOCKET_PATH} bytes",
                    socket.display()
                ),
                "choose a shorter one with --socket or BOXTERM_SOCKET"
            )
        );
        Ok(Self { socket })
    }

    pub fn dir(&self) -> &Path {
        self.socket.parent().unwrap_or(Path::new("/"))
    }

    pub fn create_dir(&self) -> Result<()> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(self.dir());
        created.with_context(|| format!("cannot create {}", self.dir().display()))
    }

    pub fn lock(&self) -> PathBuf {
        self.socket.with_added_extension("lock")
    }

    /// A server has the lock from before it listens until it is gone.
    pub fn is_locked(&self) -> bool {
        File::open(self.lock())
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn keeper(&self) -> PathBuf {
        self.socket.with_added_extension("keeper")
    }

    pub fn has_keeper(&self) -> bool {
        long_socket::is_listening(&self.keeper())
    }

    pub fn agents(&self) -> PathBuf {
        self.socket.with_added_extension("agents")
    }

    pub fn bridges(&self) -> PathBuf {
        self.socket.with_added_extension("bridges")
    }

    pub fn recordings(&self) -> PathBuf {
        self.socket.with_added_extension("recordings")
    }

    pub fn pending_audit(&self) -> PathBuf {
        self.socket.with_added_extension("pending")
    }

    pub fn log(&self) -> PathBuf {
        self.socket.with_added_extension("log")
    }

    pub fn history(&self) -> PathBuf {
        self.socket.with_added_extension("history")
    }

    pub fn token(&self) -> PathBuf {
        self.socket.with_added_extension("token")
    }

    pub fn tokens(&self) -> PathBuf {
        self.socket.with_added_extension("tokens")
    }
}

/// Reads a token from a file, as an editor may have saved it.
pub fn read_token(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path)
        .with_context(|| format!("cannot read the token file {}", path.display()))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    clean_token(&text).with_context(|| format!("bad token file {}", path.display()))
}

pub fn clean_token(text: &str) -> Result<String> {
    let token = text.trim_start_matches('\u{feff}').trim();
    let is_sound =
        !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'%');
    ensure!(is_sound, "a token is one word of printable ASCII, with no %");
    Ok(token.into())
}

/// The path that this binary was run by. Links in it stay, as an upgrade may point them elsewhere.
pub fn own_program() -> PathBuf {
    let running = std::env::current_exe().and_then(|path| path.canonicalize()).unwrap_or_default();
    let called = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let path = std::env::var_os("PATH").unwrap_or_default();
    let in_path =
        std::env::split_paths(&path).filter(|dir| dir.is_absolute()).map(|dir| dir.join(&called));
    let mut candidates = in_path.chain(std::path::absolute(&called));
    candidates.find(|path| path.canonicalize().is_ok_and(|real| real == running)).unwrap_or(running)
}
