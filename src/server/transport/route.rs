//! What each kind of box implements.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::handshake::ShellProcess;
use super::launch::{Launch, SpawnError};
use super::ssh::Sharing;
use crate::config::{BoxDefinition, BoxKind, LOCAL};
use crate::durable::Dialer;
use crate::keeper::Command;
use crate::os::blocking::DIRECTORIES;
use crate::protocol::{BoxInfo, Close, Instance, Reason, ShellOptions, Size};
use crate::server::environment::Environment;

/// How many lines of a transport's last output go into a close message.
const MESSAGE_LINES: usize = 4;

/// The way to one shell. It is stored, in the history too, so later releases must read it, and it must
/// hold no secret.
pub trait Route: Sized {
    const KIND: BoxKind;
    const QUIRKS: Quirks = Quirks::NONE;

    /// Finds the very box that is meant. The error says why it cannot be reached.
    async fn find(request: &ShellRequest) -> Result<Self, SpawnError>;

    /// Builds the command for a new shell.
    async fn launch(&mut self, request: &ShellRequest) -> Result<Launch, SpawnError>;

    /// Builds the command that runs `script` with the box's `sh`, and no terminal.
    async fn pipe(&mut self, script: &str, request: &ShellRequest) -> Result<Launch, SpawnError>;

    /// How to follow its start.
    fn start(&self) -> StartSignal {
        StartSignal::AtOnce
    }

    /// Why its command exited.
    async fn explain(&self, exit: &TransportExit<'_>, env: &Environment) -> Close;

    /// Hangs up the shell in the box, where ending the command would not. The error says why it could not.
    async fn hang_up(&self, _: Option<&ShellProcess>, _: &Environment) -> Result<(), String> {
        Ok(())
    }

    /// The same, for the keeper to run.
    fn hang_up_command(&self, _: &ShellProcess, _: &Environment) -> Option<Command> {
        None
    }

    /// The close, if the box has gone. It is asked now and then, if [`Quirks::may_freeze`].
    async fn check_box(&self, _: &Environment) -> Option<Close> {
        None
    }

    /// For a kind that takes the key `durable`: the commands that run `script` with `sh`, and no terminal.
    async fn dialer(&self, _script: &str, _: &Environment) -> Result<Dialer, SpawnError> {
        Err(SpawnError::Command(format!("a {} box cannot be durable", Self::KIND.name)))
    }

    /// The socket of the shared login that it uses.
    fn master(&self) -> Option<&Path> {
        None
    }

    /// The boxes of this kind that are there without being configured. `dir` is the config's.
    async fn discover(_dir: &Path, _: &Environment) -> Vec<BoxInfo> {
        Vec::new()
    }
}

/// The ways in which a transport's command differs from a shell on the PTY.
#[derive(Clone, Copy)]
pub struct Quirks {
    /// It may keep running after its box has gone, so the box needs health checks.
    pub may_freeze: bool,
    /// It may leave behind a process that uses the ssh agent, so it cannot be given the session's
    /// symlink to the agent, which is removed when the session ends.
    pub keeps_agent: bool,
    /// It can deadlock on a flood of input, which must come in small pieces.
    pub needs_slow_input: bool,
    /// Its connection is cut when idle, and a SIGWINCH makes it send something.
    pub needs_keepalive: bool,
    /// It prints "Connection to HOST closed." after the shell's last output.
    pub prints_close_line: bool,
    /// When a command with no terminal ends, it may drop the output that has yet to be read.
    pub drops_last_output: bool,
    /// It may do so on a terminal too, so a session needs a trailer.
    pub needs_trailer: bool,
}

impl Quirks {
    pub const NONE: Self = Self {
        may_freeze: false,
        keeps_agent: false,
        needs_slow_input: false,
        needs_keepalive: false,
        prints_close_line: false,
        drops_last_output: false,
        needs_trailer: false,
    };
}

/// How a transport shows that it has reached the box. Our script's handshake always does.
#[derive(Clone, Copy, PartialEq)]
pub enum StartSignal {
    AtOnce,
    /// By the handshake alone, which also says which process to hang up.
    Handshake,
    /// It puts its terminal in raw mode, and before that may ask questions.
    RawMode {
        may_ask: bool,
    },
}

/// What a session or a pipe asks for.
#[derive(Clone)]
pub struct ShellRequest {
    pub instance: Instance,
    pub definition: BoxDefinition,
    pub shell: ShellOptions,
    pub size: Size,
    /// What its command inherits.
    pub env: Environment,
    pub caller_dir: Option<PathBuf>,
    pub durable: Option<DurableRequest>,
    /// `None` if it is to have a login of its own.
    pub sharing: Option<Sharing>,
    /// Where a transport's own command runs: beside the config, so that relative paths in `args` start there.
    pub dir: PathBuf,
}

impl ShellRequest {
    /// Fills in from its box what the caller did not give.
    pub(super) async fn with_defaults(mut self) -> Result<Self, SpawnError> {
        let (definition, shell) = (&self.definition, &mut self.shell);
        shell.cwd = shell.cwd.take().or_else(|| definition.cwd.clone());
        shell.env =
            definition.env.clone().into_iter().chain(std::mem::take(&mut shell.env)).collect();
        if shell.cmd.is_empty() {
            shell.cmd.clone_from(&definition.shell);
        }
        if definition.kind.name != LOCAL.name {
            let wanted = [Some(self.dir), self.env.home()].into_iter().flatten();
            let usable =
                || wanted.into_iter().find(|dir| dir.is_dir()).unwrap_or_else(|| "/".into());
            self.dir = DIRECTORIES.read("the config's directory", usable).await?;
        }
        Ok(self)
    }

    /// True if the script is to read the shell's variables from its terminal. That of a durable shell
    /// is in no command line, so it can hold them.
    pub fn types_variables(&self) -> bool {
        !self.shell.env.is_empty() && self.durable.is_none()
    }
}

/// What a route needs to make its shell durable.
#[derive(Clone)]
pub struct DurableRequest {
    pub timeout: Duration,
    /// Where its bridge is to listen.
    pub dir: PathBuf,
}

/// How a transport's command exited.
pub struct TransportExit<'a> {
    pub code: u8,
    /// Its last output, without blank lines.
    pub lines: &'a [&'a str],
    pub was_up: bool,
    pub arrival: Option<&'a ShellProcess>,
    /// Our script was sent, and never finished its handshake.
    pub missed_handshake: bool,
}

/// A failed start that quotes what the transport last said, or else `fallback`.
pub fn failed_start(fallback: &str, lines: &[&str]) -> Close {
    let said = lines[lines.len().saturating_sub(MESSAGE_LINES)..].join(" ");
    Close::new(Reason::StartFailed, if said.is_empty() { fallback } else { &said })
}

pub fn left_running(close: Close, why: &str) -> Close {
    let more = format!("its shell could not be hung up, and may still be running: {why}");
    Close { left_running: true, ..close.and(&more) }
}

pub fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(Into::into).into()
}
