//! boxterm beside its peers, taking them in turn in one run. Linux only.
//!
//! `cargo bench` runs all of it; `cargo bench -- speed` (or `floods`, `run`, `recording`, `widths`, `memory`, `scale`, `recovery`, `durable`, `far`, `copies`, `servers`) runs one part.
//! Naming peers, as in `cargo bench -- speed dtach ttyd`, leaves out the others.
//! `BOXTERM_BENCH_BESIDE` lists other binaries of boxterm to measure too, as `PATH` lists directories.

mod copies;
mod durable;
mod far;
mod floods;
mod line;
mod machine;
mod memory;
mod peers;
mod recording;
mod recovery;
mod relay;
mod run;
mod scale;
mod servers;
mod speed;
mod table;
mod widths;
mod workloads;

use std::path::Path;

use peers::{Build, Tool};

const ROUNDS: usize = 15;

fn main() {
    let asked: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wants = |part: &str| asked.is_empty() || asked.iter().any(|word| word == part);
    println!("{}", machine::describe());
    let mut tools = Tool::all();
    let is_named = |tool: &Tool| asked.contains(&tool.name());
    if tools.iter().any(is_named) {
        tools.retain(|tool| is_named(tool) || tool.build().is_some());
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
        speed::one_session(&tools, dir.path());
    }
    if wants("floods") {
        floods::echo_among_them(&tools, dir.path());
    }
    if wants("memory") {
        memory::for_each_shell(&tools, dir.path());
    }
    if wants("run") && tools.contains(&Tool::Tmux) {
        run::beside_tmux(dir.path());
    }
    let ours = [
        ("copies", copies::beside_own_pipe as fn(&Path)),
        ("servers", servers::one_view),
        ("scale", scale::sessions),
        ("scale", scale::viewers),
        ("recording", recording::bulk_beside_none),
        ("widths", widths::reattach),
        ("durable", durable::beside_ssh),
        ("recovery", recovery::full_sessions),
    ];
    ours.into_iter().filter(|(part, _)| wants(part)).for_each(|(_, measure)| measure(dir.path()));
    // A count of round trips does not vary with the machine, so builds need not take turns.
    let counts = [("run", run::round_trips as fn(Build, &Path)), ("far", far::round_trips)];
    for (_, count) in counts.into_iter().filter(|(part, _)| wants(part)) {
        for build in Build::all() {
            println!("\n{}:", build.name());
            count(build, dir.path());
        }
    }
}
