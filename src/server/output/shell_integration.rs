//! What a shell reports in its output: its directory, and when a command begins and ends.
//!
//! Shells with an integration say so in OSC 7 and OSC 133. Most others turn bracketed paste on at
//! their prompt, and off to run a command.

use memchr::memrchr;
use percent_encoding::percent_decode;
use serde::{Deserialize, Serialize};

use super::StatusSignal;
use crate::os::memory::Ring;
use crate::protocol::Size;
use crate::term::emulator::{Detail, Model};
use crate::term::{Sequence, SequenceKind};

/// A prompt and a command line that took more to draw are not read.
const MAX_ECHO: u64 = 2048;
const ECHO_ROWS: u16 = 8;
/// Where a shell does not mark the end of its prompt, that is the first of these.
const PROMPT_ENDS: [&str; 5] = ["$ ", "# ", "% ", "> ", "❯ "];

/// The shell's latest announcements.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ShellReport {
    pub cwd: Option<String>,
    pub stage: ShellStage,
    /// It marks where its commands begin. One that marks only its prompts seems never to leave them.
    pub marks_commands: bool,
}

/// Whether the shell is at its prompt or running a command, by its own account.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ShellStage {
    #[default]
    Unknown,
    /// It was announced `at` this offset, and what is typed is echoed from `input_at`.
    Prompt { at: u64, input_at: Option<u64> },
    /// With `is_marked`, only another mark ends it.
    Command { line: CommandLine, is_marked: bool },
}

/// The running command's text, or where in the output to read it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandLine {
    /// Still in the ring. It is copied once for a batch of output, however many commands that has.
    At {
        prompt: u64,
        input: Option<u64>,
        end: u64,
    },
    /// As the shell drew it. `prompt` is empty if its end was not marked.
    Echo {
        prompt: String,
        rest: String,
    },
    Text(String),
}

impl ShellReport {
    /// For any sequence but line styling, which stops at `end`. Says so if a command begins or ends.
    pub fn note(
        &mut self,
        sequence: &Sequence<'_>,
        end: u64,
        is_alternate: bool,
    ) -> Option<StatusSignal> {
        let was_running = self.is_running();
        match (sequence.bytes, &self.stage) {
            _ if sequence.kind == SequenceKind::Osc => self.note_osc(sequence, end),
            _ if is_alternate => {}
            (
                b"\x1b[?2004h",
                ShellStage::Unknown | ShellStage::Command { is_marked: false, .. },
            ) => self.stage = ShellStage::Prompt { at: end, input_at: None },
            (b"\x1b[?2004l", ShellStage::Prompt { .. }) => self.begin_command(end, false),
            _ => {}
        }
        match (was_running, self.is_running()) {
            (false, true) => Some(StatusSignal::CommandBegan),
            (true, false) => Some(StatusSignal::command_end(sequence)),
            _ => None,
        }
    }

    fn is_running(&self) -> bool {
        matches!(self.stage, ShellStage::Command { .. })
    }

    fn note_osc(&mut self, sequence: &Sequence<'_>, end: u64) {
        let decoded = |text| percent_decode(text).decode_utf8_lossy().into_owned();
        match (sequence.osc().filter(|_| sequence.is_whole()), &mut self.stage) {
            (Some((7, url)), _) => {
                let path = url.splitn(4, |&byte| byte == b'/').nth(3);
                self.cwd = path.map(|path| format!("/{}", decoded(path)));
            }
            (Some((133, [b'B', ..])), ShellStage::Prompt { input_at, .. }) => *input_at = Some(end),
            (Some((133, [b'A' | b'B' | b'D', ..])), stage) => {
                *stage = ShellStage::Prompt { at: end, input_at: None }
            }
            (Some((133, [b'C', fields @ ..])), _) => {
                self.begin_command(end, true);
                let mut fields = fields.split(|&byte| byte == b';');
                if let Some(text) = fields.find_map(|field| field.strip_prefix(b"cmdline_url=")) {
                    self.stage = ShellStage::Command {
                        line: CommandLine::Text(decoded(text)),
                        is_marked: true,
                    };
                }
            }
            _ => {}
        }
    }

    fn begin_command(&mut self, end: u64, is_marked: bool) {
        let line = match std::mem::take(&mut self.stage) {
            ShellStage::Prompt { at, input_at } => {
                CommandLine::At { prompt: at, input: input_at, end }
            }
            ShellStage::Command { line, .. } => line,
            ShellStage::Unknown => CommandLine::Text(String::new()),
        };
        self.stage = ShellStage::Command { line, is_marked };
        self.marks_commands |= is_marked;
    }

    /// Call it after each batch, before the command's own output can push its line out of the ring.
    pub fn copy_command_line(&mut self, ring: &Ring) {
        let ShellStage::Command { line, .. } = &mut self.stage else { return };
        let CommandLine::At { prompt, input, end } = *line else { return };
        let from = end.saturating_sub(MAX_ECHO).max(ring.start());
        if prompt < from {
            return *line = CommandLine::Text(String::new());
        }
        let row = from + memrchr(b'\n', &ring.copy(from..prompt)).map_or(0, |at| at as u64 + 1);
        let text = |range| String::from_utf8_lossy(&ring.copy(range)).into_owned();
        let input = input.unwrap_or(row);
        *line = CommandLine::Echo { prompt: text(row..input), rest: text(input..end) };
    }
}

impl CommandLine {
    /// Of several lines, the last. It is empty if it is unknown.
    pub fn text(&self, cols: u16) -> String {
        let (prompt, rest) = match self {
            Self::At { .. } => return String::new(),
            Self::Text(text) => return text.clone(),
            Self::Echo { prompt, rest } => (prompt, rest),
        };
        let mut model = Model::new(Size { cols, rows: ECHO_ROWS }, 0);
        let [prompt, line] = [prompt, rest].map(|drawn| {
            model.feed(drawn.as_bytes());
            let screen = model.paint_screen(Detail::Text, true);
            String::from_utf8_lossy(&screen)
                .trim_end()
                .lines()
                .last()
                .unwrap_or_default()
                .to_owned()
                + " "
        });
        let marked = line.strip_prefix(&prompt).filter(|_| prompt != " ");
        let guessed =
            || PROMPT_ENDS.iter().filter_map(|end| Some(line.find(end)? + end.len())).min();
        let command = marked.unwrap_or_else(|| &line[guessed().unwrap_or(0)..]).trim();
        // What follows a wide gap is a prompt on the right.
        command.split("    ").next().unwrap_or_default().into()
    }
}
