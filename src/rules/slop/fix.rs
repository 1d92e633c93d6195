//! Deletes flagged comments, and proves that nothing else changed.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use tree_sitter::Tree;

use super::{is_rule, scan};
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
        .filter(|finding| is_rule(finding.rule))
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
        if text[..copied].ends_with('\n') {
            copied += close_gap(&mut clean, &text[copied..]);
        }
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

/// Leaves the blank lines around a deleted line as a formatter would: one gap, and none at the edge of a block.
///
/// Shortens `above`, and returns how many bytes of `below` to skip.
fn close_gap(above: &mut String, below: &str) -> usize {
    let is_blank = |line: &&str| line.trim().is_empty();
    let blank_above: Vec<_> = above.split_inclusive('\n').rev().take_while(is_blank).map(str::len).collect();
    let blank_below = below.split_inclusive('\n').take_while(is_blank).map(str::len);
    let previous = above.trim_start_matches('\u{feff}').trim_end();
    let next = below.trim_start();
    if next.is_empty() || next.starts_with(['}', ')', ']']) {
        above.truncate(above.len() - blank_above.iter().sum::<usize>());
        return blank_below.sum();
    }
    let opens_block = previous.is_empty() || previous.ends_with(['{', '(', '[', ':']);
    blank_below.take(if opens_block { usize::MAX } else { blank_above.len() }).sum()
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
