use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::widgets::{Row, Table};

use super::titled;
use crate::protocol::{Reason, cut_start, printable, short_duration};
use crate::tui::state::State;

pub fn draw(frame: &mut Frame<'_>, area: Rect, state: &State) {
    let area = titled(frame, area, "Recent closes", String::new());
    let closed: Vec<_> =
        state.closed.iter().filter(|info| state.shows(info)).take(area.height.into()).collect();
    let Some(longest) = closed.iter().map(|info| info.id.len()).max() else {
        return frame.render_widget("None.".dim(), area);
    };
    let name_width = longest.min(usize::from(area.width / 3));
    let rows = closed.iter().filter_map(|info| {
        let close = info.close.as_ref()?;
        let reason = close.reason.to_string();
        let reason = match close.reason {
            Reason::Exited if close.status() == 0 => reason.green(),
            Reason::ConnectionLost | Reason::StartFailed | Reason::ServerCrashed => reason.red(),
            Reason::Orphaned | Reason::BoxStopped => reason.magenta(),
            _ => reason.into(),
        };
        let ago = format!("{} ago", short_duration(state.at?.secs_since(close.at)));
        let name = cut_start(&printable(&info.id), name_width);
        Some(Row::new([
            name.into(),
            reason,
            printable(&close.short_status()).into(),
            ago.into(),
            printable(&close.message).dim(),
        ]))
    });
    frame.render_widget(
        Table::new(rows, [Length(name_width as u16), Length(15), Length(7), Length(10), Fill(1)]),
        area,
    );
}
