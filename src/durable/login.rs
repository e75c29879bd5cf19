//! What ssh asks when it logs in again, and the answer. No I/O.
//!
//! A prompt outlasts its ssh, which is not left waiting for someone who may be away for hours. An
//! answer that comes after that is kept for the next try.

use crate::protocol::{Prompt, printable_lines};

const CHECKING: &str = "logging in";
/// Of a longer prompt, only the end is kept.
const MAX_PROMPT_CHARS: usize = 1024;

/// The question that ssh is asking, and the answer if someone has given one.
#[derive(Default)]
pub struct Login {
    prompt: Option<Prompt>,
    /// The try that is running waits for the answer.
    is_awaited: bool,
    /// With the prompt that it answers.
    answer: Option<(String, String)>,
}

impl Login {
    pub fn prompt(&self) -> Option<&Prompt> {
        self.prompt.as_ref()
    }

    pub fn ask(&mut self, Prompt { text, wants_answer }: Prompt) {
        let surplus = text.chars().count().saturating_sub(MAX_PROMPT_CHARS);
        let text = printable_lines(text.chars().skip(surplus).collect::<String>().trim());
        self.answer.take_if(|(answered, _)| *answered != text);
        self.is_awaited = wants_answer;
        if self.answer.is_none() {
            self.prompt = Some(Prompt { text, wants_answer });
        }
    }

    /// False if nothing was asked.
    pub fn answer(&mut self, answer: String) -> bool {
        let Some(prompt) = self.prompt.take_if(|prompt| prompt.wants_answer) else { return false };
        self.answer = Some((prompt.text, answer));
        self.prompt = Some(Prompt { text: CHECKING.into(), wants_answer: false });
        true
    }

    /// The answer, once ssh waits for it.
    pub fn take_answer(&mut self) -> Option<String> {
        let (_, answer) = self.answer.take_if(|_| self.is_awaited)?;
        self.is_awaited = false;
        Some(answer)
    }

    /// The try has failed. True if that was for want of an answer.
    pub fn end_try(&mut self) -> bool {
        let prompt = self.prompt.take().filter(|_| self.is_awaited);
        *self = Self { prompt, ..Self::default() };
        self.prompt.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prompt(text: &str) -> Prompt {
        Prompt { text: text.into(), wants_answer: true }
    }

    #[test]
    fn a_late_answer_goes_to_the_next_try_if_that_asks_the_same() {
        for (asked_next, given) in [("password: ", Some("secret".to_owned())), ("code: ", None)] {
            let mut login = Login::default();
            login.ask(prompt("password: "));
            assert!(login.end_try() && login.answer("secret".into()));
            assert_eq!(login.take_answer(), None);
            login.ask(prompt(asked_next));
            assert_eq!(login.prompt().unwrap().wants_answer, given.is_none());
            assert_eq!(login.take_answer(), given);
        }
    }

    #[test]
    fn an_answer_is_used_once_and_only_the_first_counts() {
        let mut login = Login::default();
        assert!(!login.answer("unasked".into()));
        login.ask(prompt("\x1b[2Jpassword: "));
        assert_eq!(login.prompt(), Some(&prompt("[2Jpassword:")));
        assert!(login.answer("wrong".into()) && !login.answer("other".into()));
        assert_eq!(login.take_answer().as_deref(), Some("wrong"));
        login.ask(prompt("\x1b[2Jpassword: "));
        assert_eq!((login.take_answer(), login.prompt().unwrap().wants_answer), (None, true));
    }
}
