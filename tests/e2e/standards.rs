//! What HTTP and RFC 6455 ask of a server.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use rustix::net::Shutdown;

use crate::support::*;

fn all_of(mut stream: impl Read) -> String {
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn a_handshake_of_another_version_is_told_ours() {
    let home = Home::new();
    home.serve("");
    let mut stream = UnixStream::connect(home.path("s")).unwrap();
    let handshake = "GET /terminal?box=local HTTP/1.1\r\nHost: x\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
        Sec-WebSocket-Version: 8\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";
    stream.write_all(handshake.as_bytes()).unwrap();
    let answer = all_of(stream);
    assert_has(&answer, "HTTP/1.1 426");
    assert_has(&answer, "sec-websocket-version: 13\r\n");
}

#[test]
fn a_broken_frame_is_closed_with_its_code_and_harms_no_shell() {
    let home = Home::new();
    home.ok("new local");
    // Text that is not UTF-8, a reserved opcode, and a frame with no mask.
    for (frame, code) in
        [(&b"\x81\x81\0\0\0\0\xff"[..], 1007), (b"\x83\x80\0\0\0\0", 1002), (b"\x82\x01x", 1002)]
    {
        let mut panel = Panel::open(&home, "box=local");
        panel.socket.get_mut().write_all(frame).unwrap();
        panel.read_to_end();
        assert_eq!(panel.close_code, Some(code), "{frame:?}");
    }
    assert_eq!(home.session_when("local/main", "clients", 0)["bytes_in"], 0);
}

#[test]
fn a_client_that_half_closes_is_answered_and_one_that_goes_is_not_waited_for() {
    let home = Home::new();
    let address = serve_tcp(&home, "");
    home.start("local", "exec cat");
    let request = |word: &str| {
        format!(
            "GET /sessions/local/main/wait?for={word} HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\n\r\n"
        )
    };
    let is_awaited = || home.session("local/main")["orphan_secs_left"].is_null();
    // A socket of either kind, to be shut down alike.
    let connect = |over_tcp: bool, word: &str| {
        let mut stream = std::fs::File::from(match over_tcp {
            true => OwnedFd::from(tcp(&address)),
            false => UnixStream::connect(home.path("s")).unwrap().into(),
        });
        stream.write_all(request(word).as_bytes()).unwrap();
        stream
    };
    for (over_tcp, word) in [(false, "one"), (true, "two")] {
        let waiting = connect(over_tcp, word);
        rustix::net::shutdown(&waiting, Shutdown::Write).unwrap();
        until("it waits", is_awaited);
        home.enter("local", word);
        let answer = all_of(waiting);
        assert!(
            answer.starts_with("HTTP/1.1 200 OK\r\n") && answer.contains("matched"),
            "{answer}"
        );

        let leaving = connect(over_tcp, "never");
        until("it waits", is_awaited);
        drop(leaving);
        until("the wait has ended", || !is_awaited());
    }
}
