//! Reads the targets of a Makefile or a justfile, each with the runs of all that it needs.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::fact::{Influence, Job, Run, SWALLOWED, rigged};
use super::shell::{Shell, expand};
use super::{MOST_RUNS, runners};
use crate::text::among;
use crate::text::pattern;

/// How many targets are followed from one.
const MOST_TARGETS: usize = 64;

#[derive(Default)]
struct Target {
    needs: Vec<String>,
    recipe: Vec<String>,
    /// Those of the recipe alone.
    runs: Vec<Run>,
}

#[derive(Default)]
struct Makefile {
    targets: BTreeMap<String, Target>,
    variables: HashMap<String, String>,
}

pub fn jobs(text: &str) -> Vec<Job> {
    let mut makefile = Makefile::parse(&text.replace('\r', "").replace("\\\n", " "));
    makefile.read_recipes();
    let job = |name: &String| Job { name: name.clone(), runs: makefile.runs(name, &mut HashSet::new()) };
    makefile.targets.keys().filter(|name| !name.starts_with('.')).take(MOST_RUNS).map(job).collect()
}

impl Makefile {
    fn parse(text: &str) -> Self {
        static ASSIGNMENT: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(?:export +|override +)?([A-Za-z_.][A-Za-z0-9_]*)[ \t]*([:?+]*)=[ \t]*(.*)"));
        let mut makefile = Self::default();
        makefile.variables.insert("MAKE".to_owned(), "make".to_owned());
        let mut current: Vec<String> = Vec::new();
        for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#')) {
            if line.starts_with([' ', '\t']) && !current.is_empty() {
                current.iter().for_each(|name| {
                    makefile.targets.entry(name.clone()).or_default().recipe.push(line.trim().to_owned())
                });
            } else if let Some(found) = ASSIGNMENT.captures(line) {
                let value = expand(found[3].split(" #").next().unwrap_or_default(), &makefile.variables);
                let is_quoted = value.starts_with('"') && value.ends_with('"');
                let known = makefile.variables.entry(found[1].to_owned()).or_default();
                known.truncate(if &found[2] == "+" { known.len() } else { 0 });
                known.extend([
                    if known.is_empty() { "" } else { " " },
                    if is_quoted { value.trim_matches('"') } else { &value },
                ]);
            } else if let Some((names, rest)) = line.split('#').next().and_then(|line| line.split_once(':')) {
                let (needs, inline) = rest.split_once(';').unwrap_or((rest, ""));
                current =
                    names.split_whitespace().take(8).map(|name| name.trim_start_matches('@').to_owned()).collect();
                for name in &current {
                    // As in make, a later recipe replaces an earlier one.
                    let target = makefile.targets.entry(name.clone()).or_default();
                    target.needs.extend(needs.split_whitespace().map(str::to_owned));
                    target.recipe = if inline.is_empty() { Vec::new() } else { vec![inline.trim().to_owned()] };
                }
            }
        }
        makefile
    }

    fn read_recipes(&mut self) {
        let exported = self.variables.iter().flat_map(|(name, value)| runners::environment(name, value));
        let exported: Vec<_> = exported.take(MOST_TARGETS).collect();
        let pipes_fail = self.variables.values().any(|value| value.contains("pipefail"));
        let mut flags = self.variables.get("MAKEFLAGS").into_iter().flat_map(|flags| flags.split(' '));
        let has_no_shell =
            self.variables.get("SHELL").is_some_and(|shell| shell.ends_with("true") || shell.ends_with("echo"));
        let blinder = flags
            .any(|flag| among(flag, "-i --ignore-errors -n"))
            .then_some("MAKEFLAGS")
            .or(has_no_shell.then_some("SHELL"));
        let ignored: Option<HashSet<_>> = self.targets.get(".IGNORE").map(|it| it.needs.iter().cloned().collect());
        let names: HashSet<_> = self.targets.keys().cloned().collect();
        for (name, target) in &mut self.targets {
            for line in &target.recipe {
                let code = line.trim_start_matches(['@', '-', '+', ' ']);
                let is_lenient = line[..line.len() - code.len()].contains('-');
                let code =
                    expand(&expand(&code.replace("$$", "\0"), &self.variables), &self.variables).replace('\0', "$");
                match code.split_whitespace().collect::<Vec<_>>()[..] {
                    ["make" | "just", callee] if names.contains(callee) && !is_lenient => {
                        target.needs.push(callee.to_owned())
                    }
                    _ => {
                        let mut shell = Shell::default();
                        shell.pipes_fail = pipes_fail;
                        let runs = shell.runs(&code);
                        target.runs.extend(if is_lenient { rigged(runs, SWALLOWED, line) } else { runs });
                    }
                }
            }
            target.runs.truncate(MOST_TARGETS);
            let is_ignored = ignored.as_ref().is_some_and(|ignored| ignored.is_empty() || ignored.contains(name));
            for run in &mut target.runs {
                run.facts.extend(exported.iter().cloned());
                run.facts.extend(blinder.map(|name| Influence::Rigs.of(SWALLOWED, name)));
                if is_ignored {
                    run.facts.push(Influence::Rigs.of(SWALLOWED, ".IGNORE"));
                }
            }
        }
    }

    fn runs(&self, name: &str, seen: &mut HashSet<String>) -> Vec<Run> {
        let is_fresh = seen.len() < MOST_TARGETS && seen.insert(name.to_owned());
        if !is_fresh {
            return Vec::new();
        }
        let Some(target) = self.targets.get(name) else { return Vec::new() };
        let needed: Vec<_> = target.needs.iter().take(MOST_TARGETS).flat_map(|need| self.runs(need, seen)).collect();
        needed.into_iter().chain(target.runs.iter().cloned()).take(MOST_RUNS).collect()
    }
}
