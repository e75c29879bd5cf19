//! A view against our own model. `web/test/sizes.test.js` judges it with another terminal.

use proptest::prelude::*;

use super::*;
use crate::term::noise;

fn size() -> impl Strategy<Value = Size> {
    (2..30u16, 1..9u16).prop_map(|(cols, rows)| Size { cols, rows })
}

fn output() -> impl Strategy<Value = Vec<u8>> {
    let sequence =
        "\x1b\\[([0-3](;[1-9])?[@ABHJKLMPSTXrs]|4[hl]|\\?(6|7|47|69|1049|2004)[hl])|\x1b[78Mc]";
    let text = prop_oneof!["(界|x|👍🏽| |\r\n){1,20}", sequence].prop_map(String::into_bytes);
    proptest::collection::vec(prop_oneof![9 => text, 1 => noise(3)], 0..40)
        .prop_map(|pieces| pieces.concat())
}

fn lines_after(bytes: &[u8], size: Size) -> String {
    let mut terminal = Model::new(size, 0);
    terminal.screen.record(Detail::Text, 0, 0);
    bytes.chunks(PIECE).for_each(|piece| terminal.feed(piece));
    String::from_utf8(terminal.screen.into_all_lines()).unwrap()
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn no_output_at_any_sizes_makes_it_fail_or_leaves_another_screen(
        window in size(),
        steps in proptest::collection::vec((output(), size()), 1..5),
    ) {
        let mut out = Vec::new();
        let mut view = View::open(window, None, Scanner::default(), window, &mut out);
        for (bytes, size) in steps {
            view.resize(size);
            view.feed(&bytes, &mut out);
            view.draw(window, Instant::now() + HOLD_FOR, &mut out);
        }
        view.resize(window);
        let rows = |model: &Model| String::from_utf8(model.paint_screen(Detail::Text, false)).unwrap();
        let (expected, mut terminal, mut out) = (rows(&view.model), Model::new(window, 0), Vec::new());
        view.close(window, false, &mut out);
        terminal.feed(&out);
        prop_assert_eq!(rows(&terminal), expected);
    }
}

#[test]
fn past_its_limit_a_line_says_how_much_has_not_been_kept() {
    let (window, line) = (Size::DEFAULT, "x".repeat(78) + "\r\n");
    let mut view = View::open(window, None, Scanner::default(), window, &mut Vec::new());
    (0..70).for_each(|_| view.feed(line.repeat(1000).as_bytes(), &mut Vec::new()));
    let mut out = Vec::new();
    view.close(window, false, &mut out);
    assert!(out.len() < MAX_SCROLLBACK + 4096);
    assert!(
        lines_after(&out[..200], window)
            .starts_with("[boxterm: 1.3 MiB of output was skipped]\nxxx")
    );
}
