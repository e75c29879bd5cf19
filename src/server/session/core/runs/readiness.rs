//! Whether the shell is at an empty prompt, so that a run may type.

use std::time::{Duration, Instant};

use crate::protocol::{LinkState, Offset, printable};
use crate::server::session::core::event::Effect;
use crate::server::session::core::input::{CommandLineState, TypedLine};
use crate::server::session::core::io::SessionIo;
use crate::server::session::run::{CursorRow, PromptEvidence};
use crate::server::transport::{Foreground, Machine};

const POLL_EVERY: Duration = Duration::from_millis(50);
/// Typing ahead of a prompt is safe and only untidy, so one that may be empty is not long waited for.
const EMPTY_PROMPT_AFTER: Duration = Duration::from_millis(250);
const PROMPT_WITHIN: Duration = Duration::from_secs(2);
/// A new shell that has printed nothing for this long is taken to have an empty prompt.
const FIRST_PROMPT_WITHIN: Duration = Duration::from_secs(10);
/// By then the shell has reacted to the last key, if it is going to.
const REACTION_WITHIN: Duration = Duration::from_secs(1);
const MAX_ECHO: u64 = 4096;

/// How it is known that a run may type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ready {
    /// The last run left the shell so, and its prompt is showing.
    AsLeft,
    /// The same, but no prompt has been seen since.
    Presumably,
    /// By its prompt. If the shell is out of the system's sight, with the machine that it should be on.
    Seen(Option<Machine>),
}

/// What a run waits for.
#[derive(Clone, Debug, PartialEq)]
pub enum WaitReason {
    /// Something that passes by itself, and is not worth a word.
    Moment,
    Login,
    Link(String),
    OtherRun,
    HalfTyped,
    FullScreen,
    /// With its name, if the system gives that.
    Job(Option<String>),
    Question(String),
    /// This program's prompt is showing. A run does not wait for that to pass.
    OtherPrompt(String),
    NoAnswer,
}

impl WaitReason {
    /// Its `reason`, and its `message`.
    pub fn describe(&self) -> (&'static str, String) {
        match self {
            Self::Moment => ("starting", "the shell has yet to show a prompt".into()),
            Self::Login => {
                ("login", "its box asks a question, which someone must attach and answer".into())
            }
            Self::Link(why) => ("link", format!("the link to its box is down: {why}")),
            Self::OtherRun => ("turn", "another run has its turn".into()),
            Self::HalfTyped => ("typing", "a line is half typed at its prompt".into()),
            Self::FullScreen => ("full_screen", "a full-screen program is running".into()),
            Self::Job(Some(name)) => ("job", format!("a job is running: {name}")),
            Self::Job(None) => {
                ("job", "a job seems to be running, as no prompt of a shell is showing".into())
            }
            Self::Question(text) => {
                ("question", format!("someone must answer its question: {text}"))
            }
            Self::OtherPrompt(what) => {
                ("job", format!("{what} is at the prompt, and not the session's shell"))
            }
            Self::NoAnswer => ("no_answer", "the shell has yet to answer".into()),
        }
    }

    pub fn of_link(io: &SessionIo) -> Option<Self> {
        let link = io.link.as_ref().filter(|link| link.state == LinkState::Down)?;
        Some(if link.message.is_empty() { Self::Moment } else { Self::Link(link.explain()) })
    }
}

/// The state of the check of what has the terminal.
enum PromptCheck {
    Due(Instant),
    Asked,
    Answered(Foreground),
}

/// It lasts for as long as one run is next.
pub struct Readiness {
    since: Instant,
    look: PromptCheck,
    /// How much had been typed when the last look found a prompt.
    found_prompt: Option<u64>,
}

impl Readiness {
    pub fn new(now: Instant) -> Self {
        Self { since: now, look: PromptCheck::Due(now), found_prompt: None }
    }

    pub fn note_foreground(&mut self, foreground: Foreground) {
        if matches!(self.look, PromptCheck::Asked) {
            self.look = PromptCheck::Answered(foreground);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        if let PromptCheck::Due(at) = self.look { Some(at) } else { None }
    }

    /// `None` if there is no news. `quiet` is how long nothing has been typed or printed.
    pub fn check(
        &mut self,
        io: &mut SessionIo,
        quiet: Duration,
        now: Instant,
    ) -> Option<Result<Ready, WaitReason>> {
        let next = PromptCheck::Due(now + POLL_EVERY);
        if io.typing.line == CommandLineState::AfterRun {
            if self.deadline().is_none_or(|at| now >= at) {
                self.look = next;
            }
            return Some(judge_after_run(io, quiet, now - self.since));
        }
        let foreground = match &self.look {
            PromptCheck::Answered(foreground) => foreground.clone(),
            PromptCheck::Due(at) if now >= *at => {
                self.look = PromptCheck::Asked;
                io.effects.push(Effect::CheckForeground);
                return None;
            }
            _ => return None,
        };
        self.look = next;
        let verdict = judge(&foreground, io, quiet);
        // A prompt may show for an instant between two lines that were typed ahead.
        let typed = Some(io.input.typed());
        let was_found =
            std::mem::replace(&mut self.found_prompt, typed.filter(|_| verdict.is_ok())) == typed;
        let is_steady = was_found || quiet >= POLL_EVERY || io.typing.line == CommandLineState::New;
        let machine =
            if let Foreground::Unseen { machine, .. } = foreground { Some(machine) } else { None };
        Some(verdict.and(is_steady.then_some(Ready::Seen(machine)).ok_or(WaitReason::Moment)))
    }
}

fn row_now(io: &SessionIo) -> CursorRow {
    CursorRow::at(io.output.end(), &io.output).unwrap_or_default()
}

fn question(row: &CursorRow) -> WaitReason {
    WaitReason::Question(printable(row.before_cursor.trim()))
}

/// Nobody has typed since the last run ended, so only the shell's own hooks can be running.
fn judge_after_run(io: &SessionIo, quiet: Duration, waited: Duration) -> Result<Ready, WaitReason> {
    let (row, is_editing) = (row_now(io), io.output.modes().brackets_pastes());
    let has_row = io.output.end() > io.typing.at && !row.before_cursor.is_empty();
    let known = io.typing.prompt_at.and_then(|at| CursorRow::at(at, &io.output));
    if has_row && row.is_question() && !is_editing && !known.is_some_and(|it| row.looks_like(&it)) {
        Err(question(&row))
    } else if (has_row && is_editing >= io.typing.was_editing)
        || (is_editing && waited >= POLL_EVERY)
    {
        Ok(Ready::AsLeft)
    } else if waited >= PROMPT_WITHIN || quiet >= EMPTY_PROMPT_AFTER {
        Ok(Ready::Presumably)
    } else {
        Err(WaitReason::Moment)
    }
}

/// Nothing has ever been typed, so the shell is at its first prompt or still reading its start-up files.
fn judge_new(row: &CursorRow, io: &SessionIo, quiet: Duration) -> Result<(), WaitReason> {
    let is_editing = io.output.modes().brackets_pastes();
    let is_ready = match row.before_cursor.is_empty() {
        _ if row.is_question() || (row.may_be_question() && !is_editing) => {
            return Err(question(row));
        }
        false => is_editing || row.ends_like_prompt() || quiet >= PROMPT_WITHIN,
        true if is_editing => quiet >= EMPTY_PROMPT_AFTER,
        true => io.output.end() == Offset(0) && quiet >= FIRST_PROMPT_WITHIN,
    };
    is_ready.then_some(()).ok_or(if quiet < PROMPT_WITHIN {
        WaitReason::Moment
    } else {
        WaitReason::Job(None)
    })
}

fn judge(foreground: &Foreground, io: &SessionIo, quiet: Duration) -> Result<(), WaitReason> {
    let SessionIo { output, typing, .. } = io;
    let is_shell_in_front = *foreground == Foreground::Shell;
    // A program that was killed may have left the alternate screen on.
    if output.modes().alternate.is_some() && !is_shell_in_front {
        return Err(WaitReason::FullScreen);
    }
    let (row, has_settled) = (row_now(io), quiet >= PROMPT_WITHIN);
    match foreground {
        Foreground::Program(line)
            if has_settled && (row.ends_like_prompt() || row.is_repl_prompt()) =>
        {
            return Err(WaitReason::OtherPrompt(format!("`{line}`")));
        }
        Foreground::Program(line) => return Err(WaitReason::Job(Some(line.clone()))),
        Foreground::Unseen { began_as_shell: false, .. } => {}
        _ if typing.line == CommandLineState::New => return judge_new(&row, io, quiet),
        _ => {}
    }
    let row_at = |offset: Option<Offset>| CursorRow::at(offset?, output);
    let is_as_begun = row_at(typing.line_at).is_some_and(|begun| row.looks_like(&begun));
    let has_reacted = has_reacted(io, quiet);
    if typing.line == CommandLineState::HalfTyped && !(has_reacted && is_as_begun) {
        return Err(WaitReason::HalfTyped);
    }
    let evidence = PromptEvidence {
        known: row_at(typing.prompt_at),
        is_editing: output.modes().brackets_pastes() && output.modes().shows_cursor(),
        was_editing: typing.was_editing,
        is_shell_in_front,
        is_repeated: typing.line == CommandLineState::EnteredEmpty && is_as_begun,
    };
    match has_reacted {
        true if row.is_prompt(&evidence) => Ok(()),
        true if row.is_question() => Err(question(&row)),
        true if has_settled && row.is_repl_prompt() && !is_shell_in_front => {
            Err(WaitReason::OtherPrompt(format!(
                "a program that shows `{}`",
                printable(row.before_cursor.trim())
            )))
        }
        _ => Err(WaitReason::Job(None)),
    }
}

/// False while the screen may still be as it was before the last key.
fn has_reacted(io: &SessionIo, quiet: Duration) -> bool {
    let (TypedLine { line, at, awaits_echo, .. }, output) = (io.typing, &io.output);
    match output.end() - at {
        0 => !awaits_echo && quiet >= REACTION_WITHIN,
        _ if line == CommandLineState::HalfTyped || quiet >= REACTION_WITHIN => true,
        len => len > MAX_ECHO || output.bytes(at..output.end()).contains(&b'\n'),
    }
}
