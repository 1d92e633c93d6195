//! The numbered files that hold the logs of runs, within a bound on their number and their size.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::sys::error::{IoContext, Result};
use crate::sys::files;

const KEPT_RUNS: u64 = 20;
const LARGEST_FILE: usize = 2 * files::MIB as usize;

pub struct LogFile {
    pub path: PathBuf,
    file: File,
    size: usize,
}

impl LogFile {
    /// Takes the next number in `folder`, and removes the logs of the oldest runs.
    pub fn create(folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder).at("create", folder)?;
        let earlier = files::children(folder);
        let mut number = earlier.iter().filter_map(|path| number_of(path)).max().unwrap_or(0);
        loop {
            number += 1;
            let path = folder.join(format!("{number:03}.log"));
            let file = match File::create_new(&path) {
                // Another run has just taken this number.
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => continue,
                created => created.at("write", &path)?,
            };
            for old in &earlier {
                if number_of(old).is_some_and(|old| old + KEPT_RUNS <= number) {
                    // One that stays is tried again by the next run.
                    let _ = std::fs::remove_file(old);
                }
            }
            return Ok(Self { path, file, size: 0 });
        }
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
        let made: Vec<_> = (0..25).map(|_| LogFile::create(folder.path()).unwrap().path).collect();
        let mut latest = made[5..].to_vec();
        latest.sort();
        assert_eq!(files::children(folder.path()), latest);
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
