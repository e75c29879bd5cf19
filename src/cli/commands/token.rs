//! `boxterm token`: makes, lists and revokes named tokens.

use std::time::Duration;

use anyhow::Result;

use crate::cli::common_args::examples;
use crate::cli::context::Context;
use crate::cli::output::{expiry, print, print_json, print_message, table};
use crate::client::Client;
use crate::config::Count;
use crate::protocol::{LOCAL_BOX, NewToken, TokenInfo, parse_ttl, printable};

// What `token` is to do.
#[derive(clap::Subcommand)]
pub enum TokenCommand {
    /// Make a token, and print it this once
    ///
    /// In a glob, * stands for any text. A glob matches configured boxes, or with a kind, as in
    /// ssh:web*, addresses of that kind. A box on the server's own machine is matched only by its very
    /// name, and gives all that the server's user can do.
    #[command(after_help = examples(&[
        ("For the web boxes, for a month", "boxterm token add oncall --box 'web-*' --ttl 30d"),
        ("To look at any container", "boxterm token add dashboard --box 'docker:*' --read-only"),
    ]))]
    Add(AddArgs),
    /// List the tokens, without their secrets
    #[command(after_help = examples(&[("For a script", "boxterm token ls --json")]))]
    Ls {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// End a token, its connections and the links that it made
    #[command(after_help = examples(&[("Someone has left", "boxterm token revoke oncall")]))]
    Revoke {
        /// As `token ls` shows it
        name: String,
    },
}

// The arguments of `token add`.
#[derive(clap::Args)]
pub struct AddArgs {
    /// Who or what it is for
    name: String,
    /// The boxes that it is for; may be repeated [default: *]
    #[arg(long = "box", value_name = "GLOB")]
    boxes: Vec<String>,
    /// Let it list, watch and read, but not type, start or end
    #[arg(long)]
    read_only: bool,
    /// The most sessions that it may have started at once [default: up to nine tenths of the server's limit]
    #[arg(long, value_name = "N")]
    max_sessions: Option<Count>,
    /// How long it lasts [default: until it is revoked]
    #[arg(long, value_name = "DUR", value_parser = parse_ttl)]
    ttl: Option<Duration>,
    /// Print it as JSON, with what it allows
    #[arg(long)]
    json: bool,
}

pub async fn run(command: TokenCommand, context: &Context) -> Result<()> {
    let client = context.client()?;
    match command {
        TokenCommand::Add(args) => add(args, &client).await,
        TokenCommand::Ls { json } => list(json, &client).await,
        TokenCommand::Revoke { name } => {
            print_message(&format!(
                "revoked the token {}, and its links",
                client.revoke_token(&name).await?.name
            ));
            Ok(())
        }
    }
}

async fn add(
    AddArgs { name, boxes, read_only, max_sessions, ttl, json }: AddArgs,
    client: &Client,
) -> Result<()> {
    let (ttl, is_listening) = (
        ttl.map(|ttl| humantime::format_duration(ttl).to_string()),
        client.server().await?.url.is_some(),
    );
    let max_sessions = max_sessions.map(|count| count.0);
    let info = client.add_token(&NewToken { name, boxes, read_only, ttl, max_sessions }).await?;
    if !read_only && info.boxes.iter().any(|glob| glob == LOCAL_BOX) {
        print_message(
            "warning: `local` is everything: its shell can read the server's own token, and reach every box",
        );
    }
    if !is_listening {
        print_message("warning: tokens are for TCP, and this server has no --listen");
    }
    if json {
        return print_json(&info);
    }
    print_message(&format!(
        "the token {}, for {}; it is not shown again",
        info.name,
        info.boxes.join(" ")
    ));
    print(printable(&info.token.unwrap_or_default()) + "\n")
}

async fn list(json: bool, client: &Client) -> Result<()> {
    let tokens = client.tokens().await?;
    if json {
        return print_json(&tokens);
    }
    if tokens.is_empty() {
        print_message("no named tokens");
        return Ok(());
    }
    let row = |token: &TokenInfo| {
        let may = if token.read_only { "watch" } else { "type" };
        [
            token.name.clone(),
            may.into(),
            token.created_at.to_string(),
            expiry(token.expires_at),
            token.max_sessions.map_or("-".into(), |most| most.to_string()),
            token.boxes.join(" "),
        ]
    };
    let limits =
        if tokens.iter().any(|token| token.max_sessions.is_some()) { "MAX SESSIONS" } else { "" };
    print(table(["TOKEN", "MAY", "MADE", "EXPIRES", limits, "BOXES"], tokens.iter().map(row)))
}
