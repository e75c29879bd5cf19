//! A non-blocking descriptor that is watched for room to write only while it has none.
//!
//! tokio watches both ways all the time. On a PTY or a Unix socket, the writer is then woken
//! whenever the other end reads, which doubles the wake-ups between a key and its echo.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use rustix::io::Errno;
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};

use crate::os::sys;

/// After this many writes in a row that did not have to wait, the flood is over.
const CALM_WRITES: u8 = 16;

/// Reads and writes must come from one task.
pub struct Descriptor {
    fd: Arc<OwnedFd>,
    /// What it is watched for while it has room.
    usual: Option<Interest>,
    watcher: Option<AsyncFd<Arc<OwnedFd>>>,
    /// While it is watched for room: how many more calm writes until it isn't.
    watches_room_for: u8,
}

impl Descriptor {
    pub fn new(fd: impl Into<OwnedFd>) -> io::Result<Self> {
        Self::shared(Arc::new(fd.into()))
    }

    pub fn shared(fd: Arc<OwnedFd>) -> io::Result<Self> {
        let usual = Some(Interest::READABLE);
        let mut descriptor = Self { fd, usual, watcher: None, watches_room_for: 0 };
        descriptor.watch(usual).map(|()| descriptor)
    }

    /// One that is never read, so that a terminal's input does not wake its output too.
    pub fn for_writing(fd: impl Into<OwnedFd>) -> Self {
        Self { fd: Arc::new(fd.into()), usual: None, watcher: None, watches_room_for: 0 }
    }

    pub fn share(&self) -> Arc<OwnedFd> {
        self.fd.clone()
    }

    fn watched(&self) -> io::Result<&AsyncFd<Arc<OwnedFd>>> {
        self.watcher.as_ref().ok_or_else(|| Errno::BADF.into())
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }

    fn watch(&mut self, interest: Option<Interest>) -> io::Result<()> {
        // The runtime takes a descriptor only once.
        self.watcher = None;
        self.watcher =
            interest.map(|interest| sys::watch(self.fd.clone(), interest)).transpose()?;
        Ok(())
    }

    fn interest(&self, wants_room: bool) -> Option<Interest> {
        let room = wants_room.then_some(Interest::WRITABLE);
        self.usual.into_iter().chain(room).reduce(Interest::add)
    }

    /// Has the current runtime watch it, in place of the one that did. Poll it again afterwards.
    pub fn move_to_this_runtime(&mut self) -> io::Result<()> {
        self.watch(self.interest(self.watches_room_for > 0))
    }

    fn watch_room(&mut self, is_wanted: bool, cx: &Context<'_>) -> io::Result<()> {
        self.watch(self.interest(is_wanted))?;
        // A read that was waiting must wait afresh.
        cx.waker().wake_by_ref();
        Ok(())
    }

    /// Calls `read` when there may be something, until it gives other than `EAGAIN`. It returns
    /// what it read, and whether that was all there is; if so, the task is woken when there is more.
    pub fn poll_read_with<T>(
        &self,
        cx: &mut Context<'_>,
        mut read: impl FnMut(BorrowedFd<'_>) -> Result<(T, bool), Errno>,
    ) -> Poll<io::Result<T>> {
        loop {
            let mut guard = ready!(self.watched()?.poll_read_ready(cx))?;
            match read(self.fd()) {
                Ok((value, was_all)) => {
                    if was_all {
                        guard.clear_ready();
                        // Leaves the task waiting, so that it need not ask again to be woken.
                        if self.watched()?.poll_read_ready(cx).is_ready() {
                            cx.waker().wake_by_ref();
                        }
                    }
                    return Poll::Ready(Ok(value));
                }
                // One that was hung up is always "ready", so waiting on it would spin.
                Err(Errno::AGAIN) if !guard.ready().is_read_closed() => guard.clear_ready(),
                Err(Errno::INTR) => {}
                Err(error) => return Poll::Ready(Err(error.into())),
            }
        }
    }

    pub fn poll_write_some(
        &mut self,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_with(cx, |fd| rustix::io::write(fd, bytes))
    }

    /// Calls `write` until it gives other than `EAGAIN`, waiting for room in between.
    pub fn poll_write_with(
        &mut self,
        cx: &mut Context<'_>,
        mut write: impl FnMut(BorrowedFd<'_>) -> Result<usize, Errno>,
    ) -> Poll<io::Result<usize>> {
        loop {
            match write(self.fd()) {
                Err(Errno::AGAIN) => {
                    if std::mem::replace(&mut self.watches_room_for, CALM_WRITES) == 0 {
                        self.watch_room(true, cx)?;
                    }
                    let mut guard = ready!(self.watched()?.poll_write_ready(cx))?;
                    if guard.ready().is_write_closed() {
                        return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
                    }
                    guard.clear_ready();
                }
                Err(Errno::INTR) => {}
                written => {
                    if self.watches_room_for == 1 {
                        self.watch_room(false, cx)?;
                    }
                    self.watches_room_for = self.watches_room_for.saturating_sub(1);
                    return Poll::Ready(Ok(written?));
                }
            }
        }
    }
}

/// For a socket.
impl AsyncRead for Descriptor {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.poll_read_with(cx, |fd| {
            let len = rustix::io::read(fd, buffer.initialize_unfilled())?;
            buffer.advance(len);
            Ok(((), len > 0 && buffer.remaining() > 0))
        })
    }
}

impl AsyncWrite for Descriptor {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().poll_write_some(cx, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(rustix::net::shutdown(self.fd(), rustix::net::Shutdown::Write)?))
    }
}
