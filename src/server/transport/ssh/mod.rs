//! `ssh -tt`. Ending the ssh process hangs up the remote shell.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::helper::HelperError;
use super::script::{quote, start_script};
use super::{Launch, Request, failure, helper, terminfo, words};
use crate::os::process::ExitStatus;
use crate::protocol::{Close, Reason, SshAddress};

/// ssh's status for its own failures, which a shell can exit with too.
const SSH_FAILURE: u8 = 255;
/// With ssh's three tries, a silent host is given up after about a minute.
const ALIVE_INTERVAL: &str = "ServerAliveInterval=15";
const LOGIN_SHELL: &str = r#"set -- "${SHELL:-sh}" -l"#;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Route {
    /// The box's own options.
    options: Vec<String>,
    host: String,
    dir: PathBuf,
}

/// Without one, no remote command is sent, and any guest OS works.
pub fn needs_script(request: &Request) -> bool {
    let shell = &request.shell;
    shell.cwd.is_some() || !shell.env.is_empty() || !shell.cmd.is_empty()
}

pub async fn prepare(address: &SshAddress, request: &Request) -> (Launch, Route) {
    let mut options = request.definition.args.clone();
    if let Some(user) = address.user.as_ref().or(request.definition.user.as_ref()) {
        options.extend(words(["-l", user]));
    }
    if let Some(port) = address.port {
        options.extend(words(["-p", &port.to_string()]));
    }
    let route = Route { options, host: address.host.clone(), dir: request.dir.clone() };

    let configured = route.run(&["-G"]).await.unwrap_or_default();
    let is =
        |line: &str| configured.lines().any(|configured| configured.eq_ignore_ascii_case(line));
    // `-e none`, or Enter ~ . would end ssh.
    let mut ours = vec!["-tt", "-e", "none"];
    // A master in the foreground would take every shell that shares it down with its own.
    if configured.is_empty() || is("controlpersist no") {
        ours.extend(["-o", "ControlMaster=no"]);
    }
    if is("serveraliveinterval 0") {
        ours.extend(["-o", ALIVE_INTERVAL]);
    }
    // Its last words are all that tells a lost link from `exit 255`.
    if ["silent", "quiet", "fatal", "error"].iter().any(|level| is(&format!("loglevel {level}"))) {
        ours.extend(["-o", "LogLevel=INFO"]);
    }
    if needs_script(request) {
        ours.extend(["-o", "RemoteCommand=none"]);
    }

    let mut argv = route.argv(&ours);
    let shown = [&argv[..], &request.shell.cmd].concat();
    if needs_script(request) {
        argv.push(format!("exec sh -c {}", quote(&start_script(request, ":", LOGIN_SHELL))));
    }
    let term = terminfo::known_everywhere(request.shell.term.as_deref());
    (
        Launch {
            argv,
            is_login_shell: false,
            shown,
            dir: route.dir.clone(),
            env: vec![("TERM".into(), term.into())],
        },
        route,
    )
}

impl Route {
    /// Ours come first, since for ssh the first value of an option wins.
    fn argv(&self, ours: &[&str]) -> Vec<String> {
        let ours = ["ssh"].iter().chain(ours).map(|word| word.to_string());
        ours.chain(self.options.clone()).chain(words(["--", &self.host])).collect()
    }

    async fn run(&self, options: &[&str]) -> Result<String, HelperError> {
        helper::run(&self.argv(options), &self.dir, &[]).await
    }

    pub async fn explain(&self, code: u8, lines: &[&str], up: bool, never_greeted: bool) -> Close {
        let farewell = lines
            .last()
            .filter(|line| line.contains("onnection to ") && line.ends_with(" closed."));
        let before = &lines[..lines.len() - usize::from(farewell.is_some())];
        if never_greeted || (!up && code == SSH_FAILURE && farewell.is_none()) {
            return failure(Reason::StartFailed, &format!("ssh exited with status {code}"), before);
        }
        let lost =
            |why: &str| Close::new(Reason::ConnectionLost, &format!("ssh lost {}{why}", self.host));
        match (code, farewell, before.last().and_then(|line| complaint(line))) {
            (SSH_FAILURE, _, Some(complaint)) => lost(&format!(": {complaint}")),
            // `-q` among the box's arguments leaves nothing to go by.
            (SSH_FAILURE, None, None) if !self.options.iter().any(|option| option == "-q") => {
                lost("")
            }
            // Through a master both ends read the same, but a master that lost its host is gone.
            (SSH_FAILURE, Some(farewell), None)
                if farewell.contains("Shared connection")
                    && self.run(&["-O", "check"]).await.is_err() =>
            {
                lost(": the shared connection closed")
            }
            _ => ExitStatus::Code(code).into_close(),
        }
    }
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
