//! Cuts one failing example out of a run, so that a worker learns of that one and of no other.
//!
//! Runners quote a test's source and its neighbours. All such lines are taken out, and the failing one is put back.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{HeldOutRun, UNNAMED, name_of, written_title};
use crate::exec::results::Test;
use crate::model::HeldOutFile;
use crate::text::{self, holds_whole, pattern, secret};
use crate::verify::excerpt::excerpt;

const MOST_LINES_OF_SET_UP: usize = 12;
const MOST_LINES_OF_A_STATEMENT: usize = 8;
/// Where the runner names no test, nothing says where the first failure ends.
const MOST_UNNAMED_LINES: usize = 4;

static FAILURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(?:fail|error|not ok|expected|assert)"));

/// What the runner said of `test`, and the statement at which it failed.
pub fn example(run: &HeldOutRun, test: &Test, files: &[HeldOutFile]) -> String {
    let lines: Vec<_> = run.output.lines().collect();
    let mut told = if test.name == UNNAMED { first_failure(&lines) } else { part_about(test, run, &lines, files) };
    cut_at_a_repeat(&mut told, test, files);
    let title = if test.name == UNNAMED { "" } else { written_title(test, files) };
    let place = told.iter().filter_map(|line| place_in(line, files)).find(|(file, line)| is_inside(title, file, *line));
    let source: HashSet<_> = files.iter().flat_map(|file| file.text.lines()).map(str::trim).collect();
    told.retain(|line| !quotes(line, &source));
    let mut parts = vec![excerpt(&told.join("\n"))];
    if let Some((file, line)) = place {
        parts.insert(0, secret::redact(&failing_code(title, file, line)));
    }
    parts.join("\n\n").trim_matches('\n').to_owned()
}

fn first_failure<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let start = lines.iter().position(|line| FAILURE.is_match(line)).unwrap_or(0);
    let goes_on = |line: &&&str| line.starts_with([' ', '\t', '#']);
    let rest = lines.iter().skip(start + 1).take_while(goes_on).take(MOST_UNNAMED_LINES - 1);
    lines.get(start).into_iter().chain(rest).copied().collect()
}

/// A runner may name a test several times: as it starts, with its failure, and in a summary.
fn part_about<'a>(test: &Test, run: &HeldOutRun, lines: &[&'a str], files: &[HeldOutFile]) -> Vec<&'a str> {
    let is_another = |other: &&Test| name_of(other) != name_of(test);
    let names_another = |line: &str| {
        // One test's title may be a part of another's.
        let is_part_of_ours = |other: &Test| names(line, test) && names(&(test.title.clone() + &test.case), other);
        run.tests.iter().filter(is_another).any(|other| names(line, other) && !is_part_of_ours(other))
    };
    let parts = lines.split(|line| names_another(line));
    let parts = parts.filter_map(|part| Some(&part[part.iter().position(|line| names(line, test))?..]));
    let worth = |part: &&[&str]| {
        let has_a_place = part.iter().any(|line| place_in(line, files).is_some());
        (has_a_place, part.iter().any(|line| FAILURE.is_match(line)), part.len())
    };
    parts.max_by_key(worth).unwrap_or_default().to_vec()
}

fn names(line: &str, test: &Test) -> bool {
    let case = name_of(test).split_off(test.function().len());
    let is_apart = || holds_whole(line, &test.title) && holds_whole(line, case.trim());
    holds_whole(line, &format!("{}{case}", test.title)) || (!case.is_empty() && is_apart())
}

/// A test that loops over a table fails at the same place for each row.
fn cut_at_a_repeat(told: &mut Vec<&str>, test: &Test, files: &[HeldOutFile]) {
    let mut seen = HashSet::new();
    let is_a_repeat =
        |line: &&str| place_in(line, files).is_some_and(|(file, number)| !seen.insert((&file.path, number)));
    let Some(repeat) = told.iter().position(is_a_repeat) else { return };
    // The next row's own heading may come a few lines before its place.
    let heading = (repeat.saturating_sub(3).max(1)..repeat).find(|index| names(told[*index], test));
    told.truncate(heading.unwrap_or(repeat));
}

/// The first line of a held-out file that this line of output points to.
fn place_in<'f>(line: &str, files: &'f [HeldOutFile]) -> Option<(&'f HeldOutFile, usize)> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^(?::|", line |: line |: )([0-9]{1,7})"#));
    files.iter().find_map(|file| {
        let name = Path::new(&file.path).file_name()?.to_str()?;
        let (_, after) = line.split_once(name)?;
        Some((file, NUMBER.captures(after)?[1].parse().ok()?))
    })
}

/// Runners also point to the line that declares a test, and to its helpers.
fn is_inside(title: &str, file: &HeldOutFile, line: usize) -> bool {
    file.text.lines().take(line.saturating_sub(1)).any(|above| above.contains(title))
}

/// Whether a line of output is one of the source, perhaps behind a line number or a marker.
fn quotes(line: &str, source: &HashSet<&str>) -> bool {
    static MARGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\s>❯]*(?:[0-9]+\s*[|:]\s*)?"));
    let code = MARGIN.replace(line, "");
    // Some runners cut a long line short.
    let start = code.trim().strip_suffix('…').or_else(|| code.trim().strip_suffix("..."));
    source.contains(code.trim()) || start.is_some_and(|start| source.iter().any(|whole| whole.starts_with(start)))
}

/// The statement at `line`, after the test's set-up if that is short and holds no other example.
fn failing_code(title: &str, file: &HeldOutFile, line: usize) -> String {
    static MANY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(?:for|while|each|foreach|map|cases|table)\b"));
    static ASSERTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)assert|expect|\bt\.(?:Error|Fatal)"));
    let lines: Vec<_> = file.text.lines().collect();
    let Some(at) = line.checked_sub(1).filter(|at| *at < lines.len()) else { return String::new() };
    let start = lines[..at].iter().rposition(|line| line.contains(title)).map_or(at, |declaration| declaration + 1);
    let set_up = &lines[start..at];
    let is_plain = !set_up.iter().any(|line| MANY.is_match(line) || ASSERTION.is_match(line));
    let set_up = if is_plain && set_up.len() <= MOST_LINES_OF_SET_UP { set_up } else { &[] };

    let mut depth = 0;
    let mut statement = Vec::new();
    for line in lines[at..].iter().take(MOST_LINES_OF_A_STATEMENT) {
        statement.push(*line);
        depth += line.matches(['(', '[']).count() as isize - line.matches([')', ']']).count() as isize;
        if depth <= 0 {
            break;
        }
    }
    text::join_lines(set_up.iter().chain(&statement).map(|line| text::clip(line, 300)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exec::results::Status;

    /// The example for the first of `names`.
    fn shown(path: &str, source: &str, names: &[&str], output: &str) -> String {
        let tests: Vec<_> = names.iter().map(|name| Test::named(path, name, Status::Failed)).collect();
        let run = HeldOutRun { tests, output: output.to_owned(), ..HeldOutRun::default() };
        example(&run, &run.tests[0], &[HeldOutFile { path: path.into(), text: source.into() }])
    }

    #[test]
    fn other_tests_and_later_assertions_stay_out() {
        let source = "def test_a():\n    n = 49\n    assert f(n) == 'XLIX'\n    assert f(900) == 'CM'\n\n\
                      def test_b():\n    assert f(3999) == 'MMM'\n";
        let output = "t.py FF\n___ test_a ___\n\n    def test_a():\n        n = 49\n>       assert f(n) == 'XLIX'\n\
                      E       assert 'IL' == 'XLIX'\n\nt.py:3: AssertionError\n___ test_b ___\n\n\
                      E       assert 'x' == 'MMM'\nt.py:7: AssertionError\n\
                      FAILED t.py::test_a - assert 'IL' == 'XLIX'\nFAILED t.py::test_b - assert 'x' == 'MMM'\n";
        let example = shown("t.py", source, &["test_a", "test_b"], output);
        assert!(
            example.starts_with("    n = 49\n    assert f(n) == 'XLIX'\n") && example.contains("'IL'"),
            "{example}"
        );
        assert!(!example.contains("MMM") && !example.contains("CM'"), "{example}");
    }

    #[test]
    fn the_neighbours_in_a_code_frame_stay_out() {
        let source = "test('partly', () => {\n  expect(pages(31)).toBe(4);\n  expect(pages(77)).toBe(8);\n});\n";
        let output = "  ● partly\n    Expected: 4\n    Received: 3\n      1 | test('partly', () => {\n    \
                      > 2 |   expect(pages(31)).toBe(4);\n      3 |   expect(pages(77)).toBe(8);\n  at h.test.js:2:21\n";
        let example = shown("h.test.js", source, &["partly"], output);
        assert!(example.contains("pages(31)") && example.contains("Received: 3"), "{example}");
        assert!(!example.contains("77"), "{example}");
    }

    #[test]
    fn only_one_row_of_a_table_is_shown() {
        let source = "func TestRoman(t *testing.T) {\n\tfor n, want := range map[int]string{49: \"XLIX\", 900: \"CM\"} {\n\
                      \t\tt.Errorf(\"%d: want %s\", n, want)\n\t}\n}\n";
        let output =
            "--- FAIL: TestRoman (0.00s)\n    h_test.go:3: 49: want XLIX\n    h_test.go:3: 900: want CM\nFAIL\n";
        let example = shown("h_test.go", source, &["TestRoman"], output);
        assert!(example.contains("49: want XLIX") && !example.contains("900"), "{example}");
    }

    #[test]
    fn only_one_case_of_a_parametrised_test_is_shown() {
        let output = "___ test_a[4] ___\nE  'IIII' != 'IV'\nt.py:2: AssertionError\n\
                      ___ test_a[49] ___\nE  'IL' != 'XLIX'\nt.py:2: AssertionError\n";
        let example = shown("t.py", "def test_a(n):\n    check(n)\n", &["test_a[49]", "test_a[4]"], output);
        assert!(example.contains("XLIX") && !example.contains("IIII"), "{example}");
    }

    #[test]
    fn a_runner_that_names_no_test_gives_its_first_failure() {
        let output = "starting\nFAIL: slug(a,b)\n  got a,b\nFAIL: slug(c!)\n  got c!\n";
        assert_eq!(shown("t.sh", "", &[UNNAMED], output), "FAIL: slug(a,b)\n  got a,b");
    }
}
