use serde_json::{Value, json};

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

fn tell(verb: &str, names: &[String], out: &Out) -> Value {
    let names: Vec<_> = names.iter().map(|name| format!("@{name}")).collect();
    if !names.is_empty() {
        out.say(&format!("{verb} {}.", text::join(&names)));
    }
    json!(names)
}

/// Registries are the user's, so there need be no project.
pub fn registry(args: &RegistryArgs, context: Option<&Context>, out: &Out) -> Exit {
    let mut fields = json!({});
    let mut faults = Vec::new();
    match &args.command {
        Registry::Add { words, name, reference } => {
            let (source, before) = words.split_last().map_or(("", &[][..]), |(source, before)| (source, before));
            registry::add(name.as_ref().or(before.first()).map(String::as_str), source, reference.as_deref())?;
        }
        Registry::Sync => {
            faults = registry::sync()?;
            fields["updated"] = tell("Updated", &context.map(packages::update).transpose()?.unwrap_or_default(), out);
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
        json!({"name": registry.name, "source": registry.source, "commit": registry.commit(), "packages": registry.packages().len()})
    };
    fields["registries"] = registry::all()?.iter().map(describe).collect();
    faults.iter().skip(1).for_each(|fault| out.warn(&fault.message));
    Ok(match faults.first() {
        Some(fault) => out.fail(fault, fields),
        None => {
            out.json(fields);
            0
        }
    })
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
    out.json(json!({"changed": tell(verb, &changed, out)}));
    Ok(0)
}

fn list(context: Option<&Context>, out: &Out) -> Exit {
    let mut added = context.map(|context| packages::added(&context.home)).transpose()?.unwrap_or_default();
    let mut rows = Vec::new();
    for registry in registry::all()? {
        for (name, package) in registry.packages() {
            let own =
                added.get(name).is_some_and(|own| own.registry == registry.name).then(|| added.remove(name)).flatten();
            let commit = own.as_ref().map_or(&package.commit, |own| &own.commit);
            rows.push(json!({"name": format!("@{name}"), "installed": own.is_some(), "registry": registry.name, "commit": commit, "description": package.description}));
        }
    }
    rows.extend(added.iter().map(|(name, own)| json!({"name": format!("@{name}"), "installed": true, "registry": own.registry, "commit": own.commit, "description": ""})));
    for row in &rows {
        let [name, registry, description] =
            ["name", "registry", "description"].map(|key| row[key].as_str().unwrap_or_default());
        out.say(
            format!(
                "{name:16} {:9} {registry:9} {description}",
                if row["installed"] == true { "installed" } else { "" }
            )
            .trim_end(),
        );
    }
    out.json(json!({"packages": rows}));
    Ok(0)
}
