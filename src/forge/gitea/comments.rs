//! Reads a pull request's reviews and conversation, and replies.
//!
//! Gitea has no ids for threads. The comments on one line of one file are a thread.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use ureq::http::Method;

use super::{ACTIONS_USER, Gitea, User, author_of};
use crate::forge::{Api, Comment, CommentPlace};
use crate::sys::error::Result;

const DRAFT: &str = "PENDING";
const APPROVAL: &str = "APPROVED";
const REJECTION: &str = "REQUEST_CHANGES";

/// A comment in the conversation or on a line, or a review's own text.
#[derive(Deserialize)]
struct Remark {
    id: u64,
    body: String,
    html_url: String,
    user: Option<User>,
    #[serde(default)]
    original_author: String,
    #[serde(alias = "submitted_at")]
    created_at: String,
}

#[derive(Deserialize)]
struct Review {
    #[serde(flatten)]
    text: Remark,
    state: String,
    dismissed: bool,
    comments_count: u64,
}

#[derive(Deserialize)]
struct LineComment {
    #[serde(flatten)]
    text: Remark,
    path: String,
    /// The line in the new file, or 0.
    position: u64,
    /// The line in the old file, or 0.
    original_position: u64,
    diff_hunk: String,
    /// Only the first comment of a thread has one.
    resolver: Option<IgnoredAny>,
}

/// Times are in whole seconds. Within one, a review's text comes first, and ids order the rest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Moment {
    time: Timestamp,
    is_comment: bool,
    id: u64,
}

pub fn all(gitea: &Gitea, number: u64) -> Result<Vec<Comment>> {
    let mut found = dated_conversation(gitea, number)?;
    let reviews = reviews(gitea, number)?;
    let still_meant = added_to(gitea, number, &reviews)?;
    for review in reviews.into_iter().filter(|review| review.state != DRAFT) {
        let on_lines = line_comments(gitea, number, &review)?;
        let resolved: BTreeSet<_> =
            on_lines.iter().filter(|comment| comment.resolver.is_some()).map(LineComment::thread).collect();
        for on_a_line in on_lines {
            let thread = on_a_line.thread();
            let place = Some(on_a_line.place());
            let (moment, comment) = on_a_line.text.dated(true);
            found.push((
                moment,
                Comment { place, is_settled: resolved.contains(&thread), thread: Some(thread), ..comment },
            ));
        }
        if !review.text.body.trim().is_empty() {
            let is_settled = review.state == APPROVAL || (review.dismissed && !still_meant.contains(&review.text.id));
            let (moment, comment) = review.text.dated(false);
            found.push((moment, Comment { is_settled, ..comment }));
        }
    }
    Ok(in_order(found))
}

/// The ids of the rejections that are marked as dismissed only because their reviewer has asked for more changes.
fn added_to(gitea: &Gitea, number: u64, reviews: &[Review]) -> Result<BTreeSet<u64>> {
    #[derive(Deserialize)]
    struct Event {
        #[serde(rename = "type")]
        kind: String,
        review_id: u64,
    }
    let mut ids = BTreeSet::new();
    for (index, review) in reviews.iter().enumerate() {
        let later = reviews[index + 1..].iter().filter(|later| later.reviewer() == review.reviewer());
        let mut until_an_approval = later.take_while(|later| later.state != APPROVAL);
        let stands = |later: &Review| later.state == REJECTION && !later.dismissed;
        if review.state == REJECTION && review.dismissed && until_an_approval.any(stands) {
            ids.insert(review.text.id);
        }
    }
    if !ids.is_empty() {
        // Only a person's dismissal is an event.
        let events: Option<Vec<Event>> = gitea.client.get(&gitea.path(&format!("/issues/{number}/timeline")))?;
        for event in events.iter().flatten().filter(|event| event.kind == "dismiss_review") {
            ids.remove(&event.review_id);
        }
    }
    Ok(ids)
}

pub fn conversation(gitea: &Gitea, number: u64) -> Result<Vec<Comment>> {
    dated_conversation(gitea, number).map(in_order)
}

/// The API adds a comment to a line only as part of a review.
pub fn reply(gitea: &Gitea, number: u64, to: &Comment, body: &str) -> Result<()> {
    let Some(place) = &to.place else { return gitea.comment(number, body) };
    let path = gitea.path(&format!("/pulls/{number}/reviews"));
    if let Some(draft) = own_draft(gitea, number)? {
        // A new review would publish what the user is still writing.
        if line_comments(gitea, number, &draft)?.iter().any(|comment| comment.text.body != body) {
            return gitea.comment(number, body);
        }
        // It is what is left of this reply, from a call that was cut off.
        gitea.client.call(&Method::DELETE, &format!("{path}/{}", draft.text.id), None, &[404])?;
    }
    let side = if place.is_removed_line { "old_position" } else { "new_position" };
    let comment = json!({"path": place.path, side: place.line.unwrap_or(0), "body": body});
    gitea.client.send(&Method::POST, &path, &json!({"event": "COMMENT", "comments": [comment]}))
}

fn own_draft(gitea: &Gitea, number: u64) -> Result<Option<Review>> {
    let user = gitea.user()?;
    let is_own = |review: &Review| review.text.user.as_ref().is_some_and(|author| author.login == user);
    Ok(reviews(gitea, number)?.into_iter().find(|review| review.state == DRAFT && is_own(review)))
}

fn reviews(gitea: &Gitea, number: u64) -> Result<Vec<Review>> {
    gitea.client.list(&gitea.path(&format!("/pulls/{number}/reviews")))
}

fn line_comments(gitea: &Gitea, number: u64, review: &Review) -> Result<Vec<LineComment>> {
    if review.comments_count == 0 {
        return Ok(Vec::new());
    }
    gitea.client.get(&gitea.path(&format!("/pulls/{number}/reviews/{}/comments", review.text.id)))
}

fn dated_conversation(gitea: &Gitea, number: u64) -> Result<Vec<(Moment, Comment)>> {
    let remarks: Vec<Remark> = gitea.client.list(&gitea.path(&format!("/issues/{number}/comments")))?;
    Ok(remarks.into_iter().map(|remark| remark.dated(true)).collect())
}

fn in_order(mut found: Vec<(Moment, Comment)>) -> Vec<Comment> {
    found.sort_by(|(one, _), (other, _)| one.cmp(other));
    found.dedup_by(|(one, _), (other, _)| one == other);
    found.into_iter().map(|(_, comment)| comment).collect()
}

impl Remark {
    /// Reviews and comments are numbered apart.
    fn dated(self, is_comment: bool) -> (Moment, Comment) {
        let moment = Moment { time: self.created_at.parse().unwrap_or_default(), is_comment, id: self.id };
        let comment = Comment {
            id: format!("{}-{}", if is_comment { "comment" } else { "review" }, self.id),
            is_by_a_bot: self.user.as_ref().is_some_and(|user| user.id == ACTIONS_USER),
            author: author_of(self.user, &self.original_author),
            body: self.body,
            url: self.html_url,
            ..Comment::default()
        };
        (moment, comment)
    }
}

impl Review {
    fn reviewer(&self) -> Option<i64> {
        self.text.user.as_ref().map(|user| user.id)
    }
}

impl LineComment {
    fn thread(&self) -> String {
        format!("{}:{}:{}", self.original_position, self.position, self.path)
    }

    fn place(&self) -> CommentPlace {
        CommentPlace {
            path: self.path.clone(),
            line: [self.position, self.original_position].into_iter().find(|line| *line > 0),
            is_removed_line: self.position == 0 && self.original_position > 0,
            hunk: self.diff_hunk.clone(),
        }
    }
}
