//! The digest as one page, with no script and nothing to fetch. The template escapes every value.

use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};
use serde::Serialize;

use super::graph::{self, Graph};
use super::outline;
use super::rows::{self, Detail, Row, Tone};
use crate::ops::digest::diff::{CONTEXT, Line};
use crate::ops::digest::{Digest, Entry, Need};
use crate::text;

const TEMPLATE: &str = include_str!("../../../templates/digest.html");
/// The lines of diff on a page: this many for the marked hunks, and as many again for whole diffs.
const MOST_LINES: usize = 12_000;
const MOST_LINES_OF_A_PACKAGE: usize = 1500;
const LONGEST_LINE: usize = 300;

#[derive(Serialize)]
struct Page {
    headline: String,
    sections: Vec<Section>,
    graph: Graph,
    closing: Vec<String>,
}

#[derive(Serialize)]
struct Section {
    need: Need,
    heading: &'static str,
    cards: Vec<Card>,
    /// The plan comes after what is pressing.
    is_pressing: bool,
}

#[derive(Serialize)]
struct Card {
    /// Its place in the digest. A teammate's package may have the number of one of ours.
    index: usize,
    id: String,
    title: String,
    facts: String,
    is_open: bool,
    rows: Vec<Row>,
    marked: Listings,
    whole: Listings,
    commit: Option<String>,
}

#[derive(Default, Serialize)]
struct Listings {
    listings: Vec<Listing>,
    /// How many did not fit, wholly or in part.
    cut: usize,
}

#[derive(Serialize)]
struct Listing {
    caption: String,
    lines: Vec<DiffLine>,
}

#[derive(Serialize)]
struct DiffLine {
    number: usize,
    sign: &'static str,
    kind: &'static str,
    text: String,
    reasons: String,
    follows_a_gap: bool,
}

pub fn page(digest: &Digest) -> String {
    let with_diffs = digest.entries.iter().filter(|entry| !entry.files.is_empty()).count();
    let room = (MOST_LINES / with_diffs.max(1)).min(MOST_LINES_OF_A_PACKAGE);
    let mut places = 0..;
    let section = |section: outline::Section| Section {
        need: section.need,
        heading: section.heading,
        cards: section.entries.iter().zip(&mut places).map(|(entry, index)| card(entry, index, room)).collect(),
        is_pressing: section.need <= Need::Read,
    };
    let page = Page {
        headline: outline::headline(digest),
        sections: outline::sections(digest).into_iter().map(section).collect(),
        graph: graph::of(&digest.entries),
        closing: outline::closing(digest),
    };
    let mut engine = Environment::new();
    engine.set_auto_escape_callback(|_| AutoEscape::Html);
    engine.render_str(TEMPLATE, Serde(&page)).expect("the built-in template fits its values")
}

fn card(entry: &Entry, index: usize, room: usize) -> Card {
    let mut rows = rows::of(entry, Detail::Full);
    rows.retain(|row| row.tone != Tone::Hunk);
    let is_open = entry.need <= Need::Skim || rows.iter().any(|row| matches!(row.tone, Tone::Grave | Tone::Admission));
    let marked = entry.hunks().into_iter().map(|(file, hunk)| {
        let end = (hunk.span.end + CONTEXT).min(file.lines.len());
        let span = if hunk.span.is_empty() { 0..0 } else { hunk.span.start.saturating_sub(CONTEXT)..end };
        (rows::describe_hunk(file, hunk), &file.lines[span])
    });
    let whole = entry.files.iter().map(|file| {
        let origin = text::join(file.renamed_from.iter().map(|path| format!(" (was {path})")));
        (format!("{}{origin}", file.path), &file.lines[..])
    });
    Card {
        index,
        id: entry.id.to_string(),
        title: text::clip(&rows::plain(&entry.title), 200),
        facts: rows::facts(entry, is_open),
        is_open,
        rows,
        marked: listings(marked, room),
        whole: listings(whole, room),
        commit: entry.commit.as_ref().map(|commit| commit.short().to_owned()),
    }
}

/// A caption counts as a line. One long listing leaves room for those after it.
fn listings<'a>(parts: impl ExactSizeIterator<Item = (String, &'a [Line])>, mut room: usize) -> Listings {
    let mut all = Listings::default();
    let longest = if parts.len() > 1 { room / 3 } else { room };
    for (caption, lines) in parts {
        let Some(left) = room.checked_sub(1) else {
            all.cut += 1;
            continue;
        };
        let shown = &lines[..lines.len().min(left).min(longest)];
        room = left - shown.len();
        let mut caption = rows::plain(&caption);
        if shown.len() < lines.len() {
            all.cut += 1;
            caption += &format!(", the first {} of {} lines", shown.len(), lines.len());
        }
        all.listings.push(Listing { caption, lines: diff_lines(shown) });
    }
    all
}

fn diff_lines(lines: &[Line]) -> Vec<DiffLine> {
    let mut shown = Vec::new();
    let mut last_new = None;
    for line in lines {
        let (sign, kind) = match (line.old, line.new) {
            (None, _) => ("+", "added"),
            (_, None) => ("-", "removed"),
            _ => (" ", "same"),
        };
        shown.push(DiffLine {
            number: line.new.or(line.old).unwrap_or_default(),
            sign,
            kind,
            text: rows::inert(&text::clip(&line.text, LONGEST_LINE)),
            reasons: rows::reasons(&line.reasons),
            follows_a_gap: last_new.zip(line.new).is_some_and(|(last, now)| now > last + 1),
        });
        last_new = line.new.or(last_new);
    }
    shown
}
