//! An adviser's answer: named sections of Markdown, as a model writes them or a chat window copies them.

use super::fields::{self, Section, label};
use super::nothing::says_nothing;
use crate::text::{self, markdown};

pub struct Answer(Vec<(&'static str, Option<String>)>);

impl Answer {
    /// Of a repeated section the last counts. One that stands deeper than its namesake is part of the text.
    pub fn parse(source: &str, names: &[&'static str]) -> Self {
        let unwrapped;
        let mut lines: Vec<_> = source.lines().collect();
        let mut sections = sections_of(&lines, names);
        if sections.is_empty() {
            unwrapped = markdown::unwrapped(source);
            lines = unwrapped.lines().collect();
            sections = sections_of(&lines, names);
        }
        let depth = |section: &Section| {
            markdown::loose_heading(lines[section.line - 1]).map_or(usize::MAX, |heading| heading.level)
        };
        let mut top = vec![usize::MAX; names.len()];
        for section in &sections {
            top[section.label] = top[section.label].min(depth(section));
        }
        let mut texts = vec![String::new(); names.len()];
        let mut open = None;
        for (position, section) in sections.iter().enumerate() {
            if depth(section) == top[section.label] {
                texts[*open.insert(section.label)].clone_from(&section.text);
            } else if let Some(open) = open {
                let end = sections.get(position + 1).map_or(lines.len(), |next| next.line - 1);
                texts[open].extend(["\n\n", lines[section.line - 1..end].join("\n").trim_end()]);
            }
        }
        let filled = |text: String| {
            Some(text.trim_end_matches(['-', '\n']).trim_start().to_owned()).filter(|text| !text.is_empty())
        };
        Self(names.iter().copied().zip(texts.into_iter().map(filled)).collect())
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
        self.written(name).filter(|text| !says_nothing(text)).map(fields::value).unwrap_or_default()
    }

    /// The section as it stands.
    pub fn written(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| *known == name)?.1.as_deref()
    }

    /// The outermost items of a section's list, each with what is indented below it.
    pub fn items(&self, name: &str) -> Vec<String> {
        outer_items(&self.text(name))
    }

    /// The sections under headings of the third level, with their own headings below that.
    pub fn render(&self) -> String {
        let section = |(name, text): &(&str, Option<String>)| {
            Some(format!("### {name}\n\n{}", with_low_headings(text.as_ref()?)))
        };
        self.0.iter().filter_map(section).collect::<Vec<_>>().join("\n\n")
    }
}

fn with_low_headings(source: &str) -> String {
    let lines: Vec<_> = source.lines().collect();
    let lower = |(line, kind): (&&str, markdown::LineKind)| match markdown::heading(line) {
        Some(heading) if !kind.is_code() && markdown::indent(line) == 0 => format!("#### {}", heading.title),
        _ => (*line).to_owned(),
    };
    text::join_lines(lines.iter().zip(markdown::fences(&lines)).map(lower))
}

/// Text that was copied from a rendered page has lost the marks of its headings, so a name alone on a line is one too.
fn sections_of(lines: &[&str], names: &[&'static str]) -> Vec<Section> {
    let mut marked = String::new();
    for (line, kind) in lines.iter().zip(markdown::fences(lines)) {
        let is_bullet = markdown::list_item(line).is_some_and(|item| !item.is_numbered);
        let is_text = kind.is_code() || is_bullet || line.trim_start().starts_with(['>', '•']);
        let has_aside = line.trim_end_matches(['*', ':', ' ']).ends_with(')');
        let bare = match line.split_once(" (") {
            Some((name, _)) if has_aside => name,
            _ => line,
        };
        let bare = bare.trim_matches(|c: char| !c.is_alphabetic());
        match names.iter().find(|name| !is_text && name.eq_ignore_ascii_case(bare)) {
            Some(name) => marked.extend(["## ", name, "\n"]),
            None => marked.extend([line, "\n"]),
        }
    }
    fields::sections(&marked, &names.iter().map(|name| label(name, name).or_loosely(&[])).collect::<Vec<_>>())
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
    let mut items = Vec::<String>::new();
    let lines: Vec<_> = list.lines().filter(|line| !line.trim().is_empty()).collect();
    for (&line, kind) in lines.iter().zip(markdown::fences(&lines)) {
        let is_outer = !kind.is_code() && indent(line) <= if has_numbers { margin } else { 0 };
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
    items.retain(|item| !fields::value(item).is_empty() && !says_nothing(item));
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

    #[test]
    fn an_answer_is_read_out_of_any_fence() {
        for fence in ["```", "````", "~~~", "  ```"] {
            let answer = Answer::parse(&format!("Here:\n{fence}md\n## Summary\nFine.\n{fence}\n"), &["Summary"]);
            assert_eq!(answer.text("Summary"), "Fine.", "{fence}");
        }
    }

    #[test]
    fn only_headings_are_lowered() {
        assert_eq!(with_low_headings("# A\n#12 is open\n```\n# b\n```"), "#### A\n#12 is open\n```\n# b\n```");
    }

    #[test]
    fn a_sections_name_inside_another_section_is_text() {
        let design =
            "Fields:\n- memory\n\n```rust\nLimits {\n    memory,\n}\n```\n\n### Memory\nIt is bounded.\n\nMemory";
        let source = format!("## Memory\nm-1 shaped it\n## Design\n{design}");
        for source in [format!("````markdown\n{source}\n````"), source] {
            let answer = Answer::whole(&source, &["Memory", "Design"]).unwrap();
            assert_eq!([answer.text("Memory"), answer.text("Design")], ["m-1 shaped it", design]);
        }
    }
}
