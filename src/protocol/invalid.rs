//! What can be wrong with a name or a value that someone wrote.

pub(super) const MAX_NAME_LEN: usize = 64;

/// Each holds the text that was refused.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Invalid {
    #[error("invalid size {0:?}: write COLSxROWS, such as 120x40")]
    Size(String),
    #[error("invalid duration {0:?}: give a unit, as in 90s, 10m or 2h")]
    Duration(String),
    #[error("the duration {0:?} is longer than ten years")]
    LongDuration(String),
    #[error("a ttl of zero would be over at once: give a time such as 10m")]
    ZeroTtl,
    #[error("{0}, or write \"never\"")]
    Keep(Box<Self>),
    #[error("invalid box {0:?}: write KIND:ADDRESS, such as ssh:web1 or podman:db")]
    BoxAddress(String),
    /// This one holds what was meant.
    #[error("write it as {0}")]
    OtherForm(String),
    #[error("unknown kind of box {kind:?}: write {forms}")]
    BoxKind { kind: String, forms: String },
    #[error("invalid pod {0:?}: write [CONTAINER@][NAMESPACE:]POD")]
    Pod(String),
    #[error("invalid ssh address {text:?}: {why}; write [USER@]HOST[:PORT]")]
    SshAddress { text: String, why: &'static str },
    #[error(
        "invalid {what} name {name:?}: use 1 to {MAX_NAME_LEN} of A-Z a-z 0-9 . _ -, \
         starting with a letter, a digit or _"
    )]
    Name { what: &'static str, name: String },
    #[error(
        "invalid container name {0:?}: use its name or id, as `docker ps` or `podman ps` shows it"
    )]
    Container(String),
    #[error("invalid variable name {0:?}: use letters, digits and _, and no digit first")]
    VariableName(String),
    #[error("write a variable as NAME=VALUE")]
    Variable,
    #[error("write a label as KEY=VALUE")]
    Label,
    #[error(
        "invalid value of the label {key:?}: use up to {most} bytes, with no control characters"
    )]
    LabelValue { key: String, most: usize },
    #[error("a session takes at most {0} labels")]
    Labels(usize),
    #[error("invalid size {text:?}: write {}KiB to {}GiB, such as 256KiB or 4MiB", .least >> 10, .most >> 30)]
    Bytes { text: String, least: usize, most: u64 },
}
