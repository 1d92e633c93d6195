//! Go prints only a file's name. Its folder follows from the package's import path and a go.mod.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::{MOST_FAILURES, Place, Tree, ending_in, only_file, printed_place};
use crate::exec::results::Test;
use crate::exec::results::console::without_prefix;
use crate::rules::manifests;
use crate::text::pattern;

static LOG: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s+(\S+\.go):([0-9]{1,7}):(?: |$)"));

pub(super) struct Failure {
    name: String,
    /// The first line that the test logged.
    log: Option<Place>,
    /// The import paths of the packages that it may belong to. Empty if nothing tells.
    packages: Vec<String>,
}

/// Whose lines are being printed.
enum Speaker {
    Nobody,
    /// Under `-v`, a test's lines come before its verdict.
    Running(String),
    /// Otherwise they follow it. This is the failure's index.
    Failed(usize),
}

pub(super) fn is_log(line: &str) -> bool {
    LOG.is_match(line)
}

pub(super) fn failures(output: &str, reported: &[&Test]) -> Vec<Failure> {
    static TURN: LazyLock<Regex> = LazyLock::new(|| pattern(r"=== (?:RUN|CONT|NAME) *(\S*)"));
    static VERDICT: LazyLock<Regex> = LazyLock::new(|| pattern(r"--- (PASS|SKIP|FAIL): (\S+)"));
    static PACKAGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(ok|FAIL)(?: *\t(\S+)| +(\S+) +[0-9.]+s)"));
    let mut failures: Vec<Failure> = Vec::new();
    if !output.contains("--- FAIL: ") {
        return failures;
    }
    let mut logs: HashMap<String, Place> = HashMap::new();
    let mut waiting = Vec::new();
    let mut speaker = Speaker::Nobody;
    for line in output.lines().map(without_prefix) {
        if let Some(found) = LOG.captures(&line) {
            let Some(place) = printed_place(&found[1], &found[2]) else { continue };
            match &speaker {
                Speaker::Running(name) => logs.entry(name.clone()).or_insert(place),
                Speaker::Failed(index) => failures[*index].log.get_or_insert(place),
                Speaker::Nobody => continue,
            };
        } else if let Some(found) = TURN.captures(&line) {
            speaker = Speaker::Running(found[1].to_owned());
        } else if let Some(found) = VERDICT.captures(&line) {
            let name = &found[2];
            let log = logs.remove(name);
            speaker = Speaker::Nobody;
            if &found[1] == "FAIL" && failures.len() < MOST_FAILURES {
                let tests = reported.iter().filter(|test| name.strip_prefix(&test.name) == Some(&test.case));
                let packages = tests.map(|test| test.place.clone()).collect();
                speaker = Speaker::Failed(failures.len());
                waiting.push(failures.len());
                failures.push(Failure { name: name.to_owned(), log, packages });
            }
        } else if let Some(found) = PACKAGE.captures(&line) {
            if reported.is_empty() {
                speaker = Speaker::Nobody;
                logs.clear();
            }
            if let Some(package) = found.get(2).or(found.get(3)).filter(|_| &found[1] == "FAIL") {
                waiting = close(package.as_str(), &waiting, &mut failures);
            }
        }
    }
    // A test fails with its subtest, so what it logged itself says less.
    let parents: HashSet<_> = failures.iter().filter_map(|it| Some(it.name.rsplit_once('/')?.0.to_owned())).collect();
    failures.sort_by_key(|failure| parents.contains(&failure.name));
    failures
}

/// Gives `package` to its failures, and returns those that still wait. In a reported run, packages print side by side.
fn close(package: &str, waiting: &[usize], failures: &mut [Failure]) -> Vec<usize> {
    let (own, others): (Vec<usize>, Vec<usize>) = waiting.iter().partition(|index| {
        let Failure { name, packages, .. } = &failures[**index];
        let is_alone = waiting.iter().filter(|other| failures[**other].name == *name).count() == 1;
        packages.is_empty() || (is_alone && packages.iter().any(|known| known == package))
    });
    for index in own {
        failures[index].packages = vec![package.to_owned()];
    }
    others
}

pub(super) fn place(failures: &[Failure], files: &[PathBuf], tree: &dyn Tree) -> Option<Place> {
    if failures.is_empty() {
        return None;
    }
    let modules = modules(files, tree);
    let is_in_a_module = |package: &String| modules.values().any(|module| Path::new(package).starts_with(module));
    failures.iter().find_map(|Failure { log, packages, .. }| {
        let (printed, line) = log.as_ref()?;
        let mut candidates = ending_in(files, printed);
        if packages.iter().any(is_in_a_module) {
            let is_its_own = |package: PathBuf| packages.iter().any(|own| package == Path::new(own));
            candidates.retain(|file| package_of(file, &modules).is_some_and(is_its_own));
        }
        Some((only_file(candidates, tree)?, *line))
    })
}

/// Each module's name, by its folder.
fn modules<'a>(files: &'a [PathBuf], tree: &dyn Tree) -> HashMap<&'a Path, PathBuf> {
    let module = |manifest: &'a Path| {
        let text = tree.text(manifest)?;
        Some((manifest.parent()?, PathBuf::from(manifests::go_module_name(&text)?)))
    };
    ending_in(files, Path::new("go.mod")).into_iter().filter_map(module).collect()
}

fn package_of(file: &Path, modules: &HashMap<&Path, PathBuf>) -> Option<PathBuf> {
    let folder = file.parent()?;
    folder.ancestors().find_map(|root| Some(modules.get(root)?.join(folder.strip_prefix(root).ok()?)))
}
