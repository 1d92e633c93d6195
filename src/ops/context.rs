//! One repository as the tool sees it: its home checkout, settings, board and pool.

use std::cell::OnceCell;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::config::{BRAIN_FOLDER, CONFIG_FILE, Config, POLICY_FILE, POLICY_FOLDER, WorktreeSettings};
use crate::git::{Checkout, Repo};
use crate::guard::GUARDED_VARIABLE;
use crate::memory::BRAIN_FILE;
use crate::model::{CommitId, GuardLevel, ROLE_VARIABLE};
use crate::store::Store;
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::files;
use crate::sys::progress::Progress;
use crate::text;
use crate::worktree::Pool;

const HOME_KEY: &str = "home";
const FRICTION_LOG: &str = ".dual-brain/friction.md";
pub const SCRATCH_FOLDER: &str = "review-scratch";

pub struct Context<'p> {
    pub repo: Repo,
    /// The checkout that supplies policy and briefs, wherever the command was typed.
    pub home: PathBuf,
    /// Its commit when the command began.
    head: CommitId,
    /// The checkout in which the command was typed.
    pub here: Option<Checkout>,
    pub config: Config,
    pub store: Store,
    pub progress: &'p dyn Progress,
    level: OnceCell<GuardLevel>,
}

impl<'p> Context<'p> {
    pub fn open(folder: &Path, progress: &'p dyn Progress) -> Result<Self> {
        let folder = folder.canonicalize().at("find", folder)?;
        let repo = Repo::discover(&folder)?;
        let store = Store::new(&repo.state_dir());
        if !is_under_guard(&repo) {
            match repo.finish_killed_landing() {
                Ok(None) => {}
                Ok(Some(branch)) => progress
                    .warn(&format!("a landing on {branch} was cut off; the branch and its files are in step again")),
                Err(fault) => progress.warn(&format!("a landing was cut off, and cannot be finished yet: {fault}")),
            }
        }
        let checkouts = repo.checkouts()?;
        let around = checkouts.iter().filter(|checkout| folder.starts_with(&checkout.path));
        let here = around.max_by_key(|checkout| checkout.path.as_os_str().len()).cloned();

        // The main checkout is stored as no path at all, so that a moved or copied repository finds its own.
        let remembered = store
            .meta(HOME_KEY)?
            .and_then(|path| checkouts.iter().find(|checkout| checkout.path == Path::new(&path)).or(checkouts.first()));
        let mut candidates = here.iter().chain(checkouts.first());
        let with_policy = candidates.clone().find(|checkout| checkout.path.join(POLICY_FILE).exists());
        let home = remembered.or(with_policy).or_else(|| candidates.next()).map(|checkout| checkout.path.clone());
        let home = home.ok_or_else(|| {
            Error::new(
                Kind::NotARepository,
                "this repository has no checkout",
                "make one with `git worktree add`, and go there",
            )
        })?;
        let head = repo.head_of(&home)?;
        let config = Config::load(&home)?;
        Ok(Self { repo, home, head, here, config, store, progress, level: OnceCell::new() })
    }

    /// What the board says now, which another command may have changed since this one began.
    pub fn registered_home(&self) -> Result<Option<String>> {
        self.store.meta(HOME_KEY)
    }

    /// Until a home is settled, memory goes to the main checkout, since a linked worktree may be removed with it.
    pub fn prefer_main_checkout(mut self) -> Result<Self> {
        let has_policy = |checkout: &Path| checkout.join(POLICY_FILE).exists();
        if self.registered_home()?.is_none()
            && let Some(main) = self
                .repo
                .checkouts()?
                .into_iter()
                .next()
                .filter(|main| has_policy(&main.path) || !has_policy(&self.home))
        {
            self.config = Config::load(&main.path)?;
            self.home = main.path;
        }
        Ok(self)
    }

    /// The same project for another thread, which needs its own connection to the board.
    pub fn clone_for_thread(&self) -> Self {
        Self {
            repo: self.repo.clone(),
            home: self.home.clone(),
            head: self.head.clone(),
            here: self.here.clone(),
            config: self.config.clone(),
            store: Store::new(&self.repo.state_dir()),
            progress: self.progress,
            level: self.level.clone(),
        }
    }

    /// The checkout in which the command was typed, or else the home checkout.
    pub fn place(&self) -> &Path {
        self.here.as_ref().map_or(&self.home, |checkout| &checkout.path)
    }

    pub fn level(&self) -> Result<GuardLevel> {
        if let Some(level) = self.level.get() {
            return Ok(*level);
        }
        // Nobody's code runs before its guard is chosen, so all output finds these known.
        self.learn_secrets();
        let level = GuardLevel::choose(self.config.guard)?;
        crate::sys::process::interrupt::check()?;
        Ok(*self.level.get_or_init(|| level))
    }

    pub fn refuse_under_guard(&self) -> Result<()> {
        if is_under_guard(&self.repo) {
            let hint = "only the user runs this: finish your work, or leave this shell, first";
            return Err(Error::new(Kind::Usage, "git dual cannot change a repository from under its guard", hint));
        }
        Ok(())
    }

    /// Records the home checkout, and keeps the files that the tool writes there out of `git status`.
    pub fn register_home(&self) -> Result<()> {
        if self.registered_home()?.is_none() {
            let is_main = self.repo.git_dir_of(&self.home)? == self.repo.common_dir;
            self.store.set_meta(HOME_KEY, &if is_main { "".into() } else { self.home.to_string_lossy() })?;
        }
        let packets = self.config.packets_dir.0.display();
        let written = ["strategy.md", "correction-*.md", "handoff-*.md"].map(|name| format!("/{packets}/WP-*/{name}"));
        // The last is the draft of a save that was killed.
        let own = [
            format!("/{FRICTION_LOG}"),
            format!("/{BRAIN_FILE}*"),
            format!("/{SCRATCH_FOLDER}/"),
            format!("/{BRAIN_FOLDER}/.tmp*"),
        ];
        self.repo.ignore(&[&written[..], &own].concat())
    }

    /// Relative to the home checkout.
    pub fn own_folders(&self) -> [PathBuf; 3] {
        [POLICY_FOLDER.into(), BRAIN_FOLDER.into(), self.config.packets_dir.0.clone()]
    }

    pub fn is_own(&self, path: &Path) -> bool {
        self.own_folders().iter().any(|folder| path.starts_with(folder))
    }

    /// The user's uncommitted files, which no worktree has.
    pub fn warn_of_uncommitted(&self, consequence: &str) -> Result<()> {
        let still = self.repo.block_landings()?;
        let dirty = self.repo.uncommitted(&self.home, &self.own_folders())?;
        drop(still);
        if !dirty.is_empty() {
            let paths = text::some_of(dirty.keys().map(|path| path.display()), 5);
            self.progress.warn(&format!("your uncommitted changes {consequence}: {paths}"));
        }
        Ok(())
    }

    pub fn log_friction(&self, entry: &str) -> Result<()> {
        let file = self.home.join(FRICTION_LOG);
        let _lock = self.repo.lock()?;
        files::write_if_absent(
            &file,
            "# Friction log\n\nRuns in which a breach could be noticed, but not prevented.\n\n",
        )?;
        files::append(&file, &format!("- {:.0} {entry}\n", jiff::Timestamp::now()))
    }

    /// The log's entries, oldest first.
    pub fn friction(&self) -> Vec<String> {
        let log = std::fs::read_to_string(self.home.join(FRICTION_LOG)).unwrap_or_default();
        log.lines().filter_map(|line| line.strip_prefix("- ")).map(str::to_owned).collect()
    }

    /// The branch that a package planned now would land on.
    pub fn default_target(&self) -> Result<String> {
        let at_home = || self.repo.checkouts().ok()?.into_iter().find(|checkout| checkout.path == self.home)?.branch;
        self.config.target.clone().or_else(|| self.here.as_ref()?.branch.clone()).or_else(at_home).ok_or_else(|| {
            let hint = format!("switch to a branch, or set `target` in {CONFIG_FILE}");
            Error::new(Kind::Config, "no branch is checked out, so there is nowhere to land", hint)
        })
    }

    /// Patterns of the ignored files that each worktree gets a copy of.
    pub fn copy_patterns(&self, settings: &WorktreeSettings) -> Result<Vec<String>> {
        let listed =
            files::read_text(&self.home.join(".worktreeinclude"), files::MIB, Kind::Config)?.unwrap_or_default();
        let lines = listed.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        Ok(settings.copy.iter().cloned().chain(lines.map(str::to_owned)).collect())
    }

    /// Work in place still needs a gate worktree, and takes one in the temporary folder if it must.
    pub fn pool(&self, in_place: bool) -> Result<Pool<'_>> {
        let root = match self.pool_in(files::state_home()) {
            Err(_) if in_place => self.pool_in(files::private_temp_dir()),
            found => found,
        }?;
        let private = [self.untracked_caches()?, self.copy_patterns(&self.config.worktree)?].concat();
        Ok(Pool { repo: &self.repo, root, home: &self.home, keep: &self.config.worktree.keep, private })
    }

    /// Where the project tracks such a folder it is no cache, and a new file in it is someone's work.
    ///
    /// The answer takes a pass over the whole index, so "none" is kept until a commit brings a path that might match.
    fn untracked_caches(&self) -> Result<Vec<String>> {
        let mut caches = self.config.worktree.keep.clone();
        let head = &self.head;
        let file = self.repo.state_dir().join("no-tracked-caches");
        let patterns = format!(" {caches:?}");
        let noted = std::fs::read_to_string(&file).unwrap_or_default();
        let since = noted
            .strip_suffix(&patterns)
            .and_then(|commit| self.repo.changes(&CommitId::from(commit.to_owned()), head).ok());
        let might_match = |path: &Path| {
            let literal =
                |pattern: &String| pattern.split(['/', '*', '?']).max_by_key(|part| part.len()).map(str::to_owned);
            caches.iter().any(|pattern| {
                pattern.contains(['[', '\\'])
                    || literal(pattern).is_none_or(|part| path.to_string_lossy().contains(&part))
            })
        };
        if since.is_none_or(|changes| changes.iter().any(|change| might_match(&change.path)))
            && self.repo.tracks_any(&self.home, &caches)?
        {
            caches.retain(|pattern| !self.repo.tracks_any(&self.home, std::slice::from_ref(pattern)).unwrap_or(true));
        } else if self.store.exists() {
            // Without the note, the next command merely asks again.
            let _ = files::write(&file, format!("{head}{patterns}"));
        }
        Ok(caches)
    }

    fn pool_in(&self, state: Option<PathBuf>) -> Result<PathBuf> {
        let refuse = |cause: String| {
            let hint = "set GIT_DUAL_HOME to a writable folder outside the repository, or use `handoff --in-place`";
            Error::new(Kind::NoWorktree, format!("there is no place for worktrees: {cause}"), hint)
        };
        let state =
            state.and_then(|path| std::path::absolute(path).ok()).ok_or_else(|| refuse("HOME is not set".into()))?;
        // Test runners and build tools pick up worktrees that are nested in a checkout, and the other way round.
        let existing = state.ancestors().find_map(|folder| folder.canonicalize().ok()).unwrap_or_default();
        if existing.starts_with(&self.home) {
            return Err(refuse(format!("{} is inside the checkout", state.display())));
        }
        let name = self.home.file_name().unwrap_or_default().to_string_lossy();
        let name: String =
            name.chars().filter(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')).take(40).collect();
        let id = text::digest(self.repo.common_dir.as_os_str().as_bytes());
        let root = state.join("worktrees").join(format!("{name}-{}", &id[..10]));
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&root);
        made.and_then(|()| tempfile::tempfile_in(&root))
            .and_then(|_| root.canonicalize())
            .map_err(|cause| refuse(format!("cannot write in {}: {cause}", state.display())))
    }
}

fn is_under_guard(repo: &Repo) -> bool {
    // An agent may use the tool on a repository of its own. Where it is not known which one is guarded, all are.
    let has_role = || std::env::var_os(ROLE_VARIABLE).is_some();
    files::path_from_env(GUARDED_VARIABLE).map_or_else(has_role, |guarded| guarded == repo.common_dir)
}
