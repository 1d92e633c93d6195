use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Map, Value};

use super::{Exit, Out, json};
use crate::model::{Finding, Id};
use crate::ops::{Context, report};
use crate::plan::{BRIEF_LIMIT, Inspection};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;

/// Check that a package's brief has all seven required fields
#[derive(clap::Args)]
pub struct BriefArgs {
    /// The brief, or - for standard input
    file: PathBuf,
}

/// Check that an agent's report has all six required fields
#[derive(clap::Args)]
pub struct ReportArgs {
    /// The report, or - for standard input
    file: PathBuf,
    /// Also compare the report's "Changed scope" with this package's diff and write scope
    #[arg(long, value_name = "WP")]
    package: Option<Id>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Answer<'a> {
    /// Whether nothing is missing or wrong.
    ok: bool,
    /// The English labels of the fields that are missing.
    missing: &'a [&'a str],
    /// The fields that were found, by their English labels.
    fields: &'a Map<String, Value>,
    /// What else is wrong.
    problems: &'a [String],
    /// With `--package`, where the report disagrees with the package's change or write scope.
    findings: Vec<json::FindingJson>,
}

pub fn brief(args: &BriefArgs, out: &Out) -> Exit {
    let (text, name) = read(&args.file)?;
    Ok(show(&Inspection::of_brief(&text, &name)?, &[], out))
}

pub fn report<'a>(args: &ReportArgs, open: impl Fn() -> Result<Context<'a>>, out: &Out) -> Exit {
    let (text, name) = read(&args.file)?;
    let mut inspection = Inspection::of_report(&text, &name)?;
    let mut findings = Vec::new();
    if let Some(id) = args.package {
        let context = open()?;
        findings = report::check(&context, &context.package(id)?, &text)?;
    }
    let line = |finding: &Finding| {
        format!(
            "[{}] {}{}",
            finding.rule,
            finding.place().map(|place| place + ": ").unwrap_or_default(),
            finding.message
        )
    };
    inspection.problems.extend(findings.iter().map(line));
    Ok(show(&inspection, &findings, out))
}

/// A file or standard input, and its name for messages.
pub fn read(path: &Path) -> Result<(String, String)> {
    if path == Path::new("-") {
        return Ok((
            files::read_text_from(std::io::stdin(), "<stdin>", BRIEF_LIMIT, Kind::Plan)?,
            "<stdin>".to_owned(),
        ));
    }
    let name = path.display().to_string();
    let missing =
        || Error::new(Kind::Usage, format!("there is no file {name}"), "name a file, or - for standard input");
    Ok((files::read_text(path, BRIEF_LIMIT, Kind::Plan)?.ok_or_else(missing)?, name))
}

fn show(inspection: &Inspection, findings: &[Finding], out: &Out) -> u8 {
    if inspection.is_ok() {
        out.say("ok");
    } else if !inspection.missing.is_empty() {
        out.say(&format!("missing: {}", inspection.missing.join(", ")));
        out.hint("add each as `Label: text` or as a heading; an empty field says `none`");
    }
    for problem in &inspection.problems {
        out.say(problem);
    }
    out.json(Answer {
        ok: inspection.is_ok(),
        missing: &inspection.missing,
        fields: &inspection.fields,
        problems: &inspection.problems,
        findings: json::findings(findings),
    });
    u8::from(!inspection.is_ok())
}
