//! The formats that outlast a server. Later releases must read them: add, never change.

pub mod handover;
