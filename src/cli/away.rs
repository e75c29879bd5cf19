//! For commands that last: going on when the server has died and its keeper has the shells.

use std::time::{Duration, SystemTime};

use super::output::say;
use super::retry::Retry;
use crate::client::{Client, ClientError};

const REPEAT_AFTER: Duration = Duration::from_millis(50);
/// Over TCP, nothing tells a server that will be back from one that has gone for good.
const REMOTE_BACK_WITHIN: Duration = Duration::from_secs(300);

/// Repeats `request`, which must be harmless to repeat, for as long as the server is away.
pub async fn outlast_crash<T>(
    client: &Client,
    request: impl AsyncFn() -> Result<T, ClientError>,
) -> Result<T, ClientError> {
    let (mut has_said, mut retry) = (false, Retry::since(SystemTime::now()));
    loop {
        match request().await {
            Err(error)
                if !client.is_local()
                    && error.may_pass()
                    && retry.elapsed() < REMOTE_BACK_WITHIN =>
            {
                tokio::time::sleep(retry.next_delay()).await
            }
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
