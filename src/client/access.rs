//! One method for each route of tokens and shared links.

use bytes::Bytes;
use hyper::Method;

use super::routes::{Result, json, segment};
use super::{Client, SessionRef};
use crate::protocol::{LinkInfo, NewToken, Share, ShareRequest, TokenInfo};

impl Client {
    pub async fn share(&self, session: &SessionRef, request: &ShareRequest) -> Result<Share> {
        self.call(Method::POST, &session.route("/share", []), json(request)).await
    }

    pub async fn links(&self) -> Result<Vec<LinkInfo>> {
        self.call(Method::GET, "/links", Bytes::new()).await
    }

    pub async fn revoke_link(&self, id: &str) -> Result<LinkInfo> {
        self.call(Method::DELETE, &format!("/links/{}", segment(id)), Bytes::new()).await
    }

    pub async fn add_token(&self, new: &NewToken) -> Result<TokenInfo> {
        self.call(Method::POST, "/tokens", json(new)).await
    }

    pub async fn tokens(&self) -> Result<Vec<TokenInfo>> {
        self.call(Method::GET, "/tokens", Bytes::new()).await
    }

    pub async fn revoke_token(&self, name: &str) -> Result<TokenInfo> {
        self.call(Method::DELETE, &format!("/tokens/{}", segment(name)), Bytes::new()).await
    }
}
