//! Named servers, and one view of them all.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use serde_json::Value;

use crate::support::*;

/// A user who has the servers `team` and `lab` in their config, each with a token of its own.
struct Fleet {
    user: Home,
    team: Team,
    lab: Team,
}

impl Fleet {
    fn new(more: &str) -> Self {
        let (user, team, lab) = (Home::new(), Team::new(""), Team::new(""));
        user.write(".config/boxterm/team.token", TOKEN);
        user.write("lab.token", &lab.token("me"));
        let entry = |name, server: &Team, token| {
            format!("[servers.{name}]\nurl = 'ws://{}'\ntoken_file = '{token}'\n", server.address)
        };
        user.configure(&format!(
            "{more}\n{}{}",
            entry("team", &team, "team.token"),
            entry("lab", &lab, "~/lab.token")
        ));
        Self { user, team, lab }
    }

    /// Each machine gets a session that has printed its name.
    fn with_sessions(more: &str) -> Self {
        let fleet = Self::new(more);
        for (id, name) in [("local", "here"), ("team::db", "team"), ("lab::db", "lab")] {
            fleet.user.output_of(id, &format!("echo I am {name}"));
        }
        fleet
    }
}

fn field(rows: &Value, name: &str) -> Vec<String> {
    rows.as_array().unwrap().iter().map(|row| row[name].as_str().unwrap_or("-").into()).collect()
}

#[test]
fn a_name_reaches_its_server_in_any_command_and_never_this_machine() {
    let Fleet { user, team, lab } = Fleet::new("");
    for line in [
        "new team::db/a",
        "new db/b --server team",
        "keep team::db/a 1h",
        "rename team::db/a c",
        "label team::db/c k=v",
        "clients team::db/c",
        "share team::db/c",
        "new lab::db",
    ] {
        user.ok(line);
    }
    assert_eq!(field(&team.home.json("ls --json --label k=v"), "id"), ["db/c"]);
    assert_has(&user.ok("share team::db/c --list"), "db/c");
    assert_has(&user.fails(1, "capture team::db"), "did you mean: boxterm capture team::db/b");
    assert_eq!(user.sh_ok("BOXTERM_SERVER=lab boxterm ls --json | grep -c db/main"), "1\n");
    assert_has(&user.fails(1, "kill team::db/b tema::local"), "known servers: local, lab, team");
    assert_has(&user.fails(255, "run lab::db --server team -- true"), "not both");
    user.ok("kill team::db/b lab::db");
    user.ok("release team::db");
    assert_eq!([&team, &lab].map(|server| server.home.ok("ls --json")), ["[]\n", "[]\n"]);

    team.home.ok("stop");
    for line in [
        "run team::local -- true",
        "attach team::local",
        "exec --server team local -- true",
        "run --server tema local -- true",
    ] {
        user.fails(255, line);
    }
    user.configure("[servers.team]\nurl = ws://broken");
    assert_has(&user.fails(1, "new team::local"), "config.toml:2");
    assert!(!user.path("s").exists());
}

#[test]
fn a_token_goes_only_to_its_own_server() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut fleet = Fleet::new(&format!(
        "token_file = 'team.token'\n[servers.other]\nurl = 'ws://{}'",
        listener.local_addr().unwrap()
    ));
    fleet.user.env.insert("BOXTERM_TOKEN".into(), "for-the-default-server".into());
    for line in ["ls --server other", "ls other::", "ls --all-servers --token-file lab.token"] {
        let command = fleet.user.spawn(line);
        let mut stream = listener.accept().unwrap().0;
        let head = Vec::from_iter(
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()),
        );
        assert!(
            head.len() > 1 && !head.concat().to_lowercase().contains("authorization"),
            "{line}: {head:?}"
        );
        std::io::Write::write_all(&mut stream, b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n[]")
            .unwrap();
        assert_eq!(finished(command).status, 0, "{line}");
    }
}

#[test]
fn names_on_other_servers_are_completed() {
    let Fleet { user, .. } = &Fleet::with_sessions("");
    let names = |word: &str| user.ok(&format!("completions --names live --word '{word}'"));
    assert_eq!(names(""), "local/main\nlab::\nteam::\n");
    assert_has(&names("te"), "\nteam::db/main\n");
    assert_eq!(names("lab::d"), "lab::db/main\n");
    let bash = r#"eval "$(boxterm completions bash)"; COMP_LINE='boxterm kill team::d'; COMP_POINT=99; _boxterm_words boxterm d; echo "${COMPREPLY[@]}""#;
    assert_eq!(ran(user.program("bash").args(["-c", bash]).output().unwrap()).out, "db/main\n");
}

#[test]
fn ls_and_grep_merge_all_servers_and_name_those_that_are_slow_or_down() {
    let fleet = Fleet::with_sessions("");
    let user = &fleet.user;
    assert_eq!(field(&user.json("ls --json"), "server"), ["-"]);
    let rows = user.json("ls --all-servers --json");
    assert_eq!(
        [field(&rows, "server"), field(&rows, "id")],
        [["local", "lab", "team"], ["local/main", "db/main", "db/main"]]
    );
    assert_has(&user.ok("ls --all-servers"), "\nteam::db/main ");
    assert_has(&user.sh_ok("BOXTERM_SERVER=team boxterm ls --all-servers"), "\nlocal::local/main ");
    assert_eq!(
        user.sh_ok("boxterm grep --all-servers '^I am' | sort"),
        "lab::db/main:I am lab\nlocal/main:I am here\nteam::db/main:I am team\n"
    );
    assert_eq!(field(&user.json("grep --all-servers '^I am lab' --json"), "server"), ["lab"]);
    user.ok("stop");
    assert_eq!(field(&user.json("ls --all-servers --json"), "server"), ["lab", "team"]);

    fleet.lab.home.ok("stop");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = user.read(".config/boxterm/config.toml");
    user.configure(&format!("{config}[servers.slow]\nurl = 'ws://{}'\n[servers.wrong]\nurl = 'ws://h'\ntoken_file = 'missing'", silent.local_addr().unwrap()));
    for (command, status) in
        [(user.spawn("ls --all-servers"), 1), (user.spawn("grep --all-servers 'I am'"), 2)]
    {
        let ran = finished(command);
        assert!(ran.status == status && ran.out.contains("team::db/main"), "{ran:?}");
        for why in [
            "server lab: cannot reach",
            "server slow: it did not answer",
            "server wrong: [servers.wrong]: cannot read the token",
        ] {
            assert_has(&ran.err, why);
        }
    }
}

#[test]
fn events_of_all_servers_come_with_their_names_until_the_last_has_stopped() {
    let Fleet { user, team, lab } = &Fleet::with_sessions("");
    lab.home.ok("stop");
    let mut events = user.spawn("events --all-servers");
    assert_has(&next_line(&mut events.stderr), "server lab: cannot reach");
    lab.home.serve(&format!("--listen {}", lab.address));
    assert_has(&next_line(&mut events.stderr), "server lab is followed");
    for (home, name) in [(user, "local"), (&team.home, "team"), (&lab.home, "lab")] {
        home.ok(if name == "local" { "new local/more" } else { "new db/more" });
        let mut lines = std::iter::repeat_with(|| {
            serde_json::from_str::<Value>(&next_line(&mut events.stdout)).unwrap()
        });
        assert_eq!(lines.find(|event| event["type"] == "created").unwrap()["server"], name);
        home.ok("stop");
    }
    assert_eq!(finished(events).status, 1);
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn top_shows_every_server_while_one_is_silent_and_acts_on_the_right_one() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let fleet = Fleet::with_sessions(&format!(
        "[servers.slow]\nurl = 'ws://{}'",
        silent.local_addr().unwrap()
    ));
    let top = Tmux::running(&fleet.user, 100, 24, "boxterm top", "? help");
    for shown in
        ["local/main", "lab::db/main", "team::db/main", "down: slow (the server does not answer)"]
    {
        top.see(shown);
    }
    top.enter("/team::");
    top.see("I am team");
    top.enter("");
    fleet.team.home.session_when("db/main", "clients", 1);
    top.press(DETACH);
    top.see("detached from team::db/main");
    top.press("xy");
    assert_eq!(fleet.team.home.close_of("db/main")["reason"], "killed");
    assert_eq!(fleet.lab.home.session("db/main")["state"], "detached");
}

#[test]
fn a_terminal_switches_between_servers_but_another_server_cannot_send_it_here() {
    let Fleet { user, team, lab } = &Fleet::with_sessions("switch_key = 'ctrl-]'");
    let mut terminal = Terminal::boxterm(user, "attach");
    terminal.see("I am here");
    terminal.press("boxterm switch lab::db\r");
    terminal.see("I am lab");
    terminal.press("\x1d");
    terminal.see("team::db/main");
    terminal.press("team\r");
    terminal.see("I am team");
    // A name alone starts a session beside this one.
    terminal.press("\x1dfresh\r");
    team.home.session_when("db/fresh", "clients", 1);

    assert_eq!(
        team.home.http("POST /sessions/db/fresh/switch", r#"{"to": "local::local"}"#).0,
        200
    );
    terminal.see("cannot switch to another server");
    terminal.press(DETACH);
    assert_eq!(terminal.finish(), 0);
    assert_eq!(
        [user.session("local/main"), lab.home.session("db/main")].map(|it| it["clients"].clone()),
        [0, 0]
    );
    let mut terminal = Terminal::boxterm(user, "attach -");
    terminal.see(PROMPT);
    team.home.session_when("db/fresh", "clients", 1);
}

#[test]
fn the_switcher_names_a_server_that_has_died() {
    let Fleet { user, .. } = &Fleet::with_sessions("switch_key = 'ctrl-]'");
    let mut terminal = Terminal::open(user, "boxterm attach team::db", 160, 24);
    terminal.see("I am team");
    user.kill_server_and_keeper();
    terminal.press("\x1d");
    terminal.see("its server died");
}
