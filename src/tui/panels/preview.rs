use ansi_to_tui::IntoText;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Text};
use ratatui::widgets::Paragraph;

use super::titled;
use crate::protocol::{ClientInfo, Timestamp, printable, short_duration};
use crate::tui::state::State;

const MAX_CLIENT_LINES: usize = 3;

pub fn draw(frame: &mut Frame<'_>, area: Rect, state: &State) {
    let selected = state.selected();
    let about = selected.map(|info| match &info.close {
        Some(close) => format!("{}  {}", info.id, close.message),
        None => format!(
            "{}  {}  {}{}",
            info.id,
            info.size(),
            if info.recorded { "recorded  " } else { "" },
            info.title
        ),
    });
    let area = titled(frame, area, "Preview", printable(&about.unwrap_or_default()));
    let preview = state
        .preview
        .as_ref()
        .filter(|preview| Some(&preview.instance) == selected.map(|info| &info.instance));
    let Some((preview, now)) = preview.zip(state.at) else { return };
    let clients = client_lines(&preview.clients, now);
    let [above, area] = Layout::vertical([Length(clients.height() as u16), Fill(1)]).areas(area);
    frame.render_widget(clients, above);
    let gone = || Ok("Its output is no longer kept.".dim().into());
    let Ok(text) = preview.text.as_ref().map_or_else(gone, IntoText::into_text) else { return };
    // Of a screen that doesn't fit, the end is where things happen.
    let hidden = u16::try_from(text.height()).unwrap_or(u16::MAX).saturating_sub(area.height);
    frame.render_widget(Paragraph::new(text).scroll((hidden, 0)), area);
}

fn client_lines(clients: &[ClientInfo], now: Timestamp) -> Text<'static> {
    let listed =
        if clients.len() > MAX_CLIENT_LINES { MAX_CLIENT_LINES - 1 } else { clients.len() };
    let describe = |client: &ClientInfo| {
        let size = client.size().map(|size| format!(", {size}")).unwrap_or_default();
        let since = short_duration(now.secs_since(client.since));
        format!(
            "{}: {} from {} for {since}{size}, {}",
            client.id,
            client.actor,
            client.from,
            client.role()
        )
    };
    let more =
        (listed < clients.len()).then(|| format!("and {} more clients", clients.len() - listed));
    clients[..listed]
        .iter()
        .map(describe)
        .chain(more)
        .map(|line| Line::from(printable(&line).cyan()))
        .collect()
}
