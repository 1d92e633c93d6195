//! A package's held-out tests until its seal, and all that has happened to them. No worker may read any of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::task::Task;
use crate::model::{DroppedTest, HeldOutFile};
use crate::sys::error::Result;
use crate::sys::files;

const FILE: &str = "paper.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Paper {
    /// A digest of the task that the tests were written for.
    pub task: String,
    pub examiner: String,
    pub files: Vec<HeldOutFile>,
    pub answer: String,
    pub has_seen_signatures: bool,
    pub was_sent_back: bool,
    /// The files ran on an earlier attempt, so a later one on which they do not is at fault itself.
    pub has_loaded: bool,
    pub fails_on_base: BTreeMap<String, bool>,
    /// The tests that have failed twice in a row, and so are not flaky.
    pub steady: BTreeSet<String>,
    pub dropped: Vec<DroppedTest>,
    /// The tests that the worker was shown, each with its criterion.
    pub shown: BTreeMap<String, Option<usize>>,
    /// The round whose verdict first told the worker of a failure.
    pub told_in_round: Option<u32>,
    /// The tests that have been before the arbiter.
    pub heard: BTreeSet<String>,
    /// Those of them that it upheld, each with the brief's words.
    pub upheld: BTreeMap<String, String>,
}

impl Paper {
    /// `None` unless there is one for the task as it is now. A lost one is simply written again.
    pub fn load(folder: &Path, task: &Task) -> Option<Self> {
        let paper: Self = serde_json::from_slice(&std::fs::read(folder.join(FILE)).ok()?).ok()?;
        (paper.task == task.digest()).then_some(paper)
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        files::write(&folder.join(FILE), serde_json::to_vec(self).unwrap_or_default())
    }

    pub fn is_dropped(&self, name: &str) -> bool {
        self.dropped.iter().any(|dropped| dropped.name == name)
    }

    pub fn drop_test(&mut self, name: &str, why: &str, quotation: Option<&str>) {
        self.dropped.push(DroppedTest { name: name.into(), why: why.into(), quotation: quotation.map(Into::into) });
    }

    pub fn drop_files(&mut self, paths: &[String], why: &str, quotation: Option<&str>) {
        self.files.retain(|file| !paths.contains(&file.path));
        self.fails_on_base.clear();
        paths.iter().for_each(|path| self.drop_test(path, why, quotation));
    }
}
