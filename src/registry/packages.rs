//! A project's skill packages. Their files are copied into the project, so that a clone has the same, with no registry at hand.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::installed::{self, Files, folder};
use super::{Registry, SkillPack, catalog, names};
use crate::config::{PACKAGES_FILE, PACKAGES_FOLDER};
use crate::memory::library::WORKFLOW_NOTE;
use crate::memory::routing::{ModelUse, SearchScope};
use crate::ops::Context;
use crate::plan::workflow::{WORKFLOW_FILE, Workflow};
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::files;
use crate::sys::lock::Lock;
use crate::text;

const VERSION: u32 = 1;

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

/// A package whose files in the project were written or removed.
#[derive(Default)]
pub struct Changed {
    pub name: String,
    /// Those that are new or have changed, counted from the project's root.
    pub scripts: Vec<PathBuf>,
    /// Only for a package that is new to the project and brings skills or rules.
    pub licence: Option<String>,
}

pub fn added(home: &Path) -> Result<BTreeMap<String, Added>> {
    let Some(text) = files::read_text(&home.join(PACKAGES_FILE), files::MIB, Kind::Config)? else {
        return Ok(BTreeMap::new());
    };
    let locked: Locked = serde_json::from_str(&text).map_err(|cause| {
        Error::new(Kind::Config, format!("{PACKAGES_FILE}: {cause}"), "correct it, or restore it from git")
    })?;
    if locked.version > VERSION {
        return Err(Error::newer_format(PACKAGES_FILE, locked.version, VERSION));
    }
    locked.packages.into_iter().map(|(name, added)| Ok((names::name(&name)?, added))).collect()
}

/// Whether its folder holds anything but what was copied there.
fn is_edited(home: &Path, name: &str, added: Option<&Added>) -> bool {
    let present = Files::on_disk(&folder(home, name));
    !present.is_empty() && added.is_none_or(|added| added.digest != present.digest())
}

/// An edit that the registry has too is none, and neither is an update that was cut short before it was recorded.
fn would_lose_edits(home: &Path, name: &str, added: Option<&Added>, package: &SkillPack) -> Result<bool> {
    Ok(is_edited(home, name, added)
        && Files::on_disk(&folder(home, name)).digest() != Files::offered(package)?.digest())
}

/// Why a registry that names this package could not read it.
fn why_skipped<'a>(registries: &'a [Registry], name: &str) -> Option<&'a String> {
    registries.iter().find_map(|registry| registry.catalog.skipped.get(name))
}

fn find<'a>(registries: &'a [Registry], name: &str, preferred: Option<&str>) -> Result<(&'a Registry, &'a SkillPack)> {
    let mut holders: Vec<_> =
        registries.iter().filter_map(|registry| Some((registry, registry.package(name)?))).collect();
    holders.sort_by_key(|(registry, _)| Some(&*registry.name) != preferred);
    holders.first().copied().ok_or_else(|| {
        if let Some(cause) = why_skipped(registries, name) {
            let message = format!("@{name} could not be read ({cause})");
            return Error::new(Kind::Config, message, "run `git dual registry sync` once its source is fixed");
        }
        let known = registries.iter().flat_map(|registry| registry.packages().keys().map(String::as_str));
        let hint = text::nearest(name, known).map_or_else(
            || "`git dual package list` shows those that are known".to_owned(),
            |near| format!("did you mean @{near}?"),
        );
        Error::new(Kind::Usage, format!("no registry has a skill package @{name}"), hint)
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
) -> Result<Vec<Changed>> {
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
            let is_needed = registry.is_none() || (is_new && why_skipped(&registries, &name).is_none());
            match find(&registries, &name, preferred) {
                Err(err) if is_needed => return Err(err),
                // A bundle that the project has already must not block every later change.
                Err(err) if before.contains_key(&name) => warn(format!("{err}, so it is kept as it is")),
                Err(err) => {
                    warn(format!("{err}, so it is left out"));
                    continue;
                }
                Ok((holder, package)) if would_lose_edits(home, &name, before.get(&name), package)? => {
                    warn(format!("@{name} has edits of yours, and is kept; delete its folder to get the registry's"));
                    entry.registry.clone_from(&holder.name);
                }
                Ok((holder, package)) => {
                    if is_new
                        && let Some(own) = registry.filter(|own| *own != holder.name && before.contains_key(&name))
                    {
                        warn(format!("@{name} still comes from {}; the other one is @{own}/{name}", holder.name));
                    }
                    let offered = Files::offered(package)?;
                    entry.commit = package.commit.clone();
                    entry.digest = offered.digest();
                    entry.members = package.members.clone();
                    entry.registry.clone_from(&holder.name);
                    contents.insert(name.clone(), (package, offered));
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
        changed.push(Changed { name: name.clone(), ..Changed::default() });
    }
    for (name, (package, mut offered)) in contents {
        let present = Files::on_disk(&folder(home, &name));
        offered.keep_executables_of(&present);
        let is_new = !before.contains_key(&name);
        if is_new || present.digest() != after[&name].digest || present.executables() != offered.executables() {
            installed::add_shields(home)?;
            offered.install(home, &name)?;
            warn_of_differences(context, &name, package);
            let place = folder(Path::new(""), &name);
            let scripts = offered.scripts_since(&present).iter().map(|script| place.join(script)).collect();
            let is_foreign = after[&name].registry != super::STARTER && !offered.is_empty();
            let licence = (is_new && is_foreign).then(|| package.licence.clone().unwrap_or("none found".into()));
            changed.push(Changed { name, scripts, licence });
        }
    }
    if after.is_empty() {
        installed::remove_shields(home)?;
        files::remove(&home.join(PACKAGES_FILE))?;
    } else if after != before {
        files::write(
            &home.join(PACKAGES_FILE),
            format!("{:#}\n", serde_json::json!(Locked { version: VERSION, packages: after })),
        )?;
    }
    warn_of_ignored(context, &changed)?;
    Ok(changed)
}

fn warn_of_differences(context: &Context, name: &str, package: &SkillPack) {
    catalog::warn_of_left_out(name, package, context.progress);
    if !package.renamed.is_empty() {
        let files = text::some_of(package.renamed.iter().map(|file| file.display()), 10);
        context.progress.warn(&format!("@{name}: so that no tool acts on them, these get the ending .txt: {files}; a step that needs one must copy it first"));
    }
}

/// A clone would get such a package without some of its files.
fn warn_of_ignored(context: &Context, changed: &[Changed]) -> Result<()> {
    let listing = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", PACKAGES_FOLDER];
    let mut ignored = context.repo.git_in(&context.home).args(listing).paths()?;
    let is_changed = |file: &Path| changed.iter().any(|package| file.starts_with(folder(Path::new(""), &package.name)));
    ignored.retain(|file| is_changed(file));
    if !ignored.is_empty() {
        let files = text::some_of(ignored.iter().map(|file| file.display()), 5);
        context.progress.warn(&format!("git ignores {files}; `git add --force {PACKAGES_FOLDER}` takes them along"));
    }
    Ok(())
}

pub fn add(context: &Context, written: &[String]) -> Result<Vec<Changed>> {
    let names = written.iter().map(|name| names::name(name)).collect::<Result<Vec<_>>>()?;
    let changed = settle(context, |asked| {
        names.iter().for_each(|name| asked.entry(name.clone()).or_default().is_direct = true);
        Ok(names.clone())
    })?;
    index(context).map(|()| changed)
}

pub fn remove(context: &Context, written: &[String]) -> Result<Vec<Changed>> {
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
                Some(added) if !added.is_direct => {
                    return Err(refuse(format!("comes with {bundles}"), "remove that skill package instead"));
                }
                Some(added) => added.is_direct = false,
            }
        }
        Ok(Vec::new())
    })
}

/// After a sync: those that their own registry still has get its files.
pub fn update(context: &Context) -> Result<Vec<Changed>> {
    let registries = super::all()?;
    let is_offered = |(name, added): &(&String, &Added)| {
        registries.iter().any(|registry| registry.name == added.registry && registry.package(name).is_some())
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
    let text_of = |package: &SkillPack| {
        package.files.get(Path::new(WORKFLOW_NOTE))?;
        package.files.get(Path::new(WORKFLOW_FILE))?.text().cloned()
    };
    let offered = || registries.iter().find_map(|registry| text_of(registry.package(&name)?));
    let text = own.or_else(offered).ok_or_else(|| {
        let known = registries.iter().flat_map(Registry::packages).filter(|(_, package)| text_of(package).is_some());
        let known = text::join(known.map(|(name, _)| format!("@{name}")));
        let cause = text::join(why_skipped(&registries, &name).map(|cause| format!(" that can be read ({cause})")));
        Error::new(Kind::Usage, format!("there is no workflow @{name}{cause}"), format!("use one of {known}"))
    })?;
    Workflow::parse(&text, &format!("@{name}"))
}
