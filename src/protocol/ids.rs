//! Ids and positions, each with a type of its own so that one cannot stand in for another.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One shell among all that ever had its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Instance(pub String);

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
