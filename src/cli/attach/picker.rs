//! The list of sessions that the switch key opens.
//!
//! It takes its keys from the same reader as the shell, so that none typed ahead goes to the wrong one.

use std::collections::BTreeMap;
use std::task::Poll;
use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::ctrl_key::CtrlKey;
use super::display::Display;
use super::keyboard::{Interrupt, Keyboard};
use crate::cli::all_servers;
use crate::cli::output::table;
use crate::client::{Client, ClientError, SessionRef};
use crate::protocol::{Instance, SessionInfo, Size, Target, check_name, cut_end, printable};
use crate::term::{BACKSPACE, CTRL_C, CTRL_U, DELETE, ESC, InputKind, InputPieces};

const REFRESH_EVERY: Duration = Duration::from_secs(1);
const SERVERS_PER_REFRESH: usize = 10;
const MAX_FILTER_BYTES: usize = 512;
const MAX_STATUS_CHARS: usize = 40;
/// The alternate screen, on which a long row is cut and does not wrap.
const OPEN: &[u8] = b"\x1b[?1049h\x1b[?7l";
/// The filter, the line of help, and the table's headings.
const ROWS_ABOVE: usize = 3;
const HELP: &str = "Type to filter, or a new name. Enter switches, Esc stays.";
const CTRL_N: u8 = 0x0e;
const CTRL_P: u8 = 0x10;

/// What a key does in the picker.
#[derive(Clone, Copy, PartialEq)]
enum PickerKey {
    Choose,
    Cancel,
    Move(isize),
    Erase,
    Clear,
    Text(u8),
}

impl PickerKey {
    /// The first in `input`, if it does anything, and its length.
    fn first_in(input: &[u8], switch_key: CtrlKey) -> Option<(Option<Self>, usize)> {
        let (kind, piece) = InputPieces(input).next()?;
        let (key, len) = match (kind, piece) {
            (InputKind::Typed(Some(csi)), _) if switch_key.is(&csi) => (Self::Choose, piece.len()),
            (_, [ESC, b'[' | b'O', b'A', ..]) => (Self::Move(-1), 3),
            (_, [ESC, b'[' | b'O', b'B', ..]) => (Self::Move(1), 3),
            (InputKind::Typed(None), [ESC, b'O', _, ..]) => return Some((None, 3)),
            (_, [ESC]) | (InputKind::Typed(None), [ESC | CTRL_C, ..]) => (Self::Cancel, 1),
            (InputKind::Typed(None), &[byte, ..]) => match byte {
                _ if Some(byte) == switch_key.control_byte() => (Self::Choose, 1),
                b'\r' | b'\n' => (Self::Choose, 1),
                CTRL_P => (Self::Move(-1), 1),
                CTRL_N | b'\t' => (Self::Move(1), 1),
                BACKSPACE | DELETE => (Self::Erase, 1),
                CTRL_U => (Self::Clear, 1),
                ..b' ' => return Some((None, 1)),
                _ => (Self::Text(byte), 1),
            },
            _ => return Some((None, piece.len())),
        };
        Some((Some(key), len))
    }
}

/// The state of one opening of the list.
pub struct Picker {
    here: Option<Instance>,
    /// This session, beside which a name alone starts another. `None` if none may be started.
    home: Option<Target>,
    /// The sessions that have been left, the latest first.
    left: Vec<Instance>,
    sessions: Vec<SessionInfo>,
    /// This session's server has answered, or failed to.
    is_listed: bool,
    /// Why some may be out of date, by the name of their server.
    troubles: BTreeMap<String, String>,
    filter: Vec<u8>,
    /// `None` until the cursor has been moved.
    selected: Option<SessionRef>,
}

/// A session that is listed, or one that would be started.
struct PickerRow<'a> {
    session: SessionRef,
    info: Option<&'a SessionInfo>,
}

impl Picker {
    pub fn new(here: Option<Instance>, home: Option<Target>, left: Vec<Instance>) -> Self {
        let (sessions, is_listed, troubles, filter, selected) = Default::default();
        Self { here, home, left, sessions, is_listed, troubles, filter, selected }
    }

    /// `None` to stay in this session. `current` names this session's server. It leaves the terminal as it found it.
    pub async fn run(
        mut self,
        clients: &[Client],
        current: &str,
        keyboard: &mut Keyboard,
        display: &mut Display,
    ) -> Result<Option<SessionRef>, Interrupt> {
        // Each answer has all the rows ranked again, so with many servers each is asked less often.
        let every = REFRESH_EVERY * clients.len().div_ceil(SERVERS_PER_REFRESH) as u32;
        let mut listings = stream::select_all(clients.iter().map(|client| {
            let list = move |after| async move {
                tokio::time::sleep(after).await;
                let listed = all_servers::in_time(client.sessions(None, 0)).await;
                Some(((client, listed), every))
            };
            stream::unfold(Duration::ZERO, list).boxed_local()
        }));
        // The size that the frame was last made for, unless something has changed since.
        let (mut frame, mut made_for) = (String::new(), None);
        let (terminal, mut drawn) = (&mut display.terminal, String::new());
        (keyboard.may_open_picker, keyboard.is_cut_off) = (false, false);
        terminal.show(OPEN.into());
        let picked = std::future::poll_fn(|cx| {
            if let Poll::Ready(interrupt) = keyboard.poll(cx) {
                return Poll::Ready(Err(interrupt));
            }
            while let Poll::Ready(Some((client, listed))) = listings.poll_next_unpin(cx) {
                self.update(client, listed, clients.len() > 1);
                self.is_listed |= client.name == current;
                made_for = None;
            }
            made_for.take_if(|_| keyboard.for_picker.as_ref().is_some_and(|keys| !keys.is_empty()));
            let switch_key = keyboard.switch_key();
            if let Poll::Ready(picked) =
                self.press(keyboard.for_picker.get_or_insert_default(), switch_key)
            {
                return Poll::Ready(Ok(picked));
            }
            let size = keyboard.size.unwrap_or(Size::DEFAULT);
            if made_for.replace(size) != Some(size) {
                frame = self.frame(size);
            }
            if terminal.poll_flush(cx).is_ready() && frame != drawn {
                terminal.show(frame.clone().into());
                drawn.clone_from(&frame);
                cx.waker().wake_by_ref();
            }
            Poll::Pending
        });
        let picked = picked.await;
        display.terminal.undo();
        picked
    }

    fn update(
        &mut self,
        client: &Client,
        listed: anyhow::Result<Vec<SessionInfo>>,
        is_one_of_many: bool,
    ) {
        self.troubles.remove(&client.name);
        match listed {
            Ok(listed) => {
                let server = client.server_in_targets();
                self.sessions.retain(|info| info.server != server);
                let at = self.sessions.partition_point(|info| info.server < server);
                self.sessions.splice(at..at, listed);
            }
            Err(error) if !is_one_of_many => {
                _ = self.troubles.insert(client.name.clone(), error.to_string())
            }
            Err(error) if error.downcast_ref().is_some_and(ClientError::is_cleanly_absent) => {}
            Err(error) => {
                _ = self
                    .troubles
                    .insert(client.name.clone(), format!("server {}: {error}", client.name))
            }
        }
    }

    /// Takes keys from `input`, up to the one that closes the picker.
    fn press(&mut self, input: &mut Vec<u8>, switch_key: CtrlKey) -> Poll<Option<SessionRef>> {
        while let Some((key, len)) = PickerKey::first_in(input, switch_key) {
            if !self.is_listed && matches!(key, Some(PickerKey::Choose | PickerKey::Move(_))) {
                break;
            }
            input.drain(..len);
            match key {
                None => continue,
                Some(PickerKey::Cancel) => return Poll::Ready(None),
                Some(PickerKey::Choose) => {
                    let Some(chosen) = self.row_at(0) else { continue };
                    return Poll::Ready(Some(chosen).filter(|it| it.instance != self.here));
                }
                Some(PickerKey::Move(by)) => {
                    self.selected = self.row_at(by);
                    continue;
                }
                Some(PickerKey::Erase) => {
                    let mut text = self.filter_text();
                    text.pop();
                    self.filter = text.into();
                }
                Some(PickerKey::Clear) => self.filter.clear(),
                Some(PickerKey::Text(byte)) => {
                    self.filter.extend(Some(byte).filter(|_| self.filter.len() < MAX_FILTER_BYTES))
                }
            }
            self.selected = None;
        }
        Poll::Pending
    }

    fn filter_text(&self) -> String {
        String::from_utf8_lossy(&self.filter).into()
    }

    /// The very name comes first, then those that need attention, and a new session last.
    fn rows(&self) -> Vec<PickerRow<'_>> {
        let (sessions, text) = (&self.sessions, self.filter_text());
        let named = match &self.home {
            Some(home) if !text.contains(['/', ':']) => check_name("session", &text)
                .ok()
                .map(|()| Target { session: text.clone(), ..home.clone() }),
            _ => text.parse().ok(),
        };
        let rank = |info: &SessionInfo| match Some(info.target()) == named {
            true => 0,
            false if info.needs_attention() => 1,
            false if info.name().contains(&text) => 2,
            false => 3,
        };
        let mut matching =
            Vec::from_iter(sessions.iter().filter(|info| rank(info) == 0 || info.mentions(&text)));
        matching.sort_by_cached_key(|info| rank(info));
        let mut rows = Vec::from_iter(
            matching.into_iter().map(|info| PickerRow { session: info.into(), info: Some(info) }),
        );
        let is_free = |name: &Target| rows.first().is_none_or(|row| row.session.target != *name);
        let new = named.clone().filter(|name| self.home.is_some() && is_free(name));
        rows.extend(new.map(|name| PickerRow { session: name.into(), info: None }));
        rows
    }

    /// With nothing typed it starts at the previous session, and otherwise at the first.
    fn cursor(&self, rows: &[PickerRow<'_>]) -> usize {
        let row_of = |instance: Option<&Instance>| {
            rows.iter().position(|row| row.session.instance.as_ref() == instance)
        };
        let left = self.left.iter().filter(|&left| Some(left) != self.here.as_ref());
        match &self.selected {
            Some(selected) => row_of(selected.instance.as_ref()),
            None if self.filter.is_empty() => (left.map(Some).find_map(row_of))
                .or(rows.iter().position(|row| row.session.instance != self.here)),
            None => None,
        }
        .unwrap_or(0)
    }

    /// The row so many from the cursor, going round.
    fn row_at(&self, by: isize) -> Option<SessionRef> {
        let mut rows = self.rows();
        let index = (self.cursor(&rows) as isize + by).checked_rem_euclid(rows.len() as isize)?;
        Some(rows.swap_remove(index as usize).session)
    }

    fn frame(&self, window: Size) -> String {
        let rows = self.rows();
        let (cursor, room) =
            (self.cursor(&rows), usize::from(window.rows).saturating_sub(ROWS_ABOVE).max(1));
        let first = (cursor + 1).saturating_sub(room);
        let cells = |row: &PickerRow<'_>| match row.info {
            None => [row.session.target.to_string(), "(start it)".into(), String::new()],
            Some(info) => {
                let here = if row.session.instance == self.here { " (here)" } else { "" };
                let status = info.status.as_ref().map_or("-".into(), |status| status.summary());
                [info.name() + here, cut_end(&status, MAX_STATUS_CHARS), info.activity.summary()]
            }
        };
        let list = match self.is_listed {
            false => String::new(),
            true if rows.is_empty() => "No session matches.".into(),
            true => table(
                ["SESSION", "STATUS", "RUNNING"],
                rows.iter().skip(first).take(room).map(cells),
            ),
        };
        let help =
            self.troubles.values().flat_map(|trouble| trouble.lines()).next().unwrap_or(HELP);
        let mut frame = format!("\x1b[2H\x1b[K\x1b[2m{}\x1b[0m", printable(help));
        for (index, line) in list.lines().enumerate() {
            let mark = if index == cursor - first + 1 { "\x1b[7m>" } else { " " };
            let line = cut_end(line, usize::from(window.cols).saturating_sub(3).max(1));
            frame += &format!("\x1b[{}H\x1b[K{mark} {line}\x1b[0m", index + ROWS_ABOVE);
        }
        let below = list.lines().count() + ROWS_ABOVE;
        if below <= usize::from(window.rows) {
            frame += &format!("\x1b[{below}H\x1b[J");
        }
        frame + "\x1b[H\x1b[Kswitch to: " + &printable(&self.filter_text())
    }
}
