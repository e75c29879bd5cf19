//! The log, on standard error.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use super::queue::Queue;
use crate::config::{LogFormat, Settings};

/// Lines that may wait for standard error. Stopping 2,000 sessions logs 2,000 at once.
const MAX_QUEUED_LINES: usize = 4096;

/// The queue of lines for the log.
pub struct Log(pub(super) Queue<Box<[u8]>>);

impl Log {
    /// Takes over `tracing` and the report of a panic, for the whole process.
    pub fn start(settings: &Settings) -> io::Result<Arc<Self>> {
        // If the log cannot be written, there is nowhere to say so.
        let write = |line: Box<[u8]>| drop(io::stderr().write_all(&line));
        let log = Arc::new(Self(Queue::start("log lines", MAX_QUEUED_LINES, write)?));
        let colored = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let logs = tracing_subscriber::fmt().with_writer(log.clone()).log_internal_errors(false);
        let logs = logs.with_max_level(settings.log_level).with_target(false).with_ansi(colored);
        match settings.log_format {
            LogFormat::Text => logs.init(),
            LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
        }
        // The usual report would wait for standard error, and its message can quote a terminal.
        std::panic::set_hook(Box::new(|panic| {
            let at = panic.location().map(ToString::to_string);
            tracing::error!(at, "boxterm panicked, which is a bug");
        }));
        Ok(log)
    }

    /// Gives the lines so far a moment to be written.
    pub async fn drain(&self, limit: std::time::Duration) {
        self.0.flush(limit).await;
    }
}

/// `tracing` writes each line with one call.
impl Write for &Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.push(line.into());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
