use std::collections::BTreeMap;

use serde::Serialize;

use super::{Exit, Out};
use crate::ops::Context;
use crate::registry;
use crate::registry::packages::{self, Changed};
use crate::sys::error::Result;
use crate::text;

/// Manage the registries from which skill packages are installed
///
/// A registry is a git repository or a folder. A skill package is a set of instructions for agents.
#[derive(clap::Args)]
pub struct RegistryArgs {
    #[command(subcommand)]
    command: Registry,
}

#[derive(clap::Subcommand)]
enum Registry {
    /// Add a git repository or a folder as a registry
    Add {
        /// Its URL or folder, optionally after a name for it
        #[arg(value_name = "[NAME] SOURCE", required = true, num_args = 1..=2)]
        words: Vec<String>,
        /// A name for it [default: the last part of its path]
        #[arg(long)]
        name: Option<String>,
        /// The branch, tag or full commit id to use [default: its default branch]
        #[arg(long = "ref", value_name = "REF")]
        reference: Option<String>,
    },
    /// Read every registry again, and update this project's skill packages
    Sync,
    /// List the registries
    List,
    /// Remove a registry. Projects keep the skill packages that came from it
    Remove {
        /// The registry's name
        name: String,
    },
}

/// Add, list or remove skill packages, which are instructions for agents
///
/// These are not the Work Packages that `git dual plan` makes.
#[derive(clap::Args)]
pub struct PackageArgs {
    #[command(subcommand)]
    command: SkillPack,
}

#[derive(clap::Subcommand)]
enum SkillPack {
    /// Copy skill packages into .dual-brain/packages/, so that agents get them
    Add {
        /// The skill packages, as `git dual package list` names them
        #[arg(value_name = "@NAME", required = true)]
        names: Vec<String>,
    },
    /// List the skill packages that the registries offer or this project has
    List,
    /// Remove skill packages from this project
    Remove {
        /// The skill packages, as `git dual package list` names them
        #[arg(value_name = "@NAME", required = true)]
        names: Vec<String>,
    },
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RegistriesAnswer {
    /// Only for `sync`: this project's skill packages that were updated.
    #[serde(skip_serializing_if = "Option::is_none")]
    updated: Option<Vec<String>>,
    /// Only for `sync`: the paths of the scripts that are new or changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    scripts: Option<Vec<String>>,
    /// All registries, as they are afterwards.
    registries: Vec<ListedRegistry>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ListedRegistry {
    /// The registry's name.
    name: String,
    /// Its URL or folder. It is empty for the built-in registry.
    source: String,
    /// The commit that was last read, if it is a git repository.
    commit: Option<String>,
    /// How many skill packages it has.
    packages: usize,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ChangedAnswer {
    /// The skill packages that were added or removed, each as `@name`.
    changed: Vec<String>,
    /// The paths of the scripts that are new or changed.
    scripts: Vec<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PackagesAnswer {
    /// The skill packages that the registries offer or this project has.
    packages: Vec<ListedPackage>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ListedPackage {
    /// Its name, as `@name`.
    name: String,
    /// Whether this project has it.
    installed: bool,
    /// The registry that it comes from.
    registry: String,
    /// The registry's commit that it comes from.
    commit: Option<String>,
    /// What it is for.
    description: String,
}

fn tell(verb: &str, packages: &[Changed], out: &Out) -> ChangedAnswer {
    let changed: Vec<_> = packages.iter().map(|package| format!("@{}", package.name)).collect();
    if !changed.is_empty() {
        out.say(&format!("{verb} {}.", text::join(&changed)));
    }
    let mut by_licence = BTreeMap::<_, Vec<_>>::new();
    for (package, name) in packages.iter().zip(&changed) {
        if let Some(licence) = &package.licence {
            by_licence.entry(licence).or_default().push(name);
        }
    }
    for (licence, names) in by_licence {
        out.say(&format!("Licence of {}: {licence}", text::some_of(names, 10)));
    }
    let scripts = packages.iter().flat_map(|package| &package.scripts);
    let scripts: Vec<_> = scripts.map(|script| script.display().to_string()).collect();
    if !scripts.is_empty() {
        out.say("These scripts are new or changed. git dual never runs them, but your agents may, so read them first:");
        scripts.iter().for_each(|script| out.say(&format!("  {script}")));
    }
    ChangedAnswer { changed, scripts }
}

/// Registries are the user's, so there need be no project.
pub fn registry(args: &RegistryArgs, context: Option<&Context>, out: &Out) -> Exit {
    let mut updated = None;
    let mut failure = None;
    match &args.command {
        Registry::Add { words, name, reference } => {
            let (source, before) = words.split_last().map_or(("", &[][..]), |(source, before)| (source, before));
            let name = name.as_ref().or(before.first()).map(String::as_str);
            registry::add(name, source, reference.as_deref(), out)?;
        }
        Registry::Sync => {
            failure = registry::sync(out)?;
            let changed = context.map(packages::update).transpose()?.unwrap_or_default();
            updated = Some(tell("Updated", &changed, out));
        }
        Registry::List => {}
        Registry::Remove { name } => registry::remove(name)?,
    }
    let describe = |registry: &registry::Registry| {
        let source = if registry.source.is_empty() { "built in" } else { &registry.source };
        let commit = text::join(registry.commit().map(|commit| format!(" at {}", &commit[..commit.len().min(10)])));
        out.say(&format!(
            "{}  {} from {source}{commit}",
            registry.name,
            text::count(registry.packages().len(), "package")
        ));
        ListedRegistry {
            name: registry.name.clone(),
            source: registry.source.clone(),
            commit: registry.commit().cloned(),
            packages: registry.packages().len(),
        }
    };
    let (updated, scripts) = updated.map(|answer| (answer.changed, answer.scripts)).unzip();
    let answer = RegistriesAnswer { updated, scripts, registries: registry::all()?.iter().map(describe).collect() };
    if let Some(err) = &failure {
        return Ok(out.fail(err, answer));
    }
    if matches!(args.command, Registry::Add { .. }) {
        out.next("git dual package list");
    }
    out.json(answer);
    Ok(0)
}

pub fn package(args: &PackageArgs, context: Result<Context>, out: &Out) -> Exit {
    let (verb, changed) = match &args.command {
        SkillPack::Add { names } => ("Added", packages::add(&context?, names)?),
        SkillPack::Remove { names } => ("Removed", packages::remove(&context?, names)?),
        SkillPack::List => return list(context.ok().as_ref(), out),
    };
    if changed.is_empty() {
        out.say("No file had to change.");
    }
    out.json(tell(verb, &changed, out));
    Ok(0)
}

fn list(context: Option<&Context>, out: &Out) -> Exit {
    let mut added = context.map(|context| packages::added(&context.home)).transpose()?.unwrap_or_default();
    let mut rows = Vec::new();
    for registry in registry::all()? {
        for (name, package) in registry.packages() {
            let is_installed = added.get(name).is_some_and(|own| own.registry == registry.name);
            let own = if is_installed { added.remove(name) } else { None };
            rows.push(ListedPackage {
                name: format!("@{name}"),
                installed: is_installed,
                registry: registry.name.clone(),
                commit: own.map_or_else(|| package.commit.clone(), |own| own.commit),
                description: package.description.clone(),
            });
        }
    }
    for (name, own) in added {
        rows.push(ListedPackage {
            name: format!("@{name}"),
            installed: true,
            registry: own.registry,
            commit: own.commit,
            description: String::new(),
        });
    }
    for row in &rows {
        let state = if row.installed { "installed" } else { "" };
        out.say(format!("{:16} {state:9} {:9} {}", row.name, row.registry, row.description).trim_end());
    }
    out.json(PackagesAnswer { packages: rows });
    Ok(0)
}
