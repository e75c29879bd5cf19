//! A key's echo while four other sessions flood, and how fast those go together.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::peers::{Server, Tool};
use crate::workloads::*;

const FLOODS: usize = 4;
const ROUNDS: usize = 5;
const TYPE_FOR: Duration = Duration::from_millis(1500);
/// A tool can be so busy with floods that it echoes nothing for minutes.
const GIVE_UP_AFTER: Duration = Duration::from_secs(15);

#[derive(Clone, Default)]
struct Samples {
    echoes: Vec<f64>,
    /// The megabytes a second that the floods' clients were given, in each round that did not stall.
    rates: Vec<f64>,
}

impl Samples {
    fn cells(mut self) -> String {
        if self.rates.len() < ROUNDS {
            return format!("stalled in {} of {ROUNDS} | |", ROUNDS - self.rates.len());
        }
        let [middle, worst] = [50, 99].map(|percent| percentile(&mut self.echoes, percent));
        format!("{middle:.0} | {worst:.0} | {:.0}", median(self.rates))
    }
}

pub fn echo_among_them(tools: &[Tool], dir: &Path) {
    println!(
        "\n| While four others flood | Coloured: echo, µs | p99 | Floods, MB/s | Redraws: echo, µs | p99 | Floods, MB/s |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    let mut samples = vec![<[Samples; 2]>::default(); tools.len()];
    for _ in 0..ROUNDS {
        for (&tool, of_tool) in tools.iter().zip(&mut samples) {
            for (kind, samples) in ["colored", "redraws"].into_iter().zip(of_tool) {
                round(Server::start(tool, dir), kind, samples);
            }
        }
    }
    for (tool, of_tool) in tools.iter().zip(samples) {
        println!("| {} | {} |", tool.name(), of_tool.map(Samples::cells).join(" | "));
    }
}

fn round(mut server: Server, kind: &str, samples: &mut Samples) {
    let mut typist = server.open("typist", "quiet.sh");
    typist.see(READY);
    let (is_over, received) = (&AtomicBool::new(false), &AtomicUsize::new(0));
    let (report, reported) = mpsc::channel();
    std::thread::scope(|scope| {
        for number in 0..FLOODS {
            let mut line = server.open(&format!("flood{number}"), &format!("endless-{kind}.sh"));
            scope.spawn(move || {
                let mut bytes = Vec::new();
                while !is_over.load(Relaxed) && line.receive(&mut bytes).is_some() {
                    received.fetch_add(bytes.len(), Relaxed);
                    bytes.clear();
                }
            });
        }
        scope.spawn(|| {
            let (start, before) = (Instant::now(), received.load(Relaxed));
            let keys = KEYS.iter().cycle().take_while(|_| start.elapsed() < TYPE_FOR);
            let echoes = Vec::from_iter(keys.map_while(|&key| echo(&mut typist, key)));
            let bytes = (received.load(Relaxed) - before) as f64;
            report.send((echoes, bytes / start.elapsed().as_secs_f64() / 1e6))
        });
        if let Ok((echoes, rate)) = reported.recv_timeout(GIVE_UP_AFTER) {
            samples.echoes.extend(echoes);
            samples.rates.push(rate);
        }
        is_over.store(true, Relaxed);
        // That ends the wait of any thread that has stalled.
        drop(server);
    })
}
