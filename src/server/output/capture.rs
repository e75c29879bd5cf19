//! What a session's terminal shows, as text.

use super::snapshot::Snapshot;
use crate::protocol::{Cursor, ScreenState};
use crate::term::emulator::{Detail, Model};

impl Snapshot {
    /// The screen, without the blank rows at its end. `join` keeps a wrapped line in one piece.
    pub async fn screen_text(&mut self, styled: bool, join: bool) -> String {
        into_text(&self.model_at(self.end()).await.paint_screen(detail(styled), join))
    }

    pub async fn screen_state(&mut self) -> ScreenState {
        let Model { screen, modes, .. } = self.model_at(self.end()).await;
        let cursor = Cursor {
            row: screen.row() as u16,
            col: screen.column() as u16,
            visible: modes.shows_cursor(),
        };
        ScreenState { cursor, size: screen.size, alternate_screen: screen.is_alternate() }
    }

    /// False if lines may have left the buffer that a terminal would still have.
    pub fn has_whole_history(&self) -> bool {
        self.start() == 0 || self.output.marks.wiped > self.start()
    }

    /// All that a terminal would show after a replay: its scrollback, then its screen.
    pub async fn history_text(&mut self, styled: bool) -> String {
        let kept = self.kept_lines();
        into_text(&self.record_to(self.end(), &kept, detail(styled)).await.screen.into_all_lines())
    }
}

fn detail(styled: bool) -> Detail {
    if styled { Detail::Styles } else { Detail::Text }
}

fn into_text(lines: &[u8]) -> String {
    match String::from_utf8_lossy(lines).trim_end_matches('\n') {
        "" => String::new(),
        lines => format!("{lines}\n"),
    }
}
