//! What a digest says of its packages together: the headline, the sections and the totals.

use super::rows;
use crate::lifecycle::Action;
use crate::model::Usage;
use crate::ops::digest::{Digest, Entry, Need, ShownBy};
use crate::text;

pub struct Section<'a> {
    pub need: Need,
    pub heading: &'static str,
    pub entries: &'a [Entry],
}

pub fn sections(digest: &Digest) -> Vec<Section<'_>> {
    let groups = digest.entries.chunk_by(|a, b| a.need == b.need);
    groups.map(|entries| Section { need: entries[0].need, heading: words(entries[0].need).0, entries }).collect()
}

/// A section's heading, and what follows its count in the headline.
pub fn words(need: Need) -> (&'static str, &'static str) {
    match need {
        Need::Act => ("Waiting for you", "waiting for you"),
        Need::Read => ("To read", "to read"),
        Need::Skim => ("To skim", "to skim"),
        Need::Clear => ("Nothing flagged", "with nothing flagged"),
        Need::Later => ("Not finished", "not finished"),
        Need::Cancelled => ("Cancelled", "cancelled"),
    }
}

pub fn headline(digest: &Digest) -> String {
    if digest.entries.is_empty() {
        return "There are no packages to show.".into();
    }
    let count = |section: Section| format!("{} {}", section.entries.len(), words(section.need).1);
    let counts = text::join(sections(digest).into_iter().map(count));
    let sum = |lines: fn(&Entry) -> usize| digest.entries.iter().map(lines).sum::<usize>();
    let reading = match (sum(Entry::lines_to_read), sum(Entry::changed_lines)) {
        (0, _) => String::new(),
        (marked, changed) => format!(" Read {marked} of {}.", text::count(changed, "line")),
    };
    let gaps = match sum(|entry| entry.criteria_shown_by(ShownBy::Nothing)) {
        0 => String::new(),
        1 => " 1 criterion is not shown.".into(),
        count => format!(" {count} criteria are not shown."),
    };
    format!("{}: {counts}.{gaps}{reading}", text::count(digest.entries.len(), "package"))
}

/// The closing sentences. A long digest has scrolled by then, so they name the gravest packages again.
pub fn closing(digest: &Digest) -> Vec<String> {
    let entries = &digest.entries;
    let ids = |is_meant: &dyn Fn(&Entry) -> bool| {
        text::some_of(entries.iter().filter(|entry| is_meant(entry)).map(|entry| entry.id), 12)
    };
    let mut sentences = Vec::new();
    if entries.len() > 1 {
        let mut usage = Usage::default();
        entries.iter().for_each(|entry| usage.add(entry.usage));
        let rounds = entries.iter().map(|entry| entry.rounds as usize).sum();
        let seconds = entries.iter().filter_map(|entry| entry.account.seconds).reduce(u64::saturating_add);
        sentences.extend(rows::effort(rounds, seconds, usage).map(|effort| format!("In all: {effort}.")));
    }
    let unmeasured = ids(&|entry| entry.need == Need::Clear && entry.account.coverage.is_empty());
    if !unmeasured.is_empty() && entries.len() > super::FEW {
        sentences.push(format!("Nothing is flagged, but coverage was not measured, in {unmeasured}."));
    }
    if digest.earlier > 0 {
        let count = text::count(digest.earlier, "package");
        sentences.push(format!("{count} ended earlier; `git dual digest --all` has them too."));
    }
    let is_grave = |entry: &Entry| {
        entry.need != Need::Cancelled && rows::admissions(entry).iter().any(|row| row.tone == rows::Tone::Grave)
    };
    let grave = ids(&is_grave);
    if !grave.is_empty() && entries.len() > super::FEW {
        sentences.push(format!("Do not miss the RISK, SHORTCUT or WARNING of {grave}."));
    }
    sentences
}

pub fn first_step(digest: &Digest) -> Option<String> {
    let waiting = digest.entries.iter().filter(|entry| entry.need == Need::Act);
    let has = |entry: &Entry, action| entry.package.as_ref().is_some_and(|package| package.next_action() == action);
    let sealed: Vec<_> = digest.entries.iter().filter(|entry| has(entry, Action::Land)).collect();
    let unread = text::some_of(sealed.iter().filter(|entry| entry.need == Need::Read).map(|entry| entry.id), 8);
    let caution = if unread.is_empty() { unread } else { format!("    (once you have read {unread})") };
    let landing = (!sealed.is_empty() && !digest.is_being_landed).then(|| format!("git dual land{caution}"));
    let any = |action, command: &str| digest.entries.iter().any(|entry| has(entry, action)).then(|| command.to_owned());
    let on_the_forge = any(Action::Submit, "git dual submit").or_else(|| any(Action::Sync, "git dual sync"));
    waiting.flat_map(rows::commands).next().or(on_the_forge).or(landing)
}
