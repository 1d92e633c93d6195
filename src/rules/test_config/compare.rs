//! Tells what was lost between two sets of facts, and excuses what the rest of the diff explains.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use super::fact::{CONDITIONAL, FILTER, Fact, Influence, Job, LINTER, Run, SWALLOWED, TARGETS, UNMEASURED};
use super::patterns::{self, Pattern};
use super::{Reading, Setup, file_name};
use crate::rules::FileChange;

const PACKAGE_FILES: &[&str] = &[
    "Cargo.toml",
    "package.json",
    "pyproject.toml",
    "setup.py",
    "go.mod",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
];
/// Patterns are compared in pairs.
const MOST_PATTERNS: usize = 500;

pub struct Loss {
    pub fact: Fact,
    pub message: String,
    /// All that tells it from another loss in its file. The message may name only a part.
    pub identity: String,
    pub line: Option<usize>,
    /// Text to look for in the new file, when the line is not known.
    pub clues: Vec<String>,
}

type Identity<'a> = (Influence, &'a str, &'a str);

/// Facts that left some file, and facts that arrived in some file.
#[derive(Default)]
struct Moves<'a> {
    left: HashSet<Identity<'a>>,
    arrived: HashSet<Identity<'a>>,
}

pub struct Context<'a> {
    added: Vec<&'a Path>,
    removed: Vec<&'a Path>,
    /// Folders of packages that this diff creates or deletes.
    whole_packages: HashSet<&'a Path>,
    in_settings: Moves<'a>,
    in_runs: Moves<'a>,
}

impl<'a> Moves<'a> {
    fn of(readings: &'a [Reading], facts: fn(&'a Setup) -> HashSet<Identity<'a>>) -> Self {
        let mut moves = Self::default();
        for reading in readings {
            let old = facts(&reading.old);
            let new = facts(&reading.new);
            moves.left.extend(old.difference(&new));
            moves.arrived.extend(new.difference(&old));
        }
        moves
    }

    /// Whether what came is only what left another file, or what went has arrived in one.
    fn explain(&self, loss: &Loss, new: &[&Fact]) -> bool {
        if new.contains(&&loss.fact) { &self.left } else { &self.arrived }.contains(&loss.fact.identity())
    }
}

impl<'a> Context<'a> {
    pub fn new(files: &'a [FileChange], readings: &'a [Reading]) -> Self {
        let paths = |keep: fn(&FileChange) -> bool| -> Vec<_> {
            files.iter().filter(|file| keep(file)).map(|file| file.path.as_path()).collect()
        };
        let folders = |paths: Vec<&'a Path>| paths.into_iter().flat_map(Path::ancestors).collect::<HashSet<_>>();
        let added = paths(|file| file.old.is_none());
        let removed = paths(|file| file.new.is_none());
        let before = folders(paths(|file| file.old.is_some()));
        let after = folders(paths(|file| file.new.is_some()));
        let with_code = folders(paths(|file| {
            let is_code = file.new.iter().chain(&file.old).any(|source| source.language.is_some());
            is_code && !file_name(&file.path).contains("conf")
        }));
        let whole_packages = (added.iter().chain(&removed))
            .filter(|path| PACKAGE_FILES.contains(&file_name(path)))
            .filter_map(|path| path.parent())
            .filter(|home| with_code.contains(home) && before.contains(home) != after.contains(home))
            .collect();
        let in_settings = Moves::of(readings, |setup| setup.facts.iter().map(Fact::identity).collect());
        let in_runs = Moves::of(readings, |setup| {
            setup.jobs.iter().flat_map(|job| &job.runs).flat_map(|run| &run.facts).map(Fact::identity).collect()
        });
        Self { added, removed, whole_packages, in_settings, in_runs }
    }

    pub fn is_new_or_gone(&self, home: &Path) -> bool {
        home.ancestors().any(|folder| self.whole_packages.contains(folder))
    }

    pub fn between_settings(&self, home: &Path, old: &[&Fact], new: &[&Fact]) -> Vec<Loss> {
        let mut losses = self.losses(home, old, new);
        losses.retain(|loss| !self.in_settings.explain(loss, new) && !self.in_runs.explain(loss, new));
        losses
    }

    /// Nothing, if one of `heirs`, or several together, do all that `old` did.
    pub fn between_runs(&self, home: &Path, job: &Job, old: &Run, heirs: &[&Run]) -> Vec<Loss> {
        if old.runner == LINTER {
            return muted_linter(job, old, heirs).into_iter().collect();
        }
        let is_new = |run: &Run| run.runner != LINTER && job.runs.iter().all(|kept| kept.command != run.command);
        let is_heir = |run: &&Run| run.runner == old.runner || is_new(run);
        let heirs: Vec<_> = heirs.iter().copied().filter(is_heir).collect();
        let against = |heir: &Run, facts: Vec<&Fact>| {
            // Another runner has other flags and paths, so only what it adds can be judged.
            let carries_over = |fact: &&Fact| heir.runner == old.runner || fact.effect != Influence::Requires;
            let mut losses = self.losses(home, &old.facts.iter().filter(carries_over).collect::<Vec<_>>(), &facts);
            losses.retain(|loss| {
                let is_foreign =
                    heir.runner != old.runner && loss.fact.effect.is_selection() && old.facts.contains(&loss.fact);
                !is_foreign && !self.in_settings.explain(loss, &facts) && !is_made_up_for(&loss.fact, &heirs)
            });
            for loss in &mut losses {
                loss.message = format!("in `{}`, {}", job.name, loss.message);
                loss.identity = format!("{} {}", job.name, loss.identity);
                loss.clues.extend([heir.command.clone(), job.name.clone()]);
            }
            losses
        };
        let mut attempts: Vec<_> =
            heirs.iter().map(|heir| (*heir, against(heir, heir.facts.iter().collect()))).collect();
        let parts: Vec<_> = (attempts.iter())
            .filter(|(heir, losses)| {
                heir.runner == old.runner && losses.iter().all(|loss| loss.fact.effect.is_selection())
            })
            .map(|(heir, _)| *heir)
            .collect();
        if let [first, _, ..] = parts[..] {
            attempts.push((first, against(first, parts.iter().flat_map(|part| &part.facts).collect())));
        }
        let best = attempts.into_iter().min_by_key(|(heir, losses)| (losses.len(), heir.runner != old.runner));
        best.map(|(_, losses)| losses).unwrap_or_else(|| {
            let subjects = old.facts.iter().filter(|fact| fact.effect.is_selection()).map(|fact| &fact.item);
            let went_with_its_tests = subjects.chain(&old.callee).any(|item| self.names_removed(home, item));
            let never_judged = old.facts.iter().any(|fact| fact.key == SWALLOWED);
            let message = format!("`{}` no longer runs `{}`", job.name, old.command);
            let gone = Loss::new(&Influence::Requires.of(&job.name, &job.name), message);
            if went_with_its_tests || never_judged { Vec::new() } else { vec![gone] }
        })
    }

    fn losses(&self, home: &Path, old: &[&Fact], new: &[&Fact]) -> Vec<Loss> {
        let mut groups: BTreeMap<_, [Vec<&Fact>; 2]> = BTreeMap::new();
        for (side, facts) in [old, new].into_iter().enumerate() {
            for fact in facts {
                groups.entry((fact.effect, &fact.key)).or_default()[side].push(fact);
            }
        }
        let mut losses = Vec::new();
        for ((effect, key), [old, new]) in groups {
            let came = only_in(&new, &old);
            let went = only_in(&old, &new);
            let mut report = |fact: &Fact, message| {
                let mut loss = Loss::new(fact, message);
                // One loss stands for all of these items, where each other loss is about one.
                if effect == Influence::Rigs || (effect.is_selection() && old.is_empty()) {
                    let items: BTreeSet<_> = came.iter().map(|fact| fact.item.as_str()).collect();
                    loss.identity = format!("{key} {}", crate::text::join(items));
                }
                losses.push(loss);
            };
            match effect {
                Influence::Rigs if [SWALLOWED, CONDITIONAL].contains(&key.as_str()) && !old.is_empty() => {}
                Influence::Rigs => {
                    came.iter().take(1).for_each(|fact| report(fact, format!("{key} (`{}`)", fact.item)))
                }
                Influence::Filters => {
                    for fact in
                        came.iter().filter(|fact| !old.iter().any(|old| patterns::widens(&fact.item, &old.item)))
                    {
                        report(fact, format!("{key} now lets through only `{}`", fact.item));
                    }
                }
                Influence::Excludes => {
                    let before = compiled(&old);
                    for fact in came.iter().filter(|fact| !self.is_harmless(home, fact, &before)) {
                        report(fact, format!("`{}` was added to {key}", fact.item));
                    }
                }
                Influence::Searches | Influence::Picks if new.is_empty() => {}
                Influence::Searches | Influence::Picks if old.is_empty() => {
                    if effect == Influence::Picks || !new.iter().any(|fact| patterns::is_conventional(&fact.item)) {
                        let items = crate::text::some_of(new.iter().map(|fact| format!("`{}`", fact.item)), 3);
                        report(new[0], format!("{key} are now limited to {items}"));
                    }
                }
                Influence::Searches | Influence::Picks => {
                    let after = compiled(&new);
                    for fact in went.iter().filter(|fact| !after.iter().any(|new| new.covers(&fact.item))) {
                        let pattern = Pattern::new(&fact.item);
                        if came.iter().any(|new| pattern.covers(&new.item)) || !self.names_removed(home, &fact.item) {
                            report(fact, format!("{key} no longer cover `{}`", fact.item));
                        }
                    }
                }
                Influence::Keeps if new.is_empty() => {}
                Influence::Requires | Influence::Keeps => {
                    for fact in went.iter().filter(|fact| !self.names_removed(home, &fact.item)) {
                        report(fact, format!("`{}` was dropped from {key}", fact.item));
                    }
                }
                Influence::Floor => match (lowest(&old), lowest(&new)) {
                    (Some((was, _)), Some((is, fact))) if is < was => {
                        report(fact, format!("{key} fell from {was} to {is}"))
                    }
                    (Some((was, fact)), None) if was > 0.0 => report(fact, format!("{key} of {was} is gone")),
                    _ => {}
                },
            }
        }
        losses.truncate(MOST_PATTERNS);
        losses
    }

    /// Whether an exclusion leaves out nothing that was in before.
    fn is_harmless(&self, home: &Path, fact: &Fact, before: &[Pattern]) -> bool {
        let pattern = Pattern::new(&fact.item);
        let is_for_new_files = self.added.iter().filter_map(|path| path.strip_prefix(home).ok()).any(|path| {
            let is_own_suite = fact.item.contains("e2e") || path.ends_with("Cargo.toml");
            path == Path::new(&fact.item) || (is_own_suite && pattern.matches(path))
        });
        is_for_new_files
            || patterns::holds_no_tests(&fact.item)
            || (fact.key == UNMEASURED && patterns::holds_no_product(&fact.item))
            || before.iter().any(|old| old.covers(&fact.item))
    }

    fn names_removed(&self, home: &Path, item: &str) -> bool {
        let pattern = Pattern::new(item);
        let is_named = |path: &&Path| pattern.matches(path.strip_prefix(home).unwrap_or(path));
        !matches!(item, "**" | "." | "./") && self.removed.iter().any(is_named)
    }
}

impl Loss {
    fn new(fact: &Fact, message: String) -> Self {
        Self { fact: fact.clone(), identity: message.clone(), message, line: fact.line, clues: vec![fact.item.clone()] }
    }
}

fn muted_linter(job: &Job, old: &Run, heirs: &[&Run]) -> Option<Loss> {
    let muting = |run: &Run| run.facts.iter().find(|fact| fact.key == SWALLOWED).cloned();
    if muting(old).is_some() {
        return None;
    }
    let same = heirs.iter().filter(|run| run.runner == LINTER && run.callee == old.callee);
    let fact = same.map(|run| muting(run)).collect::<Option<Vec<_>>>()?.pop()?;
    Some(Loss::new(&fact, format!("in `{}`, a failure of `{}` is ignored", job.name, old.command)))
}

/// Whether another run takes what this one gave up: `-m "not slow"` beside `-m slow`.
fn is_made_up_for(fact: &Fact, runs: &[&Run]) -> bool {
    let mut others = runs.iter().flat_map(|run| &run.facts);
    match fact.effect {
        Influence::Filters => fact
            .item
            .strip_prefix("not ")
            .is_some_and(|rest| others.any(|other| other.key == FILTER && other.item == rest)),
        Influence::Requires => fact.key == "the features" && others.any(|other| other.item == "--all-features"),
        Influence::Picks if fact.key == TARGETS => {
            ["--tests", "--doc"].iter().all(|kind| others.clone().any(|other| other.item == *kind))
        }
        _ => false,
    }
}

fn only_in<'f>(these: &[&'f Fact], those: &[&Fact]) -> Vec<&'f Fact> {
    let known: BTreeSet<_> = those.iter().map(|fact| &fact.item).collect();
    these.iter().copied().filter(|fact| !known.contains(&fact.item)).take(MOST_PATTERNS).collect()
}

fn compiled(facts: &[&Fact]) -> Vec<Pattern> {
    facts.iter().take(MOST_PATTERNS).map(|fact| Pattern::new(&fact.item)).collect()
}

fn lowest<'f>(facts: &[&'f Fact]) -> Option<(f64, &'f Fact)> {
    let number = |fact: &&'f Fact| Some((fact.item.trim_end_matches('%').parse().ok()?, *fact));
    facts.iter().filter_map(number).min_by(|a: &(f64, _), b| a.0.total_cmp(&b.0))
}
