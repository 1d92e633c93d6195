use serde::Serialize;

use super::{Exit, Out, json, views};
use crate::model::{CommitId, Finding};
use crate::ops::Context;
use crate::ops::audit::{Audited, Standing, audit};
use crate::seal::receipt::Waived;
use crate::text;

/// Say for each commit whether it has a receipt, whether its tree is the verified one, and what was waived
#[derive(clap::Args)]
pub struct Args {
    /// The commits that B has and A has not
    #[arg(value_name = "A..B")]
    range: String,
    /// Run your policy's gates, and each receipt's checks, on each commit
    #[arg(long)]
    rerun: bool,
    /// Let commits pass that do not claim to be seals, such as people's own
    #[arg(long)]
    allow_unsealed: bool,
}

#[derive(Serialize)]
struct Answer<'a> {
    commits: Vec<Commit<'a>>,
}

#[derive(Serialize)]
struct Commit<'a> {
    commit: &'a CommitId,
    subject: &'a str,
    status: Standing,
    passed: bool,
    package: Option<&'a str>,
    receipt: bool,
    tree_matches: bool,
    waivers: Vec<Waiver<'a>>,
    rerun: Option<Rerun>,
}

#[derive(Serialize)]
struct Waiver<'a> {
    rule: &'a str,
    path: Option<&'a str>,
    by: &'a str,
    why: Option<&'a str>,
}

#[derive(Serialize)]
struct Rerun {
    passed: bool,
    findings: Vec<json::FindingJson>,
}

impl<'a> Commit<'a> {
    fn new(audited: &'a Audited, passed: bool) -> Self {
        let receipt = audited.receipt.as_ref();
        Self {
            commit: &audited.commit,
            subject: &audited.subject,
            status: audited.standing,
            passed,
            package: receipt.map(|receipt| receipt.package.as_str()),
            receipt: receipt.is_some(),
            tree_matches: audited.standing == Standing::Verified,
            waivers: receipt.iter().flat_map(|receipt| &receipt.waivers).map(Waiver::new).collect(),
            rerun: audited.rerun.as_deref().map(Rerun::new),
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
    let commits = audit(context, &args.range, args.rerun)?;
    let passes = |commit: &Audited| {
        (commit.standing == Standing::Verified || (commit.standing == Standing::Unsealed && args.allow_unsealed))
            && !commit.rerun.iter().flatten().any(Finding::blocks)
    };
    for commit in &commits {
        out.say(&describe(commit));
    }
    let passed = commits.iter().filter(|commit| passes(commit)).count();
    out.say(&format!("{passed} of {} passed.", text::count(commits.len(), "commit")));
    out.json(Answer { commits: commits.iter().map(|commit| Commit::new(commit, passes(commit))).collect() });
    if commits.iter().any(|commit| commit.standing == Standing::NoReceipt) {
        out.next("git fetch origin refs/notes/dual:refs/notes/dual    (receipts do not come with a clone)");
    }
    Ok(u8::from(passed < commits.len()))
}

fn describe(commit: &Audited) -> String {
    let (word, detail) = match commit.standing {
        Standing::Verified => ("verified", None),
        Standing::Unsealed => ("no receipt", None),
        Standing::NoReceipt => {
            ("no receipt", Some("it has a seal's trailers, so its receipt may not have been fetched"))
        }
        Standing::BadReceipt => ("bad receipt", Some("its note is not a receipt that this version can read")),
        Standing::OtherTree => ("other tree", Some("its tree is not the verified one: it was changed after its seal")),
    };
    let mut lines = vec![format!("{}  {word:11}  {}", commit.commit.short(), commit.subject)];
    if let Some(detail) = detail {
        lines.push(detail.to_owned());
    }
    for waiver in commit.receipt.iter().flat_map(|receipt| &receipt.waivers) {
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
