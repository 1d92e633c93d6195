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
