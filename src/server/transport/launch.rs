//! Starts a command on a new PTY.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use portable_pty::CommandBuilder;
use rustix::fs::{Access, access};
use rustix::process::Pid;

use crate::protocol::Size;
use crate::server::child::Child;
use crate::server::descriptors;
use crate::server::pty::Pty;

/// The server's secret, and what describes the terminal or the service that it was started from.
pub const NOT_INHERITED: [&str; 15] = [
    crate::server::restart::TAKE_OVER_VARIABLE,
    "BOXTERM_TOKEN",
    "BOXTERM_SERVER",
    "COLUMNS",
    "LINES",
    "TMUX",
    "TMUX_PANE",
    "STY",
    "WINDOW",
    "TERMCAP",
    "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION",
    "SSH_TTY",
    "NOTIFY_SOCKET",
    "JOURNAL_STREAM",
];

/// portable-pty sets close-on-exec late, so nothing else may fork while a pair is being opened.
pub fn lock_spawning() -> MutexGuard<'static, ()> {
    static SPAWNING: Mutex<()> = Mutex::new(());
    SPAWNING.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Launch {
    /// Empty for the user's login shell.
    pub argv: Vec<String>,
    /// For `ls`: `argv` without our own script, which holds the values of variables.
    pub shown: Vec<String>,
    pub dir: PathBuf,
    pub env: Vec<(String, String)>,
}

pub enum SpawnError {
    /// The machine has no PTY, descriptor or process to spare.
    Resources(String),
    Command(String),
}

impl Launch {
    /// Call with [`lock_spawning`] held.
    pub fn spawn(&self, size: Size) -> Result<(Pty, Child), SpawnError> {
        let mut command = match self.argv.as_slice() {
            [] => CommandBuilder::new_default_prog(),
            argv => CommandBuilder::from_argv(argv.iter().map(Into::into).collect()),
        };
        NOT_INHERITED.iter().for_each(|name| command.env_remove(name));
        self.env.iter().for_each(|(name, value)| command.env(name, value));
        command.cwd(&self.dir);
        if let Some(program) = self.argv.first() {
            let path = command.get_env("PATH").unwrap_or_default();
            check_program(program, path, &self.dir).map_err(SpawnError::Command)?;
        }
        let (pty, slave) = Pty::open(size).map_err(|error| {
            SpawnError::Resources(format!("no terminal can be opened: {error}"))
        })?;
        let spawned = slave.spawn_command(command).map_err(|error| match error.downcast_ref() {
            Some(cause) if is_exhaustion(cause) => {
                SpawnError::Resources(format!("cannot start a process: {cause}"))
            }
            _ => SpawnError::Command(error.to_string()),
        })?;
        let pid = spawned.process_id().and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
        let pid = pid.ok_or_else(|| SpawnError::Command("the new process has no id".into()))?;
        descriptors::restore_limit_of(pid);
        let child = Child::adopt(pid).map_err(|error| SpawnError::Resources(error.to_string()))?;
        Ok((pty, child))
    }
}

fn is_exhaustion(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::EAGAIN | libc::ENOMEM))
}

/// To portable-pty a failed exec looks like a good spawn, so the usual causes are looked for first.
fn check_program(program: &str, path: &std::ffi::OsStr, dir: &Path) -> Result<(), String> {
    let runs = |file: &Path| file.is_file() && access(file, Access::EXEC_OK).is_ok();
    let file = if program.contains('/') {
        match dir.join(program) {
            file if runs(&file) => file,
            file if file.exists() => return Err(format!("{program} is not an executable file")),
            _ => return Err(format!("{program} does not exist")),
        }
    } else {
        let mut candidates = std::env::split_paths(path).map(|entry| dir.join(entry).join(program));
        candidates.find(|file| runs(file)).ok_or_else(|| {
            format!(
                "{program} is not installed, or not in the PATH that the server was started with"
            )
        })?
    };
    let mut start = Vec::new();
    let _ = std::fs::File::open(file).and_then(|file| file.take(256).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    let mut words = start
        .strip_prefix("#!")
        .unwrap_or_default()
        .trim_start_matches(' ')
        .split([' ', '\t', '\n']);
    match words.next().filter(|word| !word.is_empty()) {
        Some(interpreter) if !runs(&dir.join(interpreter)) => {
            Err(format!("{program} needs the interpreter {interpreter:?}, which is missing"))
        }
        _ => Ok(()),
    }
}
