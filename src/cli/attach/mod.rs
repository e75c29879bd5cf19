//! `boxterm attach`: connects this terminal to a session.

mod connection;
mod ctrl_key;
mod display;
mod keyboard;
mod login;
mod notices;
mod outbox;
mod picker;
mod relay;
mod servers;
mod stdio;
mod terminal;
mod view;
mod visits;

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
use servers::Servers;
pub use visits::Visits;

use super::autostart::ensure_server;
use super::caller::caller_for_output;
use super::common_args::ShellArgs;
use super::context::{Context, variable};
use super::suggest::{Names, is_unknown_name};
use crate::client::{Client, SessionRef};
use crate::os::paths::clean_token;
use crate::protocol::{
    BoxName, Exit, Fit, Hello, Instance, LOCAL_BOX, PREVIOUS_SESSION, QueryString, Reason,
    STATUS_FAILURE, ShellOptions, Target, TerminalRequest, hinted,
};
use crate::term::{CTRL_C, CTRL_D};

// The arguments of `attach`.
#[derive(clap::Args)]
pub struct Args {
    /// BOX or BOX/NAME, - for the previous session, or a link from `share` [default: the link in BOXTERM_LINK, or local]
    target: Option<Destination>,
    /// Watch without typing, resizing or slowing the shell
    #[arg(long)]
    read_only: bool,
    /// Fail if there is no such session, and never offer a new one
    #[arg(long)]
    no_create: bool,
    #[command(flatten)]
    keys: KeyArgs,
    #[command(flatten)]
    shell: ShellArgs,
}

// The keys that do not go to the shell.
#[derive(Default, clap::Args)]
struct KeyArgs {
    /// The key that detaches, such as ctrl-], or none [default: ctrl-\]
    ///
    /// It is recognised in the kitty, modifyOtherKeys and Windows encodings too, and not inside a
    /// bracketed paste. With none, Ctrl-C leaves while the server cannot be reached.
    #[arg(long, value_name = "KEY")]
    detach_key: Option<CtrlKey>,
    /// The key that opens a list of sessions to switch to [default: none]
    ///
    /// Type to filter the list, or type a new NAME or BOX/NAME to start a session. The arrows, Tab,
    /// Ctrl-N and Ctrl-P move, Enter switches, and Esc stays. If a switch fails, you come back and are
    /// told why.
    #[arg(long, value_name = "KEY")]
    switch_key: Option<CtrlKey>,
}

/// Why `attach` left a shell.
pub enum AttachResult {
    /// With the session's `hello`, unless the key came first.
    Detached(Option<Box<Hello>>),
    /// By `boxterm detach`, with its message.
    Disconnected(Option<Box<Hello>>, String),
    Signalled,
    Ended(Exit, Option<Box<Hello>>),
}

pub async fn run(mut args: Args, context: &Context) -> Result<u8> {
    let Destination { target, link } = args.target.map_or_else(Destination::by_default, Ok)?;
    let by_link = link.as_ref().map(|link| link.client(&args.shell, context)).transpose()?;
    let client = by_link.clone().map_or_else(|| context.client().map(Client::quiet), Ok)?;
    let servers = &Servers { context, link: by_link };
    let (may_create, mut visits) = (!args.no_create && link.is_none(), Visits::default());
    let session = match target {
        Some(target) => target.into(),
        None => {
            ensure_server(context, &client).await?;
            visits
                .previous(&servers.all(&client), variable("BOXTERM_INSTANCE").map(Instance))
                .await?
        }
    };
    let mut client = servers.of(&session.target)?;
    let shell = args.shell.into();
    // A link opens one session, and no other.
    args.keys.switch_key = link.as_ref().map(|_| CtrlKey::OFF).or(args.keys.switch_key);
    let (mut keyboard, mut display) = open_terminal(args.keys, context)?;
    let mut request = request(session, args.read_only, &client, &keyboard);
    (request.shell, request.create) = (shell, Some(may_create));
    let may_offer = keyboard.is_terminal() && may_create && !args.read_only;
    (request.wants_setup, request.can_switch) = (may_offer, link.is_none());
    let mut notices = Vec::new();
    loop {
        if may_create {
            ensure_server(context, &client).await?;
        }
        let mut attach_message = AttachMessage::new(&request, &keyboard, context);
        attach_message.notices.append(&mut notices);
        let (keyboard, display, visits) = (&mut keyboard, &mut display, &mut visits);
        let mut attachment =
            Attachment { servers, client, keyboard, display, visits, may_create: may_offer };
        let ending = attachment.follow(&mut request, attach_message).await;
        client = attachment.client;
        let (client, name) = (&client, &mut request.target.box_name);
        let detach_message = DetachMessage { client, context, is_by_link: link.is_some() };
        if ending.as_ref().is_err_and(is_unknown_name)
            && BoxName::parse(name) == Ok(BoxName::Configured)
            && let Some(meant) = Names::all(client).await.only_box_called(name)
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
                if let Some(notice) = keyboard.drop_input().filter(|_| !args.read_only) {
                    display.terminal.print_message(&format!("[{notice}]"));
                }
                display.terminal.print_message(&detach_message.text(target, hello).await);
                return Ok(0);
            }
            AttachResult::Disconnected(hello, why) => {
                display.terminal.print_message(&format!(
                    "[{why}]\n{}",
                    detach_message.text(target, hello).await
                ));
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
                if !may_offer || !offer_new_shell(keyboard, display).await {
                    return Ok(exit.code);
                }
                request.instance = None;
                if let Some(hello) = hello {
                    take_setup(&mut request, *hello, client).await;
                }
            }
        }
    }
}

/// Attaches for `top`, with no offer of a new shell and no message on leaving. A session with no
/// instance is started. `session` becomes the one that was left.
pub async fn attach_from_top(
    session: &mut SessionRef,
    read_only: bool,
    visits: &mut Visits,
    context: &Context,
) -> Result<AttachResult> {
    let servers = &Servers { context, link: None };
    let (client, is_new) = (servers.of(&session.target)?, session.instance.is_none());
    if is_new {
        ensure_server(context, &client).await?;
    }
    let (keyboard, display) = &mut open_terminal(KeyArgs::default(), context)?;
    let mut request = TerminalRequest {
        shell: ShellArgs::default().into(),
        create: Some(is_new),
        can_switch: true,
        ..request(session.clone(), read_only, &client, keyboard)
    };
    let attach_message = AttachMessage::new(&request, keyboard, context);
    display.has_left_screen = visits.has_left_screen;
    let mut attachment =
        Attachment { servers, client, keyboard, display, visits, may_create: !read_only };
    let ending = attachment.follow(&mut request, attach_message).await;
    (session.target, visits.has_left_screen) = (request.target, display.has_left_screen);
    // A new line could scroll, and coming back would then draw the top row a second time.
    if !display.has_left_screen {
        display.end_line();
    }
    ending
}

fn open_terminal(keys: KeyArgs, context: &Context) -> Result<(Keyboard, Display)> {
    let is_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    let key = |given: Option<CtrlKey>, name, usual| -> Result<CtrlKey> {
        // A slip elsewhere in the config must not keep anyone from a shell that is running.
        let config = context.config().ok().filter(|_| given.is_none() && is_terminal);
        match config.and_then(|config| Some((config.lone_key(name).ok()??, config.path))) {
            Some((key, path)) => key.parse().with_context(|| format!("{}: {name}", path.display())),
            None => Ok(given.unwrap_or(usual)),
        }
    };
    let is_nested = keys.detach_key.is_none() && variable("BOXTERM_INSTANCE").is_some();
    let detach = key(keys.detach_key, "detach_key", CtrlKey::USUAL_DETACH)?;
    let switch = key(keys.switch_key, "switch_key", CtrlKey::OFF)?;
    ensure!(
        switch.is_off() || switch != detach,
        hinted(
            format!("{switch} is both the detach key and the switch key"),
            "choose another with --detach-key or --switch-key, or in the config"
        )
    );
    // The handlers first, so that no signal finds the terminal raw and nobody to restore it.
    let keyboard = Keyboard::open(is_terminal.then_some([detach, switch]), is_nested)
        .context("cannot wait for standard input")?;
    Ok((keyboard, Display::open(is_terminal).context("cannot take over the terminal")?))
}

fn request(
    session: SessionRef,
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
        instance: session.instance,
        ..TerminalRequest::new(session.target)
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
        while keyboard.for_picker.is_some() {
            keyboard.close_picker();
        }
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
    /// `None` for the previous session.
    pub target: Option<Target>,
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
        if text == PREVIOUS_SESSION {
            return Ok(Self { target: None, link: None });
        }
        if !["http://", "https://"].iter().any(|scheme| text.starts_with(scheme)) {
            let target = Target::in_other_form(text).as_deref().unwrap_or(text).parse()?;
            return Ok(Self { target: Some(target), link: None });
        }
        let incomplete = "a link from `share` ends in #token=...&box=...; put all of it in quotes";
        let (server, fragment) = text.split_once('#').context(incomplete)?;
        let fields = QueryString::parse(fragment);
        let token = clean_token(&fields.text("token").context(incomplete)?)?;
        let target = Some(fields.target().ok().context(incomplete)?);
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
