//! The packet that follows a failed verification: what to fix, most severe first, within a bounded size.

use std::collections::HashSet;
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
        let mut shown = ShownOutput::default();
        let context = json!({
            "id": self.id,
            "title": self.brief.title,
            "round": self.round,
            "feedback": crate::plan::quote(self.feedback),
            "critical": self.group(Severity::Critical, &mut shown),
            "moderate": self.group(Severity::Moderate, &mut shown),
            "minor": self.group(Severity::Minor, &mut shown),
            "notes": self.group(Severity::Note, &mut shown),
            "ignored": text::some_of(self.ignored, 10),
        });
        super::CORRECTION.render(home, &context)
    }

    fn group(&self, severity: Severity, shown: &mut ShownOutput) -> Vec<Value> {
        let mut by_rule: Vec<(Rule, Vec<&Finding>)> = Vec::new();
        for finding in self.findings.iter().filter(|finding| finding.severity == severity) {
            match by_rule.iter_mut().find(|(rule, _)| *rule == finding.rule) {
                Some((_, findings)) => findings.push(finding),
                None => by_rule.push((finding.rule, vec![finding])),
            }
        }
        let mut entries = Vec::new();
        for (rule, findings) in by_rule {
            let (first, rest) = findings.split_at(findings.len().min(MOST_OF_A_RULE));
            entries.extend(first.iter().map(|finding| entry(finding, shown)));
            if !rest.is_empty() {
                let places = text::some_of(rest.iter().map(|f| f.place().unwrap_or_else(|| f.message.clone())), 20);
                let others = Finding::new(rule, format!("the same for {places}"), "Treat them as those above.");
                entries.push(entry(&others, shown));
            }
        }
        entries
    }
}

/// The lines of output that the packet has so far. A gate and a check often fail at the same test.
#[derive(Default)]
struct ShownOutput(HashSet<String>);

impl ShownOutput {
    /// All of `output`, or only its new lines if most of it has been shown.
    fn take_in<'o>(&mut self, output: &'o str) -> Vec<&'o str> {
        // Counts and times differ between two runs that say the same.
        let gist = |line: &str| line.trim().replace(|c: char| c.is_ascii_digit(), "");
        let all: Vec<_> = output.lines().collect();
        let mut new: Vec<_> = all.iter().copied().filter(|line| !self.0.contains(&gist(line))).collect();
        self.0.extend(all.iter().map(|line| gist(line)));
        if all.is_empty() || new.len() * 2 > all.len() {
            return all;
        }
        new.push("(The lines that are shown above are left out here.)");
        new
    }
}

fn entry(finding: &Finding, shown: &mut ShownOutput) -> Value {
    let output = shown.take_in(finding.output.as_deref().unwrap_or_default());
    // Indented, so that nothing in the output can close a code fence and pose as the packet.
    let indented: Vec<_> = output.iter().map(|line| format!("    {line}")).collect();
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

#[cfg(test)]
mod tests {
    use super::*;

    fn packet_with(outputs: &[&str]) -> String {
        let finding = |output: &&str| Finding {
            output: Some((*output).to_owned()),
            ..Finding::new(Rule::COMMAND_FAILED, "it failed", "Fix it.")
        };
        let findings: Vec<_> = outputs.iter().map(finding).collect();
        let brief = Brief::default();
        let correction =
            Correction { id: Id::default(), brief: &brief, round: 1, findings: &findings, feedback: "", ignored: &[] };
        correction.render(Path::new("/nowhere")).unwrap()
    }

    #[test]
    fn an_output_that_two_commands_give_is_shown_once() {
        let packet =
            packet_with(&["FAIL adds\nleft != right\n1 of 90 in 2 s", "FAIL adds\nleft != right\n1 of 1 in 1 s"]);
        assert_eq!(packet.matches("left != right").count(), 1, "{packet}");
    }

    #[test]
    fn another_failure_keeps_the_lines_that_it_shares() {
        let packet = packet_with(&["FAIL adds\nin calc.py\ntoo large", "FAIL divides\nin calc.py\nby zero"]);
        assert_eq!(packet.matches("in calc.py").count(), 2, "{packet}");
    }
}
