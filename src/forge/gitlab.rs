//! GitLab opens and updates a merge request by the options of a push, and names it in its answer.

use std::sync::LazyLock;

use regex::Regex;

use super::Proposal;
use crate::text::{self, pattern};

const LONGEST_TITLE: usize = 255;
/// In bytes. Git sends each option in one packet, which holds at most 65,516.
const LONGEST_DESCRIPTION: usize = 60_000;
/// It has no width, and keeps GitLab from seeing a command or an escape.
const WORD_JOINER: char = '\u{2060}';

pub fn push_options(proposal: &Proposal) -> Vec<String> {
    let title = text::clip(&text::one_line(&text::without_controls(proposal.title)), LONGEST_TITLE);
    let mut options = vec!["merge_request.create".to_owned()];
    for (key, value) in [("target", proposal.base), ("title", &title), ("description", &description(proposal.body))] {
        // GitLab would read an empty value as `true`.
        if !value.is_empty() {
            options.push(format!("merge_request.{key}={value}"));
        }
    }
    options
}

/// An option is one line, in which GitLab turns each `\n` into a line break. It then runs each line that starts with a
/// slash as a quick action of the user, such as `/merge`.
fn description(body: &str) -> String {
    static ACTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^([^\S\n]*)(/\w)"));
    let plain = text::without_controls(body).replace(r"\n", &format!("\\{WORD_JOINER}n"));
    let inert = ACTION.replace_all(plain.trim(), format!("${{1}}{WORD_JOINER}${{2}}"));
    let mut line = inert.replace('\n', r"\n");
    if line.len() > LONGEST_DESCRIPTION {
        line.truncate(line.floor_char_boundary(LONGEST_DESCRIPTION));
        line.push('…');
    }
    line
}

/// The number and the page of the merge request that the server's messages name.
pub fn merge_request_in(messages: &str) -> Option<(u64, String)> {
    // The link that only offers to create one ends in `/new`, and a server's banner may link to any.
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"View merge request for \S+:\s+(?:remote:\s+)?(https?://[[:graph:]]+/merge_requests/(\d+))(?:\s|$)")
    });
    let messages = text::without_controls(messages);
    let found = NAMED.captures(&messages)?;
    Some((found[2].parse().ok()?, found[1].to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn as_gitlab_reads(body: &str) -> String {
        description(body).trim().replace(r"\n", "\n").replace('\r', "")
    }

    #[test]
    fn a_description_arrives_with_its_lines() {
        assert_eq!(as_gitlab_reads("One\r\n\r\n- src/a\\\nTwo"), "One\n\n- src/a\\\nTwo");
    }

    #[test]
    fn no_line_of_a_description_is_a_quick_action() {
        for body in ["/merge", "  /merge", "a\n/merge\n", r"a\n/merge", "a\n\r/merge", "a\\\x07n/merge", r"a\\n/merge"]
        {
            let read = as_gitlab_reads(body);
            assert!(read.contains("/merge") && !read.lines().any(|line| line.trim().starts_with('/')), "{read:?}");
        }
    }

    #[test]
    fn each_option_is_one_line_that_fits_a_packet() {
        let long = "日\n\0".repeat(50_000);
        let options = push_options(&Proposal { branch: "b", base: "main", title: &long, body: &long });
        assert_eq!(options.len(), 4);
        assert!(options.iter().all(|option| option.len() < 65_516 && !option.contains(['\n', '\0'])));
    }

    #[test]
    fn only_an_existing_merge_request_is_found() {
        let page = "https://gitlab.example/a/b/-/merge_requests";
        let named =
            format!("remote: \nremote: View merge request for dual/WP-1:        \nremote:   {page}/42        \n");
        assert_eq!(merge_request_in(&named), Some((42, format!("{page}/42"))));
        let offered = format!(
            "remote: See {page}/7\nremote: To create a merge request for x, visit:\nremote:   {page}/new?source_branch=1\n"
        );
        assert_eq!(merge_request_in(&offered), None);
    }
}
