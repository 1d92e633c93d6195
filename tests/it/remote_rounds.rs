//! An agent's round on a worker: what travels, what comes back, and what stays where it is.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::adapters::FIELDS;
use crate::world::{GOOD_EDIT, World, assert_holds, until};

const PASSWORD: &str = "tulip-garden-walk";
/// Round 1 fails its gate, and a later one mends that.
const BAD_THEN_GOOD: &str = "[ $GIT_DUAL_ROUND = 1 ] && echo bad > src/value || echo good > src/value";
/// The first call leaves half of the work and waits. Any later one finishes it.
const STOPS_HALFWAY: &str = "if [ ! -e \"$OUT/halfway\" ]; then echo half > src/half; touch \"$OUT/halfway\"; \
                             exec sleep 600; fi; echo good > src/value";

/// Joined here, so that this file holds no token.
fn token() -> String {
    ["ghp", "_Lw83Kd0PqZ7mXv2RtY5nBc9HsJ4fGe6Ua1Di"].concat()
}

/// The runner is `on-any`, which notes its process and goes to `w1`, or to the worker that [`switch_to`] has named.
fn remote_with(settings: &str, package: &str, script: &str) -> World {
    let world = World::new();
    world.config(settings);
    world.use_workers(Some("any"), None);
    world.add_worker("w1");
    world.add_worker("w2");
    switch_to(&world, "w1");
    world.agent(script);
    world.plan(&[package]);
    world
}

fn remote(script: &str) -> World {
    remote_with("", "scope: [src]", script)
}

fn switch_to(world: &World, worker: &str) {
    world.script("../bin/on-any", &format!("echo $$ > \"$OUT/job\"; shift 2; exec on-{worker} git-dual \"$@\""));
}

/// Only the workers have `claude`. Each call costs a dollar, and notes its arguments and its prompt.
fn with_claude(settings: &str, script: &str) -> World {
    let world = remote_with(settings, "scope: [src], agent: claude", "");
    let result = json!({"type": "result", "subtype": "success", "session_id": "s1", "result": FIELDS.replace(r"\u000a", "\n"), "total_cost_usd": 1});
    let events =
        format!("{}\n{result}\n", json!({"type": "assistant", "session_id": "s1", "message": {"content": []}}));
    world.write("../out/events", events);
    let body = format!("echo \"$*\" > \"$OUT/arguments\"; cat > \"$OUT/prompt\"\n{script}\ncat \"$OUT/events\"");
    world.script("../out/bin/claude", &body);
    for worker in ["w1", "w2"] {
        let path = format!("../bin/on-{worker}");
        world.write(&path, world.read(&path).replace("PATH=\"$PATH\"", "PATH=\"$OUT/bin:$PATH\""));
    }
    world
}

fn round(world: &World) -> String {
    world.dual("handoff WP-1").expect(0);
    world.verdict()
}

fn depot(world: &World, worker: &str) -> String {
    world.sh(&format!("dirname \"$(find ../{worker} -path '*/jobs/*' -name .git -prune)\""))
}

fn objects_holding(world: &World, repository: &str, text: &str) -> String {
    world.sh(&format!("git -C {repository:?} cat-file --batch-all-objects --batch | grep -ac -- '{text}' || :"))
}

fn is_in_the_exchange(world: &World, text: &str) -> bool {
    objects_holding(world, &world.exchange().to_string_lossy(), text) != "0"
}

fn signal_the_job(world: &World, signal: Signal) {
    kill_process(Pid::from_raw(world.read("../out/job").trim().parse().unwrap()).unwrap(), signal).unwrap();
}

/// After the real job, `forgery` may change `$tree` and the file `message`, of which a new result is then made.
fn forge(world: &World, forgery: &str) {
    let script = format!(
        "on-w1 \"$@\"; export GIT_DIR=\"$4\"; ref=refs/dual/jobs/$5; cd \"$OUT\"\n\
         tree=$(git rev-parse $ref^{{tree}}); git log -1 --format=%B $ref > message\n\
         blob=$(echo x | git hash-object -w --stdin)\n\
         add() {{ tree=$( (git ls-tree $tree; printf '%s\\t%s\\n' \"$1\" \"$2\") | git mktree --missing); }}\n\
         {forgery}\ngit update-ref $ref $(git commit-tree -p $ref^ $tree < message)"
    );
    world.script("../bin/on-any", &script);
}

#[test]
fn a_round_on_a_worker_lands_and_leaves_nothing_behind() {
    let world = remote(&format!("pwd > \"$OUT/folder\"; git log --format=%s > \"$OUT/history\"; {GOOD_EDIT}"));
    assert_eq!(world.dual("handoff WP-1 --json").expect(0).json()["worktree"], json!(null));
    assert_holds(&world.read("../out/folder"), "/w1/");
    assert_eq!(world.read("../out/history"), "Start\n");
    world.dual("log WP-1").says("output of fake in round 1 on w1").says("Evidence: all tests pass");
    world.dual("run --land").expect(0);
    assert_eq!(world.read("src/value"), "good\n");
    assert_eq!(world.refs_in_exchange(), "");
    assert_eq!(world.sh("find ../home -name 'work-*'"), "");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_correction_resumes_on_the_same_worker_and_gets_everything_on_another() {
    let world =
        with_claude("", "echo $GIT_DUAL_ROUND >> ignored; cp ignored \"$OUT\"; echo bad$GIT_DUAL_ROUND > src/value");
    world.dual("handoff WP-1").expect(0);
    world.dual("verify WP-1").expect(1);
    world.dual("handoff WP-1").expect(0);
    assert_holds(&world.read("../out/arguments"), "--resume s1");
    assert!(world.read("../out/prompt").starts_with("# Correction"));
    assert_eq!(world.read("../out/ignored"), "1\n2\n");

    switch_to(&world, "w2");
    world.dual("reopen WP-1 --why Again").expect(0);
    world.dual("handoff WP-1").expect(0);
    assert!(!world.read("../out/arguments").contains("--resume"));
    assert_holds(&world.read("../out/prompt"), "## Goal");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn an_agent_that_home_lacks_is_paid_for_once_and_has_no_examiner() {
    let world = with_claude("", GOOD_EDIT);
    assert_eq!(round(&world), "sealed");
    assert_eq!(world.show("WP-1")["usage"]["cost_usd"], 1.0);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_stop_at_the_budget_blocks_the_package() {
    let stop =
        r#"echo '{"type":"result","subtype":"error_max_budget_usd","is_error":true,"total_cost_usd":2.5}'; exit 1"#;
    let world = with_claude("budget_usd = 2", stop);
    world.dual("handoff WP-1").expect(1).says("it has cost $2.50");
    assert_holds(&world.read("../out/arguments"), "--max-budget-usd");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn the_next_agent_takes_over_from_one_that_the_worker_lacks() {
    let world = remote(GOOD_EDIT);
    world.write(
        ".dual-brain/config.toml",
        world.read(".dual-brain/config.toml").replacen("'fake'", "['codex', 'fake']", 1),
    );
    world.dual("handoff WP-1").expect(0).says("on w1, the agent codex is not installed").says("fake takes over");
    assert_eq!(world.show("WP-1")["round"], 1);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn the_log_that_a_correction_names_can_be_read_on_the_worker() {
    let reads = "file=$(sed -n 's/^Full output: `\\(.*\\)`/\\1/p'); echo \"$file\" > \"$OUT/named\"; cat \"$file\" > \"$OUT/read\"";
    let world = remote(&format!("{reads}; {BAD_THEN_GOOD}"));
    round(&world);
    assert_eq!(round(&world), "sealed");
    assert_holds(&world.read("../out/named"), "/w1/");
    assert_holds(&world.read("../out/read"), "not ok 1 - value_is_good");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_persons_edit_travels_and_their_worktree_shows_what_came_back() {
    let world = remote("cp src/mine src/value");
    world.dual("handoff WP-1 --manual").expect(0);
    let worktree = world.worktree("WP-1");
    world.write(worktree.join("src/mine"), "by hand\n");
    world.dual("handoff WP-1").expect(0);
    assert_eq!(world.read(worktree.join("src/value")), "by hand\n");
    assert_eq!(world.verdict(), "sealed");
    assert_eq!(world.sh("git show dual/WP-1:src/value"), "by hand");
}

#[test]
fn work_in_place_stays_at_home() {
    let world = remote(GOOD_EDIT);
    world.dual("handoff WP-1 --in-place").expect(0);
    assert_eq!(world.read("src/value"), "good\n");
    assert!(!world.exists("../out/job"));
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn the_set_up_and_the_copied_files_are_the_workers_own() {
    let settings = "[worktree]\nsetup = ['echo made > made']\ncopy = ['.env']";
    let world = remote_with(settings, "scope: [src]", &format!("cat made .env > \"$OUT/seen\"; {BAD_THEN_GOOD}"));
    world.write(".env", "PLACE=home\n");
    round(&world);
    assert_eq!(world.read("../out/seen"), "made\n");
    world.write(depot(&world, "w1") + "/.env", "PLACE=worker\n");
    assert_eq!(round(&world), "sealed");
    assert_eq!(world.read("../out/seen"), "made\nPLACE=worker\n");
    assert_eq!(world.sh("git diff --name-only main dual/WP-1"), "src/value");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_new_file_in_a_tracked_folder_with_the_name_of_a_cache_comes_home() {
    let world = remote("echo good > src/value; echo new > src/node_modules/added");
    world.write("src/node_modules/vendored", "old\n");
    world.sh("git add src && git commit -qm Vendor");
    assert_eq!(round(&world), "sealed");
    assert_eq!(world.sh("git show dual/WP-1:src/node_modules/added"), "new");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn an_ignored_source_file_is_reported_and_reaches_the_next_worker() {
    let first = "mkdir ignored; echo 'x = 1' > ignored/util.py; echo 'import ignored.util' > src/a.py";
    let world = remote(&format!("if [ $GIT_DUAL_ROUND = 1 ]; then {first}; else mv ignored/util.py src; fi"));
    assert_holds(&round(&world), "ignored-source");
    switch_to(&world, "w2");
    assert_holds(&round(&world), "sealed");
    assert_eq!(world.sh("git show dual/WP-1:src/util.py"), "x = 1");
}

#[test]
fn the_guard_and_the_rules_catch_what_they_catch_at_home() {
    let script = "\"$REAL_GIT\" update-index --assume-unchanged test.sh; mkdir .verify; echo x > .verify/extra.sh";
    let world = remote_with("guard = 'watch'", "scope: ['**']", script);
    let verdict = round(&world);
    assert_holds(&verdict, "git-touched");
    assert_holds(&verdict, "protected-path");
}

#[test]
fn a_secret_stays_on_the_worker_and_is_reported() {
    let writes = format!("echo 'key {0}' > src/key; printf '\\0 {0}' > src/data.bin; echo {0}", token());
    let world =
        remote(&format!("if [ $GIT_DUAL_ROUND = 1 ]; then {writes}; else rm src/key src/data.bin; {GOOD_EDIT}; fi"));
    assert_eq!(round(&world), "correction secret secret");
    assert_holds(&world.read("packets/WP-1/correction-1.md"), "secret at `src/key:1`");
    assert!(!is_in_the_exchange(&world, &token()));
    assert_eq!(round(&world), "sealed");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_waiver_brings_the_text_home_intact() {
    let world = remote(&format!("echo 'key {}' > src/key", token()));
    round(&world);
    world.dual("verify WP-1 --accept secret --why 'A sample'").expect(0);
    assert_eq!(world.sh("git show dual/WP-1:src/key"), format!("key {}", token()));
    assert_eq!(world.refs_in_exchange(), "");
}

#[test]
fn a_waiver_does_not_seal_a_marker() {
    let world = remote(&format!("[ -e src/key ] || echo 'key {}' > src/key", token()));
    round(&world);
    switch_to(&world, "w2");
    world.dual("verify WP-1 --accept secret --why 'A sample'").expect(1).says("stayed on a worker");
    switch_to(&world, "w1");
    assert_eq!(round(&world), "sealed");
    assert_eq!(world.sh("git show dual/WP-1:src/key"), format!("key {}", token()));
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_brief_that_allows_secrets_lets_samples_through_and_no_login_of_the_worker() {
    let script = format!("echo {} > src/sample; [ $GIT_DUAL_ROUND = 1 ] || cp .env src/login", token());
    let world = remote_with("[worktree]\ncopy = ['.env']", "scope: [src], allow: [secret]", &script);
    assert_eq!(round(&world), "sealed");
    assert_eq!(world.sh("git show dual/WP-1:src/sample"), token());
    world.write(depot(&world, "w1") + "/.env", format!("DB_PASSWORD={PASSWORD}\n"));
    world.dual("reopen WP-1 --why More").expect(0);
    assert_eq!(round(&world), "correction redacted");
    assert!(!is_in_the_exchange(&world, PASSWORD));
}

#[test]
fn a_secret_in_an_attempt_stays_at_home_and_is_still_there_afterwards() {
    let world = remote("mv src/settings src/moved; echo more >> src/moved");
    world.write(".env", format!("DB_PASSWORD={PASSWORD}\n"));
    world.dual("handoff WP-1 --manual").expect(0);
    let worktree = world.worktree("WP-1");
    world.write(worktree.join("src/settings"), format!("db {PASSWORD}\n"));
    assert_eq!(round(&world), "correction secret");
    assert!(!is_in_the_exchange(&world, PASSWORD));
    assert_eq!(world.read(worktree.join("src/moved")), format!("db {PASSWORD}\nmore\n"));
}

#[test]
fn a_credential_in_the_agents_settings_is_not_sent() {
    let world = remote(GOOD_EDIT);
    let config = world.read(".dual-brain/config.toml");
    world.write(
        ".dual-brain/config.toml",
        config.replace("[agents.fake]", &format!("[agents.fake]\nargs = ['{}']", token())),
    );
    world.dual("handoff WP-1").expect(2).says("[agents.fake]").says("holds a credential");
    assert!(!is_in_the_exchange(&world, "Start"));
}

#[test]
fn held_out_tests_and_receipts_never_travel() {
    let script = "if [ $GIT_DUAL_ROLE = examiner ]; then mkdir -p tests\n\
                  echo 'grep -q good src/value && echo ok 2 - unseen || { echo not ok 2 - unseen; exit 1; } # zebra' > tests/held.sh\n\
                  echo '1. new: unseen'; exit; fi\n\
                  case $GIT_DUAL_ROUND in 1) echo other;; 2) echo good;; *) echo good too;; esac > src/value";
    let world = remote_with("[roles]\nexaminer = 'fake'", "scope: [src]", script);
    world.write("test.sh", "echo ok 1 - own; for file in tests/*.sh; do [ ! -e $file ] || . ./$file; done\n");
    world.sh("git commit -qam Runner");
    assert_holds(&round(&world), "held-out-failed");
    assert_holds(&round(&world), "sealed");
    assert_holds(&world.sh("git notes --ref=dual show dual/WP-1"), "zebra");
    world.dual("reopen WP-1 --why More").expect(0);
    world.dual("handoff WP-1").expect(0);

    assert!(is_in_the_exchange(&world, "good too"));
    assert!(!is_in_the_exchange(&world, "zebra"));
    assert_eq!(objects_holding(&world, &depot(&world, "w1"), "zebra"), "0");
    assert_eq!(world.try_sh("grep -rl zebra ../w1").stdout, "");
}

#[test]
fn a_tree_that_no_snapshot_could_give_is_refused() {
    let world = remote(GOOD_EDIT);
    for forgery in [
        "add \"100644 blob $blob\" .git",
        "add \"100644 blob $blob\" ..",
        "add \"160000 commit $(git rev-parse $ref^)\" lib",
    ] {
        forge(&world, forgery);
        let ran = world.dual("handoff WP-1 --json").expect(3);
        assert_eq!(ran.json()["error"]["kind"], "bad-result", "{forgery}");
        assert_eq!(world.show("WP-1")["attempt"], json!(null));
        assert_eq!(world.refs_in_exchange(), "");
    }
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_false_cost_session_or_finding_is_dropped() {
    let world = with_claude("", GOOD_EDIT);
    let finding = json!({"severity": "note", "rule": "git-touched", "path": "../../x", "message": "odd\u{1b}[2J", "advice": "", "log": "/x"});
    let edits = [
        r#"s|"cost_usd":1.0|"cost_usd":-5|g"#.to_owned(),
        r#"s|"id":"s1"|"id":"--odd"|"#.to_owned(),
        format!(r#"s|"guard_findings":\[\]|"guard_findings":[{}]|"#, finding.to_string().replace('\\', "\\\\")),
    ];
    world.write("../out/edits", edits.join("\n"));
    forge(&world, "sed -f edits message > edited; mv edited message");
    assert_eq!(round(&world), "correction git-touched");
    let shown = world.show("WP-1");
    assert_eq!(shown["usage"]["cost_usd"], json!(null));
    assert_eq!((&shown["findings"][0]["path"], &shown["findings"][0]["message"]), (&json!(null), &json!("odd")));
    world.dual("handoff WP-1").expect(0);
    assert!(!world.read("../out/arguments").contains("--resume"));
}

#[test]
fn a_job_that_is_stopped_on_its_worker_is_followed_by_another_in_the_same_round() {
    let world = remote(STOPS_HALFWAY);
    let run = world.start("run");
    world.wait_for("halfway");
    switch_to(&world, "w2");
    signal_the_job(&world, Signal::TERM);
    assert!(run.wait_with_output().unwrap().status.success());
    assert_eq!(world.sh("git show dual/WP-1:src/half"), "half");
    assert_eq!(world.show("WP-1")["round"], 1);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_killed_job_is_tried_again_in_the_worktree_that_it_held() {
    let world = remote(STOPS_HALFWAY);
    let run = world.start("run");
    world.wait_for("halfway");
    signal_the_job(&world, Signal::KILL);
    assert!(run.wait_with_output().unwrap().status.success());
    world.dual("log WP-1").says("lost 1 try");
    assert_eq!(world.sh("find ../w1 -path '*/worktrees/*' -name 'work-2*'"), "");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn cancel_stops_the_agent_and_keeps_its_files() {
    let world = remote(STOPS_HALFWAY);
    let handoff = world.start("handoff WP-1");
    world.wait_for("halfway");
    world.dual("cancel WP-1").expect(0);
    handoff.wait_with_output().unwrap();
    world.dual("diff WP-1").says("+half");
    assert_eq!(world.refs_in_exchange(), "");
}

/// Kills `handoff` while its job is at work. The job has no caller to miss, as under an engine, and then finishes.
fn outlive_a_handoff(world: &World) {
    let runner = "echo \"$4\" > \"$OUT/exchange\"; echo $5 > \"$OUT/name\"; touch \"$OUT/sent\"";
    world.script("../bin/on-any", &format!("{runner}; {}", until("false")));
    let mut handoff = world.start("handoff WP-1");
    world.wait_for("sent");
    handoff.kill().unwrap();
    handoff.wait().unwrap();
    world.sh("on-w1 git dual job \"$(cat \"$OUT/exchange\")\" $(cat \"$OUT/name\")");
    switch_to(world, "w1");
}

#[test]
fn a_restarted_run_takes_the_outcome_of_its_job() {
    let world = with_claude("", &format!("echo x >> \"$OUT/calls\"; {GOOD_EDIT}"));
    outlive_a_handoff(&world);
    world.dual("run").expect(0).says("attaching");
    assert_eq!(world.read("../out/calls"), "x\n");
    assert_eq!(world.show("WP-1")["usage"]["cost_usd"], 1.0);
    assert_eq!(world.refs_in_exchange(), "");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn what_the_user_adds_while_a_job_is_out_still_reaches_an_agent() {
    let world = remote("cat > \"$OUT/prompt\"; echo x >> src/value");
    outlive_a_handoff(&world);
    world.write("packets/WP-1/brief.md", world.read("packets/WP-1/brief.md").replace("It works.", "It sings."));
    world.dual("handoff WP-1").expect(0);
    assert_holds(&world.read("../out/prompt"), "It sings.");
    world.dual("diff WP-1").says("+x\n+x");
}

/// As [`remote_with`], and the gates run on `w2`.
fn with_remote_gates(package: &str, script: &str) -> World {
    let world = remote_with("", package, script);
    let runner = "gate_runner = ['on-w2', 'git', 'dual', 'job', '{exchange}', '{job}']\n";
    world.write(".dual-brain/config.toml", world.read(".dual-brain/config.toml") + runner);
    world
}

#[test]
fn a_login_that_a_round_has_kept_at_home_goes_to_no_gate_worker_until_it_is_accepted() {
    let world = with_remote_gates("scope: [src], allow: [secret]", "echo built > src/build.log");
    world.write(".env", format!("DB_PASSWORD={PASSWORD}\n"));
    world.dual("handoff WP-1 --manual").expect(0);
    world.write(world.worktree("WP-1").join("src/settings"), format!("db {PASSWORD}\n"));
    assert_eq!(round(&world), "correction secret");
    assert!(!is_in_the_exchange(&world, PASSWORD));
    world.dual("verify WP-1 --accept secret --why 'It is public'").expect(0);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_gate_workers_log_reaches_the_agent_on_another_worker() {
    let reads = "file=$(sed -n 's/^Full output: `\\(.*\\)`/\\1/p'); cat \"$file\" > \"$OUT/read\"";
    let world = with_remote_gates("scope: [src]", &format!("{reads}; {BAD_THEN_GOOD}"));
    world.dual("run --land").expect(0);
    assert_holds(&world.read("../out/read"), "not ok 1 - value_is_good");
    assert_eq!(world.read("src/value"), "good\n");
    assert_eq!(world.refs_in_exchange(), "");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_handoff_to_someone_else_rescues_the_files_of_a_job_that_is_out() {
    let world = remote(GOOD_EDIT);
    outlive_a_handoff(&world);
    world.dual("handoff WP-1 --manual").expect(0).says("refs/dual/rescued/1");
    assert_eq!(world.sh("git show refs/dual/rescued/1:src/value"), "good");
    assert_eq!(world.refs_in_exchange(), "");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_round_that_is_still_out_gets_no_verdict() {
    let world = remote(GOOD_EDIT);
    outlive_a_handoff(&world);
    world.dual("verify WP-1").expect(2).says("git dual run WP-1");
    assert_eq!(round(&world), "sealed");
    assert_eq!(world.show("WP-1")["round"], 1);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_report_that_the_packet_names_keeps_its_path_on_the_worker() {
    let world = World::new();
    world.use_workers(Some("w1"), None);
    let notes = "grep -o '/references/[^ ]*md' >> \"$OUT/named\"";
    world.agent(&format!("if [ $GIT_DUAL_PACKAGE = WP-2 ]; then {notes}; {BAD_THEN_GOOD}; fi"));
    world.plan(&["scope: read-only", "scope: [src], depends_on: [WP-1]"]);
    world.dual("run").expect(0);
    let named = world.read("../out/named");
    let paths: Vec<_> = named.lines().collect();
    assert_eq!(paths.len(), 2, "{named}");
    assert_eq!(paths[0], paths[1]);
}
