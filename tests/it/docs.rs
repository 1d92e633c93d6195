//! The command reference is the program's own help, and this project's use of the tool is valid.

use crate::world::World;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_command_reference_has_not_drifted() {
    let world = World::empty();
    let help = |name: &str| {
        let text = world.sh(&format!("git dual help {name}"));
        text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
    };
    let overview = help("");
    let listed = overview.lines().take_while(|line| *line != "Options:");
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).filter(|name| !name.is_empty());
    let mut page = format!(
        "# Commands\n\nThis page is made from the help text by `UPDATE_DOCS=1 cargo test reference`.\n\n```text\n{overview}\n```\n"
    );
    page.extend(names.map(|name| format!("\n## {name}\n\n```text\n{}\n```\n", help(name))));

    let file = format!("{ROOT}/docs/reference/commands.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        world.write(&file, &page);
    }
    assert_eq!(world.read(&file), page);
}

#[test]
fn this_projects_own_policy_and_briefs_are_valid() {
    let world = World::new();
    world.sh(&format!("rm -r .verify .dual-brain && cp -R {ROOT:?}/.verify {ROOT:?}/.dual-brain {ROOT:?}/packets ."));
    world.dual("plan").expect(0).says("WP-1");
}
