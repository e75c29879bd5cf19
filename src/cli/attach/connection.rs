//! Stays connected to one shell, over as many connections as that takes.

use std::time::Duration;

use anyhow::{Result, bail};

use super::AttachResult;
use super::display::Display;
use super::keyboard::{Interrupt, Keyboard};
use super::notices::{AttachMessage, BoxLink};
use super::relay::{Relay, RelayEnd};
use crate::cli::output::ClosedPipe;
use crate::client::{Client, ClientError, Outage, Reconnect};
use crate::os::random_hex;
use crate::protocol::{ClientName, ErrorCode, Hello, Offset, Resume, TerminalRequest, restarting};

/// How long a notice waits, if it would have to break into a sequence.
const NOTICE_WITHIN: Duration = Duration::from_secs(3);
/// Without a terminal there is nobody to press the detach key.
const UNATTENDED_BACK_WITHIN: Duration = Duration::from_secs(60);

/// The loop that connects, relays, and reconnects.
pub struct Attachment<'a> {
    pub client: &'a Client,
    pub keyboard: &'a mut Keyboard,
    pub display: &'a mut Display,
}

impl Attachment<'_> {
    pub async fn follow(
        &mut self,
        request: &TerminalRequest,
        attach_message: AttachMessage,
    ) -> Result<AttachResult> {
        let client = Some(ClientName(random_hex::<16>()));
        let ending = self
            .stay_connected(&TerminalRequest { client, ..request.clone() }, attach_message)
            .await;
        self.keyboard.answer = Default::default();
        if !self.keyboard.is_terminal() {
            std::future::poll_fn(|cx| self.display.terminal.poll_flush(cx))
                .await
                .map_err(output_failed)?;
        }
        ending
    }

    async fn stay_connected(
        &mut self,
        first: &TerminalRequest,
        attach_message: AttachMessage,
    ) -> Result<AttachResult> {
        let mut position = ResumePoint::new(attach_message);
        let limit = (!self.keyboard.is_terminal()).then_some(UNATTENDED_BACK_WITHIN);
        let mut reconnect = Reconnect::new(self.client, limit);
        loop {
            (self.keyboard.is_cut_off, self.keyboard.is_connecting) =
                (true, position.hello.is_none());
            if let Some(outage) = &mut reconnect.outage {
                self.announce(outage);
            }
            let request = self.request(first, &position);
            let connecting = async {
                reconnect.wait().await;
                self.client.terminal(&request).await
            };
            let connected = self.keyboard.during(connecting).await;
            self.keyboard.is_connecting = false;
            let failure = match connected {
                Err(interrupt) => match self.handle_interrupt(interrupt, &mut position) {
                    Some(ending) => return Ok(ending),
                    None => continue,
                },
                Ok(Err(error)) => error,
                Ok(Ok(socket)) => {
                    let mut relay = Relay::new(
                        socket,
                        self.keyboard,
                        self.display,
                        &mut position,
                        (request.size, request.pixels),
                    );
                    let stop = relay.run(reconnect.outage.as_ref()).await;
                    if relay.has_hello {
                        reconnect.note_connected();
                    }
                    match stop {
                        RelayEnd::Interrupted(interrupt) => {
                            match self.handle_interrupt(interrupt, &mut position) {
                                Some(ending) => return Ok(ending),
                                None => continue,
                            }
                        }
                        RelayEnd::Exit(exit) => {
                            return Ok(AttachResult::Ended(exit, position.hello));
                        }
                        RelayEnd::OutputFailed(error) => return Err(output_failed(error)),
                        RelayEnd::InputUnknown => {
                            bail!("the server no longer knows how much of the input it has")
                        }
                        RelayEnd::Refused(error)
                            if error.code == ErrorCode::Detached && self.keyboard.is_terminal() =>
                        {
                            return Ok(AttachResult::SentAway(position.hello, error.to_string()));
                        }
                        RelayEnd::Refused(error) => error.into(),
                        RelayEnd::Restarting => restarting().into(),
                        RelayEnd::Lost => ClientError::Cut(
                            format!("the connection to {} was lost", self.client.endpoint).into(),
                        ),
                    }
                }
            };
            match &position.hello {
                Some(_) => self.keyboard.typed.begin_outage(),
                None if failure.is(ErrorCode::Restarting) => {}
                // Trying a first connection again could run its command twice.
                None => bail!(failure),
            }
            let is_durable = position.hello.as_ref().is_some_and(|hello| hello.durable);
            reconnect.note_failure(failure).map_err(|failure| self.explain(failure, is_durable))?;
        }
    }

    /// `None` if it is over, and the shell is to be resumed.
    fn handle_interrupt(
        &mut self,
        interrupt: Interrupt,
        position: &mut ResumePoint,
    ) -> Option<AttachResult> {
        match interrupt {
            Interrupt::DetachKey => Some(AttachResult::Detached(position.hello.take())),
            Interrupt::Signal => Some(AttachResult::Signalled),
            Interrupt::Paused(pause) => {
                pause.wait_while_stopped(self.display);
                self.keyboard.measure();
                None
            }
        }
    }

    /// The error for a failure that will not pass.
    fn explain(&self, failure: ClientError, is_durable: bool) -> anyhow::Error {
        let ClientError::NoServer { .. } = failure else { return failure.into() };
        let shell = match is_durable {
            true => "; attach again, and a new one picks up this durable shell",
            false => ", and its shells with it",
        };
        anyhow::anyhow!("the server on {} is gone{shell}", self.client.endpoint)
    }

    fn announce(&mut self, outage: &mut Outage) {
        let may_interrupt =
            self.display.terminal.is_between_tokens() || outage.elapsed() > NOTICE_WITHIN;
        if outage.is_announced || (outage.is_restart && !outage.is_long()) || !may_interrupt {
            return;
        }
        let what = match outage.is_restart {
            true => "the server is restarting",
            false if self.client.endpoint.has_keeper() => "the server is away",
            false => "connection lost",
        };
        let way_out = if self.keyboard.is_terminal() {
            format!("; {} leaves", self.keyboard.leave_key())
        } else {
            String::new()
        };
        self.display
            .terminal
            .show_notice(&format!("[boxterm: {what}, reconnecting{way_out}]"), self.keyboard.size);
        self.display.terminal.flush_now();
        outage.is_announced = true;
    }

    fn request(&self, first: &TerminalRequest, position: &ResumePoint) -> TerminalRequest {
        let Keyboard { size, pixels, .. } = *self.keyboard;
        let mut request = TerminalRequest { size, pixels, ..first.clone() };
        if let Some(hello) = &position.hello {
            request.shell = Default::default();
            request.resume =
                Some(Resume { instance: hello.instance.clone(), offset: position.offset });
            request.repaint = self.display.needs_repaint();
        }
        request
    }
}

fn output_failed(error: std::io::Error) -> anyhow::Error {
    match error.kind() {
        std::io::ErrorKind::BrokenPipe => ClosedPipe.into(),
        _ => anyhow::anyhow!("cannot write the output: {error}"),
    }
}

/// How far we have got in a shell's output. It outlasts connections.
#[derive(Default)]
pub struct ResumePoint {
    pub hello: Option<Hello>,
    /// That of the next byte, if it is known.
    pub offset: Option<Offset>,
    pub attach_message: AttachMessage,
    pub box_link: BoxLink,
}

impl ResumePoint {
    pub fn new(attach_message: AttachMessage) -> Self {
        Self { attach_message, ..Self::default() }
    }
}
