//! npm, pnpm and yarn. The gates are the project's own scripts.

use serde_json::Value;

use super::{Recipe, Sources};

/// For each job, the script names that do it without changing files.
const SCRIPTS: &[(&str, &[&str])] = &[
    ("build", &["build"]),
    ("test", &["test"]),
    ("types", &["typecheck", "type-check", "check-types", "check:types", "types", "tsc"]),
    ("lint", &["lint"]),
    ("fmt", &["format:check", "fmt:check", "check-format", "prettier:check"]),
];

struct Manager {
    name: &'static str,
    install: &'static str,
    /// Runs a program from `node_modules`.
    exec: &'static str,
    /// Runs the script `{}` in each workspace member.
    in_members: &'static str,
}

pub fn detect(sources: &Sources) -> Option<Recipe> {
    let json = |text: String| serde_json::from_str::<Value>(&text).ok();
    let manifest = json(sources.text("package.json")?)?;
    let manager = manager(sources, &manifest);
    let mut recipe = Recipe::new(manager.name, manager.name, sources);

    let is_workspace = !manifest["workspaces"].is_null() || sources.has("pnpm-workspace.yaml");
    let nested =
        sources.below().filter(|file| is_workspace && file.ends_with("package.json") && file.components().count() > 1);
    let members: Vec<_> = nested.filter_map(|file| json(sources.text(file.to_str()?)?)).collect();
    let has_script = |manifest: &Value, name: &str| {
        manifest["scripts"][name].as_str().is_some_and(|run| !run.contains("no test specified"))
    };
    let depends_on = |name: &str| ["dependencies", "devDependencies"].iter().any(|key| !manifest[key][name].is_null());
    for (job, names) in SCRIPTS {
        let at_root =
            names.iter().find(|name| has_script(&manifest, name)).map(|name| format!("{} run {name}", manager.name));
        let in_members = || {
            // Classic yarn fails on a member that lacks the script.
            let needed = if manager.in_members.starts_with("yarn workspaces run") { members.len().max(1) } else { 1 };
            let found =
                names.iter().find(|name| members.iter().filter(|member| has_script(member, name)).count() >= needed);
            found.map(|name| manager.in_members.replace("{}", name))
        };
        let compiler = || {
            (*job == "types" && depends_on("typescript") && sources.has("tsconfig.json"))
                .then(|| format!("{} tsc --noEmit", manager.exec))
        };
        if let Some(command) = at_root.or_else(in_members).or_else(compiler) {
            recipe.gate(job, command);
        }
    }

    recipe.allow(&format!("{} test", manager.name));
    recipe.allow(&format!("{} run test", manager.name));
    let test_script = manifest["scripts"]["test"].as_str().unwrap_or_default();
    for runner in ["vitest", "jest", "mocha"].into_iter().filter(|runner| depends_on(runner)) {
        recipe.allow(&format!("{} {runner}", manager.exec));
    }
    if test_script.contains("node --test") {
        recipe.allow("node --test");
    }
    if let Some(folder) = sources.shell_folder() {
        let flag = [("npm", "--prefix"), ("pnpm", "--dir")]
            .iter()
            .find(|(name, _)| *name == manager.name)
            .map_or("--cwd", |(_, flag)| flag);
        recipe.allow = vec![format!("{} {flag} {folder} test *", manager.name)];
    }
    recipe.setup.push(manager.install.into());
    (!recipe.gates.is_empty()).then_some(recipe)
}

fn manager(sources: &Sources, manifest: &Value) -> Manager {
    let declared = manifest["packageManager"].as_str().unwrap_or_default();
    let uses = |name: &str, lock| declared.starts_with(name) || (declared.is_empty() && sources.has(lock));
    if uses("pnpm", "pnpm-lock.yaml") || sources.has("pnpm-workspace.yaml") {
        let install =
            if sources.has("pnpm-lock.yaml") { "pnpm install --frozen-lockfile" } else { "pnpm install --no-lockfile" };
        Manager { name: "pnpm", install, exec: "pnpm exec", in_members: "pnpm --recursive --if-present run {}" }
    } else if !uses("yarn", "yarn.lock") {
        let locked = sources.has("package-lock.json") || sources.has("npm-shrinkwrap.json");
        let install =
            if locked { "npm ci --no-audit --no-fund" } else { "npm install --no-package-lock --no-audit --no-fund" };
        Manager { name: "npm", install, exec: "npx", in_members: "npm run {} --workspaces --if-present" }
    } else if sources.has(".yarnrc.yml") || !(declared.is_empty() || declared.starts_with("yarn@1.")) {
        Manager {
            name: "yarn",
            install: "yarn install --immutable",
            exec: "yarn",
            in_members: "yarn workspaces foreach --all --topological run {}",
        }
    } else {
        Manager {
            name: "yarn",
            install: "yarn install --frozen-lockfile",
            exec: "yarn",
            in_members: "yarn workspaces run {}",
        }
    }
}
