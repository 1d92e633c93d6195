//! Banners are a house style in many projects, and pass there.

use std::path::{Path, PathBuf};

use super::LARGEST_SOURCE;
use crate::git::Repo;
use crate::model::{Finding, Rule, TreeId};
use crate::rules::syntax::Language;
use crate::rules::{FileChange, slop};
use crate::sys::error::Result;

/// A comment line that may belong to a banner. The rule itself then decides.
const LOOKS_LIKE_ONE: &str = r"^[[:space:]]*(//|#|/\*).*(==|--|\*\*|##|~~|___|///{2}|\+\+\+|──|━━|══|——)";
const MOST_FILES_READ: usize = 40;
const OTHER_PEOPLES: &[&str] = &["vendor", "node_modules", "third_party", "site-packages", "testdata"];

/// Takes out the findings on banners if the project's own code in `base` has one.
pub fn pass_customary_banners(repo: &Repo, base: &TreeId, findings: &mut Vec<Finding>) -> Result<()> {
    if findings.iter().any(|finding| finding.rule == Rule::SLOP_BANNER) && has_banners(repo, base)? {
        findings.retain(|finding| finding.rule != Rule::SLOP_BANNER);
    }
    Ok(())
}

fn has_banners(repo: &Repo, tree: &TreeId) -> Result<bool> {
    let mut candidates = files_with_marks(repo, tree)?;
    candidates.sort_by_key(|(_, lines)| std::cmp::Reverse(*lines));
    for (path, _) in candidates.into_iter().take(MOST_FILES_READ) {
        let Some(entry) = repo.entry(tree, &path)? else { continue };
        if repo.blob_size(&entry.oid)? > LARGEST_SOURCE {
            continue;
        }
        let text = String::from_utf8_lossy(&repo.blob(&entry.oid)?).into_owned();
        let findings = slop::findings(&[FileChange::new(path, None, Some(text))], slop::Level::Default);
        if findings.iter().any(|finding| finding.rule == Rule::SLOP_BANNER) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The project's source files that may have a banner, each with its number of such lines.
fn files_with_marks(repo: &Repo, tree: &TreeId) -> Result<Vec<(PathBuf, usize)>> {
    let options = ["grep", "--no-color", "--no-recurse-submodules", "--full-name", "-I", "-z", "--count", "-E", "-e"];
    let listing = repo.git().args(options).arg(LOOKS_LIKE_ONE).arg(tree).answer()?.unwrap_or_default();
    let prefix = format!("{tree}:");
    let parse = |line: &str| {
        let (path, count) = line.strip_prefix(&prefix)?.split_once('\0')?;
        Some((PathBuf::from(path), count.parse().ok()?))
    };
    let is_own_source = |path: &Path| {
        Language::of(path, "").is_some() && !path.iter().any(|part| OTHER_PEOPLES.iter().any(|name| part == *name))
    };
    Ok(listing.lines().filter_map(parse).filter(|(path, _)| is_own_source(path)).collect())
}
