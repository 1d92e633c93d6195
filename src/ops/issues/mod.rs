//! `plan --issue` and `plan --label`: makes the packages for each issue, once.
//!
//! Anyone can write an issue. So in a brief that comes from one, only User's words speak for the user, and whatever the
//! planner would grant is only asked for.

mod drafting;
mod journal;
pub(super) mod quarantine;
mod reading;

use super::Context;
use super::import::{Addition, Input, Plan, rehearse};
use crate::forge::{Api, Issue, Site};
use crate::model::{Id, Scope};
use crate::plan::issue::{Reference, identity};
use crate::store::Package;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::lock::Lock;

#[derive(Clone, Copy)]
pub enum Selection<'a> {
    /// A number or an address, as the user typed it.
    One(&'a str),
    Labelled(&'a str),
}

/// Makes packages with no agent, from the title of an issue.
pub type ByHand<'a> = &'a dyn Fn(&str) -> Result<Vec<Addition>>;

pub struct Request<'a> {
    pub selection: Selection<'a>,
    /// What the user says beside the issue. It may be empty.
    pub words: &'a str,
    /// No drafted package reaches outside it.
    pub scope: Scope,
    pub agent: Option<&'a str>,
    pub by_hand: Option<ByHand<'a>>,
}

pub struct PlannedIssue {
    pub number: u64,
    pub url: String,
    pub outcome: Outcome,
}

pub enum Outcome {
    Planned(Vec<Id>),
    /// It had these packages before.
    Known(Vec<Id>),
    Failed(Error),
    /// An earlier issue met a fault that this one would meet too.
    NotTried,
}

/// The plan's `written` and `notices` are those of all the issues.
pub fn plan(context: &Context, request: &Request) -> Result<(Plan, Vec<PlannedIssue>)> {
    context.refuse_under_guard()?;
    // A fault in the briefs that exist is no issue's own.
    let before = rehearse(context, Input::Additions(&[]))?;
    let (site, chosen) = choose(context, request.selection)?;
    let mut run = Run { context, request, api: api_of(&site)?, notices: Vec::new() };
    let mut issues = Vec::new();
    let mut has_stopped = false;
    for (number, listed) in chosen {
        let url = format!("{}/issues/{number}", site.url);
        let outcome = match packages_of(&url, before.packages.values()) {
            known if !known.is_empty() && !journal::exists(context, &url) => Outcome::Known(known),
            _ if has_stopped => Outcome::NotTried,
            _ => run.plan_once(number, &url, listed).unwrap_or_else(Outcome::Failed),
        };
        has_stopped |= matches!(&outcome, Outcome::Failed(err) if !is_about_one_issue(err));
        issues.push(PlannedIssue { number, url, outcome });
    }

    let mut plan = rehearse(context, Input::Additions(&[]))?;
    plan.notices.extend(run.notices);
    for issue in &issues {
        if let Outcome::Planned(ids) = &issue.outcome {
            plan.written.extend(ids.iter().filter(|id| plan.packages.contains_key(id)));
        }
    }
    Ok((plan, issues))
}

/// Each number comes with its issue, if the forge has sent that already.
type Chosen = Vec<(u64, Option<Issue>)>;

fn choose(context: &Context, selection: Selection) -> Result<(Site, Chosen)> {
    let find = || Site::find(&context.repo, &context.home, &context.config.forge, &context.default_target()?);
    match selection {
        Selection::One(typed) => {
            let reference = Reference::parse(typed)?;
            let site = find()?;
            api_of(&site)?;
            let number = reference.number_in(&site.url)?;
            Ok((site, vec![(number, None)]))
        }
        Selection::Labelled(label) if label.trim().is_empty() => {
            Err(Error::new(Kind::Usage, "the label is empty", "give --label the name of a label, such as bug"))
        }
        Selection::Labelled(label) => {
            let site = find()?;
            let issues = api_of(&site)?.issues_labelled(label.trim())?;
            Ok((site, issues.into_iter().map(|issue| (issue.number, Some(issue))).collect()))
        }
    }
}

fn api_of(site: &Site) -> Result<&dyn Api> {
    site.api.as_deref().ok_or_else(|| {
        Error::new(
            Kind::Config,
            format!("issues are read from GitHub, Gitea and Forgejo, and {} is none of them", site.upstream.name),
            "if it is one, set `kind` and `url` under [forge] in the config; else use `git dual plan --goal \"…\"`",
        )
    })
}

/// Whether the next issue may fare better.
fn is_about_one_issue(err: &Error) -> bool {
    matches!(err.kind, Kind::Plan | Kind::BadAnswer | Kind::AgentFailed | Kind::AgentTimeout)
}

fn packages_of<'p>(url: &str, packages: impl Iterator<Item = &'p Package>) -> Vec<Id> {
    let wanted = identity(url);
    let own = packages.filter(|package| package.brief.issue.as_deref().is_some_and(|url| identity(url) == wanted));
    own.map(|package| package.id()).collect()
}

struct Run<'a> {
    context: &'a Context<'a>,
    request: &'a Request<'a>,
    api: &'a dyn Api,
    notices: Vec<String>,
}

impl Run<'_> {
    fn plan_once(&mut self, number: u64, url: &str, listed: Option<Issue>) -> Result<Outcome> {
        let context = self.context;
        let _lock = lock_issue(context, number)?;
        let existing = || Ok(packages_of(url, context.packages()?.values()));
        if journal::finish(context, url)? {
            return existing().map(Outcome::Planned);
        }
        let known: Vec<Id> = existing()?;
        if !known.is_empty() {
            return Ok(Outcome::Known(known));
        }

        let name_it = |err: Error| Error { message: format!("cannot read issue #{number}: {err}"), ..err };
        let issue = listed.map_or_else(|| self.api.issue(number).map_err(name_it), Ok)?;
        let mut notices = Vec::new();
        let quoted = reading::read(context, self.api, &issue, url, &mut notices)?;
        let additions = drafting::draft(context, self.request, &quoted, &mut notices)?;
        journal::write(context, url, additions)?;
        self.notices.extend(notices.iter().map(|notice| format!("issue #{number}: {notice}")));
        existing().map(Outcome::Planned)
    }
}

/// It is held while the planner works, so that a second process waits for that draft and pays for none.
fn lock_issue(context: &Context, number: u64) -> Result<Lock> {
    let file = context.repo.lock_file(&format!("issue-{number}"));
    if let Some(lock) = Lock::try_take(&file)? {
        return Ok(lock);
    }
    context.progress.step(&format!("issue #{number}: waiting for another process that is planning it"));
    Lock::wait(&file)
}
