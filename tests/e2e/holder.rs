//! The holder by itself, given frames that no bridge would send.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

const HOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/durable/holder.py");

struct Link(Child);

impl Link {
    /// Returns once the holder has greeted it.
    #[track_caller]
    fn open(id: &str, start: Value) -> Self {
        let mut python = Command::new("/usr/bin/python3");
        python.args(["-IS", HOLDER, "boxterm-holder", ""]);
        let mut link = Self(python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        link.write(format!("{}\n", json!({"id": id, "start": start})).as_bytes());
        assert_eq!(link.receive().0, b'H', "the holder has gone");
        link
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    fn send(&mut self, kind: u8, offset: u64, payload: &[u8]) {
        let len = (payload.len() as u32).to_be_bytes();
        self.write(&[&[kind], &offset.to_be_bytes()[..], &len, payload].concat());
    }

    fn receive(&mut self) -> (u8, Vec<u8>) {
        let (output, mut header) = (self.0.stdout.as_mut().unwrap(), [0; 13]);
        output.read_exact(&mut header).unwrap();
        let mut payload = vec![0; u32::from_be_bytes(*header.last_chunk().unwrap()) as usize];
        output.read_exact(&mut payload).unwrap();
        (header[0], payload)
    }

    /// Resumes from the start, and checks that the shell echoes `word`.
    fn check_shell(&mut self, word: &str) {
        self.send(b'R', 0, br#"{"offset": 0, "size": [24, 80, 0, 0]}"#);
        self.send(b'D', 0, format!("{word}\n").as_bytes());
        let mut output = String::new();
        while !output.contains(word) {
            let (kind, payload) = self.receive();
            output += if kind == b'D' { str::from_utf8(&payload).unwrap() } else { "" };
        }
    }
}

/// Waits until the holder has let go of it, and so has read all that it sent.
impl Drop for Link {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

fn any_json(random: &mut fastrand::Rng, depth: u8) -> Value {
    match random.u8(..if depth == 0 { 5 } else { 7 }) {
        0 => Value::Null,
        1 => random.u8(..).into(),
        2 => random.i64(..).into(),
        3 => random.f64().into(),
        4 => "text".into(),
        5 => (0..random.u8(3..6)).map(|_| any_json(random, 0)).collect(),
        _ => json!({"offset": any_json(random, depth - 1), "size": any_json(random, depth - 1)}),
    }
}

#[test]
#[ignore = "needs Python: run scripts/test"]
fn a_frame_that_it_cannot_use_costs_at_most_the_link() {
    let id = format!("{:016x}", fastrand::u64(..));
    let modes = json!({"keys": {}, "flags": {}});
    let start = json!({"script": "exec cat", "term": "xterm", "modes": modes, "timeout": 60});
    Link::open(&id, start).check_shell("first");

    let mut random = fastrand::Rng::with_seed(7);
    let odd_fields = (0..60).map(|_| match random.bool() {
        true => any_json(&mut random, 2).to_string(),
        false => json!({"offset": any_json(&mut random, 0), "size": [24, 80, 0, 0]}).to_string(),
    });
    let broken = ["", "{", "{}", "\u{0}", &"[".repeat(50_000)].map(String::from);
    for (index, payload) in broken.into_iter().chain(odd_fields).enumerate() {
        let (kind, offset) = (b"RSRZ"[index % 4], [0, u64::MAX][index / 4 % 2]);
        Link::open(&id, Value::Null).send(kind, offset, payload.as_bytes());
    }

    let mut link = Link::open(&id, Value::Null);
    link.check_shell("last");
    link.send(b'B', 0, b"");
}
