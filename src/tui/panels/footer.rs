use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use crate::client::SessionRef;
use crate::protocol::{cut_start, printable};
use crate::tui::keys::BINDINGS;
use crate::tui::state::{Mode, State};

/// What a question needs beside the session's name.
const QUESTION_WIDTH: u16 = 40;

pub fn draw(frame: &mut Frame<'_>, area: Rect, state: &State) {
    let name = |session: &SessionRef| {
        cut_start(
            &printable(&session.target.to_string()),
            area.width.saturating_sub(QUESTION_WIDTH).max(8).into(),
        )
    };
    let prompt = |question: String, typed: &str, hint: &'static str| {
        Line::from(vec![
            question.bold(),
            typed.to_owned().into(),
            " ".reversed(),
            "  ".into(),
            hint.dim(),
        ])
    };
    let line = match (&state.mode, &state.notice) {
        (_, Some(notice)) => printable(notice).bold().into(),
        (Mode::Filter, _) => {
            prompt("Filter: ".into(), &state.filter, "Enter keeps it, Esc clears it")
        }
        (Mode::Timeout { session, typed }, _) => {
            prompt(format!("Keep {} for: ", name(session)), typed, "90s, 2h or never; Esc cancels")
        }
        (Mode::ConfirmKill(session), _) => vec![
            format!("Kill {}?", name(session)).red().bold(),
            "  y kills, any other key cancels".into(),
        ]
        .into(),
        (Mode::Browse | Mode::Help, _) => keys(area.width.into()),
    };
    frame.render_widget(line, area);
}

fn keys(width: usize) -> Line<'static> {
    let mut line = Line::default();
    for binding in BINDINGS.iter().filter(|binding| !binding.brief.is_empty()) {
        let spans: [Span<'_>; 2] = [binding.label.bold(), format!(" {}  ", binding.brief).into()];
        if line.width() + spans.iter().map(Span::width).sum::<usize>() > width + 2 {
            break;
        }
        line.extend(spans);
    }
    line
}
