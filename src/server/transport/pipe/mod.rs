//! A pipe into a box: its transport with no terminal, running one command.

mod sections;
mod task;

use std::time::Duration;

use rustix::process::{Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin};
use tokio::time::{sleep, timeout};

use sections::{Sections, new_mark};
use task::{Header, READ_SCRIPT, hang_up_script};
pub use task::{PipeTask, SessionPlace};

use super::any_route::AnyRoute;
use super::exec::lacks_sh;
use super::launch::Launch;
use super::route::{ShellRequest, StartSignal, failed_start};
use crate::os::platform;
use crate::os::process::pid_from;
use crate::os::ssh::SSH_REFUSALS;
use crate::protocol::{
    ApiError, ErrorCode, MAX_PIPE_MESSAGE, PipeMessage, STDERR, STDOUT, ShellOptions,
};

/// How long output that may be the start of the trailer is held. A program may be waiting for its answer.
const HOLD_FOR: Duration = Duration::from_millis(20);
/// After the transport has exited, a process that it left behind may keep its standard error open.
const STDERR_ENDS_WITHIN: Duration = Duration::from_millis(200);
/// How long a hang-up waits for the script to say which process it is, and then for its signal to be sent.
const HANG_UP_WITHIN: Duration = Duration::from_secs(6);
/// How long a transport has to exit before it is killed.
const EXIT_WITHIN: Duration = Duration::from_secs(2);

/// What comes out of a pipe.
pub enum PipeEvent {
    /// It is `ready` or `exit`.
    Message(PipeMessage),
    /// Bytes of one stream, after its number.
    Output(Vec<u8>),
}

/// A transport's process, and the command in its box.
pub struct Pipe {
    launch: Launch,
    child: Child,
    stdout: OutputReader,
    stderr: OutputReader,
    /// `None` until the command has begun.
    header: Option<Header>,
    /// Its script stays after the command, until it is hung up, so that the transport drops no output.
    lingers: bool,
}

/// The input of a pipe.
pub struct PipeInput {
    /// `None` once it is closed, or nothing reads it.
    stdin: Option<ChildStdin>,
}

impl PipeInput {
    /// What the command no longer reads is thrown away.
    pub async fn write(&mut self, bytes: &[u8]) {
        if let Some(stdin) = &mut self.stdin
            && stdin.write_all(bytes).await.is_err()
        {
            self.close();
        }
    }

    pub fn close(&mut self) {
        self.stdin = None;
    }
}

impl Pipe {
    /// Starts the transport, by the route of `session` if there is one. Also returns the script, which
    /// must be the first thing written to the input.
    pub async fn open(
        request: ShellRequest,
        task: &PipeTask,
        session: Option<&SessionPlace>,
    ) -> Result<(Self, PipeInput, Vec<u8>), ApiError> {
        let request = request.with_defaults().await?;
        let mut route = match session {
            Some(session) => session.transport.route.clone(),
            None => AnyRoute::find(&request).await?,
        };
        let (launch, mark) = (route.pipe(READ_SCRIPT, &request).await?, new_mark());
        // A command on this machine has been given its directory and variables already.
        let is_here = route.start() == StartSignal::AtOnce;
        let shell = if is_here { ShellOptions::default() } else { request.shell };
        let spawned = launch.spawn_piped().await;
        let mut child =
            spawned.map_err(|error| ErrorCode::StartFailed.because(launch.explain(&error)))?;
        let streams = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr) = streams.expect("all three are piped");
        platform::grow_pipe(&stdin, MAX_PIPE_MESSAGE);
        platform::grow_pipe(&stdout, MAX_PIPE_MESSAGE);
        let [stdout, stderr] =
            [OutputReader::new(stdout, STDOUT, &mark), OutputReader::new(stderr, STDERR, &mark)];
        let lingers =
            AnyRoute::quirks(route.kind()).drops_last_output && !matches!(task, PipeTask::Put(_));
        let pipe = Self { launch, child, stdout, stderr, header: None, lingers };
        Ok((pipe, PipeInput { stdin: Some(stdin) }, task.script(&mark, &shell, session, lingers)))
    }

    /// `ready`, then output, then `exit`. To drop the future loses nothing.
    pub async fn next(&mut self) -> Result<PipeEvent, ApiError> {
        loop {
            let Self { stdout, stderr, header, .. } = self;
            if header.is_some() {
                if let Some(frame) = stdout.take_frame().or_else(|| stderr.take_frame()) {
                    return Ok(PipeEvent::Output(frame));
                }
            } else if let Some(said) = stdout.sections.header() {
                let Header { path, file, .. } = header.insert(Header::parse(said)?);
                return Ok(PipeEvent::Message(PipeMessage::Ready {
                    path: path.clone(),
                    file: *file,
                }));
            }
            if let Some(status) = self.status() {
                return Ok(PipeEvent::Message(PipeMessage::Exit { status }));
            }
            let Self { child, stdout, stderr, .. } = self;
            if !stdout.is_open() && !stderr.is_open() {
                return Err(self.explain());
            }
            // The trailer of standard error is written first. Once it has come, the other is on its way.
            let may_release = stdout.sections.holds_output() && stderr.sections.status().is_none();
            let has_exited = async {
                let _ = child.wait().await;
                sleep(STDERR_ENDS_WITHIN).await
            };
            tokio::select! {
                biased;
                () = stderr.read(), if stderr.is_open() && stderr.sections.output.is_empty() => {}
                () = stdout.read(), if stdout.is_open() => {}
                () = sleep(HOLD_FOR), if may_release => stdout.sections.release(),
                () = has_exited, if !stdout.is_open() => stderr.close(),
            }
        }
    }

    /// `None` unless both streams are whole.
    fn status(&self) -> Option<u8> {
        self.stderr.sections.status().and(self.stdout.sections.status())
    }

    /// Why it ended with no status.
    fn explain(&self) -> ApiError {
        let program = &self.launch.argv[0];
        if self.header.is_some() {
            let why =
                "the command was cut off before it ended: the box, or the link to it, is gone";
            return ErrorCode::LinkDown.because(why);
        }
        let said = [&self.stdout.sections.banner[..], &self.stderr.sections.banner].concat();
        let said = String::from_utf8_lossy(&said);
        if lacks_sh(&said) {
            return ErrorCode::StartFailed
                .because("the box has no sh, which exec, put and get need");
        }
        let lines = Vec::from_iter(said.lines().map(str::trim).filter(|line| !line.is_empty()));
        let why =
            failed_start(&format!("{program} exited without running our command"), &lines).message;
        let error = ErrorCode::StartFailed.because(why);
        match SSH_REFUSALS.iter().any(|words| said.contains(words)) {
            true => error.hint("ssh has no terminal to ask on here; attach to the box first, and its login is shared"),
            false => error,
        }
    }

    /// Hangs up the command if it is still running, and ends the transport. The input is closed only after
    /// that, so that the command cannot take it to be whole.
    pub async fn close(mut self, input: PipeInput) {
        let begun = async { while self.header.is_none() && self.next().await.is_ok() {} };
        let _ = timeout(HANG_UP_WITHIN, begun).await;
        let has_refused = self.header.is_none() && self.stdout.sections.header().is_some();
        let is_gone = has_refused
            || (self.status().is_some() && !self.lingers)
            || timeout(HANG_UP_WITHIN, self.hang_up()).await == Ok(Some(()));
        if let Some(group) = self.child.id().and_then(pid_from).filter(|_| !is_gone) {
            let _ = kill_process_group(group, Signal::HUP);
        }
        drop((input, self.stdout, self.stderr));
        let _ = timeout(EXIT_WITHIN, self.child.wait()).await;
    }

    /// Through a second pipe, since the end of a transport ends nothing in its box.
    async fn hang_up(&self) -> Option<()> {
        let script = hang_up_script(self.header.as_ref()?, self.status().is_none());
        let mut child = self.launch.spawn_piped().await.ok()?;
        child.stdin.take()?.write_all(&script).await.ok()?;
        child.wait_with_output().await.ok()?.status.success().then_some(())
    }
}

/// The standard output or error of a transport.
struct OutputReader {
    /// `None` at its end.
    stream: Option<Box<dyn AsyncRead + Unpin + Send + Sync>>,
    /// What its frames begin with.
    number: u8,
    buffer: Vec<u8>,
    sections: Sections,
}

impl OutputReader {
    fn new(
        stream: impl AsyncRead + Unpin + Send + Sync + 'static,
        number: u8,
        mark: &[u8],
    ) -> Self {
        // It leaves room in a frame for the number, and for what was held back.
        let buffer = Vec::with_capacity(MAX_PIPE_MESSAGE - 1 - mark.len());
        Self { stream: Some(Box::new(stream)), number, buffer, sections: Sections::new(mark) }
    }

    fn is_open(&self) -> bool {
        self.stream.is_some()
    }

    async fn read(&mut self) {
        let Some(stream) = &mut self.stream else { return };
        self.buffer.clear();
        match stream.read_buf(&mut self.buffer).await {
            Ok(1..) => self.sections.push(&self.buffer),
            _ => self.close(),
        }
    }

    fn close(&mut self) {
        self.stream = None;
        self.sections.release();
    }

    fn take_frame(&mut self) -> Option<Vec<u8>> {
        let output = Some(&mut self.sections.output).filter(|output| !output.is_empty())?;
        let frame = [&[self.number], &output[..]].concat();
        output.clear();
        Some(frame)
    }
}
