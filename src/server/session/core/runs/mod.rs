//! Scripts that are run in the shell, one at a time, in the order in which they came.

mod exchange;
mod progress;
mod readiness;

use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use exchange::{Exchange, KnownShell, SavedExchange};
use progress::{CallerState, Run, RunEnding, SavedRun};
use readiness::{Readiness, Ready, WaitReason};

use super::event::{Now, RequestId};
use super::io::SessionIo;
use super::lifecycle::Stage;
use crate::protocol::{ApiError, Close, ErrorCode, Offset, RunId};
use crate::server::output::AskedQuery;
use crate::server::session::request::{CallerPosition, Response, RunControl, RunRequest};
use crate::server::transport::Foreground;
use crate::term::CTRL_C;

/// Runs that are remembered for callers who may come back. Past this, the oldest is forgotten.
const MAX_UNATTENDED: usize = 64;

/// Those that have reached the shell. The callers of the others ask again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedRuns {
    runs: Vec<SavedRun>,
    turn: Option<SavedExchange>,
    #[serde(default)]
    shell: KnownShell,
}

/// All of a session's runs.
pub struct Runs {
    all: Vec<Run>,
    turn: Option<Box<Exchange>>,
    shell: KnownShell,
    /// Only while a run is next.
    readiness: Option<Box<Readiness>>,
    /// Requests for the next message of a run.
    readers: Vec<(RequestId, RunId, CallerPosition)>,
    /// How much had been printed and typed when that last changed, or when reads were last paused.
    traffic: ((Offset, u64), Instant),
    /// Nothing that the shell prints can reach us for now, so its silence means nothing.
    is_paused: bool,
}

impl Runs {
    /// `may_lack_input` if the last server died as it wrote to the shell.
    pub fn new(saved: SavedRuns, may_lack_input: bool, io: &mut SessionIo, now: Instant) -> Self {
        Self {
            all: saved.runs.into_iter().map(|run| Run::resume(run, now)).collect(),
            turn: saved
                .turn
                .and_then(|turn| Exchange::resume(turn, may_lack_input, io, now))
                .map(Box::new),
            shell: saved.shell,
            is_paused: false,
            readiness: None,
            readers: Vec::new(),
            traffic: (io.traffic(), now),
        }
    }

    pub fn to_saved(&self) -> SavedRuns {
        let has_reached = |run: &&Run| !run.is_waiting() || self.turn_of(run.id()).is_some();
        let runs = self
            .all
            .iter()
            .filter(has_reached)
            .filter(|run| run.caller != CallerState::Gone || !run.has_ended());
        let turn = self.turn.as_ref().map(|turn| turn.saved.clone());
        SavedRuns { runs: runs.map(|run| run.saved.clone()).collect(), turn, shell: self.shell }
    }

    /// How many have a caller, or expect one back.
    pub fn attended(&self) -> usize {
        self.all.iter().filter(|run| run.is_attended()).count()
    }

    /// The script that the shell is running, as it is shown.
    pub fn under_way(&self) -> Option<Arc<str>> {
        let is_running = |turn: &&Exchange| {
            turn.has_sent_script()
                && self.all.iter().any(|run| run.id() == turn.run() && !run.has_ended())
        };
        Some(self.turn.as_deref().filter(is_running)?.caption.clone())
    }

    pub fn knows(&self, id: &RunId) -> bool {
        self.all.iter().any(|run| run.id() == id)
    }

    fn turn_of(&self, id: &RunId) -> Option<&Exchange> {
        self.turn.as_deref().filter(|turn| turn.run() == id)
    }

    /// `caller` gets a reply only if it is disconnected. For a run that is known, it takes the last
    /// one's place.
    pub fn attend(
        &mut self,
        caller: RequestId,
        request: RunRequest,
        io: &mut SessionIo,
        now: Now,
    ) -> Result<(), ApiError> {
        let RunRequest { id, script, timeout, acks } = request;
        if let Some(script) = script.filter(|_| !self.knows(&id)) {
            self.all.push(Run::new(id.clone(), script, acks, timeout, now));
        }
        let run = find(&mut self.all, &id)?;
        if let CallerState::Present(last) =
            std::mem::replace(&mut run.caller, CallerState::Present(caller))
        {
            io.effects.reply(
                last,
                Err(ErrorCode::Replaced.because("this run's caller has connected again")),
            );
        }
        Ok(())
    }

    pub fn read(&mut self, reader: RequestId, id: RunId, told: CallerPosition) {
        self.readers.push((reader, id, told));
    }

    pub fn steer(
        &mut self,
        id: &RunId,
        control: RunControl,
        io: &mut SessionIo,
        now: Now,
    ) -> Result<(), ApiError> {
        let run = find(&mut self.all, id)?;
        let turn = self.turn.as_mut().filter(|turn| turn.run() == id && turn.has_sent_script());
        match (control, turn) {
            (RunControl::Ack(offset), _) => run.ack(offset.min(io.output.end())),
            (RunControl::Interrupt, _) if run.has_ended() => {}
            (RunControl::Interrupt, None) => run.end(RunEnding::InterruptedEarly, Offset(0), now),
            (RunControl::Interrupt, Some(turn)) => {
                run.note_interrupt(io);
                turn.interrupt(CTRL_C, io);
            }
            (RunControl::Leave, _) => {
                if let CallerState::Present(caller) =
                    std::mem::replace(&mut run.caller, CallerState::Gone)
                {
                    io.effects.reply(caller, Err(unknown(id)));
                }
            }
        }
        Ok(())
    }

    pub fn forget(&mut self, request: RequestId, now: Instant) {
        self.readers.retain(|(reader, ..)| *reader != request);
        let abandoned =
            self.all.iter_mut().filter(|run| run.caller == CallerState::Present(request));
        abandoned.for_each(|run| run.lose_caller(now));
    }

    pub fn refuse_all(&mut self, error: &ApiError, io: &mut SessionIo, now: Instant) {
        let callers = self.all.iter().filter_map(|run| {
            if let CallerState::Present(id) = run.caller { Some(id) } else { None }
        });
        for id in Vec::from_iter(callers.chain(self.readers.iter().map(|(reader, ..)| *reader))) {
            self.forget(id, now);
            io.effects.reply(id, Err(error.clone()));
        }
    }

    pub fn note_foreground(&mut self, foreground: Foreground) {
        if let Some(readiness) = &mut self.readiness {
            readiness.note_foreground(foreground);
        }
    }

    /// During a run, only the server answers queries, and only some. Otherwise they are given back.
    pub fn hold_queries(&mut self, queries: Vec<AskedQuery>) -> Vec<AskedQuery> {
        let Some(turn) = &mut self.turn else { return queries };
        turn.hold_queries(queries);
        Vec::new()
    }

    pub fn has_turn(&self) -> bool {
        self.turn.is_some()
    }

    pub fn held_queries(&self) -> impl Iterator<Item = &AskedQuery> {
        self.turn.iter().flat_map(|turn| &turn.queries)
    }

    /// The server is about to type this in answer to a query.
    pub fn note_answer(&mut self, answer: &str, io: &SessionIo) {
        if let Some(turn) = self.turn.as_mut().filter(|_| !answer.is_empty())
            && let Ok(run) = find(&mut self.all, turn.run())
        {
            turn.note_answer(answer, run, io);
        }
    }

    /// How much more output the callers let the shell print for now.
    pub fn output_room(&self, io: &SessionIo) -> usize {
        let needed = self.all.iter().filter_map(|run| run.needs_from(io));
        needed.min().map_or(usize::MAX, |offset| io.output.room_keeping(offset))
    }

    /// `may_type` is false while a reply to a query would get in a new run's way, or the server is leaving.
    /// `is_being_read` is false while the shell is not being read, or its link is down.
    pub fn update(
        &mut self,
        io: &mut SessionIo,
        stage: &Stage,
        may_type: bool,
        is_being_read: bool,
        now: Now,
    ) {
        if std::mem::replace(&mut self.is_paused, !is_being_read)
            || !is_being_read
            || self.traffic.0 != io.traffic()
        {
            self.traffic = (io.traffic(), now.instant);
        }
        if self.all.is_empty() && self.turn.is_none() && self.readers.is_empty() {
            return;
        }
        self.follow_turn(io, now);
        self.follow_time(io, now);
        self.drop_unneeded();
        // Again, since its run may have gone.
        self.follow_turn(io, now);
        match stage {
            Stage::Ended(close) => self.end_all(close, io, now),
            _ => self.offer_turn(io, stage, may_type, now),
        }
        let is_reserved = self.turn.as_ref().is_some_and(|turn| turn.reserves_input());
        // Input must still be read from someone who has to log in again.
        io.input.is_reserved = is_reserved && WaitReason::of_link(io).is_none();
        self.answer_readers(io);
    }

    pub fn deadline(&self, io: &SessionIo, now: Now) -> Option<Instant> {
        let turn = self
            .turn
            .as_ref()
            .and_then(|turn| turn.deadline(io, (!self.is_paused).then_some(self.traffic.1)));
        let look = self.readiness.as_ref().and_then(|readiness| readiness.deadline());
        self.all.iter().filter_map(|run| run.deadline(now)).chain(turn).chain(look).min()
    }

    fn follow_turn(&mut self, io: &mut SessionIo, now: Now) {
        self.turn.take_if(|turn| {
            let run = find(&mut self.all, turn.run()).ok().filter(|run| !run.has_ended());
            !turn.update(run, &mut self.shell, now.instant - self.traffic.1, io, now)
        });
    }

    fn follow_time(&mut self, io: &mut SessionIo, now: Now) {
        for run in &mut self.all {
            let turn =
                self.turn.as_mut().filter(|turn| turn.run() == run.id() && turn.has_sent_script());
            let end = turn.as_ref().map_or(Offset(0), |turn| turn.output_end());
            if let (Some(key), Some(turn)) = (run.update(turn.is_some(), end, io, now), turn) {
                run.note_interrupt(io);
                turn.interrupt(key, io);
            }
        }
    }

    fn drop_unneeded(&mut self) {
        let mut excess = (self.all.len() - self.attended()).saturating_sub(MAX_UNATTENDED);
        self.all.retain(|run| {
            let has_turn = self.turn.as_ref().is_some_and(|turn| turn.run() == run.id());
            let is_excess = excess > 0 && !run.is_attended() && !has_turn;
            excess -= usize::from(is_excess);
            // A command must not begin when its caller has gone.
            let is_deserted =
                run.is_waiting() && !has_turn && !matches!(run.caller, CallerState::Present(_));
            run.is_needed() && !is_excess && !is_deserted
        });
    }

    fn end_all(&mut self, close: &Close, io: &SessionIo, now: Now) {
        let end = self.turn.as_ref().map_or(Offset(0), |turn| turn.last_output_end(io));
        let unended = self.all.iter_mut().filter(|run| !run.has_ended());
        unended.for_each(|run| run.end(RunEnding::SessionEnded(close), end, now));
        (self.turn, self.readiness) = (None, None);
    }

    fn offer_turn(&mut self, io: &mut SessionIo, stage: &Stage, may_type: bool, now: Now) {
        let current = self.turn.as_ref().map(|turn| turn.run().clone());
        let is_current = |run: &Run| Some(run.id()) == current.as_ref();
        // A command that nobody follows may never print its end, so then the prompt decides.
        let is_taken = self.turn.as_ref().is_some_and(|turn| turn.is_talking() || turn.is_tidying)
            || self.all.iter().any(|run| is_current(run) && !run.has_ended() && run.is_attended());
        let outside = match stage {
            Stage::Running if io.is_connecting => Some(WaitReason::Login),
            Stage::Running => WaitReason::of_link(io),
            _ => Some(WaitReason::Moment),
        };
        let next = self.all.iter().position(|run| run.is_waiting() && !is_current(run));
        for (index, run) in self.all.iter_mut().enumerate() {
            run.wait_reason = match (&outside, &self.turn) {
                (Some(outside), _) => outside.clone(),
                (None, Some(turn)) if is_current(run) => turn.wait_reason(),
                _ if is_taken || Some(index) != next => WaitReason::OtherRun,
                _ if self.readiness.is_none() => WaitReason::Moment,
                _ => continue,
            };
        }
        let Some(next) = next.filter(|_| !is_taken && outside.is_none()) else {
            return self.readiness = None;
        };
        let readiness = self.readiness.get_or_insert_with(|| Readiness::new(now.instant).into());
        match readiness.check(io, now.instant - self.traffic.1, now.instant) {
            Some(Ok(ready)) if may_type && io.input.queued().is_empty() => {
                self.give_turn(next, ready, io, now)
            }
            Some(Err(wait_reason @ WaitReason::OtherPrompt(_))) => self.all[next]
                .fail(&format!("the command was not run: {}", wait_reason.describe().1)),
            Some(Err(wait_reason)) => self.all[next].wait_reason = wait_reason,
            _ => {}
        }
    }

    fn give_turn(&mut self, next: usize, ready: Ready, io: &mut SessionIo, now: Now) {
        if let Some(last) = self.turn.take()
            && let Some(run) = find(&mut self.all, last.run()).ok().filter(|run| !run.has_ended())
        {
            run.end(
                RunEnding::Failed("the shell came back to a prompt without ending the command"),
                last.output_end(),
                now,
            );
        }
        let run = &mut self.all[next];
        run.wait_reason = WaitReason::Moment;
        self.turn = Exchange::begin(run, ready, &mut self.shell, io, now.instant).map(Box::new);
        self.readiness = None;
    }

    fn answer_readers(&mut self, io: &mut SessionIo) {
        let end = self.turn.as_ref().map_or(Offset(0), |turn| turn.output_end());
        self.readers.retain(|(reader, id, told)| {
            let message = find(&mut self.all, id).map(|run| run.next_message(told, end, io));
            let Some(message) = message.transpose() else { return true };
            io.effects.reply(*reader, message.map(Response::Ran));
            false
        });
    }
}

fn find<'a>(runs: &'a mut [Run], id: &RunId) -> Result<&'a mut Run, ApiError> {
    runs.iter_mut().find(|run| run.id() == id).ok_or_else(|| unknown(id))
}

fn unknown(id: &RunId) -> ApiError {
    ErrorCode::UnknownRun.because(format!("this session no longer knows the run {id}"))
}
