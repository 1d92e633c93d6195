use super::{Exit, Out, json, views};
use crate::lifecycle::Action;
use crate::model::Id;
use crate::ops::{Context, lease, shell, steer};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Stop work on a package until you reopen it
    Block {
        /// The package, such as WP-3
        #[arg(value_name = "WP")]
        id: Id,
        /// The reason, which `git dual status` shows
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = reason)]
        why: String,
    },
    /// Give up a package
    ///
    /// Its attempts are kept under refs/dual/, and `git dual reopen` brings it back.
    Cancel {
        /// The package, such as WP-3
        #[arg(value_name = "WP")]
        id: Id,
    },
    /// Put a blocked, cancelled or sealed package back to work
    Reopen {
        /// The package, such as WP-3
        #[arg(value_name = "WP")]
        id: Id,
        /// Your feedback, which the agent gets as a correction
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = reason)]
        why: Option<String>,
    },
    /// Answer an agent's question about a package
    ///
    /// Your answer is added to the brief. If the package was blocked by the question, the next run continues it.
    Answer {
        /// The package, such as WP-3
        #[arg(value_name = "WP")]
        id: Id,
        /// Your answer
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Keep a package's files reserved while you work on it by hand
    ///
    /// This extends the package's lease, which keeps other packages out of its write scope.
    Renew {
        /// The package, such as WP-3
        #[arg(value_name = "WP")]
        id: Id,
    },
    /// Open your shell in a package's worktree, under the guard
    Shell {
        /// The package, such as WP-3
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
                out.aside(&format!("{id} holds its write scope until {:.0}", lease.expires));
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
    if package.next_action() == Action::HandOff {
        out.next(&format!("git dual run {}", package.id()));
    } else if let Some(command) = package.next_command() {
        out.next(&command);
    }
    Ok(code)
}
