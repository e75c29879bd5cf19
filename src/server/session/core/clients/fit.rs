//! For a client that can show a shell of another size than its window: when it is to do so.
//!
//! Such a client is told of each resize where that falls in the output, so it can be a terminal of the
//! shell's size at every byte.

use crate::protocol::{Fit, Offset, ServerMessage, Size};
use crate::server::output::{Output, Replay};

/// A client's own terminal.
#[derive(Clone, Copy)]
pub struct Window {
    pub size: Option<Size>,
    pub leads: bool,
}

/// Whether one client is showing the shell at a size that is not its own.
pub struct Fitting {
    pub fit: Fit,
    /// It has been sent `view`, and no `raw` since.
    is_viewing: bool,
    /// Its last replay told it of every change of size up to here.
    sized_to: Offset,
}

impl Fitting {
    pub fn new(fit: Fit) -> Self {
        Self { fit, is_viewing: false, sized_to: Offset(0) }
    }

    /// True if it must be sent `view` before the byte at `offset`.
    pub fn needs_view(&self, window: Window, output: &Output, offset: Offset) -> bool {
        // A leader that has resized its window is sent what was printed before that, as any terminal is.
        let has_set_size = window.leads && window.size == Some(output.size());
        let differs = window.size.is_some_and(|size| size != self.size_at(output, offset).0);
        differs && !has_set_size && !self.is_viewing
    }

    /// The shell's size for the byte at `offset`, and how far that holds.
    pub fn size_at(&self, output: &Output, offset: Offset) -> (Size, Offset) {
        let offset = offset.max(self.sized_to);
        (output.size_at(offset), output.same_size_until(offset))
    }

    /// True once, when the shell has come to have the window's size.
    pub fn take_raw(&mut self, window: Window, shell: Size) -> bool {
        window.size == Some(shell) && std::mem::take(&mut self.is_viewing)
    }

    /// What must be said before the bytes of `replay`.
    pub fn begin_replay(&mut self, replay: &Replay, window: Option<Size>) -> Vec<ServerMessage> {
        (self.is_viewing, self.sized_to) = (replay.differs_from(window), replay.sized_to);
        let first = replay.sizes[0].1;
        match (&replay.screen, self.is_viewing) {
            (_, false) => vec![ServerMessage::Resize(first), ServerMessage::Raw],
            (None, true) => vec![ServerMessage::View { size: first, screen_bytes: None }],
            (Some((size, screen)), true) => {
                vec![ServerMessage::View { size: *size, screen_bytes: Some(screen.len()) }]
            }
        }
    }
}
