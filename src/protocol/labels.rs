//! Marks that a wrapper puts on its sessions.

use std::collections::BTreeMap;
use std::str::FromStr;

use super::{Invalid, check_name, printable};

const MAX_LABELS: usize = 32;
const MAX_VALUE_BYTES: usize = 256;

/// A session's labels, by key.
pub type Labels = BTreeMap<String, String>;

/// Splits `KEY=VALUE`.
pub fn parse_label(pair: &str) -> Result<(String, String), Invalid> {
    let (key, value) = pair.split_once('=').ok_or(Invalid::Label)?;
    check_label(key, value).map(|()| (key.into(), value.into()))
}

pub fn check_labels(labels: &Labels) -> Result<(), Invalid> {
    if labels.len() > MAX_LABELS {
        return Err(Invalid::Labels(MAX_LABELS));
    }
    labels.iter().try_for_each(|(key, value)| check_label(key, value))
}

fn check_label(key: &str, value: &str) -> Result<(), Invalid> {
    check_name("label", key)?;
    let is_plain = value.len() <= MAX_VALUE_BYTES && printable(value) == value;
    is_plain
        .then_some(())
        .ok_or_else(|| Invalid::LabelValue { key: key.into(), most: MAX_VALUE_BYTES })
}

/// `KEY=VALUE`, or `KEY` for any value.
#[derive(Clone)]
pub struct LabelFilter {
    key: String,
    value: Option<String>,
}

impl FromStr for LabelFilter {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (key, value) = text.split_once('=').map_or((text, None), |(k, v)| (k, Some(v.into())));
        check_name("label", key).map(|()| Self { key: key.into(), value })
    }
}

impl LabelFilter {
    pub fn matches(&self, labels: &Labels) -> bool {
        labels
            .get(&self.key)
            .is_some_and(|has| self.value.as_ref().is_none_or(|value| value == has))
    }
}
