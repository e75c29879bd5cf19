//! Finds escape sequences, queries and mode changes in bytes, and encodes keys. No I/O.
//!
//! Every byte of output passes through this code. It is a crate so that it can be fully optimised in
//! every profile.

#![forbid(unsafe_code)]

mod effects;
pub mod emulator;
mod input;
mod keys;
mod line;
mod modes;
mod query;
mod scanner;
mod sequence;
mod size;
mod skim;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod text;

pub use effects::{is_one_off, push_without_bells};
pub use input::{CTRL, InputKind, InputPieces, SHIFT, is_ctrl_key};
pub use keys::{Key, as_pasted, paste_brackets};
pub use line::{KeyReader, LineGuard, LineNotice, LineState, STALE_AFTER, is_keys};
pub use modes::{Modes, RESET_MODES};
pub use query::{FOREGROUND_SLOT, Query, Reply, ReplyKind, color_name};
pub use scanner::{MAX_SEQUENCE, Scanner, Token, cut_character_len};
pub use sequence::{Csi, Sequence, SequenceKind};
pub use size::{InvalidSize, Size};
pub use skim::HOMES;
pub use text::PlainText;

pub const ESC: u8 = 0x1b;
pub const CTRL_C: u8 = 0x03;
pub const CTRL_D: u8 = 0x04;
pub const CTRL_U: u8 = 0x15;
pub const CTRL_Z: u8 = 0x1a;
pub const CTRL_BACKSLASH: u8 = 0x1c;
pub const BEL: u8 = 0x07;
pub const BACKSPACE: u8 = 0x08;
pub const DELETE: u8 = 0x7f;
/// Makes a terminal abandon the sequence that it is in.
pub const CANCEL: u8 = 0x18;
/// How a terminal begins to tell a program of its new size.
pub const SIZE_REPORT: &str = "\x1b[48;";
pub const PASTE_START: &str = "\x1b[200~";
pub const PASTE_END: &str = "\x1b[201~";
pub const SHIFT_OUT: u8 = 0x0e;
pub const SHIFT_IN: u8 = 0x0f;

/// Appends formatted text to a `Vec<u8>`, which cannot fail.
#[macro_export]
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{
        let _ = std::io::Write::write_fmt(&mut *$out, format_args!($($format)*));
    }};
}
