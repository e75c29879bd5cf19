//! `exec`: a command in a box, with no terminal.

use std::io::{Read, Write};
use std::process::Child;

use rustix::process::Signal;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, Message};

use crate::support::*;

crate::in_places!(
    [local],
    [ssh, docker, podman, kube],
    exec_is_exact_and_is_hung_up_when_its_caller_goes
);

/// One test, since each box takes a while to make.
fn exec_is_exact_and_is_hung_up_when_its_caller_goes(place: &Place) {
    the_three_streams_and_the_status_are_exact(place);
    the_directory_and_variables_apply(place);
    output_is_whole_though_its_reader_pauses_as_the_command_ends(place);
    the_command_is_hung_up_before_its_input_ends(place);
}

fn the_three_streams_and_the_status_are_exact(place: &Place) {
    let (home, data) = (&place.home, [random_bytes(3 << 20), vec![0xf5]].concat());
    std::fs::write(home.path("data"), &data).unwrap();
    let copy = place.scratch("copy");
    let script = format!("tee {copy}; head -c 200000 {copy} >&2; exit 255");
    assert_eq!(
        home.sh(&format!("boxterm exec {} -- '{script}' <data >out 2>err", place.name)).status,
        255
    );
    assert!(std::fs::read(home.path("out")).unwrap() == data, "{}", home.read("err").len());
    assert!(std::fs::read(home.path("err")).unwrap() == data[..200_000]);

    // Each transport ends at once, though there is input that nothing reads.
    assert_eq!(
        home.sh_ok(&format!(
            "yes | timeout 30 boxterm exec {} -- 'sleep 0.3; head -n 1'",
            place.name
        )),
        "y\n"
    );
    let with_job = format!("exec {} -- '(sleep 0.3; echo late) & echo early'", place.name);
    assert_eq!(home.ok(&with_job), "early\nlate\n");
    let ran = home.run(&format!("exec {} -- sh -c 'kill -TERM $$'", place.name));
    assert_eq!((ran.status, &*ran.out, &*ran.err), (143, "", ""));
    let words = format!(
        r#"boxterm exec {} -- printf '%s|' "it's" '' 'a  $b\n!' "$(printf 'x\377\ny')" | od -c"#,
        place.name
    );
    assert_eq!(
        home.sh_ok(&words),
        home.sh_ok(&words.replace(&format!("boxterm exec {} --", place.name), ""))
    );
    assert_has(
        &home.fails(127, &format!("exec {} -- no-such-program x", place.name)),
        "no-such-program",
    );
}

/// One of these sizes ends while the transport's buffers are full.
fn output_is_whole_though_its_reader_pauses_as_the_command_ends(place: &Place) {
    let sizes = [2_500_000, 3_000_000, 5_000_000];
    let readers = sizes
        .map(|size| place.home.spawn(&format!("exec {} -- head -c {size} /dev/zero", place.name)));
    // Only time brings it on: Docker waits 2 s for the rest, and kubectl's ping every 5 s resets a connection that has closed.
    std::thread::sleep(std::time::Duration::from_secs(12));
    for (size, ran) in sizes.into_iter().zip(readers.map(finished)) {
        assert_eq!((ran.status, ran.out.len()), (0, size), "{}", ran.err);
    }
    if ["docker:", "podman:", "kube:"].iter().any(|kind| place.name.starts_with(kind)) {
        until("nothing is left in the box", || {
            let left = place.processes();
            !left.contains("sleep 3600") && !left.contains("cat")
        });
    }
}

fn the_directory_and_variables_apply(place: &Place) {
    let line = format!(
        "exec {} --cwd /bin -e 's=a \"b\n' -e started=c -- 'pwd; echo \"$s$started\"'",
        place.name
    );
    assert!(place.home.ok(&line).ends_with("/bin\na \"b\nc\n"));
    let refused = place.home.run(&format!("exec {} --cwd /missing -- echo ran", place.name));
    assert_eq!((refused.status, &*refused.out), (255, ""));
    assert_has(&refused.err, "cannot enter the directory /missing");
}

/// Starts a command that reads its input, and has a job. Returns that job's pid too.
fn start_reader(place: &Place, user: &Home) -> (Child, u64) {
    let script = format!("sleep 1000 & echo $!; cat && touch {}", place.scratch("saw-end"));
    let mut exec = user.spawn_with_input(&format!("exec {} -- '{script}'", place.name));
    let job = next_line(&mut exec.stdout).trim().parse().unwrap();
    (exec, job)
}

fn the_command_is_hung_up_before_its_input_ends(place: &Place) {
    let (mut exec, job) = start_reader(place, &place.home);
    // An answer that ends as our trailer begins must not be held back for good.
    exec.stdin.as_mut().unwrap().write_all(b"\xf5").unwrap();
    exec.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    exec.kill().unwrap();
    exec.wait().unwrap();
    until("the job is gone", || !place.is_running(job));
    assert_ne!(place.inside(&format!("ls {}", place.scratch("saw-end"))).status, 0);
}

#[test]
fn a_command_box_runs_it_after_its_own_command() {
    let place = Place::command();
    the_three_streams_and_the_status_are_exact(&place);
    assert_eq!(place.home.ok("exec pod -- printenv IN_POD"), "yes\n");
    place.home.configure("[boxes.pod]\ncommand = [\"with-terminal\"]");
    place.home.write_program(
        "bin/with-terminal",
        "#!/bin/sh\nexec python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' \"$@\"",
    );
    assert_has(&place.home.fails(255, "exec pod -- echo hello"), "makes a terminal");
}

#[test]
fn neither_side_gets_far_ahead_of_the_other_and_a_stuck_command_is_still_hung_up() {
    let home = Home::new();
    let server = home.serve("");
    let mut flood = home.spawn("exec local -- 'echo $$; exec cat /dev/zero'");
    let printer: u64 = next_line(&mut flood.stdout).trim().parse().unwrap();
    let mut deaf = home.command("exec local -- 'echo $$; exec sleep 1000'");
    let zeroes = std::fs::File::open("/dev/zero").unwrap();
    let mut deaf = deaf.stdin(zeroes).stdout(std::process::Stdio::piped()).spawn().unwrap();
    let sleeper: u64 = next_line(&mut deaf.stdout).trim().parse().unwrap();
    for (pid, field) in [(printer, "wchar: "), (deaf.id().into(), "rchar: ")] {
        let count = || number_after(&home.read(&format!("/proc/{pid}/io")), field).unwrap();
        let mut counts = vec![0];
        until("it has to wait", || {
            counts.push(count());
            counts.len() > 20 && counts.ends_with(&[count(); 20]) && count() > 100_000
        });
        assert!(count() < 8 << 20, "{field}{}", count());
    }
    assert!(peak_resident_kib(server) < 64 << 10);
    home.ok("new local");
    home.still_works("local");

    drop(flood.stdout.take());
    assert_eq!(flood.wait().unwrap().code(), Some(141));
    deaf.kill().unwrap();
    deaf.wait().unwrap();
    until("both are gone", || !is_running(printer) && !is_running(sleeper));
}

#[test]
fn it_leaves_a_daemon_running_and_needs_no_path() {
    let home = Home::new();
    assert_eq!(home.ok("exec local -e PATH=/nowhere -- /bin/echo found"), "found\n");
    let daemon = home.ok("exec local -- 'sleep 1000 >/dev/null & echo $!'").trim().parse().unwrap();
    home.ok("stop");
    assert!(is_running(daemon));
    signal(daemon, Signal::KILL);
}

#[test]
fn a_restart_a_crash_or_a_cut_is_status_255() {
    let place = Place::local();
    let home = &place.home;
    for line in ["restart", "stop"] {
        let (exec, job) = start_reader(&place, home);
        home.ok(line);
        let ran = finished(exec);
        assert_eq!(ran.status, 255);
        assert_has(&ran.err, "cut off");
        until("the job is gone", || !is_running(job));
        assert!(!home.path("saw-end").exists());
    }
    let (mut exec, job) = start_reader(&place, home);
    home.kill_server();
    assert_eq!(until_some("it exits", || exec.try_wait().unwrap()).code(), Some(255));
    signal(job, Signal::KILL);
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_lost_link_is_status_255_even_if_the_transport_exits_with_0() {
    let far = Far::new();
    let (mut exec, job) = start_reader(&far.place, far.home());
    let _input = exec.stdin.take();
    far.route.cut();
    let ran = finished(exec);
    assert_eq!(ran.status, 255);
    assert_has(&ran.err, "cut off");
    until("the job is gone", || !is_running(job));

    far.home().configure(
        "[boxes.short]\ncommand = [\"sh\", \"-c\", \"\\\"$@\\\" | head -c 1000\", \"-\"]",
    );
    assert_has(&far.home().fails(255, "exec short -- seq 1000"), "cut off");
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn what_a_login_prints_is_no_output_and_a_refused_one_says_what_to_do() {
    let place = Place::ssh_with("IdentityFile ${HOME}/forced");
    let home = &place.home;
    let refused = home.fails(255, "exec ssh:keyless -- true");
    assert!(
        refused.contains("Permission denied") && refused.contains("attach to the box first"),
        "{refused}"
    );
    place.force("echo welcome; echo beware >&2; exec tcsh -fc \"$SSH_ORIGINAL_COMMAND\"");
    let ran = home.run("exec ssh:keyless -e SECRET=hush-hush -- 'echo out; echo err >&2; ps -eo args | grep -c hush[-]hush'");
    assert_eq!((&*ran.out, &*ran.err), ("out\n0\n", "err\n"));
}

#[test]
#[ignore = "needs Docker: run scripts/test"]
fn a_box_that_cannot_run_it_says_why() {
    let place = Place::with_image("docker", "bare");
    assert_has(&place.home.fails(255, &format!("exec {} -- true", place.name)), "has no sh");
    assert_has(&place.home.fails(255, "exec docker:missing -- true"), "No such container");
    place.home.configure("[boxes.win]\nssh = \"localhost:1\"\nremote_shell = \"cmd\"");
    assert_has(&place.home.fails(255, "exec win -- dir"), "need a POSIX sh");
}

#[test]
#[ignore = "needs sshd and rsync: run scripts/test"]
fn the_manuals_wrapper_serves_rsync_and_git() {
    let place = Place::ssh();
    let (home, manual) = (&place.home, include_str!("../../docs/files.md"));
    let block = |start: &str| {
        manual
            .split("```sh\n")
            .find(|it| it.starts_with(start))
            .unwrap()
            .split("```")
            .next()
            .unwrap()
    };
    home.write_program("bin/boxterm-rsh", block("#!/bin/sh"));
    home.configure(&format!("[boxes.web]\nssh = \"testbox\"\ncwd = \"{}\"", home.text_path("far")));
    std::fs::write(home.path("data"), random_bytes(2 << 20)).unwrap();
    home.sh_ok("mkdir far site; cp data 'site/a b'; git init -q far/app; git -C far/app -c user.name=a -c user.email=a commit -qm first --allow-empty");
    home.sh_ok(&format!("set -e\n{}", block("rsync")));
    home.sh_ok("cmp data 'far/site/a b' && rsync -a -e boxterm-rsh \"[ssh:testbox]:$HOME/far/site/\" back && cmp data 'back/a b'");
    assert_has(&home.sh_ok("git -C app log --oneline"), "first");
}

#[test]
fn a_client_written_from_the_protocol_runs_a_command_over_tcp() {
    let home = Home::new();
    let address = serve_tcp(&home, "");
    let open = |request: Message| {
        let url = format!("ws://localhost/boxes/local/exec?token={TOKEN}");
        let mut socket = tungstenite::client(url, tcp(&address)).unwrap().0;
        for message in [request, Message::binary(&b"in"[..]), Message::text(r#"{ "type": "eof" }"#)]
        {
            socket.send(message).unwrap();
        }
        let all =
            std::iter::from_fn(|| socket.read().ok()).filter(|it| it.is_text() || it.is_binary());
        Vec::from_iter(all.map(Message::into_data))
    };
    let parsed = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).unwrap();
    let got =
        open(Message::text(json!({"cmd": ["sh", "-c", "cat; exit 3"], "cwd": "/"}).to_string()));
    assert_eq!((&parsed(&got[0])["path"], &got[1][..]), (&json!("/"), &b"\x01in"[..]));
    assert_eq!(parsed(&got[2]), json!({"type": "exit", "status": 3}));
    for bad in ["{}", "[", r#"{"cmd": ["a\u0000"]}"#, r#"{"cmd": ["sh"], "env": {"a;b": ""}}"#] {
        assert_eq!(parsed(&open(Message::text(bad))[0])["code"], "bad_request", "{bad}");
    }
    let user = remote_user(&format!("ws://{address}"));
    assert_eq!(
        user.sh_ok("seq 100000 | PRIVATE=1 boxterm exec local -- 'cat; echo -$PRIVATE-'"),
        seq(100_000) + "--\n"
    );
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn pipes_take_the_right_to_type_are_audited_and_are_no_way_around_a_recording() {
    let team = Team::new(
        "audit_log = \"~/audit\"\n[boxes.host]\nssh = \"testbox\"\n[boxes.watched]\nssh = \"testbox\"\nrecord = true",
    );
    let (home, member, reader) =
        (&team.home, team.member("dev --box '*' --box here"), team.member("reader --read-only"));
    Place::set_up_ssh(home, "");
    member.write("notes", "12345");
    let (dir, uses) = (home.text_path("bin"), |place: &str| {
        [
            format!("exec {place} -- true"),
            format!("put {place} notes"),
            format!("get {place} /etc/passwd"),
        ]
    });
    reader.write("notes", "");
    for (user, place, why) in [
        (&reader, "host", "read-only"),
        (&member, "db", "named token"),
        (&member, "here", "named token"),
        (&member, "ssh:testbox", "not for the box"),
    ] {
        uses(place).iter().for_each(|line| assert_has(&user.run(line).err, why));
    }
    assert_has(&member.fails(255, "exec watched -- true"), "recorded");
    assert_has(&home.fails(255, "exec watched -- true"), "recorded");
    member.ok(&format!("put watched notes --to {dir}"));
    member.ok(&format!("get host {dir}/notes --force"));
    assert_eq!(member.sh("echo hush | boxterm exec host -- 'cat; cat; exit 4'").status, 4);

    let mut place = Place::local();
    place.name = "host".into();
    let (mut exec, job) = start_reader(&place, &member);
    let _input = exec.stdin.take();
    home.ok("token revoke dev");
    assert_has(&finished(exec).err, "revoked");
    until("the job is gone", || !is_running(job));

    let log = home.read("audit");
    let lines =
        Vec::from_iter(log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let of = |action, outcome| {
        lines.iter().find(|line| line["action"] == action && line["outcome"] == outcome).unwrap()
    };
    let brief = |line: &Value| {
        json!(["actor", "box", "path", "bytes_in", "bytes_out", "status"].map(|field| &line[field]))
    };
    assert_eq!(
        brief(of("put", "ok")),
        json!(["token:dev", "watched", format!("{dir}/notes"), 5, 0, 0])
    );
    assert_eq!(
        brief(of("get", "ok")),
        json!(["token:dev", "host", format!("{dir}/notes"), 0, 5, 0])
    );
    assert_eq!(brief(of("exec", "ok")), json!(["token:dev", "host", null, 5, 5, 4]));
    assert_eq!(
        (&of("exec", "unauthorized")["actor"], &of("put", "forbidden")["actor"]),
        (&json!("token:dev"), &json!("token:reader"))
    );
    assert!(!log.contains("hush"));
}
