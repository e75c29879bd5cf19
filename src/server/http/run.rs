//! `S/run`: runs a script in a session's shell, and streams what it prints.

use std::time::Instant;

use axum::Json;
use futures_util::future::{BoxFuture, ready};
use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::OwnedSemaphorePermit;

use super::context::RequestContext;
use super::extract::{NamedSession, RawBody, json_lines};
use super::terminal::{enter, warning_for};
use crate::os::blocking::CPU;
use crate::os::random_hex;
use crate::protocol::{
    ApiError, CallerEnvironment, HEARTBEAT_INTERVAL, QueryString, RunId, RunMessage, SessionChange,
    Target, TerminalRequest, bad_request, check_script, internal_error, parse_duration,
};
use crate::server::registry::Started;
use crate::server::session::{
    CallerPosition, Handle, Request, Response, RunControl, RunRequest, Script,
};

/// Up to this many bytes, a script takes less time to encode than to hand to another thread.
const SHORT_SCRIPT: usize = 1024;

/// A stream of JSON lines, or a refusal.
type LinesResult = Result<axum::response::Response, ApiError>;

pub async fn start(
    context: RequestContext,
    target: Target,
    query: QueryString,
    caller_env: CallerEnvironment,
    RawBody(text): RawBody,
) -> LinesResult {
    let until = query.parsed_with("timeout", parse_duration)?.map(|left| Instant::now() + left);
    let id = query.parsed("id")?.unwrap_or_else(|| RunId(random_hex::<8>()));
    let mut request =
        TerminalRequest { tty: false, ..TerminalRequest::from_query(&query, target)? };
    context.audit_line.add("bytes", text.len());
    let (input_len, is_short) = (query.parsed::<usize>("stdin")?, text.len() <= SHORT_SCRIPT);
    let encode = move || {
        let too_long = || bad_request("stdin is more than the body's length");
        let (text, input) =
            text.split_at(text.len().checked_sub(input_len.unwrap_or(0)).ok_or_else(too_long)?);
        check_script(text)?;
        Script::new(text, input_len.map(|_| input))
    };
    let script = Some(if is_short { encode()? } else { CPU.run(encode).await?? });
    let permit = context.admit_client()?;
    check_shell(&context, &request.target).await?;
    let (handle, started) = enter(&context, &mut request, &caller_env).await?;
    if started.is_none() && request.shell.change() != SessionChange::default() {
        // One that has ended is refused below, unless it knows this run.
        let _ = handle.ask(Request::Keep(request.shell.change())).await;
    }
    let timeout = until.map(|until| until.saturating_duration_since(Instant::now()));
    let run = RunRequest { id, script, timeout, acks: request.ack };
    let warning = warning_for(&request, &handle, started.as_ref());
    stream_run(handle, started, warning, run, CallerPosition::default(), permit).await
}

/// Before any shell is started for the run.
async fn check_shell(context: &RequestContext, target: &Target) -> Result<(), ApiError> {
    let registry = &context.app.registry;
    let is_windows = match context.live(target)? {
        Some(handle) => handle.summary.lock().info.windows,
        None => registry.find_box(&target.box_name).await.is_ok_and(|found| found.is_windows()),
    };
    let refusal = || {
        bad_request("run needs a POSIX shell or fish, not cmd or PowerShell")
            .hint("use send and wait, or attach BOX -- COMMAND")
    };
    if is_windows { Err(refusal()) } else { Ok(()) }
}

pub async fn follow(
    context: RequestContext,
    NamedSession(handle): NamedSession,
    query: QueryString,
) -> LinesResult {
    let run = RunRequest { id: id_in(&query)?, script: None, timeout: None, acks: true };
    let told = CallerPosition { offset: query.parsed("from")?, reason: None };
    stream_run(handle, None, None, run, told, context.admit_client()?).await
}

pub async fn steer(
    NamedSession(handle): NamedSession,
    query: QueryString,
) -> Result<Json<Response>, ApiError> {
    let control = match (query.parsed("ack")?, query.is_on("interrupt")?) {
        (Some(offset), false) => RunControl::Ack(offset),
        (None, true) => RunControl::Interrupt,
        _ => return Err(bad_request("give ack or interrupt, and not both")),
    };
    handle.ask(Request::SteerRun(id_in(&query)?, control)).await.map(Json)
}

pub async fn leave(
    NamedSession(handle): NamedSession,
    query: QueryString,
) -> Result<Json<Response>, ApiError> {
    handle.ask(Request::SteerRun(id_in(&query)?, RunControl::Leave)).await.map(Json)
}

fn id_in(query: &QueryString) -> Result<RunId, ApiError> {
    query.parsed("id")?.ok_or_else(|| bad_request("the parameter id is missing"))
}

async fn stream_run(
    handle: Handle,
    started: Option<Started>,
    warning: Option<String>,
    run: RunRequest,
    told: CallerPosition,
    permit: OwnedSemaphorePermit,
) -> LinesResult {
    let id = run.id.clone();
    let accepted = RunMessage::Accepted {
        id: id.clone(),
        instance: handle.instance.clone(),
        created: started.is_some(),
        ack_every: handle.info().buffer_capacity as u64 / 4,
        warning,
    };
    let mut sent_away = Started::after(started, handle.queue(Request::Run(run))).await;
    // Once this is answered, so is the run if it was refused.
    let acked = handle
        .ask(Request::SteerRun(id.clone(), RunControl::Ack(told.offset.unwrap_or_default())))
        .await;
    tokio::task::coop::unconstrained(&mut sent_away).now_or_never().unwrap_or(acked)?;
    let run = RunStream { handle, id, told, sent_away, _permit: permit };
    let rest = stream::unfold(Some(run), |run| async {
        let mut run = run?;
        let message = run.next().await.unwrap_or_else(RunMessage::Error);
        let goes_on = !matches!(message, RunMessage::End(_) | RunMessage::Error(_));
        Some((message, goes_on.then_some(run)))
    });
    Ok(json_lines(stream::once(ready(accepted)).chain(rest)))
}

/// While it lives, the session counts the run's caller as present.
struct RunStream {
    handle: Handle,
    id: RunId,
    told: CallerPosition,
    sent_away: BoxFuture<'static, Result<Response, ApiError>>,
    _permit: OwnedSemaphorePermit,
}

impl RunStream {
    async fn next(&mut self) -> Result<RunMessage, ApiError> {
        let response = tokio::select! {
            biased;
            refusal = &mut self.sent_away => refusal?,
            response = self.handle.ask(Request::ReadRun(self.id.clone(), self.told.clone())) => response?,
            () = tokio::time::sleep(HEARTBEAT_INTERVAL) => return Ok(RunMessage::Heartbeat),
        };
        let Response::Ran(message) = response else { return Err(internal_error()) };
        match &message {
            RunMessage::Waiting { reason, .. } => self.told.reason = Some(reason.clone()),
            RunMessage::Started { offset } | RunMessage::Output { offset, .. } => {
                self.told.offset = Some(*offset)
            }
            _ => {}
        }
        Ok(message)
    }
}
