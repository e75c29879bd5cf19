//! `boxterm ls`: lists sessions.

use anyhow::Result;
use futures_util::future::join_all;
use rustix::termios::tcgetwinsize;
use unicode_width::UnicodeWidthStr;

use crate::cli::all_servers;
use crate::cli::context::Context;
use crate::cli::offline;
use crate::cli::output::{print, print_json, print_message, table};
use crate::cli::suggest::{corrected, other_boxes, sessions_in};
use crate::client::{Client, ClientError};
use crate::protocol::{
    KeptOutput, LabelFilter, LinkState, SessionInfo, Timestamp, cut_end, cut_start, short_duration,
};

const MAX_CELL_CHARS: usize = 40;
/// The columns that give way, in this order, until the table fits a terminal.
const SPARE_COLUMNS: [&str; 7] = ["SIZE", "BUFFER", "AGE", "TITLE", "CLIENTS", "LABELS", "IDLE"];

// The arguments of `ls`.
#[derive(clap::Args)]
pub struct Args {
    /// Only this box's sessions, or with SERVER:: alone that server's
    #[arg(value_name = "BOX", value_parser = crate::cli::common_args::box_or_server)]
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
    /// Ask every server in the config, and this machine's; the status is 1 if one does not answer
    #[arg(long)]
    all_servers: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub async fn run(mut args: Args, context: &Context) -> Result<u8> {
    args.box_name.take_if(|name| name.is_empty());
    let clients = all_servers::clients(args.all_servers, context)?;
    if !args.all_servers {
        return show(list(&args, &clients[0], context).await?, &args, &clients[0])
            .await
            .map(|()| 0);
    }
    let ask = async |client: &Client| {
        let mut listed = all_servers::ask(client, list(&args, client, context)).await?;
        let server = if args.json { Some(client.name.clone()) } else { client.server_in_targets() };
        listed.iter_mut().for_each(|info| info.server.clone_from(&server));
        Some(listed)
    };
    let answers = join_all(clients.iter().map(ask)).await;
    let status = u8::from(answers.contains(&None));
    show(answers.into_iter().flatten().flatten().collect(), &args, &clients[0])
        .await
        .map(|()| status)
}

async fn list(args: &Args, client: &Client, context: &Context) -> Result<Vec<SessionInfo>> {
    let (box_name, closed) = (args.box_name.clone(), if args.all { usize::MAX } else { 0 });
    let listed = match args.all_servers {
        true => client.sessions(box_name, closed).await,
        false => sessions_in(client, box_name, closed).await,
    };
    Ok(match listed {
        Err(error @ (ClientError::NoServer { .. } | ClientError::Away(_))) => {
            let is_away = matches!(error, ClientError::Away(_));
            if !error.is_cleanly_absent() {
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
    })
}

async fn show(mut sessions: Vec<SessionInfo>, args: &Args, client: &Client) -> Result<()> {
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
            Some(name) if !args.all_servers => {
                other_boxes(client, name, |meant| corrected("ls", name, meant)).await
            }
            _ => String::new(),
        };
        print_message(&format!("no live sessions{hints}"));
    }
    let tables = [
        (!live.is_empty()).then(|| live_table(&live)),
        (!ended.is_empty()).then(|| ended_table(&ended)),
    ];
    print(tables.into_iter().flatten().collect::<Vec<_>>().join("\n"))?;
    for info in live.iter().filter(|info| !info.link_message.is_empty()) {
        print_message(&format!("the link of {} is down: {}", info.name(), info.link_message));
    }
    Ok(())
}

fn live_table(sessions: &[&SessionInfo]) -> String {
    let row = |info: &&SessionInfo| {
        [
            info.name(),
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
            info.name(),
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
