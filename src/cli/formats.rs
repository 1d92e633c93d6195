//! The findings of `check` and `slop`: as a compiler prints them, as SARIF, or as GitHub annotations.

use std::collections::HashMap;

use serde::Serialize;

use super::{Out, json, out};
use crate::model::{Finding, Rule, Severity};
use crate::ops::check::Checked;
use crate::text::{self, secret};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Sarif,
    Github,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Answer {
    /// All findings, including notes.
    findings: Vec<json::FindingJson>,
}

impl Answer {
    pub fn new(findings: &[Finding]) -> Self {
        Self { findings: json::findings(findings) }
    }
}

/// Returns the exit code.
pub fn print(checked: &Checked, format: Format, out: &Out) -> u8 {
    let findings = &checked.findings;
    let blocking = findings.iter().filter(|finding| finding.blocks()).count();
    match format {
        _ if out.is_json => out.json(Answer::new(findings)),
        Format::Sarif => out.say(&format!("{:#}", out::to_value(sarif::Log::new(findings)))),
        Format::Github => {
            for finding in findings {
                out.say(&annotation(finding));
            }
        }
        Format::Text => {
            let mut lines = HashMap::new();
            for finding in findings {
                let source = || {
                    checked
                        .sources
                        .file_of(finding)
                        .iter()
                        .flat_map(|file| &file.new)
                        .flat_map(|new| new.text.lines())
                        .collect::<Vec<_>>()
                };
                print_diagnostic(finding, lines.entry(&finding.path).or_insert_with(source), out);
            }
            if blocking > 0 {
                out.aside(&text::count(blocking, "finding"));
            }
        }
    }
    u8::from(blocking > 0)
}

fn print_diagnostic(finding: &Finding, lines: &[&str], out: &Out) {
    let place = finding.place().map(|place| format!("{place}: ")).unwrap_or_default();
    let quoted = quoted_line(finding, lines).unwrap_or_default();
    let rest = format!("[{}]: {}{quoted}\n      = {}", finding.rule, finding.message, finding.advice);
    out.say_severity(&place, finding.severity, &rest);
}

fn quoted_line(finding: &Finding, lines: &[&str]) -> Option<String> {
    if finding.rule == Rule::SECRET {
        return None;
    }
    let number = finding.line?;
    let line = lines.get(number.checked_sub(1)?)?;
    Some(format!("\n{number:5} | {}", text::clip(&secret::redact(line.trim()), 160)))
}

fn level(finding: &Finding, note: &'static str) -> &'static str {
    match finding.severity {
        Severity::Critical => "error",
        Severity::Moderate | Severity::Minor => "warning",
        Severity::Note => note,
    }
}

fn annotation(finding: &Finding) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let properties = [
        ("file", finding.path.clone()),
        ("line", finding.line.map(|line| line.to_string())),
        ("endLine", finding.end_line.map(|line| line.to_string())),
        ("title", Some(finding.rule.to_string())),
    ];
    let property = |(key, value): (&str, Option<String>)| {
        Some(format!("{key}={}", data(&value?).replace(':', "%3A").replace(',', "%2C")))
    };
    let properties: Vec<_> = properties.into_iter().filter_map(property).collect();
    format!(
        "::{} {}::{}",
        level(finding, "notice"),
        properties.join(","),
        data(&format!("{}\n{}", finding.message, finding.advice))
    )
}

/// The part of SARIF 2.1.0 that findings need, under the standard's own names.
mod sarif {
    use std::collections::BTreeSet;

    use serde::Serialize;

    use crate::model::{Finding, Rule};

    #[derive(Serialize)]
    pub struct Log {
        #[serde(rename = "$schema")]
        schema: &'static str,
        version: &'static str,
        runs: [Run; 1],
    }

    #[derive(Serialize)]
    struct Run {
        tool: Tool,
        results: Vec<Result>,
    }

    #[derive(Serialize)]
    struct Tool {
        driver: Driver,
    }

    #[derive(Serialize)]
    struct Driver {
        name: &'static str,
        version: &'static str,
        rules: Vec<Descriptor>,
    }

    #[derive(Serialize)]
    struct Descriptor {
        id: Rule,
    }

    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Result {
        rule_id: Rule,
        level: &'static str,
        message: Message,
        locations: Vec<Location>,
    }

    #[derive(Serialize)]
    struct Message {
        text: String,
    }

    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Location {
        physical_location: PhysicalLocation,
    }

    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct PhysicalLocation {
        artifact_location: ArtifactLocation,
        region: Region,
    }

    #[derive(Serialize)]
    struct ArtifactLocation {
        uri: String,
    }

    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Region {
        start_line: usize,
        end_line: usize,
    }

    impl Log {
        pub fn new(findings: &[Finding]) -> Self {
            let rules: BTreeSet<_> = findings.iter().map(|finding| finding.rule).collect();
            let rules = rules.into_iter().map(|id| Descriptor { id }).collect();
            let driver = Driver { name: "git-dual", version: env!("CARGO_PKG_VERSION"), rules };
            let run = Run { tool: Tool { driver }, results: findings.iter().map(result).collect() };
            Self { schema: "https://json.schemastore.org/sarif-2.1.0.json", version: "2.1.0", runs: [run] }
        }
    }

    fn result(finding: &Finding) -> Result {
        let mut locations = Vec::new();
        if let Some(path) = &finding.path {
            let start_line = finding.line.unwrap_or(1);
            let region = Region { start_line, end_line: finding.end_line.unwrap_or(start_line) };
            let artifact_location = ArtifactLocation { uri: uri(path) };
            locations.push(Location { physical_location: PhysicalLocation { artifact_location, region } });
        }
        Result {
            rule_id: finding.rule,
            level: super::level(finding, "note"),
            message: Message { text: format!("{}\n{}", finding.message, finding.advice) },
            locations,
        }
    }

    fn uri(path: &str) -> String {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
        let encode = |byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") };
        path.bytes().map(encode).collect()
    }
}
