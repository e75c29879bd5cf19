//! The far end of `--server ssh://HOST`: joins standard input and output to this machine's server.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use anyhow::Result;

use super::autostart::ensure_server;
use super::context::Context;
use super::output::print;
use crate::client::{STDIO_GREETING, STDIO_READY};
use crate::protocol::{API_LEVEL, MAX_PIPE_MESSAGE};

pub fn run() -> Result<()> {
    print(format!("{STDIO_GREETING}{API_LEVEL} {}", env!("CARGO_PKG_VERSION")))?;
    // Whatever server this machine's own commands are pointed at.
    let context = Context::new(Default::default(), None);
    super::block_on(ensure_server(&context, &context.local_client()?))?;
    let server = UnixStream::connect(context.paths()?.socket)?;
    print(STDIO_READY)?;
    let [input, output] =
        [std::io::stdin().as_fd(), std::io::stdout().as_fd()].map(|fd| fd.try_clone_to_owned());
    let (input, output, to_server) = (File::from(input?), File::from(output?), server.try_clone()?);
    // A command never closes only its sending half, so the end of either side is the end of both.
    std::thread::spawn(move || {
        // If the server has closed, its last message has yet to be passed on.
        if carry(input, to_server).is_ok() {
            std::process::exit(0);
        }
    });
    carry(server, output).or(Ok(()))
}

fn carry(mut from: impl Read, mut to: impl Write) -> std::io::Result<()> {
    let mut buffer = vec![0; MAX_PIPE_MESSAGE];
    while let Ok(len @ 1..) = from.read(&mut buffer) {
        to.write_all(&buffer[..len])?;
    }
    Ok(())
}
