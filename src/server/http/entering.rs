//! Finds or starts the session that a terminal or a run is for.

use super::context::RequestContext;
use crate::protocol::{ApiError, Caller, ErrorCode, Surroundings, TerminalRequest};
use crate::server::auth::Action;
use crate::server::registry::{Registry, StartRequest, Started};
use crate::server::session::Handle;

pub async fn enter(
    context: &RequestContext,
    request: &mut TerminalRequest,
    surroundings: &Surroundings,
) -> Result<(Handle, Option<Started>), ApiError> {
    if context.peer.local.is_some() {
        // A remote caller's agent is on another machine.
        request.caller = Caller { instance: request.caller.instance.take(), ..Caller::default() };
    }
    let registry = &context.app.registry;
    let (handle, started) = find_or_start(context, request, surroundings).await?;
    context.trace.edit(|entry| entry.instance = Some(handle.instance.clone()));
    check_nesting(registry, &handle, request)?;
    // A client that only reconnects is not someone coming back.
    if let (None, None, false, Some(agent)) =
        (&started, &request.resume, request.read_only, &request.caller.agent)
    {
        registry.agents.follow(&handle.instance, agent.into(), request.tty).await;
    }
    Ok((handle, started))
}

/// What cannot be done for a new shell, or was asked of one that is running. Someone who comes back
/// with the options that it was started with needs no warning.
pub fn warning_for(
    request: &TerminalRequest,
    handle: &Handle,
    started: Option<&Started>,
) -> Option<String> {
    if let Some(started) = started {
        return started.warning.clone();
    }
    let (shell, session) = (&request.shell, handle.info());
    let has_label = |(key, value)| session.labels.get(key) == Some(value);
    let unmet = [
        ("your command was not run", !session.command.ends_with(&shell.cmd)),
        ("it is not recorded", shell.record && !session.recorded),
        ("--label was not applied", !shell.labels.iter().all(has_label)),
        (
            "--buffer was not applied",
            shell.buffer.is_some_and(|size| size.0 != session.buffer_capacity),
        ),
    ];
    let unmet = Vec::from_iter(unmet.into_iter().filter_map(|(what, is_so)| is_so.then_some(what)));
    (request.resume.is_none() && !unmet.is_empty())
        .then(|| format!("the session was running already, so {}", unmet.join(", and ")))
}

async fn find_or_start(
    context: &RequestContext,
    request: &TerminalRequest,
    surroundings: &Surroundings,
) -> Result<(Handle, Option<Started>), ApiError> {
    let (registry, target) = (&context.app.registry, &request.target);
    let instance =
        request.resume.as_ref().map(|resume| &resume.instance).or(request.instance.as_ref());
    if instance.is_some() || request.create == Some(false) {
        return Ok((context.find(target, instance)?, None));
    }
    loop {
        registry.check_open()?;
        if let Some(handle) = context.live(target)?.filter(|_| !request.exclusive) {
            return Ok((handle, None));
        }
        // A client that reconnects after every close would run the command for ever.
        if !request.shell.cmd.is_empty()
            && request.create.is_none()
            && registry.last_close(target, None).is_some()
        {
            let why = format!(
                "the last shell of {target} has ended; add create=1 to run the command again"
            );
            return Err(ErrorCode::SessionEnded.because(why));
        }
        let TerminalRequest { target, shell, size, pixels, caller, .. } = request.clone();
        let surroundings = surroundings.clone();
        match context
            .also(Action::Start)
            .start(StartRequest { target, shell, size, pixels, caller, surroundings })
            .await
        {
            Ok(started) => return Ok((started.handle.clone(), Some(started))),
            // Another client was quicker.
            Err(error) if error.code == ErrorCode::SessionExists && !request.exclusive => {}
            Err(error) => return Err(error),
        }
    }
}

fn check_nesting(
    registry: &Registry,
    handle: &Handle,
    request: &TerminalRequest,
) -> Result<(), ApiError> {
    match &request.caller.instance {
        Some(inside) if registry.output_reaches(inside, &handle.instance) => {
            let why = format!(
                "this terminal is inside {}, so that would feed its output back into itself",
                request.target
            );
            Err(ErrorCode::NestedAttach.because(why).hint("use another session, or detach first"))
        }
        _ => Ok(()),
    }
}
