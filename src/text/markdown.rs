//! What a line of Markdown is: code, a comment, a heading or an item of a list.
//!
//! People and agents indent freely and put tags such as `<details>` around their text, and CommonMark would read much of
//! that as code or HTML. So the parser is given only the marks of fences and comments, one line for each line.

use std::borrow::Cow;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

use super::{join_lines, pattern};

const COMMENT_START: &str = "<!--";
const COMMENT_END: &str = "-->";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    Text,
    FenceStart,
    Code,
    FenceEnd,
    /// Part of an HTML comment that opens its line. Text may follow the comment's end.
    Comment,
}

impl LineKind {
    /// Whether the line opens, closes or stands in a fence.
    pub fn is_code(self) -> bool {
        matches!(self, Self::FenceStart | Self::Code | Self::FenceEnd)
    }
}

pub struct Layout {
    /// One for each line.
    pub kinds: Vec<LineKind>,
    /// The index of the line that opens a fence or a comment which runs to the end.
    pub unclosed: Option<usize>,
}

pub struct Heading<'a> {
    pub level: usize,
    pub title: &'a str,
}

pub struct ListItem<'a> {
    pub is_numbered: bool,
    pub text: &'a str,
}

/// The kind of each line, where a comment is text like any other. An unclosed fence runs to the end.
pub fn fences(lines: &[&str]) -> Vec<LineKind> {
    let marks: Vec<_> = lines.iter().map(|line| fence_mark(line).unwrap_or_default()).collect();
    parse(&marks).kinds
}

pub fn fences_and_comments(lines: &[&str]) -> Layout {
    parse(&marks_of(lines))
}

/// As [`fences_and_comments`], but nothing runs to the end.
///
/// An unclosed fence ends at a near miss, such as a shorter fence. Without one it is text, as an unclosed comment is.
pub fn closed_fences_and_comments(lines: &[&str]) -> Vec<LineKind> {
    let mut marks = marks_of(lines);
    // A round mends all later marks of its sort, so there are six at most.
    loop {
        let layout = parse(&marks);
        let Some(start) = layout.unclosed else { return layout.kinds };
        match ["```", "~~~"].into_iter().find(|fence| marks[start].starts_with(fence)) {
            Some(fence) => mend_fences(fence, &lines[start..], &mut marks[start..]),
            None => marks[start..].iter_mut().filter(|mark| **mark == COMMENT_START).for_each(|mark| *mark = ""),
        }
    }
}

/// Whether the line would open a fence.
pub fn is_fence(line: &str) -> bool {
    fence_mark(line).is_some()
}

/// What follows the marks of a fence, such as the language.
pub fn fence_info(line: &str) -> &str {
    line.trim().trim_start_matches(['`', '~'])
}

/// A text that stands whole in a fence, without that fence's marks. Fences inside it stay, and so do line numbers.
pub fn unwrapped(source: &str) -> String {
    let mut lines: Vec<_> = source.lines().collect();
    let fences: Vec<_> = (0..lines.len()).filter(|index| is_fence(lines[*index])).collect();
    let Some(&first) = fences.iter().min_by_key(|index| indent(lines[**index])) else { return source.to_owned() };
    let opening = &lines[first][..lines[first].len() - lines[first].trim_start().len() + 3];
    let last = fences.into_iter().rfind(|index| lines[*index].starts_with(opening)).unwrap_or(first);
    for index in [first, last] {
        lines[index] = fence_info(lines[index]);
    }
    join_lines(lines.into_iter().map(str::to_owned))
}

/// What a reader sees of a line. Code is left as it is.
pub fn without_comments(line: &str, kind: LineKind) -> Cow<'_, str> {
    let line = match kind {
        LineKind::Text => line,
        LineKind::Comment => line.split_once(COMMENT_END).map_or("", |(_, after)| after),
        _ => return line.into(),
    };
    if !line.contains(COMMENT_START) {
        return line.into();
    }
    // After a word, nothing in the line can start a block.
    let paragraph = format!("x {line}");
    let mut visible = String::new();
    let mut position = "x ".len();
    for (event, range) in Parser::new(&paragraph).into_offset_iter() {
        if matches!(event, Event::InlineHtml(html) if html.starts_with(COMMENT_START)) {
            visible += &paragraph[position..range.start];
            position = range.end;
        }
    }
    (visible + &paragraph[position..]).into()
}

/// A heading that opens with `#`, by the rules of CommonMark. Whether the line is code is for the caller to know.
pub fn heading(line: &str) -> Option<Heading<'_>> {
    let heading = loose_heading(line)?;
    // Some keyboards type a no-break space after `#`.
    let line = line.replace(|c: char| c.is_whitespace() && c != '\t', " ");
    matches!(Parser::new(&line).next(), Some(Event::Start(Tag::Heading { .. }))).then_some(heading)
}

/// Also one that is indented or lacks its space, as `##Goal` does. For a caller that knows which titles to expect.
pub fn loose_heading(line: &str) -> Option<Heading<'_>> {
    let line = line.trim_start();
    let title = line.trim_start_matches('#');
    let level = line.len() - title.len();
    (level > 0).then(|| Heading { level, title: title.trim() })
}

/// A number has at most three digits, so that a year which ends a wrapped sentence starts no item.
pub fn list_item(line: &str) -> Option<ListItem<'_>> {
    static MARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:[-*+•]|[0-9]{1,3}[.)])\s+"));
    let mark = MARK.find(line)?;
    Some(ListItem { is_numbered: mark.as_str().contains(['.', ')']), text: &line[mark.end()..] })
}

/// All after the mark of an item, which may also be a dash or any number, and may touch a `[`.
pub fn loose_list_item(line: &str) -> Option<&str> {
    let numbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = if numbered.len() < line.len() {
        numbered.strip_prefix(['.', ')'])
    } else {
        line.strip_prefix(['-', '*', '+', '•', '–'])
    }?;
    rest.starts_with(|c: char| c.is_whitespace() || c == '[').then_some(rest)
}

/// A tab counts as four spaces.
pub fn indent(line: &str) -> usize {
    line.chars().take_while(|c| c.is_whitespace()).map(|c| if c == '\t' { 4 } else { 1 }).sum()
}

/// A line with more marks after its first, such as `~~~gone~~~`, is inline text.
fn fence_mark(line: &str) -> Option<&str> {
    let line = line.trim();
    let mark = ["```", "~~~"].into_iter().find(|mark| line.starts_with(mark))?;
    let info = line.trim_start_matches(&mark[..1]);
    if info.contains('`') || info.contains(mark) {
        return None;
    }
    // The parser would take a lone carriage return for the end of a line.
    line.split('\r').next()
}

fn marks_of<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let comment_mark = |line: &str| match (line.trim_start().starts_with(COMMENT_START), line.contains(COMMENT_END)) {
        (true, true) => "<!-- -->",
        (true, false) => COMMENT_START,
        (false, true) => COMMENT_END,
        (false, false) => "",
    };
    lines.iter().map(|line| fence_mark(line).unwrap_or_else(|| comment_mark(line))).collect()
}

/// Makes every line that starts or ends with `fence` a plain fence, so that they pair off. A single one becomes text.
fn mend_fences<'a>(fence: &'a str, lines: &[&str], marks: &mut [&'a str]) {
    let ends_code = |line: &str| line.trim_end().strip_suffix(fence).is_some_and(|code| !code.contains(fence));
    let is_near_miss = |index: &usize| marks[*index].starts_with(fence) || ends_code(lines[*index]);
    let near_misses: Vec<_> = (1..lines.len()).filter(is_near_miss).collect();
    marks[0] = if near_misses.is_empty() { "" } else { fence };
    for index in near_misses {
        marks[index] = fence;
    }
}

fn parse(marks: &[&str]) -> Layout {
    let mut kinds = vec![LineKind::Text; marks.len()];
    let mut unclosed = None;
    let mut source = String::new();
    let mut starts = Vec::new();
    // Only a block that is never closed takes in the added line.
    for mark in marks.iter().chain(&["end"]) {
        starts.push(source.len());
        source.extend([mark, "\n"]);
    }
    let line_at = |offset: usize| starts.partition_point(|start| *start <= offset) - 1;
    for (event, range) in Parser::new(&source).into_offset_iter() {
        let Event::Start(tag @ (Tag::CodeBlock(_) | Tag::HtmlBlock)) = event else { continue };
        let first = line_at(range.start);
        let last = line_at(range.end - 1);
        let is_closed = last < marks.len();
        if !is_closed {
            unclosed = Some(first);
        }
        let block = &mut kinds[first..marks.len().min(last + 1)];
        if tag == Tag::HtmlBlock {
            block.fill(LineKind::Comment);
            continue;
        }
        block.fill(LineKind::Code);
        block[0] = LineKind::FenceStart;
        if is_closed {
            kinds[last] = LineKind::FenceEnd;
        }
    }
    Layout { kinds, unclosed }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(read: fn(&[&str]) -> Vec<LineKind>, cases: &[(&str, &str)]) {
        let sign = |kind| match kind {
            LineKind::Text => '.',
            LineKind::FenceStart => '(',
            LineKind::Code => 'c',
            LineKind::FenceEnd => ')',
            LineKind::Comment => '!',
        };
        for (source, expected) in cases {
            let lines: Vec<_> = source.split('\n').collect();
            assert_eq!(read(&lines).into_iter().map(sign).collect::<String>(), *expected, "{source:?}");
        }
    }

    #[test]
    fn every_reader_finds_the_same_fences() {
        let cases = [
            ("a\n```rust\nb\n\n```\nc", ".(cc)."),
            ("````\n```\n- a\n```\n````", "(ccc)"),
            ("```\n```rust\n```", "(c)"),
            ("```\nsay ``` here\n```", "(c)"),
            ("~~~\n```\n~~~~", "(c)"),
            ("```\n```", "()"),
            ("- a\n      ```\nb\n\t```\t\r\nc", ".(c)."),
            ("<details>\n```\na\n```", ".(c)"),
            ("```\n<!--\n```\n-->", "(c)."),
            ("```a```\n~~~gone~~~\n~~~ `a`\n``", "...."),
            ("> ```\n    indented", ".."),
            ("```a\r    b\n```", "()"),
        ];
        check(fences, &cases);
        check(|lines| fences_and_comments(lines).kinds, &cases);
        check(closed_fences_and_comments, &cases);
    }

    #[test]
    fn a_comment_spans_lines_only_if_it_opens_its_line() {
        let cases =
            [("  <!--\n```\n\n--> a\nb", "!!!!."), ("a <!--\nb\n-->", "..."), ("<!-->\na\n<!-- b -->\nc", "!.!.")];
        check(|lines| fences_and_comments(lines).kinds, &cases);
        check(closed_fences_and_comments, &cases);
    }

    #[test]
    fn what_is_unclosed_runs_to_the_end() {
        check(|lines| fences_and_comments(lines).kinds, &[("a\n````\n```\n", ".(cc"), ("a\n<!--\n", ".!!")]);
    }

    #[test]
    fn what_is_unclosed_can_be_kept_from_hiding_the_rest() {
        let cases = [
            ("```\na\n~~~\nb\n~~~", "..(c)"),
            ("<!--\n<!--\n```\na\n```", "..(c)"),
            ("````\na\n```\nb", "(c)."),
            ("```sh\nmake```\nb", "()."),
            ("```\nuse ```a```\nb", "..."),
        ];
        check(closed_fences_and_comments, &cases);
    }

    #[test]
    fn many_unclosed_marks_are_read_in_few_rounds() {
        let lines = ["<!--", "```a", "~~~b"].repeat(20_001);
        assert_eq!(closed_fences_and_comments(&lines).len(), lines.len());
    }

    #[test]
    fn only_the_outer_fence_is_unwrapped() {
        for (source, expected) in [
            ("```md\na\n```sh\nb\n```\n```", "md\na\n```sh\nb\n```\n"),
            ("  ~~~~\n  a\n  ```\n  ~~~~", "\n  a\n  ```\n"),
            ("```\na", "\na"),
        ] {
            assert_eq!(unwrapped(source), expected);
        }
    }

    #[test]
    fn a_comment_in_a_code_span_is_text() {
        for (line, expected) in [
            ("    a <!-- b --> c<!-- d -->", "    a  c"),
            ("<p> <!-- b -->", "<p> "),
            ("`<!-- b -->`", "`<!-- b -->`"),
            ("``<!-- b -->``", "``<!-- b -->``"),
            ("a <!-- b", "a <!-- b"),
        ] {
            assert_eq!(without_comments(line, LineKind::Text), expected);
        }
    }

    #[test]
    fn a_heading_needs_its_space_unless_it_is_read_loosely() {
        for (line, strict, loose) in [
            ("   ## A", Some(2), Some(2)),
            ("#\u{a0}A", Some(1), Some(1)),
            ("##A", None, Some(2)),
            ("    # A", None, Some(1)),
            ("####### A", None, Some(7)),
            ("> # A", None, None),
        ] {
            let levels = [heading(line), loose_heading(line)].map(|found| found.map(|heading| heading.level));
            assert_eq!(levels, [strict, loose], "{line}");
        }
    }
}
