//! Gets held-out tests to where they can judge an attempt. Those that cannot be used go back to the examiner once.

use std::collections::BTreeSet;

use super::examiner::SecondLook;
use super::failure::{self, Failure};
use super::sitting::Sitting;
use super::{Exam, dispute, roles};
use crate::exec::results::Unit;
use crate::model::HeldOutFile;
use crate::plan::{ExaminersAnswer, quote};
use crate::rules::{FileChange, interface, tamper};
use crate::sys::error::Result;
use crate::text;
use crate::verify::excerpt;
use crate::verify::held_out::{Fault, HeldOutRun, load_errors};

const MOST_SIGNATURES: usize = 200;
/// A shorter line, such as `return x`, tells nothing of the worker's solution.
const SHORTEST_TELLING_LINE: usize = 12;

/// A file that may neither run nor go into a receipt as it is.
struct UnfitFile {
    path: String,
    why: &'static str,
    advice: &'static str,
}

impl Sitting<'_, '_, '_> {
    /// For what is known to be wrong with them before any run.
    pub fn complete_the_tests(&mut self) -> Result<()> {
        if self.answer.wants_signatures && !self.paper.has_seen_signatures {
            self.send_back("")?;
        }
        let unfit = self.unfit_files();
        if !unfit.is_empty() && !self.paper.was_sent_back {
            let told = unfit.iter().map(|file| format!("{}: {}. {}", file.path, file.why, file.advice));
            self.send_back(&text::join_lines(told))?;
        }
        self.drop_unfit_files();
        Ok(())
    }

    fn unfit_files(&self) -> Vec<UnfitFile> {
        // The pool's name ends in a digest, so it is in every spelling of the path and in no other text.
        let pool = self.exam.pool.root.file_name().unwrap_or_default().to_string_lossy();
        let check = |file: &HeldOutFile| {
            let path = file.path.clone();
            if self.paper.redacted.contains(&path) {
                let why = "it holds a text that looks like a credential";
                return Some(UnfitFile { path, why, advice: "That was redacted. Build it from parts." });
            }
            let why = "it holds the path of a worktree on this machine";
            let advice = "The tests run in another folder. Count paths from the test's own file.";
            file.text.contains(&*pool).then_some(UnfitFile { path, why, advice })
        };
        self.paper.files.iter().filter_map(check).collect()
    }

    fn drop_unfit_files(&mut self) {
        for file in self.unfit_files() {
            self.paper.drop_files(&[file.path], file.why, None);
        }
        self.paper.redacted.clear();
    }

    /// The run, and the failures that the attempt must answer for.
    pub fn run_until_usable(&mut self) -> Result<(HeldOutRun, Vec<Failure>)> {
        while !self.paper.files.is_empty() {
            let files = self.paper.files.clone();
            let run = self.runner().on_candidate(&files)?;
            let may_go_back = !self.paper.was_sent_back && !self.paper.has_loaded;
            if may_go_back && (run.fault.is_some() || self.has_guessed_a_name(&run)) {
                self.send_back(&self.describe_fault(&run))?;
                self.drop_unfit_files();
                continue;
            }
            let Some(fault) = &run.fault else {
                self.paper.has_loaded = true;
                let failures = self.steady_failures(&run)?;
                return Ok((run, failures));
            };
            let paths = load_errors::files_at_fault(&files, fault.broken(), &run.output);
            let failure = Failure::of_files(paths, fault, &run.output);
            if self.paper.has_loaded || self.is_the_attempts_fault(&run, fault, &failure)? {
                return Ok((run, vec![failure]));
            }
            // An arbiter may have dropped them just now.
            if self.paper.files.len() == files.len() {
                self.paper.drop_files(&failure.files, failure::describe(fault), None);
            }
        }
        Ok(Default::default())
    }

    /// An interpreter tells of a wrong name only when the test runs. With no new name, there was none to guess.
    fn has_guessed_a_name(&self, run: &HeldOutRun) -> bool {
        let is_a_guess = |name: &String| {
            !self.commission.task.names(name) && self.paper.files.iter().any(|file| text::holds_whole(&file.text, name))
        };
        run.failed().next().is_some()
            && load_errors::missing_names(&run.output).iter().any(is_a_guess)
            && !self.signatures().is_empty()
    }

    /// Leaving out what the brief names, or code that breaks on loading, must not be a way to go unexamined.
    ///
    /// Whose signature is wrong takes an arbiter to tell. With no ruling, the error itself must show it.
    fn is_the_attempts_fault(&mut self, run: &HeldOutRun, fault: &Fault, failure: &Failure) -> Result<bool> {
        match fault {
            Fault::NotRun => Ok(false),
            Fault::Unfinished => {
                let files = self.paper.files.clone();
                Ok(self.runner().on_base(&files)?.has_finished)
            }
            Fault::NotLoaded(broken) => {
                if let Some(is_upheld) = dispute::rule_on_loading(self, run, failure)? {
                    return Ok(is_upheld);
                }
                let missing = load_errors::missing_names(&run.output);
                let lacks_a_name = !missing.is_empty() && missing.iter().all(|name| self.commission.task.names(name));
                let is_interpreted = broken.iter().any(|broken| broken.unit == Unit::Suite);
                let is_in_a_trace = |file: &FileChange| load_errors::is_in_a_trace(&file.path, &run.output);
                let mut product = self.exam.changes.iter().filter(|file| !tamper::is_test_path(&file.path));
                Ok(lacks_a_name || (is_interpreted && product.any(is_in_a_trace)))
            }
        }
    }

    /// An examiner that fails now has had its chance, and its tests stay as they are.
    fn send_back(&mut self, fault: &str) -> Result<()> {
        let Exam { context, pool, policy, .. } = *self.exam;
        let why =
            if fault.is_empty() { "with the attempt's signatures" } else { "since they cannot be used as they are" };
        context.progress.step(&format!("{}: the held-out tests go back to the examiner, {why}", self.package.id()));
        let look = SecondLook { signatures: &self.signatures(), fault };
        match self.commission.revise(context, pool, policy, &mut self.paper, Some(look)) {
            Err(err) if !roles::can_do_without(&err) => return Err(err),
            Err(err) => context.progress.warn(&format!("{}: the examiner failed: {err}", self.package.id())),
            Ok(()) => {}
        }
        self.answer = ExaminersAnswer::parse(&self.paper.answer, &self.commission.task.brief);
        self.paper.has_seen_signatures = true;
        self.paper.was_sent_back |= !fault.is_empty();
        Ok(())
    }

    pub fn signatures(&self) -> String {
        let of_file = |file: &FileChange| {
            let added = interface::changed(file).into_iter().filter(|declaration| !declaration.is_removed);
            Vec::from_iter(added.map(|declaration| format!("{}: {}", file.path.display(), declaration.text)))
        };
        text::join_lines(self.exam.changes.iter().flat_map(of_file).take(MOST_SIGNATURES))
    }

    /// A trace may quote the worker's code, and an assertion its results, so both are left out.
    fn describe_fault(&self, run: &HeldOutRun) -> String {
        let added = self.exam.changes.iter().flat_map(FileChange::added_lines).map(|(_, line)| line.trim());
        let is_its_own = |line: &&str| self.paper.files.iter().any(|file| file.text.contains(line));
        let workers: BTreeSet<_> =
            added.filter(|line| line.len() >= SHORTEST_TELLING_LINE && !is_its_own(line)).collect();
        let Some(fault) = &run.fault else {
            let names = text::some_of(load_errors::missing_names(&run.output), 10);
            return format!("On the worker's code, they use names that do not exist: {names}.");
        };
        let told = if matches!(fault, Fault::NotLoaded(_)) { excerpt(&run.output) } else { String::new() };
        let told = told.lines().filter(|line| !workers.iter().any(|code| line.contains(code)));
        format!(
            "On the worker's code, {}.\n\n{}",
            failure::describe(fault),
            quote(&told.collect::<Vec<_>>().join("\n"))
        )
    }
}
