//! What `scripts/fuzz` runs: each parser, on any bytes, with what must hold of its result.

use std::io::Write;
use std::os::unix::net::UnixStream;

use crate::durable::{Decoder, FromHolder};
use crate::keeper::{FramedSocket, ToKeeper, ToServer};
use crate::protocol::Size;
use crate::server;
use crate::term::emulator::{Model, finish};
use crate::term::{InputPieces, Key, Modes, PlainText, Query, Scanner, Token, as_pasted};

/// A function that feeds bytes to one parser.
pub type FuzzTarget = fn(&[u8]);

pub const TARGETS: [(&str, FuzzTarget); 7] = [
    ("output", output),
    ("input", input),
    ("keeper", keeper),
    ("holder", holder),
    ("files", server::fuzz::files),
    ("memory", server::fuzz::memory),
    ("input_log", server::fuzz::input_log),
];

/// The first byte says where the rest is cut into reads.
fn reads(bytes: &[u8]) -> (&[u8], std::slice::Chunks<'_, u8>) {
    let (&step, rest) = bytes.split_first().unwrap_or((&0, &[]));
    (rest, rest.chunks(usize::from(step) + 1))
}

/// However it is cut, and whichever short cut is taken, it comes to the same screen and modes.
fn output(bytes: &[u8]) {
    let (whole, reads) = reads(bytes);
    let [mut quick, mut skipping, mut plain] =
        [(); 3].map(|()| Model::new(Size { cols: 6, rows: 3 }, 0));
    reads.for_each(|read| quick.feed(read));
    plain.feed_tokens(whole);
    finish(skipping.feed_redraws(whole));
    assert_eq!(quick.dump(), plain.dump());
    assert_eq!(skipping.dump(), plain.dump());

    let (mut modes, mut text) = (Modes::default(), PlainText::new(true));
    Scanner::default().skim(whole, |token, _| {
        text.push(&token);
        if let Token::Sequence(sequence) = token {
            modes.apply(&sequence);
            Query::find(&sequence, |_| {});
        }
    });
    assert_eq!(modes, plain.modes);
}

fn input(bytes: &[u8]) {
    let pieces: Vec<&[u8]> = InputPieces(bytes).map(|(_, piece)| piece).collect();
    assert_eq!(pieces.concat(), bytes);
    as_pasted(bytes);
    if let Ok(key) = String::from_utf8_lossy(bytes).parse::<Key>() {
        let again: Key = key.to_string().parse().expect("a key's name is read back");
        assert_eq!(again.encode(&Modes::default()), key.encode(&Modes::default()));
    }
}

/// The bytes come as they are, and then each line as a message.
fn keeper(bytes: &[u8]) {
    let frame = |line: &[u8]| [&(line.len() as u32).to_le_bytes(), line].concat();
    let framed: Vec<u8> = bytes.split(|&byte| byte == b'\n').flat_map(frame).collect();
    for sent in [bytes, &framed] {
        receive_all::<ToKeeper>(sent);
        receive_all::<ToServer>(sent);
    }
}

fn receive_all<T: serde::de::DeserializeOwned + serde::Serialize>(sent: &[u8]) {
    let (mut theirs, ours) = UnixStream::pair().expect("there are descriptors");
    theirs.write_all(sent).expect("it fits in the socket");
    let mut wire = FramedSocket::new(ours).expect("it is a socket");
    while let Ok(Some((message, _))) = wire.receive::<T>() {
        serde_json::to_vec(&message).expect("what is received can be passed on");
    }
}

fn holder(bytes: &[u8]) {
    let decode = |reads: &mut dyn Iterator<Item = &[u8]>| {
        let (mut decoder, mut output, mut others) = (Decoder::default(), Vec::new(), Vec::new());
        for mut read in reads {
            loop {
                match decoder.next(&mut read) {
                    Ok(Some((FromHolder::Output(more), _))) => output.extend_from_slice(more),
                    Ok(Some(other)) => others.push(format!("{} {other:?}", output.len())),
                    Ok(None) => break,
                    Err(_) => return (output, others),
                }
            }
        }
        (output, others)
    };
    let (whole, mut reads) = reads(bytes);
    assert_eq!(decode(&mut reads), decode(&mut [whole].into_iter()));
}

#[test]
fn the_seeds_and_all_that_fuzzing_has_found_pass() {
    for (name, target) in TARGETS {
        let dir = format!("{}/fuzz/inputs/{name}", env!("CARGO_MANIFEST_DIR"));
        for file in std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
            println!("{}", file.display());
            target(&std::fs::read(file).unwrap());
        }
    }
}
