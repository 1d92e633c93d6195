//! `install` and `uninstall`. A ledger in the user's state lets a file that nobody has touched since go back byte for byte.

mod edit;
mod entry;
mod hosts;
mod jsonc;
mod program;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use self::edit::Edit;
use self::hosts::Target;
pub use self::hosts::advice;
use self::program::PROGRAM;
use super::Host;
use crate::git::dependency;
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::lock::Lock;
use crate::sys::{files, process};
use crate::text;

const VERSION: u32 = 1;
const NAME_TAKEN: &str = "it has another server or entry with our name";

/// The errors say why a file is left alone.
type Outcome<T> = std::result::Result<T, String>;

pub struct Request<'a> {
    /// The project's checkout; `None` for the user's own settings.
    pub checkout: Option<&'a Path>,
    /// Empty for those that are found, or for all that were installed.
    pub hosts: &'a [Host],
    pub is_dry: bool,
    /// Man pages and completions, which all installations share.
    pub manuals: Vec<(PathBuf, String)>,
}

#[derive(Default)]
pub struct Done {
    pub hosts: Vec<Host>,
    pub changes: Vec<Change>,
    /// Settings that were left untouched, each with the reason.
    pub refused: Vec<String>,
    pub notices: Vec<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Change {
    /// The file's path.
    pub path: PathBuf,
    /// `create`, `update` or `remove`.
    pub action: &'static str,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Ledger {
    version: u32,
    /// The hosts that were installed in each checkout, or home.
    hosts: BTreeMap<PathBuf, BTreeSet<Host>>,
    files: BTreeMap<PathBuf, Written>,
    folders: BTreeSet<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Written {
    before: Option<String>,
    digest: String,
}

struct Session {
    ledger: Ledger,
    is_dry: bool,
    done: Done,
}

pub fn install(request: &Request) -> Result<Done> {
    with_ledger(request, |session, target| {
        let found = Host::value_variants().iter().copied().filter(|host| target.has(*host));
        let hosts: BTreeSet<_> =
            if request.hosts.is_empty() { found.collect() } else { request.hosts.iter().copied().collect() };
        if hosts.is_empty() {
            session.done.notices.push("no coding agent was found; name yours with --host".into());
        } else if target.program != PROGRAM {
            session.done.notices.push(format!("{PROGRAM} is not on PATH, so the settings name {}", target.program));
        }
        if let Err(err) = request
            .manuals
            .iter()
            .try_for_each(|(path, text)| session.add(path, &Edit::Whole(text.clone()), target.program))
        {
            session.done.notices.push(format!("the man pages and completions are not all installed: {err}"));
        }
        let edits: BTreeMap<_, _> =
            hosts.iter().flat_map(|host| target.settings(*host).into_iter().chain(target.skills(*host))).collect();
        for (path, edit) in &edits {
            if let Some(folder) = request.checkout.and_then(|checkout| dependency::around(path, checkout)) {
                session.refuse(path, &format!("it lies in {}, and belongs to a dependency", folder.display()));
            } else if let Err(err) = session.add(path, edit, target.program) {
                session.refuse(path, &err.message);
            }
        }
        session.ledger.hosts.entry(target.root.to_owned()).or_default().extend(&hosts);
        session.done.hosts = hosts.into_iter().collect();
    })
}

pub fn uninstall(request: &Request) -> Result<Done> {
    with_ledger(request, |session, target| {
        let is_named = |host: &Host| request.hosts.is_empty() || request.hosts.contains(host);
        let (named, others): (Vec<_>, Vec<_>) = Host::value_variants().iter().copied().partition(is_named);
        let mut edits: BTreeMap<_, _> =
            named.iter().flat_map(|host| target.settings(*host).into_iter().chain(target.skills(*host))).collect();
        // The files tell which hosts stay, since a teammate may have committed them.
        let is_there =
            |(path, _): &(PathBuf, Edit)| std::fs::read_to_string(path).is_ok_and(|text| text.contains(PROGRAM));
        for host in others.into_iter().filter(|host| target.settings(*host).iter().any(is_there)) {
            let kept: Vec<_> = target.skills(host).iter().filter_map(|(path, _)| path.canonicalize().ok()).collect();
            edits.retain(|path, _| !path.canonicalize().is_ok_and(|real| kept.contains(&real)));
        }
        let was_installed = session.ledger.hosts.contains_key(target.root);
        session.ledger.hosts.retain(|root, hosts| {
            hosts.retain(|host| root != target.root || !is_named(host));
            root.exists() && (root != target.root || !hosts.is_empty())
        });
        if was_installed && session.ledger.hosts.is_empty() {
            edits.extend(request.manuals.iter().map(|(path, text)| (path.clone(), Edit::Whole(text.clone()))));
        }
        for (path, edit) in &edits {
            if let Err(err) = session.remove(path, edit, target.root) {
                session.refuse(path, &err.message);
            }
        }
        session.done.hosts = named;
    })
}

fn with_ledger(request: &Request, work: impl FnOnce(&mut Session, &Target)) -> Result<Done> {
    crate::guard::refuse_if_inner()?;
    let homeless = || Error::new(Kind::Config, "there is no home folder", "set HOME");
    let root = request.checkout.map(Path::to_owned).or_else(files::user_home).ok_or_else(homeless)?;
    let program =
        if which::which(PROGRAM).is_ok() { PROGRAM.to_owned() } else { process::own_program()?.display().to_string() };
    // The ledger holds earlier texts of settings, which may hold keys.
    let folder = if request.is_dry {
        files::state_home().ok_or_else(homeless)?.join("installs")
    } else {
        files::private_state_folder("installs")?
    };
    let file = folder.join("ledger.json");
    let _lock = (!request.is_dry).then(|| Lock::wait(&folder.join("lock"))).transpose()?;
    let ledger: Ledger =
        std::fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
    if ledger.version > VERSION {
        return Err(Error::newer_format(file.display(), ledger.version, VERSION));
    }
    let mut session =
        Session { ledger: Ledger { version: VERSION, ..ledger }, is_dry: request.is_dry, done: Done::default() };
    work(&mut session, &Target { root: &root, is_global: request.checkout.is_none(), program: &program });
    if !request.is_dry {
        files::write(&file, serde_json::to_vec(&session.ledger).unwrap_or_default())?;
    }
    Ok(session.done)
}

fn read(path: &Path) -> Outcome<Option<String>> {
    match path.symlink_metadata() {
        Err(_) => Ok(None),
        Ok(_) if !path.is_file() => Err("it is not a file".into()),
        Ok(_) => std::fs::read_to_string(path).map(Some).map_err(|cause| cause.to_string()),
    }
}

impl Session {
    /// What the file was before, if it is still as we wrote it.
    fn untouched(&self, path: &Path, text: Option<&str>) -> Option<Option<String>> {
        self.ledger
            .files
            .get(path)
            .filter(|written| text.map(text::digest).as_ref() == Some(&written.digest))
            .map(|written| written.before.clone())
    }

    fn refuse(&mut self, path: &Path, why: &str) {
        self.done.refused.push(format!("{} is left untouched: {why}", path.display()));
    }

    fn add(&mut self, path: &Path, edit: &Edit, program: &str) -> Result<()> {
        let (old, new) =
            match read(path).and_then(|old| Ok((edit.add(old.as_deref().unwrap_or_default(), program)?, old))) {
                Ok((new, old)) if old.as_ref() == Some(&new) => return Ok(()),
                Ok((new, old)) => (old, new),
                Err(why) => {
                    self.refuse(path, &why);
                    return Ok(());
                }
            };
        let earlier = self.untouched(path, old.as_deref());
        if matches!(edit, Edit::Whole(_)) && old.is_some() && earlier.is_none() {
            self.done
                .notices
                .push(format!("{} differs from ours, and is kept; delete it to get the new one", path.display()));
            return Ok(());
        }
        let missing = path.ancestors().skip(1).take_while(|folder| !folder.exists());
        self.ledger.folders.extend(missing.map(Path::to_owned));
        self.write(path, old.is_some(), Some(&new))?;
        // Any of our entries that were there already are not part of what it goes back to.
        let before = earlier.unwrap_or_else(|| old.and_then(|old| edit.remove(&old).unwrap_or(Some(old))));
        self.ledger.files.insert(path.to_owned(), Written { before, digest: text::digest(&new) });
        Ok(())
    }

    fn remove(&mut self, path: &Path, edit: &Edit, root: &Path) -> Result<()> {
        let is_ours = |text: &String| text.contains(PROGRAM) || matches!(edit, Edit::Whole(_));
        let Some(old) = read(path).ok().flatten().filter(is_ours) else { return Ok(()) };
        let is_known = self.ledger.files.contains_key(path);
        let rest = self.untouched(path, Some(&old)).map_or_else(|| edit.remove(&old), Ok);
        if matches!((edit, &rest), (Edit::Json(_), Ok(Some(new))) if new.contains(&format!("{PROGRAM} hook"))) {
            self.done.notices.push(format!("{} keeps a hook of yours that calls {PROGRAM}", path.display()));
        }
        match rest {
            Err(why) => self.refuse(path, &why),
            Ok(Some(new)) if new == old && matches!(edit, Edit::Whole(_)) => {
                self.done.notices.push(format!("{} was edited, and is kept", path.display()))
            }
            Ok(Some(new)) if new == old => {}
            Ok(new) => self.write(
                path,
                true,
                new.as_deref().or(path.is_symlink().then_some(if matches!(edit, Edit::Json(_)) { "{}\n" } else { "" })),
            )?,
        }
        self.ledger.files.remove(path);
        for folder in path.ancestors().skip(1).filter(|_| !self.is_dry) {
            let is_ours =
                self.ledger.folders.contains(folder) || (!is_known && folder.starts_with(root) && folder != root);
            // Only an empty folder can go.
            if !is_ours || std::fs::remove_dir(folder).is_err() {
                break;
            }
            self.ledger.folders.remove(folder);
        }
        Ok(())
    }

    fn write(&mut self, path: &Path, exists: bool, text: Option<&str>) -> Result<()> {
        let action = if text.is_none() {
            "remove"
        } else if exists {
            "update"
        } else {
            "create"
        };
        match text {
            _ if self.is_dry => {}
            None => std::fs::remove_file(path).at("remove", path)?,
            Some(text) if exists => files::rewrite(path, text.as_bytes())?,
            Some(text) => files::write(path, text)?,
        }
        self.done.changes.push(Change { path: path.to_owned(), action });
        Ok(())
    }
}
