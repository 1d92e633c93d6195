//! What every forge with an API can do, in the same words for all of them.

use serde::{Deserialize, Serialize};

use crate::model::CommitId;
use crate::sys::error::Result;

/// Each call follows all pages, and waits out a short rate limit. A failure has one of the `Forge…` kinds.
pub trait Api: Send + Sync {
    /// The account whose login is used. It is asked once.
    fn user(&self) -> Result<String>;
    /// Whether this account may push to the repository. `false` where the forge will not tell.
    fn may_write(&self, login: &str) -> Result<bool>;
    /// Until this is called, [`Api::may_write`] asks only once about each account.
    fn forget_writers(&self);

    /// Those that come from this branch of the repository that we push to, in any state, the newest first.
    fn pull_requests_from(&self, branch: &str) -> Result<Vec<PullRequest>>;
    fn pull_request(&self, number: u64) -> Result<PullRequest>;
    /// If one is open for the branch already, it returns that one.
    fn open(&self, proposal: &Proposal) -> Result<PullRequest>;
    fn edit(&self, number: u64, edit: &Edit) -> Result<()>;

    /// Comments on lines, the texts of reviews and the conversation, the oldest first. Drafts are left out.
    fn comments(&self, number: u64) -> Result<Vec<Comment>>;
    /// Answers in the comment's thread, or in the conversation where it has none.
    fn reply(&self, number: u64, to: &Comment, body: &str) -> Result<()>;
    /// Adds to the conversation of a pull request or an issue.
    fn comment(&self, number: u64, body: &str) -> Result<()>;

    /// `false` if this account may not set one, as from a fork.
    fn set_status(&self, commit: &CommitId, status: &Status) -> Result<bool>;
    /// The latest result of each status and each check run, ours among them.
    fn checks(&self, commit: &CommitId) -> Result<Vec<Check>>;
    /// The end of its log, at most a few megabytes, if the forge itself has one. No other server is asked.
    fn log(&self, check: &Check) -> Result<Option<String>>;

    /// A pull request's number is an error.
    fn issue(&self, number: u64) -> Result<Issue>;
    /// The open ones, the oldest first, with no pull requests.
    fn issues_labelled(&self, label: &str) -> Result<Vec<Issue>>;
    fn issue_comments(&self, number: u64) -> Result<Vec<IssueComment>>;
    fn close_issue(&self, number: u64) -> Result<()>;
}

/// The spelling is public: it is `pull_request.state` in JSON.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum PullState {
    #[default]
    Open,
    Merged,
    Closed,
}

#[derive(Debug, Clone)]
pub struct PullRequest {
    pub number: u64,
    /// Its page.
    pub url: String,
    pub state: PullState,
    pub title: String,
    pub body: String,
    /// A forge may take a moment to learn of a push, so only git can tell where the branch is.
    pub head: CommitId,
    /// The branch that it is to be merged into.
    pub base: String,
    /// The last commit that its merge made. `None` unless it is merged.
    pub merged_as: Option<CommitId>,
}

pub struct Proposal<'a> {
    /// In the repository that we push to.
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
}

/// What is `None` stays as it is.
#[derive(Default)]
pub struct Edit<'a> {
    pub base: Option<&'a str>,
    pub title: Option<&'a str>,
    pub body: Option<&'a str>,
    pub closes: bool,
}

/// It is stored until it has had its reply, so a new field needs a default.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Comment {
    /// Letters, digits and dashes. It is unique among all of a repository's comments and reviews.
    pub id: String,
    pub author: String,
    pub is_by_a_bot: bool,
    pub body: String,
    pub url: String,
    /// `None` in the conversation, and for a review's own text.
    pub place: Option<CommentPlace>,
    /// Whatever the adapter needs to answer in its thread. All comments of one thread have the same.
    pub thread: Option<String>,
    /// It asks for nothing any more: the text of an approval or of a dismissed review, or part of a resolved thread.
    pub is_settled: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CommentPlace {
    pub path: String,
    /// In the file as the reviewer saw it. `None` for the whole file.
    pub line: Option<u64>,
    /// The line is one that the change removed.
    pub is_removed_line: bool,
    /// The piece of the diff that ends with that line.
    pub hunk: String,
}

pub struct Status<'a> {
    pub name: &'a str,
    /// Not [`CheckState::Undecided`].
    pub state: CheckState,
    /// The adapter cuts it to the forge's limit.
    pub description: &'a str,
    pub url: Option<&'a str>,
}

#[derive(Debug, Clone)]
pub struct Check {
    /// The same for a pull request and for its target, so without the event that started it.
    pub name: String,
    pub state: CheckState,
    /// What it says of itself: a description, or a summary with its annotations.
    pub summary: String,
    pub url: Option<String>,
    /// Whatever the adapter needs to get its log.
    pub job: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CheckState {
    Pending,
    Passed,
    Failed,
    /// It was skipped or cancelled, could not start, or waits for a person. It says nothing about the work.
    Undecided,
}

#[derive(Debug, Clone)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub is_open: bool,
}

#[derive(Debug, Clone)]
pub struct IssueComment {
    pub author: String,
    pub is_by_a_bot: bool,
    pub body: String,
}
