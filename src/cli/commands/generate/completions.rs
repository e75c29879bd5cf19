//! clap's completion scripts, taught to ask a running server for names.

use clap::builder::PossibleValuesParser;
use clap::{Arg, Command, CommandFactory, ValueHint};

use crate::cli::args::Cli;
use crate::cli::common_args::{NameKind, Shell};

/// Bash splits words at `:` and `@`, which names have, so the line is split again at spaces alone.
const BASH: &str = r#"
_boxterm_names() {
    local i server=()
    for ((i = 1; i + 1 < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
            --socket | --config) server+=("${COMP_WORDS[i]}" "${COMP_WORDS[i + 1]}") ;;
        esac
    done
    "${COMP_WORDS[0]}" "${server[@]}" completions --names "$1" --word "${COMP_WORDS[COMP_CWORD]}" 2>/dev/null
}

_boxterm_words() {
    local line=${COMP_LINE:0:COMP_POINT} COMP_WORDS COMP_CWORD word
    read -ra COMP_WORDS <<<"$line"
    [[ $line == *' ' ]] && COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    word=${COMP_WORDS[COMP_CWORD]}
    _boxterm "$1" "$word" "${COMP_WORDS[COMP_CWORD - 1]}"
    COMPREPLY=("${COMPREPLY[@]#"${word%"$2"}"}")
}

complete -F _boxterm_words boxterm
"#;

const ZSH: &str = r#"#compdef boxterm

_boxterm_names() {
    compadd -- ${(f)"$(boxterm completions --names ${@[-1]} --word "$PREFIX" 2>/dev/null)"}
}
"#;

impl NameKind {
    fn of(command: &Command, arg: &Arg) -> Option<Self> {
        match (command.get_name(), arg.get_id().as_str()) {
            (_, "box_name") | ("new", "target") => Some(Self::Boxes),
            ("attach" | "run", "target") => Some(Self::Both),
            ("capture" | "wait", "target") => Some(Self::Known),
            (_, "target" | "targets") => Some(Self::Live),
            _ => None,
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Known => "known",
            Self::Boxes => "boxes",
            Self::Both => "both",
        }
    }

    /// Stands in as the argument's one possible value, to be replaced in the script.
    fn placeholder(self) -> String {
        format!("NAMES_{}", self.word())
    }
}

/// The shells offer files for any value of which they are told nothing.
fn without_files(arg: Arg) -> Arg {
    let is_free_text =
        arg.get_action().takes_values() && arg.get_value_hint() == ValueHint::Unknown;
    if is_free_text { arg.value_hint(ValueHint::Other) } else { arg }
}

pub fn script(shell: Shell) -> String {
    let mut fish = String::new();
    let mut cli = Cli::command();
    // Until then, a command has no arguments.
    cli.build();
    let mut cli = cli.mut_subcommands(|command| {
        let plain = command.clone();
        command.mut_args(|arg| {
            let Some(names) = NameKind::of(&plain, &arg) else { return without_files(arg) };
            fish += &format!(
                "complete -c boxterm -n \"__fish_boxterm_using_subcommand {}\" -f -a \"(boxterm completions --names {} --word=(commandline -ct) 2>/dev/null)\"\n",
                plain.get_name(),
                names.word()
            );
            arg.default_value(None).value_parser(PossibleValuesParser::new([names.placeholder()]))
        })
    });
    let generator = match shell {
        Shell::Bash => clap_complete::Shell::Bash,
        Shell::Zsh => clap_complete::Shell::Zsh,
        Shell::Fish => clap_complete::Shell::Fish,
    };
    let mut bytes = Vec::new();
    clap_complete::generate(generator, &mut cli, "boxterm", &mut bytes);
    let mut script = String::from_utf8_lossy(&bytes).into_owned();
    for names in [NameKind::Live, NameKind::Known, NameKind::Boxes, NameKind::Both] {
        let (placeholder, word) = (names.placeholder(), names.word());
        script = match shell {
            Shell::Bash => script.replace(&placeholder, &format!("$(_boxterm_names {word})")),
            Shell::Zsh | Shell::Fish => {
                script.replace(&format!("({placeholder})"), &format!("_boxterm_names {word}"))
            }
        };
    }
    match shell {
        Shell::Bash => script + BASH,
        // An empty action shows a message, which keeps zsh from completing a flag in its place.
        Shell::Zsh => {
            script.replacen("#compdef boxterm\n", ZSH, 1).replace(":' \\\n", ":false' \\\n")
        }
        Shell::Fish => script + &fish,
    }
}
