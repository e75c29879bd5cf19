//! Boxes whose process runs on the server's own PTY: a local shell, or a configured command.

use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::{Launch, Request, terminfo};
use crate::paths;
use crate::protocol::{Close, Reason};
use crate::server::child::ExitStatus;

pub fn shell(request: &Request<'_>) -> Result<Launch, String> {
    let here = request.caller.dir.as_ref().map(PathBuf::from).filter(|dir| dir.is_dir());
    let start = here.or_else(paths::home).filter(|dir| dir.is_dir()).unwrap_or_else(|| "/".into());
    let term = terminfo::installed_here(request.shell.term.as_deref());
    let mut launch = launch(request.shell.cmd.clone(), &start, term, request)?;
    if launch.argv.is_empty() {
        launch.shown = vec![portable_pty::CommandBuilder::new_default_prog().get_shell()];
    }
    Ok(launch)
}

pub fn command(command: &[String], request: &Request<'_>) -> Result<Launch, String> {
    let argv = [command, &request.definition.args, &request.shell.cmd].concat();
    launch(
        argv,
        &request.transport_dir(),
        terminfo::known_everywhere(request.shell.term.as_deref()),
        request,
    )
}

fn launch(
    argv: Vec<String>,
    start: &Path,
    term: &str,
    request: &Request<'_>,
) -> Result<Launch, String> {
    let dir = match &request.shell.cwd {
        Some(cwd) => paths::resolve(cwd.as_ref(), start),
        None => start.to_owned(),
    };
    // portable-pty would silently use the home directory instead.
    let enterable = access(dir.join("."), Access::EXEC_OK).map_err(std::io::Error::from);
    enterable.map_err(|error| format!("cannot enter the directory {}: {error}", dir.display()))?;
    let env = [("TERM".to_owned(), term.to_owned())].into_iter().chain(request.shell.env.clone());
    Ok(Launch { shown: argv.clone(), argv, dir, env: env.collect() })
}

pub fn explain(status: ExitStatus, lines: &[&str]) -> Close {
    // portable-pty closes the pipe that would report a failed exec, so its forked copy of us aborts.
    let exec_failed = status == ExitStatus::Signal(libc::SIGABRT)
        && matches!(lines, [only] if only.contains("output.write(&bytes)"));
    if exec_failed {
        let why = "the program could not be executed: it is for another machine, or its loader is missing";
        return Close::new(Reason::StartFailed, why);
    }
    status.into_close()
}
