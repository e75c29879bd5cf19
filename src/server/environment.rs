//! What the programs that the server runs inherit, from it or from whoever asked for them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::keeper::Command;
use crate::os::process::{NOT_INHERITED, TAKE_OVER_VARIABLE};
use crate::os::{file_mask, limits};
use crate::protocol::{
    CallerEnvironment, OsText, ProcessLimits, describes_terminal, is_locale_variable,
};

/// They name the terminal that the server was started from, which is no client's.
const OWN_TERMINAL: [&str; 2] = ["TERM_PROGRAM", "TERM_PROGRAM_VERSION"];

/// It may hold secrets, so it never reaches a disk.
#[derive(Clone, Serialize, Deserialize)]
pub struct Environment {
    /// Of two with one name, the later counts.
    variables: Vec<(OsText, OsText)>,
    umask: u16,
    /// The caller's, if any.
    limits: ProcessLimits,
}

impl Environment {
    fn of_this_process() -> Self {
        let variables =
            std::env::vars_os().map(|(name, value)| (name.into(), value.into())).collect();
        Self { variables, umask: file_mask(), limits: ProcessLimits::default() }
    }

    pub fn own() -> Self {
        Self::of_this_process().without(&NOT_INHERITED).without(&OWN_TERMINAL)
    }

    /// The caller's own, if it sent all of it and the server `is_on_demand`. Otherwise the server's, with
    /// what describes the caller's terminal.
    pub fn for_caller(caller: &CallerEnvironment, is_on_demand: bool) -> Self {
        let mut own = Self::own();
        if caller.is_whole && is_on_demand {
            let umask = caller.umask.map_or(own.umask, |umask| umask & 0o777);
            return Self { variables: caller.env.clone(), umask, limits: caller.limits.clone() }
                .without(&NOT_INHERITED);
        }
        let theirs = caller.env.iter().filter(|(name, _)| describes_terminal(name));
        // The server's `LC_ALL` would win over the caller's `LANG`.
        if theirs.clone().any(|(name, _)| is_locale_variable(name)) {
            own.variables.retain(|(name, _)| !is_locale_variable(name));
        }
        own.variables.extend(theirs.cloned());
        own
    }

    pub fn without(mut self, names: &[&str]) -> Self {
        self.variables.retain(|(name, _)| !names.contains(&name.encoded()));
        self
    }

    pub fn with(
        mut self,
        added: impl IntoIterator<Item = (impl Into<OsText>, impl Into<OsText>)>,
    ) -> Self {
        self.variables.extend(added.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// `None` if it is empty too.
    pub fn get(&self, name: &str) -> Option<OsString> {
        let (_, value) = self.variables.iter().rfind(|(other, _)| other.encoded() == name)?;
        Some(value.decode()).filter(|value| !value.is_empty())
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name)?.into_string().ok()
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.get("HOME").map(Into::into).or_else(crate::os::paths::home)
    }

    pub fn variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        self.variables.iter().map(|(name, value)| (name.decode(), value.decode()))
    }

    /// For the keeper to run.
    pub fn command(self, argv: impl IntoIterator<Item = impl Into<OsText>>, dir: &Path) -> Command {
        let argv: Vec<OsText> = argv.into_iter().map(Into::into).collect();
        let (Self { variables: env, umask, limits }, open_files) = (self, limits::original_limit());
        Command {
            program: argv[0].clone(),
            argv,
            dir: dir.into(),
            env,
            umask,
            open_files,
            limits,
            is_quiet: false,
        }
    }
}

/// Where the next binary will be installed. The first call must come before the first request.
pub fn own_program() -> &'static Path {
    static PROGRAM: std::sync::OnceLock<PathBuf> = std::sync::OnceLock::new();
    // After a restart the file may have been replaced again, so the name alone is trusted.
    let called = || std::env::var_os(TAKE_OVER_VARIABLE).and(std::env::args_os().next());
    PROGRAM.get_or_init(|| called().map_or_else(crate::os::paths::own_program, PathBuf::from))
}

/// A server like this one.
pub fn own_command() -> Command {
    let argv = [own_program().into()].into_iter().chain(std::env::args_os().skip(1));
    let dir = std::env::current_dir().unwrap_or_else(|_| "/".into());
    Environment::of_this_process().without(&[TAKE_OVER_VARIABLE]).command(argv, &dir)
}
