//! `ssh -tt`. Ending the ssh process hangs up the remote shell.

pub mod close_line;
mod config;
mod masters;
mod sharing;
pub mod windows;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use config::{parse_options, without_options};
pub use masters::{Masters, Sharing};
pub use sharing::{NO_HANGUP_FLAG, exec_without_hangup};

use super::helper;
use super::launch::{Launch, SpawnError};
use super::route::{Quirks, Route, ShellRequest, StartSignal, TransportExit, failed_start, words};
use super::script::{self, start_script, word};
use crate::config::{BoxKind, RemoteShell, SSH};
use crate::durable::Dialer;
use crate::os::blocking::CONFIG_FILES;
use crate::os::process::ExitStatus;
use crate::os::ssh::{SSH_REFUSALS, SshSettings};
use crate::protocol::{BoxInfo, Close, Reason, SshAddress};
use crate::server::environment::Environment;

/// ssh's status for its own failures, which a shell can exit with too.
const SSH_FAILURE: u8 = 255;
/// With ssh's three tries, a silent host is given up after about a minute.
const ALIVE_INTERVAL: &str = "ServerAliveInterval=15";
const LOGIN_SHELL: &str = r#"set -- "${SHELL:-sh}" -l"#;
const SCRIPT_NOT_RUN: &str = "the host did not use the session's directory, variables or command; \
    if it runs Windows, set its remote_shell";

/// Those that ask for a terminal, or hide why ssh failed.
const UNWANTED_OPTIONS: &str = "tqEy";
const NO_TERMINAL: [&str; 3] = ["-T", "-o", "RemoteCommand=none"];

/// The route to a shell on one host.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ssh {
    /// The box's own options.
    options: Vec<String>,
    host: String,
    #[serde(with = "crate::os::paths::json")]
    dir: PathBuf,
    /// The socket of the master that we chose for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    master: Option<String>,
}

impl Route for Ssh {
    const KIND: BoxKind = SSH;
    // A master that it starts outlives the session, and goes on forwarding the agent.
    const QUIRKS: Quirks = Quirks { keeps_agent: true, prints_close_line: true, ..Quirks::NONE };

    async fn find(request: &ShellRequest) -> Result<Self, SpawnError> {
        let definition = &request.definition;
        let mut address: SshAddress = definition.address.parse().expect("it has been checked");
        address.user = address.user.or(definition.user.clone());
        Ok(Self::new(definition.args.clone(), address, &request.dir))
    }

    async fn launch(&mut self, request: &ShellRequest) -> Result<Launch, SpawnError> {
        let (definition, shell) = (&request.definition, &request.shell);
        let settings = self.settings(&request.env).await;
        let mut ours = [words(["-tt"]), usual_options(&settings)].concat();
        // Without a script no remote command is sent, and any guest OS works.
        let sends_script = shell.cwd.is_some()
            || !shell.env.is_empty()
            || !shell.cmd.is_empty()
            || request.durable.is_some();
        if sends_script {
            ours.extend(words(["-o", "RemoteCommand=none"]));
        }
        // A master keeps the agent and the ports that it forwards, which a durable shell's next link needs.
        let forwards = settings.forwards_agent()
            || settings.listens_here()
            || settings.get("remoteforward").is_some();
        if request.durable.is_none() || !forwards {
            self.choose_master(&settings, request).await;
        }
        let mut argv = self.shared_argv(&settings, ours, &request.env).await;
        let shown = [&argv[..], &shell.cmd].concat();
        let is_nonblocking = self.master.is_some() || settings.get("controlpath").is_some();
        let configured = settings
            .get("remotecommand")
            .map(|command| format!(r#"set -- "${{SHELL:-sh}}" -c {}"#, word(command)));
        let script = sends_script.then(|| {
            start_script(request, ":", configured.as_deref().unwrap_or(LOGIN_SHELL), false)
        });
        if let Some(script) = &script {
            argv.push(match definition.remote_shell {
                None => remote_command(script),
                Some(RemoteShell::Posix) => windows::posix_command(script),
                Some(remote) => windows::command(request, remote)?,
            });
        }
        let env =
            request.env.clone().with([("TERM", script::known_everywhere(shell.term.as_deref()))]);
        Ok(Launch { shown, script, is_nonblocking, ..Launch::new(argv, self.dir.clone(), env) })
    }

    async fn pipe(&mut self, script: &str, request: &ShellRequest) -> Result<Launch, SpawnError> {
        let (env, settings) = (&request.env, self.settings(&request.env).await);
        self.choose_master(&settings, request).await;
        let mut ours = [words(NO_TERMINAL), usual_options(&settings)].concat();
        ours.extend(words(["-o", "ClearAllForwardings=yes"]));
        // With nobody to ask, ssh would try empty passwords.
        if env.get("SSH_ASKPASS").is_none() {
            ours.extend(words(["-o", "BatchMode=yes"]));
        }
        let mut argv = self.without_terminal().shared_argv(&settings, ours, env).await;
        argv.push(match request.definition.remote_shell {
            None => remote_command(script),
            Some(_) => windows::posix_command(script),
        });
        Ok(Launch::new(argv, self.dir.clone(), env.clone()))
    }

    fn start(&self) -> StartSignal {
        StartSignal::RawMode { may_ask: true }
    }

    async fn explain(&self, exit: &TransportExit<'_>, env: &Environment) -> Close {
        let mut lines: Vec<&str> =
            exit.lines.iter().copied().filter(|line| !is_verbose(line)).collect();
        // "Connection to HOST closed.", or "Shared connection to HOST closed."
        let close_line =
            lines.pop_if(|line| line.contains("onnection to ") && line.ends_with(" closed."));
        if !exit.was_up && exit.code == SSH_FAILURE && close_line.is_none() {
            return failed_start(&format!("ssh exited with status {SSH_FAILURE}"), &lines);
        }
        let lost =
            |why: &str| Close::new(Reason::ConnectionLost, &format!("ssh lost {}{why}", self.host));
        // These leave nothing to go by.
        let is_quiet =
            parse_options(&self.options).iter().any(|(letter, _)| "qEy".contains(*letter));
        let exited = ExitStatus::Code(exit.code).into_close();
        match (exit.code, close_line, lines.last().and_then(|line| complaint(line))) {
            (SSH_FAILURE, _, Some(complaint)) => lost(&format!(": {complaint}")),
            (SSH_FAILURE, None, None) if !is_quiet => lost(""),
            // Through a master both ends read the same, but a master that lost its host is gone.
            (SSH_FAILURE, Some(close_line), None)
                if close_line.contains("Shared connection") && !self.has_master(env).await =>
            {
                lost(": the shared connection closed")
            }
            (0, ..) if exit.missed_handshake => Close::new(Reason::StartFailed, SCRIPT_NOT_RUN),
            _ if exit.missed_handshake => exited.and(SCRIPT_NOT_RUN),
            _ => exited,
        }
    }

    async fn dialer(&self, script: &str, env: &Environment) -> Result<Dialer, SpawnError> {
        Ok(for_host(self, script, env).await)
    }

    fn master(&self) -> Option<&Path> {
        self.master.as_deref().map(Path::new)
    }

    async fn discover(_: &Path, env: &Environment) -> Vec<BoxInfo> {
        let Some(home) = env.home() else { return Vec::new() };
        let hosts = match CONFIG_FILES.read("the ssh config", move || config::hosts(&home)).await {
            Ok(hosts) => hosts,
            Err(why) => return vec![BoxInfo::unlisted("ssh", &why.to_string())],
        };
        hosts
            .into_iter()
            .map(|host| BoxInfo::new(format!("ssh:{host}"), Some("ssh"), "ssh_config", ""))
            .collect()
    }
}

impl Ssh {
    fn new(mut options: Vec<String>, address: SshAddress, dir: &Path) -> Self {
        options.extend(address.user.iter().flat_map(|user| words(["-l", user])));
        options.extend(address.port.iter().flat_map(|port| words(["-p", &port.to_string()])));
        Self { options, host: address.host, dir: dir.into(), master: None }
    }

    fn without_terminal(&self) -> Self {
        Self { options: without_options(&self.options, UNWANTED_OPTIONS), ..self.clone() }
    }

    fn config_file(&self) -> Option<&str> {
        let options = parse_options(&self.options);
        options.into_iter().rev().find_map(|(letter, value)| value.filter(|_| letter == 'F'))
    }

    /// A route that is another actor's, as for a copy to their session, loses its master.
    async fn choose_master(&mut self, settings: &SshSettings, request: &ShellRequest) {
        self.master = None;
        if let Some(sharing) = &request.sharing {
            let socket = sharing.choose(self, settings, request).await;
            self.master = socket.map(|socket| socket.to_string_lossy().into());
        }
    }

    /// The command, through its master if it has one.
    async fn shared_argv(
        &self,
        settings: &SshSettings,
        ours: Vec<String>,
        env: &Environment,
    ) -> Vec<String> {
        let shared = self.master().map(|socket| masters::through(socket, self, settings));
        let (ssh, settings) =
            shared.as_ref().map_or((self, settings), |(ssh, settings)| (ssh, settings));
        sharing::safe_argv(ssh, settings, ours, env).await
    }

    /// True if the master that it went through is still there.
    async fn has_master(&self, env: &Environment) -> bool {
        match self.master() {
            Some(socket) => helper::run(&masters::control(socket, &["check"], env)).await.is_ok(),
            None => self.run(&["-O", "check"], env).await.is_ok(),
        }
    }

    /// Ours come first, since for ssh the first value of an option wins.
    fn argv(&self, ours: Vec<String>) -> Vec<String> {
        [words(["ssh"]), ours, self.options.clone(), words(["--", &self.host])].concat()
    }

    async fn run(
        &self,
        options: &[&str],
        env: &Environment,
    ) -> Result<String, helper::HelperError> {
        let argv = self.argv(options.iter().map(ToString::to_string).collect());
        helper::run(&Launch::new(argv, self.dir.clone(), env.clone())).await
    }

    /// Empty if `ssh -G` fails. Starting it then shows why.
    async fn settings(&self, env: &Environment) -> SshSettings {
        SshSettings(self.run(&["-G"], env).await.unwrap_or_default())
    }
}

/// The options that every session gives ssh.
fn usual_options(settings: &SshSettings) -> Vec<String> {
    // Or Enter ~ . would end ssh.
    let mut options = words(["-e", "none"]);
    if settings.is("serveraliveinterval", &["0"]) {
        options.extend(words(["-o", ALIVE_INTERVAL]));
    }
    // Its exit message is all that tells a lost link from `exit 255`.
    if settings.is("loglevel", &["silent", "quiet", "fatal", "error"]) {
        options.extend(words(["-o", "LogLevel=INFO"]));
    }
    options
}

/// For any login shell to run. They agree on single quotes only if those hold no quote, backslash or
/// `!`, so these go in octal.
fn remote_command(script: &str) -> String {
    let escaped = script.replace('\\', r"\0134").replace('\'', r"\0047").replace('!', r"\0041");
    format!(r#"exec sh -c 'eval "$(printf %b "$1")"' sh '{escaped}'"#)
}

/// True for a line that a verbose ssh, or its master, prints around the exit message.
fn is_verbose(line: &str) -> bool {
    const OPENINGS: [&str; 4] =
        ["debug", "Transferred: ", "Bytes per second: ", "Killed by signal"];
    let lists_channel = matches!(line.as_bytes(), [b'#', b'0'..=b'9', ..]);
    lists_channel || OPENINGS.iter().any(|opening| line.starts_with(opening))
}

/// What ssh says of a broken link, without the shell's output that shares its line.
fn complaint(line: &str) -> Option<&str> {
    const OPENINGS: [&str; 5] = [
        "Read from remote host",
        "Timeout, server",
        "client_loop:",
        "Disconnected from",
        "ssh_dispatch_run_fatal",
    ];
    let closed = line.rfind("Connection to ").filter(|_| line.ends_with("closed by remote host."));
    closed.or_else(|| OPENINGS.iter().find_map(|opening| line.rfind(opening))).map(|at| &line[at..])
}

pub async fn for_host(ssh: &Ssh, script: &str, env: &Environment) -> Dialer {
    let ssh = ssh.without_terminal();
    let settings = ssh.settings(env).await;
    // A master that it started would outlive the link, and go on forwarding the session's agent.
    let own = [words(NO_TERMINAL), words(["-o", "ControlMaster=no"])].concat();
    let mut first =
        sharing::safe_argv(&ssh, &settings, [own, usual_options(&settings)].concat(), env).await;
    first.push(remote_command(script));
    let with =
        |argv: &[String], option: &str| [&argv[..1], &words(["-o", option]), &argv[1..]].concat();
    let mut later = vec![match settings.is("connecttimeout", &["none"]) {
        true => with(&first, "ConnectTimeout=10"),
        false => first.clone(),
    }];
    // A master saves a login, unless its own link is the dead one. Then it answers, and does nothing.
    if settings.get("controlpath").is_some() {
        later.push(with(&later[0], "ControlPath=none"));
    }
    // Only the first link is shared. After a cut, every master for the host is as dead as it was.
    if ssh.master.is_some() {
        first = ssh
            .shared_argv(&settings, [words(NO_TERMINAL), usual_options(&settings)].concat(), env)
            .await;
        first.push(remote_command(script));
    }
    Dialer {
        first,
        later,
        dir: ssh.dir,
        refusals: words(SSH_REFUSALS),
        is_exclusive: settings.listens_here(),
        ..Dialer::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_masters_list_of_channels_is_passed_over_and_roots_prompt_is_not() {
        assert!(is_verbose("debug3: channel 1: status: The following connections are open:"));
        assert!(is_verbose("#1 mux-control (t16 [mux-control] nr0 i3/0 o3/0 e[closed]/0)"));
        assert!(!is_verbose("# client_loop: send disconnect: Broken pipe"));
    }
}
