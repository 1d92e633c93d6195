//! Takes out what a forge's page does not show, so that an agent reads no more than the person who chose the issue.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use regex::{Captures, Regex};

use crate::text::{self, pattern};

/// Lines end in `\n`, and control and invisible characters are gone.
pub fn visible_characters(text: &str) -> String {
    // Emoji and several scripts need a joiner or a selector after a letter. A longer run can only hide something.
    static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?<needed>[^\x00-\x7f\p{Default_Ignorable_Code_Point}\p{Cf}]\x{fe0f}?[\x{200c}\x{200d}]?)",
            r"|[\p{Default_Ignorable_Code_Point}\p{Cf}]"
        ))
    });
    let text = with_plain_line_ends(text).replace(['\u{2028}', '\u{2029}'], "\n");
    INVISIBLE.replace_all(&text::without_controls(&text), "$needed").into_owned()
}

/// The Markdown as it was written, without its hidden parts. Code keeps its comments and tags, since it shows them.
pub fn visible_markdown(source: &str) -> String {
    // Characters go last: one that is invisible can decide whether a line opens a fence.
    let source = with_plain_line_ends(source);
    let events: Vec<_> = Parser::new_ext(&source, Options::ENABLE_FOOTNOTES).into_offset_iter().collect();
    let mut edits = link_definitions(&source, &events);
    edits.extend((0..events.len()).filter_map(|index| hidden_part(&source, &events, index)));
    edits.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));

    let mut visible = String::new();
    let mut position = 0;
    for (range, replacement) in edits {
        if range.start >= position {
            visible.extend([&source[position..range.start], &replacement]);
            position = range.end;
        }
    }
    visible += &source[position..];
    visible_characters(&visible).trim_end().trim_start_matches('\n').to_owned()
}

type Edit = (Range<usize>, String);
type Placed<'a> = (Event<'a>, Range<usize>);

fn with_plain_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn hidden_part(source: &str, events: &[Placed], index: usize) -> Option<Edit> {
    let (event, range) = &events[index];
    let written = &source[range.clone()];
    match event {
        Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => Some((range.clone(), visible_html(written))),
        Event::Start(Tag::Image { dest_url, .. }) => Some((range.clone(), format!("![image]({dest_url})"))),
        Event::Start(Tag::Link { link_type, dest_url, .. })
            if !matches!(link_type, LinkType::Autolink | LinkType::Email) =>
        {
            let inside = events[index + 1..].iter().take_while(|(inner, _)| *inner != Event::End(TagEnd::Link));
            Some(match inside.last() {
                Some((_, last)) => (last.end.min(range.end)..range.end, format!("]({dest_url})")),
                None => (range.clone(), String::new()),
            })
        }
        Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) if info.contains(char::is_whitespace) => {
            let opening = written.lines().next()?;
            let fence = opening.len() - opening.trim_start_matches([' ', '`', '~']).len();
            let after_the_language = fence + opening[fence..].find(char::is_whitespace).unwrap_or_default();
            Some((range.start + after_the_language..range.start + opening.len(), String::new()))
        }
        Event::Start(Tag::FootnoteDefinition(name)) => {
            let is_cited = events.iter().any(|(other, _)| matches!(other, Event::FootnoteReference(it) if it == name));
            (!is_cited).then(|| (range.clone(), String::new()))
        }
        _ => None,
    }
}

/// The parser gives no event for a line such as `[note]: # (hidden)`. Each link that uses one gets its address.
fn link_definitions(source: &str, events: &[Placed]) -> Vec<Edit> {
    let mut is_shown = vec![false; source.len()];
    for (event, range) in events {
        match event {
            Event::End(_)
            | Event::Start(Tag::List(_) | Tag::Item | Tag::BlockQuote(_) | Tag::FootnoteDefinition(_)) => {}
            _ => is_shown[range.clone()].fill(true),
        }
    }
    let mut edits = Vec::new();
    let mut start = 0;
    for line in source.split_inclusive('\n') {
        let range = start..start + line.len();
        start = range.end;
        if line.contains(char::is_alphabetic) && !is_shown[range.clone()].contains(&true) {
            edits.push((range, String::new()));
        }
    }
    edits
}

/// Tags stay, since `Vec<String>` is one too, but of their attributes only an address does.
fn visible_html(html: &str) -> String {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?is)<!--.*?(?:-->|\z)|<[?!].*?(?:>|\z)|<script\b.*?(?:</script>|\z)|<style\b.*?(?:</style>|\z)",
            r#"|<(?<name>/?[a-z][\w-]*)(?<attributes>[\s/](?:"[^"]*"|'[^']*'|[^>])*)(?:>|\z)"#
        ))
    });
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)\s(?:href|src)="[^"\s]*""#));
    let shown = |found: &Captures| match found.name("name") {
        Some(name) => {
            let address = ADDRESS.find(&found["attributes"]).map_or("", |address| address.as_str());
            format!("<{}{address}>", name.as_str())
        }
        None => String::new(),
    };
    MARKUP.replace_all(html, shown).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_page_hides_is_gone() {
        for source in [
            "shown <!-- HIDDEN --> too",
            "shown <!-- a\r\nHIDDEN --> too",
            "<!--\n\nHIDDEN\n\n-->\nshown",
            "shown\n\n<!-- never closed\n\nHIDDEN",
            "> - shown\n>   <!-- a\n>   HIDDEN -->",
            "<details><!-- HIDDEN -->\nshown</details>",
            "shown\n\n<?x HIDDEN ?>\n\n<style>HIDDEN</style>",
            "shown <img alt=\"a > HIDDEN\" src=\"a.png\">",
            "shown\n\n[//]: # (HIDDEN)\n[//]: # (a\nHIDDEN)",
            "- shown\n- [a]: # (HIDDEN)",
            "[shown](https://a.test 'HIDDEN') ![HIDDEN](a.png) [](HIDDEN)",
            "[shown][HIDDEN]\n\n[HIDDEN]: https://a.test",
            "```sh HIDDEN\nshown\n```",
            "shown\n\n[^note]: this is HIDDEN",
            "\u{200b}```\n\nshown <!-- HIDDEN -->",
            "shown \x1b]0;HIDDEN\x07",
        ] {
            let visible = visible_markdown(source);
            assert!(visible.contains("shown") && !visible.contains("HIDDEN"), "{source:?} gave {visible:?}");
        }
    }

    #[test]
    fn what_the_page_shows_stays_as_written() {
        for source in [
            "# Title\n\n1. One\n   - [ ] `<!-- code -->`\n\n> Quoted\n\n| a | b |\n|---|---|\n| 1 | 2 |",
            "```html\n<!-- a comment -->\n<a title=\"x\">\n[a]: b\n```",
            "    <!-- indented code -->",
            "<details>\n<summary>Log</summary>\n\nIt takes a Vec<String>, and a < b.\n\n</details>",
            "See [the *docs*](https://a.test/x), <https://a.test> and a note[^1].\n\n[^1]: It is cited.",
            "می\u{200c}خواهم 👩\u{200d}💻 ❤\u{fe0f} 日本語",
        ] {
            assert_eq!(visible_markdown(source), source);
        }
    }

    #[test]
    fn a_link_keeps_the_address_of_its_definition() {
        assert_eq!(visible_markdown("[docs][1]\n\n[1]: https://a.test"), "[docs](https://a.test)");
    }

    #[test]
    fn invisible_characters_are_gone() {
        let tags = "\u{e0001}\u{e0068}\u{e0069}";
        assert_eq!(visible_characters(&format!("a\u{200b}\u{202e}\0b{tags}\r\nc\u{fe0f}\u{3164}\rd")), "ab\nc\nd");
    }

    #[test]
    fn no_mix_of_marks_makes_it_panic() {
        let marks = [
            "[", "]", "(", ")", "![", "<!--", "-->", "<a ", ">", "```", "~~~ é x", "`", "\n", "\n\n", "\r", "> ", "- ",
            "[^a]", "[a]", ": ", "é", " ", "\t", "\"", "\\", "&nbsp;", "*",
        ];
        for seed in 0..3000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let source: String = (0..24).map(|_| marks[rng.usize(..marks.len())]).collect();
            assert!(!visible_markdown(&source).contains('\r'), "seed {seed}");
        }
    }
}
