//! A project's skill packages. Their text is copied into the project, so that a clone has the same, with no registry at hand.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Registry, SkillPack, names};
use crate::config::PACKAGES_FOLDER;
use crate::memory::routing::{ModelUse, SearchScope};
use crate::ops::Context;
use crate::plan::workflow::{WORKFLOW_FILE, Workflow};
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::files;
use crate::sys::lock::Lock;
use crate::text;

const VERSION: u32 = 1;
const LOCK_FILE: &str = ".dual-brain/packages.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Locked {
    version: u32,
    packages: BTreeMap<String, Added>,
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Added {
    pub registry: String,
    pub commit: Option<String>,
    /// Of its files as they were copied, to tell the user's edits.
    digest: String,
    members: Vec<String>,
    /// The user asked for it by name, and not only for a bundle that holds it.
    is_direct: bool,
}

pub fn added(home: &Path) -> Result<BTreeMap<String, Added>> {
    let Some(text) = files::read_text(&home.join(LOCK_FILE), files::MIB, Kind::Config)? else {
        return Ok(BTreeMap::new());
    };
    let locked: Locked = serde_json::from_str(&text).map_err(|cause| {
        Error::new(Kind::Config, format!("{LOCK_FILE}: {cause}"), "correct it, or restore it from git")
    })?;
    if locked.version > VERSION {
        return Err(Error::newer_format(LOCK_FILE, locked.version, VERSION));
    }
    locked.packages.into_iter().map(|(name, added)| Ok((names::name(&name)?, added))).collect()
}

fn folder(home: &Path, name: &str) -> PathBuf {
    home.join(PACKAGES_FOLDER).join(name.replace('/', "+"))
}

fn digest(files: &BTreeMap<PathBuf, String>) -> String {
    text::digest(serde_json::to_vec(files).unwrap_or_default())
}

/// Whether its folder holds anything but what was copied there.
fn is_edited(home: &Path, name: &str, added: Option<&Added>) -> bool {
    let folder = folder(home, name);
    let read = |file: PathBuf| {
        let text = files::read_text(&file, files::MIB, Kind::Config).ok().flatten().unwrap_or_default();
        (file.strip_prefix(&folder).unwrap_or(&file).to_owned(), text)
    };
    let files: BTreeMap<_, _> = files::files_below(&folder).into_iter().map(read).collect();
    !files.is_empty() && added.is_none_or(|added| added.digest != digest(&files))
}

fn find<'a>(registries: &'a [Registry], name: &str, preferred: Option<&str>) -> Result<(&'a Registry, &'a SkillPack)> {
    let mut holders: Vec<_> =
        registries.iter().filter_map(|registry| Some((registry, registry.packages().get(name)?))).collect();
    holders.sort_by_key(|(registry, _)| Some(&*registry.name) != preferred);
    holders.first().copied().ok_or_else(|| {
        let known = registries.iter().flat_map(|registry| registry.packages().keys().map(String::as_str));
        let hint = text::nearest(name, known).map_or_else(
            || "`git dual package list` shows those that are known".to_owned(),
            |near| format!("did you mean @{near}?"),
        );
        Error::new(Kind::Usage, format!("no registry has a package @{name}"), hint)
    })
}

/// A package that the project is to have, by itself or through a bundle.
struct Wanted {
    name: String,
    /// That of its bundle.
    registry: Option<String>,
    is_refreshed: bool,
    /// The user is only now adding it, or its bundle.
    is_new: bool,
}

/// Brings the project to the packages that `wanted` leaves marked as direct, and returns those that changed.
fn settle(
    context: &Context,
    wanted: impl FnOnce(&mut BTreeMap<String, Added>) -> Result<Vec<String>>,
) -> Result<Vec<String>> {
    crate::guard::refuse_if_inner()?;
    let home = &context.home;
    let _lock = Lock::wait(&context.repo.lock_file("packages"))?;
    if home.join(PACKAGES_FOLDER).is_symlink() {
        return Err(Error::new(Kind::Config, format!("{PACKAGES_FOLDER} is a link"), "make it a folder"));
    }
    let before = added(home)?;
    let registries = super::all()?;
    let mut asked = before.clone();
    let refreshed = wanted(&mut asked)?;
    let mut pending: Vec<_> = asked
        .iter()
        .filter(|(_, added)| added.is_direct)
        .map(|(name, _)| Wanted {
            name: name.clone(),
            registry: None,
            is_refreshed: refreshed.contains(name),
            is_new: !before.contains_key(name),
        })
        .collect();
    let mut after = BTreeMap::new();
    let mut contents = BTreeMap::new();
    let warn = |text: String| context.progress.warn(&text);
    while let Some(Wanted { name, registry, is_refreshed, is_new }) = pending.pop() {
        if after.contains_key(&name) {
            continue;
        }
        let mut entry = asked.get(&name).cloned().unwrap_or_default();
        if is_refreshed || refreshed.contains(&name) || !before.contains_key(&name) {
            let preferred = Some(&*entry.registry).filter(|name| !name.is_empty()).or(registry.as_deref());
            match find(&registries, &name, preferred) {
                Err(err) if is_new || registry.is_none() => return Err(err),
                // A bundle that the project has already must not block every later change.
                Err(err) if before.contains_key(&name) => warn(format!("{err}, so it is kept as it is")),
                Err(err) => {
                    warn(format!("{err}, so it is left out"));
                    continue;
                }
                Ok((holder, _)) if is_edited(home, &name, before.get(&name)) => {
                    warn(format!("@{name} has edits of yours, and is kept; delete its folder to get the registry's"));
                    entry.registry.clone_from(&holder.name);
                }
                Ok((holder, package)) => {
                    entry.commit = package.commit.clone();
                    entry.digest = digest(&package.files);
                    entry.members = package.members.clone();
                    entry.registry.clone_from(&holder.name);
                    contents.insert(name.clone(), &package.files);
                }
            }
        }
        for member in &entry.members {
            pending.push(Wanted {
                name: names::name(member)?,
                registry: Some(entry.registry.clone()),
                is_refreshed,
                is_new,
            });
        }
        after.insert(name, entry);
    }

    let mut changed = Vec::new();
    for (name, added) in before.iter().filter(|(name, _)| !after.contains_key(*name)) {
        if is_edited(home, name, Some(added)) {
            let kept = context.repo.state_dir().join("removed-packages").join(format!(
                "{}-{}",
                name.replace('/', "+"),
                jiff::Timestamp::now().as_microsecond()
            ));
            files::make_parent(&kept)?;
            std::fs::rename(folder(home, name), &kept).at("move", &folder(home, name))?;
            context.progress.warn(&format!("your edited copy of @{name} is in {}", kept.display()));
        }
        files::remove(&folder(home, name))?;
        changed.push(name.clone());
    }
    for (name, content) in contents {
        let is_missing = !content.is_empty() && !folder(home, &name).exists();
        if is_missing || before.get(&name).is_none_or(|added| added.digest != after[&name].digest) {
            files::remove(&folder(home, &name))?;
            content.iter().try_for_each(|(file, text)| files::write(&folder(home, &name).join(file), text))?;
            changed.push(name);
        }
    }
    if after.is_empty() {
        files::remove(&home.join(LOCK_FILE))?;
    } else if after != before {
        files::write(
            &home.join(LOCK_FILE),
            format!("{:#}\n", serde_json::json!(Locked { version: VERSION, packages: after })),
        )?;
    }
    Ok(changed)
}

pub fn add(context: &Context, written: &[String]) -> Result<Vec<String>> {
    let names = written.iter().map(|name| names::name(name)).collect::<Result<Vec<_>>>()?;
    let changed = settle(context, |asked| {
        names.iter().for_each(|name| asked.entry(name.clone()).or_default().is_direct = true);
        Ok(names.clone())
    })?;
    index(context).map(|()| changed)
}

pub fn remove(context: &Context, written: &[String]) -> Result<Vec<String>> {
    settle(context, |asked| {
        for name in written {
            let name = names::name(name)?;
            let bundles = text::join(
                asked.iter().filter(|(_, added)| added.members.contains(&name)).map(|(bundle, _)| format!("@{bundle}")),
            );
            let refuse = |cause: String, hint: &str| Error::new(Kind::Usage, format!("@{name} {cause}"), hint);
            match asked.get_mut(&name) {
                None => {
                    return Err(refuse(
                        "is not in this project".into(),
                        "`git dual package list` shows those that are",
                    ));
                }
                Some(added) if !added.is_direct => return Err(refuse(format!("comes with {bundles}"), "remove that")),
                Some(added) => added.is_direct = false,
            }
        }
        Ok(Vec::new())
    })
}

/// After a sync: those that their own registry still has get its text.
pub fn update(context: &Context) -> Result<Vec<String>> {
    let registries = super::all()?;
    let is_offered = |(name, added): &(&String, &Added)| {
        registries.iter().any(|registry| registry.name == added.registry && registry.packages().contains_key(*name))
    };
    let changed = settle(context, |asked| Ok(asked.iter().filter(is_offered).map(|(name, _)| name.clone()).collect()))?;
    index(context).map(|()| changed)
}

/// So that the first route does not wait for it. The model is used if it is there, and is not downloaded.
fn index(context: &Context) -> Result<()> {
    let model = if crate::memory::download::is_present() { ModelUse::Fetched } else { ModelUse::Off };
    if !context.home.join(crate::config::BRAIN_FOLDER).exists() {
        return Ok(());
    }
    context.memory().with_brain(|brain| {
        context.memory().router(brain, context.memory().pieces(brain, SearchScope::Current)?, model).map(drop)
    })
}

/// The project's own copy, else a registry's.
pub fn workflow(home: &Path, written: &str) -> Result<Workflow> {
    let name = names::name(written)?;
    let registries = super::all()?;
    let own = files::read_text(&folder(home, &name).join(WORKFLOW_FILE), files::MIB, Kind::Config)?;
    let offered = registries
        .iter()
        .flat_map(Registry::packages)
        .filter_map(|(name, package)| Some((name, package.files.get(Path::new(WORKFLOW_FILE))?)));
    let text = own
        .or_else(|| offered.clone().find(|(known, _)| **known == name).map(|(_, text)| text.clone()))
        .ok_or_else(|| {
            let known = text::join(offered.map(|(name, _)| format!("@{name}")));
            Error::new(Kind::Usage, format!("there is no workflow @{name}"), format!("use one of {known}"))
        })?;
    Workflow::parse(&text, &format!("@{name}"))
}
