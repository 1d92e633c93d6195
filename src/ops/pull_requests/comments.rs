//! Review comments become a correction, and get a reply once the new seal is pushed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::MARK;
use super::stack::seal_of;
use super::visit::Visit;
use crate::forge::{Api, Comment};
use crate::lifecycle::{Event, Lane};
use crate::model::{Finding, Id, Rule, Severity};
use crate::ops::base::replay;
use crate::ops::digest::account::for_others;
use crate::ops::transition::transition;
use crate::ops::{Context, inspect, locking};
use crate::plan::{Report, quote};
use crate::store::{HeardComment, Package, Submission};
use crate::sys::error::Result;
use crate::text::{self, secret};

const ANSWERS: &str = "answers:";
const LONGEST_COMMENT: usize = 8000;
/// The rest wait for the next round, so that a packet stays within its limit.
const MOST_AT_ONCE: usize = 50;
const LONGEST_REASON: usize = 1000;
const LINES_OF_A_HUNK: usize = 4;

/// Sends each package back that a person with write access has commented on.
pub fn hear(visit: &Visit, submission: &Submission) -> Result<()> {
    let context = visit.context;
    let Some((api, number)) = visit.api().zip(submission.number) else { return Ok(()) };
    let mut members = visit.members_of(submission)?;
    members.retain(|member| member.landed().is_none() && member.lane() != Lane::Cancelled);
    let trusted = trusted_comments(api, number)?;
    let answered = answered_ids(&trusted);
    let is_new = |comment: &&Comment| {
        let is_heard = members.iter().any(|member| member.record.work.from_the_forge.heard.contains(&comment.id));
        asks_for_something(comment) && !is_heard && !answered.contains(&*comment.id)
    };
    let mut by_package: BTreeMap<Id, Vec<&Comment>> = BTreeMap::new();
    for comment in trusted.iter().filter(is_new) {
        let path = comment.place.as_ref().map(|place| &*place.path);
        if let Some(owner) = owner_of(context, &members, path)? {
            by_package.entry(owner.id()).or_default().push(comment);
        }
    }

    // One that is at work hears them once its round has ended.
    for (id, comments) in by_package.into_iter().filter(|(id, _)| !locking::is_busy(context, *id)) {
        let (mut package, _guard) = locking::lock_package(context, id)?;
        let attempt = package.record.work.attempt.clone();
        let from_the_forge = &mut package.record.work.from_the_forge;
        let room = MOST_AT_ONCE.saturating_sub(from_the_forge.unanswered.len());
        let comments = &comments[..comments.len().min(room)];
        if comments.is_empty() {
            continue;
        }
        for comment in comments {
            from_the_forge.heard.insert(comment.id.clone());
            let mut comment = Comment { body: String::new(), ..(*comment).clone() };
            comment.place.iter_mut().for_each(|place| place.hunk.clear());
            from_the_forge.unanswered.push(HeardComment { comment, attempt: attempt.clone() });
        }
        let authors = text::join(BTreeSet::from_iter(comments.iter().map(|comment| &comment.author)));
        let line = format!("sent back for {} by {authors}", text::count(comments.len(), "review comment"));
        context.progress.step(&format!("{id}: {line}"));
        let notes = comments.iter().filter_map(|comment| code_of(comment)).collect();
        let event = Event::ChangesRequested { feedback: feedback(comments, &trusted), notes };
        transition(context, &mut package, event, &line)?;
    }
    Ok(())
}

/// Nobody else's words reach an agent, and nobody else can mark a comment as answered.
fn trusted_comments(api: &dyn Api, number: u64) -> Result<Vec<Comment>> {
    let user = api.user()?;
    let mut trusted = Vec::new();
    for comment in api.comments(number)? {
        if is_the_users(&comment, &user) || (!comment.is_by_a_bot && api.may_write(&comment.author)?) {
            trusted.push(comment);
        }
    }
    Ok(trusted)
}

/// With a workflow's token the user is a bot, in whose name every other workflow comments too.
fn is_the_users(comment: &Comment, user: &str) -> bool {
    comment.author.eq_ignore_ascii_case(user) && (!comment.is_by_a_bot || is_ours(comment))
}

/// A person who quotes one of our comments puts `>` before the mark.
fn is_ours(comment: &Comment) -> bool {
    comment.body.starts_with(MARK)
}

fn asks_for_something(comment: &Comment) -> bool {
    !is_ours(comment) && !comment.is_settled && !comment.body.trim().is_empty()
}

/// The forge's own record of this outlives a kill and a lost board.
fn answered_ids(comments: &[Comment]) -> BTreeSet<&str> {
    let first_lines = comments.iter().filter(|comment| is_ours(comment)).filter_map(|it| it.body.lines().next());
    first_lines.filter_map(|line| line.split_once(ANSWERS)).flat_map(|(_, ids)| ids.split_whitespace()).collect()
}

/// The last package that changed the file, or else that may change it, or else the last of all.
pub fn owner_of<'p>(context: &Context, members: &'p [Package], path: Option<&str>) -> Result<Option<&'p Package>> {
    let Some(path) = path.map(Path::new).filter(|_| members.len() > 1) else { return Ok(members.last()) };
    for member in members.iter().rev() {
        if let Some(attempt) = &member.record.work.attempt
            && context.repo.changes(&attempt.base, &attempt.tree)?.iter().any(|change| change.path == path)
        {
            return Ok(Some(member));
        }
    }
    Ok(members.iter().rfind(|member| member.brief.scope.matcher().covers(path)).or(members.last()))
}

fn feedback(new: &[&Comment], all: &[Comment]) -> String {
    let mut blocks = vec![
        "Reviewers have commented on the pull request. Do what they ask. If you leave something as it is, say why \
         under Risks."
            .to_owned(),
    ];
    for comment in new {
        blocks.push(format!("{} wrote{}:", text::one_line(&comment.author), place_of(comment)));
        blocks.push(words_of(comment));
        // "Still wrong" means nothing without what it follows.
        let in_its_thread = |other: &&Comment| other.place.is_some() && other.thread == comment.thread;
        let first = all.iter().filter(in_its_thread).find(|other| !is_ours(other));
        if let Some(first) = first.filter(|first| new.iter().all(|known| known.id != first.id)) {
            blocks.extend(["That follows this earlier comment:".to_owned(), words_of(first)]);
        }
    }
    secret::redact(&text::without_controls(&blocks.join("\n\n")))
}

/// The line may have moved since.
fn code_of(comment: &Comment) -> Option<Finding> {
    let place = comment.place.as_ref().filter(|place| !place.hunk.trim().is_empty())?;
    let code = text::clip(&text::last_lines(&place.hunk, LINES_OF_A_HUNK), LONGEST_COMMENT / 4);
    let message = format!("the comment{} is on the last of these lines", place_of(comment));
    let note = Finding::new(Rule::REVIEW, message, "Look there first.");
    Some(Finding { severity: Severity::Note, output: Some(secret::redact(&text::without_controls(&code))), ..note })
}

fn place_of(comment: &Comment) -> String {
    let Some(place) = &comment.place else { return String::new() };
    let line = place.line.map(|line| format!(":{line}")).unwrap_or_default();
    let removed = if place.is_removed_line { " (a line that you removed)" } else { "" };
    format!(" on {}{line}{removed}", text::one_line(&place.path))
}

fn words_of(comment: &Comment) -> String {
    quote(&text::clip(comment.body.replace("\r\n", "\n").trim(), LONGEST_COMMENT))
}

/// The members' seals are on the branch. Each thread gets one reply, and the conversation one for all of its comments.
pub fn reply(visit: &Visit, submission: &Submission, members: &mut [Package]) -> Result<()> {
    let context = visit.context;
    let owes = |member: &&mut Package| {
        !member.record.work.from_the_forge.unanswered.is_empty() && !member.record.life.has_unheard_feedback()
    };
    let Some((api, number)) = visit.api().zip(submission.number) else { return Ok(()) };
    for member in members.iter_mut().filter(owes) {
        let comments = trusted_comments(api, number)?;
        let answered = answered_ids(&comments);
        let mut threads: BTreeMap<Option<&str>, Vec<&HeardComment>> = BTreeMap::new();
        for heard in &member.record.work.from_the_forge.unanswered {
            // It may have been deleted, or be on a pull request that has ended.
            if comments.iter().any(|comment| comment.id == heard.comment.id) && !answered.contains(&*heard.comment.id) {
                let thread = heard.comment.thread.as_deref().filter(|_| heard.comment.place.is_some());
                threads.entry(thread).or_default().push(heard);
            }
        }
        for thread in threads.values() {
            let ids: Vec<_> = thread.iter().map(|heard| &*heard.comment.id).collect();
            let body = format!("{MARK} {ANSWERS} {} -->\n{}", ids.join(" "), answer(context, member, thread[0])?);
            api.reply(number, &thread[0].comment, &body)?;
        }
        member.record.work.from_the_forge.unanswered.clear();
        context.store.save(&mut member.record)?;
    }
    Ok(())
}

/// It says what git shows. Whether that meets the comment is for the reviewer to say.
fn answer(context: &Context, package: &Package, heard: &HeardComment) -> Result<String> {
    let repo = &context.repo;
    let seal = seal_of(package)?;
    let head = &seal.commit;
    // What a new base or a person has changed since is not the agent's answer.
    let mut changes = match heard.attempt.as_ref().filter(|attempt| repo.has_tree(&attempt.tree)) {
        Some(old) => repo.changes(&replay(context, &old.base, &old.tree, &seal.base)?.tree, &seal.tree)?,
        None => repo.changes(&seal.base, &seal.tree)?,
    };
    let by_others = &package.record.work.from_the_forge.others_changes;
    changes.retain(|change| !by_others.iter().any(|theirs| theirs.path == change.path && theirs.new == change.new));
    let path = heard.comment.place.as_ref().map(|place| Path::new(&place.path));
    let what = if path.is_some() { "this file" } else { "the work" };
    if changes.iter().any(|change| path.is_none_or(|path| change.path == path)) {
        return Ok(format!("The agent has changed {what} in {head}, which is verified."));
    }
    let reason = Report::parse(&inspect::report(context, package).unwrap_or_default()).reason();
    let words = text::clip(&text::one_line(&for_others(context)(&reason)), LONGEST_REASON).replace('`', "'");
    Ok(format!("The agent has read this, and has left {what} as it was in {head}. It says:\n\n```text\n{words}\n```"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn comment(body: &str) -> Comment {
        Comment { body: body.to_owned(), ..Comment::default() }
    }

    #[test]
    fn of_a_bots_comments_only_our_own_are_the_users() {
        let user = "github-actions[bot]";
        let by = |author: &str, body: &str| Comment { author: author.to_owned(), is_by_a_bot: true, ..comment(body) };
        let comments = [by(user, MARK), by(user, "Coverage fell."), by("other[bot]", MARK)];
        assert_eq!(comments.map(|comment| is_the_users(&comment, user)), [true, false, false]);
    }

    #[test]
    fn a_person_who_quotes_our_reply_is_heard() {
        let ours = format!("{MARK} {ANSWERS} a-1 b-2 -->\nChanged.");
        assert!(!asks_for_something(&comment(&ours)));
        assert!(asks_for_something(&comment(&format!("{}\n\nNot enough.", quote(&ours)))));
    }

    #[test]
    fn only_the_first_line_of_our_own_comment_marks_others_as_answered() {
        let comments = [
            comment(&format!("{MARK} {ANSWERS} a-1 -->\nIt says: {ANSWERS} b-2")),
            comment(&format!("> {MARK} {ANSWERS} c-3 -->")),
        ];
        let answered = answered_ids(&comments);
        assert_eq!(["a-1", "b-2", "c-3"].map(|id| answered.contains(id)), [true, false, false]);
    }
}
