//! A line that the user is typing.

use crossterm::event::KeyCode;

const MAX_TYPED_CHARS: usize = 128;

pub fn edit(text: &mut String, code: KeyCode) {
    match code {
        KeyCode::Backspace => drop(text.pop()),
        KeyCode::Char(c) if !c.is_control() && text.chars().count() < MAX_TYPED_CHARS => {
            text.push(c)
        }
        _ => {}
    }
}
