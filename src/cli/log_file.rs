//! The numbered files that hold the logs of runs, within a bound on their number and their size.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::sys::error::{IoContext, Result};
use crate::sys::files;

const KEPT_RUNS: u64 = 20;
const LARGEST_FILE: usize = 2 * files::MIB as usize;

pub struct LogFile {
    path: PathBuf,
    number: u64,
    file: File,
    size: usize,
}

impl LogFile {
    /// Takes the next number in `folder`.
    pub fn create(folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder).at("create", folder)?;
        let mut number = files::children(folder).iter().filter_map(|path| number_of(path)).max().unwrap_or(0);
        // A run that was killed has not done this.
        remove_old_logs(folder, number);
        loop {
            number += 1;
            let path = folder.join(format!("{number:03}.log"));
            let file = match File::create_new(&path) {
                // Another run has just taken this number.
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => continue,
                created => created.at("write", &path)?,
            };
            return Ok(Self { path, number, file, size: 0 });
        }
    }

    /// Closes the file, removes the logs of the oldest runs, and returns its path.
    pub fn keep(self) -> PathBuf {
        if let Some(folder) = self.path.parent() {
            remove_old_logs(folder, self.number);
        }
        self.path
    }

    pub fn discard(self) {
        let _ = std::fs::remove_file(&self.path);
    }

    /// A full disk loses the line, not the run.
    pub fn append(&mut self, line: &str) {
        if self.size + line.len() > LARGEST_FILE && self.start_anew().is_err() {
            return;
        }
        self.size += line.len();
        let _ = self.file.write_all(line.as_bytes());
    }

    /// The end of a log says most about a failure, so it is the oldest lines that go.
    fn start_anew(&mut self) -> io::Result<()> {
        std::fs::rename(&self.path, self.path.with_extension("earlier.log"))?;
        self.file = File::create(&self.path)?;
        self.size = 0;
        Ok(())
    }
}

/// One that cannot be removed is tried again by the next run.
fn remove_old_logs(folder: &Path, latest: u64) {
    for path in files::children(folder) {
        if number_of(&path).is_some_and(|number| number + KEPT_RUNS <= latest) {
            let _ = std::fs::remove_file(path);
        }
    }
}

fn number_of(path: &Path) -> Option<u64> {
    let name = path.file_name()?.to_str()?.strip_suffix(".log")?;
    let number: u32 = name.trim_end_matches(".earlier").parse().ok()?;
    Some(number.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_runs_keep_their_logs() {
        let folder = tempfile::tempdir().unwrap();
        files::write(&folder.path().join("990.earlier.log"), "").unwrap();
        let made: Vec<_> = (0..25).map(|_| LogFile::create(folder.path()).unwrap().keep()).collect();
        let mut latest = made[5..].to_vec();
        latest.sort();
        assert_eq!(files::children(folder.path()), latest);
    }

    #[test]
    fn runs_that_are_killed_do_not_pile_up_logs() {
        let folder = tempfile::tempdir().unwrap();
        for _ in 0..30 {
            LogFile::create(folder.path()).unwrap();
        }
        assert_eq!(files::children(folder.path()).len() as u64, KEPT_RUNS + 1);
    }

    #[test]
    fn a_long_log_keeps_its_end_within_the_bound() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = LogFile::create(folder.path()).unwrap();
        for letter in ["a", "b", "c", "d", "e"] {
            log.append(&letter.repeat(LARGEST_FILE / 2));
        }
        let mut kept: Vec<_> = files::children(folder.path()).iter().flat_map(std::fs::read).flatten().collect();
        kept.dedup();
        assert_eq!(kept, b"cde");
    }
}
