//! The POSIX script that starts a shell inside a box. It uses builtins alone: a box may have nothing else.
//!
//! It is one line, since csh, which may read it first, allows no line break in quotes.

use std::path::PathBuf;

use super::handshake::{self, HANDSHAKE_OSC};
use super::route::ShellRequest;
use super::trailer::RUN_AS_PARENT;
use crate::protocol::quote;
use crate::server::environment::Environment;

/// `started PID` sets `$started` to a process's start time, which tells it from any later one with
/// that pid, or to 0 if it is gone or a zombie.
pub const STARTED_FUNCTION: &str = concat!(
    r#"started() { started=0; { read -r s < "/proc/$1/stat"; } 2>/dev/null || return 0; "#,
    r#"set -- ${s##*") "}; [ "$1" = Z ] || started=${20}; }"#,
);

/// Begins the line in which the script says why it starts no shell.
pub const REFUSAL_OPENER: &str = "boxterm: ";

/// Refuses a command that could not be executed, since after the handshake that would look like the
/// shell's own exit.
const CHECK_COMMAND: &str = concat!(
    r#"p=$(command -v "$1") && case $p in */*) [ -f "$p" ] && [ -x "$p" ];; esac "#,
    r#"|| refuse 127 "$1: no such command in the box"; c=$1; i=; "#,
    r#"case $p in */*) { read -r i < "$p"; } 2>/dev/null;; esac; "#,
    r##"case $i in "#!"*) set -f; set -- ${i#??}; "##,
    r#"[ $# = 0 ] || [ -x "$1" ] || refuse 127 "$c needs the interpreter $1, which is missing";; esac"#,
);

/// Stands for a line break, which the script cannot hold.
pub const SET_NEWLINE: &str =
    r#"boxterm_newline=$(printf '\nx'); boxterm_newline=${boxterm_newline%x}"#;

const FALLBACK: &str = "xterm-256color";
/// In the smallest terminfo package of every current system.
const EVERYWHERE: [&str; 8] =
    ["xterm", "screen", "screen-256color", "vt100", "vt220", "linux", "ansi", "dumb"];
const SYSTEM_DIRS: [&str; 4] =
    ["/etc/terminfo", "/lib/terminfo", "/usr/share/terminfo", "/usr/lib/terminfo"];

/// Quotes any text, for use inside the script.
pub fn word(text: &str) -> String {
    text.split('\n').map(quote).collect::<Vec<_>>().join(r#""$boxterm_newline""#)
}

/// `setup` runs first, and `default_shell` sets `$@` where the session has no command. The script
/// becomes the shell, unless it is to stay `as_parent`.
pub fn start_script(
    request: &ShellRequest,
    setup: &str,
    default_shell: &str,
    as_parent: bool,
) -> String {
    let (shell, opener) = (&request.shell, format!("\\033]{HANDSHAKE_OSC};{};", request.instance));
    let refuse =
        format!(r#"refuse() {{ printf '{opener}\007{REFUSAL_OPENER}%s\n' "$2"; exit $1; }}"#);
    let mut steps =
        vec![STARTED_FUNCTION.to_owned(), refuse, SET_NEWLINE.to_owned(), setup.to_owned()];
    if let Some(cwd) = &shell.cwd {
        let dir =
            match cwd.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
                Some(rest) => format!("\"$HOME\"{}", word(rest)),
                None if cwd.starts_with('/') => word(cwd),
                None => word(&format!("./{cwd}")),
            };
        let why = word(&format!("cannot enter the directory {cwd} in the box"));
        steps.push(format!("cd {dir} 2>/dev/null || refuse 126 {why}"));
    }
    if request.types_variables() {
        steps.push(handshake::reader(&request.instance, &opener));
    } else {
        steps.push(handshake::exports(&shell.env));
    }
    steps.push(match shell.cmd.as_slice() {
        [] => default_shell.to_owned(),
        words => {
            words.iter().fold("set --".to_owned(), |line, next| format!("{line} {}", word(next)))
        }
    });
    let (is_parent, run) = if as_parent { (1, RUN_AS_PARENT) } else { (0, r#"exec "$@""#) };
    let report_start = format!(
        "started 1; init=$started; started $$; printf '{opener}%s;%s;%s;{is_parent}\\007' $$ $started $init"
    );
    // In a subshell, so that our variables cannot replace the user's, nor theirs upset us.
    steps.push(format!("(unset IFS; {CHECK_COMMAND}; {report_start}) || exit; {run}"));
    steps.join("; ")
}

/// For a box that we cannot look into.
pub fn known_everywhere(term: Option<&str>) -> &str {
    term.filter(|term| EVERYWHERE.contains(term)).unwrap_or(FALLBACK)
}

pub fn installed_here<'a>(term: Option<&'a str>, env: &Environment) -> &'a str {
    term.filter(|term| is_installed(term, env)).unwrap_or(FALLBACK)
}

fn is_installed(term: &str, env: &Environment) -> bool {
    let Some(first) = term.chars().next().filter(|_| !term.contains('/')) else { return false };
    let variables = ["TERMINFO", "TERMINFO_DIRS"].into_iter().filter_map(|name| env.get(name));
    let from_variables =
        variables.flat_map(|dirs| std::env::split_paths(&dirs).collect::<Vec<_>>());
    let own = env.home().map(|home| home.join(".terminfo"));
    from_variables.chain(own).chain(SYSTEM_DIRS.map(PathBuf::from)).any(|dir| {
        // macOS names the folder by the letter's code.
        let folders = [first.to_string(), format!("{:x}", u32::from(first))];
        folders.iter().any(|folder| dir.join(folder).join(term).is_file())
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(100))]
        #[test]
        fn quoted_text_reaches_a_real_shell_unchanged_in_one_line(text in "[ -~\n界]{0,30}") {
            let line = format!("exec sh -c {}", quote(&format!("{SET_NEWLINE}; printf %s {}", word(&text))));
            let printed = std::process::Command::new("sh").args(["-c", &line]).output().unwrap();
            prop_assert_eq!((printed.stdout, line.contains('\n')), (text.into_bytes(), false));
        }
    }
}
