//! The packet, the agent's surroundings, and the two ways to work without the usual worktree.

use crate::world::{GOOD_EDIT, World, assert_holds};

#[test]
fn the_agent_gets_a_short_packet_and_a_worktree_outside_the_repository() {
    let world = World::new();
    world.agent("cat > \"$OUT/stdin\"; cmp \"$OUT/stdin\" \"$GIT_DUAL_PACKET\" && env > \"$OUT/env\"");
    world.write(
        "../plan.yaml",
        "request: \"Make  it *fast*,\\n## really\"\npackages:\n- {title: T, goal: The goal., scope: [src], read: README, \
         boundaries: No network., done_when: [It is fast], checks: [test -e src/value]}",
    );
    world.dual("plan ../plan.yaml").expect(0);
    let handed = world.dual("handoff wp-1 --json").expect(0).json();
    assert_eq!((&handed["lane"], &handed["round"]), (&"review".into(), &1.into()));
    assert!(!world.worktree("WP-1").starts_with(&world.repo));

    let packet = world.read("../out/stdin");
    assert_eq!(packet, world.read(handed["packet"].as_str().unwrap()));
    for part in [
        "The goal.",
        "> Make  it *fast*,\n> ## really\n",
        "- `README`\n- `src/value`\n\n",
        "No network.",
        "NO GIT",
        "needs: <role> - <why>",
        "Under Risks, name the test and say why",
        "- It is fast",
        "sh test.sh\ntest -e src/value\n",
        "6. Next verification",
    ] {
        assert_holds(&packet, part);
    }
    assert!(packet.len() < 3000, "{}", packet.len());
    for part in ["GIT_DUAL_PACKAGE=WP-1", "GIT_DUAL_ROUND=1", "GIT_DUAL_ROLE=worker", "GIT_DUAL_PORT="] {
        assert_holds(&world.read("../out/env"), part);
    }
}

#[test]
fn a_correction_round_of_any_program_gets_the_whole_context() {
    let world = World::new();
    world.hand_off("echo bad > src/value");
    assert_eq!(world.verdict(), "correction command-failed");
    world.agent(&format!(
        "cmp - \"$GIT_DUAL_PACKET\" && grep -q bad src/value && cp \"$GIT_DUAL_PACKET\" \"$OUT/prompt\" && {GOOD_EDIT}"
    ));
    world.sh("git clean -qfdX");
    assert_eq!(world.dual("handoff WP-1 --json").expect(0).json()["round"], 2);
    assert_holds(&world.read("../out/prompt"), "> Please do it.");
    assert_holds(&world.read("../out/prompt"), "value_is_good");
    assert_eq!(world.verdict(), "sealed");
}

#[test]
fn a_project_can_override_a_template() {
    let world = World::new();
    world.write(".dual-brain/templates/strategy.md", "Line one\n{{ gaol }}");
    world.plan(&["scope: [src]"]);
    world.dual("handoff WP-1").expect(2).says("templates/strategy.md:2");
    assert_eq!(world.show("WP-1")["lane"], "backlog");
    world.write(".dual-brain/templates/strategy.md", "Do this: {{ goal }}");
    world.dual("handoff WP-1").expect(0);
    assert_eq!(world.read("packets/WP-1/strategy.md"), "Do this: It works.\n");
}

#[test]
fn a_sealed_packages_worktree_is_reused_and_stray_edits_in_it_are_kept() {
    let world = World::new();
    world.agent(&format!("{GOOD_EDIT}; mkdir -p target; touch target/cache ignored"));
    world.plan(&["scope: [src]", "scope: [README]"]);
    world.dual("handoff WP-1").expect(0);
    let worktree = world.worktree("WP-1");
    assert_eq!(world.verdict(), "sealed");
    world.write(worktree.join("afterthought"), "precious");

    world.agent("true");
    world.dual("handoff WP-2").expect(0).says("refs/dual/rescued/1");
    assert_eq!(world.worktree("WP-2"), worktree);
    assert_eq!(world.read(worktree.join("src/value")), "first\n");
    assert_eq!(
        ["target/cache", "ignored", "afterthought"].map(|name| world.exists(worktree.join(name))),
        [true, false, false]
    );
    assert_eq!(world.sh("git show refs/dual/rescued/1:afterthought"), "precious");
}

#[test]
fn a_deleted_worktree_comes_back_from_the_last_attempt() {
    let world = World::new();
    world.hand_off("echo bad > src/value; echo kept > src/other");
    assert_eq!(world.verdict(), "correction command-failed");
    world.sh("rm -rf \"$HOME/.local/state/git-dual\"");
    world.agent(GOOD_EDIT);
    world.dual("run").expect(0).says("goes on from its last attempt");
    assert_eq!(world.sh("git show dual/WP-1:src/other"), "kept");
}

#[test]
fn by_hand_in_a_guarded_shell() {
    let world = World::new();
    world.plan(&["scope: [src]", "scope: [README]"]);
    world.dual("shell WP-1").expect(2).says("handoff WP-1 --manual");
    world.dual("handoff WP-1 --manual").expect(0).says("git dual shell WP-1");
    let worktree = world.worktree("WP-1");
    world.dual("run WP-1").expect(1).says("handed to a person");

    let typed = format!("{GOOD_EDIT}; git commit -am x; test -s \"$GIT_DUAL_PACKET\"");
    world.try_sh(&format!("echo '{typed}' | git dual shell WP-1")).expect(0).says("`git commit` is refused");
    world.try_sh(&format!("cd {worktree:?}/src && git dual verify")).expect(0).says("WP-1 is sealed");
    assert_eq!(world.show("WP-1")["receipt"]["manual"], true);
    world.dual("handoff WP-2").expect(0);
    assert_ne!(world.worktree("WP-2"), worktree, "a person may still be in it");
}

#[test]
fn in_place_keeps_the_users_changes_out_of_the_seal() {
    let world = World::new();
    world.set_env("GIT_DUAL_HOME", "/dev/null/nowhere");
    world.sh("echo mine >> README && echo mine > notes && echo bad > src/value");
    world.agent("sed 's/one/agent/' README > new && mv new README; echo agent > src/new");
    world.plan(&["scope: [src, README]"]);
    world.dual("handoff WP-1").expect(3).says("--in-place");
    world.dual("handoff WP-1 --in-place").expect(0);
    world.sh("echo mine > later");
    assert_eq!(world.verdict(), "sealed outside-change");
    assert_eq!(world.sh("git diff main dual/WP-1 | grep '^[-+][a-z]'"), "-one\n+agent\n+agent");
    assert_holds(&world.read(".dual-brain/friction.md"), "WP-1 round 1: fake worked in place");
    assert_eq!(world.show("WP-1")["receipt"]["in_place"], true);

    world.dual("land").expect(0);
    assert_eq!(
        world.sh("git diff HEAD | grep '^[-+][a-z]'; git diff --cached; cat notes later"),
        "+mine\n-first\n+bad\nmine\nmine"
    );
}

#[test]
fn in_place_refuses_an_edit_that_is_tangled_with_the_users() {
    let world = World::new();
    world.sh("echo mine > src/value");
    world.agent("echo mine and more > src/value");
    world.plan(&["scope: [src]"]);
    world.dual("handoff WP-1 --in-place").expect(0);
    assert_eq!(world.verdict(), "correction merge-conflict");
    assert_eq!(world.read("src/value"), "mine and more\n");
}

#[test]
fn a_failed_set_up_starts_no_agent() {
    let world = World::new();
    world.config("[worktree]\nsetup = ['echo no registry; false']");
    world.agent("touch \"$OUT/started\"");
    world.plan(&["scope: [src]"]);
    world.dual("handoff WP-1").expect(3).says("no registry");
    assert!(!world.exists("../out/started"));
}

#[test]
fn in_place_keeps_a_copy_of_what_the_agent_overwrote_and_seals_no_ignored_file() {
    let world = World::new();
    world.sh("echo mine > notes && echo mine >> README && echo private > .env");
    world.agent("rm notes; git show HEAD:README > README; echo /ignored > .gitignore");
    world.plan(&["scope: ['**']"]);
    world.dual("handoff WP-1 --in-place").expect(0).says("README, notes held uncommitted work of yours");
    assert_eq!(world.verdict(), "sealed outside-change");
    assert_eq!(world.sh("git show refs/dual/rescued/1:notes; git diff --name-only main dual/WP-1"), "mine\n.gitignore");
}

#[test]
fn in_place_a_fix_by_hand_counts_after_a_failed_round() {
    let world = World::new();
    world.agent("echo bad > src/value");
    world.plan(&["scope: [src]"]);
    world.dual("handoff WP-1 --in-place").expect(0);
    assert_eq!(world.verdict(), "correction command-failed");
    world.sh("echo good > src/value && echo mine > src/other");
    assert_eq!(world.verdict(), "sealed");
    assert_eq!(world.sh("git diff --name-only main dual/WP-1"), "src/value");
}

#[test]
fn a_person_hears_of_git_touched_once() {
    let world = World::new();
    world.plan(&["scope: [src]"]);
    world.dual("handoff WP-1 --manual").expect(0);
    world.sh(&format!("cd {:?} && {GOOD_EDIT} && git commit -qam Mine", world.worktree("WP-1")));
    assert_eq!(world.verdict(), "correction git-touched");
    assert_eq!(world.verdict(), "sealed");
}
