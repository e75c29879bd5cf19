//! Scripts that wait for a session to print something, to go quiet, to have a status, or to end.

use std::time::{Duration, Instant};

use super::event::{Effects, RequestId};
use super::identity::SessionIdentity;
use super::job_queue::{JobQueue, QueuedJob};
use crate::protocol::{ApiError, Close, Offset, ProgramState, Status, WaitReport, Waited};
use crate::server::output::Output;
use crate::server::session::job::{JobKind, Search};
use crate::server::session::request::{Response, WaitRequest};

/// A full-screen program draws out of order, so the screen is searched too, at most this often.
const SCREEN_EVERY: Duration = Duration::from_millis(100);
/// How long after its timeout a wait's last look may take.
const LAST_LOOK_WITHIN: Duration = Duration::from_secs(5);

/// The state of a wait's search for its pattern.
enum Searching {
    /// It has no pattern.
    Never,
    /// This is its result, once the output is quiet.
    Found(Waited),
    Resting(Box<Search>),
    Queued(Box<Search>),
    /// A job has the search. If this is its last look, here is the result for when it finds nothing.
    Running(Option<Waited>),
}

/// How long the output must stand still, and since when it has.
struct Quiet {
    wanted: Duration,
    end: Offset,
    since: Instant,
}

/// One open `wait` request.
struct Waiter {
    id: RequestId,
    until: Option<Instant>,
    searching: Searching,
    /// The end of the output when it was last searched.
    searched_to: Option<Offset>,
    /// The same for the screen, and when that may be searched next. `None` if it never is.
    screen: Option<(Option<Offset>, Instant)>,
    quiet: Option<Quiet>,
    /// It is over once the status is one of these.
    states: Vec<ProgramState>,
    is_truncated: bool,
}

impl Waiter {
    /// When it will have been quiet for long enough, if that is all that it still waits for.
    fn quiet_at(&self) -> Option<Instant> {
        let is_next = matches!(self.searching, Searching::Never | Searching::Found(_));
        self.quiet.as_ref().filter(|_| is_next).map(|quiet| quiet.since + quiet.wanted)
    }

    fn note_output(&mut self, end: Offset, is_being_read: bool, now: Instant) {
        if let Some(quiet) = self.quiet.as_mut().filter(|quiet| quiet.end != end || !is_being_read)
        {
            (quiet.end, quiet.since) = (end, now);
        }
    }

    fn report(&self, result: Waited) -> Response {
        Response::Waited(WaitReport { result, truncated: self.is_truncated })
    }

    /// The result if nothing more is found, once the wait is over.
    fn final_result(&self, close: Option<&Close>, now: Instant) -> Option<Waited> {
        let timeout = self.until.filter(|&until| now >= until).map(|_| Waited::Timeout);
        close.map(|close| Waited::Ended { close: close.clone() }).or(timeout)
    }

    /// When the screen is to be searched, if it has changed since the last time.
    fn screen_due(&self, end: Offset) -> Option<Instant> {
        self.screen.filter(|&(searched, _)| searched != Some(end)).map(|(_, at)| at)
    }

    fn wants_screen(&self, end: Offset, is_last: bool, now: Instant) -> bool {
        self.screen_due(end).is_some_and(|at| is_last || now >= at)
    }

    /// Asks for a search if one is due. Returns the result once there is no more to search.
    fn update(
        &mut self,
        end: Offset,
        jobs: &mut JobQueue,
        close: Option<&Close>,
        now: Instant,
    ) -> Option<Waited> {
        let final_result = self.final_result(close, now);
        let is_due =
            self.searched_to != Some(end) || self.wants_screen(end, final_result.is_some(), now);
        self.searching = match std::mem::replace(&mut self.searching, Searching::Never) {
            Searching::Resting(search) if is_due => {
                jobs.push(QueuedJob::Search(self.id));
                Searching::Queued(search)
            }
            other => other,
        };
        let is_quiet = self.quiet_at().is_some_and(|at| now >= at);
        match &self.searching {
            Searching::Found(found) if is_quiet || close.is_some() => Some(found.clone()),
            Searching::Never if is_quiet && close.is_none() => Some(Waited::Idle { offset: end }),
            Searching::Never | Searching::Found(_) | Searching::Resting(_) => final_result,
            _ => self.deadline(end).filter(|&at| now >= at).map(|_| Waited::Timeout),
        }
    }

    fn deadline(&self, end: Offset) -> Option<Instant> {
        match self.searching {
            Searching::Never | Searching::Found(_) => {
                self.until.into_iter().chain(self.quiet_at()).min()
            }
            Searching::Resting(_) => self.until.into_iter().chain(self.screen_due(end)).min(),
            _ => self.until.map(|until| until + LAST_LOOK_WITHIN),
        }
    }
}

/// The `wait` requests that are open.
#[derive(Default)]
pub struct Waits(Vec<Waiter>);

impl Waits {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn add(&mut self, id: RequestId, request: WaitRequest, output: &Output, now: Instant) {
        let WaitRequest { pattern, idle, states, since, until } = request;
        let quiet = idle.map(|wanted| Quiet { wanted, end: output.end(), since: now });
        let is_truncated = since.is_some_and(|since| since < output.start());
        let screen = (pattern.is_some() && since.is_none()).then_some((None, now));
        let search = pattern.map(|pattern| Box::new(Search::new(pattern, since, output)));
        let searching = search.map_or(Searching::Never, Searching::Resting);
        self.0.push(Waiter {
            id,
            until,
            searching,
            searched_to: None,
            screen,
            quiet,
            states,
            is_truncated,
        });
    }

    pub fn forget(&mut self, id: RequestId) {
        self.0.retain(|waiter| waiter.id != id);
    }

    /// Answers those that wait for this status.
    pub fn report_status(
        &mut self,
        session: &SessionIdentity,
        status: Option<&Status>,
        effects: &mut Effects,
    ) {
        let Some(status) = status else { return };
        for waiter in self.0.extract_if(.., |waiter| waiter.states.contains(&status.state)) {
            let (id, instance) = (session.id.clone(), session.instance.clone());
            let result = Waited::Status { id, instance, status: status.clone() };
            effects.reply(waiter.id, Ok(waiter.report(result)));
        }
    }

    /// `is_being_read` is false while reads are paused or the link is down. That time does not count as idle.
    pub fn update(
        &mut self,
        end: Offset,
        jobs: &mut JobQueue,
        effects: &mut Effects,
        close: Option<&Close>,
        is_being_read: bool,
        now: Instant,
    ) {
        self.0.retain_mut(|waiter| {
            waiter.note_output(end, is_being_read, now);
            let Some(result) = waiter.update(end, jobs, close, now) else { return true };
            jobs.cancel(|task| task.is_for(waiter.id));
            effects.reply(waiter.id, Ok(waiter.report(result)));
            false
        });
    }

    pub fn deadline(&self, end: Offset) -> Option<Instant> {
        self.0.iter().filter_map(|waiter| waiter.deadline(end)).min()
    }

    /// Lends a wait's search to a job that will read up to `end`.
    pub fn start_search(
        &mut self,
        id: RequestId,
        end: Offset,
        close: Option<&Close>,
        now: Instant,
    ) -> Option<JobKind> {
        let waiter = self.0.iter_mut().find(|waiter| waiter.id == id)?;
        let final_result = waiter.final_result(close, now);
        let screen_too = waiter.wants_screen(end, final_result.is_some(), now);
        if screen_too {
            waiter.screen = Some((Some(end), now + SCREEN_EVERY));
        }
        waiter.searched_to = Some(end);
        match std::mem::replace(&mut waiter.searching, Searching::Running(final_result)) {
            Searching::Queued(search) => Some(JobKind::Search { search, screen_too }),
            _ => None,
        }
    }

    pub fn finish_search(
        &mut self,
        id: RequestId,
        search: Box<Search>,
        found: Option<String>,
        effects: &mut Effects,
    ) {
        let Some(waiter) = self.0.iter_mut().find(|waiter| waiter.id == id) else { return };
        let offset = waiter.searched_to.unwrap_or_default();
        let result =
            match (found, std::mem::replace(&mut waiter.searching, Searching::Resting(search))) {
                (Some(text), _) => Waited::Matched { text, offset },
                (None, Searching::Running(Some(final_result))) => final_result,
                (None, _) => return,
            };
        if waiter.quiet.is_some() && matches!(result, Waited::Matched { .. }) {
            return waiter.searching = Searching::Found(result);
        }
        effects.reply(id, Ok(waiter.report(result)));
        self.forget(id);
    }

    pub fn refuse_all(&mut self, error: &ApiError, jobs: &mut JobQueue, effects: &mut Effects) {
        jobs.cancel(|task| matches!(task, QueuedJob::Search(_)));
        self.0.drain(..).for_each(|waiter| effects.reply(waiter.id, Err(error.clone())));
    }
}
