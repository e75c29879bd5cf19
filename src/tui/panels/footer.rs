use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use crate::client::SessionRef;
use crate::protocol::{cut_start, printable};
use crate::tui::keys::BINDINGS;
use crate::tui::reader::Reader;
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
    let line = match (&state.mode, &state.notice) {
        (_, Some(notice)) => printable(notice).bold().into(),
        (Mode::Filter, _) => {
            prompt("Filter: ".into(), &state.filter, "Enter keeps it, Esc clears it")
        }
        (Mode::Timeout { session, typed }, _) => {
            prompt(format!("Keep {} for: ", name(session)), typed, "90s, 2h or never; Esc cancels")
        }
        (Mode::ConfirmKill(session), _) => confirm(format!("Kill {}?", name(session)), "kills"),
        (Mode::ConfirmDetach(session), _) => {
            confirm(format!("Detach all from {}?", name(session)), "does")
        }
        (Mode::Pick(picker), _) => prompt(
            "Box: ".into(),
            &picker.typed,
            "Enter starts it; add /NAME to name it; Esc cancels",
        ),
        (Mode::Read(reader), _) => reader_keys(reader, area.width.into()),
        (Mode::Browse | Mode::Help, _) => keys(
            Line::default(),
            BINDINGS.iter().map(|binding| (binding.label, binding.brief)),
            area.width.into(),
        ),
    };
    frame.render_widget(line, area);
}

fn prompt(question: String, typed: &str, hint: &str) -> Line<'static> {
    vec![
        question.bold(),
        typed.to_owned().into(),
        " ".reversed(),
        "  ".into(),
        hint.to_owned().dim(),
    ]
    .into()
}

fn confirm(question: String, verb: &str) -> Line<'static> {
    vec![question.red().bold(), format!("  y {verb}, any other key cancels").into()].into()
}

fn reader_keys(reader: &Reader, width: usize) -> Line<'static> {
    let found = match reader.match_position() {
        _ if reader.search.is_empty() => String::new(),
        (_, 0) => "no match".into(),
        (current, all) => format!("{current}/{all}"),
    };
    if reader.is_typing {
        return prompt("Search: ".into(), &reader.search, &found);
    }
    if reader.search.is_empty() {
        let all = [
            ("Esc", "back"),
            ("/", "search"),
            ("↑↓", "scroll"),
            ("PgUp PgDn", "page"),
            ("Home End", "ends"),
        ];
        return keys(Line::default(), all, width);
    }
    let search = Line::from(format!("\"{}\" {found}  ", reader.search).cyan());
    keys(search, [("n", "earlier"), ("N", "later"), ("Esc", "clear"), ("↑↓", "scroll")], width)
}

/// Adds as many keys as fit, each with what it does.
fn keys(
    mut line: Line<'static>,
    all: impl IntoIterator<Item = (&'static str, &'static str)>,
    width: usize,
) -> Line<'static> {
    for (label, brief) in all {
        let spans: [Span<'_>; 2] = [label.bold(), format!(" {brief}  ").into()];
        if line.width() + spans.iter().map(Span::width).sum::<usize>() > width + 2 {
            break;
        }
        line.extend(spans);
    }
    line
}
