//! What is particular to Kubernetes boxes.

use std::io::Write;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

fn who_is_in(place: &Place, name: &str) -> String {
    place.home.ok(&format!("attach {name} -- sh -c 'echo $WHO@$POD'")).trim().into()
}

#[test]
#[ignore = "needs a cluster: run scripts/test"]
fn a_name_or_the_config_picks_the_container_namespace_context_and_workload() {
    let place = Place::kube();
    let space = place.container();
    place.tool(&format!("create namespace {space}"));
    let metadata = json!({"labels": {"app": "api"}, "annotations": {"kubectl.kubernetes.io/default-container": "second"}});
    place.add_pod(space, "api-1", "box", &["first", "second"], metadata);
    place.tool(&format!("create deployment api --image box --namespace {space}"));
    place.tool(&format!("create deployment idle --image box --namespace {space}"));
    place.create(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "api", "namespace": space},
        "spec": {"clusterIP": "None", "selector": {"app": "api"}}}));
    place.tool(&format!(
        "config set-context there --cluster boxes --user tester --namespace {space}"
    ));
    place.home.configure(&format!(
        "[boxes.deployed]\nkube = \"first@{space}:deploy/api\"\n[boxes.idle]\nkube = \"{space}:deploy/idle\"
        [boxes.served]\nkube = \"svc/api\"\ncontext = \"there\"
        [boxes.flags]\nkube = \"api-1\"\nargs = [\"-n\", \"{space}\", \"-c\", \"first\"]"
    ));
    assert_eq!(who_is_in(&place, &format!("kube:{space}:api-1")), "second@api-1");
    assert_eq!(who_is_in(&place, &format!("kube:first@{space}:api-1")), "first@api-1");
    let configured = ["deployed", "served", "flags"].map(|name| who_is_in(&place, name));
    assert_eq!(configured, ["first@api-1", "second@api-1", "first@api-1"]);
    assert_has(&place.home.fails(1, "new idle"), "deploy/idle has no running pod");
    place.tool(&format!("delete pod api-1 --wait=false --namespace {space}"));
}

#[test]
#[ignore = "needs a cluster: run scripts/test"]
fn a_session_stays_with_its_context_and_namespace() {
    let place = Place::kube();
    let pids = open_busy_shell(&place);
    place.tool("config set-context --current --namespace elsewhere");
    place.tool("config set-context other --cluster none");
    place.tool("config use-context other");
    place.home.ok(&format!("kill {}", place.name));
    place.tool("config use-context boxes");
    place.tool("config set-context --current --namespace default");
    assert!(!pids.iter().any(|&pid| place.is_running(pid)));
}

#[test]
#[ignore = "needs a cluster: run scripts/test"]
fn a_pod_that_is_replaced_while_kubectl_is_frozen_is_box_stopped() {
    let place = Place::kube();
    open_busy_shell(&place);
    signal(place.home.session(&place.id("main"))["pid"].as_u64().unwrap(), Signal::STOP);
    place.tool(&format!("delete pod {}", place.container()));
    place.add_pod("default", place.container(), "box", &["main"], json!({}));
    let close = place.home.close_of(&place.id("main"));
    assert_eq!(close["reason"], "box_stopped");
    assert_has(close["message"].as_str().unwrap(), "was deleted");
}

#[test]
#[ignore = "needs kubectl: run scripts/test"]
fn a_cluster_that_does_not_answer_holds_up_no_list_and_fails_a_start() {
    let place = Place::kube();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    place.tool(&format!(
        "config set-cluster silent --server https://{}",
        silent.local_addr().unwrap()
    ));
    place.tool("config set-context silent --cluster silent --user tester");
    place.tool("config use-context silent");
    place.home.serve("");
    // It lists nothing at all if the server takes too long.
    assert_has(&place.home.ok("completions --names boxes"), "local\n");
    assert_has(&place.home.run("boxes").err, "kube boxes are not listed: kubectl did not answer");
    assert_has(&place.home.fails(1, &format!("new {}", place.name)), "kubectl did not answer");
    place.tool("config use-context boxes");
}

#[test]
#[ignore = "needs a cluster: run scripts/test"]
fn a_shell_outlasts_a_reader_that_pauses_and_the_clusters_idle_timeout() {
    let place = Place::kube();
    let (home, silent) = (&place.home, place.id("silent"));
    home.ok(&format!("new {silent}"));
    let reader = home.spawn(&format!("attach {} -- seq 2000000", place.id("piped")));
    // These end during the pause, with most of their output still in the cluster.
    let script = "seq 150000; exit 3";
    let program = home.spawn(&format!("attach {} -- sh -c '{script}'", place.id("program")));
    let mut shell = home.spawn_with_input(&format!("attach {}", place.id("shell")));
    writeln!(shell.stdin.take().unwrap(), "{script}").unwrap();
    // Only time brings these on: kubectl's limit is 61 s, and scripts/cluster's idle timeout 40 s.
    std::thread::sleep(std::time::Duration::from_secs(70));
    home.still_works(&silent);
    for ran in [program, shell].map(finished) {
        let is_whole = ran.out.ends_with(&numbered_lines(150_000));
        assert_eq!((ran.status, is_whole), (3, true), "{} bytes; {}", ran.out.len(), ran.err);
    }
    let ran = finished(reader);
    let expected = numbered_lines(2_000_000);
    let same = ran.out.bytes().zip(expected.bytes()).take_while(|(a, b)| a == b).count();
    assert_eq!(
        (ran.status, same, ran.out.len()),
        (0, expected.len(), expected.len()),
        "{}",
        ran.err
    );
}

#[test]
#[ignore = "needs a cluster: run scripts/test"]
fn a_cluster_that_takes_only_websocket_is_still_entered() {
    let place = Place::kube();
    let kubectl = std::fs::read_link(place.home.path("bin/kubectl")).unwrap();
    let refusing = format!(
        "#!/bin/sh\ncase \"$KUBECTL_REMOTE_COMMAND_WEBSOCKETS $*\" in false*' exec '*)
        echo 'error: unable to upgrade connection' >&2; exit 1;; esac; exec {} \"$@\"",
        kubectl.display()
    );
    place.home.write_program("bin/kubectl", &refusing);
    assert_eq!(who_is_in(&place, &place.name), format!("main@{}", place.container()));
}

#[test]
#[ignore = "needs a cluster: run scripts/test"]
fn bytes_that_may_begin_the_trailer_arrive_through_crashes_and_the_script_does_not_stay() {
    let place = Place::kube();
    let (home, id) = (&place.home, place.id("main"));
    home.start(&id, "stty raw -echo; echo raw; head -c 300000; exit 3");
    let mut panel = Panel::open(home, &format!("box={}", place.name));
    panel.see("raw\n");
    panel.live.clear();
    panel.send(b"\xf5box");
    panel.read_until("the keys", |panel| panel.live == b"\xf5box");
    drop(panel);

    let mut data = random_bytes(300_000 - 4);
    // The answer to a query would be input too.
    data.iter_mut().filter(|byte| **byte == 0x1b || **byte > 0x7f).for_each(|byte| *byte = 0xf5);
    let mut attach = home.command(&format!("attach {id}"));
    let got = std::fs::File::create(home.path("got")).unwrap();
    let mut attach =
        attach.stdin(Stdio::piped()).stdout(got).stderr(Stdio::null()).spawn().unwrap();
    let mut sent = 0;
    for piece in data.chunks(100_000) {
        attach.stdin.as_mut().unwrap().write_all(piece).unwrap();
        sent += piece.len() as u64;
        until("most has come back", || home.path("got").metadata().unwrap().len() + 50 > sent);
        home.kill_server();
    }
    assert_eq!(attach.wait().unwrap().code(), Some(3));
    assert!(std::fs::read(home.path("got")).unwrap() == [b"raw\n\xf5box", &data[..]].concat());
    assert!(!place.processes().contains("BOXTERM"));
}

#[test]
#[ignore = "needs a cluster: run scripts/test"]
fn a_program_that_is_hung_up_leaves_no_zombie() {
    let place = Place::kube();
    for (name, trap) in [("obeys", ":"), ("ignores", "trap '' HUP")] {
        place.home.start(&place.id(name), &format!("{trap}; echo up; exec sleep 1000"));
        place.home.see(&place.id(name), "up");
        place.home.ok(&format!("kill {}", place.id(name)));
    }
    // A heading, the pod's own process, and ps.
    until("nothing is left", || place.processes().lines().count() == 3);
}
