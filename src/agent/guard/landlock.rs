//! Landlock can only grant, so it grants writing to everything that lies beside the way to a protected path.

use std::io;
use std::path::{Path, PathBuf};

use landlock::{ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};

use super::Fence;
use crate::files;

/// The first version that can forbid truncating a file. It came with Linux 6.2.
const NEEDED: ABI = ABI::V3;

pub fn enter(fence: &Fence) -> io::Result<()> {
    let mut granted = fence.writable.clone();
    grant_around(Path::new("/"), &fence.read_only, &mut granted);
    let writing = AccessFs::from_write(NEEDED);
    let ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(writing)
        .and_then(Ruleset::create)
        .map_err(|_| io::Error::other("it needs Linux 6.2 or later, with Landlock switched on"))?;
    let ruleset = ruleset.add_rules(path_beneath_rules(granted, writing)).map_err(io::Error::other)?;
    ruleset.restrict_self().map(drop).map_err(io::Error::other)
}

/// A rule on a link would hold for its target, which may be protected, so links get none.
fn grant_around(folder: &Path, protected: &[PathBuf], granted: &mut Vec<PathBuf>) {
    for path in files::children(folder).into_iter().filter(|path| !path.is_symlink() && !protected.contains(path)) {
        if protected.iter().any(|inner| inner.starts_with(&path)) {
            grant_around(&path, protected, granted);
        } else if path.is_dir() || path.is_file() {
            granted.push(path);
        }
    }
}
