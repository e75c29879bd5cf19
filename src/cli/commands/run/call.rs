//! Follows one run to its end, over as many connections as that takes.

use std::cell::OnceCell;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::cli::output::say;
use crate::cli::retry::Retry;
use crate::client::{Client, ClientError, Lines, SessionRef};
use crate::os::random_hex;
use crate::protocol::{
    DEAD_LINK_AFTER, ErrorCode, Instance, Offset, RunBody, RunEnd, RunId, RunMessage,
    STATUS_TIMEOUT, TerminalRequest,
};

/// Well within the time that the server remembers a run, so that asking again cannot run it twice.
const BACK_WITHIN: Duration = Duration::from_secs(300);
/// After the timeout, the server takes this long at most to stop the command.
const SERVER_SLACK: Duration = Duration::from_secs(6);
/// For a request that we can do without, and for any once that slack is over.
const BRIEFLY: Duration = Duration::from_secs(2);

/// One run, as the `run` command follows it.
pub struct Call {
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
struct Progress {
    /// `None` until the command has begun.
    offset: Option<Offset>,
    /// A request was cut off, and may have been carried out.
    is_in_doubt: bool,
    /// By the wall clock, which goes on while this machine sleeps.
    heard_at: Option<SystemTime>,
    outage: Option<Retry>,
}

impl Call {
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
    pub async fn follow(&self, mut take: impl AsyncFnMut(Vec<u8>) -> Result<()>) -> Result<RunEnd> {
        let mut progress = Progress::default();
        loop {
            let failure = match self.follow_once(&mut progress, &mut take).await {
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
            sleep(self.delay_after(failure, &mut progress)?).await;
        }
    }

    /// Fails unless another try might work.
    fn delay_after(&self, failure: ClientError, progress: &mut Progress) -> Result<Duration> {
        let is_accepted = self.instance.get().is_some();
        match &failure {
            _ if failure.is(ErrorCode::UnknownSession) && progress.is_in_doubt => {
                progress.is_in_doubt = false
            }
            _ if failure.is(ErrorCode::Restarting) => {}
            // With no sign of a server, it is more likely a wrong address than a broken link.
            _ if !is_accepted
                && progress.outage.as_ref().is_some_and(|outage| outage.is_long()) =>
            {
                bail!(failure)
            }
            ClientError::Cut(_) => progress.is_in_doubt = true,
            _ if failure.may_pass() && (is_accepted || progress.is_in_doubt) => {}
            _ => bail!(failure),
        }
        // Until the command has begun, nothing but a lost link keeps us from hearing the server.
        let since =
            progress.heard_at.filter(|_| progress.offset.is_none()).unwrap_or_else(SystemTime::now);
        let outage = progress.outage.get_or_insert(Retry::since(since));
        if outage.elapsed() > BACK_WITHIN {
            return Err(anyhow::Error::new(failure)
                .context("gave up after 5 minutes; the command may still be running"));
        }
        Ok(outage.next_delay())
    }

    async fn follow_once(
        &self,
        progress: &mut Progress,
        take: &mut impl AsyncFnMut(Vec<u8>) -> Result<()>,
    ) -> Result<RunEnd> {
        let mut lines = self.patiently(2 * DEAD_LINK_AFTER, self.connect(progress)).await?;
        let (mut acked, mut window) = (progress.offset.unwrap_or_default(), u64::MAX);
        loop {
            let Some(line) = self.patiently(DEAD_LINK_AFTER, lines.next_line()).await? else {
                bail!(ClientError::Cut("the server went away".to_owned().into()))
            };
            (progress.heard_at, progress.outage) = (Some(SystemTime::now()), None);
            match serde_json::from_slice(&line)? {
                RunMessage::Accepted { instance, created, ack_every, warning, .. } => {
                    window = ack_every;
                    if self.instance.set(instance).is_ok() {
                        self.tell_of_start(created || progress.is_in_doubt, warning);
                    }
                }
                RunMessage::Waiting { message, .. } => {
                    say(&format!("waiting for {}: {message}", self.request.target))
                }
                RunMessage::Started { offset } => (progress.offset, acked) = (Some(offset), offset),
                RunMessage::Output { data, offset } => {
                    take(data.into_bytes()?).await?;
                    progress.offset = Some(offset);
                    if offset >= acked + window {
                        self.patiently(
                            DEAD_LINK_AFTER,
                            self.client.ack_run(&self.session(), &self.id, offset),
                        )
                        .await?;
                        acked = offset;
                    }
                }
                RunMessage::End(end) => return Ok(end),
                RunMessage::Error(error) => bail!(ClientError::Refused(error)),
                RunMessage::Heartbeat | RunMessage::Unknown => {}
            }
        }
    }

    async fn connect(&self, progress: &Progress) -> Result<Lines, ClientError> {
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
    async fn patiently<T>(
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

    fn tell_of_start(&self, is_new: bool, warning: Option<String>) {
        warning.iter().for_each(|warning| say(&format!("warning: {warning}")));
        let shell = &self.request.shell;
        let given = [("--cwd", shell.cwd.is_some()), ("--env", !shell.env.is_empty())];
        for (flag, _) in given.iter().filter(|(_, is_given)| *is_given && !is_new) {
            say(&format!(
                "warning: {} was running already, so {flag} was not applied",
                self.request.target
            ));
        }
    }

    /// False if the server could not be told.
    pub async fn interrupt(&self) -> bool {
        matches!(
            timeout(BRIEFLY, self.client.interrupt_run(&self.session(), &self.id)).await,
            Ok(Ok(()))
        )
    }

    /// Lets the server forget the run. If it is not told, it does so in a while.
    pub async fn leave(&self, interrupts: bool) {
        if self.instance.get().is_some() && (!interrupts || self.interrupt().await) {
            let _ = timeout(BRIEFLY, self.client.leave_run(&self.session(), &self.id)).await;
        }
    }
}
