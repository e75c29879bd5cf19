//! The audit log: who did what. It never has a keystroke, output or token.

use std::collections::HashMap;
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

use super::queue::Queue;
use crate::os::paths::create_private_dir;
use crate::os::{self, lock};
use crate::protocol::{Actor, Instance, SessionInfo, Timestamp};
use crate::server::stored::json_line;

const VERSION: u32 = 1;
const MAX_QUEUED_LINES: usize = 8192;
/// How long an action waits for its line. If the disk hangs, only the first action waits.
const WRITTEN_WITHIN: Duration = Duration::from_secs(2);

/// Each actor, and all unauthenticated callers together, get this many lines at once, and then one
/// for each gap.
const BURST: u32 = 100;
const GAP: Duration = Duration::from_secs(10);
const PEEK_EVERY: Duration = Duration::from_secs(60);

/// One line. Others read these, so add to it and never change it.
#[derive(Clone, Serialize)]
pub struct AuditEntry {
    version: u32,
    at: Timestamp,
    /// `None` for an unauthenticated caller, and for what nobody asked for.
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

impl AuditEntry {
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
enum AuditTask {
    /// Append the lines of the actions that the last server had under way.
    Recover,
    Append(Box<AuditEntry>),
    Begin(u64, Box<AuditEntry>),
    End(u64),
}

/// The writer of the audit log.
pub struct Audit {
    lines: Queue<AuditTask>,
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
        let mut writer = AuditWriter { path, pending, file: None, lost: 0, failed: failed.clone() };
        let lines = Queue::start("audit lines", MAX_QUEUED_LINES, move |task| writer.run(task))?;
        lines.push(AuditTask::Recover);
        Ok(Self { lines, begun: 0.into(), failed, throttle: Mutex::default() }.into())
    }

    pub fn write(&self, entry: AuditEntry) {
        self.lines.push(AuditTask::Append(entry.into()));
    }

    /// Stores the line that an action gets if this server dies before [`Self::end`] is given the id
    /// that this returns. The action must wait for [`Self::written`].
    pub fn begin(&self, mut entry: AuditEntry) -> u64 {
        let id = self.begun.fetch_add(1, Relaxed);
        entry.set_outcome("interrupted");
        self.lines.push(AuditTask::Begin(id, entry.into()));
        id
    }

    pub fn end(&self, id: u64) {
        self.lines.push(AuditTask::End(id));
    }

    /// Waits until all so far would outlast a kill of this process.
    pub async fn written(&self) {
        self.lines.flush(WRITTEN_WITHIN).await;
    }

    /// For a request that did nothing. Past a rate, such lines are only counted.
    pub fn write_failure(self: &Arc<Self>, entry: AuditEntry) {
        match self.throttle().judge_failure(&entry.actor, Instant::now()) {
            Verdict::Write => self.write(entry),
            Verdict::Omit => {}
            Verdict::OmitAndReport(after) => {
                let audit = self.clone();
                os::spawn(async move {
                    tokio::time::sleep(after).await;
                    audit.report_omitted();
                });
            }
        }
    }

    /// For a preview, which `top` repeats several times a second.
    pub fn write_peek(&self, entry: AuditEntry) {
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

fn omitted(actor: Option<Actor>, count: u64, why: &str) -> AuditEntry {
    let mut entry = AuditEntry { actor, ..AuditEntry::new("omitted") };
    entry.set_outcome(why);
    entry.add("count", count);
    entry
}

/// The state of the thread that writes the audit log.
struct AuditWriter {
    path: PathBuf,
    pending: PendingLines,
    file: Option<File>,
    /// Lines since the last that was written.
    lost: u64,
    failed: Arc<AtomicU64>,
}

impl AuditWriter {
    fn run(&mut self, task: AuditTask) {
        match task {
            AuditTask::Recover => {
                for (id, line) in self.pending.left() {
                    self.append(&line);
                    self.pending.remove(id);
                }
            }
            AuditTask::Append(entry) => self.append(&json_line(&entry)),
            AuditTask::Begin(id, entry) => {
                if let Err(error) = self.pending.add(id, &json_line(&entry)) {
                    tracing::warn!(%error, "a crash now would cost the audit log a line");
                }
            }
            AuditTask::End(id) => self.pending.remove(id),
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

/// The lines of the actions that are under way, a file each. One is stored before its action can take
/// effect, and removed once the log has its outcome. So a server that is killed leaves them for the next.
pub struct PendingLines {
    pub dir: PathBuf,
}

impl PendingLines {
    pub fn add(&self, id: u64, line: &[u8]) -> io::Result<()> {
        create_private_dir(&self.dir)?;
        let mut options = File::options();
        options.write(true).create(true).truncate(true).mode(0o600);
        options.open(self.path(id))?.write_all(line)
    }

    pub fn remove(&self, id: u64) {
        let _ = std::fs::remove_file(self.path(id));
    }

    /// Those of the last server, oldest first. The action of one that is torn had not begun.
    pub fn left(&self) -> Vec<(u64, Vec<u8>)> {
        let files = std::fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let ids = files.filter_map(|file| file.file_name().to_str()?.parse().ok());
        let whole = |id| std::fs::read(self.path(id)).ok().filter(|line| line.ends_with(b"\n"));
        let mut left = Vec::from_iter(ids.filter_map(|id| Some((id, whole(id)?))));
        left.sort_unstable();
        left
    }

    fn path(&self, id: u64) -> PathBuf {
        self.dir.join(id.to_string())
    }
}

/// Whether a line is written, or only counted.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Write,
    Omit,
    /// Call [`Throttle::take_omitted`] after this long.
    OmitAndReport(Duration),
}

/// Keeps a flood of refusals, or of peeks, from filling the disk. It reads no clock.
#[derive(Default)]
pub struct Throttle {
    /// When each will have its whole burst again.
    rested_at: HashMap<Option<Actor>, Instant>,
    omitted: HashMap<Option<Actor>, u64>,
    peeked_at: HashMap<(Option<Actor>, Option<Instance>), Instant>,
}

impl Throttle {
    pub fn judge_failure(&mut self, actor: &Option<Actor>, now: Instant) -> Verdict {
        self.rested_at.retain(|_, at| *at > now);
        let rested_at = self.rested_at.entry(actor.clone()).or_insert(now);
        if *rested_at <= now + GAP * (BURST - 1) {
            *rested_at += GAP;
            return Verdict::Write;
        }
        let is_first = self.omitted.is_empty();
        *self.omitted.entry(actor.clone()).or_default() += 1;
        if is_first { Verdict::OmitAndReport(GAP) } else { Verdict::Omit }
    }

    pub fn take_omitted(&mut self) -> HashMap<Option<Actor>, u64> {
        std::mem::take(&mut self.omitted)
    }

    pub fn is_new_peek(
        &mut self,
        actor: &Option<Actor>,
        instance: &Option<Instance>,
        now: Instant,
    ) -> bool {
        self.peeked_at.retain(|_, at| now < *at + PEEK_EVERY);
        let key = (actor.clone(), instance.clone());
        !self.peeked_at.contains_key(&key) && self.peeked_at.insert(key, now).is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_days_flood_is_a_few_thousand_lines_and_hides_no_other_actor() {
        let (mut throttle, start) = (Throttle::default(), Instant::now());
        let times = (0..24 * 3600 * 4).map(|quarter| start + Duration::from_millis(250 * quarter));
        let written =
            times.filter(|&now| throttle.judge_failure(&None, now) == Verdict::Write).count();
        assert_eq!(written, 100 + 8639);
        assert_eq!(throttle.take_omitted()[&None], 24 * 3600 * 4 - 8739);
        let end = start + Duration::from_secs(24 * 3600 - 1);
        assert_eq!(throttle.judge_failure(&None, end), Verdict::OmitAndReport(GAP));
        assert_eq!(throttle.judge_failure(&Some(Actor::owner()), end), Verdict::Write);
    }

    #[test]
    fn a_peek_is_written_once_a_minute_for_each_session() {
        let (mut throttle, start) = (Throttle::default(), Instant::now());
        let mut peek = |name: &str, secs| {
            throttle.is_new_peek(
                &None,
                &Some(Instance(name.into())),
                start + Duration::from_secs(secs),
            )
        };
        assert_eq!(
            [peek("a", 0), peek("a", 59), peek("b", 59), peek("a", 60)],
            [true, false, true, true]
        );
    }
}
