use std::io::Write;

use serde::Serialize;

use super::{Exit, Out};
use crate::{daemon, mcp, text};

/// Show or stop the background process that speeds up memory searches
///
/// The daemon keeps the embedding model and the indexes loaded. It starts by itself when a coding agent needs it.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show whether the daemon is running
    Status,
    /// Stop the daemon. It starts again when it is next needed
    Stop,
    #[command(hide = true)]
    Run,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StopAnswer {
    /// Whether a daemon was running, and has now stopped.
    stopped: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StatusAnswer {
    #[serde(flatten)]
    process: Option<Process>,
    /// Whether a daemon is running. If not, the other fields are absent.
    running: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Process {
    /// Its process id.
    pid: u32,
    /// Its version of `git dual`.
    version: String,
    /// The path of its socket.
    socket: String,
    /// How many requests it has had.
    requests: u64,
    /// The paths of the repositories that it has open.
    repositories: Vec<String>,
}

pub fn run(args: &Args, out: &Out) -> Exit {
    match args.command {
        Command::Run => daemon::serve()?,
        Command::Stop => {
            let stopped = daemon::stop()?;
            out.say(if stopped { "The daemon has stopped." } else { "No daemon is running." });
            out.json(StopAnswer { stopped });
        }
        Command::Status => status(out),
    }
    Ok(0)
}

fn status(out: &Out) {
    let Some(status) = daemon::status() else {
        out.say("No daemon is running. It starts when a coding agent needs it.");
        out.json(StatusAnswer { process: None, running: false });
        return;
    };
    out.say(&format!(
        "The daemon is running as process {}, version {}, and has had {}.",
        status.pid,
        status.version,
        text::count(status.requests as usize, "request")
    ));
    let process = Process {
        pid: status.pid,
        version: status.version,
        socket: status.socket.display().to_string(),
        requests: status.requests,
        repositories: status.repositories.iter().map(|path| path.display().to_string()).collect(),
    };
    out.json(StatusAnswer { process: Some(process), running: true });
}

pub fn serve() -> Exit {
    mcp::serve(|line| {
        // A client that has gone closes its other pipe too, and that ends the session.
        let _ = writeln!(std::io::stdout().lock(), "{line}");
    })?;
    Ok(0)
}
