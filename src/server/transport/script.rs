//! The POSIX script that starts a shell inside a box, and the greeting by which it says so.
//!
//! It is one line, since csh, which may read it first, allows no line break in quotes.

use memchr::{memchr, memmem};
use serde::{Deserialize, Serialize};

use super::Request;
use crate::protocol::Instance;
use crate::vt::{BEL, ESC};

/// An OSC that no terminal uses, should one ever see it.
const GREETING_OSC: u16 = 7770;
/// The opener and three numbers.
const MAX_GREETING: usize = 128;

/// `started PID` sets `$started` to a process's start time, which tells it from any later one with
/// that pid, or to 0 if it is gone or a zombie. It uses builtins alone: a box may have nothing else.
pub const STARTED_FUNCTION: &str = concat!(
    r#"started() { started=0; { read -r s < "/proc/$1/stat"; } 2>/dev/null || return 0; "#,
    r#"set -- ${s##*") "}; [ "$1" = Z ] || started=${20}; }"#,
);

/// Refuses a command that could not be executed, since after the greeting that would look like the
/// shell's own exit.
const CHECK_COMMAND: &str = concat!(
    r#"p=$(command -v "$1") && case $p in */*) [ -f "$p" ] && [ -x "$p" ];; esac "#,
    r#"|| { echo "$1: no such command in the box" >&2; exit 127; }; "#,
    r##"if [ "$(head -c 2 "$p" 2>/dev/null | tr -d '\000')" = "#!" ] 2>/dev/null; then "##,
    r#"read -r i < "$p"; i=${i#??}; i=${i# }; i=${i%% *}; "#,
    r#"[ -x "$i" ] || { echo "$1 needs the interpreter $i, which is missing" >&2; exit 127; }; fi"#,
);

/// Quotes text for sh, and for a login shell such as fish or csh that reads it first.
pub fn quote(text: &str) -> String {
    let mut quoted = String::from("'");
    for c in text.chars() {
        match c {
            '\'' | '\\' | '!' => quoted.extend(['\'', '\\', c, '\'']),
            _ => quoted.push(c),
        }
    }
    quoted + "'"
}

/// `setup` runs first, and `default_shell` sets `$@` where the session has no command.
pub fn start_script(request: &Request, setup: &str, default_shell: &str) -> String {
    let shell = &request.shell;
    let mut steps = vec![STARTED_FUNCTION.to_owned(), setup.to_owned()];
    if let Some(cwd) = &shell.cwd {
        let dir =
            match cwd.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
                Some(rest) => format!("\"$HOME\"{}", quote(rest)),
                None if cwd.starts_with('/') => quote(cwd),
                None => quote(&format!("./{cwd}")),
            };
        let why = quote(&format!("cannot enter the directory {cwd} in the box"));
        steps.push(format!("cd {dir} 2>/dev/null || {{ printf '%s\\n' {why} >&2; exit 126; }}"));
    }
    let variables = shell.env.iter().map(|(name, value)| quote(&format!("{name}={value}")));
    let exports: String = variables.map(|variable| format!("export {variable}; ")).collect();
    let command = match shell.cmd.as_slice() {
        [] => default_shell.to_owned(),
        words => {
            words.iter().fold("set --".to_owned(), |line, word| format!("{line} {}", quote(word)))
        }
    };
    let greet = format!(
        "started 1; init=$started; started $$; \
         printf '\\033]{GREETING_OSC};{};%s;%s;%s\\007' $$ $started $init",
        request.instance
    );
    // In a subshell, so that our variables cannot replace the user's.
    steps.push(format!("{exports}{command}; ({CHECK_COMMAND}; {greet}) || exit; exec \"$@\""));
    steps.join("; ")
}

/// Which process in the box is the shell.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arrival {
    pub pid: u64,
    pub started: u64,
    /// The start time of the box's first process, which changes when the box restarts.
    pub box_started: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Greeting {
    opener: String,
    /// The end of the last read, if the greeting may begin there.
    held: Vec<u8>,
}

impl Greeting {
    pub fn new(instance: &Instance) -> Self {
        Self { opener: format!("\x1b]{GREETING_OSC};{instance};"), held: Vec::new() }
    }

    /// Returns the output that is not the greeting, and the greeting's content once it is whole.
    pub fn receive(&mut self, bytes: &[u8]) -> (Vec<u8>, Option<Arrival>) {
        let mut output = std::mem::take(&mut self.held);
        output.extend(bytes);
        let opener = self.opener.as_bytes();
        let Some(start) = memmem::find(&output, opener) else {
            let cut = memchr::memrchr(ESC, &output).filter(|&at| opener.starts_with(&output[at..]));
            self.held = output.split_off(cut.unwrap_or(output.len()));
            return (output, None);
        };
        let Some(end) = memchr(BEL, &output[start..]).map(|len| start + len) else {
            if output.len() - start < MAX_GREETING {
                self.held = output.split_off(start);
            }
            return (output, None);
        };
        let text = String::from_utf8_lossy(&output[start + opener.len()..end]);
        let mut numbers = text.split(';').map(|number| number.parse().unwrap_or(0));
        let [pid, started, box_started] = [(); 3].map(|()| numbers.next().unwrap_or(0));
        output.drain(start..=end);
        (output, Some(Arrival { pid, started, box_started }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn the_greeting_is_found_and_removed_however_it_is_split() {
        let bytes = b"motd\x1b[m\x1b]7770;abc;12;34;56\x07";
        for step in 1..=bytes.len() {
            let mut greeting = Greeting::new(&Instance("abc".into()));
            let (output, arrivals): (Vec<_>, Vec<_>) =
                bytes.chunks(step).map(|chunk| greeting.receive(chunk)).unzip();
            assert_eq!(output.concat(), b"motd\x1b[m");
            assert_eq!(
                arrivals.last(),
                Some(&Some(Arrival { pid: 12, started: 34, box_started: 56 }))
            );
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(100))]
        #[test]
        fn quoted_text_reaches_a_real_shell_unchanged(text in "[ -~\n界]{0,30}") {
            let line = format!("printf %s {}", quote(&text));
            let printed = std::process::Command::new("sh").args(["-c", &line]).output().unwrap();
            prop_assert_eq!(printed.stdout, text.as_bytes());
        }
    }
}
