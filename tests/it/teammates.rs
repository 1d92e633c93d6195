//! Two clones of one repository plan at once, and merge.

use crate::world::World;

/// The world's own repository and `../mate` are clones of `../hub`. Each agent writes a file named after its title.
fn team() -> World {
    let world = World::new();
    world.agent("title=$(grep -o 'Job-[a-z]*' | head -1); ls src > \"$OUT/$title\"; echo x > \"src/$title\"");
    world.sh("git add -A && git commit -qm Policy && git clone -q --bare . ../hub && git clone -q ../hub ../mate");
    world.sh("git remote add origin ../hub && git fetch -q && git branch -qu origin/main");
    world
}

fn plan(world: &World, clone: &str, name: &str, flags: &str) {
    world.sh(&format!(
        "cd {clone} && git dual plan --title Job-{name} --scope src/Job-{name} --done-when ok {flags} \
         && git add -A && git commit -qm Plan"
    ));
}

fn exchange(world: &World) {
    let pull = "git pull -q --no-rebase --no-edit";
    world.sh(&format!("{pull} && git push -q && (cd ../mate && {pull} && git push -q) && {pull}"));
}

/// Each package as its number, its name, and the names of those that it depends on.
fn listing(world: &World, clone: &str) -> Vec<String> {
    let status = world.try_sh(&format!("cd {clone} && git dual status --json")).expect(0).json();
    let packages = status["packages"].as_array().unwrap();
    let name_of = |id: &serde_json::Value| {
        let package = packages.iter().find(|package| package["id"] == *id).unwrap();
        package["title"].as_str().unwrap().trim_start_matches("Job-").to_owned()
    };
    let line = |package: &serde_json::Value| {
        let needs: String =
            package["depends_on"].as_array().unwrap().iter().map(|id| format!(" after {}", name_of(id))).collect();
        format!("{} {}{needs}", package["id"].as_str().unwrap(), name_of(&package["id"]))
    };
    packages.iter().map(line).collect()
}

/// Each clone has planned two packages, the second on top of the first, and has merged the other's.
fn merged() -> World {
    let world = team();
    for (clone, names) in [(".", ["a", "b"]), ("../mate", ["x", "y"])] {
        plan(&world, clone, names[0], "");
        plan(&world, clone, names[1], "--depends-on WP-1");
    }
    exchange(&world);
    world
}

#[test]
fn each_clone_keeps_its_own_numbers_and_the_others_dependencies() {
    let world = merged();
    assert_eq!(listing(&world, "."), ["WP-1 a", "WP-2 b after a", "WP-3 x", "WP-4 y after x"]);
    assert_eq!(listing(&world, "../mate"), ["WP-1 x", "WP-2 y after x", "WP-3 a", "WP-4 b after a"]);
}

#[test]
fn a_dependency_on_a_teammates_package_holds_in_every_clone() {
    let world = merged();
    plan(&world, ".", "c", "--depends-on WP-4");
    exchange(&world);
    world.sh("git clone -q ../hub ../third");
    for clone in [".", "../mate", "../third"] {
        assert!(listing(&world, clone).iter().any(|line| line.ends_with(" c after y")), "in {clone}");
    }
}

#[test]
fn a_teammates_package_runs_on_top_of_its_own_dependency() {
    let world = merged();
    world.sh("git dual plan && git dual run WP-4 --land");
    assert_eq!(world.read("../out/Job-y"), "Job-x\nvalue\n");
}

#[test]
fn a_landing_counts_in_the_other_clone_under_its_number_there() {
    let world = merged();
    world.sh("cd ../mate && git dual run WP-1 --land");
    exchange(&world);
    assert_eq!(world.lanes(), "backlog backlog landed backlog");
}

#[test]
fn a_teammates_landed_check_is_inherited() {
    let world = team();
    plan(&world, ".", "a", "");
    plan(&world, "../mate", "x", "--check 'test ! -e src/Job-a'");
    world.sh("cd ../mate && git dual run --land");
    exchange(&world);
    world.dual("run WP-1").expect(1).says("WP-2's check");
}

#[test]
fn a_number_does_not_move_once_work_has_begun_under_it() {
    let world = team();
    plan(&world, ".", "a", "");
    plan(&world, "../mate", "x", "");
    exchange(&world);
    world.dual("handoff WP-2").expect(0);
    plan(&world, "../mate", "y", "");
    exchange(&world);
    assert_eq!(listing(&world, "."), ["WP-1 a", "WP-2 x", "WP-3 y"]);
}

#[test]
fn a_clone_merges_with_a_repository_that_has_no_remote() {
    let world = World::new();
    world.sh("git add -A && git commit -qm Policy && git clone -q . ../mate");
    plan(&world, ".", "a", "");
    plan(&world, "../mate", "x", "");
    world.sh("cd ../mate && git pull -q --no-rebase --no-edit");
    assert_eq!(listing(&world, "../mate"), ["WP-1 x", "WP-2 a"]);
}

#[test]
fn a_brief_can_be_edited_by_its_number() {
    let world = team();
    plan(&world, ".", "a", "");
    world.sh("sed -i s/Job-a/Job-z/ packets/WP-1/brief.md");
    assert_eq!(listing(&world, "."), ["WP-1 z"]);
}

#[test]
fn nothing_of_one_clones_numbering_is_left_to_commit() {
    let world = merged();
    world.sh("git dual plan && git dual run WP-3");
    assert_eq!(world.sh("git status --porcelain && git ls-files -s packets | cut -c1-6 | sort -u"), "100644");
}

#[test]
fn a_number_typed_for_a_teammates_package_is_refused_with_its_folders_name() {
    let world = merged();
    world.sh("sed -i 's/depends_on: .*/depends_on: [WP-3]/' packets/WP-2/brief.md");
    let folder = world.sh("ls -d packets/WP-1-* | xargs -n1 basename | grep -vx $(readlink packets/WP-1)");
    world.dual("plan").expect(2).says(&folder);
    world.sh(&format!("sed -i 's/WP-3/{folder}/' packets/WP-2/brief.md && git dual plan"));
    assert_eq!(listing(&world, ".")[1], "WP-2 b after x");
}

#[test]
fn a_repeated_import_writes_a_dependency_that_both_clones_read_alike() {
    let world = team();
    world.write("TODO.md", "- [ ] Job-a\n- [ ] Job-b\n");
    world.sh("git dual plan TODO.md && git add -A && git commit -qm Plan");
    plan(&world, "../mate", "x", "");
    world.sh("echo '  Depends on: Job-a' >> TODO.md && git commit -qam Order");
    exchange(&world);
    world.sh("cd ../mate && git dual plan TODO.md && git commit -qam Import");
    exchange(&world);
    assert_eq!(listing(&world, ".")[1], "WP-2 b after a");
}

#[test]
fn a_list_that_both_clones_imported_is_named() {
    let world = team();
    world.write("TODO.md", "- [ ] Job-a\n");
    world.sh("git add -A && git commit -qm List");
    exchange(&world);
    for clone in [".", "../mate"] {
        world.sh(&format!("cd {clone} && git dual plan TODO.md && git add -A && git commit -qm Plan"));
    }
    exchange(&world);
    world.dual("plan").expect(0).says("WP-1 and WP-2 were imported from the same task");
}

#[test]
fn numbers_outlive_a_lost_board() {
    let world = merged();
    for clone in [".", "../mate"] {
        let before = listing(&world, clone);
        world.sh(&format!("cd {clone} && rm -r .git/dual"));
        assert_eq!(listing(&world, clone), before);
    }
}
