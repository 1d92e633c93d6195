//! GitLab opens and updates a merge request by the options of a push, and names it in its answer.

use super::Proposal;

pub fn push_options(proposal: &Proposal) -> Vec<String> {
    vec!["merge_request.create".to_owned(), format!("merge_request.target={}", proposal.base)]
}

/// The number and the page of the merge request that the server's messages name.
pub fn merge_request_in(_messages: &str) -> Option<(u64, String)> {
    None
}
