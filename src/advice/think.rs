//! `think`: intake, Right Brain, Left Brain, at most one mediation, synthesis, and only then memory.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use serde_json::json;

use super::intake;
use super::thought::Thought;
use crate::memory::Item;
use crate::memory::edit::Saved;
use crate::memory::proposals::{self, Proposals};
use crate::model::{Role, Usage};
use crate::ops::Context;
use crate::ops::adviser::{AdviserSession, Question, ReadOnlyWorktree};
use crate::ops::planner::validate_user_text;
use crate::plan::{Answer, quote};
use crate::prompts::{self, Template};
use crate::sys::error::{Error, Kind, Result};
use crate::text::{self, pattern, secret};

const RIGHT: &[&str] = &["Gaps and assumptions", "Lexicon", "Context map", "Memory suspicions", "Alternatives"];
const LEFT: &[&str] =
    &["Checked", "Memory verdicts", "Flaws and corner cases", "Refuted premise", "Refined plan", "Blueprint"];
const MEDIATION: &[&str] = &["Concessions", "Revised direction"];
const SYNTHESIS: &[&str] = &["Direction", "Checked against", "Memory", "Deliverable", "Durable facts"];
const MOST_FACTS: usize = 5;
const MOST_EARLIER_QUESTIONS: usize = 3;
/// The first is for hosts that set none of their own.
const CONVERSATION_VARIABLES: &[&str] = &["GIT_DUAL_CONVERSATION", "CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID"];

pub struct Request<'a> {
    pub words: &'a str,
    /// `None` follows the last thought of the same host conversation, if there is one.
    pub follows: Option<bool>,
    /// The caller will make packages of it, and then call [`Thinking::note_planned`].
    pub will_plan: bool,
    pub right: Option<&'a str>,
    pub left: Option<&'a str>,
    pub synthesis: Option<&'a str>,
}

pub struct Thinking {
    pub right: String,
    pub left: String,
    pub mediation: Option<String>,
    pub synthesis: String,
    pub verdicts: Vec<Assessment>,
    pub saved: Saved,
    pub usage: Usage,
    thought: Thought,
}

impl Thinking {
    pub fn intake(&self) -> &str {
        &self.thought.intake.text
    }

    /// With the questions that it follows, since "do it" alone says nothing.
    pub fn users_words(&self) -> String {
        [&self.thought.earlier_words[..], std::slice::from_ref(&self.thought.words)].concat().join("\n\n")
    }

    pub fn note_planned(&mut self, context: &Context) -> Result<()> {
        self.thought.awaits_plan = false;
        self.thought.save(context)
    }
}

#[derive(Serialize)]
pub struct Assessment {
    pub id: String,
    pub verdict: String,
    /// A line that the Left Brain cited, and that exists.
    pub evidence: Option<String>,
}

struct Course<'a> {
    context: &'a Context<'a>,
    worktree: ReadOnlyWorktree<'a>,
    thought: Thought,
}

pub fn think(context: &Context, request: &Request) -> Result<Thinking> {
    validate_user_text(request.words, "the question")?;
    let mut right_brain = AdviserSession::new(context, Role::RightBrain, request.right)?;
    let mut left_brain = AdviserSession::new(context, Role::LeftBrain, request.left)?;
    let mut joiner = AdviserSession::new(context, Role::Synthesis, request.synthesis)?;
    let worktree = ReadOnlyWorktree::at_target(context, "think")?;
    let thought = begin(context, request, &worktree.tree().to_string())?;
    let shared = format!(
        "{}## The task\n\n{}\n\n## Memory intake\n\nThe code outranks memory.\n\n{}\n\n## The repository\n\n{}",
        thought.earlier,
        quote(request.words),
        thought.intake.text,
        worktree.layout(request.words)
    );
    let mut course = Course { context, worktree, thought };
    let mut values = json!({"shared": shared, "mediation": ""});
    let render = |template: &Template, values: &serde_json::Value| template.render(&context.home, values);

    let right_prompt = render(&prompts::RIGHT_BRAIN, &values)?;
    let right = course.step("right", &mut right_brain, &Question::new(&right_prompt), RIGHT)?.render();
    values["right"] = json!(right);
    let left = course.step("left", &mut left_brain, &Question::new(&render(&prompts::LEFT_BRAIN, &values)?), LEFT)?;
    values["left"] = json!(left.render());
    let mut mediation = None;
    if refutes(&left.text("Refuted premise")) {
        let sequel = render(&prompts::MEDIATION, &values)?;
        let whole = format!("{shared}\n\n## What you said\n\n{right}\n\n{sequel}");
        let answer =
            course.step("mediation", &mut right_brain, &Question { whole: &whole, sequel: &sequel }, MEDIATION)?;
        values["mediation"] = json!(mediation.insert(answer.render()));
    }
    let synthesis =
        course.step("synthesis", &mut joiner, &Question::new(&render(&prompts::SYNTHESIS, &values)?), SYNTHESIS)?;

    let verdicts: Vec<_> = course.thought.intake.ids.iter().map(|id| verdict(id, &left, &course.worktree)).collect();
    let saved = if course.thought.is_finished { Saved::default() } else { remember(context, &verdicts, &synthesis)? };
    course.thought.is_finished = true;
    course.thought.awaits_plan = request.will_plan;
    course.thought.save(context)?;
    let mut usage = Usage::default();
    [right_brain, left_brain, joiner].iter().for_each(|adviser| usage.add(adviser.usage));
    Ok(Thinking {
        right,
        left: left.render(),
        mediation,
        synthesis: synthesis.render(),
        verdicts,
        saved,
        usage,
        thought: course.thought,
    })
}

/// The same question, on the same files, goes on from its last finished step.
fn begin(context: &Context, request: &Request, tree: &str) -> Result<Thought> {
    let host = CONVERSATION_VARIABLES.iter().find_map(|name| std::env::var(name).ok().filter(|id| !id.is_empty()));
    let all = Thought::all(context)?;
    let same = all.iter().find(|thought| thought.words == request.words && thought.tree == tree);
    let has_more_to_do = |thought: &&Thought| !thought.is_finished || (thought.awaits_plan && request.will_plan);
    if let Some(unfinished) = same.filter(has_more_to_do).filter(|_| request.follows != Some(false)) {
        context
            .progress
            .step(&format!("think: going on after {}", text::count(unfinished.steps.len(), "finished step")));
        return Ok(unfinished.clone());
    }
    let mut finished = all.iter().filter(|thought| thought.is_finished);
    let in_this_conversation = finished.clone().find(|thought| host.is_some() && thought.host == host);
    let earlier = match request.follows {
        Some(true) => Some(in_this_conversation.or_else(|| finished.next()).ok_or_else(|| {
            Error::new(Kind::Usage, "there is no earlier `think` to go on from", "leave out --continue")
        })?),
        Some(false) => None,
        None => in_this_conversation,
    };
    let mut thought = Thought::new(context);
    if let Some(earlier) = earlier {
        let outcome =
            Answer::parse(earlier.steps.get("synthesis").map_or("", String::as_str), SYNTHESIS).text("Direction");
        thought.earlier = format!(
            "## This follows an earlier question\n\n{}\n\nIts outcome was:\n\n{}\n\n",
            quote(&earlier.words),
            quote(&outcome)
        );
        thought.sessions.clone_from(&earlier.sessions);
        let asked = earlier.earlier_words.iter().chain([&earlier.words]).filter(|words| *words != request.words);
        thought.earlier_words = asked.rev().take(MOST_EARLIER_QUESTIONS).cloned().collect();
        thought.earlier_words.reverse();
    }
    let task = format!("{}\n{}", request.words, earlier.map_or("", |earlier| &earlier.words));
    thought.intake = intake::gather(context, &task)?;
    thought.host = host;
    thought.words = request.words.to_owned();
    thought.tree = tree.to_owned();
    Ok(thought)
}

impl Course<'_> {
    fn step(
        &mut self,
        name: &str,
        adviser: &mut AdviserSession,
        question: &Question,
        sections: &[&'static str],
    ) -> Result<Answer> {
        if let Some(answer) = self.thought.steps.get(name) {
            return Ok(Answer::parse(answer, sections));
        }
        adviser.session = self.thought.sessions.get(adviser.role).cloned();
        let read = |answer: &str, _| Answer::whole(answer, sections).map(|_| secret::redact(answer));
        let answer = self.worktree.ask(adviser, question, read)?;
        self.thought.sessions.extend(
            adviser.session.clone().filter(|_| name != "synthesis").map(|session| (adviser.role.to_owned(), session)),
        );
        let parsed = Answer::parse(&answer, sections);
        self.thought.steps.insert(name.to_owned(), answer);
        self.thought.save(self.context).map(|()| parsed)
    }
}

/// Models tend to explain their `none`. In doubt it is a refutation, which costs one call.
fn refutes(premise: &str) -> bool {
    static NOTHING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?ix)^\W*(?:no\W+)?(?:$ | no$
            | (?:none|nothing|n/a|not\ applicable)(?:\ (?:is\ |was\ )?(?:found|identified|refuted))?\W*?(?:$|[.,;:(–—-])
            | (?:no|none\ of\ the)\ (?:\w+\ )?premises?\b
            | (?:the|all|every)\ (?:\w+\ )?premises?\ (?:holds?|stands?)\W*?(?:$|[.;:]))",
        )
    });
    !NOTHING.is_match(premise)
}

fn verdict(id: &str, left: &Answer, worktree: &ReadOnlyWorktree) -> Assessment {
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

fn remember(context: &Context, verdicts: &[Assessment], synthesis: &Answer) -> Result<Saved> {
    let facts = context.memory().facts()?;
    let used = synthesis.text("Memory");
    let mut proposals = Proposals { compacts: true, ..Proposals::default() };
    for Assessment { id, verdict, evidence } in verdicts {
        let is_pinned = facts.iter().any(|item| item.id() == *id && item.is_pinned());
        let keep = |why: &str| {
            context.progress.warn(&format!("{id} is called {verdict}, {why}; `git dual memory forget {id}` drops it"))
        };
        match (&**verdict, evidence) {
            ("confirmed", Some(_)) => proposals.confirm.push(id.clone()),
            ("contradicted", Some(_)) if !is_pinned => proposals.archive.push(id.clone()),
            ("contradicted", Some(_)) => keep("and is kept because it is pinned"),
            ("contradicted", None) => keep("and is kept because no line that exists was cited"),
            ("sensitive", _) => keep("so look at it"),
            _ => {}
        }
        if used.contains(id) && verdict != "contradicted" {
            proposals.cite.push(id.clone());
        }
    }
    for line in synthesis.items("Durable facts").iter().take(MOST_FACTS) {
        match durable(line) {
            Ok(item) => proposals.facts.push(item),
            Err(err) => context.progress.warn(&format!("a proposed fact is not saved: {err}")),
        }
    }
    if facts.is_empty() && proposals.facts.is_empty() {
        Ok(Saved::default())
    } else {
        proposals::save(&context.memory(), &proposals)
    }
}

fn durable(line: &str) -> Result<Item> {
    static FACT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^[`*]*\[(decision|constraint|vocabulary|rejected-alternative|open-question)\][`*]*\s*([^:]{1,80}?)\**:\**\s+(.+)",
        )
    });
    let found = FACT.captures(line).filter(|_| !line.contains(secret::REDACTED));
    let found = found.ok_or_else(|| {
        Error::new(Kind::BadAnswer, "it holds a credential, or is not of the form `[kind] topic: text`", "")
    })?;
    proposals::proposed(&found[1], &found[2], &found[3])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_explained_none_refutes_nothing() {
        for said in
            ["", "No", "No.", "None found.", "**Nothing.**", "No core premise is refuted.", "No, the premise holds."]
        {
            assert!(!refutes(said), "{said}");
        }
        for said in ["No: there is no cache (a.rs:1)", "None of the callers cache", "The premise holds only on Linux"] {
            assert!(refutes(said), "{said}");
        }
    }
}
