//! What must hold of `run` in every shell.

use rustix::process::Signal;

use crate::support::*;

macro_rules! in_every_shell {
    ($($check:ident),* $(,)?) => {
        $(mod $check {
            in_every_shell!(@ $check: bash, zsh, fish, dash, ash);
        })*
    };
    (@ $check:ident: $($shell:ident),*) => {
        $(#[test]
        #[ignore = "needs five shells: run scripts/test"]
        fn $shell() {
            super::$check(&super::home_with(stringify!($shell)), stringify!($shell));
        })*
    };
}

in_every_shell!(
    the_output_and_status_are_exact_and_state_lasts,
    awkward_text_does_what_it_says,
    a_script_of_a_mebibyte_runs,
    a_timeout_interrupts_all_of_the_script_and_keeps_the_shell,
    ctrl_c_interrupts_from_the_caller_or_from_a_terminal,
    exit_ends_the_shell_and_the_next_run_has_a_new_one,
    any_prompt_will_do,
    it_waits_for_a_line_a_job_and_a_full_screen_program,
    a_terminal_sees_the_command_as_if_it_was_typed,
);

/// The shell is its user's login shell.
fn home_with(shell: &str) -> Home {
    let mut home = Home::new();
    home.sh("ln -s $(command -v busybox) bin/ash");
    home.write(".zshrc", &format!("PS1='{PROMPT}'"));
    home.write(
        ".config/fish/config.fish",
        &format!("set fish_greeting; function fish_prompt; printf '{PROMPT}'; end"),
    );
    // Or fish would start a program that fills it.
    home.write(".local/share/fish/generated_completions/none", "");
    let path = home.sh(&format!("command -v {shell}")).out;
    home.env.insert("SHELL".into(), path.trim().into());
    home
}

fn the_output_and_status_are_exact_and_state_lasts(home: &Home, shell: &str) {
    let define = match shell {
        "fish" => "set kept yes; function greet; echo hello $argv; end",
        _ => "kept=yes; greet() { echo hello $1; }",
    };
    let first = home.run_in("local", &format!("cd /usr; {define}"));
    assert_eq!((first.status, &*first.out), (0, ""));
    let ran = home.run_in(
        "local",
        "pwd; greet $kept; echo error >&2; printf 'a\\r\\nb\\rend'; sh -c 'exit 7'",
    );
    assert_eq!((ran.status, &*ran.out, &*ran.err), (7, "/usr\nhello yes\nerror\na\r\nb\rend", ""));
    let words = r#"run local -- printf '%s|' 'a b' '' "it's" '$HOME' '\\' '*' '!!' '~' '#' a=b"#;
    assert_eq!(home.ok(words), r"a b||it's|$HOME|\\|*|!!|~|#|a=b|");
    let ran = home.run_in("local", "seq 100000; false");
    assert!(ran.out == seq(100_000) && ran.status == 1, "{} bytes: {}", ran.out.len(), ran.err);
}

fn awkward_text_does_what_it_says(home: &Home, shell: &str) {
    let cases = [
        ("echo hi # note", "hi\n"),
        ("# nothing", ""),
        ("", ""),
        ("echo \"a!b\" !!", "a!b !!\n"),
        ("echo 'a\tb'\n\techo \\\n c", "a\tb\nc\n"),
        ("printf %s '\x03\x04\x15\x1b[201~\x7f界'", "\x03\x04\x15\x1b[201~\x7f界"),
    ];
    cases.iter().for_each(|(script, output)| assert_eq!(home.output_of("local", script), *output));
    if shell != "fish" {
        assert_eq!(home.output_of("local", "cat <<'E'\n$x\t!\nE\necho after"), "$x\t!\nafter\n");
        assert_ne!(home.run_in("local", "echo ${unset?}").status, 0);
        home.output_of("local", "set -eu");
        assert_eq!(home.run_in("local", "false").status, 1);
    }
    for broken in ["echo (", "echo 'open", "if true", "no-such-command"] {
        let ran = home.run_in("local", broken);
        assert!(![0, 124, 255].contains(&ran.status) && !ran.out.is_empty(), "{broken}: {ran:?}");
    }
    let started = home.output_of("local", "sleep 1000 & echo started");
    // zsh announces the job, as it would at the prompt.
    assert!(
        started == "started\n" || (shell == "zsh" && started.ends_with("\nstarted\n")),
        "{started}"
    );
    assert_eq!(home.json("ls --all --json").as_array().unwrap().len(), 1);
}

fn a_script_of_a_mebibyte_runs(home: &Home, _: &str) {
    let (script, output) = large_script();
    assert!(script.len() > 1 << 20 && home.output_of("local", &script) == output);
}

fn a_timeout_interrupts_all_of_the_script_and_keeps_the_shell(home: &Home, shell: &str) {
    home.output_of("local", "cd /usr");
    let spin = if shell == "fish" { "while true; end" } else { "while :; do :; done" };
    for endless in ["sleep 1000", spin] {
        let ran = finished(
            home.start_run("local --timeout 2s", format!("echo before; {endless}\necho after")),
        );
        assert_eq!((ran.status, &*ran.out), (124, "before\n"), "{ran:?}");
        assert_has(&ran.err, "timed out, so the command was interrupted");
        assert_eq!(home.output_of("local", "pwd"), "/usr\n");
    }
}

fn ctrl_c_interrupts_from_the_caller_or_from_a_terminal(home: &Home, _: &str) {
    for is_from_caller in [true, false] {
        let mut run = home
            .start_run("local --timeout 60s", "sh -c 'echo before; exec sleep 1000'; echo after");
        assert_eq!(next_line(&mut run.stdout), "before\n");
        match is_from_caller {
            true => signal(run.id().into(), Signal::INT),
            false => drop(home.ok("send local \x03")),
        }
        let ran = finished(run);
        assert!(ran.status == 130 && !ran.out.contains("after"), "{ran:?}");
    }
    assert_eq!(home.output_of("local", "echo usable"), "usable\n");
}

fn exit_ends_the_shell_and_the_next_run_has_a_new_one(home: &Home, _: &str) {
    let ran = home.run_in("local", "echo last; exit 3\necho after");
    assert_eq!((ran.status, &*ran.out), (3, "last\n"));
    assert_has(&ran.err, "the shell exited with status 3");
    assert_eq!(home.close_of("local/main")["code"], 3);
    assert_eq!(home.output_of("local", "echo new"), "new\n");
}

fn any_prompt_will_do(home: &Home, shell: &str) {
    for prompt in ["", ">>> ", "> ", "two\nlines: ", "\x1b[31mλ\x1b[m", &"wide".repeat(30)] {
        let set = match shell {
            "fish" => format!("function fish_prompt; printf '{prompt}'; end"),
            _ => format!("PS1='{prompt}'"),
        };
        assert_eq!(home.output_of("local", &set), "");
        assert_eq!(home.output_of("local", "echo one"), "one\n", "{prompt:?}");
        // Behind no prompt at all, a job that prints nothing looks the same.
        if !prompt.is_empty() {
            let offset = home.json("capture local --json")["offset"].clone();
            assert_eq!(home.output_of("local", "echo two"), "two\n");
            let end = prompt
                .rsplit(['\n', 'm'])
                .find(|end| end.len() < 9 && !end.is_empty())
                .unwrap_or("wide");
            let shown = if prompt.contains('λ') { "λ" } else { end.trim() };
            home.ok(&format!("wait local --since {offset} --for '(?s)^two\\n.*{shown}'"));
            home.enter("local", "true");
            assert_eq!(home.output_of("local", "echo three"), "three\n", "{prompt:?}");
        }
    }
}

fn it_waits_for_a_line_a_job_and_a_full_screen_program(home: &Home, _: &str) {
    home.output_of("local", "true");
    let cases = [
        ("touch half", "half typed", "way\r"),
        ("echo 'open\r", "no prompt", "\x03"),
        ("cat > caught\r", "a job is running: cat", "\x04"),
        ("vim -u NONE\r", "full-screen", ":q\r"),
    ];
    for (keys, why, last_keys) in cases {
        until("the prompt shows", || {
            home.ok("capture local").trim_end().ends_with(PROMPT.trim_end())
        });
        home.ok(&format!("send local {}", shell_words::quote(keys)));
        let typed = home.session("local/main")["bytes_in"].clone();
        let mut run = home.start_run("local --timeout 60s", "echo my turn");
        while !next_line(&mut run.stderr).contains(why) {}
        let late = finished(home.start_run("local --timeout 200ms", "touch late"));
        assert_has(&late.err, "timed out before the command could begin: another run has its turn");
        assert_eq!((late.status, &home.session("local/main")["bytes_in"]), (124, &typed));
        home.ok(&format!("send local {}", shell_words::quote(last_keys)));
        assert_eq!(finished(run).out, "my turn\n", "{why}");
    }
    assert_eq!(home.sh("ls halfway late; cat caught").out, "halfway\n");
}

fn a_terminal_sees_the_command_as_if_it_was_typed(home: &Home, _: &str) {
    let tmux = Tmux::open(home, 60, 20);
    tmux.enter("clear; boxterm attach");
    tmux.see(PROMPT.trim_end());
    assert_eq!(home.output_of("local", "echo one"), "one\n");
    assert_eq!(home.output_of("local", "echo two\necho three"), "two\nthree\n");
    let expected = "ready> echo one\none\nready> echo two\necho three\ntwo\nthree\nready>";
    let trimmed =
        |screen: &str| Vec::from_iter(screen.trim_end().lines().map(str::trim_end)).join("\n");
    tmux.see_that(expected, |screen| trimmed(screen).ends_with(expected));
    assert!(!home.ok("capture local --since 0").contains("eval"));
    tmux.enter("echo typed$HOME");
    tmux.see("typed/");
}
