//! Renames that change only letter case, on a file system that ignores it: macOS's own, or one mounted through FUSE.

use std::cell::RefCell;
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::world::{World, skip, wait_until};

const FILE_SYSTEM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/ignore-case.py");

/// GNU's `mv` refuses to do either in one step.
const RENAMES: &str = "mv Notes.md x && mv x NOTES.md && mv Docs x && mv x docs";
const AS_BEFORE: &str = "Docs Docs/page Notes.md";
const RENAMED: &str = "NOTES.md docs docs/page";
const NAMES_ON_DISK: &str = "find * | grep -i -e '^docs$' -e /page -e ^notes | LC_ALL=C sort | xargs";

/// Dropping it unmounts the folder.
struct Mount(Child);

impl Mount {
    fn at(world: &World, name: &str) -> Option<Self> {
        let place = world.root.join(name);
        let store = world.root.join(format!("{name}.store"));
        std::fs::create_dir(&store).unwrap();
        let mut python = Command::new("/usr/bin/python3");
        let server = RefCell::new(python.arg(FILE_SYSTEM).args([&store, &place]).stderr(Stdio::null()).spawn().ok()?);
        let is_mounted = || place.metadata().unwrap().dev() != store.metadata().unwrap().dev();
        wait_until("the mount", || is_mounted() || server.borrow_mut().try_wait().unwrap().is_some());
        is_mounted().then(|| Self(server.into_inner()))
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        kill_process(Pid::from_child(&self.0), Signal::TERM).unwrap();
        self.0.wait().unwrap();
    }
}

/// The mounts come first, so that they go before their folders.
struct Project {
    _mounts: Vec<Mount>,
    world: World,
}

/// The checkout and the worktrees ignore case. The project has `Notes.md` and `Docs/page`, and a gate that lists them.
fn project() -> Option<Project> {
    let world = World::empty();
    world.sh("mkdir ../state");
    world.set_env("GIT_DUAL_HOME", world.root.join("state"));
    let mut mounts = Vec::new();
    if !world.exists("../STATE") {
        mounts.extend(["my repo", "state"].into_iter().filter_map(|name| Mount::at(&world, name)));
        if mounts.len() < 2 {
            skip("a file system that ignores case needs /dev/fuse, the right to mount it, and Debian's python3-fusepy");
            return None;
        }
    }
    world.write("Notes.md", "notes\n");
    world.write("Docs/page", "page\n");
    world.write("names.sh", format!("{NAMES_ON_DISK} > \"$OUT/gate\""));
    let project = Project { _mounts: mounts, world: world.with_project() };
    project.world.policy("", "lint = 'sh names.sh'");
    assert_eq!(project.world.sh("git config core.ignoreCase"), "true");
    Some(project)
}

fn run(world: &World, agent: &str, flags: &str) {
    world.agent(agent);
    world.plan(&["scope: ['**']"]);
    world.dual(&format!("run {flags}")).expect(0);
}

fn changes_of_the_seal(world: &World) -> String {
    world.sh("git diff --no-renames --name-status main dual/WP-1 | xargs")
}

#[test]
fn a_rename_is_sealed() {
    let Some(Project { world, .. }) = &project() else { return };
    run(world, RENAMES, "");
    assert_eq!(changes_of_the_seal(world), "D Docs/page A NOTES.md D Notes.md A docs/page");
}

#[test]
fn gates_see_the_new_names_though_a_cache_keeps_the_folder() {
    let Some(Project { world, .. }) = &project() else { return };
    world.config("worktree.keep = ['cache']\nworktree.setup = ['mkdir -p docs/cache && : > docs/cache/x']");
    run(world, RENAMES, "");
    assert_eq!(world.read("../out/gate").trim(), RENAMED);
}

#[test]
fn a_landing_renames_a_folder_that_holds_an_untracked_file() {
    let Some(Project { world, .. }) = &project() else { return };
    world.write("Docs/mine", "mine\n");
    run(world, RENAMES, "--land");
    assert_eq!(world.sh(NAMES_ON_DISK), RENAMED);
    assert_eq!(world.sh("cat NOTES.md docs/mine; git status --porcelain -uno"), "notes\nmine");
}

#[test]
fn a_revert_brings_the_old_names_back() {
    let Some(Project { world, .. }) = &project() else { return };
    run(world, &format!("{RENAMES}; echo more >> NOTES.md"), "--land");
    world.dual("revert WP-1").expect(0);
    assert_eq!(world.sh(NAMES_ON_DISK), AS_BEFORE);
    assert_eq!(world.sh("cat Notes.md; git status --porcelain -uno"), "notes");
}

#[test]
fn an_uncommitted_edit_under_the_old_name_stops_the_landing() {
    let Some(Project { world, .. }) = &project() else { return };
    run(world, RENAMES, "");
    world.write("Notes.md", "mine\n");
    assert_ne!(world.dual("land").says("uncommitted Notes.md").code, 0);
    assert_eq!(world.read("Notes.md"), "mine\n");
}

#[test]
fn a_folder_that_the_base_spells_in_two_ways_is_no_rename() {
    let Some(Project { world, .. }) = &project() else { return };
    world.write("Docs/other", "page\n");
    world.sh(
        "git update-index --add --cacheinfo 100644,$(git hash-object Docs/page),docs/other && git commit -qm Other",
    );
    run(world, "echo good > src/value", "");
    assert_eq!(changes_of_the_seal(world), "M src/value");
}
