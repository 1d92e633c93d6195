//! The log of rounds in which a breach could be noticed, but not prevented.

use super::Context;
use crate::sys::error::Result;
use crate::sys::files;

pub const FRICTION_LOG: &str = ".dual-brain/friction.md";

pub fn log(context: &Context, entry: &str) -> Result<()> {
    let file = context.home.join(FRICTION_LOG);
    let _lock = context.repo.lock()?;
    files::write_if_absent(&file, "# Friction log\n\nRuns in which a breach could be noticed, but not prevented.\n\n")?;
    files::append(&file, &format!("- {:.0} {entry}\n", jiff::Timestamp::now()))
}

/// The log's entries, oldest first.
pub fn entries(context: &Context) -> Vec<String> {
    let log = std::fs::read_to_string(context.home.join(FRICTION_LOG)).unwrap_or_default();
    log.lines().filter_map(|line| line.strip_prefix("- ")).map(str::to_owned).collect()
}
