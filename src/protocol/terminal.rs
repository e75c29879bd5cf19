//! The `/terminal` WebSocket: its query string and its text frames.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    ApiError, Caller, ClientName, Close, InputOffset, Instance, Keep, LinkReport, Offset, Pixels,
    Reason, ShellOptions, Size, Target,
};

pub const PROTOCOL_VERSION: u32 = 1;
pub const SUBPROTOCOL: &str = "boxterm";
/// No binary frame from the server is longer, and a server always accepts one this long.
pub const MAX_FRAME: usize = 64 * 1024;
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);
/// Two missed heartbeats and some slack.
pub const DEAD_LINK_AFTER: Duration = Duration::from_secs(25);

/// A text frame from the server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ServerMessage {
    Hello(Box<Hello>),
    Ready {
        offset: Offset,
    },
    Resize(Size),
    /// A replay and `ready` follow.
    Resync {
        /// The replay goes on from the client's offset, as when it asked for a repaint.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        resumed: bool,
    },
    /// Only with [`Fit`]: what follows is for the shell's size, which is not the client's.
    View {
        #[serde(flatten)]
        size: Size,
        /// The next so many bytes draw what the client is showing, on a blank terminal of `size`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        screen_bytes: Option<usize>,
    },
    /// What follows is for the client's own size again.
    Raw,
    /// The server has all of this client's input before `offset`.
    InputAck {
        offset: InputOffset,
    },
    Heartbeat,
    /// Of a durable session: after `ready`, and with each change.
    Link(LinkReport),
    /// Keys that were typed while that link was down are stale. If `is_blocked`, so is the rest of their line.
    KeysDropped {
        is_blocked: bool,
    },
    /// Only to a client that has said that it can: it is to show another session.
    Switch(Switch),
    Exit(Exit),
    Error(ApiError),
    #[serde(other)]
    Unknown,
}

/// Where a terminal is to go. It is the body of `POST S/switch` too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Switch {
    /// A target, or [`PREVIOUS_SESSION`].
    pub to: String,
    /// The server adds this if that session is live.
    pub instance: Option<Instance>,
}

/// The server's first message on each connection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hello {
    pub protocol: u32,
    pub id: String,
    pub instance: Instance,
    pub cols: u16,
    pub rows: u16,
    pub created: bool,
    pub resumed: bool,
    /// For a client that is no terminal: the offset of the replay's first byte.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<Offset>,
    pub previous: Option<Close>,
    /// The last screen of that shell, as text with styles, if it ended with nobody there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous_screen: Option<String>,
    #[serde(default)]
    pub read_only: bool,
    #[serde(default)]
    pub orphan_timeout_secs: Option<u64>,
    /// `None` unless the client counts its input, and may type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<InputState>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub durable: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub recorded: bool,
    /// Its box's `remote_shell` is cmd or PowerShell.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub windows: bool,
    /// The client asked for a [`Fit`], and will be sent `view` and `raw`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fits: bool,
    /// The server answers `ping`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pings: bool,
    /// What cannot be done for the shell that this client started, or that its command was not run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// What to start another shell like this one with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<Box<ShellOptions>>,
}

/// How much of a client's input the server has, so that the client sends only the rest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputState {
    /// How much of this client's input the server has.
    pub received: InputOffset,
    /// False if the server did not know this client, and counts from 0.
    pub resumed: bool,
}

/// The server's last message, when the session has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exit {
    pub code: u8,
    pub signal: Option<String>,
    pub reason: Reason,
    pub message: String,
}

impl From<&Close> for Exit {
    fn from(close: &Close) -> Self {
        let (signal, message) = (close.signal.clone(), close.message.clone());
        Self { code: close.status(), signal, reason: close.reason, message }
    }
}

/// A text frame from the client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ClientMessage {
    Resize {
        cols: u64,
        rows: u64,
        #[serde(flatten)]
        pixels: Pixels,
    },
    Ack {
        offset: Offset,
    },
    /// Asks for a resync that draws the screen again where it is, for a client that drew over it.
    Repaint,
    /// Asks for a `heartbeat` now, for a client that cannot send WebSocket pings.
    Ping,
    /// Its terminal has gone out of sight, or come back.
    Visibility {
        hidden: bool,
    },
    /// To the prompt in the last `link`.
    Answer {
        text: String,
    },
    #[serde(other)]
    Unknown,
}

/// How a client shows a shell that has another size than its window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fit {
    /// It gives its terminal the shell's size.
    Resize,
    /// It runs an emulator of the shell's size, which must first be sent the screen.
    Emulate,
}

impl Fit {
    fn name(self) -> &'static str {
        match self {
            Self::Resize => "resize",
            Self::Emulate => "emulate",
        }
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        let mut all = [Self::Resize, Self::Emulate].into_iter();
        all.find(|fit| fit.name() == text).ok_or("write resize or emulate")
    }
}

/// Where a returning client left off.
#[derive(Clone, Debug, PartialEq)]
pub struct Resume {
    pub instance: Instance,
    pub offset: Option<Offset>,
}

/// The query string of `GET /terminal`.
#[derive(Clone, Debug, PartialEq)]
pub struct TerminalRequest {
    pub target: Target,
    pub size: Option<Size>,
    pub pixels: Pixels,
    pub shell: ShellOptions,
    pub create: Option<bool>,
    /// Refuse, rather than join a shell that is running.
    pub exclusive: bool,
    pub resume: Option<Resume>,
    /// Attach to this shell and no other. Unlike `resume`, it takes the lead.
    pub instance: Option<Instance>,
    /// With either of those: its terminal has had the output up to here, but no longer shows it.
    pub since: Option<Offset>,
    pub read_only: bool,
    pub ack: bool,
    /// False for a client that is a pipe: it never leads and answers no query.
    pub tty: bool,
    /// Its terminal is out of sight, so what it is sent does not count as seen.
    pub hidden: bool,
    /// It follows a `switch` message.
    pub can_switch: bool,
    /// Send `heartbeat` messages, for a client that cannot see WebSocket pings.
    pub heartbeat: bool,
    /// End a resume with a repaint, for a client that drew over the screen.
    pub repaint: bool,
    /// Begin a resume with the start of the character or sequence that its offset is inside.
    pub whole: bool,
    /// Given by a client that counts its input.
    pub client: Option<ClientName>,
    /// The offset of the first input byte on this connection, if not the one that `hello` gives.
    pub input: Option<InputOffset>,
    /// The shell waits for this client however long it takes, as long as its link is alive.
    pub lossless: bool,
    pub fit: Option<Fit>,
    /// Give `setup` in `hello`.
    pub wants_setup: bool,
    /// Give `previous_screen` in `hello`.
    pub wants_previous_screen: bool,
    pub caller: Caller,
}

impl TerminalRequest {
    pub fn new(target: Target) -> Self {
        Self {
            target,
            size: None,
            pixels: Pixels::default(),
            shell: ShellOptions::default(),
            create: None,
            exclusive: false,
            resume: None,
            instance: None,
            since: None,
            can_switch: false,
            read_only: false,
            ack: false,
            tty: true,
            hidden: false,
            heartbeat: false,
            repaint: false,
            whole: false,
            client: None,
            input: None,
            lossless: false,
            fit: None,
            wants_setup: false,
            wants_previous_screen: false,
            caller: Caller::default(),
        }
    }

    pub fn to_query(&self) -> String {
        let flag = |on: bool| u8::from(on).to_string();
        let known = |pixels: u16| (pixels > 0).then(|| pixels.to_string());
        let resume = self.resume.as_ref().map(|resume| match resume.offset {
            Some(offset) => format!("{}:{offset}", resume.instance),
            None => resume.instance.to_string(),
        });
        let single = [
            ("box", Some(self.target.box_name.clone())),
            ("session", Some(self.target.session.clone())),
            ("cols", self.size.map(|size| size.cols.to_string())),
            ("rows", self.size.map(|size| size.rows.to_string())),
            ("width", known(self.pixels.width)),
            ("height", known(self.pixels.height)),
            ("cwd", self.shell.cwd.clone()),
            ("term", self.shell.term.clone()),
            ("keep", self.shell.keep.map(|keep| keep.to_string())),
            ("durable", self.shell.durable.map(flag)),
            ("keep_while_busy", self.shell.keep_while_busy.map(flag)),
            ("buffer", self.shell.buffer.map(|size| size.to_string())),
            ("record", self.shell.record.then(|| flag(true))),
            ("setup", self.wants_setup.then(|| flag(true))),
            ("previous_screen", self.wants_previous_screen.then(|| flag(true))),
            ("create", self.create.map(flag)),
            ("exclusive", self.exclusive.then(|| flag(true))),
            ("resume", resume),
            ("instance", self.instance.as_ref().map(Instance::to_string)),
            ("since", self.since.map(|offset| offset.to_string())),
            ("switch", self.can_switch.then(|| flag(true))),
            ("read_only", Some(flag(self.read_only))),
            ("ack", Some(flag(self.ack))),
            ("tty", Some(flag(self.tty))),
            ("hidden", self.hidden.then(|| flag(true))),
            ("heartbeat", Some(flag(self.heartbeat))),
            ("repaint", Some(flag(self.repaint))),
            ("whole", self.whole.then(|| flag(true))),
            ("client", self.client.as_ref().map(|name| name.0.clone())),
            ("input", self.input.map(|offset| offset.to_string())),
            ("lossless", Some(flag(self.lossless))),
            ("fit", self.fit.map(|fit| fit.name().into())),
            ("caller_agent", self.caller.agent.clone()),
            ("caller_dir", self.caller.dir.clone()),
            ("caller_instance", self.caller.instance.as_ref().map(Instance::to_string)),
        ];
        let env =
            self.shell.env.iter().map(|(name, value)| ("env", Some(format!("{name}={value}"))));
        let cmd = self.shell.cmd.iter().map(|word| ("cmd", Some(word.clone())));
        let labels =
            self.shell.labels.iter().map(|(key, value)| ("label", Some(format!("{key}={value}"))));
        super::encode_query(single.into_iter().chain(env).chain(cmd).chain(labels))
    }

    pub fn from_query(query: &super::QueryString, target: Target) -> Result<Self, ApiError> {
        let env = query.all("env").map(super::parse_env).collect::<Result<_, _>>();
        let resume = query.parsed_with("resume", |text| {
            let (instance, offset) =
                text.split_once(':').map_or((text, None), |(i, o)| (i, Some(o)));
            let offset = offset.map(str::parse).transpose().map_err(|_| "write INSTANCE:OFFSET")?;
            Ok::<_, &str>(Resume { instance: Instance(instance.into()), offset })
        })?;
        Ok(Self {
            target,
            size: super::size_from(query.parsed("cols")?, query.parsed("rows")?)?,
            pixels: Pixels {
                width: query.parsed("width")?.unwrap_or(0),
                height: query.parsed("height")?.unwrap_or(0),
            },
            shell: ShellOptions {
                cwd: query.text("cwd"),
                env: env?,
                cmd: query.all("cmd").map(Into::into).collect(),
                term: query.text("term"),
                keep: query.parsed::<Keep>("keep")?,
                durable: query.flag("durable")?,
                keep_while_busy: query.flag("keep_while_busy")?,
                record: query.is_on("record")?,
                buffer: query.parsed("buffer")?,
                labels: query.all("label").map(super::parse_label).collect::<Result<_, _>>()?,
            },
            create: query.flag("create")?,
            exclusive: query.is_on("exclusive")?,
            resume,
            instance: query.text("instance").map(Instance),
            since: query.parsed("since")?,
            can_switch: query.is_on("switch")?,
            read_only: query.is_on("read_only")?,
            ack: query.is_on("ack")?,
            tty: query.flag("tty")?.unwrap_or(true),
            hidden: query.is_on("hidden")?,
            heartbeat: query.is_on("heartbeat")?,
            repaint: query.is_on("repaint")?,
            whole: query.is_on("whole")?,
            client: query.parsed("client")?,
            input: query.parsed("input")?,
            lossless: query.is_on("lossless")?,
            fit: query.parsed_with("fit", Fit::parse)?,
            wants_setup: query.is_on("setup")?,
            wants_previous_screen: query.is_on("previous_screen")?,
            caller: Caller {
                agent: query.text("caller_agent"),
                dir: query.text("caller_dir"),
                instance: query.text("caller_instance").map(Instance),
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::QueryString;
    use proptest::prelude::*;

    #[test]
    fn unknown_types_and_fields_are_ignored() {
        let parse = |text| serde_json::from_str::<ClientMessage>(text).unwrap();
        assert_eq!(parse(r#"{"type":"wave"}"#), ClientMessage::Unknown);
        assert_eq!(
            parse(r#"{"type":"ack","offset":3,"x":1}"#),
            ClientMessage::Ack { offset: Offset(3) }
        );
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]
        #[test]
        fn any_text_survives_the_query_string(cwd in ".+", value in ".*", cmd: Vec<String>) {
            let mut request = TerminalRequest::new("ssh:a@b:22/x".parse().unwrap());
            let env = [("NAME".to_owned(), value)].into();
            request.shell = ShellOptions { cwd: Some(cwd), env, cmd, ..Default::default() };
            request.resume = Some(Resume { instance: Instance("abc".into()), offset: Some(Offset(7)) });
            let query = QueryString::parse(&request.to_query());
            prop_assert_eq!(TerminalRequest::from_query(&query, query.target().unwrap()), Ok(request));
        }
    }
}
