//! What `top` knows and what the user has chosen. No I/O.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Duration;

use crossterm::event::KeyCode;

use super::reader::Reader;
use crate::client::SessionRef;
use crate::protocol::{
    BoxInfo, ClientInfo, DEFAULT_SESSION, Instance, Invalid, Offset, ServerInfo, SessionInfo,
    Target, Timestamp,
};

/// Output rates kept per session, one for each refresh.
pub const RATE_SAMPLES: usize = 12;

const MAX_TYPED_CHARS: usize = 128;

/// The column that sessions are sorted by.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Sort {
    #[default]
    Name,
    Timer,
    Output,
    Idle,
    Age,
    Buffer,
    Clients,
}

impl Sort {
    const ALL: [Self; 7] =
        [Self::Name, Self::Timer, Self::Output, Self::Idle, Self::Age, Self::Buffer, Self::Clients];

    pub fn next(self) -> Self {
        Self::ALL[(self as usize + 1) % Self::ALL.len()]
    }
}

/// What keys mean just now. A question is about the session that was selected when it was asked.
#[derive(Debug, Default, PartialEq)]
pub enum Mode {
    #[default]
    Browse,
    Help,
    Filter,
    Timeout {
        session: SessionRef,
        typed: String,
    },
    ConfirmKill(SessionRef),
    ConfirmDetach(SessionRef),
    Pick(BoxPicker),
    Read(Box<Reader>),
}

/// The server and its sessions at one moment.
pub struct Listing {
    pub server: ServerInfo,
    pub sessions: Vec<SessionInfo>,
    pub at: Timestamp,
}

/// The screen and the clients of the selected session.
pub struct Preview {
    pub instance: Instance,
    /// With SGR sequences. `None` if the output is no longer kept.
    pub text: Option<String>,
    pub offset: Offset,
    pub clients: Vec<ClientInfo>,
}

/// One of the servers that are shown.
#[derive(Default)]
pub struct ServerState {
    pub name: String,
    /// What its sessions have as their `server`.
    key: Option<String>,
    pub info: Option<ServerInfo>,
    /// Why it is not shown. With no `info` either, it has yet to answer.
    pub trouble: Option<Trouble>,
    listed_at: Option<Timestamp>,
    /// Bytes per second, typed and printed.
    pub traffic: (u64, u64),
}

impl ServerState {
    pub fn new(name: String, key: Option<String>) -> Self {
        Self { name, key, ..Self::default() }
    }
}

/// Why a server is not shown.
pub enum Trouble {
    /// This machine runs none, which is usual beside other servers.
    NotRunning,
    Down(String),
}

/// What came of asking one server.
pub enum Answer {
    Listed(Box<Listing>),
    /// `closed` is what the history on disk has.
    Lost {
        trouble: Trouble,
        closed: Vec<SessionInfo>,
    },
}

/// All that the panels are drawn from.
#[derive(Default)]
pub struct TopState {
    pub address: String,
    /// The default one comes first.
    pub servers: Vec<ServerState>,
    pub at: Option<Timestamp>,
    pub live: Vec<SessionInfo>,
    pub closed: Vec<SessionInfo>,
    rates: HashMap<Instance, VecDeque<u64>>,
    pub preview: Option<Preview>,
    /// Indexes into `live`, filtered and sorted.
    pub rows: Vec<usize>,
    /// Indexes into `closed`, filtered.
    pub closed_rows: Vec<usize>,
    /// It goes through `rows`, and on through `closed_rows`.
    pub cursor: usize,
    pub sort: Sort,
    pub reversed: bool,
    pub filter: String,
    pub mode: Mode,
    pub notice: Option<String>,
}

impl TopState {
    pub fn new(address: String, servers: Vec<ServerState>) -> Self {
        Self { address, servers, ..Self::default() }
    }

    pub fn selected(&self) -> Option<&SessionInfo> {
        self.listed().nth(self.cursor)
    }

    fn listed(&self) -> impl Iterator<Item = &SessionInfo> {
        let closed = self.closed_rows.iter().map(|&index| &self.closed[index]);
        self.rows.iter().map(|&index| &self.live[index]).chain(closed)
    }

    pub fn move_cursor(&mut self, by: isize) {
        let last = (self.rows.len() + self.closed_rows.len()).saturating_sub(1);
        self.cursor = self.cursor.saturating_add_signed(by).min(last);
    }

    /// The first such row after the cursor, going round.
    pub fn next_needing_attention(&self) -> Option<usize> {
        let rows = self.listed().enumerate().filter(|(_, info)| info.needs_attention());
        rows.map(|(row, _)| row).min_by_key(|&row| (row <= self.cursor, row))
    }

    /// Oldest first; empty for a session that has been quiet throughout.
    pub fn rates(&self, info: &SessionInfo) -> impl DoubleEndedIterator<Item = u64> {
        self.rates.get(&info.instance).into_iter().flatten().copied()
    }

    /// Each answer is with the index of its server.
    pub fn update(&mut self, answers: Vec<(usize, Answer)>) {
        // A close that was selected only for want of a server does not keep the cursor.
        let has_server = self.servers.iter().any(|server| server.info.is_some());
        let selected = self.selected().filter(|_| has_server).map(|info| info.instance.clone());
        let keys = HashSet::<_>::from_iter(
            answers.iter().map(|(index, _)| self.servers[*index].key.clone()),
        );
        let replaced = self.live.extract_if(.., |info| keys.contains(&info.server));
        let printed =
            HashMap::<_, _>::from_iter(replaced.map(|info| (info.instance, info.bytes_out)));
        let mut rates = HashMap::<_, _>::from_iter(
            self.rates.extract_if(|instance, _| printed.contains_key(instance)),
        );
        self.closed.retain(|info| !keys.contains(&info.server));
        for (index, answer) in answers {
            let server = &mut self.servers[index];
            let Listing { server: now, sessions, at } = match answer {
                Answer::Listed(listing) => *listing,
                Answer::Lost { trouble, closed } => {
                    (server.info, server.trouble, server.traffic) = (None, Some(trouble), (0, 0));
                    self.closed.extend(closed);
                    self.at = Some(Timestamp::now());
                    continue;
                }
            };
            let elapsed = server.listed_at.and_then(|before| at.0.duration_since(before.0).ok());
            let elapsed = elapsed.unwrap_or_default().max(Duration::from_millis(100));
            let per_second = |now: u64, before: u64| {
                (now.saturating_sub(before) as f64 / elapsed.as_secs_f64()).ceil() as u64
            };
            let before = server.info.as_ref().unwrap_or(&now);
            server.traffic = (
                per_second(now.bytes_in, before.bytes_in),
                per_second(now.bytes_out, before.bytes_out),
            );
            (server.info, server.trouble, server.listed_at, self.at) =
                (Some(now), None, Some(at), Some(at));

            let (closed, live): (Vec<_>, Vec<_>) =
                sessions.into_iter().partition(SessionInfo::has_ended);
            let sample = |info: &SessionInfo| {
                let rate = per_second(info.bytes_out, *printed.get(&info.instance)?);
                let mut rates =
                    rates.remove(&info.instance).or_else(|| (rate > 0).then(VecDeque::new))?;
                rates.push_back(rate);
                rates.drain(..rates.len().saturating_sub(RATE_SAMPLES));
                Some((info.instance.clone(), rates))
            };
            self.rates.extend(live.iter().filter_map(sample));
            self.live.extend(live);
            self.closed.extend(closed);
        }
        // Times are to the second, so the server's name keeps equal ones in one order.
        self.closed.sort_by_cached_key(|info| {
            (Reverse(info.close.as_ref().map(|close| close.at)), info.server.clone())
        });
        self.arrange(selected);
    }

    pub fn rearrange(&mut self) {
        self.arrange(self.selected().map(|info| info.instance.clone()));
    }

    /// The cursor stays on its session wherever that moves, or else at its height.
    fn arrange(&mut self, selected: Option<Instance>) {
        let mut rows: Vec<usize> =
            (0..self.live.len()).filter(|&index| self.live[index].mentions(&self.filter)).collect();
        rows.sort_by_cached_key(|&index| {
            let info = &self.live[index];
            let (rising, falling) = match self.sort {
                Sort::Name => (0, 0),
                Sort::Timer => (info.orphan_secs_left.unwrap_or(u64::MAX), 0),
                Sort::Idle => (info.idle_secs, 0),
                Sort::Output => (0, self.rates(info).sum()),
                Sort::Age => (0, info.age_secs),
                Sort::Buffer => (0, info.buffer_bytes as u64),
                Sort::Clients => (0, info.clients as u64),
            };
            (rising, Reverse(falling), &info.server, &info.id)
        });
        if self.reversed {
            rows.reverse();
        }
        self.rows = rows;
        self.closed_rows = (0..self.closed.len())
            .filter(|&index| self.closed[index].mentions(&self.filter))
            .collect();
        let moved_to = self.listed().position(|info| Some(&info.instance) == selected.as_ref());
        self.cursor = moved_to.unwrap_or(self.cursor);
        self.move_cursor(0);
    }
}

pub fn edit(text: &mut String, code: KeyCode) {
    match code {
        KeyCode::Backspace => drop(text.pop()),
        KeyCode::Char(c) if !c.is_control() && text.chars().count() < MAX_TYPED_CHARS => {
            text.push(c)
        }
        _ => {}
    }
}

/// The list of boxes, and the text that filters it.
#[derive(Debug, Default, PartialEq)]
pub struct BoxPicker {
    /// `None` until they have been listed.
    pub boxes: Option<Vec<BoxInfo>>,
    /// Part of a box's name, and then perhaps `/NAME`.
    pub typed: String,
    pub cursor: usize,
}

impl BoxPicker {
    /// A box that is written out in full comes last, if it is not in the list.
    pub fn choices(&self) -> Vec<BoxInfo> {
        let typed = self.typed.split('/').next().unwrap_or_default();
        let has_it = |found: &&BoxInfo| found.name.to_lowercase().contains(&typed.to_lowercase());
        let mut choices = Vec::from_iter(self.boxes.iter().flatten().filter(has_it).cloned());
        let is_new = typed.contains(':') && choices.iter().all(|found| found.name != typed);
        if is_new && typed.parse::<Target>().is_ok() {
            choices.push(BoxInfo::new(typed.into(), None, "", "as typed"));
        }
        choices
    }

    pub fn press(&mut self, code: KeyCode) {
        self.cursor = match code {
            KeyCode::Up => self.cursor.saturating_sub(1),
            KeyCode::Down => (self.cursor + 1).min(self.choices().len().saturating_sub(1)),
            _ => {
                edit(&mut self.typed, code);
                0
            }
        };
    }

    /// Unless a name was typed, it gets the first of `main`, `2`, `3` and so on that is free. The
    /// error is for the user.
    pub fn chosen(&self, live: &[SessionInfo]) -> Result<Target, String> {
        let choices = self.choices();
        let chosen = choices
            .get(self.cursor)
            .ok_or("no box matches; write one in full, such as ssh:web1")?;
        let is_free = |name: &String| {
            let id = format!("{}/{name}", chosen.name);
            live.iter().all(|info| info.name() != id)
        };
        let numbers = (2..live.len() + 2).map(|number| number.to_string());
        let name = match self.typed.split_once('/') {
            Some((_, name)) => Some(name.into()),
            None => [DEFAULT_SESSION.into()].into_iter().chain(numbers).find(is_free),
        };
        format!("{}/{}", chosen.name, name.unwrap_or_default())
            .parse()
            .map_err(|why: Invalid| why.to_string())
    }
}
