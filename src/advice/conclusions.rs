//! What a `think` means for memory: the Left Brain's verdicts, and the facts that the synthesis proposes.
//!
//! A decision binds workers and reviewers, so none is recorded unless the user confirms it.

use std::sync::LazyLock;

use regex::Regex;

use crate::memory::edit::Saved;
use crate::memory::proposals::{self, Proposals};
use crate::memory::{Item, pairs};
use crate::ops::Context;
use crate::ops::adviser::ReadOnlyWorktree;
use crate::plan::Answer;
use crate::sys::error::{Error, Kind, Result};
use crate::text::{pattern, secret};

const MOST_FACTS: usize = 5;

pub struct Conclusions {
    pub verdicts: Vec<Assessment>,
    /// Those that memory lacks, and has not archived.
    pub decisions: Vec<Decision>,
    /// The new facts that bind nobody.
    facts: Vec<Item>,
    /// What the synthesis says of the items that it used.
    used: String,
}

pub struct Assessment {
    pub id: String,
    pub verdict: String,
    /// A line that the Left Brain cited, and that exists.
    pub evidence: Option<String>,
}

/// A proposed decision, constraint or rejected alternative.
pub struct Decision {
    pub item: Item,
    /// The recorded facts that it may repeat or oppose.
    pub near: Vec<Item>,
    pub is_confirmed: bool,
}

impl Decision {
    pub fn kind(&self) -> &str {
        self.item.kind.as_deref().unwrap_or_default()
    }

    /// The command that records it.
    pub fn command(&self) -> String {
        let arguments = ["--kind", self.kind(), "--topic", self.item.topic(), "--fact", &self.item.text];
        format!("git dual memory put {}", shell_words::join(arguments))
    }
}

impl Conclusions {
    pub(super) fn read(context: &Context, verdicts: Vec<Assessment>, synthesis: &Answer) -> Result<Self> {
        let recorded = context.memory().facts()?;
        let mut conclusions =
            Self { verdicts, decisions: Vec::new(), facts: Vec::new(), used: synthesis.text("Memory") };
        for line in synthesis.items("Durable facts").iter().take(MOST_FACTS) {
            match durable(line) {
                Ok(item) if !item.is_decision() => conclusions.facts.push(item),
                Ok(item) if recorded.iter().any(|old| proposals::is_same(old, &item)) => {}
                Ok(item) => {
                    let near = pairs::near(&item, &recorded).into_iter().cloned().collect();
                    conclusions.decisions.push(Decision { item, near, is_confirmed: false });
                }
                Err(err) => context.progress.warn(&format!("a proposed fact is not saved: {err}")),
            }
        }
        Ok(conclusions)
    }

    pub(super) fn save(&self, context: &Context) -> Result<Saved> {
        let recorded = context.memory().facts()?;
        let mut proposals = Proposals { compacts: true, facts: self.facts.clone(), ..Proposals::default() };
        for assessment in &self.verdicts {
            let Some(item) = recorded.iter().find(|item| item.is_live() && item.id() == assessment.id) else {
                continue;
            };
            assessment.act_on(context, item, &mut proposals);
            if self.used.contains(&assessment.id) && !matches!(&*assessment.verdict, "contradicted" | "stale") {
                proposals.cite.push(item.id());
            }
        }
        let confirmed = self.decisions.iter().filter(|decision| decision.is_confirmed);
        proposals.facts.extend(confirmed.map(|decision| decision.item.clone()));
        if recorded.is_empty() && proposals.facts.is_empty() {
            return Ok(Saved::default());
        }
        proposals::save(&context.memory(), &proposals)
    }
}

impl Assessment {
    fn act_on(&self, context: &Context, item: &Item, proposals: &mut Proposals) {
        let Self { id, verdict, evidence } = self;
        let keep = |why: &str| {
            context.progress.warn(&format!("{id} was judged {verdict}, {why}; `git dual memory forget {id}` drops it"));
        };
        match (&**verdict, evidence) {
            ("confirmed", Some(_)) => proposals.confirm.push(id.clone()),
            ("contradicted" | "stale", _) if item.is_pinned() => keep("and is kept because it is pinned"),
            ("contradicted", None) => keep("and is kept because no line that exists was cited"),
            ("contradicted", Some(line)) if item.kind.as_deref() == Some("constraint") => {
                keep(&format!("and is kept because it is a constraint, which {line} may be breaking"));
            }
            ("contradicted", Some(_)) => proposals.archive.push(id.clone()),
            ("stale", _) => proposals.stale.push(id.clone()),
            ("sensitive", _) => keep("so read it yourself"),
            _ => {}
        }
    }
}

pub(super) fn verdict(id: &str, left: &Answer, worktree: &ReadOnlyWorktree) -> Assessment {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^\W*(?:[\w-]+\]\W*)??(confirmed|contradicted|stale|unverified|sensitive)\b"));
    static PLACE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([^\s`"'(\[:]+):([0-9]+)"#));
    let lines = left.items("Memory verdicts");
    let said = lines.iter().find_map(|line| {
        line.trim_start_matches(['*', '`', '[', '|', ' ']).strip_prefix(id).filter(|rest| WORD.is_match(rest))
    });
    let said = said.unwrap_or_default();
    let exists = |place: &regex::Captures| {
        place[2].parse().is_ok_and(|line| worktree.has_line(&worktree.relative(&place[1]), line))
    };
    let evidence = PLACE
        .captures_iter(said)
        .find(exists)
        .map(|place| format!("{}:{}", worktree.relative(&place[1]).display(), &place[2]));
    let verdict = WORD.captures(said).map_or_else(|| "unverified".to_owned(), |word| word[1].to_lowercase());
    Assessment { id: id.to_owned(), verdict, evidence }
}

fn durable(line: &str) -> Result<Item> {
    static FACT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^[`*]*\[(decision|constraint|vocabulary|rejected-alternative|open-question|recent-change)\][`*]*\s*([^:]{1,80}?)\**:\**\s+(.+)",
        )
    });
    let found = FACT.captures(line).filter(|_| !line.contains(secret::REDACTED));
    let found = found.ok_or_else(|| {
        Error::new(Kind::BadAnswer, "it holds a credential, or is not of the form `[kind] topic: text`", "")
    })?;
    proposals::proposed(&found[1], &found[2], &found[3])
}
