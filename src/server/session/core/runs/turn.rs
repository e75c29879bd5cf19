//! One run's exchange with the shell, from its first line to its end marker.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::readiness::Obstacle;
use super::run::{Ending, Run};
use crate::protocol::{Offset, RunId, STATUS_FAILURE};
use crate::server::session::core::event::Now;
use crate::server::session::core::shared::Shared;
use crate::server::session::core::typing::Line;
use crate::server::session::run::{Dialect, Found, Markers, NO_SCRIPT, Script, first_line};
use crate::vt::CTRL_C;

/// For this long after the first line, its echo is hidden and other people's keys wait.
const HELLO_USUALLY_WITHIN: Duration = Duration::from_secs(2);
const HELLO_WITHIN: Duration = Duration::from_secs(10);
/// It is longer than a durable shell's link takes to be found dead, and a shell to parse a large script.
const PROGRESS_WITHIN: Duration = Duration::from_secs(45);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    /// The first line has been typed.
    Offered,
    /// The reader waits. After a restart, the caller must first bring the script again.
    Answered(Dialect),
    Sent,
    Running,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedTurn {
    run: RunId,
    markers: Markers,
    step: Step,
    /// The marker that ends this step comes after here.
    from: Offset,
    /// The run was interrupted while its script was on the way.
    owes_interrupt: bool,
    /// The shell has said here that it is exiting.
    exits_at: Option<Offset>,
}

pub struct Turn {
    pub saved: SavedTurn,
    pub caption: Arc<str>,
    /// No marker begins before here.
    searched_to: Offset,
    /// When it last got any further, and how much input the shell had taken then.
    progress: (Instant, u64),
    /// The echo of the first line is no longer hidden.
    is_late: bool,
    /// The run has been failed. A shell that answers after all must still be sent on its way.
    is_given_up: bool,
}

impl Turn {
    pub fn begin(run: &RunId, script: &Script, shared: &mut Shared, now: Instant) -> Self {
        let (run, markers, from) = (run.clone(), script.markers.clone(), shared.output.end());
        shared.typing.begin_run(&shared.output);
        shared.echo.hide_first_line(markers.hello());
        shared
            .input
            .type_in(first_line(&markers, shared.output.modes().brackets_pastes()).as_bytes());
        Self::resume(
            SavedTurn {
                run,
                markers,
                step: Step::Offered,
                from,
                owes_interrupt: false,
                exits_at: None,
            },
            shared,
            now,
        )
    }

    pub fn resume(saved: SavedTurn, shared: &mut Shared, now: Instant) -> Self {
        let progress = (now, shared.input.start());
        let turn = Self {
            searched_to: saved.from,
            saved,
            caption: Arc::default(),
            progress,
            is_late: false,
            is_given_up: false,
        };
        let begin = turn.saved.markers.begin();
        if turn.saved.step == Step::Sent
            && matches!(begin.find_after(turn.searched_to, &shared.output), Found::NotBefore(_))
        {
            shared.echo.hide_script(begin);
        }
        turn
    }

    pub fn run(&self) -> &RunId {
        &self.saved.run
    }

    /// Up to here, the output is sure to be the command's.
    pub fn output_end(&self) -> Offset {
        self.saved.exits_at.unwrap_or(self.searched_to)
    }

    /// The same, once the session has ended.
    pub fn last_output_end(&self, shared: &Shared) -> Offset {
        self.saved.exits_at.unwrap_or(shared.output.end())
    }

    pub fn has_sent_script(&self) -> bool {
        matches!(self.saved.step, Step::Sent | Step::Running)
    }

    /// True while a reader may be about to take whatever is typed.
    pub fn is_talking(&self) -> bool {
        self.saved.step != Step::Running && !self.is_given_up
    }

    /// True while nobody else may type.
    pub fn reserves_input(&self) -> bool {
        self.is_talking() && !(self.is_late && self.saved.step == Step::Offered)
    }

    pub fn obstacle(&self) -> Obstacle {
        if self.is_late && self.saved.step == Step::Offered {
            Obstacle::NoAnswer
        } else {
            Obstacle::Moment
        }
    }

    /// Before the command has begun, a key would only break the exchange.
    pub fn interrupt(&mut self, key: u8, shared: &mut Shared) {
        match self.saved.step {
            Step::Running => shared.input.type_in(&[key]),
            _ => self.saved.owes_interrupt = true,
        }
    }

    pub fn deadline(&self, shared: &Shared) -> Option<Instant> {
        let within = match self.saved.step {
            Step::Offered if !self.is_late => HELLO_USUALLY_WITHIN,
            Step::Offered if shared.link.is_none() => HELLO_WITHIN,
            _ => PROGRESS_WITHIN,
        };
        (self.is_talking() && Obstacle::of_link(shared).is_none()).then(|| self.progress.0 + within)
    }

    /// Goes as far as the output allows. `run` is `None` if it is no longer wanted. False once it is over.
    pub fn update(&mut self, mut run: Option<&mut Run>, shared: &mut Shared, now: Now) -> bool {
        loop {
            let markers = &self.saved.markers;
            let marker = match self.saved.step {
                Step::Offered => markers.hello(),
                Step::Sent => markers.begin(),
                Step::Running => markers.end(),
                Step::Answered(dialect) => return self.answer(dialect, run, shared, now.instant),
            };
            let (start, end, word) = match marker.find_after(self.searched_to, &shared.output) {
                Found::Whole { start, end, word } => (start, end, word),
                Found::NotBefore(offset) => {
                    self.searched_to = offset;
                    return self.check_progress(run, shared, now.instant);
                }
            };
            (self.saved.from, self.searched_to) = (end, end);
            (self.progress.0, self.is_given_up) = (now.instant, false);
            match self.saved.step {
                Step::Offered => self.saved.step = Step::Answered(Dialect::of(&word)),
                Step::Sent => {
                    self.saved.step = Step::Running;
                    run.iter_mut().for_each(|run| run.begin(end, shared, now));
                    if self.saved.owes_interrupt {
                        self.interrupt(CTRL_C, shared);
                    }
                }
                _ if word.is_empty() => self.saved.exits_at = Some(start),
                _ => {
                    let start = self.saved.exits_at.unwrap_or(start);
                    let status = String::from_utf8_lossy(&word).parse().unwrap_or(STATUS_FAILURE);
                    run.iter_mut().for_each(|run| run.end(Ending::Exited(status), start, now));
                    shared.typing.end_run(end);
                    return false;
                }
            }
        }
    }

    fn answer(
        &mut self,
        dialect: Dialect,
        run: Option<&mut Run>,
        shared: &mut Shared,
        now: Instant,
    ) -> bool {
        if shared.typing.line != Line::ByRun {
            run.into_iter().for_each(|run| {
                run.fail("someone typed before the shell had the command, which was not run")
            });
            return false;
        }
        let Some(run) = run else { return dismiss_reader(shared) };
        let Some(script) = run.take_script() else {
            let is_due = self.deadline(shared).is_some_and(|at| now >= at);
            is_due.then(|| {
                run.fail(
                    "the server was restarted before the shell had the command, which was not run",
                )
            });
            return !is_due || dismiss_reader(shared);
        };
        shared.echo.hide_script(self.saved.markers.begin());
        shared.echo.show(&script.caption);
        self.caption = script.caption.as_str().into();
        shared.input.type_in(&script.for_reader(&self.saved.markers, dialect));
        self.saved.step = Step::Sent;
        true
    }

    fn check_progress(&mut self, run: Option<&mut Run>, shared: &mut Shared, now: Instant) -> bool {
        if self.progress.1 != shared.input.start() || Obstacle::of_link(shared).is_some() {
            self.progress = (now, shared.input.start());
        }
        if self.deadline(shared).is_some_and(|at| now >= at) {
            shared.echo.stop_hiding();
            let why = match self.saved.step {
                Step::Offered if !std::mem::replace(&mut self.is_late, true) => {
                    return self.check_progress(run, shared, now);
                }
                Step::Offered => {
                    "no shell answered, so the command was not run; it takes bash, zsh, fish, dash or ash at its prompt"
                }
                _ => "the shell was given the command, and has not begun it",
            };
            (self.is_given_up, self.saved.owes_interrupt) = (true, true);
            run.into_iter().for_each(|run| run.fail(why));
        }
        true
    }
}

/// Returns false, as the turn is then over.
fn dismiss_reader(shared: &mut Shared) -> bool {
    shared.echo.show("");
    shared.input.type_in(NO_SCRIPT);
    false
}
