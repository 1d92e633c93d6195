//! Tells a dependency's files from the project's own. An edit there is lost at the next install, or reaches other projects.

use std::path::{Path, PathBuf};

const FOLDERS: &[&str] = &["node_modules", "bower_components", "vendor", "site-packages", ".yarn"];

/// The folder of dependencies, or the submodule, in which `path` really lies. The path need not exist.
pub fn around(path: &Path, checkout: &Path) -> Option<PathBuf> {
    let checkout = checkout.canonicalize().ok()?;
    let real = path.ancestors().find_map(|place| place.canonicalize().ok())?;
    let folders: Vec<_> = real.ancestors().take_while(|folder| !checkout.starts_with(folder)).collect();
    // A submodule's own git directory is named after its path.
    if folders.iter().any(|folder| folder.ends_with(".git")) {
        return None;
    }
    let missing = path.ancestors().take_while(|place| !place.exists());
    let holds_dependencies = |folder: &&Path| {
        let is_submodule = folder.starts_with(&checkout) && folder.join(".git").is_file();
        FOLDERS.iter().any(|name| folder.ends_with(name)) || folder.join("pyvenv.cfg").exists() || is_submodule
    };
    missing.chain(folders).find(holds_dependencies).map(Path::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::files;

    #[test]
    fn a_dependency_is_found_through_links_and_before_it_is_installed() {
        let scratch = tempfile::tempdir().unwrap();
        let checkout = scratch.path().join("vendor/project");
        for file in ["node_modules/a/x", "env/pyvenv.cfg", "shared/.git", ".git/modules/vendor/x", ".husky/x"] {
            files::write(&checkout.join(file), "").unwrap();
        }
        std::os::unix::fs::symlink("node_modules/a", checkout.join("hooks")).unwrap();
        for (path, is_in_one) in [
            ("node_modules/a/x", true),
            ("hooks/pre-commit", true),
            ("web/node_modules/b/pre-commit", true),
            ("env/hooks/pre-commit", true),
            ("shared/pre-commit", true),
            (".git/modules/vendor/hooks/pre-commit", false),
            (".husky/pre-commit", false),
        ] {
            assert_eq!(around(&checkout.join(path), &checkout).is_some(), is_in_one, "{path}");
        }
    }
}
