//! The one mechanism behind Docker, Podman and kubectl: `exec -it` of our script.
//!
//! Ending that command leaves the shell running, so a second exec hangs it up. The command's own words go
//! to its standard error, which is thrown away; when they are needed, another exec is made to say them.

mod scripts;
mod tool;

use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

pub use tool::{Tool, split_options};

use super::greeting::Arrival;
use super::helper::HelperError;
use super::launch::{Launch, SpawnError};
use super::route::{
    Kind, Route, ShellRequest, Start, TransportExit, failed_start, left_running, words,
};
use crate::durable::Dialer;
use crate::keeper::Command;
use crate::os::process::ExitStatus;
use crate::protocol::{BoxInfo, Close, Reason};
use crate::server::environment::Environment;

/// How long a container may be shown as running though it cannot be entered.
const ENGINE_LAGS: Duration = Duration::from_secs(3);
const ASK_EVERY: Duration = Duration::from_millis(100);
/// Tab waits for this.
const LIST_WITHIN: Duration = Duration::from_millis(1500);
const WITHOUT_SH: &str =
    "this command cannot be hung up when its session ends, and may not know its size at first";
/// What an exec gives when its container is killed.
const KILLED: u8 = 137;

/// What differs between the tools.
pub trait Engine: Sized + Sync {
    const KIND: Kind;
    const PROGRAM: &str;
    /// The variables that choose the engine or cluster.
    const VARIABLES: &[&str];
    /// What messages call a box.
    const NOUN: &str = "container";
    /// Its `exec` has `--env` and `--workdir`.
    const HAS_ENV_OPTIONS: bool = true;

    /// Finds the very container that is meant, so that it stays meant whatever the user switches to.
    async fn find(tool: Tool, request: &ShellRequest) -> Result<Exec<Self>, SpawnError>;

    /// The options of `exec` for a terminal from which no key is taken.
    fn terminal_options(tool: &Tool) -> Vec<String>;

    /// What comes between the options of `exec` and the command.
    fn target(name: &str) -> Vec<String> {
        words(["--", name])
    }

    async fn state(exec: &Exec<Self>, env: &Environment) -> Result<BoxState, HelperError>;

    /// The addresses of what is running, each with its image.
    async fn list(tool: &Tool, env: &Environment) -> Result<Vec<(String, String)>, HelperError>;
}

/// What an engine says of a container.
#[derive(PartialEq)]
pub enum BoxState {
    Running,
    Paused,
    /// It still runs, and is on its way out. Each has the words that follow its name in a message.
    Going(&'static str),
    Gone(&'static str),
}

/// The route to a shell in one container.
#[derive(Clone, Serialize, Deserialize)]
pub struct Exec<E> {
    #[serde(flatten)]
    pub tool: Tool,
    exec_options: Vec<String>,
    /// Or pod.
    pub container: String,
    #[serde(flatten)]
    pub engine: E,
    /// The box has no `sh`, so the command was run by itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_no_sh: bool,
}

impl<E: Engine> Route for Exec<E> {
    const KIND: Kind = E::KIND;

    async fn prepare(request: &ShellRequest) -> Result<(Launch, Self), SpawnError> {
        let mut exec = E::find(Tool::new::<E>(&request.dir, &request.env), request).await?;
        let cmd = &request.shell.cmd;
        // To ask takes an exec, so not if the command could do nothing without `sh` anyway.
        if cmd.first().is_some_and(|program| !["sh", "bash"].contains(&&**program)) {
            let tried = exec.run_script(":", &request.env).await;
            exec.has_no_sh = tried.is_err_and(|why| lacks_sh(&why.to_string()));
        }
        let shown = exec.tool.argv::<E>(&exec.args(&E::terminal_options(&exec.tool), cmd));
        let env = exec.tool.environment::<E>(&request.env);
        let mut launch = Launch::new(shown, request.dir.clone(), env);
        let ((options, env_file), command) = match exec.has_no_sh {
            true => (scripts::options_instead::<E>(request)?, cmd.clone()),
            false => {
                let (options, command) = scripts::start::<E>(request);
                ((options, None), command)
            }
        };
        launch.argv = exec
            .tool
            .argv::<E>(&exec.args(&[E::terminal_options(&exec.tool), options].concat(), &command));
        if let Some(file) = env_file {
            launch.argv.splice(..0, words(["/bin/sh", "-c", scripts::WITH_ENV_FILE, "sh"]));
            launch.env = launch.env.with([(scripts::ENV_FILE_VARIABLE, file)]);
        }
        // With no script, only the tool can say why a command does not start.
        launch.is_quiet = !exec.has_no_sh;
        launch.script = command.last().filter(|_| !exec.has_no_sh).cloned();
        launch.warning =
            exec.has_no_sh.then(|| format!("{} has no sh, so {WITHOUT_SH}", exec.container));
        Ok((launch, exec))
    }

    fn start(&self) -> Start {
        if self.has_no_sh { Start::RawMode { may_ask: false } } else { Start::Greeting }
    }

    async fn explain(&self, exit: &TransportExit<'_>, env: &Environment) -> Close {
        let is_refused = exit.lines.last().is_some_and(|line| line.contains("OCI runtime"));
        match (exit.code, exit.arrival) {
            _ if exit.missed_greeting => self.explain_start(exit, env).await,
            (1.., None) if is_refused => failed_start("", exit.lines),
            // A shell can exit with any status, but the tools give only these for trouble of their own.
            (0 | 1 | 125.., Some(shell)) => self.explain_end(exit.code, shell, env).await,
            (KILLED.., None)
                if let Ok(BoxState::Going(how) | BoxState::Gone(how)) =
                    E::state(self, env).await =>
            {
                self.stopped(how)
            }
            (code, _) => ExitStatus::Code(code).into_close(),
        }
    }

    async fn hang_up(&self, shell: Option<&Arrival>, env: &Environment) -> Result<(), String> {
        let why = match shell {
            Some(shell) => match self.end_shell(shell, env).await {
                Ok(_) => return Ok(()),
                Err(why @ HelperError::TimedOut(..)) => return Err(why.to_string()),
                Err(why) => why.to_string(),
            },
            None if self.has_no_sh => "the box has no sh".into(),
            None => "it had yet to say which process it is".into(),
        };
        matches!(E::state(self, env).await, Ok(BoxState::Going(_) | BoxState::Gone(_)))
            .then_some(())
            .ok_or(why)
    }

    fn hang_up_command(&self, shell: &Arrival, env: &Environment) -> Option<Command> {
        let args = self.args(&[], &words(["sh", "-c", &scripts::hang_up(shell)]));
        Some(self.tool.environment::<E>(env).command(self.tool.argv::<E>(&args), &self.tool.dir))
    }

    async fn dialer(&self, script: &str, _: &Environment) -> Result<Dialer, SpawnError> {
        let value = |name| {
            self.tool.env.iter().find(|(other, _)| other == name).map(|(_, value)| value.clone())
        };
        Ok(Dialer {
            first: self.tool.argv::<E>(&self.args(&words(["-i"]), &words(["sh", "-c", script]))),
            dir: self.tool.dir.clone(),
            variables: E::VARIABLES.iter().map(|name| (name.to_string(), value(name))).collect(),
            is_quiet: true,
            ..Dialer::default()
        })
    }

    async fn look_for_box(&self, env: &Environment) -> Option<Close> {
        let Ok(BoxState::Gone(how)) = E::state(self, env).await else { return None };
        Some(self.stopped(how))
    }

    async fn discover(dir: &Path, env: &Environment) -> Vec<BoxInfo> {
        let name = E::KIND.name;
        let Ok(listed) = timeout(LIST_WITHIN, E::list(&Tool::new::<E>(dir, env), env)).await else {
            let why = format!("{} did not answer in {LIST_WITHIN:?}", E::PROGRAM);
            return vec![BoxInfo::unlisted(name, &why)];
        };
        // To have no such tool, or no engine, is usual.
        let mut found = listed.unwrap_or_default();
        found.sort_unstable();
        let info = |(address, image): (String, String)| {
            BoxInfo::new(format!("{name}:{address}"), Some(name), name, &image)
        };
        found.into_iter().map(info).collect()
    }
}

impl<E: Engine> Exec<E> {
    pub fn new(tool: Tool, exec_options: Vec<String>, container: &str, engine: E) -> Self {
        Self { tool, exec_options, container: container.into(), engine, has_no_sh: false }
    }

    fn args(&self, options: &[String], command: &[String]) -> Vec<String> {
        [&words(["exec"])[..], options, &self.exec_options, &E::target(&self.container), command]
            .concat()
    }

    async fn run_script(&self, script: &str, env: &Environment) -> Result<String, HelperError> {
        self.tool.run::<E>(&self.args(&[], &words(["sh", "-c", script])), env).await
    }

    /// True if an exec reaches the box, whether or not that has `sh`.
    pub async fn can_enter(&self, env: &Environment) -> bool {
        self.run_script(":", env).await.err().is_none_or(|why| lacks_sh(&why.to_string()))
    }

    /// Returns whether the shell was still there, and the start time of the container.
    async fn end_shell(
        &self,
        shell: &Arrival,
        env: &Environment,
    ) -> Result<(bool, u64), HelperError> {
        let said = self.run_script(&scripts::hang_up(shell), env).await?;
        let box_started = said.lines().next().and_then(|line| line.parse().ok());
        Ok((said.ends_with("alive"), box_started.ok_or(HelperError::Said(said))?))
    }

    fn stopped(&self, how: &str) -> Close {
        Close::new(Reason::BoxStopped, &format!("the {} {} {how}", E::NOUN, self.container))
    }

    async fn explain_start(&self, exit: &TransportExit<'_>, env: &Environment) -> Close {
        match self.run_script(":", env).await.err().map(|why| why.to_string()) {
            Some(why) if lacks_sh(&why) => Close::new(
                Reason::StartFailed,
                &format!("{} has no sh; give a command that it has", self.container),
            ),
            Some(why) if !why.is_empty() => Close::new(Reason::StartFailed, &why),
            _ => failed_start(
                &format!("{} exec failed with status {}", E::PROGRAM, exit.code),
                exit.lines,
            ),
        }
    }

    /// The container itself is asked first. Its state alone won't do: that lags a stop, and may say
    /// nothing of a restart.
    async fn explain_end(&self, code: u8, shell: &Arrival, env: &Environment) -> Close {
        let exited = ExitStatus::Code(code).into_close();
        let lost = |how: &str| {
            Close::new(
                Reason::ConnectionLost,
                &format!("{} lost {}{how}", E::PROGRAM, self.container),
            )
        };
        let give_up_at = Instant::now() + ENGINE_LAGS;
        loop {
            let is_last_try = Instant::now() > give_up_at;
            // `None` if it cannot be entered.
            let is_same_box = match self.end_shell(shell, env).await {
                Ok((true, _)) => return lost(": its exec ended before the shell did"),
                found => found.ok().map(|(_, started)| started == shell.box_started),
            };
            if is_same_box == Some(true) && code != KILLED {
                return exited;
            }
            match (E::state(self, env).await, is_same_box) {
                (Ok(_), None) if code == 0 => return exited,
                (Ok(BoxState::Going(how) | BoxState::Gone(how)), _) => return self.stopped(how),
                (_, Some(false)) => return self.stopped("was restarted"),
                // The engine has yet to learn of the stop, or has started it again since.
                (Ok(BoxState::Running), None) if !is_last_try => sleep(ASK_EVERY).await,
                (Ok(_), _) | (_, Some(true)) => return exited,
                (Err(why), None) => return left_running(lost(""), &why.to_string()),
            }
        }
    }
}

/// The words of runc and crun.
fn lacks_sh(why: &str) -> bool {
    ["\"sh\": executable file not found", "`sh` not found"].iter().any(|words| why.contains(words))
}
