//! What `run` types into a shell, and how it reads the reply. No I/O.
//!
//! 1. A short line is typed at the prompt. It starts `/bin/sh`, and has the shell run what that prints.
//! 2. The **loader** is typed to `/bin/sh`. It checks the machine and the script, and prints the wrapper.
//! 3. The **wrapper** runs the script, with its output between the markers `begin` and `end`.
//!
//! A shell that is known to be ready gets the first two at once. Any other must answer the first line
//! with the marker `hello`. The shell code is in `shell/`.

mod loader;
mod markers;
mod output;
mod prompt;
mod script;
mod wrapper;

pub use loader::{FirstLine, Loader, NO_LOADER, refusal};
pub use markers::{Found, LoaderReport, Markers};
pub use output::TtyAdditions;
pub use prompt::{CursorRow, PromptEvidence};
pub use script::Script;
pub use wrapper::Dialect;
