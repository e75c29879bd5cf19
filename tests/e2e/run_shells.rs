//! What must hold of `run` in every shell.

use rustix::process::Signal;

use crate::support::*;

macro_rules! in_every_shell {
    ($($check:ident),* $(,)?) => {
        $(mod $check {
            in_every_shell!(@ $check: bash, zsh, fish, dash, ash, conda_bash_4, conda_fish_4);
        })*
    };
    (@ $check:ident: $($shell:ident),*) => {
        $(#[test]
        #[ignore = "needs the shells: run scripts/test"]
        fn $shell() {
            let (home, shell) = super::home_with(stringify!($shell));
            super::$check(&home, shell);
        })*
    };
}

in_every_shell!(
    the_output_and_status_are_exact_and_state_lasts,
    awkward_text_does_what_it_says,
    a_script_of_a_mebibyte_runs,
    a_timeout_interrupts_all_of_the_script_and_keeps_the_shell,
    ctrl_c_interrupts_from_the_caller_or_from_a_terminal,
    exit_and_errexit_end_the_run_and_keep_the_shell,
    any_bytes_go_in_and_come_out,
    a_job_that_floods_breaks_no_run,
    it_leaves_nothing_behind,
    what_a_user_has_set_up_breaks_nothing_and_is_kept,
    a_shell_that_a_script_starts_fails_the_run,
    any_prompt_will_do,
    it_waits_for_a_line_a_job_and_a_full_screen_program,
    a_terminal_sees_the_command_as_if_it_was_typed,
);

/// The shell is its user's login shell. Returns its plain name too.
fn home_with(which: &'static str) -> (Home, &'static str) {
    let (program, shell) = match which {
        "conda_bash_4" => (extra_program("bash"), "bash"),
        "conda_fish_4" => (extra_program("fish"), "fish"),
        _ => (which.into(), which),
    };
    let mut home = Home::new();
    home.sh("ln -s $(command -v busybox) bin/ash");
    home.write(".zshrc", &format!("PS1='{PROMPT}'"));
    home.write(
        ".config/fish/config.fish",
        &format!("set fish_greeting; function fish_prompt; printf '{PROMPT}'; end"),
    );
    // Or fish would start a program that fills it.
    home.write(".local/share/fish/generated_completions/none", "");
    home.write(".cache/fish/generated_completions/none", "");
    let path = home.sh(&format!("command -v {program}")).out;
    home.env.insert("SHELL".into(), path.trim().into());
    (home, shell)
}

/// Types a line by hand, and returns what it printed.
fn by_hand(home: &Home, line: &str) -> String {
    let name = format!("typed{}", fastrand::u32(..));
    let (open, close) =
        if home.env["SHELL"].ends_with("fish") { ("begin;", "end") } else { ("{", "}") };
    home.write(&name, &format!("{open} {line}; {close} > ~/{name}.out 2>&1; touch ~/{name}.done"));
    home.enter("local", &format!("eval \"$(/bin/cat ~/{name})\""));
    until("it has run", || home.path(&format!("{name}.done")).exists());
    home.read(&format!("{name}.out"))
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

fn exit_and_errexit_end_the_run_and_keep_the_shell(home: &Home, shell: &str) {
    home.output_of("local", "sleep 1000 &");
    home.write("leaves", "echo sourced; exit 6; echo after");
    let cases: &[_] = match shell {
        "fish" => &[
            ("cd /usr; set v 1; exit 3\necho after", 3, ""),
            ("function f; echo in; exit 4; end; f; echo after", 4, "in\n"),
            ("cd /etc; set v 2; false; or exit; echo after", 1, ""),
        ],
        _ => &[
            ("cd /usr; v=1; exit 3\necho after", 3, ""),
            ("f() { while :; do echo in; exit 4; done </dev/null; }; f; echo after", 4, "in\n"),
            ("f || echo after", 4, "in\n"),
            (". ~/leaves\necho after", 6, "sourced\n"),
            ("(exit 5); echo $?; false; exit", 1, "5\n"),
            ("trap 'echo bye $?' EXIT; exit 2", 2, "bye 2\n"),
            ("trap 'echo bye $?' EXIT; set -e; false; echo after", 1, "bye 1\n"),
            ("set -e; g() { sh -c 'exit 7'; echo after; }; false || echo tested; g", 7, "tested\n"),
            ("gone=1; false; echo on", 0, "on\n"),
            ("set -e; cd /etc; v=2; unset gone; export w='a\nb=c'; false; echo after", 1, ""),
            ("echo ${gone-unset}; printenv w", 0, "unset\na\nb=c\n"),
        ],
    };
    for &(script, status, output) in cases {
        let ran = home.run_in("local", script);
        assert_eq!((ran.status, &*ran.out, &*ran.err), (status, output, ""), "{script}");
    }
    if ["bash", "zsh"].contains(&shell) {
        let ran = home.run_in("local", "set -e; trap 'echo failed $?' ERR; false; echo after");
        assert_eq!((ran.status, &*ran.out), (1, "failed 1\n"));
    }
    assert_eq!(home.output_of("local", "echo $PWD $v"), "/etc 2\n");
    assert_has(&by_hand(home, "jobs"), "sleep 1000");
    assert_eq!(home.json("ls --all --json").as_array().unwrap().len(), 1);
}

fn any_bytes_go_in_and_come_out(home: &Home, _: &str) {
    let bytes = random_bytes(1_000_000);
    std::fs::write(home.path("bytes"), &bytes).unwrap();
    let through = home.sh("boxterm run local --stdin -- 'cat; cat' < bytes > copy");
    assert!(
        through.status == 0 && std::fs::read(home.path("copy")).unwrap() == bytes,
        "{through:?}"
    );
    let files = Vec::from_iter((0..9).map(|n| format!("echo {n} | cat >~/file{n}"))).join("; ");
    assert_eq!(home.output_of("local", &format!("{files}; cat <~/file8")), "8\n");
    assert_eq!(home.sh("echo a b | boxterm run local --stdin -- 'read x; echo $x'").out, "a b\n");
    for (script, output) in [
        (r"printf '\033[>q'", "\x1b[>q"),
        (r"printf '\033[>q\033[6n'; sleep 0.5; echo x", "\x1b[>q\x1b[6nx\n"),
        (r"echo a; stty -onlcr; printf 'b\r\nc\n'", "a\nb\r\nc\n"),
        (r"printf 'd\r\n'; stty onlcr; printf 'e\r\n'", "d\r\ne\r\n"),
        (r#"bash -c 'printf "\033[5n"; read -rs -d n x; echo ${x#??}' | cat"#, "\x1b[5n0\n"),
        ("cd /tmp", ""),
    ] {
        assert_eq!(home.output_of("local", script), output);
    }
    let ran = home.run_in("local", r#"sh -c "stty -onl""cr; printf 'a\r\n'""#);
    assert!(ran.status == 255 && ran.err.contains("line ends"), "{ran:?}");
}

fn a_job_that_floods_breaks_no_run(home: &Home, _: &str) {
    home.output_of(
        "local",
        "perl -e '$| = 1; select undef, undef, undef, 1e-4 while print qq(.)' &",
    );
    for _ in 0..20 {
        let ran = home.run_in("local", "echo ran; exit 3");
        assert_eq!((ran.status, &*ran.out.replace('.', "")), (3, "ran\n"), "{ran:?}");
    }
}

/// Each kind of setting that a run has a use for.
fn settings(home: &Home, shell: &str) -> String {
    let listed = match shell {
        "fish" => "set -n | grep -v ^__fish; functions -an | grep -e _b -e cwd -e stty",
        "bash" => {
            "set -o; shopt; trap; alias; declare -f; compgen -v; enable -n; echo ${PROMPT_COMMAND-}"
        }
        "zsh" => "setopt; trap; alias; functions; print -l ${(k)parameters} | sort",
        _ => "set -o; trap; alias; set | cut -d= -f1; hash -r; type exit stty",
    };
    by_hand(home, &format!("{listed}; env | grep PAGER | sort; stty -g"))
}

fn it_leaves_nothing_behind(home: &Home, shell: &str) {
    home.ok("new local -e PAGER=less");
    home.see("local", PROMPT.trim_end());
    settings(home, shell);
    let before = settings(home, shell);
    assert_eq!(home.output_of("local", "printenv PAGER GIT_PAGER MANPAGER"), "cat\ncat\ncat\n");
    let strict = if shell == "fish" { "false" } else { "trap '' USR1; trap - USR1; set -e; false" };
    for script in ["exit 3", strict, "stty -g", "echo ("] {
        assert_ne!(home.run_in("local", script).status, 255);
    }
    assert_eq!(home.run("run local --timeout 1s -- sleep 1000").status, 124);
    assert_eq!(settings(home, shell), before);
    if ["bash", "fish"].contains(&shell) {
        let history = by_hand(home, "history");
        assert!(history.contains("typed") && !history.contains("/bin/sh"), "{history}");
    }
}

fn what_a_user_has_set_up_breaks_nothing_and_is_kept(home: &Home, shell: &str) {
    let starship = extra_program("starship");
    home.write(
        ".config/starship.toml",
        "format = \"$directory\\n$character\"\ncommand_timeout = 60000",
    );
    let posix = "trap 'echo mine' INT; alias rm='rm -i' cat=false history=false; set -uC; IFS=:";
    let plugins = "for f in /usr/share/zsh-*/zsh-*.zsh; do source $f; done; unset f";
    let set_ups = match shell {
        "fish" => vec![format!("{starship} init fish | source; fish_vi_key_bindings")],
        "bash" => vec![
            format!("eval \"$({starship} init bash)\"; set -o vi"),
            format!("{posix}; exit() {{ :; }}; trap 'echo failed' ERR; trap : DEBUG"),
            "set +u; BASH_COMPAT=32; readonly PROMPT_COMMAND; unset -f exit; set -o posix".into(),
        ],
        "zsh" => vec![
            format!(
                "eval \"$({starship} init zsh)\"; {plugins}; bindkey -v; setopt histignorespace rcquotes"
            ),
            format!("{posix}; set +u; exit() {{ :; }}; TRAPZERR() {{ :; }}"),
        ],
        _ => vec![posix.into(), "set -a".into()],
    };
    home.output_of("local", "true");
    for set_up in set_ups {
        by_hand(home, &set_up);
        settings(home, shell);
        let before = settings(home, shell);
        for _ in 0..2 {
            let ran = home.run_in("local", "echo one; exit 3");
            assert_eq!((ran.status, &*ran.out), (3, "one\n"), "{set_up}: {ran:?}");
        }
        let ran = home.run("run local --timeout 3s -- 'sleep 1000\necho after'");
        assert!(
            !ran.out.contains("after") && ran.err.contains("was interrupted"),
            "{set_up}: {ran:?}"
        );
        assert_eq!(home.sh("echo in | boxterm run local --stdin -- head").out, "in\n");
        assert_eq!(settings(home, shell), before, "{set_up}");
    }
}

fn a_shell_that_a_script_starts_fails_the_run(home: &Home, _: &str) {
    assert_has(&home.fails(255, "run local -- 'cd /; exec bash'"), "starts a shell");
    assert_has(&home.run_in("local", "echo first\nexec bash --norc").err, "a shell's prompt came");
    assert_eq!(home.output_of("local", "echo ${BASH_VERSION:+bash}"), "bash\n");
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
    tmux.enter("echo typed$HOME");
    tmux.see("typed/");
}

#[test]
#[ignore = "needs starship: run scripts/test"]
fn conda_starship_can_be_set_up_by_a_run() {
    let (home, _) = home_with("bash");
    home.output_of("local", &format!("eval \"$({} init bash)\"", extra_program("starship")));
    assert_eq!(home.output_of("local", "echo one"), "one\n");
    assert!(!by_hand(&home, "set | grep -v ^BASH_COMMAND=").contains("__b"));
    assert!(!home.ok("capture local --since 0").contains("not found"));
}

#[test]
#[ignore = "needs zsh: run scripts/test"]
fn a_question_at_the_start_is_never_answered() {
    let (home, _) = home_with("zsh");
    home.sh("mkdir -m 777 open; touch open/_x");
    home.write(".zshrc", "sleep 2.5; fpath+=~/open; autoload compinit; compinit");
    let mut run = home.start_run("local --timeout 60s", "echo ran");
    while !next_line(&mut run.stderr).contains("must answer its question: Ignore insecure") {}
    assert_eq!(home.session("local/main")["bytes_in"], 0);
    home.enter("local", "n");
    assert_eq!(finished(run).out, "ran\n");
}
