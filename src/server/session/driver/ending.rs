//! Ending a shell, which can take seconds. A restart interrupts it, and the next server goes on.

use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use futures_util::future::{AbortHandle, Abortable, BoxFuture};

use super::shell::Shell;
use crate::os::process::ExitStatus;
use crate::protocol::Close;

/// Whether a shell is to be hung up, or has exited by itself.
#[derive(Clone)]
pub enum Cause {
    HangUp(Close),
    /// The process exited, and its transport is to say why. `tail` is its last output, as text.
    Exit {
        status: ExitStatus,
        tail: String,
    },
}

/// The shell at each point in its session's life.
#[derive(Default)]
pub enum ShellState {
    Running(Box<Shell>),
    /// It is to be ended, and that has not begun, or was interrupted.
    ToEnd(Box<Shell>, Cause),
    /// The future gives the shell back, with its close unless it was interrupted.
    Ending {
        cause: Cause,
        interrupt: AbortHandle,
        work: BoxFuture<'static, (Box<Shell>, Option<Close>)>,
    },
    /// There never was one, for this reason.
    Missing(Close),
    #[default]
    Gone,
}

impl ShellState {
    pub fn running(&mut self) -> Option<&mut Shell> {
        if let Self::Running(shell) = self { Some(shell) } else { None }
    }

    pub fn end(&mut self, cause: Cause) {
        *self = match std::mem::take(self) {
            Self::Running(shell) => Self::ToEnd(shell, cause),
            other => other,
        };
    }

    /// Ready once, when the shell is gone.
    pub fn poll_end(&mut self, cx: &mut Context<'_>) -> Poll<Close> {
        *self = match std::mem::take(self) {
            Self::Missing(close) => return Poll::Ready(close),
            Self::ToEnd(shell, cause) => Self::begin(shell, cause),
            other => other,
        };
        let Self::Ending { work, .. } = self else { return Poll::Pending };
        let (_, close) = ready!(work.poll_unpin(cx));
        *self = Self::Gone;
        Poll::Ready(close.expect("only `interrupt` aborts it"))
    }

    pub fn interrupt(&mut self) {
        *self = match std::mem::take(self) {
            Self::Ending { cause, interrupt, work } => {
                interrupt.abort();
                let (shell, _) = work.now_or_never().expect("it has been aborted");
                Self::ToEnd(shell, cause)
            }
            other => other,
        };
    }

    fn begin(mut shell: Box<Shell>, cause: Cause) -> Self {
        let (interrupt, registration) = AbortHandle::new_pair();
        let own_cause = cause.clone();
        let work = async move {
            let end = async {
                match own_cause {
                    Cause::HangUp(close) => shell.hang_up(close).await,
                    Cause::Exit { status, tail } => shell.transport.explain(status, &tail).await,
                }
            };
            let close = Abortable::new(end, registration).await.ok();
            (shell, close)
        };
        Self::Ending { cause, interrupt, work: work.boxed() }
    }
}
