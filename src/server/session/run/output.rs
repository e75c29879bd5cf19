//! Undoes what a terminal did to a command's output.

use memchr::memchr2;

use crate::vt::cut_character_len;

/// What a terminal echoes for Ctrl-C and `Ctrl-\`, with the line end that some shells add.
const ECHOES: [&[u8]; 2] = [b"^C\r\n", b"^\\\r\n"];
const ECHO_LEN: usize = 2;

/// Returns `bytes` with plain line ends, and how many of them that took. Unless they are the last, it
/// leaves an end that more bytes could change. From `interrupted_at` on, it drops the echo of the interrupt.
pub fn plain_output(bytes: &[u8], is_last: bool, interrupted_at: usize) -> (Vec<u8>, usize) {
    let (mut plain, mut at) = (Vec::with_capacity(bytes.len()), 0);
    while let Some(len) = memchr2(b'\r', b'^', &bytes[at..]) {
        plain.extend(&bytes[at..at + len]);
        at += len;
        let (rest, echoes) = (&bytes[at..], if at >= interrupted_at { &ECHOES[..] } else { &[] });
        let is_cut = |whole: &&[u8]| whole.len() > rest.len() && whole.starts_with(rest);
        if !is_last && (rest == b"\r" || echoes.iter().any(is_cut)) {
            return (plain, at);
        }
        at += match echoes.iter().find(|echo| rest.starts_with(&echo[..ECHO_LEN])) {
            Some(echo) if rest.starts_with(echo) => echo.len(),
            Some(_) => ECHO_LEN,
            None if rest.starts_with(b"\r\n") => 1,
            None => {
                plain.push(rest[0]);
                1
            }
        };
    }
    let rest = &bytes[at..];
    let len = rest.len() - if is_last { 0 } else { cut_character_len(rest) };
    plain.extend(&rest[..len]);
    (plain, at + len)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn in_steps(bytes: &[u8], step: usize, interrupted_at: usize) -> Vec<Vec<u8>> {
        let (mut pieces, mut from) = (Vec::new(), 0);
        for to in (0..bytes.len()).step_by(step).chain([bytes.len()]) {
            let interrupted_at = interrupted_at.saturating_sub(from);
            let (piece, len) = plain_output(&bytes[from..to], to == bytes.len(), interrupted_at);
            pieces.push(piece);
            from += len;
        }
        pieces
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]
        #[test]
        fn what_was_printed_comes_back_in_whole_characters(text in "[\r\n^Cx界\\\\]{0,20}", step in 1..9usize) {
            let pieces = in_steps(text.replace('\n', "\r\n").as_bytes(), step, usize::MAX / 2);
            let pieces = pieces.into_iter().map(|piece| String::from_utf8(piece).unwrap());
            prop_assert_eq!(pieces.collect::<String>(), text);
        }
    }

    #[test]
    fn only_the_echo_of_the_interrupt_is_dropped() {
        for step in 1..20 {
            assert_eq!(in_steps(b"^C\xff\r\n^C\r\nbye^\\^", step, 5).concat(), b"^C\xff\nbye^");
        }
    }
}
