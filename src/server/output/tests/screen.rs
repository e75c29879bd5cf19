//! What the model makes of output.

use super::*;

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn skipping_lines_changes_nothing(setup in program(), flood in scrolling()) {
        let [mut skipping, mut thorough] = [(); 2].map(|()| Model::new(SIZE, 0));
        skipping.feed(setup.as_bytes());
        skipping.feed_scrolling(flood.as_bytes());
        thorough.feed((setup + &flood).as_bytes());
        prop_assert_eq!(skipping.offset(), thorough.offset());
        prop_assert_eq!(skipping.dump(), thorough.dump());
        skipping.feed(MARK.as_bytes());
        prop_assert!(shows_mark(&skipping));
    }

    #[test]
    fn a_run_of_ascii_lands_as_the_emulator_would_put_each_character(text in program(), insert: bool) {
        let text = format!("{}{text}\x1b[2b", if insert { "\x1b[4h" } else { "" });
        let [mut direct, mut slow] = [(); 2].map(|()| Model::new(SIZE, 0));
        direct.feed(text.as_bytes());
        Scanner::default().scan(text.as_bytes(), |token, _| match token {
            Token::Text(text) => slow.screen.interpret(text, &slow.modes),
            Token::Sequence(sequence) => slow.feed(sequence.bytes),
        });
        prop_assert_eq!(direct.dump(), slow.dump());
        direct.feed(MARK.as_bytes());
        prop_assert!(shows_mark(&direct));
    }

    #[test]
    fn no_bytes_at_any_sizes_make_the_emulator_fail(
        steps in proptest::collection::vec((noise(30), program(), 2..30u16, 1..9u16), 1..5),
    ) {
        let mut output = new_output(256, SIZE);
        for (noise, text, cols, rows) in steps {
            print(&mut output, &[&noise, text.as_bytes()].concat());
            output.resize(Size { cols, rows });
            prop_assert!(finish(open(&output).screen_text(false, false)).lines().count() <= usize::from(rows));
        }
    }
}

#[test]
fn a_fault_in_the_emulator_costs_the_screen_and_keeps_the_modes() {
    let output = output_of(4096, format!("\x1b[?2004hlost{FAULT}\x1b[mkept").as_bytes());
    assert_eq!(finish(open(&output).screen_text(false, false)), "kept\n");
    assert!(
        String::from_utf8(finish(open(&output).screen_replay(SIZE, None)).bytes)
            .unwrap()
            .contains("[?2004h")
    );
}

#[test]
fn a_control_inside_a_sequence_acts_once() {
    assert_eq!(
        finish(open(&output_of(4096, b"a\x1b[\t\nKb")).screen_text(false, false)),
        "a\n        b\n"
    );
}

#[test]
fn a_line_whose_rest_was_pushed_off_the_screen_joins_no_other() {
    let bytes = b"a long line that has to wrap\x1b[H\x1b[5L\x1b[M\x1b[6Hnext";
    assert!(
        finish(open(&output_of(4096, bytes)).screen_text(false, true)).ends_with("has\nnext\n")
    );
}

#[test]
fn marks_links_and_repeats_are_bounded() {
    let marks = "\u{301}".repeat(100_000);
    let link = format!("\x1b]8;;http://{}\x07", "x".repeat(100_000));
    let output = output_of(4096, format!("e{marks}{link}x\x1b[65535b").as_bytes());
    assert!(finish(open(&output).screen_replay(SIZE, None)).bytes.len() < 600);
    assert_eq!(finish(open(&output).screen_text(false, true)).matches('x').count(), 21);
}

fn screen_after(bytes: &str) -> String {
    finish(open(&output_of(4096, bytes.as_bytes())).screen_text(false, false))
}

#[test]
fn each_screen_keeps_its_own_saved_cursor() {
    assert_eq!(screen_after("\x1b[?1049h\x1b[4;1H\x1b7\x1b[?1049l\x1b[?1049h\x1b8x"), "\n\n\nx\n");
}

#[test]
fn left_and_right_margins_confine_scrolling_and_come_back() {
    let split = "a|1\r\nb|2\r\nc|3\x1b[?69h\x1b[3;9s\x1b[1;3r";
    assert_eq!(screen_after(&format!("{split}\x1b[1;3H\x1b[M")), "a|2\nb|3\nc|\n");
    assert_eq!(screen_after(&format!("{split}\x1b[T\x1b[?69l\x1b[S")), "b|1\nc|2\n");
    let bytes = format!("{split}{}\x1b[3;3H\n\rx", "\x1b[m".repeat(99)).into_bytes();
    let output = output_of(64, &bytes);
    assert_eq!(finish(open(&output).screen_text(false, false)), "a|2\nb|3\nc|x\n");
    assert_same_state(&finish(open(&output).full_replay(SIZE, None)).bytes, &bytes);
}

#[test]
fn a_wide_character_that_is_pushed_off_the_row_takes_no_other_with_it() {
    let row = format!("ab{}界", ".".repeat(16));
    assert_eq!(screen_after(&format!("{row}\x1b[2G\x1b[4hX")), format!("aXb{}\n", ".".repeat(16)));
}

#[test]
fn a_row_that_was_widened_is_erased_whole() {
    let mut output = output_of(4096, b"\x1b[?1049h\x1b[44m\x1b[2J\x1b[m");
    output.resize(Size { cols: 30, ..SIZE });
    print(&mut output, b"\x1b[2J");
    assert_eq!(finish(open(&output).screen_text(true, false)), "");
}
