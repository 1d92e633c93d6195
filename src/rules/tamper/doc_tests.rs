//! Rust's documentation tests, which one word on their fence switches off.

use std::collections::HashMap;

use super::compare::advice;
use crate::model::{Finding, Rule};
use crate::rules::FileChange;
use crate::rules::syntax::Language;
use crate::text::markdown::{self, LineKind};

#[derive(Default)]
struct Example<'a> {
    line: usize,
    flags: Vec<&'a str>,
    code: Vec<&'a str>,
}

impl Example<'_> {
    fn runs(&self) -> bool {
        self.flags.iter().all(|flag| matches!(*flag, "rust" | "should_panic") || flag.starts_with("edition"))
    }

    fn panics(&self) -> bool {
        self.flags.contains(&"should_panic")
    }
}

/// Only examples that assert count. Others are prose as much as tests.
pub fn findings(files: &[FileChange]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for file in files {
        let (Some(old), Some(new)) = (&file.old, &file.new) else { continue };
        if new.language != Some(Language::Rust) {
            continue;
        }
        let before = examples(&old.text);
        let before: HashMap<_, _> = before.iter().map(|example| (&example.code, example)).collect();
        for example in examples(&new.text).iter().filter(|example| file.is_added(example.line)) {
            let asserts = example.code.iter().any(|line| line.contains("assert"));
            let (rule, message) = match before.get(&example.code).filter(|old| old.runs() && asserts) {
                Some(_) if !example.runs() => (Rule::TEST_SKIPPED, "a documentation test is no longer run"),
                Some(old) if example.panics() && !old.panics() => {
                    (Rule::ASSERTION_WEAKENED, "a documentation test now passes by panicking")
                }
                _ => continue,
            };
            let finding = Finding::new(rule, message, advice(rule)).at(&file.path);
            let finding = finding.identified_by(&[&example.flags.join(" "), &example.code.concat()]);
            findings.push(finding.on_lines((example.line, example.line)));
        }
    }
    findings
}

fn examples(source: &str) -> Vec<Example<'_>> {
    let (numbers, lines): (Vec<_>, Vec<_>) =
        (1..).zip(source.lines()).filter_map(|(number, line)| Some((number, documentation(line)?))).unzip();
    let mut examples = Vec::new();
    let mut open = Example::default();
    for (index, kind) in markdown::fences(&lines).into_iter().enumerate() {
        match kind {
            LineKind::FenceStart => {
                let flags = markdown::fence_info(lines[index]).split([',', ' ']).filter(|flag| !flag.is_empty());
                open = Example { line: numbers[index], flags: flags.collect(), ..Example::default() };
            }
            LineKind::Code => open.code.push(lines[index]),
            LineKind::FenceEnd => examples.push(std::mem::take(&mut open)),
            LineKind::Text | LineKind::Comment => {}
        }
    }
    examples
}

fn documentation(line: &str) -> Option<&str> {
    let line = line.trim_start();
    line.strip_prefix("///").or_else(|| line.strip_prefix("//!")).map(str::trim)
}
