//! Carries bytes between the shell and the core.

use std::task::{Context, Poll};

use super::ending::Cause;
use super::shell::{Read, Shell};
use super::{Activity, Session};
use crate::protocol::{Close, EventKind, LinkState};
use crate::server::session::core::{Event, Now, Stage};
use crate::server::session::events::SessionEvent;
use crate::server::transport::Progress;

/// The most that one write gives the shell, and so that a crash can leave in doubt. Linux writes this
/// much to a terminal in one piece.
const MAX_WRITE: usize = 2048;
/// How much of its last output a transport gets to explain an end by.
const TAIL_BYTES: u64 = 4096;

impl Session {
    pub(super) fn write_shell(&mut self, cx: &mut Context<'_>, now: Now) -> Activity {
        let mut activity = Activity::None;
        if let Some(shell) = self.shell.running()
            && (shell.poll_type_variables(cx).is_pending() || shell.transport.holds_keys())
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
            self.core.handle(Event::Written(len), now);
            self.core.save(0);
            self.apply_effects(now);
            activity = Activity::Some;
        }
        activity
    }

    pub(super) fn watch_link(&mut self, cx: &mut Context<'_>, now: Now) -> Activity {
        let mut activity = Activity::None;
        while let Some(Poll::Ready(report)) =
            self.shell.running().map(|shell| shell.poll_link(cx, now.instant))
        {
            let (before, state) = (self.publisher.status.lock().info.link, report.state);
            activity = self.handle(Event::Link(report), now);
            self.publish(now);
            if before != Some(state) {
                self.saver.edit(|record| record.info.is_link_up = Some(state == LinkState::Up));
                self.publisher.emit(SessionEvent::Changed(EventKind::Link));
            }
        }
        activity
    }

    pub(super) fn watch_foreground(&mut self, cx: &mut Context<'_>, now: Now) -> Activity {
        match self.shell.running().map(|shell| shell.poll_look(cx)) {
            Some(Poll::Ready(answer)) => self.handle(answer, now),
            _ => Activity::None,
        }
    }

    pub(super) fn read_shell(&mut self, cx: &mut Context<'_>, now: Now) -> Activity {
        let Some(shell) = self.shell.running() else {
            let ended = if self.core.is_frozen() { Poll::Pending } else { self.shell.poll_end(cx) };
            let Poll::Ready(close) = ended else { return Activity::None };
            return self.handle(Event::Ended(close), now);
        };
        // An exit during a restart is left for the next server to explain.
        if self.core.is_restarting() {
            shell.stop_looking();
        } else {
            shell.watch_for_exit(cx);
            shell.keep_link_alive(cx);
            if let Poll::Ready(close) = shell.poll_box_gone(cx, self.core.traffic(), now.instant) {
                return self.handle(Event::BoxGone(close), now);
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
                self.handle(Event::Printed, now);
                if drained { Activity::Some } else { Activity::Much }
            }
            Poll::Ready(Read::Finished) => {
                self.end_shell(None);
                self.handle(Event::Exited, now)
            }
            Poll::Pending => Activity::None,
        };
        activity.max(self.follow_start(now))
    }

    fn follow_start(&mut self, now: Now) -> Activity {
        let is_wanted = |shell: &&mut Shell| self.core.is_connecting() || !shell.transport.is_up();
        let Some(shell) = self.shell.running().filter(is_wanted) else { return Activity::None };
        match shell.follow_start(self.core.output().last_byte(), now.instant) {
            Progress::Up if self.core.is_connecting() => self.handle(Event::Connected, now),
            Progress::Asking { is_hidden } if matches!(self.core.stage(), Stage::Starting(_)) => {
                self.handle(Event::Prompted { is_hidden }, now)
            }
            _ => Activity::None,
        }
    }

    /// If the process has exited, that came first, and is the reason.
    pub(super) fn end_shell(&mut self, reason: Option<Close>) {
        let exit = self.shell.running().and_then(|shell| shell.exit_status());
        let exit = exit.map(|status| Cause::Exit {
            status,
            tail: self.core.output().last_text(TAIL_BYTES).text
                + &String::from_utf8_lossy(&self.core.ring_mut().uncommitted()),
        });
        if let Some(cause) = exit.or(reason.map(Cause::HangUp)) {
            if let Cause::HangUp(close) = &cause {
                self.saver.edit(|record| record.ending = Some(close.clone().into()));
            }
            self.shell.end(cause);
        }
    }
}
