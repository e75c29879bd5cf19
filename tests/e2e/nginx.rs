//! The example in `contrib/nginx.conf`, in real nginx, before two servers.

use std::net::{TcpListener, TcpStream};
use std::process::Child;

use rustix::process::Signal;

use crate::support::*;

const BOXES: usize = 24;

struct Nginx(Child);

impl Drop for Nginx {
    fn drop(&mut self) {
        signal(self.0.id().into(), Signal::TERM);
        let _ = self.0.wait();
    }
}

/// Returns the servers, and a user who reaches them through nginx.
fn deploy(read_timeout: &str) -> ([Home; 2], Home, Nginx) {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let servers = [Home::new(), Home::new()];
    let mut user = remote_user(&format!("wss://{address}/boxterm"));
    user.env.insert("BOXTERM_CA_FILE".into(), user.text_path("ca.pem"));
    make_certificates(&user);
    let dir = user.text_path("");
    let mut example = std::fs::read_to_string(format!("{CONTRIB}/nginx.conf")).unwrap();
    for (number, server) in servers.iter().enumerate() {
        server.configure(
            &(0..BOXES).map(|n| format!("[boxes.b{n}]\nlocal = true\n")).collect::<String>(),
        );
        let upstream = serve_tcp(server, &format!("--public-url https://{address}/boxterm"));
        example = example.replace(&format!("relay{}.internal:7681", number + 1), &upstream);
    }
    let example =
        example.replace("443 ssl", &format!("{address} ssl")).replace("60s", read_timeout);
    let example =
        example.replace("/etc/ssl/term.example.com/", &dir).replace("/var/log/nginx/", &dir);
    let temporary: String = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {dir};"))
        .concat();
    user.write("nginx.conf", &format!("daemon off; master_process off; pid {dir}pid; events {{}} http {{ access_log off; {temporary} {example} }}"));
    let nginx = Nginx(
        user.program("nginx")
            .args(["-e", "stderr", "-c", &user.text_path("nginx.conf")])
            .spawn()
            .unwrap(),
    );
    until("nginx is up", || TcpStream::connect(&address).is_ok());
    (servers, user, nginx)
}

#[test]
#[ignore = "needs nginx and curl: run scripts/test"]
fn boxes_are_spread_over_servers_and_each_is_found_again() {
    let (servers, user, _nginx) = deploy("60s");
    for number in 0..BOXES {
        user.start(&format!("b{number}"), &format!("echo box {number}; read x"));
        user.see(&format!("b{number}"), &format!("box {number}"));
    }
    let counts =
        servers.each_ref().map(|server| server.json("ls --json").as_array().unwrap().len());
    assert!(counts[0] > 0 && counts[1] > 0 && counts[0] + counts[1] == BOXES, "{counts:?}");
    assert!(
        counts.contains(&user.json("ls --json").as_array().unwrap().len()),
        "a list is one server's"
    );

    let link = user.ok("share b0");
    let page = link.split_once('#').unwrap().0;
    let fetch = |route: &str| {
        user.sh(&format!(
            "curl -s --cacert ca.pem -H 'Origin: {}' '{page}{route}'",
            page.trim_end_matches("/boxterm/")
        ))
        .out
    };
    assert_has(&fetch(""), "page/main.js");
    assert_has(&fetch("page/main.js"), "signIn");
    assert_has(
        &fetch(&format!("terminal?{}", link.trim().split_once('#').unwrap().1)),
        "upgrade_required",
    );
    for number in 0..BOXES {
        assert_eq!(
            user.sh(&format!("echo | boxterm attach b{number} --no-create")).out,
            format!("box {number}\r\n\r\n")
        );
    }
    let long =
        user.ok(&format!("attach b0/long -e A={} -- sh -c 'echo ${{#A}}'", "/".repeat(16_000)));
    assert_eq!(long, "16000\r\n");
    assert!(!user.read("boxterm.log").contains("token"));
}

#[test]
#[ignore = "needs nginx: run scripts/test"]
fn an_idle_terminal_and_a_long_wait_outlast_the_proxys_timeout() {
    let (servers, user, _nginx) = deploy("13s");
    user.start("b0", "until [ -e go ]; do sleep 0.1; done; echo woke; cat");
    let mut terminal = Terminal::boxterm(&user, "attach b0");
    let waiting = user.spawn("wait b0 --for woke");
    until("nginx has cut the silent wait twice", || {
        user.read("boxterm.log").matches("wait\" 504").count() >= 2
    });
    servers.iter().for_each(|server| server.write("go", ""));
    assert!(!terminal.see("woke").contains("reconnecting"));
    assert_eq!(ran(waiting.wait_with_output().unwrap()).status, 0);
}
