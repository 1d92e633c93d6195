use std::cell::Cell;

use super::*;
use crate::exec::results::{Status, console};

/// Each file is `path`, or `path=text`.
struct Fake<'a> {
    files: &'a [&'a str],
    can_list: bool,
    listings: Cell<usize>,
}

impl<'a> Fake<'a> {
    fn new(files: &'a [&'a str]) -> Self {
        Self { files, can_list: true, listings: Cell::new(0) }
    }

    fn entries(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.files.iter().map(|file| file.split_once('=').unwrap_or((file, "")))
    }

    fn place(&self, output: &str, results: &Results) -> String {
        let place = find(output, &excerpt::excerpt(output), results, self);
        assert!(self.listings.get() <= 1);
        place.map(|(path, line)| format!("{}:{line}", path.display())).unwrap_or_default()
    }
}

impl Tree for Fake<'_> {
    fn files(&self) -> Vec<PathBuf> {
        self.listings.set(self.listings.get() + 1);
        self.entries().filter(|_| self.can_list).map(|(path, _)| path.into()).collect()
    }

    fn is_file(&self, path: &Path) -> bool {
        self.text(path).is_some()
    }

    fn text(&self, path: &Path) -> Option<String> {
        self.entries().find(|(name, _)| Path::new(name) == path).map(|(_, text)| text.to_owned())
    }
}

fn from_text(output: &str, files: &[&str]) -> String {
    Fake::new(files).place(output, &console::read(output, false))
}

fn from_report(output: &str, files: &[&str], failed: &[(&str, &str)]) -> String {
    let mut results = Results::reported();
    for (place, name) in failed {
        results.add(Test::new(place, name, name, Status::Failed));
    }
    Fake::new(files).place(output, &results)
}

const CALC: &[&str] = &["go.mod=module calc\n", "a_test.go", "new/a_test.go", "old/a_test.go"];
const GO: &str = "--- FAIL: TestIt (0.00s)\n    a_test.go:6: it is bad\n";
const APPS: &[&str] = &["src/a.test.js", "web/src/a.test.js", "admin/src/a.test.js", "src/sum.js", "web/src/sum.js"];
const FRAME: &str = "      at Object.<anonymous> (src/a.test.js:7:5)\n";
const WEB: &[(&str, &str)] = &[("web/src/a.test.js", "sum > works")];

fn go_in(package: &str) -> String {
    format!("{GO}FAIL\nFAIL\t{package}\t0.1s\n")
}

fn jest(body: &str) -> String {
    format!("FAIL src/a.test.js\n  ● sum › works\n\n    it is bad\n\n{body}\nTests:       1 failed, 1 total\n")
}

#[test]
fn a_go_package_names_its_subfolder() {
    assert_eq!(from_text(&go_in("calc/new"), CALC), "new/a_test.go:6");
    assert_eq!(from_text(&go_in("calc"), CALC), "a_test.go:6");
    assert_eq!(from_text(&go_in("calc/gone"), &CALC[..2]), "");
    let nested = [CALC, &["api/go.mod=module \"example.com/calc/v2\" // x", "api/new/a_test.go"]].concat();
    assert_eq!(from_text(&go_in("example.com/calc/v2/new"), &nested), "api/new/a_test.go:6");
    assert_eq!(from_text(&go_in("calc/api/new"), &nested), "");
}

#[test]
fn a_go_line_in_a_subfolder_is_the_failures() {
    let verbose = "=== RUN   TestIt\n=== PAUSE TestIt\n=== RUN   TestOk\n    a_test.go:3: hello\n\
        === CONT  TestIt\n    a_test.go:6: it is bad\n--- PASS: TestOk (0.00s)\n--- FAIL: TestIt (0.00s)\n\
        FAIL\nFAIL\tcalc/new\t0.1s\n";
    assert_eq!(from_text(verbose, CALC), "new/a_test.go:6");
    assert_eq!(from_text(&verbose.replace("    a_test.go:6: it is bad\n", ""), CALC), "");
    let subtest = go_in("calc/new").replace("bad\n", "set up\n    --- FAIL: TestIt/a (0s)\n        a_test.go:9: no\n");
    assert_eq!(from_text(&subtest, CALC), "new/a_test.go:9");
}

#[test]
fn go_failures_of_several_subfolders_are_not_mixed() {
    let other = GO.replace(":6", ":9");
    let both = [("calc/new", "TestIt"), ("calc/old", "TestIt")];
    let in_turn = format!("{other}FAIL\tcalc/old\t0.1s\n{}", go_in("calc/new"));
    assert_eq!(from_text(&in_turn, CALC), "old/a_test.go:9");
    assert_eq!(from_report(&in_turn, CALC, &both), "old/a_test.go:9");
    let side_by_side = format!("{GO}{other}FAIL\tcalc/old\t0.1s\nFAIL\tcalc/new\t0.1s\n");
    assert_eq!(from_report(&side_by_side, CALC, &both), "");
    let named_apart = side_by_side.replacen("TestIt", "TestNew", 1);
    assert_eq!(from_report(&named_apart, CALC, &[("calc/new", "TestNew"), both[1]]), "new/a_test.go:6");
}

#[test]
fn a_jest_report_tells_the_subfolder() {
    assert_eq!(from_report(&jest(FRAME), APPS, WEB), "web/src/a.test.js:7");
    assert_eq!(from_report(&jest(FRAME), APPS, &[("src/a.test.js", "sum > works")]), "src/a.test.js:7");
    assert_eq!(from_report(&jest(FRAME), APPS, &[("admin/src/a.test.js", "other"), WEB[0]]), "web/src/a.test.js:7");
    assert_eq!(from_report(&jest(FRAME), APPS, &[("admin/src/a.test.js", "sum > works"), WEB[0]]), "");
    assert_eq!(from_report(&jest(&format!("      at sum (src/sum.js:2:9)\n{FRAME}")), APPS, WEB), "web/src/sum.js:2");
    assert_eq!(from_text(&jest(FRAME).replace("FAIL ", "FAIL web web/"), APPS), "web/src/a.test.js:7");
}

#[test]
fn a_jest_line_in_a_subfolder_is_not_that_of_a_log() {
    let log = "  console.log\n    hello\n\n      at Object.log (src/a.test.js:3:11)\n\n";
    let buffered = jest(FRAME).replacen("  ● ", &format!("  ● Console\n\n{log}  ● "), 1);
    for output in [format!("{log}{}", jest(FRAME)), buffered] {
        assert_eq!(from_report(&output, APPS, WEB), "web/src/a.test.js:7");
    }
    assert_eq!(from_report(&jest(log), APPS, WEB), "");
}

#[test]
fn a_subfolder_is_found_beyond_the_excerpt() {
    let noise = "        and more\n".repeat(60);
    let output = jest(&format!("{noise}{FRAME}{noise}"));
    assert!(!excerpt::excerpt(&output).contains(":7:5"));
    assert_eq!(from_report(&output, APPS, WEB), "web/src/a.test.js:7");
    let output = format!("{GO}{noise}FAIL a\nFAIL b\nFAIL\tcalc/new\t0.1s\n{noise}");
    assert!(!excerpt::excerpt(&output).contains("calc/new"));
    assert_eq!(from_text(&output, CALC), "new/a_test.go:6");
}

#[test]
fn text_alone_tells_a_subfolder_only_if_one_file_fits() {
    assert_eq!(from_text(GO, &["new/a_test.go", "old/data_test.go"]), "new/a_test.go:6");
    assert_eq!(from_text(GO, &["old/data_test.go"]), "");
    assert_eq!(from_text(GO, CALC), "");
    assert_eq!(from_text(&jest(FRAME), &["web/src/a.test.js", "websrc/a.test.js"]), "web/src/a.test.js:7");
    assert_eq!(from_text(&jest(FRAME), APPS), "");
}

#[test]
fn a_foreign_path_is_in_no_subfolder() {
    let files = ["web/src/a.test.js", "web/node_modules/x/a.js", "node_modules/x/a.js"];
    for path in ["/web/src/a.test.js", "../web/src/a.test.js", "node_modules/x/a.js"] {
        assert_eq!(from_report(&jest(&format!("      at f ({path}:7:5)\n")), &files, WEB), "", "{path}");
    }
    assert_eq!(from_text(&go_in("calc/new").replace("a_test", "/new/a_test"), CALC), "");
}

#[test]
fn a_tree_that_cannot_be_listed_has_no_subfolder() {
    let tree = Fake { can_list: false, ..Fake::new(CALC) };
    assert_eq!(tree.place(&go_in("calc/new"), &Results::default()), "");
}

#[test]
fn other_tools_are_not_looked_for_in_a_subfolder() {
    for (output, place) in [
        ("# calc/new\nnew/a_test.go:3:2: undefined: x\nFAIL\tcalc/new [build failed]\n", "new/a_test.go:3"),
        ("  1) works:\n      at Context.<anonymous> (src/a.test.js:7:5)\n", "src/a.test.js:7"),
        ("sum.js:2:1: unused\n", ""),
    ] {
        let files = [CALC, APPS].concat();
        let tree = Fake::new(&files);
        assert_eq!((tree.place(output, &Results::default()).as_str(), tree.listings.get()), (place, 0));
    }
}
