//! Keys to actions, from the same table that the footer and the help show.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::reader::Reader;
use super::state::{Mode, Picker, State, edit};
use crate::client::SessionRef;
use crate::protocol::{Keep, Size, Target};

const PAGE_ROWS: isize = 10;

#[derive(Clone, Copy)]
enum Action {
    Move(isize),
    Attach { read_only: bool },
    New,
    Read,
    Timeout,
    Kill,
    Detach,
    Sort,
    Reverse,
    Filter,
    ClearFilter,
    Help,
    Quit,
}

/// One row of that table.
pub struct Binding {
    keys: &'static [(KeyCode, Action)],
    pub label: &'static str,
    /// For the footer.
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
    use KeyCode::{Char, Enter, Esc};
    [
        bind(&[(Char('?'), Help)], "?", "help", "show these keys"),
        bind(&[(Char('q'), Quit)], "q", "quit", "quit"),
        bind(
            &[(Enter, Attach { read_only: false })],
            "Enter",
            "attach",
            "attach; the detach key returns here",
        ),
        bind(&[(Char('n'), New)], "n", "new", "start a session, from a list of boxes"),
        bind(&[(Char('o'), Read)], "o", "output", "scroll and search the kept output"),
        bind(
            &[(Char('/'), Filter), (Esc, ClearFilter)],
            "/",
            "filter",
            "filter the lists; Esc clears",
        ),
        bind(&[(Char('x'), Kill)], "x", "kill", "kill, after confirming"),
        bind(&[(Char('t'), Timeout)], "t", "timeout", "change the orphan timeout"),
        bind(&[(Char('w'), Attach { read_only: true })], "w", "watch", "attach read-only"),
        bind(&[(Char('d'), Detach)], "d", "detach", "send its clients away, after confirming"),
        bind(
            &[(Char('s'), Sort), (Char('r'), Reverse)],
            "s r",
            "sort",
            "sort by the next column; reverse",
        ),
        bind(&MOVES, "↑↓", "move", "move; also k j, PgUp PgDn, Home End, g G"),
    ]
};

const MOVES: [(KeyCode, Action); 10] = [
    (KeyCode::Up, Action::Move(-1)),
    (KeyCode::Char('k'), Action::Move(-1)),
    (KeyCode::Down, Action::Move(1)),
    (KeyCode::Char('j'), Action::Move(1)),
    (KeyCode::PageUp, Action::Move(-PAGE_ROWS)),
    (KeyCode::PageDown, Action::Move(PAGE_ROWS)),
    (KeyCode::Home, Action::Move(isize::MIN)),
    (KeyCode::Char('g'), Action::Move(isize::MIN)),
    (KeyCode::End, Action::Move(isize::MAX)),
    (KeyCode::Char('G'), Action::Move(isize::MAX)),
];

/// What a key asks for beyond a change of state.
#[derive(Debug, PartialEq)]
pub enum Request {
    Attach { session: SessionRef, read_only: bool },
    Start(Target),
    ListBoxes,
    Read,
    Kill(SessionRef),
    Detach(SessionRef),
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
        (Mode::ConfirmDetach(session), KeyCode::Char('y' | 'Y')) => {
            return Some(Request::Detach(session));
        }
        (Mode::Help | Mode::ConfirmKill(_) | Mode::ConfirmDetach(_), _)
        | (Mode::Timeout { .. } | Mode::Pick(_), KeyCode::Esc)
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
        (Mode::Pick(picker), KeyCode::Enter) => match picker.chosen(&state.live) {
            Ok(target) => return Some(Request::Start(target)),
            Err(why) => (state.notice, state.mode) = (Some(why), Mode::Pick(picker)),
        },
        (Mode::Pick(mut picker), code) => {
            picker.press(code);
            state.mode = Mode::Pick(picker);
        }
        (Mode::Read(mut reader), code) => {
            if reader.press(code) {
                state.mode = Mode::Read(reader);
            }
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
    let has_ended = state.selected().is_some_and(|info| info.close.is_some());
    match action {
        Action::Quit => return Some(Request::Quit),
        Action::Attach { read_only } if !has_ended => {
            return Some(Request::Attach { session: selected?, read_only });
        }
        Action::Attach { .. } | Action::Read => {
            state.mode = Mode::Read(Reader::new(selected?, Size::DEFAULT).into());
            return Some(Request::Read);
        }
        Action::New => {
            state.mode = Mode::Pick(Picker::default());
            return Some(Request::ListBoxes);
        }
        Action::Move(by) => state.move_cursor(by),
        Action::Timeout | Action::Kill | Action::Detach if has_ended => {
            state.notice = Some(format!("{} has ended", selected?.target))
        }
        Action::Detach => state.mode = Mode::ConfirmDetach(selected?),
        Action::Timeout => state.mode = Mode::Timeout { session: selected?, typed: String::new() },
        Action::Kill => state.mode = Mode::ConfirmKill(selected?),
        Action::Filter => (state.mode, state.filter) = (Mode::Filter, String::new()),
        Action::Help => state.mode = Mode::Help,
        Action::Sort => (state.sort, state.reversed) = (state.sort.next(), false),
        Action::Reverse => state.reversed = !state.reversed,
        Action::ClearFilter => state.filter.clear(),
    }
    state.rearrange();
    None
}
