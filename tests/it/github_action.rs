//! The GitHub Action: the shell steps of `action.yml`, run as a runner would, on a pull request of a local repository.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::world::{GOOD_EDIT, Ran, World, skip};

/// Git allows all of this in a branch's name, and a shell would run it.
const TARGET: &str = "re$(touch${IFS}ran)'\"lease";
const ALLOW_KEY: &str = "echo \"ada $(cat ~/key.pub)\" > .verify/allowed_signers";
const CONFLICT: &str = "printf '<<<<<<< a\\nx\\n=======\\ny\\n>>>>>>> b\\n' > src/notes && git add src/notes";

#[derive(Deserialize)]
struct Action {
    inputs: BTreeMap<String, Input>,
    runs: Runs,
}

#[derive(Deserialize)]
struct Input {
    default: String,
}

#[derive(Deserialize)]
struct Runs {
    steps: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    #[serde(rename = "if")]
    condition: Option<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    run: Option<String>,
}

/// The world's repository is the contributor's. Its branch `change` has one seal.
struct PullRequest {
    world: World,
    action: PathBuf,
    /// The repository that has the branch and its receipts.
    source: &'static str,
}

impl PullRequest {
    fn new() -> Self {
        Self::in_world(World::new())
    }

    /// Its receipt is signed with the key `~/key`, which is not yet allowed.
    fn signed() -> Option<Self> {
        let world = World::new();
        if world.try_sh("command -v ssh-keygen").code != 0 {
            skip("ssh-keygen is not installed");
            return None;
        }
        world.sh("ssh-keygen -q -t ed25519 -N '' -f ~/key && git config dual.signingKey ~/key");
        world.write(".verify/allowed_signers", "# nobody\n");
        Some(Self::in_world(world))
    }

    fn in_world(world: World) -> Self {
        world.set_env("TARGET", TARGET);
        world.sh("git add -A && git commit -qm Policy");
        world.hand_off(GOOD_EDIT);
        world.dual("verify").expect(0);
        world.sh("git init -q --bare ../upstream.git && git init -q --bare ../fork.git");
        world.sh("git push -q ../upstream.git \"main:refs/heads/$TARGET\" && git checkout -q -b change dual/WP-1");
        Self { world, action: env!("CARGO_MANIFEST_DIR").into(), source: "upstream.git" }
    }

    fn commit(&self, change: &str, subject: &str) {
        self.world.sh(&format!("{change} && git commit -qam '{subject}'"));
    }

    fn move_target(&self, change: &str) {
        self.world.sh("git checkout -q main");
        self.commit(change, "Move on");
        self.world.sh("git push -q ../upstream.git \"main:refs/heads/$TARGET\" && git checkout -q change");
    }

    /// Makes GitHub's trial merge, and checks only that commit out, as actions/checkout does.
    fn check_out(&self) {
        self.world.sh(&format!("git push -q ../{} change refs/notes/dual", self.source));
        self.world.sh(
            "set -e; merge=$(git commit-tree -p main -p change -m Merge $(git merge-tree --write-tree main change))
             git push -q ../upstream.git change:refs/pull/1/head $merge:refs/pull/1/merge
             git init -q ../workspace && cd ../workspace && git remote add origin \"file://${PWD%/*}/upstream.git\"
             git fetch -q --depth=1 origin refs/pull/1/merge && git checkout -q FETCH_HEAD
             mkdir ../runner && touch ../runner/output ../runner/path && rm ../home/.gitconfig",
        );
    }

    fn expressions(&self, action: &Action, inputs: &[(&str, &str)]) -> BTreeMap<String, String> {
        let url = |name: &str| format!("file://{}/{name}", self.world.root.display());
        let event = [
            ("base.ref", TARGET.to_owned()),
            ("base.repo.clone_url", url("upstream.git")),
            ("head.sha", self.world.sh("git rev-parse change")),
            ("head.repo.clone_url", url(self.source)),
        ];
        let event = event.map(|(name, value)| (format!("github.event.pull_request.{name}"), value));
        let defaults = action.inputs.iter().map(|(name, input)| (name.as_str(), input.default.as_str()));
        let inputs =
            defaults.chain(inputs.iter().copied()).map(|(name, value)| (format!("inputs.{name}"), value.into()));
        inputs.chain(event).map(|(name, value)| (format!("${{{{ {name} }}}}"), value)).collect()
    }

    /// Gives the step that failed, or else the last.
    fn run(&self, inputs: &[(&str, &str)]) -> Ran {
        self.check_out();
        let action = action();
        let expressions = self.expressions(&action, inputs);
        let runner = self.world.root.join("runner");
        let mut last = None;
        for step in &action.runs.steps {
            let Some(script) = &step.run else { continue };
            if let Some(condition) = &step.condition {
                assert_eq!(condition, "steps.sources.outputs.digest != ''");
                if !self.world.read("../runner/output").starts_with("digest=") {
                    continue;
                }
            }
            let path = "for added in $(cat \"$GITHUB_PATH\"); do PATH=$added:$PATH; done";
            let mut command = self.world.command(&format!("{path}; cd ../workspace; {script}"));
            command.env("GITHUB_ACTION_PATH", &self.action).env("RUNNER_TEMP", &runner);
            command.env("GITHUB_OUTPUT", runner.join("output")).env("GITHUB_PATH", runner.join("path"));
            command.envs(step.env.iter().map(|(name, expression)| (name, &expressions[expression])));
            let ran = Ran::from(command.output().unwrap());
            if ran.code != 0 {
                return ran;
            }
            last = Some(ran);
        }
        last.unwrap()
    }
}

fn action() -> Action {
    serde_saphyr::from_str(include_str!("../../action.yml")).unwrap()
}

#[test]
fn a_seal_passes_in_a_shallow_checkout_of_the_trial_merge() {
    let pull_request = PullRequest::new();
    pull_request.move_target("echo more >> README");
    pull_request.run(&[]).expect(0).says("1 of 1 commit passed");
}

#[test]
fn the_receipts_of_a_fork_are_found() {
    let pull_request = PullRequest { source: "fork.git", ..PullRequest::new() };
    pull_request.run(&[]).expect(0).says("1 of 1 commit passed");
}

#[test]
fn the_workspace_is_left_as_it_was() {
    let pull_request = PullRequest { source: "fork.git", ..PullRequest::new() };
    pull_request.run(&[]).expect(0);
    let left = pull_request.world.sh("cd ../workspace; git remote; git status --short; git worktree list | wc -l");
    assert_eq!(left, "origin\n1");
}

#[test]
fn a_commit_without_a_seal_fails() {
    let pull_request = PullRequest::new();
    pull_request.commit("echo more >> README", "By hand");
    pull_request.run(&[]).expect(1).says("1 of 2 commits passed").says("::error::git dual audit");
}

#[test]
fn a_commit_without_a_seal_can_be_allowed() {
    let pull_request = PullRequest::new();
    pull_request.commit("echo more >> README", "By hand");
    pull_request.run(&[("allow-unsealed", "true")]).expect(0).says("2 of 2 commits passed");
}

#[test]
fn a_finding_fails_the_step_after_the_audit_has_run() {
    let pull_request = PullRequest::new();
    pull_request.commit(CONFLICT, "By hand");
    let ran = pull_request.run(&[("allow-unsealed", "true")]).expect(1);
    ran.says("::error file=src/notes").says("2 of 2 commits passed");
}

#[test]
fn the_settings_of_the_pull_request_are_not_read() {
    let pull_request = PullRequest::new();
    pull_request.commit("echo nonsense | tee .verify/verify.toml > .dual-brain/config.toml", "Break the settings");
    pull_request.run(&[("allow-unsealed", "true")]).expect(0);
}

#[test]
fn a_signer_whom_the_target_allows_passes() {
    let Some(pull_request) = PullRequest::signed() else { return };
    pull_request.move_target(ALLOW_KEY);
    pull_request.run(&[("require-signed", "true")]).expect(0).says("1 of 1 commit passed");
}

#[test]
fn a_waiver_counts_only_under_a_signature() {
    for (required, code) in [("true", 0), ("false", 1)] {
        let Some(pull_request) = PullRequest::signed() else { return };
        let world = &pull_request.world;
        world.agent("echo 'import os  # noqa' > src/a.py");
        world.sh("git checkout -q main && git dual reopen WP-1 --why more && git dual handoff WP-1");
        world.dual("verify").expect(1);
        world.dual("verify --accept suppression --why agreed").expect(0);
        world.sh("git checkout -q -B change dual/WP-1");
        pull_request.move_target(ALLOW_KEY);
        pull_request.run(&[("require-signed", required)]).expect(code).says("suppression");
    }
}

#[test]
fn a_pull_request_cannot_allow_its_own_signer() {
    let Some(pull_request) = PullRequest::signed() else { return };
    pull_request.commit(ALLOW_KEY, "Allow myself");
    pull_request.run(&[("require-signed", "true"), ("allow-unsealed", "true")]).expect(1).says("no good signature");
}

#[test]
fn a_subject_is_no_command_for_the_runner() {
    let pull_request = PullRequest::new();
    pull_request.commit("echo more >> README", "##[error]Mine");
    let output = pull_request.run(&[]).stdout;
    let (_, rest) = output.split_once("::stop-commands::").unwrap();
    let (token, rest) = rest.split_once('\n').unwrap();
    let (inert, _) = rest.split_once(&format!("\n::{token}::\n")).unwrap();
    assert!(inert.contains("##[error]Mine"), "{output}");
}

#[test]
fn a_misspelt_input_is_refused() {
    PullRequest::new().run(&[("require-signed", "yes")]).expect(2).says("require-signed must be true or false");
}

#[test]
fn no_script_holds_an_expression() {
    let scripts: Vec<_> = action().runs.steps.into_iter().filter_map(|step| step.run).collect();
    assert!(!scripts.is_empty() && scripts.iter().all(|script| !script.contains("${{")), "{scripts:?}");
}

/// The real sources take minutes to build, so a program of one line has their place.
#[test]
fn a_missing_program_is_built_from_the_folder_of_the_action() {
    let pull_request = PullRequest::new();
    let world = &pull_request.world;
    let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("action");
    world.write("../action/Cargo.toml", "[package]\nname = 'git-dual'\nedition = '2024'\n");
    world.write("../action/src/main.rs", "fn main() { println!(\"built for {:?}\", std::env::args().nth(1)) }");
    world.use_cargo();
    world.sh(&format!("cd ../action && mkdir templates && cp -R {scripts:?} . && cargo generate-lockfile --offline"));
    world.sh("rm ../bin/git-dual");
    let pull_request = PullRequest { action: world.root.join("action"), ..pull_request };
    pull_request.run(&[]).expect(0).says("built for Some(\"audit\")");
}
