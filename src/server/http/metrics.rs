//! `GET /metrics`, for Prometheus.

use std::fmt::Write;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use super::App;
use crate::protocol::{self, LinkState, Reason};

pub async fn show(State(app): State<Arc<App>>) -> impl IntoResponse {
    let (counters, sessions) = (&app.registry.journal.counters, app.registry.list(true));
    let mut text = String::new();
    let mut family = |name: &str, help: &str, samples: &[(String, u64)]| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(text, "# HELP boxterm_{name} {help}\n# TYPE boxterm_{name} {kind}");
        for (labels, value) in samples {
            let _ = writeln!(text, "boxterm_{name}{labels} {value}");
        }
    };
    let label = |name: &str, value: &str| format!("{{{name}=\"{value}\"}}");
    let alone = |value| [(String::new(), value)];

    let states = [protocol::State::Attached, protocol::State::Detached, protocol::State::Closed];
    let in_state = |state| sessions.iter().filter(|session| session.state == state).count() as u64;
    family(
        "sessions",
        "Sessions by state.",
        &states.map(|state| (label("state", state.name()), in_state(state))),
    );
    family(
        "clients",
        "Attached terminals.",
        &alone(sessions.iter().map(|session| session.clients as u64).sum()),
    );
    let with_link = |link| {
        sessions
            .iter()
            .filter(|session| session.close.is_none() && session.link == Some(link))
            .count() as u64
    };
    let links =
        [LinkState::Up, LinkState::Down].map(|link| (label("state", link.name()), with_link(link)));
    family("links", "Durable sessions by the state of their links.", &links);
    family(
        "link_drops_total",
        "Times that a durable session's link went down.",
        &alone(counters.link_drops()),
    );
    let (typed, printed) = counters.traffic();
    let directions = [(label("direction", "in"), typed), (label("direction", "out"), printed)];
    family("bytes_total", "Bytes typed into and printed by shells.", &directions);
    let closes = counters.closes();
    let by_reason = Reason::ALL
        .map(|reason| (label("reason", &reason.to_string()), *closes.get(&reason).unwrap_or(&0)));
    family("closes_total", "Sessions ended, by reason.", &by_reason);
    family("resyncs_total", "Times that a client fell too far behind.", &alone(counters.resyncs()));
    let dropped = app.registry.journal.dropped().map(|(from, count)| (label("from", from), count));
    family("dropped_lines_total", "Lines that could not be written in time.", &dropped);
    let (gaps, lost) = app.registry.journal.recordings.losses();
    family("recording_gaps_total", "Gaps in recordings.", &alone(gaps));
    family("recording_lost_bytes_total", "Output that could not be recorded.", &alone(lost));
    family("restarts_total", "Restarts that kept the shells.", &alone(app.restarts));
    ([(CONTENT_TYPE, "text/plain; version=0.0.4")], text)
}
