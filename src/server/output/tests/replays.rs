//! What a returning client is sent, and what a query is answered.

use super::*;
use crate::term::PlainText;

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn a_client_that_came_back_matches_one_that_stayed(text in program(), cut: prop::sample::Index) {
        let bytes = text.into_bytes();
        let (before, after) = bytes.split_at(cut.index(bytes.len() + 1));
        let output = output_of(64, before);
        let replay = finish(open(&output).full_replay(SIZE, None));
        let dirty = b"old text\x1b[?1049h\x1b[2;3r\x1b[7m\x1b(0\x1b[?1000h\x1b]0;half";
        let came_back = [dirty, &received(&output, replay)[..], after].concat();
        assert_same_state(&came_back, &bytes);
    }

    #[test]
    fn a_resume_from_any_offset_loses_nothing(text in program(), cuts: [prop::sample::Index; 2]) {
        let bytes = text.into_bytes();
        let mut cuts = cuts.map(|cut| cut.index(bytes.len() + 1));
        cuts.sort_unstable();
        let [left, back] = cuts;
        let output = output_of(8192, &bytes[..back]);
        let replay = finish(open(&output).resume_replay(Offset(left as u64), false, false)).unwrap();
        let resumed = [&bytes[..left], &received(&output, replay), &bytes[back..]].concat();
        assert_same_state(&resumed, &bytes);
    }

    #[test]
    fn a_client_that_starts_at_any_offset_gets_whole_tokens(text in program(), cuts: [prop::sample::Index; 2]) {
        let bytes = text.as_bytes();
        let mut cuts = cuts.map(|cut| cut.index(bytes.len() + 1));
        cuts.sort_unstable();
        let (from, back) = (Offset(cuts[0] as u64), cuts[1]);
        let output = output_of(8192, &bytes[..back]);
        let mut replay = finish(open(&output).resume_replay(from, false, false)).unwrap();
        replay.prepend(finish(open(&output).unfinished_at(from)));
        let mut plain = PlainText::new(true);
        let sent = [&received(&output, replay), &bytes[back..]].concat();
        Scanner::default().scan(&sent, |token, _| plain.push(&token));
        prop_assert_eq!(plain.text, finish(output_of(8192, bytes).text_since(from, true)));
    }

    #[test]
    fn text_that_is_read_in_two_parts_is_all_there(text in program(), cut: prop::sample::Index) {
        let since = |bytes, offset| finish(output_of(8192, bytes).text_since(Offset(offset), true));
        let (bytes, cut) = (text.as_bytes(), cut.index(text.len() + 1));
        let parts = since(&bytes[..cut], 0) + &since(bytes, cut as u64);
        // Where a line that is drawn over ends depends on what came before.
        prop_assert_eq!(parts.replace('\n', ""), since(bytes, 0).replace('\n', ""));
    }

    #[test]
    fn a_flood_that_passed_through_unread_comes_back_exactly(setup in program(), flood in scrolling()) {
        let bytes = (setup + "\x1b[r" + &flood.repeat(3)).into_bytes();
        let output = output_of(600, &bytes);
        let replay = finish(open(&output).full_replay(SIZE, None));
        assert_same_state(&received(&output, replay), &bytes);
    }

    #[test]
    fn no_bytes_put_a_one_off_effect_into_a_replay(bytes in noise(200), cols in 2..30u16, rows in 1..9u16) {
        let mut output = output_of(8192, &bytes);
        output.resize(Size { cols, rows });
        print(&mut output, &bytes);
        let mut effects = Vec::<u8>::new();
        Scanner::default().scan(&finish(open(&output).full_replay(SIZE, None)).bytes, |token, _| match token {
            Token::Text(text) => effects.extend(text.iter().filter(|&&byte| byte == 7)),
            Token::Sequence(sequence) if is_one_off(&sequence) => effects.extend(sequence.bytes),
            Token::Sequence(_) => {}
        });
        prop_assert_eq!(effects, Vec::<u8>::new());
    }

    #[test]
    fn the_next_server_replays_the_same(
        parts in proptest::collection::vec((program(), 1..60usize, proptest::option::of((8..30u16, 2..9u16))), 1..4),
        capacity in prop_oneof![Just(64), Just(8192)],
    ) {
        let memory = Memory::shared(Output::ring_len(capacity)).unwrap();
        let (mut stayed, mut output) = (new_output(capacity, SIZE), Output::new(&memory, capacity, SIZE));
        for (text, times, size) in parts {
            for output in [&mut stayed, &mut output] {
                print(output, text.repeat(if capacity > 64 { times } else { 1 }).as_bytes());
                size.into_iter().for_each(|(cols, rows)| output.resize(Size { cols, rows }));
            }
            output = Output::recover(&Memory::open(memory.fd().unwrap()).unwrap(), capacity).unwrap();
            prop_assert_eq!((&stayed.modes.title, stayed.size(), stayed.end()), (&output.modes.title, output.size(), output.end()));
            let [before, after] = [&stayed, &output].map(|output| finish(open(output).full_replay(SIZE, None)));
            prop_assert_eq!(before.offset, after.offset);
            assert_same_state(&before.bytes, &after.bytes);
        }
    }
}

#[test]
fn a_replay_never_wipes_the_scrollback() {
    let replay = finish(open(&output_of(4096, b"a\x1b[3Jb\x1bcc")).full_replay(SIZE, None));
    let text = String::from_utf8(replay.bytes).unwrap();
    assert!(!text.contains("[3J") && !text.contains("\x1bc"), "{text:?}");
}

#[test]
fn focus_reports_that_were_turned_off_again_are_never_turned_on() {
    let replay =
        finish(open(&output_of(4096, b"\x1b[?1004hvim\x1b[?1004l")).full_replay(SIZE, None));
    assert!(!String::from_utf8(replay.bytes).unwrap().contains("1004h"));
}

#[test]
fn the_rest_of_a_string_whose_start_is_gone_is_swallowed() {
    let output = output_of(4096, format!("before\x1b]52;c;{}", "A".repeat(9000)).as_bytes());
    let replay = finish(open(&output).full_replay(SIZE, None));
    let came_back = [&received(&output, replay)[..], b"AAAA\x07after"].concat();
    assert_same_state(&came_back, b"beforeafter");
}

#[test]
fn a_query_is_answered_for_the_moment_it_was_asked() {
    let mut output = new_output(4096, SIZE);
    let asked = b"ab\x1b[6n\r\nc\x1b[6n\x1b]11;#102030\x07\x1b]11;?\x07\x1b[?25$p\x1b[?25l";
    let queries = output.append(asked);
    let answers: Vec<_> =
        queries.into_iter().map(|asked| finish(open(&output).answer(asked))).collect();
    assert_eq!(
        answers,
        ["\x1b[1;3R", "\x1b[2;2R", "\x1b]11;rgb:1010/2020/3030\x07", "\x1b[?25;1$y"]
    );
}

#[test]
fn the_terminal_is_left_to_say_where_an_emoji_sequence_ends() {
    for (prompt, way_back) in [("👩‍💻 👍🏽 $ ", "$\x1b[1C"), ("👍🏽 $ ls\x08\x08", "ls\r👍🏽 $ ")]
    {
        let mut output = output_of(4096, prompt.as_bytes());
        output.resize(Size { cols: 30, ..SIZE });
        let replay =
            String::from_utf8(finish(open(&output).full_replay(SIZE, None)).bytes).unwrap();
        assert!(replay.ends_with(way_back), "{replay:?}");
    }
}

#[test]
fn a_terminal_that_takes_the_keyboard_reset_for_restore_cursor_loses_no_text() {
    let replay =
        String::from_utf8(finish(open(&output_of(64, b"new")).full_replay(SIZE, None)).bytes);
    let replay = replay.unwrap().replace("\x1b[<99u", "\x1b[u");
    let terminal = output_of(4096, format!("one\r\ntwo\r\n{replay}").as_bytes());
    assert_eq!(finish(open(&terminal).history_text(false)), "one\ntwo\n\nnew\n");
}
