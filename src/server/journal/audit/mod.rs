//! The audit log: who did what. It never has a keystroke, output or token.

mod pending;
mod throttle;

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::Context;
use serde::Serialize;
use serde_json::{Map, Value};

use pending::PendingLines;
use throttle::{Throttle, Verdict};

use super::queue::Queue;
use crate::protocol::{Actor, Instance, SessionInfo, Timestamp};
use crate::server::lock::lock;
use crate::server::stored::json_line;

const VERSION: u32 = 1;
const MAX_QUEUED_LINES: usize = 8192;
/// How long an action waits for its line. A disk that hangs holds up only the first.
const WRITTEN_WITHIN: Duration = Duration::from_secs(2);

/// One line. Others read these, so add to it and never change it.
#[derive(Clone, Serialize)]
pub struct Entry {
    version: u32,
    at: Timestamp,
    /// `None` for a stranger, and for what nobody asked for.
    pub actor: Option<Actor>,
    pub from: Option<String>,
    action: Value,
    #[serde(rename = "box")]
    pub box_name: Option<String>,
    pub session: Option<String>,
    pub instance: Option<Instance>,
    /// `ok`, `abandoned`, `interrupted`, the code of an error, or the reason of a close.
    outcome: Value,
    #[serde(flatten)]
    details: Map<String, Value>,
}

impl Entry {
    pub fn new(action: impl Serialize) -> Self {
        let (actor, from, box_name, session, instance, details) = Default::default();
        let (version, at, action, outcome) =
            (VERSION, Timestamp::now(), value(action), "ok".into());
        Self { version, at, actor, from, action, box_name, session, instance, outcome, details }
    }

    pub fn set_session(&mut self, info: &SessionInfo) {
        (self.box_name, self.session) = (Some(info.box_name.clone()), Some(info.session.clone()));
        self.instance = Some(info.instance.clone());
    }

    pub fn set_outcome(&mut self, outcome: impl Serialize) {
        self.outcome = value(outcome);
    }

    pub fn add(&mut self, name: &str, detail: impl Serialize) {
        self.details.insert(name.into(), value(detail));
    }
}

fn value(data: impl Serialize) -> Value {
    serde_json::to_value(data).expect("it is plain data")
}

/// Work for the thread that writes.
enum Chore {
    /// Append the lines of the actions that the last server had under way.
    Recover,
    Append(Box<Entry>),
    Begin(u64, Box<Entry>),
    End(u64),
}

/// The writer of the audit log.
pub struct Audit {
    lines: Queue<Chore>,
    /// How many actions have begun.
    begun: AtomicU64,
    /// Lines that the disk did not take.
    failed: Arc<AtomicU64>,
    throttle: Mutex<Throttle>,
}

/// It does not wait for a pipe that nobody reads.
pub fn check_writable(path: &Path) -> anyhow::Result<()> {
    let opened = open(path, libc::O_NONBLOCK);
    opened.map(drop).with_context(|| format!("cannot write the audit log {}", path.display()))
}

fn open(path: &Path, flags: i32) -> io::Result<File> {
    File::options().append(true).create(true).mode(0o600).custom_flags(flags).open(path)
}

impl Audit {
    pub fn start(path: PathBuf, pending_dir: PathBuf) -> io::Result<Arc<Self>> {
        let (failed, pending) = (Arc::<AtomicU64>::default(), PendingLines { dir: pending_dir });
        let mut writer = Writer { path, pending, file: None, lost: 0, failed: failed.clone() };
        let lines = Queue::start("audit lines", MAX_QUEUED_LINES, move |chore| writer.run(chore))?;
        lines.push(Chore::Recover);
        Ok(Self { lines, begun: 0.into(), failed, throttle: Mutex::default() }.into())
    }

    pub fn write(&self, entry: Entry) {
        self.lines.push(Chore::Append(entry.into()));
    }

    /// Stores the line that an action gets if this server dies before [`Self::end`] is given the id
    /// that this returns. The action must wait for [`Self::written`].
    pub fn begin(&self, mut entry: Entry) -> u64 {
        let id = self.begun.fetch_add(1, Relaxed);
        entry.set_outcome("interrupted");
        self.lines.push(Chore::Begin(id, entry.into()));
        id
    }

    pub fn end(&self, id: u64) {
        self.lines.push(Chore::End(id));
    }

    /// Waits until all so far would outlast a kill of this process.
    pub async fn written(&self) {
        self.lines.flush(WRITTEN_WITHIN).await;
    }

    /// For a request that did nothing. Past a rate, such lines are only counted.
    pub fn write_failure(self: &Arc<Self>, entry: Entry) {
        match self.throttle().judge_failure(&entry.actor, Instant::now()) {
            Verdict::Write => self.write(entry),
            Verdict::Omit => {}
            Verdict::OmitAndReport(after) => {
                let audit = self.clone();
                tokio::spawn(async move {
                    tokio::time::sleep(after).await;
                    audit.report_omitted();
                });
            }
        }
    }

    /// For a look that `top` repeats several times a second.
    pub fn write_peek(&self, entry: Entry) {
        if self.throttle().is_new_peek(&entry.actor, &entry.instance, Instant::now()) {
            self.write(entry);
        }
    }

    fn report_omitted(&self) {
        for (actor, count) in self.throttle().take_omitted() {
            self.write(omitted(actor, count, "too_many_refusals"));
        }
    }

    fn throttle(&self) -> MutexGuard<'_, Throttle> {
        lock(&self.throttle)
    }

    pub fn dropped(&self) -> u64 {
        self.lines.dropped() + self.failed.load(Relaxed)
    }

    pub async fn flush(&self, limit: Duration) -> bool {
        self.report_omitted();
        self.lines.flush(limit).await
    }
}

fn omitted(actor: Option<Actor>, count: u64, why: &str) -> Entry {
    let mut entry = Entry { actor, ..Entry::new("omitted") };
    entry.set_outcome(why);
    entry.add("count", count);
    entry
}

struct Writer {
    path: PathBuf,
    pending: PendingLines,
    file: Option<File>,
    /// Lines since the last that was written.
    lost: u64,
    failed: Arc<AtomicU64>,
}

impl Writer {
    fn run(&mut self, chore: Chore) {
        match chore {
            Chore::Recover => {
                for (id, line) in self.pending.left() {
                    self.append(&line);
                    self.pending.remove(id);
                }
            }
            Chore::Append(entry) => self.append(&json_line(&entry)),
            Chore::Begin(id, entry) => {
                if let Err(error) = self.pending.add(id, &json_line(&entry)) {
                    tracing::warn!(%error, "a crash now would cost the audit log a line");
                }
            }
            Chore::End(id) => self.pending.remove(id),
        }
    }

    fn append(&mut self, line: &[u8]) {
        let gap = (self.lost > 0).then(|| json_line(&omitted(None, self.lost, "write_failed")));
        match self.write(&[gap.as_deref().unwrap_or_default(), line].concat()) {
            Ok(()) => self.lost = 0,
            Err(error) => {
                if self.lost == 0 {
                    tracing::error!(path = %self.path.display(), %error, "cannot write the audit log");
                }
                self.lost += 1;
                self.failed.fetch_add(1, Relaxed);
            }
        }
    }

    /// A full disk leaves no half of a line.
    fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        let mut file = self.file.take().map_or_else(|| open(&self.path, 0), Ok)?;
        let len = file.metadata()?.len();
        file.write_all(lines).inspect_err(|_| drop(file.set_len(len)))?;
        self.file = Some(file);
        Ok(())
    }
}
