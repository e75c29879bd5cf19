//! Stays connected to one shell, over as many connections as that takes.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::Ending;
use super::keyboard::{Interrupt, Keyboard};
use super::relay::{Place, Relay, Stop};
use super::screen::Screen;
use crate::cli::output::ClosedPipe;
use crate::client::{Client, ClientError};
use crate::protocol::{ErrorCode, Resume, TerminalRequest};

const FIRST_DELAY: Duration = Duration::from_millis(100);
const MAX_DELAY: Duration = Duration::from_secs(5);
/// A restart is not worth a notice unless it takes this long, and keys typed during it are kept.
const RESTART_TAKES: Duration = Duration::from_secs(5);
/// How long a notice waits, if it would have to break into a sequence.
const NOTICE_WITHIN: Duration = Duration::from_secs(3);
/// A local socket that refuses has lost its server, and its shells with it.
const LOCAL_SERVER_BACK_WITHIN: Duration = Duration::from_secs(2);
/// Without a terminal there is nobody to press the detach key.
const UNATTENDED_BACK_WITHIN: Duration = Duration::from_secs(60);

struct Outage {
    since: Instant,
    is_restart: bool,
    is_announced: bool,
    delay: Duration,
}

impl Outage {
    fn new(is_restart: bool) -> Self {
        Self { since: Instant::now(), is_restart, is_announced: false, delay: Duration::ZERO }
    }

    fn is_brief_restart(&self) -> bool {
        self.is_restart && self.since.elapsed() < RESTART_TAKES
    }

    /// None at first, then doubling, with jitter so that clients don't all come back at once.
    fn next_delay(&mut self) -> Duration {
        let delay = self.delay.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.delay = (self.delay * 2).clamp(FIRST_DELAY, MAX_DELAY);
        delay
    }
}

pub struct Link<'a> {
    pub client: &'a Client,
    pub keyboard: &'a mut Keyboard,
    pub screen: &'a mut Screen,
}

impl Link<'_> {
    pub async fn follow(&mut self, first: &TerminalRequest) -> Result<Ending> {
        let mut place = Place::default();
        let mut outage: Option<Outage> = None;
        loop {
            self.keyboard.is_cut_off = true;
            let delay = outage.as_mut().map(Outage::next_delay);
            if let Some(outage) = &mut outage {
                self.announce(outage);
            }
            let request = self.request(first, &place);
            let connecting = async {
                if let Some(delay) = delay.filter(|delay| !delay.is_zero()) {
                    tokio::time::sleep(delay).await;
                }
                self.client.terminal(&request).await
            };
            let connected = self.keyboard.during(connecting).await;
            let is_away = place.hello.is_some()
                && outage.as_ref().is_some_and(|outage| !outage.is_brief_restart());
            if is_away && self.keyboard.is_terminal() {
                self.keyboard.typed.clear();
            }
            let failure = match connected {
                Err(interrupt) => return Ok(left(interrupt, place)),
                Ok(Err(error)) => error,
                Ok(Ok(socket)) => {
                    let mut relay =
                        Relay::new(socket, self.keyboard, self.screen, &mut place, request.size);
                    let stop = relay.run().await;
                    outage.take_if(|_| relay.greeted);
                    match stop {
                        Stop::Interrupted(interrupt) => return Ok(left(interrupt, place)),
                        Stop::Exit(exit) => return Ok(Ending::Ended(exit)),
                        Stop::OutputFailed(error)
                            if error.kind() == std::io::ErrorKind::BrokenPipe =>
                        {
                            bail!(ClosedPipe)
                        }
                        Stop::OutputFailed(error) => bail!("cannot write the output: {error}"),
                        Stop::Refused(error) => error.into(),
                        Stop::Restarting => {
                            ErrorCode::Restarting.because("the server is restarting").into()
                        }
                        Stop::Lost => ClientError::Cut(
                            format!("the connection to {} was lost", self.client.endpoint).into(),
                        ),
                    }
                }
            };
            let outage =
                outage.get_or_insert_with(|| Outage::new(failure.is(ErrorCode::Restarting)));
            self.check_hope(failure, outage, place.hello.is_some())?;
        }
    }

    /// Fails unless another try might work.
    fn check_hope(&self, failure: ClientError, outage: &Outage, was_attached: bool) -> Result<()> {
        let away = outage.since.elapsed();
        let may_pass = match &failure {
            _ if failure.is(ErrorCode::Restarting) => true,
            // Trying a first connection again could run its command twice.
            _ if !was_attached => false,
            ClientError::NoServer { .. } if away > LOCAL_SERVER_BACK_WITHIN => {
                bail!("the server on {} is gone, and its shells with it", self.client.endpoint)
            }
            ClientError::NoServer { .. } | ClientError::Link(_) | ClientError::Cut(_) => true,
            ClientError::Refused(error) => {
                matches!(error.code, ErrorCode::Stopping | ErrorCode::LimitReached)
            }
            ClientError::Untrusted(_) => false,
        };
        if may_pass && (self.keyboard.is_terminal() || away < UNATTENDED_BACK_WITHIN) {
            Ok(())
        } else {
            Err(failure.into())
        }
    }

    fn announce(&mut self, outage: &mut Outage) {
        let may_interrupt =
            self.screen.is_between_tokens() || outage.since.elapsed() > NOTICE_WITHIN;
        if outage.is_announced || outage.is_brief_restart() || !may_interrupt {
            return;
        }
        let way_out = if self.keyboard.is_terminal() {
            format!("; {} leaves", self.keyboard.leave_key())
        } else {
            String::new()
        };
        self.screen.show_notice(
            &format!("[boxterm: connection lost, reconnecting{way_out}]"),
            self.keyboard.size,
        );
        self.screen.flush_now();
        outage.is_announced = true;
    }

    fn request(&self, first: &TerminalRequest, place: &Place) -> TerminalRequest {
        let mut request = TerminalRequest { size: self.keyboard.size, ..first.clone() };
        if let Some(hello) = &place.hello {
            request.shell = Default::default();
            request.resume =
                Some(Resume { instance: hello.instance.clone(), offset: place.offset });
            request.repaint = self.screen.needs_repaint();
        }
        request
    }
}

fn left(interrupt: Interrupt, place: Place) -> Ending {
    match interrupt {
        Interrupt::DetachKey => Ending::Detached(place.hello),
        Interrupt::Signal => Ending::Signalled,
    }
}
