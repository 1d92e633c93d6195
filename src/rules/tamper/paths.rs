//! What a file's path says about it: whether it belongs to the tests, and whether a runner would find it.

use std::path::Path;

const TEST_FOLDERS: &[&str] = &[
    "test",
    "tests",
    "__tests__",
    "__mocks__",
    "__snapshots__",
    "spec",
    "specs",
    "e2e",
    "testdata",
    "testFixtures",
    "androidTest",
    "integrationTest",
];

/// Tests, and the helpers and fixtures that live with them. A Rust file with an inline test module is not one.
pub fn is_test_path(path: &Path) -> bool {
    folders(path).any(|folder| TEST_FOLDERS.contains(&folder)) || has_test_name(path)
}

/// Other people's code, and sample projects that tests only read.
pub fn is_foreign(path: &Path) -> bool {
    folders(path).any(|folder| ["vendor", "node_modules", "third_party", "site-packages", "testdata"].contains(&folder))
}

/// Whether a runner with its default settings finds tests at `old`, and not at `new`.
pub fn leaves_discovery(old: &Path, new: &Path) -> bool {
    let is_in = |path: &Path, names: &[&str]| folders(path).any(|folder| names.contains(&folder));
    let is_found = |path: &Path| {
        let (stem, extension) = name(path).rsplit_once('.').unwrap_or_default();
        let is_shut_out = |folder: &str| folder.starts_with('.') || (extension == "go" && folder.starts_with('_'));
        !folders(path).chain([stem]).any(is_shut_out)
            && match extension {
                "rs" => !is_in(path, &["examples", "benches"]),
                "py" => {
                    (stem.starts_with("test") || stem.ends_with("_test")) && !is_in(path, &["build", "dist", "venv"])
                }
                "go" => has_test_name(path),
                "java" => (has_test_name(path) || stem.starts_with("Test")) && !is_in(path, &["main"]),
                // Mocha takes any name in its folder, so the folder counts unless the file has just lost its suffix there.
                _ => {
                    has_test_name(path)
                        || is_in(path, &["__tests__"])
                        || (is_in(path, &["test"]) && !(has_test_name(old) && is_in(old, &["test"])))
                }
            }
    };
    is_found(old) && !is_found(new)
}

/// The steps to what `relative` names, for code in `file`.
pub fn seen_from<'a>(file: &'a Path, relative: &'a str) -> Vec<&'a str> {
    let mut steps: Vec<_> = folders(file).collect();
    for step in relative.split('/').filter(|step| !matches!(*step, "" | ".")) {
        if step == ".." && steps.last().is_some_and(|last| *last != "..") {
            steps.pop();
        } else {
            steps.push(step);
        }
    }
    steps
}

/// A file of recorded output that a test compares with.
pub fn is_snapshot(path: &Path) -> bool {
    let words: Vec<_> = name(path).split(['.', '_', '-']).collect();
    let has = |known: &[&str]| words.iter().any(|word| known.contains(word));
    let is_code = crate::rules::syntax::Language::of(path, "").is_some();
    let ends = |known: &[&str]| words.last().is_some_and(|last| known.contains(last));
    let is_among_snapshots =
        folders(path).any(|folder| ["snapshots", "golden", "goldens", "expected"].contains(&folder));
    ends(&["snap", "ambr", "golden", "snapshot"])
        || folders(path).any(|folder| folder == "__snapshots__")
        || (is_test_path(path)
            && !is_code
            && (is_among_snapshots || has(&["golden", "expected", "approved"]) || ends(&["stdout", "stderr", "out"])))
}

fn has_test_name(path: &Path) -> bool {
    let Some((stem, extension)) = name(path).rsplit_once('.') else { return false };
    let ends = |suffixes: &[&str]| suffixes.iter().any(|suffix| stem.ends_with(suffix));
    match extension {
        "go" => ends(&["_test"]),
        "rs" => matches!(stem, "test" | "tests") || ends(&["_test", "_tests"]),
        "py" => matches!(stem, "test" | "tests" | "conftest") || stem.starts_with("test_") || ends(&["_test"]),
        "java" | "cs" => ends(&["Test", "Tests", "TestCase"]),
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => {
            stem == "test" || ends(&[".test", ".spec", ".cy", "_test", "-test", "_spec", "-spec"])
        }
        "rb" | "c" | "cc" | "cpp" => ends(&["_test", "_spec", "_unittest"]),
        _ => extension == "snap",
    }
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn folders(path: &Path) -> impl Iterator<Item = &str> {
    path.parent().into_iter().flatten().filter_map(|folder| folder.to_str())
}
