//! Proves that the test command reads the tree under test: with the changed files made unreadable, it must fail.

use std::path::{Path, PathBuf};

use super::{Bench, Command, FileChange, Finding, Rule, Side, manifests, tamper};
use crate::error::{Error, Kind, Result};
use crate::process::set;
use crate::settings::{CONFIG_FILE, POLICY_FILE};
use crate::syntax::Language;
use crate::text;

/// A syntax error in every language that the tool knows.
const POISON: &str = ")))] git dual canary [(((\n";

/// Makes Python and Node name each file that they load.
const TRACING: &[(&str, &str)] =
    &[("PYTHONVERBOSE", "1"), ("PYTEST_ADDOPTS", "--capture=no"), ("NODE_DEBUG", "module,esm")];

/// A note if the tests never load the change, and an error if they load it from somewhere else.
pub fn canary(test: &Command, files: &[FileChange], bench: &mut dyn Bench) -> Result<Option<Finding>> {
    let targets: Vec<_> = files.iter().filter(|file| is_product_code(file)).collect();
    if targets.is_empty() || bench.is_proven(test) || bench.load(Side::Candidate)?.is_some() {
        return Ok(None);
    }
    bench.build_for(test)?;
    for file in &targets {
        bench.overwrite(&file.path, POISON)?;
    }
    let poisoned = Command { purpose: " with the changed files broken on purpose", ..test.clone() };
    if !bench.run(&poisoned)?.passed() {
        return bench.mark_proven(test).map(|()| None);
    }

    let is_traceable = |file: &&FileChange| {
        let language = file.new.as_ref().and_then(|source| source.language);
        matches!(language, Some(Language::Python | Language::JavaScript | Language::TypeScript | Language::Tsx))
    };
    let tracing = Command { env: TRACING.iter().map(|(name, value)| set(name, value)).collect(), ..poisoned };
    let trace = if targets.iter().any(is_traceable) { bench.run(&tracing)?.output } else { String::new() };
    for file in &targets {
        for copy in loaded_copies(&format!("{}\n{trace}", test.text), &file.path, bench) {
            let content = std::fs::read_to_string(&copy).ok();
            let is = |side: &Option<super::Source>| side.as_ref().map(|source| &source.text) == content.as_ref();
            if copy.starts_with(bench.root()) && is(&file.new) {
                return Ok(None);
            }
            if bench.is_in_a_checkout(&copy) || is(&file.old) {
                return Err(Error::new(
                    Kind::TestsReadElsewhere,
                    format!(
                        "{} passes without reading {}: it loads {} instead",
                        test.describe(),
                        file.path.display(),
                        copy.display()
                    ),
                    format!(
                        "give worktrees an install of their own with `setup` in {CONFIG_FILE}, and use it in {POLICY_FILE}; the work is kept"
                    ),
                ));
            }
        }
    }
    let paths = text::some_of(targets.iter().map(|file| file.path.display()), 5);
    let message =
        format!("{} passes even with {paths} broken on purpose, so it says nothing about this change", test.describe());
    Ok(Some(Finding::new(Rule::CHECK_PROVES_NOTHING, message, "Add a test that uses the changed code.")))
}

/// A new file could be missed for the plain reason that nothing uses it yet, so only files that existed count.
fn is_product_code(file: &FileChange) -> bool {
    let name = file.path.file_name().unwrap_or_default().to_string_lossy();
    let drives_the_run = ["build.rs", "conftest.py", "noxfile.py"].contains(&&*name) || name.contains(".config.");
    let is_code = file.old.is_some() && file.new.as_ref().is_some_and(|source| source.language.is_some());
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
