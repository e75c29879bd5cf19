//! The variables that are for the server alone.

/// Names the descriptor that a new server reads its state from.
pub const TAKE_OVER_VARIABLE: &str = "BOXTERM_TAKE_OVER";

/// The server's secret, and what describes the terminal or the service that it was started from.
pub const NOT_INHERITED: [&str; 15] = [
    TAKE_OVER_VARIABLE,
    "BOXTERM_TOKEN",
    "BOXTERM_SERVER",
    "COLUMNS",
    "LINES",
    "TMUX",
    "TMUX_PANE",
    "STY",
    "WINDOW",
    "TERMCAP",
    "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION",
    "SSH_TTY",
    "NOTIFY_SOCKET",
    "JOURNAL_STREAM",
];
