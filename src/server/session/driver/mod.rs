//! A session's task: it carries bytes between the core and the PTY, sockets and pool.
//!
//! It polls them all itself, so a key goes from socket to PTY, and its echo back, with no channel or
//! thread in between. It decides nothing but how long its turn is.

mod client_io;
mod ending;
mod fault;
mod health_check;
mod link_watch;
mod mailbox;
mod pace;
mod publisher;
mod revive;
mod runner;
mod saver;
mod setup;
mod shell;
mod shell_io;
mod task;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::{Context, Poll};
use std::time::{Instant, SystemTime};

use ending::ShellState;
use mailbox::Mailbox;
use pace::Pace;
use publisher::Publisher;
pub use revive::Recovered;
use runner::Runner;
use saver::Saver;
pub use setup::Host;

use super::core::{ClientId, Core, Effect, Event, Goodbye, Now, RequestId, Stage};
use super::events::SessionEvent;
use super::handle::{Command, MAX_COMMANDS};
use super::request::Request;
use super::socket::Socket;
use crate::durable::ToBridge;
use crate::os::alarm::Alarm;
use crate::protocol::internal_error;
use crate::server::config::Limits;

const MAX_ROUNDS_PER_TURN: usize = 4;

/// How much was done in a round. The greatest of its steps counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Activity {
    /// Everything that the core wants is waiting to wake the task.
    None,
    /// That may have changed what the core wants, so another round follows at once.
    Some,
    /// There is more, but first every other session has its turn.
    Much,
}

/// What is to follow a turn.
enum Turn {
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
    sockets: BTreeMap<ClientId, Box<Socket>>,
    clients_ever: u64,
    mailbox: Mailbox,
    job: Option<Runner>,
    publisher: Publisher,
    saver: Saver,
    limits: Limits,
    alarm: Alarm,
}

fn now() -> Now {
    Now { instant: Instant::now(), wall: SystemTime::now() }
}

impl Session {
    fn turn(&mut self, cx: &mut Context<'_>, pace: &mut Pace) -> Poll<Turn> {
        let now = now();
        if pace.should_move(now.instant, self.core.output().end()) {
            return Poll::Ready(Turn::Elsewhere);
        }
        for round in 0..MAX_ROUNDS_PER_TURN {
            if pace.is_away && !self.may_be_away() {
                self.publish(now);
                return Poll::Ready(Turn::Elsewhere);
            }
            let activity = self.round(cx, now);
            // The task may have been woken by the time alone, so the first round always updates.
            if activity == Activity::None && round > 0 {
                return self.sleep(cx, pace, now);
            }
            self.update(now);
            if activity == Activity::Much {
                break;
            }
        }
        self.publish(now);
        Poll::Ready(Turn::More)
    }

    /// An end or a restart happens on the worker, where no request can see it half done.
    fn may_be_away(&mut self) -> bool {
        self.shell.running().is_some() && !self.core.is_restarting() && !self.core.is_frozen()
    }

    fn sleep(&mut self, cx: &mut Context<'_>, pace: &Pace, now: Now) -> Poll<Turn> {
        self.publish(now);
        let has_ended = matches!(self.core.stage(), Stage::Ended(_));
        if has_ended && self.sockets.is_empty() && self.mailbox.is_finished() {
            return Poll::Ready(Turn::Last);
        }
        let deadline = self.core.deadline(now).into_iter().chain(pace.deadline()).min();
        let Some(deadline) = deadline else { return Poll::Pending };
        self.alarm.poll_by(cx, deadline, now.instant).map(|()| Turn::More)
    }

    /// In this order, a key and its echo each pass in a single round.
    fn round(&mut self, cx: &mut Context<'_>, now: Now) -> Activity {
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
                self.core.handle(Event::Draining(id), now);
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
        let info = self.publisher.status.info().into();
        self.saver
            .edit(|record| (record.info, record.transport, record.ending) = (info, None, None));
        self.publisher.emit(SessionEvent::Closed);
    }

    fn handle(&mut self, event: Event<'_>, now: Now) -> Activity {
        self.core.handle(event, now);
        self.apply_effects(now);
        Activity::Some
    }

    /// For what a client or a request brings. A panic costs `sender`, and not the shell.
    fn handle_from(&mut self, sender: Sender, event: Event<'_>, now: Now) -> Activity {
        let handled = catch_unwind(AssertUnwindSafe(|| {
            fault::point(if matches!(sender, Sender::Client(_)) { "client" } else { "request" });
            self.core.handle(event, now);
        }));
        match (handled, sender) {
            (Ok(()), _) => self.apply_effects(now),
            (Err(_), Sender::Client(id)) => {
                self.disconnect(id, Goodbye::Error(internal_error()));
                self.handle(Event::Lost(id), now);
            }
            (Err(_), Sender::Request(id)) => {
                self.mailbox.reply(id, Err(internal_error()));
                self.handle(Event::Abandoned(id), now);
            }
        }
        Activity::Some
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
                Effect::WakeLink { is_person } => self.tell_bridge(ToBridge::Wake { is_person }),
                Effect::LookAtForeground => {
                    let pid = self.publisher.status.lock().info.pid;
                    self.shell.running().into_iter().for_each(|shell| shell.look_at_foreground(pid))
                }
                Effect::LookForJob => self
                    .shell
                    .running()
                    .into_iter()
                    .for_each(|shell| shell.look_for_job(self.publisher.status.glance())),
                Effect::Answer(text) => self.tell_bridge(ToBridge::Answer(text)),
                Effect::Reply(id, result) => self.mailbox.reply(id, result),
                Effect::Disconnect(id, goodbye) => self.disconnect(id, goodbye),
                Effect::Announce(_) if was_closed => {}
                Effect::AnnounceClient(kind, client) => {
                    self.publisher.emit(SessionEvent::Client(kind, &client))
                }
                Effect::Announce(kind) => self.publisher.emit(SessionEvent::Changed(kind)),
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

    fn tell_bridge(&mut self, message: ToBridge) {
        if let Some(shell) = self.shell.running() {
            shell.tell_bridge(message);
        }
    }

    fn take_commands(&mut self, cx: &mut Context<'_>, now: Now) -> Activity {
        let mut activity = Activity::None;
        for id in self.mailbox.take_abandoned(cx) {
            activity = self.handle(Event::Abandoned(id), now);
        }
        for _ in 0..MAX_COMMANDS {
            let command = self.mailbox.next_command(cx);
            // A stop thaws the session before it sends its command, which must then not be refused.
            if self.mailbox.take_thaw(cx) {
                activity = self.handle(Event::Thaw, now);
            }
            activity = match command {
                None => return activity,
                Some(Command::Join(join, socket)) => {
                    self.clients_ever += 1;
                    let id = ClientId(self.clients_ever);
                    self.sockets.insert(id, socket);
                    self.handle_from(Sender::Client(id), Event::Joined(id, join), now)
                }
                Some(Command::Ask(mut request, reply)) => {
                    if let (Request::Send(send), Some(shell)) = (&mut request, self.shell.running())
                    {
                        send.has_unread = send.if_offset.is_some() && shell.has_unread();
                    }
                    let id = self.mailbox.owe(reply);
                    self.handle_from(Sender::Request(id), Event::Asked(id, request), now)
                }
                Some(Command::Freeze(freeze)) => {
                    self.mailbox.begin_freeze(freeze);
                    self.handle(Event::Freeze, now)
                }
            };
        }
        Activity::Much
    }

    fn run_job(&mut self, cx: &mut Context<'_>, now: Now) -> Activity {
        if self.job.is_none() {
            self.job = self.core.poll_job(now.instant).map(Runner::new);
        }
        let Some(job) = &mut self.job else { return Activity::None };
        let done = job.poll(cx);
        // A slice takes as long as a batch of output, so it too ends the turn.
        let activity = if job.is_in_turn() { Activity::Much } else { Activity::None };
        let Poll::Ready(done) = done else { return activity };
        self.job = None;
        activity.max(self.handle(Event::Finished(done), now))
    }
}
