//! Puts the slop check into the pre-commit hook, beside whatever is there, and takes it out again byte for byte.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::Repo;
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::files;

/// Set while a seal is committed. The gates have judged its comments already, with the user's waivers.
pub const SEAL_VARIABLE: &str = "GIT_DUAL_SEAL";

/// It goes first, because the rest may end in `exec` or `exit`. On a finding the rest still gets its run.
const BLOCK: &str = r#"# >>> git dual >>>
if [ -z "${GIT_DUAL_SEAL:-}${GIT_DUAL_HOOK_RAN:-}" ] && ! git rev-parse -q --verify MERGE_HEAD > /dev/null; then
    if ! command -v git-dual > /dev/null 2>&1; then
        echo "git dual is not installed, so this commit's comments were not checked." >&2
    elif ! git-dual slop --staged >&2; then
        export GIT_DUAL_HOOK_RAN=1
        if [ -x "$0" ]; then "$0" "$@"; else sh -e "$0" "$@"; fi
        exit 1
    fi
fi
# <<< git dual <<<
"#;

/// The file that the block goes into where there is no shell script. It runs a hook that had to be moved aside
/// through a link with its old name, since one program often serves all hooks and tells them by that name.
const SCAFFOLD: &str = "#!/bin/sh\n# `git dual uninstall --git-hook` removes this file.\n\
                        if [ -x \"$0.before-dual\" ]; then exec \"${0%/*}/before-dual/pre-commit\" \"$@\"; fi\n";

const ASIDE: &str = "before-dual";

pub struct Hook {
    pub file: PathBuf,
    /// `core.hooksPath` leads out of the repository, so other repositories run this hook too.
    pub is_shared: bool,
    /// Husky runs its files through `sh`, whatever their mode.
    is_huskys: bool,
}

impl Hook {
    pub fn find(repo: &Repo, checkout: &Path) -> Result<Self> {
        let hooks = repo.hooks_dir(checkout)?;
        if hooks.exists() && !hooks.is_dir() {
            let message = format!("hooks are switched off here: core.hooksPath is {}", hooks.display());
            return Err(Error::new(
                Kind::Config,
                message,
                "run `git config --unset core.hooksPath`, or do without the hook",
            ));
        }
        // Husky remakes its ignored `_` folder at each install, and runs the tracked file above it.
        let husky = hooks.parent().filter(|_| hooks.ends_with("_"));
        let is_shared = !hooks.starts_with(checkout) && !hooks.starts_with(&repo.common_dir);
        Ok(Self { file: husky.unwrap_or(&hooks).join("pre-commit"), is_shared, is_huskys: husky.is_some() })
    }

    pub fn is_installed(&self) -> bool {
        std::fs::read(&self.file).is_ok_and(|content| block_in(&content).is_some())
    }

    /// Returns whether anything changed.
    pub fn install(&self) -> Result<bool> {
        if self.is_installed() {
            return Ok(false);
        }
        let content = std::fs::read(&self.file).ok();
        if let Some((content, offset)) =
            content.and_then(|content| self.place_in(&content).map(|offset| (content, offset)))
        {
            files::rewrite(&self.file, &[&content[..offset], BLOCK.as_bytes(), &content[offset..]].concat())?;
            return Ok(true);
        }
        if self.file.symlink_metadata().is_ok() {
            if self.aside().symlink_metadata().is_ok() {
                return Err(Error::new(
                    Kind::Config,
                    format!("{} is in the way", self.aside().display()),
                    "rename or delete it",
                ));
            }
            files::make_parent(&self.link())?;
            files::remove(&self.link())?;
            std::os::unix::fs::symlink(format!("../pre-commit.{ASIDE}"), self.link()).at("create", &self.link())?;
            std::fs::rename(&self.file, self.aside()).at("move", &self.file)?;
        }
        files::write_script(&self.file, &SCAFFOLD.replacen('\n', &format!("\n{BLOCK}"), 1)).map(|()| true)
    }

    /// Returns whether anything changed.
    pub fn uninstall(&self) -> Result<bool> {
        let mut content = std::fs::read(&self.file).unwrap_or_default();
        let Some(block) = block_in(&content) else { return Ok(false) };
        content.drain(block);
        if !is_scaffold(&content) {
            files::rewrite(&self.file, &content)?;
        } else if self.aside().symlink_metadata().is_ok() {
            std::fs::rename(self.aside(), &self.file).at("restore", &self.file)?;
            files::remove(&self.link())?;
            // It stays if someone has put something else there.
            let _ = std::fs::remove_dir(self.file.with_file_name(ASIDE));
        } else {
            files::remove(&self.file)?;
        }
        Ok(true)
    }

    /// Where the block can go, if this is a shell script that git runs. A link's target is not ours to edit.
    fn place_in(&self, content: &[u8]) -> Option<usize> {
        let data = self.file.symlink_metadata().ok().filter(std::fs::Metadata::is_file)?;
        let first = content.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
        let line = str::from_utf8(first).ok().filter(|_| self.is_huskys || data.permissions().mode() & 0o111 != 0)?;
        match line.strip_prefix("#!") {
            Some(program) => program
                .split([' ', '/', '\n'])
                .any(|word| ["sh", "bash", "dash", "zsh"].contains(&word))
                .then_some(first.len())
                .filter(|_| line.ends_with('\n')),
            None => (!content.contains(&0)).then_some(0),
        }
    }

    /// What the user must commit with a tracked hook that was moved aside.
    pub fn moved_notice(&self) -> Option<String> {
        let aside = self.aside();
        let link = self.link();
        let is_in_git_dir = self.file.iter().any(|part| part == ".git");
        (link.is_symlink() && !is_in_git_dir).then(|| {
            format!("your hook is now {}; if it is tracked, commit that and {} too", aside.display(), link.display())
        })
    }

    fn link(&self) -> PathBuf {
        self.file.with_file_name(ASIDE).join("pre-commit")
    }

    fn aside(&self) -> PathBuf {
        self.file.with_added_extension(ASIDE)
    }
}

/// Whether running this hook runs nothing but the slop check.
pub fn is_only_ours(file: &Path) -> bool {
    let mut content = std::fs::read(file).unwrap_or_default();
    let block = block_in(&content).unwrap_or_default();
    content.drain(block);
    is_scaffold(&content) && !file.with_added_extension(ASIDE).exists()
}

/// Found by its first and last line, so that another release's block is recognised too.
fn block_in(content: &[u8]) -> Option<std::ops::Range<usize>> {
    let find = |line: &str, from: usize| {
        content[from..].windows(line.len()).position(|window| window == line.as_bytes()).map(|index| from + index)
    };
    let first = BLOCK.split_inclusive('\n').next()?;
    let last = BLOCK.split_inclusive('\n').next_back()?;
    let start = find(first, 0)?;
    Some(start..find(last, start)? + last.len())
}

/// The first release wrote its comment without the flag, and those files are still in users' repositories.
fn is_scaffold(content: &[u8]) -> bool {
    content == SCAFFOLD.as_bytes() || content == SCAFFOLD.replace(" --git-hook", "").as_bytes()
}
