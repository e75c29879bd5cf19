//! `boxterm capture`: prints a session's screen or output, once or as it comes.

use anyhow::{Result, bail};
use futures_util::{SinkExt, StreamExt};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;
use unicode_width::UnicodeWidthStr;

use crate::cli::caller::caller_for_output;
use crate::cli::common_args::ShellChoice;
use crate::cli::context::Context;
use crate::cli::output::{print, print_json, print_message};
use crate::client::{CaptureOptions, Client, ClientError, Reconnect, SessionRef};
use crate::protocol::{
    Capture, ClientMessage, DEAD_LINK_AFTER, Offset, Resume, ServerMessage, SessionInfo,
    TerminalRequest,
};
use crate::term::{PlainText, Scanner, Token};

// The arguments of `capture`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub shell: ShellChoice,
    /// Print all that is kept: the scrollback, then the screen
    ///
    /// Wrapped lines are joined. It warns if older output has left the buffer.
    #[arg(long, conflicts_with = "since")]
    history: bool,
    /// Print the output after this offset
    ///
    /// Text that a carriage return would draw over stays, on a line of its own. A character that the
    /// offset falls inside is included. It warns if the start has left the buffer.
    #[arg(long, value_name = "OFFSET")]
    since: Option<Offset>,
    /// Go on printing the output as it comes, until the session ends
    ///
    /// It is then a client: it holds the timer, lasts through a restart, and slows the shell if its
    /// reader is slow.
    #[arg(short, long)]
    follow: bool,
    /// Keep colours and styles
    #[arg(long)]
    ansi: bool,
    /// Print the text as JSON, with the cursor, the size and the offset to go on from
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let options =
        CaptureOptions { history: args.history, since: args.since, ansi: args.ansi, peek: false };
    let client = context.client()?;
    let session = args.shell.resolve(&client).await?;
    let show = |capture: Capture| {
        if capture.truncated {
            print_message(
                "warning: some of that output has left the buffer; the server's --buffer sets its size",
            );
        }
        if args.json { print_json(&capture) } else { print(capture.text) }
    };
    match args.follow {
        true => follow(&client, &session, options, show).await,
        false => show(client.capture(&session, &options).await?),
    }
}

/// The state of `capture --follow`, which lasts across connections.
struct Follower<'a, Show> {
    client: &'a Client,
    info: SessionInfo,
    show: Show,
    scanner: Scanner,
    plain: PlainText,
    /// All before this has been shown.
    offset: Offset,
    reconnect: Reconnect<'a>,
}

pub async fn follow(
    client: &Client,
    session: &SessionRef,
    options: CaptureOptions,
    show: impl Fn(Capture) -> Result<()>,
) -> Result<()> {
    let info = client.session(session).await?;
    // It is asked for in any case, as it is refused for an offset or an output that is not there.
    let since = options.since.or(options.history.then_some(Offset(info.bytes_out)));
    let first = client
        .capture(&(&info).into(), &CaptureOptions { history: false, since, ..options })
        .await?;
    let (mut plain, mut offset) = (PlainText::new(options.ansi), options.since.unwrap_or_default());
    if since.is_none() {
        let text = up_to_cursor(&first);
        // So that it knows whether a line is under way.
        plain.push(&Token::Text(text.as_bytes()));
        plain.take();
        offset = first.offset;
        show(Capture { text, ..first })?;
    }
    let mut follower = Follower {
        client,
        info,
        show,
        scanner: Scanner::default(),
        plain,
        offset,
        reconnect: Reconnect::new(client, None),
    };
    while let Err(error) = follower.follow().await {
        follower.reconnect.retry(error.downcast()?).await?;
    }
    Ok(())
}

/// The screen, in such a way that later output goes on in its last line. A full-screen program's is whole.
fn up_to_cursor(Capture { text, screen, .. }: &Capture) -> String {
    let mut rows = Vec::from_iter(text.lines());
    let cursor = screen.as_ref().map(|screen| screen.cursor);
    let Some(cursor) = cursor.filter(|cursor| rows.len() <= usize::from(cursor.row) + 1) else {
        return text.clone();
    };
    rows.resize(usize::from(cursor.row) + 1, "");
    let blanks = usize::from(cursor.col).saturating_sub(rows[rows.len() - 1].width());
    rows.join("\n") + &" ".repeat(blanks)
}

impl<Show: Fn(Capture) -> Result<()>> Follower<'_, Show> {
    /// Over one connection. Returns when the session has ended.
    async fn follow(&mut self) -> Result<()> {
        let resume =
            Some(Resume { instance: self.info.instance.clone(), offset: Some(self.offset) });
        let (caller, target) = (caller_for_output(self.client), self.info.target());
        let request = TerminalRequest {
            resume,
            tty: false,
            ack: true,
            lossless: true,
            // Otherwise the scanner has that start already.
            whole: self.scanner.is_between_tokens(),
            caller,
            ..TerminalRequest::new(target)
        };
        let mut socket = self.client.terminal(&request).await?;
        let lost = || ClientError::Cut("the connection was lost".to_owned().into());
        // A replay is held until it is whole, since only then is its offset known.
        let (mut replay, mut has_gap) = (Some(Vec::new()), false);
        loop {
            let message = timeout(DEAD_LINK_AFTER, socket.next()).await.ok().flatten();
            match (message.and_then(Result::ok).ok_or_else(lost)?, &mut replay) {
                (Message::Binary(bytes), Some(replay)) => replay.extend(bytes),
                (Message::Binary(bytes), None) => {
                    self.take(&bytes, self.offset + bytes.len() as u64, false)?
                }
                (Message::Text(text), _) => match serde_json::from_slice(text.as_bytes())? {
                    ServerMessage::Hello(hello) => {
                        has_gap = !hello.resumed;
                        self.reconnect.note_connected();
                    }
                    ServerMessage::Resync { resumed } => {
                        (replay, has_gap) = (Some(Vec::new()), !resumed)
                    }
                    ServerMessage::Ready { offset } => {
                        self.take(&replay.take().unwrap_or_default(), offset, has_gap)?
                    }
                    ServerMessage::Exit(_) => return self.finish(replay, has_gap).await,
                    ServerMessage::Error(error) => bail!(ClientError::Refused(error)),
                    _ => {}
                },
                _ => {}
            }
            if replay.is_none() {
                let ack = serde_json::to_string(&ClientMessage::Ack { offset: self.offset })?;
                // If it fails, what the server sent before that is still to be read.
                let _ = socket.send(Message::text(ack)).await;
            }
        }
    }

    /// The replay of a session that has ended comes with no offset.
    async fn finish(&mut self, replay: Option<Vec<u8>>, has_gap: bool) -> Result<()> {
        let Some(replay) = replay else { return Ok(()) };
        let end = self.client.session(&(&self.info).into()).await?.bytes_out;
        self.take(&replay, Offset(end), has_gap)
    }

    fn take(&mut self, bytes: &[u8], offset: Offset, truncated: bool) -> Result<()> {
        if truncated {
            self.scanner = Scanner::default();
        }
        self.scanner.scan(bytes, |token, _| self.plain.push(&token));
        self.offset = offset;
        match self.plain.take() {
            text if text.is_empty() && !truncated => Ok(()),
            text => (self.show)(Capture { text, offset, truncated, screen: None }),
        }
    }
}
