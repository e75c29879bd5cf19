//! The link between a durable session and the shell in its box.

use serde::{Deserialize, Serialize};

/// ssh reads no more of an answer.
pub const MAX_ANSWER: usize = 1023;

/// Whether a durable shell can be reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkState {
    Up,
    #[default]
    Down,
}

impl LinkState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Up => "up",
            Self::Down => "down",
        }
    }
}

/// The state of that link, and why it is down.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LinkReport {
    pub state: LinkState,
    /// Why it is down. It is empty until the link has first been up.
    pub message: String,
    /// It is not tried again until a person attaches, types or answers.
    pub needs_person: bool,
    pub prompt: Option<Prompt>,
    /// How much output has been lost in all, because the box could not keep it.
    pub skipped: u64,
}

impl LinkReport {
    /// For one who is not shown the prompt.
    pub fn explain(&self) -> String {
        match self.needs_person || self.prompt.is_some() {
            true => format!("someone must attach and log in ({})", self.message),
            false => self.message.clone(),
        }
    }
}

/// What ssh wants of a person, to log in again. While there is one, keys are not for the shell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    pub text: String,
    /// False for a touch of a security key, and while an answer is being checked.
    pub wants_answer: bool,
}
