//! Adds to a brief's file, and leaves every other line as its author wrote it.

use super::brief::{EVIDENCE, LABELS, body_of, front_matter_start};
use super::{Id, fields, yaml};

/// `addition` must hold no label at the start of a line.
pub fn add_evidence(source: &str, addition: &str) -> String {
    let sections = fields::sections(&body_of(source), &LABELS);
    let mut lines: Vec<_> = source.lines().map(str::to_owned).collect();
    let Some(position) = sections.iter().position(|section| section.label == EVIDENCE) else {
        return source.to_owned();
    };
    let end = sections.get(position + 1).map_or(lines.len(), |next| next.line - 1);
    let last = lines[..end].iter().rposition(|line| !line.trim().is_empty()).unwrap_or_default();
    let old = &sections[position].text;
    match lines[last].trim_end().strip_suffix(old).filter(|_| fields::value(old).is_empty()) {
        Some(label) => lines[last] = format!("{label}{addition}"),
        None => lines.insert(last + 1, format!("\n{addition}")),
    }
    lines.join("\n") + "\n"
}

pub fn add_workers(source: &str, workers: &[Id]) -> String {
    let line = format!("workers: {}", yaml::inline(&workers));
    let Some(open) = front_matter_start(source) else { return format!("---\n{line}\n---\n{source}") };
    let mut lines: Vec<_> = source.split('\n').filter(|line| line.trim_end() != "workers: []").collect();
    lines.insert(open + 1, &line);
    lines.join("\n")
}
