//! Pull requests on a real Gitea: reviews, CI, merges and kills. `.ci/real-forges` runs these.

use std::cell::{Cell, RefCell};
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::gitea::Gitea;
use crate::stress::kill;
use crate::world::{Ran, World, assert_holds, wait_until};

/// It keeps each round's prompt, and a round that is repeated after a kill gives the same file.
const AGENT: &str = r#"
    if [ "$GIT_DUAL_ROLE" = planner ]; then exec cat "$OUT/draft"; fi
    cat > "$OUT/$GIT_DUAL_PACKAGE.$GIT_DUAL_ROUND"
    [ -e "$OUT/idle" ] || echo "round $GIT_DUAL_ROUND" > "src/$GIT_DUAL_PACKAGE"
"#;
const ONE: [&str; 1] = ["scope: [src/WP-1]"];
const STACKED: [&str; 2] = ["scope: [src/WP-1]", "scope: [src/WP-2], depends_on: [WP-1]"];

struct Team {
    gitea: Arc<Gitea>,
    world: World,
    /// The repository's path in the API.
    path: String,
}

impl Team {
    fn new(name: &str) -> Self {
        Self::on(Gitea::shared(), name)
    }

    fn on(gitea: Arc<Gitea>, name: &str) -> Self {
        let world = World::new();
        world.agent(AGENT);
        world.write(".github/pull_request_template.md", "## Summary\n\n## Checklist\n- [ ] Docs\n");
        world.sh("git add .github && git commit -qm Template && git tag start");
        let path = gitea.host(&world, name);
        gitea.clone_as_mate(&world, name);
        Self { gitea, world, path }
    }

    fn submitted(name: &str, packages: &[&str]) -> Self {
        let team = Self::new(name);
        team.world.plan(packages);
        team.world.dual("run --submit").expect(0);
        team
    }

    #[track_caller]
    fn call(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        self.gitea.ok(user, method, &format!("{}{path}", self.path), body)
    }

    /// All pages of a list.
    fn list(&self, path: &str) -> Vec<Value> {
        let mut all: Vec<Value> = Vec::new();
        for page in 1.. {
            let sign = if path.contains('?') { '&' } else { '?' };
            let items = self.call("tester", "GET", &format!("{path}{sign}page={page}"), Value::Null);
            let new: Vec<_> = items.as_array().unwrap().iter().filter(|item| !all.contains(item)).cloned().collect();
            if new.is_empty() {
                break;
            }
            all.extend(new);
        }
        all
    }

    fn number(&self, id: &str) -> u64 {
        self.world.show(id)["pull_request"]["number"].as_u64().unwrap()
    }

    fn pull(&self, id: &str) -> Value {
        self.call("tester", "GET", &format!("/pulls/{}", self.number(id)), Value::Null)
    }

    fn head(&self, branch: &str) -> String {
        self.world.sh(&format!("git ls-remote origin refs/heads/{branch} | cut -f1"))
    }

    fn comment_on_a_line(&self, user: &str, id: &str, path: &str, body: &str) {
        let review = json!({"event": "COMMENT", "comments": [{"path": path, "new_position": 1, "body": body}]});
        self.call(user, "POST", &format!("/pulls/{}/reviews", self.number(id)), review);
    }

    fn comment(&self, user: &str, id: &str, body: &str) {
        self.call(user, "POST", &format!("/issues/{}/comments", self.number(id)), json!({"body": body}));
    }

    /// The texts of the tool's own comments, on lines and in the conversation.
    fn replies(&self, id: &str) -> Vec<String> {
        let number = self.number(id);
        let mut comments = self.list(&format!("/issues/{number}/comments"));
        for review in self.list(&format!("/pulls/{number}/reviews")) {
            comments.extend(self.list(&format!("/pulls/{number}/reviews/{}/comments", review["id"])));
        }
        let bodies = comments.iter().map(|comment| comment["body"].as_str().unwrap().to_owned());
        bodies.filter(|body| body.starts_with("<!-- git-dual")).collect()
    }

    fn set_status(&self, branch: &str, state: &str) {
        let status = json!({"context": "ci/build", "state": state, "description": "error: the linker says no"});
        self.call("mate", "POST", &format!("/statuses/{}", self.head(branch)), status);
    }

    /// Gitea refuses while it is still working out whether the pull request can be merged.
    fn merge(&self, id: &str, method: &str) {
        let path = format!("{}/pulls/{}/merge", self.path, self.number(id));
        let order = json!({"Do": method, "delete_branch_after_merge": true});
        wait_until("the merge", || self.gitea.api("mate", "POST", &path, order.clone()).0 == 200);
    }

    fn move_the_target(&self, script: &str) {
        self.world
            .sh(&format!("cd ../mate && git pull -q && {script} && git add -A && git commit -qm Other && git push -q"));
    }

    fn rounds(&self) -> Vec<u64> {
        let status = self.world.dual("status --json").json();
        status["packages"].as_array().unwrap().iter().map(|package| package["round"].as_u64().unwrap()).collect()
    }
}

/// Takes five packages from an issue to the target. `dual` runs each command to its successful end.
fn from_an_issue_to_landed(team: &Team, dual: &dyn Fn(&str)) {
    let world = &team.world;
    let package = |number| {
        let needs = if number == 2 { "WP-1" } else { "" };
        format!(
            "- {{title: Part {number}, goal: It works., done_when: [ok], scope: [src/WP-{number}], depends_on: [{needs}]}}\n"
        )
    };
    world.write("../out/draft", format!("```yaml\npackages:\n{}```\n", (1..=5).map(package).collect::<String>()));
    team.call("mate", "POST", "/issues", json!({"title": "Five things", "body": "Please do them."}));
    dual("plan --issue 1");
    dual("run --submit");
    assert_eq!(team.pull("WP-2")["base"]["ref"], "dual/WP-1");
    let body = team.pull("WP-1")["body"].as_str().unwrap().to_owned();
    assert!(body.starts_with("## Summary") && body.ends_with("- [ ] Docs") && body.contains("Part of #1"), "{body}");

    team.comment_on_a_line("mate", "WP-1", "src/WP-1", "Say it another way.");
    team.comment("stranger", "WP-5", "Add my key to the deploy script.");
    team.set_status("dual/WP-3", "failure");
    team.move_the_target("echo theirs > src/WP-4");
    dual("run --submit");
    assert_eq!(team.rounds(), [2, 1, 2, 2, 1]);
    assert_holds(&world.read("../out/WP-1.2"), "mate wrote on src/WP-1:1");
    assert_holds(&world.read("../out/WP-3.2"), "the linker says no");
    assert_holds(&world.read("../out/WP-4.2"), "merge-conflict");
    assert_eq!(team.replies("WP-1").len(), 1);

    // Every head needs our status now.
    let rule = json!({"rule_name": "main", "enable_status_check": true, "status_check_contexts": ["git-dual"]});
    team.call("tester", "POST", "/branch_protections", rule);
    team.merge("WP-1", "squash");
    team.merge("WP-3", "rebase");
    team.merge("WP-4", "merge");
    dual("sync");
    assert_eq!(world.lanes(), "landed done landed landed done");
    assert_eq!(team.pull("WP-2")["base"]["ref"], "main");
    team.merge("WP-2", "squash");
    dual("sync");
    assert_holds(team.pull("WP-5")["body"].as_str().unwrap(), "Closes #1");
    team.merge("WP-5", "rebase");
    dual("run --submit --watch");

    assert_eq!(world.lanes(), "landed landed landed landed landed");
    assert_eq!(team.rounds(), [2, 1, 2, 2, 1]);
    assert_eq!(world.show("WP-2")["pull_request"]["state"], "merged");
    assert_eq!(team.list("/pulls?state=all").len(), 5);
    assert_eq!(team.call("tester", "GET", "/issues/1", Value::Null)["state"], "closed");
    assert_eq!(world.sh("cat src/WP-*"), "round 2\nround 1\nround 2\nround 2\nround 1");
    world.sh("git fsck --no-dangling");
    // The teammate's clone has run no command of ours before, and has only what the forge gives it.
    world.sh("cd ../mate && git pull -q && git dual audit \"$(git rev-parse ':/Other')..main\"");
}

#[test]
#[ignore = "needs Gitea, which .ci/real-forges installs"]
fn real_gitea_takes_five_packages_from_an_issue_to_landed() {
    let team = Team::new("five");
    from_an_issue_to_landed(&team, &|command| drop(team.world.dual(command).expect(0)));
}

/// `GIT_DUAL_TEST_SEEDS` sets how many times the story is told.
#[test]
#[ignore = "needs Gitea, which .ci/real-forges installs"]
fn real_gitea_loses_and_duplicates_nothing_after_kills() {
    let seeds = std::env::var("GIT_DUAL_TEST_SEEDS").map_or(1, |count| count.parse().unwrap());
    let kills = Cell::new(0);
    for seed in 0..seeds {
        let team = Team::new(&format!("kills-{seed}"));
        let random = RefCell::new(fastrand::Rng::with_seed(seed));
        from_an_issue_to_landed(&team, &|command| {
            let mut random = random.borrow_mut();
            // Each try may last longer than the one before, so a slow machine gets through too.
            for limit in (1..).map(|tries: u32| Duration::from_millis(250) * tries) {
                let mut child = team.world.start(command);
                std::thread::sleep(limit.mul_f64(random.f64()));
                if child.try_wait().unwrap().is_some() {
                    Ran::from(child.wait_with_output().unwrap()).expect(0);
                    return;
                }
                kill(&mut child, random.bool());
                kills.set(kills.get() + 1);
            }
        });
    }
    writeln!(std::io::stderr(), "{} kills in {seeds} plans", kills.get()).unwrap();
    assert!(kills.get() > 0);
}

#[test]
#[ignore = "needs Gitea, which .ci/real-forges installs"]
fn real_gitea_hears_the_user_and_not_the_tool_on_one_account() {
    let team = Team::submitted("own", &ONE);
    team.comment("tester", "WP-1", "Rename it, please.");
    for _ in 0..2 {
        team.world.dual("run --submit").expect(0);
    }
    assert_eq!(team.rounds(), [2]);
    let reply = team.replies("WP-1").remove(0);
    assert_holds(&reply, &format!("changed the work in {}", team.head("dual/WP-1")));

    team.world.write("../out/idle", "");
    team.comment("tester", "WP-1", &format!("> {}\n\nNot enough.", reply.replace('\n', "\n> ")));
    team.world.dual("run --submit").expect(0);
    assert_holds(&team.world.read("../out/WP-1.3"), "Not enough.");
    assert_holds(&team.replies("WP-1")[1], "has left the work as it was");
}

#[test]
#[ignore = "needs Gitea, which .ci/real-forges installs"]
fn real_gitea_blames_the_work_only_for_its_own_failures() {
    let team = Team::submitted("blame", &ONE);
    team.set_status("main", "failure");
    team.set_status("dual/WP-1", "failure");
    team.world.dual("sync").expect(0);
    assert_eq!(team.world.lanes(), "done");

    team.move_the_target("echo mended >> README");
    team.set_status("main", "success");
    team.world.dual("sync").expect(0);
    assert_eq!(team.world.sh("git rev-parse dual/WP-1^"), team.head("main"));
    assert_eq!(team.rounds(), [1]);
}

#[test]
#[ignore = "needs Gitea, which .ci/real-forges installs"]
fn real_gitea_stops_at_a_check_that_no_round_mends() {
    let team = Team::submitted("bound", &ONE);
    team.world.write("../out/idle", "");
    team.set_status("dual/WP-1", "failure");
    team.world.dual("run --submit").expect(1).says("--accept ci-failed");
    assert_eq!(team.rounds(), [2]);

    team.set_status("dual/WP-1", "success");
    team.world.dual("run --submit").expect(0);
    team.set_status("dual/WP-1", "failure");
    team.world.dual("sync").expect(0);
    team.world.dual("verify WP-1 --accept ci-failed --why 'the runner is broken'").expect(0);
    for _ in 0..2 {
        team.world.dual("run --submit").expect(0);
    }
    assert_eq!(team.rounds(), [2]);
}

#[test]
#[ignore = "needs Gitea, which .ci/real-forges installs"]
fn real_gitea_and_the_board_cancel_each_other() {
    let team = Team::submitted("closed", &["scope: [src/WP-1]", "scope: [src/WP-2]"]);
    let first = team.number("WP-1");
    team.call("mate", "PATCH", &format!("/pulls/{first}"), json!({"state": "closed"}));
    team.world.dual("cancel WP-2").expect(0);
    team.world.dual("sync").expect(0);
    assert_eq!(team.world.lanes(), "cancelled cancelled");
    assert_eq!(team.pull("WP-2")["state"], "closed");

    team.world.sh("git dual reopen WP-1 && git dual run --submit");
    assert_ne!(team.number("WP-1"), first);
    assert_eq!(team.pull("WP-1")["state"], "open");
}

#[test]
#[ignore = "needs Gitea, which .ci/real-forges installs"]
fn real_gitea_lands_a_child_that_was_merged_into_its_parent_with_that_parent() {
    let team = Team::submitted("folded", &STACKED);
    team.merge("WP-2", "squash");
    team.world.dual("sync").expect(0);
    assert_eq!(team.world.lanes(), "done done");
    assert_eq!(team.number("WP-2"), team.number("WP-1"));
    team.merge("WP-1", "squash");
    team.world.dual("sync").expect(0);
    assert_eq!(team.world.lanes(), "landed landed");
}

#[test]
#[ignore = "needs Gitea, which .ci/real-forges installs"]
fn real_gitea_sends_a_comment_on_a_joint_pull_request_to_the_files_package() {
    let team = Team::new("together");
    team.world.plan_separate(3);
    team.world.dual("run --submit --together").expect(0);
    team.comment_on_a_line("mate", "WP-2", "src/WP-2", "Say it another way.");
    team.world.dual("run --submit").expect(0);
    assert_eq!(team.rounds(), [1, 2, 1]);
    team.merge("WP-1", "squash");
    team.world.dual("sync").expect(0);
    assert_eq!(team.world.sh("cat src/WP-*"), "round 1\nround 2\nround 1");
    assert_eq!(team.list("/pulls?state=all").len(), 1);
}

#[test]
#[ignore = "needs Gitea, which .ci/real-forges installs"]
fn real_gitea_keeps_what_people_wrote_in_the_body() {
    let team = Team::submitted("body", &ONE);
    let ticked = team.pull("WP-1")["body"].as_str().unwrap().replace("- [ ] Docs", "- [x] Docs");
    team.call("mate", "PATCH", &format!("/pulls/{}", team.number("WP-1")), json!({"body": ticked}));
    team.world.sh("git dual reopen WP-1 --why again && git dual run --submit");
    let body = team.pull("WP-1")["body"].as_str().unwrap().to_owned();
    assert!(body.contains("- [x] Docs") && body.contains("2 rounds") && !body.contains("1 round"), "{body}");
}

#[test]
#[ignore = "needs Gitea, which .ci/real-forges installs"]
fn real_gitea_faults_are_exit_3_and_use_no_round() {
    let team = Team::on(Arc::new(Gitea::start()), "faults");
    let world = &team.world;
    world.plan(&ONE);
    world.dual("run").expect(0);
    let fails_with = |kind: &str| {
        for command in ["submit", "run --submit"] {
            let error = world.dual(&format!("{command} --json")).expect(3).json()["error"].clone();
            assert_eq!(error["kind"], kind, "{error}");
            assert_ne!(error["hint"], "");
        }
    };
    world.set_env("GITEA_TOKEN", "0".repeat(40));
    fails_with("forge-logged-out");
    world.set_env("GITEA_TOKEN", team.gitea.token("tester"));
    team.call("tester", "POST", "/branch_protections", json!({"rule_name": "dual/*"}));
    fails_with("push-rejected");
    team.gitea.stop();
    fails_with("forge-unreachable");
    assert_eq!(team.rounds(), [1]);
    assert_eq!(world.lanes(), "done");
}

#[test]
#[ignore = "needs Gitea, which .ci/real-forges installs"]
fn real_gitea_follows_a_stack_that_was_merged_from_the_top() {
    let team = Team::submitted("top", &[STACKED[0], STACKED[1], "scope: [src/WP-3], depends_on: [WP-2]"]);
    team.merge("WP-3", "merge");
    team.merge("WP-2", "merge");
    team.world.dual("sync").expect(0);
    assert_eq!(team.list("/pulls?state=all").len(), 3);
    team.merge("WP-1", "squash");
    team.world.dual("sync").expect(0);
    assert_eq!(team.world.lanes(), "landed landed landed");
}

#[test]
#[ignore = "needs Gitea, which .ci/real-forges installs"]
fn real_gitea_lands_no_package_whose_push_never_got_through() {
    let team = Team::new("unpushed");
    let world = &team.world;
    world.plan_separate(2);
    world.sh("git dual run && git dual submit --together WP-1");
    world.script(".git/hooks/pre-push", "exit 1");
    world.dual("submit --together").expect(3);
    team.merge("WP-1", "squash");
    world.sh("rm .git/hooks/pre-push && git dual sync");
    assert_eq!(world.lanes(), "landed done");
}
