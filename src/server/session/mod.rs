//! One task owns each shell: its PTY, output, timers and clients.
//!
//! The task polls them all itself, so a key goes from socket to PTY, and its echo back, with no
//! channel or thread in between. Anything slow runs in `block_in_place`, which moves the other
//! sessions to another thread meanwhile.

mod clients;
mod commands;
mod ending;
mod events;
mod handle;
mod restart;
mod rules;
mod shell;
mod socket;
mod status;
mod viewer;
mod waits;

use std::cell::Cell;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::mpsc;
use tokio::task::block_in_place;

pub use events::{Observer, SessionEvent};
use handle::Reply;
pub use handle::{CaptureRequest, Command, Extent, Handle, WaitRequest};
use restart::{Handover, Returning};
use rules::Lead;
use shell::Read;
pub use shell::Shell;
pub use socket::Socket;
pub use status::SharedStatus;
use status::Status;
pub use viewer::Joiner;
use viewer::Viewer;
use waits::Waits;

use super::config::Limits;
use super::replay::Output;
use crate::os::alarm::Alarm;
use crate::os::sys;
use crate::protocol::{
    Close, EventKind, Keep, MAX_FRAME, Reason, SessionInfo, State, Timestamp, printable,
    short_duration,
};

/// A screen model that was built for a query or a capture is dropped after this long.
const KEEP_SCREEN_FOR: Duration = Duration::from_secs(3);
/// Output that takes the emulator longer than this goes on in a thread of its own. Doing that for
/// every batch would fill the cores with such threads, and keys would wait for the scheduler.
const EMULATE_IN_TURN_FOR: Duration = Duration::from_millis(2);

thread_local! {
    /// Shared by all sessions, so that an idle one holds no read buffer.
    static READ_BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

enum Life {
    Running(Box<Shell>),
    /// The shell is being hung up, or its transport asked why it ended.
    Ending(BoxFuture<'static, Close>),
    Ended(Close),
}

/// What the server gives each of its sessions.
#[derive(Clone)]
pub struct Host {
    pub limits: Limits,
    pub observer: Arc<dyn Observer>,
}

pub struct Session {
    host: Host,
    status: SharedStatus,
    commands: mpsc::Receiver<Command>,
    life: Life,
    output: Output,
    viewers: Vec<Viewer>,
    viewers_ever: u64,
    lead: Lead,
    waits: Waits,
    awaiting_start: Vec<Reply<()>>,
    awaiting_end: Vec<Reply<()>>,
    keep: Keep,
    bytes_in: u64,
    orphan_at: Option<Instant>,
    forget_screen_at: Option<Instant>,
    forget_output_at: Option<Instant>,
    handover: Option<Handover>,
    returning: Option<Returning>,
    alarm: Alarm,
    /// Changes to announce when this round's status is published.
    news: Vec<EventKind>,
    /// Something changed after the step that depends on it had run.
    again: bool,
}

impl Session {
    /// A session with no shell has ended, and `info` says why.
    pub fn new(
        host: Host,
        info: SessionInfo,
        keep: Keep,
        output: Output,
        shell: Option<Shell>,
    ) -> (Self, Handle) {
        let life = match (shell, info.close.clone()) {
            (Some(shell), _) => Life::Running(Box::new(shell)),
            (None, Some(close)) => Life::Ended(close),
            (None, None) => {
                let close = Close::new(Reason::ServerCrashed, "the shell was lost in a restart");
                Life::Ending(Box::pin(async { close }))
            }
        };
        let until = info.close.as_ref().map_or_else(Timestamp::now, |close| close.at);
        let active_at = Timestamp(until.0 - Duration::from_secs(info.idle_secs));
        let orphan_at = keep.0.filter(|_| info.close.is_none()).map(|keep| Instant::now() + keep);
        let bytes_in = info.bytes_in;
        let (handle, commands) =
            Handle::new(Status { info, active_at, orphan_at, shown_in: Vec::new() });
        let session = Self {
            host,
            status: handle.status.clone(),
            commands,
            life,
            output,
            viewers: Vec::new(),
            viewers_ever: 0,
            lead: Lead::default(),
            waits: Waits::default(),
            awaiting_start: Vec::new(),
            awaiting_end: Vec::new(),
            keep,
            bytes_in,
            orphan_at,
            forget_screen_at: None,
            forget_output_at: None,
            handover: None,
            returning: None,
            alarm: Alarm::default(),
            news: Vec::new(),
            again: false,
        };
        (session, handle)
    }

    /// A session whose shell could not be started. It ends like any other, in its first round.
    pub fn failed(host: Host, info: SessionInfo, output: Output, close: Close) -> (Self, Handle) {
        let (session, handle) = Self::new(host, info, Keep(None), output, None);
        (Self { life: Life::Ending(Box::pin(async { close })), ..session }, handle)
    }

    pub fn spawn(mut self) {
        tokio::spawn(async move {
            if AssertUnwindSafe(self.run()).catch_unwind().await.is_err() {
                self.abandon().await;
            }
        });
    }

    async fn run(&mut self) {
        while std::future::poll_fn(|cx| self.round(cx)).await {
            self.hand_over_if_ready().await;
            // A flood gets one batch at a time, and then every other session has its turn.
            tokio::task::yield_now().await;
        }
    }

    /// Does all that can be done without waiting. Ready with false when the session is over.
    fn round(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        self.again = false;
        let has_handles = self.take_commands(cx);
        let now = Instant::now();
        self.hear_clients(cx, now);
        self.write_input(cx);
        let was_held = self.must_wait_for_clients();
        self.read_output(was_held, cx, now);
        self.follow_ending(cx, now);
        self.serve_clients(cx, now);
        self.again |= was_held && !self.must_wait_for_clients();
        self.write_input(cx);
        self.keep_time(cx, now);
        self.publish();
        if !has_handles && self.viewers.is_empty() && matches!(self.life, Life::Ended(_)) {
            return Poll::Ready(false);
        }
        if self.again || self.is_ready_to_hand_over(now) || self.poll_timer(cx, now).is_ready() {
            return Poll::Ready(true);
        }
        Poll::Pending
    }

    fn shell(&mut self) -> Option<&mut Shell> {
        match &mut self.life {
            Life::Running(shell) => Some(shell),
            Life::Ending(_) | Life::Ended(_) => None,
        }
    }

    fn is_watched(&self) -> bool {
        !self.viewers.is_empty() || self.waits.len() > 0 || !self.awaiting_start.is_empty()
    }

    /// Its clients were sent away by a restart, so their absence must not end it.
    fn is_between_servers(&self) -> bool {
        self.handover.is_some() || self.returning.is_some()
    }

    fn finish_starting(&mut self) {
        for reply in self.awaiting_start.drain(..) {
            let _ = reply.send(Ok(()));
        }
    }

    /// Past this, clients are not read from, and `send` is refused.
    fn input_is_full(&self) -> bool {
        let limit = self.host.limits.input;
        matches!(&self.life, Life::Running(shell) if shell.queued_input() >= limit)
    }

    fn type_in(&mut self, bytes: &[u8]) {
        let Some(shell) = self.shell() else { return };
        shell.type_in(bytes);
        self.bytes_in += bytes.len() as u64;
    }

    fn write_input(&mut self, cx: &mut Context<'_>) {
        let was_full = self.input_is_full();
        if let Some(shell) = self.shell() {
            shell.write_input(cx);
        }
        self.again |= was_full && !self.input_is_full();
    }

    fn must_wait_for_clients(&self) -> bool {
        self.returning.is_some()
            || self.viewers.iter().any(|viewer| viewer.holds_back(&self.output))
    }

    fn read_output(&mut self, held: bool, cx: &mut Context<'_>, now: Instant) {
        let (batch_size, handing_over) = (self.output.batch_size(), self.handover.is_some());
        let Some(shell) = self.shell() else { return };
        // An exit during a handover is left for the next server to reap.
        if !handing_over {
            shell.watch_for_exit(cx);
        }
        if held || (handing_over && shell.exit_status().is_none()) {
            return;
        }
        let mut buffer = READ_BUFFER.take();
        buffer.resize(MAX_FRAME, 0);
        match shell.poll_read(cx, &mut buffer[..batch_size]) {
            Poll::Ready(Read::Bytes { len, was_all }) => {
                self.again |= !was_all;
                self.take_output(&buffer[..len], now);
            }
            Poll::Ready(Read::Finished(status)) => self.end_by_exit(status),
            Poll::Pending => {}
        }
        READ_BUFFER.set(buffer);
    }

    fn take_output(&mut self, bytes: &[u8], now: Instant) {
        let Life::Running(shell) = &mut self.life else { return };
        let awaited_pid = shell.transport.awaits_pid();
        let bytes = shell.transport.receive(bytes);
        shell.follow_start(&bytes, now);
        if awaited_pid && !shell.transport.awaits_pid() {
            self.host.observer.notify(SessionEvent::Located(&shell.transport), &self.status);
        }
        while now.elapsed() < EMULATE_IN_TURN_FOR && self.output.make_some_room(bytes.len()) {}
        let queries = if self.waits.are_searching() || self.output.append_is_slow(bytes.len()) {
            block_in_place(|| {
                self.waits.search_output(&bytes, &self.output, now);
                self.output.append(&bytes)
            })
        } else {
            self.output.append(&bytes)
        };
        self.pose_queries(queries, now);
    }

    fn keep_time(&mut self, cx: &mut Context<'_>, now: Instant) {
        let is_due = |at: &mut Instant| now >= *at;
        if let Some(shell) = self.shell() {
            shell.remind_of_size(now);
        }
        if let Some(shell) = self.shell().filter(|shell| shell.is_starting()) {
            shell.follow_start(&[], now);
            self.again |= !shell.is_starting();
        }
        if self.shell().is_some_and(|shell| !shell.is_starting()) {
            self.finish_starting();
        }
        self.waits.keep_time(&mut self.output, now);
        self.waits.forget_abandoned(cx);
        self.again |= self.returning.take_if(|returning| returning.is_over(now)).is_some();

        if self.forget_screen_at.take_if(is_due).is_some() {
            self.output.forget_screen();
            // With scrollback for a resize to draw on, it took megabytes.
            sys::release_free_memory();
        } else if self.output.holds_screen() {
            self.forget_screen_at.get_or_insert(now + KEEP_SCREEN_FOR);
        }
        if self.forget_output_at.take_if(is_due).is_some() {
            self.emit(SessionEvent::OutputExpired);
        }

        let is_between_servers = self.is_between_servers();
        match self.keep.0.filter(|_| !self.is_watched() && matches!(self.life, Life::Running(_))) {
            Some(keep)
                if now >= *self.orphan_at.get_or_insert(now + keep) && !is_between_servers =>
            {
                let why = format!("no client was attached for {}", short_duration(keep.as_secs()));
                self.end(Close::new(Reason::Orphaned, &why));
            }
            Some(_) => {}
            None => self.orphan_at = None,
        }
    }

    fn poll_timer(&mut self, cx: &mut Context<'_>, now: Instant) -> Poll<()> {
        let between_servers = [
            self.handover.as_ref().and_then(|handover| handover.deadline(now)),
            self.returning.as_ref().map(Returning::deadline),
        ];
        let own = [
            self.orphan_at.filter(|_| !self.is_between_servers()),
            self.forget_screen_at,
            self.forget_output_at,
            self.waits.deadline(),
            self.shell().and_then(|shell| shell.deadline(now)),
        ];
        let deadlines = own.into_iter().chain(between_servers).flatten();
        let Some(next) = deadlines.chain(self.viewers.iter().map(Viewer::deadline)).min() else {
            return Poll::Pending;
        };
        self.alarm.poll_by(cx, next, now)
    }

    fn publish(&mut self) {
        if matches!(self.life, Life::Ended(_)) {
            return self.news.clear();
        }
        let mut status = self.status.lock();
        let typed = self.bytes_in - status.info.bytes_in;
        let printed = self.output.end() - status.info.bytes_out;
        if typed + printed > 0 {
            status.active_at = Timestamp::now();
        }
        if !self.news.is_empty() {
            status.shown_in =
                self.viewers.iter().filter_map(|viewer| viewer.inside.clone()).collect();
        }
        status.orphan_at = self.orphan_at;
        let info = &mut status.info;
        if info.title != self.output.title() && info.title != printable(self.output.title()) {
            info.title = printable(self.output.title());
            self.news.push(EventKind::Title);
        }
        info.state = if self.viewers.is_empty() { State::Detached } else { State::Attached };
        (info.cols, info.rows) = (self.output.size().cols, self.output.size().rows);
        (info.clients, info.buffer_bytes) = (self.viewers.len(), self.output.kept());
        (info.bytes_in, info.bytes_out) = (self.bytes_in, self.output.end());
        info.orphan_timeout_secs = self.keep.0.map(|keep| keep.as_secs());
        drop(status);
        self.emit(SessionEvent::Traffic { typed, printed });
        for kind in std::mem::take(&mut self.news) {
            self.emit(SessionEvent::Changed(kind));
        }
    }

    fn emit(&self, event: SessionEvent<'_>) {
        self.host.observer.notify(event, &self.status);
    }
}
