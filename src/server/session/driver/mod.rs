//! A session's task: it carries bytes between the core and the PTY, sockets and pool.
//!
//! It polls them all itself, so a key goes from socket to PTY, and its echo back, with no channel
//! or thread in between. One poll of the task is a turn, made of rounds of I/O. It decides nothing
//! but how long a turn is.

mod fault;
mod flood_detector;
mod health_check;
mod job_runner;
mod link_watch;
mod mailbox;
mod publisher;
mod setup;
mod shell;
mod state_writer;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::task::{Context, Poll};
use std::time::{Duration, Instant, SystemTime};

use futures_util::FutureExt;
use tokio::runtime;
use tokio::sync::{Semaphore, oneshot};
use tokio_tungstenite::tungstenite::Message;
use tracing::Instrument;

use flood_detector::FloodDetector;
use job_runner::JobRunner;
use mailbox::Mailbox;
use publisher::Publisher;
use setup::new_core;
pub use setup::{Recovered, SessionFactory};
use shell::{EndCause, Read, Shell, ShellState};
use state_writer::StateWriter;

use super::core::{
    ClientFrame, ClientId, CloseCause, Core, CoreEvent, Effect, Now, RequestId, Stage,
};
use super::request::Request;
use super::socket::{ClientSocket, Flushed};
use super::{MAX_COMMANDS, SessionCommand, SessionEvent};
use crate::config::Limits;
use crate::durable::ToBridge;
use crate::os;
use crate::os::alarm::Alarm;
use crate::protocol::{Close, EventKind, MAX_FRAME, Reason, SessionInfo, internal_error};
use crate::server::transport::StartProgress;

const MAX_ROUNDS_PER_TURN: usize = 4;

/// Further floods stay on the main thread.
static FLOOD_THREADS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(descriptors_for_floods() / DESCRIPTORS_PER_FLOOD));
const MAX_FLOOD_THREADS: usize = 64;
/// Those of its thread's runtime.
const DESCRIPTORS_PER_FLOOD: usize = 4;

/// A session that panics more often than this is ended, as recovering it does not help.
const MAX_PANICS: usize = 5;
const PANICS_COUNT_FOR: Duration = Duration::from_secs(60);

/// One client's frames, each way, in one round, so that it cannot keep the others waiting.
const MAX_FRAMES_PER_ROUND: usize = 32;
const MAX_INPUT_PER_ROUND: usize = 4 * MAX_FRAME;

/// The most that one write gives the shell, and so that a crash can leave in doubt. Linux writes this
/// much to a terminal in one piece.
const MAX_WRITE: usize = 2048;
/// How much of its last output a transport gets to explain an end by.
const TAIL_BYTES: u64 = 4096;

/// How much was done in a round. The greatest of its steps counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RoundWork {
    /// Everything that the core wants is waiting to wake the task.
    None,
    /// That may have changed what the core wants, so another round follows at once.
    Some,
    /// There is more, but first every other session has its turn.
    Much,
}

/// What is to follow a turn.
enum TurnEnd {
    More,
    /// The next is to be on the other kind of thread.
    Elsewhere,
    Last,
}

/// Who an event came from.
#[derive(Clone, Copy)]
enum Sender {
    Client(ClientId),
    Request(RequestId),
}

/// A session's core, with all that does its I/O.
pub struct Session {
    core: Core,
    shell: ShellState,
    sockets: BTreeMap<ClientId, Box<ClientSocket>>,
    clients_ever: u64,
    mailbox: Mailbox,
    job: Option<JobRunner>,
    publisher: Publisher,
    saver: StateWriter,
    limits: Limits,
    alarm: Alarm,
}

/// How many the floods' threads may hold together: a small share of the server's limit.
pub fn descriptors_for_floods() -> usize {
    let share = usize::try_from(os::limits::limit() / 32).unwrap_or(usize::MAX);
    share.min(MAX_FLOOD_THREADS * DESCRIPTORS_PER_FLOOD)
}

fn now() -> Now {
    Now { instant: Instant::now(), wall: SystemTime::now() }
}

impl Session {
    fn turn(&mut self, cx: &mut Context<'_>, flood: &mut FloodDetector) -> Poll<TurnEnd> {
        let now = now();
        if flood.should_move(now.instant, self.core.output().end()) {
            return Poll::Ready(TurnEnd::Elsewhere);
        }
        for round in 0..MAX_ROUNDS_PER_TURN {
            if flood.has_own_thread && !self.may_have_own_thread() {
                self.publish(now);
                return Poll::Ready(TurnEnd::Elsewhere);
            }
            let activity = self.round(cx, now);
            // The task may have been woken by the time alone, so the first round always updates.
            if activity == RoundWork::None && round > 0 {
                return self.sleep(cx, flood, now);
            }
            self.update(now);
            if activity == RoundWork::Much {
                break;
            }
        }
        self.publish(now);
        Poll::Ready(TurnEnd::More)
    }

    /// An end or a restart happens on the main thread, where no request can see it half done.
    fn may_have_own_thread(&mut self) -> bool {
        self.shell.running().is_some() && !self.core.is_restarting() && !self.core.is_frozen()
    }

    fn sleep(&mut self, cx: &mut Context<'_>, flood: &FloodDetector, now: Now) -> Poll<TurnEnd> {
        self.publish(now);
        let has_ended = matches!(self.core.stage(), Stage::Ended(_));
        if has_ended && self.sockets.is_empty() && self.mailbox.is_finished() {
            return Poll::Ready(TurnEnd::Last);
        }
        let deadline = self.core.deadline(now).into_iter().chain(flood.deadline()).min();
        let Some(deadline) = deadline else { return Poll::Pending };
        self.alarm.poll_by(cx, deadline, now.instant).map(|()| TurnEnd::More)
    }

    /// In this order, a key and its echo each pass in a single round.
    fn round(&mut self, cx: &mut Context<'_>, now: Now) -> RoundWork {
        let mut activity = self.take_commands(cx, now);
        activity = activity.max(self.each_client(|session, id| session.receive(id, cx, now)));
        activity = activity.max(self.write_shell(cx, now));
        activity = activity.max(self.watch_link(cx, now));
        activity = activity.max(self.watch_foreground(cx, now));
        activity = activity.max(self.read_shell(cx, now));
        self.save(now);
        activity = activity.max(self.each_client(|session, id| session.transmit(id, cx, now)));
        activity.max(self.run_job(cx, now))
    }

    fn update(&mut self, now: Now) {
        // First, so that a slow reader is not taken for one that has stalled.
        for (&id, socket) in &mut self.sockets {
            if socket.is_draining(now.instant) {
                self.core.handle(CoreEvent::Draining(id), now);
            }
        }
        fault::now_and_then("update");
        self.core.update(now);
        self.apply_effects(now);
        self.save(now);
    }

    fn save(&mut self, now: Now) {
        self.core.save(0);
        self.saver.save(&self.core, now);
        self.publisher.offer_to_record(self.core.output());
    }

    fn publish(&self, now: Now) {
        self.saver.save_active_at(self.publisher.publish(&self.core, now));
    }

    /// The keeper learns of it first, so that it never has two live sessions of one name.
    fn announce_close(&self) {
        let info = self.publisher.summary.info();
        self.saver
            .edit(|stored| (stored.info, stored.transport, stored.ending) = (info, None, None));
        self.publisher.emit(SessionEvent::Closed);
    }

    /// Here too the keeper is first, since a name may be freed.
    fn edit(&mut self, kind: EventKind, change: &dyn Fn(&mut SessionInfo)) {
        self.saver.edit(|stored| change(&mut stored.info));
        change(&mut self.publisher.summary.lock().info);
        let transport = self.shell.running().map(|shell| &shell.transport);
        self.publisher.emit(SessionEvent::Edited(kind, transport));
    }

    fn handle(&mut self, event: CoreEvent<'_>, now: Now) -> RoundWork {
        self.core.handle(event, now);
        self.apply_effects(now);
        RoundWork::Some
    }

    /// For what a client or a request brings. A panic costs `sender`, and not the shell.
    fn handle_from(&mut self, sender: Sender, event: CoreEvent<'_>, now: Now) -> RoundWork {
        let handled = catch_unwind(AssertUnwindSafe(|| {
            fault::point(if matches!(sender, Sender::Client(_)) { "client" } else { "request" });
            self.core.handle(event, now);
        }));
        match (handled, sender) {
            (Ok(()), _) => self.apply_effects(now),
            (Err(_), Sender::Client(id)) => {
                self.disconnect(id, CloseCause::Error(internal_error()));
                self.handle(CoreEvent::Lost(id), now);
            }
            (Err(_), Sender::Request(id)) => {
                self.mailbox.reply(id, Err(internal_error()));
                self.handle(CoreEvent::Abandoned(id), now);
            }
        }
        RoundWork::Some
    }

    fn apply_effects(&mut self, now: Now) {
        if !self.core.wants_job() {
            self.job = None;
        }
        while let Some(effect) = self.core.poll_effect() {
            // Whoever learns of an effect may look at `ls` at once, or kill the server.
            let was_closed = self.publisher.has_closed();
            self.save(now);
            self.publish(now);
            match effect {
                Effect::Resize(size, pixels) => {
                    self.shell.running().into_iter().for_each(|shell| shell.resize(size, pixels))
                }
                Effect::RepeatSize => {
                    self.shell.running().into_iter().for_each(|shell| shell.repeat_size())
                }
                Effect::HangUp(close) => self.end_shell(Some(close)),
                Effect::WakeLink { is_person } => self.send_to_bridge(ToBridge::Wake { is_person }),
                Effect::CheckForeground => {
                    let pid = self.publisher.summary.lock().info.pid;
                    self.shell.running().into_iter().for_each(|shell| shell.check_foreground(pid))
                }
                Effect::CheckJob => self
                    .shell
                    .running()
                    .into_iter()
                    .for_each(|shell| shell.check_job(self.publisher.summary.probe())),
                Effect::Answer(text) => self.send_to_bridge(ToBridge::Answer(text)),
                Effect::Reply(id, result) => self.mailbox.reply(id, result),
                Effect::Disconnect(id, cause) => self.disconnect(id, cause),
                Effect::Renamed(target) => {
                    self.edit(EventKind::Renamed, &|info| info.rename(&target))
                }
                Effect::Labelled(labels) => {
                    self.edit(EventKind::Labels, &|info| info.labels.clone_from(&labels))
                }
                Effect::Announce(_) if was_closed => {}
                Effect::AnnounceClient(kind, client) => {
                    self.publisher.emit(SessionEvent::Client(kind, &client))
                }
                Effect::Announce(kind) => self.publisher.emit(SessionEvent::Changed(kind)),
                Effect::NeedsAttention => self.publisher.emit(SessionEvent::NeedsAttention),
                Effect::Resynced => self.publisher.emit(SessionEvent::Resynced),
                Effect::Closed => self.announce_close(),
                Effect::OutputExpired => self.publisher.emit(SessionEvent::OutputExpired),
                Effect::Frozen => {
                    self.shell.interrupt();
                    self.mailbox.finish_freeze();
                }
            }
        }
    }

    fn send_to_bridge(&mut self, message: ToBridge) {
        if let Some(shell) = self.shell.running() {
            shell.send_to_bridge(message);
        }
    }

    fn take_commands(&mut self, cx: &mut Context<'_>, now: Now) -> RoundWork {
        let mut activity = RoundWork::None;
        for id in self.mailbox.take_abandoned(cx) {
            activity = self.handle(CoreEvent::Abandoned(id), now);
        }
        for _ in 0..MAX_COMMANDS {
            let command = self.mailbox.next_command(cx);
            // A stop thaws the session before it sends its command, which must then not be refused.
            if self.mailbox.take_thaw(cx) {
                activity = self.handle(CoreEvent::Thaw, now);
            }
            activity = match command {
                None => return activity,
                Some(SessionCommand::Join(join, socket)) => {
                    self.clients_ever += 1;
                    let id = ClientId(self.clients_ever);
                    self.sockets.insert(id, socket);
                    self.handle_from(Sender::Client(id), CoreEvent::Joined(id, join), now)
                }
                Some(SessionCommand::Ask(mut request, reply)) => {
                    if let (Request::Send(send), Some(shell)) =
                        (&mut *request, self.shell.running())
                    {
                        send.has_unread = send.if_offset.is_some() && shell.has_unread();
                    }
                    let id = self.mailbox.owe(reply);
                    self.handle_from(Sender::Request(id), CoreEvent::Asked(id, *request), now)
                }
                Some(SessionCommand::Freeze(freeze)) => {
                    self.mailbox.begin_freeze(freeze);
                    self.handle(CoreEvent::Freeze, now)
                }
            };
        }
        RoundWork::Much
    }

    fn run_job(&mut self, cx: &mut Context<'_>, now: Now) -> RoundWork {
        if self.job.is_none() {
            self.job = self.core.poll_job(now.instant).map(JobRunner::new);
        }
        let Some(job) = &mut self.job else { return RoundWork::None };
        let done = job.poll(cx);
        // A slice takes as long as a batch of output, so it too ends the turn.
        let activity = if job.is_in_turn() { RoundWork::Much } else { RoundWork::None };
        let Poll::Ready(done) = done else { return activity };
        self.job = None;
        activity.max(self.handle(CoreEvent::Finished(done), now))
    }

    pub fn spawn(self: Box<Self>) {
        let info = self.publisher.summary.info();
        let span =
            tracing::error_span!(parent: None, "session", id = info.id, instance = %info.instance);
        os::spawn(self.live().instrument(span));
    }

    async fn live(mut self: Box<Self>) {
        let mut panics = Vec::<Instant>::new();
        let mut leaving = self.take_turns(false, Some(CoreEvent::Thaw)).await;
        loop {
            match leaving {
                LoopExit::Over => break,
                LoopExit::ToOtherThread => {
                    (self, leaving) = self.take_turns_on_own_thread().await;
                    if let LoopExit::ToOtherThread = leaving {
                        leaving = self.take_turns(false, None).await;
                    }
                }
                LoopExit::Panicked => {
                    panics.retain(|at| at.elapsed() < PANICS_COUNT_FOR);
                    panics.push(Instant::now());
                    if panics.len() > MAX_PANICS
                        || !matches!(catch_unwind(AssertUnwindSafe(|| self.recover())), Ok(Ok(())))
                    {
                        break self.abandon().await;
                    }
                    leaving = self.take_turns(false, None).await;
                }
            }
        }
        // Or a crash could leave a start in the history with no end anywhere.
        self.publisher.observer.history_written().await;
        self.saver.release();
    }

    async fn take_turns(
        &mut self,
        has_own_thread: bool,
        first: Option<CoreEvent<'static>>,
    ) -> LoopExit {
        let turns = async {
            if let Some(event) = first {
                self.handle(event, now());
            }
            let mut flood =
                FloodDetector::new(now().instant, self.core.output().end(), has_own_thread);
            loop {
                match std::future::poll_fn(|cx| self.turn(cx, &mut flood)).await {
                    TurnEnd::More => {
                        // Or a key that waits for this core would wait out the kernel's whole slice.
                        if has_own_thread {
                            std::thread::yield_now();
                        }
                        tokio::task::yield_now().await
                    }
                    TurnEnd::Elsewhere => return LoopExit::ToOtherThread,
                    TurnEnd::Last => return LoopExit::Over,
                }
            }
        };
        AssertUnwindSafe(turns).catch_unwind().await.unwrap_or(LoopExit::Panicked)
    }

    /// Comes straight back if there is no thread to be had.
    async fn take_turns_on_own_thread(self: Box<Self>) -> (Box<Self>, LoopExit) {
        let Ok(_thread) = FLOOD_THREADS.try_acquire() else {
            return (self, LoopExit::ToOtherThread);
        };
        // The session is sent once the thread exists, so that a failure to start one cannot drop it.
        let ((send, arrival), (send_back, back)) =
            (oneshot::channel::<Box<Self>>(), oneshot::channel());
        let (main, span) = (runtime::Handle::current(), tracing::Span::current());
        let started = std::thread::Builder::new().name("flood".into()).spawn(move || {
            let Ok(mut session) = arrival.blocking_recv() else { return };
            let leaving = span.in_scope(|| session.take_turns_on_own_runtime(&main));
            let _ = send_back.send((session, leaving));
        });
        if started.is_err() {
            return (self, LoopExit::ToOtherThread);
        }
        assert!(send.send(self).is_ok(), "the thread waits for it");
        back.await.expect("the thread catches its panics")
    }

    /// That runtime watches only the PTY, which would wake the main thread for every few kilobytes.
    /// Tasks and timers stay with `main`, since they outlive the flood.
    fn take_turns_on_own_runtime(&mut self, main: &runtime::Handle) -> LoopExit {
        let Ok(own) = runtime::Builder::new_current_thread().enable_io().build() else {
            return LoopExit::ToOtherThread;
        };
        own.block_on(async {
            self.shell.running().into_iter().for_each(Shell::move_to_this_runtime);
            let _in_main = main.enter();
            // `shared` polls with a waker of its own. The runtime's, left with something that outlives
            // the flood, would keep the runtime's descriptors open.
            let leaving = self.take_turns(true, None).shared().await;
            self.shell.running().into_iter().for_each(Shell::move_to_this_runtime);
            leaving
        })
    }

    /// After a panic: starts again from the shared memory, as the next server would after a crash.
    /// Its clients come back by themselves.
    fn recover(&mut self) -> std::io::Result<()> {
        self.job = None;
        self.sockets.clear();
        self.mailbox.fail_all(internal_error());
        let (info, now) = (self.publisher.summary.info(), now());
        let mut saved = self.saver.load(info.buffer_capacity)?;
        if let Some(shell) = self.shell.running() {
            shell.catch_up(&mut saved.output);
        }
        self.core = new_core(&info, &self.shell, saved, &self.limits, now);
        self.handle(CoreEvent::Thaw, now);
        if self.mailbox.is_freezing() {
            self.handle(CoreEvent::Freeze, now);
        }
        tracing::warn!("recovered from a panic");
        Ok(())
    }

    /// When it cannot be recovered: leaves no shell behind and no name taken.
    async fn abandon(&mut self) {
        let close =
            Close::new(Reason::ServerCrashed, "the server failed in this session; see its log");
        self.saver.edit(|stored| stored.ending = Some(close.clone()));
        self.shell.end(EndCause::HangUp(close.clone()));
        if !matches!(self.shell, ShellState::Gone) {
            std::future::poll_fn(|cx| self.shell.poll_end(cx)).await;
        }
        if !self.publisher.has_closed() {
            self.publisher.summary.lock().close(close);
            self.announce_close();
        }
        self.publisher.emit(SessionEvent::OutputExpired);
    }

    fn each_client(&mut self, mut act: impl FnMut(&mut Self, ClientId) -> RoundWork) -> RoundWork {
        let (mut activity, mut next) = (RoundWork::None, ClientId(0));
        while let Some((&id, _)) = self.sockets.range(next..).next() {
            (activity, next) = (activity.max(act(self, id)), ClientId(id.0 + 1));
        }
        activity
    }

    fn receive(&mut self, id: ClientId, cx: &mut Context<'_>, now: Now) -> RoundWork {
        if let Some(Poll::Ready(why)) =
            self.sockets.get_mut(&id).map(|socket| socket.poll_access_end(cx))
        {
            return self.handle(CoreEvent::Expelled(id, why), now);
        }
        let (mut activity, mut received) = (RoundWork::None, 0);
        for _ in 0..MAX_FRAMES_PER_ROUND {
            let socket = self.sockets.get_mut(&id).filter(|_| self.core.reads_from(id));
            let Some(Poll::Ready(message)) = socket.map(|socket| socket.poll_message(cx)) else {
                return activity;
            };
            let incoming = match &message {
                None => return self.handle(CoreEvent::Lost(id), now),
                Some(Message::Binary(bytes)) => ClientFrame::Input(bytes),
                Some(Message::Text(text)) => ClientFrame::Text(text),
                Some(Message::Close(_)) => ClientFrame::Close,
                Some(_) => ClientFrame::Heartbeat,
            };
            activity = self.handle_from(Sender::Client(id), CoreEvent::Received(id, incoming), now);
            received += message.map_or(0, |message| message.len());
            if received >= MAX_INPUT_PER_ROUND {
                break;
            }
        }
        RoundWork::Much
    }

    fn transmit(&mut self, id: ClientId, cx: &mut Context<'_>, now: Now) -> RoundWork {
        let mut activity = RoundWork::None;
        for _ in 0..MAX_FRAMES_PER_ROUND {
            let Some(socket) = self.sockets.get_mut(&id) else { return activity };
            activity = match socket.poll_flush(cx, now.instant) {
                Poll::Pending => return activity,
                // What it sent before it hung up is still to be read, and then its end.
                Poll::Ready(Flushed::Failed) if self.core.reads_from(id) => return activity,
                Poll::Ready(Flushed::Failed) => self.handle(CoreEvent::Lost(id), now),
                Poll::Ready(Flushed::Frame { had_blocked }) => {
                    if had_blocked {
                        self.handle(CoreEvent::Draining(id), now);
                    }
                    self.handle(CoreEvent::Sent(id), now)
                }
                Poll::Ready(Flushed::Nothing) => {
                    let Some(next) = self.core.poll_transmit(id, now) else { return activity };
                    socket.send(next);
                    RoundWork::Some
                }
            };
        }
        RoundWork::Much
    }

    fn disconnect(&mut self, id: ClientId, cause: CloseCause) {
        if let Some(socket) = self.sockets.remove(&id) {
            os::spawn(socket.close(cause));
        }
    }

    fn write_shell(&mut self, cx: &mut Context<'_>, now: Now) -> RoundWork {
        let mut activity = RoundWork::None;
        if let Some(shell) = self.shell.running()
            && shell.poll_handshake(cx).is_pending()
        {
            return activity;
        }
        while let (Some(shell), len @ 1..) =
            (self.shell.running(), self.core.input().len().min(MAX_WRITE))
        {
            self.core.save(len);
            let Poll::Ready(len) = shell.poll_write(cx, &self.core.input()[..len]) else {
                self.core.save(0);
                break;
            };
            self.core.handle(CoreEvent::Written(len), now);
            self.core.save(0);
            self.apply_effects(now);
            activity = RoundWork::Some;
        }
        activity
    }

    fn watch_link(&mut self, cx: &mut Context<'_>, now: Now) -> RoundWork {
        let mut activity = RoundWork::None;
        while let Some(Poll::Ready(report)) =
            self.shell.running().map(|shell| shell.poll_link(cx, now.instant))
        {
            let (before, state) = (self.publisher.summary.lock().info.link, report.state);
            activity = self.handle(CoreEvent::Link(report), now);
            self.publish(now);
            if before != Some(state) {
                self.saver.edit(|stored| stored.info.link = Some(state));
                self.publisher.emit(SessionEvent::Changed(EventKind::Link));
            }
        }
        activity
    }

    fn watch_foreground(&mut self, cx: &mut Context<'_>, now: Now) -> RoundWork {
        match self.shell.running().map(|shell| shell.poll_check(cx)) {
            Some(Poll::Ready(answer)) => self.handle(answer, now),
            _ => RoundWork::None,
        }
    }

    fn read_shell(&mut self, cx: &mut Context<'_>, now: Now) -> RoundWork {
        let Some(shell) = self.shell.running() else {
            let ended = if self.core.is_frozen() { Poll::Pending } else { self.shell.poll_end(cx) };
            let Poll::Ready(close) = ended else { return RoundWork::None };
            return self.handle(CoreEvent::Ended(close), now);
        };
        // An exit during a restart is left for the next server to explain.
        if self.core.is_restarting() {
            shell.cancel_health_check();
        } else {
            shell.watch_for_exit(cx);
            shell.keep_link_alive(cx);
            if let Poll::Ready(close) = shell.poll_box_gone(cx, self.core.traffic(), now.instant) {
                return self.handle(CoreEvent::BoxGone(close), now);
            }
        }
        let (room, awaited_pid) = (self.core.output_room(), shell.transport.awaits_pid());
        let read =
            if room > 0 { shell.poll_read(cx, self.core.ring_mut(), room) } else { Poll::Pending };
        if awaited_pid && !shell.transport.awaits_pid() {
            self.publisher.emit(SessionEvent::Located(&shell.transport));
        }
        let activity = match read {
            Poll::Ready(Read::Bytes { drained }) => {
                self.handle(CoreEvent::Printed, now);
                self.follow_foreground(now);
                if drained { RoundWork::Some } else { RoundWork::Much }
            }
            Poll::Ready(Read::Finished) => {
                self.end_shell(None);
                self.handle(CoreEvent::Exited, now)
            }
            Poll::Pending => RoundWork::None,
        };
        activity.max(self.follow_start(now))
    }

    /// A program that dies says nothing, but a local shell then takes the terminal back.
    fn follow_foreground(&mut self, now: Now) {
        let shell = self.shell.running().filter(|_| self.core.has_work_reported());
        if let Some(group) = shell.and_then(|shell| shell.foreground()) {
            let is_job = Some(group) != self.publisher.summary.lock().info.pid;
            self.handle(CoreEvent::JobHasTerminal(is_job), now);
        }
    }

    fn follow_start(&mut self, now: Now) -> RoundWork {
        let is_wanted = |shell: &&mut Shell| self.core.is_connecting() || !shell.transport.is_up();
        let Some(shell) = self.shell.running().filter(is_wanted) else { return RoundWork::None };
        match shell.follow_start(self.core.output().last_byte(), now.instant) {
            StartProgress::Up if self.core.is_connecting() => {
                self.handle(CoreEvent::Connected, now)
            }
            StartProgress::Asking { is_hidden }
                if matches!(self.core.stage(), Stage::Starting(_)) =>
            {
                self.handle(CoreEvent::Prompted { is_hidden }, now)
            }
            _ => RoundWork::None,
        }
    }

    /// If the process has exited, that came first, and is the reason.
    fn end_shell(&mut self, reason: Option<Close>) {
        let exit = self.shell.running().and_then(|shell| shell.exit_status());
        let exit = exit.map(|status| EndCause::Exit {
            status,
            tail: self.core.output().last_text(TAIL_BYTES).text
                + &String::from_utf8_lossy(&self.core.ring_mut().uncommitted()),
        });
        // The script that printed it is still in the box.
        let trailer = self.shell.running().and_then(|it| it.trailer_status(self.core.ring_mut()));
        let trailer = trailer.map(|status| EndCause::HangUp(status.into_close()));
        if let Some(cause) = trailer.or(exit).or(reason.map(EndCause::HangUp)) {
            if let EndCause::HangUp(close) = &cause {
                self.saver.edit(|stored| stored.ending = Some(close.clone()));
            }
            self.shell.end(cause);
        }
    }
}

/// Why a session has stopped taking turns where it was.
#[derive(Clone)]
enum LoopExit {
    ToOtherThread,
    Over,
    Panicked,
}
