//! A client written from the protocol's description, sharing no code with ours.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{self, HandshakeError, Message, WebSocket};

use super::{Home, PATIENCE};

pub struct Panel<S = UnixStream> {
    pub socket: WebSocket<S>,
    pub hello: Value,
    /// All that came before the last `ready`.
    pub replay: Vec<u8>,
    /// All that came after it.
    pub live: Vec<u8>,
    pub messages: Vec<Value>,
    pub offset: Option<u64>,
    pub close_code: Option<u16>,
    pub acks: bool,
}

impl Panel {
    /// Connects and reads the replay.
    pub fn open(home: &Home, query: &str) -> Self {
        let mut panel = Self::connect(home, query);
        panel.message("ready");
        panel
    }

    pub fn connect(home: &Home, query: &str) -> Self {
        Self::try_connect(home, query).unwrap()
    }

    pub fn try_connect(home: &Home, query: &str) -> Option<Self> {
        let stream = UnixStream::connect(home.path("s")).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self::over(stream, query, &[]).ok()
    }
}

impl<S: Read + Write> Panel<S> {
    /// The error is the HTTP status and body of a refusal.
    pub fn over(
        stream: S,
        query: &str,
        headers: &[(&'static str, &str)],
    ) -> Result<Self, (u16, String)> {
        let mut request = format!("ws://localhost/terminal?{query}").into_client_request().unwrap();
        request.headers_mut().extend(
            headers
                .iter()
                .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
                .collect::<hyper::HeaderMap>(),
        );
        let socket = match tungstenite::client(request, stream) {
            Ok((socket, _)) => socket,
            Err(HandshakeError::Failure(tungstenite::Error::Http(refusal))) => {
                let body = String::from_utf8_lossy(refusal.body().as_deref().unwrap_or_default());
                return Err((refusal.status().as_u16(), body.into()));
            }
            Err(error) => return Err((0, error.to_string())),
        };
        let (replay, live, messages) = Default::default();
        Ok(Self {
            socket,
            hello: Value::Null,
            replay,
            live,
            messages,
            offset: None,
            close_code: None,
            acks: query.contains("ack=1"),
        })
    }

    pub fn send(&mut self, input: impl AsRef<[u8]>) {
        self.socket.send(Message::binary(input.as_ref().to_vec())).unwrap();
    }

    pub fn say(&mut self, message: &Value) {
        // The server may have closed already.
        let _ = self.socket.send(Message::text(message.to_string()));
    }

    pub fn resize(&mut self, cols: u32, rows: u32) {
        self.say(&json!({"type": "resize", "cols": cols, "rows": rows}));
    }

    /// Reads one frame. False once the connection is closed.
    pub fn step(&mut self) -> bool {
        match self.socket.read() {
            Ok(Message::Binary(bytes)) => {
                assert!(bytes.len() <= 64 * 1024);
                if self.offset.is_some() { &mut self.live } else { &mut self.replay }
                    .extend(&bytes);
                self.offset = self.offset.map(|offset| offset + bytes.len() as u64);
                if let Some(offset) = self.offset.filter(|_| self.acks) {
                    self.say(&json!({"type": "ack", "offset": offset}));
                }
            }
            Ok(Message::Text(text)) => {
                let message: Value = serde_json::from_str(&text).unwrap();
                match message["type"].as_str().unwrap() {
                    "hello" => self.hello = message.clone(),
                    "ready" => self.offset = message["offset"].as_u64(),
                    "resync" => (self.offset, self.replay, self.live) = Default::default(),
                    _ => {}
                }
                self.messages.push(message);
            }
            Ok(Message::Close(frame)) => self.close_code = frame.map(|frame| frame.code.into()),
            Ok(_) => {}
            Err(_) => return false,
        }
        true
    }

    /// Reads up to the next message of this type.
    #[track_caller]
    pub fn message(&mut self, kind: &str) -> Value {
        let before = self.messages.len();
        self.read_until(kind, |panel| {
            panel.messages.len() > before && panel.messages.last().unwrap()["type"] == kind
        });
        self.messages.last().unwrap().clone()
    }

    /// Reads until `text` is in the replay or in the live output.
    #[track_caller]
    pub fn see(&mut self, text: &str) {
        let has = |bytes: &[u8]| memchr::memmem::find(bytes, text.as_bytes()).is_some();
        if !has(&self.live) {
            let recent = |bytes: &[u8]| has(&bytes[bytes.len().saturating_sub(65 * 1024)..]);
            self.read_until(text, |panel| {
                recent(&panel.live) || (panel.offset.is_some() && recent(&panel.replay))
            });
        }
    }

    #[track_caller]
    pub fn read_until(&mut self, what: &str, holds: impl Fn(&Self) -> bool) {
        let give_up_at = std::time::Instant::now() + PATIENCE;
        while !holds(self) {
            let goes_on = self.step() && std::time::Instant::now() < give_up_at;
            let last = |bytes: &[u8]| {
                String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(600)..]).into_owned()
            };
            assert!(
                goes_on,
                "no {what:?}; got {:?}, then {:?}, and {:?}",
                last(&self.replay),
                last(&self.live),
                self.messages
            );
        }
    }

    pub fn read_to_end(&mut self) {
        while self.step() {}
    }

    pub fn got(&self, kind: &str) -> bool {
        self.messages.iter().any(|message| message["type"] == kind)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&[&self.replay[..], &self.live].concat()).into()
    }

    pub fn resume_query(&self) -> String {
        format!("resume={}:{}", self.hello["instance"].as_str().unwrap(), self.offset.unwrap())
    }
}
