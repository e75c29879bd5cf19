//! The one mechanism behind Docker, Podman and kubectl: `exec -it` of our script.
//!
//! Ending that command leaves the shell running, so a second exec hangs it up. The tool's own
//! messages go to its standard error, which is discarded. When they are needed, another exec is
//! made to get them.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::handshake::ShellProcess;
use super::helper::{self, HelperError};
use super::launch::{Launch, SpawnError};
use super::route::{
    Quirks, Route, ShellRequest, StartSignal, TransportExit, failed_start, left_running, words,
};
use super::script::{self, STARTED_FUNCTION, start_script, word};
use super::trailer::RUN_UNLISTED;
use crate::config::BoxKind;
use crate::durable::Dialer;
use crate::keeper::Command;
use crate::os::process::ExitStatus;
use crate::protocol::{BoxInfo, Close, Reason, ShellOptions};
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

const DEFAULT_SHELL: &str =
    "if command -v bash >/dev/null 2>&1; then set -- bash; else set -- sh; fi";

/// What differs between the tools.
pub trait Engine: Sized + Sync {
    const KIND: BoxKind;
    const QUIRKS: Quirks = Quirks::NONE;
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
    /// It is still running, and is being stopped. The text of these two follows its name in a
    /// message.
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
    const KIND: BoxKind = E::KIND;
    const QUIRKS: Quirks = E::QUIRKS;

    async fn find(request: &ShellRequest) -> Result<Self, SpawnError> {
        E::find(Tool::new::<E>(&request.dir, &request.env), request).await
    }

    async fn launch(&mut self, request: &ShellRequest) -> Result<Launch, SpawnError> {
        let cmd = &request.shell.cmd;
        // To ask takes an exec, so not if the command could do nothing without `sh` anyway.
        if cmd.first().is_some_and(|program| !["sh", "bash"].contains(&&**program)) {
            let tried = self.run_script(":", &request.env).await;
            self.has_no_sh = tried.is_err_and(|why| lacks_sh(&why.to_string()));
        }
        let shown = self.tool.argv::<E>(&self.args(&E::terminal_options(&self.tool), cmd));
        let env = self.tool.environment::<E>(&request.env);
        let mut launch = Launch::new(shown, request.dir.clone(), env);
        let ((options, env_file), command) = match self.has_no_sh {
            true => (options_instead::<E>(request)?, cmd.clone()),
            false => {
                let (options, command) = start::<E>(request);
                ((options, None), command)
            }
        };
        launch.argv = self
            .tool
            .argv::<E>(&self.args(&[E::terminal_options(&self.tool), options].concat(), &command));
        if let Some(file) = env_file {
            launch.argv.splice(..0, words(["/bin/sh", "-c", WITH_ENV_FILE, "sh"]));
            launch.env = launch.env.with([(ENV_FILE_VARIABLE, file)]);
        }
        // With no script, only the tool can say why a command does not start.
        launch.is_quiet = !self.has_no_sh;
        launch.script = command.last().filter(|_| !self.has_no_sh).cloned();
        launch.warning =
            self.has_no_sh.then(|| format!("{} has no sh, so {WITHOUT_SH}", self.container));
        Ok(launch)
    }

    async fn pipe(&mut self, script: &str, request: &ShellRequest) -> Result<Launch, SpawnError> {
        Ok(self.script_command(script, &request.env))
    }

    fn start(&self) -> StartSignal {
        if self.has_no_sh {
            StartSignal::RawMode { may_ask: false }
        } else {
            StartSignal::Handshake
        }
    }

    async fn explain(&self, exit: &TransportExit<'_>, env: &Environment) -> Close {
        let is_refused = exit.lines.last().is_some_and(|line| line.contains("OCI runtime"));
        match (exit.code, exit.arrival) {
            _ if exit.missed_handshake => self.explain_start(exit, env).await,
            (1.., None) if is_refused => failed_start("", exit.lines),
            // A shell can exit with any status, but the tools give only these for trouble of their own.
            (0 | 1 | 125.., Some(shell)) => self.explain_end(exit.code, shell, env).await,
            (KILLED.., None) => match E::state(self, env).await {
                Ok(BoxState::Going(how) | BoxState::Gone(how)) => self.stopped(how),
                _ => ExitStatus::Code(exit.code).into_close(),
            },
            (code, _) => ExitStatus::Code(code).into_close(),
        }
    }

    async fn hang_up(&self, shell: Option<&ShellProcess>, env: &Environment) -> Result<(), String> {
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

    fn hang_up_command(&self, shell: &ShellProcess, env: &Environment) -> Option<Command> {
        Some(self.script_command(&hang_up(shell), env).command())
    }

    async fn dialer(&self, script: &str, env: &Environment) -> Result<Dialer, SpawnError> {
        let value = |name| {
            self.tool.env.iter().find(|(other, _)| other == name).map(|(_, value)| value.clone())
        };
        Ok(Dialer {
            first: self.script_command(script, env).argv,
            dir: self.tool.dir.clone(),
            variables: E::VARIABLES.iter().map(|name| (name.to_string(), value(name))).collect(),
            is_quiet: true,
            ..Dialer::default()
        })
    }

    async fn check_box(&self, env: &Environment) -> Option<Close> {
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

    /// The command that runs `script` in the box, with no terminal.
    fn script_command(&self, script: &str, env: &Environment) -> Launch {
        self.tool.command::<E>(&self.args(&words(["-i"]), &words(["sh", "-c", script])), env)
    }

    async fn run_script(&self, script: &str, env: &Environment) -> Result<String, HelperError> {
        helper::run(&self.script_command(script, env)).await
    }

    /// True if an exec reaches the box, whether or not that has `sh`.
    pub async fn can_enter(&self, env: &Environment) -> bool {
        self.run_script(":", env).await.err().is_none_or(|why| lacks_sh(&why.to_string()))
    }

    /// Returns whether the shell was still there, and the start time of the container.
    async fn end_shell(
        &self,
        shell: &ShellProcess,
        env: &Environment,
    ) -> Result<(bool, u64), HelperError> {
        let said = self.run_script(&hang_up(shell), env).await?;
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

    /// The container itself is asked first. The engine's state is not enough: it lags a stop, and
    /// may not show a restart.
    async fn explain_end(&self, code: u8, shell: &ShellProcess, env: &Environment) -> Close {
        let lost = |how: &str| {
            Close::new(
                Reason::ConnectionLost,
                &format!("{} lost {}{how}", E::PROGRAM, self.container),
            )
        };
        let exited = match shell.is_parent && code != KILLED {
            true => lost(": its exec ended before the last of the output"),
            false => ExitStatus::Code(code).into_close(),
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
pub fn lacks_sh(why: &str) -> bool {
    ["\"sh\": executable file not found", "`sh` not found"].iter().any(|words| why.contains(words))
}

/// The options, directory and variables that pin the tool to one engine.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tool {
    /// They go before the subcommand.
    pub global_options: Vec<String>,
    #[serde(with = "crate::os::paths::json")]
    pub dir: PathBuf,
    /// Those of [`Engine::VARIABLES`]. They are stored apart, since cleaning up after a crash needs them.
    pub env: Vec<(String, String)>,
}

impl Tool {
    pub fn new<E: Engine>(dir: &Path, env: &Environment) -> Self {
        let env =
            E::VARIABLES.iter().filter_map(|&name| Some((name.into(), env.text(name)?))).collect();
        Self { global_options: Vec::new(), dir: dir.into(), env }
    }

    pub fn argv<E: Engine>(&self, args: &[String]) -> Vec<String> {
        [&words([E::PROGRAM])[..], &self.global_options, args].concat()
    }

    /// A variable that was not set at the start must not be set now.
    pub fn environment<E: Engine>(&self, env: &Environment) -> Environment {
        env.clone().without(E::VARIABLES).with(self.env.clone())
    }

    fn command<E: Engine>(&self, args: &[String], env: &Environment) -> Launch {
        Launch::new(self.argv::<E>(args), self.dir.clone(), self.environment::<E>(env))
    }

    pub async fn run<E: Engine>(
        &self,
        args: &[String],
        env: &Environment,
    ) -> Result<String, HelperError> {
        helper::run(&self.command::<E>(args, env)).await
    }

    /// True if a variable or an option of these names is set.
    pub fn has_any(&self, names: &[&str]) -> bool {
        let options = self.global_options.iter().map(|option| option_name(option));
        options.chain(self.env.iter().map(|(name, _)| &**name)).any(|name| names.contains(&name))
    }
}

/// `--name=value` is `--name`, and `-Xvalue` is `-X`.
fn option_name(arg: &str) -> &str {
    match arg.as_bytes() {
        [b'-', letter, ..] if letter.is_ascii_alphabetic() => &arg[..2],
        _ => arg.split('=').next().unwrap_or_default(),
    }
}

/// Sorts `args` into the options that are listed, as taking a value or not, and the rest.
pub fn split_options(
    args: &[String],
    with_value: &[&str],
    flags: &[&str],
) -> (Vec<String>, Vec<String>) {
    let (mut listed, mut rest) = (Vec::new(), Vec::new());
    let mut args = args.iter().cloned();
    while let Some(arg) = args.next() {
        match option_name(&arg) {
            name if name == arg && with_value.contains(&name) => {
                listed.extend([arg].into_iter().chain(args.next()))
            }
            name if with_value.contains(&name) || flags.contains(&name) => listed.push(arg),
            _ => rest.push(arg),
        }
    }
    (listed, rest)
}

/// What the box gets of the caller's terminal. An image's own locale is kept.
fn defaults(request: &ShellRequest) -> Vec<(&'static str, String)> {
    let term = script::known_everywhere(request.shell.term.as_deref());
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(|name| request.env.text(name));
    // A browser names none. The caller's own is seldom installed in an image.
    let is_utf8 =
        locale.is_none_or(|locale| locale.to_lowercase().replace('-', "").contains("utf8"));
    let others = [
        request.env.text("COLORTERM").map(|value| ("COLORTERM", value)),
        is_utf8.then(|| ("LANG", "C.UTF-8".into())),
    ];
    [("TERM", term.into())].into_iter().chain(others.into_iter().flatten()).collect()
}

/// Holds the variables of a command in a box with no `sh`, for [`WITH_ENV_FILE`].
pub const ENV_FILE_VARIABLE: &str = "BOXTERM_ENV_FILE";
/// For this machine's `sh`: runs its arguments with that variable as a file which has no name.
pub const WITH_ENV_FILE: &str = "boxterm_file=$BOXTERM_ENV_FILE; unset BOXTERM_ENV_FILE; exec \"$@\" 3<<END\n$boxterm_file\nEND";

/// For a box with no `sh`: the options of `exec` that do what they can of the script's work, and the
/// file that they read the shell's own variables from, if it has any.
pub fn options_instead<E: Engine>(
    request: &ShellRequest,
) -> Result<(Vec<String>, Option<String>), SpawnError> {
    let ShellOptions { cwd, env, .. } = &request.shell;
    let refuse = |what| Err(SpawnError::Command(format!("the {} has no sh, so {what}", E::NOUN)));
    if !E::HAS_ENV_OPTIONS {
        return match cwd.is_none() && env.is_empty() {
            true => Ok(Default::default()),
            false => refuse("no directory or variable can be set in it"),
        };
    }
    if env.values().any(|value| value.contains(['\r', '\n'])) {
        return refuse("a variable in it cannot have a line break");
    }
    let defaults = defaults(request).into_iter().filter(|(name, _)| !env.contains_key(*name));
    let options = cwd.iter().map(|dir| format!("--workdir={dir}")).chain(defaults.map(env_option));
    let file = String::from_iter(env.iter().map(|(name, value)| format!("{name}={value}\n")));
    let file = Some(file).filter(|file| !file.is_empty());
    Ok((options.chain(file.iter().map(|_| "--env-file=/dev/fd/3".into())).collect(), file))
}

fn env_option((name, value): (&str, String)) -> String {
    format!("--env={name}={value}")
}

/// The options of `exec`, and its command.
pub fn start<E: Engine>(request: &ShellRequest) -> (Vec<String>, Vec<String>) {
    // The command starts before the tool has sent its size. If that has come, it is the newer one.
    let (rows, cols) = (request.size.rows, request.size.cols);
    let size = format!(
        "case $(stty size 2>/dev/null) in ''|'0 0') stty rows {rows} cols {cols} 2>/dev/null;; esac"
    );
    let export = |(name, value): &(&str, String)| match *name {
        "LANG" => format!("export LANG=${{LANG:-{value}}}"),
        _ => format!("export {name}={}", word(value)),
    };
    // As options, they give way to those in the box's `args`.
    let is_option = |(name, _): &(&str, String)| E::HAS_ENV_OPTIONS && *name != "LANG";
    let (options, exports): (Vec<_>, Vec<_>) = defaults(request).into_iter().partition(is_option);
    let setup: Vec<_> = exports.iter().map(export).chain([size]).collect();
    // A durable shell's holder sends its status itself.
    let as_parent = E::QUIRKS.needs_trailer && request.durable.is_none();
    let script = start_script(request, &setup.join("; "), DEFAULT_SHELL, as_parent);
    let command = match as_parent {
        true => words(["sh", "-c", RUN_UNLISTED, "sh", &script]),
        false => words(["sh", "-c", &script]),
    };
    (options.into_iter().map(env_option).collect(), command)
}

/// Hangs up the shell if that very process is still there, and kills it if it ignores that for two
/// seconds. It prints the start time of the container, and then `alive` if the shell was there.
pub fn hang_up(ShellProcess { pid, started, is_parent, .. }: &ShellProcess) -> String {
    let find_child = if *is_parent { FIND_CHILD } else { ":" };
    format!(
        "{STARTED_FUNCTION}; pid={pid} at={started}; \
         alive() {{ started $pid; [ $started != 0 ] && [ $started = $at ]; }}; \
         started 1; echo $started; alive || exit 0; echo alive; {find_child}; \
         read -r s < /proc/$pid/stat; set -- ${{s##*\") \"}}; \
         kill -HUP $pid || ! alive || exit; kill -CONT $pid; [ $6 -gt 1 ] && kill -HUP -$6; \
         n=0; while alive && [ $n -lt 40 ]; do \
         sleep 0.05 || {{ sleep 1; n=$((n+19)); }}; n=$((n+1)); done; \
         alive && kill -KILL $pid; exit 0"
    )
}

/// Where `$pid` is the shell's parent: makes it the shell, if that still runs, and ends the parent last.
const FIND_CHILD: &str = concat!(
    r#"parent=$pid; for f in /proc/[0-9]*/stat; do { read -r s < $f; } 2>/dev/null || continue; "#,
    r#"set -- ${s##*") "}; [ "$2" = $parent ] && pid=${s%% *} at=${20}; done; "#,
    r#"trap 'kill -HUP $parent 2>/dev/null' EXIT"#,
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn listed_options_are_taken_out_with_their_values_however_they_are_written() {
        let args =
            words(["--privileged", "-H", "unix:///x", "--context=a", "-w", "/", "-Hy", "-D"]);
        let (listed, rest) = split_options(&args, &["-H", "--context"], &["-D"]);
        assert_eq!(listed, ["-H", "unix:///x", "--context=a", "-Hy", "-D"]);
        assert_eq!(rest, ["--privileged", "-w", "/"]);
    }
}
