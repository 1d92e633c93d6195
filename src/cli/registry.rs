use serde::Serialize;

use super::{Exit, Out};
use crate::ops::Context;
use crate::registry::{self, packages};
use crate::sys::error::Result;
use crate::sys::progress::Progress;
use crate::text;

/// Add and sync registries of skill packages
#[derive(clap::Args)]
pub struct RegistryArgs {
    #[command(subcommand)]
    command: Registry,
}

#[derive(clap::Subcommand)]
enum Registry {
    /// Add a git repository or a folder that has a registry.json, and read it
    Add {
        /// Its URL or folder, with or without a name before it
        #[arg(value_name = "[NAME] SOURCE", required = true, num_args = 1..=2)]
        words: Vec<String>,
        /// Its name [default: the end of its path]
        #[arg(long)]
        name: Option<String>,
        /// A branch, a tag or a whole commit id [default: its default branch]
        #[arg(long = "ref", value_name = "REF")]
        reference: Option<String>,
    },
    /// Read every registry again, and update and index this project's packages
    Sync,
    /// List the registries
    List,
    /// Forget a registry; packages that came from it stay in their projects
    Remove { name: String },
}

/// Add skill packages to this project, list them, or remove them
#[derive(clap::Args)]
pub struct PackageArgs {
    #[command(subcommand)]
    command: SkillPack,
}

#[derive(clap::Subcommand)]
enum SkillPack {
    /// Copy packages into .dual-brain/packages/, from where they are routed
    Add {
        #[arg(value_name = "@NAME", required = true)]
        names: Vec<String>,
    },
    /// List what the registries offer, and what this project has
    List,
    /// Take packages out of this project
    Remove {
        #[arg(value_name = "@NAME", required = true)]
        names: Vec<String>,
    },
}

#[derive(Serialize)]
struct RegistriesAnswer {
    /// Only `sync` has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    updated: Option<Vec<String>>,
    registries: Vec<ListedRegistry>,
}

#[derive(Serialize)]
struct ListedRegistry {
    name: String,
    source: String,
    commit: Option<String>,
    packages: usize,
}

#[derive(Serialize)]
struct ChangedAnswer {
    changed: Vec<String>,
}

#[derive(Serialize)]
struct PackagesAnswer {
    packages: Vec<ListedPackage>,
}

#[derive(Serialize)]
struct ListedPackage {
    name: String,
    installed: bool,
    registry: String,
    commit: Option<String>,
    description: String,
}

/// Returns the names as the user writes them.
fn tell(verb: &str, names: &[String], out: &Out) -> Vec<String> {
    let names: Vec<_> = names.iter().map(|name| format!("@{name}")).collect();
    if !names.is_empty() {
        out.say(&format!("{verb} {}.", text::join(&names)));
    }
    names
}

/// Registries are the user's, so there need be no project.
pub fn registry(args: &RegistryArgs, context: Option<&Context>, out: &Out) -> Exit {
    let mut updated = None;
    let mut faults = Vec::new();
    match &args.command {
        Registry::Add { words, name, reference } => {
            let (source, before) = words.split_last().map_or(("", &[][..]), |(source, before)| (source, before));
            registry::add(name.as_ref().or(before.first()).map(String::as_str), source, reference.as_deref())?;
        }
        Registry::Sync => {
            faults = registry::sync()?;
            let names = context.map(packages::update).transpose()?.unwrap_or_default();
            updated = Some(tell("Updated", &names, out));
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
    let answer = RegistriesAnswer { updated, registries: registry::all()?.iter().map(describe).collect() };
    if let Some((first, others)) = faults.split_first() {
        for err in others {
            out.warn(&err.message);
        }
        return Ok(out.fail(first, answer));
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
    out.json(ChangedAnswer { changed: tell(verb, &changed, out) });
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
