//! The JSON note that says how a commit was verified. Receipts get pushed, so they hold no path of this machine.

use serde::Serialize;
use serde_json::{Value, json};

use crate::config::Policy;
use crate::exec::{Command, Outcome};
use crate::model::{CommitId, Finding, GuardLevel, Id, Rule, Seal, TreeId, Usage};
use crate::ops::Context;
use crate::store::{Package, Record};
use crate::sys::error::Result;
use crate::text::{self, secret};
use crate::verify::Passed;

pub const SCHEMA: u32 = 1;

#[derive(Serialize)]
pub struct Receipt<'a> {
    schema: u32,
    tool: &'static str,
    package: Id,
    uid: &'a str,
    title: String,
    time: String,
    tree: &'a TreeId,
    base: &'a CommitId,
    brief: String,
    /// A digest of the last report.
    report: Option<String>,
    policy: String,
    commands: &'a [Outcome],
    agent: Option<&'a str>,
    rounds: u32,
    guard: GuardLevel,
    gate_guard: GuardLevel,
    isolation: &'static str,
    enforced: Enforced,
    granted: Granted<'a>,
    in_place: bool,
    manual: bool,
    reviewer: Option<&'a str>,
    review: Value,
    waivers: Vec<WaiverEntry<'a>>,
    notes: Vec<NoteEntry<'a>>,
    cost: Usage,
    unchecked: Vec<String>,
}

#[derive(Serialize)]
struct Enforced {
    agent: &'static [&'static str],
    /// Also for the set-up and the hooks.
    gates: &'static [&'static str],
}

/// The paths are only counted, since they are this machine's.
#[derive(Serialize)]
struct Granted<'a> {
    env: &'a [String],
    read: usize,
    write: usize,
}

#[derive(Serialize)]
struct WaiverEntry<'a> {
    rule: Rule,
    path: Option<&'a str>,
    by: &'a str,
    why: Option<&'a str>,
}

#[derive(Serialize)]
struct NoteEntry<'a> {
    rule: Rule,
    message: &'a str,
}

impl<'a> Receipt<'a> {
    pub fn new(
        context: &Context,
        package: &'a Package,
        policy: &'a Policy,
        seal: &'a Seal,
        passed: &'a Passed,
        notes: &'a [Finding],
    ) -> Result<Self> {
        let record = &package.record;
        let guard = record.guard.unwrap_or(GuardLevel::Watch);
        let grants = &policy.grant;
        let note = |finding: &'a Finding| NoteEntry {
            rule: finding.rule,
            message: match finding.rule {
                Rule::OUTSIDE_CHANGE => "something outside the worktree changed meanwhile",
                Rule::REVIEW => "the reviewer left a note",
                Rule::REPORT_MISMATCH => "the report's Changed scope differs from the diff",
                _ => &finding.message,
            },
        };
        let waivers = seal.waivers.iter().map(|waiver| WaiverEntry {
            rule: waiver.finding.rule,
            path: waiver.finding.path.as_deref(),
            by: &waiver.by,
            why: waiver.why.as_deref(),
        });
        Ok(Self {
            schema: SCHEMA,
            tool: concat!("git-dual ", env!("CARGO_PKG_VERSION")),
            package: record.id,
            uid: &record.uid,
            title: for_others(&package.brief.title),
            time: format!("{:.0}", jiff::Timestamp::now()),
            tree: &seal.tree,
            base: &seal.base,
            brief: text::digest(&package.text),
            report: crate::ops::inspect::report(context, package).map(text::digest),
            policy: policy.files.digest(),
            commands: passed.outcomes(),
            agent: record.agent.as_deref(),
            rounds: record.round,
            guard,
            gate_guard: context.level()?,
            isolation: if guard == GuardLevel::Watch { "breaches could be noticed, not prevented" } else { "enforced" },
            enforced: Enforced {
                agent: if record.ever_manual { &[] } else { guard.enforces() },
                gates: context.level()?.enforces(),
            },
            granted: Granted { env: &grants.env, read: grants.read.len(), write: grants.write.len() },
            in_place: record.is_in_place(),
            manual: record.ever_manual,
            reviewer: record.review.as_ref().map(|review| &*review.by),
            review: review_of(record),
            waivers: waivers.collect(),
            notes: notes.iter().map(note).collect(),
            cost: record.usage,
            unchecked: package
                .brief
                .done_when
                .iter()
                .filter(|criterion| !Command::checks(criterion, policy))
                .map(|criterion| for_others(criterion))
                .collect(),
        })
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default()
    }
}

fn for_others(text: &str) -> String {
    text::sanitize_for_terminal(&secret::redact(text))
}

/// After a landing on a newer target, the tree that was reviewed is not the receipt's own.
pub fn review_of(record: &Record) -> Value {
    let describe = |review: &crate::store::Review| {
        let by = if review.is_person { "person" } else { "agent" };
        json!({"by": by, "verdict": review.verdict(), "roles": review.roles, "tree": review.tree})
    };
    record.review.as_ref().map_or(Value::Null, describe)
}
