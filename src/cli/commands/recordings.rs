//! `boxterm recordings`: lists recordings, or prints one.

use anyhow::Result;
use bytesize::ByteSize;

use crate::cli::context::Context;
use crate::cli::output::{print, print_json, print_message, table};
use crate::protocol::{RecordingInfo, short_duration};

// The arguments of `recordings`.
#[derive(clap::Args)]
pub struct Args {
    /// Print this recording, as asciicast v2
    instance: Option<String>,
    /// Print the list as a JSON array
    #[arg(long, conflicts_with = "instance")]
    json: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let client = context.client()?;
    if let Some(instance) = args.instance {
        let mut lines = client.recording(&instance).await?;
        while let Some(line) = lines.next_line().await? {
            print(line)?;
        }
        return Ok(());
    }
    let all = client.recordings().await?;
    if args.json {
        return print_json(&all);
    }
    if all.is_empty() {
        print_message("no recordings; --record makes one");
        return Ok(());
    }
    let row = |info: &RecordingInfo| {
        let length = if info.live {
            "live".into()
        } else {
            short_duration(info.updated_at.secs_since(info.started_at))
        };
        [
            info.instance.to_string(),
            info.id.clone(),
            info.started_at.to_string(),
            length,
            ByteSize(info.bytes).to_string(),
        ]
    };
    print(table(["INSTANCE", "SESSION", "STARTED", "LENGTH", "SIZE"], all.iter().map(row)))
}
