//! What `plan --issue` and `plan --label` say of each issue.

use serde::Serialize;

use super::Out;
use crate::lifecycle::Lane;
use crate::model::Id;
use crate::ops::import::Plan;
use crate::ops::issues::{Outcome, PlannedIssue};
use crate::sys::error::Error;
use crate::sys::progress::Progress;
use crate::text;

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct IssueJson<'a> {
    /// The issue's number.
    number: u64,
    /// The address of its page.
    url: &'a str,
    /// `planned`, `known` (it already had packages), `failed` or `not-tried`.
    outcome: &'static str,
    /// Its packages.
    packages: &'a [Id],
    /// Why planning it failed.
    #[cfg_attr(test, schemars(with = "Option<super::json_reference::Failure>"))]
    error: Option<&'a Error>,
}

pub fn json(issue: &PlannedIssue) -> IssueJson<'_> {
    let (outcome, packages, error) = match &issue.outcome {
        Outcome::Planned(ids) => ("planned", &ids[..], None),
        Outcome::Known(ids) => ("known", &ids[..], None),
        Outcome::Failed(err) => ("failed", &[][..], Some(err)),
        Outcome::NotTried => ("not-tried", &[][..], None),
    };
    IssueJson { number: issue.number, url: &issue.url, outcome, packages, error }
}

pub fn tell(issues: &[PlannedIssue], plan: &Plan, out: &Out) {
    if issues.is_empty() {
        out.say("No open issue has this label.");
    }
    for PlannedIssue { number, outcome, .. } in issues {
        match outcome {
            Outcome::Planned(ids) => out.say(&format!("Issue #{number} is now {}.", text::join(ids))),
            Outcome::Known(ids) => out.say(&format!("Issue #{number} already has {}.", with_lanes(ids, plan))),
            Outcome::Failed(err) if issues.len() > 1 => {
                out.warn(&format!("issue #{number} is not planned: {}; {}", err.message, err.hint));
            }
            Outcome::Failed(_) | Outcome::NotTried => {}
        }
    }
}

fn with_lanes(ids: &[Id], plan: &Plan) -> String {
    text::join(ids.iter().filter_map(|id| plan.packages.get(id)).map(|package| match package.lane() {
        _ if package.landed().is_some() => format!("{} (landed)", package.id()),
        Lane::Cancelled => format!("{0} (cancelled; `git dual reopen {0}` brings it back)", package.id()),
        lane => format!("{} ({lane})", package.id()),
    }))
}

/// The command's own error, with the kind of the worst failure.
pub fn failure(issues: &[PlannedIssue]) -> Option<Error> {
    let errors = issues.iter().filter_map(|issue| json(issue).error);
    let worst = errors.max_by_key(|err| err.kind.exit_code())?;
    if issues.len() == 1 {
        return Some(worst.clone());
    }
    let left = issues.iter().filter(|issue| matches!(issue.outcome, Outcome::Failed(_) | Outcome::NotTried));
    let left: Vec<_> = left.map(|issue| format!("#{}", issue.number)).collect();
    Some(Error::new(
        worst.kind,
        format!("no packages were made for {} of {} issues: {}", left.len(), issues.len(), text::some_of(&left, 12)),
        "fix the cause of each, then run this again; it plans only the issues that have no packages",
    ))
}
