//! Replay against our own model. `web/test/replay.test.js` judges it with another terminal.

mod replays;
mod screen;
mod scrollback;

use proptest::prelude::*;

use super::*;
use crate::term::emulator::{FAULT, finish, step};
use crate::term::{is_one_off, noise};

const SIZE: Size = Size { cols: 20, rows: 6 };

fn new_output(capacity: usize, size: Size) -> Output {
    Output::new(&Memory::private(Output::ring_len(capacity)), capacity, size)
}

fn output_of(capacity: usize, bytes: &[u8]) -> Output {
    let mut output = new_output(capacity, SIZE);
    print(&mut output, bytes);
    output
}

fn print(output: &mut Output, bytes: &[u8]) {
    let mut rest = bytes;
    while !rest.is_empty() {
        if output.needs_room() {
            // A restart can abandon an eviction at any step.
            let mut abandoned =
                Box::pin(async { output.clone().open().await.prepare_eviction().await });
            let _ = (0..rest.len() % 3).find_map(|_| step(abandoned.as_mut()));
            drop(abandoned);
            let eviction = finish(open(output).prepare_eviction());
            output.evict(eviction);
        }
        let (batch, later) = rest.split_at(rest.len().min(output.room()));
        output.append(batch);
        rest = later;
    }
}

fn open(output: &Output) -> snapshot::Snapshot {
    finish(output.clone().open())
}

/// What a client ends up with: the replay, then what follows live.
fn received(output: &Output, replay: Replay) -> Vec<u8> {
    [replay.bytes, output.bytes(replay.offset..output.end())].concat()
}

/// Printed last by tests that compare two states, which must not both be blank for some other reason.
const MARK: &str = "\x18\x1b(B\x1b[4l\r#!";

#[track_caller]
fn assert_same_state(came_back: &[u8], stayed: &[u8]) {
    assert_eq!(state_after(came_back), state_after(stayed));
    let [came_back, stayed] =
        [came_back, stayed].map(|bytes| state_after(&[bytes, MARK.as_bytes()].concat()));
    assert!(came_back == stayed && stayed.contains("#!"), "{came_back} against {stayed}");
}

fn shows_mark(model: &Model) -> bool {
    String::from_utf8_lossy(&model.dump()).contains("#!")
}

fn state_after(bytes: &[u8]) -> String {
    let mut terminal = Model::new(SIZE, 0);
    terminal.feed(bytes);
    String::from_utf8_lossy(&terminal.dump()).escape_debug().to_string()
}

/// Output such as programs print: whole sequences, in any order.
fn program() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "text ",
        "a long line that has to wrap",
        "界",
        "e\u{301}",
        "\r\n",
        "\n",
        "\r",
        "\t",
        "\x08",
        "\x07",
        "\x1b[m",
        "\x1b[1;31m",
        "\x1b[4:3;58:5:9m",
        "\x1b[5;48;2;1;2;3m",
        "\x1b[K",
        "\x1b[1J",
        "\x1b[J",
        "\x1b[H",
        "\x1b[3;9H",
        "\x1b[2A",
        "\x1b[L",
        "\x1b[M",
        "\x1b[2;5r",
        "\x1b[r",
        "\x1bM",
        "\x1b7",
        "\x1b8",
        "\x1b[?1049h",
        "\x1b[?1049l",
        "\x1b[?25l",
        "\x1b[?1002;1006;1004h",
        "\x1b[?1004l",
        "\x1b[?2004h",
        "\x1b(0",
        "\x1b(B",
        "\x1b[6n",
        "\x1b]2;title\x07",
        "\x1b=",
        "\x1b]11;#102030\x07",
        "\x1b[>4;2m",
        "\x1b[?7l",
        "\x1b[?7h",
        "\x1b[3 q",
    ];
    let pieces = proptest::collection::vec(proptest::sample::select(PIECES), 0..150);
    pieces.prop_map(|pieces| pieces.concat())
}

fn scrolling() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "word ",
        "界界界界界界界界界界界",
        "\r\n",
        "\r\n",
        "\n",
        "\t",
        "\x1b[0m",
        "\x1b[1m",
        "\x1b[44m",
        "\x1b[32m",
        "\x1b[K",
    ];
    let pieces = proptest::collection::vec(proptest::sample::select(PIECES), 0..400);
    // Half are as from a raw terminal, with no carriage returns.
    (pieces, any::<bool>()).prop_map(|(pieces, is_raw)| match is_raw {
        true => pieces.concat().replace(['\r', '\t'], "").replace('界', "x"),
        false => pieces.concat(),
    })
}
