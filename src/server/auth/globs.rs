//! Which boxes a named token is for.

use glob::{MatchOptions, Pattern};

use crate::protocol::{ApiError, BoxName, LOCAL_BOX, bad_request};
use crate::server::transport::{KINDS, LOCAL};

const MAX_GLOB_LEN: usize = 320;

/// A box, with its kind if that is known.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub name: &'a str,
    pub kind: Option<&'a str>,
}

/// A pattern for box names, such as `web-*`.
pub struct BoxGlob {
    text: String,
    /// Without it, it is for configured boxes.
    kind: Option<String>,
    /// For the name, or for the address.
    pattern: Pattern,
}

impl BoxGlob {
    pub fn parse(text: &str) -> Result<Self, ApiError> {
        let invalid = |why: &str| bad_request(format!("invalid glob {text:?}: {why}"));
        let (kind, rest) =
            text.split_once(':').map_or((None, text), |(kind, rest)| (Some(kind), rest));
        if rest.is_empty()
            || text.len() > MAX_GLOB_LEN
            || !rest.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'/')
        {
            return Err(invalid("write the name of a box, in which * stands for any text"));
        }
        if kind.is_some_and(|kind| {
            !KINDS.iter().any(|known| known.name == kind && known.form.is_some())
        }) {
            return Err(invalid("before a colon, write a kind of box in full, as in ssh:web*"));
        }
        let pattern = Pattern::new(&in_parts(rest)).map_err(|error| invalid(error.msg))?;
        Ok(Self { text: text.into(), kind: kind.map(Into::into), pattern })
    }

    pub fn names_kind(&self, kind: &str) -> bool {
        self.kind.as_deref() == Some(kind)
    }

    /// A box on the server's own machine is matched only by its very name.
    pub fn matches(&self, Place { name, kind }: Place<'_>) -> bool {
        let fits = |text| {
            let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
            self.pattern.matches_with(&in_parts(text), options)
        };
        match BoxName::parse(name) {
            Err(_) => false,
            Ok(_) if name == self.text => true,
            Ok(BoxName::Address { kind, address }) => {
                self.names_kind(kind) && (self.pattern.as_str() == "*" || fits(address))
            }
            Ok(_) => {
                self.kind.is_none() && name != LOCAL_BOX && kind != Some(LOCAL.name) && fits(name)
            }
        }
    }
}

/// So that no wildcard reaches from a user into a host: `web*` must not match `web@elsewhere`.
fn in_parts(address: &str) -> String {
    address.replace('@', "/@").replace(':', "/:")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn matches(glob: &str, name: &str, kind: &str) -> bool {
        BoxGlob::parse(glob).is_ok_and(|glob| glob.matches(Place { name, kind: Some(kind) }))
    }

    #[test]
    fn a_glob_reaches_only_the_kind_and_the_part_that_it_names() {
        for (glob, name, kind, is_match) in [
            ("*", "web", "ssh", true),
            ("*", "ssh:web", "ssh", false),
            ("*", "here", "local", false),
            ("here", "here", "local", true),
            ("local", "local", "local", true),
            ("web-?", "web-1", "docker", true),
            ("ssh:*", "ssh:root@web:22", "ssh", true),
            ("ssh:*", "web", "ssh", false),
            ("ssh:*", "docker:web", "docker", false),
            ("ssh:web*", "ssh:web1", "ssh", true),
            ("ssh:web*", "ssh:web@localhost", "ssh", false),
            ("ssh:web*", "ssh:web1:2222", "ssh", false),
            ("ssh:*@web1", "ssh:root@web1", "ssh", true),
            ("ssh:[::1]:22", "ssh:[::1]:22", "ssh", true),
            ("kube:test:*", "kube:test:api", "kube", true),
            ("kube:test*", "kube:test@prod:api", "kube", false),
        ] {
            assert_eq!(matches(glob, name, kind), is_match, "{glob} {name}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(3000))]
        #[test]
        fn no_other_glob_matches_the_servers_machine(glob in "([*?:]|\\[[!a-z:-]{1,3}\\]|l|oca|local|ssh|host){1,5}") {
            prop_assert_eq!(matches(&glob, "local", "local"), glob == "local");
            prop_assert!(!matches(&glob, "ssh:localhost", "ssh") || glob.starts_with("ssh:"));
        }
    }
}
