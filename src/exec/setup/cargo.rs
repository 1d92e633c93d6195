//! Keeps Cargo's build folder warm, less the parts that Cargo would use without checking them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::model::Change;
use crate::sys::error::Result;
use crate::sys::files;

const FINGERPRINTS: &str = ".fingerprint";
const SOURCE_FOLDERS: &[&str] = &["src", "tests", "benches", "examples"];

/// Whether Cargo decides for itself if this entry of a build folder still holds.
///
/// A program that it has linked under a plain name is not among them: that outlives its source, and is quick to link again.
pub fn checks(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let Some(folder) = path.parent().filter(|folder| folder.iter().any(|part| part == "target")) else { return false };
    if name == ".rustc_info.json" || name == "CACHEDIR.TAG" {
        return true;
    }
    let is_linked = || !name.ends_with(".d") && package_of(&name).is_none() && path.with_extension("d").exists();
    if is_a_profile(folder) {
        name != "examples" && !is_linked()
    } else {
        folder.ends_with("examples") && folder.parent().is_some_and(is_a_profile) && !is_linked()
    }
}

/// Makes Cargo build those of the worktree's packages anew that had more than an edit to a source file.
///
/// Cargo runs a build script again among its old output, and does not know which files a macro reads.
/// `changes` is `None` where it is not known what the folder was built from.
pub fn forget_outdated(
    worktree: &Path,
    build_folders: &[PathBuf],
    changes: Option<&[Change]>,
    tracked: impl FnOnce() -> Result<Vec<PathBuf>>,
) -> Result<()> {
    let profiles: Vec<_> = build_folders
        .iter()
        .filter(|folder| folder.ends_with("target"))
        .flat_map(|folder| profiles(folder, 3))
        .collect();
    if profiles.is_empty() {
        return Ok(());
    }
    let owner = |change: &Change| change.path.ancestors().skip(1).find_map(|folder| name_in(&worktree.join(folder)));
    let owners =
        changes.and_then(|changes| changes.iter().filter(|change| !is_seen_by_cargo(change)).map(owner).collect());
    let outdated: BTreeSet<String> = match owners {
        Some(names) => names,
        None => {
            let manifests = tracked()?.into_iter().filter(|path| path.ends_with("Cargo.toml"));
            manifests.filter_map(|path| name_in(worktree.join(path).parent()?)).collect()
        }
    };
    for folder in profiles.iter().flat_map(|profile| [FINGERPRINTS, "build"].map(|name| profile.join(name))) {
        for unit in files::children(&folder) {
            let name = unit.file_name().unwrap_or_default().to_string_lossy();
            if outdated.contains(package_of(&name).unwrap_or(&name)) {
                files::remove(&unit)?;
            }
        }
    }
    Ok(())
}

/// The compiler lists the sources that it read, and the text that they include.
fn is_seen_by_cargo(change: &Change) -> bool {
    let is_edit = change.old.is_some() && change.new.is_some();
    let is_source = change.path.extension().is_some_and(|extension| extension == "rs")
        && change.path.iter().any(|part| SOURCE_FOLDERS.iter().any(|folder| part == *folder));
    is_edit && (is_source || change.path.extension().is_some_and(|extension| extension == "md"))
}

fn is_a_profile(folder: &Path) -> bool {
    folder.join(FINGERPRINTS).exists() || folder.join(".cargo-lock").exists()
}

fn profiles(folder: &Path, depth: usize) -> Vec<PathBuf> {
    if is_a_profile(folder) {
        vec![folder.to_owned()]
    } else if depth == 0 || folder.is_symlink() {
        Vec::new()
    } else {
        files::children(folder).iter().flat_map(|child| profiles(child, depth - 1)).collect()
    }
}

/// The `name` of `name-0123456789abcdef`, with or without an extension.
fn package_of(unit: &str) -> Option<&str> {
    let (name, hash) = unit.split('.').next()?.rsplit_once('-')?;
    (hash.len() == 16 && hash.chars().all(|c| c.is_ascii_hexdigit())).then_some(name)
}

fn name_in(folder: &Path) -> Option<String> {
    let manifest: toml::Table = std::fs::read_to_string(folder.join("Cargo.toml")).ok()?.parse().ok()?;
    Some(manifest.get("package")?.get("name")?.as_str()?.to_owned())
}
