use super::*;
use crate::vt::{Scanner, Token};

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
