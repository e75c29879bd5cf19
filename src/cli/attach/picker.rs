//! The list of sessions that the switch key opens.
//!
//! It takes its keys from the same reader as the shell, so that none typed ahead goes to the wrong one.

use std::task::Poll;
use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::ctrl_key::CtrlKey;
use super::display::Display;
use super::keyboard::{Interrupt, Keyboard};
use crate::cli::output::table;
use crate::client::{Client, SessionRef};
use crate::protocol::{Instance, SessionInfo, Size, Target, cut_end, printable};
use crate::term::{BACKSPACE, CTRL_C, CTRL_U, DELETE, ESC, InputKind, InputPieces};

const REFRESH_EVERY: Duration = Duration::from_secs(1);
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
    /// The box in which a name alone starts a session. `None` if none may be started.
    home_box: Option<String>,
    /// The sessions that have been left, the latest first.
    left: Vec<Instance>,
    /// `None` until the server has answered.
    sessions: Option<Vec<SessionInfo>>,
    /// Why they may be out of date.
    trouble: Option<String>,
    filter: Vec<u8>,
    /// `None` until the cursor has been moved.
    selected: Option<SessionRef>,
}

/// A session that is listed, or one that would be started.
struct Row<'a> {
    session: SessionRef,
    info: Option<&'a SessionInfo>,
}

impl Picker {
    pub fn new(here: Option<Instance>, home_box: Option<String>, left: Vec<Instance>) -> Self {
        let (sessions, trouble, filter, selected) = Default::default();
        Self { here, home_box, left, sessions, trouble, filter, selected }
    }

    /// `None` to stay in this session. It leaves the terminal as it found it.
    pub async fn run(
        mut self,
        client: &Client,
        keyboard: &mut Keyboard,
        display: &mut Display,
    ) -> Result<Option<SessionRef>, Interrupt> {
        let list = async |after| {
            tokio::time::sleep(after).await;
            Some((client.sessions(None, 0).await, REFRESH_EVERY))
        };
        let mut listings = stream::unfold(Duration::ZERO, list).boxed_local();
        let (terminal, mut drawn) = (&mut display.terminal, String::new());
        (keyboard.may_open_picker, keyboard.is_cut_off) = (false, false);
        terminal.show(OPEN.into());
        let picked = std::future::poll_fn(|cx| {
            if let Poll::Ready(interrupt) = keyboard.poll(cx) {
                return Poll::Ready(Err(interrupt));
            }
            while let Poll::Ready(Some(listed)) = listings.poll_next_unpin(cx) {
                self.trouble = listed.as_ref().err().map(ToString::to_string);
                self.sessions = listed.ok().or(self.sessions.take()).or(Some(Vec::new()));
            }
            let switch_key = keyboard.switch_key();
            if let Poll::Ready(picked) =
                self.press(keyboard.for_picker.get_or_insert_default(), switch_key)
            {
                return Poll::Ready(Ok(picked));
            }
            let frame = self.frame(keyboard.size.unwrap_or(Size::DEFAULT));
            if terminal.poll_flush(cx).is_ready() && frame != drawn {
                terminal.show(frame.clone().into());
                drawn = frame;
                cx.waker().wake_by_ref();
            }
            Poll::Pending
        });
        let picked = picked.await;
        display.terminal.undo();
        picked
    }

    /// Takes keys from `input`, up to the one that closes the picker.
    fn press(&mut self, input: &mut Vec<u8>, switch_key: CtrlKey) -> Poll<Option<SessionRef>> {
        while let Some((key, len)) = PickerKey::first_in(input, switch_key) {
            if self.sessions.is_none()
                && matches!(key, Some(PickerKey::Choose | PickerKey::Move(_)))
            {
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
    fn rows(&self) -> Vec<Row<'_>> {
        let Some(sessions) = &self.sessions else { return Vec::new() };
        let text = self.filter_text();
        let named = match &self.home_box {
            Some(name) if !text.contains(['/', ':']) => Target::new(name, &text).ok(),
            _ => text.parse().ok(),
        };
        let rank = |info: &SessionInfo| match Some(info.target()) == named {
            true => 0,
            false if info.needs_attention() => 1,
            false if info.id.contains(&text) => 2,
            false => 3,
        };
        let mut matching =
            Vec::from_iter(sessions.iter().filter(|info| rank(info) == 0 || info.mentions(&text)));
        matching.sort_by_cached_key(|info| rank(info));
        let mut rows = Vec::from_iter(
            matching.into_iter().map(|info| Row { session: info.into(), info: Some(info) }),
        );
        let is_free = |name: &Target| rows.first().is_none_or(|row| row.session.target != *name);
        let new = named.clone().filter(|name| self.home_box.is_some() && is_free(name));
        rows.extend(new.map(|name| Row { session: name.into(), info: None }));
        rows
    }

    /// With nothing typed it starts at the previous session, and otherwise at the first.
    fn cursor(&self, rows: &[Row<'_>]) -> usize {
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
        let cells = |row: &Row<'_>| match row.info {
            None => [row.session.target.to_string(), "(start it)".into(), String::new()],
            Some(info) => {
                let here = if row.session.instance == self.here { " (here)" } else { "" };
                let status = info.status.as_ref().map_or("-".into(), |status| status.summary());
                [
                    info.id.clone() + here,
                    cut_end(&status, MAX_STATUS_CHARS),
                    info.activity.summary(),
                ]
            }
        };
        let list = match &self.sessions {
            None => String::new(),
            Some(_) if rows.is_empty() => "No session matches.".into(),
            Some(_) => table(
                ["SESSION", "STATUS", "RUNNING"],
                rows.iter().skip(first).take(room).map(cells),
            ),
        };
        let help = self.trouble.iter().flat_map(|trouble| trouble.lines()).next().unwrap_or(HELP);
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
