//! The handshake with our script in a box: it asks for the shell's variables, and then reports that
//! the shell has started, or will not.

use std::collections::BTreeMap;

use memchr::{memchr, memmem};
use serde::{Deserialize, Serialize};

use super::script::word;
use crate::protocol::Instance;
use crate::term::{BEL, ESC};

/// An OSC that no terminal uses, should one ever see it.
pub const HANDSHAKE_OSC: u16 = 7770;
/// The opener and four numbers.
const MAX_HANDSHAKE: usize = 128;

/// What the script puts in place of a handshake's numbers, to ask.
pub const REQUEST: &str = "variables";
/// A terminal may take no more than 255 bytes in a line.
const MAX_LINE: usize = 200;

/// How the handshake ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HandshakeResult {
    Arrived(ShellProcess),
    /// It has no numbers.
    Refused,
}

/// Which process in the box is the shell.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShellProcess {
    pub pid: u64,
    pub started: u64,
    /// The start time of the box's first process, which changes when the box restarts.
    pub box_started: u64,
    /// It is our script, which has stayed as the shell's parent to print a trailer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_parent: bool,
}

/// Finds the script's messages in a transport's first output.
#[derive(Clone, Serialize, Deserialize)]
pub struct Handshake {
    opener: String,
    /// The end of the last read, if the handshake may begin there.
    held: Vec<u8>,
    /// What to type when the script asks for its variables, until that has been taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variables: Option<String>,
    /// The script has asked, so all that comes before the handshake is their echo.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_asked: bool,
}

impl Handshake {
    pub fn new(instance: &Instance, variables: Option<String>) -> Self {
        let opener = format!("\x1b]{HANDSHAKE_OSC};{instance};");
        Self { opener, held: Vec::new(), variables, has_asked: false }
    }

    pub fn forget_secrets(&mut self) {
        self.variables = None;
    }

    /// Returns the output that is not the handshake, and the handshake's content once it is whole.
    pub fn receive(&mut self, bytes: &[u8]) -> (Vec<u8>, Option<HandshakeResult>) {
        let mut output = std::mem::take(&mut self.held);
        output.extend(bytes);
        let opener = self.opener.as_bytes();
        let found = memmem::find(&output, opener);
        let cut = || memchr::memrchr(ESC, &output).filter(|&at| opener.starts_with(&output[at..]));
        let mut rest = output.split_off(found.or_else(cut).unwrap_or(output.len()));
        if self.has_asked {
            output.clear();
        }
        let Some(end) = found.and_then(|_| memchr(BEL, &rest)) else {
            if rest.len() < MAX_HANDSHAKE {
                self.held = rest
            } else {
                output.extend(rest)
            }
            return (output, None);
        };
        let after = rest.split_off(end + 1);
        let text = String::from_utf8_lossy(&rest[opener.len()..end]);
        if text == REQUEST && !std::mem::replace(&mut self.has_asked, true) {
            let (more, result) = self.receive(&after);
            return ([output, more].concat(), result);
        }
        let mut numbers = text.split(';').map(|number| number.parse().unwrap_or(0));
        let [pid, started, box_started, is_parent] = [(); 4].map(|()| numbers.next().unwrap_or(0));
        let shell = ShellProcess { pid, started, box_started, is_parent: is_parent == 1 };
        let result =
            if pid == 0 { HandshakeResult::Refused } else { HandshakeResult::Arrived(shell) };
        output.extend(after);
        (output, Some(result))
    }
}

/// The commands that set them, with no control character for a terminal to act on.
pub fn exports(env: &BTreeMap<String, String>) -> String {
    let mut exports = String::new();
    for (name, value) in env {
        exports += &format!("export {name}=");
        for piece in value.split_inclusive(|c: char| c.is_ascii_control() && c != '\n') {
            exports += &match piece.bytes().last().filter(|&c| c.is_ascii_control() && c != b'\n') {
                Some(control) => {
                    format!(r#"{}"$(printf '\{control:03o}')""#, word(&piece[..piece.len() - 1]))
                }
                None => word(piece),
            };
        }
        exports += "; ";
    }
    exports + ":"
}

/// What to type once the script has asked. Each line is marked, so that no other input is taken for one.
pub fn lines(instance: &Instance, exports: &str) -> String {
    let (mut rest, mut lines) = (exports, String::new());
    while !rest.is_empty() {
        let line;
        (line, rest) = rest.split_at(rest.floor_char_boundary(MAX_LINE));
        lines += &format!("{instance}+{line}\n");
    }
    format!("{lines}{instance}.\n")
}

/// How a shell's variables get into its box. A command line shows in every user's process list, and
/// not every transport has another way, so our script asks for them and reads them from its terminal.
///
/// The part of the script that asks for them and sets them. `opener` begins a handshake.
pub fn reader(instance: &Instance, opener: &str) -> String {
    format!(
        "stty -echo 2>/dev/null; printf '{opener}{REQUEST}\\007'; boxterm_all=; \
         while IFS= read -r boxterm_line || exit; do case $boxterm_line in \
         {instance}+*) boxterm_all=$boxterm_all${{boxterm_line#*+}};; {instance}.) break;; '') ;; \
         *) refuse 126 'keys were typed before the shell had its variables; start it again';; \
         esac; done; stty echo 2>/dev/null; eval \"$boxterm_all\""
    )
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use proptest::prelude::*;

    use super::*;
    use crate::server::transport::script::SET_NEWLINE;

    #[test]
    fn the_handshake_is_found_and_removed_however_it_is_split() {
        let bytes = b"motd\x1b]7770;abc;variables\x07their echo\x1b]7770;abc;12;34;56\x07";
        for step in 1..=bytes.len() {
            let mut handshake = Handshake::new(&Instance("abc".into()), None);
            let (output, arrivals): (Vec<_>, Vec<_>) =
                bytes.chunks(step).map(|chunk| handshake.receive(chunk)).unzip();
            assert_eq!(output.concat(), b"motd");
            assert_eq!(
                arrivals.last(),
                Some(&Some(HandshakeResult::Arrived(ShellProcess {
                    pid: 12,
                    started: 34,
                    box_started: 56,
                    is_parent: false,
                })))
            );
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(60))]
        #[test]
        fn any_value_reaches_a_real_shell_in_short_plain_lines(value in "[\\x01-\\x7f界]{0,300}") {
            let instance = Instance("abc".into());
            let lines = lines(&instance, &exports(&[("V".into(), value.clone())].into()));
            prop_assert!(lines.split('\n').all(|line| line.len() < 255 && !line.contains(char::is_control)));
            let script = format!("{SET_NEWLINE}; {}; printf %s \"$V\"", reader(&instance, ""));
            let mut sh = Command::new("sh");
            let mut sh = sh.args(["-c", &script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            sh.stdin.take().unwrap().write_all(lines.as_bytes()).unwrap();
            prop_assert_eq!(sh.wait_with_output().unwrap().stdout, format!("{REQUEST}\x07{value}").into_bytes());
        }
    }
}
