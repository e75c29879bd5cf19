//! What a session is started with, and what can be changed later.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{BufferSize, Invalid, Keep, check_name, printable};

const MAX_LABELS: usize = 32;
const MAX_VALUE_BYTES: usize = 256;

/// What a new shell may be given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ShellOptions {
    pub cwd: Option<String>,
    pub env: BTreeMap<String, String>,
    pub cmd: Vec<String>,
    pub term: Option<String>,
    pub keep: Option<Keep>,
    /// Without these two, the box or else the server decides.
    pub keep_while_busy: Option<bool>,
    pub durable: Option<bool>,
    pub buffer: Option<BufferSize>,
    pub labels: Labels,
    /// False leaves it to the box and the server.
    pub record: bool,
}

impl ShellOptions {
    /// What of them applies to a session that is running.
    pub fn change(&self) -> SessionChange {
        SessionChange { keep: self.keep, keep_while_busy: self.keep_while_busy }
    }

    pub fn with_keep_rule(self, rule: KeepRule) -> Self {
        let SessionChange { keep, keep_while_busy } = rule.as_given();
        Self { keep, keep_while_busy, ..self }
    }

    /// Takes from `earlier` what is not given here.
    pub fn or(self, earlier: Self) -> Self {
        Self {
            cwd: self.cwd.or(earlier.cwd),
            env: earlier.env.into_iter().chain(self.env).collect(),
            cmd: if self.cmd.is_empty() { earlier.cmd } else { self.cmd },
            term: self.term.or(earlier.term),
            keep: self.keep.or(earlier.keep),
            keep_while_busy: self.keep_while_busy.or(earlier.keep_while_busy),
            durable: self.durable.or(earlier.durable),
            record: self.record || earlier.record,
            buffer: self.buffer.or(earlier.buffer),
            labels: earlier.labels.into_iter().chain(self.labels).collect(),
        }
    }
}

/// The body of `PATCH S`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionChange {
    pub keep: Option<Keep>,
    pub keep_while_busy: Option<bool>,
}

/// How long a shell is kept with no client.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KeepRule {
    pub keep: Keep,
    /// `keep` counts from the end of its last job.
    pub while_busy: bool,
    /// How long it is kept even so. Only the default rule has such a limit.
    pub busy_limit: Option<Duration>,
}

impl KeepRule {
    const DEFAULT: Self = Self {
        keep: Keep(Some(Duration::from_mins(10))),
        while_busy: true,
        busy_limit: Some(Duration::from_hours(24)),
    };

    pub fn new(given: SessionChange) -> Self {
        Self::DEFAULT.with(given)
    }

    /// An explicit timeout runs even during a job, unless `keep_while_busy` is explicit too.
    pub fn with(self, change: SessionChange) -> Self {
        if change == SessionChange::default() {
            return self;
        }
        let while_busy = change.keep_while_busy.or(self.as_given().keep_while_busy);
        let keep = change.keep.unwrap_or(self.keep);
        Self { keep, while_busy: while_busy.unwrap_or(false), busy_limit: None }
    }

    /// What to give a new session for it to have this rule.
    pub fn as_given(self) -> SessionChange {
        match self.busy_limit {
            Some(_) => SessionChange::default(),
            None => SessionChange { keep: Some(self.keep), keep_while_busy: Some(self.while_busy) },
        }
    }

    /// How long it is kept whatever it is doing. `None` for no limit.
    pub fn longest(self) -> Option<Duration> {
        if self.while_busy { self.busy_limit } else { self.keep.0 }
    }

    /// How long it is kept after its last job. `None` if jobs make no difference.
    pub fn after_job(self) -> Option<Duration> {
        self.keep.0.filter(|_| self.while_busy)
    }
}

/// A session's labels, by key.
pub type Labels = BTreeMap<String, String>;

/// The body of `PATCH S/labels`. A key with no value is removed.
pub type LabelChanges = BTreeMap<String, Option<String>>;

pub fn change_labels(labels: &Labels, changes: LabelChanges) -> Result<Labels, Invalid> {
    let mut labels = labels.clone();
    for (key, value) in changes {
        check_name("label", &key)?;
        match value {
            Some(value) => labels.insert(key, value),
            None => labels.remove(&key),
        };
    }
    check_labels(&labels).map(|()| labels)
}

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
