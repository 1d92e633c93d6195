//! The correction packet: what a package that was sent back is told.

use std::path::{Path, PathBuf};

use super::Context;
use super::package_worktree::PackageWorktree;
use crate::model::{Finding, Rule};
use crate::prompts::Correction;
use crate::store::Package;
use crate::sys::error::{Kind, Result};
use crate::sys::files;

/// The packet that the package's current or next round answers.
pub fn current_packet(context: &Context, package: &Package) -> PathBuf {
    let name = match package.record.life.correction() {
        Some(number) => format!("correction-{number}.md"),
        None => "strategy.md".to_owned(),
    };
    context.workspace().packet_file(package.id(), &name)
}

/// Writes the package's findings and feedback as its current correction, and returns the text.
pub fn write_packet(context: &Context, package: &Package, worktree: Option<&PackageWorktree>) -> Result<String> {
    let life = &package.record.life;
    let for_the_agent: Vec<_> = life.findings().iter().filter(|finding| is_for_the_agent(finding)).cloned().collect();
    let mut ignored = worktree.map(PackageWorktree::ignored).transpose()?.unwrap_or_default();
    // The gates' own set-up makes these too.
    ignored.retain(|path| !package.record.work.setup_made.iter().any(|made| path == Path::new(made)));
    let correction = Correction {
        id: package.id(),
        brief: &package.brief,
        round: life.correction().unwrap_or_default(),
        findings: &for_the_agent,
        feedback: &life.feedback().join("\n\n"),
        ignored: &ignored.iter().map(|path| path.display().to_string()).collect::<Vec<_>>(),
    };
    let text = correction.render(&context.home)?;
    files::write(&current_packet(context, package), &text)?;
    Ok(text)
}

/// Most notes are for the user, and an agent that reads one would act on it.
fn is_for_the_agent(finding: &Finding) -> bool {
    let helpful_notes = [Rule::BASELINE_FAILURE, Rule::FLAKY, Rule::LEFT_OUT, Rule::REPORT_MISMATCH, Rule::REVIEW];
    if finding.blocks() { !finding.rule.is_for_the_user() } else { helpful_notes.contains(&finding.rule) }
}

/// The file is read, so that the user can add to it. It is written again if `git clean` took it.
pub fn read_packet(context: &Context, package: &Package, worktree: &PackageWorktree) -> Result<Option<String>> {
    if package.record.life.correction().is_none() {
        return Ok(None);
    }
    match files::read_text(&current_packet(context, package), files::MIB, Kind::Plan)? {
        None => write_packet(context, package, Some(worktree)).map(Some),
        found => Ok(found),
    }
}
