//! `boxterm exec`: runs a command in a box with no terminal, and passes on its streams and its status.

use std::ffi::OsString;
use std::io::Write;
use std::os::fd::BorrowedFd;

use anyhow::{Context as _, Result};
use clap::ValueHint;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::stdio::{stderr, stdin, stdout};

use crate::cli::autostart::ensure_server;
use crate::cli::caller::{caller, with_caller_env};
use crate::cli::common_args::{box_name, variable, variables_that_are_set};
use crate::cli::context::Context;
use crate::client::{PipeReader, PipeWriter, Received};
use crate::protocol::{ByteText, ExecRequest, MAX_PIPE_MESSAGE};

/// What a shell reports of a program that SIGPIPE has killed.
const STATUS_NO_READER: u8 = 128 + libc::SIGPIPE as u8;

// The arguments of `exec`.
#[derive(clap::Args)]
pub struct Args {
    /// Where to run it
    #[arg(value_name = "BOX", value_parser = box_name)]
    box_name: String,
    /// Run it in this directory of the box
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    cwd: Option<String>,
    /// Set a variable, or with K alone copy it from your environment; may be repeated
    #[arg(short, long, value_name = "K=V", value_parser = variable)]
    env: Vec<(String, Option<String>)>,
    /// One argument is text for sh, and several are a program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    cmd: Vec<OsString>,
}

pub async fn run(Args { box_name, cwd, env, cmd }: Args, context: &Context) -> Result<u8> {
    let client = with_caller_env(context.client()?);
    ensure_server(context, &client).await?;
    let shell = if cmd.len() == 1 { &["/bin/sh", "-c", "--"][..] } else { &[] };
    let cmd = shell.iter().map(ByteText::from).chain(cmd.iter().map(ByteText::from)).collect();
    let request =
        ExecRequest { cmd, cwd, env: variables_that_are_set(env), caller: caller(&client) };
    let (input, output) = client.exec(&box_name, &request).await?;
    input.feed(send_input);
    tokio::task::spawn_blocking(|| print_output(output)).await?
}

fn send_input(input: &mut PipeWriter) -> Result<()> {
    let mut buffer = vec![0; MAX_PIPE_MESSAGE];
    loop {
        let read = when_ready(stdin(), PollFlags::IN, |fd| rustix::io::read(fd, &mut buffer));
        match read.context("cannot read standard input")? {
            0 => return Ok(()),
            len => input.write_all(&buffer[..len])?,
        }
    }
}

fn print_output(mut output: PipeReader) -> Result<u8> {
    loop {
        let (stream, mut bytes) = match output.next()? {
            Received::Ready(..) => continue,
            Received::Stdout(bytes) => (stdout(), bytes),
            Received::Stderr(bytes) => (stderr(), bytes),
            Received::Exit(status) => return Ok(status),
        };
        while !bytes.is_empty() {
            match when_ready(stream, PollFlags::OUT, |fd| rustix::io::write(fd, &bytes)) {
                Err(Errno::PIPE) => return Ok(STATUS_NO_READER),
                written => {
                    bytes = bytes.slice(written.context("cannot write the command's output")?..)
                }
            }
        }
    }
}

/// Waits even on a descriptor that is non-blocking, as rsync's are.
fn when_ready(
    fd: BorrowedFd<'_>,
    event: PollFlags,
    mut transfer: impl FnMut(BorrowedFd<'_>) -> Result<usize, Errno>,
) -> Result<usize, Errno> {
    loop {
        match transfer(fd) {
            Err(Errno::AGAIN | Errno::INTR) => drop(poll(&mut [PollFd::new(&fd, event)], None)),
            done => return done,
        }
    }
}
