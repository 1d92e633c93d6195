//! Recognises this program in a host's settings.

use std::path::Path;

pub const PROGRAM: &str = "git-dual";

pub fn is_ours(text: &str) -> bool {
    text.contains(PROGRAM)
}

pub fn is_the_program(word: &str) -> bool {
    Path::new(word).file_name().is_some_and(|name| name == PROGRAM)
}

/// Whether this is the path of a copy that has been moved or deleted.
pub fn is_gone(word: &str) -> bool {
    is_the_program(word) && word.starts_with('/') && !Path::new(word).exists()
}
