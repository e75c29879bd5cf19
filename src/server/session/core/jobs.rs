//! How a task becomes a job, and who gets its result.

use std::time::{Duration, Instant};

use super::Core;
use super::event::Goodbye;
use super::timers::Timer;
use super::work::Task;
use crate::protocol::{internal_error, restarting};
use crate::server::session::job::{Done, Job, JobKind};
use crate::server::session::request::Response;

/// A screen model that was built for a query or a capture is dropped after this long.
const KEEP_SCREEN_FOR: Duration = Duration::from_secs(3);

impl Core {
    /// The next job, unless one is running. Drop it once [`Self::wants_job`] is false.
    pub fn poll_job(&mut self, now: Instant) -> Option<Job> {
        let Self { life, clients, waits, shared, .. } = self;
        let kind = match shared.work.start()? {
            Task::Replay(id) => clients.start_replay(id).map(JobKind::Replay),
            Task::Capture(_, request) => Some(JobKind::Capture(request)),
            Task::Search(id) => waits.start_search(id, shared.output.end(), life.close(), now),
            Task::Answer(queries) if shared.input.takes_answers() => Some(JobKind::Answer(queries)),
            Task::Answer(_) => None,
            Task::Evict => Some(JobKind::Evict),
            Task::ForgetScreen => Some(JobKind::ForgetScreen),
        };
        // A task that has come to nothing still passes through the driver, which so learns of the change.
        let kind = kind.unwrap_or(JobKind::Answer(Vec::new()));
        let output = &mut shared.output;
        Some(Job {
            output: if kind.needs_kept_lines() { output.with_kept_lines() } else { output.clone() },
            kind,
        })
    }

    pub fn wants_job(&self) -> bool {
        self.shared.work.is_running()
    }

    pub(super) fn finish_job(&mut self, done: Option<Done>, now: Instant) {
        let Self { clients, waits, runs, timers, shared, .. } = self;
        let Some(task) = shared.work.finish() else { return };
        match (task, done) {
            (Task::Replay(id), Some(Done::Replay { replay, size, resumed })) => {
                clients.finish_replay(id, replay, size, resumed, now)
            }
            (Task::Capture(id, _), Some(Done::Captured(capture))) => {
                shared.reply(id, Ok(Response::Captured(capture)))
            }
            (Task::Search(id), Some(Done::Searched(search, found))) => {
                waits.finish_search(id, search, found, shared)
            }
            (_, Some(Done::Answers(answers))) => {
                runs.note_answer(&answers, shared);
                shared.input.answer(&answers)
            }
            (_, Some(Done::Evicted(eviction))) => shared.output.evict(eviction),
            (_, Some(_)) => {}
            (task, None) => return self.do_without(task, now),
        }
        if shared.output.holds_screen() {
            timers.start(Timer::ForgetScreen, now + KEEP_SCREEN_FOR);
        }
    }

    /// For a task that failed, or that a restart cannot wait for. It never costs the shell.
    pub(super) fn do_without(&mut self, task: Task, now: Instant) {
        let Self { clients, waits, shared, restart, .. } = self;
        let error = if restart.is_under_way() { restarting() } else { internal_error() };
        match task {
            Task::Replay(id) => clients.remove(id, Goodbye::Error(error), shared, now),
            Task::Capture(id, _) | Task::Search(id) => {
                waits.forget(id);
                shared.reply(id, Err(error));
            }
            Task::Answer(queries) => queries
                .iter()
                .for_each(|asked| shared.input.answer(&shared.output.guess_answer(asked.query))),
            Task::Evict => shared.output.evict_unread(),
            Task::ForgetScreen => {}
        }
    }
}
