//! `docker exec -it`. Ending that process leaves the shell running, so a second exec hangs it up.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::helper::HelperError;
use super::script::{Arrival, STARTED_FUNCTION, start_script};
use super::{Launch, Request, helper, terminfo, words};
use crate::keeper::Command;
use crate::os::process::ExitStatus;
use crate::protocol::{Close, Reason};
use crate::server::environment;

/// Docker's detach keys cannot be turned off, and it holds back their first key until the next
/// arrives. So they start with the key that `attach` keeps for itself, and go on absurdly.
const DETACH_KEYS: &str =
    "ctrl-\\,ctrl-^,ctrl-@,ctrl-_,ctrl-^,ctrl-],ctrl-@,ctrl-_,ctrl-],ctrl-^,ctrl-@,ctrl-]";
const DEFAULT_SHELL: &str =
    "if command -v bash >/dev/null 2>&1; then set -- bash; else set -- sh; fi";
/// How long a container may be shown as running though it cannot be entered.
const ENGINE_LAGS: Duration = Duration::from_secs(3);
const ASK_EVERY: Duration = Duration::from_millis(100);
/// They say which engine to talk to, which a server that cleans up after a crash must know.
const ENGINE_VARIABLES: [&str; 5] =
    ["DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"];
/// Options that go before `exec`, and whether each takes a value.
const GLOBAL_OPTIONS: [(&str, bool); 14] = [
    ("-H", true),
    ("--host", true),
    ("-c", true),
    ("--context", true),
    ("--config", true),
    ("-l", true),
    ("--log-level", true),
    ("--tlscacert", true),
    ("--tlscert", true),
    ("--tlskey", true),
    ("--tls", false),
    ("--tlsverify", false),
    ("-D", false),
    ("--debug", false),
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Route {
    global_options: Vec<String>,
    exec_options: Vec<String>,
    container: String,
    dir: PathBuf,
    env: Vec<(String, String)>,
}

pub fn prepare(container: &str, request: &Request) -> (Launch, Route) {
    let (global_options, mut exec_options) = split_options(&request.definition.args);
    exec_options.extend(request.definition.user.iter().map(|user| format!("--user={user}")));
    let engine = ENGINE_VARIABLES.map(|name| Some((name.to_owned(), std::env::var(name).ok()?)));
    let no_adverts = ("DOCKER_CLI_HINTS".to_owned(), "false".to_owned());
    let env: Vec<_> = engine.into_iter().flatten().chain([no_adverts]).collect();
    let dir = request.dir.clone();
    let route = Route {
        global_options,
        exec_options,
        container: container.into(),
        dir: dir.clone(),
        env: env.clone(),
    };

    let term = format!("TERM={}", terminfo::known_everywhere(request.shell.term.as_deref()));
    let exec = route.exec(&words(["-it", "--detach-keys", DETACH_KEYS, "-e", &term]));
    // The command starts before Docker has sent its size. If that has come, it is the newer one.
    let (rows, cols) = (request.size.rows, request.size.cols);
    let set_size = format!(
        "case $(stty size 2>/dev/null) in ''|'0 0') stty rows {rows} cols {cols} 2>/dev/null;; esac"
    );
    let script = start_script(request, &set_size, DEFAULT_SHELL);
    let argv = [&exec[..], &words(["sh", "-c", &script])].concat();
    (
        Launch {
            argv,
            is_login_shell: false,
            shown: [&exec[..], &request.shell.cmd].concat(),
            dir,
            env,
        },
        route,
    )
}

impl Route {
    fn exec(&self, ours: &[String]) -> Vec<String> {
        let (docker, exec, container) =
            (words(["docker"]), words(["exec"]), words(["--", &self.container]));
        [&docker[..], &self.global_options, &exec, ours, &self.exec_options, &container].concat()
    }

    /// Hangs up the shell if that very process is still there, and kills it if it ignores that for
    /// two seconds. Returns whether it was there, and the start time of the container.
    pub async fn hang_up(&self, shell: &Arrival) -> Result<(bool, u64), HelperError> {
        let said = helper::run(&self.hang_up_argv(shell), &self.dir, &self.env).await?;
        let box_started = said.lines().next().and_then(|line| line.parse().ok());
        Ok((said.ends_with("alive"), box_started.ok_or(HelperError::Said(said))?))
    }

    pub fn hang_up_command(&self, shell: &Arrival) -> Command {
        environment::command(&self.hang_up_argv(shell), &self.dir, &self.env)
    }

    fn hang_up_argv(&self, shell: &Arrival) -> Vec<String> {
        let Arrival { pid, started, .. } = shell;
        let script = format!(
            "{STARTED_FUNCTION}; \
             alive() {{ started {pid}; [ $started != 0 ] && [ $started = {started} ]; }}; \
             started 1; echo $started; alive || exit 0; echo alive; \
             read -r s < /proc/{pid}/stat; set -- ${{s##*\") \"}}; \
             kill -HUP {pid}; kill -CONT {pid}; [ $6 -gt 1 ] && kill -HUP -$6; \
             n=0; while alive && [ $n -lt 40 ]; do \
             sleep 0.05 || {{ sleep 1; n=$((n+19)); }}; n=$((n+1)); done; \
             alive && kill -KILL {pid}; exit 0"
        );
        [self.exec(&[]), words(["sh", "-c", &script])].concat()
    }

    /// A shell can exit with any status that Docker uses, so the container itself is asked. Its
    /// state alone won't do: that lags a stop, and says nothing of a restart.
    pub async fn explain(&self, code: u8, shell: &Arrival) -> Close {
        let container = &self.container;
        let exited = ExitStatus::Code(code).into_close();
        let stopped =
            |how| Close::new(Reason::BoxStopped, &format!("the container {container} {how}"));
        let lost = |why: &str| {
            Close::new(Reason::ConnectionLost, &format!("docker lost {container}: {why}"))
        };
        // Docker itself reports a broken link as 0 or 1, and a killed container as 137.
        if !matches!(code, 0 | 1 | 125..) {
            return exited;
        }
        let give_up_at = Instant::now() + ENGINE_LAGS;
        loop {
            let is_last_try = Instant::now() > give_up_at;
            match self.hang_up(shell).await {
                Ok((true, _)) => return lost("docker exec ended before the shell did"),
                Ok((false, started)) if started == shell.box_started => return exited,
                Ok(_) => return stopped("was restarted"),
                Err(_) if code == 0 => return exited,
                Err(_) => {}
            }
            match self.status().await.as_deref() {
                // The engine has yet to learn of the stop, or has started it again since.
                Ok("running") if !is_last_try => sleep(ASK_EVERY).await,
                Ok("running" | "paused") => return exited,
                Ok(_) => return stopped("stopped"),
                Err(HelperError::Said(why))
                    if why.to_lowercase().contains("no such") && !why.contains("dial") =>
                {
                    return stopped("was removed");
                }
                Err(why) => return lost(&why.to_string()),
            }
        }
    }

    async fn status(&self) -> Result<String, HelperError> {
        let inspect =
            words(["container", "inspect", "--format={{.State.Status}}", "--", &self.container]);
        let argv = [&words(["docker"])[..], &self.global_options, &inspect].concat();
        helper::run(&argv, &self.dir, &self.env).await
    }
}

/// Sorts a box's `args` into those for `docker` and those for `docker exec`.
fn split_options(args: &[String]) -> (Vec<String>, Vec<String>) {
    let (mut global, mut exec) = (Vec::new(), Vec::new());
    let mut args = args.iter().cloned();
    while let Some(arg) = args.next() {
        let name = arg.split('=').next().unwrap_or_default();
        match GLOBAL_OPTIONS.iter().find(|(option, _)| *option == name) {
            Some((_, true)) if name == arg => {
                global.extend([Some(arg), args.next()].into_iter().flatten())
            }
            Some(_) => global.push(arg),
            None => exec.push(arg),
        }
    }
    (global, exec)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_for_the_engine_go_before_exec() {
        let (global, exec) =
            split_options(&words(["--privileged", "-H", "unix:///x", "--context=a", "-w", "/"]));
        assert_eq!(global, ["-H", "unix:///x", "--context=a"]);
        assert_eq!(exec, ["--privileged", "-w", "/"]);
    }
}
