use serde::Serialize;

use super::{Exit, Out, json, views};
use crate::model::{CommitId, Finding};
use crate::ops::Context;
use crate::ops::audit::{Audited, Request, Signature, Standing, audit};
use crate::seal::matching::Filed;
use crate::seal::receipt::Waived;
use crate::seal::signature::SIGNERS_FILE;
use crate::sys::error::{Error, Kind};
use crate::text;

/// Check that a range of commits was verified, by their receipts
///
/// For each commit, it says whether there is a receipt, whether the commit holds exactly the files that were verified,
/// and what was waived. It needs no init.
#[derive(clap::Args)]
#[command(override_usage = "git dual audit [OPTIONS] <A..B>")]
pub struct Args {
    /// The commits that B has and A lacks, such as main..HEAD
    #[arg(value_name = "A..B")]
    range: Option<String>,
    /// Test each commit again, with your policy's gates and the checks in its receipt
    #[arg(long)]
    rerun: bool,
    /// Also pass commits that do not claim to be seals, such as those made by people
    #[arg(long)]
    allow_unsealed: bool,
    /// Accept only receipts signed by a key that .verify/allowed_signers lists in commit A
    #[arg(long)]
    require_signed: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Answer<'a> {
    /// The commits of the range.
    commits: Vec<Commit<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Commit<'a> {
    /// The commit's id.
    commit: &'a CommitId,
    /// The first line of its message.
    subject: &'a str,
    /// What its receipts prove. [Receipts](../topics/receipts.md) explains each value.
    status: Standing,
    /// Whether it passed the audit, with the flags that you gave.
    passed: bool,
    /// The package that its first receipt names.
    package: Option<&'a str>,
    /// Whether a receipt was found for it.
    receipt: bool,
    /// Whether exactly this tree was verified.
    tree_matches: bool,
    /// The waivers in its receipts.
    waivers: Vec<Waiver<'a>>,
    /// The result of `--rerun`, if the commit was tested again.
    rerun: Option<Rerun>,
    /// The receipts that apply to it. A squash can have several.
    receipts: Vec<Source<'a>>,
    /// For a `covered` commit, the later commit whose receipt includes its change.
    covered_by: Option<&'a CommitId>,
    /// With `--require-signed`: `good`, `missing`, `untrusted`, `other-base` or `unknown-place`.
    signature: Option<&'static str>,
    /// Who made a `good` signature.
    signer: Option<&'a str>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Source<'a> {
    /// The commit to which the receipt is attached.
    commit: &'a CommitId,
    /// The package that the receipt names.
    package: &'a str,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Waiver<'a> {
    /// The rule that was waived.
    rule: &'a str,
    /// The file of the finding.
    path: Option<&'a str>,
    /// What granted it: `brief`, `policy`, `accept` (you) or `arbiter`.
    by: &'a str,
    /// The reason that was given.
    why: Option<&'a str>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Rerun {
    /// Whether the commit passed this time.
    passed: bool,
    /// What the rerun found.
    findings: Vec<json::FindingJson>,
}

impl<'a> Commit<'a> {
    fn new(audited: &'a Audited, passed: bool) -> Self {
        let receipt = audited.receipts.first().map(|filed| &filed.receipt);
        let source = |filed: &'a Filed| Source { commit: &filed.commit, package: &filed.receipt.package };
        Self {
            commit: &audited.commit,
            subject: &audited.subject,
            status: audited.standing,
            passed,
            package: receipt.map(|receipt| receipt.package.as_str()),
            receipt: receipt.is_some(),
            tree_matches: audited.standing == Standing::Verified,
            waivers: waivers_of(audited).map(Waiver::new).collect(),
            rerun: audited.rerun.as_deref().map(Rerun::new),
            receipts: audited.receipts.iter().map(source).collect(),
            covered_by: audited.covered_by.as_ref(),
            signature: audited.signature.as_ref().map(|signature| match signature {
                Signature::Good(_) => "good",
                Signature::Missing => "missing",
                Signature::Untrusted => "untrusted",
                Signature::OtherBase => "other-base",
                Signature::UnknownPlace => "unknown-place",
            }),
            signer: match &audited.signature {
                Some(Signature::Good(name)) => Some(name),
                _ => None,
            },
        }
    }
}

impl<'a> Waiver<'a> {
    fn new(waived: &'a Waived) -> Self {
        Self { rule: &waived.rule, path: waived.path.as_deref(), by: &waived.by, why: waived.why.as_deref() }
    }
}

impl Rerun {
    fn new(findings: &[Finding]) -> Self {
        Self { passed: !findings.iter().any(Finding::blocks), findings: json::findings(findings) }
    }
}

pub fn run(args: &Args, context: &Context, out: &Out) -> Exit {
    // Clap's own error for a missing argument has no room for an example.
    let Some(range) = &args.range else {
        let hint = "for example, `git dual audit main..HEAD` audits the commits that HEAD has and main lacks";
        return Err(Error::new(Kind::Usage, "name the range of commits to audit", hint));
    };
    let request = Request { range, rerun: args.rerun, require_signed: args.require_signed };
    let commits = audit(context, &request)?;
    let passes = |commit: &Audited| {
        (commit.is_accounted_for() || (commit.standing == Standing::Unsealed && args.allow_unsealed))
            && !commit.rerun.iter().flatten().any(Finding::blocks)
    };
    for commit in &commits {
        out.say(&describe(commit));
    }
    let passed = commits.iter().filter(|commit| passes(commit)).count();
    let untested = commits.iter().filter(|commit| passes(commit) && commit.standing == Standing::SameChange).count();
    let caveat = if untested > 0 { format!(", {untested} of them with an untested tree") } else { String::new() };
    out.say(&format!("{passed} of {} passed{caveat}.", text::count(commits.len(), "commit")));
    out.json(Answer { commits: commits.iter().map(|commit| Commit::new(commit, passes(commit))).collect() });
    if commits.iter().any(|commit| commit.standing == Standing::NoReceipt) {
        out.next("git push origin refs/notes/dual    (in the clone that sealed them)");
    } else if commits.iter().any(|commit| commit.standing == Standing::Unsealed) && !args.allow_unsealed {
        out.next(&format!("{} --allow-unsealed    (if those are people's own commits)", command(args, range)));
    } else if untested > 0 && !args.rerun {
        out.next(&format!("{} --rerun    (tests those trees)", command(args, range)));
    }
    Ok(u8::from(passed < commits.len()))
}

fn command(args: &Args, range: &str) -> String {
    let flags =
        [("rerun", args.rerun), ("allow-unsealed", args.allow_unsealed), ("require-signed", args.require_signed)];
    let given: String = flags.iter().filter(|(_, is_given)| *is_given).map(|(name, _)| format!(" --{name}")).collect();
    format!("git dual audit {}{given}", shell_words::quote(range))
}

fn describe(commit: &Audited) -> String {
    let (word, detail) = match commit.standing {
        Standing::Verified => ("verified", None),
        Standing::SameChange => ("same change", Some("same change, untested tree: the target had moved")),
        Standing::Covered => ("covered", None),
        Standing::Unsealed => ("unsealed", None),
        Standing::NoReceipt => {
            ("no receipt", Some("it says that it was sealed, but its receipt may not have been pushed"))
        }
        Standing::BadReceipt => (
            "bad receipt",
            Some("its note is not a receipt that this version can read, or differs from what was signed"),
        ),
        Standing::OtherTree => ("other tree", Some("its files were changed after it was sealed")),
    };
    let mut lines = vec![format!("{}  {word:11}  {}", commit.commit.short(), commit.subject)];
    lines.extend(detail.map(str::to_owned));
    if let Some(head) = &commit.covered_by {
        lines.push(format!("it was not tested by itself, but is a part of the change up to {}", head.short()));
    }
    for filed in commit.receipts.iter().filter(|filed| filed.commit != commit.commit) {
        let package = text::clip(&text::one_line(&filed.receipt.package), 40);
        lines.push(format!("by the receipt of {package} on {}", filed.commit.short()));
    }
    lines.extend(commit.signature.as_ref().map(|signature| match signature {
        Signature::Good(name) => format!("signed by {name}"),
        Signature::Missing => "refused: its receipt is not signed".into(),
        Signature::Untrusted => format!("refused: no good signature by a key in {SIGNERS_FILE} at the range's start"),
        Signature::OtherBase => "refused: its receipt was signed for another base".into(),
        Signature::UnknownPlace => {
            "refused: it has the signed lines, but their place is unknown; fetch the sealed commit to compare".into()
        }
    }));
    for waiver in waivers_of(commit) {
        let place = text::join(waiver.path.iter().map(|path| format!(" in {path}")));
        let why = text::join(waiver.why.iter().map(|why| format!(": {why}")));
        lines.push(text::one_line(&format!("waived {}{place}, by {}{why}", waiver.rule, waiver.by)));
    }
    if let Some(findings) = &commit.rerun {
        let verdict = if findings.iter().any(Finding::blocks) { "failed" } else { "passed" };
        lines.extend(format!("the rerun {verdict}{}", views::findings(findings)).lines().map(str::to_owned));
    }
    lines.join("\n            ")
}

fn waivers_of(commit: &Audited) -> impl Iterator<Item = &Waived> {
    commit.receipts.iter().flat_map(|filed| &filed.receipt.waivers)
}
