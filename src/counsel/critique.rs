//! `apply-critique`: a few actions from an outsider's text. It is never obeyed: the user picks, and gates and lint judge.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::scratch;
use crate::cycle::Project;
use crate::cycle::harvest::{self, Harvest};
use crate::cycle::import::Addition;
use crate::cycle::remember::Saved;
use crate::error::{Error, Kind, Result};
use crate::memory::{Item, Tier, lint, wording};
use crate::plan::{Answer, Brief, Id, Scope, outer_items};
use crate::text::{self, pattern};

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
const TEST_FOLDERS: &[&str] = &["tests", "test", "spec", "__tests__"];

#[derive(Serialize)]
pub struct Action {
    pub number: usize,
    pub text: String,
    #[serde(flatten)]
    pub effect: Effect,
    /// The memory items that it names or goes against.
    pub memory: Vec<String>,
    pub status: Status,
    pub why: String,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Effect {
    Code {
        scope: Scope,
    },
    Archive,
    Remember {
        fact: String,
    },
    /// It goes against a recorded decision.
    Conflict,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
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
pub fn read(project: &Project, source: &str, name: &str, scope: Option<&Scope>) -> Result<Critique> {
    let source = scratch::redact(project, source);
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
    let (steps, mut facts) = (steps.unwrap_or_default(), project.facts()?);
    facts.retain(Item::is_live);
    let files = project.repo.files(&project.repo.head_of(&project.home)?, &[PathBuf::new()])?;
    let action = |(number, step): (usize, &String)| {
        let text = text::clip(&text::one_line(&text::inert(&step.replace("**", ""))), LONGEST_ACTION);
        let (effect, memory) =
            effect(&text, &facts, || scope.cloned().unwrap_or_else(|| scope_of(project, &text, &files)));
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

fn stems(text: &str) -> BTreeSet<String> {
    wording::terms(text).iter().map(|term| wording::stem(term).to_owned()).collect()
}

fn effect<'a>(action: &str, facts: &'a [Item], scope: impl Fn() -> Scope) -> (Effect, Vec<&'a Item>) {
    static ABOUT_MEMORY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\bm-[0-9a-f]{8}\b|MEMORY\.md|\bproject memory|\bmemory (?:item|entr|fact)|\bfrom memory|^\W*(?:archive|forget|supersede)\b.*\b(?:fact|decision|constraint|memory)|^\W*\w+ (?:\w+ ){0,3}facts?\b",
        )
    });
    static DROPS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)^\W*(?:\w+\W+){0,3}?(?:archive|forget|supersede|retire|remove|delete|drop|purge|prune)\b")
    });
    static ADDS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^(?:(?:record|store|add|save|note) (?:in|to) (?:project )?memory(?:\.md)?|record (?:a|the) decision)(?::| that) (.+)",
        )
    });
    static REVERSES: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\b(?:instead|rather than|replace|switch|migrate|move (?:from|away|off)|abandon|drop|stop|no longer|revers|revert|overwrit|overrul|remove|ditch)",
        )
    });
    let said = stems(action);
    let shared = |item: &Item| {
        let own = stems(&item.text);
        (own.intersection(&said).count(), own.len())
    };
    let is_named = |item: &&Item| {
        action.contains(&item.id()) || matches!(shared(item), (common, all) if common >= 2 && common * 4 >= all * 3)
    };
    if let Some(found) = ADDS.captures(action) {
        let opposed: Vec<_> = facts.iter().filter(|item| wording::contradict(&item.text, &found[1])).collect();
        return (
            if opposed.is_empty() { Effect::Remember { fact: found[1].to_owned() } } else { Effect::Conflict },
            opposed,
        );
    }
    if ABOUT_MEMORY.is_match(action) && DROPS.is_match(action) {
        return (Effect::Archive, facts.iter().filter(is_named).collect());
    }
    let is_opposed = |item: &&Item| {
        let is_about_it = is_named(item) || matches!(shared(item), (common, all) if common >= 2 && common * 3 >= all);
        item.is_decision() && (wording::contradict(&item.text, action) || (is_about_it && REVERSES.is_match(action)))
    };
    let opposed: Vec<_> = facts.iter().filter(is_opposed).collect();
    (if opposed.is_empty() { Effect::Code { scope: scope() } } else { Effect::Conflict }, opposed)
}

/// The paths that an action names, or else the whole repository.
fn scope_of(project: &Project, action: &str, files: &[PathBuf]) -> Scope {
    let words = action
        .split(|c: char| c.is_whitespace() || "`'\"(),;:".contains(c))
        .map(|word| word.trim_end_matches('.').trim_start_matches("./"));
    let mut paths = BTreeSet::new();
    for word in words.filter(|word| word.contains(['/', '.']) && !word.starts_with('/') && !word.contains("..")) {
        let path = Path::new(word);
        let folder = path.parent().filter(|folder| folder.file_name().is_some());
        let by_name: Vec<_> = files.iter().filter(|file| file.ends_with(path)).take(2).collect();
        if files.iter().any(|file| file.starts_with(path) || folder.is_some_and(|folder| file.starts_with(folder))) {
            paths.insert(word.to_owned());
        } else if let [only] = by_name[..] {
            paths.insert(only.display().to_string());
        }
    }
    paths.retain(|path| !project.is_own(path.as_ref()));
    if !paths.is_empty() {
        paths.extend(
            TEST_FOLDERS
                .iter()
                .filter(|folder| files.iter().any(|file| file.starts_with(folder)))
                .map(ToString::to_string),
        );
    }
    Scope::try_from(Vec::from_iter(paths)).ok().filter(|scope| !scope.is_read_only()).unwrap_or_else(Scope::everything)
}

impl Action {
    fn settle(&mut self, status: Status, why: impl Into<String>) {
        (self.status, self.why) = (status, why.into());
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
    pub fn package(&mut self, project: &Project) -> Option<Addition> {
        let (mut patterns, mut steps) = (BTreeSet::new(), Vec::new());
        for action in self.picked() {
            if let Effect::Code { scope } = &action.effect {
                patterns.extend(scope.patterns().iter().cloned());
                steps.push(action.text.clone());
            }
        }
        let scope = Scope::try_from(Vec::from_iter(patterns)).ok()?;
        self.decisions = project.decisions(steps.first().map(|_| steps.join("\n"))?.as_str(), &scope);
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
    pub fn change_memory(&mut self, project: &Project) -> Result<Saved> {
        let (facts, mut harvest) = (project.facts()?, Harvest::default());
        for action in self.picked() {
            let named: Vec<_> =
                facts.iter().filter(|item| item.is_live() && action.memory.contains(&item.id())).collect();
            let in_use = text::join(named.iter().filter(|item| is_in_use(item)).map(|item| item.id()));
            let decision = named.iter().find(|item| item.is_decision()).or(named.first());
            match (&action.effect, decision) {
                (Effect::Code { .. }, _) => {}
                (Effect::Remember { fact }, _) => match harvest::proposed("decision", "review", fact) {
                    Ok(item) => {
                        harvest.facts.push(item);
                        action.settle(Status::Applied, "it is in memory");
                    }
                    Err(fault) => action.settle(Status::Rejected, fault.message),
                },
                (_, None) => action.settle(Status::Rejected, "it names no fact that memory holds"),
                (Effect::Archive, _) if !in_use.is_empty() => {
                    action.settle(Status::Rejected, format!("memory lint: archived-but-used; still in use: {in_use}"));
                }
                (Effect::Archive, Some(item)) if !item.is_decision() => {
                    harvest.archive.extend(action.memory.iter().cloned());
                    action.settle(Status::Applied, "archived");
                }
                (_, Some(item)) => {
                    harvest.facts.push(harvest::question_about(item, &action.text)?);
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
        if harvest.facts.is_empty() && harvest.archive.is_empty() {
            Ok(Saved::default())
        } else {
            harvest::save(project, &harvest)
        }
    }

    /// Settles the picked changes to the code by how their package ended.
    pub fn conclude(&mut self, project: &Project, id: Id) -> Result<()> {
        let package = project.package(id)?;
        let is_sealed = package.record.seal.is_some() || package.landed.is_some();
        let reason = package.reason().map_or_else(|| format!("it is in {}", package.lane()), Clone::clone);
        for action in self.picked() {
            match is_sealed {
                true => action.settle(Status::Applied, format!("{id} passed the gates")),
                false => action.settle(Status::Rejected, format!("{id} is not sealed: {reason}")),
            }
        }
        Ok(())
    }

    pub fn log(&self, project: &Project, name: &str) -> Result<PathBuf> {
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
        scratch::log(project, &entry)
    }

    pub fn describe(&self) -> String {
        let line = |action: &Action| {
            let detail = match (action.status, &action.effect) {
                (Status::Applied, _) => format!("applied: {}", action.why),
                (Status::Rejected, _) => format!("rejected: {}", action.why),
                (Status::OpenQuestion, _) => format!("now an open question: {}", action.why),
                (_, Effect::Code { scope }) => format!("may change: {}", text::join(scope.patterns())),
                (_, Effect::Archive) => format!(
                    "would archive, if unused: {}",
                    if action.memory.is_empty() { "no known fact".into() } else { text::join(&action.memory) }
                ),
                (_, Effect::Remember { .. }) => "would be saved in memory".to_owned(),
                (_, Effect::Conflict) => {
                    format!("goes against {}, so it would become an open question", text::join(&action.memory))
                }
            };
            format!("{}. {}\n   {detail}", action.number, action.text)
        };
        text::join_lines(self.actions.iter().map(line))
    }
}

fn is_in_use(item: &Item) -> bool {
    item.is_pinned() || item.tier == Tier::Hot || lint::was_used_lately(item)
}
