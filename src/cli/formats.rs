//! The findings of `check` and `slop`: as a compiler prints them, as SARIF, or as GitHub annotations.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::Out;
use crate::model::{Finding, Rule, Severity};
use crate::ops::check::Checked;
use crate::text::{self, secret};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Sarif,
    Github,
}

/// Returns the exit code.
pub fn print(checked: &Checked, format: Format, out: &Out) -> u8 {
    let findings = &checked.findings;
    let blocking = findings.iter().filter(|finding| finding.blocks()).count();
    match format {
        _ if out.is_json => out.json(json!({"findings": super::json::findings(findings)})),
        Format::Sarif => out.say(&format!("{:#}", sarif(findings))),
        Format::Github => findings.iter().for_each(|finding| out.say(&annotation(finding))),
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

fn sarif(findings: &[Finding]) -> Value {
    let uri = |path: &String| -> String {
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
        path.bytes()
            .map(|byte| if plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") })
            .collect()
    };
    let result = |finding: &Finding| {
        let line = finding.line.unwrap_or(1);
        let region = json!({"startLine": line, "endLine": finding.end_line.unwrap_or(line)});
        let location = finding
            .path
            .iter()
            .map(|path| json!({"physicalLocation": {"artifactLocation": {"uri": uri(path)}, "region": region}}));
        json!({
            "ruleId": finding.rule,
            "level": level(finding, "note"),
            "message": {"text": format!("{}\n{}", finding.message, finding.advice)},
            "locations": location.collect::<Vec<_>>(),
        })
    };
    let rules: BTreeSet<_> = findings.iter().map(|finding| finding.rule).collect();
    let driver = json!({"name": "git-dual", "version": env!("CARGO_PKG_VERSION"), "rules": rules.iter().map(|id| json!({"id": id})).collect::<Vec<_>>()});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": findings.iter().map(result).collect::<Vec<_>>()}],
    })
}
