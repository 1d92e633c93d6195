//! Removes the comments of an attempt that surely say nothing, and makes notes of the other flagged ones.

use super::litter::Litter;
use crate::config::Policy;
use crate::model::{Change, Entry, Finding, Rule, Severity, TreeId};
use crate::ops::Context;
use crate::rules::slop;
use crate::store::{Package, RemovedComment};
use crate::sys::error::Result;
use crate::text::secret;
use crate::verify::{Sources, Waivers, pass_customary_banners};

/// `tree` without those comments, and the list of them. `None` if there is none to remove.
pub fn remove(
    context: &Context,
    policy: &Policy,
    package: &Package,
    tree: &TreeId,
    litter: &[Litter],
) -> Result<Option<(TreeId, Vec<RemovedComment>)>> {
    let repo = &context.repo;
    let record = &package.record;
    // A person's words are theirs, and their editor may have the file open.
    if record.work.ever_manual {
        return Ok(None);
    }
    let base = repo.tree_of(record.base()?)?;
    let mut changes = repo.changes(&base, tree)?;
    changes.retain(|change| litter.iter().all(|litter| litter.change != *change));
    let sources = Sources::read(repo, &changes)?;
    let mut sure = slop::flagged(&sources.files, policy.slop_level);
    sure.retain(|comment| comment.is_sure && secret::redact(&comment.text) == comment.text);
    if sure.is_empty() {
        return Ok(None);
    }

    let waivers = Waivers { policy, allow: &package.brief.allow, accepted: record.life.accepted() };
    let mut standing = waivers.apply(sources.findings(policy)).0;
    pass_customary_banners(repo, &base, &mut standing)?;
    sure.retain(|comment| comment.is_among(&standing));

    let mut edits = Vec::new();
    for change in changes.iter().filter(|change| !was_tidied(context, package, change)) {
        let here: Vec<_> =
            sure.iter().map(|comment| &comment.finding).filter(|found| is_in(found, change)).cloned().collect();
        let Some(entry) = change.new.as_ref().filter(|_| !here.is_empty()) else { continue };
        let text = String::from_utf8(repo.blob(&entry.oid)?).ok();
        if let Some(clean) = text.and_then(|text| slop::fix(&change.path, &text, &here)) {
            let new = Entry { mode: entry.mode, oid: repo.write_blob(clean)? };
            edits.push(Change { new: Some(new), ..change.clone() });
        }
    }

    // Other rules read comments too. A removal must not hide what they find, add to it, or void a waiver.
    let edited = |change: &Change| edits.iter().find(|edit| edit.path == change.path).unwrap_or(change).clone();
    let changes_after: Vec<_> = changes.iter().map(edited).collect();
    let after = waivers.apply(Sources::read(repo, &changes_after)?.findings(policy)).0;
    edits.retain(|edit| other_rules(&standing, edit) == other_rules(&after, edit));
    let tidied = repo.with(tree, &edits)?;
    // Where comments are all the work, they were asked for.
    if edits.is_empty() || tidied == base {
        return Ok(None);
    }
    sure.retain(|comment| edits.iter().any(|edit| is_in(&comment.finding, edit)));
    let listed = |comment: slop::Flagged| RemovedComment {
        path: comment.finding.path.unwrap_or_default(),
        line: comment.finding.line.unwrap_or_default(),
        rule: comment.finding.rule,
        text: comment.text,
    };
    Ok(Some((tidied, sure.into_iter().map(listed).collect())))
}

/// A comment that is still there blocks only if the policy gives its rule a severity.
pub fn make_notes(findings: &mut [Finding], policy: &Policy) {
    for finding in findings {
        if slop::is_rule(finding.rule) && !policy.rules.contains_key(&finding.rule) {
            finding.severity = Severity::Note;
            finding.advice = "Nothing is required. It was left for a person to judge.".into();
        }
    }
}

/// A second pass could find more, and would change a file that was reviewed or waived as it is.
fn was_tidied(context: &Context, package: &Package, change: &Change) -> bool {
    let tidied = package.record.work.tidied.as_ref();
    tidied.is_some_and(|tree| context.repo.entry(tree, &change.path).is_ok_and(|entry| entry == change.new))
}

fn is_in(finding: &Finding, change: &Change) -> bool {
    finding.path.is_some() && finding.path.as_deref() == change.path.to_str()
}

fn other_rules(findings: &[Finding], change: &Change) -> Vec<Rule> {
    let rules = findings.iter().filter(|finding| is_in(finding, change)).map(|finding| finding.rule);
    rules.filter(|rule| !slop::is_rule(*rule)).collect()
}
