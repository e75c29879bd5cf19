//! The thread that forks shells.
//!
//! A fork copies every descriptor, and the exec closes each again, so with thousands held each start
//! would be slower than the last. On Linux this thread has a table of its own, which stays small.
//! Without it, a start beside 2,000 sessions takes 35% longer.

use std::io;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use rustix::process::Pid;

use super::command::Command;
use super::framed_socket::FramedSocket;
use crate::os::platform;

/// The keeper's end of the channels to that thread.
pub struct Forker {
    /// With the descriptors that the child must close, if the table is shared.
    commands: Sender<(Command, Vec<RawFd>)>,
    /// Carries each command's terminal and pipe into the thread's table.
    descriptors: FramedSocket,
    forked: Receiver<Option<Pid>>,
}

impl Forker {
    /// The thread keeps a copy of every descriptor that is open now, but for `unwanted`.
    pub fn start(unwanted: Vec<RawFd>) -> io::Result<Self> {
        let (near, far) = UnixStream::pair()?;
        let (descriptors, mut far) = (FramedSocket::new(near)?, FramedSocket::new(far)?);
        let ((commands, to_run), (reply, forked)) = (channel::<(Command, Vec<RawFd>)>(), channel());
        std::thread::Builder::new().spawn(move || {
            let is_shared = !platform::unshare_descriptors(&unwanted);
            let _ = reply.send(None);
            for (command, unwanted) in to_run {
                let fds =
                    far.receive::<()>().ok().flatten().and_then(|(_, fds)| fds.try_into().ok());
                let unwanted = if is_shared { &unwanted[..] } else { &[] };
                let start = |[terminal, report]: [OwnedFd; 2]| {
                    command.start_shell(terminal, report, unwanted)
                };
                let _ = reply.send(fds.and_then(start));
            }
        })?;
        forked.recv().map_err(io::Error::other)?;
        Ok(Self { commands, descriptors, forked })
    }

    /// As [`Command::start_shell`]. This thread waits meanwhile, so that it holds no lock in the fork.
    pub fn start_shell(
        &mut self,
        command: Command,
        terminal: OwnedFd,
        report: OwnedFd,
        unwanted: Vec<RawFd>,
    ) -> Option<Pid> {
        self.descriptors.send(&(), vec![Arc::new(terminal), Arc::new(report)]);
        if !self.descriptors.is_flushed() {
            // The server finds its pipe empty, and asks again.
            self.descriptors.drop_unsent();
            return None;
        }
        self.commands.send((command, unwanted)).ok()?;
        self.forked.recv().ok()?
    }
}
