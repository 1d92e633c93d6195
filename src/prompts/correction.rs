//! The packet that follows a failed verification: what to fix, most severe first, within a bounded size.

use std::path::Path;

use serde_json::{Value, json};

use crate::model::{Finding, Id, Rule, Severity};
use crate::plan::Brief;
use crate::sys::error::Result;
use crate::text;

/// Findings of one rule beyond this are only named.
const MOST_OF_A_RULE: usize = 8;

pub struct Correction<'a> {
    pub id: Id,
    pub brief: &'a Brief,
    /// The round that failed.
    pub round: u32,
    pub findings: &'a [Finding],
    pub feedback: &'a str,
    /// Files of the worktree that git ignores, so that no gate saw them.
    pub ignored: &'a [String],
}

impl Correction<'_> {
    pub fn render(&self, home: &Path) -> Result<String> {
        let context = json!({
            "id": self.id,
            "title": self.brief.title,
            "round": self.round,
            "feedback": crate::plan::quote(self.feedback),
            "critical": self.group(Severity::Critical),
            "moderate": self.group(Severity::Moderate),
            "minor": self.group(Severity::Minor),
            "notes": self.group(Severity::Note),
            "ignored": text::some_of(self.ignored, 10),
        });
        super::CORRECTION.render(home, &context)
    }

    fn group(&self, severity: Severity) -> Vec<Value> {
        let mut by_rule: Vec<(Rule, Vec<&Finding>)> = Vec::new();
        for finding in self.findings.iter().filter(|finding| finding.severity == severity) {
            match by_rule.iter_mut().find(|(rule, _)| *rule == finding.rule) {
                Some((_, findings)) => findings.push(finding),
                None => by_rule.push((finding.rule, vec![finding])),
            }
        }
        let mut entries = Vec::new();
        for (rule, findings) in by_rule {
            let (shown, rest) = findings.split_at(findings.len().min(MOST_OF_A_RULE));
            entries.extend(shown.iter().copied().map(entry));
            if !rest.is_empty() {
                let places = text::some_of(rest.iter().map(|f| f.place().unwrap_or_else(|| f.message.clone())), 20);
                entries.push(entry(&Finding::new(
                    rule,
                    format!("the same for {places}"),
                    "Treat them as those above.",
                )));
            }
        }
        entries
    }
}

fn entry(finding: &Finding) -> Value {
    let output = finding.output.as_deref().unwrap_or_default();
    // Indented, so that nothing in the output can close a code fence and pose as the packet.
    let indented: Vec<_> = output.lines().map(|line| format!("    {line}")).collect();
    json!({
           "rule": finding.rule,
           "place": finding.place().unwrap_or_default(),
           "message": finding.message,
           "advice": finding.advice,
    "may_be_explained": finding.rule.may_be_explained(),
           "output": indented.join("\n"),
           "log": finding.log.as_deref().map(Path::to_string_lossy).unwrap_or_default(),
       })
}
