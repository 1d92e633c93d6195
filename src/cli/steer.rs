use super::{Exit, Out, json, views};
use crate::model::Id;
use crate::ops::{Context, lease, shell, steer};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Hold a package back, so that no run takes it; work on it stops
    Block {
        #[arg(value_name = "WP")]
        id: Id,
        /// The reason, which status shows
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = reason)]
        why: String,
    },
    /// Give a package up; its attempts stay under refs/dual/
    Cancel {
        #[arg(value_name = "WP")]
        id: Id,
    },
    /// Take up a blocked, cancelled or sealed package again
    Reopen {
        #[arg(value_name = "WP")]
        id: Id,
        /// Your feedback or answer, which the agent gets as a correction
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = reason)]
        why: Option<String>,
    },
    /// Reply to the agent: the text goes into the brief, and a package that waited for it goes on
    Answer {
        #[arg(value_name = "WP")]
        id: Id,
        /// Your reply
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Extend the lease on a package's write scope, for work by hand
    Renew {
        #[arg(value_name = "WP")]
        id: Id,
    },
    /// Open your shell in a package's worktree, under the guard
    Shell {
        #[arg(value_name = "WP")]
        id: Id,
    },
}

pub fn reason(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("give a reason") } else { Ok(text.to_owned()) }
}

pub fn run(command: &Command, context: &Context, out: &Out) -> Exit {
    let (package, code) = match command {
        Command::Block { id, why } => (steer::block(context, *id, why)?, 0),
        Command::Cancel { id } => (steer::cancel(context, *id)?, 0),
        Command::Reopen { id, why } => (steer::reopen(context, *id, why.as_deref())?, 0),
        Command::Answer { id, text } => (steer::answer(context, *id, text)?, 0),
        Command::Renew { id } => {
            let package = lease::renew(context, *id)?;
            if let Some(lease) = &package.lease {
                out.aside(&format!("{id} holds its scope until {:.0}", lease.expires));
            }
            (package, 0)
        }
        Command::Shell { id } => {
            let code = shell::shell(context, *id)?;
            (context.package(*id)?, u8::try_from(code).unwrap_or(1))
        }
    };
    out.say(&views::table([&package]));
    out.json(json::packages([&package]));
    if let Some(command) = package.next_command() {
        out.next(&command);
    }
    Ok(code)
}
