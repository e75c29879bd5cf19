//! How a shell gets into a box. A transport builds a command, explains how that command ended, and
//! hangs up the far side.

mod discover;
mod docker;
mod helper;
mod launch;
mod local;
mod script;
mod ssh;
mod terminfo;

use std::borrow::Cow;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use discover::list_boxes;
pub use launch::{Launch, SpawnError, spawn_aside};
use script::{Arrival, Greeting};

use super::config::{BoxDefinition, BoxKind};
use super::pool::DIRECTORIES;
use crate::keeper::Command;
use crate::os::paths;
use crate::os::process::{ExitStatus, signal_name};
use crate::protocol::{Caller, Close, Instance, Reason, ShellOptions, Size};

/// How many lines of a transport's last output go into a close message.
const MESSAGE_LINES: usize = 4;

/// What a session asks for, with its box's defaults filled in.
#[derive(Clone)]
pub struct Request {
    pub instance: Instance,
    pub definition: BoxDefinition,
    pub shell: ShellOptions,
    pub size: Size,
    pub caller: Caller,
    /// Where a transport's own command runs, if it exists: beside the config, so that relative paths
    /// in `args` start there.
    pub dir: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Route {
    /// The process on the PTY is the shell, or all that we know of it.
    Direct,
    Ssh(ssh::Route),
    Docker(docker::Route),
}

/// Plain data: it is stored for a restart, and for cleaning up after a crash.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Transport {
    route: Route,
    /// Looks out for the line that our script in the box prints.
    greeting: Option<Greeting>,
    arrival: Option<Arrival>,
    up: bool,
}

/// Builds the command for a new shell. The error says why no shell can come up.
pub async fn prepare(mut request: Request) -> Result<(Launch, Transport), SpawnError> {
    let (definition, shell) = (&request.definition, &mut request.shell);
    shell.cwd = shell.cwd.take().or_else(|| definition.cwd.clone());
    shell.env = definition.env.clone().into_iter().chain(std::mem::take(&mut shell.env)).collect();
    if shell.cmd.is_empty() {
        shell.cmd.clone_from(&definition.shell);
    }
    if request.definition.kind != BoxKind::Local {
        let wanted = [Some(request.dir), paths::home()].into_iter().flatten();
        let usable = || wanted.into_iter().find(|dir| dir.is_dir()).unwrap_or_else(|| "/".into());
        request.dir = DIRECTORIES.read("the config's directory", usable).await?;
    }
    let (mut launch, route, greets) = match &request.definition.kind {
        BoxKind::Local | BoxKind::Command(_) => {
            let request = request.clone();
            let launch =
                DIRECTORIES.read("the shell's directory", move || local::prepare(&request));
            (launch.await??, Route::Direct, false)
        }
        BoxKind::Ssh(address) => {
            let (launch, route) = ssh::prepare(address, &request).await;
            (launch, Route::Ssh(route), ssh::needs_script(&request))
        }
        BoxKind::Docker(container) => {
            let (launch, route) = docker::prepare(container, &request);
            (launch, Route::Docker(route), true)
        }
    };
    if let Some(agent) = &request.caller.agent {
        launch.env.insert(0, ("SSH_AUTH_SOCK".into(), agent.clone()));
    }
    let up = matches!(route, Route::Direct);
    let greeting = greets.then(|| Greeting::new(&request.instance));
    Ok((launch, Transport { route, greeting, arrival: None, up }))
}

impl Transport {
    /// A shell is known to have come up.
    pub fn is_up(&self) -> bool {
        self.up
    }

    /// Whether the transport can ask for a password before the shell is up.
    pub fn may_prompt(&self) -> bool {
        matches!(self.route, Route::Ssh(_))
    }

    /// With no script to greet us, the sign is that ssh puts its terminal in raw mode.
    pub fn is_up_when_raw(&self) -> bool {
        !self.up && self.greeting.is_none()
    }

    pub fn mark_up(&mut self) {
        self.up = true;
    }

    /// True while a shell may be starting that we could not yet hang up.
    pub fn awaits_pid(&self) -> bool {
        matches!(self.route, Route::Docker(_)) && !self.up
    }

    pub fn awaits_greeting(&self) -> bool {
        self.greeting.is_some()
    }

    /// Takes the greeting out of the first output.
    pub fn receive<'a>(&mut self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let Some(greeting) = &mut self.greeting else { return bytes.into() };
        let (rest, arrival) = greeting.receive(bytes);
        if arrival.is_some() {
            (self.greeting, self.arrival, self.up) = (None, arrival, true);
        }
        rest.into()
    }

    /// Why the command ended by itself. `tail` is its last output, as text.
    pub async fn explain(&self, status: ExitStatus, tail: &str) -> Close {
        let lines: Vec<&str> =
            tail.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        match (&self.route, status) {
            (Route::Direct, _) => status.into_close(),
            (_, ExitStatus::Unknown) => {
                self.hang_up().await;
                status.into_close()
            }
            (_, ExitStatus::Signal(number)) => {
                self.hang_up().await;
                let reason = if self.up { Reason::ConnectionLost } else { Reason::StartFailed };
                Close::new(reason, &format!("the transport was killed by {}", signal_name(number)))
            }
            (Route::Ssh(route), ExitStatus::Code(code)) => {
                route.explain(code, &lines, self.up, self.greeting.is_some()).await
            }
            (Route::Docker(route), ExitStatus::Code(code)) => match &self.arrival {
                Some(arrival) => route.explain(code, arrival).await,
                None => failure(Reason::StartFailed, "docker exec failed", &lines),
            },
        }
    }

    /// The same as [`Self::hang_up`], for the keeper to run.
    pub fn hang_up_command(&self) -> Option<Command> {
        let Route::Docker(route) = &self.route else { return None };
        Some(route.hang_up_command(self.arrival.as_ref()?))
    }

    /// Hangs up the shell in the box, where ending the command on the PTY would not.
    pub async fn hang_up(&self) {
        if let (Route::Docker(route), Some(arrival)) = (&self.route, &self.arrival)
            && let Err(why) = route.hang_up(arrival).await
        {
            tracing::debug!(%why, "could not reach the container to hang up a shell");
        }
    }
}

/// A close that quotes what the transport last said, or else `fallback`.
fn failure(reason: Reason, fallback: &str, lines: &[&str]) -> Close {
    let said = lines[lines.len().saturating_sub(MESSAGE_LINES)..].join(" ");
    Close::new(reason, if said.is_empty() { fallback } else { &said })
}

fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(Into::into).into()
}
