//! Takes the values of variables, and a link's token, out of this process's own command line, which
//! every user of the machine can read. The one portable way is to exec again with them in a variable.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::sync::OnceLock;

use clap::ArgMatches;

use super::output::print_message;
use crate::os::sys;
use crate::protocol::OsText;

/// Holds each argument that was hidden, with its index.
const HIDDEN_VARIABLE: &str = "BOXTERM_HIDDEN_ARGUMENTS";

/// The arguments as they were typed, and whether they have been hidden.
fn typed() -> &'static (Vec<OsString>, bool) {
    static TYPED: OnceLock<(Vec<OsString>, bool)> = OnceLock::new();
    TYPED.get_or_init(|| {
        let hidden: Vec<(usize, OsText)> = (sys::take_variable(HIDDEN_VARIABLE))
            .and_then(|json| serde_json::from_slice(json.as_bytes()).ok())
            .unwrap_or_default();
        let restore = |(index, shown)| {
            let found = hidden.iter().find(|(at, _)| *at == index);
            found.map_or(shown, |(_, typed)| typed.decode())
        };
        (std::env::args_os().enumerate().map(restore).collect(), !hidden.is_empty())
    })
}

/// The arguments as they were typed. The first call must come before there are threads.
pub fn arguments() -> &'static [OsString] {
    &typed().0
}

/// Returns only if there is nothing to hide, or that has failed.
pub fn hide(matches: &ArgMatches) {
    let ((typed, false), Some((_, command))) = (typed(), matches.subcommand()) else { return };
    let values = |id| command.try_get_raw(id).ok().flatten().into_iter().flatten();
    let after = |value: &'_ OsStr, mark| {
        let at = memchr::memchr(mark, value.as_bytes())?;
        Some((value.to_owned(), value.len() - at - 1))
    };
    let secrets = (values("env").filter_map(|pair| after(pair, b'=')))
        .chain(values("target").filter_map(|link| after(link, b'#')));
    let (mut shown, mut hidden) = (typed.clone(), Vec::<(usize, OsText)>::new());
    for (value, secret_len) in secrets {
        let has_it = |(_, arg): &(_, &OsString)| arg.as_bytes().ends_with(value.as_bytes());
        for (index, arg) in typed.iter().enumerate().skip(1).filter(has_it) {
            shown[index] =
                OsString::from_vec([&arg.as_bytes()[..arg.len() - secret_len], b"..."].concat());
            hidden.push((index, arg.clone().into()));
        }
    }
    if hidden.is_empty() {
        return;
    }
    let mut again = std::process::Command::new(crate::os::paths::own_program());
    again.env(HIDDEN_VARIABLE, serde_json::to_string(&hidden).expect("it is plain data"));
    let error = again.arg0(&shown[0]).args(&shown[1..]).exec();
    print_message(&format!("warning: other users can see this command's arguments: {error}"));
}
