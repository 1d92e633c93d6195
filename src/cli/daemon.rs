use std::io::Write;

use serde_json::json;

use super::{Exit, Out};
use crate::{daemon, mcp, text};

/// Show or stop the background process that keeps the model and the indexes warm
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Say whether it is running
    Status,
    /// End it; the next client starts it again
    Stop,
    #[command(hide = true)]
    Run,
}

pub fn run(args: &Args, out: &Out) -> Exit {
    match args.command {
        Command::Run => daemon::serve()?,
        Command::Stop => {
            let stopped = daemon::stop()?;
            out.say(if stopped { "The daemon has stopped." } else { "No daemon is running." });
            out.json(json!({"stopped": stopped}));
        }
        Command::Status => {
            let status = daemon::status();
            out.say(&status.as_ref().map_or_else(
                || "No daemon is running. It starts when a coding agent needs it.".to_owned(),
                |status| {
                    format!(
                        "The daemon is running as process {}, version {}, and has had {}.",
                        status.pid,
                        status.version,
                        text::count(status.requests as usize, "request")
                    )
                },
            ));
            let mut fields = status.as_ref().map_or(json!({}), |status| json!(status));
            fields["running"] = json!(status.is_some());
            out.json(fields);
        }
    }
    Ok(0)
}

/// A client that has gone closes its other pipe too, and that ends the session.
pub fn serve() -> Exit {
    mcp::serve(|line| drop(writeln!(std::io::stdout().lock(), "{line}"))).map(|()| 0)
}
