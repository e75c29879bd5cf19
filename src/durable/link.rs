//! One link: an ssh or kubectl process, from its start, through sending the holder's program, to frames.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use memchr::memmem;
use rustix::io::ioctl_fionbio;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use super::frames::{Decoder, FromHolder, ToHolder};
use super::protocol::{BridgePlan, Dialer, PLAN_VARIABLE};
use super::relay::{Poller, Readable};
use crate::durable;
use crate::os::sys;
use crate::protocol::printable;

/// For `sh`, in the box. It is stored with each session, so it must work with any later holder. The
/// program is sent only when Python is known to be reading: a forced command might take it for input.
pub const BOOTSTRAP: &str = concat!(
    r#"for p in python3 python /usr/libexec/platform-python; do "#,
    // A shim such as pyenv's would leave its own variables in the shell, so it only names the program.
    r#"p=$("$p" -ISc "import sys; sys.version_info < (3, 6) or print(sys.executable)" </dev/null 2>/dev/null); "#,
    r#"[ -x "$p" ] && exec "$p" -ISc "import json, os, sys; os.write(1, b'[boxterm link: %s]' % b'ready'); "#,
    r#"exec(json.loads(sys.stdin.buffer.readline().decode()))" boxterm-holder "$LC_CTYPE"; done; "#,
    r#"echo "a durable shell needs Python 3.6 or later in the box, which has none" >&2; exit 127"#,
);
const READY: &[u8] = b"[boxterm link: ready]";
const HOLDER: &str = include_str!("holder.py");
/// How much of the command's own output is kept, and how many lines of it explain its exit.
const MAX_MESSAGE_LEN: usize = 4096;
const MESSAGE_LINES: usize = 3;
const ERROR_TEXT_WITHIN: Duration = Duration::from_millis(200);

/// The holder answers any frame within 0.2 s.
const FIRST_PATIENCE: Duration = Duration::from_secs(3);
const MAX_PATIENCE: Duration = Duration::from_secs(48);
const IDLE_GAP: Duration = Duration::from_secs(10);
/// While there is output. The holder stops waiting for a link that has been silent for 3 s.
const BUSY_GAP: Duration = Duration::from_millis(500);

/// What a link has printed: text from ssh or kubectl itself, or a frame from the holder.
pub enum LinkEvent<'a> {
    /// What a login script or ssh itself printed.
    Text { bytes: &'a [u8], is_stderr: bool },
    /// With how much input the shell has had.
    Frame(FromHolder<'a>, u64),
}

/// How far a link has got in starting the holder.
enum LinkStage {
    /// With the output since the last line break, and what to send next.
    LoggingIn {
        line: Vec<u8>,
        request: Value,
    },
    Framed(Decoder),
}

/// Dropping it ends the command.
pub struct Link {
    child: Child,
    stdin: ChildStdin,
    stdout: ChildStdout,
    /// `None` once it has closed.
    stderr: Option<ChildStderr>,
    stage: LinkStage,
    unsent: Vec<u8>,
    said: Vec<u8>,
}

impl Link {
    /// The link that starts the holder. It has the session's terminal, for its questions.
    pub fn first(plan: &BridgePlan, start: Value, terminal: BorrowedFd<'_>) -> io::Result<Self> {
        let mut command = command(&plan.holder.dialer, &plan.holder.dialer.first);
        sys::spawn_in_foreground(&mut command, terminal.try_clone_to_owned()?);
        Self::spawn(command, json!({"id": plan.holder.id, "start": start}))
    }

    /// A link to a holder that is running, after `failures` that failed.
    pub fn again(plan: &BridgePlan, failures: usize) -> io::Result<Self> {
        let dialer = &plan.holder.dialer;
        let mut command = command(
            dialer,
            dialer.later.get(failures % dialer.later.len().max(1)).unwrap_or(&dialer.first),
        );
        durable::offer(&mut command, plan);
        sys::spawn_without_terminal(&mut command);
        Self::spawn(command, json!({"id": plan.holder.id, "start": null}))
    }

    fn spawn(mut command: Command, request: Value) -> io::Result<Self> {
        let mut child = command.spawn().map_err(|error| {
            io::Error::other(format!("cannot run {}: {error}", command.get_program().display()))
        })?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr) = pipes.expect("all three are piped");
        for pipe in [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()] {
            ioctl_fionbio(pipe, true)?;
        }
        let stage = LinkStage::LoggingIn { line: Vec::new(), request };
        Ok(Self {
            child,
            stdin,
            stdout,
            stderr: Some(stderr),
            stage,
            unsent: Vec::new(),
            said: Vec::new(),
        })
    }

    pub fn watch<'a>(&'a self, poller: &mut Poller<'a>) {
        poller.read(self.stdout.as_fd());
        self.stderr.iter().for_each(|stderr| poller.read(stderr.as_fd()));
        if !self.is_flushed() {
            poller.write(self.stdin.as_fd());
        }
    }

    pub fn send(&mut self, frame: &ToHolder<'_>, written: u64) {
        frame.encode(written, &mut self.unsent);
    }

    pub fn is_flushed(&self) -> bool {
        self.unsent.is_empty()
    }

    /// A failure shows in [`Self::receive`], after all that had come.
    pub fn flush(&mut self) {
        if !self.is_flushed() {
            match self.stdin.write(&self.unsent) {
                Ok(len) => drop(self.unsent.drain(..len)),
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.unsent.clear(),
                Err(_) => {}
            }
        }
    }

    /// Reads once. The error says why the link has ended.
    pub fn receive(
        &mut self,
        ready: &Readable,
        buffer: &mut [u8],
        mut receive: impl FnMut(LinkEvent<'_>),
    ) -> Result<(), String> {
        if self.stderr.as_ref().is_some_and(|stderr| ready.has(stderr)) {
            receive(LinkEvent::Text { bytes: self.read_stderr(buffer), is_stderr: true });
        }
        if !ready.has(&self.stdout) {
            return Ok(());
        }
        let mut bytes = match self.stdout.read(buffer) {
            Ok(0) => return Err(self.last_words(buffer, receive)),
            Ok(len) => &buffer[..len],
            Err(_) => return Ok(()),
        };
        match &mut self.stage {
            LinkStage::Framed(decoder) => {
                while let Some((frame, typed)) =
                    decoder.next(&mut bytes).map_err(|error| error.to_string())?
                {
                    receive(LinkEvent::Frame(frame, typed));
                }
            }
            LinkStage::LoggingIn { line, request } => {
                line.extend(bytes);
                let ready_at = memmem::find(line, READY);
                let whole_lines = memchr::memrchr(b'\n', line).map_or(0, |at| at + 1);
                let len =
                    ready_at.unwrap_or(whole_lines.max(line.len().saturating_sub(MAX_MESSAGE_LEN)));
                receive(LinkEvent::Text { bytes: line.drain(..len).as_slice(), is_stderr: false });
                if ready_at.is_some() {
                    self.unsent = format!("{}\n{request}\n", json!(HOLDER)).into();
                    (self.stage, self.said) = (LinkStage::Framed(Decoder::default()), Vec::new());
                }
            }
        }
        Ok(())
    }

    fn read_stderr<'a>(&mut self, buffer: &'a mut [u8]) -> &'a [u8] {
        let read = self.stderr.as_mut().and_then(|stderr| stderr.read(buffer).ok());
        self.stderr.take_if(|_| read == Some(0));
        let bytes = &buffer[..read.unwrap_or(0)];
        self.said.extend(bytes);
        self.said.drain(..self.said.len().saturating_sub(MAX_MESSAGE_LEN));
        bytes
    }

    fn last_words(&mut self, buffer: &mut [u8], mut receive: impl FnMut(LinkEvent<'_>)) -> String {
        // Its error message may come after its output ends, and a process that it left may keep the
        // pipe open.
        let until = Instant::now() + ERROR_TEXT_WITHIN;
        while let Some(stderr) = self.stderr.as_ref().filter(|_| Instant::now() < until) {
            let mut poller = Poller::default();
            poller.read(stderr.as_fd());
            poller.wait(Some(until));
            receive(LinkEvent::Text { bytes: self.read_stderr(buffer), is_stderr: true });
        }
        let said = String::from_utf8_lossy(&self.said);
        let lines = said
            .lines()
            .map(printable)
            .filter(|line| !line.trim().is_empty() && !line.starts_with("debug"));
        match (&lines.collect::<Vec<_>>()[..], &self.stage) {
            ([], LinkStage::LoggingIn { .. }) => "the connection closed before Python ran".into(),
            ([], LinkStage::Framed(_)) => "the connection closed".into(),
            (lines, _) => lines[lines.len().saturating_sub(MESSAGE_LINES)..].join(" "),
        }
    }

    pub fn was_refused(&self, plan: &BridgePlan) -> bool {
        let says = |words: &String| memmem::find(&self.said, words.as_bytes()).is_some();
        matches!(self.stage, LinkStage::LoggingIn { .. })
            && plan.holder.dialer.refusals.iter().any(says)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // Its group has any proxy that it runs, and any askpass.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::HUP);
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn command(dialer: &Dialer, argv: &[String]) -> Command {
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).env_remove(PLAN_VARIABLE);
    for (name, value) in &dialer.variables {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    if dialer.dir.is_dir() {
        command.current_dir(&dialer.dir);
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// When to ping a link, and when its silence means that it is down. It reads no clock.
pub struct Keepalive {
    idle_gap: Duration,
    sent_at: Instant,
    is_busy: bool,
    unanswered_since: Option<Instant>,
    is_silent: bool,
    /// It doubles while links stay silent from their start, as one that is only slow may.
    patience: Duration,
}

impl Keepalive {
    /// `timeout` is the holder's, which an idle link must not reach.
    pub fn new(timeout: Duration, now: Instant) -> Self {
        Self {
            idle_gap: IDLE_GAP.min(timeout / 3),
            sent_at: now,
            is_busy: false,
            unanswered_since: None,
            is_silent: false,
            patience: FIRST_PATIENCE,
        }
    }

    pub fn begin_link(&mut self) {
        (self.unanswered_since, self.is_silent) = (None, false);
    }

    pub fn note_sent(&mut self, now: Instant) {
        (self.sent_at, self.is_busy) = (now, false);
        self.unanswered_since.get_or_insert(now);
    }

    pub fn note_received(&mut self) {
        (self.unanswered_since, self.is_silent, self.patience) = (None, false, FIRST_PATIENCE);
    }

    /// Output has come or is waiting, or someone wants to know that the link works.
    pub fn note_busy(&mut self) {
        self.is_busy = true;
    }

    fn ping_at(&self) -> Instant {
        self.sent_at + if self.is_busy { BUSY_GAP.min(self.idle_gap) } else { self.idle_gap }
    }

    pub fn needs_ping(&self, now: Instant) -> bool {
        now >= self.ping_at()
    }

    fn silent_at(&self) -> Option<Instant> {
        self.unanswered_since.filter(|_| !self.is_silent).map(|since| since + self.patience)
    }

    /// True once for each silence.
    pub fn take_silence(&mut self, now: Instant) -> bool {
        let is_new = self.silent_at().is_some_and(|at| now >= at);
        if is_new {
            (self.is_silent, self.patience) = (true, (self.patience * 2).min(MAX_PATIENCE));
        }
        is_new
    }

    pub fn is_silent(&self) -> bool {
        self.is_silent
    }

    pub fn deadline(&self) -> Instant {
        self.silent_at().map_or(self.ping_at(), |at| at.min(self.ping_at()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_secs(86_400);

    /// How many seconds after a frame an unanswering link is taken for silent.
    fn secs_to_silence(keepalive: &mut Keepalive, start: Instant) -> u64 {
        keepalive.begin_link();
        let mut now = start;
        keepalive.note_sent(now);
        while !keepalive.take_silence(now) {
            now = keepalive.deadline();
            if keepalive.needs_ping(now) {
                keepalive.note_sent(now);
            }
        }
        (now - start).as_secs()
    }

    #[test]
    fn a_link_is_silent_after_three_seconds_and_later_if_the_last_never_spoke() {
        let now = Instant::now();
        let mut keepalive = Keepalive::new(DAY, now);
        assert_eq!([(); 6].map(|()| secs_to_silence(&mut keepalive, now)), [3, 6, 12, 24, 48, 48]);
        keepalive.note_received();
        assert!(!keepalive.is_silent());
        assert_eq!(secs_to_silence(&mut keepalive, now), 3);
    }

    #[test]
    fn pings_are_rare_when_idle_and_still_beat_the_holders_timeouts() {
        let now = Instant::now();
        let mut keepalive = Keepalive::new(DAY, now);
        assert_eq!(keepalive.deadline() - now, IDLE_GAP);
        keepalive.note_busy();
        assert_eq!(keepalive.deadline() - now, BUSY_GAP);
        assert_eq!(
            Keepalive::new(Duration::from_secs(6), now).deadline() - now,
            Duration::from_secs(2)
        );
    }
}
