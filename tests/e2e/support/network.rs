//! A server on TCP, and certificates for it.

use std::net::TcpStream;

use super::{Home, PATIENCE, Panel, http};

pub const TOKEN: &str = "a-token-for-tests";

/// Starts a server on a free loopback port, and returns its address.
pub fn serve_tcp(home: &Home, flags: &str) -> String {
    let mut command = home.command(&format!("serve --listen 127.0.0.1:0 {flags}"));
    command.env("BOXTERM_TOKEN", TOKEN);
    home.serve_with(command);
    let log = home.read("log");
    let (_, address) = log.split_once("address=").expect("it logs its address before it answers");
    address.split(' ').next().unwrap().into()
}

/// Another machine's user: a home with no server of its own.
pub fn remote_user(url: &str) -> Home {
    let mut home = Home::new();
    home.env
        .extend([("BOXTERM_SERVER".into(), url.into()), ("BOXTERM_TOKEN".into(), TOKEN.into())]);
    home
}

pub fn tcp(address: &str) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

pub fn http_as(token: &str, address: &str, request: &str, headers: &str) -> (u16, String) {
    http(tcp(address), request, &format!("Authorization: Bearer {token}\r\n{headers}"), "")
}

/// Writes `ca.pem`, and the `cert.pem` and `key.pem` that it signed for 127.0.0.1.
pub fn make_certificates(home: &Home) {
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "test authority");
    let authority =
        rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap())
            .unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let cert = rcgen::CertificateParams::new(["127.0.0.1".to_owned()])
        .unwrap()
        .signed_by(&key, &authority)
        .unwrap();
    home.write("ca.pem", &authority.pem());
    home.write("cert.pem", &cert.pem());
    home.write("key.pem", &key.serialize_pem());
}

/// A server on TCP, with the boxes `web-1` and `db`, which are commands, and `here`, which is local.
pub struct Team {
    pub home: Home,
    pub address: String,
}

impl Team {
    pub fn new(settings: &str) -> Self {
        let home = Home::new();
        let command = "command = [\"env\", \"PS1=ready> \", \"sh\"]";
        home.configure(&format!("{settings}\n[boxes.web-1]\n{command}\n[boxes.db]\n{command}\n[boxes.here]\nlocal = true\n"));
        Self { address: serve_tcp(&home, ""), home }
    }

    /// `line` is the token's name and its options.
    pub fn token(&self, line: &str) -> String {
        self.home.ok(&format!("token add {line}")).trim().into()
    }

    /// Someone on another machine, with a new token.
    pub fn member(&self, line: &str) -> Home {
        let mut home = remote_user(&format!("ws://{}", self.address));
        home.env.insert("BOXTERM_TOKEN".into(), self.token(line));
        home
    }

    pub fn panel(&self, token: &str, query: &str) -> Panel<TcpStream> {
        Panel::over(tcp(&self.address), &format!("{query}&token={token}"), &[]).unwrap()
    }
}
