//! Durable shells behind a link that is cut, frozen and delayed at random, with every byte checked.

use std::io::Write;
use std::process::Stdio;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crate::support::*;

/// Less than a holder keeps, so that however long a cut lasts, nothing may be skipped.
const ROUND_BYTES: usize = 2_000_000;

/// Each round is a paste that the shell checks, and a flood that we do.
fn flood_and_paste(home: &Home, is_over: &AtomicBool) -> usize {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<u8> = (0..ROUND_BYTES).map(|_| random.u8(32..)).collect();
    std::fs::write(home.path("noise"), &noise).unwrap();
    let (checksum, path) = (home.sh("md5sum < noise").out, home.text_path("noise"));
    let script = format!(
        "stty raw -echo; echo raw; while :; do head -c {ROUND_BYTES} | md5sum; cat {path}; done"
    );
    let mut command = home.command(&format!("attach ssh:testbox/flood -- sh -c '{script}'"));
    let mut attach =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut input, mut output) = (attach.stdin.take().unwrap(), attach.stdout.take().unwrap());
    let mut expect = |wanted: &[u8]| {
        let mut got = vec![0; wanted.len()];
        std::io::Read::read_exact(&mut output, &mut got).unwrap();
        assert!(
            got == wanted,
            "the output differs, and begins {:?}",
            String::from_utf8_lossy(&got[..got.len().min(80)])
        );
    };
    expect(b"raw\n");
    home.write("flooding", "");
    let mut rounds = 0;
    while !is_over.load(SeqCst) {
        input.write_all(&noise).unwrap();
        expect(&[checksum.as_bytes(), &noise].concat());
        rounds += 1;
    }
    attach.kill().unwrap();
    attach.wait().unwrap();
    rounds
}

fn edit(home: &Home, is_over: &AtomicBool) -> usize {
    let tmux = Tmux::open(home, 80, 24);
    tmux.attach("ssh:testbox/vim");
    tmux.enter(&format!("vim -u NONE -N -n {}", home.text_path("text")));
    tmux.see("[New]");
    tmux.press("i");
    home.write("editing", "");
    let mut text = String::new();
    while !is_over.load(SeqCst) {
        let line = format!("line {} of the text", text.len());
        tmux.enter(&line);
        text += &(line + "\n");
        std::thread::sleep(Duration::from_millis(40));
    }
    tmux.enter("the end");
    let last: Vec<_> = text.lines().rev().take(21).collect();
    let screen = last.into_iter().rev().map(|line| line.to_owned() + "\n").collect::<String>()
        + "the end\n\n-- INSERT --\n";
    tmux.see_that("the end of the text, and no notice", |shown| shown == screen);
    tmux.press("Escape :wq Enter");
    until("vim has written it all", || {
        home.read_if_there("text").is_some_and(|file| file == text.clone() + "the end\n\n")
    });
    text.lines().count()
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn hundreds_of_cuts_during_floods_pastes_and_vim_lose_and_repeat_nothing() {
    let cuts = if std::env::var_os("BOXTERM_LONG_STRESS").is_some() { 1000 } else { 200 };
    let (far, is_over) = (Far::new(), AtomicBool::new(false));
    let (home, route, mut random) = (far.home(), &far.route, fastrand::Rng::with_seed(2));
    let server = home.serve("");
    let metric = |name| number_after(&home.http("GET /metrics", "").1, name).unwrap();
    let (rounds, lines) = std::thread::scope(|scope| {
        let flood = scope.spawn(|| flood_and_paste(home, &is_over));
        let vim = scope.spawn(|| edit(home, &is_over));
        let faults = scope.spawn(|| {
            ["flooding", "editing"].into_iter().for_each(|name| far.until_file(name));
            let descriptors = || {
                children_of(home.processes()[1]).into_iter().map(open_descriptors).sum::<usize>()
            };
            let (before, own) = (descriptors(), open_descriptors(server));
            for cut in 1..=cuts {
                route.delay_ms.store([0, 0, 0, 5, 20][random.usize(..5)], SeqCst);
                // Some cuts come during a login, and the rest when the links are up.
                if random.u8(..5) > 0 {
                    until("both links are up", || metric("links{state=\"up\"} ") == 2);
                }
                std::thread::sleep(Duration::from_millis(random.u64(..120)));
                if cut % 50 == 0 {
                    until("both links are up", || metric("links{state=\"up\"} ") == 2);
                    let logins = route.logins();
                    route.freeze();
                    until("the silence is noticed", || route.logins() > logins);
                } else if random.bool() {
                    // What was on its way is then lost with the connection.
                    route.freeze();
                    std::thread::sleep(Duration::from_millis(random.u64(..60)));
                }
                let drops = metric("link_drops_total ");
                route.cut();
                until("the cut is noticed", || {
                    metric("links{state=\"up\"} ") < 2 || metric("link_drops_total ") > drops
                });
            }
            until("no descriptor is left", || {
                descriptors() <= before && open_descriptors(server) <= own
            });
        });
        let faults = faults.join();
        is_over.store(true, SeqCst);
        faults.unwrap();
        (flood.join().unwrap(), vim.join().unwrap())
    });
    println!(
        "{cuts} cuts, {} logins, {rounds} rounds of {ROUND_BYTES} bytes each way, {lines} lines in vim",
        route.logins()
    );
    assert!(rounds >= 5 && lines >= 100);
}
