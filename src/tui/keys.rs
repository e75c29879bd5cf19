//! Keys to actions, from the same table that the footer and the help show.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::state::{Mode, State};
use crate::client::SessionRef;
use crate::protocol::Keep;

const PAGE_ROWS: isize = 10;
const MAX_TYPED_CHARS: usize = 64;

#[derive(Clone, Copy)]
enum Action {
    Move(isize),
    Attach { read_only: bool },
    Timeout,
    Kill,
    Sort,
    Reverse,
    Filter,
    ClearFilter,
    Help,
    Quit,
}

pub struct Binding {
    keys: &'static [(KeyCode, Action)],
    pub label: &'static str,
    /// For the footer; empty for a key that only the help shows.
    pub brief: &'static str,
    pub help: &'static str,
}

const fn bind(
    keys: &'static [(KeyCode, Action)],
    label: &'static str,
    brief: &'static str,
    help: &'static str,
) -> Binding {
    Binding { keys, label, brief, help }
}

/// In the order in which the footer gives them room.
pub const BINDINGS: [Binding; 12] = {
    use Action::*;
    use KeyCode::{Char, Down, End, Enter, Esc, Home, PageDown, PageUp, Up};
    [
        bind(&[(Char('?'), Help)], "?", "help", "show these keys"),
        bind(&[(Char('q'), Quit)], "q", "quit", "quit"),
        bind(
            &[(Enter, Attach { read_only: false })],
            "Enter",
            "attach",
            "attach; the detach key returns here",
        ),
        bind(&[(Char('w'), Attach { read_only: true })], "w", "watch", "attach read-only"),
        bind(&[(Char('x'), Kill)], "x", "kill", "kill, after confirming"),
        bind(&[(Char('t'), Timeout)], "t", "timeout", "change the orphan timeout"),
        bind(
            &[(Char('/'), Filter), (Esc, ClearFilter)],
            "/",
            "filter",
            "filter by name, title or state; Esc clears",
        ),
        bind(&[(Char('s'), Sort)], "s", "sort", "sort by the next column"),
        bind(
            &[(Up, Move(-1)), (Char('k'), Move(-1)), (Down, Move(1)), (Char('j'), Move(1))],
            "↑↓",
            "move",
            "move; also k and j",
        ),
        bind(&[(Char('r'), Reverse)], "r", "reverse", "reverse the order"),
        bind(
            &[(PageUp, Move(-PAGE_ROWS)), (PageDown, Move(PAGE_ROWS))],
            "PgUp PgDn",
            "",
            "move ten rows",
        ),
        bind(
            &[
                (Home, Move(isize::MIN)),
                (Char('g'), Move(isize::MIN)),
                (End, Move(isize::MAX)),
                (Char('G'), Move(isize::MAX)),
            ],
            "Home End",
            "",
            "first and last; also g and G",
        ),
    ]
};

/// What a key asks for beyond a change of state.
#[derive(Debug, PartialEq)]
pub enum Request {
    Attach { session: SessionRef, read_only: bool },
    Kill(SessionRef),
    Keep(SessionRef, Keep),
    Quit,
}

pub fn press(state: &mut State, key: KeyEvent) -> Option<Request> {
    state.notice = None;
    if key.modifiers.contains(KeyModifiers::CONTROL) {
        return (key.code == KeyCode::Char('c')).then_some(Request::Quit);
    }
    match (std::mem::take(&mut state.mode), key.code) {
        (Mode::Browse, code) => {
            let mut keys = BINDINGS.iter().flat_map(|binding| binding.keys);
            return act(state, keys.find(|(bound, _)| *bound == code)?.1);
        }
        (Mode::ConfirmKill(session), KeyCode::Char('y' | 'Y')) => {
            return Some(Request::Kill(session));
        }
        (Mode::Help | Mode::ConfirmKill(_), _)
        | (Mode::Timeout { .. }, KeyCode::Esc)
        | (Mode::Filter, KeyCode::Enter) => {}
        (Mode::Timeout { session, typed }, KeyCode::Enter) => match typed.parse::<Keep>() {
            Ok(keep) => return Some(Request::Keep(session, keep)),
            Err(why) => {
                (state.notice, state.mode) =
                    (Some(why.to_string()), Mode::Timeout { session, typed })
            }
        },
        (Mode::Timeout { session, mut typed }, code) => {
            edit(&mut typed, code);
            state.mode = Mode::Timeout { session, typed };
        }
        (Mode::Filter, KeyCode::Esc) => return act(state, Action::ClearFilter),
        (Mode::Filter, code) => {
            edit(&mut state.filter, code);
            state.mode = Mode::Filter;
            state.rearrange();
        }
    }
    None
}

fn act(state: &mut State, action: Action) -> Option<Request> {
    let selected = state.selected().map(SessionRef::from);
    match action {
        Action::Quit => return Some(Request::Quit),
        Action::Attach { read_only } => {
            return Some(Request::Attach { session: selected?, read_only });
        }
        Action::Move(by) => {
            state.cursor =
                state.cursor.saturating_add_signed(by).min(state.rows.len().saturating_sub(1))
        }
        Action::Timeout => state.mode = Mode::Timeout { session: selected?, typed: String::new() },
        Action::Kill => state.mode = Mode::ConfirmKill(selected?),
        Action::Filter => state.mode = Mode::Filter,
        Action::Help => state.mode = Mode::Help,
        Action::Sort => (state.sort, state.reversed) = (state.sort.next(), false),
        Action::Reverse => state.reversed = !state.reversed,
        Action::ClearFilter => state.filter.clear(),
    }
    state.rearrange();
    None
}

fn edit(text: &mut String, code: KeyCode) {
    match code {
        KeyCode::Backspace => drop(text.pop()),
        KeyCode::Char(c) if !c.is_control() && text.chars().count() < MAX_TYPED_CHARS => {
            text.push(c)
        }
        _ => {}
    }
}
