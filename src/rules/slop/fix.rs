//! Deletes flagged comments, and proves that nothing else changed.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use tree_sitter::Tree;

use super::{RULES, scan};
use crate::model::Finding;
use crate::rules::syntax::{self, Language};

/// `text` without the comments that `findings` name.
///
/// `None` if there is none to delete, or unless the text parses without error to the same tree before and after.
pub fn fix(path: &Path, text: &str, findings: &[Finding]) -> Option<String> {
    if syntax::has_lone_return(text) {
        return None;
    }
    let language = Language::of(path, text)?;
    let parse = |text: &str| language.parse(text).filter(|tree| !tree.root_node().has_error());
    let tree = parse(text)?;
    let line_count = text.lines().count();
    let flagged: HashSet<usize> = findings
        .iter()
        .filter(|finding| RULES.iter().any(|(rule, ..)| *rule == finding.rule))
        .filter_map(|finding| Some(finding.line?..=finding.end_line.or(finding.line)?.min(line_count)))
        .flatten()
        .collect();

    let mut clean = String::with_capacity(text.len());
    let mut copied = 0;
    for node in syntax::descendants(tree.root_node()).filter(|node| scan::is_comment(*node)) {
        let (first, last) = syntax::lines_of(node);
        if !(first..=last).all(|line| flagged.contains(&line)) {
            continue;
        }
        let Some(comment) = scan::ending_a_line(node, text) else { continue };
        let cut = with_its_space(comment, text)?;
        clean.push_str(text.get(copied..cut.start)?);
        copied = cut.end;
    }
    clean.push_str(&text[copied..]);
    if !text.ends_with('\n') && clean.ends_with('\n') {
        clean.truncate(clean.strip_suffix("\r\n").map_or(clean.len() - 1, str::len));
    }

    let gains_interpreter = clean.starts_with("#!") && !clean.starts_with("#![") && !text.starts_with("#!");
    let reparsed = parse(&clean)?;
    let is_same = copied > 0 && !gains_interpreter && code(&tree, text).eq(code(&reparsed, &clean));
    is_same.then_some(clean)
}

/// The comment's whole lines if it stands alone, or else the comment and the blanks before it.
///
/// `None` after a backslash, which would then join the next line to the code.
fn with_its_space(comment: Range<usize>, text: &str) -> Option<Range<usize>> {
    let before = text[..comment.start].trim_end_matches([' ', '\t']);
    let line_end = text[comment.end..].find('\n').map_or(text.len(), |offset| comment.end + offset + 1);
    let above = before.strip_suffix('\n').map(|above| above.trim_end_matches('\r'));
    if above.unwrap_or(before).ends_with('\\') {
        return None;
    }
    let stands_alone = above.is_some() || matches!(before, "" | "\u{feff}");
    Some(before.len()..if stands_alone { line_end } else { text[..line_end].trim_end_matches(['\r', '\n']).len() })
}

/// Each node but the comments, in order: its kind, how many children it has, and a token's text. That fixes the tree.
fn code<'a>(tree: &'a Tree, text: &'a str) -> impl Iterator<Item = (u16, usize, &'a str)> {
    let mut cursor = tree.walk();
    let root = tree.root_node();
    let mut comment_end = 0;
    syntax::descendants(root).filter_map(move |node| {
        if scan::is_comment(node) {
            comment_end = node.end_byte();
        }
        if node.start_byte() < comment_end {
            return None;
        }
        let children = node.children(&mut cursor).filter(|child| !scan::is_comment(*child)).count();
        let is_token = node.child_count() == 0 && node != root;
        Some((node.kind_id(), children, if is_token { syntax::text_of(node, text) } else { "" }))
    })
}
