//! The commands, one to a file or folder. `attach` is large enough to stand beside them.

pub mod boxes;
pub mod capture;
pub mod clients;
pub mod completions;
pub mod detach;
pub mod events;
pub mod grep;
pub mod keep;
pub mod kill;
pub mod label;
pub mod ls;
pub mod new;
pub mod recordings;
pub mod release;
pub mod rename;
pub mod restart;
pub mod run;
pub mod send;
pub mod serve;
pub mod share;
pub mod stop;
pub mod switch;
pub mod token;
pub mod top;
pub mod wait;
