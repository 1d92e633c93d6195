//! Rules that compare the tests before and after a change.

mod paths;

pub use paths::is_test_path;
use super::{FileChange, Finding};
pub fn findings(_: &[FileChange]) -> Vec<Finding> { Vec::new() }
pub fn is_excused(_: &[FileChange], _: &str) -> bool { false }
pub fn is_new_or_changed(_: &[FileChange], _: &str) -> bool { false }
