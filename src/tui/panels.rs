//! Lays out the panels. They use only the terminal's own palette, bold, dim and reverse, so that
//! they read on a light background as on a dark one.

use std::ops::Range;

use ansi_to_tui::IntoText;
use bytesize::ByteSize;
use ratatui::Frame;
use ratatui::layout::Constraint::{self, Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Block, Borders, Clear, Padding, Paragraph, Row, Table, TableState, Wrap};

use super::keys::BINDINGS;
use super::reader::{Reader, StyledPiece};
use super::state::{BoxPicker, Mode, RATE_SAMPLES, ServerState, Sort, TopState, Trouble};
use crate::client::SessionRef;
use crate::protocol::{
    ClientInfo, KeptOutput, LinkState, ProgramState, Reason, ServerInfo, SessionInfo, Size, Status,
    Timestamp, counted, cut_end, cut_start, printable, printable_lines, short_duration,
    with_server,
};

/// From this width the preview has a column of its own.
const SIDE_BY_SIDE_FROM: u16 = 170;

/// Narrower than this, traffic is shown without its totals.
const TOTALS_FROM: u16 = 110;

/// The countdown stands out from the first, and shouts from the second.
const LOW_SECS: u64 = 120;
const URGENT_SECS: u64 = 30;
const GAUGE_CELLS: usize = 5;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// It takes all the room that is left.
const MIN_RUNNING: u16 = 22;
const DIRECTORY_WIDTH: u16 = 14;
const STATUS_WIDTH: u16 = 22;

const MAX_CLIENT_LINES: usize = 3;

/// What a question needs beside the session's name.
const QUESTION_WIDTH: u16 = 40;

/// It tells the reader, if that is open, how much room there is.
pub fn draw(frame: &mut Frame<'_>, state: &mut TopState, colored: bool) {
    let [header, body, footer] = Layout::vertical([
        Length(2 + u16::from(trouble_line(state).is_some())),
        Fill(1),
        Length(1),
    ])
    .areas(frame.area());
    draw_header(frame, header, state);
    match &mut state.mode {
        Mode::Read(shown) => draw_reader(frame, body, shown),
        Mode::Pick(shown) => draw_picker(frame, body, shown),
        _ => {
            let [sessions, preview, closes] = arrange(body, state);
            draw_sessions(frame, sessions, state);
            draw_preview(frame, preview, state);
            draw_closes(frame, closes, state);
        }
    }
    draw_footer(frame, footer, state);
    if state.mode == Mode::Help {
        draw_help(frame, frame.area());
    }
    if !colored {
        for cell in &mut frame.buffer_mut().content {
            cell.set_fg(Color::Reset).set_bg(Color::Reset);
        }
    }
}

/// The lists take what they need, up to their share, and the preview the rest.
fn arrange(body: Rect, state: &TopState) -> [Rect; 3] {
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

/// Names the servers that are down or have yet to answer, among several.
fn trouble_line(state: &TopState) -> Option<Line<'static>> {
    let missing =
        state.servers.iter().filter(|server| state.servers.len() > 1 && server.info.is_none());
    let (mut down, mut waiting, mut why) = (Vec::new(), Vec::new(), None);
    for server in missing {
        match &server.trouble {
            None => waiting.push(&*server.name),
            Some(Trouble::NotRunning) => {}
            Some(Trouble::Down(error)) => {
                down.push(&*server.name);
                why = why.or(error.lines().next());
            }
        }
    }
    let spans = [
        (!waiting.is_empty()).then(|| format!("waiting for {}  ", waiting.join(", ")).dim()),
        why.map(|why| printable(&format!("down: {} ({why})", down.join(", "))).red().bold()),
    ];
    spans.iter().any(Option::is_some).then(|| spans.into_iter().flatten().collect())
}

pub fn draw_header(frame: &mut Frame<'_>, area: Rect, state: &TopState) {
    let up = Vec::from_iter(state.servers.iter().filter_map(|server| server.info.as_ref()));
    let (version, uptime) = match (&up[..], state.servers.len()) {
        (_, all @ 2..) => (String::new(), format!(" and {}", counted(all - 1, "other server"))),
        ([server], _) => (
            format!(" {}", printable(&server.version)),
            format!("  up {}", short_duration(server.uptime_secs)),
        ),
        _ => Default::default(),
    };
    let room =
        usize::from(area.width).saturating_sub("boxterm  ".len() + version.len() + uptime.len());
    let address = cut_start(&printable(&state.address), room);
    let first = Line::from(vec![
        "boxterm".bold(),
        version.dim(),
        "  ".into(),
        address.cyan(),
        uptime.into(),
    ]);
    let second = match (up.first(), &state.servers[0].trouble) {
        (Some(_), _) => {
            let sum =
                |part: fn(&ServerInfo) -> u64| up.iter().map(|server| part(server)).sum::<u64>();
            let rate = |part: fn(&ServerState) -> u64| state.servers.iter().map(part).sum::<u64>();
            let clients = sum(|server| server.clients as u64) as usize;
            let attached = state.live.iter().filter(|info| info.clients > 0).count();
            let traffic = |arrow: &str, rate: u64, total: u64| {
                let total = if area.width >= TOTALS_FROM {
                    format!(" ({})", ByteSize(total))
                } else {
                    String::new()
                };
                [format!("  {arrow} ").dim(), format!("{}/s", ByteSize(rate)).into(), total.dim()]
            };
            let counts = [
                (state.live.len(), " live  "),
                (attached, " attached  "),
                (clients, if clients == 1 { " client" } else { " clients" }),
            ];
            let counts = counts
                .into_iter()
                .flat_map(|(count, what)| [count.to_string().bold(), what.into()]);
            let wanting = state.live.iter().filter(|info| info.needs_attention()).count();
            let counts =
                counts.chain((wanting > 0).then(|| format!("  * {wanting}").magenta().bold()));
            let typed = traffic("in", rate(|it| it.traffic.0), sum(|it| it.bytes_in));
            counts
                .chain(typed)
                .chain(traffic("out", rate(|it| it.traffic.1), sum(|it| it.bytes_out)))
                .collect()
        }
        (None, Some(_)) => Line::from("no server; trying again every second".red().bold()),
        (None, None) => Line::from("connecting".dim()),
    };
    frame.render_widget(
        Text::from_iter([first, second].into_iter().chain(trouble_line(state))),
        area,
    );
}

/// A column of the table of sessions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Column {
    Session,
    State,
    Status,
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

/// A column's heading, width and sort order.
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
const COLUMNS: [Spec; 13] = [
    spec(Column::Session, "SESSION", 0, Some(Sort::Name)),
    spec(Column::Status, "STATUS", STATUS_WIDTH, None),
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

pub fn draw_sessions(frame: &mut Frame<'_>, area: Rect, state: &TopState) {
    let filter = if state.filter.is_empty() {
        String::new()
    } else {
        format!(" matching \"{}\"", state.filter)
    };
    let cursor = Some(state.cursor).filter(|&cursor| cursor < state.rows.len());
    let position = cursor.map(|cursor| format!("{}/", cursor + 1)).unwrap_or_default();
    let area = titled(frame, area, "Sessions", format!("{position}{}{filter}", state.rows.len()));
    if state.rows.is_empty() {
        let why = match &state.servers[..] {
            [ServerState { trouble: Some(Trouble::Down(why)), .. }] => printable_lines(why),
            _ if state.live.is_empty() => "No live sessions. Press n to start one.".into(),
            _ => "Nothing matches. Esc clears the filter.".into(),
        };
        return frame.render_widget(Paragraph::new(why).wrap(Wrap { trim: true }), area);
    }

    let longest = state.rows.iter().map(|&index| state.live[index].name().len()).max().unwrap_or(0);
    let name_width = longest.clamp(8, usize::from(area.width / 3).max(8));
    let columns = fit(area.width, name_width as u16, state);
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
fn fit(width: u16, name_width: u16, state: &TopState) -> Vec<Spec> {
    let mut columns = COLUMNS.to_vec();
    columns.retain(|spec| match spec.column {
        Column::Status => state.live.iter().any(|info| info.status.is_some()),
        Column::Link => state.live.iter().any(|info| info.link.is_some()),
        _ => true,
    });
    columns[0].width = name_width;
    columns[1..].sort_by_key(|spec| spec.sort != Some(state.sort));
    let mut left = width + 1;
    columns.retain(|spec| left.checked_sub(spec.width + 1).inspect(|&rest| left = rest).is_some());
    columns.sort_by_key(|spec| spec.column);
    columns
}

fn cell(column: Column, info: &SessionInfo, state: &TopState, name_width: usize) -> Line<'static> {
    let span: Span<'static> = match column {
        Column::Session => fitted_name(info, name_width).into(),
        Column::State if info.clients > 0 => info.state.name().green(),
        Column::State => info.state.name().into(),
        Column::Status => match &info.status {
            Some(status) => styled_status(status, cut_end(&status.summary(), STATUS_WIDTH.into())),
            None => "-".dim(),
        },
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

/// The server's name is never cut, since the same id may be on several.
fn fitted_name(info: &SessionInfo, width: usize) -> String {
    let server = with_server(info.server.as_deref(), "");
    server.clone() + &cut_start(&printable(&info.id), width.saturating_sub(server.len()).max(1))
}

fn styled_status(status: &Status, text: String) -> Span<'static> {
    let text = printable(&text);
    match status.state {
        _ if !status.attention => text.into(),
        ProgramState::Error => text.red().bold(),
        ProgramState::Done => text.green().bold(),
        _ => text.magenta().bold(),
    }
}

/// On one logarithmic scale for all sessions: each step is eight times the last.
fn bar(rate: u64) -> char {
    rate.checked_ilog2().map_or(' ', |bits| BARS[(bits as usize / 3).min(BARS.len() - 1)])
}

pub fn draw_preview(frame: &mut Frame<'_>, area: Rect, state: &TopState) {
    let selected = state.selected();
    let about = selected.map(|info| match &info.close {
        Some(close) => format!("{}  {}", info.name(), close.message),
        None => format!(
            "{}  {}  {}{}",
            info.name(),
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
    let mut clients = client_lines(&preview.clients, now);
    if let Some(status) = selected.and_then(|info| info.status.as_ref()) {
        let since = short_duration(now.secs_since(status.since));
        clients.lines.insert(0, styled_status(status, format!("{status} ({since} ago)")).into());
    }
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

pub fn draw_closes(frame: &mut Frame<'_>, area: Rect, state: &TopState) {
    let area = titled(frame, area, "Recent closes", String::new());
    let cursor = state.cursor.checked_sub(state.rows.len());
    let shown = visible(state.closed_rows.len(), cursor, area.height);
    let closed =
        Vec::from_iter(state.closed_rows[shown.clone()].iter().map(|&index| &state.closed[index]));
    let Some(longest) = closed.iter().map(|info| info.name().len()).max() else {
        return frame.render_widget("None.".dim(), area);
    };
    let name_width = longest.min(usize::from(area.width / 3));
    let is_unseen = |info: &SessionInfo| info.kept_output == Some(KeptOutput::Unseen);
    let rows = closed.iter().filter_map(|info| {
        let close = info.close.as_ref()?;
        let reason = close.reason.to_string();
        let reason = match close.reason {
            Reason::Exited if close.status() == 0 => reason.green(),
            Reason::ConnectionLost | Reason::StartFailed | Reason::ServerCrashed => reason.red(),
            Reason::Orphaned | Reason::BoxStopped => reason.magenta(),
            _ => reason.into(),
        };
        let ago = format!("{} ago", short_duration(state.at?.secs_since(close.at)));
        let name = fitted_name(info, name_width);
        Some(Row::new([
            name.into(),
            reason,
            printable(&close.short_status()).into(),
            ago.into(),
            match (info.needs_attention(), is_unseen(info)) {
                (true, _) => "* unseen".magenta().bold(),
                (false, is_unseen) => if is_unseen { "unseen" } else { "" }.bold(),
            },
            printable(&close.message).dim(),
        ]))
    });
    let width = |info: &&SessionInfo| {
        if info.needs_attention() { 8 } else { 6 * u16::from(is_unseen(info)) }
    };
    let unseen = closed.iter().map(width).max().unwrap_or(0);
    let widths = [name_width as u16, 15, 7, 10, unseen].map(Length).into_iter().chain([Fill(1)]);
    draw_list(frame, area, Table::new(rows, widths), &shown, cursor);
}

pub fn draw_footer(frame: &mut Frame<'_>, area: Rect, state: &TopState) {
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

pub fn draw_help(frame: &mut Frame<'_>, area: Rect) {
    let area = area.centered(Length(58), Length(BINDINGS.len() as u16 + 2));
    let rows = BINDINGS.iter().map(|binding| Row::new([binding.label.bold(), binding.help.into()]));
    let block = Block::bordered()
        .title(" Keys ".bold())
        .title_bottom(" any key closes this ")
        .padding(Padding::horizontal(1));
    frame.render_widget(Clear, area);
    frame.render_widget(Table::new(rows, [Length(10), Fill(1)]).block(block), area);
}

pub fn draw_picker(frame: &mut Frame<'_>, area: Rect, picker: &BoxPicker) {
    let (area, choices) = (titled(frame, area, "New session", String::new()), picker.choices());
    let Some(longest) = choices.iter().map(|found| found.name.len()).max() else {
        let why = match picker.boxes {
            Some(_) => "Nothing matches. Any box can be written in full, such as ssh:web1.",
            None => "Looking for boxes…",
        };
        return frame.render_widget(why.dim(), area);
    };
    let shown = visible(choices.len(), Some(picker.cursor), area.height);
    let rows = choices[shown.clone()].iter().map(|found| {
        let sessions =
            if found.sessions > 0 { counted(found.sessions, "session") } else { String::new() };
        Row::new([printable(&found.name).into(), sessions.green(), printable(&found.detail).dim()])
    });
    let widths = [Length(longest.min(usize::from(area.width / 2)) as u16 + 1), Length(12), Fill(1)];
    draw_list(frame, area, Table::new(rows, widths), &shown, Some(picker.cursor));
}

pub fn draw_reader(frame: &mut Frame<'_>, area: Rect, reader: &mut Reader) {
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
    let line = |pieces: Vec<(&str, StyledPiece)>| {
        Line::from_iter(pieces.into_iter().map(|(text, piece)| match piece {
            StyledPiece::Plain => text.to_owned().into(),
            StyledPiece::Match => text.to_owned().bold().underlined(),
            StyledPiece::CurrentMatch => text.to_owned().bold().reversed(),
        }))
    };
    frame.render_widget(Text::from_iter(reader.visible().map(line)), area);
}
