//! What is typed to start a run: a line for the session's shell, and then the loader for `/bin/sh`.

use super::script::Script;
use super::wrapper::{Dialect, file_name, fill, shell_code};
use super::{CursorRow, Markers};
use crate::protocol::{Size, printable};
use crate::server::transport::Machine;
use crate::term::{PASTE_END, PASTE_START};

/// How much a terminal holds of what is typed ahead, with room for the first line.
const MAX_TYPED_AHEAD: usize = 4000;
/// Ends the `/bin/sh` that waits for a loader.
pub const NO_LOADER: &[u8] = b"\x15\nexit\n";

/// The line that is typed at the prompt.
pub struct FirstLine {
    text: String,
    /// Where the shell takes a paste, that keeps key bindings from acting on it.
    is_pasted: bool,
}

impl FirstLine {
    /// For a loader that comes with it, and that the terminal can hold.
    pub fn short(dialect: Dialect, is_pasted: bool) -> Self {
        // `exec` saves a fork, but fish would run it in the shell itself.
        Self::new(
            if dialect == Dialect::Fish { "/bin/sh 2>&-" } else { "exec /bin/sh 2>&-" },
            is_pasted,
        )
    }

    /// It turns the terminal's echo off while the loader is read, and prints `hello`.
    pub fn long(markers: &Markers, is_pasted: bool) -> Self {
        let quiet = r#"trap "exec stty $(stty -g)" 0 2;stty -echo"#;
        let hello = markers.hello().command("$0");
        Self::new(&format!(r"/bin/sh -c '{quiet};{hello};/bin/sh 2>&-' '\\'"), is_pasted)
    }

    /// The `:` at each end makes the brackets of a paste harmless if the shell does not take those after all.
    fn new(command: &str, is_pasted: bool) -> Self {
        let text = format!(r#"eval "$({command})""#);
        Self { text: if is_pasted { format!(":;{text};: ") } else { text }, is_pasted }
    }

    /// Ctrl-U keeps it from joining a line that is there, and would ring the bell on an empty one. The
    /// space after that keeps it out of most histories.
    pub fn keys(&self) -> String {
        let (start, end) = if self.is_pasted { (PASTE_START, PASTE_END) } else { ("", "") };
        format!(" \x15 {start}{}{end}\n", self.text)
    }

    /// A format for `printf` that takes its echo off the screen again, if it was typed at `prompt`.
    pub fn eraser(&self, prompt: &CursorRow, size: Size) -> String {
        match prompt.before_cursor.chars().count() {
            0 => String::new(),
            column => {
                let rows = (column + self.text.len()) / usize::from(size.cols) + 1;
                format!(r"\033[{rows}A\r\033[{column}C\033[J")
            }
        }
    }
}

/// All that `/bin/sh` is to read.
pub struct Loader(pub Vec<u8>);

impl Loader {
    /// With a `machine`, it runs nothing on any other.
    pub fn new(script: &Script, dialect: Dialect, erase: &str, machine: Option<Machine>) -> Self {
        let text = dialect.wrap(script, erase);
        let mut checks = machine.map(check_machine).unwrap_or_default();
        if let Some((lines, len)) = &script.input {
            let values =
                [("NAME", &*file_name()), ("INPUT_LENGTH", &len.to_string()), ("INPUT", lines)];
            checks += &fill(shell_code("stdin.sh"), values);
        }
        let (head, tail) = shell_code("loader.sh").split_once("@TEXT@").expect("it has that");
        let begin = script.markers.begin();
        let tail = fill(
            tail,
            [("BEGIN", begin.id()), ("LENGTH", &text.len.to_string()), ("CHECKS", &checks)],
        );
        Self([head.as_bytes(), &text.lines, tail.as_bytes()].concat())
    }

    pub fn fits_in_terminal(&self) -> bool {
        self.0.len() <= MAX_TYPED_AHEAD
    }

    /// While zsh edits a line, it has the terminal swap these two.
    pub fn typed_ahead(mut self, dialect: Dialect) -> Vec<u8> {
        if dialect == Dialect::Zsh {
            self.0.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b'\r');
        }
        self.0
    }
}

fn check_machine(Machine { tildes, started, is_ssh }: Machine) -> String {
    let [tildes, started] =
        [tildes, started].map(|it| it.map_or("any".into(), |it| it.to_string()));
    let is_ssh = if is_ssh { "yes" } else { "" };
    fill(shell_code("host.sh"), [("TILDES", &tildes), ("STARTED", &started), ("IS_SSH", is_ssh)])
}

/// Why the loader ran nothing, if `word` says that it did not.
pub fn refusal(word: &str) -> Option<String> {
    let why = match word.strip_prefix('!')? {
        "input" => "its input could not be stored in the box, which takes base64 and room in /tmp or /dev/shm".into(),
        why => match why.strip_prefix("elsewhere ") {
            Some(host) => format!("the shell has moved to another host or container, {}", printable(host)),
            None => "part of it was lost on the way to the shell".into(),
        },
    };
    Some(format!("the command was not run: {why}"))
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::*;
    use proptest::prelude::*;

    /// What `/bin/sh` gives the session's shell.
    fn loaded(keys: &[u8]) -> Vec<u8> {
        let mut sh = Command::new("setsid");
        let mut sh = sh
            .arg("sh")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let _ = sh.stdin.take().unwrap().write_all(keys);
        sh.wait_with_output().unwrap().stdout
    }

    #[test]
    fn a_short_command_can_be_typed_ahead_in_every_shell() {
        let script = Script::new(b"cd /srv/app && git log --oneline | head -n 20", None).unwrap();
        for dialect in [Dialect::Bash, Dialect::Zsh, Dialect::Dash, Dialect::Fish] {
            let loader = Loader::new(&script, dialect, r"\033[1A\r\033[80C\033[J", None);
            assert!(loader.fits_in_terminal(), "{dialect:?}: {}", loader.0.len());
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]
        #[test]
        fn no_script_is_given_to_the_shell_if_any_piece_of_it_is_lost(at in 0..8000usize, len in 1..2048usize) {
            let script = Script::new("echo 'a b'; echo c\n".repeat(300).as_bytes(), None).unwrap();
            let Loader(mut keys) = Loader::new(&script, Dialect::Bash, "", None);
            prop_assert!(memchr::memmem::find(&loaded(&keys), b"echo c").is_some());
            keys.drain(at + 20..at + 20 + len);
            prop_assert_eq!(loaded(&keys), b"");
        }
    }
}
