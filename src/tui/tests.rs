use crossterm::event::KeyCode;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::style::Color;
use serde_json::json;

use super::*;
use crate::protocol::{Instance, SessionInfo};

fn session(id: &str, changes: serde_json::Value) -> SessionInfo {
    let (box_name, name) = id.split_once('/').unwrap();
    let mut info = json!({
        "id": id, "box": box_name, "session": name, "instance": id, "transport": "local",
        "state": "detached", "pid": 1, "command": [], "title": "", "cols": 120, "rows": 40,
        "clients": 0, "created_at": "2026-10-01T09:30:00Z", "age_secs": 840, "idle_secs": 61,
        "orphan_timeout_secs": 600, "orphan_secs_left": 541, "buffer_bytes": 81234,
        "buffer_capacity": 262_144, "bytes_in": 0, "bytes_out": 0, "close": null,
    });
    info.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    serde_json::from_value(info).unwrap()
}

fn snapshot(second: u64, sessions: Vec<SessionInfo>) -> Snapshot {
    let server = json!({
        "version": "1.2.3", "pid": 1, "socket": "", "url": null, "started_at": "2026-10-01T08:00:00Z",
        "uptime_secs": 6240, "restarts": 0, "restart_error": null, "sessions": 3, "clients": 2,
        "bytes_in": 5 * second, "bytes_out": 30_000 * second,
    });
    let at = format!("2026-10-01T09:44:{second:02}Z").parse().unwrap();
    Snapshot { server: serde_json::from_value(server).unwrap(), sessions, at }
}

fn state_of(sessions: impl Fn(u64) -> Vec<SessionInfo>) -> State {
    let mut state = State::new("/home/op/.local/state/boxterm/relay.sock".into());
    (0..8).for_each(|second| state.update(snapshot(second, sessions(second))));
    state
}

fn busy() -> State {
    let closed = |reason: &str, code: Option<u8>, message: &str| json!({"state": "closed", "close": {"reason": reason, "code": code, "signal": null, "message": message, "at": "2026-10-01T09:40:00Z"}});
    let mut state = state_of(|second| {
        vec![
            session("db/main", json!({"orphan_secs_left": 12, "buffer_bytes": 262_144})),
            session("local/main", json!({"orphan_secs_left": 95, "title": "evil\u{1b}[2J"})),
            session(
                "web/logs",
                json!({"state": "attached", "clients": 2, "orphan_secs_left": null, "idle_secs": 0, "title": "tail -f", "bytes_out": 6u64.pow(second as u32)}),
            ),
            session("ssh:ci/build", closed("connection_lost", None, "ssh lost ci")),
            session("local/job", closed("exited", Some(3), "the shell exited with status 3")),
        ]
    });
    let text = "first\n\x1b[0;32mpostgres=#\x1b[0m select 1;\n ?column?\n".into();
    state.preview =
        Some(Preview { instance: Instance("db/main".into()), text, offset: Default::default() });
    state
}

fn drawn(state: &State, cols: u16, rows: u16, colored: bool) -> TestBackend {
    let mut terminal = Terminal::new(TestBackend::new(cols, rows)).unwrap();
    terminal.draw(|frame| panels::draw(frame, state, colored)).unwrap();
    terminal.backend().clone()
}

fn type_keys(state: &mut State, keys: &str) -> Option<Request> {
    let code = |key| match key {
        '\r' => KeyCode::Enter,
        '\x1b' => KeyCode::Esc,
        _ => KeyCode::Char(key),
    };
    keys.chars().fold(None, |_, key| keys::press(state, code(key).into()))
}

#[test]
fn it_fits_small_usual_and_wide_terminals() {
    for (cols, rows) in [(60, 15), (110, 20), (200, 12)] {
        insta::assert_snapshot!(format!("busy_{cols}x{rows}"), drawn(&busy(), cols, rows, true));
    }
}

#[test]
fn it_says_why_there_is_nothing_to_show() {
    let mut state = state_of(|_| Vec::new());
    insta::assert_snapshot!("empty", drawn(&state, 60, 15, true));
    state.lose_server("no server is running".into());
    insta::assert_snapshot!("no_server", drawn(&state, 60, 15, true));
}

#[test]
fn the_cursor_stays_in_view_among_a_thousand_sessions() {
    let mut state =
        state_of(|_| (0..1000).map(|n| session(&format!("box/s{n:03}"), json!({}))).collect());
    type_keys(&mut state, "Gk");
    insta::assert_snapshot!("thousand", drawn(&state, 80, 15, true));
}

#[test]
fn the_help_fits_the_smallest_terminal() {
    let mut state = busy();
    type_keys(&mut state, "?");
    insta::assert_snapshot!("help", drawn(&state, 60, 15, true));
}

#[test]
fn no_size_makes_drawing_panic_and_a_small_one_still_shows_something() {
    for (cols, rows) in (0..70).step_by(3).flat_map(|cols| (0..8).map(move |rows| (cols, rows))) {
        let screen = drawn(&busy(), cols, rows, true);
        let has_text = screen.buffer().content.iter().any(|cell| cell.symbol() != " ");
        assert!(has_text || cols < 12 || rows < 3, "nothing is drawn at {cols}x{rows}");
    }
}

#[test]
fn under_no_color_nothing_has_a_colour() {
    let has_colour = |colored| {
        drawn(&busy(), 110, 20, colored).buffer().content.iter().any(|cell| cell.fg != Color::Reset)
    };
    assert_eq!([true, false].map(has_colour), [true, false]);
}

#[test]
fn sorting_and_filtering_keep_the_cursor_on_its_session() {
    let mut state = busy();
    type_keys(&mut state, "jjss");
    assert_eq!((state.cursor, state.selected().unwrap().id.as_str()), (0, "web/logs"));
    type_keys(&mut state, "/TAIL\r");
    assert_eq!(state.rows.len(), 1);
    type_keys(&mut state, "\x1b");
    assert_eq!(state.rows.len(), 3);
}

#[test]
fn a_kill_needs_a_yes_and_is_for_the_session_that_was_asked_about() {
    let mut state = busy();
    assert_eq!(type_keys(&mut state, "x\r"), None);
    let asked = SessionRef::from(state.selected().unwrap());
    type_keys(&mut state, "x");
    state.update(snapshot(9, vec![session("other/main", json!({}))]));
    assert_eq!(type_keys(&mut state, "y"), Some(Request::Kill(asked)));
}
