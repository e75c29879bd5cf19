//! What the sessions run and print, and how each figure is taken.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use regex::bytes::Regex;

use crate::line::Line;
use crate::machine;
use crate::peers::Server;
use crate::table::Table;

const BULK_BYTES: usize = 24_000_000;
const FILL_BYTES: usize = 770_000;
const ECHO_TURNS: usize = 5;
const ECHOES_PER_TURN: usize = 25;
pub const BULKS: [&str; 4] = ["plain", "colored", "redraws", "programs"];
pub const READY: &str = "READY";
/// Letters that no escape sequence around an echo has.
pub const KEYS: &[u8] = b"vwxyz";
pub const DONE: &str = "FINISHED";
/// Long enough for idle threads and caches to be dropped.
pub const SETTLE: Duration = Duration::from_secs(12);

/// Lines of about 70 columns. Coloured, each word has a sequence of its own, as from `ls --color`.
fn text(len: usize, colored: bool) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = String::new();
    while text.len() < len {
        for _ in 0..8 {
            let word: String = (0..random.usize(5..10)).map(|_| random.lowercase()).collect();
            text += &if colored {
                format!("\x1b[1;{}m{word}\x1b[0m ", random.u8(31..38))
            } else {
                word + " "
            };
        }
        text += "\r\n";
    }
    text.into_bytes()
}

/// Each row is a cursor address, six coloured words and an erase to the end of the line.
fn redraws() -> Vec<u8> {
    let colored = String::from_utf8(text(BULK_BYTES, true)).unwrap();
    let words: Vec<&str> = colored.split_ascii_whitespace().collect();
    let rows = words.chunks(6).zip((1..=24).cycle());
    rows.flat_map(|(words, row)| format!("\x1b[{row};1H{}\x1b[K", words.join(" ")).into_bytes())
        .collect()
}

/// What vim, htop, top and less printed, over and over, less the queries that nothing here answers.
fn programs() -> Vec<u8> {
    let streams = Path::new(env!("CARGO_MANIFEST_DIR")).join("web/test/streams");
    let files = ["vim.gz", "htop.gz", "top.gz", "less.gz"];
    let printed = Command::new("gzip").arg("-dc").args(files).current_dir(streams).output();
    let query = r"\x1b(\[[>?]?[0-9;]*(\$p|[cnq])|\[\?4m|\][0-9;]+\?\x07|P[^\x1b]*\x1b\\)";
    let query = Regex::new(query).unwrap();
    let once = query.replace_all(&printed.unwrap().stdout, b"").into_owned();
    once.repeat(BULK_BYTES / once.len())
}

pub fn write(dir: &Path) {
    let put = |name: &str, content: &[u8]| std::fs::write(dir.join(name), content).unwrap();
    let script = |name: &str, body: &str| {
        let text = format!(
            "cd {}; stty raw -echo; printf '{READY}\\r\\n'; {body}; exec cat",
            dir.display()
        );
        put(&format!("{name}.sh"), text.as_bytes());
    };
    put("redraws", &redraws());
    put("programs", &programs());
    put("colored", &text(BULK_BYTES, true));
    put("plain", &text(BULK_BYTES, false));
    put("fill", &text(FILL_BYTES, true));
    for name in BULKS {
        script(name, &format!("head -c 1 >/dev/null; cat {name}; printf '\\r{DONE}'"));
        script(&format!("endless-{name}"), &format!("while cat {name}; do :; done"));
    }
    script("fill", &format!("cat fill; printf {DONE}"));
    script("quiet", ":");
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    percentile(&mut samples, 50)
}

pub fn percentile(samples: &mut [f64], percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() * percent / 100]
}

pub fn millis(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

/// Milliseconds until a client that comes back has the last line. A client that is a program is timed from
/// its exec, since the fork takes longer the more memory this benchmark holds.
pub fn reattach_millis(open: impl FnOnce() -> Line) -> f64 {
    let (before, mut line) = (Instant::now(), open());
    let start = if matches!(line, Line::Pty { .. }) { Instant::now() } else { before };
    line.see(DONE);
    start.elapsed().as_secs_f64() * 1e3
}

/// Megabytes a second, and whether every byte arrived.
pub fn bulk(mut line: Line, expected: &[u8]) -> (f64, bool) {
    line.see(READY);
    // Touched beforehand, so that page faults in the reader are not timed.
    let mut received = vec![1; expected.len() + (1 << 20)];
    received.clear();
    let elapsed = millis(|| {
        line.send(b"g");
        line.receive_until(DONE, &mut received);
    });
    (expected.len() as f64 / elapsed / 1e3, memchr::memmem::find(&received, expected).is_some())
}

/// Microseconds from a key to its echo. `None` if the other end has gone.
pub fn echo(line: &mut Line, key: u8) -> Option<f64> {
    std::thread::sleep(Duration::from_millis(1));
    let (start, mut received) = (Instant::now(), Vec::new());
    line.send(&[key]);
    while !received.contains(&key) {
        line.receive(&mut received)?;
    }
    Some(start.elapsed().as_secs_f64() * 1e6)
}

/// Types a few keys on each line in turn. Each has a row's name, and runs `quiet.sh`.
pub fn echoes_in_turn(mut lines: Vec<(String, Line)>, table: &mut Table) {
    lines.iter_mut().for_each(|(_, line)| line.see(READY));
    for _ in 0..ECHO_TURNS {
        for (row, line) in &mut lines {
            let keys = KEYS.iter().cycle().take(ECHOES_PER_TURN);
            let times = keys.map(|&key| echo(line, key).expect("the other end has gone"));
            table.add(row, "echo, µs", median(times.collect()));
        }
    }
}

/// Starts sessions, waits until each has printed `marker`, and detaches.
pub fn leave_running(
    server: &mut Server,
    names: std::ops::Range<usize>,
    script: &str,
    marker: &str,
) {
    names.for_each(|name| server.open(&format!("s{name}"), script).see(marker));
}

pub fn memory_kib(server: &Server) -> f64 {
    machine::memory_kib(&server.pids())
}

/// Milliseconds of CPU and wake-ups, per second.
pub fn idle_cost(server: &Server) -> (f64, f64) {
    const SECS: f64 = 5.0;
    let pids = server.pids();
    // Asking for them woke it.
    std::thread::sleep(Duration::from_millis(100));
    let total = |of: fn(u32) -> f64| pids.iter().copied().map(of).sum::<f64>();
    let read = || (total(machine::cpu_ms), total(machine::wakeups));
    let before = read();
    std::thread::sleep(Duration::from_secs_f64(SECS));
    let after = read();
    ((after.0 - before.0) / SECS, (after.1 - before.1) / SECS)
}
