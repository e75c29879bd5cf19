//! What is written down about sessions: the log, the close history, the audit log, recordings, the
//! metrics, `/events` and the `notify` command.
//!
//! All of it is fed by the sessions' events, and none of it makes a session wait.

pub mod audit;
pub mod history;
mod log;
mod notifier;
mod queue;
mod recordings;

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::sync::{broadcast, mpsc};

use audit::{Audit, AuditEntry};
use history::{History, HistoryRecord};
pub use log::Log;
use notifier::Notifier;
use queue::Queue;
pub use recordings::FullRecording;
use recordings::{RecordingStore, Recordings};

use super::session::{SessionEvent, SharedSummary};
use super::stored::handover::Counters;
use crate::config::Settings;
use crate::os::lock;
use crate::os::paths::ServerPaths;
use crate::protocol::{ClientInfo, Event, EventKind, LinkState, SessionInfo};

/// A reader of `/events` that falls this many behind gets `lagged`.
const MAX_QUEUED_EVENTS: usize = 1024;
/// Records that may wait for the disk.
const MAX_QUEUED_RECORDS: usize = 8192;
/// How long a stop or a restart waits for the history and the log.
const FLUSH_WITHIN: Duration = Duration::from_millis(500);

/// Receives each session's events, and passes them to all of those.
pub struct Journal {
    counters: Mutex<Counters>,
    pub audit: Option<Arc<Audit>>,
    pub recordings: Arc<Recordings>,
    notifier: Option<Arc<Notifier>>,
    log: Arc<Log>,
    history: Queue<Box<HistoryRecord>>,
    events: broadcast::Sender<Arc<Event>>,
}

impl Journal {
    pub fn start(
        log: Arc<Log>,
        mut history: History,
        counters: Counters,
        settings: &Settings,
        paths: &ServerPaths,
        full: mpsc::UnboundedSender<FullRecording>,
    ) -> io::Result<Self> {
        let dir = settings.recordings_dir.clone().unwrap_or_else(|| paths.recordings());
        let recordings =
            Recordings::start(RecordingStore { dir, limits: settings.recording_limits }, full)?;
        let audit = settings.audit_log.clone().map(|log| Audit::start(log, paths.pending_audit()));
        let audit = audit.transpose()?;
        let append = move |record: Box<HistoryRecord>| history.append(&record);
        let history = Queue::start("history records", MAX_QUEUED_RECORDS, append)?;
        Ok(Self {
            counters: counters.into(),
            audit,
            recordings,
            notifier: Notifier::start(settings.notify.clone(), settings.config.dir().into()),
            log,
            history,
            events: broadcast::Sender::new(MAX_QUEUED_EVENTS),
        })
    }

    pub fn note(&self, event: SessionEvent<'_>, summary: &SharedSummary) {
        match event {
            SessionEvent::Started(transport) => {
                // First, since the caller waits for it to be written.
                self.store(HistoryRecord::new(summary.info(), transport.cloned()));
                let info = summary.info();
                let (session, instance, pid) = (&info.id, &info.instance, info.pid);
                tracing::info!(parent: None, session, %instance, pid, "session started");
                self.announce(EventKind::Created, || info);
            }
            SessionEvent::Located(transport) => {
                self.store(HistoryRecord::new(summary.info(), Some(transport.clone())))
            }
            SessionEvent::Edited(kind, transport) => {
                let info = summary.info();
                if kind == EventKind::Renamed {
                    tracing::info!(parent: None, session = info.id, instance = %info.instance, "session renamed");
                }
                self.announce(kind, || info.clone());
                self.store(HistoryRecord::new(info, transport.cloned()));
            }
            SessionEvent::Changed(EventKind::Link) => {
                let info = summary.info();
                let (session, link) = (&info.id, info.link.map(LinkState::name));
                tracing::info!(parent: None, session, instance = %info.instance, link, "link changed");
                if info.link == Some(LinkState::Down) {
                    self.counters().link_drops += 1;
                }
                self.announce(EventKind::Link, || info);
            }
            SessionEvent::Changed(kind) => self.announce(kind, || summary.info()),
            SessionEvent::Client(kind, client) => self.note_client(kind, client, summary),
            SessionEvent::Traffic { typed, printed } => {
                let mut counters = self.counters();
                counters.bytes_in += typed;
                counters.bytes_out += printed;
            }
            SessionEvent::Recordable { output, memory } => {
                self.recordings.follow(summary, output, memory)
            }
            SessionEvent::NeedsAttention => {
                self.notifier.iter().for_each(|notifier| notifier.add(summary))
            }
            SessionEvent::Resynced => self.counters().resyncs += 1,
            SessionEvent::Closed => {
                let info = summary.info();
                self.report_close(&info);
                self.store(HistoryRecord::new(info, None));
            }
            SessionEvent::OutputExpired => {}
        }
    }

    fn note_client(&self, kind: EventKind, client: &ClientInfo, summary: &SharedSummary) {
        let (action, info) =
            (if kind == EventKind::Attached { "attach" } else { "detach" }, summary.info());
        self.audit(action, &info, |entry| {
            (entry.actor, entry.from) = (Some(client.actor.clone()), Some(client.from.clone()));
            entry.add("client", &client.id);
            entry.add("read_only", client.read_only);
        });
        // `/events` has nothing for a session after its close.
        if info.close.is_none() {
            self.publish(|| Event { client: Some(client.clone()), ..Event::new(kind, Some(info)) });
        }
    }

    fn audit(&self, action: &str, info: &SessionInfo, fill: impl FnOnce(&mut AuditEntry)) {
        if let Some(audit) = &self.audit {
            let mut entry = AuditEntry::new(action);
            entry.set_session(info);
            fill(&mut entry);
            audit.write(entry);
        }
    }

    /// Everything that a close calls for but its record in the history.
    pub fn report_close(&self, info: &SessionInfo) {
        let Some(close) = &info.close else { return };
        let (session, instance, reason) = (&info.id, &info.instance, close.reason);
        self.recordings.finish(instance);
        *self.counters().closes.entry(reason).or_default() += 1;
        // Not the message, which can quote the terminal.
        tracing::info!(parent: None, session, %instance, %reason, code = close.code, "session ended");
        self.audit("close", info, |entry| {
            entry.actor.clone_from(&close.actor);
            entry.set_outcome(reason);
            entry.add("status", close.code);
        });
        self.announce(EventKind::Closed, || info.clone());
    }

    pub fn counters(&self) -> MutexGuard<'_, Counters> {
        lock(&self.counters)
    }

    pub fn store(&self, record: HistoryRecord) {
        self.history.push(record.into());
    }

    fn announce(&self, kind: EventKind, info: impl FnOnce() -> SessionInfo) {
        self.publish(|| Event::new(kind, Some(info())));
    }

    fn publish(&self, event: impl FnOnce() -> Event) {
        if self.events.receiver_count() > 0 {
            let _ = self.events.send(Arc::new(event()));
        }
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Arc<Event>> {
        self.events.subscribe()
    }

    /// How many lines each writer has dropped.
    pub fn dropped(&self) -> [(&'static str, u64); 3] {
        let audit = self.audit.as_ref().map_or(0, |audit| audit.dropped());
        [("log", self.log.0.dropped()), ("history", self.history.dropped()), ("audit", audit)]
    }

    /// Waits for the records so far to reach the history, for at most `limit`.
    pub async fn await_records(&self, limit: Duration) {
        self.history.flush(limit).await;
    }

    /// For a process that is about to end.
    pub async fn flush(&self) {
        let audit = OptionFuture::from(self.audit.as_ref().map(|audit| audit.flush(FLUSH_WITHIN)));
        let flushed = tokio::join!(
            self.history.flush(FLUSH_WITHIN),
            audit,
            self.recordings.flush(FLUSH_WITHIN)
        );
        for (is_flushed, lack) in [
            (flushed.0, "the close history lacks its last records"),
            (flushed.1.unwrap_or(true), "the audit log lacks its last lines"),
            (flushed.2, "recordings may lack their last output"),
        ] {
            if !is_flushed {
                tracing::warn!("the disk is too slow, so {lack}");
            }
        }
        self.log.drain(FLUSH_WITHIN).await;
    }
}
