use serde::Serialize;
use serde_json::Value;

use super::{Exit, Out};
use crate::memory::edit::{self, Fact, Near, Saved};
use crate::memory::merged::ATTRIBUTES_FILE;
use crate::memory::routing::{ModelUse, SearchScope};
use crate::memory::{Budget, Document, Task, Tier, Version, doubt, private, today};
use crate::model::{Scope, Severity};
use crate::ops::Context;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::progress::Progress;
use crate::text;

/// Store, find and tidy the facts that agents are told about the project
///
/// The facts are in .dual-brain/MEMORY.md, which you can also edit by hand. Its sections are the tiers: Hot and Warm
/// facts are routed to agents, and Cold and Archived facts are found only by a search.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Use your own memory, which all your repositories share, instead of the project's
    #[arg(long, global = true)]
    global: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Store a fact
    Put(Put),
    /// List the facts
    List {
        /// List only the facts of this tier
        #[arg(long)]
        tier: Option<Tier>,
    },
    /// Search all of memory, including Cold and Archived facts
    Search {
        /// What to search for
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// The most results to show
        #[arg(long, value_name = "N", default_value_t = 10)]
        limit: u16,
    },
    /// Record that facts influenced some work, which keeps them from ageing
    Cite {
        /// The ids of the facts
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Record that facts still hold
    ///
    /// If you name two similar facts together, both stay, and they are no longer reported as a pair.
    Confirm {
        /// The ids of the facts
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Remove a fact, a recipe or a trap
    Forget {
        /// Its id
        id: String,
        /// Archive it instead, as replaced by this fact
        #[arg(long = "for", value_name = "ID")]
        successor: Option<String>,
    },
    /// Show when each fact held, and what replaced it
    History {
        /// A fact's id, or a topic [default: all facts]
        about: Option<String>,
    },
    /// Move facts between tiers, merge exact repeats and archive replaced facts
    Compact,
    /// Check the memory file for mistakes, secrets and outdated paths
    Lint,
}

#[derive(clap::Args)]
struct Put {
    /// What the fact is about, in a word or two
    #[arg(long, allow_hyphen_values = true)]
    topic: String,
    /// The fact, as a sentence
    #[arg(long, allow_hyphen_values = true)]
    fact: String,
    /// One of constraint, decision, vocabulary, rejected-alternative, open-question, recent-change, recipe or trap
    #[arg(long, default_value = "decision")]
    kind: String,
    /// The tier to store it in
    #[arg(long, default_value = "warm", ignore_case = true)]
    tier: Tier,
    /// The files that the fact is about; may be repeated
    #[arg(long, value_name = "GLOB")]
    path: Vec<String>,
    /// The id of a fact that this one replaces; may be repeated
    #[arg(long, value_name = "ID")]
    supersedes: Vec<String>,
    /// Give the fact to the agent for every task
    #[arg(long)]
    pin: bool,
}

/// What a command did to a memory file.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SavedAnswer {
    /// The id of the first fact that the command stored or named.
    id: Option<String>,
    /// Whether memory already had the fact.
    known: bool,
    /// The facts that the stored one may repeat or contradict.
    near: Vec<Near>,
    /// The facts that were added, moved or dropped along the way.
    changes: Vec<Change>,
    /// The kinds of secret or personal data that were removed from the file.
    removed: Vec<&'static str>,
    /// A shell command that restores the file, if facts were moved or redacted.
    undo: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Change {
    /// The fact's id.
    id: String,
    /// What happened to it, such as `merged`, `dropped` or `archived`, or the tier that it moved to.
    action: &'static str,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ListAnswer<'a> {
    /// The facts.
    items: Vec<ListedItem<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ListedItem<'a> {
    /// The fact's id.
    id: String,
    /// The section of the [memory file](../topics/memory.md) that holds it.
    tier: Tier,
    /// Its kind, such as `decision` or `constraint`.
    kind: Option<&'a str>,
    /// What it is about.
    topic: String,
    /// The fact.
    text: String,
    /// The files that it concerns, as globs.
    paths: Vec<String>,
    /// Whether it applies to every task.
    pinned: bool,
    /// How often it was cited.
    refs: u32,
    /// The date on which it was last cited or used.
    last_referenced: Option<&'a str>,
    /// The date on which it was stored or last confirmed.
    last_verified: Option<&'a str>,
    /// Why it may no longer hold.
    doubt: Option<&'static str>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SearchAnswer {
    /// `hybrid` if the embedding model was used as well as keywords, or else `keyword`.
    mode: &'static str,
    /// What was found, best first.
    #[cfg_attr(test, schemars(with = "Vec<super::json_reference::RoutedItem>"))]
    items: Vec<Value>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HistoryAnswer<'a> {
    /// Each version of each fact.
    versions: Vec<ListedVersion<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ListedVersion<'a> {
    /// The fact's id.
    id: &'a str,
    /// Its kind, such as `decision` or `constraint`.
    kind: Option<&'a str>,
    /// Its text in this version.
    text: &'a str,
    /// The time from which this version held.
    valid_from: String,
    /// The time until which it held, or null if it still does.
    valid_to: Option<String>,
    /// Pairs of a name and a value. The name is `topic`, `path`, `package` or `supersedes`.
    links: &'a [(String, String)],
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LintAnswer<'a> {
    /// The problems in the memory file.
    findings: Vec<LintFinding<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct LintFinding<'a> {
    /// `moderate`, or `note` for one that does not fail the command.
    #[cfg_attr(test, schemars(with = "String"))]
    severity: Severity,
    /// The kind of problem, such as `malformed-tag`.
    rule: &'a str,
    /// The memory file.
    path: &'a str,
    /// The line, counted from 1.
    line: usize,
    /// The same as `line`.
    end_line: usize,
    /// What is wrong.
    message: &'a str,
}

pub fn run(args: &Args, context: &Context, out: &Out) -> Exit {
    let global = args.global;
    let (verb, saved) = match &args.command {
        Command::Put(put) => {
            let Put { topic, fact, kind, tier, path, supersedes, pin } = put;
            let fact = Fact {
                topic: topic.clone(),
                text: fact.clone(),
                kind: kind.clone(),
                tier: *tier,
                paths: path.clone(),
                supersedes: supersedes.clone(),
                pin: *pin,
            };
            ("Stored", edit::put(&context.memory(), &fact, global)?)
        }
        Command::Cite { ids } => ("Cited", edit::touch(&context.memory(), ids, global, |item| item.cite(today()))?),
        Command::Confirm { ids } => ("Confirmed", edit::confirm(&context.memory(), ids, global)?),
        Command::Forget { id, successor: Some(new) } => {
            ("Replaced", edit::replace(&context.memory(), id, new, global)?)
        }
        Command::Forget { id, successor: None } => ("Forgot", edit::forget(&context.memory(), id, global)?),
        Command::Compact => ("", edit::compact(&context.memory(), global)?),
        Command::List { tier } => return list(context, global, *tier, out).map(|()| 0),
        Command::Search { text, limit } => return search(context, text, *limit, global, out).map(|()| 0),
        Command::History { .. } if global => {
            return Err(Error::new(Kind::Usage, "user-wide memory has no history", "leave out --global"));
        }
        Command::History { about } => return history(context, about.as_deref(), out).map(|()| 0),
        Command::Lint => return lint(context, global, out),
    };
    out.json(tell(verb, &saved, out));
    Ok(0)
}

pub fn tell(verb: &str, saved: &Saved, out: &Out) -> SavedAnswer {
    let ids = text::join(&saved.ids);
    if saved.was_known {
        out.say(&format!("Memory has that already, as {ids}. It is renewed."));
    } else if !ids.is_empty() {
        out.say(&format!("{verb} {ids}."));
    } else if saved.changes.is_empty() {
        out.say("No fact had to move.");
    }
    for change in &saved.changes {
        out.say(&format!("{:9}{}  {}", change.action, change.id, text::clip(&private::redact(&change.text), 100)));
    }
    for near in &saved.near {
        let date = near.date.as_ref().map(|date| format!(" of {date}")).unwrap_or_default();
        out.say(&format!(
            "It may repeat or contradict {}{date}, which stays: {}",
            near.id,
            text::clip(&near.text, 300)
        ));
        tell_choices(near, out);
    }
    if saved.wrote_attributes {
        out.aside(&format!("Commit {ATTRIBUTES_FILE} with the facts, so that those of two branches merge."));
    }
    for category in &saved.scrubbed {
        out.warn(&format!("{category} was removed from the file; the copy named below has it, and git's history may"));
    }
    if saved.was_migrated {
        out.say("The facts of the file's older sections are now under Warm Memory.");
    }
    let undo =
        saved.undo.as_ref().map(|(file, copy)| format!("cp {} {}", text::shell_path(copy), text::shell_path(file)));
    if let Some(undo) = &undo {
        out.say(&format!("To undo that: {undo}"));
    }
    SavedAnswer {
        id: saved.ids.first().cloned(),
        known: saved.was_known,
        near: saved.near.clone(),
        changes: saved.changes.iter().map(|change| Change { id: change.id.clone(), action: change.action }).collect(),
        removed: saved.scrubbed.clone(),
        undo,
    }
}

pub fn tell_choices(near: &Near, out: &Out) {
    out.say(&format!("  To replace {}: {}", near.id, near.replace));
    out.say(&format!("  If both hold: {}", near.keep_both));
}

fn list(context: &Context, global: bool, tier: Option<Tier>, out: &Out) -> Result<()> {
    let document = Document::read(&context.memory().file(global)?)?;
    let mut items = Vec::new();
    for item in document.items().filter(|item| tier.is_none_or(|tier| tier == item.tier)) {
        let topic = private::redact(item.topic());
        let said = private::redact(&item.text);
        let doubt = doubt::at_a_glance(item, &context.home).filter(|_| !global && item.is_live());
        let flag = doubt.map(|doubt| format!(" ({doubt})")).unwrap_or_default();
        out.say(&format!("{}  {:9}{topic}: {said}{flag}", item.id(), format!("{:?}", item.tier).to_lowercase()));
        items.push(ListedItem {
            id: item.id(),
            tier: item.tier,
            kind: item.kind.as_deref(),
            topic,
            text: said,
            paths: item.all("path"),
            pinned: item.is_pinned(),
            refs: item.refs(),
            last_referenced: item.tag("last_referenced"),
            last_verified: item.tag("last_verified"),
            doubt,
        });
    }
    if items.is_empty() {
        out.next("git dual memory put --topic TOPIC --fact \"…\"");
    }
    out.json(ListAnswer { items });
    Ok(())
}

fn search(context: &Context, text: &str, limit: u16, global: bool, out: &Out) -> Result<()> {
    let found = context.memory().with_brain(|brain| {
        let mut pieces = context.memory().pieces(brain, SearchScope::All)?;
        pieces.retain(|piece| piece.is_global || !global);
        let mut router = context.memory().router(brain, pieces, ModelUse::Fetched)?;
        context.memory().ask(
            &mut router,
            &Task { text, paths: &Scope::default(), is_search: true },
            Budget { tokens: usize::MAX / 8, limit: limit.into(), spares_hot: false },
        )
    })?;
    for routed in &found.items {
        out.say(&routed.search_line());
    }
    out.json(SearchAnswer {
        mode: if found.is_hybrid { "hybrid" } else { "keyword" },
        items: found.items.iter().map(|routed| routed.to_json(false)).collect(),
    });
    Ok(())
}

fn history(context: &Context, about: Option<&str>, out: &Out) -> Result<()> {
    let mut versions = context.memory().with_brain(|brain| {
        brain.follow(&Document::read(&context.memory().file(false)?)?).and_then(|()| brain.versions(None))
    })?;
    let replaced: Vec<_> = versions
        .iter()
        .filter(|version| Some(version.id.as_str()) == about)
        .flat_map(|version| version.item().all("supersedes"))
        .collect();
    let concerns = |version: &Version, about: &str| {
        version.id == about
            || replaced.contains(&version.id)
            || version.links.iter().any(|(_, value)| value.eq_ignore_ascii_case(about))
    };
    versions.retain(|version| about.is_none_or(|about| concerns(version, about)));
    let mut listed = Vec::new();
    for version in &versions {
        let from = version.valid_from.to_string();
        let to = version.valid_to.map(|time| time.to_string());
        let links = text::join(version.links.iter().map(|(kind, value)| format!("{kind} {value}")));
        out.say(&format!(
            "{from:.10} to {:10.10}  {}  {}  ({links})",
            to.as_deref().unwrap_or("now"),
            version.id,
            version.text
        ));
        listed.push(ListedVersion {
            id: &version.id,
            kind: version.kind.as_deref(),
            text: &version.text,
            valid_from: from,
            valid_to: to,
            links: &version.links,
        });
    }
    out.json(HistoryAnswer { versions: listed });
    Ok(())
}

fn lint(context: &Context, global: bool, out: &Out) -> Exit {
    let faults = edit::faults(&context.memory(), &context.repo, global)?;
    let file = context.memory().file(global)?;
    let file = file.strip_prefix(&context.home).unwrap_or(&file).display().to_string();
    let mut findings = Vec::new();
    for err in &faults {
        out.say(&format!("{file}:{}: [{}] {}", err.line, err.rule, err.message));
        findings.push(LintFinding {
            severity: if err.is_note { Severity::Note } else { Severity::Moderate },
            rule: err.rule,
            path: &file,
            line: err.line,
            end_line: err.line,
            message: &err.message,
        });
    }
    out.json(LintAnswer { findings });
    Ok(u8::from(faults.iter().any(|fault| !fault.is_note)))
}
