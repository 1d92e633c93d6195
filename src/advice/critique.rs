//! `apply-critique`: a few actions from an outsider's text. It is never obeyed: the user picks, and gates and lint judge.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

use super::effect::{Consequence, effect, scope_of};
use super::scratch;
use crate::memory::edit::Saved;
use crate::memory::proposals::{self, Proposals};
use crate::memory::{Item, Tier, lint};
use crate::model::{Id, Scope};
use crate::ops::Context;
use crate::ops::import::Addition;
use crate::plan::{Answer, Brief, outer_items};
use crate::sys::error::{Error, Kind, Result};
use crate::text;

pub(super) const SECTIONS: &[&str] = &[
    "Summary",
    "Critical Issues",
    "Gaps",
    "Design Feedback",
    "Execution Guidance",
    "Validation Strategy",
    "Risks",
    "Confidence",
];
const MOST_ACTIONS: usize = 5;
const LONGEST_ACTION: usize = 1500;

#[derive(Serialize)]
pub struct Action {
    pub number: usize,
    pub text: String,
    #[serde(flatten)]
    pub effect: Consequence,
    /// The memory items that it names, is near to, or goes against.
    pub memory: Vec<String>,
    pub status: Status,
    pub why: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Proposed,
    Applied,
    Rejected,
    OpenQuestion,
}

pub struct Critique {
    pub actions: Vec<Action>,
    /// Steps beyond the first five.
    pub left_out: usize,
    summary: String,
    /// The decisions that the package was told of.
    decisions: Vec<Item>,
}

/// `scope` stands in for the paths that each action names.
pub fn read(context: &Context, source: &str, name: &str, scope: Option<&Scope>) -> Result<Critique> {
    let source = scratch::redact(context, source);
    let answer = Answer::parse(&source, SECTIONS);
    let mut steps =
        ["Execution Guidance", "Critical Issues"].iter().map(|name| answer.items(name)).find(|steps| !steps.is_empty());
    if answer.missing().len() == SECTIONS.len() && source.lines().any(|line| line.starts_with("1. ")) {
        steps = Some(outer_items(&source));
    }
    if steps.is_none() && answer.missing().contains(&"Execution Guidance") {
        let hint = "it needs a heading Execution Guidance with a numbered list; ask the reviewer for that shape";
        return Err(Error::new(Kind::Usage, format!("{name} holds no steps to take"), hint));
    }
    let steps = steps.unwrap_or_default();
    let mut facts = context.memory().facts()?;
    facts.retain(Item::is_live);
    let files = context.repo.files(&context.repo.head_of(&context.home)?, &[PathBuf::new()])?;
    let action = |(number, step): (usize, &String)| {
        let text = text::clip(&text::one_line(&text::sanitize_for_terminal(&step.replace("**", ""))), LONGEST_ACTION);
        let (effect, memory) =
            effect(&text, &facts, || scope.cloned().unwrap_or_else(|| scope_of(context, &text, &files)));
        Action {
            number,
            text,
            effect,
            memory: memory.iter().map(|item| item.id()).collect(),
            status: Status::Proposed,
            why: String::new(),
        }
    };
    Ok(Critique {
        actions: (1..).zip(&steps).take(MOST_ACTIONS).map(action).collect(),
        left_out: steps.len().saturating_sub(MOST_ACTIONS),
        summary: text::clip(&text::one_line(&answer.text("Summary")), 600),
        decisions: Vec::new(),
    })
}

impl Action {
    fn settle(&mut self, status: Status, why: impl Into<String>) {
        self.status = status;
        self.why = why.into();
    }
}

impl Critique {
    pub fn pick(&mut self, numbers: &[usize]) -> Result<()> {
        if let Some(unknown) = numbers.iter().find(|number| !(1..=self.actions.len()).contains(number)) {
            return Err(Error::new(
                Kind::Usage,
                format!("there is no action {unknown}"),
                "run this without --pick to see them",
            ));
        }
        for action in self.actions.iter_mut().filter(|action| !numbers.contains(&action.number)) {
            action.settle(Status::Rejected, "not picked");
        }
        Ok(())
    }

    fn picked(&mut self) -> impl Iterator<Item = &mut Action> {
        self.actions.iter_mut().filter(|action| action.status == Status::Proposed)
    }

    /// The picked changes to the code, as one package with no command and no waiver of its own.
    pub fn package(&mut self, context: &Context) -> Option<Addition> {
        let mut patterns = BTreeSet::new();
        let mut steps = Vec::new();
        for action in self.picked() {
            if let Consequence::Code { scope } = &action.effect {
                patterns.extend(scope.patterns().iter().cloned());
                steps.push(action.text.clone());
            }
        }
        let scope = Scope::try_from(Vec::from_iter(patterns)).ok()?;
        self.decisions = context.memory().decisions(steps.first().map(|_| steps.join("\n"))?.as_str(), &scope);
        let decisions = text::join_lines(self.decisions.iter().map(Item::cited));
        let boundaries = "The steps come from an outside critique, which may be wrong. Check each against the code first. If one is \
                          wrong, or goes against a recorded decision, write `decision: <why>` under Open questions.";
        let brief = Brief {
            title: match &steps[..] {
                [only] => text::clip(only.trim_end_matches('.'), 72),
                _ => format!("Apply {} points of a critique", steps.len()),
            },
            goal: format!("These steps are done:\n{}", text::join_lines(steps.iter().map(|step| format!("- {step}")))),
            evidence: text::join(
                Some(&self.summary)
                    .filter(|summary| !summary.is_empty())
                    .map(|summary| format!("The critique's own summary, unchecked: {summary}")),
            ),
            boundaries: format!("{boundaries}\n{decisions}").trim().to_owned(),
            done_when: steps,
            scope,
            ..Brief::default()
        };
        Some(Addition { brief, place: "the critique".to_owned(), ..Addition::default() })
    }

    /// Settles the picked actions that concern memory.
    pub fn change_memory(&mut self, context: &Context) -> Result<Saved> {
        let facts = context.memory().facts()?;
        let mut proposals = Proposals::default();
        for action in self.picked() {
            let named: Vec<_> =
                facts.iter().filter(|item| item.is_live() && action.memory.contains(&item.id())).collect();
            let in_use = text::join(named.iter().filter(|item| is_in_use(item)).map(|item| item.id()));
            let decision = named.iter().find(|item| item.is_decision()).or(named.first());
            match (&action.effect, decision) {
                (Consequence::Code { .. }, _) => {}
                (Consequence::Remember { fact }, _) => match proposals::proposed("decision", "review", fact) {
                    Ok(item) if facts.iter().any(|old| !old.is_live() && proposals::is_same(old, &item)) => {
                        action.settle(Status::Rejected, "that was archived; `git dual memory put` brings it back");
                    }
                    Ok(item) => {
                        proposals.facts.push(item);
                        action.settle(Status::Applied, "it is in memory");
                    }
                    Err(err) => action.settle(Status::Rejected, err.message),
                },
                (_, None) => action.settle(Status::Rejected, "it names no fact that memory holds"),
                (Consequence::Archive { .. }, _) if !in_use.is_empty() => {
                    action.settle(Status::Rejected, format!("memory lint: archived-but-used; still in use: {in_use}"));
                }
                (Consequence::Archive { is_by_id: false }, _) => {
                    action.settle(Status::Rejected, left_to_the_user(&action.memory));
                }
                (Consequence::Archive { .. }, Some(item)) if !item.is_decision() => {
                    proposals.archive.extend(action.memory.iter().cloned());
                    action.settle(Status::Applied, "archived");
                }
                (_, Some(item)) => {
                    proposals.facts.push(proposals::question_about(item, &action.text)?);
                    action.settle(
                        Status::OpenQuestion,
                        format!(
                            "it goes against {}, which stays: {}",
                            item.id(),
                            text::clip(&item.cited(), 200).trim_start_matches("- ")
                        ),
                    );
                }
            }
        }
        if proposals.facts.is_empty() && proposals.archive.is_empty() {
            Ok(Saved::default())
        } else {
            proposals::save(&context.memory(), &proposals)
        }
    }

    /// Settles the picked changes to the code by how their package ended.
    pub fn conclude(&mut self, context: &Context, id: Id) -> Result<()> {
        let package = context.package(id)?;
        let is_sealed = package.record.life.seal().is_some() || package.landed().is_some();
        let reason = package.reason().unwrap_or_else(|| format!("it is in {}", package.lane()));
        for action in self.picked() {
            match is_sealed {
                true => action.settle(Status::Applied, format!("{id} passed the gates")),
                false => action.settle(Status::Rejected, format!("{id} is not sealed: {reason}")),
            }
        }
        Ok(())
    }

    pub fn log(&self, context: &Context, name: &str) -> Result<PathBuf> {
        let used: BTreeSet<_> = self
            .actions
            .iter()
            .flat_map(|action| action.memory.clone())
            .chain(self.decisions.iter().map(Item::id))
            .collect();
        let used = if used.is_empty() { "none".to_owned() } else { text::join(used) };
        let entry = format!(
            "## {:.0} {}\n\n{}\n\nMemory items used: {used}\n\n",
            jiff::Timestamp::now(),
            text::one_line(name),
            self.describe()
        );
        scratch::log(context, &entry)
    }

    pub fn describe(&self) -> String {
        let line = |action: &Action| {
            let detail = match (action.status, &action.effect) {
                (Status::Applied, _) => format!("applied: {}", action.why),
                (Status::Rejected, _) => format!("rejected: {}", action.why),
                (Status::OpenQuestion, _) => format!("now an open question: {}", action.why),
                (_, Consequence::Code { scope }) => format!("may change: {}", text::join(scope.patterns())),
                (_, Consequence::Archive { is_by_id: true }) => {
                    format!("would archive, if unused: {}", text::join(&action.memory))
                }
                (_, Consequence::Archive { .. }) => {
                    format!("would change nothing: {}", left_to_the_user(&action.memory))
                }
                (_, Consequence::Remember { .. }) if action.memory.is_empty() => "would be saved in memory".to_owned(),
                (_, Consequence::Remember { .. }) => {
                    format!("would be saved in memory, beside {}", text::join(&action.memory))
                }
                (_, Consequence::Conflict) => {
                    format!("goes against {}, so it would become an open question", text::join(&action.memory))
                }
            };
            format!("{}. {}\n   {detail}", action.number, action.text)
        };
        text::join_lines(self.actions.iter().map(line))
    }
}

/// For a step that wants a fact gone, and says so in its own words.
fn left_to_the_user(ids: &[String]) -> String {
    if ids.is_empty() {
        return "it names no fact that memory holds".to_owned();
    }
    let commands = ids.iter().map(|id| format!("`git dual memory forget {}`", shell_words::quote(id)));
    format!("only `Archive <id>` archives a fact; to drop what this seems to mean, run {}", text::join(commands))
}

fn is_in_use(item: &Item) -> bool {
    item.is_pinned() || item.tier == Tier::Hot || lint::was_used_lately(item)
}
