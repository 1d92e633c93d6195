//! `line-endings`: a file whose lines all end differently now, which hides its real change in every diff.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::delta::{Delta, about};
use crate::model::{Finding, Rule};
use crate::sys::error::{IoContext, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Ending {
    Lf,
    Crlf,
}

impl Ending {
    fn name(self) -> &'static str {
        match self {
            Self::Lf => "LF",
            Self::Crlf => "CRLF",
        }
    }
}

pub fn findings(delta: &Delta) -> Result<Vec<Finding>> {
    let mut converted = Vec::new();
    for change in delta.changes.iter().filter(|change| change.old.is_some() && change.new.is_some()) {
        let endings = conversion(&delta.text(change.old.as_ref())?, &delta.text(change.new.as_ref())?);
        converted.extend(endings.map(|(from, to)| (change, from, to)));
    }
    if converted.is_empty() {
        return Ok(Vec::new());
    }
    let paths: Vec<_> = converted.iter().map(|(change, ..)| change.path.clone()).collect();
    let normalised = normalised_by_git(delta, &paths)?;
    let mut editor_configs = Vec::new();
    for change in delta.changes.iter().filter(|change| change.path.ends_with(".editorconfig")) {
        editor_configs.push((change.path.parent().unwrap_or(&change.path), delta.text(change.new.as_ref())?));
    }
    editor_configs.sort();

    let mut findings = Vec::new();
    for (change, from, to) in converted {
        let mut nearest_first = editor_configs.iter().rev();
        let asked = nearest_first.find_map(|(folder, config)| asked_by(config, change.path.strip_prefix(folder).ok()?));
        if asked == Some(to) || (to == Ending::Lf && normalised.contains(&change.path)) {
            continue;
        }
        let message = format!("the file's line endings changed from {} to {}", from.name(), to.name());
        let advice = format!("Keep your edits, and save the file with {} line endings as before.", from.name());
        let finding = Finding::new(Rule::LINE_ENDINGS, message, advice);
        findings.push(about(change, finding.identified_by(&[&change.path.to_string_lossy(), to.name()])));
    }
    Ok(findings)
}

/// The ending that most lines had, and the one that nine in ten have now, if those differ.
fn conversion(old: &str, new: &str) -> Option<(Ending, Ending)> {
    let count = |text: &str, ending| {
        let crlf = text.matches("\r\n").count();
        if ending == Ending::Crlf { crlf } else { text.matches('\n').count() - crlf }
    };
    [(Ending::Lf, Ending::Crlf), (Ending::Crlf, Ending::Lf)]
        .into_iter()
        .find(|&(from, to)| count(old, from) > count(old, to).max(1) && count(new, to) > 9 * count(new, from))
}

/// The paths that git stores with LF, whatever the working tree has.
fn normalised_by_git(delta: &Delta, paths: &[PathBuf]) -> Result<HashSet<PathBuf>> {
    let scratch = tempfile::tempdir().at("write in", &std::env::temp_dir())?;
    let git = delta.repo.git().env("GIT_INDEX_FILE", scratch.path().join("index")).env("GIT_WORK_TREE", scratch.path());
    git.clone().arg("read-tree").arg(delta.tree).run()?;
    let answers = git.args(["check-attr", "--cached", "-z", "--stdin", "text", "eol"]).input_paths(paths).fields()?;
    let is_normalised = |text: &[u8], eol: &[u8]| match text {
        b"set" | b"auto" => true,
        b"unset" => false,
        _ => eol == b"lf" || eol == b"crlf",
    };
    let normalised = answers.as_chunks().0.iter().filter(|[_, _, text, _, _, eol]| is_normalised(text, eol));
    Ok(normalised.map(|[path, ..]| crate::git::path_of(path)).collect())
}

/// The `end_of_line` that an `.editorconfig` gives to a path below its folder. The last section that matches wins.
fn asked_by(config: &str, path: &Path) -> Option<Ending> {
    let mut applies = false;
    let mut asked = None;
    for line in config.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some(section) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            // There `**` crosses folders wherever it stands, and here only as a whole step.
            let section = section.replace("**.", "**/*.");
            let glob = if section.contains('/') { section.trim_start_matches('/') } else { &format!("**/{section}") };
            let glob = GlobBuilder::new(glob).literal_separator(true).build();
            applies = glob.is_ok_and(|glob| glob.compile_matcher().is_match(path));
        } else if let Some((key, value)) = line.split_once('=')
            && applies
            && key.trim().eq_ignore_ascii_case("end_of_line")
        {
            asked =
                [Ending::Lf, Ending::Crlf].into_iter().find(|ending| value.trim().eq_ignore_ascii_case(ending.name()));
        }
    }
    asked
}

#[cfg(test)]
mod tests {
    use super::Ending::{Crlf, Lf};
    use super::*;

    #[test]
    fn only_a_whole_file_counts() {
        for (old, new, expected) in [
            ("a\r\nb\r\n", "a\nb\nc\n", Some((Crlf, Lf))),
            ("a\nb\n", "a\r\nb\r\n", Some((Lf, Crlf))),
            ("a\r\nb\r\n", "a\r\nb\r\nc\nd\ne\n", None),
            ("a\nb\nc\r\n", "a\nb\nc\n", None),
            ("a\r\nb\r\n", "", None),
            ("", "a\r\nb\r\n", None),
        ] {
            assert_eq!(conversion(old, new), expected, "{old:?} to {new:?}");
        }
    }

    #[test]
    fn an_editorconfig_asks_only_for_the_paths_of_its_section() {
        let config = "\u{feff}[*.{py,bat}]\r\nend_of_line = lf\r\n[/win/**.bat]\r\nEND_OF_LINE=CRLF\r\n";
        let asked = ["src/a.py", "win/x/a.bat", "a.bat", "a.md"].map(|path| asked_by(config, path.as_ref()));
        assert_eq!(asked, [Some(Lf), Some(Crlf), Some(Lf), None]);
    }
}
