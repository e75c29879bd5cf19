//! The commands in groups, for `--help`. clap knows only one list of them.

use clap::{Command, CommandFactory};

use super::args::Cli;

const GROUPS: [(&str, &[&str]); 5] = [
    ("Everyday commands", &["attach", "ls", "top", "kill"]),
    ("Sessions and boxes", &["new", "keep", "grep", "clients", "detach", "release", "boxes"]),
    ("Scripting", &["run", "send", "capture", "wait", "events"]),
    ("Sharing", &["share", "token", "recordings"]),
    ("The server and set-up", &["serve", "restart", "stop", "completions"]),
];

pub fn grouped_command() -> Command {
    let cli = Cli::command();
    let width = cli.get_subcommands().map(|command| command.get_name().len()).max().unwrap_or(0);
    let (header, literal) = (cli.get_styles().get_header(), cli.get_styles().get_literal());
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (heading, names) in GROUPS {
        template += &format!("\n{header}{heading}:{header:#}\n");
        for name in names {
            let about =
                cli.find_subcommand(name).and_then(Command::get_about).expect("each has one");
            template += &format!("  {literal}{name:width$}{literal:#}  {about}\n");
        }
    }
    template += &format!("\n{header}Options:{header:#}\n{{options}}{{after-help}}");
    cli.help_template(template)
}

#[test]
fn every_command_is_in_one_group() {
    let cli = Cli::command();
    let mut all: Vec<&str> = cli.get_subcommands().map(Command::get_name).collect();
    let mut grouped: Vec<&str> = GROUPS.iter().flat_map(|(_, names)| *names).copied().collect();
    all.sort_unstable();
    grouped.sort_unstable();
    assert_eq!(grouped, all);
}

/// clap would take the doc comment of a command's `Args`, or of any that those flatten, in its place.
#[test]
fn a_command_keeps_its_description_when_its_arguments_are_built() {
    let (listed, mut built) = (Cli::command(), Cli::command());
    built.build();
    for command in listed.get_subcommands() {
        let built = built.find_subcommand(command.get_name()).unwrap();
        assert_eq!(built.get_about(), command.get_about());
    }
}
