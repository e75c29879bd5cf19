//! Receives the link reports of a durable session's bridge.

use std::io;
use std::path::PathBuf;
use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::durable::{FromBridge, ToBridge, relink_delay};
use crate::protocol::LinkReport;
use crate::server::transport::BridgeConnection;

/// A bridge that is starting listens within milliseconds, so the first tries are this much closer.
const HASTE: u32 = 16;

/// The session's connection to its bridge, or the attempt to make one.
enum BridgeState {
    Connecting(BoxFuture<'static, io::Result<BridgeConnection>>),
    Connected(BridgeConnection),
}

/// The session's connection to its bridge.
pub struct LinkWatch {
    socket: PathBuf,
    state: BridgeState,
    failures: usize,
    /// The last message that came while there was no connection.
    unsent: Option<ToBridge>,
    pub has_report: bool,
}

impl LinkWatch {
    pub fn new(socket: PathBuf) -> Self {
        let state = BridgeState::Connecting(BridgeConnection::connect(socket.clone()).boxed());
        Self { socket, state, failures: 0, unsent: None, has_report: false }
    }

    pub fn send(&mut self, message: ToBridge) {
        match &mut self.state {
            BridgeState::Connected(line) => line.send(&message),
            BridgeState::Connecting(_) => self.unsent = Some(message),
        }
    }

    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<LinkReport> {
        loop {
            match &mut self.state {
                BridgeState::Connected(line) => match ready!(line.poll_receive(cx)) {
                    Ok(FromBridge::Report(report)) => {
                        (self.has_report, self.failures) = (true, 0);
                        return Poll::Ready(report);
                    }
                    Ok(_) => {}
                    Err(_) => self.connect_later(),
                },
                BridgeState::Connecting(connecting) => match ready!(connecting.poll_unpin(cx)) {
                    Ok(mut line) => {
                        [ToBridge::Watch]
                            .into_iter()
                            .chain(self.unsent.take())
                            .for_each(|message| line.send(&message));
                        self.state = BridgeState::Connected(line);
                    }
                    Err(_) => self.connect_later(),
                },
            }
        }
    }

    fn connect_later(&mut self) {
        let (socket, delay) = (self.socket.clone(), relink_delay(self.failures) / HASTE);
        self.failures += 1;
        let connect = tokio::time::sleep(delay).then(|()| BridgeConnection::connect(socket));
        self.state = BridgeState::Connecting(connect.boxed());
    }
}
