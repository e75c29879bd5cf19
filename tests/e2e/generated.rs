//! Completions and man pages.

use std::path::Path;

use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn man_pages() -> Vec<String> {
    let files = std::fs::read_dir(Path::new(ROOT).join("man")).unwrap();
    let names = Vec::from_iter(files.map(|file| file.unwrap().file_name().into_string().unwrap()));
    assert!(names.len() > 20, "{names:?}");
    names
}

#[test]
fn every_command_has_examples_in_its_help() {
    let home = Home::new();
    for name in man_pages() {
        let command = name["boxterm".len()..name.len() - ".1".len()].replace('-', " ");
        assert_has(&home.ok(&format!("{command} --help")), "Examples:\n  # ");
    }
}

#[test]
#[ignore = "needs man: run scripts/test"]
fn man_renders_every_page_without_a_warning() {
    let home = Home::new();
    for name in man_pages() {
        let page = home.sh(&format!("man --warnings -l {ROOT}/man/{name}"));
        assert_eq!(page.err, "", "{name}");
        ["\nEXIT STATUS\n", "\nFILES\n", "\nEXAMPLES\n"]
            .iter()
            .for_each(|heading| assert_has(&page.out, heading));
    }
}

#[test]
#[ignore = "needs tmux, bash, zsh and fish: run scripts/test"]
fn tab_completes_commands_flags_live_targets_and_boxes() {
    let home = Home::new();
    home.configure("[boxes.warehouse]\nlocal = true");
    home.write(".ssh/config", "Host faraway\n");
    home.ok("new local/running");
    home.ok("attach local/over -- true");
    home.write("unwanted", "");
    home.write("bashrc", &format!("PS1='tab> '; . {ROOT}/completions/boxterm.bash"));
    home.write(
        ".zshrc",
        &format!("PS1='tab> '; fpath=({ROOT}/completions $fpath); autoload compinit; compinit -u"),
    );
    let fish = format!(
        "fish -N -C 'set fish_autosuggestion_enabled 0; function fish_prompt; printf \"tab> \"; end; source {ROOT}/completions/boxterm.fish'"
    );
    for shell in ["bash --rcfile bashrc", "zsh", &fish] {
        let pane = Tmux::running(&home, 100, 20, shell, "tab>");
        for (typed, completed) in [
            ("capt", "capture"),
            ("attach --read", "attach --read-only"),
            ("kill local/r", "kill local/running"),
            ("attach ware", "attach warehouse"),
            ("new ssh:fa", "new ssh:faraway"),
            ("attach ssh:root@fa", "attach ssh:root@faraway"),
            ("capture local/o", "capture local/over"),
        ] {
            pane.ask(&["send-keys", "C-u", &format!("boxterm {typed}"), "Tab"]);
            pane.see(&format!("tab> boxterm {completed}\n"));
        }
        for typed in ["attach local/running unw", "send local/running unw", "new local --keep unw"]
        {
            pane.ask(&["send-keys", "C-u", &format!("boxterm {typed}"), "Tab", "#"]);
            let screen = pane.see_that("the last key", |screen| {
                screen.lines().any(|line| line.contains(typed) && line.ends_with('#'))
            });
            assert!(!screen.contains("unwanted"), "{shell}: {screen}");
        }
    }
}
