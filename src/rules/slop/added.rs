//! Which comments a change added. One that only moved, or whose line changed around it, is not among them.

use std::collections::HashMap;

use super::comment::{Comment, Listing, Span, unmarked};
use crate::rules::FileChange;

/// A line with more markers than this is minified, and each further one would cost a pass over the line.
const MARKERS_PER_LINE: usize = 4;

/// The comment text on the lines that the change took away. Each line excuses one added line.
#[derive(Default)]
pub struct Moved<'a>(HashMap<&'a str, usize>);

impl<'a> Moved<'a> {
    pub fn among(files: &'a [FileChange]) -> Self {
        let mut moved = Self::default();
        for file in files {
            let Some(old) = file.old.as_ref().and_then(Listing::of) else { continue };
            let mut gone = HashMap::<&str, usize>::new();
            for line in &old.lines {
                *gone.entry(line.trim()).or_default() += 1;
            }
            let new = file.new.iter().flat_map(|new| (1..).zip(new.text.trim_start_matches('\u{feff}').lines()));
            for (_, line) in new.filter(|(number, _)| !file.is_added(*number)) {
                gone.entry(line.trim()).and_modify(|count| *count = count.saturating_sub(1));
            }
            for (line, count) in gone.into_iter().filter(|(_, count)| *count > 0) {
                let starts = old.markers().iter().flat_map(|marker| line.match_indices(marker).take(MARKERS_PER_LINE));
                // The inner lines of a block comment have no marker, so the whole line counts too.
                for start in starts.map(|(start, _)| start).filter(|start| *start > 0).chain([0]) {
                    *moved.0.entry(unmarked(&line[start..])).or_default() += count;
                }
            }
        }
        moved
    }

    fn take(&mut self, text: &str) -> bool {
        self.0.get_mut(text).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    }
}

pub fn comments<'a>(
    file: &FileChange,
    listing: &Listing<'a>,
    spans: &[Span<'a>],
    moved: &mut Moved,
) -> Vec<Comment<'a>> {
    let mut comments = Vec::new();
    for block in spans.chunk_by(Span::runs_into) {
        let ages: Vec<_> = block.iter().map(|span| is_new(span, file, moved)).collect();
        if !ages.contains(&Some(false)) {
            if ages.contains(&Some(true)) {
                comments.extend(Comment::of(block, listing));
            }
            continue;
        }
        let mut start = 0;
        for run in ages.chunk_by(PartialEq::eq) {
            let end = start + run.len();
            // A line that was changed in the middle of a sentence can be neither judged nor deleted alone.
            if run[0] == Some(true) && starts_sentence(block, start) && starts_sentence(block, end) {
                comments.extend(Comment::of(&block[start..end], listing));
            }
            start = end;
        }
    }
    comments
}

/// `None` for a comment with no text, since a diff pairs those up at random.
fn is_new(span: &Span, file: &FileChange, moved: &mut Moved) -> Option<bool> {
    let lines = (span.first + 1..).zip(span.lines()).filter(|(_, text)| !text.is_empty());
    lines.map(|(number, text)| file.is_added(number) && !moved.take(text)).reduce(|all, new| all && new)
}

fn starts_sentence(block: &[Span], index: usize) -> bool {
    let (Some(previous), Some(span)) = (index.checked_sub(1).map(|index| &block[index]), block.get(index)) else {
        return true;
    };
    previous.lines().last().is_none_or(|line| line.is_empty() || line.ends_with(['.', '!', '?']))
        || span.lines().next().is_none_or(|line| line.is_empty() || line.starts_with(char::is_uppercase))
}
