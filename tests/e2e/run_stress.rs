//! Runs of random scripts and data, through random cuts, restarts and kills.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;

use crate::support::*;

/// The background job prints only this byte, which is in no run's own output.
const NOISE: u8 = 0;

/// A script, the input that it is given, and what it is to print.
struct Case {
    script: String,
    input: Option<Vec<u8>>,
    output: Vec<u8>,
    status: u8,
}

impl Case {
    /// Its first line counts its starts in the file `ran`.
    fn new(number: usize, random: &mut Rng) -> Self {
        let (len, status) = ([10, 3000, 100_000, 600_000][random.usize(..4)], random.u8(..100));
        let mut output = Vec::from_iter((0..len).map(|_| random.u8(NOISE + 1..)));
        let (body, input) = match random.u8(..3) {
            0 => ("cat".into(), Some(output.clone())),
            1 => {
                let octal = |bytes: &[u8]| {
                    String::from_iter(bytes.iter().map(|byte| format!("\\{byte:03o}")))
                };
                (
                    String::from_iter(
                        output.chunks(500).map(|it| format!("printf '{}'\n", octal(it))),
                    ),
                    None,
                )
            }
            _ => {
                output = paste_of(len);
                output.push(b'\n');
                (format!("cat <<'END'\n{}END\n", String::from_utf8_lossy(&output)), None)
            }
        };
        Self {
            script: format!("echo {number} >> ~/ran\n{body}\nexit {status}"),
            input,
            output,
            status,
        }
    }

    fn start(&self, home: &Home) -> std::process::Child {
        let line = "local --socket link --timeout 120s";
        match &self.input {
            Some(input) => home.start_run(&format!("{line} --stdin -- '{}'", self.script), input),
            None => home.start_run(line, &self.script),
        }
    }
}

#[test]
#[ignore = "needs the machine to itself: run scripts/test or scripts/stress"]
fn each_result_is_exactly_right_or_a_failure_that_says_so() {
    let rounds = if std::env::var_os("BOXTERM_LONG_STRESS").is_some() { 500 } else { 15 };
    let seed = std::env::var("PROPTEST_RNG_SEED").map_or(26, |seed| seed.parse().unwrap());
    let (home, mut random) = (Home::new(), Rng::with_seed(seed));
    home.ok("new local --keep never -- bash --norc");
    home.output_of("local", "while sleep 0.02; do printf '\\0'; done &");
    let (proxy, _terminal) = (Proxy::start(&home), Terminal::boxterm(&home, "attach"));
    home.session_when("local/main", "clients", 1);
    let mut failures = 0;
    for number in 0..rounds {
        let case = Case::new(number, &mut random);
        let accepted = proxy.accepted.load(SeqCst);
        let run = case.start(&home);
        let reader = std::thread::spawn(|| run.wait_with_output().unwrap());
        until("it has connected", || proxy.accepted.load(SeqCst) > accepted);
        for _ in 0..random.u8(..4) {
            std::thread::sleep(Duration::from_millis(
                random.u64(..10 + case.script.len() as u64 / 5000),
            ));
            match random.u8(..4) {
                0 => proxy.cut(),
                1 => signal(home.processes()[0], Signal::HUP),
                _ => drop(home.kill_server()),
            }
        }
        let mut ran = reader.join().unwrap();
        ran.stdout.retain(|&byte| byte != NOISE);
        let said = String::from_utf8_lossy(&ran.stderr);
        let starts = home.read_if_there("ran").unwrap_or_default();
        let starts = starts.lines().filter(|line| *line == number.to_string()).count();
        if ran.status.code() == Some(255) {
            assert!(
                said.contains("error: ") && starts <= usize::from(!said.contains("not run")),
                "{number}: {said}"
            );
            failures += 1;
        } else {
            assert_eq!(
                (ran.status.code(), starts),
                (Some(case.status.into()), 1),
                "{number}: {said}"
            );
            assert!(ran.stdout == case.output, "the output of {number} differs");
        }
    }
    println!("{rounds} runs, of which {failures} failed and said so");
    assert!(failures * 5 <= rounds);
}
