//! A connection to a bridge's socket.

use std::io;
use std::path::PathBuf;
use std::task::{Context, Poll};

use rustix::io::Errno;

use crate::durable::{FromBridge, ToBridge};
use crate::keeper::Wire;
use crate::os::descriptor::Descriptor;
use crate::os::paths::long_socket;
use crate::server::blocking::DIRECTORIES;

/// The server's end of that connection.
pub struct BridgeLine {
    wire: Wire,
    socket: Descriptor,
}

impl BridgeLine {
    pub async fn connect(path: PathBuf) -> io::Result<Self> {
        let stream = DIRECTORIES.run(move || long_socket::connect(&path)).await;
        let wire = Wire::new(stream.map_err(io::Error::other)??)?;
        Ok(Self { socket: Descriptor::shared(wire.socket.clone())?, wire })
    }

    /// It is dropped if the bridge has stopped reading.
    pub fn send(&mut self, message: &ToBridge) {
        self.wire.flush();
        if self.wire.is_flushed() {
            self.wire.send(message, Vec::new());
        }
    }

    pub fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<FromBridge>> {
        self.socket.poll_read_with(cx, |_| match self.wire.receive() {
            Ok(Some((message, _))) => Ok((message, false)),
            Ok(None) => Err(Errno::AGAIN),
            Err(_) => Err(Errno::CONNRESET),
        })
    }

    pub async fn hang_up(mut self) -> io::Result<Result<(), String>> {
        self.send(&ToBridge::HangUp);
        loop {
            if let FromBridge::HungUp(result) =
                std::future::poll_fn(|cx| self.poll_receive(cx)).await?
            {
                return Ok(result);
            }
        }
    }
}
