//! Feeds the results of gates, and of `verify -- CMD`, back into memory. None of it touches MEMORY.md.

use std::path::Path;

use super::packet_memory::route_of;
use super::{Context, inspect};
use crate::config::{Gate, GateKind, Policy};
use crate::exec::Command;
use crate::memory::routing::HURRIED;
use crate::memory::{Brain, Lesson};
use crate::model::{Finding, Rule, TreeId};
use crate::store::Package;
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::process::{self, Ending, Process};
use crate::text;

/// These say nothing about the code that a later package would meet.
const NOT_LESSONS: &[Rule] =
    &[Rule::EMPTY_DIFF, Rule::UNFINISHED, Rule::POLICY_CHANGED, Rule::MERGE_CONFLICT, Rule::GIT_TOUCHED];
const MOST_LESSONS: usize = 3;
const MOST_PATHS: usize = 20;

/// After a verification, with the package as that left it. `failed_tree` is the tree that last failed before.
pub(super) fn from_verdict(context: &Context, package: &Package, policy: &Policy, failed_tree: Option<&TreeId>) {
    let record = &package.record;
    let route = route_of(&package.record);
    let failed: Vec<_> = record.life.findings().iter().filter(|finding| finding.blocks()).collect();
    let always_run = |gate: &Gate| gate.kind() == GateKind::Test && gate.paths.is_none();
    let commands = Command::plan(policy, &package.brief, always_run).unwrap_or_default();
    let learned = context.memory().with_brain_within(HURRIED, &mut |brain| {
        let (task, pieces) = brain.route(&route)?.unwrap_or_default();
        brain.credit(&pieces, failed.is_empty())?;
        if !failed.is_empty() {
            for command in
                commands.iter().filter(|command| failed.iter().any(|finding| finding.is_about(&command.text)))
            {
                brain.record_command(&command.text, &task, Some("failed"))?;
            }
            return brain.note_lessons(&route, &lessons(context, package, &failed)?);
        }
        // One that only a note let through has not passed.
        let is_excused = |command: &Command| {
            record
                .life
                .findings()
                .iter()
                .any(|note| note.rule == Rule::BASELINE_FAILURE && note.is_about(&command.text))
        };
        commands
            .iter()
            .filter(|command| !is_excused(command))
            .try_for_each(|command| brain.record_command(&command.text, &task, None))?;
        let report = inspect::report(context, package).unwrap_or_default();
        brain.note_citations(&route, &pieces.into_iter().filter(|id| report.contains(id)).collect::<Vec<_>>())?;
        if failed_tree.is_some() && failed_tree == record.work.attempt.as_ref().map(|attempt| &attempt.tree) {
            return brain.drop_lessons(&route);
        }
        let waivers = record.life.seal().into_iter().flat_map(|seal| &seal.waivers);
        brain.learn_lessons(&route, &waivers.map(|waiver| waiver.finding.rule.to_string()).collect::<Vec<_>>())
    });
    if let Err(err) = learned {
        context.progress.warn(&format!("memory has not learned from {}: {err}", record.id));
    }
}

fn lessons(context: &Context, package: &Package, failed: &[&Finding]) -> Result<Vec<Lesson>> {
    let changes = package
        .record
        .work
        .attempt
        .as_ref()
        .map(|attempt| context.repo.changes(&attempt.base, &attempt.tree))
        .transpose()?
        .unwrap_or_default();
    let scope = package.brief.scope.matcher();
    let changed = changes
        .iter()
        .filter(|change| scope.covers(&change.path))
        .take(MOST_PATHS)
        .map(|change| change.path.to_string_lossy().into_owned());
    let lesson = |finding: &&Finding| {
        let place = text::join(finding.path.iter().map(|path| format!(" in {path}")));
        let title = text::clip(&package.brief.title, 60);
        let message = text::clip(&text::one_line(&finding.message), 200);
        let text = format!("{} ({title}) had to correct {}{place}: {message}", package.id(), finding.rule);
        Lesson { rule: finding.rule.to_string(), text, paths: changed.clone().chain(finding.path.clone()).collect() }
    };
    Ok(failed.iter().filter(|finding| !NOT_LESSONS.contains(&finding.rule)).take(MOST_LESSONS).map(lesson).collect())
}

/// `verify -- CMD`: runs it here, with the caller's own streams, and credits a route with the result.
pub fn run_command(context: &Context, argv: &[String], route: Option<&str>) -> Result<Ending> {
    let policy = context.policy()?;
    let typed = shell_words::join(argv);
    let listed =
        policy.commands.iter().find(|listed| [listed.run.trim(), &listed.name].contains(&argv.join(" ").as_str()));
    let command = match Command::check(listed.map_or(&typed, |listed| &listed.run), &policy) {
        Ok(command) => command,
        Err(_) if policy.allow_unlisted => {
            Command { argv: Some(argv.to_vec()), ..Command::setup(&typed, policy.timeout) }
        }
        Err(refused) => {
            let message = format!("refused `{}`, which {}", refused.text, refused.cause);
            return Err(Error::new(Kind::Usage, message, refused.hint));
        }
    };
    let owner = context.workspace().pool(true).ok().and_then(|pool| pool.state(context.place())?.owner);
    let find = |brain: &Brain| {
        let id = route.map(str::to_owned).or(brain.latest_route(context.place(), owner.as_deref())?);
        id.map(|id| brain.route(&id)).transpose().map(Option::flatten)
    };
    let found = context.memory().with_brain(find)?;
    if let Some(id) = route.filter(|_| found.is_none() && context.refuse_under_guard().is_ok()) {
        return Err(Error::new(
            Kind::Usage,
            format!("there is no route {id}"),
            "use the id that `git dual route` printed",
        ));
    }

    let here = std::env::current_dir().at("find", Path::new("."))?;
    let process = match command.argv.as_deref() {
        Some([program, arguments @ ..]) => Process::new(program, &here).args(arguments),
        _ => Process::shell(&command.text, context.place()),
    };
    let ending = process.pass_through(command.timeout)?;
    let failure = match ending {
        Ending::Exited(0) => None,
        // It may have failed only because it could not write.
        Ending::Exited(_) if process::is_output_closed() => return Ok(ending),
        Ending::Exited(code) => Some(format!("failed with exit code {code}")),
        _ => Some(format!("timed out after {} s", command.timeout.as_secs())),
    };
    let (task, pieces) = found.unwrap_or_default();
    let recorded = context.memory().with_brain(|brain| {
        brain
            .credit(&pieces, failure.is_none())
            .and_then(|()| brain.record_command(&command.text, &task, failure.as_deref()))
    });
    if let Err(err) = recorded {
        context.progress.warn(&format!("the outcome is not recorded: {err}"));
    }
    Ok(ending)
}
