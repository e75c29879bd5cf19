//! A terminal's size.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A terminal's size in cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub cols: u16,
    pub rows: u16,
}

impl Size {
    pub const DEFAULT: Self = Self { cols: 80, rows: 24 };
    /// No server makes a larger one.
    pub const MAX: Self = Self { cols: 2000, rows: 2000 };
    /// A wide character needs two columns.
    const MIN_COLS: u16 = 2;

    /// A client's size, if it knows one: a terminal that doesn't reports zero.
    pub fn reported(cols: u64, rows: u64) -> Option<Self> {
        let narrow = |cells| u16::try_from(cells).unwrap_or(u16::MAX);
        (cols > 0 && rows > 0).then(|| Self { cols: narrow(cols), rows: narrow(rows) })
    }

    pub fn cells(self) -> usize {
        usize::from(self.cols) * usize::from(self.rows)
    }

    pub fn within(self, max: Self) -> Self {
        let cols = self.cols.min(max.cols).max(Self::MIN_COLS);
        Self { cols, rows: self.rows.min(max.rows).max(1) }
    }
}

impl FromStr for Size {
    type Err = InvalidSize;

    fn from_str(text: &str) -> Result<Self, InvalidSize> {
        text.split_once(['x', 'X'])
            .and_then(|(cols, rows)| {
                Self::reported(cols.trim().parse().ok()?, rows.trim().parse().ok()?)
            })
            .ok_or_else(|| InvalidSize(text.into()))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.cols, self.rows)
    }
}

/// Text that is no [`Size`].
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("invalid size {0:?}: write COLSxROWS, such as 120x40")]
pub struct InvalidSize(String);
