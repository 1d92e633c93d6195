//! What one command works with: the repository, its home checkout, its settings and its board.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::catalog::Catalog;
use super::consent::Consent;
use super::friction::FRICTION_LOG;
use crate::config::{BRAIN_FOLDER, CONFIG_FILE, Config, POLICY_FILE, Policy};
use crate::exec::Sandbox;
use crate::git::{Checkout, Repo};
use crate::guard::{GUARDED_VARIABLE, secrets};
use crate::memory::{BRAIN_FILE, ProjectMemory};
use crate::model::{CommitId, GuardLevel, Id, ROLE_VARIABLE};
use crate::remote::Dispatch;
use crate::seal::exchange;
use crate::store::{Package, Packages, Store};
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::files;
use crate::sys::progress::Progress;
use crate::worktree::{KnownFolders, Workspace};

const HOME_KEY: &str = "home";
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
    /// `None` if the user has typed the command.
    pub consent: Option<Consent>,
    level: OnceCell<GuardLevel>,
    known_folders: KnownFolders,
}

impl<'p> Context<'p> {
    pub fn open(folder: &Path, progress: &'p dyn Progress) -> Result<Self> {
        let folder = folder.canonicalize().at("find", folder)?;
        let repo = Repo::discover(&folder)?;
        let store = Store::new(&repo.state_dir());
        if !is_under_guard(&repo) {
            match repo.finish_killed_landing() {
                Ok(None) => {}
                Ok(Some(branch)) => {
                    progress.warn(&format!("a landing on {branch} was cut off; your checkout matches the branch again"))
                }
                Err(err) => progress.warn(&format!("a landing was cut off, and cannot be finished yet: {err}")),
            }
            // A repository that cannot be written can still be read.
            if let Err(err) = exchange::notice_arrivals(&repo, &store) {
                tracing::debug!("new receipts do not count yet: {err}");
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
        Ok(Self {
            repo,
            home,
            head,
            here,
            config,
            store,
            progress,
            consent: None,
            level: OnceCell::new(),
            known_folders: KnownFolders::default(),
        })
    }

    /// For a job on a worker, whose own `HEAD` stays at the base of its first job.
    pub fn stand_at(&mut self, base: &CommitId) {
        self.head = base.clone();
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
            consent: self.consent.clone(),
            level: self.level.clone(),
            known_folders: self.known_folders.clone(),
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
        secrets::learn_all(self.workspace());
        let level = GuardLevel::choose(self.config.guard)?;
        crate::sys::process::interrupt::check()?;
        Ok(*self.level.get_or_init(|| level))
    }

    pub fn workspace(&self) -> Workspace<'_> {
        Workspace {
            repo: &self.repo,
            home: &self.home,
            head: &self.head,
            config: &self.config,
            progress: self.progress,
            known_folders: &self.known_folders,
        }
    }

    pub fn sandbox(&self) -> Result<Sandbox<'_>> {
        Ok(Sandbox { workspace: self.workspace(), level: self.level()?, history: &self.store })
    }

    pub fn dispatch(&self) -> Dispatch<'_> {
        Dispatch { workspace: self.workspace(), store: &self.store }
    }

    pub fn memory(&self) -> ProjectMemory<'_> {
        ProjectMemory {
            repo: &self.repo,
            home: &self.home,
            place: self.place(),
            state_dir: self.repo.state_dir(),
            progress: self.progress,
            refusal: self.refuse_under_guard().err(),
            before_writing: Box::new(|| self.register_home()),
        }
    }

    pub fn package(&self, id: Id) -> Result<Package> {
        Catalog::new(self).get(id)
    }

    pub fn packages(&self) -> Result<Packages> {
        Catalog::new(self).all()
    }

    /// The policy for work that would be planned now.
    pub fn policy(&self) -> Result<Policy> {
        self.policy_for(&self.default_target().unwrap_or_default())
    }

    pub fn policy_for(&self, target: &str) -> Result<Policy> {
        self.workspace().policy_for(target)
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
        // The links from numbers to folders are this clone's own. A folder of the same name is not ignored.
        let links = [format!("/{packets}/WP-*[0-9]"), format!("!/{packets}/WP-*/")];
        self.repo.ignore(&[&written[..], &own, &links].concat())
    }

    /// The branch that a package planned now would land on.
    pub fn default_target(&self) -> Result<String> {
        let at_home = || self.repo.checkouts().ok()?.into_iter().find(|checkout| checkout.path == self.home)?.branch;
        self.config.target.clone().or_else(|| self.here.as_ref()?.branch.clone()).or_else(at_home).ok_or_else(|| {
            let hint = format!("switch to a branch, or set `target` in {CONFIG_FILE}");
            Error::new(Kind::Config, "no branch is checked out, so there is nowhere to land", hint)
        })
    }
}

fn is_under_guard(repo: &Repo) -> bool {
    // An agent may use the tool on a repository of its own. Where it is not known which one is guarded, all are.
    let has_role = || std::env::var_os(ROLE_VARIABLE).is_some();
    files::path_from_env(GUARDED_VARIABLE).map_or_else(has_role, |guarded| guarded == repo.common_dir)
}
