//! A run's script and its input, encoded for typing.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use memchr::memmem;
use regex::bytes::Regex;

use super::Markers;
use crate::protocol::{ApiError, bad_request, printable, quote_bytes};
use crate::term::put;

/// A terminal cuts a line at 1,024 bytes on macOS.
const MAX_LINE: usize = 900;
/// How much of a script those who are attached are shown.
const CAPTION_LINES: usize = 10;
const CAPTION_WIDTH: usize = 400;

/// One line that ends by starting an interactive shell.
static STARTS_SHELL: LazyLock<Regex> = LazyLock::new(|| {
    let shell = r"(sudo +)?(([a-z/]*/)?(ba|z|da|a|k|fi)?sh|su)|\$SHELL|sudo +-[is]";
    let line =
        format!(r#"^([^'"\\#|<\n]*(;|&&))? *(exec +)?({shell})( +(-|-l|-i|--login))* *\n?$"#);
    Regex::new(&line).expect("it is a constant")
});
static SETS_ERREXIT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\bset( +[-+]\w+)* +-\w*e|errexit").expect("it is a constant")
});

/// A script that is ready to be typed.
pub struct Script {
    pub markers: Markers,
    /// Stands at the prompt, as if it had been typed.
    pub caption: String,
    /// The script as one word of any shell.
    pub word: Encoded,
    /// The command's standard input in lines of base64, and its length before that.
    pub input: Option<(String, usize)>,
    /// What the script seems to use. The wrapper does some things only if they may be needed.
    pub sets_traps: bool,
    pub sets_errexit: bool,
    pub runs_stty: bool,
}

impl Script {
    /// A large one takes some milliseconds.
    pub fn new(text: &[u8], input: Option<&[u8]>) -> Result<Self, ApiError> {
        let has = |word: &str| memmem::find(text, word.as_bytes()).is_some();
        if input.is_none() && STARTS_SHELL.is_match(text) {
            return Err(bad_request("that command starts a shell, so it would never end")
                .hint("type it with `boxterm send`; later runs then use that shell"));
        }
        let in_lines = |input: &[u8]| {
            String::from_iter(
                input.chunks(MAX_LINE / 4 * 3).map(|it| BASE64_STANDARD.encode(it) + "\n"),
            )
        };
        Ok(Self {
            markers: Markers::random(),
            caption: caption(&String::from_utf8_lossy(text)),
            word: Encoded::user_text(text),
            input: input.map(|input| (in_lines(input), input.len())),
            // A trap on RETURN would go off in the function that follows the others.
            sets_traps: has("trap") && !has("RETURN"),
            sets_errexit: SETS_ERREXIT.is_match(text),
            runs_stty: has("stty"),
        })
    }
}

/// Part of a format for `printf`, as quoted lines that a shell joins into one word.
#[derive(Default)]
pub struct Encoded {
    pub lines: Vec<u8>,
    /// Of the word that they make.
    pub len: usize,
}

impl Encoded {
    /// `text`, quoted. No piece of it can do anything, should a shell take that for a command.
    pub fn user_text(text: &[u8]) -> Self {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-./,:+".contains(&byte);
        Self::in_lines(&escape(&quote_bytes(text), is_plain))
    }

    /// Our own code, in which each of `slots` becomes a `%s`.
    pub fn code(text: &str, slots: &[&str]) -> Self {
        let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) && !b"'\\%!".contains(&byte);
        let escaped = String::from_utf8(escape(text.as_bytes(), is_plain)).expect("it is ASCII");
        Self::in_lines(slots.iter().fold(escaped, |text, slot| text.replace(slot, "%s")).as_bytes())
    }

    fn in_lines(escaped: &[u8]) -> Self {
        let lines = escaped.chunks(MAX_LINE).flat_map(|line| [b"'", line, b"'\\\n"]);
        Self { lines: Vec::from_iter(lines).concat(), len: escaped.len() }
    }

    pub fn push(&mut self, more: &Self) {
        self.lines.extend(&more.lines);
        self.len += more.len;
    }
}

fn escape(text: &[u8], is_plain: impl Fn(u8) -> bool) -> Vec<u8> {
    let mut escaped = Vec::with_capacity(text.len());
    for &byte in text {
        match byte {
            b'\n' => escaped.extend(b"\\n"),
            _ if is_plain(byte) => escaped.push(byte),
            _ => put!(&mut escaped, "\\{byte:03o}"),
        }
    }
    escaped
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
    caption.join("\n")
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded(60))]
        #[test]
        fn a_shell_gets_back_any_bytes(text in proptest::collection::vec(1..=255u8, 0..2000)) {
            let Encoded { lines, len } = Encoded::user_text(&text);
            prop_assert!(lines.split(|&byte| byte == b'\n').all(|line| line.len() < 1000));
            let lines = String::from_utf8(lines).unwrap();
            let script = format!(r#"w={lines}; echo ${{#w}}; eval "printf %s $(printf "$w")""#);
            let printed = Command::new("sh").args(["-c", &script]).output().unwrap().stdout;
            prop_assert_eq!(printed, [format!("{len}\n").as_bytes(), &text].concat());
        }
    }

    #[test]
    fn only_a_line_that_ends_in_an_interactive_shell_is_refused() {
        let is_refused = |text: &str| Script::new(text.as_bytes(), None).is_err();
        for text in ["exec bash", "cd /x && exec /bin/zsh -l\n", "sudo -i", "sudo su -", "$SHELL"] {
            assert!(is_refused(text), "{text}");
        }
        for text in [
            "bash x.sh",
            "bash --version",
            "curl x | sh",
            "apt install \\\nzsh",
            "./x.sh",
            "echo 'a; sh",
        ] {
            assert!(!is_refused(text), "{text}");
        }
    }

    #[test]
    fn a_caption_is_short_and_cannot_drive_a_terminal() {
        assert_eq!(caption("\na\x1b[2J\n\tb\n"), "a[2J\n    b");
        assert!(caption(&"x\n".repeat(50)).ends_with("x\n… (50 lines in all)"));
        assert_eq!(caption(&"界".repeat(500)), "界".repeat(133) + "…");
    }
}
