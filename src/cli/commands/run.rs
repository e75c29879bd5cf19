//! `boxterm run`: runs a command in a kept shell, and follows it to its end.

use std::cell::OnceCell;
use std::io::{IsTerminal, Read, Write, stdin};
use std::time::{Duration, SystemTime};

use anyhow::{Context as _, Result, bail, ensure};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, timeout, timeout_at};

use crate::cli::autostart::{ensure_server, start_on_demand};
use crate::cli::caller::{caller, with_caller_env};
use crate::cli::common_args::ShellArgs;
use crate::cli::context::Context;
use crate::cli::output::{print, print_json, print_message};
use crate::client::{Client, ClientError, EarlyConnection, Lines, Outage, Reconnect, SessionRef};
use crate::os::random_hex;
use crate::protocol::{
    DEAD_LINK_AFTER, ErrorCode, Instance, MAX_RUN_INPUT, MAX_SCRIPT, Offset, RunBody, RunEnd,
    RunId, RunMessage, STATUS_TIMEOUT, ShellOptions, Target, TerminalRequest, check_script,
    parse_duration, quote,
};

/// Well within the time that the server remembers a run, so that asking again cannot run it twice.
const BACK_WITHIN: Duration = Duration::from_secs(300);
const GAVE_UP: &str = "gave up after 5 minutes; the command may still be running";
/// After the timeout, the server takes this long at most to stop the command.
const SERVER_SLACK: Duration = Duration::from_secs(6);
/// For a request that we can do without, and for any once that slack is over.
const BRIEFLY: Duration = Duration::from_secs(2);

// The arguments of `run`.
#[derive(clap::Args)]
#[command(mut_arg("cmd", |arg| arg.value_name("COMMAND").help(
    "One argument is shell text, and several are words; with none, standard input is the script"
)))]
pub struct Args {
    /// BOX or BOX/NAME
    target: Target,
    /// Interrupt the command, or stop waiting for a turn, after this long; the status is then 124
    ///
    /// The command gets Ctrl-C, another after 2 s, and Ctrl-\ after 3 s. After 4 s it is left running,
    /// and run says so.
    #[arg(long, value_name = "DUR", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Give standard input to the command. It is read to its end first, and may be 12 MiB
    ///
    /// The box needs base64, and room in /tmp or /dev/shm.
    #[arg(long, requires = "cmd")]
    stdin: bool,
    /// Print the output, the status and how long it took as JSON, at the end
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    shell: ShellArgs,
}

/// What `--json` prints.
#[derive(Serialize)]
struct RunReport {
    output: String,
    #[serde(flatten)]
    end: RunEnd,
}

pub async fn run(args: Args, context: &Context) -> Result<u8> {
    let mut shell = ShellOptions::from(args.shell);
    let body = read_script(&std::mem::take(&mut shell.cmd), args.stdin)?;
    let client = with_caller_env(context.client()?);
    if args.stdin {
        ensure_server(context, &client).await?;
        client.check_release("--stdin").await?;
    }
    let (target, caller) = (args.target.clone(), caller(&client));
    let request = TerminalRequest { shell, caller, ack: true, ..TerminalRequest::new(target) };
    let (call, mut output) = (RunCall::new(client, request, body, args.timeout), Vec::new());
    let early = call.client.connect_early();
    let take = async |bytes: Vec<u8>| match args.json {
        true => Ok(output.write_all(&bytes)?),
        // On a thread of its own, so that Ctrl-C is handled while the output is blocked.
        false => tokio::task::spawn_blocking(|| print(bytes)).await?,
    };
    let ended = tokio::select! {
        biased;
        signalled = pass_on_signals(&call) => signalled.map(Err),
        end = call.follow(context, take) => end.map(Ok),
    };
    // It must not go on printing for a reader that has gone.
    let is_abandoned = ended.as_ref().is_err_and(|error| !error.is::<ClientError>());
    call.leave(is_abandoned, early).await;
    let end = match ended? {
        Ok(end) => end,
        Err(status) => return Ok(status),
    };
    if let Some(message) = &end.message {
        print_message(&format!(
            "{}{}: {message}",
            if end.failed { "error: " } else { "" },
            args.target
        ));
    }
    let status = end.status;
    if args.json {
        let output = String::from_utf8(output).unwrap_or_else(|error| {
            print_message("warning: some of the output is not UTF-8, and stands as U+FFFD; without --json it is exact");
            String::from_utf8_lossy(error.as_bytes()).into()
        });
        print_json(&RunReport { output, end })?;
    }
    Ok(status)
}

/// Each interrupts the command. Returns our exit status, once we are to stop waiting for it.
async fn pass_on_signals(call: &RunCall) -> Result<u8> {
    let [interrupt, terminate] = [SignalKind::interrupt(), SignalKind::terminate()];
    let (mut interrupts, mut terminations) = (signal(interrupt)?, signal(terminate)?);
    let mut is_first = true;
    loop {
        let kind = tokio::select! {
            _ = interrupts.recv() => interrupt,
            _ = terminations.recv() => terminate,
        };
        let is_passed_on = call.interrupt().await;
        if !is_passed_on || kind == terminate || !std::mem::take(&mut is_first) {
            print_message("the command may still be running in the shell");
            return Ok(128 + kind.as_raw_value() as u8);
        }
    }
}

/// `words` are the command. With none, standard input is the script.
pub fn read_script(words: &[String], passes_input: bool) -> Result<RunBody> {
    let mut bytes = match words {
        [] => {
            let script = read_all("the script", MAX_SCRIPT)?;
            // Before it is made any shorter, since the end of a long one has not been read.
            check_script(&script)?;
            without_editor_marks(script)
        }
        [text] => text.clone().into(),
        words => Vec::from_iter(words.iter().map(|word| as_word(word))).join(" ").into(),
    };
    check_script(&bytes)?;
    let mut input_len = None;
    if passes_input {
        let input = read_all("the command's input", MAX_RUN_INPUT)?;
        ensure!(
            input.len() <= MAX_RUN_INPUT,
            "the input is over {} MiB, so nothing was run",
            MAX_RUN_INPUT >> 20
        );
        input_len = Some(input.len());
        bytes.extend(input);
    } else if !words.is_empty() && !stdin().is_terminal() {
        warn_if_input_comes();
    }
    Ok(RunBody { bytes: bytes.into(), input_len })
}

fn as_word(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:,+@".contains(c));
    if is_plain && !word.is_empty() { word.into() } else { quote(word) }
}

/// Reads one byte past `limit`, if there is one.
fn read_all(what: &str, limit: usize) -> Result<Vec<u8>> {
    if stdin().is_terminal() {
        print_message(&format!("reading {what} from this terminal, up to Ctrl-D"));
    }
    let mut bytes = Vec::new();
    let read = stdin().take(limit as u64 + 1).read_to_end(&mut bytes);
    read.with_context(|| format!("cannot read {what} from standard input"))?;
    Ok(bytes)
}

/// Drops a byte order mark, and the carriage returns of a file in which every line ends in one.
fn without_editor_marks(script: Vec<u8>) -> Vec<u8> {
    let script = script.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&script);
    let lines = || script.split_inclusive(|&byte| byte == b'\n');
    match lines().all(|line| line.ends_with(b"\r\n") || !line.ends_with(b"\n")) {
        true => {
            Vec::from_iter(lines().flat_map(|line| {
                line.strip_suffix(b"\r\n").map_or([line, b""], |text| [text, b"\n"])
            }))
            .concat()
        }
        false => script.into(),
    }
}

/// It reads none of it, since that may be for whatever runs next, as in a `while read` loop.
fn warn_if_input_comes() {
    let warn = || {
        if rustix::io::ioctl_fionread(stdin()).is_ok_and(|len| len > 0) {
            print_message("warning: standard input is not used; --stdin gives it to the command");
        }
    };
    let is_readable = |within: Option<&Timespec>| {
        poll(&mut [PollFd::new(&stdin(), PollFlags::IN)], within).is_ok_and(|count| count > 0)
    };
    if is_readable(Some(&Timespec::default())) {
        warn();
    } else {
        std::thread::spawn(move || is_readable(None).then(warn));
    }
}

/// One run, as the `run` command follows it.
pub struct RunCall {
    client: Client,
    request: TerminalRequest,
    id: RunId,
    body: RunBody,
    began: Instant,
    until: Option<Instant>,
    /// The shell that has accepted it.
    instance: OnceCell<Instance>,
}

/// How far a call has got.
#[derive(Default)]
struct CallProgress {
    /// `None` until the command has begun.
    offset: Option<Offset>,
    /// A request was cut off, and may have been carried out.
    is_in_doubt: bool,
    /// By the wall clock, which goes on while this machine sleeps.
    received_at: Option<SystemTime>,
}

impl CallProgress {
    /// True if to send the script again might run it twice, as after this machine has slept.
    fn may_be_forgotten(&self) -> bool {
        let silence = self.received_at.and_then(|at| at.elapsed().ok());
        self.offset.is_none() && silence.is_some_and(|silence| silence > BACK_WITHIN)
    }
}

impl RunCall {
    pub fn new(
        client: Client,
        request: TerminalRequest,
        body: RunBody,
        timeout: Option<Duration>,
    ) -> Self {
        let (id, began) = (RunId(random_hex::<12>()), Instant::now());
        let until = timeout.map(|timeout| began + timeout);
        Self { client, request, id, body, began, until, instance: OnceCell::new() }
    }

    fn session(&self) -> SessionRef {
        SessionRef { target: self.request.target.clone(), instance: self.instance.get().cloned() }
    }

    /// Gives the output to `take`, each byte once.
    pub async fn follow(
        &self,
        context: &Context,
        mut take: impl AsyncFnMut(Vec<u8>) -> Result<()>,
    ) -> Result<RunEnd> {
        let (mut progress, mut may_start_server) = (CallProgress::default(), true);
        let mut reconnect = Reconnect::new(&self.client, Some(BACK_WITHIN));
        loop {
            let failure = match self.follow_once(&mut progress, &mut reconnect, &mut take).await {
                Ok(end) => return Ok(end),
                Err(error) => error.downcast::<ClientError>()?,
            };
            if self.until.is_some_and(|until| Instant::now() >= until + SERVER_SLACK)
                && failure.may_pass()
            {
                let message = Some(format!("timed out, with no word from the server: {failure}"));
                let duration_ms = self.began.elapsed().as_millis() as u64;
                return Ok(RunEnd {
                    status: STATUS_TIMEOUT,
                    timed_out: true,
                    duration_ms,
                    failed: false,
                    message,
                });
            }
            let is_accepted = self.instance.get().is_some();
            match &failure {
                // Only now, since to ask first whether there is a server would slow every run.
                ClientError::NoServer { .. } | ClientError::Away(_)
                    if std::mem::take(&mut may_start_server)
                        && !is_accepted
                        && !progress.is_in_doubt =>
                {
                    start_on_demand(context, &self.client).await?;
                    continue;
                }
                // The request that was cut off started nothing, so the next may start a shell.
                _ if failure.is(ErrorCode::UnknownSession) && progress.is_in_doubt => {
                    progress.is_in_doubt = false;
                    continue;
                }
                _ if failure.is(ErrorCode::Restarting) => {}
                // With no sign of a server, it is more likely a wrong address than a broken link.
                _ if !is_accepted && reconnect.outage.as_ref().is_some_and(Outage::is_long) => {
                    bail!(failure)
                }
                ClientError::Cut(_) => progress.is_in_doubt = true,
                _ if failure.may_pass() && (is_accepted || progress.is_in_doubt) => {}
                _ => bail!(failure),
            }
            if progress.may_be_forgotten() {
                return Err(failure).context(GAVE_UP);
            }
            reconnect.retry(failure).await.context(GAVE_UP)?;
        }
    }

    async fn follow_once(
        &self,
        progress: &mut CallProgress,
        reconnect: &mut Reconnect<'_>,
        take: &mut impl AsyncFnMut(Vec<u8>) -> Result<()>,
    ) -> Result<RunEnd> {
        let mut lines = self.within(2 * DEAD_LINK_AFTER, self.connect(progress)).await?;
        let (mut acked, mut window) = (progress.offset.unwrap_or_default(), u64::MAX);
        // Output is read while an acknowledgement is on its way, which to a far server takes long.
        let mut acking = FuturesUnordered::new();
        loop {
            if let Some(offset) =
                progress.offset.filter(|&offset| offset - acked >= window && acking.is_empty())
            {
                acked = offset;
                let ack =
                    async move { self.client.ack_run(&self.session(), &self.id, offset).await };
                acking.push(self.within(DEAD_LINK_AFTER, ack));
            }
            let line = tokio::select! {
                biased;
                Some(answer) = acking.next() => {
                    answer?;
                    continue;
                }
                line = self.within(DEAD_LINK_AFTER, lines.next_line()) => line?,
            };
            let Some(line) = line else {
                bail!(ClientError::Cut("the server went away".to_owned().into()))
            };
            progress.received_at = Some(SystemTime::now());
            reconnect.note_connected();
            match serde_json::from_slice(&line)? {
                RunMessage::Accepted { instance, created, ack_every, warning, .. } => {
                    window = ack_every;
                    if self.instance.set(instance).is_ok() {
                        self.warn_of_start(created || progress.is_in_doubt, warning);
                    }
                }
                RunMessage::Waiting { message, .. } => {
                    print_message(&format!("waiting for {}: {message}", self.request.target))
                }
                RunMessage::Started { offset } => (progress.offset, acked) = (Some(offset), offset),
                RunMessage::Output { data, offset } => {
                    take(data.into_bytes()?).await?;
                    progress.offset = Some(offset);
                }
                RunMessage::End(end) => return Ok(end),
                RunMessage::Error(error) => bail!(ClientError::Refused(error)),
                RunMessage::Heartbeat | RunMessage::Unknown => {}
            }
        }
    }

    async fn connect(&self, progress: &CallProgress) -> Result<Lines, ClientError> {
        if let Some(offset) = progress.offset {
            return self.client.follow_run(&self.session(), &self.id, offset).await;
        }
        // If the command has ended its shell, a new one must not run it again.
        let (instance, create) =
            (self.instance.get().cloned(), progress.is_in_doubt.then_some(false));
        let request = TerminalRequest { instance, create, ..self.request.clone() };
        let left = self.until.map(|until| until.saturating_duration_since(Instant::now()));
        self.client.start_run(&request, &self.id, left, self.body.clone()).await
    }

    /// Waits for the server up to `limit`, and not long past the timeout.
    async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, ClientError>>,
    ) -> Result<T, ClientError> {
        let now = Instant::now();
        let last = self.until.map(|until| (until + SERVER_SLACK).max(now + BRIEFLY));
        let silent =
            || ClientError::Cut(format!("{} has gone silent", self.client.endpoint).into());
        timeout_at(last.map_or(now + limit, |last| last.min(now + limit)), work)
            .await
            .map_err(|_| silent())?
    }

    fn warn_of_start(&self, is_new: bool, warning: Option<String>) {
        warning.iter().for_each(|warning| print_message(&format!("warning: {warning}")));
        let shell = &self.request.shell;
        let given = [("--cwd", shell.cwd.is_some()), ("--env", !shell.env.is_empty())];
        for (flag, _) in given.iter().filter(|(_, is_given)| *is_given && !is_new) {
            print_message(&format!(
                "warning: {} was running already, so {flag} was not applied",
                self.request.target
            ));
        }
    }

    /// False if the request did not reach the server.
    pub async fn interrupt(&self) -> bool {
        matches!(
            timeout(BRIEFLY, self.client.interrupt_run(&self.session(), &self.id)).await,
            Ok(Ok(()))
        )
    }

    /// Lets the server forget the run. If this request fails, it forgets after a timeout.
    pub async fn leave(&self, interrupts: bool, early: Option<EarlyConnection>) {
        if self.instance.get().is_some() && (!interrupts || self.interrupt().await) {
            let _ = timeout(BRIEFLY, self.client.leave_run(&self.session(), &self.id, early)).await;
        }
    }
}
