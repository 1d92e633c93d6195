//! The repository's own template for pull requests, and where in it the digest goes.

use std::sync::LazyLock;

use regex::Regex;

use crate::git::Repo;
use crate::model::CommitId;
use crate::sys::error::{Kind, Result};
use crate::sys::files;
use crate::text::markdown::{self, LineKind};
use crate::text::pattern;

/// In the order in which forges look for them. Their names may be in any case.
const PLACES: [(&str, &str); 6] = [
    (".forgejo", "pull_request_template"),
    (".gitea", "pull_request_template"),
    (".github", "pull_request_template"),
    ("", "pull_request_template"),
    ("docs", "pull_request_template"),
    (".gitlab/merge_request_templates", "default"),
];
const LARGEST: u64 = 16 * 1024;

/// The one on the remote's target. One that is too large or is not text counts as none.
pub fn find(repo: &Repo, tip: &CommitId) -> Result<Option<String>> {
    let paths = repo.files(tip, &[])?;
    for (folder, stem) in PLACES {
        let is_it = |path: &&std::path::PathBuf| {
            path.parent().is_some_and(|parent| parent.as_os_str().eq_ignore_ascii_case(folder))
                && path.file_stem().is_some_and(|name| name.eq_ignore_ascii_case(stem))
                && path.extension().is_none_or(|end| end.eq_ignore_ascii_case("md") || end.eq_ignore_ascii_case("txt"))
        };
        let Some(path) = paths.iter().find(is_it) else { continue };
        if let Some(entry) = repo.entry(tip, path)?.filter(|entry| entry.is_file()) {
            return Ok(files::read_text_from(&repo.blob(&entry.oid)?[..], stem, LARGEST, Kind::Config).ok());
        }
    }
    Ok(None)
}

/// Puts `ours` at the end of the section that asks what the change is, or else above all.
pub fn fill(template: &str, ours: &str) -> String {
    static ASKS_FOR_A_SUMMARY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)\b(?:summary|descri\w+|overview|what|changes)\b"));
    let lines = without_front_matter(template);
    let kinds = markdown::fences_and_comments(&lines).kinds;
    let heading = |index: usize| markdown::heading(lines[index]).filter(|_| kinds[index] == LineKind::Text);
    let section =
        (0..lines.len()).find(|index| heading(*index).is_some_and(|it| ASKS_FOR_A_SUMMARY.is_match(it.title)));
    let end_of = |start: usize| (start + 1..lines.len()).find(|index| heading(*index).is_some()).unwrap_or(lines.len());
    let mut at = section.map_or(0, end_of);
    // A comment or a fence that is never closed would hide all that follows it.
    if markdown::fences_and_comments(&lines[..at]).unclosed.is_some() {
        at = 0;
    }
    let parts = [lines[..at].join("\n"), ours.to_owned(), lines[at..].join("\n")];
    let parts: Vec<_> = parts.iter().map(|part| part.trim_matches('\n')).filter(|part| !part.is_empty()).collect();
    parts.join("\n\n")
}

/// Gitea reads a template's name and labels from there.
fn without_front_matter(template: &str) -> Vec<&str> {
    let lines: Vec<_> = template.lines().collect();
    let is_a_rule = |line: &&str| line.trim_end() == "---";
    let length = lines.iter().skip(1).position(is_a_rule).filter(|_| lines.first().is_some_and(is_a_rule));
    lines[length.map_or(0, |length| length + 2)..].to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_goes_where_the_template_asks_for_a_summary() {
        for (template, expected) in [
            (
                "## Summary\n<!-- Say why -->\n\n## Checklist\n- [ ] Docs",
                "## Summary\n<!-- Say why -->\n\nX\n\n## Checklist\n- [ ] Docs",
            ),
            ("- [ ] I have read the guide\n", "X\n\n- [ ] I have read the guide"),
            ("<!--\n## Summary\n-->\n## Tests", "X\n\n<!--\n## Summary\n-->\n## Tests"),
            ("---\nname: Usual\n---\n# Description", "# Description\n\nX"),
            ("## What\n<!-- never closed", "X\n\n## What\n<!-- never closed"),
            ("", "X"),
        ] {
            assert_eq!(fill(template, "X"), expected);
        }
    }
}
