//! Picks a `TERM` that the box has, since `clear` and `less` fail on one that it lacks.

use std::path::PathBuf;

use crate::server::environment::Environment;

const FALLBACK: &str = "xterm-256color";
/// In the smallest terminfo package of every current system.
const EVERYWHERE: [&str; 8] =
    ["xterm", "screen", "screen-256color", "vt100", "vt220", "linux", "ansi", "dumb"];
const SYSTEM_DIRS: [&str; 4] =
    ["/etc/terminfo", "/lib/terminfo", "/usr/share/terminfo", "/usr/lib/terminfo"];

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
