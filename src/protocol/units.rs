//! Sizes, durations and times, as people write and read them.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Invalid;

/// Ten years: far beyond any use, and safe to add to a clock.
const MAX_DURATION: Duration = Duration::from_secs(10 * 366 * 86_400);

/// Implements serde through `FromStr` and `Display`.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                out.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

pub fn parse_duration(text: &str) -> Result<Duration, Invalid> {
    match humantime::parse_duration(text.trim()) {
        Ok(duration) if duration <= MAX_DURATION => Ok(duration),
        Ok(_) => Err(Invalid::LongDuration(text.into())),
        Err(_) => Err(Invalid::Duration(text.into())),
    }
}

/// How long a token or a link lasts.
pub fn parse_ttl(text: &str) -> Result<Duration, Invalid> {
    Some(parse_duration(text)?).filter(|ttl| !ttl.is_zero()).ok_or(Invalid::ZeroTtl)
}

/// How long a shell is kept with no client; `None` is for ever.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Keep(pub Option<Duration>);

impl FromStr for Keep {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text.trim().eq_ignore_ascii_case("never") {
            return Ok(Self(None));
        }
        let duration = parse_duration(text).map_err(|why| Invalid::Keep(why.into()))?;
        Ok(Self(Some(duration)))
    }
}

impl fmt::Display for Keep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(duration) => humantime::format_duration(duration).fmt(f),
            None => f.write_str("never"),
        }
    }
}

serde_as_text!(Keep);

/// A number of bytes from `MIN` to `MAX`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ByteCount<const MIN: usize, const MAX: u64 = { 1 << 30 }>(pub usize);

impl<const MIN: usize, const MAX: u64> FromStr for ByteCount<MIN, MAX> {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let bytes = text.parse::<bytesize::ByteSize>().ok().map(|size| size.as_u64());
        let bytes = bytes.filter(|bytes| (MIN as u64..=MAX).contains(bytes));
        bytes.map(|bytes| Self(bytes as usize)).ok_or_else(|| Invalid::Bytes {
            text: text.into(),
            least: MIN,
            most: MAX,
        })
    }
}

impl<const MIN: usize> fmt::Display for ByteCount<MIN> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}B", self.0)
    }
}

/// How much output a session keeps.
pub type BufferSize = ByteCount<4096>;

serde_as_text!(BufferSize);

/// A moment, written in RFC 3339 to the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub SystemTime);

impl Timestamp {
    pub fn now() -> Self {
        Self(SystemTime::now())
    }

    pub fn secs_since(self, earlier: Self) -> u64 {
        self.0.duration_since(earlier.0).unwrap_or_default().as_secs()
    }
}

impl FromStr for Timestamp {
    type Err = humantime::TimestampError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        humantime::parse_rfc3339(text).map(Self)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_seconds(self.0).fmt(f)
    }
}

serde_as_text!(Timestamp);

/// A span in its two largest units, such as `9m05s`.
pub fn short_duration(secs: u64) -> String {
    let pair = |big, big_unit, small, small_unit| match small {
        0 => format!("{big}{big_unit}"),
        _ => format!("{big}{big_unit}{small:02}{small_unit}"),
    };
    match secs {
        0..60 => format!("{secs}s"),
        60..3600 => pair(secs / 60, 'm', secs % 60, 's'),
        3600..86_400 => pair(secs / 3600, 'h', secs / 60 % 60, 'm'),
        _ => pair(secs / 86_400, 'd', secs / 3600 % 24, 'h'),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keep_reads_what_it_writes() {
        for text in ["never", "1h 30m", "250ms"] {
            assert_eq!(text.parse::<Keep>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn durations_need_a_unit_and_a_sane_length() {
        assert!(parse_duration("10").unwrap_err().to_string().contains("give a unit"));
        assert!(parse_duration("9999999years").unwrap_err().to_string().contains("ten years"));
    }

    #[test]
    fn spans_show_their_two_largest_units() {
        let shown = [59, 545, 600, 3725, 90_000].map(short_duration);
        assert_eq!(shown, ["59s", "9m05s", "10m", "1h02m", "1d01h"]);
    }
}
