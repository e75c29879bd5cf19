//! A TCP relay on loopback that stands for a long link.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::time::{Duration, Instant};

/// Returns the port that leads to `port`, with `delay` each way, and a round trip for the TCP handshake.
pub fn delaying(port: u16, delay: Duration) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own_port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            std::thread::spawn(move || {
                std::thread::sleep(2 * delay);
                // The part that is being measured may have ended meanwhile.
                let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { return };
                carry(client.try_clone().unwrap(), server.try_clone().unwrap(), delay);
                carry(server, client, delay);
            });
        }
    });
    own_port
}

/// The options with which ssh reaches the sshd of `scripts/with-boxes` over such a link.
pub fn ssh_options(round_trip: Duration) -> Option<Vec<String>> {
    let Ok(ssh) = std::env::var("BOXTERM_TEST_SSH") else {
        println!("\nThere is no sshd, so this is left out: run it under scripts/with-boxes");
        return None;
    };
    let sshd = std::fs::read_to_string(format!("{ssh}/sshd_config")).unwrap();
    let sshd = sshd.lines().find_map(|line| line.strip_prefix("Port ")?.parse().ok()).unwrap();
    let port = if round_trip.is_zero() { sshd } else { delaying(sshd, round_trip / 2) };
    Some(vec![
        format!("-F{ssh}/ssh_config"),
        format!("-p{port}"),
        format!("-oHostKeyAlias=[127.0.0.1]:{sshd}"),
    ])
}

fn carry(mut from: TcpStream, mut to: TcpStream, delay: Duration) {
    let (sender, pieces) = mpsc::channel::<(Instant, Vec<u8>)>();
    to.set_nodelay(true).unwrap();
    std::thread::spawn(move || {
        let mut buffer = [0; 65536];
        while let Ok(len @ 1..) = from.read(&mut buffer) {
            let _ = sender.send((Instant::now(), buffer[..len].into()));
        }
    });
    std::thread::spawn(move || {
        for (read_at, bytes) in pieces {
            std::thread::sleep(delay.saturating_sub(read_at.elapsed()));
            let _ = to.write_all(&bytes);
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}
