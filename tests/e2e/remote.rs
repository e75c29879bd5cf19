//! TCP, TLS, tokens, origins and shared links: each rule allowed, and refused.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn a_token_is_needed_and_may_come_in_three_ways() {
    let home = Home::new();
    let address = serve_tcp(&home, "--log-level debug");
    let connect = |token: &str, way: usize| {
        let (bearer, subprotocols) = (format!("Bearer {token}"), format!("boxterm, token.{token}"));
        match way {
            0 => Panel::over(tcp(&address), "box=local", &[("authorization", &bearer)]),
            1 => Panel::over(
                tcp(&address),
                "box=local",
                &[("sec-websocket-protocol", &subprotocols)],
            ),
            _ => Panel::over(tcp(&address), &format!("box=local&token={token}"), &[]),
        }
    };
    for (way, wrong) in [(0, "wrong"), (1, &TOKEN[1..]), (2, &format!("{TOKEN}x")), (2, "")] {
        let (status, body) = connect(wrong, way).err().unwrap();
        assert_eq!(status, 401);
        assert_has(&body, "BOXTERM_TOKEN");
    }
    assert_eq!(home.ok("ls --all --json"), "[]\n");
    (0..3).for_each(|way| drop(connect(TOKEN, way).unwrap().message("ready")));
    home.enter("local", "env; echo end$((6*7))");
    assert!(!home.see("local", "end42").contains(TOKEN) && !home.read("log").contains(TOKEN));
}

#[test]
fn only_the_health_check_and_the_pages_files_are_open() {
    let home = Home::new();
    let address = serve_tcp(&home, "");
    let status = |request| http(tcp(&address), request, "", "").0;
    assert_eq!(
        ["GET /healthz", "GET /", "GET /page/main.js", "GET /src/addon.js"].map(status),
        [200; 4]
    );
    let guarded = [
        "GET /sessions",
        "POST /sessions",
        "GET /boxes",
        "GET /events",
        "GET /metrics",
        "POST /server/stop",
        "GET /terminal",
        "GET /page/../s.token",
    ];
    assert_eq!(guarded.map(status), [401; 8]);
}

#[test]
fn the_server_makes_its_own_token_once_and_keeps_it_private() {
    let home = Home::new();
    home.serve("--listen 127.0.0.1:0");
    let token = home.read("s.token");
    assert_eq!(home.path("s.token").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    home.ok("restart");
    let url = home.server_info()["url"].as_str().unwrap().replace("http", "ws");
    home.write("saved", &format!("\u{feff}{}\r\n", token.trim()));
    home.ok(&format!("ls --server {url} --token-file saved"));
    assert_has(&home.fails(1, &format!("ls --server {url}")), "--token-file");
    assert!(token.len() > 32 && !home.read("log").contains(token.trim()));
}

#[test]
fn off_loopback_needs_tls_or_insecure() {
    let home = Home::new();
    assert_has(
        &home.fails(1, "serve --listen 0.0.0.0:0"),
        "--tls-cert and --tls-key, or --insecure",
    );
    assert_has(&home.fails(1, "serve --listen 0.0.0.0:0 --tls-cert cert.pem"), "--tls-key");
    assert_has(
        &home.fails(1, "serve --listen 0 --tls-cert none --tls-key none"),
        "cannot read --tls-cert",
    );
    assert_has(&home.fails(1, "serve --listen 0 --web-assets ."), "npm install");
    // Past the rule, each stops at an address that is not this machine's, so nothing is ever open.
    make_certificates(&home);
    for flags in ["--insecure", "--tls-cert cert.pem --tls-key key.pem"] {
        assert_has(
            &home.fails(1, &format!("serve --listen 192.0.2.1:0 {flags}")),
            "cannot use --listen",
        );
    }
}

#[test]
fn every_command_works_over_tls_with_a_private_authority() {
    let home = Home::new();
    make_certificates(&home);
    let address = serve_tcp(&home, "--tls-cert cert.pem --tls-key key.pem");
    let mut user = remote_user(&format!("wss://{address}"));
    assert_has(&user.fails(1, "new local"), "--ca-file");
    assert_has(&user.fails(1, &format!("ls --server ws://{address}")), "write wss://");
    user.env.insert("BOXTERM_CA_FILE".into(), home.text_path("ca.pem"));
    assert_has(
        &user.fails(1, &format!("ls --server wss://{}", address.replace("127.0.0.1", "localhost"))),
        "name this host",
    );
    assert_eq!(user.ok("ls --all --json"), "[]\n");

    let events = user.spawn("events");
    let mut top = Terminal::boxterm(&user, "top");
    let mut terminal = Terminal::boxterm(&user, "attach");
    terminal.see(PROMPT);
    top.see("local/main");
    for command in [
        "new local/b",
        "keep local 1h",
        "boxes",
        "kill local/b",
        "restart",
        "send local 'echo far$((6*7))' --enter",
        "wait local --for far42",
    ] {
        user.ok(command);
    }
    terminal.see("far42");
    assert_has(&user.ok("capture local"), "far42");
    assert!(user.ok("share local").starts_with(&format!("https://{address}/#token=")));
    user.ok("release local");
    terminal.see("(box_released)");
    user.ok("stop");
    assert_has(&ran(events.wait_with_output().unwrap()).out, "box_released");
    assert_eq!(home.server_exit(), Some(0));
}

#[test]
fn a_self_signed_authority_may_be_the_server_if_it_is_trusted_current_and_named() {
    for (name, last_year, is_trusted, refusal) in [
        ("127.0.0.1", 4000, true, ""),
        ("127.0.0.1", 4000, false, "--ca-file"),
        ("127.0.0.1", 2000, true, "must be current"),
        ("other.example", 4000, true, "name this host"),
    ] {
        let home = Home::new();
        make_certificates(&home);
        let mut params = rcgen::CertificateParams::new([name.to_owned()]).unwrap();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
        let key = rcgen::KeyPair::generate().unwrap();
        home.write("own.pem", &params.self_signed(&key).unwrap().pem());
        home.write("key.pem", &key.serialize_pem());
        let user = remote_user(&format!(
            "wss://{}",
            serve_tcp(&home, "--tls-cert own.pem --tls-key key.pem")
        ));
        let trusted = home.text_path(if is_trusted { "own.pem" } else { "ca.pem" });
        let status = i32::from(!refusal.is_empty());
        assert_has(&user.fails(status, &format!("ls --ca-file {trusted}")), refusal);
    }
}

#[test]
fn an_origin_passes_only_if_it_is_ours_or_allowed() {
    let home = Home::new();
    let address = serve_tcp(
        &home,
        "--public-url https://Term.example/prefix/ --allow-origin https://app.example:443",
    );
    let status = |origin: &str, more: &str| {
        http_as(TOKEN, &address, "GET /sessions", &format!("Origin: {origin}\r\n{more}")).0
    };
    let own = format!("http://{address}");
    for origin in [
        &own,
        &own.replace("127.0.0.1", "localhost"),
        "https://term.example",
        "https://app.example",
    ] {
        assert_eq!(status(origin, ""), 200, "{origin}");
    }
    let forged =
        "Host: evil.example\r\nX-Forwarded-Host: evil.example\r\nForwarded: host=evil.example\r\n";
    for origin in [
        "http://evil.example",
        "null",
        "http://app.example",
        "https://app.example.evil.example",
        "http://127.0.0.1:1",
    ] {
        assert_eq!(status(origin, forged), 403, "{origin}");
    }
    let refusal = Panel::over(
        tcp(&address),
        &format!("box=local&token={TOKEN}"),
        &[("origin", "http://evil.example")],
    );
    assert_has(&refusal.err().unwrap().1, "--allow-origin");
    assert_eq!(home.ok("ls --all --json"), "[]\n");
    home.ok("new local");
    assert!(home.ok("share local").starts_with("https://term.example/prefix/#token="));
}

#[test]
fn a_shared_link_opens_its_one_shell_and_nothing_else() {
    let home = Home::new();
    let address = serve_tcp(&home, "");
    home.ok("new local/shared");
    home.ok("new local/private");
    let token = |flags: &str| {
        home.json(&format!("share local/shared --json {flags}"))["token"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let (typing, watching) = (token(""), token("--read-only"));
    let connect = |token: &str, query: &str| {
        Panel::over(tcp(&address), &format!("token={token}&{query}"), &[]).unwrap()
    };

    let mut watcher = connect(&watching, "read_only=0&cols=50&rows=9");
    watcher.send("exit\r");
    let mut typist = connect(&typing, "box=local&session=shared&keep=never");
    typist.send("stty size\r");
    watcher.see("24 80");
    assert_eq!(home.session("local/shared")["orphan_timeout_secs"], 600);
    let private = home.session("local/private")["instance"].as_str().unwrap().to_owned();
    for query in [
        "box=local&session=private".to_owned(),
        "box=local&session=new&create=1".into(),
        format!("resume={private}"),
    ] {
        assert_eq!(connect(&typing, &query).message("error")["code"], "forbidden");
    }
    for request in [
        "GET /sessions",
        "GET /sessions/local/shared/capture",
        "POST /sessions/local/shared/share",
        "GET /metrics",
    ] {
        assert_eq!(http_as(&typing, &address, request, "").0, 403, "{request}");
    }

    home.ok("kill local/shared");
    home.ok("new local/shared");
    let mut late = connect(&typing, "create=1");
    assert_eq!(late.message("exit")["reason"], "killed");
    assert_eq!(home.json("ls --all --json").as_array().unwrap().len(), 3);
}

#[test]
fn a_shared_links_sockets_close_when_it_expires() {
    let home = Home::new();
    let address = serve_tcp(&home, "");
    home.ok("new local");
    let query =
        format!("token={}", home.json("share local --ttl 3s --json")["token"].as_str().unwrap());
    let mut panel = Panel::over(tcp(&address), &query, &[]).unwrap();
    panel.read_to_end();
    assert!(panel.got("ready") && panel.messages.last().unwrap()["code"] == "unauthorized");
    assert_eq!(Panel::over(tcp(&address), &query, &[]).err().unwrap().0, 401);
}

#[test]
fn sharing_needs_a_listener() {
    let home = Home::new();
    home.ok("new local");
    assert_has(&home.fails(1, "share local"), "--listen");
}

#[test]
fn connections_with_no_token_are_few_and_brief_and_lock_nobody_out() {
    let home = Home::new();
    let server_address = serve_tcp(&home, "");
    let server = home.server_info()["pid"].as_u64().unwrap();
    let mut known =
        Panel::over(tcp(&server_address), &format!("box=local&token={TOKEN}"), &[]).unwrap();
    let mut silent: Vec<_> = (0..300).map(|_| tcp(&server_address)).collect();
    assert_eq!(http_as(TOKEN, &server_address, "GET /sessions", "").0, 200);
    assert!(open_descriptors(server) < 128 + 40);
    assert!(
        silent.iter_mut().all(|stream| stream.read(&mut [0]).unwrap() == 0),
        "each is closed in the end"
    );
    known.send("echo still$((6*7))\r");
    known.see("still42");
}
