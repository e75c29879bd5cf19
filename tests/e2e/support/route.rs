//! The way to the test's sshd, through a TCP proxy that cuts, freezes, delays and refuses.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use super::{Home, Place, number_after, ssh_dir, until};

#[derive(Default)]
pub struct Route {
    /// New connections are closed at once.
    refuses: AtomicBool,
    /// Each way.
    pub delay_ms: AtomicU64,
    /// Connections that were let through, and all.
    logins: AtomicUsize,
    tries: AtomicUsize,
    /// Those let through before this number carry nothing, not even their close.
    frozen_before: AtomicUsize,
    open: Mutex<Vec<TcpStream>>,
}

impl Route {
    /// Returns its port too.
    fn start() -> (Arc<Self>, u16) {
        let config = std::fs::read_to_string(format!("{}/sshd_config", ssh_dir())).unwrap();
        let sshd = number_after(&config, "Port ").unwrap() as u16;
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (route, port) = (Arc::<Self>::default(), listener.local_addr().unwrap().port());
        let shared = route.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut open = shared.open.lock().unwrap();
                shared.tries.fetch_add(1, SeqCst);
                if shared.refuses.load(SeqCst) {
                    continue;
                }
                let number = shared.logins.fetch_add(1, SeqCst);
                let server = TcpStream::connect(("127.0.0.1", sshd)).unwrap();
                let copy = |stream: &TcpStream| stream.try_clone().unwrap();
                open.extend([copy(&client), copy(&server)]);
                shared.carry(number, copy(&client), copy(&server));
                shared.carry(number, server, client);
            }
        });
        (route, port)
    }

    fn carry(self: &Arc<Self>, number: usize, mut from: TcpStream, mut to: TcpStream) {
        let (route, (sender, pieces)) = (self.clone(), mpsc::sync_channel(64));
        to.set_nodelay(true).unwrap();
        std::thread::spawn(move || {
            let mut buffer = [0; 16384];
            loop {
                let len = from.read(&mut buffer).unwrap_or(0);
                if sender.send((Instant::now(), buffer[..len].to_vec())).is_err() || len == 0 {
                    return;
                }
            }
        });
        std::thread::spawn(move || {
            for (read_at, bytes) in pieces {
                let delay = Duration::from_millis(route.delay_ms.load(SeqCst));
                std::thread::sleep(delay.saturating_sub(read_at.elapsed()));
                while number < route.frozen_before.load(SeqCst) {
                    std::thread::sleep(Duration::from_millis(10));
                }
                if bytes.is_empty() || to.write_all(&bytes).is_err() {
                    break;
                }
            }
            let _ = to.shutdown(Shutdown::Both);
        });
    }

    pub fn cut(&self) {
        for stream in self.open.lock().unwrap().drain(..) {
            let _ = stream.shutdown(Shutdown::Both);
        }
        self.thaw();
    }

    /// As when a laptop changes networks: connections that are open go silent.
    pub fn freeze(&self) {
        self.frozen_before.store(self.logins(), SeqCst);
    }

    pub fn thaw(&self) {
        self.frozen_before.store(0, SeqCst);
    }

    pub fn refuse(&self, refuses: bool) {
        self.refuses.store(refuses, SeqCst);
    }

    pub fn logins(&self) -> usize {
        self.logins.load(SeqCst)
    }

    pub fn tries(&self) -> usize {
        self.tries.load(SeqCst)
    }
}

/// An ssh box behind a [`Route`], in which shells are durable.
pub struct Far {
    pub place: Place,
    pub route: Arc<Route>,
}

pub const FAR: &str = "ssh:testbox/main";

impl Far {
    pub fn new() -> Self {
        Self::with("", "")
    }

    /// `options` are ssh's, and `settings` the server's.
    pub fn with(options: &str, settings: &str) -> Self {
        let (route, port) = Route::start();
        let place = Place::ssh_with(&format!(
            "{options}\nHost *\nPort {port}\nUserKnownHostsFile ${{HOME}}/known"
        ));
        let key = place.home.read(&format!("{}/host_key.pub", ssh_dir()));
        let others = place.home.read(&format!("{}/known_hosts", ssh_dir()));
        place.home.write("known", &format!("[127.0.0.1]:{port} {key}{others}"));
        place.home.configure(&format!("durable = true\n{settings}"));
        Self { place, route }
    }

    pub fn home(&self) -> &Home {
        &self.place.home
    }

    /// Starts [`FAR`], and returns the pids of its shell and its holder.
    pub fn open(&self) -> [u64; 2] {
        self.home().ok(&format!("new {FAR}"));
        self.pids(FAR)
    }

    pub fn pids(&self, id: &str) -> [u64; 2] {
        let mark = fastrand::u16(..);
        self.home().enter(id, &format!("echo shell=$$. holder=$PPID. mark$(({mark}))"));
        let text = self.home().see(id, &format!("mark{mark}"));
        ["shell=", "holder="].map(|label| number_after(&text, label).unwrap())
    }

    /// Cuts the link, and keeps it down until [`Self::come_back`].
    pub fn go_down(&self, id: &str) {
        self.route.refuse(true);
        self.route.cut();
        self.home().session_when(id, "link", "down");
    }

    pub fn come_back(&self, id: &str) {
        self.route.refuse(false);
        self.home().session_when(id, "link", "up");
    }

    /// Where the holder of the only session listens.
    pub fn holder_dir(&self) -> std::path::PathBuf {
        let bridge =
            std::fs::read_dir(self.home().path("s.bridges")).unwrap().next().unwrap().unwrap();
        format!("/tmp/boxterm-{}", bridge.file_name().display()).into()
    }

    pub fn until_file(&self, name: &str) {
        until(&format!("the shell makes {name}"), || self.home().path(name).exists());
    }
}

impl Drop for Far {
    fn drop(&mut self) {
        self.route.refuse(false);
        self.route.thaw();
        self.home().run("stop");
        self.route.cut();
    }
}
