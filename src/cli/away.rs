//! For commands that last: going on when the server has died and its keeper has the shells.

use std::time::Duration;

use super::output::say;
use crate::client::{Client, ClientError};

const REPEAT_AFTER: Duration = Duration::from_millis(50);

/// Repeats `request`, which must be harmless to repeat, for as long as the server is away.
pub async fn outlast_crash<T>(
    client: &Client,
    request: impl AsyncFn() -> Result<T, ClientError>,
) -> Result<T, ClientError> {
    let mut has_said = false;
    loop {
        match request().await {
            // A server that is dying still takes connections.
            Err(ClientError::Cut(_)) if client.endpoint.has_keeper() => {
                tokio::time::sleep(REPEAT_AFTER).await
            }
            Err(ClientError::Away(_)) if std::mem::replace(&mut has_said, true) => {}
            Err(ClientError::Away(_)) => {
                say("the server is away, and its shells are kept; waiting for the next")
            }
            answered => return answered,
        }
    }
}
