//! Writes recipes as the two TOML files, with comments for the keys that users change first.

use super::Recipe;
use crate::config::WorktreeSettings;

/// The gates that `broken` names are written as comments.
pub fn policy_text(recipes: &[Recipe], timeout_seconds: u64, broken: &[&str]) -> String {
    let allow = list(recipes.iter().flat_map(|recipe| recipe.allow.iter().cloned()));
    let mut text = format!(
        "version = 1\n\n[verify]\ntimeout_seconds = {timeout_seconds}\n\
         # Further commands that a brief's checks may use.\nallow = {allow}\n\n\
         # Each is a gate, run by the shell at the root of a clean worktree.\n[verify.commands]\n"
    );
    let mut taken = Vec::new();
    for recipe in recipes {
        for (job, command) in &recipe.gates {
            let folder = recipe.folder.to_string_lossy();
            let suffix = if folder.is_empty() {
                recipe.name.to_lowercase()
            } else {
                folder.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
            };
            let mut name = if folder.is_empty() { (*job).to_owned() } else { format!("{job}-{suffix}") };
            if taken.contains(&name) {
                let stem = format!("{name}-{}", recipe.name.to_lowercase());
                let mut names = [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
                name = names.find(|name| !taken.contains(name)).unwrap_or(stem);
            }
            // Only the bare names `lint` and `fmt` get a lower severity by themselves.
            let severity =
                [("lint", "moderate"), ("fmt", "minor")].into_iter().find(|(lower, _)| lower == job && name != *job);
            let mut keys: Vec<_> = severity.iter().map(|(_, severity)| format!("severity = \"{severity}\"")).collect();
            if !folder.is_empty() {
                keys.push(format!("paths = [{}]", toml::Value::from(format!("{folder}/**"))));
            }
            let run = toml::Value::from(in_folder(recipe, command));
            let value =
                if keys.is_empty() { run.to_string() } else { format!("{{ run = {run}, {} }}", keys.join(", ")) };
            text += &match &recipe.missing {
                Some(program) => format!("# {name} = {value}  # needs {program}\n"),
                None if broken.contains(&&*name) => format!("# {name} = {value}  # failed without checking a file\n"),
                None => format!("{name} = {value}\n"),
            };
            taken.push(name);
        }
    }
    if taken.is_empty() {
        text += "# test = \"./run-tests.sh\"\n";
    }
    text
}

pub fn config_text(recipes: &[Recipe], agent: Option<&str>) -> String {
    let agent =
        agent.map_or_else(|| "# agent = \"claude\"".to_owned(), |name| format!("agent = {}", toml::Value::from(name)));
    let mut text = format!("version = 1\n{agent}\n# max_corrections = 3\n# guard = \"auto\"\n\n[worktree]\n");
    text += "# Runs in a new worktree, and again when a manifest or lock file changes.\nsetup = [\n";
    for recipe in recipes {
        for command in recipe.setup.iter().map(|command| toml::Value::from(in_folder(recipe, command))) {
            text += &format!("    {}{command},\n", if recipe.missing.is_some() { "# " } else { "" });
        }
    }
    text = (text + "]\n").replace("[\n]", "[]") + "# Ignored files to bring along.\n# copy = [\".env\"]\n";
    let own = recipes
        .iter()
        .flat_map(|recipe| recipe.keep.iter().map(|path| format!("/{}", recipe.folder.join(path).display())));
    if own.clone().next().is_some() {
        text += &format!(
            "# Ignored caches that survive reuse.\nkeep = {}\n",
            list(WorktreeSettings::default().keep.into_iter().chain(own))
        );
    }
    text
}

fn in_folder(recipe: &Recipe, command: &str) -> String {
    match recipe.folder.file_name() {
        Some(_) => format!("cd {} && {command}", crate::text::shell_path(&recipe.folder)),
        None => command.to_owned(),
    }
}

fn list(items: impl Iterator<Item = String>) -> toml::Value {
    let mut unique = Vec::new();
    for item in items {
        if !unique.contains(&item) {
            unique.push(item);
        }
    }
    unique.into()
}
