use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Row, Table, Wrap};

use super::{draw_list, titled, visible};
use crate::protocol::{
    LinkState, SessionInfo, cut_start, printable, printable_lines, short_duration,
};
use crate::tui::state::{RATE_SAMPLES, Sort, State};

/// The countdown stands out from the first, and shouts from the second.
const LOW_SECS: u64 = 120;
const URGENT_SECS: u64 = 30;
const GAUGE_CELLS: usize = 5;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// It takes all the room that is left.
const MIN_RUNNING: u16 = 22;
const DIRECTORY_WIDTH: u16 = 14;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Column {
    Session,
    State,
    Link,
    Clients,
    Size,
    Age,
    Idle,
    Timer,
    Buffer,
    Output,
    Directory,
    Running,
}

#[derive(Clone, Copy)]
struct Spec {
    column: Column,
    heading: &'static str,
    width: u16,
    /// The order that it shows.
    sort: Option<Sort>,
}

const fn spec(column: Column, heading: &'static str, width: u16, sort: Option<Sort>) -> Spec {
    Spec { column, heading, width, sort }
}

/// In the order in which they get room.
const COLUMNS: [Spec; 12] = [
    spec(Column::Session, "SESSION", 0, Some(Sort::Name)),
    spec(Column::State, "STATE", 8, None),
    spec(Column::Link, "LINK", 4, None),
    spec(Column::Timer, "ENDS IN", 8, Some(Sort::Timer)),
    spec(Column::Running, "RUNNING", MIN_RUNNING, None),
    spec(Column::Directory, "DIRECTORY", DIRECTORY_WIDTH, None),
    spec(Column::Idle, "IDLE", 6, Some(Sort::Idle)),
    spec(Column::Clients, "CL", 3, Some(Sort::Clients)),
    spec(Column::Buffer, "BUFFER", 10, Some(Sort::Buffer)),
    spec(Column::Output, "OUTPUT", RATE_SAMPLES as u16, Some(Sort::Output)),
    spec(Column::Age, "AGE", 6, Some(Sort::Age)),
    spec(Column::Size, "SIZE", 7, None),
];

pub fn draw(frame: &mut Frame<'_>, area: Rect, state: &State) {
    let filter = if state.filter.is_empty() {
        String::new()
    } else {
        format!(" matching \"{}\"", state.filter)
    };
    let cursor = Some(state.cursor).filter(|&cursor| cursor < state.rows.len());
    let position = cursor.map(|cursor| format!("{}/", cursor + 1)).unwrap_or_default();
    let area = titled(frame, area, "Sessions", format!("{position}{}{filter}", state.rows.len()));
    if state.rows.is_empty() {
        let why = match &state.trouble {
            Some(trouble) => printable_lines(trouble),
            None if state.live.is_empty() => "No live sessions. Press n to start one.".into(),
            None => "Nothing matches. Esc clears the filter.".into(),
        };
        return frame.render_widget(Paragraph::new(why).wrap(Wrap { trim: true }), area);
    }

    let longest = state.rows.iter().map(|&index| state.live[index].id.len()).max().unwrap_or(0);
    let name_width = longest.clamp(8, usize::from(area.width / 3).max(8));
    let has_links = state.live.iter().any(|info| info.link.is_some());
    let columns = fit(area.width, name_width as u16, state.sort, has_links);
    let arrow = if state.reversed { "▴" } else { "▾" };
    let headings =
        columns.iter().map(|&Spec { heading, sort, .. }| match sort == Some(state.sort) {
            true => format!("{heading}{arrow}").bold(),
            false => heading.dim(),
        });
    let shown = visible(state.rows.len(), cursor, area.height.saturating_sub(1));
    let rows = state.rows[shown.clone()].iter().map(|&index| {
        Row::new(
            columns.iter().map(|spec| cell(spec.column, &state.live[index], state, name_width)),
        )
    });
    let widths = columns.iter().map(|&Spec { column, width, .. }| match column {
        Column::Running => Constraint::Fill(1),
        _ => Constraint::Length(width),
    });
    draw_list(frame, area, Table::new(rows, widths).header(Row::new(headings)), &shown, cursor);
}

/// The columns that fit, in the order in which they are shown. The one sorted by always does.
fn fit(width: u16, name_width: u16, sort: Sort, has_links: bool) -> Vec<Spec> {
    let mut columns = COLUMNS.to_vec();
    columns.retain(|spec| has_links || spec.column != Column::Link);
    columns[0].width = name_width;
    columns[1..].sort_by_key(|spec| spec.sort != Some(sort));
    let mut left = width + 1;
    columns.retain(|spec| left.checked_sub(spec.width + 1).inspect(|&rest| left = rest).is_some());
    columns.sort_by_key(|spec| spec.column);
    columns
}

fn cell(column: Column, info: &SessionInfo, state: &State, name_width: usize) -> Line<'static> {
    let span: Span<'static> = match column {
        Column::Session => cut_start(&printable(&info.id), name_width).into(),
        Column::State if info.clients > 0 => info.state.name().green(),
        Column::State => info.state.name().into(),
        Column::Link => match info.link {
            Some(link @ LinkState::Down) => link.name().red().bold(),
            Some(link) => link.name().into(),
            None => "-".dim(),
        },
        Column::Clients => info.clients.to_string().into(),
        Column::Size => info.size().to_string().into(),
        Column::Age => short_duration(info.age_secs).into(),
        Column::Idle => short_duration(info.idle_secs).into(),
        // The marks say it too, for a terminal with no colour and for the selected row.
        Column::Timer => match info.orphan_secs_left {
            Some(..=URGENT_SECS) => format!("{} !!", info.timer()).red().bold(),
            Some(..=LOW_SECS) => format!("{} !", info.timer()).magenta().bold(),
            Some(_) => info.timer().into(),
            None => info.timer().dim(),
        },
        Column::Buffer => {
            let percent = info.buffer_percent().min(100);
            let full = (percent * GAUGE_CELLS + 50) / 100;
            let gauge = ["■".repeat(full).cyan(), "·".repeat(GAUGE_CELLS - full).dim()];
            return gauge.into_iter().chain([format!("{percent:>4}%").into()]).collect();
        }
        Column::Output => {
            format!("{:>RATE_SAMPLES$}", state.rates(info).map(bar).collect::<String>()).green()
        }
        Column::Directory => {
            let cwd = printable(info.activity.cwd.as_deref().unwrap_or("-"));
            cut_start(&cwd, DIRECTORY_WIDTH.into()).into()
        }
        Column::Running if info.activity.busy == Some(true) => {
            printable(&info.activity.summary()).into()
        }
        Column::Running => printable(&info.activity.summary()).dim(),
    };
    span.into()
}

/// On one logarithmic scale for all sessions: each step is eight times the last.
fn bar(rate: u64) -> char {
    rate.checked_ilog2().map_or(' ', |bits| BARS[(bits as usize / 3).min(BARS.len() - 1)])
}
