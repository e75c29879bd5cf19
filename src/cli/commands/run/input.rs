//! What `run` takes from its arguments and its standard input.

use std::io::{IsTerminal, Read, stdin};

use anyhow::{Context as _, Result, ensure};
use rustix::event::{PollFd, PollFlags, poll};

use crate::cli::output::say;
use crate::protocol::{MAX_RUN_INPUT, MAX_SCRIPT, RunBody, check_script, quote};

/// `words` are the command. With none, standard input is the script.
pub fn read(words: &[String], passes_input: bool) -> Result<RunBody> {
    let mut bytes = match words {
        [] => {
            let script = read_all("the script", MAX_SCRIPT)?;
            // Before it is made any shorter, since the end of a long one has not been read.
            check_script(&script)?;
            without_editor_marks(script)
        }
        [text] => text.clone().into(),
        words => Vec::from_iter(words.iter().map(|word| as_word(word))).join(" ").into(),
    };
    check_script(&bytes)?;
    let mut input_len = None;
    if passes_input {
        let input = read_all("the command's input", MAX_RUN_INPUT)?;
        ensure!(
            input.len() <= MAX_RUN_INPUT,
            "the input is over {} MiB, so nothing was run",
            MAX_RUN_INPUT >> 20
        );
        input_len = Some(input.len());
        bytes.extend(input);
    } else if !words.is_empty() && !stdin().is_terminal() {
        warn_if_input_comes();
    }
    Ok(RunBody { bytes: bytes.into(), input_len })
}

fn as_word(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:,+@".contains(c));
    if is_plain && !word.is_empty() { word.into() } else { quote(word) }
}

/// Reads one byte past `limit`, if there is one.
fn read_all(what: &str, limit: usize) -> Result<Vec<u8>> {
    if stdin().is_terminal() {
        say(&format!("reading {what} from this terminal, up to Ctrl-D"));
    }
    let mut bytes = Vec::new();
    let read = stdin().take(limit as u64 + 1).read_to_end(&mut bytes);
    read.with_context(|| format!("cannot read {what} from standard input"))?;
    Ok(bytes)
}

/// Drops a byte order mark, and the carriage returns of a file in which every line ends in one.
fn without_editor_marks(script: Vec<u8>) -> Vec<u8> {
    let script = script.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&script);
    let lines = || script.split_inclusive(|&byte| byte == b'\n');
    match lines().all(|line| line.ends_with(b"\r\n") || !line.ends_with(b"\n")) {
        true => {
            Vec::from_iter(lines().flat_map(|line| {
                line.strip_suffix(b"\r\n").map_or([line, b""], |text| [text, b"\n"])
            }))
            .concat()
        }
        false => script.into(),
    }
}

/// It reads none of it, since that may be for whatever runs next, as in a `while read` loop.
fn warn_if_input_comes() {
    let warn = || {
        let has_some = rustix::io::ioctl_fionread(stdin()).is_ok_and(|len| len > 0);
        if has_some {
            say("warning: standard input is not used; --stdin gives it to the command");
        }
        has_some
    };
    if !warn() {
        std::thread::spawn(move || {
            poll(&mut [PollFd::new(&stdin(), PollFlags::IN)], None).map(|_| warn())
        });
    }
}
