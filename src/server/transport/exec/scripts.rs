//! What is run inside a container.

use super::Engine;
use crate::protocol::ShellOptions;
use crate::server::transport::greeting::Arrival;
use crate::server::transport::launch::SpawnError;
use crate::server::transport::route::{ShellRequest, words};
use crate::server::transport::script::{STARTED_FUNCTION, start_script, word};
use crate::server::transport::terminfo;

const DEFAULT_SHELL: &str =
    "if command -v bash >/dev/null 2>&1; then set -- bash; else set -- sh; fi";

/// What the box gets of the caller's terminal. An image's own locale is kept.
fn defaults(request: &ShellRequest) -> Vec<(&'static str, String)> {
    let term = terminfo::known_everywhere(request.shell.term.as_deref());
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(|name| request.env.text(name));
    // A browser names none. The caller's own is seldom installed in an image.
    let is_utf8 =
        locale.is_none_or(|locale| locale.to_lowercase().replace('-', "").contains("utf8"));
    let others = [
        request.env.text("COLORTERM").map(|value| ("COLORTERM", value)),
        is_utf8.then(|| ("LANG", "C.UTF-8".into())),
    ];
    [("TERM", term.into())].into_iter().chain(others.into_iter().flatten()).collect()
}

/// Holds the variables of a command in a box with no `sh`, for [`WITH_ENV_FILE`].
pub const ENV_FILE_VARIABLE: &str = "BOXTERM_ENV_FILE";
/// For this machine's `sh`: runs its arguments with that variable as a file which has no name.
pub const WITH_ENV_FILE: &str = "boxterm_file=$BOXTERM_ENV_FILE; unset BOXTERM_ENV_FILE; exec \"$@\" 3<<END\n$boxterm_file\nEND";

/// For a box with no `sh`: the options of `exec` that do what they can of the script's work, and the
/// file that they read the shell's own variables from, if it has any.
pub fn options_instead<E: Engine>(
    request: &ShellRequest,
) -> Result<(Vec<String>, Option<String>), SpawnError> {
    let ShellOptions { cwd, env, .. } = &request.shell;
    let refuse = |what| Err(SpawnError::Command(format!("the {} has no sh, so {what}", E::NOUN)));
    if !E::HAS_ENV_OPTIONS {
        return match cwd.is_none() && env.is_empty() {
            true => Ok(Default::default()),
            false => refuse("no directory or variable can be set in it"),
        };
    }
    if env.values().any(|value| value.contains(['\r', '\n'])) {
        return refuse("a variable in it cannot have a line break");
    }
    let defaults = defaults(request).into_iter().filter(|(name, _)| !env.contains_key(*name));
    let options = cwd.iter().map(|dir| format!("--workdir={dir}")).chain(defaults.map(env_option));
    let file = String::from_iter(env.iter().map(|(name, value)| format!("{name}={value}\n")));
    let file = Some(file).filter(|file| !file.is_empty());
    Ok((options.chain(file.iter().map(|_| "--env-file=/dev/fd/3".into())).collect(), file))
}

fn env_option((name, value): (&str, String)) -> String {
    format!("--env={name}={value}")
}

/// The options of `exec`, and its command.
pub fn start<E: Engine>(request: &ShellRequest) -> (Vec<String>, Vec<String>) {
    // The command starts before the tool has sent its size. If that has come, it is the newer one.
    let (rows, cols) = (request.size.rows, request.size.cols);
    let size = format!(
        "case $(stty size 2>/dev/null) in ''|'0 0') stty rows {rows} cols {cols} 2>/dev/null;; esac"
    );
    let export = |(name, value): &(&str, String)| match *name {
        "LANG" => format!("export LANG=${{LANG:-{value}}}"),
        _ => format!("export {name}={}", word(value)),
    };
    // As options, they give way to those in the box's `args`.
    let is_option = |(name, _): &(&str, String)| E::HAS_ENV_OPTIONS && *name != "LANG";
    let (options, exports): (Vec<_>, Vec<_>) = defaults(request).into_iter().partition(is_option);
    let setup: Vec<_> = exports.iter().map(export).chain([size]).collect();
    let script = start_script(request, &setup.join("; "), DEFAULT_SHELL);
    (options.into_iter().map(env_option).collect(), words(["sh", "-c", &script]))
}

/// Hangs up the shell if that very process is still there, and kills it if it ignores that for two
/// seconds. It prints the start time of the container, and then `alive` if the shell was there.
pub fn hang_up(Arrival { pid, started, .. }: &Arrival) -> String {
    format!(
        "{STARTED_FUNCTION}; \
         alive() {{ started {pid}; [ $started != 0 ] && [ $started = {started} ]; }}; \
         started 1; echo $started; alive || exit 0; echo alive; \
         read -r s < /proc/{pid}/stat; set -- ${{s##*\") \"}}; \
         kill -HUP {pid} || ! alive || exit; kill -CONT {pid}; [ $6 -gt 1 ] && kill -HUP -$6; \
         n=0; while alive && [ $n -lt 40 ]; do \
         sleep 0.05 || {{ sleep 1; n=$((n+19)); }}; n=$((n+1)); done; \
         alive && kill -KILL {pid}; exit 0"
    )
}
