//! What `run` says to a shell, and how it reads what comes back. No I/O.
//!
//! 1. A short line is typed at the prompt. It starts a reader, which prints the marker `hello`.
//! 2. The script is typed to that reader, encoded. The shell evaluates what the reader gives it.
//! 3. The script's output comes between the markers `begin` and `end`.
//!
//! The echo of 1 and 2 never reaches the buffer: the script's own text is shown in its place.

mod echo;
mod markers;
mod output;
mod prompt;
mod script;

pub use echo::Echo;
pub use markers::{Found, Marker, Markers};
pub use output::plain_output;
pub use prompt::{Clues, Row, is_prompt, is_question};
pub use script::{Dialect, NO_SCRIPT, Script, first_line};
