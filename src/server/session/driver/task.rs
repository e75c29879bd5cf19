//! Gives a session its turns, on the shared worker or on a thread of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::sync::{Semaphore, oneshot};
use tracing::Instrument;

use super::ending::{Cause, ShellState};
use super::pace::Pace;
use super::setup::new_core;
use super::{Session, Turn, now};
use crate::protocol::{Close, Reason, internal_error};
use crate::server::session::core::Event;
use crate::server::session::events::SessionEvent;

/// Further floods stay on the worker.
static FLOOD_THREADS: Semaphore = Semaphore::const_new(64);

/// A session that panics more often than this is ended, as recovering it does not help.
const MAX_PANICS: usize = 5;
const PANICS_COUNT_FOR: Duration = Duration::from_secs(60);

/// Why a session has stopped taking turns where it was.
enum Leaving {
    ToOtherThread,
    Over,
    Panicked,
}

impl Session {
    pub fn spawn(self) {
        let info = self.publisher.status.info();
        let span =
            tracing::error_span!(parent: None, "session", id = info.id, instance = %info.instance);
        tokio::spawn(Box::new(self).live().instrument(span));
    }

    async fn live(mut self: Box<Self>) {
        let mut panics = Vec::<Instant>::new();
        let mut leaving = self.take_turns(false, Some(Event::Thaw)).await;
        loop {
            match leaving {
                Leaving::Over => break,
                Leaving::ToOtherThread => {
                    (self, leaving) = self.take_turns_away().await;
                    if let Leaving::ToOtherThread = leaving {
                        leaving = self.take_turns(false, None).await;
                    }
                }
                Leaving::Panicked => {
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
        self.publisher.observer.recorded().await;
        self.saver.release();
    }

    async fn take_turns(&mut self, is_away: bool, first: Option<Event<'static>>) -> Leaving {
        let turns = async {
            if let Some(event) = first {
                self.handle(event, now());
            }
            let mut pace = Pace::new(now().instant, self.core.output().end(), is_away);
            loop {
                match std::future::poll_fn(|cx| self.turn(cx, &mut pace)).await {
                    Turn::More => {
                        // Or a key that waits for this core would wait out the kernel's whole slice.
                        if is_away {
                            std::thread::yield_now();
                        }
                        tokio::task::yield_now().await
                    }
                    Turn::Elsewhere => return Leaving::ToOtherThread,
                    Turn::Last => return Leaving::Over,
                }
            }
        };
        AssertUnwindSafe(turns).catch_unwind().await.unwrap_or(Leaving::Panicked)
    }

    /// Comes straight back if there is no thread to be had.
    async fn take_turns_away(self: Box<Self>) -> (Box<Self>, Leaving) {
        let Ok(_thread) = FLOOD_THREADS.try_acquire() else {
            return (self, Leaving::ToOtherThread);
        };
        // The session is sent once the thread exists, so that a failure to start one cannot drop it.
        let ((send, arrival), (send_back, back)) =
            (mpsc::channel::<Box<Self>>(), oneshot::channel());
        let (runtime, span) = (tokio::runtime::Handle::current(), tracing::Span::current());
        let started = std::thread::Builder::new().name("flood".into()).spawn(move || {
            let Ok(mut session) = arrival.recv() else { return };
            let leaving = runtime.block_on(session.take_turns(true, None).instrument(span));
            let _ = send_back.send((session, leaving));
        });
        if started.is_err() {
            return (self, Leaving::ToOtherThread);
        }
        send.send(self).expect("the thread waits for it");
        back.await.expect("the thread catches its panics")
    }

    /// After a panic: starts again from the shared memory, as the next server would after a crash.
    /// Its clients come back by themselves.
    fn recover(&mut self) -> std::io::Result<()> {
        self.job = None;
        self.sockets.clear();
        self.mailbox.fail_all(internal_error());
        let (info, now) = (self.publisher.status.info(), now());
        let mut saved = self.saver.load(info.buffer_capacity)?;
        if let Some(shell) = self.shell.running() {
            shell.catch_up(&mut saved.output);
        }
        self.core = new_core(&info, &self.shell, saved, &self.limits, now);
        self.handle(Event::Thaw, now);
        if self.mailbox.is_freezing() {
            self.handle(Event::Freeze, now);
        }
        tracing::warn!("recovered from a panic");
        Ok(())
    }

    /// When it cannot be recovered: leaves no shell behind and no name taken.
    async fn abandon(&mut self) {
        let close =
            Close::new(Reason::ServerCrashed, "the server failed in this session; see its log");
        self.saver.edit(|record| record.ending = Some(close.clone().into()));
        self.shell.end(Cause::HangUp(close.clone()));
        if !matches!(self.shell, ShellState::Gone) {
            std::future::poll_fn(|cx| self.shell.poll_end(cx)).await;
        }
        if !self.publisher.has_closed() {
            self.publisher.status.lock().close(close);
            self.announce_close();
        }
        self.publisher.emit(SessionEvent::OutputExpired);
    }
}
