//! Choosing the box for a new session.

use crossterm::event::KeyCode;

use super::input::edit;
use crate::protocol::{BoxInfo, DEFAULT_SESSION, SessionInfo, Target};

/// The list of boxes, and the text that filters it.
#[derive(Debug, Default, PartialEq)]
pub struct Picker {
    /// `None` until they have been listed.
    pub boxes: Option<Vec<BoxInfo>>,
    /// Part of a box's name, and then perhaps `/NAME`.
    pub typed: String,
    pub cursor: usize,
}

impl Picker {
    /// A box that is written out in full comes last, if it is not in the list.
    pub fn choices(&self) -> Vec<BoxInfo> {
        let typed = self.typed.split('/').next().unwrap_or_default();
        let has_it = |found: &&BoxInfo| found.name.to_lowercase().contains(&typed.to_lowercase());
        let mut choices = Vec::from_iter(self.boxes.iter().flatten().filter(has_it).cloned());
        let is_new = typed.contains(':') && choices.iter().all(|found| found.name != typed);
        if is_new && typed.parse::<Target>().is_ok() {
            choices.push(BoxInfo::new(typed.into(), None, "", "as typed"));
        }
        choices
    }

    pub fn press(&mut self, code: KeyCode) {
        self.cursor = match code {
            KeyCode::Up => self.cursor.saturating_sub(1),
            KeyCode::Down => (self.cursor + 1).min(self.choices().len().saturating_sub(1)),
            _ => {
                edit(&mut self.typed, code);
                0
            }
        };
    }

    /// Unless a name was typed, it gets the first of `main`, `2`, `3` and so on that is free. The
    /// error is for the user.
    pub fn chosen(&self, live: &[SessionInfo]) -> Result<Target, String> {
        let choices = self.choices();
        let chosen = choices
            .get(self.cursor)
            .ok_or("no box matches; write one in full, such as ssh:web1")?;
        let is_free = |name: &String| {
            live.iter().all(|info| (&info.box_name, &info.session) != (&chosen.name, name))
        };
        let numbers = (2..live.len() + 2).map(|number| number.to_string());
        let name = match self.typed.split_once('/') {
            Some((_, name)) => Some(name.into()),
            None => [DEFAULT_SESSION.into()].into_iter().chain(numbers).find(is_free),
        };
        Target::new(&chosen.name, &name.unwrap_or_default()).map_err(|why| why.to_string())
    }
}
