//! Finds the base's tests of the changed functions, which `fitted-code` compares the new code with.

use std::cmp::Reverse;
use std::path::PathBuf;

use super::{LARGEST_SOURCE, Sources};
use crate::git::Repo;
use crate::model::{Finding, Treeish};
use crate::rules::FileChange;
use crate::rules::fitted::Suspects;
use crate::sys::error::Result;
use crate::sys::files::MIB;

const SOURCE_FILES: &[&str] = &["*.rs", "*.py", "*.js", "*.jsx", "*.[mc][jt]s", "*.ts", "*.tsx", "*.go", "*.java"];
/// A name such as `new` is in every test file, so both the reading and the parsing are bounded.
const MOST_FILES_READ: usize = 500;
const MOST_BYTES_PARSED: usize = LARGEST_SOURCE as usize + MIB as usize;

/// `brief` is the text that asked for the change, if there is one.
pub fn fitted_code(repo: &Repo, base: &dyn Treeish, sources: &Sources, brief: &str) -> Result<Vec<Finding>> {
    let suspects = Suspects::find(&sources.files);
    let mut findings = suspects.findings(&tests_for(repo, base, &suspects)?, brief);
    sources.set_subjects(&mut findings);
    Ok(findings)
}

fn tests_for(repo: &Repo, base: &dyn Treeish, suspects: &Suspects) -> Result<Vec<FileChange>> {
    let mut candidates = Vec::new();
    for path in files_naming(repo, base, suspects)?.into_iter().take(MOST_FILES_READ) {
        let Some(entry) = repo.entry(base, &path)? else { continue };
        if repo.blob_size(&entry.oid)? <= LARGEST_SOURCE {
            let text = String::from_utf8_lossy(&repo.blob(&entry.oid)?).into_owned();
            candidates.push((suspects.bearing(&path, &text), path, text));
        }
    }
    candidates.retain(|(bearing, ..)| *bearing > 0);
    candidates.sort_by_key(|(bearing, ..)| Reverse(*bearing));
    let mut bytes = 0;
    let affordable = candidates.into_iter().take_while(|(_, _, text)| {
        bytes += text.len();
        bytes <= MOST_BYTES_PARSED
    });
    Ok(affordable.map(|(_, path, text)| FileChange::new(path, Some(text), None)).collect())
}

/// The files that may hold tests and that name a suspect, those with the most such lines first.
fn files_naming(repo: &Repo, base: &dyn Treeish, suspects: &Suspects) -> Result<Vec<PathBuf>> {
    let names: Vec<_> = suspects.names().into_iter().collect();
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let tree = repo.tree_of(base)?;
    let options =
        ["grep", "--no-color", "--no-recurse-submodules", "--full-name", "-I", "-z", "--count", "-wF", "-f", "-"];
    let search = repo.git().args(options).arg(&tree).arg("--").args(SOURCE_FILES).input(names.join("\n"));
    let listing = search.answer()?.unwrap_or_default();
    let prefix = format!("{tree}:");
    let parse = |line: &str| {
        let (path, count) = line.strip_prefix(&prefix)?.split_once('\0')?;
        Some((PathBuf::from(path), count.parse::<usize>().ok()?))
    };
    let mut files: Vec<_> =
        listing.lines().filter_map(parse).filter(|(path, _)| Suspects::may_hold_tests(path)).collect();
    files.sort_by_key(|(_, lines)| Reverse(*lines));
    Ok(files.into_iter().map(|(path, _)| path).collect())
}
