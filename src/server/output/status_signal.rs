//! Reads the sequences by which a program says how it is getting on.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;

use crate::protocol::ProgramState;
use crate::term::{Sequence, SequenceKind};

// The limits of OSC 7501, in bytes. A report that is over one is discarded.
const MAX_KEY: usize = 16;
const MAX_NAME: usize = 32;
const MAX_ID: usize = 128;
const MAX_ID_DEPTH: usize = 8;
const MAX_TITLE: usize = 192;
const MAX_MESSAGE: usize = 2048;

const BLOCKED_KINDS: [&str; 3] = ["permission", "question", "auth"];

/// One thing in the output that bears on a session's status. Its texts are as they were printed.
#[derive(Clone, Debug, PartialEq)]
pub enum StatusSignal {
    /// OSC 7501, about the task `id`. That is empty for the program itself.
    Report {
        id: String,
        report: StatusReport,
    },
    /// OSC 7501's `clear`, of this task and those below it.
    Clear {
        id: String,
    },
    /// OSC 9;4. `None` takes the progress bar away.
    Progress(Option<StatusReport>),
    /// OSC 9, 777 or 99. The last of these can come in several parts.
    Notification {
        title: String,
        body: String,
        is_complete: bool,
    },
    Bell,
    CommandBegan,
    /// With its exit status, if the shell gave one.
    CommandEnded(Option<u8>),
    /// By OSC 133 if `is_marked`, and otherwise by bracketed paste, which other programs turn on too.
    Prompt {
        is_marked: bool,
    },
    /// A full reset of the terminal.
    Reset,
}

/// A state, with what a program has said about it.
#[derive(Clone, Debug, PartialEq)]
pub struct StatusReport {
    pub state: ProgramState,
    pub kind: Option<String>,
    pub progress: Option<u8>,
    pub app: Option<String>,
    pub title: String,
    pub message: String,
}

impl StatusReport {
    pub fn new(state: ProgramState) -> Self {
        let (kind, progress, app, title, message) = Default::default();
        Self { state, kind, progress, app, title, message }
    }
}

impl StatusSignal {
    /// Those that one sequence gives by itself.
    pub fn of(sequence: &Sequence<'_>) -> Option<Self> {
        match sequence.bytes {
            b"\x1bc" => return Some(Self::Reset),
            b"\x1b[?2004h" => return Some(Self::Prompt { is_marked: false }),
            _ if sequence.kind != SequenceKind::Osc => return None,
            _ => {}
        }
        let (number, text) = sequence.osc()?;
        let text = || String::from_utf8_lossy(text);
        match number {
            9 => Self::of_osc_9(&text()),
            99 => Self::of_osc_99(&text()),
            133 => text().starts_with('A').then_some(Self::Prompt { is_marked: true }),
            777 => {
                let text = text();
                let fields = text.strip_prefix("notify;")?;
                let (title, body) = fields.split_once(';').unwrap_or((fields, ""));
                Some(Self::notification(title, body, true))
            }
            7501 if sequence.is_whole() => Self::of_osc_7501(&text()),
            _ => None,
        }
    }

    /// For the sequence at which a shell's command was found to have ended.
    pub fn command_end(sequence: &Sequence<'_>) -> Self {
        let fields = sequence.osc().and_then(|(_, text)| text.strip_prefix(b"D;"));
        let fields = fields.map(String::from_utf8_lossy);
        let status = fields.and_then(|fields| fields.split(';').next()?.parse::<i64>().ok());
        // Windows has larger and negative ones, which are failures all the same.
        Self::CommandEnded(status.map(|status| status.try_into().unwrap_or(u8::MAX)))
    }

    fn notification(title: &str, body: &str, is_complete: bool) -> Self {
        Self::Notification { title: title.into(), body: body.into(), is_complete }
    }

    /// A notification, unless it begins with the number of one of ConEmu's commands.
    fn of_osc_9(text: &str) -> Option<Self> {
        let mut fields = text.split(';');
        match fields.next()?.parse::<u32>() {
            Err(_) => return Some(Self::notification("", text, true)),
            Ok(4) => {}
            Ok(_) => return None,
        }
        let (state, percent) = (fields.next().unwrap_or("0"), fields.next().and_then(percentage));
        Some(Self::Progress(match state {
            "0" | "" => None,
            // The second is a bar that is paused, or has a warning.
            "1" | "4" => {
                Some(StatusReport { progress: percent, ..StatusReport::new(ProgramState::Working) })
            }
            "2" => Some(StatusReport::new(ProgramState::Error)),
            "3" => Some(StatusReport::new(ProgramState::Working)),
            _ => return None,
        }))
    }

    /// kitty's notifications.
    fn of_osc_99(text: &str) -> Option<Self> {
        let (fields, payload) = text.split_once(';')?;
        let field = |key| pairs(fields).rfind(|&(found, _)| found == key).map(|(_, value)| value);
        let decoded = (field("e") == Some("1")).then(|| BASE64.decode(payload).unwrap_or_default());
        let payload = decoded.as_deref().map_or(payload.into(), String::from_utf8_lossy);
        let is_complete = field("d") != Some("0");
        match field("p").unwrap_or("title") {
            "title" => Some(Self::notification(&payload, "", is_complete)),
            "body" => Some(Self::notification("", &payload, is_complete)),
            "icon" | "buttons" => Some(Self::notification("", "", is_complete)),
            // A query, or a request to close one.
            _ => None,
        }
    }

    fn of_osc_7501(text: &str) -> Option<Self> {
        let is_in_bounds = |(key, value): (&str, &str)| match key {
            "id" => is_id(value),
            "app" => value.len() <= MAX_NAME,
            "title" => value.len() <= MAX_TITLE.div_ceil(3) * 4,
            "msg" => value.len() <= MAX_MESSAGE.div_ceil(3) * 4,
            _ => key.len() <= MAX_KEY,
        };
        if !pairs(text).all(is_in_bounds) {
            return None;
        }
        let field = |key| last_value(text, key);
        let decoded = |key, limit| {
            let text = String::from_utf8(BASE64.decode(field(key).unwrap_or("")).ok()?).ok()?;
            (text.len() <= limit && !text.contains(char::is_control)).then_some(text)
        };
        let (title, message) = (decoded("title", MAX_TITLE)?, decoded("msg", MAX_MESSAGE)?);
        let id = field("id").unwrap_or_default().into();
        let state = match field("state")? {
            "clear" => return Some(Self::Clear { id }),
            state => state.parse().ok()?,
        };
        let is_blocked = state == ProgramState::Blocked;
        let kind = field("kind").filter(|kind| is_blocked && BLOCKED_KINDS.contains(kind));
        let progress = field("progress").filter(|_| is_blocked || state == ProgramState::Working);
        let (kind, progress) = (kind.map(Into::into), progress.and_then(percentage));
        let app = field("app").filter(|app| is_name(app)).map(Into::into);
        Some(Self::Report {
            id,
            report: StatusReport { state, kind, progress, app, title, message },
        })
    }
}

/// Those of `KEY=VALUE:KEY=VALUE`.
fn pairs(text: &str) -> impl DoubleEndedIterator<Item = (&str, &str)> {
    let split = text.split(':').filter_map(|pair| pair.split_once('='));
    split.map(|(key, value)| (key.trim(), value.trim()))
}

/// A value with a character that none may have is skipped.
fn last_value<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let is_sound = |value: &str| value.chars().all(|c| is_name_character(c) || ",/=".contains(c));
    pairs(text).rfind(|&(found, value)| found == key && is_sound(value)).map(|(_, value)| value)
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.+-".contains(c)
}

fn is_name(text: &str) -> bool {
    (1..=MAX_NAME).contains(&text.len()) && text.chars().all(is_name_character)
}

fn is_id(text: &str) -> bool {
    text.len() <= MAX_ID && text.split('/').count() <= MAX_ID_DEPTH && text.split('/').all(is_name)
}

fn percentage(text: &str) -> Option<u8> {
    text.parse().ok().filter(|&percent| percent <= 100)
}
