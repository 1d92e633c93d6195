//! A comment as the rules see it: its text, where it stands, and the code that it is about. Rows count from 0.

use crate::rules::Source;
use crate::rules::syntax::Language;

/// How many lines of code a comment is compared with.
const CODE_LINES: usize = 3;
/// A comment that heads this many lines sums them up.
pub const LONG_PASSAGE: usize = 8;

pub struct Listing<'a> {
    pub language: Language,
    pub text: &'a str,
    pub lines: Vec<&'a str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// Written in the language's syntax for documentation, or read by a compiler.
    Doc,
    /// A plain comment where the language's custom makes it documentation.
    Api,
    /// Above or beside a function, type, field or table entry.
    Declaration,
    /// All that a block holds.
    EmptyBlock,
    Statement,
}

/// One comment token that ends its last line.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub text: &'a str,
    /// What precedes it on its first line.
    pub before: &'a str,
    pub first: usize,
    pub last: usize,
    pub place: Placement,
}

/// One block comment, or line comments that follow one another.
pub struct Comment<'a> {
    pub language: Language,
    /// Without comment markers.
    pub lines: Vec<&'a str>,
    pub spans: Vec<Span<'a>>,
    pub first: usize,
    pub last: usize,
    pub place: Placement,
    pub is_trailing: bool,
    /// The code beside it, or else the lines directly below it.
    pub code: Vec<&'a str>,
    /// How many lines of code it is about, up to [`LONG_PASSAGE`].
    pub extent: usize,
}

impl<'a> Listing<'a> {
    pub fn of(source: &'a Source) -> Option<Self> {
        let lines = source.text.trim_start_matches('\u{feff}').lines().collect();
        Some(Self { language: source.language?, text: &source.text, lines })
    }

    pub fn markers(&self) -> &'static [&'static str] {
        match self.language {
            Language::Python | Language::Ruby | Language::Shell => &["#"],
            _ => &["//", "/*"],
        }
    }

    /// The first lines of code from this row on, past any blank lines.
    pub fn next_code(&self, row: usize) -> Vec<&'a str> {
        let blank = self.lines.iter().skip(row).take_while(|line| line.trim().is_empty()).count();
        self.code_from(row + blank)
    }

    fn code_from(&self, row: usize) -> Vec<&'a str> {
        self.lines
            .iter()
            .skip(row)
            .take(CODE_LINES)
            .map(|line| line.trim())
            .take_while(|line| self.is_code(line))
            .collect()
    }

    /// A passage ends with its block, or at a blank line or a comment that is not in a block of its own.
    fn passage_from(&self, row: usize, indent: usize) -> usize {
        let mut length = 0;
        let mut after_blank = false;
        for line in self.lines.iter().skip(row).take(2 * LONG_PASSAGE) {
            let text = line.trim_start();
            let depth = line.len() - text.len();
            if !text.is_empty() && (depth < indent || (depth == indent && (after_blank || !self.is_code(text)))) {
                break;
            }
            after_blank = text.is_empty();
            length += usize::from(!after_blank);
        }
        length.min(LONG_PASSAGE)
    }

    fn is_code(&self, text: &str) -> bool {
        !text.is_empty() && !self.markers().iter().any(|marker| text.starts_with(marker))
    }
}

impl<'a> Span<'a> {
    pub fn is_trailing(&self) -> bool {
        !self.before.trim().is_empty()
    }

    pub fn lines(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.text.lines().map(unmarked)
    }

    /// Whether `next` goes on with the same comment.
    pub fn runs_into(&self, next: &Self) -> bool {
        next.first == self.last + 1
            && !self.text.starts_with("#!")
            && !next.is_trailing()
            && (self.place == Placement::Doc) == (next.place == Placement::Doc)
            && (!self.is_trailing() || self.before.chars().count() == next.before.chars().count())
    }
}

impl<'a> Comment<'a> {
    pub fn of(spans: &[Span<'a>], listing: &Listing<'a>) -> Option<Self> {
        let head = spans.first()?;
        let tail = spans.last()?;
        let is_trailing = head.is_trailing();
        Some(Self {
            language: listing.language,
            lines: spans.iter().flat_map(Span::lines).filter(|line| !line.is_empty()).collect(),
            spans: spans.to_vec(),
            first: head.first,
            last: tail.last,
            place: tail.place,
            is_trailing,
            code: if is_trailing { vec![head.before.trim()] } else { listing.code_from(tail.last + 1) },
            extent: if is_trailing { 1 } else { listing.passage_from(tail.last + 1, head.before.len()) },
        })
    }
}

/// One line of a comment, without its marker.
pub fn unmarked(line: &str) -> &str {
    let line = line.trim();
    let line = line.strip_suffix("*/").unwrap_or(line);
    ["//", "/*", "#", "*"].iter().find_map(|marker| line.strip_prefix(marker)).unwrap_or(line).trim()
}
