//! One run's exchange with the shell, from its first line to its end marker.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::progress::{Ending, Run};
use super::readiness::{Ready, WaitReason};
use crate::protocol::{Offset, RunId, STATUS_FAILURE};
use crate::server::output::AskedQuery;
use crate::server::session::core::event::Now;
use crate::server::session::core::input::Line;
use crate::server::session::core::shared::Shared;
use crate::server::session::run::{
    Dialect, FirstLine, Found, Loader, Markers, NO_LOADER, Report, Row, Script, refusal,
};
use crate::server::transport::Machine;
use crate::term::CTRL_C;

/// For this long after the first line, other people's keys wait.
const HELLO_USUALLY_WITHIN: Duration = Duration::from_secs(2);
const ANSWER_WITHIN: Duration = Duration::from_secs(10);
/// For a shell to parse a large script, or for a durable shell's link to be found dead.
const SLOW_ANSWER_WITHIN: Duration = Duration::from_secs(45);
const LARGE_LOADER: u64 = 64 << 10;
/// A command is taken to wait for the answer to a query if it prints next to nothing after that, for this long.
const WAITS_AFTER: Duration = Duration::from_millis(100);
const MAX_AFTER_QUERY: u64 = 8;
const MAX_QUERIES: usize = 32;
/// A prompt that stays for this long is a shell's, and not part of the command's output.
const PROMPT_AFTER: Duration = Duration::from_secs(3);
const PROMPT_AFTER_INTERRUPT: Duration = Duration::from_millis(500);
/// What `stty` in a script reports with.
const MODES_WORD: &str = "modes";

/// What the last run found out about the shell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KnownShell {
    dialect: Option<Dialect>,
    /// The machine of the first run in a box, which all later ones must be on.
    machine: Option<Machine>,
    is_in_box: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    /// Only the first line has been typed.
    Offered,
    Sent,
    Running,
}

/// What the next server needs to go on with a turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedTurn {
    run: RunId,
    markers: Markers,
    step: Step,
    /// The marker that ends this step comes after here.
    from: Offset,
    /// The run was interrupted while its script was on the way.
    owes_interrupt: bool,
    /// The command's output ended here, and its status is yet to come.
    exits_at: Option<Offset>,
    /// Where in the input the loader ends.
    #[serde(default)]
    sent_to: u64,
}

/// The exchange that is under way.
pub struct Turn {
    pub saved: SavedTurn,
    pub caption: Arc<str>,
    /// The row at which the first line was typed, and what erases that line again.
    prompt: Row,
    eraser: String,
    /// What the loader is to check, if anything.
    machine: Option<Machine>,
    /// No marker begins before here.
    searched_to: Offset,
    /// When it last got any further, and how much input the shell had taken then.
    progress: (Instant, u64),
    is_large: bool,
    /// The shell has not answered the first line as soon as usual.
    is_late: bool,
    /// The run has been failed. If the shell answers after all, it is sent no script, or else Ctrl-C.
    is_given_up: bool,
    is_interrupted: bool,
    /// Those in the output that the command may be waiting on.
    pub queries: Vec<AskedQuery>,
    /// Where the last answer would be echoed, and as what.
    last_answer: Option<(Offset, String)>,
    /// The output was found to end in no prompt when it ended here.
    no_prompt_at: Option<Offset>,
    /// The run has ended, and left an answer that the shell takes for keys. Ctrl-C is to drop those.
    pub is_tidying: bool,
}

impl Turn {
    pub fn begin(
        run: &mut Run,
        ready: Ready,
        known: &mut KnownShell,
        shared: &mut Shared,
        now: Instant,
    ) -> Option<Self> {
        let (script, from) = (run.script()?, shared.output.end());
        let markers = script.markers.clone();
        let (step, owes_interrupt, exits_at, sent_to) = (Step::Offered, false, None, 0);
        let saved = SavedTurn {
            run: run.id().clone(),
            markers,
            step,
            from,
            owes_interrupt,
            exits_at,
            sent_to,
        };
        let mut turn = Self::new(saved, shared, now);
        turn.prompt = Row::at(from, &shared.output).unwrap_or_default();
        if let Ready::Seen(machine) = ready {
            let is_new = shared.typing.line == Line::New;
            turn.machine = machine.map(|expected| {
                known.machine.unwrap_or(if is_new { Machine::default() } else { expected })
            });
            known.is_in_box = machine.is_some();
        }
        // Typing ahead risks an echo, which is certain in dash and rare in the others. So on this
        // machine, where it saves only a few milliseconds, it is done only if nobody would see that.
        let is_worth_it = |dialect: &Dialect| {
            known.is_in_box
                || !(shared.has_clients || matches!(dialect, Dialect::Dash | Dialect::Posix))
        };
        let dialect = known.dialect.filter(|it| ready == Ready::AsLeft && is_worth_it(it));
        known.dialect = None;
        let (is_pasted, size) = (shared.output.modes().brackets_pastes(), shared.output.size());
        let load = |line: &FirstLine, dialect| {
            Loader::new(script, dialect, &line.eraser(&turn.prompt, size), None)
        };
        let may_fit = script.word.len + script.input.as_ref().map_or(0, |(_, len)| *len) < 4096;
        let short = dialect.filter(|_| may_fit).and_then(|dialect| {
            let line = FirstLine::short(dialect, is_pasted);
            let loader = load(&line, dialect);
            loader.fits_in_terminal().then(|| (line, Some(loader.typed_ahead(dialect))))
        });
        let (line, loader) = short.unwrap_or_else(|| {
            let line = FirstLine::long(&script.markers, is_pasted);
            let loader =
                dialect.filter(|_| known.is_in_box).map(|it| load(&line, it).typed_ahead(it));
            (line, loader)
        });
        turn.eraser = line.eraser(&turn.prompt, size);
        shared.typing.begin_run(&shared.output);
        shared.input.type_in(line.keys().as_bytes());
        if let Some(loader) = loader {
            turn.send(&loader, &run.take_script()?, shared);
        }
        Some(turn)
    }

    fn new(saved: SavedTurn, shared: &Shared, now: Instant) -> Self {
        Self {
            searched_to: saved.from,
            saved,
            caption: Arc::default(),
            prompt: Row::default(),
            eraser: String::new(),
            machine: None,
            progress: (now, shared.input.start()),
            is_large: true,
            is_late: false,
            is_given_up: false,
            is_interrupted: false,
            queries: Vec::new(),
            last_answer: None,
            no_prompt_at: None,
            is_tidying: false,
        }
    }

    /// After a restart or a crash. `may_lack_input` if the last server died as it wrote to the shell. A run
    /// whose script cannot have reached the shell loses its turn, and its caller asks again.
    pub fn resume(
        mut saved: SavedTurn,
        may_lack_input: bool,
        shared: &mut Shared,
        now: Instant,
    ) -> Option<Self> {
        if saved.step == Step::Sent && may_lack_input && shared.input.start() < saved.sent_to {
            shared.input.discard();
            shared.type_in(&[CTRL_C]);
            return None;
        }
        if saved.step == Step::Offered {
            saved.run.0.clear();
        }
        Some(Self::new(saved, shared, now))
    }

    fn send(&mut self, loader: &[u8], script: &Script, shared: &mut Shared) {
        shared.input.type_in(loader);
        (self.saved.step, self.saved.sent_to) = (Step::Sent, shared.input.end());
        (self.caption, self.is_large) =
            (script.caption.as_str().into(), loader.len() as u64 > LARGE_LOADER);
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
        self.saved.step != Step::Offered
    }

    /// True while `/bin/sh` may be about to take whatever is typed.
    pub fn is_talking(&self) -> bool {
        self.saved.step != Step::Running && !self.is_given_up
    }

    /// True while nobody else may type.
    pub fn reserves_input(&self) -> bool {
        self.is_talking() && !(self.is_late && self.saved.step == Step::Offered)
    }

    pub fn wait_reason(&self) -> WaitReason {
        if self.is_late && self.saved.step == Step::Offered {
            WaitReason::NoAnswer
        } else {
            WaitReason::Moment
        }
    }

    /// Before the command has begun, a key would only break the exchange.
    pub fn interrupt(&mut self, key: u8, shared: &mut Shared) {
        self.is_interrupted = true;
        match self.saved.step {
            Step::Running => shared.input.type_in(&[key]),
            _ => self.saved.owes_interrupt = true,
        }
    }

    /// Any data can hold what looks like a query, and an answer that nobody reads is echoed, and then
    /// typed at the prompt. So each waits to see whether the command does.
    pub fn hold_queries(&mut self, queries: Vec<AskedQuery>) {
        self.queries.extend(queries);
    }

    pub fn note_answer(&mut self, answer: &str, run: &mut Run, shared: &Shared) {
        let at = shared.output.end();
        self.last_answer = Some((at, run.saved.additions.add_echo_of(at, answer)));
    }

    /// `quiet_since` is when anything was last printed or typed, if that is known.
    pub fn deadline(&self, shared: &Shared, quiet_since: Option<Instant>) -> Option<Instant> {
        let for_query = (!self.queries.is_empty() || self.is_tidying).then_some(WAITS_AFTER);
        let after_quiet = for_query.or(self.prompt_check_after(shared));
        let for_quiet = quiet_since.zip(after_quiet).map(|(since, after)| since + after);
        self.answer_deadline(shared).into_iter().chain(for_quiet).min()
    }

    fn answer_deadline(&self, shared: &Shared) -> Option<Instant> {
        let within = match self.saved.step {
            Step::Offered if !self.is_late => HELLO_USUALLY_WITHIN,
            _ if shared.link.is_some() => SLOW_ANSWER_WITHIN,
            Step::Sent if self.is_large => SLOW_ANSWER_WITHIN,
            _ => ANSWER_WITHIN,
        };
        (self.is_talking() && WaitReason::of_link(shared).is_none())
            .then(|| self.progress.0 + within)
    }

    fn prompt_check_after(&self, shared: &Shared) -> Option<Duration> {
        let is_due =
            self.saved.step == Step::Running && self.no_prompt_at != Some(shared.output.end());
        is_due.then_some(if self.is_interrupted { PROMPT_AFTER_INTERRUPT } else { PROMPT_AFTER })
    }

    /// Goes as far as the output allows. `run` is `None` if it is no longer wanted, and `quiet` is how long
    /// nothing has been printed or typed. False once it is over.
    pub fn update(
        &mut self,
        mut run: Option<&mut Run>,
        known: &mut KnownShell,
        quiet: Duration,
        shared: &mut Shared,
        now: Now,
    ) -> bool {
        loop {
            let markers = &self.saved.markers;
            let marker = match self.saved.step {
                Step::Offered => markers.hello(),
                Step::Sent => markers.begin(),
                Step::Running => markers.end(),
            };
            let (start, end, report) = match marker.find_after(self.searched_to, &shared.output) {
                Found::Whole { start, end, report } => (start, end, report),
                Found::NotBefore(offset) => {
                    self.searched_to = offset;
                    break;
                }
            };
            (self.saved.from, self.searched_to) = (end, end);
            (self.progress.0, self.is_given_up) = (now.instant, false);
            self.queries.retain(|asked| asked.end > end);
            let run = run.as_deref_mut();
            let goes_on = match self.saved.step {
                Step::Offered => self.hear_hello(&report, run, shared),
                Step::Sent => self.hear_begin(&report, run, known, shared, now),
                Step::Running => self.hear_end(start, &report, run, shared, now),
            };
            if !goes_on {
                shared.work.answer(std::mem::take(&mut self.queries));
                return false;
            }
        }
        if self.is_tidying {
            // bash's line editor is left broken by a Ctrl-C that comes while it reads a sequence.
            let is_due = quiet >= WAITS_AFTER || now.instant - self.progress.0 >= PROMPT_AFTER;
            if is_due && shared.typing.line == Line::AfterRun {
                shared.type_in(&[CTRL_C]);
            }
            shared.work.answer(std::mem::take(&mut self.queries));
            return !is_due;
        }
        self.answer_if_awaited(run.as_deref(), quiet, shared);
        self.check_progress(run.as_deref_mut(), shared, now.instant);
        if self.prompt_check_after(shared).is_none_or(|after| quiet < after)
            || !self.shows_prompt(shared)
        {
            return true;
        }
        let why = "a shell's prompt came before the command's end; if the command starts a shell, type it with `boxterm send`";
        let ending = if self.is_interrupted { Ending::Interrupted } else { Ending::Failed(why) };
        run.into_iter().for_each(|run| run.end(ending, self.output_end(), now));
        shared.typing.lose_track(&shared.output);
        false
    }

    fn hear_hello(&mut self, report: &Report, run: Option<&mut Run>, shared: &mut Shared) -> bool {
        if shared.typing.line != Line::ByRun {
            run.into_iter().for_each(|run| {
                run.fail("someone typed before the shell had the command, which was not run")
            });
            return false;
        }
        let Some(script) = run.and_then(Run::take_script) else {
            shared.input.type_in(NO_LOADER);
            return false;
        };
        let loader =
            Loader::new(&script, Dialect::from_hello(&report.word), &self.eraser, self.machine);
        // Ctrl-U drops any late answer of the terminal's.
        self.send(&[b"\x15", &loader.0[..]].concat(), &script, shared);
        true
    }

    fn hear_begin(
        &mut self,
        report: &Report,
        run: Option<&mut Run>,
        known: &mut KnownShell,
        shared: &mut Shared,
        now: Now,
    ) -> bool {
        if let Some(why) = refusal(&report.word) {
            run.into_iter().for_each(|run| run.fail(&why));
            return false;
        }
        if let [name, flags, machine @ ..] = &Vec::from_iter(report.word.split(','))[..] {
            known.dialect = Some(Dialect::from_begin(name, flags));
            if let [tildes, started] = machine {
                let (tildes, started) = (tildes.parse().ok(), started.parse().ok());
                known.machine.get_or_insert(Machine { tildes, started, is_ssh: false });
            }
        }
        self.saved.step = Step::Running;
        if let Some(run) = run {
            run.begin(self.saved.from, shared, now);
            run.saved
                .additions
                .set_adds_returns(self.saved.from, report.adds_returns != Some(false));
        }
        if self.saved.owes_interrupt {
            self.interrupt(CTRL_C, shared);
        }
        true
    }

    /// The marker begins at `start`. Only one with a status is the last.
    fn hear_end(
        &mut self,
        start: Offset,
        report: &Report,
        run: Option<&mut Run>,
        shared: &mut Shared,
        now: Now,
    ) -> bool {
        let end = self.saved.from;
        match (&*report.word, run) {
            ("", _) => self.saved.exits_at = Some(start),
            (MODES_WORD, Some(Run { saved, .. })) => {
                saved
                    .additions
                    .add(start, String::from_utf8_lossy(&shared.output.bytes(start..end)).into());
                saved.additions.set_adds_returns(end, report.adds_returns != Some(false));
            }
            (MODES_WORD, None) => {}
            (status, run) => {
                if let Some(run) = run {
                    let status = status.parse().unwrap_or(STATUS_FAILURE);
                    let is_exact = report
                        .adds_returns
                        .is_none_or(|adds| adds == run.saved.additions.adds_returns(start));
                    let ending = if is_exact || self.is_interrupted {
                        Ending::Exited(status)
                    } else {
                        Ending::Inexact(status)
                    };
                    run.end(ending, self.saved.exits_at.unwrap_or(start), now);
                }
                shared.typing.end_run(end);
                self.is_tidying = self.has_unread_answer(shared);
                return self.is_tidying;
            }
        }
        true
    }

    fn answer_if_awaited(&mut self, run: Option<&Run>, quiet: Duration, shared: &mut Shared) {
        let is_last = |asked: &AskedQuery| shared.output.end() - asked.end <= MAX_AFTER_QUERY;
        if !self.queries.last().is_some_and(is_last)
            || run.is_some_and(|run| run.saved.additions.is_full())
        {
            self.queries.clear();
        }
        self.queries.drain(..self.queries.len().saturating_sub(MAX_QUERIES));
        if quiet >= WAITS_AFTER {
            shared.work.answer(std::mem::take(&mut self.queries));
        }
    }

    /// An answer that was echoed was not waited for.
    fn has_unread_answer(&self, shared: &Shared) -> bool {
        self.last_answer.as_ref().is_some_and(|(at, echo)| {
            let end = shared.output.end().min(*at + echo.len() as u64);
            *at < shared.output.start() || shared.output.bytes(*at..end) == echo.as_bytes()
        })
    }

    fn shows_prompt(&mut self, shared: &Shared) -> bool {
        let (output, modes) = (&shared.output, shared.output.modes());
        self.no_prompt_at = Some(output.end());
        let is_editing = modes.brackets_pastes() && modes.shows_cursor();
        let row = Row::at(output.end(), output).filter(|_| modes.alternate.is_none());
        row.is_some_and(|row| row.is_surely_prompt(&self.prompt, is_editing))
    }

    fn check_progress(&mut self, run: Option<&mut Run>, shared: &mut Shared, now: Instant) {
        if self.progress.1 != shared.input.start() || WaitReason::of_link(shared).is_some() {
            self.progress = (now, shared.input.start());
        }
        if self.answer_deadline(shared).is_none_or(|at| now < at) {
            return;
        }
        let why = match self.saved.step {
            Step::Offered if !std::mem::replace(&mut self.is_late, true) => {
                return self.check_progress(run, shared, now);
            }
            Step::Offered => {
                "no shell answered, so the command was not run; it takes bash, zsh, fish, dash or ash at its prompt"
            }
            _ => {
                // `/bin/sh` may be waiting for an end that was lost.
                shared.input.discard();
                shared.type_in(&[CTRL_C]);
                "the shell was given the command and did not begin it, so it was interrupted"
            }
        };
        self.is_given_up = true;
        run.into_iter().for_each(|run| run.fail(why));
    }
}
