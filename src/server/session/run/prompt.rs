//! Tells a shell's prompt from other text that a cursor can wait behind. From outside a box this is a
//! guess, and where there is doubt the answer is no.

use std::sync::LazyLock;

use memchr::{memmem, memrchr};
use regex::Regex;

use crate::emulator::Model;
use crate::protocol::{Offset, Size};
use crate::server::replay::Output;

/// How far back the start of a row is looked for.
const MAX_ROW: u64 = 4096;
const LEAVE_ALTERNATE_SCREEN: &[u8] = b"\x1b[?1049l";

/// A shell's own prompts for more of a command, and those of well-known REPLs.
static OTHER_PROMPTS: LazyLock<Regex> = LazyLock::new(|| {
    let more = "[bd]?quote|heredocd?|cmdsubst|cmdand|cmdor|pipe|subsh|cursh|for|foreach|while|until|if|then|elif|else|case|function|array|braceparam|math|cond|read";
    let repls = r"sqlite|mysql|MariaDB .*|s?ftp|irb.*|\[\d+\] pry.*|iex.*|julia|scala|ghci|jshell|php |ipdb|\S+:\d+(\[\d+\])?|\S+=";
    let others = r"[^\w$#/~]*> ?|\.\.\. | *\.\.\.[>:] |In \[\d+\]: |\w+[=\-(*][*!]?[#>] |\((gdb|lldb|Pdb)\) ";
    Regex::new(&format!(r"^(((\w+ )*({more})|{repls})> |{others})$")).expect("it is a constant")
});

/// The row that the cursor is on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub before_cursor: String,
    /// Text that is further right may be part of the prompt.
    pub is_blank_at_cursor: bool,
}

impl Row {
    /// As it was when the output had got to `offset`. `None` if that has left the buffer.
    pub fn at(offset: Offset, output: &Output) -> Option<Self> {
        if offset < output.start() {
            return None;
        }
        let bytes = output.bytes(Offset(offset.0.saturating_sub(MAX_ROW))..offset);
        let starts = [memrchr(b'\n', &bytes), memmem::rfind(&bytes, LEAVE_ALTERNATE_SCREEN)];
        let mut model = Model::new(Size { rows: 2, ..output.size_at(offset) }, 0);
        model.feed(&bytes[starts.into_iter().flatten().max().unwrap_or(0)..]);
        let (before_cursor, after) = model.text_around_cursor();
        Some(Self { before_cursor, is_blank_at_cursor: after.chars().take(2).all(|c| c == ' ') })
    }

    /// Digits may differ, as in a prompt with a clock.
    pub fn looks_like(&self, other: &Self) -> bool {
        let letters = |row: &Self| row.before_cursor.replace(|c: char| c.is_ascii_digit(), "");
        letters(self) == letters(other) && self.is_blank_at_cursor == other.is_blank_at_cursor
    }
}

/// What else is known, beside the row.
#[derive(Default)]
pub struct Clues {
    /// The row when the shell was last known to be at its prompt.
    pub known: Option<Row>,
    /// Bracketed paste is on, as line editors have it. And it was on when the last line was begun.
    pub is_editing: bool,
    pub was_editing: bool,
    /// The system says that no job has the terminal.
    pub is_shell_in_front: bool,
    /// Enter alone brought the same row again.
    pub is_repeated: bool,
}

pub fn is_question(row: &Row) -> bool {
    let text = row.before_cursor.to_lowercase();
    let asks_for_secret = text.trim_end().ends_with(':')
        && ["password", "passphrase"].iter().any(|word| text.contains(word));
    asks_for_secret || text.contains("y/n") || text.contains("yes/no")
}

pub fn is_prompt(row: &Row, clues: &Clues) -> bool {
    let text = &*row.before_cursor;
    let known = clues.known.as_ref().filter(|known| !known.before_cursor.is_empty());
    let has_ending = |endings: &[&str]| endings.iter().any(|ending| text.ends_with(ending));
    let ends_alike =
        |known: &Row| known.before_cursor.chars().rev().take(2).eq(text.chars().rev().take(2));
    if known.is_some_and(|known| row.looks_like(known)) {
        true
    } else if OTHER_PROMPTS.is_match(text) || is_question(row) {
        false
    } else if text.trim().is_empty() {
        // With blanks, it is the indented next line of a command.
        clues.is_editing && text.is_empty()
    } else if clues.is_editing || has_ending(&["$ ", "# "]) {
        true
    } else if clues.was_editing {
        false
    } else {
        let may_ask = text.trim_end().ends_with([':', '?', ']']);
        has_ending(&["> "])
            || known.is_some_and(ends_alike)
            || clues.is_repeated
            || (clues.is_shell_in_front && !may_ask)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(text: &str) -> Row {
        Row { before_cursor: text.into(), is_blank_at_cursor: true }
    }

    #[test]
    fn prompts_are_told_from_repls_questions_and_progress() {
        let prompts =
            ["$ ", "/ # ", "me@web-1:~$ ", "bash-5.2# ", "ready> ", "me@host ~/src> ", "~> "];
        let others = [
            "> ",
            "dquote> ",
            "for dquote> ",
            "    ",
            ">>> ",
            "... ",
            "In [3]: ",
            "postgres=# ",
            "app-> ",
            "sqlite> ",
            "127.0.0.1:6379> ",
            "irb(main):001:0> ",
            "(gdb) ",
            "Password: ",
            "Go on? [y/N] ",
        ];
        for is_editing in [false, true] {
            let clues = Clues { is_editing, was_editing: is_editing, ..Clues::default() };
            prompts.iter().for_each(|text| assert!(is_prompt(&row(text), &clues), "{text:?}"));
            others.iter().for_each(|text| assert!(!is_prompt(&row(text), &clues), "{text:?}"));
        }
        for text in ["", "working... ", "50% ", "Name: "] {
            assert!(!is_prompt(&row(text), &Clues::default()), "{text:?}");
        }
    }

    #[test]
    fn any_prompt_is_one_if_it_was_before() {
        let knowing = |text| Clues { known: Some(row(text)), ..Clues::default() };
        assert!(is_prompt(&row(">>> "), &knowing(">>> ")));
        assert!(is_prompt(&row("[12:01] "), &knowing("[9:59] ")));
        assert!(is_prompt(&row("/tmp λ "), &knowing("/ λ ")));
        assert!(!is_prompt(&row(""), &knowing("")));
        assert!(!is_prompt(&row("name> "), &Clues { was_editing: true, ..knowing("ready> ") }));
    }
}
