//! Lines that have scrolled off, through changes of size and full-screen programs.

use super::*;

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
        include_bytes!("../../../../tests/formats/memory-1-lines.bin"),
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
