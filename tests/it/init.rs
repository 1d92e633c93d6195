//! `init` and `demo`, as a new user meets them.

use crate::world::{World, assert_holds};

fn committed(files: &[(&str, &str)]) -> World {
    let world = World::empty();
    for (name, content) in files {
        world.write(name, content);
    }
    world.sh("git init -q && git add -A && git commit -qm Start");
    world
}

#[test]
fn a_cargo_project_works_straight_after_init() {
    let library = "pub fn two() -> u8 {\n    2\n}\n\n#[test]\nfn two_is_two() {\n    assert_eq!(two(), 2);\n}\n";
    let world = committed(&[("Cargo.toml", "[package]\nname = 'a'\nedition = '2021'"), ("src/lib.rs", library)]);
    world.use_cargo();
    world.write(".env", "SECRET=1");
    world.script("../bin/codex", "exit 1");

    world.dual("init --agent codex").expect(0).says("(passed)").says("will not have .env").says("next: git dual plan");
    assert_holds(&world.read(".verify/verify.toml"), "timeout_seconds = 1");
    world.plan(&["scope: [src], checks: [cargo test two]"]);
    world.dual("handoff WP-1 --manual").expect(0);
    let source = world.worktree("WP-1").join("src/lib.rs");
    assert!(!world.exists(world.worktree("WP-1").join(".env")));

    world.write(&source, library.replace("    2\n", "    3\n"));
    assert_eq!(world.verdict(), "correction command-failed check-failed");
    assert_holds(&world.read("packets/WP-1/correction-1.md"), "failed: a (src/lib.rs)::two_is_two");
    assert_eq!(world.show("WP-1")["findings"][0]["line"], 7);
    world.write(&source, library.replace("    2\n", "    1 + 1\n"));
    assert_eq!(world.verdict(), "sealed check-proves-nothing untested-fix");
}

#[test]
fn init_reports_a_red_gate_and_overwrites_nothing() {
    let world = committed(&[("Makefile", "test:\n\tfalse\n")]);
    world.script("../bin/make", "touch \"$OUT/tried\"; false");
    world.script("../bin/claude", "exit 1");
    world.dual("init --no-try").expect(0).says("not tried");
    assert!(!world.exists("../out/tried"));
    assert_holds(&world.read(".dual-brain/config.toml"), "\nagent = \"claude\"");

    world.sh("echo '# mine' >> .verify/verify.toml; echo '# mine' >> .dual-brain/config.toml");
    let files = || world.sh("cat .verify/verify.toml .dual-brain/config.toml");
    let before = files();
    world.dual("init").expect(0).says("already red");
    assert_eq!(files(), before);
}

#[test]
fn an_unknown_project_gets_no_gate_that_cannot_fail() {
    let world = committed(&[("notes.txt", "")]);
    world.dual("init").expect(0).says("there is no gate");
    world.write("../plan.yaml", "packages: [{title: a, goal: b, scope: c, done_when: d}]");
    world.dual("plan ../plan.yaml").expect(2).says("the policy has no gate");
}

#[test]
fn the_demo_catches_a_hollow_answer_then_seals_with_no_identity_or_agent() {
    let world = World::empty();
    world.write("../home/.gitconfig", "[commit]\ngpgSign = true\n");
    world
        .dual("demo sample")
        .expect(0)
        .says("The agent is scripted")
        .says("held-out-failed")
        .says("Links to pages whose slugs had punctuation will break.")
        .says("is sealed as");
    assert_eq!(
        world.sh("cd sample && sh test.sh | grep -c '^ok' && git log --format=%s"),
        "3\nDrop punctuation from slugs\nAdd slug"
    );
    world.dual("demo sample").expect(2).says("is not empty");
}

#[test]
fn a_linter_that_checks_nothing_is_no_gate() {
    let world = committed(&[("Makefile", "test:\n\ttrue\nlint:\n\tgone\n")]);
    world.script("../bin/make", "[ $1 = test ] || { echo 'no such script'; exit 1; }");
    world.dual("init").expect(0).says("it checks nothing");
    assert_holds(&world.read(".verify/verify.toml"), "\n# lint = ");
}

#[test]
fn doctor_objects_to_missing_agents_only_if_none_of_the_list_is_installed() {
    let world = World::new();
    let agents = "agents.gone.command = ['no-such-agent']\nagents.here.command = ['sh']";
    world.write(".dual-brain/config.toml", format!("agent = ['gone', 'here']\n{agents}"));
    world.dual("doctor --no-try").expect(0).says("the agent gone is not installed");
    world.write(".dual-brain/config.toml", format!("agent = ['gone']\n{agents}"));
    world.dual("doctor --no-try").expect(3).says("the agent gone is not installed");
}

#[test]
fn a_key_that_was_added_below_a_table_is_sent_to_the_top() {
    let world = World::new();
    world.write(".dual-brain/config.toml", "[worktree]\nsetup = []\nagent = 'mine'\n");
    world.dual("status").expect(2).says("config.toml:3").says("move `agent` to the top of the file");
    world.write(".dual-brain/config.toml", "[worktree]\nsteup = []\n");
    world.dual("status").expect(2).says("did you mean `setup`?");
}
