//! An answer that comes a line at a time.

use http_body_util::BodyExt;
use hyper::body::Incoming;

use super::ClientError;

/// A reader of the lines in a streamed HTTP body.
pub struct Lines {
    body: Incoming,
    unread: Vec<u8>,
}

impl Lines {
    pub(super) fn new(body: Incoming) -> Self {
        Self { body, unread: Vec::new() }
    }

    /// `Ok(None)` at the end.
    pub async fn next_line(&mut self) -> Result<Option<Vec<u8>>, ClientError> {
        loop {
            if let Some(end) = memchr::memchr(b'\n', &self.unread) {
                return Ok(Some(self.unread.drain(..=end).collect()));
            }
            let Some(frame) = self.body.frame().await else { return Ok(None) };
            let frame = frame.map_err(|error| {
                ClientError::Cut(format!("the server went away: {error}").into())
            })?;
            self.unread.extend(frame.data_ref().into_iter().flatten());
        }
    }
}
