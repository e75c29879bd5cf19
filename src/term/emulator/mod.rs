//! A headless terminal, and the bytes that draw what it shows. No I/O. It is the only user of the
//! emulator crate.

mod collector;
mod dump;
mod model;
mod overdraw;
mod paint;
mod screen;
mod scrollback;
mod skip;
mod steps;

pub use dump::write_default_tabs;
pub use model::Model;
pub use paint::Detail;
pub use screen::MAX_UNFINISHED_ROWS;
pub use scrollback::{BLANK_SCREEN, Scrollback, scroll_off};
#[cfg(any(test, fuzzing, feature = "testing"))]
pub use steps::finish;
pub use steps::{pause, step};

/// Printing this makes the emulator panic.
#[cfg(any(test, feature = "testing"))]
pub const FAULT: char = '\u{10fffd}';
