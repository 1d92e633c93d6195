//! The JSON note that says how a commit was verified. Receipts get pushed, so they hold no path of this machine.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use super::account::Waived;
use super::account::{Account, Note};
use super::change::{self, ChangeDigest};
use super::envelope::{Envelope, Fields};
use super::signature::Signer;
use crate::config::Policy;
use crate::exec::{Command, Outcome};
use crate::git::{Repo, is_object_id};
use crate::model::{CommitId, Examination, GuardLevel, HeldOutFile, Id, ReviewRole, Rule, Seal, TreeId, Usage};
use crate::store::{Package, Record};
use crate::sys::error::{Error, Kind, Result};
use crate::text;
use crate::verify::{GateRun, Passed};

const SCHEMA: u32 = 1;
const TOOL: &str = concat!("git-dual ", env!("CARGO_PKG_VERSION"));
const ENVELOPE: &str = "envelope";

#[derive(Serialize)]
pub struct Receipt<'a> {
    #[serde(skip)]
    target: &'a str,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    gate_run: Option<&'a GateRun>,
    /// That of the hooks and the held-out tests, where the gates had another machine's.
    #[serde(skip_serializing_if = "Option::is_none")]
    home_guard: Option<GuardLevel>,
    isolation: &'static str,
    enforced: Enforced,
    granted: Granted<'a>,
    in_place: bool,
    manual: bool,
    reviewer: Option<&'a str>,
    review: Option<ReviewEntry<'a>>,
    held_out: Option<HeldOut>,
    #[serde(flatten)]
    account: Account,
    removed_comments: Vec<RemovedEntry<'a>>,
    cost: Usage,
    unchecked: Vec<String>,
}

/// The held-out tests, whole, so that any clone can run them again.
#[derive(Clone, Serialize, Deserialize)]
pub struct HeldOut {
    #[serde(flatten)]
    pub examination: Examination,
    #[serde(default)]
    pub files: Vec<HeldOutFile>,
}

#[derive(Serialize)]
struct Enforced {
    agent: &'static [&'static str],
    /// Also for the set-up, and for the hooks where they ran on the same machine.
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
struct ReviewEntry<'a> {
    by: &'static str,
    verdict: &'static str,
    roles: &'a [ReviewRole],
    tree: &'a TreeId,
}

#[derive(Serialize)]
struct RemovedEntry<'a> {
    path: &'a str,
    line: usize,
    rule: Rule,
    text: String,
}

impl<'a> Receipt<'a> {
    /// `for_others` takes out of a text what must not leave this machine.
    pub fn new(
        home_guard: GuardLevel,
        for_others: impl Fn(&str) -> String,
        package: &'a Package,
        policy: &'a Policy,
        seal: &'a Seal,
        passed: &'a Passed,
        account: Account,
    ) -> Self {
        let record = &package.record;
        let guard = record.work.guard.unwrap_or(GuardLevel::Watch);
        let gate_run = passed.gate_run();
        let gate_guard = gate_run.map_or(home_guard, |run| run.guard);
        let grants = &policy.grant;
        let removed_comments = record.work.removed_comments.iter().map(|comment| RemovedEntry {
            path: &comment.path,
            line: comment.line,
            rule: comment.rule,
            text: for_others(&comment.text),
        });
        Self {
            target: &record.target,
            schema: SCHEMA,
            tool: TOOL,
            package: record.id,
            uid: &record.uid,
            title: for_others(&package.brief.title),
            time: now(),
            tree: &seal.tree,
            base: &seal.base,
            brief: text::digest(package.file_text.as_ref().unwrap_or(&package.text)),
            report: None,
            policy: policy.files.digest(),
            commands: passed.outcomes(),
            agent: record.work.agent.as_deref(),
            rounds: record.life.round(),
            guard,
            gate_guard,
            gate_run,
            home_guard: gate_run.map(|_| home_guard),
            isolation: if guard == GuardLevel::Watch { "breaches could be noticed, not prevented" } else { "enforced" },
            enforced: Enforced {
                agent: if record.work.ever_manual { &[] } else { guard.enforces() },
                gates: gate_guard.enforces(),
            },
            granted: Granted { env: &grants.env, read: grants.read.len(), write: grants.write.len() },
            in_place: record.is_in_place(),
            manual: record.work.ever_manual,
            reviewer: record.work.review.as_ref().map(|review| &*review.by),
            review: review_of(record),
            held_out: None,
            account,
            removed_comments: removed_comments.collect(),
            cost: record.work.usage,
            unchecked: package
                .brief
                .done_when
                .iter()
                .filter(|criterion| !Command::checks(&package.brief, criterion, policy))
                .map(|criterion| for_others(criterion))
                .collect(),
        }
    }

    pub fn with_report(self, report: Option<&str>) -> Self {
        Self { report: report.map(text::digest), ..self }
    }

    pub fn with_held_out(self, held_out: Option<HeldOut>) -> Self {
        Self { held_out, ..self }
    }

    pub fn write(&self, repo: &Repo, home: &Path, commit: &CommitId) -> Result<()> {
        let changes = change::digests(repo, self.target, self.base, self.tree)?;
        write(repo, home, commit, &WithChanges { receipt: self, changes })
    }
}

/// After a landing on a newer target, the tree that was reviewed is not the receipt's own.
fn review_of(record: &Record) -> Option<ReviewEntry<'_>> {
    let review = record.work.review.as_ref()?;
    let by = if review.is_person { "person" } else { "agent" };
    Some(ReviewEntry { by, verdict: review.verdict(), roles: &review.roles, tree: &review.tree })
}

/// Puts the record's review, its `notes` and `waivers`, and the cost so far into the receipt of `commit`.
/// Fields that a later release may have added stay.
pub fn add_review(
    repo: &Repo,
    home: &Path,
    commit: &CommitId,
    record: &Record,
    notes: &[Note],
    waivers: &[Waived],
) -> Result<()> {
    let Some(mut receipt) = repo.note(commit)?.as_deref().and_then(fields) else { return Ok(()) };
    receipt.insert("reviewer".into(), record.work.review.as_ref().map(|review| review.by.clone()).into());
    receipt.insert("review".into(), serde_json::to_value(review_of(record)).unwrap_or_default());
    if let Some(Value::Array(all)) = receipt.get_mut("notes") {
        all.retain(|note| note["rule"] != Rule::REVIEW.to_string());
        all.extend(notes.iter().filter_map(|note| serde_json::to_value(note).ok()));
    }
    if let Some(Value::Array(all)) = receipt.get_mut("waivers") {
        all.extend(waivers.iter().filter_map(|waiver| serde_json::to_value(waiver).ok()));
    }
    receipt.insert("cost".into(), serde_json::to_value(record.work.usage).unwrap_or_default());
    write(repo, home, commit, &receipt)
}

/// Gives the receipt of `from` to another commit with the same tree. A signature names no commit, and so stays good.
pub fn copy(repo: &Repo, from: &CommitId, to: &CommitId) -> Result<()> {
    let tree = repo.tree_of(to)?;
    let is_for_that_tree = |note: &String| StoredReceipt::parse(note).is_some_and(|receipt| receipt.tree == tree);
    let note = repo.note(from)?.filter(is_for_that_tree).ok_or_else(|| {
        let message = format!("{} has no receipt for the tree of {}", from.short(), to.short());
        Error::new(Kind::CommitFailed, message, "run `git dual reopen` on its package, to seal it again")
    })?;
    repo.write_note(to, &note)
}

/// The receipt of a commit that is nobody's new work: a revert or a merge.
#[derive(Serialize)]
pub struct BranchReceipt<'a> {
    #[serde(skip)]
    target: &'a str,
    schema: u32,
    tool: &'static str,
    #[serde(flatten)]
    act: Act<'a>,
    time: String,
    tree: &'a TreeId,
    base: &'a CommitId,
    policy: String,
    commands: &'a [Outcome],
    #[serde(skip_serializing_if = "Option::is_none")]
    gate_run: Option<&'a GateRun>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Act<'a> {
    /// It takes a package off its target.
    Revert { package: Id, uid: &'a str, reverts: &'a CommitId },
    /// Each seal has a receipt of its own. `package` lists their ids.
    Merge { package: String, merges: Vec<&'a CommitId> },
}

impl<'a> BranchReceipt<'a> {
    pub fn new(act: Act<'a>, target: &'a str, base: &'a CommitId, policy: &Policy, passed: &'a Passed) -> Self {
        Self {
            target,
            schema: SCHEMA,
            tool: TOOL,
            act,
            time: now(),
            tree: passed.tree(),
            base,
            policy: policy.files.digest(),
            commands: passed.outcomes(),
            gate_run: passed.gate_run(),
        }
    }

    pub fn write(&self, repo: &Repo, home: &Path, commit: &CommitId) -> Result<()> {
        let changes = change::digests(repo, self.target, self.base, self.tree)?;
        write(repo, home, commit, &WithChanges { receipt: self, changes })
    }
}

/// Says that `audit --rerun` has passed on a commit which had only the change of other receipts, and not their tree.
#[derive(Serialize)]
pub struct RerunReceipt<'a> {
    schema: u32,
    tool: &'static str,
    package: &'a str,
    time: String,
    tree: &'a TreeId,
    base: &'a CommitId,
    /// The commits of those receipts.
    rerun_of: Vec<&'a CommitId>,
    policy: String,
    commands: &'a [Outcome],
}

impl<'a> RerunReceipt<'a> {
    pub fn new(
        package: &'a str,
        rerun_of: Vec<&'a CommitId>,
        base: &'a CommitId,
        policy: &Policy,
        passed: &'a Passed,
    ) -> Self {
        Self {
            schema: SCHEMA,
            tool: TOOL,
            package,
            time: now(),
            tree: passed.tree(),
            base,
            rerun_of,
            policy: policy.files.digest(),
            commands: passed.outcomes(),
        }
    }

    pub fn write(&self, repo: &Repo, home: &Path, commit: &CommitId) -> Result<()> {
        write(repo, home, commit, self)
    }
}

#[derive(Serialize)]
struct WithChanges<R> {
    #[serde(flatten)]
    receipt: R,
    changes: Vec<ChangeDigest>,
}

/// Every receipt is written here, so that none is left unsigned.
fn write(repo: &Repo, home: &Path, commit: &CommitId, receipt: &impl Serialize) -> Result<()> {
    let mut receipt = serde_json::to_value(receipt).unwrap_or_default();
    if let Some((signer, fields)) = Signer::find(repo, home)?.zip(receipt.as_object_mut()) {
        let envelope = signer.sign(Envelope::around(fields))?;
        fields.insert(ENVELOPE.into(), serde_json::to_value(envelope).unwrap_or_default());
    }
    repo.write_note(commit, &format!("{receipt:#}"))
}

/// Every receipt is read here. `None` for a note that is no receipt of this schema, or that differs from its envelope.
fn open(note: &str) -> Option<(Fields, Option<Envelope>)> {
    let mut fields: Fields = serde_json::from_str(note).ok()?;
    let envelope: Option<Envelope> = fields.shift_remove(ENVELOPE).map(serde_json::from_value).transpose().ok()?;
    let is_whole = envelope.as_ref().is_none_or(|envelope| envelope.holds(&fields));
    (is_whole && *fields.get("schema")? == SCHEMA).then_some((fields, envelope))
}

/// All that a receipt says, without its envelope.
pub fn fields(note: &str) -> Option<Fields> {
    open(note).map(|(fields, _)| fields)
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

/// The part of a receipt that is read back. Anyone who can push can write one, so its words stay plain text.
#[derive(Clone, Deserialize)]
pub struct StoredReceipt {
    pub package: String,
    #[serde(default)]
    pub uid: String,
    #[serde(default)]
    time: String,
    pub tree: TreeId,
    pub base: Option<CommitId>,
    /// Empty in the receipts of earlier releases.
    #[serde(default)]
    pub changes: Vec<ChangeDigest>,
    /// The seals that the commit merges.
    #[serde(default)]
    pub merges: Vec<CommitId>,
    reverts: Option<CommitId>,
    rerun_of: Option<Vec<CommitId>>,
    #[serde(skip)]
    pub envelope: Option<Envelope>,
    #[serde(default)]
    pub waivers: Vec<Waived>,
    #[serde(default)]
    pub commands: Vec<Outcome>,
    #[serde(default)]
    pub held_out: Option<HeldOut>,
}

impl StoredReceipt {
    /// `None` for a note that is no receipt of this schema.
    pub fn parse(note: &str) -> Option<Self> {
        let (fields, envelope) = open(note)?;
        let receipt = Self { envelope, ..serde_json::from_value(fields.into()).ok()? };
        // These become git's arguments.
        let base_trees = receipt.changes.iter().map(|change| change.base_tree.as_str());
        let bases = receipt.base.iter().map(CommitId::as_str);
        let has_ids = base_trees.chain(bases).chain([receipt.tree.as_str()]).all(is_object_id);
        has_ids.then_some(receipt)
    }

    pub fn is_rerun(&self) -> bool {
        self.rerun_of.is_some()
    }

    /// Whether it is for a package's work, and not for a merge, a revert or a rerun.
    pub fn is_of_a_seal(&self) -> bool {
        !self.uid.is_empty() && self.reverts.is_none() && !self.is_rerun()
    }

    /// When it was written, by its writer's clock.
    pub fn second(&self) -> Option<i64> {
        self.time.parse().ok().map(jiff::Timestamp::as_second)
    }

    pub fn of(repo: &Repo, commit: &CommitId) -> Result<Option<Self>> {
        Ok(repo.note(commit)?.as_deref().and_then(Self::parse))
    }
}

/// What a digest reads of a receipt. Like [`StoredReceipt`], it is anyone's text.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ReceiptForReader {
    pub title: String,
    pub rounds: u32,
    pub cost: Usage,
    pub reviewer: Option<String>,
    pub review: Option<StoredReview>,
    /// Without the tests' files.
    pub held_out: Option<Examination>,
    pub unchecked: Vec<String>,
    #[serde(flatten)]
    pub account: Account,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StoredReview {
    pub verdict: String,
}

impl ReceiptForReader {
    /// `None` for a note that is no receipt of this schema.
    pub fn parse(note: &str) -> Option<Self> {
        serde_json::from_value(fields(note)?.into()).ok()
    }
}
