//! How a shell gets into a box. Each kind of box is a [`route::Route`], listed in [`kinds`]; a
//! [`Transport`] is one of them, with how far its start has got.

mod docker;
mod exec;
mod greeting;
mod helper;
mod kinds;
mod kube;
mod launch;
mod local;
mod podman;
mod route;
mod script;
mod ssh;
mod terminfo;

use std::borrow::Cow;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use greeting::{Arrival, Greeting, Word};
use kinds::AnyRoute;
pub use kinds::{COMMAND, KINDS, LOCAL, kind_at};
pub use launch::{Launch, SpawnError, spawn_aside};
pub use route::{BoxDefinition, Kind, Request};
use route::{Exit, Start, failed_start};
pub use ssh::{SHIELD_FLAG, shield};

use super::environment::Environment;
use super::pool::DIRECTORIES;
use super::pty::LineMode;
use crate::keeper::Command;
use crate::os::process::{ExitStatus, signal_name};
use crate::protocol::{BoxInfo, Close, Reason};

/// How long a transport that has connected waits for our script, which a host may never run.
const GREETING_WITHIN: Duration = Duration::from_secs(2);

/// Plain data: it is stored for the next server, and for cleaning up after a crash.
#[derive(Clone, Serialize, Deserialize)]
pub struct Transport {
    route: AnyRoute,
    /// Looks out for the line that our script in the box prints.
    greeting: Option<Greeting>,
    arrival: Option<Arrival>,
    up: bool,
    /// Our script has said that it cannot start the shell.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_refused: bool,
    /// What its command inherited, which those that follow it need too. Without it they get the server's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    env: Option<Box<Environment>>,
    #[serde(skip)]
    raw_since: Option<Instant>,
}

/// How far a transport has got.
#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    Connecting,
    /// It waits for an answer, which for a password is hidden.
    Asking {
        is_hidden: bool,
    },
    Up,
}

/// Builds the command for a new shell, with its box's defaults. The error says why no shell can come up.
pub async fn prepare(mut request: Request) -> Result<(Launch, Transport), SpawnError> {
    let (definition, shell) = (&request.definition, &mut request.shell);
    shell.cwd = shell.cwd.take().or_else(|| definition.cwd.clone());
    shell.env = definition.env.clone().into_iter().chain(std::mem::take(&mut shell.env)).collect();
    if shell.cmd.is_empty() {
        shell.cmd.clone_from(&definition.shell);
    }
    if definition.kind.name != LOCAL.name {
        let wanted = [Some(request.dir), request.env.home()].into_iter().flatten();
        let usable = || wanted.into_iter().find(|dir| dir.is_dir()).unwrap_or_else(|| "/".into());
        request.dir = DIRECTORIES.read("the config's directory", usable).await?;
    }
    let (launch, route) = AnyRoute::prepare(&request).await?;
    let up = route.start() == Start::AtOnce;
    let greeting = launch.greets.then(|| Greeting::new(&request.instance));
    let env = (!up).then(|| request.env.into());
    Ok((
        launch,
        Transport { route, greeting, arrival: None, up, is_refused: false, env, raw_since: None },
    ))
}

/// The hosts, containers and pods that there are. `dir` is the config's.
pub async fn discover(dir: &Path, env: &Environment) -> Vec<BoxInfo> {
    AnyRoute::discover(dir, env).await
}

impl Transport {
    /// A shell is known to have come up.
    pub fn is_up(&self) -> bool {
        self.up
    }

    /// True if it can connect with no output, so that it must be looked at now and then.
    pub fn connects_silently(&self) -> bool {
        matches!(self.route.start(), Start::RawMode { .. })
    }

    /// `last` is the last byte that it wrote.
    pub fn follow(
        &mut self,
        mode: impl FnOnce() -> LineMode,
        last: Option<u8>,
        now: Instant,
    ) -> Progress {
        if let (false, false, Start::RawMode { may_ask }) =
            (self.up, self.is_refused, self.route.start())
        {
            let mode = mode();
            let is_hidden = mode == LineMode::Hidden;
            if mode == LineMode::Raw {
                let waited = now - *self.raw_since.get_or_insert(now);
                self.up = self.greeting.is_none() || waited >= GREETING_WITHIN;
            } else if may_ask && (is_hidden || last.is_some_and(|last| !b"\r\n".contains(&last))) {
                return Progress::Asking { is_hidden };
            }
        }
        if self.up { Progress::Up } else { Progress::Connecting }
    }

    /// True while a shell may be starting that we could not yet hang up.
    pub fn awaits_pid(&self) -> bool {
        self.route.start() == Start::Greeting && self.awaits_greeting()
    }

    pub fn awaits_greeting(&self) -> bool {
        self.greeting.is_some()
    }

    /// Takes the greeting out of the first output.
    pub fn receive<'a>(&mut self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let Some(greeting) = &mut self.greeting else { return bytes.into() };
        let (rest, word) = greeting.receive(bytes);
        match word {
            Some(Word::Arrived(arrival)) => {
                (self.greeting, self.arrival, self.up) = (None, Some(arrival), true)
            }
            Some(Word::Refused) => (self.greeting, self.is_refused) = (None, true),
            None => {}
        }
        rest.into()
    }

    /// Why the command ended by itself. `tail` is its last output, as text.
    pub async fn explain(&self, status: ExitStatus, tail: &str) -> Close {
        let lines: Vec<&str> =
            tail.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        match status {
            _ if self.route.start() == Start::AtOnce => status.into_close(),
            ExitStatus::Unknown => self.hang_up(status.into_close()).await,
            ExitStatus::Signal(number) => {
                let reason = if self.up { Reason::ConnectionLost } else { Reason::StartFailed };
                let why = format!("the transport was killed by {}", signal_name(number));
                self.hang_up(Close::new(reason, &why)).await
            }
            ExitStatus::Code(_) if self.is_refused => {
                let said = tail
                    .rsplit_once(script::REFUSAL_OPENER)
                    .and_then(|(_, said)| said.lines().next());
                failed_start("the shell could not be started in the box", said.as_slice())
            }
            ExitStatus::Code(code) => {
                let (arrival, missed_greeting) = (self.arrival.as_ref(), self.awaits_greeting());
                let exit = Exit { code, lines: &lines, was_up: self.up, arrival, missed_greeting };
                self.route.explain(&exit, &self.env()).await
            }
        }
    }

    /// Hangs up the shell in the box, where ending the command on the PTY would not. If that fails,
    /// the `close` that it returns says so.
    pub async fn hang_up(&self, close: Close) -> Close {
        if self.is_refused {
            return close;
        }
        match self.route.hang_up(self.arrival.as_ref(), &self.env()).await {
            Ok(()) => close,
            Err(why) => route::left_running(close, &why),
        }
    }

    /// The same, for the keeper to run.
    pub fn hang_up_command(&self) -> Option<Command> {
        self.route.hang_up_command(self.arrival.as_ref()?, &self.env())
    }

    /// True if its command may go on when its box has gone, so that [`Self::look_for_box`] is needed.
    pub fn may_freeze(&self) -> bool {
        self.up && self.route.kind().may_freeze
    }

    pub fn needs_slow_input(&self) -> bool {
        self.route.kind().needs_slow_input
    }

    /// The close, if the box has gone.
    pub async fn look_for_box(&self) -> Option<Close> {
        // If a cluster hangs, these must not take the turns that starts and hang-ups need.
        static LOOKS: Semaphore = Semaphore::const_new(4);
        let _turn = LOOKS.acquire().await;
        self.route.look_for_box(&self.env()).await
    }

    /// What may be written to a disk.
    pub fn without_secrets(self) -> Self {
        Self { env: None, ..self }
    }

    fn env(&self) -> Cow<'_, Environment> {
        self.env.as_deref().map_or_else(|| Cow::Owned(Environment::own()), Cow::Borrowed)
    }
}
