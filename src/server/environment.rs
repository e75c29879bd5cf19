//! What the programs that the server runs inherit from it, and what they do not.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustix::fs::Mode;
use rustix::process::umask;

use crate::keeper::{Command, Text};
use crate::os::open_files;

/// Names the descriptor that a new server reads its state from.
pub const TAKE_OVER_VARIABLE: &str = "BOXTERM_TAKE_OVER";

/// The server's secret, and what describes the terminal or the service that it was started from.
pub const NOT_INHERITED: [&str; 15] = [
    TAKE_OVER_VARIABLE,
    "BOXTERM_TOKEN",
    "BOXTERM_SERVER",
    "COLUMNS",
    "LINES",
    "TMUX",
    "TMUX_PANE",
    "STY",
    "WINDOW",
    "TERMCAP",
    "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION",
    "SSH_TTY",
    "NOTIFY_SOCKET",
    "JOURNAL_STREAM",
];

/// It can only be read by changing it, so the first call must come before there are threads.
pub fn file_mask() -> u16 {
    static MASK: OnceLock<u16> = OnceLock::new();
    *MASK.get_or_init(|| {
        let mask = umask(Mode::empty());
        umask(mask);
        mask.bits() as _
    })
}

/// For the keeper to run as if the server had. `env` is added to what it inherits.
pub fn command(argv: &[String], dir: &Path, env: &[(String, String)]) -> Command {
    let mut command = with_all_but(&NOT_INHERITED, argv.iter().map(Text::from).collect(), dir);
    command.env.extend(env.iter().map(|(name, value)| (name.into(), value.into())));
    command
}

/// Where the next binary will be installed. Call it before the first request.
pub fn own_program() -> PathBuf {
    // After a restart the file may have been replaced again, so the name alone is trusted.
    let called = std::env::var_os(TAKE_OVER_VARIABLE).and(std::env::args_os().next());
    called.map_or_else(crate::os::paths::own_program, PathBuf::from)
}

/// A server like this one.
pub fn own_command() -> Command {
    let args = std::env::args_os().skip(1).map(Text::from);
    let dir = std::env::current_dir().unwrap_or_else(|_| "/".into());
    with_all_but(
        &[TAKE_OVER_VARIABLE],
        [own_program().into()].into_iter().chain(args).collect(),
        &dir,
    )
}

fn with_all_but(names: &[&str], argv: Vec<Text>, dir: &Path) -> Command {
    let env = std::env::vars_os()
        .filter(|(name, _)| !names.iter().any(|other| name == OsStr::new(other)));
    Command {
        program: argv[0].clone(),
        argv,
        dir: dir.into(),
        env: env.map(|(name, value)| (name.into(), value.into())).collect(),
        umask: file_mask(),
        open_files: open_files::original_limit(),
    }
}
