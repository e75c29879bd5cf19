//! The user's end of a session: a PTY with a client on it, or a WebSocket.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use memchr::memmem;
use portable_pty::{Child, CommandBuilder, PtySize, native_pty_system};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

pub enum Line {
    Pty {
        keys: Box<dyn Write + Send>,
        output: Box<dyn Read + Send>,
        client: Box<dyn Child + Send + Sync>,
    },
    /// ttyd puts a type byte before each message.
    Socket { socket: Box<WebSocket<TcpStream>>, prefix: &'static [u8] },
}

impl Line {
    pub fn on_pty(command: &Command) -> Self {
        Self::on_pty_with(80, command)
    }

    pub fn on_pty_with(cols: u16, command: &Command) -> Self {
        let pair = native_pty_system().openpty(PtySize { cols, ..PtySize::default() }).unwrap();
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.env_clear();
        command.get_envs().for_each(|(name, value)| builder.env(name, value.unwrap()));
        builder.cwd(command.get_current_dir().unwrap());
        let client = pair.slave.spawn_command(builder).unwrap();
        Self::Pty {
            output: pair.master.try_clone_reader().unwrap(),
            keys: pair.master.take_writer().unwrap(),
            client,
        }
    }

    pub fn on_socket(port: u16, path: &str, subprotocol: &str, prefix: &'static [u8]) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_nodelay(true).unwrap();
        let mut request = format!("ws://127.0.0.1:{port}{path}").into_client_request().unwrap();
        request.headers_mut().insert("sec-websocket-protocol", subprotocol.parse().unwrap());
        let config = WebSocketConfig::default().read_buffer_size(16 * 1024);
        let socket =
            tungstenite::client::client_with_config(request, stream, Some(config)).unwrap().0;
        Self::Socket { socket: Box::new(socket), prefix }
    }

    pub fn send_text(&mut self, text: &str) {
        if let Self::Socket { socket, .. } = self {
            socket.send(Message::text(text)).unwrap();
        }
    }

    pub fn send(&mut self, keys: &[u8]) {
        match self {
            Self::Pty { keys: input, .. } => input.write_all(keys).unwrap(),
            Self::Socket { socket, prefix } => {
                socket.send(Message::binary([prefix, keys].concat())).unwrap()
            }
        }
    }

    /// Appends the next output. `None` if the other end has gone.
    pub fn receive(&mut self, received: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Pty { output, .. } => {
                let mut buffer = [0; 8192];
                let len = output.read(&mut buffer).ok().filter(|&len| len > 0)?;
                received.extend(&buffer[..len]);
            }
            Self::Socket { socket, prefix } => {
                if let Message::Binary(bytes) = socket.read().ok()? {
                    received.extend(bytes.strip_prefix(*prefix).unwrap_or_default());
                }
            }
        }
        Some(())
    }

    /// Appends output until `marker` has come.
    pub fn receive_until(&mut self, marker: &str, received: &mut Vec<u8>) {
        let finder = memmem::Finder::new(marker);
        loop {
            let searched = received.len().saturating_sub(marker.len());
            assert!(
                self.receive(received).is_some(),
                "the other end has gone: {}",
                String::from_utf8_lossy(&received[received.len().saturating_sub(500)..])
            );
            if finder.find(&received[searched..]).is_some() {
                return;
            }
        }
    }

    pub fn see(&mut self, marker: &str) {
        self.receive_until(marker, &mut Vec::new());
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        if let Self::Pty { client, .. } = self {
            crate::machine::kill(client.process_id().unwrap(), rustix::process::Signal::KILL);
            let _ = client.wait();
        }
    }
}
