//! What the unit tests of several modules share.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::protocol::SessionInfo;

/// Checks that each line of a released sample is still read as a `T`, and written with nothing missing.
pub fn check_released<T: Serialize + DeserializeOwned>(sample: &str) {
    for line in sample.lines() {
        let now = serde_json::to_value(serde_json::from_str::<T>(line).unwrap()).unwrap();
        assert!(says_the_same(&now, &serde_json::from_str(line).unwrap()), "{line}");
    }
}

/// True if `now` has all that `released` has. It may have more fields.
fn says_the_same(now: &Value, released: &Value) -> bool {
    match (now, released) {
        (Value::Object(now), Value::Object(released)) => released
            .iter()
            .all(|(name, value)| now.get(name).is_some_and(|now| says_the_same(now, value))),
        (Value::Array(now), Value::Array(released)) => {
            now.len() == released.len()
                && now.iter().zip(released).all(|(a, b)| says_the_same(a, b))
        }
        _ => now == released,
    }
}

pub fn session_info() -> SessionInfo {
    let sample = include_str!("../tests/formats/history-1.jsonl").lines().nth(1).unwrap();
    serde_json::from_value(serde_json::from_str::<Value>(sample).unwrap()["session"].take())
        .unwrap()
}
