//! Messages with descriptors, over a Unix socket that never blocks.
//!
//! Each is its length, in four bytes, little-endian, and then JSON. Descriptors go with its first
//! byte. No more than one message is read at a time, so they cannot be taken for another's.

use std::collections::VecDeque;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, ReturnFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::os::platform::RECEIVE_FLAGS;

const PREFIX_LEN: usize = 4;
/// Far more than the arguments and variables that a program can be given.
const MAX_MESSAGE: usize = 32 << 20;
const MAX_FDS: usize = 8;

/// A message that has not been written whole.
struct Outgoing {
    bytes: Vec<u8>,
    sent: usize,
    fds: Vec<Arc<OwnedFd>>,
}

/// One connection, with its buffers each way.
pub struct FramedSocket {
    pub socket: Arc<OwnedFd>,
    outgoing: VecDeque<Outgoing>,
    /// What has come of the next message.
    incoming: Vec<u8>,
    incoming_fds: Vec<OwnedFd>,
}

impl FramedSocket {
    pub fn new(socket: impl Into<OwnedFd>) -> io::Result<Self> {
        let socket = Arc::new(socket.into());
        rustix::io::ioctl_fionbio(&socket, true)?;
        Ok(Self {
            socket,
            outgoing: VecDeque::new(),
            incoming: Vec::new(),
            incoming_fds: Vec::new(),
        })
    }

    /// Writes what it can now, and leaves the rest for [`Self::flush`]. A failure shows in
    /// [`Self::receive`], after all that the other side had sent.
    pub fn send(&mut self, message: &impl Serialize, fds: Vec<Arc<OwnedFd>>) {
        let mut bytes = vec![0; PREFIX_LEN];
        serde_json::to_writer(&mut bytes, message).expect("it is plain data");
        let len = (bytes.len() - PREFIX_LEN) as u32;
        bytes[..PREFIX_LEN].copy_from_slice(&len.to_le_bytes());
        self.outgoing.push_back(Outgoing { bytes, sent: 0, fds });
        if self.outgoing.len() == 1 {
            self.flush();
        }
    }

    pub fn is_flushed(&self) -> bool {
        self.outgoing.is_empty()
    }

    pub fn drop_unsent(&mut self) {
        self.outgoing.clear();
    }

    /// True if another process could go on with the socket from here.
    pub fn is_between_messages(&self) -> bool {
        self.is_flushed() && self.incoming.is_empty()
    }

    pub fn flush(&mut self) {
        while let Some(next) = self.outgoing.front_mut() {
            let fds: Vec<_> = next.fds.iter().map(|fd| fd.as_fd()).collect();
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
            let mut control = SendAncillaryBuffer::new(&mut space);
            if !fds.is_empty() {
                control.push(SendAncillaryMessage::ScmRights(&fds));
            }
            let rest = [IoSlice::new(&next.bytes[next.sent..])];
            match sendmsg(&self.socket, &rest, &mut control, SendFlags::empty()) {
                Ok(len) if next.sent + len == next.bytes.len() => drop(self.outgoing.pop_front()),
                Ok(len) => (next.sent, next.fds) = (next.sent + len, Vec::new()),
                Err(Errno::INTR) => {}
                Err(Errno::PIPE | Errno::CONNRESET | Errno::NOTCONN) => self.outgoing.clear(),
                // It is full, or too many descriptors are on their way, until the other side reads.
                Err(_) => return,
            }
        }
    }

    /// The next message that is known, with its descriptors. `None` if there is none for now.
    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
        loop {
            let len = self.incoming.first_chunk().map(|&len| u32::from_le_bytes(len) as usize);
            match PREFIX_LEN + len.unwrap_or(0) {
                whole if whole > MAX_MESSAGE => return Err(io::ErrorKind::InvalidData.into()),
                whole if whole > self.incoming.len() => {
                    if !self.read_up_to(whole)? {
                        return Ok(None);
                    }
                }
                _ => {
                    let (bytes, fds) = (
                        std::mem::take(&mut self.incoming),
                        std::mem::take(&mut self.incoming_fds),
                    );
                    if let Ok(message) = serde_json::from_slice(&bytes[PREFIX_LEN..]) {
                        return Ok(Some((message, fds)));
                    }
                }
            }
        }
    }

    /// False if nothing has come.
    fn read_up_to(&mut self, len: usize) -> io::Result<bool> {
        let mut bytes = vec![0; len - self.incoming.len()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let into = &mut [IoSliceMut::new(&mut bytes)];
        let received = match recvmsg(&self.socket, into, &mut control, RECEIVE_FLAGS) {
            Err(Errno::AGAIN) => return Ok(false),
            Err(Errno::INTR) => return Ok(true),
            received => received?,
        };
        for message in control.drain() {
            let RecvAncillaryMessage::ScmRights(fds) = message else { continue };
            for fd in fds {
                if RECEIVE_FLAGS.is_empty() {
                    fcntl_setfd(&fd, FdFlags::CLOEXEC)?;
                }
                self.incoming_fds.push(fd);
            }
        }
        self.incoming.extend(&bytes[..received.bytes]);
        match received.bytes {
            _ if received.flags.contains(ReturnFlags::CTRUNC) => Err(Errno::MFILE.into()),
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(true),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::net::UnixStream;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(100))]

        #[test]
        fn messages_arrive_whole_and_in_order_with_their_own_descriptors(
            sent in proptest::collection::vec((0..19u32, 0..4usize, any::<bool>()), 0..12),
        ) {
            let (near, far) = UnixStream::pair().unwrap();
            let [mut near, mut far] = [near, far].map(|socket| FramedSocket::new(socket).unwrap());
            let fd = Arc::new(OwnedFd::from(std::fs::File::open("/dev/null").unwrap()));
            let mut expected = Vec::new();
            for (size, fds, is_known) in sent {
                match is_known {
                    true => near.send(&"x".repeat(1 << size), vec![fd.clone(); fds]),
                    false => near.send(&size, vec![fd.clone(); fds]),
                }
                expected.extend(is_known.then_some((1 << size, fds)));
            }
            let mut received = Vec::new();
            while !near.is_flushed() || received.len() < expected.len() {
                near.flush();
                received.extend(far.receive::<String>().unwrap().map(|(text, fds)| (text.len(), fds.len())));
            }
            prop_assert_eq!(received, expected);
        }

        #[test]
        fn noise_is_skipped_or_ends_the_connection(noise in proptest::collection::vec(prop_oneof![Just(0), 0..9u8, any::<u8>()], 0..64)) {
            let (mut near, far) = UnixStream::pair().unwrap();
            near.write_all(&noise).unwrap();
            near.shutdown(std::net::Shutdown::Write).unwrap();
            prop_assert!(FramedSocket::new(far).unwrap().receive::<crate::keeper::ToKeeper>().is_err());
        }
    }
}
