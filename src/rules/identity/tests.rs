//! What a waiver of one change covers, for each family of rules.

use crate::model::{Finding, Waiver};
use crate::rules::{FileChange, project_rules, stubs_and_suppressions, tamper, test_config};

const TESTS: &str = "def test_a():\n    assert f('a', 1) == 2\n\ndef test_b():\n    assert g(5) == 6\n";
const SCRIPTS: &str = r#"{"scripts": {"test": "jest"}}"#;

struct Case {
    path: &'static str,
    base: &'static str,
    waived: &'static str,
    /// Formatted, reordered, or beside another edit.
    same: &'static str,
    others: &'static [&'static str],
}

const CASES: &[Case] = &[
    Case {
        path: "test_a.py",
        base: TESTS,
        waived: "def test_a():\n    assert f('a', 1) == 3\ndef test_b():\n    assert g(5) == 6\n",
        same: "def test_b():\r\n  assert g(5) == 6\r\ndef test_a():\r\n  assert f(\r\n\"a\",\r\n1,\r\n) == 3\r\n  assert h()\r\n",
        others: &[
            "def test_a():\n    assert f('a', 1) == 4\ndef test_b():\n    assert g(5) == 6\n",
            "def test_a():\n    assert f('a', 1) == 3\ndef test_b():\n    assert g(5) == 7\n",
        ],
    },
    Case {
        path: "test_a.py",
        base: TESTS,
        waived: "def test_b():\n    assert g(5) == 6\n",
        same: "import os\ndef test_b():\n    assert g( 5 ) == 6\n",
        others: &["import os\n", "def test_a():\n    assert f('a', 1) == 2\n"],
    },
    Case {
        path: "a.test.js",
        base: "it('a', () => { expect(f()).toBe(1) })",
        waived: "it.skipIf(slow)('a', () => { expect(f()).toBe(1) })",
        same: "it.skipIf(slow)(\"a\", () => {\n  expect(f()).toBe(1);\n});",
        others: &["it.skip('a', () => { expect(f()).toBe(1) })", "it.skipIf(slow)('a', () => {})"],
    },
    Case {
        path: "a.py",
        base: "",
        waived: "def f():\n    g('a', b)  # noqa: F821\n",
        same: "import os\ndef f():\n    h()\n    g(\n        \"a\",\n        b,  #noqa:F821\n    )\n",
        others: &[
            "def f():\n    g('a', b)  # noqa\n",
            "def f():\n    g('a', c)  # noqa: F821\n",
            "def f():\n    g('a', b)  # noqa: F821\n    g('a', b)  # noqa: F821\n",
        ],
    },
    Case {
        path: "a.rs",
        base: "",
        waived: "fn f() {\n    todo!()\n}",
        same: "fn g() {}\nfn f() {\n\n        todo!( )\n}",
        others: &["fn f() {\n    todo!()\n}\nfn g() {\n    todo!()\n}"],
    },
    Case {
        path: "a.py",
        base: "",
        waived: "print('a', 1)\n",
        same: "x = 1\nprint(\n    \"a\",\n    1,\n)\n",
        others: &["print('b', 1)\n", "print('a', 1); print('a', 1)\n"],
    },
    Case {
        path: "ruff.toml",
        base: "ignore = []",
        waived: "ignore = ['F401']",
        same: "line-length = 80\nignore = [\n  \"F401\",\n]",
        others: &["ignore = ['F401', 'F821']"],
    },
    Case {
        path: "package.json",
        base: SCRIPTS,
        waived: r#"{"scripts": {"test": "jest -t fast"}}"#,
        same: "{\n  \"version\": \"2.0.0\",\n  \"scripts\": {\n    \"test\": \"jest -t fast\"\n  }\n}",
        others: &[r#"{"scripts": {"test": "jest -t none"}}"#, r#"{"scripts": {"test": "jest -t fast || true"}}"#],
    },
];

fn judge(edits: &[(&str, &str, &str)]) -> Vec<Finding> {
    let side = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let files: Vec<_> = edits.iter().map(|(path, old, new)| FileChange::new(path, side(old), side(new))).collect();
    let rule = toml::from_str("message = 'no printing'\npattern = 'print($$$)'").unwrap();
    let mut findings = project_rules::findings(&files, &[rule]);
    for rules in [tamper::findings, test_config::findings, stubs_and_suppressions::findings] {
        findings.extend(rules(&files));
    }
    assert!(!findings.is_empty(), "{edits:?}");
    findings
}

fn is_covered(waived: &[(&str, &str, &str)], later: &[(&str, &str, &str)]) -> bool {
    let waivers: Vec<_> = judge(waived).iter().map(|finding| Waiver::accept(finding, "")).collect();
    judge(later).iter().all(|finding| !Waiver::covering(&waivers, finding).is_empty())
}

#[test]
fn a_waiver_survives_layout_and_other_edits() {
    for Case { path, base, waived, same, .. } in CASES {
        assert!(is_covered(&[(path, base, waived)], &[(path, base, same)]), "{same}");
    }
}

#[test]
fn a_waiver_covers_no_other_change() {
    for Case { path, base, waived, others, .. } in CASES {
        for other in *others {
            assert!(!is_covered(&[(path, base, waived)], &[(path, base, other)]), "{other}");
        }
    }
}

#[test]
fn a_waiver_follows_its_test_to_another_file() {
    let changed = TESTS.replace("== 2", "== 3");
    assert!(is_covered(
        &[("test_a.py", TESTS, &changed)],
        &[("test_a.py", TESTS, ""), ("unit/test_b.py", "", &changed)]
    ));
}

#[test]
fn a_waiver_holds_on_a_base_that_has_moved_on() {
    let changed = TESTS.replace("== 2", "== 3");
    let [base, rebased] = [TESTS, &changed].map(|tests| format!("def test_new():\n    assert h()\n{tests}"));
    assert!(is_covered(&[("test_a.py", TESTS, &changed)], &[("test_moved.py", &base, &rebased)]));
}
