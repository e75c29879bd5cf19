//! The guide's examples, run in order on one server.

use regex::Regex;

use crate::support::*;

const GUIDE: &str = include_str!("../../docs/guide.md");

#[test]
fn each_command_prints_what_the_guide_shows() {
    let (home, mut commands) = (Home::new(), 0);
    for block in GUIDE.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("toml", config) => home.configure(&config.replace(":7681", ":0")),
            ("console", session) => {
                for example in format!("\n{session}").trim_end().split("\n$ ").skip(1) {
                    let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
                    let ran = home.sh(&format!("exec 2>&1; {command}"));
                    let pattern = format!("(?s)^{}$", regex::escape(shown).replace('…', ".*"));
                    let is_as_shown = Regex::new(&pattern).unwrap().is_match(ran.out.trim_end());
                    assert!(ran.status == 0 && is_as_shown, "{command}: {ran:?}");
                    // A person takes longer to type the next command than a shell takes to start.
                    if command.starts_with("boxterm new ") {
                        home.see(shown, PROMPT);
                    }
                    commands += 1;
                }
            }
            _ => {}
        }
    }
    assert_eq!(commands, GUIDE.matches("\n$ ").count());
}
