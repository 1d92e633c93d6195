//! The packages for one issue: from the user's flags, from the planner, or the whole issue as one.

use super::Request;
use super::quarantine::{self, DONE_AS_ASKED, QuotedIssue};
use crate::agent::Agent;
use crate::config::POLICY_FILE;
use crate::exec::Command;
use crate::model::Role;
use crate::ops::Context;
use crate::ops::import::Addition;
use crate::ops::planner::{self, Goal};
use crate::plan::Brief;
use crate::plan::issue::ci_part;
use crate::sys::error::{Error, Kind, Result};
use crate::text;

const LONGEST_TITLE: usize = 72;

/// Each comes after those that it depends on.
pub fn draft(
    context: &Context,
    request: &Request,
    issue: &QuotedIssue,
    notices: &mut Vec<String>,
) -> Result<Vec<Addition>> {
    let mut additions = match request.by_hand {
        Some(by_hand) => with_the_users_checks(context, by_hand(&issue.title)?)?,
        None => from_the_planner(context, request, issue, notices)?,
    };
    for addition in &mut additions {
        let brief = &mut addition.brief;
        quarantine::clean_prose(context, brief);
        brief.issue = Some(issue.url.clone());
        brief.quoted_issue.clone_from(&issue.text);
        brief.allow_ci = ci_part(&request.scope);
        request.words.clone_into(&mut brief.users_words);
    }
    name_the_others(&mut additions);
    Ok(dependencies_first(additions))
}

/// A command under Done when does not run in a brief from an issue, and these are the user's own.
fn with_the_users_checks(context: &Context, mut additions: Vec<Addition>) -> Result<Vec<Addition>> {
    let policy = context.policy()?;
    for addition in &mut additions {
        addition.brief.checks = Command::check_texts(&addition.brief, &policy);
    }
    Ok(additions)
}

fn from_the_planner(
    context: &Context,
    request: &Request,
    issue: &QuotedIssue,
    notices: &mut Vec<String>,
) -> Result<Vec<Addition>> {
    if context.policy()?.gates().next().is_none() {
        return Err(Error::new(
            Kind::Config,
            "an issue can give no command, and the policy has no gate to judge its work by",
            format!("add `test = \"…\"` under [verify.commands] in {POLICY_FILE}"),
        ));
    }
    context.progress.step(&format!("issue #{}: {}", issue.number, issue.title));
    let goal = Goal { words: request.words, background: "", agent: request.agent };
    match planner::draft_for_an_issue(context, &goal, issue, &request.scope) {
        Ok(draft) => {
            notices.extend(draft.remarks.iter().map(|remark| format!("the planner says: {remark}")));
            Ok(draft.additions)
        }
        Err(err) if shows_there_is_no_planner(context, request, &err) => {
            notices.push(format!(
                "there is no planner ({}), so it is one package that may change {}; its brief can narrow that",
                text::clip(&text::one_line(&err.message), 200),
                request.scope.describe()
            ));
            Ok(vec![whole(issue, request)])
        }
        Err(err) if err.kind == Kind::BadAnswer => {
            let by_hand = format!("`git dual plan --issue {} --title \"…\"` needs no planner", issue.number);
            Err(Error { hint: format!("{}; {by_hand}", err.hint), ..err })
        }
        Err(err) => Err(err),
    }
}

/// Nobody was named as the planner, and either no agent is installed or the user's own program knows no such role.
fn shows_there_is_no_planner(context: &Context, request: &Request, err: &Error) -> bool {
    if request.agent.is_some() || context.config.roles.contains_key(&Role::Planner) {
        return false;
    }
    match Agent::choose_installed(None, &context.config, &context.home) {
        Ok(agent) => err.kind == Kind::BadAnswer && Agent::built_in().all(|name| name != agent.name),
        Err(_) => err.kind == Kind::AgentMissing,
    }
}

fn whole(issue: &QuotedIssue, request: &Request) -> Addition {
    let title = if issue.title.is_empty() { format!("Issue {}", issue.number) } else { issue.title.clone() };
    let brief = Brief {
        title: text::clip(&title, LONGEST_TITLE),
        goal: format!("What issue {} asks for is done: {title}", issue.number),
        scope: request.scope.clone(),
        done_when: vec![DONE_AS_ASKED.to_owned()],
        ..Brief::default()
    };
    Addition { brief, place: format!("issue #{}", issue.number), ..Addition::default() }
}

/// Each agent gets the whole issue, and must know which part is not its own.
fn name_the_others(additions: &mut [Addition]) {
    let titles: Vec<_> = additions.iter().map(|addition| addition.brief.title.clone()).collect();
    if titles.len() < 2 {
        return;
    }
    for (own, addition) in additions.iter_mut().enumerate() {
        let others = titles.iter().enumerate().filter(|(other, _)| *other != own);
        let others = text::join(others.map(|(_, title)| format!("\"{title}\"")));
        let boundaries = &mut addition.brief.boundaries;
        *boundaries =
            format!("{boundaries}\n\nLeave these parts of the issue to other packages: {others}").trim().into();
    }
}

/// Briefs are written in this order, so a kill leaves none that depends on a missing one.
fn dependencies_first(additions: Vec<Addition>) -> Vec<Addition> {
    let mut order = Vec::new();
    while order.len() < additions.len() {
        let mut left = (0..additions.len()).filter(|position| !order.contains(position));
        let ready = left.clone().find(|position| additions[*position].after.iter().all(|need| order.contains(need)));
        // A cycle is kept, and refused with the plan.
        let next = ready.or_else(|| left.next());
        order.extend(next);
    }
    let moved = |position: &usize| {
        let addition = &additions[*position];
        let after = addition.after.iter().filter_map(|need| order.iter().position(|old| old == need)).collect();
        Addition { after, ..addition.clone() }
    };
    order.iter().map(moved).collect()
}
