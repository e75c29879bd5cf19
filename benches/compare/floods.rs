//! A key's echo while four other sessions flood, and how fast those go together.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::peers::{Server, Tool};
use crate::workloads::*;

const FLOODS: usize = 4;
const ROUNDS: usize = 3;
const TYPE_FOR: Duration = Duration::from_millis(1500);

pub fn echo_among_them(tools: &[Tool], dir: &Path) {
    println!(
        "\n| While four others flood | Coloured: echo, µs | p99 | Floods, MB/s | Redraws: echo, µs | p99 | Floods, MB/s |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    let mut samples = vec![[(); 2].map(|()| (Vec::new(), Vec::new())); tools.len()];
    for _ in 0..ROUNDS {
        for (&tool, of_tool) in tools.iter().zip(&mut samples) {
            for (kind, (echoes, rates)) in ["colored", "redraws"].into_iter().zip(of_tool) {
                rates.push(round(Server::start(tool, dir), kind, echoes));
            }
        }
    }
    for (tool, of_tool) in tools.iter().zip(samples) {
        let cells = of_tool.map(|(mut echoes, rates)| {
            let [middle, worst] = [50, 99].map(|percent| percentile(&mut echoes, percent));
            format!("{middle:.0} | {worst:.0} | {:.0}", median(rates))
        });
        println!("| {} | {} |", tool.name(), cells.join(" | "));
    }
}

/// Adds to `samples`, and returns the megabytes a second that the floods' clients were given.
fn round(mut server: Server, kind: &str, samples: &mut Vec<f64>) -> f64 {
    let mut typist = server.open("typist", "quiet.sh");
    typist.see(READY);
    let (is_over, received) = (&AtomicBool::new(false), &AtomicUsize::new(0));
    std::thread::scope(|scope| {
        for number in 0..FLOODS {
            let mut line = server.open(&format!("flood{number}"), &format!("endless-{kind}.sh"));
            scope.spawn(move || {
                let mut bytes = Vec::new();
                while !is_over.load(Relaxed) {
                    line.receive(&mut bytes);
                    received.fetch_add(bytes.len(), Relaxed);
                    bytes.clear();
                }
            });
        }
        let (start, before) = (Instant::now(), received.load(Relaxed));
        while start.elapsed() < TYPE_FOR {
            samples.extend(echoes(&mut typist, 10));
        }
        is_over.store(true, Relaxed);
        (received.load(Relaxed) - before) as f64 / start.elapsed().as_secs_f64() / 1e6
    })
}
