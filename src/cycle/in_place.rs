//! Work in the user's own checkout. Only what changes while the worker is there joins the attempt.

use std::path::Path;

use super::Package;
use super::workplace::{Workplace, base_of, keep_attempt, not_the_agents};
use crate::board::{InPlace, Place, Stage};
use crate::error::Result;
use crate::gate::{Finding, Rule};
use crate::repo::{Change, Oid, Worktree};
use crate::text;

impl<'a> Workplace<'a> {
    pub fn begin_in_place(&self, package: &mut Package) -> Result<()> {
        if !matches!(&package.record.place, Some(Place::InPlace(place)) if place.open) {
            let checkout = self.checkout(package)?;
            let seen = checkout.snapshot(base_of(&package.record)?)?;
            let mut ignored: Vec<_> =
                checkout.ignored()?.iter().map(|path| path.to_string_lossy().into_owned()).collect();
            if let Some(Place::InPlace(earlier)) = package.record.place.take() {
                ignored.extend(earlier.ignored);
            }
            self.project.repo.hold_checkout(&package.id().to_string(), &seen)?;
            package.record.place = Some(Place::InPlace(InPlace { seen, ignored, open: true }));
        }
        Ok(())
    }

    /// Returns the edits that cannot be told from the user's. While there are any, the attempt stays as it is.
    pub(super) fn collect_in_place(&self, package: &mut Package, base: &Oid, place: InPlace) -> Result<Vec<Finding>> {
        let (project, repo) = (self.project, &self.project.repo);
        // Between rounds, an edit to one of the package's own files is the user's fix. At other times it is their work.
        if !place.open && package.record.stage != Stage::Due {
            return Ok(Vec::new());
        }
        let (attempt, files) = (self.tree(&package.record)?, self.checkout(package)?.snapshot(base)?);
        let (strays, own) = (not_the_agents(project, package, &place.seen, &files)?, repo.changes(base, &attempt)?);
        let (taken, left_out): (Vec<_>, Vec<_>) = repo.changes(&place.seen, &files)?.into_iter().partition(|change| {
            let was_ignored = place.ignored.iter().any(|ignored| change.path.starts_with(Path::new(ignored)));
            let is_work = place.open || own.iter().any(|own| own.path == change.path);
            is_work && !was_ignored && !project.is_own(&change.path) && !strays.contains(change)
        });
        if !place.open && !taken.is_empty() {
            project.progress.warn(&format!("your edits to {} count as part of {}", names(&taken), package.id()));
        }
        let merged = repo.replay(&place.seen, &repo.without(&files, &left_out)?, &attempt)?;
        if place.open {
            self.save_what_was_overwritten(package, &place.seen, &attempt, &taken)?;
        }
        if merged.conflicts.is_empty() {
            keep_attempt(project, &mut package.record, &merged.tree)?;
            repo.hold_checkout(&package.id().to_string(), &files)?;
            package.record.place = Some(Place::InPlace(InPlace { seen: files, open: package.record.manual, ..place }));
        }
        let message = "this edit cannot be separated from the user's own uncommitted changes to the file";
        let advice =
            "Undo your edit to those lines. If the goal needs it, write `decision: <why>` under Open questions.";
        Ok(merged.conflicts.iter().map(|path| Finding::new(Rule::MERGE_CONFLICT, message, advice).at(path)).collect())
    }

    /// Keeps the checkout as it was, if the worker touched a file that held uncommitted work of the user's.
    fn save_what_was_overwritten(
        &self,
        package: &mut Package,
        before: &Oid,
        attempt: &Oid,
        edits: &[Change],
    ) -> Result<()> {
        let repo = &self.project.repo;
        let mut touched = repo.changes(attempt, before)?;
        touched.retain(|mine| edits.iter().any(|edit| edit.path == mine.path));
        if touched.is_empty() {
            return Ok(());
        }
        let name = super::rescue::keep(self.project, before, None, "The checkout before work in place")?;
        let message =
            format!("{} held uncommitted work of yours, and was edited; {name} has it as it was", names(&touched));
        self.project.progress.warn(&message);
        package.record.noticed.push(Finding::new(
            Rule::OUTSIDE_CHANGE,
            message,
            "Keep the user's uncommitted changes.",
        ));
        Ok(())
    }

    pub(super) fn checkout(&self, package: &Package) -> Result<Worktree<'a>> {
        let index = self.project.repo.state_dir().join(format!("slots/in-place-{}.index", package.id()));
        Worktree::new(&self.project.repo, &self.project.home, index, &self.pool.private)
    }
}

fn names(changes: &[Change]) -> String {
    text::some_of(changes.iter().map(|change| change.path.display()), 5)
}
