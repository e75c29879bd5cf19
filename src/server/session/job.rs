//! A session's slow work. A job has its own view of what it reads, and goes in short steps, so it
//! can run on any thread and be dropped at any step.

use regex::Regex;

use super::request::{CaptureExtent, CaptureRequest};
use crate::protocol::{Capture, Fit, Offset, Size};
use crate::server::output::{AskedQuery, Eviction, Output, Replay, Snapshot, TextReader};
use crate::term::emulator::pause;

/// A match may be spread over this much text, however many reads that took.
const MAX_MATCH: usize = 16 * 1024;
/// Room for the character before a match.
const CONTEXT: usize = 8;

/// One piece of slow work, with the output that it reads.
pub struct Job {
    /// The output as it was when the job began.
    pub output: Output,
    pub kind: JobKind,
}

/// What a job is to do.
pub enum JobKind {
    Replay(ReplayRequest),
    Capture(CaptureRequest),
    Search { search: Box<Search>, screen_too: bool },
    Answer(Vec<AskedQuery>),
    Evict,
    ForgetScreen,
}

/// What a replay is made for.
#[derive(Clone, Copy)]
pub struct ReplayRequest {
    pub kind: ReplayKind,
    /// The client's size, if it gave one.
    pub size: Option<Size>,
    /// Where the client left off. If that is still kept, it gets only what it missed.
    pub resume: Option<Offset>,
    pub repaint: bool,
    /// The client no longer shows what it had by `resume`, so that screen is drawn first.
    pub redraw: bool,
    /// The client has seen nothing before `resume`, which may be inside a character or a sequence.
    pub whole: bool,
    pub fit: Option<Fit>,
    /// The shell's size in what the client has been sent, if that is known.
    pub shown_size: Option<Size>,
}

/// How much a replay has in it.
#[derive(Clone, Copy, PartialEq)]
pub enum ReplayKind {
    Full,
    /// For a client that is no terminal.
    Bare,
    /// For a client that fell behind.
    Screen,
}

/// A job's result.
pub enum JobResult {
    /// `size` is the shell's size that it was drawn for.
    Replay {
        replay: Replay,
        size: Size,
        resumed: bool,
    },
    Captured(Capture),
    /// The search, to go on with, and the text that matched.
    Searched(Box<Search>, Option<String>),
    Answers(String),
    Evicted(Eviction),
    ScreenForgotten,
}

impl JobKind {
    /// True if it may show what came before the buffer.
    pub fn needs_kept_lines(&self) -> bool {
        matches!(
            self,
            Self::Replay(ReplayRequest { kind: ReplayKind::Full, .. })
                | Self::Capture(CaptureRequest { extent: CaptureExtent::History, .. })
        )
    }
}

impl Job {
    pub fn name(&self) -> &'static str {
        match self.kind {
            JobKind::Replay(_) => "replay",
            JobKind::Capture(_) => "capture",
            JobKind::Search { .. } => "search",
            JobKind::Answer(_) => "answer",
            JobKind::Evict => "make_room",
            JobKind::ForgetScreen => "forget_screen",
        }
    }

    /// True if the shell waits for it, and each of its steps is short enough for the thread that
    /// all sessions share.
    pub fn may_run_in_turn(&self) -> bool {
        matches!(self.kind, JobKind::Answer(_) | JobKind::Evict) && self.output.is_small()
    }

    pub async fn run(self) -> JobResult {
        let Self { output, kind } = self;
        match kind {
            JobKind::Replay(request) => replay(output, request).await,
            JobKind::Capture(request) => JobResult::Captured(capture(output, request).await),
            JobKind::Search { mut search, screen_too } => {
                let found = search.run(output, screen_too).await;
                JobResult::Searched(search, found)
            }
            JobKind::Answer(queries) => {
                let (mut snapshot, mut answers) = (Snapshot::open(output).await, String::new());
                for asked in queries {
                    answers += &snapshot.answer(asked).await;
                }
                JobResult::Answers(answers)
            }
            JobKind::Evict => {
                JobResult::Evicted(Snapshot::open(output).await.prepare_eviction().await)
            }
            JobKind::ForgetScreen => {
                Snapshot::open(output).await.forget_screen();
                JobResult::ScreenForgotten
            }
        }
    }
}

async fn replay(output: Output, request: ReplayRequest) -> JobResult {
    let ReplayRequest { kind, size: window, resume, repaint, redraw, whole, fit, shown_size } =
        request;
    let (size, kept) = (output.size(), output.start()..=output.end());
    let mut snapshot = Snapshot::open(output).await;
    if kind == ReplayKind::Bare {
        let resume = resume.filter(|offset| kept.contains(offset));
        let from = resume.unwrap_or(*kept.start());
        let mut replay = snapshot.bare_replay(from);
        if whole {
            replay.prepend(snapshot.unfinished_at(from).await);
        }
        return JobResult::Replay { replay, size, resumed: resume.is_some() };
    }
    let drawn_for = window.filter(|_| fit.is_none()).unwrap_or(size);
    if let Some(offset) = resume
        && let Some(mut replay) = snapshot.resume_replay(offset, repaint, fit.is_some()).await
    {
        if whole || redraw {
            replay.prepend(snapshot.unfinished_at(offset).await);
        }
        if redraw {
            replay.prepend(snapshot.redraw_before(offset, drawn_for).await);
        } else if fit == Some(Fit::Emulate) && replay.differs_from(window) {
            let shown = shown_size.or(window.filter(|&window| window == replay.sizes[0].1));
            replay.screen = Some(snapshot.screen_before(offset, shown).await);
        }
        return JobResult::Replay { replay, size, resumed: !redraw };
    }
    let replay = match kind {
        ReplayKind::Full => snapshot.full_replay(drawn_for, resume).await,
        _ => snapshot.screen_replay(drawn_for, resume).await,
    };
    JobResult::Replay { replay, size, resumed: false }
}

async fn capture(output: Output, request: CaptureRequest) -> Capture {
    let (start, offset) = (output.start(), output.end());
    let CaptureRequest { extent, styled, .. } = request;
    let open = || Snapshot::open(output.clone());
    let (text, truncated) = match extent {
        CaptureExtent::Screen => (open().await.screen_text(styled, false).await, false),
        CaptureExtent::History => {
            let mut snapshot = open().await;
            (snapshot.history_text(styled).await, !snapshot.has_whole_history())
        }
        CaptureExtent::Since(since) => (output.text_since(since, styled).await, since < start),
    };
    Capture { text, offset, truncated, screen: Some(open().await.screen_state().await) }
}

/// The state of one `wait --for`.
pub struct Search {
    pattern: Regex,
    reader: TextReader,
    /// Earlier text was dropped. The first character is then only there so that `^` and `\b` are
    /// judged rightly.
    is_cut: bool,
}

impl Search {
    /// Without `since`, it starts on the line that is being printed, where a match may have begun.
    pub fn new(pattern: Regex, since: Option<Offset>, output: &Output) -> Self {
        let reader = match since {
            Some(offset) => TextReader::since(offset, false),
            None => output.read_from_last_line(),
        };
        Self { pattern, reader, is_cut: false }
    }

    /// Searches what has been printed since the last time. Returns the text that matched.
    pub async fn run(&mut self, output: Output, screen_too: bool) -> Option<String> {
        loop {
            let has_more = self.reader.read_some(&output).await;
            if let Some(found) = self.find(has_more) {
                return Some(found);
            }
            if !has_more {
                break;
            }
            pause().await;
        }
        if !screen_too {
            return None;
        }
        let screen = Snapshot::open(output).await.screen_text(false, true).await;
        self.pattern.find(&screen).map(|found| found.as_str().into())
    }

    fn find(&mut self, has_more: bool) -> Option<String> {
        let text = &mut self.reader.plain.text;
        // Worked out each time, since backspaces can take the text back to nothing.
        let from = if self.is_cut { text.ceil_char_boundary(1) } else { 0 };
        // Where the text stops only for now, `$` or `\b` would match by mistake.
        let is_sure = |found: &regex::Match<'_>| !has_more || found.end() < text.len();
        let found = self.pattern.find_at(text, from).filter(is_sure);
        let found = found.map(|found| found.as_str().into());
        if text.len() > 2 * MAX_MATCH {
            text.drain(..text.floor_char_boundary(text.len() - MAX_MATCH - CONTEXT));
            self.is_cut = true;
        }
        found
    }
}
