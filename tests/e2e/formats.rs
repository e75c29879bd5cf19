//! The samples of the restart state and of shared memory, each brought back to life by our binary.

use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;

use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use rustix::io::{FdFlags, fcntl_setfd};
use serde_json::{Value, json};

use crate::support::*;

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats");

/// Opens all that one line names, and points it at that.
fn stand_in(home: &Home, line: &mut Value) -> Vec<File> {
    let mut files = Vec::new();
    if line.pointer("/held/pty").is_some_and(|pty| !pty.is_null()) {
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let cat = pair.slave.spawn_command(CommandBuilder::new("cat")).unwrap();
        line["held"]["hold"]["pid"] = cat.process_id().into();
        // SAFETY: `pair` keeps it open.
        let master = unsafe { BorrowedFd::borrow_raw(pair.master.as_raw_fd().unwrap()) };
        files.push(File::from(master.try_clone_to_owned().unwrap()));
        line["held"]["pty"] = files[0].as_raw_fd().into();
    }
    if let Some(held) = line.get_mut("held") {
        let name = held["hold"]["record"]["info"]["session"].as_str().unwrap_or("server");
        let mut memory = std::fs::read(format!("{SAMPLES}/memory-1-{name}.bin")).unwrap();
        // Its deadline is by the clock of the machine that wrote it.
        memory[8..16].fill(0);
        std::fs::write(home.path(name), memory).unwrap();
        files.push(File::options().read(true).write(true).open(home.path(name)).unwrap());
        held["memory"] = files.last().unwrap().as_raw_fd().into();
    }
    files
}

/// Asks our binary whether it could take over, as a running server does.
fn check(home: &Home, sample: &str) -> Ran {
    home.write("state", sample);
    let mut check = home.command("serve");
    check.env("BOXTERM_CHECK_TAKE_OVER", "1").stdin(File::open(home.path("state")).unwrap());
    ran(check.output().unwrap())
}

/// Stands in for the server that wrote `sample`: it opens all that the sample names, with a `cat` for
/// each shell, and hands over to ours. Returns the sessions as they were stored.
fn revive(home: &Home, sample: &str) -> Vec<Value> {
    let checked = check(home, sample);
    assert_eq!((checked.status, &*checked.out), (0, "boxterm can take over\n"), "{checked:?}");

    let mut lines: Vec<Value> =
        sample.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let (lock, socket) =
        (File::create(home.path("s.lock")).unwrap(), UnixListener::bind(home.path("s")).unwrap());
    socket.set_nonblocking(true).unwrap();
    lines[0]["server"]["socket_path"] = home.text_path("s").into();
    lines[0]["server"]["sockets"] =
        json!({"lock": lock.as_raw_fd(), "unix": socket.as_raw_fd(), "tcp": null});
    let mut files: Vec<File> = Vec::new();
    lines[1..].iter_mut().for_each(|line| files.extend(stand_in(home, line)));
    lines[0]["server"]["keeper"] = Value::Null;
    let mut fds: Vec<_> = files.iter().chain([&lock]).map(File::as_raw_fd).collect();
    fds.push(socket.as_raw_fd());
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
fn the_state_from_before_the_keeper_is_refused_with_the_upgrade_step() {
    let checked = check(&Home::new(), include_str!("../formats/handover-1.jsonl"));
    assert_eq!(checked.status, 1);
    assert_has(&checked.err, "restart into 0.2.0 first");
}

#[test]
fn the_second_state_is_revived_whole_with_its_shared_memory() {
    let home = Home::new();
    let stored = revive(&home, include_str!("../formats/handover-2.jsonl"));
    let mut done = stored[3]["closed"].clone();
    // The sample is from before these fields.
    let added = json!({
        "link": null, "status": null, "labels": {}, "foreground": null, "cwd": null, "busy": null,
        "keep_while_busy": false, "recorded": false, "kept_output": "seen",
    });
    done.as_object_mut().unwrap().extend(added.as_object().unwrap().clone());
    assert_eq!(home.session("local/done"), done);
    assert_eq!(home.ok("capture local/done"), "bye\n");
    let plain = home.session("local/plain");
    let shown = ["title", "cols", "bytes_in"].map(|field| plain[field].clone());
    assert_eq!(shown, [json!("titled"), json!(100), json!(6)]);
    // The query at its end was still to be answered, and `cat`'s terminal echoes the answer.
    let kept: String = (200..=1200).map(|number| format!("{number}\n")).collect();
    assert_eq!(home.see("local/plain", ";5R"), kept + "wide^[[30;5R\n");
    let panel = Panel::open(&home, "box=local&session=plain&client=typist");
    assert_has(&panel.text(), "\x1b[?2004h");
    assert_eq!(panel.hello["input"], json!({"received": 6, "resumed": true}));
}

#[test]
fn a_close_that_a_keeper_added_to_the_history_is_read() {
    let home = Home::new();
    home.write("s.history", include_str!("../formats/history-1-keeper.jsonl"));
    home.serve("");
    let close = home.close_of("local/timed");
    assert_eq!(
        (&close["reason"], &close["at"]),
        (&json!("orphaned"), &json!("2026-12-25T16:37:08Z"))
    );
}
