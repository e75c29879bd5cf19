//! boxterm beside its peers, taking them in turn in one run. Linux only.
//!
//! `cargo bench` runs all of it; `cargo bench -- speed` (or `floods`, `run`, `recording`, `widths`, `memory`, `scale`, `recovery`, `durable`) runs one part.
//! Naming peers, as in `cargo bench -- speed dtach ttyd`, leaves out the others.

mod durable;
mod floods;
mod line;
mod machine;
mod peers;
mod recording;
mod recovery;
mod relay;
mod run;
mod scale;
mod widths;
mod workloads;

use std::path::Path;

use peers::{Server, Tool};
use workloads::*;

const ROUNDS: usize = 9;
const ECHOES_PER_ROUND: usize = 200;
/// Memory is the growth from the first count of sessions to the second.
const SESSIONS: [usize; 2] = [10, 50];

/// One figure for each tool that it applies to.
#[derive(Default)]
struct Samples([Vec<f64>; Tool::ALL.len()]);

impl Samples {
    fn add(&mut self, tool: Tool, samples: impl IntoIterator<Item = f64>) {
        self.0[tool as usize].extend(samples);
    }

    fn median(&self, tool: Tool) -> Option<f64> {
        Some(self.0[tool as usize].clone()).filter(|samples| !samples.is_empty()).map(median)
    }

    fn cell(&self, tool: Tool, decimals: usize) -> String {
        self.median(tool).map(|value| format!("{value:.decimals$}")).unwrap_or_default()
    }

    fn print_ratio(&self, what: &str, ours: Tool, theirs: Tool) {
        if let Some((our_value, their_value)) = self.median(ours).zip(self.median(theirs)) {
            println!(
                "| {what} | {} / {} | {:.2} |",
                ours.name(),
                theirs.name(),
                our_value / their_value
            );
        }
    }
}

fn speed(tools: &[Tool], dir: &Path) {
    let [mut echo, mut reattach] = [(); 2].map(|()| Samples::default());
    let mut rates = BULKS.map(|_| Samples::default());
    let mut is_whole = [true; Tool::ALL.len()];
    let contents = BULKS.map(|name| std::fs::read(dir.join(name)).unwrap());
    for _ in 0..ROUNDS {
        for &tool in tools {
            let mut server = Server::start(tool, dir);
            for ((name, samples), content) in BULKS.iter().zip(&mut rates).zip(&contents) {
                let (rate, whole) = bulk(server.open(name, &format!("{name}.sh")), content);
                samples.add(tool, [rate]);
                is_whole[tool as usize] &= whole;
            }
            let mut line = server.open("echo", "quiet.sh");
            line.see(READY);
            echo.add(tool, echoes(&mut line, ECHOES_PER_ROUND));
            if matches!(tool, Tool::Attach | Tool::Socket | Tool::Tmux | Tool::Shpool) {
                leave_running(&mut server, 0..1, "fill.sh", DONE);
                // Lets the server notice that its client has gone.
                std::thread::sleep(std::time::Duration::from_millis(500));
                reattach.add(tool, [reattach_millis(|| server.reattach("s0"))]);
            }
        }
    }
    println!(
        "\n| | Plain, MB/s | Coloured | Redraws | Programs | Every byte | Echo, µs | Reattach, ms |\n|---|--:|--:|--:|--:|---|--:|--:|"
    );
    for &tool in tools {
        let whole = if is_whole[tool as usize] { "yes" } else { "no" };
        let rates = rates.each_ref().map(|samples| samples.cell(tool, 0)).join(" | ");
        let echo = echo.cell(tool, 0);
        println!("| {} | {rates} | {whole} | {echo} | {} |", tool.name(), reattach.cell(tool, 1));
    }
    println!("\n| Ratio | Of | |\n|---|---|--:|");
    for (what, samples) in ["Plain", "Coloured", "Redraws", "Programs"].into_iter().zip(&rates) {
        samples.print_ratio(what, Tool::Attach, Tool::Dtach);
        samples.print_ratio(what, Tool::Socket, Tool::Ttyd);
    }
    echo.print_ratio("Echo time", Tool::Attach, Tool::Tmux);
    reattach.print_ratio("Reattach time", Tool::Attach, Tool::Shpool);
    assert!(
        is_whole[Tool::Attach as usize] && is_whole[Tool::Socket as usize],
        "boxterm lost output"
    );
}

fn memory(tools: &[Tool], dir: &Path) {
    println!(
        "\n| Per detached shell | Fresh, KiB | Filled, KiB | Idle CPU with {}, ms/s |\n|---|--:|--:|--:|",
        SESSIONS[1]
    );
    for &tool in tools.iter().filter(|tool| !matches!(tool, Tool::Bare | Tool::Socket | Tool::Ttyd))
    {
        let [(fresh, _), (filled, server)] =
            [("quiet.sh", READY), ("fill.sh", DONE)].map(|(script, marker)| {
                let mut server = Server::start(tool, dir);
                let [few, many] = [0..SESSIONS[0], SESSIONS[0]..SESSIONS[1]].map(|names| {
                    leave_running(&mut server, names, script, marker);
                    std::thread::sleep(std::time::Duration::from_secs(1));
                    memory_kib(&server)
                });
                // Only one at a time is kept, since two would share pages and halve each other's.
                (
                    (many - few) / (SESSIONS[1] - SESSIONS[0]) as f64,
                    (script == "fill.sh").then_some(server),
                )
            });
        std::thread::sleep(SETTLE);
        println!(
            "| {} | {fresh:.0} | {filled:.0} | {:.2} |",
            tool.name(),
            idle_cost(&server.unwrap()).0
        );
    }
}

fn main() {
    let asked: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wants = |part: &str| asked.is_empty() || asked.iter().any(|word| word == part);
    println!("{}", machine::describe());
    let mut tools = Tool::ALL.to_vec();
    let is_named = |tool: &Tool| asked.iter().any(|word| word == tool.name());
    if tools.iter().any(is_named) {
        tools.retain(|tool| is_named(tool) || matches!(tool, Tool::Attach | Tool::Socket));
    }
    tools.retain(|tool| {
        match tool.version() {
            Some(version) if version.is_empty() => {}
            Some(version) => println!("{} {version}", tool.name()),
            None => println!("{} is not installed, and is left out", tool.name()),
        }
        tool.version().is_some()
    });
    let dir = tempfile::tempdir().unwrap();
    workloads::write(dir.path());
    if wants("speed") {
        speed(&tools, dir.path());
    }
    if wants("floods") {
        floods::echo_among_them(&tools, dir.path());
    }
    if wants("memory") {
        memory(&tools, dir.path());
    }
    if wants("scale") {
        scale::sessions(dir.path());
        scale::viewers(dir.path());
    }
    if wants("run") && tools.contains(&Tool::Tmux) {
        run::beside_tmux(dir.path());
        run::round_trips(dir.path());
    }
    if wants("recording") {
        recording::bulk_beside_none(dir.path());
    }
    if wants("widths") {
        widths::reattach(dir.path());
    }
    if wants("durable") {
        durable::beside_ssh(dir.path());
    }
    if wants("recovery") {
        recovery::full_sessions(dir.path());
    }
}
