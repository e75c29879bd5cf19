use std::ffi::OsString;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use bytes::Bytes;

use super::context::Context;
use super::output::print_json;
use crate::client::{Client, SessionRef};
use crate::protocol::{ErrorCode, MAX_FRAME, Sent, Target};

/// How long a shell may leave its input queue full before `send` gives up.
const ROOM_WITHIN: Duration = Duration::from_secs(3);
const RETRY_EVERY: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
pub struct Args {
    /// BOX or BOX/NAME
    target: Target,
    /// What to type, exactly as given; without it, standard input
    #[arg(allow_negative_numbers = true)]
    text: Option<OsString>,
    /// Press Enter afterwards
    #[arg(long)]
    enter: bool,
    /// Print the output offset from before the typing, for --since
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let client = context.client()?;
    // Pinned, so that the rest of a long input cannot go to a new shell of that name.
    let session = SessionRef::from(&client.session(&args.target.into()).await?);
    let text: Box<dyn Read> = match args.text {
        Some(text) => Box::new(std::io::Cursor::new(text.into_vec())),
        None => Box::new(std::io::stdin()),
    };
    let mut input = text.chain(if args.enter { &b"\r"[..] } else { b"" });
    let (mut first, mut total, mut buffer) = (None, 0, vec![0; MAX_FRAME]);
    loop {
        let len = input.read(&mut buffer).context("cannot read standard input")?;
        if let (0, Some(first)) = (len, &first) {
            return if args.json { print_json(first) } else { Ok(()) };
        }
        let sent = send(&client, &session, Bytes::copy_from_slice(&buffer[..len])).await;
        let sent = if total > 0 {
            sent.with_context(|| format!("only {total} bytes were sent"))
        } else {
            sent
        };
        first.get_or_insert(sent?);
        total += len;
    }
}

async fn send(client: &Client, session: &SessionRef, input: Bytes) -> Result<Sent> {
    let give_up_at = Instant::now() + ROOM_WITHIN;
    loop {
        match client.send(session, input.clone()).await {
            Err(error) if error.is(ErrorCode::InputFull) && Instant::now() < give_up_at => {
                tokio::time::sleep(RETRY_EVERY).await;
            }
            sent => return Ok(sent?),
        }
    }
}
