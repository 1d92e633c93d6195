use super::{FileChange, Finding};

pub fn findings(_: &[FileChange]) -> Vec<Finding> {
    Vec::new()
}
