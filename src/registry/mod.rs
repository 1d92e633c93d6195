//! Skill registries: the user's list of them, and what each held when it was last synced.

mod catalog;
mod names;
pub mod packages;
mod source;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::catalog::Catalog;
pub use self::catalog::SkillPack;
use self::source::RegistrySource;
use crate::memory::library::{SYNCED_WORKFLOWS, WORKFLOW_NOTE};
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::files;
use crate::sys::lock::Lock;

const VERSION: u32 = 1;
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

    /// A plain folder is read as it is. A repository, also one on this machine, is read at a commit.
    fn load(&self, cache: &Path) -> Result<Catalog> {
        let folder = Path::new(&self.source);
        let is_plain = folder.is_absolute() && !folder.join(".git").exists() && !folder.join("HEAD").is_file();
        let source = if is_plain {
            RegistrySource::Folder(folder.to_owned())
        } else {
            RegistrySource::fetch(cache, names::url(&self.source, true)?, self.reference.as_deref())?
        };
        Catalog::read(&source, cache, names::is_local(&self.source))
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
    let starter = Registry {
        name: STARTER.into(),
        source: String::new(),
        reference: None,
        catalog: Catalog::read(&RegistrySource::Starter, Path::new(""), false)?,
    };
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
    let workflows: BTreeMap<_, _> =
        packages.filter_map(|(name, package)| Some((name, package.files.get(Path::new(WORKFLOW_NOTE))?))).collect();
    files::write(&folder.with_file_name(SYNCED_WORKFLOWS), serde_json::to_vec(&workflows).unwrap_or_default())?;
    Ok(result)
}

/// Returns its name. Nothing is kept of a registry that cannot be read.
pub fn add(name: Option<&str>, source: &str, reference: Option<&str>) -> Result<()> {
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
        registry.catalog = registry.load(cache)?;
        match registries.iter_mut().find(|known| known.name == name) {
            Some(known) => *known = registry,
            None => registries.push(registry),
        }
        Ok(())
    })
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

/// A registry that fails keeps what it held. Returns those failures.
pub fn sync() -> Result<Vec<Error>> {
    change(|registries, cache| {
        let sync_one = |registry: &mut Registry| {
            let err = registry.load(cache).map(|catalog| registry.catalog = catalog).err()?;
            Some(Error { message: format!("the registry {} stays as it was: {err}", registry.name), ..err })
        };
        Ok(registries.iter_mut().filter_map(sync_one).collect())
    })
}
