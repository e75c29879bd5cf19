//! Works out a session's status from the signals in its output, and from who has seen them.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::event::{Effect, Effects};
use crate::os::memory::{Cell, Memory, Slot, Word};
use crate::protocol::{
    EventKind, Offset, ProgramState, Status, Timestamp, cut_end, printable, short_duration,
};
use crate::server::output::{Output, StatusReport, StatusSignal};

/// The end of a command that ran for longer than this is worth a status.
const LONG_COMMAND: Duration = Duration::from_secs(15);
/// Past this many, the record that matters least is dropped.
const MAX_RECORDS: usize = 32;
const MAX_MESSAGE_CHARS: usize = 256;

/// Where a record came from. A session has at most one from each.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StatusSource {
    /// OSC 7501, with the id of a task. That is empty for the program itself.
    Task(String),
    ProgressBar,
    /// A notification, or the bell.
    Notification,
    Command,
}

/// The latest word from one source.
#[derive(Clone, Serialize, Deserialize)]
struct Record {
    source: StatusSource,
    /// Its `attention` says only that this is an end which nobody has seen.
    status: Status,
    /// Someone has typed since it came.
    is_typed_at: bool,
    /// Whether a job of the shell had the terminal when it came. `None` until that is known.
    is_from_job: Option<bool>,
}

impl Record {
    /// The highest is the session's status, and of equals the latest.
    fn rank(&self) -> u8 {
        let is_subtask = matches!(&self.source, StatusSource::Task(id) if !id.is_empty());
        match (self.status.state, self.status.attention) {
            (ProgramState::Blocked, _) => 4,
            (ProgramState::Error, true) => 3,
            (ProgramState::Working, _) => 2,
            (ProgramState::Done, true) if !is_subtask => 2,
            (_, true) => 1,
            (_, false) => 0,
        }
    }

    fn is_under_way(&self) -> bool {
        matches!(self.status.state, ProgramState::Working | ProgramState::Blocked)
    }
}

/// What is stored in the shared memory. Later releases must read it.
#[derive(Default, Serialize, Deserialize)]
struct StoredStatus {
    /// The latest last.
    records: Vec<Record>,
    /// The title and the body so far of a notification that comes in parts.
    unfinished: [String; 2],
}

/// The records of one session, and the status that they add up to.
pub struct StatusTracker {
    memory: Arc<Memory>,
    stored: StoredStatus,
    current: Option<Box<Status>>,
    /// `stored` has changed since it was saved.
    is_unsaved: bool,
    /// The signals up to here have been applied.
    applied_to: Offset,
}

impl StatusTracker {
    /// Goes on from what is in `memory`, which belongs to `output`.
    pub fn new(memory: Arc<Memory>, output: &Output) -> Self {
        let stored = Cell::new(&memory, Slot::Status).read_json().unwrap_or_else(|error| {
            tracing::warn!(%error, "one session has lost its status");
            None
        });
        // The output of a release that kept no status has no news in it.
        let applied_to = memory.get(Word::StatusAt).checked_sub(1).map_or(output.end(), Offset);
        memory.set(Word::StatusAt, applied_to.0 + 1);
        let stored = stored.unwrap_or_default();
        let mut tracker = Self { memory, stored, current: None, is_unsaved: false, applied_to };
        tracker.current = tracker.sum_up();
        tracker
    }

    pub fn current(&self) -> Option<&Status> {
        self.current.as_deref()
    }

    /// True if a program is said to be working or blocked.
    pub fn is_under_way(&self) -> bool {
        self.stored.records.iter().any(Record::is_under_way)
    }

    /// Takes the signals that `output` has found. A command that begins `is_run` has a caller to
    /// tell of its end, so it is not timed.
    pub fn follow(&mut self, output: &mut Output, is_run: bool, now: SystemTime) {
        let applied_to = std::mem::replace(&mut self.applied_to, output.scanned_to());
        for (_, signal) in output.take_signals().into_iter().filter(|(end, _)| *end > applied_to) {
            self.apply(signal, is_run, now);
        }
    }

    fn apply(&mut self, signal: StatusSignal, is_run: bool, now: SystemTime) {
        match signal {
            StatusSignal::Report { id, report } => {
                // A program that sends both says more in this one.
                self.remove(|record| record.source == StatusSource::ProgressBar);
                self.put(StatusSource::Task(id), report, now);
            }
            StatusSignal::Clear { id } => self.remove(
                |record| matches!(&record.source, StatusSource::Task(task) if is_within(task, &id)),
            ),
            StatusSignal::Progress(None) => {
                self.remove(|record| record.source == StatusSource::ProgressBar)
            }
            StatusSignal::Progress(Some(report)) => {
                let says_more = |record: &Record| {
                    record.is_under_way() && record.source != StatusSource::ProgressBar
                };
                if !self.stored.records.iter().any(says_more) {
                    self.put(StatusSource::ProgressBar, report, now);
                }
            }
            StatusSignal::Notification { title, body, is_complete } => {
                for (text, more) in self.stored.unfinished.iter_mut().zip([title, body]) {
                    *text = cut_end(&format!("{text}{more}"), MAX_MESSAGE_CHARS);
                }
                self.is_unsaved = true;
                if is_complete {
                    let [title, body] = std::mem::take(&mut self.stored.unfinished);
                    self.notify(title, body, now);
                }
            }
            StatusSignal::Bell => self.notify(String::new(), String::new(), now),
            StatusSignal::CommandBegan => {
                let millis = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
                self.memory.set(Word::CommandBegan, if is_run { 0 } else { millis.max(1) });
            }
            StatusSignal::CommandEnded(code) => {
                if let millis @ 1.. = self.memory.get(Word::CommandBegan) {
                    self.memory.set(Word::CommandBegan, 0);
                    self.end_command(UNIX_EPOCH + Duration::from_millis(millis), code, now);
                }
            }
            // Unmarked, it may be the program's own question, unless keys could have ended that.
            StatusSignal::Prompt { is_marked } => self.remove(|record| {
                !record.status.state.is_end() && (is_marked || record.is_typed_at)
            }),
            StatusSignal::Reset => self.remove(|_| true),
        }
    }

    /// It draws attention to an end or a question that has been reported, or else is `done`.
    fn notify(&mut self, title: String, body: String, now: SystemTime) {
        let message = one_line(&title, &body);
        let reported = self.stored.records.iter_mut().max_by_key(|record| record.rank());
        let Some(Record { source, status, .. }) = reported.filter(|record| {
            record.status.state.is_end() || record.status.state == ProgramState::Blocked
        }) else {
            let report =
                StatusReport { title, message: body, ..StatusReport::new(ProgramState::Done) };
            return self.put(StatusSource::Notification, report, now);
        };
        let is_stale = *source == StatusSource::Notification && !status.attention;
        if status.message.is_none()
            || is_stale
            || (*source == StatusSource::Notification && message.is_some())
        {
            status.message = message;
        }
        if is_stale {
            status.since = Timestamp(now);
        }
        (status.attention, self.is_unsaved) = (status.state.is_end(), true);
    }

    fn end_command(&mut self, began: SystemTime, code: Option<u8>, now: SystemTime) {
        let Some(took) = now.duration_since(began).ok().filter(|&took| took > LONG_COMMAND) else {
            return;
        };
        self.remove(|record| record.status.state == ProgramState::Working);
        let has_failed = code.is_some_and(|code| code != 0);
        let state = if has_failed { ProgramState::Error } else { ProgramState::Done };
        // The command may have reported its own end, and said more.
        let says_more = |Record { status, .. }: &&mut Record| {
            let is_as_bad = status.state == state || status.state == ProgramState::Error;
            is_as_bad && status.since.0 >= began && status.message.is_some()
        };
        if let Some(record) = self.stored.records.iter_mut().rfind(says_more) {
            return (record.status.attention, self.is_unsaved) = (true, true);
        }
        let how = code.map_or("ended".into(), |code| format!("exited with status {code}"));
        let message = format!("{how} after {}", short_duration(took.as_secs()));
        self.put(StatusSource::Command, StatusReport { message, ..StatusReport::new(state) }, now);
    }

    /// The session has ended. If it ran a command that exited, `command` has its start and status.
    pub fn end(&mut self, command: Option<(SystemTime, Option<u8>)>, now: SystemTime) {
        self.remove(|record| !record.status.state.is_end());
        if let Some((began, code)) = command {
            self.end_command(began, code, now);
        }
    }

    fn put(&mut self, source: StatusSource, report: StatusReport, now: SystemTime) {
        let records = &mut self.stored.records;
        let last = records.extract_if(.., |record| record.source == source).last();
        if records.len() >= MAX_RECORDS {
            let least = (0..records.len()).min_by_key(|&index| records[index].rank());
            records.remove(least.unwrap_or(0));
        }
        let StatusReport { state, kind, progress, app, title, message } = report;
        let is_from_job = last.as_ref().and_then(|last| last.is_from_job).filter(|&is_so| is_so);
        // To repeat a state is no news.
        let (since, attention) = match last {
            Some(Record { status, .. }) if status.state == state && !state.is_end() => {
                (status.since, false)
            }
            _ => (Timestamp(now), state.is_end()),
        };
        let message = one_line(&title, &message);
        let status = Status { state, kind, message, progress, app, since, attention };
        records.push(Record { source, status, is_typed_at: false, is_from_job });
        self.is_unsaved = true;
    }

    fn remove(&mut self, is_over: impl Fn(&Record) -> bool) {
        let removed = self.stored.records.extract_if(.., |record| is_over(record)).count();
        self.is_unsaved |= removed > 0;
    }

    pub fn is_empty(&self) -> bool {
        self.stored.records.is_empty()
    }

    /// Whoever types has moved on from an end, so a wait for the next does not find the last.
    pub fn note_typing(&mut self) {
        self.remove(|record| record.status.state.is_end());
        for record in &mut self.stored.records {
            self.is_unsaved |= !std::mem::replace(&mut record.is_typed_at, true);
        }
    }

    pub fn note_seen(&mut self) {
        for record in &mut self.stored.records {
            self.is_unsaved |= std::mem::take(&mut record.status.attention);
        }
    }

    /// For a local shell, after output. What a job reported is over once the shell has the terminal.
    pub fn note_foreground(&mut self, is_job: bool) {
        for record in self.stored.records.iter_mut().filter(|record| record.is_from_job.is_none()) {
            (record.is_from_job, self.is_unsaved) = (Some(is_job), true);
        }
        self.remove(|record| {
            !is_job && record.is_from_job == Some(true) && !record.status.state.is_end()
        });
    }

    /// Saves and announces what has changed. Call it before anyone can learn of that output.
    pub fn settle(&mut self, is_watched: impl FnOnce() -> bool, effects: &mut Effects) {
        let is_watched = !self.is_empty() && is_watched();
        if is_watched {
            self.note_seen();
        }
        if std::mem::take(&mut self.is_unsaved) {
            Cell::new(&self.memory, Slot::Status).replace_json(&self.stored);
            let now = self.sum_up();
            let before = std::mem::replace(&mut self.current, now);
            if before != self.current {
                effects.push(Effect::Announce(EventKind::Status));
            }
            let wanting = |status: &Status| status.attention.then_some(status.state);
            let (before, now) =
                (before.as_deref().and_then(wanting), self.current().and_then(wanting));
            let is_news = before.is_none() || now != Some(ProgramState::Working);
            if now.is_some() && now != before && is_news && !is_watched {
                effects.push(Effect::NeedsAttention);
            }
        }
        self.memory.set(Word::StatusAt, self.applied_to.0 + 1);
    }

    fn sum_up(&self) -> Option<Box<Status>> {
        let records = &self.stored.records;
        let top = records.iter().max_by_key(|record| record.rank())?;
        // A subtask that is done while others go on is not yet worth a look.
        let is_unseen = |record: &Record| record.status.attention && record.rank() >= top.rank();
        let attention = top.status.state == ProgramState::Blocked || records.iter().any(is_unseen);
        Some(Status { attention, app: self.app_of(top), ..top.status.clone() }.into())
    }

    /// A task that names no program has that of its nearest ancestor.
    fn app_of(&self, record: &Record) -> Option<String> {
        let StatusSource::Task(id) = &record.source else { return None };
        let ancestors = self.stored.records.iter().filter_map(|other| match &other.source {
            StatusSource::Task(above) if is_within(id, above) => {
                Some((above.len(), other.status.app.as_ref()?))
            }
            _ => None,
        });
        ancestors.max().map(|(_, app)| app.clone())
    }
}

/// True if the task `id` is `ancestor`, or is below it.
fn is_within(id: &str, ancestor: &str) -> bool {
    let rest = id.strip_prefix(ancestor);
    ancestor.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// A program's text, made short and safe to show.
fn one_line(title: &str, body: &str) -> Option<String> {
    let parts = [title, body].map(|text| printable(&text.replace(char::is_whitespace, " ")));
    let parts =
        Vec::from_iter(parts.iter().map(|text| text.trim()).filter(|text| !text.is_empty()));
    (!parts.is_empty()).then(|| cut_end(&parts.join(": "), MAX_MESSAGE_CHARS))
}
