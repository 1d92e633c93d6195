//! Turns new marks into findings. A check that is silenced in many places of one file is one finding.

use std::collections::{BTreeMap, HashMap};

use super::excuse::Excuse;
use super::origin::Origin;
use super::{Mark, finding};
use crate::model::{Finding, Rule};
use crate::rules::FileChange;
use crate::rules::identity::{self, Extent};
use crate::text;

/// A check that one change silences more often than this is switched off, whatever reasons are given.
const MOST_REASONS: usize = 10;

pub fn findings(mut marks: Vec<(&FileChange, Mark)>) -> Vec<Finding> {
    let mut reasons = HashMap::new();
    for (_, mark) in marks.iter().filter(|(_, mark)| mark.excuse == Some(Excuse::Reason)) {
        *reasons.entry(mark.identity.clone()).or_insert(0) += 1;
    }
    for (_, mark) in &mut marks {
        if mark.excuse == Some(Excuse::Reason) && reasons[&mark.identity] > MOST_REASONS {
            mark.excuse = None;
        }
    }
    marks.sort_by_key(|(file, mark)| (&file.path, mark.rule, mark.lines.0));
    let files = marks.chunk_by(|(one, _), (other, _)| one.path == other.path);
    files.flat_map(|marks| in_file(marks[0].0, marks.iter().map(|(_, mark)| mark).collect())).collect()
}

/// `marks` are in the order of their rules and lines.
fn in_file(file: &FileChange, marks: Vec<&Mark>) -> Vec<Finding> {
    let origin = Origin::of(file);
    let mut causes: BTreeMap<_, Vec<&Mark>> = BTreeMap::new();
    for line in marks.chunk_by(|one, other| one.rule == other.rule && one.lines.0 == other.lines.0) {
        let rule = line[0].rule;
        let excuse = match origin {
            Origin::Minified => Some(Excuse::Minified),
            Origin::SaidToBeGenerated if rule == Rule::SUPPRESSION => Some(Excuse::Generated),
            // `None` is the least, so one mark with no excuse decides for its line.
            _ => line.iter().map(|mark| mark.excuse).min().flatten(),
        };
        let cause = match (excuse, rule) {
            (Some(Excuse::Reason | Excuse::Custom) | None, Rule::SUPPRESSION) => {
                text::join(line.iter().map(|mark| &mark.identity))
            }
            (Some(_), _) => String::new(),
            (None, _) => line[0].lines.0.to_string(),
        };
        causes.entry((rule, excuse, cause)).or_default().extend(line);
    }
    let mut findings: Vec<_> = causes.into_iter().map(|((_, excuse, _), marks)| one(file, &marks, excuse)).collect();
    findings.sort_by_key(|finding| finding.line);
    findings
}

fn one(file: &FileChange, marks: &[&Mark], excuse: Option<Excuse>) -> Finding {
    let first = marks[0];
    let mut found = finding(first.rule, &first.message).at(&file.path).on_lines(first.lines);
    let mut lines: Vec<_> = marks.iter().map(|mark| mark.lines.0).collect();
    lines.dedup();
    match &lines[1..] {
        [] => {}
        [line] => found.message += &format!(", also on line {line}"),
        more => found.message += &format!(", also on lines {}", text::some_of(more, 30)),
    }
    if let Some(excuse) = excuse {
        found.message += &format!("; {}", excuse.words());
        found = found.into_note();
    }
    let Some(source) = &file.new else { return found };
    let path = file.path.to_string_lossy();
    let extent = if first.rule == Rule::SUPPRESSION { Extent::Head } else { Extent::Statement };
    marks.iter().fold(found, |found, mark| {
        let code = identity::code_at(source, mark.lines.0, extent);
        found.identified_by(&[&path, &mark.function, &mark.identity, &code])
    })
}
