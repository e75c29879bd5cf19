use bytesize::ByteSize;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Text};

use crate::protocol::{cut_start, printable, short_duration};
use crate::tui::state::State;

/// Narrower than this, traffic is shown without its totals.
const TOTALS_FROM: u16 = 110;

pub fn draw(frame: &mut Frame<'_>, area: Rect, state: &State) {
    let (version, uptime) = match &state.server {
        Some(server) => (
            format!(" {}", printable(&server.version)),
            format!("  up {}", short_duration(server.uptime_secs)),
        ),
        None => Default::default(),
    };
    let room =
        usize::from(area.width).saturating_sub("boxterm  ".len() + version.len() + uptime.len());
    let address = cut_start(&printable(&state.address), room);
    let first = Line::from(vec![
        "boxterm".bold(),
        version.dim(),
        "  ".into(),
        address.cyan(),
        uptime.into(),
    ]);
    let second = match (&state.server, &state.trouble) {
        (Some(server), _) => {
            let attached = state.live.iter().filter(|info| info.clients > 0).count();
            let traffic = |arrow: &str, rate: u64, total: u64| {
                let total = if area.width >= TOTALS_FROM {
                    format!(" ({})", ByteSize(total))
                } else {
                    String::new()
                };
                [format!("  {arrow} ").dim(), format!("{}/s", ByteSize(rate)).into(), total.dim()]
            };
            let counts = [
                (state.live.len(), " live  "),
                (attached, " attached  "),
                (server.clients, if server.clients == 1 { " client" } else { " clients" }),
            ];
            let counts = counts
                .into_iter()
                .flat_map(|(count, what)| [count.to_string().bold(), what.into()]);
            let typed = traffic("in", state.traffic.0, server.bytes_in);
            counts.chain(typed).chain(traffic("out", state.traffic.1, server.bytes_out)).collect()
        }
        (None, Some(_)) => Line::from("no server; trying again every second".red().bold()),
        (None, None) => Line::from("connecting".dim()),
    };
    frame.render_widget(Text::from(vec![first, second]), area);
}
