//! The rules through their public interface, as tables.

mod changes;
mod flagged;
mod kept;
mod removal;

use super::*;

/// The findings for a new file, each as `line-end_line rule`.
fn check(path: &str, text: &str, level: Level) -> Vec<String> {
    shown(&findings(&[FileChange::new(path, None, Some(text.to_owned()))], level))
}

fn shown(findings: &[Finding]) -> Vec<String> {
    let show = |finding: &Finding| format!("{}-{} {}", finding.line.unwrap(), finding.end_line.unwrap(), finding.rule);
    findings.iter().map(show).collect()
}

/// A file in each language with `comment` inside a function, on line 2, above a call of `send_report(user)`.
fn in_every_language(comment: &str) -> Vec<(&'static str, String)> {
    let languages = [
        ("a.rs", "fn f() {", "//", "send_report(user);\n}"),
        ("a.py", "def f():", "#", "send_report(user)"),
        ("a.js", "function f() {", "//", "sendReport(user);\n}"),
        ("a.ts", "function f(): void {", "//", "sendReport(user);\n}"),
        ("a.tsx", "const f = () => {", "//", "sendReport(user);\n};"),
        ("a.go", "package a; func f() {", "//", "sendReport(user)\n}"),
        ("A.java", "class A { void f() {", "//", "sendReport(user);\n} }"),
        ("a.c", "void f(void) {", "//", "send_report(user);\n}"),
        ("a.cpp", "void A::f() {", "//", "SendReport(user);\n}"),
        ("A.cs", "class A { void F() {", "//", "SendReport(user);\n} }"),
        ("a.rb", "def f", "#", "send_report(user)\nend"),
        ("a.sh", "f() {", "#", "send_report \"$user\"\n}"),
    ];
    let file = |(path, head, marker, tail)| {
        let lines: String = comment.lines().map(|line| format!("    {marker} {line}\n")).collect();
        (path, format!("{head}\n{lines}    {tail}\n"))
    };
    languages.into_iter().map(file).collect()
}
