//! The commands that change MEMORY.md. Each reads it anew under a lock and replaces it in one step.

use std::path::PathBuf;

use jiff::civil::Date;

use super::compact::{self, Change};
use super::lint::{Fault, lint};
use super::routing::{ModelUse, SearchScope};
use super::{ContextItem, Document, Item, ProjectMemory, Tier, private, today, wording};
use crate::git::Repo;
use crate::model::Scope;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;
use crate::sys::lock::Lock;
use crate::text;

const LONGEST_FACT: usize = 4000;

pub struct Fact {
    pub topic: String,
    pub text: String,
    pub kind: String,
    pub tier: Tier,
    pub paths: Vec<String>,
    pub supersedes: Vec<String>,
    pub pin: bool,
}

/// What a command did to a memory file.
#[derive(Default)]
pub struct Saved {
    /// The items that it was about.
    pub ids: Vec<String>,
    /// The file had the fact already.
    pub was_known: bool,
    pub changes: Vec<Change>,
    pub was_migrated: bool,
    /// The categories of what was removed.
    pub scrubbed: Vec<&'static str>,
    /// The file, and its copy from before facts were moved.
    pub undo: Option<(PathBuf, PathBuf)>,
}

pub fn put(memory: &ProjectMemory, fact: &Fact, global: bool) -> Result<Saved> {
    let new = item_for(fact)?;
    // The model is slow, so it is asked before the lock is taken.
    let reworded = memory.with_brain(|brain| {
        let known = Document::read(&memory.file(global)?)?;
        let topic = |item: &Item| {
            ContextItem::of(&Item { tags: [("topic".into(), fact.topic.clone())].into(), ..item.clone() }, global)
        };
        let may_be = |item: &&Item| item.is_live() && wording::say_the_same(&item.text, &new.text, Some(1.0));
        let candidates: Vec<_> = known.items().filter(may_be).collect();
        let pieces = candidates.iter().copied().chain(candidates.first().map(|_| &new)).map(topic).collect();
        let router = memory.router(brain, pieces, ModelUse::IfCached)?;
        Ok((0..candidates.len())
            .find(|position| router.are_twins(*position, candidates.len()))
            .map(|position| candidates[position].id()))
    })?;
    edit(memory, global, false, |document, saved| {
        let mut new = new.clone();
        let is_opposite =
            |item: &&Item| item.is_live() && item.topic().eq_ignore_ascii_case(new.topic()) && item.contradicts(&new);
        let mut opposites = document.items().filter(is_opposite);
        if let Some(pinned) = opposites.find(|item| item.is_pinned() && !fact.supersedes.contains(&item.id())) {
            let message =
                format!("this contradicts the pinned fact {}: {}", pinned.id(), private::redact(&pinned.text));
            return Err(Error::new(Kind::Usage, message, format!("to replace it, add --supersedes {}", pinned.id())));
        }
        drop(opposites);
        let replaced: Vec<_> =
            fact.supersedes.iter().cloned().chain(document.items().filter(is_opposite).map(Item::id)).collect();
        for id in &replaced {
            let old = find(document, id)?;
            if old.is_live() {
                old.archive();
                saved.changes.push(Change { id: id.clone(), action: "archived", text: old.text.clone() });
            }
            new.tags.extend(Some(("supersedes".to_owned(), id.clone())).filter(|tag| !new.tags.contains(tag)));
        }
        let is_same = |item: &&mut Item| {
            let is_echo = || new.text.contains(&format!("{} ({})", item.text, item.id()));
            let is_reworded = || item.caveat() == new.caveat() && wording::say_the_same(&item.text, &new.text, None);
            item.is_live() && (reworded == Some(item.id()) || is_echo() || is_reworded())
        };
        if let Some(known) = document.items_mut().find(is_same) {
            saved.ids = vec![known.id()];
            saved.was_known = true;
            // "The timeout is 30 s" holds for both topics now.
            let is_more_topic = !known.label().is_empty() && !new.label().is_empty() && !new.text.contains(&known.id());
            new.tags.retain(|(key, _)| {
                ["path", "pin", "supersedes"].contains(&key.as_str()) || (key == "topic" && is_more_topic)
            });
            new.tags.retain(|tag| !known.tags.contains(tag));
            if !new.tags.is_empty() || new.tier < known.tier {
                known.absorb(&new);
            }
            return Ok(());
        }
        // A fact that was archived, and now holds again, keeps no twin there.
        document.retain(|_, item| item.is_live() || wording::normal(&item.text) != wording::normal(&new.text));
        if replaced.contains(&new.id())
            || document.items().any(|item| item.id() == new.id() || item.all("supersedes").contains(&new.id()))
        {
            new.set("id", Item::id_for(&format!("{}{}", new.text, jiff::Timestamp::now())));
        }
        saved.ids.push(new.id());
        document.add(new);
        Ok(())
    })
}

pub(super) fn item_for(fact: &Fact) -> Result<Item> {
    let refuse = |message: String, hint: &str| Err(Error::new(Kind::Usage, message, hint));
    let topic = text::one_line(&text::sanitize_for_terminal(&fact.topic));
    let said = text::one_line(&text::sanitize_for_terminal(&fact.text));
    let kind = fact.kind.trim().to_lowercase();
    if let Some(category) = private::categories(&[&*topic, &fact.text, &kind, &fact.paths.join(" ")].join("\n")).first()
    {
        return refuse(
            format!("this holds {category}, and memory never does"),
            "leave it out, or name where it is kept",
        );
    }
    if topic.is_empty() || topic.len() > 200 || !said.contains(char::is_alphanumeric) || said.len() > LONGEST_FACT {
        return refuse(
            "a fact needs a topic of up to 200 bytes, and a text of up to 4,000".into(),
            "put a longer text into a skill or a rule",
        );
    }
    if kind.len() < 2 || !kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return refuse(
            format!("`{}` is not a kind", text::clip(&kind, 40)),
            "use one word, such as decision, constraint or trap",
        );
    }
    let paths = Scope::from_flag("--path", &fact.paths)?;
    let day = today().to_string();
    let tags = [
        ("refs", "0"),
        ("last_referenced", &day),
        ("last_verified", &day),
        ("added", &day),
        ("topic", &topic),
        ("id", &Item::id_for(&said)),
    ];
    let more = paths.patterns().iter().map(|path| ("path", path.as_str())).chain(fact.pin.then_some(("pin", "true")));
    Ok(Item {
        tier: fact.tier,
        kind: Some(kind),
        tags: tags.into_iter().chain(more).map(|(key, value)| (key.into(), value.into())).collect(),
        text: said,
    })
}

/// `cite` and `confirm`.
pub fn touch(memory: &ProjectMemory, ids: &[String], global: bool, change: fn(&mut Item)) -> Result<Saved> {
    edit(memory, global, false, |document, saved| {
        saved.ids = ids.to_vec();
        ids.iter().try_for_each(|id| find(document, id).map(change))
    })
}

/// It also forgets a recipe or a trap. A fact stays in the history.
pub fn forget(memory: &ProjectMemory, id: &str, global: bool) -> Result<Saved> {
    memory.require_writable()?;
    if memory.with_brain(|brain| brain.unlearn(id))? {
        return Ok(Saved { ids: vec![id.to_owned()], ..Saved::default() });
    }
    edit(memory, global, false, |document, saved| {
        saved.ids.push(find(document, id)?.id());
        document.retain(|_, item| item.id() != id);
        Ok(())
    })
}

pub fn compact(memory: &ProjectMemory, global: bool) -> Result<Saved> {
    edit(memory, global, true, |_, _| Ok(()))
}

/// Merges facts that say the same, and drops old history and outcomes. Returns how many versions went.
pub fn gc(memory: &ProjectMemory) -> Result<(Saved, usize)> {
    memory.require_writable()?;
    let twins = memory.with_brain(|brain| {
        let document = Document::read(&memory.file(false)?)?;
        let router = memory.router(
            brain,
            document.items().filter(|item| item.is_live()).map(|item| ContextItem::of(item, false)).collect(),
            ModelUse::Serving,
        )?;
        Ok(router
            .twins()
            .into_iter()
            .map(|pair| <[usize; 2]>::from(pair).map(|position| router.pieces[position].id.clone()))
            .collect::<Vec<_>>())
    })?;
    let saved = edit(memory, false, true, |document, saved| {
        let position = |id: &String| document.items().position(|item| item.is_live() && item.id() == *id);
        let pairs: Vec<_> = twins
            .iter()
            .filter_map(|[stays, goes]| position(stays).zip(position(goes)))
            .filter(|(stays, goes)| stays != goes)
            .collect();
        saved.changes = compact::merge(document, &pairs);
        Ok(())
    })?;
    let expired = memory.with_brain(|brain| {
        brain.expire_outcomes()?;
        memory.router(brain, memory.pieces(brain, SearchScope::All)?, ModelUse::Off)?.vacuum()?;
        brain.expire_history()
    })?;
    Ok((saved, expired))
}

pub fn faults(memory: &ProjectMemory, repo: &Repo, global: bool) -> Result<Vec<Fault>> {
    let head = repo.head_of(memory.home)?;
    let last_change = |pattern: &str| {
        let scope = Scope::try_from(vec![pattern.to_owned()]).ok()?;
        let matcher = scope.matcher();
        let exists = memory.home.join(pattern).exists()
            || repo.files(&head, &scope.roots()).ok()?.iter().any(|file| matcher.covers(file));
        (exists || global).then(|| {
            repo.last_change(&head, pattern)
                .ok()
                .and_then(|day| day.parse().ok())
                .filter(|_| !global)
                .unwrap_or(Date::MIN)
        })
    };
    Ok(lint(&Document::read(&memory.file(global)?)?, &last_change))
}

fn find<'d>(document: &'d mut Document, id: &str) -> Result<&'d mut Item> {
    let hint = "`git dual memory list` shows the ids; add --global for a user-wide one";
    let live_first = document.items_mut().filter(|item| item.id() == id).min_by_key(|item| item.tier);
    live_first.ok_or_else(|| Error::new(Kind::Usage, format!("there is no fact {}", text::clip(id, 60)), hint))
}

/// Without `is_tidying`, it compacts only a noisy file.
pub(super) fn edit(
    memory: &ProjectMemory,
    global: bool,
    is_tidying: bool,
    change: impl Fn(&mut Document, &mut Saved) -> Result<()>,
) -> Result<Saved> {
    memory.require_writable()?;
    let file = memory.file(global)?;
    let state = if global { file.with_file_name("memory") } else { memory.state_dir.join("memory") };
    let _lock = Lock::wait(&state.join("lock"))?;
    let mut document = Document::read(&file)?;
    let mut saved = Saved::default();
    if let Some(line) = document.conflict() {
        let message = format!("{}:{line}: a merge conflict is left here", file.display());
        return Err(Error::new(Kind::Config, message, "finish the merge, then try again"));
    }
    let cited = if global {
        Vec::new()
    } else {
        memory.with_brain(|brain| brain.follow(&document).and_then(|()| brain.citations()))?
    };
    for (_, id, day) in &cited {
        document.items_mut().filter(|item| item.is_live() && item.id() == *id).for_each(|item| item.cite(*day));
    }
    let mut before = if document.is_older() { document.unmoved() } else { document.render() };
    saved.was_migrated = document.is_older();
    change(&mut document, &mut saved)?;
    saved.scrubbed = document.scrub();

    let mut tidy = document.clone();
    let due = compact::compact(&mut tidy);
    if is_tidying || compact::is_noisy(&due) {
        let untidy = std::mem::replace(&mut document, tidy);
        // Undoing a compaction that came by itself must not take back what the user asked for.
        if !is_tidying && !saved.was_migrated && saved.changes.is_empty() {
            before = untidy.render();
        }
        saved.changes.extend(due);
    }
    if saved.was_migrated || !saved.changes.is_empty() {
        let (_, copy) = saved.undo.insert((file.clone(), state.join("before-compaction.md")));
        files::write(copy, private::redact_bytes(&before))?;
    }
    let bytes = document.render();
    if file.exists() {
        files::rewrite(&file, &bytes)?;
    } else if !bytes.is_empty() {
        files::write(&file, bytes)?;
    }
    if !global {
        memory.with_brain(|brain| {
            brain.forget_citations(cited.iter().map(|(row, ..)| *row)).and_then(|()| brain.follow(&document))
        })?;
    }
    Ok(saved)
}
