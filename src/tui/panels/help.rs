use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::widgets::{Block, Clear, Padding, Row, Table};

use crate::tui::keys::BINDINGS;

pub fn draw(frame: &mut Frame<'_>, area: Rect) {
    let area = area.centered(Length(58), Length(BINDINGS.len() as u16 + 2));
    let rows = BINDINGS.iter().map(|binding| Row::new([binding.label.bold(), binding.help.into()]));
    let block = Block::bordered()
        .title(" Keys ".bold())
        .title_bottom(" any key closes this ")
        .padding(Padding::horizontal(1));
    frame.render_widget(Clear, area);
    frame.render_widget(Table::new(rows, [Length(10), Fill(1)]).block(block), area);
}
