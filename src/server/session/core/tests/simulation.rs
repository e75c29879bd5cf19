//! Random clients, cuts, stalls, resizes, queries, requests, panics, restarts and crashes, from a seed.

use std::time::Duration;

use fastrand::Rng;
use regex::Regex;

use super::Harness;
use super::peer::{Kind, Peer, key};
use crate::keeper::{KEEP_OUTPUT_FOR, KEEP_UNSEEN_FOR};
use crate::protocol::{ClientMessage, Close, Keep, Offset, Reason};
use crate::server::session::core::{CloseCause, CoreEvent, RequestId, Stage};
use crate::server::session::request::{
    CaptureExtent, CaptureRequest, Request, SendRequest, WaitRequest,
};

const RUNS: u64 = 3000;
const STEPS: usize = 80;
/// Each query, and the last byte of any answer to it.
const QUERIES: [(&str, u8); 3] = [("\x1b[c", b'c'), ("\x1b[5n", b'n'), ("\x1b[6n", b'R')];
/// Whoever uses `send`.
const SCRIPT: usize = 7;
const TICK: Duration = Duration::from_millis(400);

struct World {
    random: Rng,
    harness: Harness,
    peers: Vec<Peer>,
    /// With an input queue that can fill, the server drops its answers, so nothing is asked.
    asks: bool,
    asked: [usize; QUERIES.len()],
    requests: Vec<RequestId>,
    sent_keys: usize,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let asks = random.u8(..4) > 0;
        let keep = Keep(random.choice([None, None, Some(Duration::from_secs(30))]).unwrap());
        let buffer = random.choice([64, 256, 4096]).unwrap();
        let mut harness =
            Harness::new(Stage::Running, keep, buffer, if asks { 1 << 20 } else { 16 });
        harness.socket_room = random.usize(1..8);
        let kinds = [Kind::Terminal, Kind::Terminal, Kind::OldTerminal, Kind::Pipe, Kind::Watcher];
        let peer = |number| {
            let expires_at = (random.u8(..8) == 0)
                .then(|| harness.now.wall + Duration::from_millis(random.u64(..20_000)));
            Peer::new(number, random.choice(kinds).unwrap(), expires_at)
        };
        let peers = (0..1 + seed as usize % 4).map(peer).collect();
        Self { random, harness, peers, asks, asked: [0; 3], requests: Vec::new(), sent_keys: 0 }
    }

    fn step(&mut self) {
        let Self { random, harness, peers, .. } = self;
        let chosen = random.usize(..peers.len());
        let peer = &mut peers[chosen];
        match random.u8(..100) {
            0..16 => peer.connect(harness, random),
            16..32 => peer.type_keys(random.usize(1..12), harness),
            32..36 => peer.cut(harness, random.bool()),
            36..39 => peer.is_paused = !peer.is_paused,
            39..42 => peer.say(
                &ClientMessage::Resize {
                    cols: random.u64(..30),
                    rows: random.u64(..9),
                    pixels: Default::default(),
                },
                harness,
            ),
            42..45 => harness.shell.is_deaf = !harness.shell.is_deaf,
            45..48 => harness.holds_jobs = !harness.holds_jobs,
            48..50 => {
                peers.iter_mut().for_each(|peer| peer.may_miss_output = true);
                harness.finish_job(true);
            }
            50..54 => harness.finish_job(false),
            54..74 => self.print(),
            74..82 => self.request(),
            82..85 => self.restart(),
            85..88 => self.crash(),
            _ => {
                let millis = random.choice([1, 50, 300, 300, 1000, 2500, 26_000]).unwrap();
                self.pass_time(Duration::from_millis(millis));
            }
        }
        // What is left on its way can be lost to the next step.
        if self.random.bool() {
            self.exchange();
        }
    }

    fn print(&mut self) {
        let unread = &mut self.harness.shell.unread;
        let most = self.random.choice([5, 40, 400]).unwrap();
        for _ in 0..self.random.usize(1..most) {
            match self.random.u8(..40) {
                0..3 => unread.extend(b"\r\n"),
                3 if self.asks && most < 400 => {
                    let kind = self.random.usize(..QUERIES.len());
                    unread.extend(QUERIES[kind].0.bytes());
                    self.asked[kind] += 1;
                }
                _ => unread.push_back(self.random.uppercase() as u8),
            }
        }
    }

    fn request(&mut self) {
        let Self { random, harness, requests, .. } = self;
        let since = Offset(random.u64(..=harness.core.output().end().0));
        let request = match random.u8(..5) {
            0 => {
                let text = vec![key(SCRIPT, self.sent_keys)].into();
                let id = harness.ask(Request::Send(SendRequest { text, ..SendRequest::default() }));
                return self.sent_keys += usize::from(harness.replies[&id].is_ok());
            }
            1 => {
                let extent = random
                    .choice([
                        CaptureExtent::Screen,
                        CaptureExtent::History,
                        CaptureExtent::Since(since),
                    ])
                    .unwrap();
                Request::Capture(CaptureRequest { extent, styled: false, peek: random.bool() })
            }
            2 => {
                if let Some(id) = requests.pop().filter(|id| !harness.replies.contains_key(id)) {
                    harness.handle(CoreEvent::Abandoned(id));
                }
                return;
            }
            _ => {
                thread_local!(static PATTERN: Regex = Regex::new("Q[A-M]").unwrap());
                let until = random
                    .bool()
                    .then(|| harness.now.instant + Duration::from_millis(random.u64(..3000)));
                let pattern = random.bool().then(|| PATTERN.with(Regex::clone));
                Request::Wait(WaitRequest {
                    states: Vec::new(),
                    pattern,
                    idle: random.bool().then(|| Duration::from_millis(random.u64(..3000))),
                    since: random.bool().then_some(since),
                    until,
                })
            }
        };
        requests.push(harness.ask(request));
    }

    fn restart(&mut self) {
        self.harness.handle(CoreEvent::Freeze);
        let gives_up_after =
            if self.random.u8(..4) == 0 { self.random.usize(..3) } else { usize::MAX };
        self.exchange();
        // Whatever clients and jobs do, it takes no more than 2 s.
        for ticks in 0.. {
            if self.harness.core.is_frozen() || ticks == gives_up_after {
                break;
            }
            assert!(TICK * ticks as u32 <= Duration::from_secs(2), "a restart is held up");
            self.pass_time(TICK);
        }
        self.peers.iter_mut().for_each(|peer| peer.may_miss_output = true);
        match self.harness.core.is_frozen() && self.random.bool() {
            true => self.harness.hand_over(),
            false => self.harness.handle(CoreEvent::Thaw),
        }
    }

    fn crash(&mut self) {
        self.harness.crash();
        self.requests.retain(|id| self.harness.replies.contains_key(id));
        // Some read what was on its way to them.
        for peer in self.peers.iter_mut().filter(|_| self.random.bool()) {
            peer.cut(&mut self.harness, true);
        }
    }

    fn pass_time(&mut self, mut left: Duration) {
        while !left.is_zero() {
            self.exchange();
            let step =
                left.min(if left > Duration::from_secs(5) { Duration::from_secs(5) } else { TICK });
            self.harness.advance(step);
            left -= step;
            let (now, holds_jobs) = (self.harness.now.instant, self.harness.holds_jobs);
            for peer in &mut self.peers {
                // One whose replay takes long is not waited for either.
                peer.may_miss_output |= holds_jobs;
                peer.note_time(now);
            }
        }
        self.exchange();
    }

    fn exchange(&mut self) {
        loop {
            self.harness.settle();
            let mut has_read = false;
            self.peers.iter_mut().for_each(|peer| has_read |= peer.read(&mut self.harness));
            if !has_read {
                return;
            }
        }
    }

    /// With every fault mended, all must come through. Then the shell ends.
    fn finish(mut self) {
        (self.harness.shell.is_deaf, self.harness.holds_jobs) = (false, false);
        self.peers.iter_mut().for_each(|peer| peer.is_paused = false);
        for wait in [1, 6, 3] {
            self.exchange();
            self.peers
                .iter_mut()
                .for_each(|peer| peer.connect(&mut self.harness, &mut self.random));
            self.pass_time(Duration::from_secs(wait));
        }
        // A silent link that is never replaced takes this long to be given up.
        if !self.harness.shell.unread.is_empty() {
            self.pass_time(Duration::from_secs(30));
        }
        let close = self.harness.shell.hung_up.clone();
        self.check_input(close.is_none());
        if close.is_none() {
            assert!(self.harness.shell.unread.is_empty(), "the shell is still waiting to print");
            self.harness.handle(CoreEvent::Exited);
        }
        let is_unseen = !self.harness.core.is_attended();
        self.harness.handle(CoreEvent::Ended(close.unwrap_or(Close::new(Reason::Exited, ""))));
        self.exchange();
        assert!(
            self.requests.iter().all(|id| self.harness.replies.contains_key(id)),
            "a request is never answered"
        );
        for peer in self.peers.iter().filter(|peer| peer.expires_at.is_none()) {
            assert!(
                matches!(peer.last_goodbye, Some(CloseCause::Exit(_))),
                "a client is not told of the end"
            );
            assert_eq!(peer.offset, Some(self.harness.core.output().end()));
        }
        self.harness.advance(if is_unseen { KEEP_UNSEEN_FOR } else { KEEP_OUTPUT_FOR });
        assert_eq!(self.harness.core.deadline(self.harness.now), None);
    }

    /// Unless the shell `has_lived`, it was ended as an orphan, and may lack the last of anything.
    fn check_input(&self, has_lived: bool) {
        let received = &self.harness.shell.received;
        let script = (SCRIPT, self.sent_keys, Kind::Pipe, false);
        let typists =
            self.peers.iter().map(|peer| (peer.number, peer.keys, peer.kind, peer.may_lose_input));
        for (typist, keys, kind, may_lose) in typists.chain([script]) {
            let got: Vec<u8> =
                received.iter().copied().filter(|byte| byte & 0xf0 == key(typist, 0)).collect();
            let typed: Vec<u8> = (0..keys).map(|number| key(typist, number)).collect();
            match kind {
                Kind::Watcher => assert_eq!(got, b""),
                Kind::OldTerminal if may_lose => assert!(got.len() <= keys),
                _ if may_lose || !has_lived => {
                    assert!(typed.starts_with(&got), "input was repeated, or has a gap")
                }
                _ => assert_eq!(got, typed, "input was lost or repeated"),
            }
        }
        for ((query, last), asked) in QUERIES.into_iter().zip(self.asked) {
            let answers = received.iter().filter(|&&byte| byte == last).count();
            assert!(
                answers == asked || (answers < asked && !has_lived),
                "{asked} of {query:?} got {answers} answers"
            );
        }
    }
}

/// `PROPTEST_RNG_SEED` picks other runs.
#[test]
fn no_byte_is_lost_or_repeated_each_query_has_one_answer_and_nothing_waits_for_ever() {
    let first: u64 = std::env::var("PROPTEST_RNG_SEED").map_or(0, |seed| seed.parse().unwrap());
    let run = |seed| {
        let mut world = World::new(seed);
        (0..STEPS).for_each(|_| world.step());
        world.finish();
    };
    let threads = std::thread::available_parallelism().unwrap().get();
    std::thread::scope(|scope| {
        for thread in 0..threads {
            scope.spawn(move || {
                for seed in (first..first + RUNS).skip(thread).step_by(threads) {
                    assert!(
                        std::panic::catch_unwind(|| run(seed)).is_ok(),
                        "PROPTEST_RNG_SEED={seed} begins with this run"
                    );
                }
            });
        }
    });
}
