//! Makes one quotation of an issue and of the comments that count.

use super::quarantine::{QuotedIssue, inert};
use crate::forge::{Api, Issue, IssueComment};
use crate::guard::secrets;
use crate::ops::Context;
use crate::plan::issue::visible_markdown;
use crate::sys::error::{Error, Kind, Result};
use crate::text::{self, secret};

/// Every brief and every prompt of its packages holds the whole text.
const LARGEST_KIB: usize = 64;
const OWN_MARK: &str = "<!-- git-dual";

pub fn read(
    context: &Context,
    api: &dyn Api,
    issue: &Issue,
    url: &str,
    notices: &mut Vec<String>,
) -> Result<QuotedIssue> {
    let number = issue.number;
    let refusal = |cause: &str, hint: &str| Err(Error::new(Kind::Plan, format!("issue #{number} {cause}"), hint));
    if !issue.is_open {
        return refusal("is closed", "if there is still work in it, reopen it and run this again");
    }

    let mut comments = Vec::new();
    let mut left_out = 0;
    for comment in api.issue_comments(number)?.into_iter().filter(is_by_a_person) {
        if api.may_write(&comment.author)? {
            comments.push(comment);
        } else {
            left_out += 1;
        }
    }
    let size = issue.title.len() + issue.body.len() + comments.iter().map(|comment| comment.body.len()).sum::<usize>();
    if size > LARGEST_KIB * 1024 {
        return refusal(
            &format!("has {} KiB of text, and the limit is {LARGEST_KIB} KiB", size.div_ceil(1024)),
            "move long logs into attachments, or say what to do with `git dual plan --goal \"…\"`",
        );
    }

    let mut parts = vec![format!("# {}", text::one_line(&issue.title)), visible_markdown(&issue.body)];
    for comment in &comments {
        parts.push(format!("## Comment by {}\n\n{}", comment.author, visible_markdown(&comment.body)));
    }
    parts.retain(|part| !part.is_empty());
    let whole = parts.join("\n\n");
    if left_out > 0 {
        notices.push(format!("left out {} by people with no write access", text::count(left_out, "comment")));
    }
    if let Some(found) = secret::find(&whole) {
        notices.push(format!("it seems to hold a credential ({}), which is left out of the briefs", found.category));
    }
    secrets::learn_all(context.workspace());
    let title = text::one_line(&inert(context, &issue.title));
    Ok(QuotedIssue { number, url: url.to_owned(), title, text: inert(context, &whole) })
}

/// The tool comments under the user's own account.
fn is_by_a_person(comment: &IssueComment) -> bool {
    !comment.is_by_a_bot && !comment.body.trim_start().starts_with(OWN_MARK)
}
