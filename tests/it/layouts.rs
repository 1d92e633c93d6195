//! Repositories as they really are. Each goes through a correction, a seal, a merged landing and `clean`.

use crate::world::{World, assert_holds, skip};

const AGENT: &str = "if [ $GIT_DUAL_ROUND = 1 ] && [ $GIT_DUAL_PACKAGE = WP-1 ]; then echo bad > src/value
                     elif [ $GIT_DUAL_PACKAGE = WP-1 ]; then echo good > src/value; else echo x > src/WP-2; fi";

/// Turns the project into another kind of repository with `script`, which must leave it at `../next`.
fn remade(script: &str) -> Option<World> {
    let mut world = World::new();
    world.sh("mkdir docs && echo text > docs/page && git add docs && git commit -qm Docs && git config uploadpack.allowFilter true");
    let made = world
        .try_sh(&format!("{script} && cp -R \"$CHECKOUT/.verify\" \"$CHECKOUT/.dual-brain\" \"$CHECKOUT/../next\""));
    if made.code != 0 {
        skip(&format!("this git cannot make that repository: {}", made.stderr));
    }
    world.repo = world.root.join("next");
    (made.code == 0).then_some(world)
}

fn goes_through(world: &World, from: &str) {
    world.agent(AGENT);
    world.plan(&["scope: [src/value]", "scope: [src/WP-2]"]);
    world.sh(&format!("cd {from} && git dual run && git dual land && git dual audit main~2..main && git dual clean"));
    assert_eq!(
        world.sh("cat src/value src/WP-2 | tr -d '\\r'; git status --porcelain -uno; git fsck --no-dangling"),
        "good\nx"
    );
    assert_eq!((&world.show("WP-1")["round"], &world.show("WP-2")["round"]), (&2.into(), &1.into()));
}

fn works(script: &str, from: &str) -> Option<World> {
    remade(script).inspect(|world| goes_through(world, from))
}

const REINIT: &str = "mkdir ../next && cp -R src docs README test.sh ../next && cd ../next && git init -q";
const COMMIT: &str = "git add -A && git commit -qm Start";

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_shallow_clone_from_a_subfolder() {
    works("git clone -q --depth 1 \"file://$PWD\" ../next", "docs");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_sparse_partial_clone_stays_sparse_and_its_gates_see_every_file() {
    let clone = "git clone -q --filter=blob:none --sparse \"file://$PWD\" ../next && git -C ../next sparse-checkout set --sparse-index src";
    let gate = "echo \"lint = 'test -e docs/page'\" >> .verify/verify.toml";
    if let Some(world) = works(&format!("{clone} && {gate}"), ".") {
        assert!(!world.exists("docs"));
        assert_eq!(world.show("WP-1")["receipt"]["commands"][1]["result"], "passed");
    }
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_bare_repository_with_worktrees_from_its_git_directory() {
    works("git clone -q --bare . ../bare.git && git -C ../bare.git worktree add -q ../next main", "../bare.git");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_separate_git_directory() {
    works("git clone -q --separate-git-dir ../apart.git . ../next", "src");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn from_a_linked_worktree() {
    works("git clone -q . ../next && git -C ../next worktree add -qb side ../side", "../side/src");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn reftable() {
    works(&format!("{REINIT} --ref-format=reftable && {COMMIT}"), ".");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn sha256() {
    works(&format!("{REINIT} --object-format=sha256 && {COMMIT}"), ".");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn autocrlf_leaves_lf_in_the_seal() {
    let script = "echo '*.sh eol=lf' > .gitattributes && git add .gitattributes && git commit -qm Scripts && git clone -q -c core.autocrlf=true . ../next";
    if let Some(world) = works(script, ".") {
        assert_eq!(world.read("src/value"), "good\r\n");
        assert_eq!(world.sh("git diff --name-only main~2; git cat-file -s main:src/value"), "src/WP-2\nsrc/value\n5");
    }
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn odd_file_names() {
    if cfg!(target_os = "macos") {
        return skip("macOS refuses a file name that is not UTF-8");
    }
    let world = World::new();
    let names = r#"for name in '-rf' ':(top)x' '*' 'a "b"' "$(printf 'new\nline')" 'ünï 日本' 'back\slash' "$(printf 'latin\351')""#;
    world.agent(&format!("{names}; do if [ $GIT_DUAL_PACKAGE = WP-3 ]; then rm -f \"./$name\"; else echo x >> \"./$name\"; fi; done; echo x >> src/value"));
    world.plan(&["scope: ['**']"; 3]);
    world.dual("run --land WP-1 WP-2").expect(0);
    assert_eq!(
        world.sh(&format!("{names}; do cat \"./$name\"; done | tr -d '\\n'; git status --porcelain -uno")),
        "x".repeat(16)
    );
    world.dual("run --land").expect(0);
    assert_eq!(world.sh("git diff --name-only main~3"), "src/value");
}

fn with_submodule() -> World {
    let world = World::new();
    let add = "git -c protocol.file.allow=always submodule";
    world.sh(&format!(
        "for name in inner lib; do git init -q ../$name && echo $name > ../$name/file && git -C ../$name add -A && git -C ../$name commit -qm One; done
         (cd ../lib && {add} add -q ../inner inner && git commit -qm Inner)
         {add} add -q ../lib vendor/lib && {add} update -q --init --recursive
         echo 'grep -q lib vendor/lib/file && grep -q inner vendor/lib/inner/file' >> test.sh && git commit -qam Submodule"
    ));
    world
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_gate_reads_nested_submodules_and_removal_works() {
    let world = with_submodule();
    let config = world.read(".git/config");
    goes_through(&world, ".");
    assert_eq!((world.sh("git worktree list").lines().count(), world.read(".git/config")), (1, config));
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn an_edit_inside_a_submodule_is_kept_and_reported_and_never_tested() {
    let world = with_submodule();
    world.hand_off("echo good > src/value; echo mine > vendor/lib/inner/file");
    assert_eq!(world.verdict(), "correction out-of-scope");
    assert_eq!(world.sh("git show refs/dual/rescued/1:inner/file"), "mine");
    let worktree = world.worktree("WP-1");
    world.agent("true");
    world.dual("run --land").expect(0);
    world.write(worktree.join("vendor/lib/file"), "afterwards");
    assert_eq!(world.sh("git dual clean > /dev/null && git show refs/dual/rescued/2:file"), "afterwards");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_submodule_that_is_empty_or_lacks_its_commit_is_named() {
    let world = with_submodule();
    world.plan(&["scope: [src]"]);
    world.sh("git update-index --cacheinfo 160000,$(git rev-parse HEAD),vendor/lib && git commit -qm Ahead");
    world.dual("handoff WP-1").expect(3).says("the submodule vendor/lib does not have the commit");
    world.sh("git submodule deinit -q -f vendor/lib");
    world.dual("handoff WP-1").expect(0).says("the submodule vendor/lib is empty in your checkout");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_missing_filter_is_refused_by_name_and_leaves_nothing() {
    for (name, config) in [
        ("lfs", "true"),
        ("crypt", "git config filter.crypt.required true; git config filter.crypt.smudge 'no-such-program x'"),
    ] {
        let world = World::new();
        world.sh(&format!(
            "echo 'value filter={name}' > src/.gitattributes && git add src && git commit -qm Filter; {config}"
        ));
        world.plan(&["scope: [src]"]);
        let error = world.dual("run --json").expect(3).json()["error"].clone();
        assert_eq!(error["kind"], "filter-missing");
        assert_holds(error["message"].as_str().unwrap(), &format!("the filter `{name}`"));
        assert_eq!(world.sh("git worktree list | wc -l | tr -d ' '; git for-each-ref refs/dual; ls \"$HOME\"/.local/state/git-dual/worktrees/*"), "1");
        assert_eq!((world.lanes(), &world.show("WP-1")["round"]), ("backlog".into(), &0.into()));
    }
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn git_lfs_gives_gates_the_content_and_seals_a_pointer() {
    let world = World::new();
    let Ok(program) = which::which("git-lfs") else { return skip("git-lfs is not installed") };
    world.install(&program, "git-lfs");
    world.sh("git lfs install && git lfs track src/value && git add .gitattributes && git add --renormalize src && git commit -qm LFS");
    goes_through(&world, ".");
    assert_holds(&world.sh("git show main:src/value"), "oid sha256:");
}
