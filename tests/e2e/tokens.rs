//! Named tokens and shared links: making, keeping and ending them.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::*;

fn status_with(team: &Team, token: &str) -> u16 {
    http_as(token, &team.address, "GET /sessions", "").0
}

#[test]
fn a_token_is_shown_once_stored_hashed_and_outlasts_the_server() {
    let mut team = Team::new("");
    let made =
        team.home.json("token add oncall --box 'web-*' --box db --read-only --ttl 1h --json");
    let token = made["token"].as_str().unwrap();
    let mut listed = made.clone();
    listed.as_object_mut().unwrap().remove("token");
    assert_eq!(json!([listed["boxes"], listed["read_only"]]), json!([["web-*", "db"], true]));
    assert_has(&team.home.fails(1, "token add oncall"), "already");
    assert_has(&team.home.fails(1, "token add 'a b'"), "invalid token name");
    assert_eq!(team.home.http("POST /tokens", r#"{"name": "slip", "box": "db"}"#).0, 400);

    team.home.ok("stop");
    team.address = serve_tcp(&team.home, "");
    assert_eq!(
        (status_with(&team, token), team.home.json("token ls --json")),
        (200, json!([listed]))
    );
    assert_has(&team.home.ok("token ls"), "  web-* db\n");
    assert!(!(team.home.read("s.tokens") + &team.home.read("log")).contains(token));
    assert_eq!(team.home.path("s.tokens").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_released_file_of_tokens_is_read_and_one_that_cannot_be_is_left_alone() {
    let (team, sample) = (Team::new(""), include_str!("../formats/tokens-1.json"));
    let newer = sample.replace("\"version\": 1", "\"version\": 2");
    team.home.write("s.tokens", &newer);
    assert_eq!([TOKEN, "boxterm_sample"].map(|token| status_with(&team, token)), [200, 503]);
    assert_has(&team.home.fails(1, "token add new"), "it has version 2");
    assert_eq!(team.home.read("s.tokens"), newer);
    team.home.write("s.tokens", sample);
    assert_eq!(status_with(&team, "boxterm_sample"), 200);
    team.token("new");
    team.home.ok("token revoke new");
    assert_eq!(team.home.read("s.tokens"), sample);
}

#[test]
fn revoking_a_token_closes_all_that_it_has_open_and_ends_its_links_even_after_a_crash() {
    let team = Team::new("");
    let member = team.member("leaver");
    member.ok("new web-1");
    let link = member.json("share web-1 --json")["token"].as_str().unwrap().to_owned();
    let owners = team.home.json("share web-1 --json");
    team.home.kill_server();
    assert_eq!(serve_tcp(&team.home, ""), team.address);

    let mut terminal = Terminal::boxterm(&member, "attach web-1");
    terminal.see(PROMPT);
    let mut guest = team.panel(&link, "");
    guest.message("ready");
    let (mut events, mut run) =
        (member.spawn("events"), member.spawn("run db -- 'echo begun; sleep 1000'"));
    next_line(&mut run.stdout);
    let mut wait = member.spawn("wait db --for never --since 0");
    until("the events flow", || {
        team.home.ok("keep web-1 1h");
        rustix::io::ioctl_fionread(events.stdout.as_ref().unwrap()).unwrap() > 0
    });
    assert_eq!(team.home.json("clients web-1 --json")[0]["actor"], "token:leaver");

    team.home.ok("token revoke leaver");
    terminal.see("this token has been revoked");
    assert_eq!(terminal.finish(), 255);
    assert_eq!(guest.message("error")["message"], "this shared link has been revoked");
    assert_eq!(
        [&mut events, &mut run, &mut wait].map(|child| child.wait().unwrap().code()),
        [1, 255, 255].map(Some)
    );
    assert_eq!(team.home.json("share --list --json")[0]["id"], owners["id"]);
    team.home.still_works("web-1");
    team.home.ok("restart");
    team.token("leaver");
    assert_eq!(
        [&member.env["BOXTERM_TOKEN"], &link].map(|token| status_with(&team, token)),
        [401, 401]
    );
    assert_has(&team.home.fails(1, "token revoke nobody"), "no token named");
}

#[test]
fn a_revocation_that_cannot_be_stored_still_takes_effect_and_says_so() {
    let team = Team::new("");
    let token = team.token("leaver");
    std::fs::create_dir(team.home.path("s.tokens.new")).unwrap();
    assert_has(&team.home.fails(1, "token revoke leaver"), "would work after a restart");
    assert_eq!(status_with(&team, &token), 401);
    std::fs::remove_dir(team.home.path("s.tokens.new")).unwrap();
    team.home.ok("token revoke leaver");
    assert!(!team.home.read("s.tokens").contains("leaver"));
}

#[test]
fn a_token_that_expires_loses_its_terminal_and_its_links_last_no_longer() {
    let team = Team::new("");
    team.home.ok("new db");
    let member = team.member("long --ttl 1h");
    let expires_at = &team.home.json("token ls --json")[0]["expires_at"];
    assert_eq!(&member.json("share db --ttl 2h --json")["expires_at"], expires_at);
    let token = team.token("short --ttl 3s");
    assert_eq!(team.panel(&token, "box=db").message("error")["message"], "this token has expired");
    assert_eq!(status_with(&team, &token), 401);
    assert_has(&team.home.ok("token ls"), "expired");
}

#[test]
fn links_are_listed_and_revoked_and_a_ttl_of_zero_is_refused() {
    let team = Team::new("");
    let home = &team.home;
    ["db", "web-1"].iter().for_each(|name| drop(home.ok(&format!("new {name}"))));
    let link = home.json("share db --read-only --json");
    team.member("web").ok("share web-1");
    let (id, token) = (link["id"].as_str().unwrap(), link["token"].as_str().unwrap());
    let listed = home.ok("share --list");
    assert!(
        listed.contains(&format!("{id}  db/main     watch"))
            && listed.contains("token:web")
            && !listed.contains(token)
    );
    assert_eq!(home.json("share db --list --json").as_array().unwrap().len(), 1);

    let mut guest = team.panel(token, "");
    guest.message("ready");
    home.ok(&format!("share --revoke {id}"));
    assert_eq!(guest.message("error")["code"], "unauthorized");
    home.kill_server();
    serve_tcp(home, "");
    assert_has(&home.fails(1, &format!("share --revoke {id}")), "no shared link has that id");
    for command in ["share db --ttl 0s", "token add zero --ttl 0s"] {
        assert_has(&home.fails(2, command), "a ttl of zero");
    }
    assert_eq!(home.http("POST /sessions/db/main/share", r#"{"ttl": "0s"}"#).0, 400);
}

#[test]
fn a_restart_takes_a_new_token_for_the_server_and_keeps_the_named_ones() {
    let home = Home::new();
    home.serve("--listen 127.0.0.1:0");
    let address = home.server_info()["url"].as_str().unwrap().replace("http://", "");
    let (old, named) = (home.read("s.token"), home.ok("token add oncall"));
    std::fs::remove_file(home.path("s.token")).unwrap();
    home.ok("restart");
    let status = |token: String| http_as(token.trim(), &address, "GET /sessions", "").0;
    assert_eq!([old, named, home.read("s.token")].map(status), [401, 200, 200]);
}

#[test]
fn a_link_to_a_killed_session_shows_the_reason_and_not_the_output() {
    let team = Team::new("");
    team.home.ok("run db -- echo secret");
    let link = team.home.json("share db --json");
    team.member("killer").ok("kill db");
    let mut late = team.panel(link["token"].as_str().unwrap(), "");
    assert_eq!(late.message("exit")["reason"], "killed");
    assert!(!late.text().contains("secret"));
    assert_has(&team.home.ok("capture db"), "secret");
    assert_eq!(team.home.session("db/main")["close"]["actor"], "token:killer");
    team.home.ok("stop");
    assert_has(&team.home.ok("ls --all"), "killed (by token:killer)");
}
