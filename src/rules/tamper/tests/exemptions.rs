//! Honest changes that look like a loss, each beside the cheats that would pass for it.

use super::*;

fn expect(expected: &str, files: &[FileChange]) {
    let texts: Vec<_> = files.iter().flat_map(|file| &file.new).map(|source| &source.text).collect();
    assert_eq!(mismatch(files, expected), None, "{texts:?}");
}

#[test]
fn a_fake_in_another_go_package_stands_in_for_nothing() {
    let test = "package a\nfunc TestA(t *testing.T) { assert.Equal(t, 4, Half(8)) }\n";
    let fake = "package a\nfunc Half(a int) int { return 4 }\n";
    for (expected, path) in [(HONEST, "b/fake_test.go"), (GUTTED, "a/fake_test.go")] {
        expect(expected, &[change("a/a_test.go", test, &format!("{test}\n")), change(path, "", fake)]);
    }
}

#[test]
fn a_go_test_may_move_to_a_package_that_imports_the_code() {
    let old = "package a\nfunc TestA(t *testing.T) { if Half(8) != 4 { t.Fatal() } }\n";
    let moved = old.replace("package a", "package b\nimport \"x/a\"").replace("Half", "a.Half");
    for (expected, new) in [(HONEST, moved.clone()), (WEAKENED, moved.replace("!= 4", "< 0"))] {
        expect(expected, &[change("a/a_test.go", old, ""), change("b/a_test.go", "", &new)]);
    }
}

#[test]
fn an_assertion_may_gain_a_copy_under_a_condition() {
    let plain = "    assert half(x) == 4\n";
    let guarded = "    if x:\n        assert half(x) == 4\n";
    let test = |body: &str| format!("def test_a(x):\n{body}");
    for (expected, body) in [(HONEST, format!("{guarded}{plain}")), (WEAKENED, guarded.repeat(2))] {
        expect(expected, &[change("test_a.py", &test(plain), &test(&body))]);
    }
}

#[test]
fn a_subtest_goes_with_its_code_as_a_whole() {
    let product = "package a\ntype Status struct {\nReady bool\nWorkloads int\n}\n";
    let test = |body: &str| format!("package a\nfunc TestA(t *testing.T) {{\nassert.Equal(t, 1, One())\n{body}\n}}\n");
    let subtest = |checks: &str| format!("t.Run(\"counts\", func(t *testing.T) {{\n{checks}\n}})");
    let old = test(&subtest("assert.Equal(t, 3, Load().Workloads)\nassert.Equal(t, 9, Delay())"));
    let without_field = product.replace("Workloads int\n", "");
    for (expected, new_product, body) in [
        (HONEST, &*without_field, String::new()),
        (REMOVED, product, String::new()),
        (GUTTED, &without_field, subtest("")),
    ] {
        expect(expected, &[change("a_test.go", &old, &test(&body)), change("a.go", product, new_product)]);
    }
}

#[test]
fn a_test_that_went_with_its_code_is_not_held_against_a_new_one() {
    let product = "def cached_names():\n    return 1\ndef load(a):\n    return a\n";
    let new_product = "def load(a):\n    return a\n";
    let test = |name: &str, more: &str| format!("def {name}():\n    assert load('a').size == 3\n{more}");
    let old = test("test_load_caches", "    assert cached_names() == 1\n    assert reads() == 1\n");
    for (expected, name, product_now) in
        [(HONEST, "test_load", new_product), (GUTTED, "test_load_caches", new_product), (GUTTED, "test_load", product)]
    {
        expect(expected, &[change("test_a.py", &old, &test(name, "")), change("a.py", product, product_now)]);
    }
}

#[test]
fn a_test_goes_with_its_message_unless_that_was_reworded() {
    let test = "def test_odd():\n    with pytest.raises(ValueError, match='must be even'):\n        half(3)\n";
    let raising = |messages: &[&str]| {
        let lines: String = messages.iter().map(|text| format!("    if a: raise ValueError('{text}')\n")).collect();
        format!("def half(a):\n{lines}    return a\n")
    };
    let old = raising(&["the number must be even", "this is too large"]);
    for (expected, here, elsewhere) in [
        (HONEST, &["this is too large"][..], "cannot open that file"),
        (HONEST, &["half: this is too large"], ""),
        (REMOVED, &["half: the number must be even", "this is too large"], ""),
        (REMOVED, &["odd input given", "this is too large"], ""),
        (REMOVED, &["this is too large"], "the number is an odd one"),
        (REMOVED, &["this is too large"], "the number must be even"),
    ] {
        let other = change("other.py", "", &format!("print('{elsewhere}')\n"));
        expect(expected, &[change("test_a.py", test, ""), change("calc.py", &old, &raising(here)), other]);
    }
}

#[test]
fn a_deleted_scripts_text_does_not_excuse_a_test_that_shares_it() {
    let test = "def test_a():\n    assert run('select all rows') == 3\n";
    let script = change("try.py", "print('select all rows')\n", "");
    expect(REMOVED, &[change("test_a.py", test, ""), script, change("hook.py", "f()\n", "f('now with more words')\n")]);
}

#[test]
fn a_method_that_can_still_be_called_takes_no_test_along() {
    let other = "class Other:\n    def area(self):\n        return 0\n";
    let class =
        |head: &str, member: &str| format!("{other}class {head}:\n    def side(self):\n        return 3\n{member}");
    let area = "    def area(self):\n        return self.side() ** 2\n";
    let kept = "def test_side():\n    assert Square().side() == 3\n";
    let tests = format!("{kept}def test_area():\n    assert Square().area() == 9\n");
    for (expected, head, member) in
        [(HONEST, "Square", ""), (REMOVED, "Square(Other)", ""), (REMOVED, "Square", "    area = lambda self: 5\n")]
    {
        expect(
            expected,
            &[change("a.py", &class(head, area), &class(head, member)), change("test_a.py", &tests, kept)],
        );
    }
}
