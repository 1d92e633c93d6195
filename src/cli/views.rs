//! Text that several commands show.

use std::collections::BTreeSet;

use crate::lifecycle::{Action, Event, Lane};
use crate::model::{Finding, Severity};
use crate::ops::accept;
use crate::ops::transition::require_possible;
use crate::ops::verify::{Verified, VerifyEnding};
use crate::store::Package;
use crate::text;

const MOST_FINDINGS: usize = 20;

/// One line a package, with its reason below.
pub fn table<'a>(packages: impl IntoIterator<Item = &'a Package> + Clone) -> String {
    let width = packages.clone().into_iter().map(|package| package.id().to_string().len()).max().unwrap_or(0);
    let row = |package: &Package| {
        let record = &package.record;
        let detail = match (&package.landed(), &record.life.seal()) {
            (Some(commit), _) => format!("  (landed on {} as {})", record.target, commit.short()),
            (None, Some(seal)) => {
                let place = package.open_submission().map_or("not landed".into(), |open| format!("in {}", open.name()));
                format!("  (sealed as {}, {place})", seal.commit.short())
            }
            _ if record.life.round() > 0 => format!("  (round {})", record.life.round()),
            _ => String::new(),
        };
        let reason =
            package.reason().map(|reason| format!("\n{:width$}  {}", "", text::clip(&text::one_line(&reason), 700)));
        let is_news = |question: &String| !package.reason().is_some_and(|reason| reason.contains(question));
        let questions = package.questions().into_iter().filter(is_news);
        let questions: String =
            questions.map(|question| format!("\n{:width$}  ? {}", "", text::one_line(&question))).collect();
        let jobs: String = package.jobs.iter().map(|job| format!("\n{:width$}  {}", "", job.describe())).collect();
        format!(
            "{:width$}  {:9}  {}{detail}{}{questions}{jobs}",
            package.id(),
            package.lane(),
            package.brief.title,
            reason.unwrap_or_default()
        )
    };
    packages.into_iter().map(row).collect::<Vec<_>>().join("\n")
}

/// The first few. A waiver covers them all, so it says where to see the rest.
pub fn findings(findings: &[Finding]) -> String {
    match findings.split_at_checked(MOST_FINDINGS) {
        Some((first, rest @ [_, ..])) => {
            format!("{}\n  and {} more, which `git dual show` lists", all_findings(first), rest.len())
        }
        _ => all_findings(findings),
    }
}

pub fn all_findings(findings: &[Finding]) -> String {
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
    findings.iter().map(line).collect()
}

pub fn verdict(verified: &Verified) -> String {
    let package = &verified.package;
    let id = package.id();
    let record = &package.record;
    let packet = verified.packet.as_ref().map(|path| path.display().to_string()).unwrap_or_default();
    let headline = match (verified.ending, &record.life.seal()) {
        (VerifyEnding::Sealed, Some(seal)) => format!("{id} is sealed as {} on {}", seal.commit.short(), id.branch()),
        (VerifyEnding::Sealed, None) => format!("{id} has landed already"),
        (VerifyEnding::Passed, _) => format!("{id} passed; its result is {packet}"),
        (VerifyEnding::Correction, _) if record.life.only_the_user_can_settle() => {
            format!("{id} is not sealed until you accept what has changed")
        }
        (VerifyEnding::Correction, _) => format!("{id} needs a correction: {packet}"),
        (VerifyEnding::Blocked, _) => format!("{id} is blocked: {}", record.reason().as_deref().unwrap_or_default()),
    };
    headline + &findings(record.life.findings())
}

/// The next command, and the waiver too where that would be enough.
pub fn next_steps(package: &Package) -> Option<String> {
    let next = package.next_command()?;
    let rules =
        Vec::from_iter(BTreeSet::from_iter(package.record.life.blocking_findings().map(|finding| finding.rule)));
    let flags: String = rules.iter().map(|rule| format!(" --accept {rule}")).collect();
    let is_enough = rules.iter().all(|rule| rule.is_waivable())
        && package.lane() != Lane::Review
        && package.next_action() != Action::AcceptPolicy
        && require_possible(package, &Event::Waived { rules, why: String::new() }, "verify").is_ok();
    if !is_enough {
        return Some(next);
    }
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
    let asks =
        package.other_asks().filter(|ask| !accept::settles(package.id(), ask)).map(|ask| ("asks", ask.to_owned()));
    // Beside a waiver that is asked for, they are listed with it.
    let test_changes = package.planned_test_changes().filter(|_| package.asked_waivers().is_empty());
    let asks = asks.chain(test_changes.map(|change| ("tests", change.to_owned())));
    let rows = rows.into_iter().chain(asks).filter(|(_, value)| !value.is_empty());
    rows.map(|(name, value)| format!("      {name:8}{value}")).collect::<Vec<_>>().join("\n")
}

/// All that drafted packages need the user's leave to do, for one answer.
pub fn asked_waivers(packages: &[&Package]) -> String {
    let mut lines = vec!["\nThe plan needs your yes to these changes:".to_owned()];
    if packages.iter().any(|package| package.brief.is_from_an_issue()) {
        lines.push("  (They come from an issue, which anyone may have written.)".to_owned());
    }
    for package in packages {
        if !package.asked_waivers().is_empty() {
            lines.extend(
                package.asked_waivers().iter().map(|asked| format!("  {}  {}", package.id(), asked.describe())),
            );
            lines.extend(package.planned_test_changes().map(|change| format!("      {change}")));
        }
        lines.extend(package.brief.asked_grants().iter().map(|grant| format!("  {}  {grant}", package.id())));
    }
    lines.join("\n")
}
