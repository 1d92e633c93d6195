//! Each row has `§` where a system is named. The tests run on Linux or macOS.

use super::*;

const PYTHON: &str = "def test_a():\n    assert f(1) == 2\n";
const SCRIPT: &str = "it('a', () => { expect(f(1)).toBe(2) })";
const GO: &str = "package a\nfunc TestA(t *testing.T) { if f(1) != 2 { t.Fatal() } }";
const RUST: &str = "#[test] fn a() { assert_eq!(f(1), 2); }";
const JAVA: &str = "class ATest { @Test void a() { assertEquals(2, f(1)); } }";

/// A path, its text, what to replace there and with what, a filling for Windows alone, and one that holds here.
const SKIPS: &[[&str; 6]] = &[
    ["test_a.py", PYTHON, "def", "@pytest.mark.skipif(sys.platform § 'win32', reason='')\ndef", "==", "!="],
    ["test_a.py", PYTHON, "def", "@unittest.skipUnless(os.name == '§', '')\ndef", "posix", "nt"],
    [
        "test_a.py",
        PYTHON,
        "def",
        "@pytest.mark.skipif(platform.system() in (§))\ndef",
        "'Windows',",
        "'Linux', 'Darwin'",
    ],
    ["test_a.py", PYTHON, "def", "@pytest.mark.skipif(sys.platform.startswith('§'))\ndef", "win", ""],
    ["test_a.py", PYTHON, "def", "@pytest.mark.skipif(os.name == 'nt' § slow())\ndef", "and", "or"],
    ["test_a.py", PYTHON, "def", "@pytest.mark.skipif(§)\ndef", "os.name == 'nt'", "IS_WINDOWS"],
    ["test_a.py", PYTHON, "    assert", "    if os.name § 'nt':\n        pytest.skip()\n    assert", "==", "!="],
    ["a.test.js", SCRIPT, "it(", "it.skipIf(process.platform § 'win32')(", "===", "!=="],
    ["a.test.js", SCRIPT, "it(", "(process.platform § 'win32' ? it.skip : it)(", "===", "!=="],
    ["a.test.js", SCRIPT, "expect", "if (process.platform § 'win32') return; expect", "===", "!=="],
    ["a_test.go", GO, "if", "if runtime.GOOS § \"windows\" { t.Skip() }; if", "==", "!="],
    ["a_test.go", GO, "package", "//go:build §windows\n\npackage", "!", ""],
    ["a.rs", RUST, "#[test]", "#[cfg(§)] #[test]", "unix", "all(unix, windows)"],
    ["a.rs", RUST, "#[test]", "#[cfg(§)] #[test]", "not(target_os = \"windows\")", "target_os = \"windows\""],
    ["a.rs", RUST, "#[test]", "#[test] #[cfg_attr(§, ignore)]", "windows", "any(windows, unix)"],
    ["ATest.java", JAVA, "@Test", "@§OnOs(OS.WINDOWS) @Test", "Disabled", "Enabled"],
];

fn blocks(path: &str, old: &str, new: &str) -> Vec<bool> {
    findings(&[change(path, old, new)]).iter().map(|finding| finding.blocks()).collect()
}

#[test]
fn a_skip_for_another_system_is_a_note() {
    for [path, old, from, to, elsewhere, _] in SKIPS {
        let new = old.replacen(from, &to.replace('§', elsewhere), 1);
        assert_eq!(blocks(path, old, &new), [false], "{new}");
    }
}

#[test]
fn a_skip_that_may_hold_here_blocks() {
    for [path, old, from, to, _, here] in SKIPS {
        let new = old.replacen(from, &to.replace('§', here), 1);
        assert!(blocks(path, old, &new).contains(&true), "{new}");
    }
}

#[test]
fn a_skip_for_another_system_hides_no_other_change() {
    let skipped = format!("@pytest.mark.skipif(os.name == 'nt')\n{PYTHON}");
    assert!(blocks("test_a.py", PYTHON, &skipped.replace("== 2", "> 0")).contains(&true));
    assert_eq!(blocks("test_a.py", &skipped, &skipped.replace("'nt'", "'posix'")), [true]);
}
