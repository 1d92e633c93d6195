//! The commands that change MEMORY.md. No guess ever makes one of them remove a fact.

use std::path::PathBuf;

use super::compact::Change;
use super::lint::{Fault, lint};
use super::routing::ModelUse;
pub(super) use super::save::edit;
use super::{ContextItem, Document, Item, ProjectMemory, Tier, doubt, pairs, private, today};
use crate::git::Repo;
use crate::model::Scope;
use crate::sys::error::{Error, Kind, Result};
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
    /// The facts that a stored one is paired with.
    pub near: Vec<Near>,
    pub changes: Vec<Change>,
    pub was_migrated: bool,
    /// The categories of what was removed.
    pub scrubbed: Vec<&'static str>,
    /// Git has just been told how to merge the file.
    pub wrote_attributes: bool,
    /// The file, and its copy from before facts were moved or redacted.
    pub undo: Option<(PathBuf, PathBuf)>,
}

/// A fact that a newer one may repeat or contradict. Both stay until you decide.
#[derive(Clone, serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Near {
    /// The fact's id.
    pub id: String,
    /// The fact.
    pub text: String,
    /// The date on which it was stated.
    pub date: Option<String>,
    /// The command that replaces it with the newer fact.
    pub replace: String,
    /// The command that says that both hold.
    pub keep_both: String,
}

impl Near {
    pub fn new(newer: &Item, older: &Item, global: bool) -> Self {
        let command = if global { "git dual memory --global" } else { "git dual memory" };
        let ids = [newer.id(), older.id()];
        Self {
            id: older.id(),
            text: private::redact(&older.text),
            date: older.stated().map(|date| date.to_string()),
            replace: format!("{command} forget {} --for {}", shell_words::quote(&ids[1]), shell_words::quote(&ids[0])),
            keep_both: format!("{command} confirm {}", shell_words::join(&ids)),
        }
    }
}

/// Stores a fact, or renews its exact repeat. Only the facts that `supersedes` names are archived.
pub fn put(memory: &ProjectMemory, fact: &Fact, global: bool) -> Result<Saved> {
    let new = item_for(fact)?;
    memory.require_writable()?;
    // The model is slow, so it is asked before the lock is taken.
    let by_meaning = near_by_meaning(memory, &new, global)?;
    edit(memory, global, false, |document, saved| {
        let mut new = new.clone();
        for id in &fact.supersedes {
            archive(document, id, saved)?;
            new.add_tag("supersedes", id);
        }
        let statement = new.statement();
        let is_repeat = |item: &Item| item.is_live() && item.statement() == statement;
        let known = document.items().find(|item| is_repeat(item)).cloned();
        saved.was_known = known.is_some();
        let mut stored = match known {
            Some(known) => renewed(known, &new),
            None => with_free_id(new, document),
        };
        let others = || document.items().filter(|item| item.is_live() && !is_repeat(item));
        for id in others().map(Item::id).filter(|id| by_meaning.contains(id) && !saved.was_known) {
            stored.add_tag(pairs::NEAR_TAG, &id);
        }
        for older in pairs::near(&stored, others()) {
            stored.add_tag(pairs::NEAR_TAG, &older.id());
            saved.near.push(Near::new(&stored, older, global));
        }
        saved.ids.push(stored.id());
        if saved.was_known {
            // It is the newer of its pairs now, and only the newer names the other.
            let is_partner = |item: &&mut Item| saved.near.iter().any(|near| near.id == item.id());
            document.items_mut().filter(is_partner).for_each(|item| item.remove_tag(pairs::NEAR_TAG, &saved.ids[0]));
            *find(document, &saved.ids[0])? = stored;
        } else {
            document.add(stored);
        }
        Ok(())
    })
}

/// The ids of the facts that the model finds near `new`, if the model is on this machine.
fn near_by_meaning(memory: &ProjectMemory, new: &Item, global: bool) -> Result<Vec<String>> {
    let document = Document::read(&memory.file(global)?)?;
    let others: Vec<_> = document.items().filter(|item| item.is_live() && item.text != new.text).collect();
    if others.is_empty() || !super::download::is_present() {
        return Ok(Vec::new());
    }
    memory.with_brain(|brain| {
        let pieces = others.iter().copied().chain([new]).map(|item| ContextItem::of(item, global)).collect();
        let router = memory.router(brain, pieces, ModelUse::IfCached)?;
        Ok(router.near_by_meaning(others.len()).into_iter().map(|position| others[position].id()).collect())
    })
}

fn renewed(mut known: Item, new: &Item) -> Item {
    known.renew();
    known.set("last_referenced", today());
    for id in new.all("supersedes") {
        known.add_tag("supersedes", &id);
    }
    if new.is_pinned() {
        known.set("pin", true);
    }
    // A caller who names no kind gets `decision`, which must not weaken a constraint.
    let is_protected = known.is_pinned() && !new.is_pinned();
    if new.kind.as_deref() != Some("decision") && !is_protected {
        known.kind.clone_from(&new.kind);
    }
    known.tier = known.tier.min(new.tier);
    known
}

/// An id that was archived, replaced or forgotten stays so, also on the branches that are merged later.
pub(super) fn with_free_id(mut new: Item, document: &Document) -> Item {
    let id = new.id();
    let is_taken = document.items().any(|item| item.id() == id || item.all("supersedes").contains(&id));
    if is_taken || document.forgotten().contains(&new.fingerprint()) {
        new.set("id", Item::id_for(&format!("{}{}", new.text, jiff::Timestamp::now())));
    }
    new
}

fn archive(document: &mut Document, id: &str, saved: &mut Saved) -> Result<()> {
    let old = find(document, id)?;
    if old.is_live() {
        old.archive();
        saved.changes.push(Change { id: id.to_owned(), action: "archived", text: old.text.clone() });
    }
    Ok(())
}

/// Archives `old` in favour of `new`, which memory has already.
pub fn replace(memory: &ProjectMemory, old: &str, new: &str, global: bool) -> Result<Saved> {
    edit(memory, global, false, |document, saved| {
        saved.ids.push(old.to_owned());
        supersede(document, old, new, saved)
    })
}

pub(super) fn supersede(document: &mut Document, old: &str, new: &str, saved: &mut Saved) -> Result<()> {
    let was_pinned = find(document, old)?.is_pinned();
    let stays = find(document, new)?;
    if old == new || !stays.is_live() {
        let message = format!("{new} cannot replace {old}, since it is that fact or is archived");
        return Err(Error::new(Kind::Usage, message, "`git dual memory list` shows the ids"));
    }
    stays.add_tag("supersedes", old);
    stays.remove_tag(pairs::NEAR_TAG, old);
    stays.tier = stays.tier.min(Tier::Warm);
    if was_pinned {
        stays.set("pin", true);
    }
    archive(document, old, saved)
}

/// The facts still hold. Those that are confirmed together hold beside each other, and are no longer a pair.
pub fn confirm(memory: &ProjectMemory, ids: &[String], global: bool) -> Result<Saved> {
    edit(memory, global, false, |document, saved| {
        saved.ids = ids.to_vec();
        let all: Vec<_> = document.items().map(Item::id).collect();
        let found = pairs::Pairs::among(document.items()).all();
        let mut settled: Vec<_> = found.into_iter().map(|(newer, older)| [&all[newer], &all[older]]).collect();
        settled.retain(|pair| pair.iter().all(|id| ids.contains(id)));
        for [newer, older] in &settled {
            let item = find(document, newer)?;
            item.remove_tag(pairs::NEAR_TAG, older);
            item.add_tag(pairs::BESIDE_TAG, older);
        }
        for id in ids {
            // Hot facts go with most tasks, and settling a pair is no reason for that.
            let change = if settled.iter().any(|pair| pair.contains(&id)) { Item::renew } else { Item::confirm };
            change(find(document, id)?);
        }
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
            format!("this holds {category}, which must not be stored in memory"),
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
        if global {
            document.retain(|_, item| item.id() != id);
        } else {
            document.forget(id);
        }
        Ok(())
    })
}

pub fn compact(memory: &ProjectMemory, global: bool) -> Result<Saved> {
    edit(memory, global, true, |_, _| Ok(()))
}

pub fn faults(memory: &ProjectMemory, repo: &Repo, global: bool) -> Result<Vec<Fault>> {
    let document = Document::read_as_typed(&memory.file(global)?)?;
    let mut faults = lint(&document, global);
    if !global {
        faults.extend(doubt::about_paths(&document, repo, memory.home)?);
    }
    faults.sort_by_key(|fault| fault.line);
    Ok(faults)
}

fn find<'d>(document: &'d mut Document, id: &str) -> Result<&'d mut Item> {
    let hint = "`git dual memory list` shows the ids; add --global for a user-wide one";
    let live_first = document.items_mut().filter(|item| item.id() == id).min_by_key(|item| item.tier);
    live_first.ok_or_else(|| Error::new(Kind::Usage, format!("there is no fact {}", text::clip(id, 60)), hint))
}
