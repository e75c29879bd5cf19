//! The one place that says who may do what.

use std::sync::Arc;

use serde::Serialize;

use super::globs::Place;
use super::lifetime::Lifetime;
use super::links::Grant;
use super::tokens::NamedToken;
use crate::protocol::{Actor, ApiError, ErrorCode};

/// What a caller has proved to be: the owner, a named token's user, or a shared link's.
#[derive(Clone)]
pub enum Rights {
    /// By the Unix socket, or the server's own token.
    Owner,
    Named(Arc<NamedToken>),
    Shared(Arc<Grant>),
}

/// Its name is in the audit log.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Learn that a box, a session, a client, a link or a recording is there.
    List,
    Capture,
    Wait,
    ReadRecording,
    /// Open a terminal, if only to watch.
    Attach,
    /// Type, resize and the like in one.
    Type,
    Start,
    /// Set the directory, variables or command of a program that runs on the server.
    SetUp,
    Send,
    Run,
    /// Go on with a run that has begun.
    FollowRun,
    Keep,
    SendAway,
    Kill,
    Release,
    /// Make a link that only watches. One that types takes [`Self::Type`] too.
    Share,
    RevokeLink,
    /// Learn what concerns all boxes: the config, metrics, tokens, and other people's links.
    Inspect,
    AddToken,
    RevokeToken,
    Stop,
    Restart,
}

impl Action {
    /// True if its route changes something as soon as it runs. A start and an attach first find out what.
    pub fn acts_at_once(self) -> bool {
        use Action::*;
        matches!(
            self,
            Send | Run
                | Keep
                | SendAway
                | Kill
                | Release
                | Share
                | RevokeLink
                | AddToken
                | RevokeToken
                | Stop
                | Restart
        )
    }
}

/// With no `place`, it says whether there is any box on which the action may be allowed.
pub fn decide(rights: &Rights, action: Action, place: Option<Place<'_>>) -> Result<(), ApiError> {
    use Action::*;
    let refuse = |why: String| Err(ErrorCode::Forbidden.because(why));
    if rights.lifetime().is_some_and(Lifetime::is_over) {
        return Err(ErrorCode::Unauthorized.because("this access has expired, or has been revoked"));
    }
    match (rights, action) {
        (Rights::Owner, _) => Ok(()),
        (Rights::Shared(grant), Attach | Type) => match place {
            Some(place) if place.name != grant.target.box_name => refuse("this shared link is for another session".into()),
            _ if action == Type && grant.read_only => refuse("this shared link is read-only".into()),
            _ => Ok(()),
        },
        (Rights::Shared(_), _) => Err(ErrorCode::Forbidden
            .because("a shared link opens its terminal and nothing else")
            .hint("use a token: BOXTERM_TOKEN or --token-file")),
        (Rights::Named(token), _) if let Some(place) = place.filter(|&place| !token.covers(place)) => {
            refuse(format!("the token {} is not for the box {}", token.name(), place.name))
        }
        (Rights::Named(_), List | Capture | Wait | ReadRecording | Attach | Share | RevokeLink) => Ok(()),
        (Rights::Named(token), Type | Start | Send | Run | FollowRun | Keep | SendAway | Kill | Release) => {
            match token.is_read_only() {
                true => refuse(format!("the token {} is read-only", token.name())),
                false => Ok(()),
            }
        }
        (Rights::Named(_), SetUp) => refuse(
            "this box's program runs on the server, so a named token cannot set its directory, variables or command".into(),
        ),
        (Rights::Named(_), _) => refuse("that takes the server's own token, or its Unix socket".into()),
    }
}

impl Rights {
    pub fn actor(&self) -> Actor {
        match self {
            Self::Owner => Actor::owner(),
            Self::Named(token) => Actor::token(token.name()),
            Self::Shared(grant) => Actor::link(&grant.id),
        }
    }

    pub fn lifetime(&self) -> Option<&Lifetime> {
        match self {
            Self::Owner => None,
            Self::Named(token) => Some(&token.lifetime),
            Self::Shared(grant) => Some(&grant.lifetime),
        }
    }
}
