//! Replay against our own model. `web/test/replay.test.js` judges it with another terminal.

use proptest::prelude::*;

use super::*;
use crate::term::emulator::{FAULT, finish, step};
use crate::term::testing::noise;
use crate::term::{PlainText, is_one_off};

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
                Box::pin(async { Snapshot::open(output.clone()).await.prepare_eviction().await });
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
    finish(Snapshot::open(output.clone()))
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
    fn a_terminal_that_has_shown_another_session_is_redrawn_exactly(text in program(), cuts: [prop::sample::Index; 2]) {
        let bytes = text.into_bytes();
        let mut cuts = cuts.map(|cut| cut.index(bytes.len() + 1));
        cuts.sort_unstable();
        let (left, back) = (Offset(cuts[0] as u64), cuts[1]);
        let output = output_of(8192, &bytes[..back]);
        let mut replay = finish(open(&output).resume_replay(left, false, false)).unwrap();
        replay.prepend(finish(open(&output).unfinished_at(left)));
        replay.prepend(finish(open(&output).redraw_before(left, SIZE)));
        let came_back = [b"another\x1b[7m", &received(&output, replay)[..], &bytes[back..]].concat();
        assert_same_state(&came_back, &bytes);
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
fn a_read_that_fills_the_ring_after_held_bytes_is_recovered() {
    let memory = Memory::shared(Output::ring_len(4096)).unwrap();
    let mut output = Output::new(&memory, 4096, SIZE);
    output.append(&[b'a'; 5000]);
    let cut_off = vec![b'b'; MAX_HELD + output.room()];
    output.ring_mut().put_in_read_area(&cut_off);
    let mut output = Output::recover(&Memory::open(memory.fd().unwrap()).unwrap(), 4096).unwrap();
    assert_eq!(output.ring_mut().uncommitted(), cut_off);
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
fn a_long_image_that_a_query_ended_does_not_swallow_the_text_after_it() {
    let output = output_of(8192, format!("\x1bPq{}\x1b[6nafter", "~".repeat(5000)).as_bytes());
    assert_same_state(&finish(open(&output).full_replay(SIZE, None)).bytes, b"after");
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

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn a_repaint_at_another_size_loses_and_repeats_no_line(
        lengths in proptest::collection::vec(1..50usize, 0..30),
        cols in 8..60u16,
        rows in 2..20u16,
    ) {
        let line = |(number, &len): (usize, &usize)| format!("{number}{}\r\n", "x".repeat(len));
        let text: String = lengths.iter().enumerate().map(line).collect();
        let (mut output, size) = (output_of(4096, (text.clone() + "$").as_bytes()), Size { cols, rows });
        output.resize(size);
        let mut terminal = new_output(1 << 20, size);
        print(&mut terminal, &finish(open(&output).full_replay(size, None)).bytes);
        let shown = finish(open(&terminal).history_text(false));
        prop_assert_eq!(shown.replace('\n', ""), text.replace("\r\n", "") + "$");
    }

    #[test]
    fn after_any_resizes_and_full_screen_programs_each_line_comes_back_once_and_whole(
        parts in proptest::collection::vec(
            (proptest::collection::vec(0..25usize, 0..9), 8..60u16, 2..12u16, any::<bool>()),
            1..6,
        ),
    ) {
        let (capacity, mut text) = (8192, String::new());
        let memory = Memory::shared(Output::ring_len(capacity)).unwrap();
        let mut output = Output::new(&memory, capacity, SIZE);
        let last_with_frames = parts.iter().rposition(|part| part.3);
        for (index, (lengths, cols, rows, _)) in parts.into_iter().enumerate() {
            for len in lengths {
                let line = format!("{}:{}", text.len(), "x界".repeat(len));
                print(&mut output, format!("over\r\x1b[K\x1b[1m{line}\x1b[m\r\n").as_bytes());
                text += &format!("\x1b[0;1m{line}\x1b[0m\n");
            }
            let has_frames = Some(index) == last_with_frames;
            print(&mut output, if has_frames { b"\x1b[?1049h" } else { b"" });
            output.resize(Size { cols, rows });
            if has_frames {
                print(&mut output, ("\x1b[Ha frame".repeat(2000) + "\x1b[?1049l").as_bytes());
            }
            output = Output::recover(&Memory::open(memory.fd().unwrap()).unwrap(), capacity).unwrap();
        }
        let (kept, mut terminal) = (output.with_kept_lines(), new_output(1 << 20, output.size()));
        prop_assert_eq!(&finish(open(&kept).history_text(true)), &text);
        print(&mut terminal, &finish(open(&kept).full_replay(output.size(), None)).bytes);
        let shown = finish(open(&terminal).history_text(true));
        prop_assert_eq!(shown.trim_start_matches('\n'), &text);
    }
}

#[test]
fn a_taller_terminal_is_repainted_with_the_lines_that_it_has_room_for() {
    let lines: String = (1..=30).map(|line| format!("{line}\r\n")).collect();
    let mut output = output_of(4096, lines.as_bytes());
    output.resize(Size { cols: 20, rows: 11 });
    let expected: String = (21..=30).map(|line| format!("{line}\n")).collect();
    assert_eq!(finish(open(&output).screen_text(false, false)), expected);
    assert_eq!(finish(open(&output).history_text(false)), lines.replace('\r', ""));
}

#[test]
fn lines_from_before_the_buffer_are_let_go_as_the_shell_prints_more() {
    let memory = Memory::shared(Output::ring_len(4096)).unwrap();
    let mut output = Output::new(&memory, 4096, SIZE);
    let lines = "a line\r\n".repeat(2000);
    print(
        &mut output,
        format!("{lines}\x1b[?1049h{}\x1b[?1049l", "\x1b[2;2Hx".repeat(9000)).as_bytes(),
    );
    assert!((3000..=4096 + 1024).contains(&output.with_kept_lines().kept_lines.bytes.len()));
    print(&mut output, lines.as_bytes());
    assert_eq!(output.with_kept_lines().kept_lines.bytes, b"");
}

#[test]
fn kept_lines_are_not_cut_and_copied_at_each_batch() {
    let memory = Memory::shared(Output::ring_len(4096)).unwrap();
    let mut output = Output::new(&memory, 4096, SIZE);
    let mut starts = std::collections::BTreeSet::new();
    for line in 0..400 {
        let redraws = "\x1b[Hx".repeat(250);
        print(&mut output, format!("{redraws}\x1b[6Hthe line {line:03}\r\n").as_bytes());
        print(&mut output, "one more line\r\n".repeat(3).as_bytes());
        let kept = output.with_kept_lines().kept_lines;
        assert!(kept.bytes.len() <= 4096 + 1024);
        starts.insert(kept.start);
    }
    assert!((2..40).contains(&starts.len()), "cut {} times", starts.len());
    let history = finish(open(&output.with_kept_lines()).history_text(false));
    let numbers = history.lines().filter_map(|line| line.get(9..12)?.parse::<u32>().ok());
    assert!(Vec::from_iter(numbers).ends_with(&Vec::from_iter(340..400)), "{history}");
}

#[test]
fn the_released_sample_of_kept_lines_is_read() {
    let mut file = tempfile::tempfile().unwrap();
    std::io::Write::write_all(
        &mut file,
        include_bytes!("../../../tests/formats/memory-1-lines.bin"),
    )
    .unwrap();
    let mut output = Output::recover(&Memory::open(Arc::new(file.into())).unwrap(), 4096).unwrap();
    assert!(
        String::from_utf8_lossy(&finish(open(&output).screen_replay(SIZE, None)).bytes)
            .contains("[?7727h")
    );
    print(&mut output, b"\x1b[?1049l");
    let lines: String = (1..=30).map(|line| format!("line {line}\n")).collect();
    assert_eq!(finish(open(&output.with_kept_lines()).history_text(false)), lines);
}

#[test]
fn prompt_marks_come_back_at_another_size_and_are_no_text() {
    let prompt = "\x1b]133;A\x07$ \x1b]133;B\x07";
    let command = |n| format!("{prompt}x{n}\r\n\x1b]133;C\x07out\r\n\x1b]133;D;{n}\x07");
    let printed = (0..20).map(command).collect::<String>() + prompt;
    let (mut output, size) = (output_of(4096, printed.as_bytes()), Size { cols: 31, rows: 9 });
    output.resize(size);
    let replay = String::from_utf8(finish(open(&output).full_replay(size, None)).bytes).unwrap();
    assert!(replay.contains(&(0..9).map(command).collect::<String>()), "{replay:?}");
    assert_eq!(replay.matches("]133;").count(), printed.matches("]133;").count());
    let text = (0..20).map(|n| format!("$ x{n}\nout\n")).collect::<String>() + "$\n";
    assert_eq!(finish(open(&output).history_text(false)), text);
}
