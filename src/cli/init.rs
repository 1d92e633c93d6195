use serde::Serialize;

use super::{Exit, Out};
use crate::config::{CONFIG_FILE, GateKind, POLICY_FILE};
use crate::exec::{Role, Run};
use crate::ops::Context;
use crate::setup::init::{Initialised, init, install_hook};
use crate::sys::error::Error;
use crate::sys::progress::Progress;
use crate::text;

/// Set up git dual in this repository
///
/// It detects the project's tools, writes the policy and the config, and tries the gates once. It also adds the slop
/// check to the pre-commit hook. It overwrites nothing, so you can run it again.
#[derive(clap::Args)]
pub struct Args {
    /// The agent to configure [default: the first of claude and codex that is installed]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Skip the trial run of the set-up and the gates
    #[arg(long)]
    no_try: bool,
    /// Do not add the slop check to the pre-commit hook
    #[arg(long)]
    no_hook: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Answer<'a> {
    /// The kinds of project that were recognised.
    stacks: &'a [String],
    /// The agent, or null if none was found.
    agent: Option<&'a str>,
    /// The path of the pre-commit hook with the slop check, or null if none was set up.
    hook: Option<String>,
    /// The gates of the policy.
    gates: Vec<TriedGate<'a>>,
    /// The files that were written. A file that already existed is not listed.
    written: Vec<&'a str>,
    /// The errors that will stop a handoff until you fix them.
    #[cfg_attr(test, schemars(with = "Vec<super::json_reference::Failure>"))]
    obstacles: &'a [Error],
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct TriedGate<'a> {
    /// The gate's name.
    name: &'a str,
    /// Its command.
    run: &'a str,
    /// `passed`, `already red` or `not tried`.
    result: &'static str,
    /// How many tests it skipped.
    skipped: usize,
}

pub fn run(args: &Args, context: &mut Context, out: &Out) -> Exit {
    let done = init(context, args.agent.as_deref(), !args.no_try)?;
    let hook = if args.no_hook { None } else { install_hook(context) };
    let stacks: Vec<_> = done
        .recipes
        .iter()
        .map(|recipe| match recipe.folder.file_name() {
            Some(folder) => format!("{} in {}/", recipe.name, folder.display()),
            None => recipe.name.to_owned(),
        })
        .collect();
    let run_of = |name: &str| done.runs.iter().find(|run| run.command.role == Role::Gate && run.command.name == name);
    let result = |name: &str| match run_of(name) {
        None => "not tried",
        Some(run) if run.passed() => "passed",
        Some(_) => "already red",
    };
    let skipped = |name: &str| run_of(name).map_or(0, |run| run.results.skipped().len());

    out.say(&format!("project  {}", if stacks.is_empty() { "not recognised".into() } else { text::join(&stacks) }));
    out.say(&format!("agent    {}", done.agent.as_deref().unwrap_or("none found")));
    let gates: Vec<_> = done
        .policy
        .gates()
        .map(|gate| TriedGate {
            name: &gate.name,
            run: &gate.run,
            result: result(&gate.name),
            skipped: skipped(&gate.name),
        })
        .collect();
    for gate in &gates {
        let skipped =
            if gate.skipped == 0 { String::new() } else { format!(", {} skipped", text::count(gate.skipped, "test")) };
        out.say(&format!("gate     {}: `{}` ({}{skipped})", gate.name, gate.run, gate.result));
    }
    for (file, written) in done.files {
        out.say(&format!("{}    {file}", if written { "wrote" } else { "kept " }));
    }
    if let Some(file) = &hook {
        out.say(&format!("hook     {}", file.strip_prefix(&context.home).unwrap_or(file).display()));
    }
    out.json(Answer {
        stacks: &stacks,
        agent: done.agent.as_deref(),
        hook: hook.map(|file| file.display().to_string()),
        gates,
        written: done.files.iter().filter(|(_, written)| *written).map(|(file, _)| *file).collect(),
        obstacles: &done.obstacles,
    });
    advise(&done, out);
    Ok(0)
}

fn advise(done: &Initialised, out: &Out) {
    for program in done.recipes.iter().filter_map(|recipe| recipe.missing.as_ref()) {
        out.warn(&format!("{program} is not installed, so the commands that need it are comments in both files"));
    }
    for run in done.runs.iter().filter(|run| !run.passed()) {
        out.warn(&format!("{}\n  {}; the log is {}", run.summary(), consequence(run), run.log.display()));
    }
    for run in &done.runs {
        let skipped = run.results.skipped();
        if !skipped.is_empty() {
            out.warn(&format!(
                "{} skips {}: {}\n  a skipped test checks no package; if it lacks a dependency, add that to `setup` in {CONFIG_FILE}",
                run.command.describe(),
                text::count(skipped.len(), "test"),
                text::clip(&text::some_of(&skipped, 3), 500),
            ));
        }
    }
    for obstacle in &done.obstacles {
        out.warn(&format!("{obstacle}\n  no package can start until this is fixed: {}", obstacle.hint));
    }
    for file in &done.not_copied {
        out.warn(&format!("worktrees will not have {file}; if the tests need it, add it to `copy` in {CONFIG_FILE}"));
    }
    if !done.policy.gates().any(|gate| gate.kind() == GateKind::Test) {
        let lacks = if done.policy.gates().next().is_none() { "gate" } else { "gate that runs tests" };
        out.warn(&format!(
            "there is no {lacks}: add your test command to {POLICY_FILE}, and run `git dual init` again to try it"
        ));
    }
    match done.agent {
        Some(_) => out.next("git dual plan --goal \"what you want\""),
        None => out.next(&format!(
            "install a coding agent, or name a program as one in {CONFIG_FILE}; then run `git dual doctor`"
        )),
    }
}

fn consequence(run: &Run) -> String {
    match (run.command.role, run.command.kind) {
        (Role::Setup, _) => {
            format!("no package can start until this works: fix it, or change `setup` in {CONFIG_FILE}")
        }
        _ if run.did_not_start() => format!("it could not start: install what it needs, or change {POLICY_FILE}"),
        (_, GateKind::Analysis) if run.results.abandoned.is_some() => {
            "it gave up, and so checks nothing: no package can be sealed until it runs to its end".into()
        }
        (_, GateKind::Analysis) => "it fails already, so only new complaints will count against a package".into(),
        _ => format!(
            "it fails already, so no package can pass until it is fixed (or set `tolerate_baseline` in {POLICY_FILE})"
        ),
    }
}
