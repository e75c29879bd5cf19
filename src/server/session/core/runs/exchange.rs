//! One run's exchange with the shell, from its first line to its end marker.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::progress::{Run, RunEnding};
use super::readiness::{Ready, WaitReason};
use crate::protocol::{Offset, RunId, STATUS_FAILURE};
use crate::server::output::AskedQuery;
use crate::server::session::core::event::Now;
use crate::server::session::core::input::CommandLineState;
use crate::server::session::core::io::SessionIo;
use crate::server::session::run::{
    CursorRow, Dialect, FirstLine, Found, Loader, LoaderReport, Markers, NO_LOADER, Script, refusal,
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

/// How far a run's exchange with the shell has got.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ExchangeStep {
    /// Only the first line has been typed.
    Offered,
    Sent,
    Running,
}

/// What the next server needs to go on with an exchange.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedExchange {
    run: RunId,
    markers: Markers,
    step: ExchangeStep,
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
pub struct Exchange {
    pub saved: SavedExchange,
    pub caption: Arc<str>,
    /// The row at which the first line was typed, and what erases that line again.
    prompt: CursorRow,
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

impl Exchange {
    pub fn begin(
        run: &mut Run,
        ready: Ready,
        known: &mut KnownShell,
        io: &mut SessionIo,
        now: Instant,
    ) -> Option<Self> {
        let (script, from) = (run.script()?, io.output.end());
        let markers = script.markers.clone();
        let (step, owes_interrupt, exits_at, sent_to) = (ExchangeStep::Offered, false, None, 0);
        let saved = SavedExchange {
            run: run.id().clone(),
            markers,
            step,
            from,
            owes_interrupt,
            exits_at,
            sent_to,
        };
        let mut turn = Self::new(saved, io, now);
        turn.prompt = CursorRow::at(from, &io.output).unwrap_or_default();
        if let Ready::Seen(machine) = ready {
            let is_new = io.typing.line == CommandLineState::New;
            turn.machine = machine.map(|expected| {
                known.machine.unwrap_or(if is_new { Machine::default() } else { expected })
            });
            known.is_in_box = machine.is_some();
        }
        // Typing ahead risks an echo, which is certain in dash and rare in the others. So on this
        // machine, where it saves only a few milliseconds, it is done only if nobody would see that.
        let is_worth_it = |dialect: &Dialect| {
            known.is_in_box
                || !(io.has_clients || matches!(dialect, Dialect::Dash | Dialect::Posix))
        };
        let dialect = known.dialect.filter(|it| ready == Ready::AsLeft && is_worth_it(it));
        known.dialect = None;
        let (is_pasted, size) = (io.output.modes().brackets_pastes(), io.output.size());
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
        io.typing.begin_run(&io.output);
        io.status.note_typing();
        io.input.type_in(line.keys().as_bytes());
        if let Some(loader) = loader {
            turn.send(&loader, &run.take_script()?, io);
        }
        Some(turn)
    }

    fn new(saved: SavedExchange, io: &SessionIo, now: Instant) -> Self {
        Self {
            searched_to: saved.from,
            saved,
            caption: Arc::default(),
            prompt: CursorRow::default(),
            eraser: String::new(),
            machine: None,
            progress: (now, io.input.start()),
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
        mut saved: SavedExchange,
        may_lack_input: bool,
        io: &mut SessionIo,
        now: Instant,
    ) -> Option<Self> {
        if saved.step == ExchangeStep::Sent && may_lack_input && io.input.start() < saved.sent_to {
            io.input.discard();
            io.type_in(&[CTRL_C]);
            return None;
        }
        if saved.step == ExchangeStep::Offered {
            saved.run.0.clear();
        }
        Some(Self::new(saved, io, now))
    }

    fn send(&mut self, loader: &[u8], script: &Script, io: &mut SessionIo) {
        io.input.type_in(loader);
        (self.saved.step, self.saved.sent_to) = (ExchangeStep::Sent, io.input.end());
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
    pub fn last_output_end(&self, io: &SessionIo) -> Offset {
        self.saved.exits_at.unwrap_or(io.output.end())
    }

    pub fn has_sent_script(&self) -> bool {
        self.saved.step != ExchangeStep::Offered
    }

    /// True while `/bin/sh` may be about to take whatever is typed.
    pub fn is_talking(&self) -> bool {
        self.saved.step != ExchangeStep::Running && !self.is_given_up
    }

    /// True while nobody else may type.
    pub fn reserves_input(&self) -> bool {
        self.is_talking() && !(self.is_late && self.saved.step == ExchangeStep::Offered)
    }

    pub fn wait_reason(&self) -> WaitReason {
        if self.is_late && self.saved.step == ExchangeStep::Offered {
            WaitReason::NoAnswer
        } else {
            WaitReason::Moment
        }
    }

    /// Before the command has begun, a key would only break the exchange.
    pub fn interrupt(&mut self, key: u8, io: &mut SessionIo) {
        self.is_interrupted = true;
        match self.saved.step {
            ExchangeStep::Running => io.input.type_in(&[key]),
            _ => self.saved.owes_interrupt = true,
        }
    }

    /// Any data can hold what looks like a query, and an answer that nobody reads is echoed, and then
    /// typed at the prompt. So each waits to see whether the command does.
    pub fn hold_queries(&mut self, queries: Vec<AskedQuery>) {
        self.queries.extend(queries);
    }

    pub fn note_answer(&mut self, answer: &str, run: &mut Run, io: &SessionIo) {
        let at = io.output.end();
        self.last_answer = Some((at, run.saved.additions.add_echo_of(at, answer)));
    }

    /// `quiet_since` is when anything was last printed or typed, if that is known.
    pub fn deadline(&self, io: &SessionIo, quiet_since: Option<Instant>) -> Option<Instant> {
        let for_query = (!self.queries.is_empty() || self.is_tidying).then_some(WAITS_AFTER);
        let after_quiet = for_query.or(self.prompt_check_after(io));
        let for_quiet = quiet_since.zip(after_quiet).map(|(since, after)| since + after);
        self.answer_deadline(io).into_iter().chain(for_quiet).min()
    }

    fn answer_deadline(&self, io: &SessionIo) -> Option<Instant> {
        let within = match self.saved.step {
            ExchangeStep::Offered if !self.is_late => HELLO_USUALLY_WITHIN,
            _ if io.link.is_some() => SLOW_ANSWER_WITHIN,
            ExchangeStep::Sent if self.is_large => SLOW_ANSWER_WITHIN,
            _ => ANSWER_WITHIN,
        };
        (self.is_talking() && WaitReason::of_link(io).is_none()).then(|| self.progress.0 + within)
    }

    fn prompt_check_after(&self, io: &SessionIo) -> Option<Duration> {
        let is_due =
            self.saved.step == ExchangeStep::Running && self.no_prompt_at != Some(io.output.end());
        is_due.then_some(if self.is_interrupted { PROMPT_AFTER_INTERRUPT } else { PROMPT_AFTER })
    }

    /// Goes as far as the output allows. `run` is `None` if it is no longer wanted, and `quiet` is how long
    /// nothing has been printed or typed. False once it is over.
    pub fn update(
        &mut self,
        mut run: Option<&mut Run>,
        known: &mut KnownShell,
        quiet: Duration,
        io: &mut SessionIo,
        now: Now,
    ) -> bool {
        loop {
            let markers = &self.saved.markers;
            let marker = match self.saved.step {
                ExchangeStep::Offered => markers.hello(),
                ExchangeStep::Sent => markers.begin(),
                ExchangeStep::Running => markers.end(),
            };
            let (start, end, report) = match marker.find_after(self.searched_to, &io.output) {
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
                ExchangeStep::Offered => self.receive_hello(&report, run, io),
                ExchangeStep::Sent => self.receive_begin(&report, run, known, io, now),
                ExchangeStep::Running => self.receive_end(start, &report, run, io, now),
            };
            if !goes_on {
                io.jobs.answer(std::mem::take(&mut self.queries));
                return false;
            }
        }
        if self.is_tidying {
            // bash's line editor is left broken by a Ctrl-C that comes while it reads a sequence.
            let is_due = quiet >= WAITS_AFTER || now.instant - self.progress.0 >= PROMPT_AFTER;
            if is_due && io.typing.line == CommandLineState::AfterRun {
                io.type_in(&[CTRL_C]);
            }
            io.jobs.answer(std::mem::take(&mut self.queries));
            return !is_due;
        }
        self.answer_if_awaited(run.as_deref(), quiet, io);
        self.check_progress(run.as_deref_mut(), io, now.instant);
        if self.prompt_check_after(io).is_none_or(|after| quiet < after) || !self.shows_prompt(io) {
            return true;
        }
        let why = "a shell's prompt came before the command's end; if the command starts a shell, type it with `boxterm send`";
        let ending =
            if self.is_interrupted { RunEnding::Interrupted } else { RunEnding::Failed(why) };
        run.into_iter().for_each(|run| run.end(ending, self.output_end(), now));
        io.typing.lose_track(&io.output);
        false
    }

    fn receive_hello(
        &mut self,
        report: &LoaderReport,
        run: Option<&mut Run>,
        io: &mut SessionIo,
    ) -> bool {
        if io.typing.line != CommandLineState::ByRun {
            run.into_iter().for_each(|run| {
                run.fail("someone typed before the shell had the command, which was not run")
            });
            return false;
        }
        let Some(script) = run.and_then(Run::take_script) else {
            io.input.type_in(NO_LOADER);
            return false;
        };
        let loader =
            Loader::new(&script, Dialect::from_hello(&report.word), &self.eraser, self.machine);
        // Ctrl-U drops any late answer of the terminal's.
        self.send(&[b"\x15", &loader.0[..]].concat(), &script, io);
        true
    }

    fn receive_begin(
        &mut self,
        report: &LoaderReport,
        run: Option<&mut Run>,
        known: &mut KnownShell,
        io: &mut SessionIo,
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
        self.saved.step = ExchangeStep::Running;
        if let Some(run) = run {
            run.begin(self.saved.from, io, now);
            run.saved
                .additions
                .set_adds_returns(self.saved.from, report.adds_returns != Some(false));
        }
        if self.saved.owes_interrupt {
            self.interrupt(CTRL_C, io);
        }
        true
    }

    /// The marker begins at `start`. Only one with a status is the last.
    fn receive_end(
        &mut self,
        start: Offset,
        report: &LoaderReport,
        run: Option<&mut Run>,
        io: &mut SessionIo,
        now: Now,
    ) -> bool {
        let end = self.saved.from;
        match (&*report.word, run) {
            ("", _) => self.saved.exits_at = Some(start),
            (MODES_WORD, Some(Run { saved, .. })) => {
                saved
                    .additions
                    .add(start, String::from_utf8_lossy(&io.output.bytes(start..end)).into());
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
                        RunEnding::Exited(status)
                    } else {
                        RunEnding::Inexact(status)
                    };
                    run.end(ending, self.saved.exits_at.unwrap_or(start), now);
                }
                io.typing.end_run(end);
                self.is_tidying = self.has_unread_answer(io);
                return self.is_tidying;
            }
        }
        true
    }

    fn answer_if_awaited(&mut self, run: Option<&Run>, quiet: Duration, io: &mut SessionIo) {
        let is_last = |asked: &AskedQuery| io.output.end() - asked.end <= MAX_AFTER_QUERY;
        if !self.queries.last().is_some_and(is_last)
            || run.is_some_and(|run| run.saved.additions.is_full())
        {
            self.queries.clear();
        }
        self.queries.drain(..self.queries.len().saturating_sub(MAX_QUERIES));
        if quiet >= WAITS_AFTER {
            io.jobs.answer(std::mem::take(&mut self.queries));
        }
    }

    /// An answer that was echoed was not waited for.
    fn has_unread_answer(&self, io: &SessionIo) -> bool {
        self.last_answer.as_ref().is_some_and(|(at, echo)| {
            let end = io.output.end().min(*at + echo.len() as u64);
            *at < io.output.start() || io.output.bytes(*at..end) == echo.as_bytes()
        })
    }

    fn shows_prompt(&mut self, io: &SessionIo) -> bool {
        let (output, modes) = (&io.output, io.output.modes());
        self.no_prompt_at = Some(output.end());
        let is_editing = modes.brackets_pastes() && modes.shows_cursor();
        let row = CursorRow::at(output.end(), output).filter(|_| modes.alternate.is_none());
        row.is_some_and(|row| row.is_surely_prompt(&self.prompt, is_editing))
    }

    fn check_progress(&mut self, run: Option<&mut Run>, io: &mut SessionIo, now: Instant) {
        if self.progress.1 != io.input.start() || WaitReason::of_link(io).is_some() {
            self.progress = (now, io.input.start());
        }
        if self.answer_deadline(io).is_none_or(|at| now < at) {
            return;
        }
        let why = match self.saved.step {
            ExchangeStep::Offered if !std::mem::replace(&mut self.is_late, true) => {
                return self.check_progress(run, io, now);
            }
            ExchangeStep::Offered => {
                "no shell answered, so the command was not run; it takes bash, zsh, fish, dash or ash at its prompt"
            }
            _ => {
                // `/bin/sh` may be waiting for an end that was lost.
                io.input.discard();
                io.type_in(&[CTRL_C]);
                "the shell was given the command and did not begin it, so it was interrupted"
            }
        };
        self.is_given_up = true;
        run.into_iter().for_each(|run| run.fail(why));
    }
}
