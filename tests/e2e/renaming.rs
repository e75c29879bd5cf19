//! `rename` and `label`.

use serde_json::json;

use crate::support::*;

#[test]
fn clients_links_and_runs_go_on_and_the_change_outlasts_a_restart_and_a_crash() {
    let team = Team::new("");
    let home = &team.home;
    let instance = home.json("new local/old --label a=1 --label b=2 --json")["instance"].clone();
    let link = home.json("share local/old --json");
    let mut terminal = Terminal::boxterm(home, "attach local/old");
    terminal.see(PROMPT);
    let run =
        home.start_run("local/old", "touch begun; until [ -e go ]; do sleep 0.05; done; echo ran");
    until("it has begun", || home.path("begun").exists());
    let mut events = home.events();
    home.ok("rename local/old new");
    home.ok("label local/new a- b=x- c= gone-");
    let labels = json!({"b": "x-", "c": ""});
    assert_eq!(
        events.find(|event| event["type"] == "renamed").unwrap()["session"]["id"],
        "local/new"
    );
    assert_eq!(
        events.find(|event| event["type"] == "labels").unwrap()["session"]["labels"],
        labels
    );
    assert_ne!(home.json("new local/old --json")["instance"], instance);
    assert_eq!(home.json("share --list --json")[0]["session"], "new");
    let mut guest = team.panel(link["token"].as_str().unwrap(), "");
    assert_eq!(guest.message("hello")["id"], "local/new");
    drop(guest);

    home.ok("restart");
    home.kill_server();
    home.ok("new local/other");
    let session = home.session_when("local/new", "clients", 1);
    assert_eq!((&session["instance"], &session["labels"]), (&instance, &labels));
    home.write("go", "");
    assert_eq!(finished(run).out, "ran\n");
    terminal.press(DETACH);
    terminal.see("to come back: boxterm attach local/new");

    home.kill_server_and_keeper();
    assert_eq!(home.session("local/new")["labels"], labels);
}

#[test]
fn a_bad_change_is_refused_and_changes_nothing() {
    let home = Home::new();
    for name in ["a", "b", "over"] {
        home.ok(&format!("new local/{name} --label k=v"));
    }
    home.ok("kill local/over");
    let too_many = String::from_iter((0..32).map(|key| format!(" k{key}=1")));
    for (status, line, why) in [
        (1, "rename local/a b", "local/b is already running"),
        (1, "rename local/a web/c", "cannot move to another box"),
        (1, "rename local/a 'x y'", "invalid session name"),
        (1, "rename local/over c", "has ended"),
        (1, "rename local/none c", "no session local/none"),
        (1, "label local/over k-", "has ended"),
        (2, "label local/a k", "KEY=VALUE"),
        (1, &format!("label local/a {too_many}"), "32"),
    ] {
        assert_has(&home.fails(status, line), why);
    }
    assert_eq!(home.http("PATCH /sessions/local/a/labels", r#"{"k": "\u001b"}"#).0, 400);
    home.ok("rename local/a local/a");
    assert_eq!(home.session("local/a")["labels"], json!({"k": "v"}));
}

#[test]
fn of_several_that_want_one_name_at_once_just_one_gets_it() {
    let home = Home::new();
    (0..8).for_each(|number| drop(home.ok(&format!("new local/s{number}"))));
    let lines =
        (0..8).flat_map(|number| [format!("rename local/s{number} it"), "new local/it".into()]);
    let racing = Vec::from_iter(lines.map(|line| home.spawn(&line)));
    assert_eq!(racing.into_iter().map(finished).filter(|ran| ran.status == 0).count(), 1);
    let listed = home.ok("ls");
    assert_eq!(listed.matches("local/it").count(), 1);
    assert!(listed.matches("local/s").count() >= 7, "{listed}");
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_durable_shell_is_picked_up_under_its_new_name() {
    let far = Far::new();
    let (home, pids, new) = (far.home(), far.open(), "ssh:testbox/new");
    home.ok(&format!("rename {FAR} new"));
    home.ok(&format!("label {new} k=v"));
    until("that is on the disk", || home.read("s.history").contains(r#"{"k":"v"}"#));
    home.kill_server_and_keeper();
    home.ok("new local");
    assert_eq!(home.session_when(new, "link", "up")["labels"], json!({"k": "v"}));
    assert_eq!(far.pids(new), pids);
}
