//! The repository through which jobs travel between machines.
//!
//! A Ctrl-C ends a transfer. One that begins after a Ctrl-C puts things in order, so it runs, but only for a short time.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::connection::{Call, Outcome};
use super::{MOST_FETCHES, Remote, TIME_TO_LIST, TIME_TO_TRANSFER, failure, matching, refusal_in};
use crate::git::Repo;
use crate::model::CommitId;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::process::Ending;
use crate::sys::process::interrupt::{self, Shield};
use crate::text;

const NAME: &str = "dual-exchange";
const TIME_TO_TIDY: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Exchange {
    repo: Repo,
    remote: Remote,
    pub address: String,
}

impl Exchange {
    pub fn new(repo: &Repo, checkout: &Path, address: &str) -> Self {
        let remote = Remote { address: Some(address.to_owned()), ..Remote::new(NAME, checkout) };
        Self { repo: repo.clone(), remote, address: address.to_owned() }
    }

    /// For the side that does not trust what it fetches. A project's old history often fails these checks.
    pub fn checking_objects(mut self) -> Self {
        self.remote.checks_objects = true;
        self
    }

    /// The refs that match this full name or glob.
    pub fn refs(&self, pattern: &str) -> Result<BTreeMap<String, CommitId>> {
        let outcome = self.call(&["ls-remote", "--", NAME, pattern], TIME_TO_LIST)?;
        if !outcome.succeeded() {
            return Err(self.unreachable(&outcome));
        }
        Ok(matching(&outcome.stdout, &[pattern.to_owned()]))
    }

    pub fn tip(&self, name: &str) -> Result<Option<CommitId>> {
        Ok(self.refs(name)?.remove(name))
    }

    /// Makes the ref `ours` hold what `theirs` holds there. `None` if there is no such ref.
    pub fn fetch(&self, theirs: &str, ours: &str) -> Result<Option<CommitId>> {
        let refspec = format!("+{theirs}:{ours}");
        let flags = ["--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules"];
        // An exchange may hold a shallow history. Only a worker takes that on, since it would cut off home's own.
        let depth = if self.remote.checks_objects { "--no-update-shallow" } else { "--update-shallow" };
        let arguments = [&["fetch"][..], &flags, &[depth, "--", NAME, &refspec]].concat();
        let mut outcome = self.call(&arguments, TIME_TO_TRANSFER)?;
        // The ref may move on either side meanwhile.
        for _ in 1..MOST_FETCHES {
            if failure::is_about_a_local_ref(&outcome) || outcome.says(&["not our ref"]) {
                outcome = self.call(&arguments, TIME_TO_TRANSFER)?;
            }
        }
        if outcome.succeeded() {
            self.repo.ref_target(ours)
        } else if outcome.says(&["couldn't find remote ref"]) {
            Ok(None)
        } else if outcome.says(&["fsck error"]) {
            let message = format!("git refuses the objects of {theirs}: {}", outcome.last_words());
            Err(Error::new(Kind::BadResult, message, "look at the worker that made them, then run this again"))
        } else {
            Err(self.unreachable(&outcome))
        }
    }

    /// Moves a ref from `old` to `new`, where `None` is no ref. Returns `false` if it held something else.
    pub fn swap(&self, name: &str, old: Option<&CommitId>, new: Option<&CommitId>) -> Result<bool> {
        let outcome = self.push(&format!("--force-with-lease={name}:{}", text::join(old)), name, new)?;
        if outcome.succeeded() {
            return Ok(true);
        }
        // Each server has its own words for a race that it lost, and an answer can be lost, so the ref is asked.
        match self.tip(name)? {
            now if now.as_ref() == new => Ok(true),
            now if now.as_ref() != old => Ok(false),
            _ => Err(self.refused(name, &outcome)),
        }
    }

    /// As [`Self::swap`], whatever the ref holds.
    pub fn set(&self, name: &str, new: Option<&CommitId>) -> Result<()> {
        let mut outcome = self.push("--force", name, new)?;
        // The server refuses even this if the ref moves during the push.
        for _ in 1..MOST_FETCHES {
            if refusal_in(&outcome.stdout, name).is_some() {
                outcome = self.push("--force", name, new)?;
            }
        }
        if outcome.succeeded() || self.tip(name)?.as_ref() == new { Ok(()) } else { Err(self.refused(name, &outcome)) }
    }

    fn push(&self, force: &str, name: &str, new: Option<&CommitId>) -> Result<Outcome> {
        let refspec = format!("{}:{name}", text::join(new));
        let flags = ["--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no", force];
        self.call(&[&["push"][..], &flags, &["--", NAME, &refspec]].concat(), TIME_TO_TRANSFER)
    }

    fn call(&self, arguments: &[&str], timeout: Duration) -> Result<Outcome> {
        let shield = interrupt::check().is_err().then(|| Shield::until(Arc::default()));
        let timeout = if shield.is_some() { TIME_TO_TIDY } else { timeout };
        let arguments = arguments.iter().map(ToString::to_string).collect();
        Call { arguments, runs_hooks: false, timeout }.run(&self.repo, &self.remote)
    }

    fn unreachable(&self, outcome: &Outcome) -> Error {
        let address = &self.address;
        let cause = if outcome.ending == Ending::TimedOut { "git timed out".to_owned() } else { outcome.last_words() };
        let hint = format!(
            "check that `git ls-remote {}` answers and asks nothing, then run this again; no work is lost",
            shell_words::quote(address)
        );
        Error::new(Kind::ExchangeUnreachable, format!("cannot reach the exchange {address}: {cause}"), hint)
    }

    fn refused(&self, name: &str, outcome: &Outcome) -> Error {
        let hint = if outcome.says(&["shallow update not allowed"]) {
            "this clone is shallow; run `git fetch --unshallow`, then run this again"
        } else if outcome.says(&["hash algorithm"]) {
            "create the exchange again, with the `--object-format` that `git rev-parse --show-object-format` names here"
        } else if outcome.says(&["promisor remote"]) {
            "this clone is partial, and git could not fetch what it lacks; check that `git fetch` works"
        } else {
            "each machine must be allowed to push and delete refs under refs/dual/ there"
        };
        let message = format!("the exchange {} refused a push of {name}: {}", self.address, outcome.last_words());
        Error::new(Kind::ExchangeUnreachable, message, hint)
    }
}
