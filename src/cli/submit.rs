//! `submit` and `sync`.

use serde::Serialize;

use super::notify::Notifier;
use super::{Exit, Out, digest, json, views};
use crate::lifecycle::{Action, Lane};
use crate::model::{CommitId, Id};
use crate::ops::Context;
use crate::ops::pull_requests::{self, Change, Forge, Outcome, Preview, Sent};
use crate::ops::run::Need;
use crate::plan::quote;
use crate::store::Package;
use crate::sys::error::Result;
use crate::sys::progress::Progress;
use crate::text;

/// Push sealed packages, and open or update their pull requests
///
/// The receipts are pushed with the commits.
#[derive(clap::Args)]
pub struct Args {
    /// Submit these packages and those that they build on [default: all sealed packages]
    #[arg(value_name = "WP")]
    ids: Vec<Id>,
    /// Make one pull request for all the packages
    #[arg(long)]
    together: bool,
    /// Show what would be sent, and send nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SubmitAnswer {
    #[serde(flatten)]
    progress: json::ProgressJson,
    /// The branches that were submitted.
    branches: Vec<BranchJson>,
}

/// A branch that is submitted as one pull request.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct BranchJson {
    /// The packages on it.
    packages: Vec<Id>,
    /// The git remote that gets it.
    remote: String,
    /// Its name on the remote.
    branch: String,
    /// The branch that it is to be merged into.
    base: String,
    /// The pull request's title, in a dry run or if you have to open the pull request yourself.
    title: Option<String>,
    /// The pull request's text, in the same cases.
    body: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DryRunAnswer<'a> {
    /// Always true.
    dry_run: bool,
    /// The branches that would be submitted.
    branches: Vec<PreviewJson<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct PreviewJson<'a> {
    #[serde(flatten)]
    branch: BranchJson,
    /// Whether the remote already has it.
    pushed: bool,
    /// Whether it would first be tested on what the remote has now, and so get new commit ids.
    tested_first: bool,
    /// Its seals.
    commits: Vec<CommitJson<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct CommitJson<'a> {
    /// The package.
    package: Id,
    /// Its seal.
    commit: &'a CommitId,
    /// The commit message.
    message: &'a str,
    /// The files that it changes.
    files: &'a [String],
    /// Its whole [receipt](../topics/verification.md#the-receipt).
    #[cfg_attr(test, schemars(with = "Option<serde_json::Map<String, serde_json::Value>>"))]
    receipt: Option<serde_json::Value>,
}

pub fn submit(args: &Args, context: &Context, out: &Out) -> Exit {
    let branches = std::sync::Mutex::new(Vec::new());
    let on_sent = |sent: &Sent| {
        out.say(&describe(sent));
        branches.lock().unwrap_or_else(std::sync::PoisonError::into_inner).push(branch_json(sent));
    };
    let forge = Forge::new(digest::for_a_pull_request, &on_sent);
    if args.dry_run {
        return show_previews(&pull_requests::preview(context, &forge, &args.ids, args.together)?, out);
    }
    let outcome = pull_requests::submit(context, &forge, &args.ids, args.together)?;
    let packages = packages_of(context, &outcome)?;
    let mut left = Vec::new();
    for package in &packages {
        if package.lane() != Lane::Done || pull_requests::is_due(context, package)? {
            left.push(package);
        }
    }
    if packages.is_empty() {
        say_that_nothing_is_due(out);
    }
    show(packages.iter().filter(|package| package.next_action() != Action::Sync), out);
    let branches = branches.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner);
    let fields = SubmitAnswer { progress: json::progress(&packages), branches };
    if let Some(err) = &outcome.error {
        return Ok(out.fail(err, fields));
    }
    out.json(fields);
    suggest(&packages, out);
    Ok(u8::from(!left.is_empty()))
}

pub fn sync(context: &Context, out: &Out) -> Exit {
    let on_sent = |sent: &Sent| tell_of_a_change(sent, out);
    let outcome = pull_requests::sync(context, &Forge::new(digest::for_a_pull_request, &on_sent), &[])?;
    let packages = packages_of(context, &outcome)?;
    if packages.is_empty() && outcome.error.is_none() {
        out.say("No pull request is open.");
    }
    show(packages.iter(), out);
    if !outcome.for_the_user.is_empty() {
        Notifier::new(context, out).need(Need::Decision, &outcome.for_the_user);
    }
    if let Some(err) = &outcome.error {
        return Ok(out.fail(err, json::progress(&packages)));
    }
    out.json(json::progress(&packages));
    suggest(&packages, out);
    Ok(0)
}

/// For commands whose answer is about something else.
pub fn tell_of_a_change(sent: &Sent, out: &Out) {
    if sent.change != Change::Nothing {
        out.step(&describe(sent));
    }
}

fn packages_of(context: &Context, outcome: &Outcome) -> Result<Vec<Package>> {
    outcome.ids.iter().map(|id| context.package(*id)).collect()
}

fn show<'a>(packages: impl Iterator<Item = &'a Package>, out: &Out) {
    for package in packages {
        let is_open = !matches!(package.lane(), Lane::Done | Lane::Cancelled);
        let findings: Vec<_> = package.record.life.blocking_findings().filter(|_| is_open).cloned().collect();
        out.say(&(views::table([package]) + &views::findings(&findings)));
    }
}

fn suggest(packages: &[Package], out: &Out) {
    let has = |actions: &[Action]| packages.iter().any(|package| actions.contains(&package.next_action()));
    let blocked = packages.iter().filter(|package| package.lane() == Lane::Blocked).find_map(views::next_steps);
    if let Some(steps) = blocked {
        out.next(&steps);
    } else if has(&[Action::HandOff, Action::Verify]) {
        out.next("git dual run --submit");
    } else if has(&[Action::Sync]) {
        out.next("git dual sync, or git dual run --submit --watch");
    }
}

fn describe(sent: &Sent) -> String {
    let ids = text::join(&sent.ids);
    let submission = &sent.submission;
    let into = &submission.base;
    if let Some(url) = &submission.url {
        let what = match sent.change {
            Change::Opened => "opened",
            Change::Updated => "updated",
            Change::Edited => "kept the commit, and updated the text of",
            Change::Nothing => "up to date:",
        };
        return format!("{ids}: {what} {url} (into {into})");
    }
    let (title, body) = sent.text.clone().unwrap_or_default();
    let place = format!("{} is on {}", submission.branch, sent.remote);
    format!("{ids}: {place}. Ask to have it merged into {into}, with this text:\n\n{title}\n\n{body}\n")
}

fn branch_json(sent: &Sent) -> BranchJson {
    let (title, body) = sent.text.clone().unzip();
    let submission = &sent.submission;
    BranchJson {
        packages: sent.ids.clone(),
        remote: sent.remote.clone(),
        branch: submission.branch.clone(),
        base: submission.base.clone(),
        title,
        body,
    }
}

fn say_that_nothing_is_due(out: &Out) {
    out.say("Nothing is sealed and waiting to be submitted.");
    out.hint("`git dual run --submit` finishes the open packages first, and `git dual status` lists them");
}

fn show_previews(previews: &[Preview], out: &Out) -> Exit {
    if previews.is_empty() {
        say_that_nothing_is_due(out);
    }
    for preview in previews {
        out.say(&describe_preview(preview));
    }
    out.json(DryRunAnswer { dry_run: true, branches: previews.iter().map(preview_json).collect() });
    out.aside("note: nothing was sent; with --json this shows each receipt whole, with its held-out tests");
    Ok(0)
}

fn describe_preview(preview: &Preview) -> String {
    let Preview { remote, branch, base, title, body, .. } = preview;
    let verb = if preview.is_pushed { "has" } else { "would get" };
    let mut lines = vec![format!("{remote} {verb} the branch {branch}:")];
    for seal in &preview.seals {
        let subject = seal.message.lines().next().unwrap_or_default();
        lines.push(format!("  {}  {}  {subject}", seal.id, seal.commit.short()));
        lines.push(format!("    files: {}", text::some_of(&seal.files, 20)));
        lines.push(format!("    receipt: git notes --ref=dual show {}", seal.commit.short()));
    }
    if preview.is_tested_first {
        lines.push("  It would first be tested on what the remote has now, and so be sealed under another id.".into());
    }
    let which = preview.url.as_deref().unwrap_or("A new pull request");
    lines.push(format!("{which}, into {base}, would say:\n{}\n", quote(&format!("{title}\n\n{body}"))));
    lines.join("\n")
}

fn preview_json(preview: &Preview) -> PreviewJson<'_> {
    let commits = preview.seals.iter().map(|seal| CommitJson {
        package: seal.id,
        commit: &seal.commit,
        message: &seal.message,
        files: &seal.files,
        receipt: seal.receipt.as_deref().and_then(|receipt| serde_json::from_str(receipt).ok()),
    });
    let branch = BranchJson {
        packages: preview.seals.iter().map(|seal| seal.id).collect(),
        remote: preview.remote.clone(),
        branch: preview.branch.clone(),
        base: preview.base.clone(),
        title: Some(preview.title.clone()),
        body: Some(preview.body.clone()),
    };
    PreviewJson { branch, pushed: preview.is_pushed, tested_first: preview.is_tested_first, commits: commits.collect() }
}
