//! What is typed to run a script.

use serde::{Deserialize, Serialize};

use super::Markers;
use crate::protocol::{printable, quote_bytes};
use crate::vt::{PASTE_END, PASTE_START, put};

/// A terminal cuts a line at 1,024 bytes on macOS.
const MAX_LINE: usize = 900;
/// How much of a script those who are attached are shown.
const CAPTION_LINES: usize = 10;
const CAPTION_WIDTH: usize = 400;
/// Ends the reader, which then gives the shell nothing.
pub const NO_SCRIPT: &[u8] = b"\n\n";

/// It skips one line, which may have a terminal's late replies in it. Then it decodes the lines that
/// [`encode`] makes, up to any other.
const READER: &str =
    r#"read l; while read -r a l && [ "$a" = : ]; do l=${l#?}; printf %b "${l%?}"; done"#;

/// The whole is one compound command, so none of it runs unless all of it has come. An interactive
/// shell drops the rest of that on Ctrl-C, so each has its own way to print the end even so.
///
/// bash evaluates the script from a sourced file if it can, or it would announce jobs and its exit.
/// `set -e` is not left on, as the next failure would end the shell.
///
/// Names are short, since the reader makes a system call for each byte.
const SH_HEAD: &str = "{ __bt_script=";
const SH_TAIL: &str = r#"
__bt_end() { set +e; unset __bt_script; unset -f __bt_end
if [ "${BASH_VERSION-}" ]; then printf -v PROMPT_COMMAND %s "${PROMPT_COMMAND/'__bt_end $?;'}"
elif [ -z "${ZSH_VERSION-}" ]; then trap - INT; fi
@END@; }
if [ "${ZSH_VERSION-}" ]; then
eval '{ @BEGIN@; eval "$__bt_script" } always { { __bt_end $? } 2>/dev/null }'
elif [ "${BASH_VERSION-}" ]; then
printf -v PROMPT_COMMAND %s "__bt_end \$?;${PROMPT_COMMAND-}" 2>/dev/null; jobs -n
eval 'if { . /dev/fd/57 57<<<:; } 2>/dev/null
then @BEGIN@; . /dev/fd/57 57<<<"eval \"\$__bt_script\" 57<&-"
else @BEGIN@; eval "$__bt_script"; fi'
{ __bt_end $?; } 2>/dev/null
else trap '{ __bt_end 130; kill -INT $$; } 2>/dev/null' INT
@BEGIN@; command eval "$__bt_script"; { __bt_end $?; } 2>/dev/null
fi; }"#;

/// `fish_postexec` comes after Ctrl-C, and after `exit`. Then an end with no status keeps what fish prints
/// on its way out from the output.
const FISH_HEAD: &str = r#"begin
function __bt_end; functions -e __bt_end __bt_stopped __bt_prompt; @END@; end
function __bt_stopped -e fish_postexec
set -l s $status; if test $s -gt 128; __bt_end $s; else; set argv; @END@; end; end
function __bt_prompt -e fish_prompt; __bt_end $status; end
@BEGIN@; eval "#;
const FISH_TAIL: &str = "\n__bt_end $status; end";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    Sh,
    Fish,
}

impl Dialect {
    /// From what the shell made of `'\\'` in [`first_line`]: only fish takes that for one backslash.
    pub fn of(word: &[u8]) -> Self {
        if word == b"\\" { Self::Fish } else { Self::Sh }
    }
}

/// Pasted where the shell takes that, so that no key binding acts on it. The `:` at each end makes
/// the brackets harmless if it does not after all. Ctrl-U keeps it from joining a line that is there.
pub fn first_line(markers: &Markers, is_pasted: bool) -> String {
    let line =
        format!(r#"eval "$(/bin/sh -c '{}; {READER}' '\\')""#, markers.hello().command("$0"));
    match is_pasted {
        true => format!("\x15{PASTE_START} :; {line}; : {PASTE_END}\n"),
        false => format!("\x15 {line}\n"),
    }
}

pub struct Script {
    pub markers: Markers,
    /// Stands at the prompt, as if it had been typed.
    pub caption: String,
    /// It is quoted as one word, and encoded.
    lines: Vec<u8>,
}

impl Script {
    /// A large one takes some milliseconds.
    pub fn new(text: &[u8]) -> Self {
        let caption = caption(&String::from_utf8_lossy(text));
        Self { markers: Markers::random(), caption, lines: encode(&quote_bytes(text)) }
    }

    /// For the reader that printed the `hello` of `markers`.
    pub fn for_reader(&self, markers: &Markers, dialect: Dialect) -> Vec<u8> {
        let (parts, status) = match dialect {
            Dialect::Sh => ([SH_HEAD, SH_TAIL], "$1"),
            Dialect::Fish => ([FISH_HEAD, FISH_TAIL], "$argv"),
        };
        let (begin, end) = (markers.begin().command(""), markers.end().command(status));
        let [head, tail] = parts
            .map(|part| encode(part.replace("@BEGIN@", &begin).replace("@END@", &end).as_bytes()));
        [b"\n", &head[..], &self.lines, &tail, b"\n"].concat()
    }
}

/// Lines of printable ASCII for `printf %b`. Each does nothing, should a shell get it instead.
fn encode(text: &[u8]) -> Vec<u8> {
    let (mut lines, mut bytes) = (Vec::new(), text.iter().copied().peekable());
    while bytes.peek().is_some() {
        let full = lines.len() + MAX_LINE;
        lines.extend(b": '");
        while let Some(byte) = bytes.next_if(|_| lines.len() < full) {
            match byte {
                b'\n' => lines.extend(b"\\n"),
                b'\\' => lines.extend(br"\\"),
                b'\'' | b'!' | ..=0x1f | 0x7f.. => put!(&mut lines, "\\0{byte:03o}"),
                _ => lines.push(byte),
            }
        }
        lines.extend(b"'\n");
    }
    lines
}

fn caption(text: &str) -> String {
    let shown = |line: &str| {
        let end = line.floor_char_boundary(CAPTION_WIDTH);
        printable(&line[..end].replace('\t', "    ")) + if end < line.len() { "…" } else { "" }
    };
    let mut lines = text.trim().lines();
    let mut caption: Vec<String> = lines.by_ref().take(CAPTION_LINES).map(shown).collect();
    if let more @ 1.. = lines.count() {
        caption.push(format!("… ({} lines in all)", CAPTION_LINES + more));
    }
    caption.join("\r\n")
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded(60))]
        #[test]
        fn the_reader_gives_back_any_bytes(text in proptest::collection::vec(1..=255u8, 0..2000)) {
            let lines = encode(&text);
            prop_assert!(lines.split(|&byte| byte == b'\n').all(|line| line.len() < 1000));
            let mut sh = Command::new("sh");
            let mut sh = sh.args(["-c", READER]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            sh.stdin.take().unwrap().write_all(&[b"\x1b[1;3R\n", &lines[..], b"\n: 'later'\n"].concat()).unwrap();
            prop_assert_eq!(sh.wait_with_output().unwrap().stdout, text);
        }
    }

    #[test]
    fn a_caption_is_short_and_cannot_drive_a_terminal() {
        assert_eq!(caption("\na\x1b[2J\n\tb\n"), "a[2J\r\n    b");
        assert!(caption(&"x\n".repeat(50)).ends_with("x\r\n… (50 lines in all)"));
        assert_eq!(caption(&"界".repeat(500)), "界".repeat(133) + "…");
    }
}
