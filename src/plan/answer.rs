//! An adviser's answer: named sections of Markdown, as a model writes them or a chat window copies them.

use super::fields::{self, label};
use crate::text;

pub struct Answer(Vec<(&'static str, Option<String>)>);

impl Answer {
    /// Of a repeated section the last counts.
    pub fn parse(source: &str, names: &[&'static str]) -> Self {
        let labels: Vec<_> = names.iter().map(|name| label(name, name)).collect();
        // Text that was copied from a rendered page has lost the marks of its headings.
        let as_heading = |line: &str| {
            let bare = line
                .split(" (")
                .next()
                .filter(|_| line.trim_end_matches(['*', ':', ' ']).ends_with(')'))
                .unwrap_or(line);
            let bare = bare.trim_matches(|c: char| !c.is_alphabetic());
            let name = names.iter().find(|name| name.eq_ignore_ascii_case(bare) && !line.trim_start().starts_with('>'));
            name.map_or_else(|| line.to_owned(), |name| format!("## {name}"))
        };
        let source = source.lines().map(as_heading).collect::<Vec<_>>().join("\n");
        let mut sections = fields::sections(&source, &labels);
        if sections.is_empty() {
            let unfenced: Vec<_> = source.lines().filter(|line| !line.starts_with("```")).collect();
            sections = fields::sections(&unfenced.join("\n"), &labels);
        }
        let mut found: Vec<_> = names.iter().map(|name| (*name, None)).collect();
        for section in sections {
            found[section.label].1 =
                Some(section.text.trim_end_matches(['-', '\n']).to_owned()).filter(|text| !text.is_empty());
        }
        Self(found)
    }

    /// The error is for the agent to read.
    pub fn whole(source: &str, names: &[&'static str]) -> Result<Self, String> {
        let answer = Self::parse(source, names);
        match text::join(answer.missing()) {
            missing if missing.is_empty() => Ok(answer),
            missing => Err(format!(
                "these sections are missing or empty: {missing}. Give each as a `## ` heading; an empty one says `none`"
            )),
        }
    }

    pub fn missing(&self) -> Vec<&'static str> {
        self.0.iter().filter(|(_, text)| text.is_none()).map(|(name, _)| *name).collect()
    }

    /// Empty where the section is missing or says `none`.
    pub fn text(&self, name: &str) -> String {
        self.0
            .iter()
            .find(|(known, _)| *known == name)
            .and_then(|(_, text)| text.as_deref())
            .map(fields::value)
            .unwrap_or_default()
    }

    /// The outermost items of a section's list, each with what is indented below it.
    pub fn items(&self, name: &str) -> Vec<String> {
        outer_items(&self.text(name))
    }

    /// The sections under headings of the third level, with their own headings below that.
    pub fn render(&self) -> String {
        let section = |(name, text): &(&str, Option<String>)| {
            let mut fences = fields::Fences::default();
            let lower = |line| {
                if !fences.hold(line) && str::starts_with(line, '#') {
                    format!("#### {}", line.trim_start_matches(['#', ' ']))
                } else {
                    line.to_owned()
                }
            };
            Some(format!("### {name}\n\n{}", text::join_lines(text.as_ref()?.lines().map(lower))))
        };
        self.0.iter().filter_map(section).collect::<Vec<_>>().join("\n\n")
    }
}

/// In a numbered list, all up to the next number belongs to an item, and so does all in a code fence.
pub fn outer_items(list: &str) -> Vec<String> {
    let is_numbered = |line: &str| {
        let line = line.trim_start_matches(['#', '*', ' ']);
        let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
        rest.len() < line.len() && rest.starts_with(['.', ')']) && rest[1..].starts_with([' ', '*', '\t'])
    };
    let indent = |line: &str| line.len() - line.trim_start().len();
    let margin = list.lines().skip(1).filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    let has_numbers = list.lines().any(|line| indent(line) <= margin && is_numbered(line));
    let (mut items, mut fences) = (Vec::<String>::new(), fields::Fences::default());
    for line in list.lines().filter(|line| !line.trim().is_empty()) {
        let is_outer = !fences.hold(line) && indent(line) <= if has_numbers { margin } else { 0 };
        let is_bullet = line.starts_with(['-', '*', '+', '•']);
        let opens = is_outer
            && if has_numbers { is_numbered(line) } else { is_bullet || !list.starts_with(['-', '*', '+', '•']) };
        match items.last_mut() {
            Some(last) if !opens => last.extend([" ", line.trim()]),
            None if !opens => {}
            _ if has_numbers => {
                items.push(line.split_once(['.', ')']).map_or(line, |(_, rest)| rest).trim().to_owned())
            }
            _ => items.extend(fields::items(line)),
        }
    }
    items.retain(|item| !fields::value(item).is_empty());
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sections_and_steps_survive_a_chat_window() {
        for source in [
            "Sure!\n\nSummary\nFine.\nSteps (numbered)\nDo these:\n1. One\n- more\n2) Two\n",
            "```markdown\n## 1. Summary\nFine.\n\n---\n### 🛠 **Steps:**\n- One\n  - more\n- Two\n```",
        ] {
            let answer = Answer::whole(source, &["Summary", "Steps"]).unwrap();
            assert_eq!(
                (&*answer.text("Summary"), answer.items("Steps")),
                ("Fine.", vec!["One - more".into(), "Two".into()])
            );
        }
    }
}
