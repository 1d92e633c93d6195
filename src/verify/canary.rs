//! Proves that the test command reads the tree under test: with the changed files made unreadable, it must fail.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Bench, Side};
use crate::config::{CONFIG_FILE, POLICY_FILE};
use crate::exec::{Command, Run};
use crate::model::{Finding, Rule};
use crate::rules::syntax::Language;
use crate::rules::{FileChange, Source, manifests, tamper};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::process::set;
use crate::text;

/// A syntax error in every language that the tool knows.
const POISON: &str = ")))] git dual canary [(((\n";
/// Folders that hold several packages, each of which may be loaded from another place.
const NESTS: &[&str] = &["src", "lib", "libs", "packages", "apps", "services"];
/// Each costs a run of the tests. The others are proven by later packages.
const MOST_PARTS: usize = 6;

/// Makes Python and Node name each file that they load.
const TRACING: &[(&str, &str)] =
    &[("PYTHONVERBOSE", "1"), ("PYTEST_ADDOPTS", "--capture=no"), ("NODE_DEBUG", "module,esm")];

/// Whether the tests have yet to be shown to read some part of the change. A remembered pass then counts for nothing.
pub fn is_due(files: &[FileChange], bench: &dyn Bench) -> bool {
    parts(files).keys().any(|part| !bench.is_proven(part))
}

/// A note for the code that no test gate loads, and an error if one loads it from somewhere else.
pub fn canary(tests: &[&Run], files: &[FileChange], bench: &mut dyn Bench) -> Result<Option<Finding>> {
    let due: Vec<_> = parts(files).into_iter().filter(|(part, _)| !bench.is_proven(part)).take(MOST_PARTS).collect();
    let mut unread = Vec::new();
    'parts: for (part, targets) in due {
        for test in tests {
            if reads(test, &targets, bench).inspect_err(|_| drop(bench.forget_runs()))? {
                bench.mark_proven(&part)?;
                continue 'parts;
            }
        }
        unread.extend(targets.iter().filter(|file| file.new.is_some()).map(|file| file.path.display()));
    }
    let Some(test) = tests.first().filter(|_| !unread.is_empty()) else { return Ok(None) };
    let gate = test.command.describe();
    let paths = text::some_of(unread, 5);
    let message = format!("{gate} passes even with {paths} broken on purpose, so it says nothing about that change");
    Ok(Some(Finding::new(Rule::CHECK_PROVES_NOTHING, message, "Add a test that uses the changed code.")))
}

/// Whether `test` reads one of these files in the gate worktree.
fn reads(test: &Run, targets: &[&FileChange], bench: &mut dyn Bench) -> Result<bool> {
    if bench.load(Side::Candidate)?.is_some() {
        return Ok(false);
    }
    bench.build_for(&test.command)?;
    for file in targets {
        let source = file.new.as_ref().or(file.old.as_ref());
        let on_load =
            source.and_then(|source| Some(format!("{}\n{}\n", source.text, fails_on_load(source.language?)?)));
        bench.overwrite(&file.path, on_load.as_deref().unwrap_or(POISON))?;
    }
    let poisoned = Command { purpose: " with the changed files broken on purpose", ..test.command.clone() };
    let run = bench.run(&poisoned)?;
    // A gate that is let through with old failures must fail in a new way.
    if !run.passed() && (test.passed() || run.results.failing() != test.results.failing()) {
        return Ok(true);
    }

    let is_traceable = targets.iter().any(|file| language(file).and_then(fails_on_load).is_some());
    let tracing = Command { env: TRACING.iter().map(|(name, value)| set(name, value)).collect(), ..poisoned };
    let trace = if is_traceable { bench.run(&tracing)?.output } else { String::new() };
    let mut has_own_copy = false;
    for file in targets {
        for copy in loaded_copies(&format!("{}\n{trace}", test.command.text), &file.path, bench) {
            let content = std::fs::read_to_string(&copy).ok();
            let is = |side: &Option<Source>| side.as_ref().is_some_and(|source| Some(&source.text) == content.as_ref());
            if copy.starts_with(bench.root()) && is(&file.new) {
                has_own_copy = true;
            } else if bench.is_in_a_checkout(&copy) || is(&file.old) {
                let gate = test.command.describe();
                let path = file.path.display();
                let copy = copy.display();
                return Err(Error::new(
                    Kind::TestsReadElsewhere,
                    format!("{gate} passes without reading {path}: it loads {copy} instead"),
                    format!(
                        "give worktrees an install of their own with `setup` in {CONFIG_FILE}, and use it in {POLICY_FILE}; the work is kept"
                    ),
                ));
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
fn loaded_copies(trace: &str, path: &Path, bench: &dyn Bench) -> Vec<PathBuf> {
    // An installed package drops the folders above it, such as `src/`.
    let tail: PathBuf =
        path.iter().skip(path.iter().count().saturating_sub(2)).skip_while(|part| *part == "src").collect();
    let tail = format!("/{}", tail.display());
    let mut copies = Vec::new();
    for line in trace.lines() {
        let Some(end) = line.rfind(&tail).map(|start| start + tail.len()) else { continue };
        // A path may hold spaces, so each place where one could start is tried.
        let starts = line[..end].match_indices([' ', '"', '\'', '=', ':']).map(|(index, _)| index + 1).chain([0]);
        let mut candidates = starts.filter_map(|start| bench.root().join(&line[start..end]).canonicalize().ok());
        copies.extend(candidates.find(|copy| *copy != bench.root().join(path)));
    }
    copies.sort();
    copies.dedup();
    copies
}
