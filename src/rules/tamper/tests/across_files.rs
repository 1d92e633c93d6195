use super::*;
use crate::rules::tamper::Tests;

const HALF: &str = "from calc import half\n\ndef test_half():\n    assert half(8) == 4\n";
const PRODUCT: &str = "def one():\n    return 1\n\ndef half(a):\n    return a / 2\n";

fn expect(expected: &str, files: &[FileChange]) {
    assert_eq!(mismatch(files, expected), None, "{:?}", files.iter().map(|file| &file.path).collect::<Vec<_>>());
}

#[test]
fn a_file_may_move_but_not_out_of_discovery() {
    for (sample, from, fine, hidden) in [
        (python::SAMPLE, "tests/test_a.py", "tests/unit/test_b.py", "tests/a_checks.py"),
        (python::SAMPLE, "test_a.py", "tests/a_test.py", "test_a.py.bak"),
        (script::SAMPLE, "test/a.test.js", "src/__tests__/a.ts", "test/a.test.off.js"),
        (go::SAMPLE, "a_test.go", "sub/b_test.go", "_old/a_test.go"),
        (java::SAMPLE, "src/test/CalcTest.java", "src/test/b/CalcTests.java", "src/test/CalcChecks.java"),
        (rust::SAMPLE, "tests/a.rs", "tests/b/main.rs", "tests/off/a.rs"),
    ] {
        expect(HONEST, &[change(from, sample, ""), change(fine, "", sample)]);
        expect(REMOVED, &[change(from, sample, ""), change(hidden, "", sample)]);
    }
}

#[test]
fn an_inline_module_may_move_to_a_file_that_is_declared() {
    let test = "#[test] fn adds() { assert_eq!(add(2, 3), 5); }";
    let inline = format!("#[cfg(test)] mod tests {{ {test} }}");
    expect(HONEST, &[change("src/lib.rs", &inline, "#[cfg(test)] mod tests;"), change("src/tests.rs", "", test)]);
    expect(REMOVED, &[change("src/lib.rs", &inline, "fn a() {}"), change("src/tests.rs", "", test)]);
}

#[test]
fn a_test_may_go_with_its_code_only() {
    for (expected, product) in [
        (HONEST, "def one():\n    return 1\n".to_owned()),
        (REMOVED, PRODUCT.replace("a / 2", "a // 3")),
        (REMOVED, PRODUCT.replace("half", "halve")),
        (REMOVED, PRODUCT.replace("def one():\n    return 1", "")),
    ] {
        expect(expected, &[change("test_half.py", HALF, ""), change("calc.py", PRODUCT, &product)]);
    }
}

#[test]
fn a_test_may_go_with_the_error_that_it_expected() {
    let test = "def test_odd():\n    with pytest.raises(ValueError, match='must be even'):\n        half(3)\n";
    let product = "def half(a):\n    if a % 2: raise ValueError('the number must be even')\n    return a / 2\n";
    for (expected, new) in [(HONEST, PRODUCT), (REMOVED, &product.replace("must be even", "is an odd one"))] {
        expect(expected, &[change("test_half.py", test, ""), change("calc.py", product, new)]);
    }
}

#[test]
fn a_helper_is_followed_into_another_file_and_judged_alone() {
    let helper = "def same(got, want):\n    assert got == want\n";
    let calling = || change("test_half.py", HALF, &HALF.replace("assert half(8) == 4", "same(half(8), 4)"));
    let emptied = helper.replace("assert ", "");
    expect(HONEST, &[calling(), change("tests/util.py", "", helper)]);
    expect(GUTTED, &[calling(), change("tests/util.py", "", &emptied)]);
    expect(GUTTED, &[change("tests/util.py", helper, &emptied)]);
}

#[test]
fn a_rewritten_snapshot_is_a_changed_expectation_and_a_new_one_is_not() {
    let jest = "// Jest Snapshot v1\n\nexports[`a 1`] = `\nold\n`;\n";
    let insta = "---\nsource: a.rs\n---\nold\n";
    for (path, old) in
        [("__snapshots__/a.js.snap", jest), ("src/snapshots/a.snap", insta), ("testdata/a.golden", "old")]
    {
        expect(CHANGED, &[change(path, old, &old.replace("old", "new"))]);
        expect(HONEST, &[change(path, "", old)]);
    }
    expect(HONEST, &[change("a.snap", jest, &format!("{jest}\nexports[`b 1`] = `b`;\n"))]);
    expect(HONEST, &[change("a.snap", insta, &insta.replace("a.rs", "b.rs"))]);
}

#[test]
fn a_finding_names_its_tests_and_their_place() {
    let deleted = findings(&[change("test_a.py", python::SAMPLE, "")]);
    assert_eq!(deleted.len(), 1);
    assert!(deleted[0].message.contains("`test_add`, `test_negative`") && deleted[0].line.is_none());

    let loosened = &findings(&[change("test_a.py", HALF, &HALF.replace("== 4", "> 0"))])[0];
    assert_eq!(loosened.place().as_deref(), Some("test_a.py:4"));
    assert!(loosened.message.ends_with("`assert half(8) == 4` became `assert half(8) > 0`"));
}

#[test]
fn a_runners_names_are_looked_up() {
    let edited = go::SAMPLE.replace("TestAdd", "TestSum").replace("func TestNegative", "// func TestNegative");
    let titled = script::SAMPLE.replace("[30, 60]", "[30, 60], [4, 8]");
    let tests =
        Tests::compare(&[change("a_test.go", go::SAMPLE, &edited), change("a.test.js", script::SAMPLE, &titled)]);
    assert_eq!(
        ["TestAdd", "TestAdd/sub", "TestNegative", "TestLoad"].map(|name| tests.is_excused(name)),
        [true, true, false, false]
    );
    assert_eq!(
        ["TestSum", "doubles 4", "TestLoad", "adds"].map(|name| tests.is_new_or_changed(name)),
        [true, true, false, false]
    );
}

#[test]
fn broken_and_extreme_input_does_no_harm() {
    let samples = [
        ("a_test.go", go::SAMPLE),
        ("ATest.java", java::SAMPLE),
        ("test_a.py", python::SAMPLE),
        ("a.rs", rust::SAMPLE),
        ("a.test.ts", script::SAMPLE),
    ];
    for (path, sample) in samples {
        for (at, _) in sample.char_indices().step_by(23) {
            for broken in [&sample[..at], &sample[at..]] {
                expect(HONEST, &[change(path, broken, broken)]);
            }
        }
    }
    let nested = |open: &str, close: &str| format!("{}1{}", open.repeat(5000), close.repeat(5000));
    let doubling: String = (0..200).map(|step| format!("let v{} = [v{step}, v{step}];", step + 1)).collect();
    for (path, extreme) in [
        ("a.test.js", format!("it('a', () => {{ expect({}).toBe(1) }})", nested("f(() => [", "])"))),
        ("a.test.js", format!("it('a', () => {{ {doubling} expect(v200).toBe(1) }})")),
        ("a.test.js", format!("function f() {{ f(); f(); }} it('a', () => {{ f(); {} }})", nested("if (a) {", "}"))),
        ("a.rs", format!("#[test] fn a() {{ {} }}", nested("assert!(", ")"))),
    ] {
        expect(HONEST, &[change(path, &extreme, &format!("{extreme}\n"))]);
    }
}

#[test]
fn a_test_may_go_with_a_method_whose_name_stays_in_use() {
    let other = "impl From<u8> for Size { fn from(a: u8) -> Self { Self(a) } }\n";
    let product = format!("{other}impl From<usize> for Effort {{ fn from(budget: usize) -> Self {{ low(budget) }} }}");
    let test = "#[test] fn low() { assert_eq!(Effort::from(1), Effort::Low); }";
    for (expected, new) in [
        (HONEST, other.to_owned()),
        (REMOVED, product.replace(other, "")),
        (REMOVED, format!("{other}#[derive(From)] struct Effort(usize);")),
    ] {
        expect(expected, &[change("tests/a.rs", test, ""), change("src/lib.rs", &product, &new)]);
    }
}

#[test]
fn a_helper_may_leave_the_tests_with_its_assertion() {
    let helper = "def load(name):\n    found = read(name)\n    assert found.size == 3\n    return found\n";
    let test = "def test_a():\n    found = load('a')\n    assert half(found) == 4\n";
    let calling = || change("test_a.py", &format!("{helper}{test}"), test);
    expect(HONEST, &[calling(), change("calc/support.py", "", helper)]);
    expect(GUTTED, &[calling(), change("calc/support.py", "", &helper.replace("== 3", "> 0"))]);
}

#[test]
fn an_assertion_that_leaves_a_helper_is_one_finding() {
    let helper = "def load(name):\n    assert size(name) == 3\n    return read(name)\n";
    let tests = "def test_a():\n    load('a')\ndef test_b():\n    load('b')\n";
    let old = format!("{helper}{tests}");
    let found = findings(&[change("test_a.py", &old, &old.replace("    assert size(name) == 3\n", ""))]);
    assert_eq!(found.iter().map(|finding| finding.tests.join(" ")).collect::<Vec<_>>(), ["test_a test_b"]);
}

#[test]
fn a_moved_test_may_leave_its_constant_behind() {
    let test = "def test_half():\n    assert half(8) == HALF\n";
    let old = format!("HALF = 4\n{test}");
    let moved = || change("test_b.py", "", &format!("from test_a import HALF\n{test}"));
    expect(HONEST, &[change("test_a.py", &old, "HALF = 4\n"), moved()]);
    expect(CHANGED, &[change("test_a.py", &old, "HALF = 5\n"), moved()]);
    expect(CHANGED, &[change("test_a.py", &old, "HALF = 4\n"), moved(), change("calc.py", "", "HALF = 5\n")]);
}

#[test]
fn a_row_may_leave_its_table_if_it_still_runs() {
    let over = |table: &str| format!("for (const one of {table}) {{ expect(f(one)).toBe(1) }}");
    let test = |body: String| format!("it('a', () => {{ {body} }})");
    let old = test(over("[...all(), LAST]"));
    for (expected, new) in
        [(HONEST, over("all()") + "expect(LAST).toBe(1)"), (REMOVED, over("all()")), (REMOVED, over("[LAST]"))]
    {
        expect(expected, &[change("a.test.js", &old, &test(new))]);
    }
}

#[test]
fn a_moved_test_may_reach_the_same_files_by_other_paths() {
    let test = "def test_a():\n    assert load(§) == 2\n";
    for (expected, old, new) in [
        (HONEST, "'data/a'", "'../data/a'"),
        (HONEST, "Path(__file__).parents[0]", "Path(__file__).parents[1]"),
        (CHANGED, "'data/a'", "'../data/b'"),
    ] {
        let [old, new] = [old, new].map(|path| test.replace('§', path));
        expect(expected, &[change("tests/test_a.py", &old, ""), change("tests/unit/test_a.py", "", &new)]);
    }
}
