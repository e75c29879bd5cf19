//! Keys that answer what ssh asks when a durable session logs in again. None may reach the shell.

use crate::protocol::{MAX_ANSWER, Prompt};
use crate::term::{
    BACKSPACE, CTRL, CTRL_C, CTRL_U, Csi, DELETE, ESC, InputKind, InputPieces, SHIFT,
};

/// Whether ssh is asking for something, and what has been typed in answer.
#[derive(Default, PartialEq)]
enum LoginState {
    #[default]
    Unasked,
    Typing(Vec<u8>),
    /// ssh is busy, and may ask again: someone who knows that they mistyped is typing already.
    Waiting,
    /// The prompt went while it was being answered, so the rest of the line is dropped.
    Withdrawn,
}

/// The reply that the user is typing to one of ssh's questions.
#[derive(Default)]
pub struct LoginAnswer {
    state: LoginState,
    is_asked: bool,
    finished: Option<String>,
}

impl LoginAnswer {
    pub fn follow(&mut self, prompt: Option<&Prompt>) {
        self.state =
            match (std::mem::take(&mut self.state), prompt.map(|prompt| prompt.wants_answer)) {
                (LoginState::Typing(typed), Some(true)) => LoginState::Typing(typed),
                (_, Some(true)) => LoginState::Typing(Vec::new()),
                (LoginState::Typing(typed), _) if !typed.is_empty() => LoginState::Withdrawn,
                (LoginState::Withdrawn, _) => LoginState::Withdrawn,
                (_, Some(false)) => LoginState::Waiting,
                (_, None) => LoginState::Unasked,
            };
        self.is_asked = prompt.is_some();
    }

    pub fn is_withdrawn(&self) -> bool {
        self.state == LoginState::Withdrawn
    }

    pub fn take_finished(&mut self) -> Option<String> {
        self.finished.take()
    }

    /// Passes on all that is for the shell.
    pub fn take_keys(&mut self, input: &[u8], mut pass: impl FnMut(&[u8])) {
        if self.state == LoginState::Unasked {
            return pass(input);
        }
        for (piece, bytes) in InputPieces(input) {
            match piece {
                InputKind::Reply(_) | InputKind::Report => pass(bytes),
                InputKind::Typed(Some(csi)) => character(&csi)
                    .iter()
                    .flat_map(|text| text.bytes())
                    .for_each(|byte| self.press(byte)),
                _ if bytes[0] == ESC => {}
                _ => bytes.iter().for_each(|&byte| self.press(byte)),
            }
        }
    }

    fn press(&mut self, key: u8) {
        match (&mut self.state, key) {
            (LoginState::Withdrawn, b'\r' | b'\n' | CTRL_C | CTRL_U) => {
                self.state = if self.is_asked { LoginState::Waiting } else { LoginState::Unasked }
            }
            (LoginState::Typing(typed), b'\r' | b'\n') => {
                self.finished = Some(String::from_utf8_lossy(typed).into());
                self.state = LoginState::Waiting;
            }
            (LoginState::Typing(typed), CTRL_C | CTRL_U) => typed.clear(),
            // Back to the first byte of the character.
            (LoginState::Typing(typed), BACKSPACE | DELETE) => {
                while let Some(0x80..=0xbf) = typed.pop() {}
            }
            (LoginState::Typing(typed), _) if typed.len() < MAX_ANSWER => typed.push(key),
            _ => {}
        }
    }
}

/// A program may have asked the terminal to send keys as sequences: kitty's, or modifyOtherKeys.
fn character(csi: &Csi<'_>) -> Option<String> {
    let modifiers = csi.param(1, 1).wrapping_sub(1);
    let code = match csi.name() {
        (0, 0, b'u') => {
            csi.sub_param(0, 1).filter(|_| modifiers & SHIFT != 0).or(csi.sub_param(0, 0))
        }
        (0, 0, b'~') if csi.param(0, 0) == 27 => csi.sub_param(2, 0),
        _ => None,
    };
    // From U+E000 on, kitty's codes are keys such as Shift itself.
    let key = match char::from_u32(code.filter(|&code| code < 0xe000)?.into())? {
        key if modifiers & CTRL != 0 => char::from(key as u8 & 0x1f),
        key if modifiers & SHIFT != 0 => key.to_ascii_uppercase(),
        key => key,
    };
    Some(key.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn follow(answer: &mut LoginAnswer, wants_answer: Option<bool>) {
        answer.follow(
            wants_answer.map(|wants_answer| Prompt { text: "?".into(), wants_answer }).as_ref(),
        );
    }

    /// Returns what the shell gets.
    fn press(answer: &mut LoginAnswer, keys: &str) -> String {
        let mut passed = Vec::new();
        answer.take_keys(keys.as_bytes(), |bytes| passed.extend(bytes));
        String::from_utf8(passed).unwrap()
    }

    #[test]
    fn an_answer_can_be_edited_and_pasted_in_any_keyboard_mode() {
        let mut answer = LoginAnswer::default();
        follow(&mut answer, Some(true));
        let keys = "x\x1b[117;5uaé\x7f\x1b[A\x1b[I\x1b[200~b\x1b[201~\x1b[27;2;67~\x1b[57441;2u\x1b[49:33;2u\x1b[13uagain\r";
        assert_eq!(press(&mut answer, keys), "\x1b[I");
        assert_eq!(answer.take_finished().as_deref(), Some("abC!"));
        follow(&mut answer, None);
        assert_eq!(press(&mut answer, "ls\r"), "ls\r");
    }

    #[test]
    fn the_rest_of_an_answer_whose_prompt_has_gone_does_not_reach_the_shell() {
        let mut answer = LoginAnswer::default();
        follow(&mut answer, Some(true));
        press(&mut answer, "sec");
        [Some(false), None].into_iter().for_each(|next| follow(&mut answer, next));
        assert_eq!(press(&mut answer, "ret\r") + &press(&mut answer, "ls"), "ls");
        assert_eq!(answer.take_finished(), None);
    }
}
