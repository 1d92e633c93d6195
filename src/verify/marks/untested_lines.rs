//! Marks the changed lines of product code that no test gate ran.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use super::{code, inline_tests, product_code};
use crate::exec::coverage::{self, Coverage, Lines, Tool};
use crate::exec::{Command, Run};
use crate::model::{Finding, Rule};
use crate::rules::FileChange;
use crate::rules::syntax::Language;
use crate::sys::error::Result;
use crate::sys::process::Ending;
use crate::text;
use crate::verify::checks::{Check, ExplainedRun};
use crate::verify::{GateRunner, VerifyInput};

const MOST_NOTES: usize = 20;
/// The ranges past those get one note for each file, for this many files.
const MOST_FILE_NOTES: usize = 100;
/// Their names must fit into one variable of the environment.
const MOST_FILES: usize = 500;
const ADVICE: &str = "Read this yourself, or ask for a test that runs it.";

pub struct UntestedLines;

/// A file of product code in which a line that runs has changed.
struct Changed<'a> {
    file: &'a FileChange,
    path: &'a str,
    language: Language,
    /// All lines that run, each with the first line of its statement.
    running: BTreeMap<usize, usize>,
}

impl Check for UntestedLines {
    fn findings(&self, input: &VerifyInput, runs: &[ExplainedRun], runner: &mut GateRunner) -> Result<Vec<Finding>> {
        let gates: Vec<_> = runs.iter().filter(|explained| explained.run.command.is_test_gate()).collect();
        let changed: Vec<_> = input.files.iter().filter_map(Changed::of).collect();
        if changed.is_empty() {
            return Ok(Vec::new());
        }
        let mut by_gate: Vec<_> = gates.iter().map(|gate| gate.run.results.coverage.clone()).collect();
        let own = sum(&by_gate);

        // A gate's own report is enough unless it leaves a file out, or another gate's tests may run that file too.
        let is_measurable = |file: &&Changed, gate: &Coverage| {
            !gate.files.contains_key(file.path) && file.has_a_tool(&gate.present) && !file.has_a_tool(&own.missing)
        };
        let wanted: Vec<_> = changed
            .iter()
            .filter(|file| by_gate.iter().any(|gate| is_measurable(file, gate)))
            .take(MOST_FILES)
            .collect();
        let rerun: Vec<_> =
            (0..gates.len()).filter(|index| wanted.iter().any(|file| is_measurable(file, &by_gate[*index]))).collect();
        let fresh = measure(input, &Vec::from_iter(rerun.iter().map(|index| &gates[*index].run)), &wanted, runner)?;
        let measured = sum(&fresh);
        for (index, coverage) in rerun.into_iter().zip(fresh) {
            by_gate[index].merge(coverage);
        }
        let all = sum(&by_gate);
        let ran_built_code = ran_built_code(input, &measured)?;

        let mut ranges = Vec::new();
        let mut is_all_measured = true;
        for file in &changed {
            let was_wanted = wanted.iter().any(|wanted| wanted.path == file.path);
            let known = if was_wanted { &all } else { &own };
            match known.files.get(file.path) {
                _ if was_wanted && !file.is_seen_by(&measured, ran_built_code) => is_all_measured = false,
                Some(Some(lines)) => ranges.extend(file.untested(Some(lines))),
                None if was_wanted => ranges.extend(file.untested(None)),
                _ => is_all_measured = false,
            }
        }
        for (gate, coverage) in gates.iter().zip(&by_gate) {
            let tools = coverage.used.iter().filter(|tool| !is_a_bystander(**tool, coverage)).map(|tool| tool.name());
            let tools = text::join(tools);
            if is_all_measured && !tools.is_empty() {
                gate.coverage.get_or_init(|| tools);
            }
        }
        Ok(notes(ranges))
    }
}

/// Python and Node report from every process, also from one that only starts the runner.
fn is_a_bystander(tool: Tool, coverage: &Coverage) -> bool {
    matches!(tool, Tool::CoveragePy | Tool::V8) && !coverage.present.contains(&tool)
}

fn sum(parts: &[Coverage]) -> Coverage {
    let mut all = Coverage::default();
    for part in parts {
        all.merge(part.clone());
    }
    all
}

/// One for each gate. None at all if measuring changed what the tests of any did.
fn measure(input: &VerifyInput, gates: &[&Run], wanted: &[&Changed], runner: &mut GateRunner) -> Result<Vec<Coverage>> {
    if gates.is_empty() {
        return Ok(Vec::new());
    }
    let paths: Vec<_> = wanted.iter().map(|file| file.path).collect();
    let command = |gate: &&Run| Command {
        // Go and Rust compile anew for it.
        timeout: gate.command.timeout.min(gate.time * 10 + Duration::from_secs(300)),
        ..coverage::measuring(&gate.command, runner.executor.folder(), &paths)
    };
    let commands: Vec<_> = gates.iter().map(command).collect();
    let runs = runner.aside(input.tree, runner.candidate, &commands)?.unwrap_or_default();
    if !runs.iter().zip(gates).all(|(run, gate)| went_alike(run, gate)) {
        return Ok(Vec::new());
    }
    Ok(runs.into_iter().map(|run| run.results.coverage).collect())
}

/// A later step may miss the gate's own report and fail, and cargo-llvm-cov runs no documentation tests.
fn went_alike(measured: &Run, gate: &Run) -> bool {
    let ran_all = measured.results.ran >= gate.results.ran;
    matches!(measured.ending, Ending::Exited(_))
        && measured.results.abandoned.is_none()
        && measured.results.fails_only_as(&gate.results)
        && (ran_all || (measured.ending == gate.ending && measured.results.coverage.used.contains(&Tool::LlvmCov)))
}

/// Whether Node ran the output of a build, through which any source may have run unseen.
fn ran_built_code(input: &VerifyInput, measured: &Coverage) -> Result<bool> {
    for path in measured.files.keys() {
        let is_a_tools_own = path.split('/').any(|part| part.starts_with('.') || part.contains(".config."));
        if is_a_tools_own || Language::of(Path::new(path), "") != Some(Language::JavaScript) {
            continue;
        }
        if path.split('/').any(|part| part == "dist") || input.repo.entry(input.tree, Path::new(path))?.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}

struct Range<'a> {
    path: &'a Path,
    lines: (usize, usize),
    /// How many of them run.
    count: usize,
}

impl<'a> Changed<'a> {
    fn of(file: &'a FileChange) -> Option<Self> {
        let source = product_code(file)?;
        let running = code::running_lines(source);
        let changed = Self { file, path: file.path.to_str()?, language: source.language?, running };
        changed.running.keys().any(|line| file.is_added(*line)).then_some(changed)
    }

    fn has_a_tool(&self, tools: &BTreeSet<Tool>) -> bool {
        tools.iter().any(|tool| tool.measures(self.language))
    }

    /// Whether the measured run would have seen any test that runs this file.
    fn is_seen_by(&self, measured: &Coverage, ran_built_code: bool) -> bool {
        let has_blind_spot = match self.language {
            Language::Rust => inline_tests::changes_examples(self.file),
            // A script without the extension is not traced.
            Language::Python => !self.path.ends_with(".py"),
            language => ran_built_code && Tool::V8.measures(language),
        };
        self.has_a_tool(&measured.present)
            && !self.has_a_tool(&(&measured.present - &measured.used))
            && !self.has_a_tool(&measured.missing)
            && !has_blind_spot
    }

    /// With no `lines`, no test loaded the file. A range goes on over changed lines that do not run.
    fn untested(&self, lines: Option<&Lines>) -> Vec<Range<'a>> {
        let mut ranges: Vec<Range> = Vec::new();
        let mut is_open = false;
        for (&line, &statement) in &self.running {
            // Some tools name only the first line of a statement.
            let has_run = lines.map_or(Some(false), |lines| lines.has_run(line).or_else(|| lines.has_run(statement)));
            let is_untested = has_run == Some(false) && self.file.is_added(line);
            match ranges.last_mut() {
                _ if !is_untested => {}
                Some(last) if is_open && (last.lines.1..line).all(|between| self.file.is_added(between)) => {
                    last.lines.1 = line;
                    last.count += 1;
                }
                _ => ranges.push(Range { path: &self.file.path, lines: (line, line), count: 1 }),
            }
            is_open = is_untested;
        }
        ranges
    }
}

/// The largest ranges, in the order of the files, then one note for the rest of each file, and one for all others.
fn notes(mut ranges: Vec<Range>) -> Vec<Finding> {
    ranges.sort_by_key(|range| std::cmp::Reverse(range.count));
    let others = ranges.split_off(ranges.len().min(MOST_NOTES));
    ranges.sort_by_key(|range| (range.path, range.lines));
    let note = |range: &Range| {
        let message = match range.lines {
            (first, last) if first == last => "no test ran this changed line".to_owned(),
            (first, last) => format!("no test ran the changed lines {first} to {last}"),
        };
        Finding::new(Rule::UNTESTED_LINES, message, ADVICE).at(range.path).on_lines(range.lines)
    };
    let mut notes: Vec<_> = ranges.iter().map(note).collect();
    let mut by_file: BTreeMap<&Path, Range> = BTreeMap::new();
    for range in others {
        let all = by_file.entry(range.path).or_insert(Range { count: 0, ..range });
        all.lines = (all.lines.0.min(range.lines.0), all.lines.1.max(range.lines.1));
        all.count += range.count;
    }
    let mut files: Vec<_> = by_file.into_values().collect();
    files.sort_by_key(|file| std::cmp::Reverse(file.count));
    let others = files.split_off(files.len().min(MOST_FILE_NOTES));
    for file in &files {
        let message = format!("no test ran {} here", text::count(file.count, "more changed line"));
        notes.push(Finding::new(Rule::UNTESTED_LINES, message, ADVICE).at(file.path).on_lines(file.lines));
    }
    if !others.is_empty() {
        let count = text::count(others.iter().map(|range| range.count).sum(), "more changed line");
        let paths: BTreeSet<_> = others.iter().map(|range| range.path.to_string_lossy()).collect();
        let message = format!("no test ran {count}, in {}", text::some_of(paths, 5));
        notes.push(Finding::new(Rule::UNTESTED_LINES, message, ADVICE));
    }
    notes
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEW: &str = "def f(x):\n    a()\n\n    # Why.\n    b(\n        x,\n    )\n    c()\n    d()\n";

    fn untested(old: &str, lines: Option<&Lines>) -> Vec<(usize, usize)> {
        let file = FileChange::new("a.py", Some(old.into()), Some(NEW.into()));
        Changed::of(&file).unwrap().untested(lines).iter().map(|range| range.lines).collect()
    }

    #[test]
    fn a_range_spans_comments_and_ends_at_a_line_that_ran() {
        let lines = Lines { ran: [1, 8].into(), missed: [2, 5, 9].into() };
        assert_eq!(untested("", Some(&lines)), [(2, 6), (9, 9)]);
    }

    #[test]
    fn a_changed_line_inside_a_statement_shares_its_fate() {
        let lines = Lines { ran: [1].into(), missed: [2, 5, 8, 9].into() };
        assert_eq!(untested(&NEW.replace("x,", "y,"), Some(&lines)), [(6, 6)]);
    }

    #[test]
    fn a_file_that_was_never_loaded_counts_whole() {
        assert_eq!(untested("", None), [(2, 9)]);
    }

    #[test]
    fn the_smallest_ranges_of_a_file_share_one_note_that_spans_them() {
        let range = |count| Range { path: Path::new("a.py"), lines: (count * 100, count * 101), count };
        let notes = notes((1..=MOST_NOTES + 2).map(range).collect());
        assert_eq!(notes.len(), MOST_NOTES + 1);
        let last = &notes[MOST_NOTES];
        assert_eq!(last.message, "no test ran 3 more changed lines here");
        assert_eq!((last.path.as_deref(), last.line, last.end_line), (Some("a.py"), Some(100), Some(202)));
    }

    #[test]
    fn files_past_the_limit_are_only_counted() {
        let paths: Vec<_> = (0..1000).map(|number| format!("{number}.py")).collect();
        let notes = notes(paths.iter().map(|path| Range { path: Path::new(path), lines: (1, 1), count: 1 }).collect());
        assert_eq!(notes.len(), MOST_NOTES + MOST_FILE_NOTES + 1);
    }
}
