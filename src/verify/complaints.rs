//! Reads a linter's output as complaints, each in a file. It takes the JSON of ruff, mypy, eslint, clippy and go vet,
//! and the text of any tool that names a file.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::excerpt::is_progress;
use crate::exec::results::console::without_prefix;
use crate::text::{self, pattern};

/// How many lines after a complaint may explain it.
const EXPLANATION: usize = 4;

#[derive(Debug)]
pub struct Complaint {
    /// `None` for a line that names no file, and is not known to be mere context.
    pub file: Option<String>,
    /// Without the numbers that shift when code moves.
    pub message: String,
    /// What the agent is shown.
    pub shown: String,
}

static CONTEXT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        // Source shown around a complaint, and help about it.
        r"^\s*(?:[0-9]+\s*)?\||^\s*[0-9]+ [-+~] |^\s*= (?:note|help):|^\s*(?:help|note):|: note: |^\s*\.\.\.|^\s*[\^~]+$",
        // Totals and timings.
        r"|(?i:^\W*(?:found |checked )?[0-9]+ (?:errors?|warnings?|problems?|issues?|files?|fixable)\b)",
        r"|^(?:No fixes available|\[warn\] Code style issues|Your code has been rated|Done in |make(?:\[[0-9]+\])?: )",
        r"|^(?:error: could not compile|warning: build failed|warning: `.*` .*generated|npm (?:error|ERR!|notice) )",
    ))
});

pub fn read(output: &str) -> Vec<Complaint> {
    let lines: Vec<_> = output.lines().map(without_prefix).collect();
    let lines: Vec<&str> = lines.iter().map(|line| &**line).collect();
    let mut complaints = Vec::new();
    let mut reader = TextReader { lines: &lines, heading: None, in_diff: false };
    let mut index = 0;
    while index < lines.len() {
        if let Some((value, length)) = json_at(&lines[index..]) {
            complaints.extend(from_json(&value));
            index += length;
        } else {
            complaints.extend(reader.complaint(index));
            index += 1;
        }
    }
    complaints
}

/// The value that starts here, and how many lines it takes.
fn json_at(lines: &[&str]) -> Option<(Value, usize)> {
    let length = match lines[0] {
        "{" => lines.iter().position(|line| *line == "}")? + 1,
        line if line.starts_with(['{', '[']) => 1,
        _ => return None,
    };
    let value: Value = serde_json::from_str(&lines[..length].concat()).ok()?;
    is_known(&value).then_some((value, length))
}

fn is_known(value: &Value) -> bool {
    let is_eslint = value.as_array().is_some_and(|files| files.iter().all(|file| file["messages"].is_array()));
    let is_go_vet = value.as_object().is_some_and(|packages| packages.values().all(Value::is_object));
    is_eslint || is_go_vet || value["reason"].is_string() || value["message"].is_string()
}

fn from_json(value: &Value) -> Vec<Complaint> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let mut found = Vec::new();
    if let Some(files) = value.as_array() {
        // eslint's warnings fail it only under `--max-warnings`, which shows when there is no error.
        let has_errors = files.iter().any(|file| file["errorCount"] != 0);
        for file in files {
            for message in list(&file["messages"]).iter().filter(|message| !has_errors || message["severity"] == 2) {
                found.push(reported(&file["filePath"], &message["line"], &message["ruleId"], &message["message"]));
            }
        }
    } else if value["reason"].is_string() {
        let message = &value["message"];
        if let Some(span) = list(&message["spans"]).iter().find(|span| span["is_primary"] == true) {
            found.push(reported(
                &span["file_name"],
                &span["line_start"],
                &message["code"]["code"],
                &message["message"],
            ));
        }
    } else if value["filename"].is_string() {
        found.push(reported(&value["filename"], &value["location"]["row"], &value["code"], &value["message"]));
    } else if value["message"].is_string() {
        if value["severity"] != "note" {
            found.push(reported(&value["file"], &value["line"], &value["code"], &value["message"]));
        }
    } else {
        let analyzers = value.as_object().into_iter().flatten().filter_map(|(_, package)| package.as_object());
        for (analyzer, diagnostics) in analyzers.flatten() {
            for diagnostic in list(diagnostics) {
                let mut place = diagnostic["posn"].as_str().unwrap_or_default().split(':').map(Value::from);
                let file = place.next().unwrap_or_default();
                let line = place.next().unwrap_or_default();
                found.push(reported(&file, &line, &analyzer.as_str().into(), &diagnostic["message"]));
            }
        }
    }
    found
}

fn reported(file: &Value, line: &Value, rule: &Value, message: &Value) -> Complaint {
    let text = |value: &Value| match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    };
    Complaint {
        file: file.as_str().map(str::to_owned),
        message: format!("{} {}", text(rule), without_numbers(&text(message))),
        shown: format!("{}:{}: {} {}", text(file), text(line), text(rule), text(message)),
    }
}

struct TextReader<'a> {
    lines: &'a [&'a str],
    /// The file that was last named on a line of its own, or above a diff.
    heading: Option<String>,
    in_diff: bool,
}

impl TextReader<'_> {
    fn complaint(&mut self, index: usize) -> Option<Complaint> {
        static ARROW: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*--> (.+?):[0-9]+"));
        static UNDER_HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s+[0-9]+:[0-9]+\s|\^-*\^? SC[0-9]+"));
        let line = self.lines[index];
        let next = self.lines.get(index + 1).copied().unwrap_or_default();
        let starts_diff = line.starts_with("Diff in ") || line.starts_with("@@ ");
        self.in_diff = starts_diff || (self.in_diff && line.starts_with([' ', '+', '-']));
        let is_context = (self.in_diff && line.starts_with(' ')) || CONTEXT.is_match(line) || is_progress(line);
        if is_context || line.trim().is_empty() || ARROW.is_match(line) {
            return None;
        }

        let mut message = line.to_owned();
        let file = if let Some(found) = ARROW.captures(next) {
            Some(found[1].to_owned())
        } else if UNDER_HEADING.is_match(line) || (self.in_diff && !line.starts_with("Diff in ")) {
            message = message.replace(['^', '-'], "");
            self.heading.clone()
        } else if let Some(place) = file_in(line) {
            self.heading = Some(line[place.clone()].trim_start_matches("./").to_owned());
            message.replace_range(place, "");
            self.heading.clone()
        } else {
            None
        };
        let mut shown = vec![line];
        if file.is_some() && !self.in_diff {
            let explains =
                |line: &&&str| ARROW.is_match(line) || !(file_in(line).is_some() || UNDER_HEADING.is_match(line));
            shown.extend(self.lines[index + 1..].iter().take(EXPLANATION).take_while(explains));
        }
        Some(Complaint { file, message: without_numbers(&message), shown: shown.join("\n") })
    }
}

/// Where a line names the file that it complains of. A file that a sentence merely mentions does not count.
fn file_in(line: &str) -> Option<Range<usize>> {
    static FORMS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [
            r"^\s*(?:\[\w+\] |Diff in )?([^\s:]*[A-Za-z][^\s:]*|[\w./-]+/[^:]+\.\w+)(?::\[?[0-9]+|\([0-9]+,[0-9]+\):)",
            r"^(?:\[warn\] |(?i:would reformat):? |--- |\+\+\+ |In |Diff in |ERROR: )(\S*[./]\S*)",
            r"^([\w@.-]*(?:/[\w@.-]+)+|[\w.-]+\.[A-Za-z]\w*)$",
            r"^([\w@.-]*(?:/[\w@.-]+)+|[\w.-]+\.[A-Za-z]\w*):",
        ]
        .map(pattern)
    });
    FORMS.iter().find_map(|form| Some(form.captures(line)?.get(1)?.range()))
}

fn without_numbers(message: &str) -> String {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[0-9]+(?:\.[0-9]+)?(?:m?s)?\b"));
    text::one_line(&NUMBER.replace_all(message, "0"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_gives_its_file() {
        for (output, file) in [
            ("a.py:1:2: F401 unused", Some("a.py")),
            ("src/a.ts(3,1): error TS2322: no", Some("src/a.ts")),
            ("error: unused `a`\n --> src/a.rs:3:9\n  |\n3 | let a = 1;", Some("src/a.rs")),
            ("src/a.js\n  1:7  error  unused  no-unused-vars", Some("src/a.js")),
            ("Diff in src/a.rs:3:\n context\n-old\n+new", Some("src/a.rs")),
            ("Would reformat: a.py", Some("a.py")),
            ("[WARN] src/A.java:[3,1] no", Some("src/A.java")),
            (r#"{"filename": "a.py", "code": "F401", "message": "unused", "location": {"row": 1}}"#, Some("a.py")),
            ("{\n\t\"p\": {\"printf\": [{\"posn\": \"a.go:3:2\", \"message\": \"no\"}]}\n}", Some("a.go")),
            ("cannot read setup.cfg", None),
            ("12:30:01 started", None),
        ] {
            let complaints = read(output);
            assert!(!complaints.is_empty(), "{output}");
            assert!(complaints.iter().all(|complaint| complaint.file.as_deref() == file), "{complaints:?}");
        }
    }
}
