//! Files of recorded output. A rewritten entry is a changed expectation; a new one, or a moved file, is not.

use std::collections::{HashMap, HashSet};

use super::compare::advice;
use super::paths::is_snapshot;
use crate::model::{Finding, Rule};
use crate::rules::FileChange;
use crate::text;

pub fn findings(files: &[FileChange]) -> Vec<Finding> {
    let rewritten = files.iter().filter(|file| is_snapshot(&file.path)).filter_map(|file| {
        let old = entries(&file.old.as_ref()?.text);
        let new = entries(&file.new.as_ref()?.text);
        let old: HashMap<_, _> = old.iter().map(|entry| (entry.name, &entry.lines)).collect();
        let changed: Vec<_> =
            new.iter().filter(|entry| old.get(entry.name).is_some_and(|lines| **lines != entry.lines)).collect();
        let line = changed.first()?.line;
        let line = file.added_lines().map(|(number, _)| number).find(|number| *number >= line).unwrap_or(line);
        let names: HashSet<_> = changed.iter().map(|entry| entry.name).collect();
        let message = match names.contains("") {
            true => "the recorded output was rewritten".to_owned(),
            false => format!(
                "{}: the recorded output was rewritten",
                text::some_of(changed.iter().map(|entry| format!("`{}`", text::clip(entry.name, 200))), 10)
            ),
        };
        let rule = Rule::EXPECTATION_CHANGED;
        let finding = Finding::new(rule, message, advice(rule)).at(&file.path).on_lines((line, line));
        Some(changed.iter().fold(finding, |finding, entry| {
            finding.identified_by(&[entry.name, &old[entry.name].join("\n"), &entry.lines.join("\n")])
        }))
    });
    rewritten.collect()
}

struct Snapshot<'a> {
    name: &'a str,
    line: usize,
    lines: Vec<&'a str>,
}

/// Jest, vitest and syrupy keep many named entries in a file. Any other file is one entry, after insta's header.
fn entries(text: &str) -> Vec<Snapshot<'_>> {
    let mut entries = vec![Snapshot { name: "", line: 1, lines: Vec::new() }];
    let header = if text.starts_with("---") { text.lines().skip(1).position(|line| line == "---") } else { None };
    for (number, line) in (1..).zip(text.lines()).skip(header.map_or(0, |end| end + 2)) {
        let exported = line.strip_prefix("exports[`").and_then(|rest| rest.split_once("`]"));
        let (name, content) = exported.map_or((line.strip_prefix("# name: "), line), |(name, rest)| (Some(name), rest));
        entries.extend(name.map(|name| Snapshot { name, line: number, lines: Vec::new() }));
        if let Some(entry) = entries.last_mut()
            && !content.trim().is_empty()
        {
            entry.lines.push(content.trim_end());
        }
    }
    // What stands before the first named entry is the tool's own heading.
    entries.split_off(usize::from(entries.len() > 1))
}
