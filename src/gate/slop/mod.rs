use super::{FileChange, Finding};
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level { #[default] Default, Strict }
pub fn findings(_: &[FileChange], _: Level) -> Vec<Finding> { Vec::new() }
pub fn fix(_: &std::path::Path, _: &str, _: &[Finding]) -> Option<String> { None }
