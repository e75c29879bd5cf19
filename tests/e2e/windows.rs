//! Windows guests, as far as Linux can stand in for one: real PowerShell behind a real sshd, with
//! the command split into words as Windows would split it.

use crate::support::*;

/// Words that each of the shells on the way would like to act on.
const AWKWARD: [&str; 9] = [
    "a b",
    "",
    "it's ‘so’",
    r#"say "hi""#,
    r"C:\a b\",
    r#"\\"x"#,
    "$HOME;`n&|<^%PATH%",
    "界\n2",
    "-x",
];

/// The box `win`, whose sshd runs `forced`.
fn guest(remote_shell: &str, forced: &str) -> Place {
    let place = Place::ssh_with("IdentityFile ${HOME}/forced");
    place.force(forced);
    place
        .home
        .configure(&format!("[boxes.win]\nssh = \"keyless\"\nremote_shell = \"{remote_shell}\""));
    place
}

fn guests() -> [Place; 4] {
    let pwsh = extra_program("pwsh");
    // xargs takes double quotes off and splits at other spaces, as the C runtime does.
    let split = r#"eval "set -- $(printf %s "$SSH_ORIGINAL_COMMAND" | xargs printf "'%s' ")""#;
    [
        guest("powershell", &format!("exec {pwsh} -c $SSH_ORIGINAL_COMMAND")),
        guest("cmd", &format!("set -f; set -- $SSH_ORIGINAL_COMMAND; shift; exec {pwsh} $@")),
        guest("posix", &format!(r#"{split}; exec bash -c "$@""#)),
        guest("posix", r#"exec sh -c "$SSH_ORIGINAL_COMMAND""#),
    ]
}

#[test]
#[ignore = "needs sshd and PowerShell: run scripts/test"]
fn a_command_its_directory_and_its_variables_arrive_unchanged() {
    for Place { home, .. } in &guests() {
        let (dir, value) = (home.text_path("it's [a] $dir"), AWKWARD.concat().repeat(8));
        std::fs::create_dir(&dir).unwrap();
        let script = r#"printf '%s\0' "$V" "$@" >got; exit 7"#;
        let mut attach = home.command("attach win");
        attach.args(["--cwd", &dir, "-e", &format!("V={value}"), "--", "sh", "-c", script, "sh"]);
        let ran = ran(attach.args(AWKWARD).output().unwrap());
        assert_eq!(ran.status, 7, "{}{}", ran.out, ran.err);
        let got = std::fs::read_to_string(format!("{dir}/got")).unwrap();
        assert_eq!(Vec::from_iter(got.split_terminator('\0')), [&[&*value], &AWKWARD[..]].concat());
    }
}

#[test]
#[ignore = "needs sshd and PowerShell: run scripts/test"]
fn a_start_that_cannot_be_made_says_why() {
    let [powershell, cmd, posix, _] = &guests();
    for (place, line, why) in [
        (powershell, "attach win --cwd /none", "cannot enter the directory /none"),
        (posix, "attach win --cwd /none", "cannot enter the directory /none"),
        (powershell, "attach win -- 's*'", "s*: no such command"),
        (cmd, "attach win -- copy %TEMP%", "cmd.exe cannot pass"),
        (cmd, &format!("attach win -- echo {}", "x".repeat(3000)), "too long for a Windows"),
        (cmd, "new win --durable", "cannot be durable"),
        (powershell, "run win -- true", "needs a POSIX shell"),
    ] {
        let ran = place.home.run(line);
        assert_ne!(ran.status, 0, "{line}");
        assert_has(&ran.err, why);
        assert_eq!(place.home.ok("ls --json").trim(), "[]", "{line}");
    }
}

#[test]
#[ignore = "needs sshd and PowerShell: run scripts/test"]
fn ctrl_c_is_the_programs_to_act_on() {
    for Place { home, .. } in &guests() {
        home.ok(r#"new win -- sh -c 'trap "exit 9" INT; echo ready; while sleep 1; do :; done'"#);
        home.see("win", "ready");
        home.ok("send win \x03");
        assert_eq!(home.close_of("win/main")["code"], 9);
    }
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_host_that_runs_nothing_is_never_status_0() {
    let place = Place::ssh_with("IdentityFile ${HOME}/forced");
    place.force("bash -c $SSH_ORIGINAL_COMMAND");
    let ran = place.home.run("attach ssh:keyless -- true");
    assert_ne!(ran.status, 0);
    assert_has(&ran.err, "remote_shell");
}
