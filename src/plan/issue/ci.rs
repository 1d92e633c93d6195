//! The files that a forge obeys. What they say runs with the repository's secrets as soon as it is pushed.

use std::path::{Path, PathBuf};

use crate::model::Scope;
use crate::rules::syntax::Language;
use crate::rules::test_config::is_pipeline;

const FOLDERS: &[&str] =
    &[".github", ".gitea", ".forgejo", ".gitlab", ".circleci", ".buildkite", ".woodpecker", ".tekton", ".ci"];
/// Starts of file names, in any folder.
const NAMES: &[&str] = &["jenkinsfile.", "jenkinsfile-", "jenkinsfile_", ".drone.", ".cirrus."];
const WHOLE_NAMES: &[&str] = &["jenkinsfile", "codeowners"];

/// Letter case is ignored, as some file systems ignore it.
pub fn is_ci_file(path: &Path) -> bool {
    let lower = PathBuf::from(path.as_os_str().to_ascii_lowercase());
    let name = lower.file_name().unwrap_or_default().to_string_lossy();
    let is_source = name.ends_with(".md") || Language::of(path, "").is_some();
    is_pipeline(path)
        || is_pipeline(&lower)
        || FOLDERS.iter().any(|folder| lower.starts_with(folder))
        || WHOLE_NAMES.contains(&&*name)
        || (!is_source && NAMES.iter().any(|start| name.starts_with(start)))
}

/// The patterns that name such files outright. One such as `**` only happens to cover them.
pub fn ci_part(scope: &Scope) -> Scope {
    let with_roots = scope.patterns().iter().zip(scope.roots());
    let named: Vec<_> = with_roots.filter(|(_, root)| is_ci_file(root)).map(|(pattern, _)| pattern.clone()).collect();
    Scope::try_from(named).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_that_is_only_named_after_such_a_file_is_none() {
        for path in ["CODEOWNERS", "docs/CODEOWNERS", "Jenkinsfile", "ci/Jenkinsfile.release"] {
            assert!(is_ci_file(path.as_ref()), "{path}");
        }
        for path in ["src/CodeOwners.java", "lib/codeowners.rb", "src/JenkinsfileRunner.kt", "src/jenkinsfile.py"] {
            assert!(!is_ci_file(path.as_ref()), "{path}");
        }
    }
}
