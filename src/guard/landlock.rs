//! Landlock can only grant. So to keep one path out of a folder, it grants all that lies beside the way there.

use std::io;
use std::path::{Path, PathBuf};

use landlock::{ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};

use super::fence::{Permission, Rules};
use crate::sys::files;

/// The first version that can forbid truncating a file. It came with Linux 6.2.
const NEEDED: ABI = ABI::V3;

pub fn enter(rules: &Rules) -> io::Result<()> {
    let writing = AccessFs::from_write(NEEDED);
    let ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(writing | AccessFs::ReadFile)
        .and_then(Ruleset::create)
        .map_err(|_| io::Error::other("it needs Linux 6.2 or later, with Landlock switched on"))?;
    let readable = granted(rules, |permission| *permission != Permission::Hidden);
    let writable = granted(rules, Permission::allows_writing);
    let ruleset = ruleset.add_rules(path_beneath_rules(readable, AccessFs::ReadFile)).map_err(io::Error::other)?;
    let ruleset = ruleset.add_rules(path_beneath_rules(writable, writing)).map_err(io::Error::other)?;
    ruleset.restrict_self().map(drop).map_err(io::Error::other)
}

fn granted(rules: &Rules, allows: impl Fn(&Permission) -> bool) -> Vec<PathBuf> {
    let root = PathBuf::from("/");
    let places = rules.0.keys().chain([&root]);
    let (allowed, denied): (Vec<_>, Vec<_>) = places.partition(|path| allows(&rules.at(path)));
    let mut granted = Vec::new();
    for path in allowed {
        grant_around(path, &denied, &mut granted);
    }
    granted
}

/// A rule on a link would hold for its target, which may be denied, so links get none.
fn grant_around(path: &Path, denied: &[&PathBuf], granted: &mut Vec<PathBuf>) {
    let denied: Vec<_> = denied.iter().copied().filter(|inner| inner.starts_with(path)).collect();
    if denied.is_empty() {
        granted.push(path.to_owned());
    } else if !denied.iter().any(|inner| *inner == path) {
        for child in files::children(path).iter().filter(|child| !child.is_symlink()) {
            grant_around(child, &denied, granted);
        }
    }
}
