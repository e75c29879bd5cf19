//! The routes behind `send`, `capture`, `wait` and `events`.

use std::sync::Arc;
use std::time::Instant;

use axum::Json;
use axum::response::IntoResponse;
use futures_util::StreamExt;
use futures_util::future::ready;
use regex::{Regex, RegexBuilder};
use tokio::sync::broadcast::error::RecvError;

use super::context::{RequestContext, box_of};
use super::extract::{NamedSession, RawBody, json_lines};
use crate::os::blocking::CPU;
use crate::protocol::{ApiError, Event, EventKind, QueryString, bad_request, parse_duration};
use crate::server::auth::Action;
use crate::server::registry::Phase;
use crate::server::session::{
    CaptureExtent, CaptureRequest, Request, Response, SendRequest, WaitRequest,
};
use crate::term::as_pasted;

const MAX_PATTERN_LEN: usize = 4096;
const MAX_COMPILED_PATTERN: usize = 2 << 20;

pub async fn send(
    context: RequestContext,
    NamedSession(handle): NamedSession,
    query: QueryString,
    RawBody(mut text): RawBody,
) -> Result<Json<Response>, ApiError> {
    context.audit_line.add("bytes", text.len());
    let (keys, is_paste, enter) =
        (query.all_parsed("key")?, query.is_on("paste")?, query.is_on("enter")?);
    if is_paste {
        let pasted = CPU.run(move || as_pasted(&text)).await?;
        text = pasted
            .ok_or_else(|| bad_request("the text has the sequence that ends a paste, ESC [201~"))?
            .into();
    }
    let (keys_before, if_offset) = (query.all_parsed("key_before")?, query.parsed("if_offset")?);
    let request =
        SendRequest { keys_before, text, is_paste, keys, enter, if_offset, has_unread: false };
    handle.ask(Request::Send(request)).await.map(Json)
}

pub async fn capture(
    context: RequestContext,
    NamedSession(handle): NamedSession,
    query: QueryString,
) -> Result<impl IntoResponse, ApiError> {
    let extent = match (query.is_on("history")?, query.parsed("since")?) {
        (false, None) => CaptureExtent::Screen,
        (true, None) => CaptureExtent::History,
        (false, Some(offset)) => CaptureExtent::Since(offset),
        (true, Some(_)) => return Err(bad_request("give history or since, not both")),
    };
    if query.is_on("peek")? && extent == CaptureExtent::Screen {
        context.audit_line.mark_as_peek();
    }
    // One who may not change a timer must not reset it.
    let peek = query.is_on("peek")? || !context.may(Action::Keep);
    let request = CaptureRequest { extent, styled: query.is_on("ansi")?, peek };
    let captured = handle.ask(Request::Capture(request)).await?;
    // It can be as large as the buffer.
    Ok(CPU.run(|| Json(captured).into_response()).await?)
}

pub async fn wait(
    context: RequestContext,
    NamedSession(handle): NamedSession,
    query: QueryString,
) -> Result<Json<Response>, ApiError> {
    let pattern = query.parsed_with("for", |pattern| match pattern.len() {
        ..=MAX_PATTERN_LEN => Ok(pattern.to_owned()),
        _ => Err(format!("it is longer than {MAX_PATTERN_LEN} bytes")),
    })?;
    let until = query.parsed_with("timeout", parse_duration)?.map(|left| Instant::now() + left);
    let pattern = match pattern {
        Some(pattern) => Some(CPU.run(move || compile(&pattern)).await??),
        None => None,
    };
    let idle = query.parsed_with("idle", parse_duration)?;
    let states = query.parsed_with("status", |list| list.split(',').map(str::parse).collect())?;
    if states.is_some() && (pattern.is_some() || idle.is_some()) {
        return Err(bad_request("give status without for and idle"));
    }
    let states = states.unwrap_or_default();
    let request = WaitRequest { pattern, idle, states, since: query.parsed("since")?, until };
    let _permit = context.admit_client()?;
    handle.ask(Request::Wait(request)).await.map(Json)
}

/// It can take tens of milliseconds.
fn compile(pattern: &str) -> Result<Regex, ApiError> {
    let built =
        RegexBuilder::new(pattern).multi_line(true).size_limit(MAX_COMPILED_PATTERN).build();
    built.map_err(|error| bad_request(format!("bad parameter for: {error}")))
}

pub async fn events(context: RequestContext) -> Result<impl IntoResponse, ApiError> {
    let app = &context.app;
    let reader = (app.registry.journal.subscribe(), app.registry.phase(), context.admit_client()?);
    let lines = futures_util::stream::unfold(Some(reader), |reader| async {
        let (mut events, mut phase, permit) = reader?;
        let notice = |kind| Arc::new(Event::new(kind, None));
        let event = tokio::select! {
            biased;
            received = events.recv() => match received {
                Ok(event) => event,
                Err(RecvError::Lagged(_)) => notice(EventKind::Lagged),
                Err(RecvError::Closed) => return None,
            },
            last = phase.wait_for(|phase| matches!(phase, Phase::Restarting | Phase::Stopped)) => {
                (*last.ok()? == Phase::Restarting).then(|| notice(EventKind::Restarting))?
            }
        };
        let goes_on = event.kind != EventKind::Restarting;
        Some((Arc::unwrap_or_clone(event), goes_on.then_some((events, phase, permit))))
    });
    let is_seen = move |event: &Event| {
        ready(event.session.as_ref().is_none_or(|session| context.sees(box_of(session))))
    };
    Ok(json_lines(lines.filter(is_seen)))
}
