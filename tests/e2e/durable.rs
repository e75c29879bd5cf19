//! Durable shells: what goes on while the link is down, and what the user sees of that.

use std::io::Read;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::*;

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn output_input_and_the_size_go_on_after_a_cut_with_nothing_lost_or_repeated() {
    let far = Far::new();
    let (home, dir) = (far.home(), far.home().text_path(""));
    let script = format!(
        "cd {dir}; stty -echo; echo before; until [ -e go ]; do sleep 0.02; done; seq 200000; touch printed; read a; read b; echo $a $b $(stty size); read c"
    );
    home.start(FAR, &script);
    let mut panel = Panel::open(home, "box=ssh:testbox&cols=80&rows=24");
    home.see(FAR, "before");
    panel.read_until("the first line", |panel| {
        [&panel.replay[..], &panel.live].concat().ends_with(b"before\r\n")
    });
    panel.live.clear();

    far.go_down(FAR);
    home.write("go", "");
    far.until_file("printed");
    panel.resize(90, 30);
    panel.resize(101, 31);
    // Unlike keys, what is piped waits for the link however long that takes.
    Panel::open(home, "box=ssh:testbox&tty=0").send("one\rtwo\r");
    home.session_when(FAR, "bytes_in", 8);
    home.session_when(FAR, "cols", 101);
    far.come_back(FAR);
    panel.see("one two 31 101\r\n");
    assert!(
        panel.live == (numbered_lines(200_000) + "one two 31 101\r\n").as_bytes(),
        "the output differs"
    );
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn keys_typed_during_a_long_outage_never_run_and_send_and_run_say_that_the_link_is_down() {
    let far = Far::new();
    let home = far.home();
    let mut terminal = Terminal::boxterm(home, &format!("attach {FAR}"));
    terminal.see(PROMPT);
    terminal.press("echo ran:/tmp/x");
    terminal.see("/tmp/x");
    far.go_down(FAR);
    terminal.see("the link is down");
    terminal.press("/only\recho ran:too\r");
    // Between them, these two outlast the time for which keys are kept.
    assert_has(&home.fails(1, &format!("send {FAR} --enter 'echo ran:sent'")), "is down");
    assert_has(&home.fails(124, &format!("run {FAR} --timeout 2500ms -- echo ran:run")), "is down");
    far.come_back(FAR);
    terminal.see("were dropped");
    terminal.press("echo next$((6*7))\r");
    let text = home.see(FAR, "^next42");
    assert!(!text.contains("ran:") && !text.contains("only"), "{text}");
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn every_view_shows_the_link_and_it_is_null_for_other_sessions() {
    let far = Far::new();
    let home = far.home();
    assert_eq!(home.json("new local --json").get("link"), Some(&Value::Null));
    assert!(!home.ok("ls").contains("LINK"));
    assert_eq!(home.json(&format!("new {FAR} --json"))["link"], "up");
    let events = Terminal::boxterm(home, "events");
    until("it follows the events", || {
        home.ok("keep local 1h");
        events.output().contains("\"keep\"")
    });
    let top = Tmux::running(home, 100, 24, "boxterm top", "LINK");
    let row =
        |text: &str| text.lines().find(|line| line.contains(FAR)).unwrap_or_default().to_owned();

    far.go_down(FAR);
    let listed = home.run("ls");
    assert_has(&row(&listed.out), " down ");
    assert_has(&listed.err, "the link of ssh:testbox/main is down: ");
    top.see_that("the link down", |screen| row(screen).contains(" down "));
    let metrics = home.http("GET /metrics", "").1;
    assert_has(&metrics, "boxterm_links{state=\"up\"} 0\nboxterm_links{state=\"down\"} 1\n");
    assert_has(&metrics, "boxterm_link_drops_total 1\n");

    far.come_back(FAR);
    top.see_that("the link up", |screen| row(screen).contains(" up "));
    until("both changes are events", || {
        let output = events.output();
        let events = output.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let links: Vec<_> = events
            .filter(|event| event["type"] == "link")
            .map(|event| event["session"]["link"].clone())
            .collect();
        links == ["down", "up"]
    });
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn typing_into_a_silent_link_brings_a_notice_which_leaves_no_trace_and_the_detach_key_works() {
    let far = Far::new();
    let tmux = Tmux::open(far.home(), 100, 24);
    tmux.attach(FAR);
    far.route.refuse(true);
    far.route.freeze();
    tmux.enter("echo typed$((6*7))");
    tmux.see("[boxterm: the link is down, reconnecting; Ctrl-\\ leaves]");

    // It was only slow, so no login is needed.
    far.route.thaw();
    let screen = tmux.see_that("the output", |screen| {
        screen.contains("typed42\nready>") && !screen.contains("[boxterm")
    });
    assert_eq!((screen.matches("typed42").count(), far.route.logins()), (1, 1));

    far.route.freeze();
    tmux.enter("echo again$((6*7))");
    tmux.see("the link is down");
    tmux.press("C-\\");
    assert!(!tmux.see("[detached").contains("the link is down"));
    far.come_back(FAR);
    assert_eq!(far.home().see(FAR, "again42").matches("again42").count(), 1);
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_flood_into_a_silent_link_is_not_held_up_and_what_was_skipped_is_said() {
    let far = Far::new();
    let (home, dir) = (far.home(), far.home().text_path(""));
    let script = format!(
        "cd {dir}; touch begun; until [ -e go ]; do sleep 0.02; done; seq 1500000; touch printed; exit 3"
    );
    let mut piped = home.spawn(&format!("attach {FAR} -- sh -c '{script}'"));
    far.until_file("begun");
    far.route.refuse(true);
    far.route.freeze();
    home.write("go", "");
    far.until_file("printed");
    far.route.refuse(false);

    let mut output = String::new();
    piped.stdout.take().unwrap().read_to_string(&mut output).unwrap();
    let (_, kept) =
        output.split_once("of output was skipped while the link was down]\r\n\x1b7").unwrap();
    assert!((4 << 20..5 << 20).contains(&kept.len()), "{}", kept.len());
    assert!(numbered_lines(1_500_000).ends_with(&format!("\n{kept}")));
    let ended = ran(piped.wait_with_output().unwrap());
    assert_eq!((ended.status, &home.close_of(FAR)["code"]), (255, &3.into()));
    assert_has(&ended.err, "the link to the box is down");
    assert_has(&ended.err, "some output was skipped");
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn after_skipped_output_a_full_screen_program_has_its_modes_and_redraws() {
    let far = Far::new();
    let (home, dir) = (far.home(), far.home().text_path(""));
    home.write("text", "first line\nsecond line\n");
    let tmux = Tmux::open(home, 80, 24);
    tmux.attach(FAR);
    // vim starts while the link is down, and its screen is then pushed out of the holder's buffer.
    let flood = "until [ -e .text.swp ]; do sleep 0.02; done; sleep 0.5; yes $(printf '\\033[H') | head -c 6000000; touch printed";
    tmux.enter(&format!("cd {dir}; touch begun; until [ -e go ]; do sleep 0.02; done; ({flood}) & vim -u NONE -N text"));
    far.until_file("begun");
    far.go_down(FAR);
    home.write("go", "");
    far.until_file("printed");
    far.come_back(FAR);
    tmux.see_that("vim's screen", |screen| screen.starts_with("first line\nsecond line\n~"));
    assert_eq!(tmux.show("#{alternate_on}"), "1");
    tmux.enter(":q");
    tmux.see("of output was skipped while the link was down]");
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_reader_that_pauses_slows_the_shell_and_loses_nothing() {
    let far = Far::new();
    // For longer than the holder waits for a link that is silent.
    let ran = far.home().sh(&format!("boxterm attach {FAR} -- seq 3000000 | (sleep 6; cat)"));
    assert!(ran.out == numbered_lines(3_000_000), "the output differs: {}", ran.err);
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_shell_that_exits_while_the_link_is_down_reports_its_status_and_last_output() {
    let far = Far::new();
    let home = far.home();
    for (end, status, signal) in
        [("exit 7", 7, Value::Null), ("kill -TERM $$", 143, "SIGTERM".into())]
    {
        let go = home.text_path(&format!("go{status}"));
        home.start(FAR, &format!("echo shell=$$. holder=$PPID.; until [ -e {go} ]; do sleep 0.02; done; echo last words; {end}"));
        let text = home.see(FAR, "holder=\\d+\\.");
        let [shell, holder] =
            ["shell=", "holder="].map(|label| number_after(&text, label).unwrap());
        let dir = far.holder_dir();
        far.go_down(FAR);
        std::fs::write(go, "").unwrap();
        until("the shell has exited", || !is_running(shell));
        far.route.refuse(false);
        assert_eq!(
            (home.run(&format!("wait {FAR}")).status, &home.close_of(FAR)["signal"]),
            (status, &signal)
        );
        assert_has(&home.ok(&format!("capture {FAR}")), "last words");
        until("nothing is left", || {
            !is_running(holder)
                && !dir.exists()
                && home.path("s.bridges").read_dir().unwrap().count() == 0
        });
    }
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn the_shell_gets_what_plain_ssh_would_give_it() {
    let far = Far::new();
    let show = "env | grep -v '^SSH_C' | sed 's/pts.*//' | sort; stty -a; umask; pwd; grep '^Sig[BI]' /proc/self/status; ls /proc/self/fd; echo done";
    let [plain, durable] = ["--no-durable", "--durable"].map(|flag| {
        let line = format!("stty erase ^H -ixon intr undef; env -u LANG boxterm attach {FAR} {flag} -- sh -c {}; stty sane", shell_words::quote(show));
        let mut terminal = Terminal::open(far.home(), &format!("sh -c {}", shell_words::quote(&line)), 80, 24);
        let shown = terminal.see("done");
        far.home().close_of(FAR);
        shown[shown.find("HOME=").unwrap()..].to_owned()
    });
    assert_has(&plain, "erase = ^H");
    assert_eq!(durable, plain);
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn it_is_off_by_default_and_a_flag_wins_over_a_box_and_that_over_the_setting() {
    let place = Place::ssh();
    let home = &place.home;
    let is_durable = |line: &str| home.json(&format!("new {line} --json"))["link"] == "up";
    let boxes = "[boxes.on]\nssh = \"testbox\"\ndurable = true\n[boxes.off]\nssh = \"testbox\"\ndurable = false";
    home.configure(boxes);
    assert_eq!(
        ["ssh:testbox/a", "on/a", "on/b --no-durable", "off/a --durable"].map(is_durable),
        [false, true, false, true]
    );
    home.configure(&format!("durable = true\n{boxes}"));
    home.ok("restart");
    assert_eq!(["ssh:testbox/b", "off/b", "local"].map(is_durable), [true, false, false]);
    assert_has(
        &home.http("POST /sessions", r#"{"box": "off", "session": "c", "durable": true}"#).1,
        r#""link":"up""#,
    );
    assert_eq!(Panel::open(home, "box=off&session=d&durable=1").hello["durable"], true);

    Terminal::boxterm(home, "attach ssh:testbox/a --durable")
        .see("not durable, as it was running already");
    home.enter("ssh:testbox/a", "kill -KILL $PPID");
    assert_has(home.close_of("ssh:testbox/a")["message"].as_str().unwrap(), "--durable");
}

#[test]
fn other_kinds_of_box_and_a_timeout_of_nothing_are_refused() {
    let home = Home::new();
    assert_has(&home.fails(2, "serve --durable-timeout 0s"), "1s or more");
    assert_has(
        &home.fails(1, "new docker:db --durable"),
        "a docker box cannot be durable\n  these kinds can: ssh, kube",
    );
    home.configure("[boxes.here]\nlocal = true\ndurable = true");
    assert_has(&home.fails(1, "new here"), "only these kinds take it: ssh, kube");
}

#[test]
#[ignore = "needs a cluster: run scripts/test"]
fn in_a_kube_pod_a_shell_outlives_kubectl_and_a_deleted_pod_is_box_stopped() {
    let place = Place::durable_kube();
    let (home, id) = (&place.home, place.id("main"));
    let bridge = home.json(&format!("new {id} --json"))["pid"].as_u64().unwrap();
    home.enter(&id, "kept=yes");
    for (number, fault) in [Signal::KILL, Signal::STOP].into_iter().enumerate() {
        home.still_works(&id);
        signal(children_of(bridge)[0], fault);
        home.enter(&id, &format!("echo ${{kept}}{number}"));
        home.see(&id, &format!("yes{number}"));
    }
    assert_eq!(place.inside("ls /tmp/boxterm-*").out, "socket\n");
    place.tool(&format!("delete --wait=false pod {}", place.container()));
    let close = home.close_of(&id);
    assert_eq!((&close["reason"], &close["left_running"]), (&"box_stopped".into(), &Value::Null));
    assert_has(close["message"].as_str().unwrap(), "the pod");
}

#[test]
#[ignore = "needs a cluster: run scripts/test"]
fn in_a_kube_pod_with_no_python_the_start_fails_and_says_so() {
    let place = Place::kube();
    assert_has(
        &place.home.fails(1, &format!("new {} --durable", place.name)),
        "needs Python 3.6 or later",
    );
    assert_eq!(place.home.close_of(&place.id("main"))["reason"], "start_failed");
}
