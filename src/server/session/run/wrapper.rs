//! The code that a session's shell runs around a script.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use super::script::{Encoded, Script};
use crate::os::random_hex;
use crate::protocol::quote;

const PAGERS: &str =
    "PAGER GIT_PAGER MANPAGER SYSTEMD_PAGER AWS_PAGER GH_PAGER PSQL_PAGER BAT_PAGER";
/// The files of `shell/`, by their names.
macro_rules! files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("shell/", $name)))),*] };
}
const FILES: [(&str, &str); 12] = files![
    "common.sh",
    "bash.bash",
    "zsh.zsh",
    "dash.sh",
    "subshell.sh",
    "trap.sh",
    "stty.sh",
    "fish.fish",
    "stty.fish",
    "loader.sh",
    "host.sh",
    "stdin.sh"
];

/// The same, without comments or indents, and with each of our names cut to `__b` and a letter. A terminal
/// holds only 4 KiB that is typed ahead, and what comes after that is echoed.
static SHORT_FILES: LazyLock<[(&str, String); 12]> = LazyLock::new(|| {
    let name = Regex::new("__bt_[a-z_]+").expect("it is a constant");
    let all = FILES.iter().flat_map(|(_, text)| name.find_iter(text)).map(|found| found.as_str());
    let names = BTreeSet::from_iter(all);
    let short = |found: &Captures<'_>| {
        let letters = ('a'..='z').chain('A'..='Z');
        let mut named = names.iter().zip(letters);
        format!("__b{}", named.find(|(name, _)| **name == &found[0]).expect("there are under 52").1)
    };
    FILES.map(|(file, text)| {
        let lines =
            text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        (
            file,
            name.replace_all(&String::from_iter(lines.flat_map(|line| [line, "\n"])), short).into(),
        )
    })
});

pub fn shell_code(file: &str) -> &'static str {
    &SHORT_FILES.iter().find(|(name, _)| *name == file).expect("it is one of them").1
}

/// Replaces each `@NAME@` in `template`.
pub fn fill<const N: usize>(template: &str, values: [(&str, &str); N]) -> String {
    values
        .iter()
        .fold(template.into(), |text, (name, value)| text.replace(&format!("@{name}@"), value))
}

/// Which wrapper a shell takes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    Bash,
    Zsh,
    /// dash or ash.
    Dash,
    Fish,
    /// Any but fish. It gets all their wrappers, and chooses.
    Posix,
}

impl Dialect {
    /// From what a shell made of `'\\'` in the first line: only fish takes that for one backslash.
    pub fn from_hello(word: &str) -> Self {
        if word == "\\" { Self::Fish } else { Self::Posix }
    }

    /// From the name and the options that a wrapper reported.
    pub fn from_begin(name: &str, flags: &str) -> Self {
        match name {
            "bash" => Self::Bash,
            "zsh" => Self::Zsh,
            "fish" => Self::Fish,
            "sh" if !flags.contains('e') => Self::Dash,
            _ => Self::Posix,
        }
    }

    /// The wrapper with `script` in it, as a format that takes the input's file and the machine.
    /// `erase` is a format too, which takes what was typed off the screen.
    pub fn wrap(self, script: &Script, erase: &str) -> Encoded {
        let code = match self {
            Self::Fish => fish(script),
            _ => format!("{{ {}{}}}", shell_code("common.sh"), self.own_part(script)),
        };
        let (begin, end) = (script.markers.begin(), script.markers.end());
        let [variables, functions] = names_in(&code);
        let values = [
            ("BEGIN", begin.id()),
            ("END", end.id()),
            ("ERASE", erase),
            ("VARIABLES", &variables),
            ("FUNCTIONS", &functions),
            ("PAGERS", PAGERS),
        ];
        let code = fill(&code, values);
        let (head, rest) = code.split_once("@SCRIPT@").expect("each wrapper has it");
        let (middle, tail) = rest.split_once("@CAPTION@").expect("each wrapper has it");
        let mut whole = Encoded::code(head, &[]);
        whole.push(&script.word);
        whole.push(&Encoded::code(middle, &[]));
        whole.push(&Encoded::user_text(script.caption.as_bytes()));
        whole.push(&Encoded::code(tail, &["@FILE@", "@HOST@"]));
        whole
    }

    /// What follows `common.sh`.
    fn own_part(self, script: &Script) -> String {
        let part = |file, may_need_subshell| {
            let extras = [
                ("trap.sh", script.sets_traps),
                ("stty.sh", script.runs_stty),
                ("subshell.sh", may_need_subshell),
            ];
            let extras = extras.iter().filter(|(_, is_needed)| *is_needed);
            let extras = String::from_iter(extras.map(|(file, _)| shell_code(file)));
            let stdin = if script.input.is_some() { "<" } else { "#" };
            let errexit = if script.sets_errexit { "e" } else { "" };
            fill(
                shell_code(file),
                [
                    ("EXTRAS", &extras),
                    ("STDIN", stdin),
                    ("ERREXIT", errexit),
                    ("NAME", &file_name()),
                ],
            )
        };
        match self {
            Self::Bash => part("bash.bash", false),
            Self::Zsh => part("zsh.zsh", false),
            Self::Dash => part("dash.sh", script.sets_errexit),
            _ => {
                let [zsh, bash, dash] =
                    [part("zsh.zsh", false), part("bash.bash", false), part("dash.sh", true)]
                        .map(|part| quote(&format!("{{ {part}}}")));
                format!(
                    "if [ \"${{ZSH_VERSION-}}\" ]; then eval {zsh}\n\
                    elif [ \"${{BASH_VERSION-}}\" ]; then eval {bash}\nelse eval {dash}\nfi\n"
                )
            }
        }
    }
}

/// Our variables and our functions in `code`, each as a list of words for `unset`.
fn names_in(code: &str) -> [String; 2] {
    let (mut all, mut functions, mut assigned) =
        <(BTreeSet<_>, BTreeSet<_>, BTreeSet<_>)>::default();
    for (at, _) in code.match_indices("__b") {
        let (before, (name, after)) = (&code[..at], code[at..].split_at(4));
        if !name.ends_with(|c: char| c.is_ascii_alphabetic()) {
            continue;
        } else if after.starts_with("()") || before.ends_with("function ") {
            functions.insert(name);
        } else if after.starts_with('=') {
            assigned.insert(name);
        }
        all.insert(name);
    }
    [&(&all - &functions) | &assigned, functions].map(|names| Vec::from_iter(names).join(" "))
}

fn fish(script: &Script) -> String {
    let pagers = String::from_iter(PAGERS.split(' ').map(|name| format!("set -lx {name} cat;")));
    let extras = if script.runs_stty { shell_code("stty.fish") } else { "" };
    let stdin = if script.input.is_some() { "57<&- <" } else { "<&57 57<&- #" };
    fill(shell_code("fish.fish"), [("PAGERS", &pagers), ("EXTRAS", extras), ("STDIN", stdin)])
}

/// For a file in the box that nobody else can foresee.
pub fn file_name() -> String {
    format!("boxterm-{}", random_hex::<8>())
}
