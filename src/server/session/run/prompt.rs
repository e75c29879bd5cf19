//! Tells a shell's prompt from other text that a cursor can wait behind. From outside a box this is a
//! guess, and where there is doubt the answer is no.

use std::sync::LazyLock;

use memchr::{memmem, memrchr};
use regex::Regex;

use crate::protocol::{Offset, Size};
use crate::server::output::Output;
use crate::term::emulator::Model;

/// How far back the start of a row is looked for.
const MAX_ROW: u64 = 4096;
const LEAVE_ALTERNATE_SCREEN: &[u8] = b"\x1b[?1049l";

/// A shell's own prompts for more of a command.
static MORE_PROMPTS: LazyLock<Regex> = LazyLock::new(|| {
    let more = "[bd]?quote|heredocd?|cmdsubst|cmdand|cmdor|pipe|subsh|cursh|for|foreach|while|until|if|then|elif|else|case|function|array|braceparam|math|cond|read";
    Regex::new(&format!(r"^((\w+ )*({more}))?> ?$")).expect("it is a constant")
});
static REPL_PROMPTS: LazyLock<Regex> = LazyLock::new(|| {
    let named = r"sqlite|mysql|MariaDB .*|s?ftp|irb.*|\[\d+\] pry.*|iex.*|julia|scala|ghci|jshell|php |ipdb|\S+:\d+(\[\d+\])?|\S+=";
    let others = r"[^\w$#/~]+> ?|\.\.\. | *\.\.\.[>:] |In \[\d+\]: |\w+[=\-(*][*!]?[#>] |\((gdb|lldb|Pdb)\) ";
    Regex::new(&format!(r"^(({named})> |{others})$")).expect("it is a constant")
});
/// Those that dash, ash, bash and zsh have when nothing sets one.
static BARE_PROMPTS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^([~/]\S* |[a-z][\w.-]*)?[$#] $").expect("it is a constant"));
const PROMPT_ENDINGS: [&str; 6] = ["$ ", "# ", "% ", "❯ ", "λ ", "» "];

/// The row that the cursor is on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CursorRow {
    pub before_cursor: String,
    /// Text that is further right may be part of the prompt.
    pub is_blank_at_cursor: bool,
}

impl CursorRow {
    /// As it was when the output had got to `offset`. `None` if that has left the buffer.
    pub fn at(offset: Offset, output: &Output) -> Option<Self> {
        if offset < output.start() {
            return None;
        }
        let bytes = output.bytes(Offset(offset.0.saturating_sub(MAX_ROW))..offset);
        let starts = [memrchr(b'\n', &bytes), memmem::rfind(&bytes, LEAVE_ALTERNATE_SCREEN)];
        let size = output.size_at(offset);
        let row = Self::after(
            &bytes[starts.into_iter().flatten().max().unwrap_or(0)..],
            Size { rows: 2, ..size },
        );
        // The cursor may have gone back up, to a prompt that was printed before.
        let is_indented = !row.before_cursor.is_empty() && row.before_cursor.trim().is_empty();
        Some(if is_indented { Self::after(&bytes, size) } else { row })
    }

    fn after(bytes: &[u8], size: Size) -> Self {
        let mut model = Model::new(size, 0);
        model.feed(bytes);
        let (before_cursor, after) = model.text_around_cursor();
        Self { before_cursor, is_blank_at_cursor: after.chars().take(2).all(|c| c == ' ') }
    }

    /// Digits may differ, as in a prompt with a clock.
    pub fn looks_like(&self, other: &Self) -> bool {
        let letters = |row: &Self| row.before_cursor.replace(|c: char| c.is_ascii_digit(), "");
        letters(self) == letters(other) && self.is_blank_at_cursor == other.is_blank_at_cursor
    }

    fn ends_with(&self, endings: &[&str]) -> bool {
        endings.iter().any(|ending| self.before_cursor.ends_with(ending))
    }

    pub fn is_question(&self) -> bool {
        let text = self.before_cursor.to_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
        let text = text.trim_end();
        text.ends_with('?')
            || has(&["y/n", "yes/no", "[y]"])
            || (text.ends_with(':') && has(&["password", "passphrase"]))
    }

    /// True also for what only may be one.
    pub fn may_be_question(&self) -> bool {
        self.is_question() || self.before_cursor.trim_end().ends_with([':', ']', ')', '-'])
    }

    pub fn is_repl_prompt(&self) -> bool {
        REPL_PROMPTS.is_match(&self.before_cursor)
    }

    /// True if it ends as most prompts do, whatever program shows it.
    pub fn ends_like_prompt(&self) -> bool {
        self.ends_with(&PROMPT_ENDINGS) || self.ends_with(&["> "])
    }

    /// For a row in a command's output, where it takes more to be sure. `known` is the shell's last prompt.
    pub fn is_surely_prompt(&self, known: &Self, is_editing: bool) -> bool {
        (self.looks_like(known) && !self.before_cursor.trim().is_empty())
            || BARE_PROMPTS.is_match(&self.before_cursor)
            || (is_editing
                && self.ends_like_prompt()
                && !self.is_repl_prompt()
                && !MORE_PROMPTS.is_match(&self.before_cursor))
    }

    /// True if a shell waits here for a command.
    pub fn is_prompt(&self, evidence: &PromptEvidence) -> bool {
        let text = &*self.before_cursor;
        let known = evidence.known.as_ref().filter(|known| !known.before_cursor.is_empty());
        let ends_alike = |known: &CursorRow| {
            known.before_cursor.chars().rev().take(2).eq(text.chars().rev().take(2))
        };
        if known.is_some_and(|known| self.looks_like(known)) {
            true
        } else if MORE_PROMPTS.is_match(text) || self.is_repl_prompt() || self.is_question() {
            false
        } else if text.trim().is_empty() {
            // With blanks, it is the indented next line of a command.
            evidence.is_editing && text.is_empty()
        } else if evidence.is_editing || self.ends_with(&["$ ", "# "]) {
            true
        } else if evidence.was_editing {
            false
        } else {
            self.ends_with(&["> "])
                || known.is_some_and(ends_alike)
                || evidence.is_repeated
                || (evidence.is_shell_in_front && !self.may_be_question())
        }
    }
}

/// What else is known, beside the row.
#[derive(Default)]
pub struct PromptEvidence {
    /// The row when the shell was last known to be at its prompt.
    pub known: Option<CursorRow>,
    /// Bracketed paste is on, as line editors have it. And it was on when the last line was begun.
    pub is_editing: bool,
    pub was_editing: bool,
    /// The system says that no job has the terminal.
    pub is_shell_in_front: bool,
    /// Enter alone brought the same row again.
    pub is_repeated: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(text: &str) -> CursorRow {
        CursorRow { before_cursor: text.into(), is_blank_at_cursor: true }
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
            let evidence =
                PromptEvidence { is_editing, was_editing: is_editing, ..PromptEvidence::default() };
            prompts.iter().for_each(|text| assert!(row(text).is_prompt(&evidence), "{text:?}"));
            others.iter().for_each(|text| assert!(!row(text).is_prompt(&evidence), "{text:?}"));
        }
        for text in ["", "working... ", "50% ", "Name: "] {
            assert!(!row(text).is_prompt(&PromptEvidence::default()), "{text:?}");
        }
    }

    #[test]
    fn any_prompt_is_one_if_it_was_before() {
        let knowing = |text| PromptEvidence { known: Some(row(text)), ..PromptEvidence::default() };
        assert!(row(">>> ").is_prompt(&knowing(">>> ")));
        assert!(row("[12:01] ").is_prompt(&knowing("[9:59] ")));
        assert!(row("/tmp λ ").is_prompt(&knowing("/ λ ")));
        assert!(!row("").is_prompt(&knowing("")));
        assert!(
            !row("name> ").is_prompt(&PromptEvidence { was_editing: true, ..knowing("ready> ") })
        );
    }
}
