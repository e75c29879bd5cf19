//! The line that ssh adds to a shell's output when that has ended. It tells why ssh exited, and is no output.

const OPENERS: [&[u8]; 2] = [b"Shared connection to ", b"Connection to "];
/// The terminal may add a carriage return to ssh's own.
const CLOSERS: [&[u8]; 2] = [b" closed.\r\n", b" closed.\r\r\n"];
/// With a longer name of a host, the line is shown.
const MAX_LEN: usize = 128;

/// Where the end of `bytes` begins that is that line, or may yet become it.
pub fn close_line_start(bytes: &[u8]) -> usize {
    let may_be = |line: &[u8]| {
        OPENERS.iter().any(|opener| match line.strip_prefix(*opener) {
            Some(rest) => {
                let host = rest.iter().take_while(|byte| byte.is_ascii_graphic()).count();
                CLOSERS.iter().any(|closer| closer.starts_with(&rest[host..]))
            }
            None => opener.starts_with(line),
        })
    };
    (bytes.len().saturating_sub(MAX_LEN)..bytes.len())
        .find(|&at| may_be(&bytes[at..]))
        .unwrap_or(bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_farewell_is_held_however_much_of_it_has_come() {
        for line in ["Connection to web-1 closed.\r\r\n", "Shared connection to ::1 closed.\r\n"] {
            (0..=line.len()).for_each(|len| {
                assert_eq!(close_line_start(format!("out{}", &line[..len]).as_bytes()), 3)
            });
        }
        for other in ["Connection to h closed by remote host.\r\n", "Connection to h closed.\r\n$ "]
        {
            assert_eq!(close_line_start(other.as_bytes()), other.len());
        }
    }
}
