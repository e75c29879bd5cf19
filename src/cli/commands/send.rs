//! `boxterm send`: types into a session.

use std::ffi::OsString;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use bytes::Bytes;
use clap::{ArgMatches, Command};

use crate::cli::common_args::ShellChoice;
use crate::cli::context::Context;
use crate::cli::output::print_json;
use crate::client::{Client, SendOptions, SessionRef};
use crate::protocol::{ErrorCode, MAX_FRAME, Offset, Sent};
use crate::term::Key;

/// How long a shell may leave its input queue full, or its link be down, before `send` gives up.
const ROOM_WITHIN: Duration = Duration::from_secs(3);
const RETRY_EVERY: Duration = Duration::from_millis(20);
/// Of text that must go in one request. It is the default of the server's `max_message`.
const MAX_AT_ONCE: usize = 16 << 20;

// The arguments of `send`.
#[derive(clap::Args)]
pub struct Args {
    // First, since each later field takes its value out of the matches.
    #[command(flatten)]
    keys_before_text: KeysBeforeText,
    #[command(flatten)]
    shell: ShellChoice,
    /// What to type, exactly as given; without it or a key, standard input
    #[arg(allow_negative_numbers = true)]
    text: Option<OsString>,
    /// Press a key, by tmux's name for it, such as C-c, Down or F5; may be repeated
    #[arg(long = "key", value_name = "NAME")]
    keys: Vec<Key>,
    /// Give the text as a terminal pastes it, so that no editor indents it or runs its lines
    ///
    /// Line ends become carriage returns, and the paste is bracketed if the program asked for that.
    /// Text that has the closing bracket in it is refused.
    #[arg(long)]
    paste: bool,
    /// Press Enter at the end
    #[arg(long)]
    enter: bool,
    /// Type only if nothing has been printed since this offset
    #[arg(long, value_name = "OFFSET")]
    if_offset: Option<Offset>,
    /// Print the output offset from before the typing, for --since
    #[arg(long)]
    json: bool,
}

/// How many times `--key` stands before the text on the command line.
struct KeysBeforeText(usize);

impl clap::FromArgMatches for KeysBeforeText {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (keys, text) =
            (matches.indices_of("keys").into_iter().flatten(), matches.index_of("text"));
        Ok(Self(keys.filter(|&key| Some(key) < text).count()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

impl clap::Args for KeysBeforeText {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let Args { keys_before_text, mut keys, paste, enter, if_offset, .. } = args;
    let client = context.client()?;
    let is_one_request = !keys.is_empty() || paste || if_offset.is_some();
    // Pinned, so that the rest of a long input cannot go to a new shell of that name.
    let session = SessionRef::from(&client.session(&args.shell.resolve(&client).await?).await?);
    let text: Box<dyn Read> = match args.text {
        Some(text) => Box::new(std::io::Cursor::new(text.into_vec())),
        None if !keys.is_empty() && !paste => Box::new(std::io::empty()),
        None => Box::new(std::io::stdin()),
    };
    let sent = if is_one_request {
        let keys_before = keys.drain(..keys_before_text.0).collect();
        let options = SendOptions { keys_before, keys, paste, enter, if_offset };
        send(&client, &session, read_all(text)?, &options).await?
    } else {
        send_as_it_comes(&client, &session, text.chain(if enter { &b"\r"[..] } else { b"" }))
            .await?
    };
    if args.json { print_json(&sent) } else { Ok(()) }
}

fn read_all(text: impl Read) -> Result<Bytes> {
    let mut all = Vec::new();
    text.take(MAX_AT_ONCE as u64 + 1)
        .read_to_end(&mut all)
        .context("cannot read standard input")?;
    ensure!(all.len() <= MAX_AT_ONCE, "the text is over 16 MiB, so nothing was typed");
    Ok(all.into())
}

/// Returns the answer to the first piece.
async fn send_as_it_comes(
    client: &Client,
    session: &SessionRef,
    mut text: impl Read,
) -> Result<Sent> {
    let (mut first, mut total, mut buffer) = (None, 0, vec![0; MAX_FRAME]);
    loop {
        let len = text.read(&mut buffer).context("cannot read standard input")?;
        if let Some(first) = first.take_if(|_| len == 0) {
            return Ok(first);
        }
        let sent =
            send(client, session, Bytes::copy_from_slice(&buffer[..len]), &SendOptions::default())
                .await;
        let sent = if total > 0 {
            sent.with_context(|| format!("only {total} bytes were sent"))
        } else {
            sent
        };
        first.get_or_insert(sent?);
        total += len;
    }
}

async fn send(
    client: &Client,
    session: &SessionRef,
    text: Bytes,
    options: &SendOptions,
) -> Result<Sent> {
    let give_up_at = Instant::now() + ROOM_WITHIN;
    loop {
        match client.send(session, text.clone(), options).await {
            Err(error)
                if (error.is(ErrorCode::InputFull) || error.is(ErrorCode::LinkDown))
                    && Instant::now() < give_up_at =>
            {
                tokio::time::sleep(RETRY_EVERY).await;
            }
            sent => return Ok(sent?),
        }
    }
}
