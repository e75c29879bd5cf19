//! `exec`, `put` and `get`: carries a pipe into a box over a WebSocket.

use std::pin::pin;
use std::time::Duration;

use axum::extract::{RawPathParams, Request};
use axum::response::Response;
use bytes::Bytes;
use futures_util::future::OptionFuture;
use futures_util::{SinkExt, StreamExt};
use serde::de::DeserializeOwned;
use tokio::task::yield_now;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::{Error, Message};

use super::audit_line::AuditLine;
use super::context::RequestContext;
use super::websocket::{AcceptedSocket, Upgrade};
use crate::os::{self, random_hex};
use crate::protocol::{
    ApiError, Caller, CallerEnvironment, CopyRequest, ErrorCode, ExecRequest, Instance,
    MAX_PIPE_MESSAGE, PipeMessage, ShellOptions, Target, bad_request,
};
use crate::server::auth::{Action, BoxRef, Lifetime};
use crate::server::registry::{Phase, PipeRequest, open_pipe};
use crate::server::transport::{Pipe, PipeEvent, PipeInput, PipeTask};

const REQUEST_WITHIN: Duration = Duration::from_secs(30);
/// While the command takes no input the socket is not read, so only a write shows that the caller has gone.
const PING_EVERY: Duration = Duration::from_secs(1);
/// How long a caller has to read an error.
const ERROR_READ_WITHIN: Duration = Duration::from_secs(2);
/// tungstenite clears this much before every read.
const READ_BUFFER: usize = 64 * 1024;

pub async fn upgrade(
    context: RequestContext,
    path: RawPathParams,
    caller_env: CallerEnvironment,
    request: Request,
) -> Result<Response, ApiError> {
    let part = |name| path.iter().find_map(|(key, value)| (key == name).then_some(value));
    let box_name = part("box").unwrap_or_default().to_owned();
    let target = part("session").map(|session| Target::new(&box_name, session)).transpose()?;
    let (response, upgrade) = Upgrade::accept(request)?;
    let busy = context.app.connections.subscribe();
    os::spawn(async move {
        let Some(socket) = upgrade.finish(READ_BUFFER, MAX_PIPE_MESSAGE).await else { return };
        let (id, masters) = (Instance(random_hex::<8>()), context.app.registry.masters.clone());
        PipeRelay { id: id.clone(), context, socket }.run(&box_name, target, caller_env).await;
        masters.forget_user(&id);
        drop(busy);
    });
    Ok(response)
}

/// Why a pipe ended before its command did.
enum Cut {
    CallerGone,
    Error(ApiError),
}

impl From<ApiError> for Cut {
    fn from(error: ApiError) -> Self {
        Self::Error(error)
    }
}

impl From<Error> for Cut {
    fn from(error: Error) -> Self {
        match error {
            Error::Capacity(why) => ErrorCode::MessageTooLarge.because(why.to_string()).into(),
            _ => Self::CallerGone,
        }
    }
}

/// One caller's socket.
struct PipeRelay {
    id: Instance,
    context: RequestContext,
    socket: AcceptedSocket,
}

/// How many bytes have gone through a pipe, for the audit log.
#[derive(Default)]
struct Traffic {
    input: usize,
    output: usize,
}

impl PipeRelay {
    async fn run(mut self, box_name: &str, target: Option<Target>, caller_env: CallerEnvironment) {
        let (app, audit_line) = (self.context.app.clone(), self.context.audit_line.clone());
        let (registry, access_end) =
            (&app.registry, self.context.rights.lifetime().map(Lifetime::end));
        // A pipe is no kept shell: it ends with the server, or with its caller's access.
        let mut must_end = pin!(async {
            let mut phase = registry.phase();
            tokio::select! {
                Some(refusal) = OptionFuture::from(access_end) => refusal,
                _ = phase.wait_for(|&phase| phase != Phase::Open) => {
                    ErrorCode::Stopping.because("the server is stopping or restarting, so the command was cut off")
                }
            }
        });
        let opening = async {
            Ok((self.context.admit_client()?, self.open(box_name, target, caller_env).await?))
        };
        let (_permit, (mut pipe, mut input, script)) = match until(&mut must_end, opening).await {
            Ok(opened) => opened,
            Err(Cut::CallerGone) => return audit_line.edit(|entry| entry.set_outcome("abandoned")),
            Err(Cut::Error(error)) => {
                audit_line.end(Some(error.code));
                audit_line.write_now();
                return self.send_error(error).await;
            }
        };
        let mut traffic = Traffic::default();
        let relaying = self.relay(&mut pipe, &mut input, &script, &mut traffic);
        let ended = until(&mut must_end, relaying).await;
        write_audit_line(&audit_line, &traffic, &ended).await;
        let last_message = async {
            match ended {
                // However slowly it reads, since to close first could destroy what it has yet to read.
                Ok(status) => {
                    drop(until(&mut must_end, self.finish(PipeMessage::Exit { status })).await)
                }
                Err(Cut::Error(error)) => self.send_error(error).await,
                Err(Cut::CallerGone) => {}
            }
        };
        tokio::join!(last_message, pipe.close(input));
    }

    async fn open(
        &mut self,
        box_name: &str,
        target: Option<Target>,
        caller_env: CallerEnvironment,
    ) -> Result<(Pipe, PipeInput, Vec<u8>), Cut> {
        let (task, shell, mut caller) = match self.context.action {
            Action::Exec => {
                let ExecRequest { cmd, cwd, env, caller } = self.read_request().await?;
                (PipeTask::Exec(cmd), ShellOptions { cwd, env, ..ShellOptions::default() }, caller)
            }
            action => {
                let mut copy: CopyRequest = self.read_request().await?;
                self.context.audit_line.add("path", &copy.path);
                let caller = std::mem::take(&mut copy.caller);
                let task =
                    if action == Action::Put { PipeTask::Put(copy) } else { PipeTask::Get(copy) };
                (task, ShellOptions::default(), caller)
            }
        };
        let context = &self.context;
        if context.peer.local.is_some() {
            // A remote caller's directory and agent are on another machine.
            caller = Caller::default();
        }
        let registry = &context.app.registry;
        let definition = registry
            .find_box(box_name)
            .await
            .map_err(|error| context.hide_config(box_name, error))?;
        context.check_set_up(BoxRef { name: box_name, kind: Some(definition.kind.name) })?;
        let session = target.map(|target| context.live(&target)).transpose()?.flatten();
        context.audit_line.begin(session.as_ref().map(|handle| handle.instance.clone())).await;
        let (id, actor, caller_env) =
            (self.id.clone(), context.actor(), context.allowed_of(caller_env));
        Ok(open_pipe(
            registry,
            PipeRequest { id, actor, task, definition, session, shell, caller, caller_env },
        )
        .await?)
    }

    async fn read_request<T: DeserializeOwned>(&mut self) -> Result<T, Cut> {
        let first = timeout(REQUEST_WITHIN, self.socket.next()).await.ok().flatten();
        let request = serde_json::from_slice(&first.ok_or(Cut::CallerGone)??.into_data());
        Ok(request
            .map_err(|error| bad_request(format!("the first message is no request: {error}")))?)
    }

    /// Returns the command's status. Each way, nothing more is read until the last has been written.
    async fn relay(
        &mut self,
        pipe: &mut Pipe,
        input: &mut PipeInput,
        script: &[u8],
        traffic: &mut Traffic,
    ) -> Result<u8, Cut> {
        let (mut sink, mut source) = (&mut self.socket).split();
        let (audit_line, is_copy) = (&self.context.audit_line, self.context.action != Action::Exec);
        let inward = async {
            input.write(script).await;
            loop {
                match source.next().await.ok_or(Cut::CallerGone)?? {
                    Message::Binary(bytes) => {
                        traffic.input += bytes.len();
                        input.write(&bytes).await;
                    }
                    Message::Text(text) if is_end_of_input(&text) => input.close(),
                    Message::Close(_) => return Err(Cut::CallerGone),
                    _ => {}
                }
                // Sessions share this thread.
                yield_now().await;
            }
        };
        let outward = async {
            loop {
                sink.send(match timeout(PING_EVERY, pipe.next()).await.ok().transpose()? {
                    None => Message::Ping(Bytes::new()),
                    Some(PipeEvent::Output(frame)) => {
                        traffic.output += frame.len() - 1;
                        Message::Binary(frame.into())
                    }
                    Some(PipeEvent::Message(PipeMessage::Exit { status })) => return Ok(status),
                    Some(PipeEvent::Message(message)) => {
                        if let PipeMessage::Ready { path, .. } = &message {
                            audit_line.add(if is_copy { "path" } else { "cwd" }, path);
                        }
                        text(&message)
                    }
                })
                .await?;
                yield_now().await;
            }
        };
        tokio::select! {
            ended = inward => ended,
            ended = outward => ended,
        }
    }

    async fn send_error(&mut self, error: ApiError) {
        let _ = timeout(ERROR_READ_WITHIN, self.finish(PipeMessage::Error(error))).await;
    }

    /// Sends the last message, and waits for the caller to close.
    async fn finish(&mut self, last: PipeMessage) -> Result<(), Cut> {
        self.socket.send(text(&last)).await?;
        self.socket.close(None).await?;
        while self.socket.next().await.transpose()?.is_some() {
            yield_now().await;
        }
        Ok(())
    }
}

async fn until<T>(
    must_end: impl Future<Output = ApiError>,
    work: impl Future<Output = Result<T, Cut>>,
) -> Result<T, Cut> {
    tokio::select! {
        biased;
        why = must_end => Err(why.into()),
        done = work => done,
    }
}

/// A pipe that was opened always gets its line, which the limit on lines for failures would not ensure.
async fn write_audit_line(audit_line: &AuditLine, traffic: &Traffic, ended: &Result<u8, Cut>) {
    audit_line.add("bytes_in", traffic.input);
    audit_line.add("bytes_out", traffic.output);
    audit_line.edit(|entry| match ended {
        Ok(status) => entry.add("status", status),
        Err(Cut::CallerGone) => entry.set_outcome("abandoned"),
        Err(Cut::Error(error)) => entry.set_outcome(error.code),
    });
    audit_line.write().await;
}

fn is_end_of_input(text: &str) -> bool {
    serde_json::from_slice::<serde_json::Value>(text.as_bytes())
        .is_ok_and(|message| message["type"] == "eof")
}

fn text(message: &PipeMessage) -> Message {
    Message::text(serde_json::to_string(message).expect("it is plain data"))
}
