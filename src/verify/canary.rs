//! Proves that the test command reads the tree under test: with the changed files made unreadable, it must fail.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::checks::{Check, ExplainedRun};
use super::{GateRunner, Side, VerifyInput};
use crate::config::{CONFIG_FILE, POLICY_FILE};
use crate::exec::{Command, JobStep, Run, RunCache};
use crate::git::Repo;
use crate::model::{Finding, Rule};
use crate::rules::syntax::Language;
use crate::rules::{FileChange, Source, manifests, tamper};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::process::set;
use crate::text;

/// A syntax error in every language that the tool knows.
pub(super) const POISON: &str = ")))] git dual canary [(((\n";
/// Folders that hold several packages, each of which may be loaded from another place.
const NESTS: &[&str] = &["src", "lib", "libs", "packages", "apps", "services"];
/// Each costs a run of the tests. The others are proven by later packages.
const MOST_PARTS: usize = 6;

/// Makes Python and Node name each file that they load.
const TRACING: &[(&str, &str)] =
    &[("PYTHONVERBOSE", "1"), ("PYTEST_ADDOPTS", "--capture=no"), ("NODE_DEBUG", "module,esm")];

pub struct Canary;

/// Whether the tests have yet to be shown to read some part of the change. A remembered pass then counts for nothing.
pub fn is_due(input: &VerifyInput, runner: &GateRunner) -> bool {
    input.wants_evidence && !unproven_parts(input, runner).is_empty()
}

/// Each with its claim.
fn unproven_parts<'a>(input: &VerifyInput<'a>, runner: &GateRunner) -> Vec<(String, Vec<&'a FileChange>)> {
    if !input.waivers.policy.canary || !runner.commands.iter().any(Command::is_test_gate) {
        return Vec::new();
    }
    let claims = parts(input.files).into_iter().map(|(part, files)| (runner.claim_of_reading(&part), files));
    claims.filter(|(claim, _)| !runner.executor.is_proven(claim)).collect()
}

impl Check for Canary {
    /// A note for the code that no test gate loads, and an error if one loads it from somewhere else.
    fn findings(&self, input: &VerifyInput, runs: &[ExplainedRun], runner: &mut GateRunner) -> Result<Vec<Finding>> {
        let mut tests: Vec<_> =
            runs.iter().map(|explained| &explained.run).filter(|run| run.command.is_test_gate()).collect();
        tests.sort_by_key(|run| run.command.name != "test");
        let mut unread = Vec::new();
        for (claim, targets) in unproven_parts(input, runner).into_iter().take(MOST_PARTS) {
            if is_read_by_any(input.repo, &tests, &targets, runner)? {
                runner.executor.mark_proven(&claim)?;
            } else {
                unread.extend(targets.iter().filter(|file| file.new.is_some()).map(|file| file.path.display()));
            }
        }
        if unread.is_empty() {
            return Ok(Vec::new());
        }
        let Some(test) = tests.first() else { return Ok(Vec::new()) };
        let gate = test.command.describe();
        let paths = text::some_of(unread, 5);
        let message =
            format!("{gate} passes even with {paths} broken on purpose, so it says nothing about that change");
        Ok(vec![Finding::new(Rule::CHECK_PROVES_NOTHING, message, "Add a test that uses the changed code.")])
    }
}

/// Tests that load another checkout fail for every new behaviour, and no round can mend that.
pub struct FailsElsewhere;

impl Check for FailsElsewhere {
    fn findings(&self, input: &VerifyInput, runs: &[ExplainedRun], runner: &mut GateRunner) -> Result<Vec<Finding>> {
        let has_failed = |explained: &&ExplainedRun| {
            let is_a_failure = |finding: &Finding| finding.blocks() && finding.rule == Rule::COMMAND_FAILED;
            explained.run.command.is_test_gate() && explained.finding.as_ref().is_some_and(is_a_failure)
        };
        let Some(failed) = runs.iter().find(has_failed) else { return Ok(Vec::new()) };
        let mut parts = unproven_parts(input, runner);
        parts.iter_mut().for_each(|(claim, _)| claim.push_str(" was traced"));
        parts.retain(|(claim, files)| is_traceable(files) && !runner.executor.is_proven(claim));
        if parts.is_empty() {
            return Ok(Vec::new());
        }
        let command = Command { purpose: ", run again to see which files it loads,", ..failed.run.command.clone() };
        let Some(traced) = runner.alone(&with_tracing(command), Side::Candidate)? else { return Ok(Vec::new()) };
        for (claim, files) in parts {
            for file in files {
                let copies = loaded_copies(&traced.output, &file.path, runner);
                let own = runner.executor.folder();
                if let Some(copy) = copies.iter().find(|copy| is_in_another_checkout(input.repo, copy, own)) {
                    runner.cache.map_or(Ok(()), RunCache::clear)?;
                    return Err(reads_elsewhere(&failed.run, &file.path, copy));
                }
            }
            runner.executor.mark_proven(&claim)?;
        }
        Ok(Vec::new())
    }

    fn helps_a_correction(&self) -> bool {
        true
    }
}

fn is_traceable(files: &[&FileChange]) -> bool {
    files.iter().any(|file| language(file).and_then(fails_on_load).is_some())
}

fn with_tracing(command: Command) -> Command {
    Command { env: TRACING.iter().map(|(name, value)| set(name, value)).collect(), ..command }
}

fn reads_elsewhere(test: &Run, path: &Path, copy: &Path) -> Error {
    let gate = test.command.describe();
    let result = if test.passed() { "passes" } else { "fails" };
    let message = format!("{gate} {result} without reading {}: it loads {} instead", path.display(), copy.display());
    let hint = format!(
        "give worktrees an install of their own with `setup` in {CONFIG_FILE}, and use it in {POLICY_FILE}; the work is kept"
    );
    Error::new(Kind::TestsReadElsewhere, message, hint)
}

fn is_read_by_any(repo: &Repo, tests: &[&Run], targets: &[&FileChange], runner: &mut GateRunner) -> Result<bool> {
    for test in tests {
        match reads(repo, test, targets, runner) {
            Ok(true) => return Ok(true),
            Ok(false) => {}
            Err(err) => {
                // The runs so far may have read other code.
                runner.cache.map_or(Ok(()), RunCache::clear)?;
                return Err(err);
            }
        }
    }
    Ok(false)
}

fn poison(file: &FileChange) -> JobStep {
    let source = file.new.as_ref().or(file.old.as_ref());
    let on_load = source.and_then(|source| Some(format!("{}\n{}\n", source.text, fails_on_load(source.language?)?)));
    JobStep::Overwrite { path: file.path.clone(), content: on_load.unwrap_or_else(|| POISON.to_owned()) }
}

fn is_in_another_checkout(repo: &Repo, path: &Path, own: &Path) -> bool {
    // The user's own environment may lie in their checkout, with other people's packages in it.
    let is_installed = path.iter().any(|part| part == "site-packages" || part == "node_modules");
    let checkouts = repo.checkouts().unwrap_or_default();
    !is_installed && checkouts.iter().any(|checkout| checkout.path != own && path.starts_with(&checkout.path))
}

/// Whether `test` reads one of these files in the gate worktree.
fn reads(repo: &Repo, test: &Run, targets: &[&FileChange], runner: &mut GateRunner) -> Result<bool> {
    let poisons: Vec<_> = targets.iter().map(|file| poison(file)).collect();
    let poisoned = Command {
        purpose: " with the changed files broken on purpose",
        is_meant_to_fail: true,
        ..test.command.clone()
    };
    let Some(run) = runner.alone_after(poisons.clone(), &poisoned, Side::Candidate)? else { return Ok(false) };
    // A gate that is let through with old failures must fail in a new way.
    if !run.passed() && (test.passed() || run.results.failing() != test.results.failing()) {
        return Ok(true);
    }

    let tracing = with_tracing(poisoned);
    let traced = if is_traceable(targets) { runner.alone_after(poisons, &tracing, Side::Candidate)? } else { None };
    let trace = traced.map(|run| run.output).unwrap_or_default();
    let mut has_own_copy = false;
    for file in targets {
        for copy in loaded_copies(&format!("{}\n{trace}", test.command.text), &file.path, runner) {
            let content = std::fs::read_to_string(&copy).ok();
            let is = |side: &Option<Source>| side.as_ref().is_some_and(|source| Some(&source.text) == content.as_ref());
            if copy.starts_with(runner.executor.folder()) && is(&file.new) {
                has_own_copy = true;
            } else if is_in_another_checkout(repo, &copy, runner.executor.folder()) || is(&file.old) {
                return Err(reads_elsewhere(test, &file.path, &copy));
            }
        }
    }
    Ok(has_own_copy)
}

/// A last line that still parses, so that a linter or a compile step ahead of the tests cannot pass for the proof.
fn fails_on_load(language: Language) -> Option<&'static str> {
    match language {
        Language::Python => Some("raise RuntimeError(\"git dual canary\")"),
        Language::JavaScript | Language::TypeScript | Language::Tsx => Some("throw new Error(\"git dual canary\");"),
        _ => None,
    }
}

/// The changed code, by what needs a proof of its own: a language, and where code is loaded by a search path, a package.
fn parts(files: &[FileChange]) -> BTreeMap<String, Vec<&FileChange>> {
    let mut parts: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (file, language) in
        files.iter().filter(|file| is_product_code(file)).filter_map(|file| Some((file, language(file)?)))
    {
        let folders = file.path.parent().into_iter().flatten();
        let depth = folders.clone().take_while(|folder| NESTS.iter().any(|nest| folder == nest)).count() + 1;
        let package: PathBuf = folders.take(fails_on_load(language).map_or(0, |_| depth)).collect();
        parts.entry(format!("{language:?} {}", package.display())).or_default().push(file);
    }
    parts
}

fn language(file: &FileChange) -> Option<Language> {
    file.new.as_ref().or(file.old.as_ref())?.language
}

/// A new file could be missed for the plain reason that nothing uses it yet, so only files that existed count.
/// A removed one counts where a copy elsewhere could stand in for it.
fn is_product_code(file: &FileChange) -> bool {
    let name = file.path.file_name().unwrap_or_default().to_string_lossy();
    let drives_the_run = ["build.rs", "conftest.py", "noxfile.py"].contains(&&*name) || name.contains(".config.");
    let is_code = file.old.is_some() && (file.new.is_some() || language(file).and_then(fails_on_load).is_some());
    is_code && !drives_the_run && !tamper::is_test_path(&file.path) && !manifests::affects_setup(&file.path)
}

/// Other files in `trace` that may stand in for `path`: the same file in a checkout, or one that ends like it.
fn loaded_copies(trace: &str, path: &Path, runner: &GateRunner) -> Vec<PathBuf> {
    // An installed package drops the folders above it, such as `src/`.
    let tail: PathBuf =
        path.iter().skip(path.iter().count().saturating_sub(2)).skip_while(|part| *part == "src").collect();
    let tail = format!("/{}", tail.display());
    let mut copies = Vec::new();
    for line in trace.lines() {
        let Some(end) = line.rfind(&tail).map(|start| start + tail.len()) else { continue };
        // A path may hold spaces, so each place where one could start is tried.
        let starts = line[..end].match_indices([' ', '"', '\'', '=', ':']).map(|(index, _)| index + 1).chain([0]);
        let mut candidates =
            starts.filter_map(|start| runner.executor.folder().join(&line[start..end]).canonicalize().ok());
        copies.extend(candidates.find(|copy| *copy != runner.executor.folder().join(path)));
    }
    copies.sort();
    copies.dedup();
    copies
}
