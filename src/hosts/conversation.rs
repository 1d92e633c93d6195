//! What the hooks remember of a conversation between calls, in small files.
//!
//! With both a project's and the user's settings installed, two hooks see each event, in turn or at once.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::sys::files;
use crate::text;

const FILES_KEPT: usize = 200;
const LONG_FILES_KEPT: usize = 32;
/// Longer than a hook waits for its route.
const SAME_EVENT: Duration = Duration::from_secs(6);

#[derive(Clone, PartialEq, Eq)]
pub struct Turn {
    /// It has been routed, or has been told to be.
    pub is_past_the_gate: bool,
    pub was_just_blocked: bool,
    /// Digests of the paths that the agent has been turned away from, newest first.
    pub long_files: Vec<String>,
}

impl Turn {
    /// Notes the path, and says whether it is new.
    pub fn warns_of(&mut self, path: &str) -> bool {
        let digest = text::digest(path)[..8].to_owned();
        let is_new = !self.long_files.contains(&digest);
        self.long_files.splice(0..0, is_new.then_some(digest));
        self.long_files.truncate(LONG_FILES_KEPT);
        is_new
    }
}

/// `None` where there is no place for state.
pub struct Conversation(Option<PathBuf>);

impl Conversation {
    pub fn named(name: &str) -> Self {
        Self(files::state_home().map(|state| state.join("turns").join(&text::digest(name)[..24])))
    }

    pub fn turn(&self) -> Turn {
        let noted = self.0.as_ref().and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
        let mut words = noted.split(' ');
        let marks = words.next().unwrap_or_default();
        Turn {
            is_past_the_gate: marks.contains('g'),
            was_just_blocked: marks.contains('b'),
            long_files: words.map(str::to_owned).collect(),
        }
    }

    /// Returns whether it could.
    pub fn remember(&self, turn: &Turn) -> bool {
        let marks = [if turn.is_past_the_gate { "g" } else { "-" }, if turn.was_just_blocked { "b" } else { "-" }];
        let noted = [&[marks.concat()][..], &turn.long_files].concat().join(" ");
        self.0.as_ref().is_some_and(|file| make_room(file) && std::fs::write(file, noted).is_ok())
    }

    /// False only if another hook has just taken this prompt.
    pub fn is_first_to_route(&self, prompt: &str) -> bool {
        let Some(mark) = self.0.as_ref().map(|file| file.with_extension(&text::digest(prompt)[..8])) else {
            return true;
        };
        let age = mark.metadata().and_then(|data| data.modified()).ok().map(|made| made.elapsed().unwrap_or_default());
        if age.is_some_and(|age| age > SAME_EVENT) && files::remove(&mark).is_err() {
            return true;
        }
        !make_room(&mark) || File::create_new(&mark).is_ok() || !mark.exists()
    }
}

/// Before a new file, the oldest ones go. Returns whether its folder is there.
fn make_room(file: &Path) -> bool {
    if !file.exists() {
        let mut all = file.parent().map(files::children).unwrap_or_default();
        all.sort_by_cached_key(|file| std::cmp::Reverse(file.metadata().and_then(|data| data.modified()).ok()));
        all.iter().skip(FILES_KEPT).for_each(|old| drop(files::remove(old)));
    }
    files::make_parent(file).is_ok()
}
