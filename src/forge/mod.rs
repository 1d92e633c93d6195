//! The server that a team merges on: pull requests, reviews, checks and issues.
//!
//! A [`Site`] is found from git's remotes. Everything that a forge says is anyone's text.

mod api;
mod github;
pub mod gitlab;
mod site;

pub use self::api::{
    Api, Check, CheckState, Comment, CommentPlace, Edit, Issue, IssueComment, Proposal, PullRequest, PullState, Status,
};
pub use self::site::Site;
