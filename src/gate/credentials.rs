//! `secret`: a credential that this diff adds. One that was in a changed file before has only moved.

use std::collections::HashSet;

use super::{FileChange, Finding, Rule, manifests};
use crate::secret;

const ADVICE: &str = "Remove the value and read it from the environment or a secret store. \
    If it is real, tell the user, who should replace it.";

pub fn findings(files: &[FileChange]) -> Vec<Finding> {
    let sources =
        files.iter().filter(|file| !manifests::is_lock(&file.path)).filter_map(|file| Some((file, file.new.as_ref()?)));
    let mut found: Vec<_> =
        sources.flat_map(|(file, new)| secret::occurrences(&new.text).into_iter().map(move |it| (file, it))).collect();
    found.retain(|(file, it)| (it.lines.0..=it.lines.1).any(|line| file.is_added(line)));
    if found.is_empty() {
        return Vec::new();
    }
    let old = files.iter().flat_map(|file| &file.old).flat_map(|old| secret::occurrences(&old.text));
    let known: HashSet<_> = old.map(|it| it.fingerprint).collect();
    found.retain(|(_, it)| !known.contains(&it.fingerprint));
    found.dedup_by_key(|(file, it)| (&file.path, it.lines.0));
    let finding = |(file, it): (&FileChange, secret::Occurrence)| {
        Finding::new(Rule::SECRET, format!("this looks like {}", it.category), ADVICE).at(&file.path).on_lines(it.lines)
    };
    found.into_iter().map(finding).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secret::tests::noise;

    fn change(path: &str, old: Option<&str>, new: Option<&str>) -> FileChange {
        FileChange::new(path, old.map(str::to_owned), new.map(str::to_owned))
    }

    #[test]
    fn an_added_credential_is_placed_and_never_shown() {
        let value = noise(36);
        let found =
            findings(&[change("a.py", Some("x = 1\r\n"), Some(&format!("x = 1\r\ntoken = 'ghp_{value}'\r\n")))]);
        assert_eq!(found.iter().map(Finding::place).collect::<Vec<_>>(), [Some("a.py:2".to_owned())]);
        assert!(!format!("{found:?}").contains(&value[..8]));
    }

    #[test]
    fn a_credential_that_stays_moves_or_sits_in_a_lock_file_is_not_new() {
        let line = format!("token = 'ghp_{}'\n", noise(36));
        let (longer, requoted) = (format!("{line}y = 2\n"), line.replace('\'', "\""));
        for files in [
            vec![change("a.py", Some(&line), Some(&longer))],
            vec![change("a.py", Some(&line), Some(&requoted))],
            vec![change("a.py", Some(&line), None), change("b.py", None, Some(&line))],
            vec![change("yarn.lock", None, Some(&line))],
        ] {
            assert_eq!(findings(&files), []);
        }
    }

    #[test]
    fn a_new_key_under_an_old_header_is_new() {
        let key = |body: String| format!("-----BEGIN {0} KEY-----\n{body}\n-----END {0} KEY-----\n", "PRIVATE");
        assert_eq!(findings(&[change("key.pem", Some(&key(noise(60))), Some(&key(noise(64))))]).len(), 1);
    }
}
