//! Data to standard output, messages to standard error.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::protocol::{Timestamp, printable, printable_lines, short_duration};

/// Whoever read our output has had enough, which is no failure.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub struct ClosedPipe;

pub fn print(data: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(data.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ClosedPipe.into()),
        written => Ok(written?),
    }
}

pub fn print_json(data: &impl Serialize) -> Result<()> {
    print(serde_json::to_string(data)? + "\n")
}

/// Unlike `eprintln!`, it does not panic when there is nowhere to write.
pub fn print_message(message: &str) {
    let _ = writeln!(io::stderr(), "{}", printable_lines(message));
}

pub fn print_error(error: &anyhow::Error) {
    print_message(&format!("error: {error:#}"));
}

/// For a table: `in 59m`.
pub fn expiry(at: Option<Timestamp>) -> String {
    match at {
        None => "never".into(),
        Some(at) if at <= Timestamp::now() => "expired".into(),
        Some(at) => format!("in {}", short_duration(at.secs_since(Timestamp::now()))),
    }
}

/// Columns two spaces apart, with the first row as their headings. One with no heading is left out.
pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let rows = rows.map(|row| row.map(|cell| printable(&cell)));
    let rows: Vec<_> = [headings.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells =
            row.iter().zip(widths).zip(headings).filter(|(_, heading)| !heading.is_empty()).map(
                |((cell, width), _)| format!("{cell}{}", " ".repeat(width + 2 - cell.width())),
            );
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
