//! What a session's terminal shows, as text.

use super::snapshot::Snapshot;
use crate::emulator::{Detail, Painter};

/// Scrolled-off lines are collected after each step, so the emulator never holds many.
const HISTORY_STEP: usize = 512;
/// Room for a step of line feeds, or for a whole screen pushed off by a resize.
const HISTORY_LINES: usize = 4096;

impl Snapshot {
    /// The screen, without the blank rows at its end. `join` keeps a wrapped line in one piece.
    pub async fn screen_text(&mut self, styled: bool, join: bool) -> String {
        let mut painter = painter(styled);
        self.model_at(self.end()).await.paint_screen(&mut painter, join);
        into_text(painter)
    }

    /// All that a terminal would show after a replay: its scrollback, then its screen.
    pub async fn history_text(&mut self, styled: bool) -> String {
        let mut painter = painter(styled);
        let mut model = self.copy_of_base(HISTORY_LINES).await;
        loop {
            let to = self.end().min(model.offset() + HISTORY_STEP as u64);
            self.output.advance(&mut model, to, None).await;
            model.drain_history(&mut painter);
            if to == self.end() {
                break;
            }
        }
        model.paint_screen(&mut painter, true);
        into_text(painter)
    }
}

fn painter(styled: bool) -> Painter {
    Painter::new(if styled { Detail::Styles } else { Detail::Text })
}

fn into_text(painter: Painter) -> String {
    let text = String::from_utf8_lossy(&painter.out);
    match text.trim_end_matches('\n') {
        "" => String::new(),
        lines => format!("{lines}\n"),
    }
}
