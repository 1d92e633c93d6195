//! `plan --goal`, `--issue` and `--split`: an agent drafts packages. A draft is checked like any plan, and can grant nothing.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::json;

use super::Context;
use super::adviser::{AdviserSession, Question, ReadOnlyWorktree};
use super::import::{Addition, Input, rehearse};
use super::issues::quarantine::{self, QuotedIssue};
use crate::config::Policy;
use crate::exec::Command;
use crate::lifecycle::Lane;
use crate::model::{Allowance, Id, Role, Rule, Scope};
use crate::plan::import::fault;
use crate::plan::native::{self, PlannedPackage};
use crate::plan::{self, Brief};
use crate::prompts;
use crate::store::{Ask, Package};
use crate::sys::error::{Error, Kind, Result};
use crate::text::{self, secret};

const MOST_PACKAGES: usize = 30;
const MOST_WORKERS: usize = 4;
const ON_TESTS: [Rule; 5] =
    [Rule::EXPECTATION_CHANGED, Rule::ASSERTION_WEAKENED, Rule::TEST_GUTTED, Rule::TEST_REMOVED, Rule::TEST_SKIPPED];
const MOST_REMARKS: usize = 10;
const DRAFT: &str = "the draft";

pub struct Goal<'a> {
    /// Kept verbatim in every brief.
    pub words: &'a str,
    /// What else the planner should know.
    pub background: &'a str,
    pub agent: Option<&'a str>,
}

/// The packages that a planner has drafted, and what it said beside them.
pub struct Draft {
    pub additions: Vec<Addition>,
    pub remarks: Vec<String>,
}

/// What is to be cut into packages.
#[derive(Clone, Copy)]
enum Subject<'a> {
    /// The user's words.
    Request,
    /// With the scope that no package may leave.
    Issue(&'a QuotedIssue, &'a Scope),
    Package(&'a Package),
}

impl<'a> Subject<'a> {
    fn parent(self) -> Option<&'a Package> {
        if let Self::Package(parent) = self { Some(parent) } else { None }
    }

    fn is_from_an_issue(self) -> bool {
        matches!(self, Self::Issue(..)) || self.parent().is_some_and(|parent| parent.brief.is_from_an_issue())
    }
}

/// Refuses text that is empty, or that must not reach an agent.
pub fn validate_user_text(words: &str, what: &str) -> Result<()> {
    if words.trim().is_empty() {
        return Err(Error::new(Kind::Usage, format!("{what} is empty"), "say it in a sentence"));
    }
    secret::find(words).map_or(Ok(()), |found| {
        let hint = "name an environment variable instead: this text goes to the agent";
        Err(Error::new(Kind::Usage, format!("{what} seems to hold a credential ({})", found.category), hint))
    })
}

pub fn draft(context: &Context, goal: &Goal) -> Result<Draft> {
    validate_user_text(goal.words, "the goal")?;
    consult(context, goal, Subject::Request)
}

/// The goal's words are what the user says beside the issue, and may be empty.
pub(super) fn draft_for_an_issue(context: &Context, goal: &Goal, issue: &QuotedIssue, scope: &Scope) -> Result<Draft> {
    consult(context, goal, Subject::Issue(issue, scope))
}

pub fn split(context: &Context, parent: &Package, agent: Option<&str>) -> Result<Draft> {
    let id = parent.id();
    let brief = &parent.brief;
    let obstacle = match brief.parent {
        Some(whole) => Some(format!("it is a part of {whole}, and a split is one level deep")),
        None if !brief.workers.is_empty() => Some(format!("it is split already, into {}", text::join(&brief.workers))),
        None if brief.scope.is_read_only() => Some("it is read-only".to_owned()),
        None if parent.lane() != Lane::Backlog || parent.record.life.round() > 0 => {
            Some("it has left the backlog".to_owned())
        }
        None => None,
    };
    if let Some(obstacle) = obstacle {
        return Err(Error::new(
            Kind::WrongLane,
            format!("cannot split {id}: {obstacle}"),
            format!("run `git dual show {id}`"),
        ));
    }
    consult(context, &Goal { words: &parent.text, background: "", agent }, Subject::Package(parent))
}

fn consult(context: &Context, goal: &Goal, subject: Subject) -> Result<Draft> {
    context.refuse_under_guard()?;
    // A fault in the briefs that exist is not the planner's to mend.
    rehearse(context, Input::Additions(&[]))?;
    let policy = context.policy()?;
    let mut adviser = AdviserSession::new(context, Role::Planner, goal.agent)?;
    let mut worktree = ReadOnlyWorktree::at_target(context, "planner")?;
    let parent = subject.parent();
    let paths = parent.map(|parent| parent.brief.scope.clone()).unwrap_or_default();
    let (issue, limit) = match subject {
        Subject::Issue(issue, scope) => (&*issue.text, Some(scope).filter(|scope| **scope != Scope::everything())),
        _ => ("", None),
    };
    let topic = [goal.words, issue].join("\n").trim_end().to_owned();
    let files = worktree.files.clone();
    let values = json!({
        "request": plan::quote(goal.words),
        "issue": plan::quote(issue),
        "is_from_an_issue": subject.is_from_an_issue(),
        "scope": limit,
        "background": goal.background,
        "parent": parent.map(|parent| json!({"id": parent.id(), "scope": parent.brief.scope})),
        "most": if parent.is_some() { MOST_WORKERS } else { MOST_PACKAGES },
        "memory": context.memory().advice(parent.map_or(&topic, |parent| &parent.brief.goal), &paths),
        "layout": worktree.layout(&topic),
        "gates": policy.gates().map(|gate| &gate.run).collect::<Vec<_>>(),
        "allowed": policy.allow.iter().chain(policy.commands.iter().filter(|command| !command.is_gate).map(|command| &command.run)).collect::<Vec<_>>(),
    });
    let prompt = prompts::PLANNER.render(&context.home, &values)?;
    if !prompt.contains(plan::quote(issue).lines().next().unwrap_or_default()) {
        let hint = "add `{{ issue }}` to .dual-brain/templates/planner.md, or delete it to use the built-in one";
        return Err(Error::new(Kind::Config, "the project's template for the planner leaves the issue out", hint));
    }
    let draft = worktree.ask(&mut adviser, &Question::new(&prompt), |answer, is_last| {
        let remarks = native::remarks(&secret::redact(answer)).into_iter().take(MOST_REMARKS);
        let remarks: Vec<_> = remarks.map(|remark| text::clip(&remark, 1500)).collect();
        // Sending this back would push the planner to invent work.
        if answer
            .lines()
            .rfind(|line| line.starts_with("packages:"))
            .is_some_and(|line| line.trim_end().ends_with("[]"))
        {
            return Ok(Draft { additions: Vec::new(), remarks });
        }
        let words = parent.map_or(goal.words, |parent| &parent.brief.users_words);
        let reading = Reading { context, policy: &policy, files: &files, words, subject, is_last };
        let check = |additions: Vec<Addition>| {
            rehearse(
                context,
                parent.map_or(Input::Additions(&additions), |parent| Input::Workers(parent, &additions)),
            )?;
            Ok(Draft { additions, remarks })
        };
        reading.proposals(answer).and_then(check).map_err(|fault| format!("{}; {}", fault.message, fault.hint))
    })?;
    if let Some(usage) = adviser.usage.describe() {
        context.progress.step(&format!("planner: {usage}"));
    }
    if draft.additions.is_empty() {
        let reason = if draft.remarks.is_empty() { "it gave no reason".to_owned() } else { draft.remarks.join(" ") };
        let hint = "if there is work to do, say more of what you want";
        return Err(Error::new(Kind::Plan, format!("the planner drafted nothing: {reason}"), hint));
    }
    Ok(draft)
}

struct Reading<'a> {
    context: &'a Context<'a>,
    policy: &'a Policy,
    files: &'a [PathBuf],
    words: &'a str,
    subject: Subject<'a>,
    /// A command that is still unlisted then becomes a request to the user.
    is_last: bool,
}

impl Reading<'_> {
    fn proposals(&self, answer: &str) -> Result<Vec<Addition>> {
        let entries = native::parse(answer, DRAFT)?;
        let most = if self.subject.parent().is_some() { MOST_WORKERS } else { MOST_PACKAGES };
        if entries.len() > most {
            return Err(fault(DRAFT, &format!("it has {} packages", entries.len()), &format!("give at most {most}")));
        }
        let mut positions = BTreeMap::new();
        for ((position, entry), number) in entries.iter().enumerate().zip(Id::sequence()) {
            if positions.insert(entry.id.unwrap_or(number), position).is_some() {
                return Err(fault(&entry.place, "this id appears twice", "give each package its own"));
            }
        }
        entries.into_iter().map(|entry| self.proposal(entry, &positions)).collect()
    }

    fn proposal(&self, entry: PlannedPackage, positions: &BTreeMap<Id, usize>) -> Result<Addition> {
        let PlannedPackage { place, mut brief, test_changes, .. } = entry;
        let position = |id: Id| {
            let missing =
                || fault(&place, &format!("it depends on {id}, which the draft does not have"), "correct `depends_on`");
            positions.get(&id).copied().ok_or_else(missing)
        };
        let after = std::mem::take(&mut brief.depends_on).into_iter().map(position).collect::<Result<_>>()?;
        let mut asks = Vec::new();
        if self.subject.is_from_an_issue() {
            asks = quarantine::disarm(self.context, self.policy, self.files, &mut brief);
        }
        brief.checks.retain(|check| {
            if !self.is_last {
                return true;
            }
            let Err(refused) = Command::check(check, self.policy) else { return true };
            let hint = &refused.hint;
            asks.push(Ask::Other(format!(
                "the draft {refused}, so it is left out; {hint}, and add it to `checks` in the brief"
            )));
            false
        });
        let mut waivers = std::mem::take(&mut brief.allow);
        brief.agent = None;
        brief.race.clear();
        brief.examine = None;
        brief.users_words = self.words.to_owned();
        match self.subject {
            Subject::Request => {}
            Subject::Issue(_, scope) => refuse_escape(&brief, scope, "the user's", &place)?,
            Subject::Package(parent) => {
                inherit(&mut brief, parent, &place)?;
                waivers.retain(|asked| !brief.grants(asked));
            }
        }
        if !self.is_last && !test_changes.is_empty() {
            refuse_unlimited(&waivers, &place)?;
        }
        asks.extend(waivers.into_iter().map(Ask::Waiver));
        asks.extend(test_changes.into_iter().map(Ask::TestChange));
        Ok(Addition { brief, place, after, asks, hold: None })
    }
}

/// The user would say yes to a list of tests, and grant all the others too.
fn refuse_unlimited(asked: &[Allowance], place: &str) -> Result<()> {
    let is_too_wide = |asked: &&Allowance| asked.limit.is_none() && ON_TESTS.contains(&asked.rule);
    let Some(Allowance { rule, .. }) = asked.iter().find(is_too_wide) else { return Ok(()) };
    let hint = format!("under `allow`, write \"{rule} for NAME\" with the name or the file of each test");
    Err(fault(place, &format!("it asks for {rule} on every test of the package"), &hint))
}

fn refuse_escape(brief: &Brief, limit: &Scope, whose: &str, place: &str) -> Result<()> {
    let outside = text::join(limit.escapes(&brief.scope));
    if outside.is_empty() {
        return Ok(());
    }
    let hint = format!("stay inside {}", text::join(limit.patterns()));
    Err(fault(place, &format!("its scope reaches outside {whose}: {outside}"), &hint))
}

fn inherit(brief: &mut Brief, parent: &Package, place: &str) -> Result<()> {
    let whole = &parent.brief;
    refuse_escape(brief, &whole.scope, &format!("that of {}", parent.id()), place)?;
    let joined = |parts: [&str; 2]| parts.join("\n\n").trim().to_owned();
    brief.evidence = joined([
        &brief.evidence,
        &format!("This is one part of {}, whose goal is: {}", parent.id(), text::one_line(&whole.goal)),
    ]);
    brief.boundaries = joined([&whole.boundaries, &brief.boundaries]);
    brief.parent = Some(parent.id());
    brief.issue = whole.issue.clone();
    brief.quoted_issue = whole.quoted_issue.clone();
    brief.allow_ci = whole.allow_ci.clone();
    brief.agent = whole.agent.clone();
    if !brief.scope.is_read_only() {
        brief.race = whole.race.clone();
    }
    brief.examine = whole.examine;
    brief.depends_on = whole.depends_on.clone();
    brief.allow = whole.allow.clone();
    Ok(())
}
