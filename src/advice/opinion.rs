//! `second-opinion`: a snapshot for someone who has no repository, derived from the board, memory and history alone.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::json;

use super::{critique, scratch};
use crate::lifecycle::{Action, Lane};
use crate::memory::Item;
use crate::model::{Id, Role, Scope};
use crate::ops::adviser::{AdviserSession, Question, ReadOnlyWorktree};
use crate::ops::{Context, inspect, waits};
use crate::plan::{Answer, Report};
use crate::store::Package;
use crate::sys::error::Result;
use crate::{prompts, text};

const MOST_PACKAGES: usize = 12;
const MOST_FILES: usize = 15;
const LONGEST_LINE: usize = 400;
const LONGEST_SECTION: usize = 1800;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Focus {
    General,
    Milestone,
    Stuck,
    Risk,
}

pub struct Opinion {
    pub snapshot: PathBuf,
    pub attach: Vec<String>,
    pub critique: Option<PathBuf>,
}

/// The caller has had the user's acknowledgement.
pub fn ask(context: &Context, id: Option<Id>, focus: Focus, agent: Option<&str>) -> Result<Opinion> {
    context.refuse_under_guard()?;
    let adviser = agent.map(|agent| AdviserSession::new(context, Role::Reviewer, Some(agent))).transpose()?;
    let all = waits::overview(context)?;
    let mut packages: Vec<_> = all.into_values().rev().filter(|package| package.lane() != Lane::Cancelled).collect();
    packages.sort_by_key(|package| {
        (package.lane() != Lane::Blocked, package.record.life.round() == 0, package.landed().is_some())
    });
    let total = packages.len();
    let mut packages = id.map_or(Ok(packages), |id| context.package(id).map(|package| vec![package]))?;
    packages.truncate(MOST_PACKAGES);
    packages.sort_by_key(Package::id);

    let attach = files_to_attach(context, &packages);
    let mut sections = sections(context, &packages)?;
    if id.is_none() && total > packages.len() {
        sections.insert(0, ("Extent", vec![format!("This shows {} of {total} packages.", packages.len())]));
    }
    if focus == Focus::Milestone {
        sections.extend(milestone(context, &packages));
    } else if focus == Focus::Risk {
        sections.push(("Risk areas", risks(context, &packages)));
    }
    sections.push(("Files to attach", attach.iter().map(|path| format!("`{path}`")).collect()));
    let sections: Vec<_> = sections.into_iter().map(|(name, lines)| (name, bounded(context, &lines))).collect();
    let text = prompts::SNAPSHOT.render(&context.home, &json!({"focus": focus, "sections": sections}))?;
    let snapshot = scratch::add(context, "snapshot", &text)?;

    let Some(mut adviser) = adviser else { return Ok(Opinion { snapshot, attach, critique: None }) };
    let prompt = format!("{text}\nIn place of attachments, the current folder holds the project's files, read-only.\n");
    let work = id.and_then(|_| packages.first()).and_then(|package| package.record.work.attempt.as_ref());
    let mut worktree = match work {
        Some(attempt) => ReadOnlyWorktree::open(context, "opinion", &attempt.base, &attempt.tree)?,
        None => ReadOnlyWorktree::at_target(context, "opinion")?,
    };
    let read = |answer: &str, _| Answer::whole(answer, critique::SECTIONS).map(|_| answer.to_owned());
    let answer = worktree.ask(&mut adviser, &Question::new(&prompt), read)?;
    Ok(Opinion {
        snapshot,
        attach,
        critique: Some(scratch::add(context, "critique", &scratch::redact(context, &answer))?),
    })
}

/// Redaction comes before any cut, which could leave half of a secret unrecognised.
fn bounded(context: &Context, lines: &[String]) -> String {
    let mut seen = BTreeSet::new();
    let lines: Vec<_> = lines.iter().filter(|line| !line.trim().is_empty() && seen.insert(*line)).collect();
    let redact = scratch::redactor(context);
    let mut section = String::new();
    for (shown, line) in lines.iter().enumerate() {
        if section.len() > LONGEST_SECTION {
            return format!("{section}- and {} more", lines.len() - shown);
        }
        let share = (LONGEST_SECTION / lines.len()).max(LONGEST_LINE);
        section += &format!("- {}\n", text::clip(&text::one_line(&text::sanitize_for_terminal(&redact(line))), share));
    }
    if section.is_empty() { "Nothing is recorded.".to_owned() } else { section.trim_end().to_owned() }
}

/// What `lines` gives for each package, behind its id.
fn each(packages: &[Package], lines: impl Fn(&Package) -> Vec<String>) -> Vec<String> {
    let own = |package: &Package| {
        let lines = lines(package).into_iter().filter(|line| !line.is_empty());
        lines.map(|line| format!("{}: {line}", package.id())).collect::<Vec<_>>()
    };
    packages.iter().flat_map(own).collect()
}

fn sections(context: &Context, packages: &[Package]) -> Result<Vec<(&'static str, Vec<String>)>> {
    let goals = text::join_lines(packages.iter().map(|package| package.brief.goal.clone()));
    let fact = |item: &Item| item.cited().trim_start_matches("- ").to_owned();
    let mut questions = each(packages, Package::questions);
    let is_question = |item: &&Item| item.is_live() && item.kind.as_deref() == Some("open-question");
    questions.extend(context.memory().facts()?.iter().filter(is_question).map(fact));
    let assumptions = |package: &Package| {
        let unchecked = package.brief.done_when.iter().map(|criterion| format!("no command checks that: {criterion}"));
        [package.brief.evidence.clone()].into_iter().chain(unchecked).collect()
    };
    let state = |package: &Package| {
        let lane = if package.landed().is_some() { "landed".to_owned() } else { package.lane().to_string() };
        let reason = text::join(package.reason().map(|reason| format!("; {reason}")));
        vec![format!("{lane}, after {}{reason}", text::count(package.record.life.round() as usize, "round"))]
    };
    Ok(vec![
        ("Intent", packages.iter().map(|package| package.brief.users_words.clone()).collect()),
        ("Objective", each(packages, |package| vec![format!("{}. {}", package.brief.title, package.brief.goal)])),
        ("Recent actions", recent_actions(context, packages)?),
        ("Current state", each(packages, state)),
        (
            "Key decisions, with their reasons",
            context.memory().decisions(&goals, &Scope::default()).iter().map(fact).collect(),
        ),
        ("Assumptions", each(packages, assumptions)),
        ("Open questions", questions),
        ("Next actions", each(packages, |package| Vec::from_iter(next_action(package)))),
        ("Verification", each(packages, |package| verification(context, package))),
    ])
}

fn next_action(package: &Package) -> Option<String> {
    let action = match package.next_action() {
        Action::HandOff | Action::VerifyByHand if package.record.life.round() > 0 => "correct it",
        Action::HandOff | Action::VerifyByHand => "start it",
        Action::Verify | Action::AcceptPolicy => "test it",
        Action::Answer | Action::Reopen | Action::Retarget => "decide how it goes on",
        Action::Land | Action::Submit | Action::Sync => "merge it",
        Action::Nothing => return None,
    };
    Some(action.to_owned())
}

fn recent_actions(context: &Context, packages: &[Package]) -> Result<Vec<String>> {
    let mut events = Vec::new();
    for package in packages {
        let told = context.store.events(&package.record.uid)?.into_iter().filter(|event| event.log.is_none());
        events.extend(told.map(|event| format!("{} {}: {}", event.time, package.id(), event.text)));
    }
    events.sort_by(|a, b| a.split(' ').next().cmp(&b.split(' ').next()));
    let history = context
        .repo
        .git_in(&context.home)
        .args(["log", "-6", "--no-show-signature", "--format=%as commit: %s"])
        .text()?;
    Ok(events.into_iter().rev().take(10).chain(history.lines().map(str::to_owned)).collect())
}

fn verification(context: &Context, package: &Package) -> Vec<String> {
    let receipt = inspect::receipt(context, package).ok().flatten().unwrap_or_default();
    let commands = receipt["commands"].as_array().into_iter().flatten();
    let mut lines: Vec<_> = commands
        .map(|run| {
            format!("`{}` {}", run["command"].as_str().unwrap_or_default(), run["result"].as_str().unwrap_or_default())
        })
        .collect();
    lines.extend(receipt["review"]["verdict"].as_str().map(|verdict| format!("a reviewer {verdict} it")));
    lines.extend(waived(package));
    for finding in package.record.life.findings() {
        let place = text::join(finding.place().map(|place| format!(" at {place}")));
        lines.push(format!(
            "{}{place}: {} {}",
            finding.rule,
            finding.message,
            finding.output.as_deref().unwrap_or_default()
        ));
    }
    if lines.is_empty() { vec!["not tested yet".to_owned()] } else { lines }
}

fn waived(package: &Package) -> impl Iterator<Item = String> {
    let waivers = package.record.life.seal().into_iter().flat_map(|seal| &seal.waivers);
    waivers.map(|waiver| format!("{} was waived: {}", waiver.finding.rule, waiver.finding.message))
}

fn risks(context: &Context, packages: &[Package]) -> Vec<String> {
    each(packages, |package| {
        let said = Report::parse(&inspect::report(context, package).unwrap_or_default()).risks();
        let open = (package.lane() != Lane::Done).then(|| "it has not passed its gates".to_owned());
        waived(package).chain(open).chain([said]).collect()
    })
}

fn milestone(context: &Context, packages: &[Package]) -> [(&'static str, Vec<String>); 3] {
    let done = packages.iter().filter(|package| package.lane() == Lane::Done).count();
    let risks = risks(context, packages);
    let confidence = match () {
        () if done < packages.len() || done == 0 => "Low: not all of it has passed its gates.",
        () if !risks.is_empty() || packages.iter().any(|package| package.brief.checks.is_empty()) => {
            "Medium: it passes, but there are risks, or packages with no check of their own."
        }
        () => "High: every package passes the gates and checks of its own, and no risk is recorded.",
    };
    let why = format!(
        "{done} of {} passed the gates that are listed under Verification.",
        text::count(packages.len(), "package")
    );
    [("Why it looks complete", vec![why]), ("Risk areas", risks), ("Our confidence", vec![confidence.to_owned()])]
}

/// What was changed, and what the briefs call worth reading, but for files that tend to hold secrets.
fn files_to_attach(context: &Context, packages: &[Package]) -> Vec<String> {
    let changed = |package: &Package| {
        let changes = package
            .record
            .work
            .attempt
            .as_ref()
            .and_then(|attempt| context.repo.changes(&attempt.base, &attempt.tree).ok());
        let kept = changes.into_iter().flatten().filter(|change| change.new.is_some());
        kept.map(|change| change.path.display().to_string()).chain(package.brief.read.clone()).collect::<Vec<_>>()
    };
    let is_harmless = |path: &String| {
        let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
        let is_flagged = |package: &Package| {
            package
                .record
                .life
                .findings()
                .iter()
                .any(|f| f.rule == crate::model::Rule::SECRET && f.path.as_ref() == Some(path))
        };
        !name.starts_with(".env")
            && ![".pem", ".key", ".p12", ".lock"].iter().any(|end| name.ends_with(end))
            && !packages.iter().any(is_flagged)
    };
    packages
        .iter()
        .flat_map(changed)
        .filter(is_harmless)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .take(MOST_FILES)
        .collect()
}
