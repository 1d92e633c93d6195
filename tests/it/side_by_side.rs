//! Landing many seals: prefixes that are tested at once, checks that run for several, and `land --merge`.

use crate::world::{OWN_FILE, World, assert_holds, until};

/// Packages on files of their own, all sealed. Each gate run from then on adds the files that it saw to `$OUT/tested`.
fn sealed(checks: &[String], gate: &str) -> World {
    let world = planned(checks, gate);
    world.sh("git dual run && : > \"$OUT/landing\"");
    world
}

fn planned(checks: &[String], gate: &str) -> World {
    let world = World::new();
    world.config("gate_jobs = 4");
    let script = format!("[ -e \"$OUT/landing\" ] || exit 0\necho $(ls src | grep WP) >> \"$OUT/tested\"\n{gate}\n");
    world.write("test.sh", script);
    world.write("count.sh", "echo \"$1\" >> \"$OUT/checked\"; [ ! -e \"src/$2\" ]\n");
    world.sh("git add test.sh count.sh && git commit -qm Gate && git tag start");
    world.agent(OWN_FILE);
    let entry = |(number, check): (usize, &String)| format!("scope: [src/WP-{number}], checks: [{check}]");
    let packages: Vec<_> = (1..).zip(checks).map(entry).collect();
    world.plan(&packages.iter().map(String::as_str).collect::<Vec<_>>());
    world
}

fn no_checks(count: usize) -> Vec<String> {
    vec![String::new(); count]
}

/// A check for each package, which counts its runs.
fn counted_checks(count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("sh count.sh {number} nothing")).collect()
}

fn count_lines(world: &World, name: &str) -> usize {
    world.read(format!("../out/{name}")).lines().count()
}

fn assert_every_commit_was_tested(world: &World) {
    let tested = world.read("../out/tested");
    for commit in world.sh("git rev-list --first-parent start..main").lines() {
        let files = world.sh(&format!("echo $(git ls-tree --name-only {commit}:src | grep WP)"));
        assert!(!files.contains(' ') || tested.lines().any(|line| line == files), "{files} is not in:\n{tested}");
    }
    world.dual("audit start..main").expect(0);
}

#[test]
fn the_prefixes_of_the_queue_are_tested_at_the_same_time() {
    let world = sealed(&no_checks(5), &until("[ $(wc -l < \"$OUT/tested\") -ge 4 ]"));
    world.dual("land").expect(0);
    assert_eq!(world.sh("git log --format=%s start..main | xargs"), "Task 5 Task 4 Task 3 Task 2 Task 1");
    assert_eq!(count_lines(&world, "tested"), 4);
    assert_every_commit_was_tested(&world);
}

#[test]
fn only_what_follows_a_failure_is_tested_again() {
    let world = sealed(&no_checks(6), "[ ! -e src/WP-1 ] || [ ! -e src/WP-4 ]");
    world.dual("land").expect(1);
    assert_eq!(world.lanes(), "landed landed landed doing landed landed");
    assert_eq!(world.sh("grep -cx 'WP-1 WP-2' \"$OUT/tested\""), "1");
    assert_every_commit_was_tested(&world);
}

#[test]
fn a_failure_that_only_our_own_load_has_caused_sends_nothing_back() {
    let world = planned(&no_checks(4), "[ ! -e src/WP-3 ] || [ -e src/WP-4 ] || ! mkdir \"$OUT/port\"");
    world.policy("retries = 0", "");
    world.sh("git dual run && : > \"$OUT/landing\"");
    world.dual("land").expect(0);
    assert!(world.exists("../out/port"));
}

#[test]
fn a_package_that_is_cancelled_under_test_does_not_land_and_is_in_no_later_tree() {
    let world = sealed(&no_checks(4), &format!(": > \"$OUT/testing\"; {}", until("[ -e \"$OUT/go\" ]")));
    let landing = world.start("land");
    world.wait_for("testing");
    world.sh("git dual cancel WP-3 && : > \"$OUT/go\"");
    landing.wait_with_output().unwrap();
    assert_eq!(world.lanes(), "landed landed cancelled landed");
    assert_every_commit_was_tested(&world);
}

#[test]
fn a_commit_of_the_users_voids_the_tests_that_lack_it() {
    let gate = format!(": > \"$OUT/testing\"; {}; [ ! -e mine ] || [ ! -e src/WP-3 ]", until("[ -e \"$OUT/go\" ]"));
    let world = sealed(&no_checks(4), &gate);
    let landing = world.start("land");
    world.wait_for("testing");
    world.sh("touch mine && git add mine && git commit -qm Mine && : > \"$OUT/go\"");
    landing.wait_with_output().unwrap();
    assert_eq!(world.lanes(), "landed landed doing landed");
}

#[test]
fn a_seal_that_is_in_the_users_way_is_in_no_tree_under_test() {
    let world = sealed(&no_checks(5), "");
    world.write("src/WP-3", "mine");
    world.dual("land").expect(3).says("src/WP-3");
    assert_eq!(world.lanes(), "landed landed done landed landed");
    assert!(!world.read("../out/tested").contains("WP-3"));
}

#[test]
fn many_checks_run_once_for_the_whole_queue() {
    let world = sealed(&counted_checks(16), "");
    world.sh("rm \"$OUT/checked\" && git dual land");
    assert_eq!(world.sh("grep -cx 12 \"$OUT/checked\""), "2");
    assert_holds(&world.show("WP-16")["receipt"]["commands"].to_string(), "sh count.sh 12 nothing");
}

/// WP-12 breaks a check of WP-1, and WP-14 mends it. The commit of WP-13 waits in a hook until `$OUT/go` exists.
fn held_between_a_break_and_its_repair() -> (World, std::process::Child) {
    let mut checks = counted_checks(14);
    checks[0] = "sh mended.sh".into();
    let world = planned(&checks, "");
    world.write("mended.sh", "[ ! -e src/WP-12 ] || [ -e src/WP-14 ]\n");
    world.sh("git add mended.sh && git commit -qm Check && git dual run && : > \"$OUT/landing\"");
    let wait = until("[ -e \"$OUT/go\" ]");
    world.script(".git/hooks/pre-commit", &format!("[ -e src/WP-13 ] || exit 0\n: > \"$OUT/held\"; {wait}"));
    let landing = world.start("land");
    world.wait_for("held");
    (world, landing)
}

#[test]
fn a_kill_leaves_the_target_at_no_commit_that_lacked_the_checks_of_others() {
    let (world, mut landing) = held_between_a_break_and_its_repair();
    landing.kill().unwrap();
    landing.wait().unwrap();
    world.sh("sh mended.sh && : > \"$OUT/go\"");

    world.dual("land").expect(0);
    assert_eq!(world.lanes(), ["landed"; 14].join(" "));
    world.dual("audit main~14..main").expect(0);
}

#[test]
fn a_break_does_not_land_once_its_repair_is_cancelled() {
    let (world, landing) = held_between_a_break_and_its_repair();
    world.sh("git dual cancel WP-14 && : > \"$OUT/go\"");
    landing.wait_with_output().unwrap();
    assert_eq!(world.lanes(), format!("{}doing landed cancelled", "landed ".repeat(11)));
    world.sh("sh mended.sh");
}

#[test]
fn the_one_that_breaks_one_of_many_checks_is_found() {
    for (owner, culprit) in [(1, 13), (11, 12), (3, 16)] {
        let mut checks = counted_checks(16);
        checks[owner - 1] = format!("sh count.sh {owner} WP-{culprit}");
        let world = sealed(&checks, "");
        world.dual("land").expect(1).says(&format!("WP-{owner}'s check"));
        let mut lanes = vec!["landed"; 16];
        lanes[culprit - 1] = "doing";
        assert_eq!(world.lanes(), lanes.join(" "));
        assert_every_commit_was_tested(&world);
    }
}

#[test]
fn a_run_that_lands_finds_the_one_that_breaks_a_distant_check() {
    let mut checks = counted_checks(14);
    checks[0] = "sh count.sh 1 WP-13".into();
    let world = planned(&checks, "");
    world.dual("run --land -j 2").expect(1).says("WP-1's check");
    assert_eq!(world.lanes(), format!("{}blocked landed", "landed ".repeat(12)));
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn the_runs_of_checks_in_a_run_that_lands_grow_in_line_with_the_plan() {
    let [few, many] = [40, 160].map(|count| {
        let world = planned(&counted_checks(count), "");
        world.dual("run --land -j 4").expect(0);
        count_lines(&world, "checked")
    });
    assert!(many <= 6 * few, "{few} and {many}");
}

#[test]
fn a_merge_tests_once_and_keeps_the_seals() {
    let world = sealed(&counted_checks(4), "");
    let seals = world.sh("git rev-parse start dual/WP-1 dual/WP-2 dual/WP-3 dual/WP-4 | xargs");
    world.sh("rm \"$OUT/checked\" && git dual land --merge");
    assert_eq!(world.read("../out/tested"), "WP-1 WP-2 WP-3 WP-4\n");
    assert_eq!(world.read("../out/checked"), "1\n2\n3\n4\n");
    assert_eq!(world.sh("git log -1 --format=%P"), seals);
    assert_eq!(world.lanes(), "landed landed landed landed");
    assert_eq!(world.sh("git status --porcelain -uno"), "");
    world.dual("audit start..main --rerun").expect(0).says("5 of 5");
    world.dual("digest").expect(0).says("Task 4");
}

#[test]
fn a_merge_that_fails_leaves_it_to_the_queue_to_find_the_cause() {
    let world = sealed(&no_checks(4), "[ ! -e src/WP-1 ] || [ ! -e src/WP-3 ]");
    world.dual("land --merge").expect(1);
    assert_eq!(world.lanes(), "landed landed doing landed");
    assert_every_commit_was_tested(&world);
}

#[test]
fn a_package_of_a_merge_can_be_reverted_alone() {
    let world = sealed(&no_checks(3), "");
    world.sh("git dual land --merge && git dual revert WP-2");
    assert_eq!(world.lanes(), "landed cancelled landed");
    assert_eq!(world.sh("ls src | xargs"), "WP-1 WP-3 value");
}

#[test]
fn a_merge_brings_no_commit_along_that_is_not_a_seal_of_its_own() {
    let world = World::new();
    world.agent(OWN_FILE);
    world.plan(&[
        "scope: [src/WP-1]",
        "scope: [src/WP-2]",
        "scope: [src/WP-3], depends_on: [WP-1]",
        "scope: [src/WP-4], depends_on: [WP-1, WP-2]",
    ]);
    world.sh("git tag start && git dual run && git dual land --merge");
    assert_eq!(world.lanes(), "landed landed landed landed");
    let subjects = world.sh("git log --format=%s start..main | sort");
    assert_eq!(subjects, "Merge WP-1, WP-2, WP-3 into main\nTask 1\nTask 2\nTask 3\nTask 4");
    world.dual("audit start..main").expect(0);
}

#[test]
fn a_merge_does_not_bring_back_work_that_a_seal_was_built_on() {
    let world = World::new();
    world.agent(OWN_FILE);
    world.plan(&["scope: [src/WP-1, src/WP-2]", "scope: [src/WP-2]", "scope: [src/WP-3]", "scope: [src/WP-4]"]);
    world.sh("git dual run && git dual land WP-1 && git reset -q --hard HEAD~");
    world.dual("land --merge");
    assert_eq!(world.sh("ls src | xargs"), "WP-2 WP-3 WP-4 value");
    assert!(!world.sh("git log --format=%s").contains("Task 1"));
}

#[test]
fn a_merge_goes_through_the_users_hooks() {
    let world = sealed(&no_checks(2), "");
    world.script(".git/hooks/commit-msg", "echo 'Seen-By: hook' >> \"$1\"");
    world.dual("land --merge").expect(0);
    assert_holds(&world.sh("git log -1 --merges --format=%B"), "Seen-By: hook");
}

#[test]
fn the_digest_dates_a_merged_seal_by_the_merge() {
    let world = planned(&no_checks(2), "");
    world.sh("GIT_COMMITTER_DATE=2020-01-01T00:00:00Z git dual run WP-1 && git dual run && git dual land --merge");
    world.dual("digest").expect(0).says("Task 1");
}

#[test]
fn one_of_many_checks_that_the_user_has_broken_runs_on_every_tree() {
    let mut checks = counted_checks(14);
    checks[0] = "sh count.sh 1 mine".into();
    let world = sealed(&checks, "");
    world.sh("git dual land WP-1 && touch src/mine && git add src/mine && git commit -qm Mine && git dual land");
    assert_holds(&world.show("WP-12")["receipt"]["commands"].to_string(), "sh count.sh 1 mine");
}
