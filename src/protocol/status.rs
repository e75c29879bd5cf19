//! What a session's programs report of themselves: `status` in `ls --json`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Invalid, Timestamp};

/// What is going on in a session, by its programs' own account.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub state: ProgramState,
    /// What a blocked program needs: `permission`, `question` or `auth`.
    pub kind: Option<String>,
    pub message: Option<String>,
    /// A percentage.
    pub progress: Option<u8>,
    /// The program's name for itself.
    pub app: Option<String>,
    /// When it came into this state.
    pub since: Timestamp,
    /// It is blocked, or there is an end or a notification that nobody has seen.
    pub attention: bool,
}

impl Status {
    /// For a table: `* blocked: Allow this edit?`, or `working 40%`.
    pub fn summary(&self) -> String {
        let mark = if self.attention { "* " } else { "" };
        format!("{mark}{self}")
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.state.name())?;
        self.progress.iter().try_for_each(|percent| write!(f, " {percent}%"))?;
        self.message.iter().chain(&self.kind).take(1).try_for_each(|text| write!(f, ": {text}"))
    }
}

/// The `state` of a [`Status`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProgramState {
    Idle,
    Working,
    Blocked,
    Done,
    Error,
}

impl ProgramState {
    pub const ALL: [Self; 5] = [Self::Idle, Self::Working, Self::Blocked, Self::Done, Self::Error];

    pub fn name(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Working => "working",
            Self::Blocked => "blocked",
            Self::Done => "done",
            Self::Error => "error",
        }
    }

    /// True for the result of some work. The other states hold only while their program runs.
    pub fn is_end(self) -> bool {
        matches!(self, Self::Done | Self::Error)
    }
}

impl FromStr for ProgramState {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let named = Self::ALL.into_iter().find(|state| state.name() == text);
        named.ok_or_else(|| Invalid::ProgramState(text.into()))
    }
}
