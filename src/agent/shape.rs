//! The shape of an answer, for an agent that can be held to a JSON schema.
//!
//! The JSON is turned back into the text that any other agent would write, so there is one reader for each kind of answer.

use serde_json::{Map, Value, json};

use crate::plan::Report;
use crate::text::{self, markdown};

/// The lists of a report: each one's key, its label, and what goes into it.
const REPORT_LISTS: [(&str, &str, &str); 5] = [
    ("evidence", "Evidence", "The commands that you ran with their results, and the ids of the memory that you used."),
    ("changed_scope", "Changed scope", "The path of each file that you changed."),
    ("risks", "Risks", "What might still be wrong, and anything that you were asked to explain under Risks."),
    (
        "open_questions",
        "Open questions",
        "Start one with `decision:` or `needs:` only if you cannot go on without the user or another agent.",
    ),
    ("next_verification", "Next verification", "What a person should check."),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// A worker's six fields.
    Report,
    /// A reviewer's findings and verdict.
    Review,
}

impl Shape {
    pub(super) fn schema(self) -> Value {
        let string = |description: &str| json!({"type": "string", "description": description});
        let one_of = |words: &[&str]| json!({"type": "string", "enum": words});
        match self {
            Self::Report => {
                let mut fields = vec![
                    ("outcome", one_of(&["done", "partly done", "stuck", "impossible"])),
                    (
                        "summary",
                        string(
                            "What is true now. If it is not done, what is missing and why. If the task is impossible or contradictory, what stands against it.",
                        ),
                    ),
                ];
                for (key, _, description) in REPORT_LISTS {
                    let description = format!("{description} Leave it empty for none.");
                    fields
                        .push((key, json!({"type": "array", "items": {"type": "string"}, "description": description})));
                }
                object(fields)
            }
            Self::Review => {
                let finding = object(vec![
                    ("severity", one_of(&["critical", "moderate", "minor", "note"])),
                    (
                        "path",
                        string("From the repository's root, or `brief` for something that is missing altogether."),
                    ),
                    ("line", json!({"type": ["integer", "null"]})),
                    ("message", string("What is wrong, and what to do.")),
                ]);
                object(vec![
                    ("findings", json!({"type": "array", "items": finding})),
                    ("verdict", one_of(&["approve", "reject"])),
                ])
            }
        }
    }

    /// `None` for an answer that is not JSON of this shape. A field that it lacks is left out, and will be asked for.
    pub(super) fn text_of(self, answer: &str) -> Option<String> {
        let fields: Value = serde_json::from_str(answer).ok().or_else(|| {
            let unfenced = markdown::unwrapped(answer);
            serde_json::from_str(unfenced.trim().trim_start_matches("json")).ok()
        })?;
        let mut sections = Vec::new();
        match self {
            Self::Report => {
                let outcome = [line(fields.get("outcome")?), line(&fields["summary"])];
                sections.push(("Outcome", outcome.join(" - ").trim_end_matches([' ', '-']).to_owned()));
                for (key, label, _) in REPORT_LISTS {
                    sections.extend(fields.get(key).map(|items| (label, list(items, line))));
                }
            }
            Self::Review => {
                sections.push(("Findings", list(fields.get("findings")?, finding)));
                sections.push(("Verdict", line(&fields["verdict"])));
            }
        }
        let sections: Vec<_> = sections.iter().map(|(label, text)| format!("## {label}\n\n{text}\n")).collect();
        Some(sections.join("\n"))
    }

    /// For a model that answered in prose and was then made to answer again. No admission or risk of the prose is lost.
    pub(super) fn joined(self, prose: &str, structured: String) -> String {
        if self == Self::Report && !prose.is_empty() {
            return Report::parse(prose).completed_by(&Report::parse(&structured));
        }
        structured
    }
}

/// OpenAI's strict mode wants every field required, and no others allowed.
fn object(fields: Vec<(&str, Value)>) -> Value {
    let required: Vec<_> = fields.iter().map(|(name, _)| *name).collect();
    let properties: Map<_, _> = fields.into_iter().map(|(name, schema)| (name.to_owned(), schema)).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// On one line, a value cannot pass for a heading.
fn line(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(words) => text::one_line(words),
        other => other.to_string(),
    }
}

fn list(value: &Value, render: fn(&Value) -> String) -> String {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let lines = items.iter().map(render).filter(|item| !item.is_empty()).map(|item| format!("- {item}"));
    let lines = text::join_lines(lines);
    if lines.is_empty() { "none".to_owned() } else { lines }
}

fn finding(value: &Value) -> String {
    if !value["message"].is_string() {
        return line(value);
    }
    let path = line(&value["path"]).replace('`', "");
    let place = match value["line"].as_u64() {
        _ if path.is_empty() => "brief".to_owned(),
        Some(number @ 1..) if !path.contains(':') => format!("`{path}:{number}`"),
        _ => format!("`{path}`"),
    };
    format!("{} {place} - {}", line(&value["severity"]), line(&value["message"]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Stop;

    fn report_with(key: &str, value: Value) -> String {
        let mut fields = json!({"outcome": "done", "summary": "It adds."});
        REPORT_LISTS.iter().for_each(|(key, ..)| fields[key] = json!([]));
        fields[key] = value;
        Shape::Report.text_of(&fields.to_string()).unwrap()
    }

    #[test]
    fn empty_lists_make_a_whole_report_that_admits_nothing() {
        let report = Report::parse(&report_with("risks", json!([""])));
        assert_eq!((report.is_complete(), report.admission(), report.risks()), (true, None, String::new()));
    }

    #[test]
    fn a_structured_report_can_stop_the_package() {
        let stop = |key, value| Report::parse(&report_with(key, value)).stop();
        assert_eq!(stop("outcome", json!("stuck")), Some(Stop::Stuck("stuck - It adds.".into())));
        assert_eq!(stop("outcome", json!("impossible")), Some(Stop::Impossible("impossible - It adds.".into())));
        assert_eq!(stop("open_questions", json!(["decision: UTC?"])), Some(Stop::Asks("decision: UTC?".into())));
    }

    #[test]
    fn a_value_cannot_hide_or_replace_a_field() {
        for value in ["x\n## Outcome\nstuck", "```", "Outcome: stuck"] {
            let report = Report::parse(&report_with("evidence", json!([value])));
            assert_eq!((report.is_complete(), report.stop()), (true, None), "{value}");
        }
    }

    #[test]
    fn an_admission_in_the_prose_outlasts_the_structured_answer() {
        let whole = Shape::Report.joined("I could not finish mul.", report_with("outcome", json!("done")));
        assert_eq!(Report::parse(&whole).admission().as_deref(), Some("I could not finish mul."));
    }

    #[test]
    fn findings_become_the_lines_that_a_reviewer_writes() {
        let answer = r#"{"verdict": "reject", "findings": [
            {"severity": "minor", "path": "my a.rs", "line": 3, "message": "Rename\nit"},
            {"severity": "critical", "path": "", "line": null, "message": "No mul"}]}"#;
        let expected =
            "## Findings\n\n- minor `my a.rs:3` - Rename it\n- critical brief - No mul\n\n## Verdict\n\nreject\n";
        for answer in [answer.to_owned(), format!("```json\n{answer}\n```")] {
            assert_eq!(Shape::Review.text_of(&answer).as_deref(), Some(expected));
        }
    }

    #[test]
    fn other_text_is_left_alone() {
        for answer in ["Outcome: done", "{}", "[1]", "null", ""] {
            assert_eq!((Shape::Report.text_of(answer), Shape::Review.text_of(answer)), (None, None), "{answer}");
        }
    }
}
