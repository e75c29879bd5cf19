use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::widgets::{Row, Table};

use super::{draw_list, titled, visible};
use crate::protocol::{counted, printable};
use crate::tui::picker::Picker;

pub fn draw(frame: &mut Frame<'_>, area: Rect, picker: &Picker) {
    let (area, choices) = (titled(frame, area, "New session", String::new()), picker.choices());
    let Some(longest) = choices.iter().map(|found| found.name.len()).max() else {
        let why = match picker.boxes {
            Some(_) => "Nothing matches. Any box can be written in full, such as ssh:web1.",
            None => "Looking for boxes…",
        };
        return frame.render_widget(why.dim(), area);
    };
    let shown = visible(choices.len(), Some(picker.cursor), area.height);
    let rows = choices[shown.clone()].iter().map(|found| {
        let sessions =
            if found.sessions > 0 { counted(found.sessions, "session") } else { String::new() };
        Row::new([printable(&found.name).into(), sessions.green(), printable(&found.detail).dim()])
    });
    let widths = [Length(longest.min(usize::from(area.width / 2)) as u16 + 1), Length(12), Fill(1)];
    draw_list(frame, area, Table::new(rows, widths), &shown, Some(picker.cursor));
}
