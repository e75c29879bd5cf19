//! A simulated client, which follows the protocol's description and checks all that it is sent.

use std::time::{Duration, Instant, SystemTime};

use fastrand::Rng;

use super::{Frame, Harness, request};
use crate::protocol::*;
use crate::server::session::core::{ClientId, CloseCause, CoreEvent, Transmit};
use crate::term::{Query, Scanner, Token};

/// Each typist has sixteen bytes of its own, and goes round them.
pub fn key(typist: usize, number: usize) -> u8 {
    0x80 + (typist * 16 + number % 16) as u8
}

/// The simulated shell prints capitals, and nothing else does but for a few sequences in a repaint.
fn text_of(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().copied().filter(u8::is_ascii_uppercase).collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Terminal,
    /// A client from before input was counted.
    OldTerminal,
    Pipe,
    Watcher,
}

pub struct Peer {
    pub number: usize,
    pub kind: Kind,
    pub expires_at: Option<SystemTime>,
    pub connection: Option<ClientId>,
    pub is_paused: bool,
    pub keys: usize,
    /// It has done something that excuses the server from giving it every byte of output.
    pub may_miss_output: bool,
    pub may_lose_input: bool,
    pub last_goodbye: Option<CloseCause>,
    /// The offset of the next live byte; `None` during a replay.
    pub offset: Option<Offset>,
    /// Where a replay that resumes began, and what has come of it.
    resuming: Option<(Offset, Vec<u8>)>,
    instance: Option<Instance>,
    is_greeted: bool,
    /// All that it has to send, keys and replies alike, how much is sent, and how much acknowledged.
    input: Vec<u8>,
    sent: usize,
    acked: usize,
    /// It resends from `acked` whatever `hello` says, and leaves the repeats to the server.
    resends_blindly: bool,
    scanner: Scanner,
    read_at: Option<Instant>,
}

impl Peer {
    pub fn new(number: usize, kind: Kind, expires_at: Option<SystemTime>) -> Self {
        Self {
            number,
            kind,
            expires_at,
            connection: None,
            is_paused: false,
            keys: 0,
            may_miss_output: kind == Kind::Watcher,
            may_lose_input: expires_at.is_some(),
            last_goodbye: None,
            offset: None,
            resuming: None,
            instance: None,
            is_greeted: false,
            input: Vec::new(),
            sent: 0,
            acked: 0,
            resends_blindly: false,
            scanner: Scanner::default(),
            read_at: None,
        }
    }

    fn is_counted(&self) -> bool {
        matches!(self.kind, Kind::Terminal | Kind::Pipe)
    }

    pub fn connect(&mut self, harness: &mut Harness, random: &mut Rng) {
        if self.connection.is_some() {
            return;
        }
        self.resends_blindly = self.is_counted() && random.bool();
        let request = TerminalRequest {
            resume: self.instance.clone().map(|instance| Resume { instance, offset: self.offset }),
            client: self.is_counted().then(|| ClientName(self.number.to_string())),
            input: self.resends_blindly.then_some(InputOffset(self.acked as u64)),
            read_only: self.kind == Kind::Watcher,
            tty: self.kind != Kind::Pipe,
            lossless: self.kind == Kind::Pipe,
            size: random.bool().then(|| Size { cols: random.u16(2..30), rows: random.u16(1..9) }),
            fit: random.bool().then_some(Fit::Resize),
            ..request()
        };
        self.connection = Some(harness.join(request, self.expires_at));
    }

    /// All that is on its way is lost. If it `is_silent`, the server does not notice.
    pub fn cut(&mut self, harness: &mut Harness, is_silent: bool) {
        let Some(id) = self.connection else { return };
        harness.socket(id).to_server.clear();
        if !is_silent {
            harness.handle(CoreEvent::Lost(id));
        }
        self.may_miss_output = true;
        self.leave();
    }

    fn leave(&mut self) {
        self.may_lose_input |= !self.is_counted();
        (self.connection, self.is_greeted) = (None, false);
    }

    pub fn type_keys(&mut self, count: usize, harness: &mut Harness) {
        self.input.extend((self.keys..self.keys + count).map(|number| key(self.number, number)));
        self.keys += count;
        self.flush(harness);
    }

    pub fn say(&mut self, message: &ClientMessage, harness: &mut Harness) {
        self.send(Frame::Text(serde_json::to_string(message).unwrap()), harness);
    }

    fn send(&mut self, frame: Frame, harness: &mut Harness) {
        self.connection
            .into_iter()
            .zip([frame])
            .for_each(|(id, frame)| harness.socket(id).to_server.push_back(frame));
    }

    fn flush(&mut self, harness: &mut Harness) {
        if self.is_greeted && self.sent < self.input.len() {
            self.send(Frame::Input(self.input[self.sent..].into()), harness);
            self.sent = self.input.len();
        }
    }

    /// Notes that it has kept the server waiting for long enough to be taken for stalled or dead.
    pub fn note_time(&mut self, now: Instant) {
        let patience = if self.kind == Kind::Pipe { 10_000 } else { 1500 };
        self.may_miss_output |=
            now - *self.read_at.get_or_insert(now) > Duration::from_millis(patience);
    }

    /// Takes all that has come. False if there was nothing.
    pub fn read(&mut self, harness: &mut Harness) -> bool {
        let Some(id) = self.connection.filter(|_| !self.is_paused) else { return false };
        self.read_at = Some(harness.now.instant);
        let frames = std::mem::take(&mut harness.socket(id).to_client);
        let had_any = !frames.is_empty();
        frames.into_iter().for_each(|frame| self.take(frame, harness));
        self.flush(harness);
        let cause = harness.socket(id).cause.replace(CloseCause::Nothing);
        let Some(cause) = cause else {
            harness.socket(id).cause = None;
            return had_any;
        };
        self.may_miss_output |= !matches!(cause, CloseCause::Exit(_));
        self.last_goodbye = Some(cause);
        self.leave();
        true
    }

    fn take(&mut self, frame: Transmit, harness: &mut Harness) {
        match frame {
            Transmit::Ping => self.send(Frame::Pong, harness),
            Transmit::Restarting => {
                self.flush(harness);
                self.send(Frame::Close, harness);
                self.is_greeted = false;
            }
            Transmit::Output(bytes) => self.draw(&bytes, harness),
            Transmit::Message(ServerMessage::Hello(hello)) => {
                assert!(!self.is_greeted && hello.input.is_some() == self.is_counted());
                if let Some(InputState { received, .. }) = hello.input {
                    assert!((self.acked..=self.input.len()).contains(&(received.0 as usize)));
                    self.sent = if self.resends_blindly { self.acked } else { received.0 as usize };
                }
                self.begin_replay(hello.resumed, self.instance.is_none());
                (self.instance, self.is_greeted) = (Some(hello.instance), true);
            }
            Transmit::Message(ServerMessage::Resync { resumed }) => {
                self.begin_replay(resumed, false)
            }
            Transmit::Message(ServerMessage::Ready { offset }) => {
                if let Some((from, replay)) = self.resuming.take() {
                    let missed =
                        &harness.shell.printed[from.0.min(offset.0) as usize..offset.0 as usize];
                    assert_eq!(
                        text_of(&replay),
                        text_of(missed),
                        "a resume lost or repeated output"
                    );
                }
                self.offset = Some(offset);
                self.say(&ClientMessage::Ack { offset }, harness);
            }
            Transmit::Message(ServerMessage::InputAck { offset }) => self.acked = offset.0 as usize,
            Transmit::Message(_) => {}
        }
    }

    fn begin_replay(&mut self, resumed: bool, is_first: bool) {
        assert!(
            resumed || is_first || self.may_miss_output,
            "output was skipped for a {:?} that kept up",
            self.kind
        );
        self.resuming = self.offset.take().filter(|_| resumed).map(|from| (from, Vec::new()));
    }

    fn draw(&mut self, bytes: &[u8], harness: &mut Harness) {
        if let Some(from) = self.offset {
            assert_eq!(
                bytes,
                &harness.shell.printed[from.0 as usize..][..bytes.len()],
                "live output was altered"
            );
            let offset = *self.offset.insert(from + bytes.len() as u64);
            self.say(&ClientMessage::Ack { offset }, harness);
        } else if let Some((_, replay)) = &mut self.resuming {
            replay.extend(bytes);
        }
        if self.kind == Kind::Pipe {
            return;
        }
        self.scanner.scan(bytes, |token, _| {
            let Token::Sequence(sequence) = token else { return };
            Query::find(&sequence, |query| {
                self.input.extend(match query {
                    Query::Attributes => &b"\x1b[?6c"[..],
                    Query::Status => b"\x1b[0n",
                    _ => b"\x1b[9;9R",
                })
            });
        });
    }
}
