//! `digest`. `rows` and `outline` choose the words once, and each format only lays them out and keeps them inert.

mod graph;
mod html;
pub mod json;
mod markdown;
mod outline;
mod race;
mod rows;
mod terminal;

use std::path::PathBuf;

pub use self::json::{DigestJson, json};
pub use self::markdown::for_a_pull_request;
use self::rows::Detail;
pub use self::terminal::short_form;
use super::{Exit, Out};
use crate::model::Id;
use crate::ops::Context;
use crate::ops::digest::Digest;
use crate::ops::digest::{Selection, digest};
use crate::sys::error::{Error, Kind};
use crate::sys::files;
use crate::sys::progress::Progress;

/// With no more packages than this, there is room to say everything.
const FEW: usize = 3;

/// Show what waits for you, and what to read before you merge
///
/// The package that needs you most comes first. For each one, the digest says what the agent admitted, which criteria
/// no test showed, and which lines are worth reading.
#[derive(clap::Args)]
pub struct Args {
    /// Show these packages in full [default: all open packages, and those that landed most recently]
    #[arg(value_name = "WP")]
    ids: Vec<Id>,
    /// Include the packages that ended earlier
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// Print Markdown, for example for a pull request
    #[arg(long)]
    markdown: bool,
    /// Write one self-contained web page, with a graph of the plan and the marked diffs
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn in_full(digest: &Digest) -> String {
    terminal::page(digest, Detail::Full)
}

pub fn run(args: &Args, context: &Context, out: &Out) -> Exit {
    if args.markdown && out.is_json {
        return Err(Error::new(Kind::Usage, "--markdown and --json both print to stdout", "give one of them"));
    }
    if let Some(folder) = args.html.as_ref().filter(|path| path.is_dir()) {
        let message = format!("{} is a folder", folder.display());
        return Err(Error::new(Kind::Usage, message, "name a file, as in `--html digest.html`"));
    }
    let selection = match &args.ids[..] {
        [] if args.all => Selection::All,
        [] => Selection::Recent,
        ids => Selection::Named(ids),
    };
    let digest = digest(context, &selection)?;
    let detail = if args.ids.is_empty() && digest.entries.len() > FEW { Detail::Brief } else { Detail::Full };
    if let Some(file) = &args.html {
        files::write(&std::path::absolute(file).unwrap_or_else(|_| file.clone()), html::page(&digest))?;
        out.step(&format!("wrote {}", file.display()));
    }
    if args.markdown {
        out.say(&markdown::page(&digest, detail));
    } else if args.html.is_none() {
        out.say(&terminal::page(&digest, detail));
    }
    out.json(json(&digest));
    if let Some(step) = outline::first_step(&digest) {
        out.next(&step);
    }
    Ok(0)
}
