//! Reads text files from a folder or a commit. A repository is never checked out, so no hook, filter or link of its own acts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::names;
use crate::git::{Git, git_program};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;
use crate::text;

const MOST_FILES: usize = 500;

macro_rules! starter {
    ($($path:literal),*) => {
        &[$(($path, include_str!(concat!("../../templates/registry/", $path)))),*]
    };
}

const STARTER: &[(&str, &str)] = starter!(
    "registry.json",
    "agstack/rules/pure-functions.md",
    "agstack/rules/immutability.md",
    "agstack/rules/comments.md",
    "agstack/rules/boundaries.md",
    "agstack/rules/small-work.md",
    "workflows/bugfix.yaml",
    "workflows/feature.yaml",
    "workflows/stacked-pr.yaml",
    "workflows/release-notes.yaml"
);

pub enum RegistrySource {
    Starter,
    Folder(PathBuf),
    Commit { git: Git, commit: String },
}

fn link(path: &Path) -> Error {
    Error::new(Kind::Config, format!("{} is a link", path.display()), "a registry holds plain files only")
}

impl RegistrySource {
    /// Fetches into a bare repository below `cache`.
    pub fn fetch(cache: &Path, url: &str, reference: Option<&str>) -> Result<Self> {
        let reference = names::reference(reference.unwrap_or("HEAD"))?;
        let folder = cache.join(&text::digest(url)[..16]);
        files::make_private(&folder)?;
        let git = Git::new(&git_program()?, &folder)
            .without_hooks()
            .config("protocol.allow", "never")
            .config("transfer.fsckObjects", "true");
        let git = ["https", "ssh", "file"]
            .iter()
            .fold(git, |git, name| git.config(&format!("protocol.{name}.allow"), "always"));
        git.clone().args(["init", "--quiet", "--bare", "--template=", "."]).run()?;
        let git = git.env("GIT_DIR", folder);
        git.clone()
            .args(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--depth=1", "--", url, reference])
            .run()?;
        let commit = git.clone().args(["rev-parse", "--verify", "FETCH_HEAD^{commit}"]).text()?;
        Ok(Self::Commit { git, commit })
    }

    pub fn commit(&self) -> Option<String> {
        if let Self::Commit { commit, .. } = self { Some(commit.clone()) } else { None }
    }

    /// The files at or below `path` that `wanted` takes, by their paths from the root. Any link among them is refused.
    pub fn read(&self, path: &Path, wanted: fn(&Path) -> bool) -> Result<BTreeMap<PathBuf, String>> {
        let text = |file: &Path, bytes: &[u8]| {
            files::read_text_from(bytes, &file.display().to_string(), files::MIB, Kind::Config)
        };
        let mut found = BTreeMap::new();
        let mut add = |file: PathBuf, content: &dyn Fn() -> Result<String>| {
            if found.len() == MOST_FILES {
                return Err(Error::new(
                    Kind::Config,
                    format!("{} holds over {MOST_FILES} files", path.display()),
                    "split the package",
                ));
            }
            if wanted(&file) {
                found.insert(names::path(&file.to_string_lossy())?, content()?);
            }
            Ok(())
        };
        match self {
            Self::Starter => {
                for (file, content) in STARTER.iter().filter(|(file, _)| Path::new(file).starts_with(path)) {
                    add(file.into(), &|| Ok((*content).to_owned()))?;
                }
            }
            Self::Folder(root) => {
                path.ancestors()
                    .filter(|part| part.file_name().is_some())
                    .try_for_each(|part| if root.join(part).is_symlink() { Err(link(part)) } else { Ok(()) })?;
                let mut pending = vec![path.to_owned()];
                while let Some(next) = pending.pop() {
                    let real = root.join(&next);
                    if real.is_symlink() {
                        return Err(link(&next));
                    } else if real.is_file() {
                        add(next, &|| {
                            files::read_text(&real, files::MIB, Kind::Config).map(Option::unwrap_or_default)
                        })?;
                    } else if !next.ends_with(".git") {
                        pending.extend(
                            files::children(&real).iter().filter_map(|child| Some(next.join(child.file_name()?))),
                        );
                    }
                }
            }
            Self::Commit { git, commit } => {
                let listing =
                    git.clone().env("GIT_LITERAL_PATHSPECS", "1").args(["ls-tree", "-r", "-l", "-z", commit, "--"]);
                for entry in listing.args(path.file_name().map(|_| path)).fields()? {
                    let entry = String::from_utf8_lossy(&entry);
                    let (about, file) =
                        entry.split_once('\t').map_or(("", Path::new("")), |(about, file)| (about, Path::new(file)));
                    match about.split_whitespace().collect::<Vec<_>>()[..] {
                        ["120000", ..] => return Err(link(file)),
                        [_, "blob", oid, size] => add(file.to_owned(), &|| match size.parse() {
                            Ok(..=files::MIB) => text(file, &git.clone().args(["cat-file", "blob", oid]).bytes()?),
                            _ => {
                                Err(Error::new(Kind::Config, format!("{} is over 1 MiB", file.display()), "shorten it"))
                            }
                        })?,
                        _ => {}
                    }
                }
            }
        }
        Ok(found)
    }

    pub fn file(&self, path: &Path) -> Result<String> {
        let missing =
            || Error::new(Kind::Config, format!("there is no file {}", path.display()), "correct the registry");
        self.read(path, |_| true)?.remove(path).ok_or_else(missing)
    }
}
