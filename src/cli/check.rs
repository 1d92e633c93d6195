use std::path::{Path, PathBuf};

use super::formats::{self, Format};
use super::{Exit, Out};
use crate::git::slop_hook::SEAL_VARIABLE;
use crate::model::Finding;
use crate::ops::check::{self, Subject};
use crate::sys::error::{Error, Kind};

/// Look for skipped tests, stubs, secrets and the like in any diff
///
/// It applies the built-in rules and runs none of your commands. It works in any git repository, without init.
#[derive(clap::Args)]
pub struct CheckArgs {
    /// A..B, or A...B for what B has changed since it branched from A [default: your uncommitted changes]
    range: Option<String>,
    #[command(flatten)]
    common: Common,
}

/// Find added comments that say nothing, such as those that repeat the code
///
/// It works in any git repository, without init.
#[derive(clap::Args)]
pub struct SlopArgs {
    /// A range of commits, or files in which to check every comment [default: your uncommitted changes]
    #[arg(value_name = "A..B | FILE", id = "range")]
    targets: Vec<PathBuf>,
    /// Also flag each comment that gives no reason
    #[arg(long)]
    strict: bool,
    /// Delete the flagged comments that are safe to delete
    #[arg(long)]
    fix: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Common {
    /// Check only the staged changes
    #[arg(long, conflicts_with = "range")]
    staged: bool,
    /// How to print the findings
    #[arg(long, default_value = "text", conflicts_with = "json")]
    format: Format,
}

impl Common {
    fn subject<'a>(&self, range: Option<&'a str>) -> Subject<'a> {
        range.map_or(if self.staged { Subject::Staged } else { Subject::WorkingTree }, Subject::Range)
    }
}

/// A hook of the seal's own commit calls us. `verify` has judged that change already, with the user's waivers.
fn is_in_a_seal() -> bool {
    std::env::var_os(SEAL_VARIABLE).is_some()
}

pub fn check(args: &CheckArgs, out: &Out) -> Exit {
    if args.range.is_none() && is_in_a_seal() {
        out.json(formats::Answer::new(&[]));
        return Ok(0);
    }
    let checked = check::check(&args.common.subject(args.range.as_deref()))?;
    Ok(formats::print(&checked, args.common.format, out))
}

pub fn slop(args: &SlopArgs, out: &Out) -> Exit {
    if is_in_a_seal() {
        out.json(formats::Answer::new(&[]));
        return Ok(0);
    }
    let is_range = |target: &&str| target.contains("..") && !target.contains("../") && !Path::new(target).exists();
    let range = if let [only] = &args.targets[..] { only.to_str().filter(is_range) } else { None };
    if args.fix && range.is_some() {
        return Err(Error::new(
            Kind::Usage,
            "--fix cannot change commits",
            "use it on the working tree, --staged, or files",
        ));
    }
    let judge = || match range {
        None if !args.targets.is_empty() => check::slop_in_files(&args.targets, args.strict),
        _ => check::slop(&args.common.subject(range), args.strict),
    };
    let mut checked = judge()?;
    if args.fix {
        let fixed = check::fix(&checked, args.common.staged)?;
        for path in &fixed {
            out.aside(&format!("fixed {}", path.display()));
        }
        if !fixed.is_empty() {
            checked = judge()?;
        }
    }
    let code = formats::print(&checked, args.common.format, out);
    if checked.findings.iter().any(Finding::blocks) && range.is_none() {
        if args.fix {
            out.hint(
                "edit these by hand: they may be worth keeping, or their file has unstaged edits or does not parse",
            );
        } else if args.common.staged {
            out.hint(
                "`git dual slop --staged --fix` deletes the plain cases, and `git commit --no-verify` skips this check",
            );
        } else {
            out.hint("add --fix to delete the plain cases");
        }
    }
    // The program ends here, and freeing the syntax trees node by node would only delay the commit.
    std::mem::forget(checked);
    Ok(code)
}
