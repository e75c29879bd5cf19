//! Arguments that several commands share, or that code which reads `args.rs` needs too.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{ValueEnum, ValueHint};

use super::output::print_message;
use crate::client::{Client, SessionRef};
use crate::protocol::{
    BoxName, BufferSize, Instance, Invalid, Keep, ShellOptions, Target, check_env_name, hinted,
    parse_env, parse_label, split_server,
};

// The options that every command takes.
#[derive(Default, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The server's Unix socket [env: BOXTERM_SOCKET]
    #[arg(long, global = true, value_name = "PATH")]
    pub socket: Option<PathBuf>,
    /// Use the server of this name in the config, or at this ssh://, ws:// or wss:// URL [env: BOXTERM_SERVER]
    #[arg(long, global = true, value_name = "NAME|URL", value_hint = ValueHint::Url)]
    pub server: Option<String>,
    /// Read the token from this file [env: BOXTERM_TOKEN holds the token itself]
    #[arg(long, global = true, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// Trust this PEM certificate authority for wss:// [env: BOXTERM_CA_FILE]
    #[arg(long, global = true, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// The config file [env: BOXTERM_CONFIG]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

// What a new shell may be given.
#[derive(Default, PartialEq, clap::Args)]
pub struct ShellArgs {
    /// Start in this directory of the box
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    cwd: Option<String>,
    /// Set a variable, or with K alone copy it from your environment; may be repeated
    #[arg(short, long, value_name = "K=V", value_parser = variable)]
    env: Vec<(String, Option<String>)>,
    /// Keep the shell this long with no client, or never end it [default: 10m after its last job, and at most 24h]
    #[arg(long, value_name = "DUR|never")]
    keep: Option<Keep>,
    /// Pause that timer while a job is running or output keeps coming
    #[arg(long, overrides_with = "no_keep_while_busy")]
    keep_while_busy: bool,
    /// Let that timer run even during a job, overriding the config
    #[arg(long)]
    no_keep_while_busy: bool,
    /// Keep this much output, such as 8MiB
    #[arg(long, value_name = "SIZE")]
    buffer: Option<BufferSize>,
    /// Write its output to a file on the server, for `recordings`
    #[arg(long)]
    record: bool,
    /// Mark the session, for `ls --label`; may be repeated
    #[arg(long, value_name = "K=V", value_parser = parse_label)]
    label: Vec<(String, String)>,
    /// Keep an ssh or Kubernetes shell running if the connection to its box is lost; needs Python
    /// there
    #[arg(long, overrides_with = "no_durable")]
    durable: bool,
    /// Do not make the shell durable, overriding the config
    #[arg(long)]
    no_durable: bool,
    /// Run this instead of a shell
    #[arg(last = true, value_name = "CMD")]
    cmd: Vec<String>,
}

impl From<ShellArgs> for ShellOptions {
    fn from(args: ShellArgs) -> Self {
        Self {
            cwd: args.cwd,
            env: variables_that_are_set(args.env),
            cmd: args.cmd,
            term: std::env::var("TERM").ok(),
            keep: args.keep,
            keep_while_busy: switch(args.keep_while_busy, args.no_keep_while_busy),
            durable: switch(args.durable, args.no_durable),
            record: args.record,
            buffer: args.buffer,
            labels: args.label.into_iter().collect(),
        }
    }
}

/// Warns of the others.
pub fn variables_that_are_set(env: Vec<(String, Option<String>)>) -> BTreeMap<String, String> {
    let if_set = |(name, value): (String, Option<String>)| {
        if value.is_none() {
            print_message(&format!("warning: {name} is not set here, so -e does not pass it on"));
        }
        Some((name, value?))
    };
    env.into_iter().filter_map(if_set).collect()
}

/// `NAME=VALUE`, or `NAME` with the value that it has here, if any.
pub fn variable(text: &str) -> anyhow::Result<(String, Option<String>)> {
    if text.contains('=') {
        return Ok(parse_env(text).map(|(name, value)| (name, Some(value)))?);
    }
    check_env_name(text)?;
    let value = std::env::var_os(text).map(|value| value.into_string()).transpose();
    Ok((text.into(), value.map_err(|_| anyhow::anyhow!("the value of {text} is not UTF-8"))?))
}

/// From `--FLAG` and `--no-FLAG`. `None` if neither was given.
pub fn switch(on: bool, off: bool) -> Option<bool> {
    (on || off).then_some(on)
}

/// The same, where `SERVER::` alone stands for all of its boxes, and gives an empty name.
pub fn box_or_server(text: &str) -> Result<String, Invalid> {
    if matches!(split_server(text), (Some(_), "")) { Ok(String::new()) } else { box_name(text) }
}

/// It drops any `SERVER::`, which the [`Context`](super::context::Context) has.
pub fn box_name(text: &str) -> Result<String, Invalid> {
    let (_, text) = split_server(text);
    let explain = |invalid| Target::in_other_form(text).map_or(invalid, Invalid::OtherForm);
    BoxName::parse(text).map(|_| text.into()).map_err(explain)
}

/// A shell that there is a completion script for.
#[derive(Clone, Copy, ValueEnum)]
pub enum CompletionShell {
    Bash,
    Zsh,
    Fish,
}

/// What an argument completes to.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum NameKind {
    Live,
    /// With those that have ended.
    Known,
    Boxes,
    Both,
}

// The arguments of `completions`.
#[derive(clap::Args)]
pub struct CompletionsArgs {
    #[arg(required_unless_present = "names")]
    pub shell: Option<CompletionShell>,
    /// List names, as the scripts do when Tab is pressed
    #[arg(long, hide = true)]
    pub names: Option<NameKind>,
    /// What has been typed of the name
    #[arg(long, hide = true, default_value = "", allow_hyphen_values = true)]
    pub word: String,
}

pub const EXAMPLES_HEADING: &str = "Examples:";

pub fn examples(examples: &[(&str, &str)]) -> String {
    let lines = examples.iter().map(|(purpose, command)| format!("\n  # {purpose}\n  {command}"));
    lines.fold(EXAMPLES_HEADING.into(), |text: String, example| text + &example)
}

// Which shell of a name a command is for.
#[derive(clap::Args)]
pub struct ShellChoice {
    /// BOX or BOX/NAME
    pub target: Target,
    /// The shell of that name with this id, as `ls --all --json` gives it
    #[arg(long, value_name = "ID")]
    instance: Option<String>,
    /// The shell of that name before the latest
    #[arg(long, conflicts_with = "instance")]
    previous: bool,
}

impl ShellChoice {
    pub async fn resolve(&self, client: &Client) -> Result<SessionRef> {
        let target = self.target.clone();
        if !self.previous {
            return Ok(SessionRef { target, instance: self.instance.clone().map(Instance) });
        }
        let latest = client.session(&target.clone().into()).await?.instance;
        let all = client.sessions(Some(target.box_name.clone()), usize::MAX).await?;
        let mut earlier = all.iter().skip_while(|info| info.instance != latest);
        match earlier.find(|info| info.session == target.session && info.instance != latest) {
            Some(info) => Ok(info.into()),
            None => bail!(hinted(
                format!("no earlier shell of {target} is known"),
                "without --previous, the name reaches its latest shell, even one that has ended"
            )),
        }
    }
}
