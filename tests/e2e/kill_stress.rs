//! The server and its keeper are killed at random, during floods, starts, restarts and closes.
//! `scripts/stress` runs the long form.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;

use crate::support::*;

/// In the command line of every shell, to find one that has leaked.
const MARK: &str = "86421";

struct Run<'a> {
    home: &'a Home,
    is_over: AtomicBool,
    starts: AtomicUsize,
    restarts: AtomicUsize,
}

impl Run<'_> {
    fn goes_on(&self) -> bool {
        !self.is_over.load(SeqCst)
    }

    /// Any request may be cut off, so it is repeated until a server has answered.
    fn session(&self, id: &str) -> Value {
        until_some(&format!("a server shows {id}"), || {
            let shown =
                self.home.run(&format!("ls {} --all --json", id.split('/').next().unwrap()));
            let all: Vec<Value> =
                serde_json::from_str(&shown.out).ok().filter(|_| shown.err.is_empty())?;
            Some(
                all.into_iter()
                    .find(|session| session["id"] == id)
                    .unwrap_or_else(|| panic!("{id} is lost")),
            )
        })
    }

    /// A start that is cut off may or may not have happened. One that succeeds must end as it should.
    fn churn(&self, box_name: &str, mut random: Rng) {
        for number in (0..).take_while(|_| self.goes_on()) {
            let (id, exits) = (format!("{box_name}/churn{number}"), random.bool());
            let script = if exits {
                format!("sleep 0.05; exit 3; : {MARK}")
            } else {
                format!("exec sleep {MARK}")
            };
            let started = self.home.run(&format!("new {id} --json -- sh -c '{script}'"));
            let Ok(started) = serde_json::from_str::<Value>(&started.out) else { continue };
            let ended = until_some(&format!("{id} has ended"), || {
                if !exits {
                    self.home.run(&format!("kill {id}"));
                }
                Some(self.session(&id)).filter(|session| session["state"] == "closed")
            });
            let close = &ended["close"];
            let has_status =
                close["code"] == 3 || (close["code"].is_null() && !status_outlives_parent());
            let is_right = if exits {
                close["reason"] == "exited" && has_status
            } else {
                close["reason"] == "killed"
            };
            assert!(
                is_right && ended["instance"] == started["instance"],
                "{started} ended as {ended}"
            );
            self.starts.fetch_add(1, SeqCst);
        }
    }

    fn restart_now_and_then(&self, mut random: Rng) {
        while self.goes_on() {
            std::thread::sleep(Duration::from_millis(random.u64(..1500)));
            self.restarts.fetch_add(usize::from(self.home.run("restart").status == 0), SeqCst);
        }
    }

    /// Returns how many of them were of the server.
    fn kill_at_random(&self, kills: usize, mut random: Rng) -> usize {
        let kill_one = |_: &usize| {
            let ([server, keeper], is_server) = (self.home.processes(), random.bool());
            std::thread::sleep(Duration::from_micros(random.u64(..250_000)));
            kill(if is_server { server } else { keeper });
            is_server
        };
        (0..kills).filter(kill_one).count()
    }
}

/// Ends the other threads' loops, even if this one panics.
struct Finish<'a>(&'a AtomicBool);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

/// But for standard output, which only the first server has, and the memory of the `kept` outputs.
fn kinds_of_descriptors(pid: u64, kept: usize) -> Vec<String> {
    let kind = |(_, what): (_, String)| what.split(":[").next().unwrap().to_owned();
    let mut kinds: Vec<_> = descriptors_of(pid)
        .into_iter()
        .filter(|(path, _)| !path.ends_with("1"))
        .map(kind)
        .collect();
    let memories = kinds.extract_if(.., |kind| kind.contains("memfd")).count();
    kinds.extend((memories > kept + 1).then(|| format!("{memories} memories")));
    kinds
}

#[test]
#[ignore = "needs sshd, Docker, and the machine to itself: run scripts/test or scripts/stress"]
fn hundreds_of_kills_lose_no_shell_and_leak_nothing() {
    let kills = if std::env::var_os("BOXTERM_LONG_STRESS").is_some() { 1500 } else { 250 };
    let place = Place::docker();
    let (home, boxes) = (&place.home, ["local", "ssh:testbox", &place.name]);
    Place::set_up_ssh(home, "");
    home.configure("orphan_timeout = \"never\"");
    home.ok("attach local/first -- true");
    let descriptors = home.processes().map(|pid| kinds_of_descriptors(pid, 1));

    let residents = boxes.map(|name| {
        let id = format!("{name}/resident");
        let started = home.json(&format!("new {id} --json -- sh -s {MARK}"));
        home.enter(&id, "kept=yes; seq 80000");
        home.see(&id, "80000\n");
        (id, started)
    });
    home.start("local/flood", &format!("exec yes {MARK}"));
    let stream = "n=0; until [ -e stop ]; do seq $((n + 1)) $((n += 5000)); sleep 0.05; done; echo $n > last";
    let mut follower = home.command(&format!("attach local/stream -- sh -c '{stream}'"));
    follower.stderr(std::fs::File::create(home.path("said")).unwrap());
    let mut follower =
        follower.stdout(std::fs::File::create(home.path("got")).unwrap()).spawn().unwrap();
    home.session_when("local/stream", "clients", 1);

    let run = &Run { home, is_over: false.into(), starts: 0.into(), restarts: 0.into() };
    let crashes = std::thread::scope(|scope| {
        let _finish = Finish(&run.is_over);
        for (seed, name) in (1..).zip(boxes) {
            scope.spawn(move || run.churn(name, Rng::with_seed(seed)));
        }
        scope.spawn(|| run.restart_now_and_then(Rng::with_seed(10)));
        run.kill_at_random(kills, Rng::with_seed(0))
    });

    let [server, keeper] = home.processes();
    home.write("stop", "");
    assert!(
        follower.wait().unwrap().success(),
        "{}",
        home.read("said").replace("[boxterm: the server is away, reconnecting]\n", "")
    );
    let (got, printed) =
        (home.read("got"), numbered_lines(home.read("last").trim().parse().unwrap()));
    let (starts, restarts) = (run.starts.load(SeqCst), run.restarts.load(SeqCst));
    println!(
        "{kills} kills, {crashes} of the server; {starts} starts, {restarts} restarts; {} bytes of output",
        got.len()
    );
    assert!(got == printed && starts > 0 && restarts > 0);
    for (id, started) in residents {
        let session = home.session(&id);
        assert_eq!(
            (&session["instance"], &session["pid"]),
            (&started["instance"], &started["pid"])
        );
        home.enter(&id, "echo kept:$kept");
        assert_has(&home.see(&id, "kept:yes"), "79999\n80000\n");
    }

    boxes.iter().for_each(|name| drop(home.ok(&format!("release {name}"))));
    assert_eq!(home.ok("ls --json"), "[]\n");
    assert!(!home.ok("ls --all").contains("server_crashed"));
    until("no shell is left", || processes_with(MARK).is_empty());
    assert!(!place.processes().contains(MARK));
    let is_childless = |pid| children_of(pid).iter().all(|child| [server, keeper].contains(child));
    until("no child or zombie is left", || is_childless(server) && is_childless(keeper));
    for (pid, at_first) in [server, keeper].into_iter().zip(descriptors) {
        let extra = || {
            let mut kinds = kinds_of_descriptors(pid, home.kept_outputs());
            at_first
                .iter()
                .for_each(|kind| drop(kinds.extract_if(.., |other| other == kind).next()));
            kinds
        };
        until(&format!("none of {:?} is left", extra()), || extra().is_empty());
    }
    assert!(!home.read("s.log").contains("panicked") && !home.read("s.log").contains("is lost"));
    home.ok("stop");
    until("no process is left", || processes_with(&home.text_path("s")).is_empty());
}
