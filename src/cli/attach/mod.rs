//! `boxterm attach`: connects this terminal to a session.

mod connection;
mod ctrl_key;
mod display;
mod keyboard;
mod login;
mod notices;
mod outbox;
mod relay;
mod stdio;
mod terminal;
mod view;

use std::io::IsTerminal;
use std::mem::take;
use std::str::FromStr;
use std::task::Poll;

use anyhow::{Context as _, Result, bail, ensure};

use connection::Attachment;
use ctrl_key::CtrlKey;
use display::Display;
use keyboard::{Interrupt, Keyboard};
pub use notices::fresh_info;
use notices::{AttachMessage, DetachMessage};

use super::autostart::ensure_server;
use super::caller::{caller_for_output, with_caller_env};
use super::common_args::ShellArgs;
use super::context::{Context, variable};
use super::suggest::{Names, is_unknown_name};
use crate::client::{Client, SessionRef};
use crate::os::paths::clean_token;
use crate::protocol::{
    BoxName, Exit, Fit, Hello, LOCAL_BOX, QueryString, Reason, STATUS_FAILURE, ShellOptions,
    Target, TerminalRequest, hinted,
};
use crate::term::{CTRL_C, CTRL_D};

#[derive(clap::Args)]
pub struct Args {
    /// BOX or BOX/NAME, or a link from `share` [default: the link in BOXTERM_LINK, or local]
    target: Option<Destination>,
    /// Watch without typing, resizing or slowing the shell
    #[arg(long)]
    read_only: bool,
    /// Fail if there is no such session, and never offer a new one
    #[arg(long)]
    no_create: bool,
    /// The key that detaches, such as ctrl-], or none [default: ctrl-\]
    #[arg(long, value_name = "KEY")]
    detach_key: Option<CtrlKey>,
    #[command(flatten)]
    shell: ShellArgs,
}

/// Why `attach` left a shell.
pub enum AttachResult {
    /// With the session's `hello`, unless the key came first.
    Detached(Option<Hello>),
    /// With why.
    SentAway(Option<Hello>, String),
    Signalled,
    Ended(Exit, Option<Hello>),
}

pub async fn run(args: Args, context: &Context) -> Result<u8> {
    let Destination { target, link } = args.target.map_or_else(Destination::by_default, Ok)?;
    let client = match &link {
        Some(link) => link.client(&args.shell, context)?,
        None => with_caller_env(context.client()?.quiet()),
    };
    let may_create = !args.no_create && link.is_none();
    let shell = args.shell.into();
    let (mut keyboard, mut display) = open_terminal(args.detach_key, context)?;
    let mut request = request(target, args.read_only, &client, &keyboard);
    (request.shell, request.create) = (shell, Some(may_create));
    let may_offer = keyboard.is_terminal() && may_create && !args.read_only;
    request.wants_setup = may_offer;
    let farewell = DetachMessage { client: &client, context, is_by_link: link.is_some() };
    let mut notices = Vec::new();
    loop {
        if may_create {
            ensure_server(context, &client).await?;
        }
        let mut attach_message = AttachMessage::new(&request, &keyboard, context);
        attach_message.notices.append(&mut notices);
        let ending = Attachment { client: &client, keyboard: &mut keyboard, display: &mut display }
            .follow(&request, attach_message)
            .await;
        let name = &mut request.target.box_name;
        if ending.as_ref().is_err_and(is_unknown_name)
            && BoxName::parse(name) == Ok(BoxName::Configured)
            && let Some(meant) = Names::all(&client).await.only_box_called(name)
        {
            notices.push(format!("{name} is taken for {meant}"));
            *name = meant.into();
            continue;
        }
        let target = &request.target;
        if !matches!(ending, Ok(AttachResult::Ended(Exit { reason: Reason::Exited, .. }, _))) {
            display.end_line();
        }
        match ending? {
            AttachResult::Signalled => return Ok(STATUS_FAILURE),
            AttachResult::Detached(hello) => {
                if let (unsent @ 1.., false) = (keyboard.typed.unsent(), args.read_only) {
                    display.terminal.print_message(&format!(
                        "[{unsent} bytes of input had not been sent, and were dropped]"
                    ));
                }
                display.terminal.print_message(&farewell.words(target, hello).await);
                return Ok(0);
            }
            AttachResult::SentAway(hello, why) => {
                display
                    .terminal
                    .print_message(&format!("[{why}]\n{}", farewell.words(target, hello).await));
                return Ok(0);
            }
            AttachResult::Ended(exit, _)
                if exit.reason == Reason::Exited && display.terminal.has_skipped =>
            {
                bail!("some output was skipped; {}", exit.message)
            }
            AttachResult::Ended(exit, _) if exit.reason == Reason::Exited => return Ok(exit.code),
            AttachResult::Ended(exit, hello) => {
                display.terminal.print_message(&format!(
                    "[{target} ended ({}): {}]",
                    exit.reason, exit.message
                ));
                if !may_offer || !offer_new_shell(&mut keyboard, &mut display).await {
                    return Ok(exit.code);
                }
                if let Some(hello) = hello {
                    take_setup(&mut request, hello, &client).await;
                }
            }
        }
    }
}

/// Attaches for `top`, with no offer of a new shell and no message on leaving. A session with no
/// instance is started.
pub async fn attach_from_top(
    session: SessionRef,
    read_only: bool,
    context: &Context,
) -> Result<AttachResult> {
    let (client, is_new) = (with_caller_env(context.client()?.quiet()), session.instance.is_none());
    if is_new {
        ensure_server(context, &client).await?;
    }
    let (mut keyboard, mut display) = open_terminal(None, context)?;
    let request = TerminalRequest {
        shell: ShellArgs::default().into(),
        create: Some(is_new),
        instance: session.instance,
        ..request(session.target, read_only, &client, &keyboard)
    };
    let attach_message = AttachMessage::new(&request, &keyboard, context);
    let ending = Attachment { client: &client, keyboard: &mut keyboard, display: &mut display }
        .follow(&request, attach_message)
        .await;
    display.end_line();
    ending
}

fn open_terminal(detach_key: Option<CtrlKey>, context: &Context) -> Result<(Keyboard, Display)> {
    let is_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    let configured = || -> Result<CtrlKey> {
        // A slip elsewhere in the config must not keep anyone from a shell that is running.
        let Some((config, key)) = context
            .config()
            .ok()
            .and_then(|config| Some((config.clone(), config.lone_key("detach_key").ok()??)))
        else {
            return Ok(CtrlKey::default());
        };
        key.parse::<CtrlKey>().with_context(|| format!("{}: detach_key", config.path.display()))
    };
    let is_nested = detach_key.is_none() && variable("BOXTERM_INSTANCE").is_some();
    let detach_key = is_terminal.then(|| detach_key.map_or_else(configured, Ok)).transpose()?;
    // The handlers first, so that no signal finds the terminal raw and nobody to restore it.
    let keyboard =
        Keyboard::open(detach_key, is_nested).context("cannot wait for standard input")?;
    Ok((keyboard, Display::open(is_terminal).context("cannot take over the terminal")?))
}

fn request(
    target: Target,
    read_only: bool,
    client: &Client,
    keyboard: &Keyboard,
) -> TerminalRequest {
    TerminalRequest {
        read_only,
        ack: true,
        tty: keyboard.is_terminal(),
        lossless: !keyboard.is_terminal(),
        fit: keyboard.is_terminal().then_some(Fit::Emulate),
        wants_previous_screen: keyboard.is_terminal(),
        caller: caller_for_output(client),
        ..TerminalRequest::new(target)
    }
}

/// Makes `request` one for a shell like that which has ended. Its own options still count.
async fn take_setup(request: &mut TerminalRequest, hello: Hello, client: &Client) {
    let at_end = fresh_info(client, &request.target, &hello).await;
    let mut shell = take(&mut request.shell).or(hello.setup.map(|it| *it).unwrap_or_default());
    if let Some(info) = at_end {
        request.target = info.target();
        shell =
            ShellOptions { labels: info.labels.clone(), ..shell }.with_keep_rule(info.keep_rule());
    }
    request.shell = shell;
}

async fn offer_new_shell(keyboard: &mut Keyboard, display: &mut Display) -> bool {
    display.terminal.print_message("[Enter: a new shell, q: quit]");
    display.terminal.flush_now();
    keyboard.typed.take_all();
    let accepted = std::future::poll_fn(|cx| {
        let interrupted = loop {
            match keyboard.poll(cx) {
                Poll::Ready(Interrupt::Paused(pause)) => pause.wait_while_stopped(display),
                interrupt => break interrupt.is_ready(),
            }
        };
        // Only a key on its own counts, not one in the rest of a paste meant for the old shell.
        match keyboard.typed.take_all()[..] {
            _ if interrupted => Poll::Ready(false),
            [b'\r' | b'\n'] => Poll::Ready(true),
            [b'q' | b'Q' | CTRL_C | CTRL_D] | [b'q', b'\r'] => Poll::Ready(false),
            _ => Poll::Pending,
        }
    });
    accepted.await
}

/// The session to attach to, and the shared link that named it, if one did.
#[derive(Clone)]
pub struct Destination {
    pub target: Target,
    pub link: Option<SharedLink>,
}

/// The server and the token in a link from `share`.
#[derive(Clone)]
pub struct SharedLink {
    server: String,
    token: String,
}

impl Destination {
    pub fn by_default() -> Result<Self> {
        let Some(link) = variable("BOXTERM_LINK") else { return LOCAL_BOX.parse() };
        // The error must not quote it.
        let found = link.trim().parse().ok().filter(|found: &Self| found.link.is_some());
        found.context("BOXTERM_LINK is not a whole link from `share`")
    }
}

impl FromStr for Destination {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if !["http://", "https://"].iter().any(|scheme| text.starts_with(scheme)) {
            let target = Target::in_other_form(text).as_deref().unwrap_or(text).parse()?;
            return Ok(Self { target, link: None });
        }
        let incomplete = "a link from `share` ends in #token=...&box=...; put all of it in quotes";
        let (server, fragment) = text.split_once('#').context(incomplete)?;
        let fields = QueryString::parse(fragment);
        let token = clean_token(&fields.text("token").context(incomplete)?)?;
        let target = fields.target().ok().context(incomplete)?;
        Ok(Self { target, link: Some(SharedLink { server: server.into(), token }) })
    }
}

impl SharedLink {
    pub fn client(&self, shell: &ShellArgs, context: &Context) -> Result<Client> {
        let flags = &context.flags;
        ensure!(
            *shell == ShellArgs::default() && flags.server.is_none() && flags.socket.is_none(),
            hinted(
                "a link names its server, and a shell that is running",
                "leave out --server, --socket and the options for a new shell"
            )
        );
        Ok(context.remote_client(&self.server, Some(self.token.clone()))?.quiet())
    }
}
