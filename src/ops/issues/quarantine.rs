//! Takes from a brief whatever would act on an issue's word alone. A planner that has read the issue may be obeying it.

use std::path::PathBuf;

use crate::config::Policy;
use crate::exec::Command;
use crate::ops::{Context, references};
use crate::plan::Brief;
use crate::plan::issue::{visible_characters, without_directives};
use crate::store::Ask;
use crate::text::{self, secret};

pub const DONE_AS_ASKED: &str = "It does what the quoted issue asks for";

pub struct QuotedIssue {
    pub number: u64,
    pub url: String,
    pub title: String,
    /// The title, the body and the comments that count.
    pub text: String,
}

/// The text as a person sees it, with no credential, and with no path that opens one of the tool's files to an agent.
pub fn inert(context: &Context, text: &str) -> String {
    references::unnamed(context, &secret::redact(&visible_characters(text)))
}

/// For a brief whose prose may repeat the issue. Its title, goal and criteria go into commits and pull requests.
pub fn clean_prose(context: &Context, brief: &mut Brief) {
    let as_line = |text: &str| without_directives(&inert(context, &text::one_line(&visible_characters(text))));
    brief.title = as_line(&brief.title);
    brief.goal = without_directives(inert(context, &brief.goal).trim());
    brief.done_when = brief.done_when.iter().map(|criterion| as_line(criterion)).collect();
    brief.evidence = inert(context, &brief.evidence).trim().to_owned();
    brief.boundaries = inert(context, &brief.boundaries).trim().to_owned();
}

/// For a planner's draft, before it is marked as an issue's. Returns what the user should know of it.
pub fn disarm(context: &Context, policy: &Policy, files: &[PathBuf], brief: &mut Brief) -> Vec<Ask> {
    clean_prose(context, brief);
    brief.commit_message = None;
    brief.read.retain(|path| !path.is_empty() && files.iter().any(|file| file.starts_with(path)));

    let mut left_out = Vec::new();
    let wanted = Command::check_texts(brief, policy);
    brief.checks.clear();
    for check in wanted {
        // What the user is shown must be what would run.
        let check = inert(context, &text::one_line(&visible_characters(&check)));
        match Command::check(&check, policy) {
            Err(refused) => left_out.push(Ask::Other(format!("the draft {refused}, so it is left out"))),
            Ok(command) if policy.gates().any(|gate| gate.run == command.text) => {}
            Ok(_) if brief.asked_checks.contains(&check) => {}
            Ok(_) => brief.asked_checks.push(check),
        }
    }
    if brief.done_when.is_empty() {
        brief.done_when.push(DONE_AS_ASKED.to_owned());
    }
    left_out
}
