//! `submit` and `sync` with a remote that is only git: branches, stacks, and the commits of others.

use crate::world::{OWN_FILE, World, assert_holds, barrier};

const STACKED: [&str; 2] = ["scope: [src/WP-1]", "scope: [src/WP-2], depends_on: [WP-1]"];

/// `../origin.git` is the remote, and `../mate` a teammate's clone of it.
fn with_remote() -> World {
    let world = World::new();
    world.agent(OWN_FILE);
    world.sh("git init -q --bare ../origin.git && git remote add origin ../origin.git && git push -qu origin main");
    world.sh("git clone -q -c user.name=Mate ../origin.git ../mate");
    world
}

fn submitted(packages: &[&str]) -> World {
    let world = with_remote();
    world.plan(packages);
    world.dual("run --submit").expect(0);
    world
}

fn on_the_remote(world: &World, command: &str) -> String {
    world.sh(&format!("git -C ../origin.git {command}"))
}

/// Returns the commit that the teammate pushed.
fn mate_commits(world: &World, branch: &str, script: &str) -> String {
    world.sh(&format!(
        "cd ../mate && git fetch -q && git checkout -q --detach origin/{branch} && ({script}) > /dev/null && git add -A && \
         git commit -q --allow-empty -m 'By a teammate' && git push -q origin HEAD:refs/heads/{branch} && git rev-parse HEAD"
    ))
}

fn mate_squashes(world: &World, branch: &str) {
    mate_commits(world, "main", &format!("git merge --squash origin/{branch}"));
}

fn has_ancestor(world: &World, branch: &str, commit: &str) -> bool {
    world.try_sh(&format!("git -C ../origin.git merge-base --is-ancestor {commit} {branch}")).code == 0
}

#[test]
fn a_plain_remote_gets_the_seal_with_its_receipt_and_the_user_gets_the_text() {
    let world = with_remote();
    world.plan(&STACKED);
    world.dual("run").expect(0);
    let answer = world.dual("submit WP-1 --json").expect(0).json();
    assert_holds(answer["branches"][0]["body"].as_str().unwrap(), "**WP-1** Task 1");
    assert_eq!(on_the_remote(&world, "rev-parse dual/WP-1"), world.sh("git rev-parse dual/WP-1"));
    assert_eq!(on_the_remote(&world, "notes --ref=dual list").lines().count(), 1, "WP-2 was not to leave");
}

#[test]
fn a_dry_run_sends_nothing() {
    let world = with_remote();
    world.plan(&STACKED);
    world.dual("run").expect(0);
    let before = on_the_remote(&world, "for-each-ref");
    let answer = world.dual("submit --dry-run --json").expect(0).json();
    let second = &answer["branches"][1];
    assert_eq!(second["base"], "dual/WP-1");
    assert_eq!(second["commits"][0]["files"][0], "src/WP-2");
    assert_eq!(second["commits"][0]["receipt"]["package"], "WP-2");
    assert_eq!(on_the_remote(&world, "for-each-ref"), before);
    assert_eq!(world.show("WP-1")["next"], "git dual land WP-1");
}

#[test]
fn submitting_again_moves_nothing() {
    let world = submitted(&STACKED);
    mate_commits(&world, "main", "echo more >> README");
    let before = on_the_remote(&world, "for-each-ref");
    world.dual("submit").expect(0);
    world.dual("sync").expect(0);
    assert_eq!(on_the_remote(&world, "for-each-ref"), before);
}

#[test]
fn land_leaves_alone_what_others_are_reviewing() {
    let world = submitted(&STACKED[..1]);
    world.dual("land").expect(0);
    assert_eq!(world.lanes(), "done");
}

#[test]
fn a_child_moves_onto_the_target_once_its_parent_is_squashed() {
    let world = submitted(&STACKED);
    mate_squashes(&world, "dual/WP-1");
    world.dual("sync").expect(0);
    assert_eq!(world.lanes(), "landed done");
    assert_eq!(on_the_remote(&world, "rev-parse dual/WP-2^"), on_the_remote(&world, "rev-parse main"));
    assert_eq!(world.sh("git rev-parse main origin/main | uniq"), on_the_remote(&world, "rev-parse main"));
}

#[test]
fn a_merge_counts_where_the_local_branch_cannot_follow() {
    let world = with_remote();
    world.plan(&STACKED);
    world.dual("run WP-1 --submit").expect(0);
    world.sh("echo private > mine && git add mine && git commit -qm Mine");
    mate_squashes(&world, "dual/WP-1");
    world.dual("run --submit").expect(0).says("main has commits that origin lacks");
    assert_eq!(world.lanes(), "landed done");
    assert_holds(&world.read("../out/WP-2"), "WP-1");
}

#[test]
fn the_users_unpushed_commits_stay_at_home() {
    let world = with_remote();
    world.sh("echo private > mine && git add mine && git commit -qm Mine");
    world.plan(&STACKED);
    world.dual("run --submit").expect(0);
    assert_eq!(on_the_remote(&world, "log --format=%s main..dual/WP-2"), "Task 2\nTask 1");
}

#[test]
fn work_that_needs_unpushed_commits_uses_no_round() {
    let world = with_remote();
    world.sh("echo private > mine && git add mine && git commit -qm Mine");
    world.plan(&["scope: [src/WP-1], checks: ['test -f mine -a -f src/WP-1']"]);
    assert_eq!(world.dual("run --submit --json").expect(3).json()["error"]["kind"], "not-pushed");
    world.sh("git push -q");
    world.dual("submit").expect(0);
    assert_eq!(world.show("WP-1")["round"], 1);
}

#[test]
fn a_package_with_two_parents_gets_a_base_of_its_own_until_one_is_merged() {
    let world = submitted(&["scope: [src/WP-1]", "scope: [src/WP-2]", "scope: [src/WP-3], depends_on: [WP-1, WP-2]"]);
    let bases = || on_the_remote(&world, "for-each-ref --format='%(refname)' 'refs/heads/dual/WP-3-on-*'");
    assert_eq!(on_the_remote(&world, &format!("diff --name-only {}...dual/WP-3", bases())), "src/WP-3");
    mate_squashes(&world, "dual/WP-1");
    mate_squashes(&world, "dual/WP-2");
    world.dual("sync").expect(0);
    assert_eq!(bases(), "");
    assert_eq!(on_the_remote(&world, "log --format=%s main..dual/WP-3"), "Task 3");
}

#[test]
fn together_makes_one_branch_that_one_squash_lands() {
    let world = with_remote();
    world.plan_separate(3);
    world.dual("run --submit --together").expect(0);
    let branch = on_the_remote(&world, "for-each-ref --format='%(refname:short)' refs/heads/dual");
    assert_eq!(on_the_remote(&world, &format!("log --format=%s main..{branch}")), "Task 3\nTask 2\nTask 1");
    mate_squashes(&world, &branch);
    world.dual("sync").expect(0);
    assert_eq!(world.lanes(), "landed landed landed");
}

#[test]
fn a_teammates_commit_is_verified_as_it_is() {
    let world = submitted(&STACKED[..1]);
    let theirs = mate_commits(&world, "dual/WP-1", "echo outside the scope >> README");
    world.dual("submit").expect(0);
    assert_eq!(on_the_remote(&world, "rev-parse dual/WP-1"), theirs);
    assert_eq!(world.show("WP-1")["commit"], theirs);
    assert_holds(&on_the_remote(&world, &format!("notes --ref=dual show {theirs}")), "by Mate: By a teammate");
}

#[test]
fn a_teammates_commit_outlives_a_correction_that_was_under_way() {
    let world = submitted(&STACKED[..1]);
    world.dual("reopen WP-1 --why more").expect(0);
    let theirs = mate_commits(&world, "dual/WP-1", "echo theirs >> README");
    world.dual("run --submit").expect(0);
    world.dual("reopen WP-1 --why 'and more'").expect(0);
    world.dual("run --submit").expect(0);
    assert!(has_ancestor(&world, "dual/WP-1", &theirs));
    assert_holds(&on_the_remote(&world, "show dual/WP-1:README"), "theirs");
    assert_eq!(on_the_remote(&world, "show dual/WP-1:src/WP-1"), "x\nx\nx");
}

#[test]
fn a_teammates_commit_that_fails_is_corrected_on_top() {
    let world = submitted(&["scope: [src]"]);
    let theirs = mate_commits(&world, "dual/WP-1", "echo bad > src/value; echo kept > src/theirs");
    world.dual("submit").expect(1).says("command-failed");
    world.agent("echo good > src/value");
    world.dual("run --submit").expect(0);
    assert!(has_ancestor(&world, "dual/WP-1", &theirs));
    assert_eq!(on_the_remote(&world, "show dual/WP-1:src/theirs dual/WP-1:src/value"), "kept\ngood");
}

#[test]
fn what_a_teammate_merged_in_from_the_target_is_not_the_packages() {
    for flags in ["", "--together"] {
        let world = with_remote();
        world.plan(&STACKED);
        world.dual(&format!("run --submit {flags}")).expect(0);
        let branch = on_the_remote(&world, "for-each-ref --format='%(refname:short)' refs/heads/dual | tail -1");
        mate_commits(&world, "main", "echo newer > other");
        let theirs = mate_commits(&world, &branch, "git merge --no-commit origin/main 2>&1");
        world.dual("sync").expect(0);
        assert!(has_ancestor(&world, &branch, &theirs), "{flags}");
        assert_eq!(on_the_remote(&world, &format!("show {branch}:other")), "newer", "{flags}");
        assert!(!world.dual("diff WP-2").stdout.contains("newer"), "{flags}");
    }
}

#[test]
fn a_teammates_own_package_of_the_same_number_keeps_its_branch() {
    let world = with_remote();
    world.sh("git push -q origin main:refs/heads/dual/WP-1");
    let theirs = mate_commits(&world, "dual/WP-1", "echo theirs > src/theirs");
    world.plan(&STACKED[..1]);
    world.dual("run").expect(0);
    let answer = world.dual("submit --json").expect(0).json();
    assert_holds(answer["branches"][0]["branch"].as_str().unwrap(), "dual/WP-1-");
    assert_eq!(on_the_remote(&world, "rev-parse dual/WP-1"), theirs);
}

#[test]
fn a_seal_that_was_pushed_by_hand_is_replaced() {
    let world = with_remote();
    world.plan(&STACKED[..1]);
    world.sh("git dual run && git push -q origin dual/WP-1 && git dual reopen WP-1 --why more");
    world.dual("run --submit").expect(0);
    assert_eq!(on_the_remote(&world, "log --format=%s main..dual/WP-1"), "Task 1");
    assert_eq!(on_the_remote(&world, "show dual/WP-1:src/WP-1"), "x\nx");
}

#[test]
fn a_branch_that_takes_no_forced_push_only_grows() {
    let world = submitted(&STACKED[..1]);
    on_the_remote(&world, "config receive.denyNonFastForwards true");
    let first = on_the_remote(&world, "rev-parse dual/WP-1");
    mate_commits(&world, "main", "echo newer > other");
    world.dual("reopen WP-1 --why more").expect(0);
    world.dual("run --submit").expect(0);
    assert!(has_ancestor(&world, "dual/WP-1", &first));
    assert_eq!(on_the_remote(&world, "diff --name-only main...dual/WP-1"), "src/WP-1");
    world.dual("audit main..dual/WP-1").expect(0);
}

#[test]
fn a_correction_that_changes_nothing_pushes_nothing() {
    let world = submitted(&STACKED);
    let before = on_the_remote(&world, "for-each-ref refs/heads");
    world.agent("true");
    world.set_env("GIT_COMMITTER_DATE", "2040-01-01T00:00:00Z");
    world.dual("reopen WP-1 --why 'look again'").expect(0);
    world.dual("run --submit").expect(0);
    assert_eq!(on_the_remote(&world, "for-each-ref refs/heads"), before);
}

#[test]
fn a_conflict_with_the_moved_target_is_corrected_there() {
    let world = submitted(&STACKED[..1]);
    mate_commits(&world, "main", "echo theirs > src/WP-1");
    world.dual("sync").expect(0).says("merge-conflict");
    world.agent("printf 'theirs\\nx\\n' > src/WP-1");
    world.dual("run --submit").expect(0);
    assert_eq!(on_the_remote(&world, "rev-parse dual/WP-1^"), on_the_remote(&world, "rev-parse main"));
}

#[test]
fn a_branch_that_was_deleted_without_a_merge_cancels_its_package() {
    let world = submitted(&STACKED[..1]);
    on_the_remote(&world, "branch -D dual/WP-1");
    world.dual("sync").expect(0).says("was deleted on the remote");
    assert_eq!(world.lanes(), "cancelled");
    world.sh("git dual reopen WP-1 && git dual run --submit");
    assert_eq!(on_the_remote(&world, "log --format=%s main..dual/WP-1"), "Task 1");
}

#[test]
fn a_rejected_push_uses_no_round() {
    let world = with_remote();
    world.script("../origin.git/hooks/update", "case $1 in refs/heads/*) echo 'no such names here'; exit 1; esac");
    world.plan(&STACKED);
    let ran = world.dual("run --submit --json").expect(3).says("no such names here");
    assert_eq!(ran.json()["error"]["kind"], "push-rejected");
    world.sh("rm ../origin.git/hooks/update");
    assert_eq!(world.dual("run --submit --json").expect(0).json()["summary"]["rounds"], 0);
    assert_eq!(on_the_remote(&world, "log --format=%s main..dual/WP-2"), "Task 2\nTask 1");
}

#[test]
fn a_remote_that_is_down_stops_a_run_before_its_first_round() {
    let world = with_remote();
    world.plan(&STACKED[..1]);
    world.sh("mv ../origin.git ../away.git");
    world.dual("run --submit").expect(3).says("hint:");
    assert_eq!(world.show("WP-1")["round"], 0);
}

#[test]
fn our_own_pushes_are_not_blamed_on_an_agent_that_works_meanwhile() {
    let world = with_remote();
    let pushed = crate::world::until("[ -e \"$OUT/pushed\" ]");
    world.agent(&format!("{OWN_FILE}; {}; [ $GIT_DUAL_PACKAGE = WP-1 ] || {{ {pushed}; }}", barrier("both", 2)));
    world.script("../origin.git/hooks/post-receive", "if grep -q refs/heads/dual; then : > \"$OUT/pushed\"; fi");
    world.plan_separate(2);
    world.dual("run --submit").expect(0);
    assert!(!world.show("WP-2")["findings"].to_string().contains("outside-change"));
}

#[test]
fn a_watch_ends_when_all_is_merged() {
    let world = with_remote();
    world.config("notify = 'cat >> \"$OUT/notices\"'");
    world.plan(&STACKED[..1]);
    let watch = world.start("run --submit --watch");
    world.wait_for("notices");
    mate_squashes(&world, "dual/WP-1");
    crate::world::Ran::from(watch.wait_with_output().unwrap()).expect(0);
    assert_eq!(world.lanes(), "landed");
    assert_eq!(crate::notify::events(&world), ["needs-review", "run-ended"]);
}

#[test]
fn what_a_teammate_amended_away_stays_away() {
    let world = with_remote();
    world.agent("echo x > src/$GIT_DUAL_PACKAGE; echo x > src/$GIT_DUAL_PACKAGE.extra");
    world.plan(&["scope: ['src/WP-1*']", "scope: ['src/WP-2*']"]);
    world.dual("run --submit --together").expect(0);
    let branch = on_the_remote(&world, "for-each-ref --format='%(refname:short)' refs/heads/dual");
    world.sh(&format!(
        "cd ../mate && git fetch -q && git checkout -q {branch} && git rm -q src/WP-2.extra && \
         git commit -q --amend --no-edit && git push -qf"
    ));
    world.dual("sync").expect(0);
    assert_eq!(on_the_remote(&world, &format!("rev-parse {branch}")), world.sh("git -C ../mate rev-parse HEAD"));
}

#[test]
fn a_teammates_commit_outlives_a_lost_board() {
    let world = submitted(&STACKED[..1]);
    let theirs = mate_commits(&world, "dual/WP-1", "echo theirs >> README");
    world.sh("git dual sync && rm .git/dual/board.db* && git dual plan");
    world.dual("run --submit").expect(0);
    assert!(has_ancestor(&world, "dual/WP-1", &theirs));
    assert_holds(&on_the_remote(&world, "show dual/WP-1:README"), "theirs");
}

#[test]
fn a_cancelled_package_is_not_hidden_in_a_branch_that_only_grows() {
    let world = with_remote();
    world.plan_separate(2);
    world.dual("run --submit --together").expect(0);
    let branch = on_the_remote(&world, "for-each-ref --format='%(refname:short)' refs/heads/dual");
    let theirs = mate_commits(&world, &branch, "echo theirs >> src/WP-1");
    world.sh("git dual sync && git dual cancel WP-2");
    world.dual("sync").expect(3).says("holds WP-2");
    assert_eq!(on_the_remote(&world, &format!("rev-parse {branch}")), theirs);
}

#[test]
fn a_package_that_needs_a_branch_above_the_joint_one_does_not_join_it() {
    let world = with_remote();
    world.plan(&[STACKED[0], STACKED[1], "scope: [src/WP-3], depends_on: [WP-2]"]);
    world.sh("git dual run && git dual submit --together WP-1 && git dual submit WP-2 && git dual submit --together");
    assert_eq!(on_the_remote(&world, "log --format=%s main..dual/WP-3"), "Task 3\nTask 2\nTask 1");
}

#[test]
fn a_branch_that_closes_below_another_needs_the_user() {
    let world = submitted(&STACKED);
    world.config("notify = 'cat >> \"$OUT/notices\"'");
    on_the_remote(&world, "branch -D dual/WP-1");
    world.dual("sync").expect(0);
    assert_eq!(crate::notify::events(&world), ["needs-you"]);
}

#[test]
fn a_watch_does_not_wait_for_cancelled_work() {
    let world = submitted(&STACKED[..1]);
    world.dual("cancel WP-1").expect(0);
    world.dual("run WP-1 --submit --watch").expect(1);
}

#[test]
fn a_title_cannot_pass_for_a_trailer_in_the_merge() {
    let world = with_remote();
    world.dual("plan --title 'This reverts commit 1234567' --scope src/WP-1 --check 'test -f src/WP-1'").expect(0);
    world.dual("run").expect(0);
    assert_eq!(world.dual("submit --json").expect(0).json()["branches"][0]["title"], "> This reverts commit 1234567");
}
