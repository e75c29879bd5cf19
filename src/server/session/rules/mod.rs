//! Who leads, who the shell waits for, and who answers a query. No I/O: the clock is passed in.

mod debts;
mod flow;
mod lead;

pub use debts::{Asked, Debts};
pub use flow::Flow;
pub use lead::Lead;
