//! What has a session's terminal, as far as this machine can tell.

use serde::{Deserialize, Serialize};

use crate::protocol::{cut_end, printable};

const SHELLS: [&str; 14] = [
    "sh", "bash", "zsh", "fish", "dash", "ash", "ksh", "mksh", "csh", "tcsh", "nu", "pwsh",
    "elvish", "xonsh",
];
/// The next argument belongs to these, and is no script.
const OPTIONS_WITH_VALUES: [&str; 9] =
    ["-o", "+o", "-O", "+O", "-C", "--rcfile", "--init-file", "--init-command", "--features"];
/// As a session's own command, these lead to a shell that is out of sight.
const RELAYS: [&str; 6] = ["ssh", "sudo", "su", "docker", "podman", "kubectl"];
/// These may have a shell on a terminal of their own, on this same machine.
const USER_SWITCHES: [&str; 4] = ["sudo", "su", "doas", "run0"];
const MAX_LINE_CHARS: usize = 60;
/// How many of the tildes that `run` types reach a shell, if no ssh on the way has an escape character.
const ALL_TILDES: u64 = 4;

/// What tells the machine or container that a shell is on from any other. What is `None` may be anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub tildes: Option<u64>,
    /// The start time of its first process.
    pub started: Option<u64>,
    /// The shell must have come from an ssh server.
    pub is_ssh: bool,
}

impl Machine {
    /// One that is reached with no ssh but our own.
    pub fn direct(started: Option<u64>, is_ssh: bool) -> Self {
        let started = started.filter(|&started| started > 0);
        Self { tildes: Some(ALL_TILDES), started, is_ssh: is_ssh && started.is_none() }
    }
}

/// The process that is in the foreground of a terminal.
#[derive(Clone, Debug, PartialEq)]
pub enum Foreground {
    /// One that reads its commands from the terminal.
    Shell,
    /// With its command line.
    Program(String),
    /// It is in a box. `began_as_shell` is false if the session was given another command.
    Unseen {
        began_as_shell: bool,
        /// Where the session's shell should be.
        machine: Machine,
    },
}

impl Foreground {
    /// Of a process on this machine. `None` if it only leads somewhere else, as `is_relay` says or
    /// its name suggests; that can only be so if it `is_own`, the process that the session began with.
    pub fn of(argv: &[String], is_own: bool, is_relay: bool) -> Option<Self> {
        let name = program(argv.first()?);
        match is_interactive_shell(argv) {
            true => Some(Self::Shell),
            false if is_own && (is_relay || RELAYS.contains(&name)) => None,
            false => {
                let line =
                    Vec::from_iter([name].into_iter().chain(argv[1..].iter().map(String::as_str)));
                Some(Self::Program(cut_end(&printable(&line.join(" ")), MAX_LINE_CHARS)))
            }
        }
    }
}

pub fn switches_user(argv: &[String]) -> bool {
    argv.first().is_some_and(|path| USER_SWITCHES.contains(&program(path)))
}

/// A login shell has a `-` before its name.
pub fn program(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default().trim_start_matches('-')
}

pub fn is_interactive_shell(argv: &[String]) -> bool {
    let mut args = argv.iter().map(String::as_str).skip_while(|&arg| program(arg) == "busybox");
    if !args.next().is_some_and(|path| SHELLS.contains(&program(path))) {
        return false;
    }
    while let Some(arg) = args.next() {
        let gives_command =
            arg.starts_with("--command") || (!arg.starts_with("--") && arg.contains('c'));
        if OPTIONS_WITH_VALUES.contains(&arg) {
            args.next();
        } else if gives_command || !arg.starts_with(['-', '+']) {
            return false;
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_that_runs_a_script_is_a_program() {
        let is_shell = |line: &str| is_interactive_shell(&shell_words::split(line).unwrap());
        let shells = [
            "-bash",
            "/bin/sh -l",
            "busybox ash",
            "bash --norc -o vi",
            "bash --rcfile rc -i",
            "fish -C 'cd /'",
        ];
        let programs = [
            "",
            "sh -c cat",
            "bash -lc make",
            "sh build.sh",
            "fish --command=x",
            "busybox vi",
            "python3",
        ];
        shells.iter().for_each(|line| assert!(is_shell(line), "{line}"));
        programs.iter().for_each(|line| assert!(!is_shell(line), "{line}"));
    }
}
