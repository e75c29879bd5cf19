//! Boxes whose process runs on the server's own PTY: a local shell, or a configured command.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use portable_pty::CommandBuilder;
use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};

use super::launch::{Launch, SpawnError};
use super::route::{Route, ShellRequest, TransportExit, words};
use super::script;
use crate::config::{BoxKind, COMMAND, LOCAL};
use crate::os::blocking::DIRECTORIES;
use crate::os::process::ExitStatus;
use crate::protocol::Close;
use crate::server::environment::Environment;

/// The route to a local shell.
#[derive(Clone, Serialize, Deserialize)]
pub struct Local {}

/// The route to a `command` box.
#[derive(Clone, Serialize, Deserialize)]
pub struct Configured {}

impl Route for Local {
    const KIND: BoxKind = LOCAL;

    async fn find(_: &ShellRequest) -> Result<Self, SpawnError> {
        Ok(Self {})
    }

    async fn launch(&mut self, request: &ShellRequest) -> Result<Launch, SpawnError> {
        off_thread(shell, request.clone()).await
    }

    async fn pipe(&mut self, script: &str, request: &ShellRequest) -> Result<Launch, SpawnError> {
        off_thread(shell, running(["/bin/sh", "-c", script], request)).await
    }

    async fn explain(&self, exit: &TransportExit<'_>, _: &Environment) -> Close {
        ExitStatus::Code(exit.code).into_close()
    }
}

impl Route for Configured {
    const KIND: BoxKind = COMMAND;

    async fn find(_: &ShellRequest) -> Result<Self, SpawnError> {
        Ok(Self {})
    }

    async fn launch(&mut self, request: &ShellRequest) -> Result<Launch, SpawnError> {
        off_thread(command, request.clone()).await
    }

    async fn pipe(&mut self, script: &str, request: &ShellRequest) -> Result<Launch, SpawnError> {
        off_thread(command, running(["sh", "-c", script], request)).await
    }

    async fn explain(&self, exit: &TransportExit<'_>, env: &Environment) -> Close {
        Local {}.explain(exit, env).await
    }
}

fn running(cmd: [&str; 3], request: &ShellRequest) -> ShellRequest {
    let mut request = request.clone();
    request.shell.cmd = words(cmd);
    request
}

async fn off_thread(
    prepare: fn(&ShellRequest) -> Result<Launch, SpawnError>,
    request: ShellRequest,
) -> Result<Launch, SpawnError> {
    DIRECTORIES.read("the shell's directory", move || prepare(&request)).await?
}

fn shell(request: &ShellRequest) -> Result<Launch, SpawnError> {
    let mut starts = [request.caller_dir.clone(), request.env.home()].into_iter().flatten();
    let start = starts.find(|dir| dir.is_dir()).unwrap_or_else(|| "/".into());
    let term = script::installed_here(request.shell.term.as_deref(), &request.env);
    let (user_shell, is_login_shell) = (user_shell(&request.env), request.shell.cmd.is_empty());
    let argv = if is_login_shell { vec![user_shell.clone()] } else { request.shell.cmd.clone() };
    let env = request.env.clone().with([("SHELL", &*user_shell), ("TERM", term)]);
    Ok(Launch { is_login_shell, ..launch(argv, &start, env, request)? })
}

/// `$SHELL` if that can be run, or else the shell of the user's account.
fn user_shell(env: &Environment) -> String {
    // A new builder copies the server's environment, and may look the account up itself.
    static BUILDER: LazyLock<CommandBuilder> = LazyLock::new(|| {
        let mut builder = CommandBuilder::new_default_prog();
        builder.env_clear();
        builder
    });
    let mut builder = BUILDER.clone();
    builder.env("SHELL", env.get("SHELL").unwrap_or_default());
    builder.get_shell()
}

fn command(request: &ShellRequest) -> Result<Launch, SpawnError> {
    let argv =
        [&request.definition.command[..], &request.definition.args, &request.shell.cmd].concat();
    let term = script::known_everywhere(request.shell.term.as_deref());
    launch(argv, &request.dir, request.env.clone().with([("TERM", term)]), request)
}

fn launch(
    argv: Vec<String>,
    start: &Path,
    env: Environment,
    request: &ShellRequest,
) -> Result<Launch, SpawnError> {
    let cwd = PathBuf::from(request.shell.cwd.as_deref().unwrap_or_default());
    let dir = match (cwd.strip_prefix("~"), env.home()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => start.join(cwd),
    };
    let dir = dir.components().collect::<PathBuf>();
    // A failed spawn would not say that it was the directory.
    let enterable = access(dir.join("."), Access::EXEC_OK).map_err(std::io::Error::from);
    enterable.map_err(|error| {
        SpawnError::Command(format!("cannot enter the directory {}: {error}", dir.display()))
    })?;
    // The inherited one may name the same directory through a symlink, as the user reached it.
    let is_here = |pwd: &PathBuf| pwd.canonicalize().is_ok_and(|real| real == dir);
    let pwd = env.get("PWD").map(PathBuf::from).filter(is_here).unwrap_or_else(|| dir.clone());
    Ok(Launch::new(argv, dir, env.with([("PWD", pwd)]).with(&request.shell.env)))
}
