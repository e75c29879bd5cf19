//! Lays out the panels. They use only the terminal's own palette, bold, dim and reverse, so that
//! they read on a light background as on a dark one.

mod closes;
mod footer;
mod header;
mod help;
mod picker;
mod preview;
mod reader;
mod sessions;

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Table, TableState};

use super::state::{Mode, State};

/// From this width the preview has a column of its own.
const SIDE_BY_SIDE_FROM: u16 = 170;

/// It tells the reader, if that is open, how much room there is.
pub fn draw(frame: &mut Frame<'_>, state: &mut State, colored: bool) {
    let [header, body, footer] =
        Layout::vertical([Length(2), Fill(1), Length(1)]).areas(frame.area());
    header::draw(frame, header, state);
    match &mut state.mode {
        Mode::Read(shown) => reader::draw(frame, body, shown),
        Mode::Pick(shown) => picker::draw(frame, body, shown),
        _ => {
            let [sessions, preview, closes] = arrange(body, state);
            sessions::draw(frame, sessions, state);
            preview::draw(frame, preview, state);
            closes::draw(frame, closes, state);
        }
    }
    footer::draw(frame, footer, state);
    if state.mode == Mode::Help {
        help::draw(frame, frame.area());
    }
    if !colored {
        for cell in &mut frame.buffer_mut().content {
            cell.set_fg(Color::Reset).set_bg(Color::Reset);
        }
    }
}

/// The lists take what they need, up to their share, and the preview the rest.
fn arrange(body: Rect, state: &State) -> [Rect; 3] {
    let needs = |rows: usize, most: u16| u16::try_from(rows).unwrap_or(u16::MAX).min(most);
    let closes = Length(needs(state.closed_rows.len().max(1) + 1, (body.height / 4).max(2)));
    if body.width >= SIDE_BY_SIDE_FROM {
        let [lists, preview] = Layout::horizontal([Fill(6), Fill(5)]).spacing(2).areas(body);
        let [sessions, closes] = Layout::vertical([Fill(1), closes]).areas(lists);
        return [sessions, preview, closes];
    }
    let sessions = Length(needs(state.rows.len().max(2) + 2, body.height / 2));
    Layout::vertical([sessions, Fill(1), closes]).areas(body)
}

/// Draws a rule with a title, and returns the room under it.
fn titled(frame: &mut Frame<'_>, area: Rect, title: &str, aside: String) -> Rect {
    let title = Line::from(vec![
        "─ ".into(),
        title.bold().not_dim(),
        format!(" {aside}").trim_end().to_owned().not_dim(),
        " ".into(),
    ]);
    let block = Block::new().borders(Borders::TOP).border_style(Style::new().dim()).title(title);
    let inner = block.inner(area);
    frame.render_widget(block, area);
    inner
}

/// The rows of a list that fit, with the cursor kept in the middle of a long one.
fn visible(len: usize, cursor: Option<usize>, height: u16) -> Range<usize> {
    let height = usize::from(height);
    let first = cursor.unwrap_or(0).saturating_sub(height / 2).min(len.saturating_sub(height));
    first..len.min(first + height)
}

/// `table` has only the rows that are `shown`.
fn draw_list(
    frame: &mut Frame<'_>,
    area: Rect,
    table: Table<'_>,
    shown: &Range<usize>,
    cursor: Option<usize>,
) {
    let table = table.row_highlight_style(Style::new().fg(Color::Reset).not_dim().reversed());
    let selected = cursor.map(|cursor| cursor.saturating_sub(shown.start));
    frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(selected));
}
