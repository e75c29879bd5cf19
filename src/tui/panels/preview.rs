use ansi_to_tui::IntoText;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::widgets::Paragraph;

use super::titled;
use crate::protocol::printable;
use crate::tui::state::State;

pub fn draw(frame: &mut Frame<'_>, area: Rect, state: &State) {
    let selected = state.selected();
    let about =
        selected.map(|info| printable(&format!("{}  {}  {}", info.id, info.size(), info.title)));
    let area = titled(frame, area, "Preview", about.unwrap_or_default());
    let preview = state
        .preview
        .as_ref()
        .filter(|preview| Some(&preview.instance) == selected.map(|info| &info.instance));
    let Some(text) = preview.and_then(|preview| preview.text.into_text().ok()) else { return };
    // Of a screen that doesn't fit, the end is where things happen.
    let hidden = u16::try_from(text.height()).unwrap_or(u16::MAX).saturating_sub(area.height);
    frame.render_widget(Paragraph::new(text).scroll((hidden, 0)), area);
}
