use serde::Serialize;

use super::{Exit, Out};
use crate::ops::clean::{Folder, clean};
use crate::ops::job::leftovers;
use crate::ops::{Context, landed_refs, scrub};

/// Free the disk space that idle worktrees and landed packages use
///
/// It removes idle worktrees, and the branches and attempts of packages that have landed. It also takes secrets out of
/// the attempts that it keeps, and withdraws jobs that nothing needs any more.
#[derive(clap::Args)]
pub struct Args {
    /// Show what would be removed, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Answer<'a> {
    /// The disk space that was freed.
    freed_bytes: u64,
    /// If true, nothing was changed, and the other fields say what would be.
    dry_run: bool,
    /// The folders that were considered.
    folders: Vec<ListedFolder<'a>>,
    /// The branches and attempts of landed packages that were removed.
    removed_refs: &'a [String],
    /// The refs that led to a secret, and were replaced by copies without it.
    redacted: &'a [String],
    /// The names of the jobs that were taken out of the exchange.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    withdrawn_jobs: Vec<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ListedFolder<'a> {
    /// The folder's path.
    path: String,
    /// Its size.
    bytes: u64,
    /// Why it was kept, or null if it was removed.
    kept: Option<&'a str>,
}

impl<'a> ListedFolder<'a> {
    fn new(folder: &'a Folder) -> Self {
        Self { path: folder.path.display().to_string(), bytes: folder.bytes, kept: folder.kept.as_deref() }
    }
}

pub fn run(args: &Args, context: &Context, out: &Out) -> Exit {
    let folders = clean(context, args.dry_run)?;
    let verb = if args.dry_run { "would be removed" } else { "removed" };
    for Folder { path, bytes, kept } in &folders {
        let fate = kept.as_ref().map_or_else(|| verb.to_owned(), |why| format!("kept: {why}"));
        out.say(&format!("{:>10}  {}  ({fate})", size(*bytes), path.display()));
    }
    let freed = folders.iter().filter(|folder| folder.kept.is_none()).map(|folder| folder.bytes).sum();
    let total = if args.dry_run { "This would free" } else { "Freed" };
    out.say(&format!("{total} {}.", size(freed)));
    let removed_refs = landed_refs::remove(context, args.dry_run)?;
    for name in &removed_refs {
        out.say(&format!("{name} ({verb}: its package has landed)"));
    }
    let withdrawn_jobs = leftovers::withdraw_useless(context, args.dry_run)?;
    for name in &withdrawn_jobs {
        out.say(&format!("the job {name} ({verb}: nothing can use it any more)"));
    }
    let redacted = scrub::refs(context, args.dry_run)?;
    for name in &redacted {
        let fate = if args.dry_run { "would be replaced" } else { "is replaced" };
        out.say(&format!("{name} {fate} by a copy without its secrets."));
    }
    if !redacted.is_empty() && !args.dry_run {
        out.next("git gc --prune=now    (deletes the objects that held them)");
    }
    let folders = folders.iter().map(ListedFolder::new).collect();
    out.json(Answer {
        freed_bytes: freed,
        dry_run: args.dry_run,
        folders,
        removed_refs: &removed_refs,
        redacted: &redacted,
        withdrawn_jobs,
    });
    Ok(0)
}

fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog(1024)).clamp(1, 3);
    format!("{:.1} {}", bytes as f64 / 1024_f64.powi(power.cast_signed()), ["KiB", "MiB", "GiB"][power as usize - 1])
}
