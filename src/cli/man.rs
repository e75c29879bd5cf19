//! Writes `man/` and `completions/`, which are checked in. Only the tests build this.

use std::path::Path;

use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::args::Cli;
use super::commands::completions::script;
use super::common_args::{CompletionShell, EXAMPLES_HEADING};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The terms of a section of a man page, each with its meaning.
type Entries = &'static [(&'static str, &'static str)];

const USUAL_STATUS: Entries = &[("0", "Success."), ("1", "Failure."), ("2", "Bad usage.")];
const ATTACH_STATUS: Entries = &[
    ("0 to 255", "The shell's own status, or 128 plus the signal that killed it."),
    ("0", "Detached."),
    ("255", "The session ended in any other way, or boxterm failed."),
    ("2", "Bad usage."),
];
const WAIT_STATUS: Entries = &[
    (
        "0 to 255",
        "With no condition: the shell's own status, or 128 plus the signal that killed it.",
    ),
    ("0", "With --for, --idle or --status: that was met."),
    ("124", "Timed out."),
    ("255", "The session ended in any other way, or before a match, or boxterm failed."),
    ("2", "Bad usage."),
];
const RUN_STATUS: Entries = &[
    ("0 to 255", "The command's own status."),
    ("124", "Timed out."),
    ("255", "The session ended, or boxterm failed."),
    ("2", "Bad usage."),
];
const EXEC_STATUS: Entries = &[
    ("0 to 255", "The command's own status."),
    ("141", "Nothing read the output any more."),
    ("255", "The command could not start, or was cut off."),
];
const GREP_STATUS: Entries =
    &[("0", "A line matched."), ("1", "None did."), ("2", "Failure, or bad usage.")];
const FILES: Entries = &[
    ("~/.config/boxterm/config.toml", "Settings and boxes. No file is needed."),
    ("~/.config/boxterm/boxes.d/NAME.toml", "One box each, read when a shell starts."),
    ("~/.local/state/boxterm/HOST.sock", "The server's socket."),
    ("~/Library/Application Support/boxterm/", "Where all three are on macOS."),
    (
        "HOST.sock.*",
        "Beside it: the close history, a background server's log, tokens, recordings, the lock and the keeper's socket.",
    ),
];

fn pages() -> Vec<(String, String)> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let commands = cli
        .get_subcommands()
        .flat_map(|command| [command].into_iter().chain(command.get_subcommands()));
    [&cli].into_iter().chain(commands).map(page).collect()
}

fn page(command: &Command) -> (String, String) {
    let man = Man::new(command.clone().after_help(None).version(None))
        .source("boxterm")
        .manual("boxterm manual");
    let mut bytes = Vec::new();
    // Writing to memory cannot fail.
    let _ = man.render(&mut bytes);

    let mut roff = Roff::new();
    let status = match command.get_name() {
        "attach" => ATTACH_STATUS,
        "wait" => WAIT_STATUS,
        "run" => RUN_STATUS,
        "exec" => EXEC_STATUS,
        "grep" => GREP_STATUS,
        _ => USUAL_STATUS,
    };
    for (heading, entries) in [("EXIT STATUS", status), ("FILES", FILES)] {
        roff.control("SH", [heading]);
        for &(term, meaning) in entries {
            roff.control("TP", []).text([bold(term)]).text([roman(meaning)]);
        }
    }
    roff.control("SH", ["EXAMPLES"]);
    let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    for line in examples.lines().map(str::trim).filter(|&line| line != EXAMPLES_HEADING) {
        match line.strip_prefix("# ") {
            Some(purpose) => roff.control("TP", []).text([roman(format!("{purpose}:"))]),
            None => roff.text([bold(line)]),
        };
    }
    if !command.has_subcommands() {
        roff.control("SH", ["SEE ALSO"]).text([bold("boxterm"), roman("(1)")]);
    }
    (
        format!("man/{}", man.get_filename()),
        String::from_utf8_lossy(&bytes).into_owned() + &roff.to_roff(),
    )
}

#[test]
fn the_checked_in_files_match_the_command_line() {
    let scripts = [
        ("boxterm.bash", CompletionShell::Bash),
        ("_boxterm", CompletionShell::Zsh),
        ("boxterm.fish", CompletionShell::Fish),
    ];
    let scripts = scripts.map(|(name, shell)| (format!("completions/{name}"), script(shell)));
    let files = Vec::from_iter(scripts.into_iter().chain(pages()));
    for (name, content) in &files {
        let path = Path::new(ROOT).join(name);
        if std::env::var_os("BOXTERM_REGENERATE").is_some() {
            std::fs::write(&path, content).unwrap();
        }
        let is_current = std::fs::read_to_string(path).is_ok_and(|stored| stored == *content);
        assert!(
            is_current,
            "{name} has drifted; run: BOXTERM_REGENERATE=1 cargo test --lib checked_in"
        );
    }
    let on_disk = ["completions", "man"]
        .map(|dir| std::fs::read_dir(Path::new(ROOT).join(dir)).unwrap().count());
    assert_eq!(on_disk.iter().sum::<usize>(), files.len(), "a file is left over");
}
