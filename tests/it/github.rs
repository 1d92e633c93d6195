//! The real `gh` against the stand-in of `tests/github/`, which holds each request against GitHub's own description.
//!
//! `.ci/real-github` installs the tools and runs these. `gh` sends everything to the stand-in's unix socket.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::ops::Deref;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::world::{Ran, World, assert_holds, wait_until};

const TOKEN: &str = "made-up-token-of-tester";
const PAGE: &str = "http://github.localhost/acme/app";
const FORGE: &str = "[forge]\nkind = 'github'\nurl = 'http://github.localhost/acme/app'\n";
/// Each package adds a line to a file of its own, and keeps its last prompt and its environment.
const AGENT: &str = "cat > \"$OUT/prompt\"; env > \"$OUT/env\"; echo x >> \"src/$GIT_DUAL_PACKAGE\"";

/// A project whose `origin` is the stand-in's repository. A test fails if any request or answer broke the description.
struct GitHub {
    world: World,
    server: RefCell<(Child, BufReader<ChildStdout>)>,
}

impl GitHub {
    fn new() -> Self {
        let tools = PathBuf::from(std::env::var_os("GIT_DUAL_TEST_GITHUB").expect("run .ci/real-github"));
        let world = World::new();
        world.config(FORGE);
        world.agent(AGENT);
        world.sh("git add -A && git commit -qm Policy && git init -q --bare ../acme/app.git");
        world.sh("git remote add origin \"${PWD%/*}/acme/app.git\" && git push -qu origin main");

        let socket = world.root.join("gh.sock");
        symlink(tools.join("conda/bin/gh"), world.root.join("bin/gh")).unwrap();
        world.write("../home/.config/gh/config.yml", format!("version: '1'\nhttp_unix_socket: {socket:?}\n"));
        world.set_env("GH_TOKEN", TOKEN);

        let mut command =
            world.command(&format!("exec {tools:?}/node {tools:?}/stand-in/server.mjs {socket:?} ../acme/app.git"));
        let mut server = command.stdin(Stdio::piped()).stderr(Stdio::inherit()).spawn().unwrap();
        let answers = BufReader::new(server.stdout.take().unwrap());
        let github = Self { world, server: RefCell::new((server, answers)) };
        github.control("up", json!({}));
        github
    }

    /// The names are those of `controls.mjs` and `server.mjs`.
    #[track_caller]
    fn control(&self, name: &str, given: Value) -> Value {
        let (server, answers) = &mut *self.server.borrow_mut();
        writeln!(server.stdin.as_mut().unwrap(), "{}", json!([name, given])).unwrap();
        let mut answer = String::new();
        answers.read_line(&mut answer).unwrap();
        serde_json::from_str(&answer).expect("the stand-in has ended")
    }

    fn faults(&self) -> Value {
        self.control("faults", json!({}))
    }

    /// One package, whose pull request is number 1.
    fn with_a_pull_request() -> Self {
        let github = Self::with_a_seal();
        github.dual("submit").expect(0);
        github
    }

    fn with_a_seal() -> Self {
        let github = Self::new();
        github.plan_separate(1);
        github.dual("run").expect(0);
        github
    }

    fn use_a_fork(&self) {
        let folder = self.root.join("tester/app.git");
        self.sh(&format!("git clone -q --bare ../acme/app.git {folder:?} && git remote rename origin upstream"));
        self.sh(&format!("git remote add origin {folder:?} && git config remote.pushDefault origin"));
        self.control("fork", json!({"folder": folder}));
    }

    /// One field of each record in a list of `look`, such as `/base/ref` of `pulls`.
    fn column(&self, list: &str, field: &str) -> Value {
        let records = self.control("look", json!({}))[list].take();
        records.as_array().unwrap().iter().map(|record| record.pointer(field).cloned().unwrap_or_default()).collect()
    }

    /// The status of each answer to this operation so far.
    fn answers_to(&self, operation: &str) -> Vec<u64> {
        let requests = self.control("requests", json!({}));
        let matching = requests.as_array().unwrap().iter().filter(|request| request["operation"] == operation);
        matching.map(|request| request["status"].as_u64().unwrap()).collect()
    }

    /// Comments on line 1 of the first package's file, and returns the comment's id.
    fn review(&self, user: &str, state: &str, body: &str) -> Value {
        let comments = json!([{"path": "src/WP-1", "line": 1, "body": body}]);
        self.control("review", json!({"number": 1, "user": user, "state": state, "comments": comments}))[0].take()
    }

    /// Lets the agent make its correction, and returns what it was told.
    #[track_caller]
    fn correction(&self) -> String {
        self.sh("rm \"$OUT/prompt\"");
        self.dual("run --submit").expect(0);
        self.read("../out/prompt")
    }

    #[track_caller]
    fn assert_sync_asks_for_nothing(&self) {
        self.dual("sync").expect(0);
        assert_eq!(self.lanes(), "done");
    }

    /// For a project whose one package is only planned.
    #[track_caller]
    fn assert_run_fails_before_a_round(&self, kind: &str, hint: &str) {
        let error = self.dual("run --submit --json").expect(3).json()["error"].take();
        assert_eq!(error["kind"], kind, "{error}");
        assert_holds(error["hint"].as_str().unwrap(), hint);
        assert!(!self.exists("../out/prompt"));
    }

    fn gh(&self, arguments: &str) -> Ran {
        self.try_sh(&format!(
            "GH_NO_UPDATE_NOTIFIER=1 GH_TELEMETRY=false gh api --hostname github.localhost {arguments}"
        ))
    }
}

impl Deref for GitHub {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        let has_failed = std::thread::panicking();
        let faults = if has_failed { json!([]) } else { self.faults() };
        let (server, _) = self.server.get_mut();
        drop(server.stdin.take());
        server.wait().unwrap();
        assert_eq!(faults, json!([]));
    }
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_the_stand_in_finds_each_kind_of_wrong_request() {
    let github = GitHub::new();
    for (request, fault) in [
        ("repos/acme/app/pull/1", "no such operation"),
        ("-X DELETE repos/acme/app/pulls/1", "no such operation"),
        ("repos/acme/app/pulls/first", "pull_number must be integer"),
        ("'repos/acme/app/pulls?state=merged'", "state must be equal to one of"),
        ("'repos/acme/app/pulls?branch=main'", "unknown parameter branch"),
        ("repos/acme/app/statuses/abc -f state=green", "body/state must be equal to one of"),
        ("repos/acme/app/statuses/abc -f state=success -f name=x", "unknown field body.name"),
        ("repos/acme/app/pulls -f head=x", "required property 'base'"),
        ("graphql -f 'query={ viewer { nick } }'", "Cannot query field"),
    ] {
        github.gh(request).expect(1);
        assert_holds(&github.faults().to_string(), fault);
    }
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
#[should_panic(expected = "unknown field answer[].colour")]
fn real_github_a_fault_fails_the_test_even_in_an_answer() {
    let github = GitHub::new();
    github.sh("git commit -q --allow-empty -m More && git push -q origin HEAD:refs/heads/topic");
    github.gh("repos/acme/app/pulls -f head=topic -f base=main -f title=More").expect(0);
    github.control("review", json!({"number": 1, "user": "maintainer", "comments": [{"body": "x", "colour": "red"}]}));
    github.gh("repos/acme/app/pulls/1/comments");
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_stack_is_retargeted_and_landed_by_each_merge_method() {
    let github = GitHub::new();
    github.plan(&[
        "scope: [src/WP-1]",
        "scope: [src/WP-2], depends_on: [WP-1]",
        "scope: [src/WP-3], depends_on: [WP-2]",
    ]);
    let start = github.sh("git rev-parse main");
    github.dual("run --submit").expect(0);
    assert_eq!(github.column("pulls", "/base/ref"), json!(["main", "dual/WP-1", "dual/WP-2"]));
    for (number, method) in [(1, "squash"), (2, "rebase"), (3, "merge")] {
        assert_eq!(github.column("pulls", "/base/ref")[number - 1], "main");
        github.control("merge", json!({"number": number, "method": method}));
        github.dual("sync").expect(0);
    }
    assert_eq!(github.lanes(), "landed landed landed");
    let commits =
        github.dual(&format!("audit {start}..main --allow-unsealed --json")).expect(0).json()["commits"].take();
    let packages: Vec<_> = commits.as_array().unwrap().iter().filter_map(|commit| commit["package"].as_str()).collect();
    assert_eq!(packages[..3], ["WP-1", "WP-2", "WP-3"]);
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_seal_gets_one_pull_request_with_its_status() {
    let github = GitHub::with_a_pull_request();
    github.dual("submit").expect(0);
    let package = github.show("WP-1");
    assert_eq!(package["pull_request"], json!({"number": 1, "url": format!("{PAGE}/pull/1"), "state": "open"}));
    assert_eq!(github.column("pulls", "/head/sha"), json!([package["commit"]]));
    assert_eq!(github.column("statuses", "/commit"), json!([package["commit"]]));
    assert_eq!(github.column("statuses", "/status/state"), json!(["success"]));
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_lost_answer_makes_no_second_pull_request() {
    let github = GitHub::with_a_seal();
    github.control("fail", json!({"operation": "pulls/create", "status": 502, "afterwards": true}));
    github.dual("submit").expect(0);
    assert_eq!(github.answers_to("pulls/create"), [502]);
    assert_eq!(github.show("WP-1")["pull_request"]["number"], 1);
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_title_is_sent_as_it_is() {
    let github = GitHub::new();
    github.plan(&["scope: [src], commit_message: '@README {owner} :repo $(true) 日期'"]);
    github.dual("run --submit").expect(0);
    assert_holds(&github.column("pulls", "/title").to_string(), "README {owner} :repo $(true) 日期");
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_settings_for_a_terminal_do_not_reach_gh() {
    let github = GitHub::with_a_seal();
    for (name, value) in
        [("GH_FORCE_TTY", "80"), ("CLICOLOR_FORCE", "1"), ("GH_PAGER", "rev"), ("GH_HOST", "other.localhost")]
    {
        github.set_env(name, value);
    }
    github.dual("submit").expect(0);
    assert_eq!(github.column("pulls", "/number"), json!([1]));
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_the_token_reaches_no_agent_or_log() {
    let github = GitHub::new();
    github.plan_separate(1);
    github.set_env("GH_DEBUG", "api");
    let ran = github.dual("run --submit --verbose").expect(0).says("gh api");
    assert!(!ran.stderr.contains(TOKEN) && !ran.stdout.contains(TOKEN));
    assert!(github.exists("../out/env"));
    github.try_sh(&format!("grep -r {TOKEN} ../out .git packets")).expect(1);
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_closed_pull_request_cancels_its_package() {
    let github = GitHub::with_a_pull_request();
    github.control("close", json!({"number": 1}));
    github.dual("sync").expect(0);
    assert_eq!(github.lanes(), "cancelled");
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_cancelled_package_closes_its_pull_request() {
    let github = GitHub::with_a_pull_request();
    github.dual("cancel WP-1").expect(0);
    github.dual("sync").expect(0);
    assert_eq!(github.column("pulls", "/state"), json!(["closed"]));
    assert_holds(&github.column("conversation", "/body").to_string(), "cancelled");
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_comment_on_a_line_is_corrected_and_answered_once() {
    let github = GitHub::with_a_pull_request();
    let thread = github.review("maintainer", "CHANGES_REQUESTED", "Add another line.");
    let prompt = github.correction();
    assert_holds(&prompt, "src/WP-1:1");
    assert_holds(&prompt, "Add another line.");
    github.assert_sync_asks_for_nothing();
    assert_eq!(github.column("pulls", "/head/sha"), json!([github.show("WP-1")["commit"]]));
    assert_eq!(github.column("line_comments", "/in_reply_to_id"), json!([null, thread]));
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_later_comment_of_a_thread_is_answered_at_its_start() {
    let github = GitHub::with_a_pull_request();
    let thread = github.review("stranger", "COMMENTED", "Why?");
    let comments = json!([{"path": "src/WP-1", "line": 1, "body": "Say why.", "in_reply_to_id": thread}]);
    github.control("review", json!({"number": 1, "user": "tester", "comments": comments}));
    assert_holds(&github.correction(), "Say why.");
    assert_eq!(github.column("line_comments", "/in_reply_to_id"), json!([null, thread, thread]));
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_reply_goes_to_the_conversation_while_the_user_has_a_draft() {
    let github = GitHub::with_a_pull_request();
    github.review("maintainer", "COMMENTED", "Add another line.");
    github.review("tester", "PENDING", "Half a thought");
    github.correction();
    assert_eq!(github.column("conversation", "/user/login"), json!(["tester"]));
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_comments_that_ask_for_nothing_start_no_round() {
    let github = GitHub::with_a_pull_request();
    github.review("stranger", "CHANGES_REQUESTED", "A member, who may not push");
    github.control("comment", json!({"number": 1, "user": "coverage[bot]", "body": "A bot"}));
    github.review("tester", "PENDING", "A draft");
    github.control("resolve", json!({"thread": github.review("maintainer", "COMMENTED", "Resolved")}));
    for state in ["APPROVED", "DISMISSED"] {
        github.control("review", json!({"number": 1, "user": "maintainer", "state": state, "body": "Settled"}));
    }
    github.assert_sync_asks_for_nothing();
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_every_page_of_comments_is_read() {
    let github = GitHub::with_a_pull_request();
    github.control("pages", json!({"size": 2}));
    for _ in 0..3 {
        github.control("resolve", json!({"thread": github.review("maintainer", "COMMENTED", "Resolved long ago")}));
        github.control("comment", json!({"number": 1, "user": "stranger", "body": "From a stranger"}));
    }
    github.review("maintainer", "COMMENTED", "Last on a line");
    github.control("review", json!({"number": 1, "user": "maintainer", "body": "Last review"}));
    github.control("comment", json!({"number": 1, "user": "maintainer", "body": "Last remark"}));
    let prompt = github.correction();
    let found = ["Last on a line", "Last review", "Last remark", "Resolved long ago", "From a stranger"];
    assert_eq!(found.map(|words| prompt.contains(words)), [true, true, true, false, false], "{prompt}");
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_failed_job_is_corrected_with_its_log_and_annotations() {
    let github = GitHub::with_a_pull_request();
    let log = "\u{feff}2026-01-02T03:04:05.0000000Z \x1b[31merror\x1b[0m: two lines were expected\n";
    let annotation =
        json!({"path": "src/WP-1", "start_line": 1, "annotation_level": "failure", "message": "Too short"});
    let job = json!({"branch": "dual/WP-1", "conclusion": "failure", "log": log, "annotations": [annotation]});
    github.control("job", job);
    github.control("job", json!({"branch": "dual/WP-1", "workflow": "docs.yml", "conclusion": "success"}));
    github.control("job", json!({"branch": "main", "workflow": "docs.yml", "conclusion": "failure"}));
    let prompt = github.correction();
    for part in ["ci.yml / test", "error: two lines were expected", "src/WP-1:1: Too short"] {
        assert_holds(&prompt, part);
    }
    assert!(!prompt.contains("2026-01-02T"), "{prompt}");
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_failure_with_no_log_is_still_corrected() {
    let github = GitHub::with_a_pull_request();
    github.control("pages", json!({"size": 1}));
    github.control("job", json!({"branch": "dual/WP-1", "conclusion": "timed_out"}));
    let status = json!({"branch": "dual/WP-1", "context": "jenkins", "state": "error", "description": "3 tests fail"});
    github.control("status", status);
    let prompt = github.correction();
    assert_holds(&prompt, "ci.yml / test");
    assert_holds(&prompt, "3 tests fail");
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_failures_that_say_nothing_of_the_work_start_no_round() {
    let github = GitHub::with_a_pull_request();
    for job in [
        json!({"branch": "dual/WP-1", "workflow": "cancelled.yml", "conclusion": "cancelled"}),
        json!({"branch": "dual/WP-1", "workflow": "unpaid.yml", "conclusion": "failure", "started": false}),
        json!({"branch": "dual/WP-1", "workflow": "broken.yml", "conclusion": "failure"}),
        json!({"branch": "main", "workflow": "broken.yml", "conclusion": "failure"}),
    ] {
        github.control("job", job);
    }
    github.assert_sync_asks_for_nothing();
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_watch_sees_a_comment_after_a_full_page_that_has_not_changed() {
    let github = GitHub::with_a_pull_request();
    for _ in 0..100 {
        github.control("comment", json!({"number": 1, "user": "stranger", "body": "Me too"}));
    }
    let watch = github.start("run --submit --watch");
    wait_until("an unchanged answer", || github.answers_to("pulls/list-reviews").contains(&304));
    github.control("comment", json!({"number": 1, "user": "maintainer", "body": "Add another line."}));
    wait_until("the reply", || github.column("conversation", "/id").as_array().unwrap().len() == 102);
    github.control("merge", json!({"number": 1, "method": "squash", "deletes": true}));
    Ran::from(watch.wait_with_output().unwrap()).expect(0);
    assert_eq!(github.sh("git show main:src/WP-1"), "x\nx");
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_fork_gets_its_pull_request_with_no_status() {
    let github = GitHub::with_a_seal();
    github.use_a_fork();
    github.dual("submit").expect(0);
    assert_eq!(github.column("pulls", "/head/repo/full_name"), json!(["tester/app"]));
    assert_eq!(github.answers_to("repos/create-commit-status"), [404]);
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_fork_is_known_by_its_parent() {
    let github = GitHub::with_a_seal();
    github.use_a_fork();
    github.config("[forge]\nkind = 'github'\nurl = 'http://github.localhost'");
    github.sh("git branch --unset-upstream");
    github.dual("submit").expect(0);
    assert_eq!(github.column("pulls", "/head/repo/full_name"), json!(["tester/app"]));
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_fork_hears_only_the_reviewers_who_may_push() {
    let github = GitHub::with_a_seal();
    github.use_a_fork();
    github.dual("submit").expect(0);
    github.review("stranger", "COMMENTED", "From a stranger");
    github.review("maintainer", "COMMENTED", "From a maintainer");
    let prompt = github.correction();
    assert_eq!(["From a stranger", "From a maintainer"].map(|words| prompt.contains(words)), [false, true]);
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_short_rate_limit_is_waited_out() {
    let github = GitHub::with_a_seal();
    github.control("fail", json!({"operation": "pulls/create", "status": 403, "headers": {"retry-after": "1"}}));
    github.dual("submit").expect(0);
    assert_eq!(github.answers_to("pulls/create"), [403, 201]);
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_long_rate_limit_is_not_taken_for_a_lack_of_rights() {
    let github = GitHub::with_a_pull_request();
    github.review("maintainer", "COMMENTED", "Add another line.");
    let headers =
        json!({"date": "Thu, 01 Jan 1970 00:00:00 GMT", "x-ratelimit-remaining": "0", "x-ratelimit-reset": "1199"});
    let operation = "repos/get-collaborator-permission-level";
    github.control("fail", json!({"operation": operation, "status": 403, "headers": headers}));
    github.dual("sync --json").expect(3).says("forge-rate-limited").says("in 20 minutes");
    assert_holds(&github.correction(), "Add another line.");
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_the_wait_for_a_rate_limit_can_be_interrupted() {
    let github = GitHub::with_a_seal();
    github.control("fail", json!({"operation": "pulls/create", "status": 429}));
    let submit = github.start("submit");
    wait_until("the limit", || github.answers_to("pulls/create") == [429]);
    github.sh(&format!("kill -INT {}", submit.id()));
    Ran::from(submit.wait_with_output().unwrap()).expect(130);
    assert_eq!(github.answers_to("pulls/create"), [429]);
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_read_is_tried_twice_on_a_server_error() {
    let github = GitHub::with_a_pull_request();
    github.control("fail", json!({"operation": "pulls/get", "status": 502, "body": "<html>", "times": 3}));
    github.dual("sync --json").expect(3).says("forge-unreachable");
    github.assert_sync_asks_for_nothing();
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_server_that_is_down_uses_no_round() {
    let github = GitHub::new();
    github.plan_separate(1);
    github.control("down", json!({}));
    github.assert_run_fails_before_a_round("forge-unreachable", "run this again");
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_bad_token_uses_no_round() {
    let github = GitHub::new();
    github.plan_separate(1);
    for token in ["made-up-wrong-token", ""] {
        github.set_env("GH_TOKEN", token);
        github.assert_run_fails_before_a_round("forge-logged-out", "gh auth login --hostname github.localhost");
    }
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_missing_gh_uses_no_round() {
    let github = GitHub::new();
    github.plan_separate(1);
    github.sh("rm ../bin/gh");
    github.set_env("PATH", github.root.join("bin"));
    github.assert_run_fails_before_a_round("forge-logged-out", "install gh");
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_refusal_gives_the_reason_of_the_server() {
    let github = GitHub::with_a_seal();
    let body = json!({"message": "Repository was archived so is read-only."});
    github.control("fail", json!({"operation": "pulls/create", "status": 403, "body": body}));
    github.dual("submit --json").expect(3).says("forge-refused").says("was archived");
}

/// The planner drafts one package for each issue.
fn with_a_planner() -> GitHub {
    let github = GitHub::new();
    github.config(&format!("{FORGE}[roles]\nplanner = 'fake'"));
    let draft = "packages:\n- {title: Mend it, goal: It works., done_when: [ok], scope: src}";
    github.advisers(&[("planner", draft)], AGENT);
    github
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_an_issue_is_planned_with_the_comments_of_writers() {
    let github = with_a_planner();
    github.control("issue", json!({"user": "stranger", "title": "It is wrong", "body": "It should be good."}));
    github.control("comment", json!({"number": 1, "user": "stranger", "body": "From a stranger"}));
    github.control("comment", json!({"number": 1, "user": "maintainer", "body": "From a maintainer"}));
    github.dual(&format!("plan --issue {PAGE}/issues/1")).expect(0);
    let prompt = github.read("../out/planner.prompt");
    let found = ["It should be good.", "From a maintainer", "From a stranger"].map(|words| prompt.contains(words));
    assert_eq!(found, [true, true, false], "{prompt}");
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_an_issue_is_closed_after_a_merge_outside_the_default_branch() {
    let github = with_a_planner();
    github.sh("git checkout -qb release && git push -qu origin release");
    github.control("issue", json!({"user": "stranger", "title": "It is wrong", "body": "It should be good."}));
    github.dual("plan --issue 1").expect(0);
    github.dual("run --submit").expect(0);
    github.control("merge", json!({"number": 2, "method": "squash"}));
    github.dual("sync").expect(0);
    assert_eq!(github.column("issues", "/state_reason"), json!(["completed", null]));
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_pull_request_is_no_issue() {
    GitHub::with_a_pull_request().dual("plan --issue 1").expect(2).says("pull request");
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_a_label_is_matched_as_it_is_written() {
    let github = with_a_planner();
    github.control("pages", json!({"size": 1}));
    for labels in [json!([":repo {owner} & #1"]), json!(["a", "b"]), json!(["a,b"]), json!([":repo {owner} & #1"])] {
        github.control(
            "issue",
            json!({"user": "stranger", "title": "It is wrong", "body": "Mend it.", "labels": labels}),
        );
    }
    for (label, numbers) in [(":repo {owner} & #1", vec![1, 4]), ("a,b", vec![3])] {
        let issues = github.dual(&format!("plan --json --label '{label}'")).expect(0).json()["issues"].take();
        let planned: Vec<_> = issues.as_array().unwrap().iter().map(|issue| issue["number"].clone()).collect();
        assert_eq!(planned, numbers);
    }
}
