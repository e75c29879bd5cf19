//! The core on virtual time: its rules one by one, and a simulation of all of them together.

mod orphan;
mod peer;
mod rules;
mod runs;
mod simulation;
mod status;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::*;
use crate::config::Limits;
use crate::os::memory::Memory;
use crate::protocol::{
    Actor, ApiError, Close, ErrorCode, Keep, KeepRule, LinkState, SessionInfo, Size,
    TerminalRequest, Waited,
};
use crate::server::output::Output;
use crate::server::session::ClientIdentity;
use crate::server::session::job::Job;
use crate::server::session::request::{Request, Response};
use crate::server::transport::Foreground;
use crate::term::emulator::finish;
use crate::testing::session_info;

pub const MS: Duration = Duration::from_millis(1);
pub const SECOND: Duration = Duration::from_secs(1);
pub const SIZE: Size = Size { cols: 20, rows: 6 };

pub enum Frame {
    Input(Vec<u8>),
    Text(String),
    Pong,
    Close,
}

#[derive(Default)]
pub struct Socket {
    pub to_server: VecDeque<Frame>,
    pub to_client: VecDeque<Transmit>,
    /// Set once the server has let go of it.
    pub cause: Option<CloseCause>,
    /// A frame has been handed over, and whether the socket has been full since.
    writing: Option<bool>,
}

#[derive(Default)]
pub struct Shell {
    /// Printed, and not yet read by the server.
    pub unread: VecDeque<u8>,
    /// All that the server has read.
    pub printed: Vec<u8>,
    pub received: Vec<u8>,
    pub is_deaf: bool,
    pub sizes: Vec<Size>,
    pub hung_up: Option<Close>,
    /// What its link's prompts were answered with.
    pub answers: Vec<String>,
    /// For each time that its link was woken, whether that was for a person.
    pub wakes: Vec<bool>,
    /// What has its terminal, if not the shell.
    pub job: Option<String>,
    /// Whether it has a job cannot be told.
    pub is_opaque: bool,
    pub is_slow_to_answer: bool,
    /// To what the core has asked about that.
    answers_due: Vec<CoreEvent<'static>>,
}

pub struct Harness {
    pub core: Core,
    pub now: Now,
    pub shell: Shell,
    pub sockets: BTreeMap<ClientId, Socket>,
    pub replies: BTreeMap<RequestId, Result<Response, ApiError>>,
    pub job: Option<Job>,
    /// Jobs stay in `job` until [`Self::finish_job`].
    pub holds_jobs: bool,
    pub has_expired: bool,
    /// How often `notify` would have been run.
    pub notified: usize,
    /// How many frames a socket takes before it is full.
    pub socket_room: usize,
    info: SessionInfo,
    limits: Limits,
    memory: Arc<Memory>,
    buffer: usize,
    ids: u64,
}

pub fn request() -> TerminalRequest {
    TerminalRequest { ack: true, ..TerminalRequest::new("local".parse().unwrap()) }
}

pub fn running() -> Harness {
    Harness::new(Stage::Running, Keep(Some(60 * SECOND)), 4096, 4096)
}

impl Harness {
    pub fn new(stage: Stage, keep: Keep, buffer: usize, max_input: usize) -> Self {
        let rule = KeepRule { keep, while_busy: false, busy_limit: None };
        Self::with_rule(stage, rule, buffer, max_input)
    }

    pub fn durable() -> Self {
        let mut session = running();
        session.info.link = Some(LinkState::Up);
        session.hand_over();
        session
    }

    pub fn with_rule(stage: Stage, rule: KeepRule, buffer: usize, max_input: usize) -> Self {
        let mut info = session_info();
        info.set_keep_rule(rule);
        let now = Now { instant: Instant::now(), wall: SystemTime::UNIX_EPOCH };
        let limits =
            Limits { sessions: 1, clients: 1, message: 1, size: Size::DEFAULT, input: max_input };
        let memory = Memory::shared(Output::ring_len(buffer)).unwrap();
        let mut core = Core::new(
            &info,
            stage,
            SavedState::new(memory.clone(), Output::new(&memory, buffer, SIZE), rule.keep),
            &limits,
            now.instant,
        );
        core.handle(CoreEvent::Thaw, now);
        let (shell, sockets, replies) = Default::default();
        Self {
            core,
            now,
            shell,
            sockets,
            replies,
            job: None,
            holds_jobs: false,
            has_expired: false,
            notified: 0,
            socket_room: 4,
            info,
            limits,
            memory,
            buffer,
            ids: 0,
        }
    }

    pub fn handle(&mut self, event: CoreEvent<'_>) {
        self.core.handle(event, self.now);
        self.take_effects();
    }

    pub fn join(&mut self, request: TerminalRequest, expires_at: Option<SystemTime>) -> ClientId {
        self.ids += 1;
        let id = ClientId(self.ids);
        self.sockets.insert(id, Socket::default());
        self.handle(CoreEvent::Joined(
            id,
            Join {
                client_identity: ClientIdentity::new(
                    request.client.as_ref(),
                    Actor::owner(),
                    "here".into(),
                ),
                request,
                expiry: expires_at.map(|at| (at, ErrorCode::Unauthorized.because("expired"))),
                is_guest: expires_at.is_some(),
                created: false,
                previous: None,
                previous_screen: None,
                warning: None,
                setup: None,
            }
            .into(),
        ));
        id
    }

    pub fn ask(&mut self, request: Request) -> RequestId {
        self.ids += 1;
        self.handle(CoreEvent::Asked(RequestId(self.ids), request));
        RequestId(self.ids)
    }

    pub fn print(&mut self, text: &str) {
        self.shell.unread.extend(text.bytes());
        self.settle();
    }

    pub fn attach(&mut self, request: TerminalRequest) -> ClientId {
        let id = self.join(request, None);
        self.settle();
        id
    }

    pub fn press(&mut self, id: ClientId, keys: &str) {
        self.socket(id).to_server.push_back(Frame::Input(keys.into()));
        self.settle();
    }

    pub fn waited(&self, id: RequestId) -> Option<&Waited> {
        match self.replies.get(&id)? {
            Ok(Response::Waited(report)) => Some(&report.result),
            other => panic!("{other:?}"),
        }
    }

    /// Checks that `holds` becomes true after exactly this long.
    #[track_caller]
    pub fn happens_after(&mut self, time: Duration, holds: impl Fn(&Self) -> bool) {
        self.advance(time - MS);
        assert!(!holds(self), "too soon");
        self.advance(MS);
        assert!(holds(self), "too late");
    }

    pub fn socket(&mut self, id: ClientId) -> &mut Socket {
        self.sockets.get_mut(&id).unwrap()
    }

    /// Replaces the core with one that is made from what it saved, as a restart or a crash does.
    pub fn hand_over(&mut self) {
        let memory = Memory::open(self.memory.fd().unwrap()).unwrap();
        let (TimeLeft { longest, idle }, rule) = (self.core.lasts_until(), self.core.keep_rule());
        let [longest, idle] =
            [longest, idle].map(|at| Some(at?.saturating_duration_since(self.now.instant)));
        let saved = SavedState {
            time_left: TimeLeft { longest, idle },
            expected_back: self.core.expected_back(),
            ..SavedState::recover(memory, self.buffer, rule.keep).unwrap()
        };
        self.job = None;
        self.info.set_keep_rule(rule);
        self.core =
            Core::new(&self.info, self.core.stage().clone(), saved, &self.limits, self.now.instant);
        self.handle(CoreEvent::Thaw);
    }

    /// The server dies, with all that it has not saved. Its sockets close, and its requests are cut off.
    pub fn crash(&mut self) {
        for socket in self.sockets.values_mut() {
            socket.cause.get_or_insert(CloseCause::Nothing);
        }
        self.hand_over();
    }

    pub fn finish_job(&mut self, panics: bool) {
        if let Some(job) = self.job.take() {
            self.handle(CoreEvent::Finished((!panics).then(|| finish(job.run()))));
        }
    }

    /// Moves the clock, stopping at each deadline on the way.
    pub fn advance(&mut self, by: Duration) {
        let until = self.now.instant + by;
        loop {
            self.settle();
            if self.now.instant == until {
                return;
            }
            let step =
                self.core.deadline(self.now).map_or(until, |at| at.min(until)) - self.now.instant;
            self.now = Now { instant: self.now.instant + step, wall: self.now.wall + step };
        }
    }

    /// Goes round until nothing comes in or out, which is when the real driver sleeps.
    pub fn settle(&mut self) {
        self.exchange();
        assert!((0..100_000).any(|_| !self.round()), "the core never comes to rest");
        let before = self.core.deadline(self.now);
        assert!(before.is_none_or(|at| at > self.now.instant), "the driver would spin");
        let is_still =
            !self.round() && !self.take_effects() && self.core.deadline(self.now) == before;
        assert!(is_still, "the driver would sleep with work left");
    }

    fn round(&mut self) -> bool {
        self.core.update(self.now);
        self.core.save(0);
        self.take_effects();
        self.exchange()
    }

    fn exchange(&mut self) -> bool {
        let open = |(id, socket): (&ClientId, &Socket)| socket.cause.is_none().then_some(*id);
        let ids: Vec<ClientId> = self.sockets.iter().filter_map(open).collect();
        let mut is_active = false;
        ids.iter().for_each(|&id| is_active |= self.receive(id));
        is_active |= self.exchange_with_shell();
        self.core.save(0);
        ids.iter().for_each(|&id| is_active |= self.transmit(id));
        self.job = self.job.take().or_else(|| self.core.poll_job(self.now.instant));
        if self.job.is_some() && !self.holds_jobs {
            self.finish_job(false);
            is_active = true;
        }
        is_active
    }

    fn receive(&mut self, id: ClientId) -> bool {
        let reads_from = self.core.reads_from(id);
        let Some(frame) = self.socket(id).to_server.pop_front_if(|_| reads_from) else {
            return false;
        };
        let incoming = match &frame {
            Frame::Input(bytes) => ClientFrame::Input(bytes),
            Frame::Text(text) => ClientFrame::Text(text),
            Frame::Pong => ClientFrame::Heartbeat,
            Frame::Close => ClientFrame::Close,
        };
        self.handle(CoreEvent::Received(id, incoming));
        true
    }

    fn transmit(&mut self, id: ClientId) -> bool {
        let is_full = self.socket(id).to_client.len() >= self.socket_room;
        match self.socket(id).writing.take() {
            Some(_) if is_full => {
                self.socket(id).writing = Some(true);
                return false;
            }
            Some(had_blocked) => {
                had_blocked.then(|| self.handle(CoreEvent::Draining(id)));
                self.handle(CoreEvent::Sent(id));
            }
            None => {
                let Some(frame) = self.core.poll_transmit(id, self.now) else { return false };
                self.socket(id).to_client.push_back(frame);
                self.socket(id).writing = Some(false);
            }
        }
        true
    }

    fn exchange_with_shell(&mut self) -> bool {
        let input = if self.shell.is_deaf { Vec::new() } else { self.core.input().to_vec() };
        if !input.is_empty() {
            self.shell.received.extend(&input);
            self.handle(CoreEvent::Written(input.len()));
        }
        let room = self.core.output_room().min(self.shell.unread.len());
        let output: Vec<u8> = self.shell.unread.drain(..room).collect();
        if !output.is_empty() {
            self.shell.printed.extend(&output);
            self.core.ring_mut().push(&output);
            self.handle(CoreEvent::Printed);
        }
        let answers = Vec::from_iter(
            self.shell.answers_due.extract_if(.., |_| !self.shell.is_slow_to_answer),
        );
        let is_active = input.len() + output.len() + answers.len() > 0;
        answers.into_iter().for_each(|answer| self.handle(answer));
        is_active
    }

    fn take_effects(&mut self) -> bool {
        self.job.take_if(|_| !self.core.wants_job());
        let mut had_any = false;
        while let Some(effect) = self.core.poll_effect() {
            had_any = true;
            self.core.save(0);
            match effect {
                Effect::Resize(size, _) => self.shell.sizes.push(size),
                Effect::HangUp(close) => assert!(self.shell.hung_up.replace(close).is_none()),
                Effect::Reply(id, result) => {
                    assert!(self.replies.insert(id, result).is_none(), "two replies")
                }
                Effect::Disconnect(id, cause) => self.socket(id).cause = Some(cause),
                Effect::CheckForeground => {
                    let foreground =
                        self.shell.job.clone().map_or(Foreground::Shell, Foreground::Program);
                    self.shell.answers_due.push(CoreEvent::Foreground(foreground));
                }
                Effect::CheckJob => {
                    let is_running = (!self.shell.is_opaque).then_some(self.shell.job.is_some());
                    self.shell.answers_due.push(CoreEvent::Job { is_running })
                }
                Effect::OutputExpired => self.has_expired = true,
                Effect::NeedsAttention => self.notified += 1,
                Effect::Answer(text) => self.shell.answers.push(text),
                Effect::WakeLink { is_person } => self.shell.wakes.push(is_person),
                _ => {}
            }
        }
        had_any
    }
}
