//! A link in front of a server's socket that can be slow, cut or silent.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Home;

#[derive(Default)]
pub struct Proxy {
    /// Towards the client; 0 for no limit.
    pub bytes_per_sec: AtomicUsize,
    /// New connections are closed at once.
    pub refuses: AtomicBool,
    /// The next connection is cut once it has carried this many bytes towards the client; 0 for never.
    pub cuts_next_after: AtomicUsize,
    pub accepted: AtomicUsize,
    /// Bytes towards the server that a silent connection did not carry.
    pub swallowed: AtomicUsize,
    /// Connections accepted before this number swallow everything.
    silent_before: AtomicUsize,
    open: Mutex<Vec<UnixStream>>,
}

impl Proxy {
    /// Listens on the socket `link` in the home directory.
    pub fn start(home: &Home) -> Arc<Self> {
        let (listener, server) = (UnixListener::bind(home.path("link")).unwrap(), home.path("s"));
        let proxy = Arc::<Self>::default();
        let shared = proxy.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let number = shared.accepted.fetch_add(1, SeqCst);
                let (false, Ok(upstream)) =
                    (shared.refuses.load(SeqCst), UnixStream::connect(&server))
                else {
                    continue;
                };
                let copy = |stream: &UnixStream| stream.try_clone().unwrap();
                shared.open.lock().unwrap().extend([copy(&client), copy(&upstream)]);
                shared.carry(number, copy(&client), copy(&upstream), false);
                shared.carry(number, upstream, client, true);
            }
        });
        proxy
    }

    fn carry(
        self: &Arc<Self>,
        number: usize,
        from: UnixStream,
        mut to: UnixStream,
        is_limited: bool,
    ) {
        let proxy = self.clone();
        let cut_after = is_limited.then(|| proxy.cuts_next_after.swap(0, SeqCst));
        let mut from =
            from.take(cut_after.filter(|&len| len > 0).map_or(u64::MAX, |len| len as u64));
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            let is_silent = || number < proxy.silent_before.load(SeqCst);
            while let Ok(len @ 1..) = from.read(&mut buffer) {
                if let (true, rate @ 1..) = (is_limited, proxy.bytes_per_sec.load(SeqCst)) {
                    std::thread::sleep(Duration::from_secs_f64(len as f64 / rate as f64));
                }
                if is_silent() {
                    proxy.swallowed.fetch_add(if is_limited { 0 } else { len }, SeqCst);
                } else if to.write_all(&buffer[..len]).is_err() {
                    break;
                }
            }
            if !is_silent() {
                let _ = to.shutdown(Shutdown::Both);
            }
        });
    }

    pub fn cut(&self) {
        for stream in self.open.lock().unwrap().drain(..) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    pub fn go_silent(&self) {
        self.silent_before.store(self.accepted.load(SeqCst), SeqCst);
    }
}
