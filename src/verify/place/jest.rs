//! jest prints paths from its own root folder, which follows from where the failing test's file is.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::{MOST_FAILURES, Place, Tree, ending_in, only_file, plain, printed_place};
use crate::exec::results::Test;
use crate::exec::results::console::without_prefix;
use crate::text::pattern;

const MOST_FRAMES: usize = 20;

static FRAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s+at (?:.*? \()?(.+):([0-9]{1,7}):[0-9]+\)?\s*$"));

pub(super) struct Failure {
    /// As a report spells it.
    name: String,
    /// The test's file, as the `FAIL` line prints it.
    file: Option<PathBuf>,
    frames: Vec<Place>,
}

pub(super) fn is_frame(line: &str) -> bool {
    FRAME.is_match(line)
}

pub(super) fn failures(output: &str) -> Vec<Failure> {
    static FILE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ ?(?:PASS|FAIL) +(?:\S+ +)?(\S+\.\w+)(?: \(|\s*$)"));
    static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ +● (\S.*)"));
    static END: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^ +(?:● Console|console\.\w+)\s*$|^ +●  |^Test Suites:|^Tests:"));
    let mut failures: Vec<Failure> = Vec::new();
    if !output.contains('●') {
        return failures;
    }
    let mut file = None;
    let mut is_in_a_failure = false;
    for line in output.lines().map(without_prefix) {
        if END.is_match(&line) {
            is_in_a_failure = false;
        } else if line.trim_start().starts_with("PASS ") || line.trim_start().starts_with("FAIL ") {
            // A failure's own message is indented further.
            if !line.starts_with("  ") {
                file = FILE.captures(&line).and_then(|found| plain(&found[1]));
                is_in_a_failure = false;
            }
        } else if let Some(found) = HEADING.captures(&line) {
            if failures.len() == MOST_FAILURES {
                break;
            }
            let name = found[1].trim_end().replace(" › ", " > ");
            failures.push(Failure { name, file: file.clone(), frames: Vec::new() });
            is_in_a_failure = true;
        } else if let Some(failure) = failures.last_mut().filter(|it| is_in_a_failure && it.frames.len() < MOST_FRAMES)
        {
            failure.frames.extend(FRAME.captures(&line).and_then(|found| printed_place(&found[1], &found[2])));
        }
    }
    failures
}

pub(super) fn place(failures: &[Failure], reported: &[&Test], files: &[PathBuf], tree: &dyn Tree) -> Option<Place> {
    failures.iter().find_map(|failure| {
        let roots: Vec<_> = failure.test_files(reported, files).into_iter().filter_map(|it| failure.root(it)).collect();
        failure.frames.iter().find_map(|(printed, line)| {
            let mut candidates = ending_in(files, printed);
            candidates.retain(|file| roots.is_empty() || roots.iter().any(|root| root.join(printed) == *file));
            Some((only_file(candidates, tree)?, *line))
        })
    })
}

impl Failure {
    /// The files that may hold the test, from the tree's root.
    fn test_files<'a>(&self, reported: &[&'a Test], files: &'a [PathBuf]) -> Vec<&'a Path> {
        let fits = |test: &&Test| match &self.file {
            Some(file) => Path::new(&test.place).ends_with(file),
            None => self.root(Path::new(&test.place)).is_some(),
        };
        let mut tests: Vec<_> = reported.iter().copied().filter(fits).collect();
        if tests.iter().any(|test| test.name == self.name) {
            tests.retain(|test| test.name == self.name);
        }
        match &self.file {
            Some(file) if tests.is_empty() => ending_in(files, file),
            _ => tests.into_iter().map(|test| Path::new(&test.place)).collect(),
        }
    }

    /// Where the frames start from, if the test is in `test_file`. With `projects`, the `FAIL` line starts higher up.
    fn root<'a>(&self, test_file: &'a Path) -> Option<&'a Path> {
        let own_frames = self.frames.iter().map(|(path, _)| path).filter(|path| test_file.ends_with(path));
        let printed = own_frames.max_by_key(|path| path.components().count()).or(self.file.as_ref())?;
        test_file.ancestors().nth(printed.components().count())
    }
}
