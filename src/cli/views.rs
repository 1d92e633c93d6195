//! Text that several commands show.

use std::collections::BTreeSet;

use crate::lifecycle::Lane;
use crate::model::{Finding, Severity};
use crate::ops::verify::{Verdict, Verified};
use crate::store::Package;
use crate::text;

const MOST_FINDINGS: usize = 20;

/// One line a package, with its reason below.
pub fn table<'a>(packages: impl IntoIterator<Item = &'a Package> + Clone) -> String {
    let width = packages.clone().into_iter().map(|package| package.id().to_string().len()).max().unwrap_or(0);
    let row = |package: &Package| {
        let record = &package.record;
        let detail = match (&package.landed, &record.seal) {
            (Some(commit), _) => format!("  (landed on {} as {})", record.target, commit.short()),
            (None, Some(seal)) => format!("  (sealed as {}, not landed)", seal.commit.short()),
            _ if record.round > 0 => format!("  (round {})", record.round),
            _ => String::new(),
        };
        let reason =
            package.reason().map(|reason| format!("\n{:width$}  {}", "", text::clip(&text::one_line(reason), 700)));
        let is_news = |question: &&String| !package.reason().is_some_and(|reason| reason.contains(&**question));
        let questions = package.questions().into_iter().filter(is_news);
        let questions: String =
            questions.map(|question| format!("\n{:width$}  ? {}", "", text::one_line(question))).collect();
        format!(
            "{:width$}  {:9}  {}{detail}{}{questions}",
            package.id(),
            package.lane(),
            package.brief.title,
            reason.unwrap_or_default()
        )
    };
    packages.into_iter().map(row).collect::<Vec<_>>().join("\n")
}

pub fn findings(findings: &[Finding]) -> String {
    let line = |finding: &Finding| {
        let mark = match finding.severity {
            Severity::Critical => "🔴 critical",
            Severity::Moderate => "🟡 moderate",
            Severity::Minor => "🟢 minor",
            Severity::Note => "note",
        };
        let place = finding.place().map(|place| format!(" {place}:")).unwrap_or_default();
        format!("\n  {mark} [{}]{place} {}", finding.rule, finding.message)
    };
    let more = findings.len().checked_sub(MOST_FINDINGS + 1).map(|more| format!("\n  and {} more", more + 1));
    findings.iter().take(MOST_FINDINGS).map(line).chain(more).collect()
}

pub fn verdict(verified: &Verified) -> String {
    let package = &verified.package;
    let id = package.id();
    let record = &package.record;
    let packet = verified.packet.as_ref().map(|path| path.display().to_string()).unwrap_or_default();
    let headline = match (verified.verdict, &record.seal) {
        (Verdict::Sealed, Some(seal)) => format!("{id} is sealed as {} on {}", seal.commit.short(), id.branch()),
        (Verdict::Sealed, None) => format!("{id} has landed already"),
        (Verdict::Passed, _) => format!("{id} passed; its result is {packet}"),
        (Verdict::Correction, _) => format!("{id} needs a correction: {packet}"),
        (Verdict::Blocked, _) => format!("{id} is blocked: {}", record.reason.as_deref().unwrap_or_default()),
    };
    headline + &findings(&record.findings)
}

/// The next command, and the waiver too where that would be enough.
pub fn next_steps(package: &Package) -> Option<String> {
    let blocking: BTreeSet<_> =
        package.record.findings.iter().filter(|finding| finding.blocks()).map(|finding| finding.rule).collect();
    let waivable = !blocking.is_empty() && blocking.iter().all(|rule| rule.is_waivable());
    let next = package.next_command()?;
    if !waivable || !matches!(package.lane(), Lane::Backlog | Lane::Doing | Lane::Blocked) {
        return Some(next);
    }
    let flags: String = blocking.iter().map(|rule| format!(" --accept {rule}")).collect();
    Some(format!("{next}\n  or, if this is as you want it: git dual verify {}{flags} --why \"…\"", package.id()))
}

/// What the user should look at in a drafted package.
pub fn draft(package: &Package) -> String {
    let brief = &package.brief;
    let rows = [
        ("goal", text::one_line(&brief.goal)),
        ("scope", brief.scope.describe()),
        ("checks", text::join(&brief.checks)),
        ("waives", text::join(&brief.allow)),
    ];
    let asks = package.questions().into_iter().map(|ask| ("asks", ask.clone()));
    let rows = rows.into_iter().chain(asks).filter(|(_, value)| !value.is_empty());
    rows.map(|(name, value)| format!("      {name:8}{value}")).collect::<Vec<_>>().join("\n")
}
