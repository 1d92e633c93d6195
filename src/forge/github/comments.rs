//! What people have said on a pull request: on its lines, in reviews and in its conversation.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::json;

use super::client::locked;
use super::gh::Request;
use super::issues::{self, Remark, Time};
use super::{Account, GitHub};
use crate::forge::web::encode;
use crate::forge::{Comment, CommentPlace};
use crate::sys::error::Result;

#[derive(Deserialize)]
struct LineComment {
    #[serde(flatten)]
    remark: Remark,
    pull_request_review_id: Option<u64>,
    in_reply_to_id: Option<u64>,
    path: String,
    diff_hunk: String,
    /// Unlike `line`, it stays when later commits move or replace the line.
    original_line: Option<u64>,
    side: Option<String>,
    subject_type: Option<String>,
}

#[derive(Deserialize)]
struct Review {
    id: u64,
    user: Option<Account>,
    body: Option<String>,
    html_url: String,
    state: String,
    /// `None` for a draft, which GitHub shows to its author.
    submitted_at: Option<Time>,
}

pub fn all(github: &GitHub, number: u64) -> Result<Vec<Comment>> {
    let mut on_lines: Vec<LineComment> = github.client.list(&github.path(&format!("pulls/{number}/comments")), &[])?;
    let mut reviews: Vec<Review> = github.client.list(&github.path(&format!("pulls/{number}/reviews")), &[])?;
    reviews.retain(|review| review.state != "PENDING");
    let is_submitted = |id: u64| reviews.iter().any(|review| review.id == id);
    on_lines.retain(|comment| comment.pull_request_review_id.is_none_or(is_submitted));

    let resolved = if on_lines.is_empty() { BTreeSet::new() } else { resolved_threads(github, number)? };
    if github.is_fork() && !reviews.is_empty() {
        learn_which_reviewers_write(github, number)?;
    }

    let mut dated: Vec<_> = reviews.into_iter().filter_map(Review::into_comment).collect();
    dated.extend(on_lines.into_iter().map(|comment| comment.into_comment(&resolved)));
    dated.extend(issues::conversation(github, number)?.into_iter().map(|remark| comment_of("comment", remark)));
    dated.sort_by(|(one, _), (other, _)| one.cmp(other));
    Ok(dated.into_iter().map(|(_, comment)| comment).collect())
}

pub fn reply(github: &GitHub, number: u64, to: &Comment, body: &str) -> Result<()> {
    if let Some(first) = &to.thread {
        let path = github.path(&format!("pulls/{number}/comments/{}/replies", encode(first)));
        // The thread may have been deleted. GitHub also takes no reply while this account has a review in draft.
        if github.client.send_unless(&Request::post(path, json!({"body": body})), &[404, 422])?.is_some() {
            return Ok(());
        }
    }
    issues::comment(github, number, body)
}

/// Each is named by its first comment. Only GraphQL knows of threads.
fn resolved_threads(github: &GitHub, number: u64) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Thread {
        is_resolved: bool,
        comments: Start,
    }
    #[derive(Deserialize)]
    struct Start {
        nodes: Vec<Option<First>>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct First {
        full_database_id: Option<String>,
    }
    let fields = "isResolved comments(first: 1) { nodes { fullDatabaseId } }";
    let threads: Vec<Thread> = github.client.list_of_pull_request(&github.upstream, number, "reviewThreads", fields)?;
    let resolved = threads.into_iter().filter(|thread| thread.is_resolved);
    Ok(resolved.flat_map(|thread| thread.comments.nodes).filter_map(|first| first?.full_database_id).collect())
}

/// Someone who works from a fork may not ask for others' permissions, but is told this of each reviewer.
fn learn_which_reviewers_write(github: &GitHub, number: u64) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Reviewer {
        author: Option<Account>,
        author_can_push_to_repository: bool,
    }
    let fields = "author { login type: __typename } authorCanPushToRepository";
    let reviewers: Vec<Reviewer> = github.client.list_of_pull_request(&github.upstream, number, "reviews", fields)?;
    for reviewer in reviewers {
        // GraphQL leaves `[bot]` off an app's login, which may then be a person's.
        if let Some(author) = reviewer.author.filter(|author| !author.is_bot()) {
            locked(&github.writers).insert(author.login.to_lowercase(), reviewer.author_can_push_to_repository);
        }
    }
    Ok(())
}

/// Each kind of comment has numbers of its own.
fn comment_of(kind: &str, remark: Remark) -> (Time, Comment) {
    let author = remark.user.unwrap_or_default();
    let comment = Comment {
        id: format!("{kind}-{}", remark.id),
        is_by_a_bot: author.is_bot(),
        author: author.login,
        body: remark.body.unwrap_or_default(),
        url: remark.html_url,
        ..Comment::default()
    };
    (remark.created_at, comment)
}

impl LineComment {
    fn into_comment(self, resolved: &BTreeSet<String>) -> (Time, Comment) {
        let thread = self.in_reply_to_id.unwrap_or(self.remark.id).to_string();
        let is_on_a_line = self.subject_type.as_deref() != Some("file");
        let place = CommentPlace {
            path: self.path,
            line: self.original_line.filter(|_| is_on_a_line),
            is_removed_line: is_on_a_line && self.side.as_deref() == Some("LEFT"),
            hunk: self.diff_hunk,
        };
        let is_settled = resolved.contains(&thread);
        let (time, comment) = comment_of("line", self.remark);
        (time, Comment { place: Some(place), thread: Some(thread), is_settled, ..comment })
    }
}

impl Review {
    /// A review with no text only holds comments on lines.
    fn into_comment(self) -> Option<(Time, Comment)> {
        let body = self.body.filter(|body| !body.trim().is_empty())?;
        let created_at = self.submitted_at?;
        let remark = Remark { id: self.id, user: self.user, body: Some(body), html_url: self.html_url, created_at };
        let (time, comment) = comment_of("review", remark);
        Some((time, Comment { is_settled: matches!(self.state.as_str(), "APPROVED" | "DISMISSED"), ..comment }))
    }
}
