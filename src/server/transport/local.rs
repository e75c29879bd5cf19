//! Boxes whose process runs on the server's own PTY: a local shell, or a configured command.

use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::{Launch, Request, SpawnError, terminfo};
use crate::os::paths;
use crate::server::config::BoxKind;

/// It reads the disk.
pub fn prepare(request: &Request) -> Result<Launch, SpawnError> {
    match &request.definition.kind {
        BoxKind::Command(words) => command(words, request),
        _ => shell(request),
    }
}

fn shell(request: &Request) -> Result<Launch, SpawnError> {
    let here = request.caller.dir.as_ref().map(PathBuf::from).filter(|dir| dir.is_dir());
    let start = here.or_else(paths::home).filter(|dir| dir.is_dir()).unwrap_or_else(|| "/".into());
    let term = terminfo::installed_here(request.shell.term.as_deref());
    let user_shell = portable_pty::CommandBuilder::new_default_prog().get_shell();
    let is_login_shell = request.shell.cmd.is_empty();
    let argv = if is_login_shell { vec![user_shell.clone()] } else { request.shell.cmd.clone() };
    let mut launch = launch(argv, &start, term, request)?;
    launch.env.insert(0, ("SHELL".into(), user_shell));
    Ok(Launch { is_login_shell, ..launch })
}

fn command(command: &[String], request: &Request) -> Result<Launch, SpawnError> {
    let argv = [command, &request.definition.args, &request.shell.cmd].concat();
    launch(argv, &request.dir, terminfo::known_everywhere(request.shell.term.as_deref()), request)
}

fn launch(
    argv: Vec<String>,
    start: &Path,
    term: &str,
    request: &Request,
) -> Result<Launch, SpawnError> {
    let dir = match &request.shell.cwd {
        Some(cwd) => paths::resolve(cwd.as_ref(), start),
        None => start.to_owned(),
    };
    // A failed spawn would not say that it was the directory.
    let enterable = access(dir.join("."), Access::EXEC_OK).map_err(std::io::Error::from);
    enterable.map_err(|error| {
        SpawnError::Command(format!("cannot enter the directory {}: {error}", dir.display()))
    })?;
    let env = [("TERM".to_owned(), term.to_owned())].into_iter().chain(request.shell.env.clone());
    Ok(Launch { shown: argv.clone(), argv, is_login_shell: false, dir, env: env.collect() })
}
