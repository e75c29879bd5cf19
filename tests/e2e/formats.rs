//! The samples of the restart state, each brought back to life by our binary.

use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;

use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use rustix::io::{FdFlags, fcntl_setfd};
use serde_json::{Value, json};

use crate::support::*;

/// Stands in for the server that wrote `sample`: it opens all that the sample names, with a `cat` for
/// each shell, and hands over to ours. Returns the sessions as they were stored.
fn revive(home: &Home, sample: &str) -> Vec<Value> {
    home.write("state", sample);
    let mut check = home.command("serve");
    check.env("BOXTERM_CHECK_TAKE_OVER", "1").stdin(File::open(home.path("state")).unwrap());
    let checked = ran(check.output().unwrap());
    assert_eq!((checked.status, &*checked.out), (0, "boxterm can take over\n"), "{checked:?}");

    let mut lines: Vec<Value> =
        sample.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let (lock, socket) =
        (File::create(home.path("s.lock")).unwrap(), UnixListener::bind(home.path("s")).unwrap());
    socket.set_nonblocking(true).unwrap();
    lines[0]["server"]["socket_path"] = home.text_path("s").into();
    lines[0]["server"]["sockets"] =
        json!({"lock": lock.as_raw_fd(), "unix": socket.as_raw_fd(), "tcp": null});
    let (mut fds, mut terminals) = (vec![lock.as_raw_fd(), socket.as_raw_fd()], Vec::new());
    for shell in
        lines[1..].iter_mut().map(|session| &mut session["shell"]).filter(|shell| !shell.is_null())
    {
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        shell["pid"] =
            pair.slave.spawn_command(CommandBuilder::new("cat")).unwrap().process_id().into();
        if !shell["fd"].is_null() {
            shell["fd"] = pair.master.as_raw_fd().into();
            fds.extend(pair.master.as_raw_fd());
        }
        // No test may reach an engine that it did not start.
        shell.pointer_mut("/transport/route/env").into_iter().for_each(|env| *env = json!([]));
        terminals.push(pair.master);
    }
    home.write("state", &lines.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"));
    let state = File::open(home.path("state")).unwrap();
    fds.push(state.as_raw_fd());
    let mut serve = home.command("serve");
    serve.env("BOXTERM_TAKE_OVER", state.as_raw_fd().to_string());
    // SAFETY: it makes system calls alone, on descriptors that are open until this function returns.
    unsafe {
        serve.pre_exec(move || {
            Ok(fds
                .iter()
                .try_for_each(|&fd| fcntl_setfd(BorrowedFd::borrow_raw(fd), FdFlags::empty()))?)
        });
    }
    home.serve_with(serve);
    lines.split_off(1)
}

#[test]
fn the_first_released_state_is_revived_whole() {
    let home = Home::new();
    for stored in revive(&home, include_str!("../formats/handover-1.jsonl")) {
        let revived = home.session(stored["info"]["id"].as_str().unwrap());
        for (field, value) in stored["info"].as_object().unwrap() {
            let is_clock = ["age_secs", "idle_secs", "orphan_secs_left"].contains(&&**field);
            assert!(is_clock || revived[field] == *value, "{field} of {revived}");
        }
    }
    assert_eq!(home.ok("capture local/done"), "bye\n");
    let kept: String = (399..=1200).map(|number| format!("{number}\n")).collect();
    assert!(home.ok("capture local/plain --history") == kept);
    let mut panel = Panel::open(&home, "box=local&session=plain");
    assert_has(&panel.text(), "\x1b[?2004h");
    panel.send("alive\r");
    panel.see("alive\r\nalive");
    assert_has(&home.http("GET /metrics", "").1, "closes_total{reason=\"exited\"} 1\n");
}

#[test]
fn stored_counts_of_input_and_a_shell_that_was_ending_are_revived() {
    let home = Home::new();
    let stored = revive(&home, include_str!("../formats/handover-1-optional.jsonl"));
    let client = stored.iter().find_map(|session| session["counts"][0]["client"].as_str()).unwrap();
    let panel = Panel::open(&home, &format!("box=local&session=counted&client={client}"));
    assert_eq!(panel.hello["input"], json!({"received": 6, "resumed": true}));
    assert_eq!(home.close_of("local/ending")["reason"], "killed");
}
