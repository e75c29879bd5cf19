//! What is written down about sessions.

mod counters;
pub mod history;

pub use counters::Counters;
