//! The rules that read changed source code, for `check` and `verify` alike. What they could not read is said.

use std::collections::HashMap;

use super::{FileChange, Finding, Rule, credentials, harness, project_rules, shortcuts, slop, tamper};
use crate::error::Result;
use crate::files::MIB;
use crate::repo::{Change, Entry, Repo};
use crate::settings::Policy;
use crate::syntax::Language;

pub const LARGEST_SOURCE: u64 = 16 * MIB;

/// The text files of a diff, and notes on source files that are not among them.
#[derive(Default)]
pub struct Sources {
    pub files: Vec<FileChange>,
    by_path: HashMap<String, usize>,
    unread: Vec<Finding>,
}

impl Sources {
    pub fn read(repo: &Repo, changes: &[Change]) -> Result<Self> {
        let mut sources = Self::default();
        for change in changes {
            let read = |entry: &Option<Entry>| match entry.as_ref().filter(|entry| entry.is_file()) {
                Some(entry) if repo.blob_size(&entry.oid)? > LARGEST_SOURCE => Ok(Some(None)),
                Some(entry) => repo.blob(&entry.oid).map(|bytes| Some(Some(bytes))),
                None => Ok(None),
            };
            sources.add(&change.path, read(&change.old)?.flatten(), read(&change.new)?);
        }
        Ok(sources)
    }

    /// `new` is `Some(None)` for a file that is too large to read.
    pub fn add(&mut self, path: &std::path::Path, old: Option<Vec<u8>>, new: Option<Option<Vec<u8>>>) {
        // A stray NUL must not take a source file out of the rules' sight.
        let is_text = |bytes: &Vec<u8>| {
            !bytes.contains(&0) || (Language::of(path, "").is_some() && str::from_utf8(bytes).is_ok())
        };
        let text = |bytes: Vec<u8>| {
            String::from_utf8(bytes).unwrap_or_else(|fault| String::from_utf8_lossy(fault.as_bytes()).into_owned())
        };
        match new {
            Some(new) if !new.as_ref().is_some_and(is_text) => {
                let cause = if new.is_some() { "it is not text" } else { "it is larger than 16 MiB" };
                self.unread
                    .extend((new.is_none() || Language::of(path, "").is_some()).then(|| not_judged(cause).at(path)));
            }
            new => {
                self.by_path.insert(path.to_string_lossy().into_owned(), self.files.len());
                self.files.push(FileChange::new(path, old.filter(is_text).map(text), new.flatten().map(text)));
            }
        }
    }

    pub fn findings(&self, policy: &Policy) -> Vec<Finding> {
        let files = &self.files;
        let mut findings = [tamper::findings, harness::findings, shortcuts::findings, credentials::findings]
            .map(|rule| rule(files))
            .concat();
        findings.extend(project_rules::findings(files, &policy.project_rules));
        findings.extend(self.slop(policy, policy.slop_level));
        let mut digests = HashMap::new();
        for finding in &mut findings {
            let digest = || Some(crate::text::digest(&self.file_of(finding)?.new.as_ref()?.text));
            finding.subject = digests.entry(finding.path.clone()).or_insert_with(digest).clone();
        }
        findings
    }

    /// The comment rules, then the notes on what could not be judged.
    pub fn slop(&self, policy: &Policy, level: slop::Level) -> Vec<Finding> {
        let excluded = policy.slop_exclude.matcher();
        let mut findings = slop::findings(&self.files, level);
        findings.retain(|finding| !finding.path.as_ref().is_some_and(|path| excluded.covers(path.as_ref())));
        let damaged = self.files.iter().filter(|file| file.new.as_ref().is_some_and(super::Source::parsed_badly));
        findings.extend(
            damaged.map(|file| not_judged("it does not parse, so the rules saw only part of it").at(&file.path)),
        );
        findings.extend(self.unread.iter().cloned());
        findings
    }

    pub fn file_of(&self, finding: &Finding) -> Option<&FileChange> {
        self.files.get(*self.by_path.get(finding.path.as_ref()?)?)
    }
}

fn not_judged(cause: &str) -> Finding {
    Finding::new(Rule::NOT_JUDGED, cause, "Read this change yourself.")
}
