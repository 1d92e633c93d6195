//! `doctor`: tries what a run depends on, and names the guard that is in force and the fallbacks.

mod runners;

use std::path::Path;

use serde::Serialize;

use crate::agent::Agent;
use crate::config::POLICY_FILE;
use crate::exec::Run;
use crate::git::slop_hook::Hook;
use crate::guard::forge_logins;
use crate::memory::routing::HURRIED;
use crate::memory::{BRAIN_FILE, Brain, MEMORY_FILE, download, library};
use crate::model::GuardLevel;
use crate::model::Scope;
use crate::ops::examine;
use crate::ops::surroundings::try_checkout;
use crate::ops::{Context, clean};
use crate::plan::Brief;
use crate::remote::Queue;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;
use crate::{git, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Note,
    Problem,
}

pub struct Check {
    pub name: &'static str,
    pub status: Status,
    pub detail: String,
    pub error: Option<Error>,
}

pub fn doctor(context: &Context, fix: bool, try_gates: bool) -> Vec<Check> {
    let repo = &context.repo;
    let home = &context.home;
    let mut checks = vec![
        check("git", git::git_version(&repo.program, home)),
        check("identity", repo.require_identity(home).map(|name| format!("seals are made as {name}"))),
        check("home", Ok(home.display().to_string())),
        check("worktrees", context.workspace().pool(false).map(|pool| pool.root.display().to_string())),
    ];
    checks.extend(clean::half_made(context).unwrap_or_default().iter().map(|path| half_made(context, path, fix)));
    let agent = Agent::choose_installed(None, &context.config, home);
    // A run passes over an agent of the list that is not installed.
    let listed_agent = |found: Result<String>| match found {
        Err(err) if err.kind == Kind::AgentMissing && agent.is_ok() => note("agent", err.message),
        found => check("agent", found),
    };
    let works_at_home = Queue::Agent.runner(&context.config).is_none();
    if works_at_home {
        checks.push(listed_agent(Agent::choose(None, &context.config, home).map(|first| first.describe())));
    }
    for name in context.config.reviewer.iter().chain(context.config.roles.values()) {
        let found = Agent::choose(Some(name), &context.config, home);
        checks.push(check("adviser", found.map(|agent| agent.describe())));
    }
    for name in context.config.agent.0.iter().skip(1).filter(|_| works_at_home) {
        let found = Agent::choose(Some(name), &context.config, home);
        checks.push(listed_agent(found.map(|agent| format!("then {}", agent.describe()))));
    }
    let named_for_workers = context.config.agent.first().filter(|_| !works_at_home);
    if let Some(name) = agent.as_ref().ok().map(|agent| &*agent.name).or(named_for_workers) {
        checks.push(examiner(context, name));
    }
    checks.push(check("guard", context.level().map(|level| format!("{level}: {}", promise(level)))));
    if let (Ok(agent), Ok(level)) = (&agent, context.level())
        && works_at_home
        && agent.has_own_sandbox()
        && !level.allows_nesting()
    {
        checks.push(note(
            "guard",
            format!(
                "{} keeps its own sandbox, which cannot start inside {level}, and gets only the watch guard",
                agent.name
            ),
        ));
    }
    if !forge_logins::tokens_in_git_config(repo).is_empty() {
        let detail = "git's config holds a token, which an agent may read; move it to a credential helper";
        checks.push(note("guard", detail.into()));
    }
    for level in GuardLevel::ALL.into_iter().filter(|level| context.level().ok() != Some(*level)) {
        let state =
            level.probe().map_or_else(|cause| format!("is not available: {cause}"), |()| "is available too".into());
        checks.push(note("fallback", format!("{level} {state}")));
    }
    checks.extend(gates(context));
    let may_try = try_gates && context.refuse_under_guard().is_ok();
    checks.extend(runners::checks(context, may_try && context.policy().is_ok()));
    let is_in_the_way = |check: &Check| {
        check.error.is_some() && ["worktrees", "guard", "gate", "gates", "runner"].contains(&check.name)
    };
    if may_try && !checks.iter().any(is_in_the_way) {
        checks.extend(trial(context).unwrap_or_else(|err| vec![check("trial", Err(err))]));
    }
    checks.push(match Hook::find(repo, home).ok().filter(Hook::is_installed) {
        Some(hook) => check("hook", Ok(hook.file.display().to_string())),
        None => note("hook", "not installed; `git dual install --git-hook` adds the slop check".into()),
    });
    checks.extend([model(context, fix), index(context, fix)]);
    checks.push(check("packages", context.packages().map(|packages| text::count(packages.len(), "package"))));
    for package in context.packages().unwrap_or_default().values() {
        checks.extend(
            package
                .stall_reason
                .as_ref()
                .map(|stall_reason| note("packages", format!("{}: {stall_reason}", package.id()))),
        );
    }
    checks
}

fn half_made(context: &Context, path: &Path, fix: bool) -> Check {
    let shown = path.display();
    if fix {
        check("worktrees", clean::repair(context, path).map(|()| format!("repaired {shown}")))
    } else if path.exists() {
        check(
            "worktrees",
            Err(Error::new(Kind::NoWorktree, format!("{shown} is incomplete"), "run `git dual doctor --fix`")),
        )
    } else {
        note("worktrees", format!("{shown} has gone, and git still lists it; `git dual doctor --fix` repairs that"))
    }
}

fn model(context: &Context, fix: bool) -> Check {
    if let Err(err) = download::check_program() {
        return note("model", format!("{err}; routing uses keywords until you {}", err.hint));
    }
    let damaged = download::damaged();
    // A project with nothing to route has no use for a download.
    let is_needed = !damaged.is_empty()
        || context.home.join(MEMORY_FILE).exists()
        || !library::read(&context.repo, &context.home, &|_| {}).is_empty();
    if fix
        && is_needed
        && let Err(err) =
            damaged.iter().try_for_each(|file| files::remove(file)).and_then(|()| download::fetch(context.progress))
    {
        return note("model", format!("{err}; routing uses keywords"));
    }
    match damaged.first().filter(|_| !fix) {
        Some(file) => check(
            "model",
            Err(Error::new(
                Kind::Model,
                format!("{} has the wrong checksum", file.display()),
                "run `git dual doctor --fix`",
            )),
        ),
        None if download::is_present() => check("model", Ok(download::folder().display().to_string())),
        None => {
            note("model", "the embedding model is not downloaded, so memory is searched by keywords; the first `git dual route` fetches it".into())
        }
    }
}

fn index(context: &Context, fix: bool) -> Check {
    let file = context.home.join(BRAIN_FILE);
    if !file.exists() {
        return note("index", "there is none yet; it is made when first needed".into());
    }
    let sound = if fix {
        context.memory().with_brain(Brain::check)
    } else {
        Brain::open(&file, &context.repo.lock_file("brain"), HURRIED).and_then(|brain| brain.check())
    };
    check("index", sound.map(|()| file.display().to_string()))
}

fn promise(level: GuardLevel) -> &'static str {
    match level {
        GuardLevel::Namespace | GuardLevel::Seatbelt => {
            "agents and gates cannot change the repository or your files, nor read your credentials"
        }
        GuardLevel::Landlock => {
            "agents and gates cannot write to the repository or your files, nor read your credentials; a chmod is only noticed"
        }
        GuardLevel::Watch => "git and HOME point away from your files, but nothing stops a direct read or write",
    }
}

/// A gate's program is looked for only where that is certain: a plain first word, and no set-up that could supply it.
fn gates(context: &Context) -> Vec<Check> {
    let policy = match context.policy() {
        Ok(policy) => policy,
        Err(err) => return vec![check("gates", Err(err))],
    };
    let has_setup = !context.config.worktree.setup.is_empty();
    let run_at_home = Queue::Gate.runner(&context.config).is_none();
    let mut checks = Vec::new();
    for gate in policy.gates() {
        let program = gate.run.split_whitespace().next().unwrap_or_default();
        let is_plain = program.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let lookup = crate::sys::process::Process::shell(&format!("command -v {program}"), &context.home);
        let detail = format!("{}: `{}`", gate.name, text::one_line(&gate.run));
        checks.push(match run_at_home && is_plain && lookup.output().is_ok_and(|found| !found.status.success()) {
            false => check("gate", Ok(detail)),
            true if has_setup => {
                note("gate", format!("{detail} needs {program}, which is not on PATH unless the set-up puts it there"))
            }
            true => {
                let hint = format!("install {program}, or change the gate in {POLICY_FILE}");
                check(
                    "gate",
                    Err(Error::new(
                        Kind::GateCannotStart,
                        format!("{detail} needs {program}, which is not on PATH"),
                        hint,
                    )),
                )
            }
        });
    }
    if checks.is_empty() {
        checks.push(note("gates", format!("{POLICY_FILE} lists none, so every package needs checks of its own")));
    }
    checks
}

/// What a first handoff would find on the commit that the checkout is at.
fn trial(context: &Context) -> Result<Vec<Check>> {
    let policy = context.policy()?;
    if policy.gates().next().is_none() {
        return Ok(Vec::new());
    }
    let tried = try_checkout(context, &policy, "doctor")?;
    let errors = tried.errors();
    if !errors.is_empty() {
        return Ok(errors.into_iter().map(|err| check("trial", Err(err))).collect());
    }
    let of_run =
        |run: &Run| if run.passed() { check("trial", Ok(run.summary())) } else { note("trial", run.summary()) };
    Ok(tried.runs.iter().map(of_run).collect())
}

fn check(name: &'static str, result: Result<String>) -> Check {
    match result {
        Ok(detail) => Check { name, status: Status::Ok, detail, error: None },
        Err(err) => Check { name, status: Status::Problem, detail: err.message.clone(), error: Some(err) },
    }
}

fn note(name: &'static str, detail: String) -> Check {
    Check { name, status: Status::Note, detail, error: None }
}

fn examiner(context: &Context, worker: &str) -> Check {
    let brief = Brief { scope: Scope::everything(), ..Brief::default() };
    match examine::examiners(context, &brief, Some(worker)).first() {
        Some(name) => check("examiner", Ok(format!("{name} writes held-out tests"))),
        None if context.config.examine => note(
            "examiner",
            "none, so only the agent's own tests judge its work; name one as `examiner` under [roles]".into(),
        ),
        None => note("examiner", "none, since `examine` is false".into()),
    }
}
