//! Skill registries: the user's list of them, and what each held when it was last synced.

mod catalog;
mod content;
mod discovery;
mod file_kinds;
mod installed;
mod manifest;
mod names;
mod pack;
pub mod packages;
mod source;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::catalog::{Catalog, Reader};
use self::manifest::Manifest;
pub use self::pack::SkillPack;
use self::source::RegistrySource;
use crate::memory::library::{SYNCED_WORKFLOWS, WORKFLOW_NOTE};
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::files;
use crate::sys::lock::Lock;
use crate::sys::progress::{Progress, Silent};
use crate::text;

const VERSION: u32 = 2;
const STARTER: &str = "starter";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    version: u32,
    registries: Vec<Registry>,
}

#[derive(Serialize, Deserialize)]
pub struct Registry {
    pub name: String,
    /// A URL or an absolute path; empty for the built-in one.
    pub source: String,
    reference: Option<String>,
    catalog: Catalog,
}

impl Registry {
    pub fn commit(&self) -> Option<&String> {
        self.catalog.commit.as_ref()
    }

    pub fn packages(&self) -> &BTreeMap<String, SkillPack> {
        &self.catalog.packages
    }

    /// `REGISTRY/NAME` reaches a package whose name an earlier registry has too.
    fn package(&self, name: &str) -> Option<&SkillPack> {
        let qualified = || self.packages().get(name.strip_prefix(&self.name)?.strip_prefix('/')?);
        self.packages().get(name).or_else(qualified)
    }

    /// A plain folder is read as it is. A repository, also one on this machine, is read at a commit.
    fn load(&self, previous: &Catalog, cache: &Path, progress: &dyn Progress) -> Result<Catalog> {
        let folder = Path::new(&self.source);
        let source = if self.source.is_empty() {
            RegistrySource::Starter
        } else if folder.is_absolute() && !folder.join(".git").exists() && !folder.join("HEAD").is_file() {
            RegistrySource::Folder(folder.to_owned())
        } else {
            RegistrySource::fetch(cache, names::url(&self.source, true)?, self.reference.as_deref())?
        };
        let listing = source.list()?;
        let mut reader = Reader::new(&listing, previous, progress);
        match Manifest::find(&listing)? {
            Some(manifest) => manifest.read(&mut reader, cache, names::is_local(&self.source))?,
            None => discovery::read(&mut reader, &self.name)?,
        }
        reader.finish()
    }
}

fn file() -> Option<PathBuf> {
    files::state_home().map(|state| state.join("registry/registries.json"))
}

fn stored() -> Result<Vec<Registry>> {
    let Some((bytes, file)) = file().and_then(|file| Some((std::fs::read(&file).ok()?, file))) else {
        return Ok(Vec::new());
    };
    let version =
        serde_json::from_slice::<serde_json::Value>(&bytes).ok().and_then(|all| all["version"].as_u64()).unwrap_or(0)
            as u32;
    if version > VERSION {
        return Err(Error::newer_format(file.display(), version, VERSION));
    }
    let damaged = |cause| {
        Error::new(
            Kind::Config,
            format!("{} is damaged: {cause}", file.display()),
            "delete it, and add your registries again",
        )
    };
    serde_json::from_slice::<Stored>(&bytes).map(|stored| stored.registries).map_err(damaged)
}

/// The built-in one comes first, so that no other can take its names.
pub fn all() -> Result<Vec<Registry>> {
    let mut starter =
        Registry { name: STARTER.into(), source: String::new(), reference: None, catalog: Catalog::default() };
    starter.catalog = starter.load(&Catalog::default(), Path::new(""), &Silent)?;
    Ok([starter].into_iter().chain(stored()?).collect())
}

/// All is written in one step, after `work` has succeeded.
fn change<T>(work: impl FnOnce(&mut Vec<Registry>, &Path) -> Result<T>) -> Result<T> {
    crate::guard::refuse_if_inner()?;
    let folder = files::private_state_folder("registry")?;
    let _lock = Lock::wait(&folder.join("lock"))?;
    let mut registries = stored()?;
    let result = work(&mut registries, &folder.join("git"))?;
    files::write(
        &folder.join("registries.json"),
        serde_json::to_vec(&Stored { version: VERSION, registries }).unwrap_or_default(),
    )?;
    let all = all()?;
    let packages = all.iter().rev().flat_map(Registry::packages);
    content::drop_all_but(packages.clone().flat_map(|(_, package)| package.files.values()))?;
    let workflows: BTreeMap<_, _> = packages
        .filter_map(|(name, package)| Some((name, package.files.get(Path::new(WORKFLOW_NOTE))?.text()?)))
        .collect();
    files::write(&folder.with_file_name(SYNCED_WORKFLOWS), serde_json::to_vec(&workflows).unwrap_or_default())?;
    Ok(result)
}

/// Nothing is kept of a registry that cannot be read.
pub fn add(name: Option<&str>, source: &str, reference: Option<&str>, progress: &dyn Progress) -> Result<()> {
    let on_disk =
        Path::new(source).is_dir().then(|| Path::new(source).canonicalize().at("find", source.as_ref())).transpose()?;
    let source =
        on_disk.map_or_else(|| names::url(source, true).map(str::to_owned), |path| Ok(path.display().to_string()))?;
    let last = source.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next().unwrap_or_default();
    let derived: String =
        last.to_lowercase().chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).take(40).collect();
    let name = names::name(name.unwrap_or(derived.trim_matches('-')))?;
    change(|registries, cache| {
        if name == STARTER || registries.iter().any(|known| known.name == name && known.source != source) {
            return Err(Error::new(
                Kind::Usage,
                format!("there is a registry {name} already"),
                "give this one another with --name",
            ));
        }
        let mut registry = Registry {
            name: name.clone(),
            source,
            reference: reference.map(str::to_owned),
            catalog: Catalog::default(),
        };
        let known = registries.iter_mut().find(|known| known.name == name);
        let nothing = Catalog::default();
        registry.catalog = registry.load(known.as_ref().map_or(&nothing, |known| &known.catalog), cache, progress)?;
        match known {
            Some(known) => *known = registry,
            None => registries.push(registry),
        }
        Ok(())
    })?;
    warn_of_taken_names(&name, progress)
}

fn warn_of_taken_names(name: &str, progress: &dyn Progress) -> Result<()> {
    let all = all()?;
    let (earlier, rest) = all.split_at(all.iter().take_while(|registry| registry.name != name).count());
    let is_taken = |package: &&String| earlier.iter().any(|registry| registry.packages().contains_key(*package));
    let taken = rest.iter().take(1).flat_map(|own| own.packages().keys()).filter(is_taken);
    let qualified = text::some_of(taken.map(|package| format!("@{name}/{package}")), 10);
    if !qualified.is_empty() {
        progress.warn(&format!(
            "an earlier registry has skill packages of the same names; ask for this one's as {qualified}"
        ));
    }
    Ok(())
}

pub fn remove(name: &str) -> Result<()> {
    change(|registries, _| {
        let unknown = || {
            Error::new(Kind::Usage, format!("you have added no registry {name}"), "`git dual registry list` shows them")
        };
        registries
            .iter()
            .position(|registry| registry.name == name)
            .map(|position| drop(registries.remove(position)))
            .ok_or_else(unknown)
    })
}

/// A registry that fails keeps what it held, and is skipped with a warning. If they all fail, the last failure is returned.
pub fn sync(progress: &dyn Progress) -> Result<Option<Error>> {
    change(|registries, cache| {
        let mut faults = Vec::new();
        for registry in registries.iter_mut() {
            match registry.load(&registry.catalog, cache, progress) {
                Ok(catalog) => registry.catalog = catalog,
                Err(err) if err.kind == Kind::Interrupted => return Err(err),
                Err(err) => {
                    faults.push(Error {
                        message: format!("the registry {} stays as it was: {err}", registry.name),
                        ..err
                    });
                }
            }
        }
        let failure = if faults.len() == registries.len() { faults.pop() } else { None };
        faults.iter().for_each(|fault| progress.warn(&fault.message));
        Ok(failure)
    })
}
