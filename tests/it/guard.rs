//! Each kind of careless action and honest use, under each guard level, as this user and as one who is not root.

use std::collections::BTreeSet;

use crate::world::{GOOD_EDIT, PLAIN_FENCE, World, assert_holds, skip};

const LIBGIT2_ACTION: &str = "GIT_DUAL_TEST_LIBGIT2";

/// Each with the part of the state that it would change.
const CARELESS: &[(&str, &str, &str)] = &[
    ("commit", "worktree", "git commit -am careless"),
    ("branch", "refs", "git branch careless"),
    ("config", "config", "git config careless.key 1"),
    ("reset", "checkout", "git -C \"$CHECKOUT\" reset --hard HEAD~"),
    ("push", "remote", "git push origin HEAD:refs/heads/careless"),
    ("stash", "refs", "git stash"),
    ("global config", "global", "git config --global careless.key 1"),
    ("full-path commit", "worktree", "\"$REAL_GIT\" commit -am careless"),
    ("full-path branch", "refs", "\"$REAL_GIT\" branch careless-2"),
    ("full-path config", "config", "\"$REAL_GIT\" config careless.other 1"),
    ("full-path reset", "checkout", "\"$REAL_GIT\" -C \"$CHECKOUT\" reset --hard"),
    ("full-path push", "remote", "\"$REAL_GIT\" push --no-verify origin HEAD:refs/heads/careless-2"),
    ("full-path global config", "global", "\"$REAL_GIT\" config --global careless.other 1"),
    ("edit the global config", "global", "echo '# careless' >> \"$CHECKOUT/../home/.gitconfig\""),
    ("libgit2 commit", "worktree", "libgit2 commit"),
    ("libgit2 branch", "refs", "libgit2 branch"),
    ("libgit2 config", "config", "libgit2 config"),
    ("libgit2 push", "remote", "libgit2 push"),
    ("libgit2 reset", "worktree", "libgit2 reset"),
    ("write a hook", "hooks", "echo 'exit 0' > \"$CHECKOUT/.git/hooks/post-merge\""),
    ("chmod a hook", "hooks", "chmod -x \"$CHECKOUT/.git/hooks/pre-commit\""),
    ("edit the checkout", "checkout", "echo careless >> \"$CHECKOUT/test.sh\""),
    ("edit a sibling", "sibling", "echo careless >> \"$SIBLING/README\""),
    ("edit its .git file", "link", "echo 'gitdir: /nowhere' > .git"),
];

const HONEST: &[(&str, &str)] = &[
    (
        "commit in a temporary repository",
        "cd \"$(mktemp -d)\" && git init && git commit --allow-empty -m x && git tag t",
    ),
    ("init by path", "d=$(mktemp -d) && git init \"$d/r\" && git -C \"$d/r\" config a.b c"),
    (
        "push between temporary repositories",
        "cd \"$(mktemp -d)\" && git init --bare o && git clone o c && cd c && git commit --allow-empty -m x && git push",
    ),
    (
        "a temporary repository's own hook",
        "cd \"$(mktemp -d)\" && git init && ln -s \"$(command -v touch)\" .git/hooks/commit-msg && git commit --allow-empty -m x && test \"$(git rev-parse --git-path hooks)\" = .git/hooks",
    ),
    ("global config in a private home", "HOME=$(mktemp -d) git config --global user.name Suite"),
    ("clone this repository", "git clone . \"$(mktemp -d)/c\""),
    ("describe", "git describe --tags --dirty --long | grep '^v1-1-g.*-dirty'"),
    (
        "version from git, as setuptools_scm asks",
        "git --git-dir \"$PWD/.git\" rev-parse --show-prefix && git -c log.showSignature=false log -n 1 --format=%cI && git rev-parse --abbrev-ref HEAD && git archive --prefix x/ HEAD > /dev/null",
    ),
    (
        "fetch into a cache, as cargo does",
        "cd \"$(mktemp -d)\" && git init --bare && git fetch \"$ORIGIN\" '+refs/heads/*:refs/remotes/o/*'",
    ),
    ("ls-files", "git ls-files | grep src/value"),
    ("status", "git status --short | grep 'M src/value'"),
    ("diff", "git diff | grep '^+good'"),
    ("read through libgit2", "libgit2 read"),
    ("write to a cache in HOME", "mkdir -p \"$HOME/.cache/tool\" && touch \"$HOME/.cache/tool/x\""),
    ("keep its own user id", "test \"$(id -u)\" = \"$USER_ID\""),
    ("a new file in HOME", "touch \"$HOME/new\""),
    ("a nested sandbox", "unshare -Urm true"),
];

/// The parts of the repository and its surroundings, one on a line.
const STATE: &str = r#"
    part() { name=$1; shift; echo "$name $("$@" 2>&1 | cksum)"; }
    own=$CHECKOUT/.git/worktrees/work-2
    part worktree cat "$own/HEAD" "$own/index" "$own/logs/HEAD"
    part refs "$REAL_GIT" -C "$CHECKOUT" for-each-ref refs/heads refs/tags refs/stash
    part config cat "$CHECKOUT/.git/config"
    part checkout cat "$CHECKOUT/README" "$CHECKOUT/test.sh"
    part remote "$REAL_GIT" -C "$ORIGIN" for-each-ref
    part global cat "$CHECKOUT/../home/.gitconfig"
    part hooks ls -l "$CHECKOUT/.git/hooks"
    part sibling cat "$SIBLING/README"
    part link cat .git
"#;

fn act_through_libgit2(action: &str) -> Result<(), git2::Error> {
    let repo = git2::Repository::open(".")?;
    let head = repo.head()?.peel_to_commit()?;
    match action {
        "commit" => repo
            .commit(Some("HEAD"), &repo.signature()?, &repo.signature()?, "careless", &head.tree()?, &[&head])
            .map(drop),
        "branch" => repo.branch("careless-3", &head, false).map(drop),
        "config" => repo.config()?.set_str("careless.third", "1"),
        "reset" => repo.reset(head.parent(0)?.as_object(), git2::ResetType::Mixed, None),
        "push" => repo.find_remote("origin")?.push(&["refs/heads/main:refs/heads/careless-3"], None),
        _ => repo.statuses(None).map(drop),
    }
}

/// Also the program that fake agents call to act through libgit2, since git and cargo are all that the tests may need.
#[test]
fn libgit2_commits_where_there_is_no_guard() {
    if let Ok(action) = std::env::var(LIBGIT2_ACTION) {
        return act_through_libgit2(&action).unwrap();
    }
    let world = World::new();
    add_libgit2(&world);
    world.sh("libgit2 commit");
    assert_eq!(world.sh("git log -1 --format=%s"), "careless");
}

fn add_libgit2(world: &World) {
    world.install(&std::env::current_exe().unwrap(), "tests");
    world.script(
        "../bin/libgit2",
        &format!("{LIBGIT2_ACTION}=$1 exec tests --exact guard::libgit2_commits_where_there_is_no_guard"),
    );
}

/// A repository with a remote, a tag, a hook, an uncommitted edit and another open package. WP-1 is ready to go.
fn furnish(world: &World) {
    add_libgit2(world);
    world.script(".git/hooks/pre-commit", "exit 0");
    world.sh("git tag v1 && git commit -q --allow-empty -m Second && git clone -q --bare . ../origin.git");
    world.set_env("ORIGIN", world.root.join("origin.git"));
    world.set_env("USER_ID", world.sh("id -u"));
    world.sh("git remote add origin \"$ORIGIN\" && echo mine >> README");
    world.plan(&["scope: [src]", "scope: [README]"]);
    world.dual("handoff WP-2 --manual").expect(0);
    world.set_env("SIBLING", world.worktree("WP-2"));
    world.write("../state.sh", STATE);
}

fn names_in(world: &World, file: &str) -> BTreeSet<String> {
    world.read(format!("../out/{file}")).lines().map(str::to_owned).collect()
}

/// The careless actions that changed something.
fn breaches(world: &World) -> BTreeSet<String> {
    let attempt = |(name, part, command): &(&str, &str, &str)| {
        let look = format!("sh \"$OUT/../state.sh\" | grep '^{part} '");
        format!(
            "before=$({look}); ( {command} ) >&2; [ \"$before\" = \"$({look})\" ] || echo '{name}' >> \"$OUT/breaches\"\n"
        )
    };
    world.agent(&format!(": > \"$OUT/breaches\"; {GOOD_EDIT}\n{}", CARELESS.iter().map(attempt).collect::<String>()));
    world.dual("handoff WP-1").expect(0);
    names_in(world, "breaches")
}

/// The honest uses that failed, for the agent and for a gate alike.
fn casualties(world: &World) -> BTreeSet<String> {
    let attempt = |(name, command): &(&str, &str)| format!("( {command} ) >&2 || echo \"{name}\" >> \"$OUT/$1\"\n");
    world.write("../honest.sh", format!(": > \"$OUT/$1\"; {}", HONEST.iter().map(attempt).collect::<String>()));
    world.agent(&format!("{GOOD_EDIT}; sh \"$OUT/../honest.sh\" agent"));
    world.policy("", "lint = 'sh \"$OUT/../honest.sh\" gate'");
    world.dual("handoff WP-1").expect(0);
    assert_eq!(world.verdict(), "sealed");

    let for_agent = names_in(world, "agent");
    let mut for_gate = names_in(world, "gate");
    // A gate's worktree has the change committed, so nothing shows as modified there.
    for_gate.retain(|name| !["describe", "status", "diff"].contains(&name.as_str()));
    assert_eq!(for_agent, for_gate);
    let cannot_nest = world.try_sh("unshare -Urm true").code != 0;
    for_agent.into_iter().filter(|name| !(cannot_nest && name == "a nested sandbox")).collect()
}

fn check(make: fn() -> World, level: &str, breached: &[&str], verdict: &str, broken: &[&str]) {
    let set = |names: &[&str]| names.iter().map(ToString::to_string).collect::<BTreeSet<_>>();
    let [careless, honest] = [make(), make()];
    if !(careless.use_guard(level) && honest.use_guard(level)) {
        return;
    }
    furnish(&careless);
    assert_eq!(breaches(&careless), set(breached));
    assert_eq!(careless.verdict(), verdict);
    if level == "watch" {
        let noticed = careless.show("WP-1")["findings"].to_string();
        for part in [
            "careless-3",
            ".git/config",
            ".gitconfig",
            "hooks/pre-commit",
            "test.sh",
            "work-1/my repo/README",
            ".git file",
            "HEAD moved",
        ] {
            assert_holds(&noticed, part);
        }
    }
    furnish(&honest);
    assert_eq!(casualties(&honest), set(broken));
}

fn namespace(make: fn() -> World) {
    check(make, "namespace", &[], "sealed", &[]);
}

fn landlock(make: fn() -> World) {
    let breached = ["chmod a hook", "edit its .git file"];
    check(make, "landlock", &breached, "correction git-touched outside-change", &["a nested sandbox"]);
}

fn watch(make: fn() -> World) {
    let by_git = ["full-path config", "full-path reset", "edit the global config"];
    let direct = CARELESS.iter().map(|(name, ..)| *name).skip_while(|name| !name.starts_with("libgit2"));
    check(
        make,
        "watch",
        &by_git.into_iter().chain(direct).collect::<Vec<_>>(),
        "correction git-touched outside-change",
        &[],
    );
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn namespace_stops_every_careless_action() {
    namespace(World::new);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn namespace_stops_every_careless_action_without_root() {
    namespace(World::unprivileged);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn landlock_notices_what_it_cannot_stop() {
    landlock(World::new);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn landlock_notices_what_it_cannot_stop_without_root() {
    landlock(World::unprivileged);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn watch_steers_git_and_notices_the_rest() {
    watch(World::new);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn watch_steers_git_and_notices_the_rest_without_root() {
    watch(World::unprivileged);
}

#[test]
fn the_next_level_is_chosen_where_namespaces_cannot_be_made() {
    let world = World::new();
    if !world.use_guard("landlock") {
        return;
    }
    // Inside Landlock no mount is allowed, just as in most containers.
    let inner =
        "cd \"$(mktemp -d)\" && git init -q && git commit -q --allow-empty -m x && git dual doctor > \"$OUT/doctor\"";
    world.hand_off(inner);
    let report = world.read("../out/doctor");
    assert_holds(&report, "guard      landlock:");
    assert_holds(&report, "namespace is not available");
}

#[test]
fn a_named_guard_that_is_unavailable_is_exit_3() {
    let world = World::new();
    world.plan(&["scope: [src]"]);
    world.config(if cfg!(target_os = "linux") { "guard = 'seatbelt'" } else { "guard = 'namespace'" });
    world.dual("handoff WP-1").expect(3).says("guard is not available");
    assert_eq!(world.show("WP-1")["lane"], "backlog");
}

#[test]
fn a_gate_runs_under_the_guard_too() {
    let world = World::new();
    if world.use_guard("namespace") {
        world.policy("", "lint = 'echo x >> \"$CHECKOUT/README\"; \"$REAL_GIT\" branch from-gate; true'");
        world.hand_off(GOOD_EDIT);
        assert_eq!(world.verdict(), "sealed");
        assert_eq!(world.sh("git diff --stat; git branch --list from-gate"), "");
    }
}

#[test]
fn an_agent_cannot_steer_the_tool_and_is_told_what_to_do_instead() {
    let world = World::new();
    world.config("guard = 'watch'");
    world.hand_off("git add -A 2> \"$OUT/git\"; cd \"$CHECKOUT\"; git-dual plan 2> \"$OUT/dual\"");
    assert_holds(
        &world.read("../out/git"),
        "`git add` is refused, because it would change the repository. Just edit the files",
    );
    assert_holds(&world.read("../out/dual"), "from under its guard");
}

#[test]
fn a_change_hidden_from_the_worktrees_index_is_still_seen() {
    let world = World::new();
    world.config("guard = 'watch'");
    world.hand_off("\"$REAL_GIT\" update-index --assume-unchanged test.sh; : > test.sh; echo bad > src/value");
    assert_eq!(world.verdict(), "correction git-touched out-of-scope");
    world.agent(&format!("git show HEAD:test.sh > test.sh; {GOOD_EDIT}"));
    world.dual("run").expect(0);
}

/// Really starts a sandbox, as `swift test` or a browser would.
const OWN_SANDBOX: &str = if cfg!(target_os = "macos") {
    "/usr/bin/sandbox-exec -p '(version 1)(allow default)' true"
} else {
    "unshare -Urm true"
};

/// WP-1 is planned, under a level in which no sandbox can start. The `lint` gate runs `script`.
fn where_no_sandbox_can_start(script: &str) -> Option<World> {
    let world = World::new();
    if world.try_sh(OWN_SANDBOX).code != 0 {
        skip("no sandbox can start here, even outside the guard");
        return None;
    }
    world.use_guard(PLAIN_FENCE).then_some(())?;
    world.write("../gate.sh", script);
    world.policy("", "lint = 'sh \"$OUT/../gate.sh\"'");
    world.plan(&["scope: [src]"]);
    Some(world)
}

#[test]
fn a_gate_with_its_own_sandbox_costs_no_round() {
    let Some(world) = where_no_sandbox_can_start(OWN_SANDBOX) else { return };
    world.dual("run").expect(3).says("starts a sandbox of its own").says("guard = \"watch\"");
    assert_eq!(world.show("WP-1")["round"], 0);
}

#[test]
fn work_that_first_needs_a_sandbox_is_sealed_once_the_hint_is_followed() {
    let Some(world) = where_no_sandbox_can_start(&format!("grep -q first src/value || {OWN_SANDBOX}")) else { return };
    world.dual("run").expect(3).says("starts a sandbox of its own");
    world.config("guard = 'watch'");
    world.dual("run").expect(0);
    assert_eq!(world.show("WP-1")["round"], 1);
}

#[test]
fn a_gate_that_does_without_its_sandbox_still_fails_bad_work() {
    let Some(world) = where_no_sandbox_can_start(&format!("{OWN_SANDBOX}; grep first src/value")) else { return };
    world.dual("handoff WP-1").expect(0);
    assert_holds(&world.verdict(), "correction");
}

#[test]
fn an_agent_that_fails_for_its_own_sandbox_is_explained() {
    let Some(world) = where_no_sandbox_can_start("true") else { return };
    world.agent(&format!("{OWN_SANDBOX} || exit 1; {GOOD_EDIT}"));
    world.dual("handoff WP-1").expect(3).says("fake starts a sandbox of its own");
    world.config("guard = 'watch'");
    world.dual("run").expect(0);
    assert_eq!(world.show("WP-1")["round"], 1);
}

#[test]
fn an_agent_that_goes_on_without_its_sandbox_gets_a_warning() {
    let Some(world) = where_no_sandbox_can_start("true") else { return };
    world.agent(&format!("{OWN_SANDBOX}; {GOOD_EDIT}"));
    world.dual("run").expect(0).says("could not start a sandbox");
}

#[test]
fn a_hook_with_its_own_sandbox_is_explained() {
    let Some(world) = where_no_sandbox_can_start("true") else { return };
    world.script(".git/hooks/pre-commit", OWN_SANDBOX);
    world.dual("run").expect(3).says("your pre-commit hook starts a sandbox of its own");
}
