use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::widgets::{Row, Table};

use super::{draw_list, titled, visible};
use crate::protocol::{KeptOutput, Reason, SessionInfo, cut_start, printable, short_duration};
use crate::tui::state::State;

pub fn draw(frame: &mut Frame<'_>, area: Rect, state: &State) {
    let area = titled(frame, area, "Recent closes", String::new());
    let cursor = state.cursor.checked_sub(state.rows.len());
    let shown = visible(state.closed_rows.len(), cursor, area.height);
    let closed =
        Vec::from_iter(state.closed_rows[shown.clone()].iter().map(|&index| &state.closed[index]));
    let Some(longest) = closed.iter().map(|info| info.id.len()).max() else {
        return frame.render_widget("None.".dim(), area);
    };
    let name_width = longest.min(usize::from(area.width / 3));
    let is_unseen = |info: &SessionInfo| info.kept_output == Some(KeptOutput::Unseen);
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
            if is_unseen(info) { "unseen" } else { "" }.bold(),
            printable(&close.message).dim(),
        ]))
    });
    let unseen = if closed.iter().any(|info| is_unseen(info)) { 6 } else { 0 };
    let widths = [name_width as u16, 15, 7, 10, unseen].map(Length).into_iter().chain([Fill(1)]);
    draw_list(frame, area, Table::new(rows, widths), &shown, cursor);
}
