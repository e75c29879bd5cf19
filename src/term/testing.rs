//! What the property tests of this crate and of boxterm share.

use proptest::prelude::*;

use crate::MAX_SEQUENCE;

/// Property tests run the same cases every time; `PROPTEST_RNG_SEED` picks others.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let mut config = Config { cases, failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(0x0b0c_7e53);
    }
    config
}

/// Random bytes, rich in the ones that start, end and break sequences.
pub fn noise(max_pieces: usize) -> impl Strategy<Value = Vec<u8>> {
    const PIECES: &[&[u8]] = &[
        b"\x1b",
        b"\x1b[",
        b"\x1b[?",
        b"\x1b]",
        b"\x1bP",
        b"\x1b\\",
        b"\x07",
        b"\x18",
        b"\r\n",
        b";",
        b"0",
        b"1",
        b"6",
        b"1049",
        b"65535",
        b"h",
        b"l",
        b"m",
        b"n",
        b"c",
        b"r",
        b"H",
        b"L",
        b"P",
        b"b",
        b"u",
        b">",
        b"\x0e",
        b"\t",
        "界".as_bytes(),
        "\u{301}".as_bytes(),
    ];
    let piece = prop_oneof![
        60 => proptest::sample::select(PIECES).prop_map(<[u8]>::to_vec),
        20 => any::<u8>().prop_map(|byte| vec![byte]),
        1 => (0..8usize).prop_map(|extra| vec![b'1'; MAX_SEQUENCE - 6 + extra]),
    ];
    proptest::collection::vec(piece, 0..max_pieces).prop_map(|pieces| pieces.concat())
}
