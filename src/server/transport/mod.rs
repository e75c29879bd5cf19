//! How a shell gets into a box. Each kind of box is a [`route::Route`], listed in [`any_route`]; a
//! [`Transport`] is one of them, with how far its start has got.

mod any_route;
mod docker;
mod durable;
mod exec;
mod foreground;
mod handshake;
mod helper;
mod kube;
mod launch;
mod local;
mod mark;
mod pipe;
mod podman;
mod route;
mod script;
mod ssh;
mod trailer;

use std::borrow::Cow;
use std::path::Path;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use any_route::AnyRoute;
pub use durable::{BridgeConnection, Durable};
use foreground::switches_user;
pub use foreground::{Foreground, Machine, is_interactive_shell, program};
use handshake::{Handshake, HandshakeResult, ShellProcess};
pub use launch::{Launch, SpawnError, spawn_without_terminal};
pub use pipe::{Pipe, PipeEvent, PipeInput, PipeTask, SessionPlace};
pub use route::{DurableRequest, ShellRequest};
use route::{Quirks, StartSignal, TransportExit, failed_start};
use ssh::close_line::close_line_start;
pub use ssh::{Masters, NO_HANGUP_FLAG, Sharing, exec_without_hangup};
pub use trailer::Trailer;

use super::environment::Environment;
use super::pty::LineMode;
use crate::config::{BoxKind, LOCAL};
use crate::durable::{BOOTSTRAP, BridgeTask};
use crate::keeper::Command;
use crate::os::blocking::PROCESSES;
use crate::os::platform;
use crate::os::process::{ExitStatus, signal_name};
use crate::protocol::{BoxInfo, Close, Reason};

/// How long a transport that has connected waits for our script, which a host may never run.
const HANDSHAKE_WITHIN: Duration = Duration::from_secs(2);
/// The same if it has variables to read, since keys that came first would make it refuse.
const VARIABLES_WITHIN: Duration = Duration::from_secs(8);

/// Plain data: it is stored for the next server, and for cleaning up after a crash.
#[derive(Clone, Serialize, Deserialize)]
pub struct Transport {
    route: AnyRoute,
    /// `Some` until our script in the box has finished its handshake.
    #[serde(rename = "greeting")]
    handshake: Option<Handshake>,
    arrival: Option<ShellProcess>,
    up: bool,
    /// Our script has said that it cannot start the shell.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_refused: bool,
    /// It was given something to run that is no shell.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    runs_program: bool,
    /// What its command inherited, which those that follow it need too. Without it they get the server's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    env: Option<Box<Environment>>,
    /// With this, the command on the PTY is a bridge, and the route only says how to reach the box.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    durable: Option<Box<Durable>>,
    #[serde(skip)]
    raw_since: Option<Instant>,
    /// What is left to type of the variables that its script has asked for.
    #[serde(skip)]
    pub to_type: Vec<u8>,
}

/// What a transport's command wrote, once the transport has taken out its own part.
pub struct Filtered {
    pub output: Vec<u8>,
    /// It follows `output`, and is to be filtered again with what comes next.
    pub held: Vec<u8>,
    /// The transport must be stored again.
    pub has_changed: bool,
}

/// How far a transport has got.
#[derive(Clone, Copy, PartialEq)]
pub enum StartProgress {
    Connecting,
    /// It waits for an answer, which for a password is hidden.
    Asking {
        is_hidden: bool,
    },
    Up,
}

/// Builds the command for a new shell, with its box's defaults. The error says why no shell can come up.
pub async fn prepare(request: ShellRequest) -> Result<(Launch, Transport), SpawnError> {
    let request = request.with_defaults().await?;
    let mut route = AnyRoute::find(&request).await?;
    let mut launch = route.launch(&request).await?;
    let exports =
        if request.definition.is_windows() { ssh::windows::variables } else { handshake::exports };
    let lines = || handshake::lines(&request.instance, &exports(&request.shell.env));
    let handshake = (launch.script.as_ref())
        .map(|_| Handshake::new(&request.instance, request.types_variables().then(lines)));
    let mut durable = None;
    if let Some(wanted) = &request.durable {
        let no_sh = || SpawnError::Command("a durable shell needs sh and Python in its box".into());
        let term = script::known_everywhere(request.shell.term.as_deref()).into();
        let task = BridgeTask::Start { script: launch.script.ok_or_else(no_sh)?, term };
        let bridged = Durable::new(route.dialer(BOOTSTRAP, &request.env).await?, wanted);
        launch = Launch { shown: launch.shown, ..bridged.launch(task, &request.env) };
        durable = Some(bridged.into());
    }
    let up = route.start() == StartSignal::AtOnce;
    let runs_program = !request.shell.cmd.is_empty() && !is_interactive_shell(&request.shell.cmd);
    let env = (!up).then(|| request.env.into());
    let (arrival, is_refused, raw_since, to_type) = Default::default();
    Ok((
        launch,
        Transport {
            route,
            handshake,
            arrival,
            up,
            is_refused,
            runs_program,
            env,
            durable,
            raw_since,
            to_type,
        },
    ))
}

/// The hosts, containers and pods that there are. `dir` is the config's.
pub async fn discover(dir: &Path, env: &Environment) -> Vec<BoxInfo> {
    AnyRoute::discover(dir, env).await
}

/// See [`Quirks::keeps_agent`].
pub fn keeps_agent(kind: BoxKind) -> bool {
    AnyRoute::quirks(kind).keeps_agent
}

impl Transport {
    fn quirks(&self) -> Quirks {
        AnyRoute::quirks(self.route.kind())
    }

    fn start(&self) -> StartSignal {
        if self.durable.is_some() {
            StartSignal::RawMode { may_ask: true }
        } else {
            self.route.start()
        }
    }

    /// See [`route::Route::master`].
    pub fn master(&self) -> Option<&Path> {
        self.route.master()
    }

    pub fn durable(&self) -> Option<&Durable> {
        self.durable.as_deref()
    }

    /// A new bridge to the holder of a durable session whose last bridge has died.
    pub fn pick_up(&self, env: Environment) -> Option<(Launch, Self)> {
        let mut durable = self.durable.clone()?;
        durable.is_picked_up = true;
        let (launch, env) = (durable.launch(BridgeTask::PickUp, &env), Some(env.into()));
        let (handshake, up, raw_since) = Default::default();
        Some((
            launch,
            Self { durable: Some(durable), env, handshake, up, raw_since, ..self.clone() },
        ))
    }

    /// `leader` leads the terminal's foreground group, and `own` is the process that was started on it.
    pub fn foreground(
        &self,
        leader: Option<u32>,
        own: Option<u32>,
    ) -> BoxFuture<'static, Foreground> {
        let (kind, is_here) = (self.route.kind(), self.start() == StartSignal::AtOnce);
        // Where a command of the user's own leads is not known.
        let machine = match is_here || self.runs_program {
            true => Machine::default(),
            false => Machine::direct(self.arrival.map(|it| it.box_started), kind.name == "ssh"),
        };
        let unseen = Foreground::Unseen { began_as_shell: !self.runs_program, machine };
        let leader = leader.filter(|_| is_here);
        Box::pin(async move {
            let look = move || {
                let argv = platform::arguments(leader?)?;
                if switches_user(&argv) && leader != own {
                    let machine = Machine::direct(platform::init_start_time(), false);
                    return Some(Foreground::Unseen { began_as_shell: true, machine });
                }
                Foreground::of(&argv, leader == own, kind.name != LOCAL.name)
            };
            match leader {
                Some(_) => PROCESSES
                    .read("a process's arguments", look)
                    .await
                    .ok()
                    .flatten()
                    .unwrap_or(unseen),
                None => unseen,
            }
        })
    }

    /// A shell is known to have come up.
    pub fn is_up(&self) -> bool {
        self.up
    }

    /// True if it can connect with no output, so that it must be looked at now and then.
    pub fn connects_silently(&self) -> bool {
        matches!(self.start(), StartSignal::RawMode { .. })
    }

    /// `last` is the last byte that it wrote.
    pub fn follow(
        &mut self,
        mode: impl FnOnce() -> LineMode,
        last: Option<u8>,
        now: Instant,
    ) -> StartProgress {
        if let (false, false, StartSignal::RawMode { may_ask }) =
            (self.up, self.is_refused, self.start())
        {
            let mode = mode();
            let is_hidden = mode == LineMode::Hidden;
            if mode == LineMode::Raw {
                let waited = now - *self.raw_since.get_or_insert(now);
                let within =
                    if self.owes_variables() { VARIABLES_WITHIN } else { HANDSHAKE_WITHIN };
                self.up = self.handshake.is_none() || waited >= within;
            } else if may_ask && (is_hidden || last.is_some_and(|last| !b"\r\n".contains(&last))) {
                return StartProgress::Asking { is_hidden };
            }
        }
        if self.up { StartProgress::Up } else { StartProgress::Connecting }
    }

    /// True while a shell may be starting that we could not yet hang up.
    pub fn awaits_pid(&self) -> bool {
        self.start() == StartSignal::Handshake && self.awaits_handshake()
    }

    pub fn awaits_handshake(&self) -> bool {
        self.handshake.is_some()
    }

    fn owes_variables(&self) -> bool {
        self.handshake.as_ref().is_some_and(|it| it.variables.is_some() || it.has_asked)
    }

    /// True from when it has logged in until its script has read its variables.
    pub fn holds_keys(&self) -> bool {
        !self.up && self.raw_since.is_some() && self.owes_variables()
    }

    /// True if what its command has `written` may hold more than the shell's output: until the
    /// handshake, once ssh has left raw mode to exit, and at a trailer. At all other times the session
    /// reads the PTY untouched.
    pub fn must_filter(
        &self,
        mode: impl FnOnce() -> LineMode,
        written: impl FnOnce() -> Vec<u8>,
    ) -> bool {
        match self.trailer() {
            Some(trailer) => {
                let bytes = written();
                trailer.start(&bytes) < bytes.len()
            }
            None => {
                self.awaits_handshake() || (self.prints_close_line() && mode() != LineMode::Raw)
            }
        }
    }

    /// Takes the transport's own part out of what its command wrote.
    pub fn filter(&mut self, bytes: &[u8], mode: LineMode) -> Filtered {
        let (mut output, has_changed) = self.receive_handshake(bytes);
        let held_from = match self.trailer() {
            Some(trailer) => trailer.start(&output),
            None if self.prints_close_line() && mode != LineMode::Raw => close_line_start(&output),
            None => output.len(),
        };
        let held = output.split_off(held_from);
        Filtered { output, held, has_changed }
    }

    /// `None` unless its script has stayed in the box to print one.
    pub fn trailer(&self) -> Option<Trailer> {
        self.arrival.as_ref().filter(|shell| shell.is_parent).map(Trailer::of)
    }

    /// True if `held`, which nothing has followed, is the command's own and no output.
    pub fn is_own_last_line(&self, held: &[u8]) -> bool {
        self.prints_close_line() && held.ends_with(b"\n")
    }

    /// Returns the rest of `bytes`, and whether the handshake has moved on.
    fn receive_handshake(&mut self, bytes: &[u8]) -> (Vec<u8>, bool) {
        let Some(handshake) = &mut self.handshake else { return (bytes.into(), false) };
        let (rest, result) = handshake.receive(bytes);
        let variables = handshake.variables.take_if(|_| handshake.has_asked);
        self.to_type.extend(variables.iter().flat_map(|lines| lines.bytes()));
        match result {
            Some(HandshakeResult::Arrived(arrival)) => {
                (self.arrival, self.up) = (Some(arrival), true)
            }
            Some(HandshakeResult::Refused) => self.is_refused = true,
            None => return (rest, variables.is_some()),
        }
        (self.handshake, self.to_type) = (None, Vec::new());
        (rest, true)
    }

    /// Why the command ended by itself. `tail` is its last output, as text.
    pub async fn explain(&self, status: ExitStatus, tail: &str) -> Close {
        let Some(durable) = &self.durable else {
            let close = self.explain_command(status, tail).await;
            let would_help =
                close.reason == Reason::ConnectionLost && self.route.kind().can_be_durable();
            return if would_help {
                close.and("with --durable, a shell outlives its link")
            } else {
                close
            };
        };
        match durable.explain(status).await {
            Ok(status) if self.is_refused => self.explain_command(status, tail).await,
            Ok(status) => status.into_close(),
            Err(close) if close.reason == Reason::BoxStopped => {
                self.check_box().await.unwrap_or(close)
            }
            // There is no shell to pick up.
            Err(close) if close.left_running && !self.up && !durable.is_picked_up => {
                Close::new(Reason::StartFailed, "its bridge to the box was killed")
            }
            Err(close) => close,
        }
    }

    async fn explain_command(&self, status: ExitStatus, tail: &str) -> Close {
        let lines: Vec<&str> =
            tail.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        match status {
            _ if self.start() == StartSignal::AtOnce => status.into_close(),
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
                let (arrival, missed_handshake) = (self.arrival.as_ref(), self.awaits_handshake());
                let exit = TransportExit {
                    code,
                    lines: &lines,
                    was_up: self.up,
                    arrival,
                    missed_handshake,
                };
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
        if let Some(durable) = &self.durable {
            let why = match durable.hang_up().await {
                Some(Err(why)) => why,
                None if self.up || durable.is_picked_up => "its bridge has gone".into(),
                Some(Ok(())) | None => return close,
            };
            let more = format!("its shell will be hung up when its box can be reached ({why})");
            return if close.reason == Reason::BoxStopped {
                close
            } else {
                Close { left_running: true, ..close.and(&more) }
            };
        }
        match self.route.hang_up(self.arrival.as_ref(), &self.env()).await {
            Ok(()) => close,
            Err(why) => route::left_running(close, &why),
        }
    }

    /// The same, for the keeper to run.
    pub fn hang_up_command(&self) -> Option<Command> {
        match &self.durable {
            Some(durable) => Some(durable.hang_up_command(&self.env())),
            None => self.route.hang_up_command(self.arrival.as_ref()?, &self.env()),
        }
    }

    /// True if its command may go on when its box has gone, so that [`Self::check_box`] is needed.
    pub fn may_freeze(&self) -> bool {
        self.up && self.quirks().may_freeze
    }

    fn prints_close_line(&self) -> bool {
        self.up && self.durable.is_none() && self.quirks().prints_close_line
    }

    /// A durable session's bridge keeps its own link alive.
    pub fn needs_keepalive(&self) -> bool {
        self.up && self.durable.is_none() && self.quirks().needs_keepalive
    }

    pub fn needs_slow_input(&self) -> bool {
        self.quirks().needs_slow_input
    }

    /// The close, if the box has gone.
    pub async fn check_box(&self) -> Option<Close> {
        // If a cluster hangs, these must not use up the permits that starts and hang-ups need.
        static CHECKS: Semaphore = Semaphore::const_new(4);
        let _turn = CHECKS.acquire().await;
        self.route.check_box(&self.env()).await
    }

    /// What may be written to a disk.
    pub fn without_secrets(mut self) -> Self {
        self.handshake.iter_mut().for_each(|handshake| handshake.forget_secrets());
        Self { env: None, ..self }
    }

    pub fn env(&self) -> Cow<'_, Environment> {
        self.env.as_deref().map_or_else(|| Cow::Owned(Environment::own()), Cow::Borrowed)
    }
}
