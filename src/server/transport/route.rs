//! What a kind of box must say and do.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::handshake::Arrival;
use super::launch::{Launch, SpawnError};
use crate::durable::Dialer;
use crate::keeper::Command;
use crate::protocol::{BoxInfo, Close, Instance, Invalid, Keep, Reason, ShellOptions, Size};
use crate::server::environment::Environment;

/// How many lines of a transport's last output go into a close message.
const MESSAGE_LINES: usize = 4;

/// The way to one shell. It is stored, in the history too, so later releases must read it, and it must
/// hold no secret.
pub trait Route: Sized {
    const KIND: Kind;

    /// Builds the command for a new shell. The error says why no shell can come up.
    async fn prepare(request: &ShellRequest) -> Result<(Launch, Self), SpawnError>;

    /// How to follow its start.
    fn start(&self) -> Start {
        Start::AtOnce
    }

    /// Why its command exited.
    async fn explain(&self, exit: &TransportExit<'_>, env: &Environment) -> Close;

    /// Hangs up the shell in the box, where ending the command would not. The error says why it could not.
    async fn hang_up(&self, _: Option<&Arrival>, _: &Environment) -> Result<(), String> {
        Ok(())
    }

    /// The same, for the keeper to run.
    fn hang_up_command(&self, _: &Arrival, _: &Environment) -> Option<Command> {
        None
    }

    /// The close, if the box has gone. It is asked now and then, if [`Kind::may_freeze`].
    async fn look_for_box(&self, _: &Environment) -> Option<Close> {
        None
    }

    /// For a kind that takes the key `durable`: the commands that run `script` with `sh`, and no terminal.
    async fn dialer(&self, _script: &str, _: &Environment) -> Result<Dialer, SpawnError> {
        Err(SpawnError::Command(format!("a {} box cannot be durable", Self::KIND.name)))
    }

    /// The boxes of this kind that are there without being configured. `dir` is the config's.
    async fn discover(_dir: &Path, _: &Environment) -> Vec<BoxInfo> {
        Vec::new()
    }
}

/// What there is to know of a kind before any of its shells starts.
#[derive(Clone, Copy, Debug)]
pub struct Kind {
    /// Its key in the config, the start of a box's name, and its `transport`.
    pub name: &'static str,
    /// How its address is written. `None` if it has none.
    pub form: Option<&'static str>,
    /// Checks an address, which may be freer in the config.
    pub check: fn(address: &str, is_configured: bool) -> Result<(), Invalid>,
    /// Which of `args`, `user`, `context` and `durable` it takes.
    pub keys: &'static [&'static str],
    /// Its command may go on when its box has gone.
    pub may_freeze: bool,
    /// Its command leaves nothing behind that needs the ssh agent, so it can be given a link to that.
    pub follows_agent: bool,
    /// It can deadlock on a flood of input, which must come in small pieces.
    pub needs_slow_input: bool,
    /// Its link is cut when nothing crosses it, and a SIGWINCH makes its command send something.
    pub needs_keepalive: bool,
    /// Its command prints a line of its own after the shell's last.
    pub says_farewell: bool,
}

impl Kind {
    pub fn can_be_durable(&self) -> bool {
        self.keys.contains(&"durable")
    }

    pub const fn named(name: &'static str) -> Self {
        Self {
            name,
            form: None,
            check: |_, _| Ok(()),
            keys: &[],
            may_freeze: false,
            follows_agent: true,
            needs_slow_input: false,
            needs_keepalive: false,
            says_farewell: false,
        }
    }
}

/// How a transport shows that it has reached the box. Our script's greeting always does.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    AtOnce,
    /// By the greeting alone, which also says which process to hang up.
    Greeting,
    /// It puts its terminal in raw mode, and before that may ask questions.
    RawMode {
        may_ask: bool,
    },
}

/// A box, as the config or its name describes it.
#[derive(Clone, Debug)]
pub struct BoxDefinition {
    pub kind: Kind,
    pub address: String,
    /// For the kind `command`.
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub user: Option<String>,
    pub context: Option<String>,
    pub cwd: Option<String>,
    pub env: BTreeMap<String, String>,
    /// What a session runs when it is given no command.
    pub shell: Vec<String>,
    pub keep: Option<Keep>,
    pub keep_while_busy: Option<bool>,
    pub record: Option<bool>,
    pub durable: Option<bool>,
}

impl BoxDefinition {
    pub fn new(kind: Kind, address: &str) -> Self {
        let (command, args, user, context, cwd, env, shell, keep, durable) = Default::default();
        Self {
            kind,
            address: address.into(),
            command,
            args,
            user,
            context,
            cwd,
            env,
            shell,
            keep,
            keep_while_busy: None,
            record: None,
            durable,
        }
    }
}

/// What a session asks for.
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
    /// Where a transport's own command runs: beside the config, so that relative paths in `args` start there.
    pub dir: PathBuf,
}

impl ShellRequest {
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
    pub arrival: Option<&'a Arrival>,
    /// Our script was sent, and never greeted.
    pub missed_greeting: bool,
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
