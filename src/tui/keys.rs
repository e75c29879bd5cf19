//! Keys to actions, from the same table that the footer and the help show.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::reader::Reader;
use super::state::{BoxPicker, Mode, TopState, edit};
use crate::client::SessionRef;
use crate::protocol::{Keep, Size, Target};

const PAGE_ROWS: isize = 10;

/// What a key does in `top`.
#[derive(Clone, Copy)]
enum KeyAction {
    Move(isize),
    Attach { read_only: bool },
    NextAttention,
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
    keys: &'static [(KeyCode, KeyAction)],
    pub label: &'static str,
    /// For the footer.
    pub brief: &'static str,
    pub help: &'static str,
}

const fn bind(
    keys: &'static [(KeyCode, KeyAction)],
    label: &'static str,
    brief: &'static str,
    help: &'static str,
) -> Binding {
    Binding { keys, label, brief, help }
}

/// In the order in which the footer gives them room.
pub const BINDINGS: [Binding; 13] = {
    use KeyAction::*;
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
        bind(&[(Char('a'), NextAttention)], "a", "next *", "go to the next that needs attention"),
        bind(&[(Char('x'), Kill)], "x", "kill", "kill, after confirming"),
        bind(&[(Char('t'), Timeout)], "t", "timeout", "change the orphan timeout"),
        bind(&[(Char('w'), Attach { read_only: true })], "w", "watch", "attach read-only"),
        bind(&[(Char('d'), Detach)], "d", "detach", "disconnect its clients, after confirming"),
        bind(
            &[(Char('s'), Sort), (Char('r'), Reverse)],
            "s r",
            "sort",
            "sort by the next column; reverse",
        ),
        bind(&MOVES, "↑↓", "move", "move; also k j, PgUp PgDn, Home End, g G"),
    ]
};

const MOVES: [(KeyCode, KeyAction); 10] = [
    (KeyCode::Up, KeyAction::Move(-1)),
    (KeyCode::Char('k'), KeyAction::Move(-1)),
    (KeyCode::Down, KeyAction::Move(1)),
    (KeyCode::Char('j'), KeyAction::Move(1)),
    (KeyCode::PageUp, KeyAction::Move(-PAGE_ROWS)),
    (KeyCode::PageDown, KeyAction::Move(PAGE_ROWS)),
    (KeyCode::Home, KeyAction::Move(isize::MIN)),
    (KeyCode::Char('g'), KeyAction::Move(isize::MIN)),
    (KeyCode::End, KeyAction::Move(isize::MAX)),
    (KeyCode::Char('G'), KeyAction::Move(isize::MAX)),
];

/// What a key asks for beyond a change of state.
#[derive(Debug, PartialEq)]
pub enum TopRequest {
    Attach { session: SessionRef, read_only: bool },
    Start(Target),
    ListBoxes,
    Read,
    Kill(SessionRef),
    Detach(SessionRef),
    Keep(SessionRef, Keep),
    Quit,
}

pub fn press(state: &mut TopState, key: KeyEvent) -> Option<TopRequest> {
    state.notice = None;
    if key.modifiers.contains(KeyModifiers::CONTROL) {
        return (key.code == KeyCode::Char('c')).then_some(TopRequest::Quit);
    }
    match (std::mem::take(&mut state.mode), key.code) {
        (Mode::Browse, code) => {
            let mut keys = BINDINGS.iter().flat_map(|binding| binding.keys);
            return act(state, keys.find(|(bound, _)| *bound == code)?.1);
        }
        (Mode::ConfirmKill(session), KeyCode::Char('y' | 'Y')) => {
            return Some(TopRequest::Kill(session));
        }
        (Mode::ConfirmDetach(session), KeyCode::Char('y' | 'Y')) => {
            return Some(TopRequest::Detach(session));
        }
        (Mode::Help | Mode::ConfirmKill(_) | Mode::ConfirmDetach(_), _)
        | (Mode::Timeout { .. } | Mode::Pick(_), KeyCode::Esc)
        | (Mode::Filter, KeyCode::Enter) => {}
        (Mode::Timeout { session, typed }, KeyCode::Enter) => match typed.parse::<Keep>() {
            Ok(keep) => return Some(TopRequest::Keep(session, keep)),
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
            Ok(target) => return Some(TopRequest::Start(target)),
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
        (Mode::Filter, KeyCode::Esc) => return act(state, KeyAction::ClearFilter),
        (Mode::Filter, code) => {
            edit(&mut state.filter, code);
            state.mode = Mode::Filter;
            state.rearrange();
        }
    }
    None
}

fn act(state: &mut TopState, action: KeyAction) -> Option<TopRequest> {
    let selected = state.selected().map(SessionRef::from);
    let has_ended = state.selected().is_some_and(|info| info.close.is_some());
    match action {
        KeyAction::Quit => return Some(TopRequest::Quit),
        KeyAction::Attach { read_only } if !has_ended => {
            return Some(TopRequest::Attach { session: selected?, read_only });
        }
        KeyAction::Attach { .. } | KeyAction::Read => {
            state.mode = Mode::Read(Reader::new(selected?, Size::DEFAULT).into());
            return Some(TopRequest::Read);
        }
        KeyAction::New => {
            state.mode = Mode::Pick(BoxPicker::default());
            return Some(TopRequest::ListBoxes);
        }
        KeyAction::NextAttention => match state.next_needing_attention() {
            Some(row) => state.cursor = row,
            None => state.notice = Some("nothing here needs attention".into()),
        },
        KeyAction::Move(by) => state.move_cursor(by),
        KeyAction::Timeout | KeyAction::Kill | KeyAction::Detach if has_ended => {
            state.notice = Some(format!("{} has ended", selected?.target))
        }
        KeyAction::Detach => state.mode = Mode::ConfirmDetach(selected?),
        KeyAction::Timeout => {
            state.mode = Mode::Timeout { session: selected?, typed: String::new() }
        }
        KeyAction::Kill => state.mode = Mode::ConfirmKill(selected?),
        KeyAction::Filter => (state.mode, state.filter) = (Mode::Filter, String::new()),
        KeyAction::Help => state.mode = Mode::Help,
        KeyAction::Sort => (state.sort, state.reversed) = (state.sort.next(), false),
        KeyAction::Reverse => state.reversed = !state.reversed,
        KeyAction::ClearFilter => state.filter.clear(),
    }
    state.rearrange();
    None
}
