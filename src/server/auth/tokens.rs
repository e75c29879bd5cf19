//! Named tokens.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use subtle::ConstantTimeEq;
use tokio::sync::OnceCell;

use super::lifetime::{Issuer, Lifetime};
use super::rights::{BoxGlob, BoxRef};
use super::sha256;
use crate::os::blocking::CONFIG_FILES;
use crate::os::{lock, random_hex};
use crate::protocol::{
    ApiError, ErrorCode, NewToken, Timestamp, TokenInfo, bad_request, check_name,
};
use crate::server::stored::tokens::{self, StoredToken};

const MAX_TOKENS: usize = 1000;
const MAX_GLOBS: usize = 64;
/// So that one is known for what it is, in a config or by a scanner for secrets.
const PREFIX: &str = "boxterm_";

/// One token, with its boxes and its expiry.
pub struct NamedToken {
    stored: StoredToken,
    globs: Vec<BoxGlob>,
    pub lifetime: Lifetime,
}

impl NamedToken {
    pub fn name(&self) -> &str {
        &self.stored.name
    }

    pub fn is_read_only(&self) -> bool {
        self.stored.read_only
    }

    pub fn covers(&self, place: BoxRef<'_>) -> bool {
        self.globs.iter().any(|glob| glob.matches(place))
    }

    pub fn names_kind(&self, kind: &str) -> bool {
        self.globs.iter().any(|glob| glob.names_kind(kind))
    }

    fn describe(&self) -> TokenInfo {
        let StoredToken { name, boxes, read_only, created_at, expires_at, .. } =
            self.stored.clone();
        TokenInfo { name, boxes, read_only, created_at, expires_at, token: None }
    }
}

/// One named token, as it is stored and as it is used.
struct TokenEntry {
    token: Arc<NamedToken>,
    /// `None` once it is revoked. The entry stays until the file says so too.
    issuer: Option<Issuer>,
}

impl TokenEntry {
    fn new(stored: StoredToken) -> Result<Self, ApiError> {
        let globs =
            stored.boxes.iter().map(|glob| BoxGlob::parse(glob)).collect::<Result<_, _>>()?;
        let issuer = Issuer::default();
        let lifetime = issuer.issue("token", stored.expires_at.map(|at| at.0));
        Ok(Self { token: NamedToken { stored, globs, lifetime }.into(), issuer: Some(issuer) })
    }
}

/// The table of named tokens, and the file that stores it.
pub struct TokenStore {
    path: PathBuf,
    /// Read when first needed, so that a server which has none never waits for that disk.
    entries: OnceCell<Mutex<Vec<TokenEntry>>>,
    /// One change at a time, until its file has been written.
    changing: Arc<tokio::sync::Mutex<()>>,
}

impl TokenStore {
    pub fn new(path: PathBuf) -> Self {
        Self { path, entries: OnceCell::new(), changing: Arc::default() }
    }

    /// A file that cannot be read lets no named token in, and is never written over.
    async fn entries(&self) -> Result<MutexGuard<'_, Vec<TokenEntry>>, ApiError> {
        let load = async || {
            let path = self.path.clone();
            let stored = CONFIG_FILES.read("the tokens", move || tokens::read(&path)).await?;
            let stored = stored.map_err(|error| self.failure("read", &error))?;
            Ok::<_, ApiError>(Mutex::new(
                stored.into_iter().map(TokenEntry::new).collect::<Result<_, _>>()?,
            ))
        };
        Ok(lock(self.entries.get_or_try_init(load).await?))
    }

    pub async fn find(&self, offered: &str) -> Result<Option<Arc<NamedToken>>, ApiError> {
        if !offered.starts_with(PREFIX) {
            return Ok(None);
        }
        let (hash, entries) = (sha256(offered), self.entries().await?);
        let is_it =
            |token: &&Arc<NamedToken>| token.stored.sha256.as_bytes().ct_eq(hash.as_bytes()).into();
        Ok(entries
            .iter()
            .map(|entry| &entry.token)
            .find(is_it)
            .filter(|token| !token.lifetime.is_over())
            .cloned())
    }

    /// With those that have expired.
    pub async fn list(&self) -> Result<Vec<TokenInfo>, ApiError> {
        Ok(self.entries().await?.iter().map(|entry| entry.token.describe()).collect())
    }

    pub async fn add(&self, new: NewToken, ttl: Option<Duration>) -> Result<TokenInfo, ApiError> {
        let NewToken { name, boxes, read_only, .. } = new;
        check_name("token", &name)?;
        if boxes.len() > MAX_GLOBS {
            return Err(bad_request(format!("a token takes at most {MAX_GLOBS} globs")));
        }
        let boxes = if boxes.is_empty() { vec!["*".into()] } else { boxes };
        let (token, now) = (format!("{PREFIX}{}", random_hex::<24>()), Timestamp::now());
        let (created_at, expires_at) = (now, ttl.map(|ttl| Timestamp(now.0 + ttl)));
        let entry = TokenEntry::new(StoredToken {
            name,
            sha256: sha256(&token),
            boxes,
            read_only,
            created_at,
            expires_at,
        })?;
        let turn = self.changing.clone().lock_owned().await;
        let mut stored = self.to_store().await?;
        if stored.iter().any(|other| other.name == entry.token.name()) {
            let why = format!("there is a token named {} already", entry.token.name());
            return Err(ErrorCode::TokenExists
                .because(why)
                .hint("revoke it, or choose another name"));
        }
        if stored.len() >= MAX_TOKENS {
            return Err(ErrorCode::LimitReached
                .because(format!("there are {MAX_TOKENS} tokens, the most there can be")));
        }
        stored.push(entry.token.stored.clone());
        let _turn = self.store(stored, turn).await?;
        let (mut entries, info) =
            (self.entries().await?, TokenInfo { token: Some(token), ..entry.token.describe() });
        entries.retain(|entry| entry.issuer.is_some());
        entries.push(entry);
        Ok(info)
    }

    /// It takes effect at once, and is for good after [`Self::store_revocations`].
    pub async fn revoke(&self, name: &str) -> Result<TokenInfo, ApiError> {
        let mut entries = self.entries().await?;
        let unknown = || {
            ErrorCode::UnknownToken
                .because(format!("no token named {name:?}"))
                .hint("`boxterm token ls` lists them")
        };
        let entry =
            entries.iter_mut().find(|entry| entry.token.name() == name).ok_or_else(unknown)?;
        entry.issuer = None;
        Ok(entry.token.describe())
    }

    pub async fn store_revocations(&self) -> Result<(), ApiError> {
        let turn = self.changing.clone().lock_owned().await;
        let stored = self.to_store().await?;
        let names = Vec::from_iter(stored.iter().map(|token| token.name.clone()));
        let again = "the token is refused for now, and would work after a restart; revoke it again";
        let _turn = self.store(stored, turn).await.map_err(|error| error.hint(again))?;
        self.entries().await?.retain(|entry| names.iter().any(|name| name == entry.token.name()));
        Ok(())
    }

    async fn to_store(&self) -> Result<Vec<StoredToken>, ApiError> {
        let entries = self.entries().await?;
        Ok(entries
            .iter()
            .filter(|entry| entry.issuer.is_some())
            .map(|entry| entry.token.stored.clone())
            .collect())
    }

    /// `turn` is held until the write is over, even if nobody waits for that any longer.
    async fn store<T: Send + 'static>(
        &self,
        stored: Vec<StoredToken>,
        turn: T,
    ) -> Result<T, ApiError> {
        let path = self.path.clone();
        let written = CONFIG_FILES
            .read("the tokens", move || tokens::write(&path, &stored).map(|()| turn))
            .await?;
        written.map_err(|error| self.failure("write", &error))
    }

    fn failure(&self, verb: &str, error: &anyhow::Error) -> ApiError {
        ErrorCode::OutOfResources
            .because(format!("cannot {verb} {}: {error:#}", self.path.display()))
    }
}
