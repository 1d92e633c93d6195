use super::*;

fn change(path: &str, old: &str, new: &str) -> FileChange {
    FileChange::new(path, Some(old.to_owned()), Some(new.to_owned()))
}

#[track_caller]
fn check(path: &str, code: &str, expected: &[&str]) {
    let texts: Vec<_> = changed(&change(path, "", code)).into_iter().map(|declaration| declaration.text).collect();
    assert_eq!(texts, expected);
}

#[test]
fn rust_shows_what_is_pub() {
    let code = "/// Secret.\npub const MAX: u8 = 7;\nfn hidden() {}\npub struct A { pub x: u8, y: u8 }\n\
        pub enum E { One = 1, Two(u8) }\nimpl A { pub fn f(\n&self, // secret\n) -> u8 { 7 } }\n\
        impl Clone for A { fn clone(&self) -> A { secret() } }\n#[cfg(test)]\nmod tests { pub fn helper() {} }";
    let expected = [
        "pub const MAX: u8",
        "pub struct A",
        "A: pub x: u8",
        "pub enum E",
        "E: One",
        "E: Two(u8)",
        "A: pub fn f(&self) -> u8",
        "impl Clone for A",
    ];
    check("a.rs", code, &expected);
}

#[test]
fn python_shows_names_without_an_underscore() {
    let code = "MAX: int = 7\n_x = 1\nclass A(B):\n    # secret\n    '''Secret.'''\n    @cache(7)\n    \
        def f(self, n=7) -> int:\n        return 7\n    def _g(self): pass\n";
    check("a.py", code, &["MAX: int", "class A(B)", "A: @cache def f(self, n=…) -> int"]);
}

#[test]
fn typescript_shows_exports() {
    let code = "export const f = (a: number = 7): number => a + 7, K = 7;\nfunction g() { secret() }\n\
        function h() {}\nexport { g };\nexport class A { x = 7; private y = 1; m(): void { secret() } }\n\
        export interface I { n: number }\nexport default secret(7);";
    let expected = [
        "export const f = (a: number = …): number =>",
        "export const K",
        "function g()",
        "export { g }",
        "export class A",
        "A: x",
        "A: m(): void",
        "export interface I",
        "I: n: number",
        "export default",
    ];
    check("a.ts", code, &expected);
}

#[test]
fn commonjs_shows_exports() {
    let code = "function f(a) { secret() }\nmodule.exports = { f, k: 7 };\nexports.g = function (b) { secret() };";
    check("a.js", code, &["function f(a)", "module.exports: f", "module.exports: k", "exports.g = function (b)"]);
}

#[test]
fn go_shows_capitalised_names() {
    let code = "package a\nconst Max = 7\ntype A struct {\n X int // secret\n y int\n}\ntype I interface { M() }\n\
        func (a *A) F(n int) int { return 7 }\nfunc g() {}\n";
    let expected = ["const Max", "type A struct", "A: X int", "type I interface", "I: M()", "func (a *A) F(n int) int"];
    check("a.go", code, &expected);
}

#[test]
fn java_shows_public_members() {
    let code = "public class A { public static final int MAX = 7; int y; @Tag(7) public int f(int n) { return 7; }\n\
        public enum E { ONE(7); E(int n) {} } }";
    let expected =
        ["public class A", "A: public static final int MAX", "A: public int f(int n)", "A: public enum E", "A.E: ONE"];
    check("A.java", code, &expected);
}

#[test]
fn a_test_file_shows_nothing() {
    check("tests/test_a.py", "def test_a(): pass", &[]);
}

#[test]
fn only_a_changed_signature_counts() {
    let old = "def same(a): return 1\ndef altered(a): pass\ndef gone(): pass\n";
    let new = "def altered(a, b): pass\ndef same(\n    a,\n): return 2\n";
    let expected = [
        Declaration { line: 1, text: "def altered(a, b)".to_owned(), is_removed: false },
        Declaration { line: 3, text: "def gone()".to_owned(), is_removed: true },
    ];
    assert_eq!(changed(&change("a.py", old, new)), expected);
}

#[test]
fn prose_or_layout_is_not_code() {
    for (path, old, new) in [
        ("README.md", "a", "b"),
        ("LICENSE-MIT", "a", "b"),
        ("a.py", "def f(a):\n    return a\n", "def f(\r\n  a,\r\n):\r\n  '''Doc.'''\r\n  return a  # why\r\n"),
        ("a.rs", "fn f() { g(1) }", "/// Doc.\nfn f() {\n    g(1)\n}\n"),
    ] {
        assert!(!changes_code(&change(path, old, new)), "{path}: {new}");
    }
}

#[test]
fn anything_else_is_code() {
    for (path, old, new) in [
        ("requirements.txt", "a", "b"),
        ("a.unknown", "a", "a "),
        ("a.py", "if a:\n    b()\nc()\n", "if a:\n    b()\n    c()\n"),
        ("a.py", "x = (1)", "x = (1,)"),
        ("a.js", "f('a b')", "f('a  b')"),
        ("a.go", "package a\n", "//go:build linux\npackage a\n"),
    ] {
        assert!(changes_code(&change(path, old, new)), "{path}: {new}");
    }
}
