use super::{FileChange, Finding};
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct ProjectRule {}
pub fn findings(_: &[FileChange], _: &[ProjectRule]) -> Vec<Finding> { Vec::new() }
