use super::*;
use crate::term::{Scanner, Token};

const EVERYTHING: &str = "\x1b[>1u\x1b[?1;2004;1002;1006;1004;6h\x1b[?25;7l\x1b=\x1b[4h\x1b[>4;2m\
    \x1b[5 q\x1b[2;9r\x1b(0\x0e\x1b[31m\x1b]8;;http://x\x07\x1b[?1049h\x1b[>3u\x1b[?2026h";

fn feed(modes: &mut Modes, bytes: &[u8]) {
    Scanner::default().scan(bytes, |token, _| {
        if let Token::Sequence(sequence) = token {
            modes.apply(&sequence);
        }
    });
}

fn after(output: &str) -> Modes {
    let mut modes = Modes::default();
    feed(&mut modes, output.as_bytes());
    modes
}

fn undo(modes: &Modes) -> String {
    let mut out = Vec::new();
    modes.write_undo(&mut out);
    String::from_utf8(out).unwrap()
}

#[test]
fn undoing_leaves_nothing_set() {
    let undone = after(&format!("{EVERYTHING}{}", undo(&after(EVERYTHING))));
    assert_eq!(undone, Modes::default());
}

#[test]
fn only_what_is_set_is_undone() {
    assert_eq!(undo(&after("\x1b[?1049h\x1b[?1000h\x1b[?1000;1049l\x1b[1mx\x1b[m")), "");
    assert_eq!(undo(&after("\x1b[?2004h\x1b]11;#102030\x07")), "\x1b[?2004l\x1b]111\x1b\\");
}

#[test]
fn the_blind_reset_covers_every_mode() {
    let reset = after(&format!("{EVERYTHING}\x1b[<99u\x1b[?1049l{RESET_MODES}"));
    assert_eq!(reset, Modes::default());
}

#[test]
fn each_screen_has_its_own_keyboard_flags() {
    assert_eq!(after("\x1b[>1u\x1b[?1049h\x1b[>3u\x1b[=8;2u").kitty_flags(), 11);
    assert_eq!(after("\x1b[>1u\x1b[?1049h\x1b[>3u\x1b[?1049l").kitty_flags(), 1);
}

#[test]
fn stacks_are_bounded() {
    let modes = after(&"\x1b[>1u\x1b[22t".repeat(5000));
    assert_eq!(modes.kitty[0].pushed_over.len(), MAX_KITTY_DEPTH);
    assert_eq!(modes.title_stack.len(), MAX_TITLE_DEPTH);
}

#[test]
fn a_popped_title_comes_back() {
    assert_eq!(after("\x1b]0;shell\x07\x1b[22;0t\x1b]2;vim\x07\x1b[23;0t").title, "shell");
}

const UNLISTED: &str = "\x1b[?69;7727h\x1b[?8l\x1b[2h\x1b[12l\x1b[>1;2m\x1b[>1s\x1b G\x1b(A\x1b*0\x1bn\
    \x1b]22;pointer\x07\x1b]17;#102030\x07\x1b]9;4;1;50\x07";

#[test]
fn modes_that_are_on_no_list_are_undone_too() {
    let undo = undo(&after(UNLISTED));
    for part in ["[?69l", "[?7727l", "[?8h", "[2l", "[12h", "[>1m", " F", "(B", "*B", "]9;4;0"] {
        assert!(undo.contains(&format!("\x1b{part}")), "{part} in {undo:?}");
    }
    assert_eq!(after(&format!("{UNLISTED}{undo}")), Modes::default());
}

#[test]
fn all_that_is_remembered_is_set_again() {
    let set = format!(
        "\x1b[?1000h\x1b[?1000;7s\x1b[?1000l\x1b]7;file:///old\x07\x1b]7;file:///srv\x07{UNLISTED}"
    );
    let mut written = Vec::new();
    after(&set).write(&mut written);
    let written = String::from_utf8(written).unwrap();
    assert!(written.contains("\x1b]7;file:///srv\x1b\\") && !written.contains("old"));
    assert_eq!(after(&written), after(&set));
    assert_eq!(after(&format!("{written}\x1b[?1000r")).private(1000), Some(true));
}

#[test]
fn a_query_or_a_control_is_never_remembered() {
    let mut written = Vec::new();
    after("\x1b]17;?\x07\x1b]22;?pointer\x07\x1b]7;a\u{9b}6n\x07\x1b[?3h").write(&mut written);
    assert_eq!(written, b"\x1b]7;a6n\x1b\\");
}
