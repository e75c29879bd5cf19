//! `boxterm ls`: lists sessions.

use anyhow::Result;
use rustix::termios::tcgetwinsize;
use unicode_width::UnicodeWidthStr;

use crate::cli::context::Context;
use crate::cli::offline;
use crate::cli::output::{print, print_json, print_message, table};
use crate::cli::suggest::{corrected, other_boxes, sessions_in};
use crate::client::ClientError;
use crate::protocol::{
    KeptOutput, LabelFilter, LinkState, SessionInfo, Timestamp, cut_end, cut_start, short_duration,
};

const MAX_CELL_CHARS: usize = 40;
/// The columns that give way, in this order, until the table fits a terminal.
const SPARE_COLUMNS: [&str; 7] = ["SIZE", "BUFFER", "AGE", "TITLE", "CLIENTS", "LABELS", "IDLE"];

#[derive(clap::Args)]
pub struct Args {
    /// Only this box's sessions
    #[arg(value_name = "BOX", value_parser = crate::cli::common_args::box_name)]
    box_name: Option<String>,
    /// Add the sessions that have ended, and why
    #[arg(short, long)]
    all: bool,
    /// Only sessions with this label, or with K alone any value of it; may be repeated
    #[arg(long, value_name = "K=V")]
    label: Vec<LabelFilter>,
    /// Only sessions that are blocked, or have an end or a notification that nobody has seen
    #[arg(long)]
    attention: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let closed = if args.all { usize::MAX } else { 0 };
    let client = context.client()?;
    let mut sessions = match sessions_in(&client, args.box_name.clone(), closed).await {
        Err(error @ (ClientError::NoServer { .. } | ClientError::Away(_))) => {
            let is_away = matches!(error, ClientError::Away(_));
            if !matches!(error, ClientError::NoServer { stale: false, .. }) {
                print_message(&error.to_string());
            }
            let mut stored = offline::sessions(context, is_away)?;
            if is_away {
                print_message("sessions are listed as they were when they started");
            } else if stored.iter().any(|info| info.close.is_none()) {
                print_message(
                    "no server is running; the next picks up these durable shells, and `boxterm attach` starts one",
                );
            }
            stored.retain(|info| args.all || info.close.is_none());
            stored.retain(|info| args.box_name.as_ref().is_none_or(|name| *name == info.box_name));
            stored
        }
        Ok(listed) if args.attention => {
            client.check_release("--attention").await.map(|()| listed)?
        }
        listed => listed?,
    };
    sessions.retain(|info| !args.attention || info.needs_attention());
    sessions.retain(|info| args.label.iter().all(|filter| filter.matches(&info.labels)));
    if args.json {
        return print_json(&sessions);
    }
    let (ended, live): (Vec<_>, Vec<_>) = sessions.iter().partition(|info| info.close.is_some());
    if args.attention && sessions.is_empty() {
        print_message("no session needs attention");
    } else if live.is_empty() && !args.attention {
        let hints = match &args.box_name {
            Some(name) => other_boxes(&client, name, |meant| corrected("ls", name, meant)).await,
            None => String::new(),
        };
        print_message(&format!("no live sessions{hints}"));
    }
    let tables = [
        (!live.is_empty()).then(|| live_table(&live)),
        (!ended.is_empty()).then(|| ended_table(&ended)),
    ];
    print(tables.into_iter().flatten().collect::<Vec<_>>().join("\n"))?;
    for info in live.iter().filter(|info| !info.link_message.is_empty()) {
        print_message(&format!("the link of {} is down: {}", info.id, info.link_message));
    }
    Ok(())
}

fn live_table(sessions: &[&SessionInfo]) -> String {
    let row = |info: &&SessionInfo| {
        [
            info.id.clone(),
            info.state.name().into(),
            info.status.as_ref().map_or("-".into(), |it| cut_end(&it.summary(), MAX_CELL_CHARS)),
            if info.recorded { "yes" } else { "-" }.into(),
            info.link.map_or("-", LinkState::name).into(),
            info.clients.to_string(),
            info.size().to_string(),
            short_duration(info.age_secs),
            short_duration(info.idle_secs),
            info.timer(),
            format!("{}%", info.buffer_percent()),
            cut_start(info.activity.cwd.as_deref().unwrap_or("-"), MAX_CELL_CHARS / 2),
            cut_end(&info.activity.summary(), MAX_CELL_CHARS),
            cut_end(
                &Vec::from_iter(info.labels.iter().map(|(key, value)| format!("{key}={value}")))
                    .join(","),
                MAX_CELL_CHARS,
            ),
            cut_end(&info.title, MAX_CELL_CHARS),
        ]
    };
    let if_any = |heading, has: fn(&SessionInfo) -> bool| {
        if sessions.iter().any(|info| has(info)) { heading } else { "" }
    };
    let mut headings = [
        "SESSION",
        "STATE",
        if_any("STATUS", |info| info.status.is_some()),
        if_any("RECORDED", |info| info.recorded),
        if_any("LINK", |info| info.link.is_some()),
        "CLIENTS",
        "SIZE",
        "AGE",
        "IDLE",
        "ENDS IN",
        "BUFFER",
        if_any("DIRECTORY", |info| info.activity.cwd.is_some()),
        "RUNNING",
        if_any("LABELS", |info| !info.labels.is_empty()),
        if_any("TITLE", |info| !info.title.is_empty()),
    ];
    let width = tcgetwinsize(std::io::stdout())
        .ok()
        .map(|size| usize::from(size.ws_col))
        .filter(|&cols| cols > 0);
    let mut spare = SPARE_COLUMNS.into_iter();
    loop {
        let text = table(headings, sessions.iter().map(row));
        let is_too_wide = width.is_some_and(|width| text.lines().any(|line| line.width() > width));
        let Some(dropped) = spare.next().filter(|_| is_too_wide) else { return text };
        headings = headings.map(|heading| if heading == dropped { "" } else { heading });
    }
}

fn ended_table(sessions: &[&SessionInfo]) -> String {
    let row = |info: &&SessionInfo| {
        let close = info.close.as_ref()?;
        Some([
            info.id.clone(),
            close.reason.to_string(),
            close.short_status(),
            format!("{} ago", short_duration(Timestamp::now().secs_since(close.at))),
            short_duration(info.age_secs),
            match info.kept_output {
                Some(KeptOutput::Unseen) => "unseen".into(),
                Some(KeptOutput::Seen) => "kept".into(),
                None => "-".into(),
            },
            close
                .actor
                .as_ref()
                .map_or(close.message.clone(), |actor| format!("{} (by {actor})", close.message)),
        ])
    };
    table(
        ["CLOSED", "REASON", "STATUS", "WHEN", "RAN", "OUTPUT", "MESSAGE"],
        sessions.iter().filter_map(row),
    )
}
