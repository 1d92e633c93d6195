//! What a pull request says: its title, our part of its body, and the status of its head.

use super::stack::seal_of;
use super::visit::Visit;
use super::{issues, template};
use crate::ops::digest::account::for_others;
use crate::ops::{Context, digest};
use crate::prompts;
use crate::seal::as_plain_text;
use crate::seal::receipt::StoredReceipt;
use crate::store::Package;
use crate::sys::error::Result;
use crate::text;

const START: &str = "<!-- git-dual start: edits up to the end mark are overwritten -->";
const END: &str = "<!-- git-dual end -->";
/// GitHub takes 65,536 characters, and the template needs some.
const LONGEST_DIGEST: usize = 45_000;
const LONGEST_TITLE: usize = 200;

pub struct Description {
    pub title: String,
    /// The sentences above the digest.
    lead: Vec<String>,
    /// It changes whenever the body or the status would.
    pub digest: String,
}

impl Description {
    /// `parents` are the packages that have to be merged first, and `base` is the branch to merge into.
    pub fn new(visit: &Visit, members: &[Package], parents: &[Package], base: &str) -> Result<Self> {
        let context = visit.context;
        let mut lead = issues::references(visit, members, base == visit.target)?;
        if !parents.is_empty() {
            let sign = if visit.site.kind == crate::config::ForgeKind::GitLab { '!' } else { '#' };
            let name = |parent: &Package| match parent.open_submission().and_then(|below| below.number) {
                Some(number) => format!("{sign}{number}"),
                None => parent.id().to_string(),
            };
            let mut names: Vec<_> = parents.iter().map(name).collect();
            names.dedup();
            lead.push(format!("This builds on {}. Merge that first.", text::join(names)));
        }
        lead.push(format!("{}.", status(context, members)?));
        let mut sources = vec![base.to_owned(), lead.join("\n")];
        for member in members {
            let commit = &seal_of(member)?.commit;
            sources.extend([commit.to_string(), context.repo.note(commit)?.unwrap_or_default()]);
        }
        Ok(Self { title: title(context, members)?, lead, digest: text::digest(sources.join("\0")) })
    }

    /// Of an existing body, only the part between our marks is replaced.
    pub fn body(&self, visit: &Visit, members: &[Package], existing: Option<&str>) -> Result<String> {
        let page = (visit.forge.render)(&digest::of_packages(visit.context, members));
        let mut blocks = vec![START.to_owned()];
        blocks.extend(self.lead.iter().cloned());
        blocks.extend([shortened(&for_others(visit.context)(&page)), END.to_owned()]);
        let ours = blocks.join("\n\n");
        Ok(match existing {
            Some(body) => with_part_replaced(body, &ours),
            None => {
                template::find(&visit.context.repo, &visit.tip)?.map_or(ours.clone(), |it| template::fill(&it, &ours))
            }
        })
    }
}

fn title(context: &Context, members: &[Package]) -> Result<String> {
    let first = &members[0];
    // A forge makes the title a line of the merge's message.
    let message = as_plain_text(&prompts::commit_message(&context.home, first.id(), &first.brief)?);
    let subject = text::clip(&for_others(context)(message.lines().next().unwrap_or_default()), LONGEST_TITLE);
    Ok(match members.len() - 1 {
        0 => subject,
        more => format!("{subject}, and {}", text::count(more, "more package")),
    })
}

/// A cut inside a line could end a piece of code, and so bring an agent's words to life.
fn shortened(page: &str) -> String {
    if page.len() <= LONGEST_DIGEST {
        return page.to_owned();
    }
    let start = &page[..page.floor_char_boundary(LONGEST_DIGEST)];
    let whole_lines = start.rsplit_once('\n').map_or("", |(lines, _)| lines);
    format!("{whole_lines}\n\n**This is cut short.** `git dual digest` has the rest.")
}

/// A mark counts only on a line of its own, which no text in a digest can be.
fn with_part_replaced(body: &str, ours: &str) -> String {
    let lines: Vec<_> = body.split('\n').collect();
    let start = lines.iter().position(|line| line.trim() == START);
    let end = lines.iter().rposition(|line| line.trim() == END);
    match start.zip(end).filter(|(start, end)| start < end) {
        Some((start, end)) => [&lines[..start], &[ours], &lines[end + 1..]].concat().join("\n"),
        None if body.trim().is_empty() => ours.to_owned(),
        None => format!("{}\n\n{ours}", body.trim_end()),
    }
}

/// As in "Passed 2 gates (299 tests), 1 check, 4 held-out tests; 1 waiver". The last package's commands ran on the head.
pub fn status(context: &Context, members: &[Package]) -> Result<String> {
    let mut receipts = Vec::new();
    for member in members {
        receipts.extend(StoredReceipt::of(&context.repo, &seal_of(member)?.commit)?);
    }
    let last = receipts.last();
    let commands = || last.iter().flat_map(|receipt| &receipt.commands);
    let passed = |role: &'static str| commands().filter(move |ran| ran.role == role && ran.result == "passed");
    let counted = |count: usize, noun: &str| (count > 0).then(|| text::count(count, noun));

    let tests = counted(passed("gate").filter_map(|ran| ran.tests).sum(), "test").map(|tests| format!(" ({tests})"));
    let gates = counted(passed("gate").count(), "gate").map(|gates| gates + &tests.unwrap_or_default());
    let held_out = last.and_then(|receipt| receipt.held_out.as_ref()).map_or(0, |it| it.examination.tests.len());
    let evidence = [gates, counted(passed("check").count(), "check"), counted(held_out, "held-out test")];
    let mut parts = vec![match text::join(evidence.into_iter().flatten()) {
        none if none.is_empty() => "Passed the rules on its diff, and no command".to_owned(),
        evidence => format!("Passed {evidence}"),
    }];
    if held_out == 0 {
        parts.push("no held-out tests".to_owned());
    }
    parts.extend(counted(commands().filter(|ran| ran.result != "passed").count(), "excused failure"));
    parts.extend(counted(receipts.iter().map(|receipt| receipt.waivers.len()).sum(), "waiver"));
    Ok(parts.join("; "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_people_wrote_around_our_part_stays() {
        let ours = format!("{START}\nnew\n{END}");
        for (body, expected) in [
            (format!("- [x] Docs\r\n{START}\r\nold\r\n{END}\r\nThanks"), format!("- [x] Docs\r\n{ours}\nThanks")),
            (format!("{START}\n- risk: `{END}`\n{END}"), ours.clone()),
            ("Opened by hand\n".to_owned(), format!("Opened by hand\n\n{ours}")),
            (String::new(), ours.clone()),
        ] {
            assert_eq!(with_part_replaced(&body, &ours), expected);
        }
    }

    #[test]
    fn a_long_digest_is_cut_between_lines() {
        let page = "- risk: `@é`\n".repeat(LONGEST_DIGEST);
        let kept = shortened(&page);
        assert!(kept.len() < LONGEST_DIGEST + 100);
        assert!(kept.contains("`@é`\n\n**This is cut short.**"));
    }
}
