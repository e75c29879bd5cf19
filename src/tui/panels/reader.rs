use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Text};

use super::titled;
use crate::protocol::{Size, printable};
use crate::tui::reader::{Piece, Reader};

pub fn draw(frame: &mut Frame<'_>, area: Rect, reader: &mut Reader) {
    reader.resize(Size { cols: area.width, rows: area.height.saturating_sub(1) });
    let (row, rows) = reader.position();
    let cut = if reader.is_cut { "  (its start has left the buffer)" } else { "" };
    let area = titled(
        frame,
        area,
        "Output",
        printable(&format!("{}  {row}/{rows}{cut}", reader.session.target)),
    );
    if rows == 0 {
        let why = if reader.is_loaded() { "It has printed nothing." } else { "Loading…" };
        return frame.render_widget(why.dim(), area);
    }
    let line = |pieces: Vec<(&str, Piece)>| {
        Line::from_iter(pieces.into_iter().map(|(text, piece)| match piece {
            Piece::Plain => text.to_owned().into(),
            Piece::Match => text.to_owned().bold().underlined(),
            Piece::CurrentMatch => text.to_owned().bold().reversed(),
        }))
    };
    frame.render_widget(Text::from_iter(reader.visible().map(line)), area);
}
